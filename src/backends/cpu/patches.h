/* What convolution and pooling share: x, laid out so that each tap sees one plain run of memory.
 *
 * y is cut into boxes, whose pixels are counted by row, then image, then column. For a box and a few
 * channels, x is copied to planes in sums' type, without strides and with its padding written out. Taps in
 * different layers or columns of the window have a plane each. Those in different rows share one, and start
 * at different rows of it. So a 3x3 window takes 3 copies, not 9, and they stay in the cache. */
#pragma once

#include "backends/cpu/cut.h"
#include "backends/cpu/matmul.h"
#include "kernel/kernel.h"
#include "kernel/window.h"

typedef struct {
    wk_span images, layer, rows, columns; /* one layer */
} wk_box;

static inline int64_t wk_box_pixels(const wk_box *box) {
    return box->rows.count * box->images.count * box->columns.count;
}

typedef struct {
    const wk_matmul_loops *loops, *sum_loops; /* for the dtype, and for sums' type */
    wk_view x, y;
    wk_window windows[WK_SPATIAL_DIMS];
    int64_t taps;
    bool flipped;                         /* the offsets list each window's taps from last to first */
    wk_cut images, layers, rows, columns; /* of y, into boxes */

    /* Set by wk_patches_lay_out. Row r of the window is in plane r % phases, r / phases * shift rows down. */
    int64_t channels, phases, shift, plane_step, channel_step;
    int64_t pixel_room; /* for the pixels of any box, in whole vectors */
    int64_t stage_bytes;
} wk_patches;

/* Boxes have up to `most_pixels`, and span several images only if one has fewer than `least_pixels`. */
void wk_patches_init(wk_patches *patches, const wk_view *x, const wk_view *y, const wk_sliding *sliding,
                     int64_t least_pixels, int64_t most_pixels);

/* About how many planes a channel takes, however the boxes are cut. */
static inline int64_t wk_planes_for(const wk_sliding *sliding) {
    return sliding->taps[0] * wk_lesser(sliding->taps[1], sliding->stride[1]) * sliding->taps[2];
}

static inline int64_t wk_box_count(const wk_patches *patches) {
    return patches->images.parts * patches->layers.parts * patches->rows.parts * patches->columns.parts;
}

static inline int64_t wk_most_pixels(const wk_patches *patches) {
    return wk_longest_part(&patches->images) * wk_longest_part(&patches->rows) *
           wk_longest_part(&patches->columns);
}

/* An odd number of cache lines, so that runs which are this far apart fall into all sets of a cache. */
static inline int64_t wk_staggered(const wk_patches *patches, int64_t elements) {
    int64_t line = WK_CACHE_LINE / patches->loops->sum_size;
    return (wk_ceil_div(elements, line) | 1) * line;
}

/* Once the cuts are final, plans a stage for so many channels at a time. */
void wk_patches_lay_out(wk_patches *patches, int64_t channels);

/* A thread's planes: `stage_bytes` of scratch memory, which start with this. */
typedef struct {
    wk_box box;
    char *planes;
    int64_t offsets[]; /* in the planes, of the box's first pixel for each channel and tap */
} wk_stage;

/* Readies the stages that the workers' scratch memory starts with. */
static inline void wk_stages_reset(char *scratch, int64_t worker_bytes, int workers) {
    for (int i = 0; i < workers; i++) ((wk_stage *)(scratch + i * worker_bytes))->box = (wk_box){0};
}

/* Moves a stage to a box. Tells whether more than its images changed, and then writes the padding anew. */
bool wk_stage_move(wk_stage *stage, const wk_patches *patches, int64_t box, double padding);
void wk_stage_load(wk_stage *stage, const wk_patches *patches, wk_span channels);

/* These two copy a box of y from and to rows of sums' type, one for each channel. `bias` may be NULL. */
void wk_box_read(const wk_patches *patches, const wk_box *box, wk_span channels, char *sums);
void wk_box_write(const wk_patches *patches, const wk_box *box, wk_span channels, char *sums,
                  const wk_view *bias);

/* From a window's first tap to each, given the steps between taps. */
static inline void wk_tap_offsets(const int64_t *taps, const int64_t *steps, int64_t *offsets) {
    for (int64_t layer = 0; layer < taps[0]; layer++)
        for (int64_t row = 0; row < taps[1]; row++)
            for (int64_t column = 0; column < taps[2]; column++)
                *offsets++ = layer * steps[0] + row * steps[1] + column * steps[2];
}

/* After how many taps the places repeat, modulo the stride; at most all of them. */
static inline int64_t wk_tap_period(const wk_window *window) {
    int64_t period = 1;
    while (period < window->taps && period * window->dilation % window->stride) period++;
    return period;
}

/* Which of start, start + step, ... up to `count` of them, lie in [0, size). */
static inline wk_span wk_span_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    int64_t first = start < 0 ? wk_ceil_div(-start, step) : 0;
    if (start + (count - 1) * step >= size) count = start < size ? wk_ceil_div(size - start, step) : 0;
    return (wk_span){first, wk_larger(count - first, 0)};
}

/* Which of the positions, counted from their first, have this tap inside x. */
static inline wk_span wk_tap_reach(const wk_window *window, wk_span positions, int64_t tap, int64_t size) {
    return wk_span_inside(wk_tap_place(window, positions.first, tap), window->stride, positions.count, size);
}

static inline char *wk_element_of(const wk_view *view, int64_t image, int64_t channel, int64_t layer,
                                  int64_t row, int64_t column) {
    const int64_t *steps = view->layout.strides;
    return wk_view_start(view) +
           (image * steps[WK_IMAGES] + channel * steps[WK_CHANNELS] + layer * steps[WK_LAYERS] +
            row * steps[WK_ROWS] + column * steps[WK_COLUMNS]) *
               wk_dtypes[view->dtype].size;
}

/* A row for each channel from this one on, as `finish` takes it. `bias` may be NULL. */
static inline wk_grid wk_bias_grid(const wk_view *bias, int64_t channel) {
    if (!bias) return (wk_grid){0};
    int64_t step = bias->layout.strides[0];
    return (wk_grid){wk_view_start(bias) + channel * step * wk_dtypes[bias->dtype].size, step, 0};
}
