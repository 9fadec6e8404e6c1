/* An open GPU. All its work goes to one stream of its primary context, which other libraries in the
 * process share. */
#pragma once

#include <pthread.h>

#include "backends/cuda/libraries.h"
#include "kernel/device.h"

enum {
    WK_CUDA_STAGING_PARTS = 2,
    WK_CUDA_SPARE_TICKETS = 4,
    WK_CUDA_KERNEL_BUCKETS = 1024,
    WK_CUDA_BLAS_CHOICES = 256
};

/* Pinned memory that transfers pass through. The host works on one part while the device does the other. */
typedef struct {
    pthread_mutex_t lock;
    struct wk_cuda_part {
        void *memory, *done; /* `done` is an event */
    } parts[WK_CUDA_STAGING_PARTS];
    int current;
    size_t used; /* of the current part */
} wk_cuda_staging;

typedef struct {
    pthread_mutex_t lock;
    struct wk_cuda_loaded *buckets[WK_CUDA_KERNEL_BUCKETS];
    int count;
    uint64_t clock; /* counts uses */
} wk_cuda_kernels;

typedef struct {
    pthread_mutex_t lock;
    void *handle;
    struct wk_cuda_chosen *chosen; /* WK_CUDA_BLAS_CHOICES of them */
} wk_cuda_blas;

typedef struct {
    pthread_mutex_t lock;
    struct wk_dnn_state *state; /* from the first convolution on */
} wk_cuda_dnn;

typedef struct {
    void *context, *stream;
    int architecture, processors; /* 90 stands for sm_90 */
    wk_cuda_staging uploads, downloads;
    _Atomic(struct wk_cuda_ticket *) spare_tickets[WK_CUDA_SPARE_TICKETS];
    wk_cuda_kernels kernels;
    wk_cuda_blas blas;
    wk_cuda_dnn dnn;
} wk_cuda;

static inline wk_cuda *wk_cuda_of(wk_device *device) { return device->state; }

/* Where this thread's kernels go: the device's stream, unless the thread is recording them. */
extern _Thread_local void *wk_cuda_recording_stream;
static inline void *wk_cuda_stream(const wk_cuda *gpu) {
    return wk_cuda_recording_stream ? wk_cuda_recording_stream : gpu->stream;
}

/* How many GPUs there are, and wk_backend's `open`. */
int wk_cuda_count(void);
bool wk_cuda_open(wk_device *device);

/* Makes the device's context the thread's, until wk_cuda_leave gives it back the one that it had. */
bool wk_cuda_enter(wk_device *device);
bool wk_cuda_enter_quietly(wk_device *device); /* records nothing */
void wk_cuda_leave(void);

/* Whether the driver's `result` is success. Otherwise records that the device could not do `what`. */
bool wk_cuda_check(wk_device *device, int result, const char *what);
