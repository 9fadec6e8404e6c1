#include "backends/cuda/device/pooling.h"

#include <string.h>

#include "backends/cuda/families.h"

static const wk_cuda_template pool = {"pooling.cu", "pool", "$t, $u, $m, $n"};
static const wk_cuda_template collect = {"pooling.cu", "collect", "$t, $u, $m, $n"};

static wk_cuda_volumes volumes_of(const wk_view *view) {
    wk_cuda_volumes volumes = {.start = wk_view_start(view)};
    memcpy(volumes.strides, view->layout.strides, sizeof volumes.strides);
    return volumes;
}

/* One that can number the elements of x and y, and the places of all taps. */
static wk_dtype index_dtype(const wk_kernel *kernel, const wk_sliding *sliding) {
    int64_t most = wk_layout_count(&kernel->outputs->layout);
    for (int i = 0; i < kernel->input_count; i++)
        most = wk_larger(most, wk_layout_count(&kernel->inputs[i].layout));
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        wk_window window = wk_window_of(sliding, dim);
        most = wk_larger(most, wk_tap_place(&window, sliding->y_sizes[dim], window.taps) +
                                   2 * window.padding + sliding->x_sizes[dim]);
    }
    return wk_cuda_place_for(most);
}

static bool launch(wk_device *device, wk_cuda_instance instance, wk_cuda_pooling_arguments *job,
                   const wk_view *each_of) {
    job->count = wk_layout_count(&each_of->layout);
    return wk_cuda_launch_instance(device, instance, wk_cuda_blocks_for(job->count), job);
}

/* One thread takes a whole window, so the expansion's reductions are faster for very large ones. */
bool wk_cuda_accepts_pooling(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    enum { MOST_TAPS = 1 << 14 };
    const wk_pooling_arguments *arguments = kernel->arguments;
    return wk_product(WK_SPATIAL_DIMS, arguments->sliding.taps) <= MOST_TAPS &&
           kernel->inputs->dtype != WK_I64 && kernel->outputs->dtype != WK_I64;
}

bool wk_cuda_run_pooling(wk_device *device, const wk_kernel *kernel) {
    const wk_view *out = kernel->outputs, *last = &kernel->inputs[kernel->input_count - 1];
    wk_cuda_pooling_arguments job = {
        *(const wk_pooling_arguments *)kernel->arguments, .channels = out->layout.sizes[WK_CHANNELS],
        .x = volumes_of(kernel->inputs), .y = volumes_of(last), .out = wk_view_start(out)};
    wk_dtype index = index_dtype(kernel, &job.how.sliding);
    wk_cuda_instance instance = {&pool, {last->dtype, index}, {job.how.pass, wk_is_flat(&job.how.sliding)}};
    if (!wk_pools_back(job.how.pass)) return launch(device, instance, &job, out);

    wk_gpu_scratch scratch = {.device = device};
    wk_view shares = {0}, places = {0};
    int64_t windows = wk_layout_count(&last->layout);
    bool ran =
        wk_gpu_scratch_view(&scratch, &shares, wk_dtypes[out->dtype].computed_as, 1, &windows) &&
        (job.how.pass != WK_POOL_MAX_BACK || wk_gpu_scratch_view(&scratch, &places, WK_I32, 1, &windows));
    job.shares = shares.memory;
    job.places = places.memory;
    ran = ran && launch(device, instance, &job, last);
    instance.of = &collect;
    ran = ran && launch(device, instance, &job, out);
    wk_gpu_scratch_free(&scratch);
    return ran;
}
