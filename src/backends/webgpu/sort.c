/* A merge sort in which each element finds its own place. A run keeps only as many elements as are wanted. */
#include "backends/webgpu/families.h"

static const wk_webgpu_template sort_runs = {"sort_runs_$t", "rows_job", {"values", "out_keys", "out_order"}};
static const wk_webgpu_template merge_runs = {
    "merge_runs_$t", "rows_job", {"keys", "order", "out_keys", "out_order"}};
static const wk_webgpu_template widen_order = {"widen_order_$t", "rows_job", {"order", "out"}};

enum { FIRST_RUN = 64 };

/* The room that a row takes, as runs that stand for `run` elements each. */
static int64_t slots_for(int64_t length, int64_t run, int64_t kept) {
    return length / run * wk_lesser(run, kept) + wk_lesser(length % run, kept);
}

bool wk_webgpu_find_order(wk_gpu_scratch *scratch, const wk_view *from, int64_t kept, bool descending,
                          wk_view *order) {
    int64_t length = from->layout.sizes[1];
    const int64_t sizes[] = {from->layout.sizes[0], slots_for(length, FIRST_RUN, kept),
                             from->layout.sizes[2]};
    wk_dtype key = wk_gpu_bits_of(from->dtype);
    wk_view keys[2], orders[2];
    for (int i = 0; i < (length > FIRST_RUN ? 2 : 1); i++)
        if (!wk_gpu_scratch_view(scratch, &keys[i], key, 3, sizes) ||
            !wk_gpu_scratch_view(scratch, &orders[i], WK_I32, 3, sizes))
            return false;

    wk_webgpu_rows_job job = {.length = (int32_t)length,
                              .limit = (int32_t)length,
                              .run = FIRST_RUN,
                              .kept = (int32_t)kept,
                              .descending = descending};
    bool ran =
        wk_webgpu_launch_rows(scratch->device, (wk_webgpu_instance){&sort_runs, .types = {from->dtype}},
                              WK_VIEWS(from, &keys[0], &orders[0]), job);
    int now = 0;
    for (int64_t run = FIRST_RUN; ran && run < length; run *= 2, now = !now) {
        job.run = (int32_t)run;
        job.length = (int32_t)slots_for(length, run, kept);
        ran = wk_webgpu_launch_rows(scratch->device, (wk_webgpu_instance){&merge_runs, .types = {key}},
                                    WK_VIEWS(&keys[now], &orders[now], &keys[!now], &orders[!now]), job);
    }
    *order = orders[now];
    order->layout.sizes[1] = kept;
    return ran;
}

bool wk_webgpu_run_sort(wk_device *device, const wk_kernel *kernel) {
    const wk_sort_arguments *wanted = kernel->arguments;
    const wk_view *indices = &kernel->outputs[wanted->values];
    wk_gpu_scratch scratch = {.device = device};
    wk_view sorted[2] = {*kernel->inputs}, *order = &sorted[1];
    bool ran = wk_webgpu_find_order(&scratch, kernel->inputs, kernel->outputs->layout.sizes[1],
                                    wanted->descending, order);
    if (ran && wanted->values)
        ran = wk_webgpu_run_gather(device, &(wk_kernel){WK_GATHER, NULL, 2, 1, sorted, kernel->outputs});
    if (ran && wanted->indices)
        ran = wk_webgpu_launch_rows(device, (wk_webgpu_instance){&widen_order, .types = {indices->dtype}},
                                    WK_VIEWS(order, indices),
                                    (wk_webgpu_rows_job){.length = (int32_t)order->layout.sizes[1]});
    wk_gpu_scratch_free(&scratch);
    return ran;
}
