/* Compiles kernels, keeps them, and adds their dispatches to the batch. */
#pragma once

#include "backends/gpu/source.h"
#include "backends/webgpu/operand.h"
#include "kernel/program.h"

/* In every group. WebGPU promises no more. */
enum { WK_WEBGPU_THREADS = 256 };

/* Kernels count elements in an i32, with room for the threads that start past the end. */
bool wk_webgpu_can_count(wk_device *device, int64_t count);

/* A kernel's text defines `Job`, the type of its arguments, and `fn run(group: i32, thread: i32)`. It may use
 * its operands' functions and anything in device/, where $n stands for `number`. */
typedef struct {
    const void *key; /* all that `write` reads */
    size_t key_size;
    void (*write)(wk_source *source, const void *key);
    int number;
} wk_webgpu_code;

typedef struct {
    int count;
    wk_webgpu_operand forms[WK_MAX_OPERANDS + WK_MAX_FUSED];
    void *memory[WK_MAX_OPERANDS + WK_MAX_FUSED];
} wk_webgpu_operands;

bool wk_webgpu_launch(wk_device *device, const wk_webgpu_code *code, wk_webgpu_operands *operands,
                      int64_t groups, const void *job, size_t job_bytes);

/* A kernel in device/: its function's name, with $t and $u for dtypes, its Job, and its operands' names. The
 * operands whose names start with "out" are written. */
typedef struct {
    const char *entry, *job;
    const char *operands[6];
} wk_webgpu_template;

typedef struct {
    const wk_webgpu_template *of;
    uint16_t types[2];
    int32_t number;
} wk_webgpu_instance;

#define WK_VIEWS(...) ((const wk_view *const[]){__VA_ARGS__})

bool wk_webgpu_launch_instance(wk_device *device, wk_webgpu_instance instance, const wk_view *const *views,
                               int64_t groups, const void *job, size_t job_bytes);

static inline int64_t wk_webgpu_groups_for(int64_t threads) {
    return wk_ceil_div(threads, WK_WEBGPU_THREADS);
}
