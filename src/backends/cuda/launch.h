/* Launching kernels, which are written, compiled and loaded on first use. */
#pragma once

#include "backends/gpu/plan.h"
#include "backends/gpu/source.h"

/* A kernel, known by the bytes that its text is written from. */
typedef struct {
    const char *entry;
    const void *key;
    size_t key_size;
    void (*write)(wk_source *source, const void *key);
} wk_cuda_code;

/* `arguments` points at the kernel's one parameter. Each block gets `shared_bytes` of dynamic shared memory.
 */
bool wk_cuda_launch_sharing(wk_device *device, const wk_cuda_code *code, wk_gpu_grid grid, int shared_bytes,
                            const void *arguments);

static inline bool wk_cuda_launch(wk_device *device, const wk_cuda_code *code, wk_gpu_grid grid,
                                  const void *arguments) {
    return wk_cuda_launch_sharing(device, code, grid, 0, arguments);
}

/* Calls `run` with its launches left out, so that it only loads kernels and finds scratch memory. */
bool wk_cuda_rehearse(wk_device *device, const wk_kernel *kernel,
                      bool (*run)(wk_device *, const wk_kernel *));
bool wk_cuda_is_rehearsing(void);

/* A function template in one of the files of device/. Its `parameters` may use $t, $u, $v and $w for an
 * instance's types, and $m and $n for its numbers. */
typedef struct {
    const char *file, *name, *parameters;
} wk_cuda_template;

typedef struct {
    const wk_cuda_template *of;
    wk_dtype types[4];
    int numbers[2];
} wk_cuda_instance;

/* Launches `blocks` blocks of WK_CUDA_THREADS threads. */
bool wk_cuda_launch_instance(wk_device *device, wk_cuda_instance instance, int64_t blocks,
                             const void *arguments);
