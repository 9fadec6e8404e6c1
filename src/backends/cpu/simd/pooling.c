/* Pooling's inner loops, for f32 and f64. */
#include "backends/cpu/pooling.h"

#include <math.h>

#include "backends/cpu/simd/lanes.h"

#define TYPED(name) WK_PASTE(name##_, BITS)
#define V TYPED(vector)
#define MASK TYPED(mask)

static const int64_t *x_sizes(const wk_pooling *job) { return job->patches.x.layout.sizes + WK_LAYERS; }

/* The taps of a position that lie within `margin` of x. */
static wk_span taps_near(const wk_pooling *job, int dim, int64_t position, int64_t margin) {
    const wk_window *window = &job->patches.windows[dim];
    return wk_span_inside(wk_tap_place(window, position, 0) + margin, window->dilation, window->taps,
                          x_sizes(job)[dim] + 2 * margin);
}

static int64_t counted_taps(const wk_pooling *job, int dim, int64_t position) {
    return taps_near(job, dim, position, job->counts_padding ? job->patches.windows[dim].padding : 0).count;
}

/* The place in a volume of x of a position's first tap that is not padding, or the one after the last. */
static int64_t first_place(const wk_pooling *job, const int64_t *position) {
    int64_t place = 0;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        wk_span taps = taps_near(job, dim, position[dim], 0);
        if (taps.count == 0) return job->volume;
        place =
            place * x_sizes(job)[dim] + wk_tap_place(&job->patches.windows[dim], position[dim], taps.first);
    }
    return place;
}

/* The place of the first tap of a row of the box, even if that is padding. */
static int64_t row_corner(const wk_pooling *job, const wk_box *box, int64_t row) {
    const wk_window *windows = job->patches.windows;
    int64_t layer = wk_tap_place(&windows[0], box->layer.first, 0);
    return (layer * x_sizes(job)[1] + wk_tap_place(&windows[1], box->rows.first + row, 0)) * x_sizes(job)[2] +
           wk_tap_place(&windows[2], box->columns.first, 0);
}

/* Where a row of one of the box's images starts among a channel's places. */
static int64_t row_of_places(const wk_pooling *job, const wk_box *box, int64_t row, int64_t image) {
    const int64_t *sizes = job->patches.y.layout.sizes;
    return (box->images.first + image) * job->places_step +
           (box->layer.first * sizes[WK_ROWS] + box->rows.first + row) * sizes[WK_COLUMNS] +
           box->columns.first;
}

#define T float
#define INT int32_t
#define BITS 32
#include "backends/cpu/simd/pooling_typed.h"

#define T double
#define INT int64_t
#define BITS 64
#include "backends/cpu/simd/pooling_typed.h"

const wk_pooling_table WK_FOR_THIS_ISA(wk_pools) = {{[WK_F32] = &loops_32, [WK_F64] = &loops_64}};
