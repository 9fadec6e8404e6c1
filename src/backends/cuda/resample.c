#include "kernel/resample.h"

#include "backends/cuda/device/resample.h"
#include "backends/cuda/families.h"

static const wk_cuda_template resample = {"resample.cu", "resample", "$t, $u"};

static wk_cuda_taps taps_of(const wk_view *places, const void *weights, int64_t from) {
    return (wk_cuda_taps){(const int32_t *)wk_view_start(places), weights, places->layout.sizes[1], from};
}

bool wk_cuda_accepts_resample(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    return wk_resample_tables_are_dense(kernel);
}

bool wk_cuda_run_resample(wk_device *device, const wk_kernel *kernel) {
    const wk_view *inputs = kernel->inputs, *planes = &inputs[WK_PLANES];
    wk_cuda_shape shape = wk_cuda_shape_of(kernel->outputs);
    wk_cuda_resample_arguments job = {
        wk_cuda_rows_of(planes),
        wk_view_start(kernel->outputs),
        shape.outer,
        wk_cuda_items_of(
            (wk_cuda_shape){wk_ceil_div(shape.outer, WK_CUDA_RESAMPLED_PLANES), shape.length, shape.inner}),
        taps_of(&inputs[WK_ROW_PLACES], wk_resample_weights(kernel, WK_ROW_WEIGHTS), planes->layout.sizes[1]),
        taps_of(&inputs[WK_COLUMN_PLACES], wk_resample_weights(kernel, WK_COLUMN_WEIGHTS),
                planes->layout.sizes[2])};
    return wk_cuda_launch_instance(
        device, (wk_cuda_instance){&resample, {planes->dtype, wk_cuda_place_in(kernel)}, {0}},
        wk_cuda_blocks_for(job.items.count), &job);
}
