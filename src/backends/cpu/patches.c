#include "backends/cpu/patches.h"

#include <string.h>

enum { MOST_CHANNEL_ELEMENTS = 1 << 16 }; /* of planes: a very large window takes smaller boxes */

/* ---- Planning ---- */

static bool is_pointwise(const wk_patches *patches, int dim) {
    const wk_window *window = &patches->windows[dim - WK_LAYERS];
    return window->taps == 1 && window->stride == 1 && window->padding == 0 &&
           patches->x.layout.sizes[dim] == patches->y.layout.sizes[dim];
}

static bool continues_columns(const wk_layout *layout, int dim) {
    return layout->sizes[dim] == 1 ||
           layout->strides[dim] == layout->sizes[WK_COLUMNS] * layout->strides[WK_COLUMNS];
}

/* Where the window does not tell rows or layers apart, they make one long row, which is copied faster. The
 * elements keep their row-major order. */
static void join_rows(wk_patches *patches) {
    wk_layout *x = &patches->x.layout, *y = &patches->y.layout;
    for (int dim = WK_ROWS; dim >= WK_LAYERS && is_pointwise(patches, WK_COLUMNS); dim--) {
        if (!is_pointwise(patches, dim) || !continues_columns(x, dim) || !continues_columns(y, dim)) return;
        y->sizes[WK_COLUMNS] = x->sizes[WK_COLUMNS] *= x->sizes[dim];
        y->sizes[dim] = x->sizes[dim] = 1;
    }
}

void wk_patches_init(wk_patches *patches, const wk_view *x, const wk_view *y, const wk_sliding *sliding,
                     int64_t least_pixels, int64_t most_pixels) {
    *patches = (wk_patches){.loops = WK_LOOPS(wk_matmul)->of[x->dtype],
                            .sum_loops = WK_LOOPS(wk_matmul)->of[wk_dtypes[x->dtype].computed_as],
                            .x = *x,
                            .y = *y,
                            .taps = wk_product(WK_SPATIAL_DIMS, sliding->taps)};
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) patches->windows[dim] = wk_window_of(sliding, dim);
    join_rows(patches);
    const int64_t *sizes = patches->y.layout.sizes;
    int64_t panel = patches->loops->panel_width, pixels = sizes[WK_ROWS] * sizes[WK_COLUMNS];
    int64_t most = wk_lesser(most_pixels, MOST_CHANNEL_ELEMENTS / wk_planes_for(sliding));
    most = wk_larger(most / panel, 1) * panel;
    patches->columns = wk_cut_of(sizes[WK_COLUMNS], panel, most);
    patches->rows = wk_cut_of(sizes[WK_ROWS], 1, most / wk_longest_part(&patches->columns));
    patches->layers = wk_cut_of(sizes[WK_LAYERS], 1, 1);
    patches->images = wk_cut_of(sizes[WK_IMAGES], 1, pixels < least_pixels ? wk_larger(most / pixels, 1) : 1);
}

static int64_t head_bytes(const wk_patches *patches) {
    return wk_round_up(sizeof(wk_stage) + patches->channels * patches->taps * sizeof(int64_t), WK_CACHE_LINE);
}

void wk_patches_lay_out(wk_patches *patches, int64_t channels) {
    const wk_window *down = &patches->windows[1];
    int64_t rows = wk_longest_part(&patches->rows), pixels = wk_most_pixels(patches),
            phases = wk_tap_period(down);
    patches->shift = phases * down->dilation / down->stride;
    patches->phases = patches->shift < rows ? phases : down->taps;
    int64_t plane_rows = rows + (down->taps - 1) / patches->phases * patches->shift;
    patches->channels = channels;
    patches->plane_step = wk_staggered(patches, pixels / rows * plane_rows);
    patches->channel_step =
        patches->windows[0].taps * patches->phases * patches->windows[2].taps * patches->plane_step;
    patches->pixel_room = wk_staggered(patches, pixels);
    /* The last vector of the last plane may reach past it. */
    patches->stage_bytes =
        head_bytes(patches) + channels * patches->channel_step * patches->loops->sum_size + WK_CACHE_LINE;
}

/* ---- Staging ---- */

static void write_padding(char *planes, int64_t bytes, int size, double padding) {
    if (padding == 0) memset(planes, 0, bytes);
    else if (size == sizeof(double))
        for (int64_t i = 0; i < bytes / size; i++) ((double *)planes)[i] = padding;
    else {
#pragma omp simd
        for (int64_t i = 0; i < bytes / size; i++) ((float *)planes)[i] = (float)padding;
    }
}

static void write_offsets(wk_stage *stage, const wk_patches *patches) {
    int64_t *offset = stage->offsets, columns = patches->windows[2].taps;
    int64_t shift = patches->shift * stage->box.images.count * stage->box.columns.count;
    for (int64_t layer = 0; layer < patches->windows[0].taps; layer++) {
        for (int64_t row = 0; row < patches->windows[1].taps; row++) {
            int64_t plane = (layer * patches->phases + row % patches->phases) * columns;
            for (int64_t column = 0; column < columns; column++)
                *offset++ = (plane + column) * patches->plane_step + row / patches->phases * shift;
        }
    }
    for (int64_t *low = stage->offsets, *high = offset - 1; patches->flipped && low < high; low++, high--) {
        int64_t first = *low;
        *low = *high;
        *high = first;
    }
    for (; offset < stage->offsets + patches->channels * patches->taps; offset++)
        *offset = offset[-patches->taps] + patches->channel_step;
}

bool wk_stage_move(wk_stage *stage, const wk_patches *patches, int64_t box, double padding) {
    wk_box before = stage->box;
    stage->box.columns = wk_take_part(&patches->columns, &box);
    stage->box.rows = wk_take_part(&patches->rows, &box);
    stage->box.layer = wk_take_part(&patches->layers, &box);
    stage->box.images = wk_take_part(&patches->images, &box);
    before.images.first = stage->box.images.first;
    if (memcmp(&before, &stage->box, sizeof before) == 0) return false;
    stage->planes = (char *)stage + head_bytes(patches);
    write_padding(stage->planes, patches->stage_bytes - head_bytes(patches), patches->loops->sum_size,
                  padding);
    write_offsets(stage, patches);
    return true;
}

typedef struct {
    int64_t count, to_step, from_step;
} copy_dim;

/* Copies rows of `columns`, for each channel, image and row in `dims`. A call of the inner loop costs
 * several rows, so where there are few, it takes a longer dimension. */
static void copy_rows(const wk_matmul_loops *loops, char *to, const char *from, copy_dim dims[3],
                      int64_t columns, int64_t column_step) {
    if (columns == 1 && dims[1].to_step == 1) {
        columns = dims[1].count;
        column_step = dims[1].from_step;
        dims[1].count = 1;
    }
    for (int i = 0; i < 2; i++) {
        if (dims[2].count >= 6 || dims[i].count <= dims[2].count) continue;
        copy_dim longer = dims[i];
        dims[i] = dims[2];
        dims[2] = longer;
    }
    wk_lines lines = {NULL, dims[2].count, dims[2].from_step, column_step};
    for (int64_t i = 0; i < dims[0].count; i++) {
        for (int64_t j = 0; j < dims[1].count; j++) {
            lines.at = from + (i * dims[0].from_step + j * dims[1].from_step) * loops->size;
            loops->widen(to + (i * dims[0].to_step + j * dims[1].to_step) * loops->sum_size, dims[2].to_step,
                         &lines, columns);
        }
    }
}

/* The planes of one layer and phase of the window: one for each of its columns. */
static void load_planes(const wk_box *box, const wk_patches *patches, wk_span channels, int64_t layer,
                        int64_t phase, char *plane) {
    const wk_window *down = &patches->windows[1], *across = &patches->windows[2];
    const int64_t *sizes = patches->x.layout.sizes, *steps = patches->x.layout.strides;
    int64_t width = box->images.count * box->columns.count, size = patches->loops->sum_size;
    int64_t below = (down->taps - 1 - phase) / patches->phases * patches->shift;
    wk_span rows =
        wk_tap_reach(down, (wk_span){box->rows.first, box->rows.count + below}, phase, sizes[WK_ROWS]);
    for (int64_t tap = 0; rows.count && tap < across->taps; tap++, plane += patches->plane_step * size) {
        wk_span columns = wk_tap_reach(across, box->columns, tap, sizes[WK_COLUMNS]);
        if (columns.count == 0) continue;
        const char *from = wk_element_of(&patches->x, box->images.first, channels.first, layer,
                                         wk_tap_place(down, box->rows.first + rows.first, phase),
                                         wk_tap_place(across, box->columns.first + columns.first, tap));
        copy_dim dims[] = {{channels.count, patches->channel_step, steps[WK_CHANNELS]},
                           {box->images.count, box->columns.count, steps[WK_IMAGES]},
                           {rows.count, width, down->stride * steps[WK_ROWS]}};
        copy_rows(patches->loops, plane + (rows.first * width + columns.first) * size, from, dims,
                  columns.count, across->stride * steps[WK_COLUMNS]);
    }
}

void wk_stage_load(wk_stage *stage, const wk_patches *patches, wk_span channels) {
    int64_t bytes = patches->windows[2].taps * patches->plane_step * patches->loops->sum_size;
    for (int64_t tap = 0; tap < patches->windows[0].taps; tap++) {
        int64_t layer = wk_tap_place(&patches->windows[0], stage->box.layer.first, tap);
        if (layer < 0 || layer >= patches->x.layout.sizes[WK_LAYERS]) continue;
        for (int64_t phase = 0; phase < patches->phases; phase++)
            load_planes(&stage->box, patches, channels, layer, phase,
                        stage->planes + (tap * patches->phases + phase) * bytes);
    }
}

/* ---- Boxes of y ---- */

/* How many of a box's pixels in a row are evenly spaced in y: all of them, or one row of one image. */
static int64_t run_length(const wk_patches *patches, const wk_box *box) {
    const int64_t *steps = patches->y.layout.strides;
    bool whole = box->images.count == 1 && steps[WK_ROWS] == box->columns.count * steps[WK_COLUMNS];
    return whole ? wk_box_pixels(box) : box->columns.count;
}

static char *run_start(const wk_patches *patches, const wk_box *box, int64_t channel, int64_t run) {
    return wk_element_of(&patches->y, box->images.first + run % box->images.count, channel, box->layer.first,
                         box->rows.first + run / box->images.count, box->columns.first);
}

void wk_box_read(const wk_patches *patches, const wk_box *box, wk_span channels, char *sums) {
    const int64_t *steps = patches->y.layout.strides;
    int64_t length = run_length(patches, box);
    for (int64_t run = 0; run * length < wk_box_pixels(box); run++) {
        wk_lines lines = {run_start(patches, box, channels.first, run), channels.count, steps[WK_CHANNELS],
                          steps[WK_COLUMNS]};
        patches->loops->widen(sums + run * length * patches->loops->sum_size, patches->pixel_room, &lines,
                              length);
    }
}

void wk_box_write(const wk_patches *patches, const wk_box *box, wk_span channels, char *sums,
                  const wk_view *bias) {
    enum { CHANNELS_AT_ONCE = 8 }; /* whose short runs share cache lines, on both sides */
    const wk_matmul_loops *loops = patches->loops;
    const int64_t *steps = patches->y.layout.strides;
    int64_t length = run_length(patches, box);
    for (int64_t done = 0; done < channels.count; done += CHANNELS_AT_ONCE) {
        int64_t channel = channels.first + done, count = wk_lesser(channels.count - done, CHANNELS_AT_ONCE);
        wk_grid added = wk_bias_grid(bias, channel);
        for (int64_t run = 0; run * length < wk_box_pixels(box); run++) {
            wk_grid out = {run_start(patches, box, channel, run), steps[WK_CHANNELS], steps[WK_COLUMNS]};
            wk_grid from = {sums + (done * patches->pixel_room + run * length) * loops->sum_size,
                            patches->pixel_room, 1};
            loops->finish(out, from, added, count, length);
        }
    }
}
