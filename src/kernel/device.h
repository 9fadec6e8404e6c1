/* A device: one backend's hardware, with its settings and statistics. */
#pragma once

#include <stdatomic.h>

#include "kernel/backend.h"
#include "kernel/buffer.h"
#include "wick/device.h"

enum { WK_MAX_DEVICES = 128 }; /* that are real, of all kinds together */

/* Only a real device computes. */
typedef enum {
    WK_REAL,
    WK_CAPTURING, /* its nodes stay pending */
    WK_CAPTURED,  /* and it takes no more */
    WK_PLANNING,  /* its backend notes kernels down, and its memory is only names: see capture/schedule.h */
} wk_device_mode;

struct wk_device {
    const wk_backend *backend;
    int index;
    char name[24], description[96];
    size_t memory_size;    /* 0 if it is not known */
    size_t largest_buffer; /* 0 if only the memory limits it */
    bool holds[WK_DTYPE_COUNT];
    void *state; /* the backend's own */
    _Atomic wk_device_mode mode;
    atomic_int nodes; /* how many there are, unless the device is real */

    wk_device_settings settings; /* constant once `used` */
    atomic_bool used;
    wk_memory memory;
    _Atomic uint64_t kernels, copies;
};

static inline bool wk_is_real(const wk_device *device) { return device->mode == WK_REAL; }
static inline bool wk_is_capture(const wk_device *device) {
    return device->mode == WK_CAPTURING || device->mode == WK_CAPTURED;
}

/* Gives a zeroed device its name, every dtype and the default settings, for its backend to open. */
void wk_device_init(wk_device *device, const wk_backend *backend, int index);

/* The settings, which from now on cannot change. */
const wk_device_settings *wk_device_use(wk_device *device);

/* Turns WK_INT and WK_FLOAT into the device's defaults; refuses a dtype that it cannot hold. */
bool wk_device_resolve(wk_device *device, wk_dtype *dtype);

/* Whether the device has a kernel like this one, whose views need no memory. */
bool wk_device_accepts(wk_device *device, const wk_kernel *kernel);

/* Whether a graph runs there with one launch. A profile wants to see each kernel. */
bool wk_device_replays(const wk_device *device);

/* Runs and counts a kernel. */
bool wk_device_run(wk_device *device, const wk_kernel *kernel);

/* Copies between the host and the device's memory, from `offset` bytes in. */
bool wk_device_upload(wk_device *device, void *memory, size_t offset, const void *host, size_t bytes);
bool wk_device_download(wk_device *device, void *memory, size_t offset, void *host, size_t bytes);
