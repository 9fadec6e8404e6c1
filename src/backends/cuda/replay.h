/* wk_backend's functions for running a list of kernels as one CUDA graph. */
#pragma once

#include "kernel/device.h"

bool wk_cuda_replay(wk_device *device, void **recorded, const wk_kernel *kernels, const bool *changed,
                    int count);
void wk_cuda_forget(wk_device *device, void *recorded);
bool wk_cuda_rebinds(const wk_kernel *kernel);
