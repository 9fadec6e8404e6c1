/* wk_backend's functions for memory and transfers. */
#pragma once

#include "kernel/backend.h"

void *wk_webgpu_allocate(wk_device *device, size_t bytes);
void wk_webgpu_release(wk_device *device, void *memory, size_t bytes);
bool wk_webgpu_upload(wk_device *device, void *memory, size_t offset, const void *host, size_t bytes);
bool wk_webgpu_download(wk_device *device, void *memory, size_t offset, void *host, size_t bytes);
bool wk_webgpu_sync(wk_device *device);

void *wk_webgpu_fetch(wk_device *device, const wk_parcel *parcels, int count);
bool wk_webgpu_has_fetched(wk_device *device, void *ticket);
bool wk_webgpu_collect(wk_device *device, void *ticket, const wk_parcel *parcels, int count);

/* WebGPU copies only whole words. */
enum { WK_WEBGPU_WORD = 4, WK_WEBGPU_PIECE_BYTES = 8 << 20 };
