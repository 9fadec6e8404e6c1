/* wk_backend's memory, transfers and queue. */
#pragma once

#include "kernel/device.h"

void *wk_cuda_allocate(wk_device *device, size_t bytes);
void wk_cuda_release(wk_device *device, void *memory, size_t bytes);
bool wk_cuda_upload(wk_device *device, void *memory, size_t offset, const void *host, size_t bytes);
bool wk_cuda_download(wk_device *device, void *memory, size_t offset, void *host, size_t bytes);
bool wk_cuda_sync(wk_device *device);
bool wk_cuda_await_others(wk_device *device);
