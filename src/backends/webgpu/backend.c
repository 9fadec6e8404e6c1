#include "backends/backends.h"
#include "backends/gpu/plan.h"
#include "backends/webgpu/context.h"
#include "backends/webgpu/families.h"
#include "backends/webgpu/memory.h"
#include "kernel/quantized.h"

static bool prepare(wk_device *device, const wk_kernel *kernel) {
    return wk_gpu_rehearse(device, kernel, device->backend->run[kernel->family]);
}

static bool copy(wk_device *device, const wk_kernel *kernel) {
    return wk_gpu_copy(device, kernel->inputs, kernel->outputs, wk_webgpu_run_program);
}

static bool accepts_quantized_matmul(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    return wk_quantized_matmul_fits(kernel);
}

/* Each device has a copy, with its own `max_operands`. */
const wk_backend wk_webgpu_backend = {
    .name = "webgpu",
    .count = wk_wgpu_adapter_count,
    .open = wk_webgpu_open,
    .max_fused = WK_MAX_FUSED,
    .holds_rows = wk_gpu_holds_rows,
    .allocate = wk_webgpu_allocate,
    .release = wk_webgpu_release,
    .upload = wk_webgpu_upload,
    .download = wk_webgpu_download,
    .sync = wk_webgpu_sync,
    .fetch = wk_webgpu_fetch,
    .has_fetched = wk_webgpu_has_fetched,
    .collect = wk_webgpu_collect,
    .prepare = prepare,
    .accepts = {[WK_QUANTIZED_MATMUL] = accepts_quantized_matmul},
    .run =
        {
            [WK_PROGRAM] = wk_webgpu_run_program,
            [WK_COPY] = copy,
            [WK_GATHER] = wk_webgpu_run_gather,
            [WK_SCATTER] = wk_webgpu_run_scatter,
            [WK_SCAN] = wk_webgpu_run_scan,
            [WK_SORT] = wk_webgpu_run_sort,
            [WK_MATMUL] = wk_webgpu_run_matmul,
            [WK_QUANTIZED_MATMUL] = wk_webgpu_run_quantized_matmul,
        },
};
