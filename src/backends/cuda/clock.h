/* wk_backend's functions for timing kernels. A stamp is an event. */
#pragma once

#include "kernel/device.h"

void *wk_cuda_stamp(wk_device *device);
double wk_cuda_seconds_between(wk_device *device, void *earlier, void *later);
void wk_cuda_free_stamp(wk_device *device, void *stamp);
