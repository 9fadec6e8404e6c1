/* What goes on around a GPU's launches: rehearsals, scratch memory, and work that takes several stages. */
#pragma once

#include "backends/gpu/lower.h"
#include "kernel/buffer.h"

/* Calls `run`, during which this thread's launches compile their kernels but queue nothing. */
bool wk_gpu_rehearse(wk_device *device, const wk_kernel *kernel, wk_gpu_runner *run);
bool wk_gpu_is_rehearsing(void);

/* Runs a program in stages, by its plan's `split`. If that fails, no input has been written over. */
bool wk_gpu_run_split(wk_device *device, const wk_kernel *kernel, int64_t split, wk_gpu_runner *run);

/* Scratch memory that is freed together. It may be freed as soon as its kernels are queued. */
typedef struct {
    wk_device *device;
    int count;
    wk_buffer buffers[8];
} wk_gpu_scratch;

/* Makes `view` a dense one of new scratch memory. */
bool wk_gpu_scratch_view(wk_gpu_scratch *scratch, wk_view *view, wk_dtype dtype, int rank,
                         const int64_t *sizes);
void wk_gpu_scratch_free(wk_gpu_scratch *scratch);

/* A scan of [outer, n, inner], whose rows are cut into segments of so many elements. Each but the first
 * starts from the element of `carries` before its own; that is NULL if rows are whole. */
typedef struct {
    const wk_view *from, *to, *carries;
    wk_op op;
    int lanes;     /* the threads that share a segment */
    bool in_order; /* no part of a row may be combined on its own */
    int64_t segment, segments;
} wk_gpu_scan_job;

typedef struct {
    int lanes; /* how many threads can share a segment whose elements are neighbours */
    bool (*scan_segments)(wk_device *device, const wk_gpu_scan_job *job);
    wk_gpu_runner *run_program;
} wk_gpu_scanner;

/* `to` may be `from`. */
bool wk_gpu_scan(wk_device *device, const wk_view *from, const wk_view *to, wk_op op,
                 const wk_gpu_scanner *scanner);
