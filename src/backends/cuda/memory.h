/* wk_backend's memory, transfers and queue. */
#pragma once

#include "kernel/device.h"

void *wk_cuda_allocate(wk_device *device, size_t bytes);
void wk_cuda_release(wk_device *device, void *memory, size_t bytes);
bool wk_cuda_upload(wk_device *device, void *memory, size_t offset, const void *host, size_t bytes);
bool wk_cuda_download(wk_device *device, void *memory, size_t offset, void *host, size_t bytes);
bool wk_cuda_sync(wk_device *device);
bool wk_cuda_await_others(wk_device *device);

void *wk_cuda_fetch(wk_device *device, const wk_parcel *parcels, int count);
bool wk_cuda_has_fetched(wk_device *device, void *ticket);
bool wk_cuda_collect(wk_device *device, void *ticket, const wk_parcel *parcels, int count);

/* To or from pinned memory. */
void wk_cuda_copy_on_host(void *to, const void *from, size_t bytes);
