/* Each row of the result first blends a few whole rows of the input, and then picks among their columns. */
#include "kernel/resample.h"

#include <string.h>

#include "backends/cpu/cpu.h"
#include "base/pool.h"

enum { GRAIN_WORK = 1 << 14 };

typedef struct {
    const int32_t *places;
    const void *weights; /* or NULL */
    int64_t taps, from, to;
} axis;

typedef struct {
    const void *in;
    const int64_t *strides;
    void *out;
    axis rows, columns;
    char *blended; /* a row for each worker */
    int64_t blended_bytes;
} job;

static bool is_inside(const axis *along, int32_t place) { return (uint64_t)place < (uint64_t)along->from; }

static bool repeats_last(const axis *along, int64_t sample) {
    return sample > 0 && !along->weights && along->taps == 1 &&
           along->places[sample] == along->places[sample - 1];
}

#define T float
#include "backends/cpu/resample_typed.h"
#define T double
#include "backends/cpu/resample_typed.h"

static axis axis_of(const wk_view *places, const void *weights, int64_t from) {
    return (axis){(const int32_t *)wk_view_start(places), weights, places->layout.sizes[1], from,
                  places->layout.sizes[0]};
}

bool wk_cpu_accepts_resample(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    return !wk_is_half(kernel->outputs->dtype) && wk_resample_tables_are_dense(kernel);
}

bool wk_cpu_resample(wk_device *device, const wk_kernel *kernel) {
    const wk_view *inputs = kernel->inputs, *planes = &inputs[WK_PLANES];
    const int64_t *sizes = planes->layout.sizes;
    job work = {wk_view_start(planes),
                planes->layout.strides,
                wk_view_start(kernel->outputs),
                axis_of(&inputs[WK_ROW_PLACES], wk_resample_weights(kernel, WK_ROW_WEIGHTS), sizes[1]),
                axis_of(&inputs[WK_COLUMN_PLACES], wk_resample_weights(kernel, WK_COLUMN_WEIGHTS), sizes[2]),
                .blended_bytes = wk_round_up(sizes[2] * wk_dtypes[planes->dtype].size, WK_CACHE_LINE)};
    int64_t rows = sizes[0] * work.rows.to, row_work = sizes[2] + work.columns.to;
    int threads = (int)wk_lesser(wk_threads_for(rows * row_work), rows);
    wk_buffer scratch;
    if (!wk_buffer_allocate_scratch(&scratch, device, (size_t)(threads * work.blended_bytes))) return false;
    work.blended = scratch.memory;
    wk_parallel(threads, rows, wk_ceil_div(GRAIN_WORK, row_work),
                planes->dtype == WK_F32 ? resample_rows_float : resample_rows_double, &work);
    wk_buffer_free(&scratch, device);
    return true;
}
