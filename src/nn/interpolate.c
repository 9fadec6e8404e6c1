/* Resizing, one dimension at a time: each sample is a weighted sum of a few of the input's. */
#include <math.h>

#include "base/alloc.h"
#include "nn/nn.h"

typedef struct {
    wk_interpolation mode;
    bool align_corners;
    wk_dtype dtype; /* of the input */
    int64_t from, to;
} resizing;

static int tap_count(wk_interpolation mode) { return mode == WK_NEAREST ? 1 : mode == WK_BILINEAR ? 2 : 4; }

/* Rounds as PyTorch does, which decides the samples that fall exactly on a border. */
static double nearest_position(const resizing *how, int64_t sample) {
    if (how->dtype == WK_F64) return (float)((double)sample * ((double)how->from / (double)how->to));
    return (float)sample * ((float)how->from / (float)how->to);
}

/* Where a sample lies among the input's. */
static double position_of(const resizing *how, int64_t sample) {
    if (how->mode == WK_NEAREST) return nearest_position(how, sample);
    if (how->align_corners)
        return (double)sample * (double)(how->from - 1) / (double)wk_larger(how->to - 1, 1);
    double position = ((double)sample + 0.5) * (double)how->from / (double)how->to - 0.5;
    return how->mode == WK_BILINEAR ? fmax(position, 0) : position;
}

/* The cubic kernel is Keys', with a = -3/4. */
static double weight_at(wk_interpolation mode, double distance) {
    if (mode != WK_BICUBIC) return 1 - distance;
    if (distance <= 1) return (1.25 * distance - 2.25) * distance * distance + 1;
    return ((-0.75 * distance + 3.75) * distance - 6) * distance + 3;
}

/* Fills tables of [taps, samples]. */
static void fill_taps(const resizing *how, double *places, double *weights) {
    int taps = tap_count(how->mode);
    for (int64_t sample = 0; sample < how->to; sample++) {
        double position = position_of(how, sample), first = floor(position) - (how->mode == WK_BICUBIC);
        for (int tap = 0; tap < taps; tap++) {
            places[tap * how->to + sample] = fmin(fmax(first + tap, 0), (double)(how->from - 1));
            weights[tap * how->to + sample] = weight_at(how->mode, fabs(first + tap - position));
        }
    }
}

static wk_tensor *table_on(wk_device *device, const double *table, wk_dims shape, wk_dtype dtype) {
    return wk_to(wk_cast(wk_from_data(table, shape, WK_F64, wk_host()), dtype), device);
}

static wk_tensor *resize_dim(wk_tensor *t, int dim, const resizing *how) {
    WK_ENTER;
    wk_device *device = wk_device_of(t);
    int taps = tap_count(how->mode);
    wk_dtype index_dtype = wk_index_dtype(device, how->from);
    double *tables = index_dtype ? wk_alloc((size_t)how->to, 2 * (size_t)taps * sizeof *tables) : NULL;
    if (!tables) return NULL;
    fill_taps(how, tables, tables + taps * how->to);
    wk_tensor *places = wk_bounded(table_on(device, tables, WK_DIMS(taps, how->to), index_dtype), how->from);
    wk_tensor *weights =
        taps > 1 ? table_on(device, tables + taps * how->to, WK_DIMS(taps, how->to, 1), wk_dtype_of(t))
                 : NULL;
    wk_dealloc(tables);

    wk_tensor *lines = wk_reshape_to(t, wk_domain_around(t, dim)), *sum = NULL;
    for (int tap = 0; tap < taps && (sum || tap == 0); tap++) {
        wk_tensor *taken = wk_select(lines, 1, wk_index(places, "%d", tap));
        if (taps > 1) taken = wk_mul(taken, wk_index(weights, "%d", tap));
        sum = tap ? wk_add(sum, taken) : taken;
    }
    return wk_give(wk_reshape(sum, wk_shape_with(t, dim, how->to)));
}

static bool result_shape(wk_tensor *t, wk_dims size, wk_dims *shape) {
    if (!wk_present(t) || !wk_dims_are_valid(size)) return false;
    *shape = wk_shape_of(t);
    bool fits = shape->count > 2 && (size.count == 1 || size.count == shape->count - 2);
    for (int dim = 2; fits && dim < shape->count; dim++) {
        shape->at[dim] = size.at[size.count == 1 ? 0 : dim - 2];
        fits = shape->at[dim] > 0 && wk_size(t, dim) > 0;
    }
    if (fits) return wk_shape_is_valid(shape->count, shape->at);
    return wk_refuse(WK_ERR_SHAPE,
                     "takes [batch, channels, ...] and a size for the rest, none 0; not %s and %s",
                     wk_tensor_text(t).text, wk_dims_text(size).text);
}

wk_tensor *wk_interpolate(wk_tensor *t, wk_dims size, wk_interpolation mode, bool align_corners) {
    WK_ENTER;
    wk_dims shape;
    if (!result_shape(t, size, &shape)) return NULL;
    if ((unsigned)mode > WK_BICUBIC) return wk_fail(WK_ERR_ARGUMENT, "%d is no wk_interpolation", (int)mode);
    if (mode == WK_NEAREST && align_corners)
        return wk_fail(WK_ERR_ARGUMENT, "WK_NEAREST cannot align corners");
    wk_tensor *x = wk_unchanged(mode == WK_NEAREST ? t : wk_as_wide_float(t));
    /* Whole rows move faster than single elements, so the last dimension is resized while there are the
     * fewest rows: after those that shrink, and before those that grow. */
    for (int turn = 0, spatial = shape.count - 2; x && turn < 2 * spatial; turn++) {
        bool shrinking = turn < spatial;
        int dim = shrinking ? 2 + turn : shape.count - 1 - (turn - spatial);
        resizing how = {mode, align_corners, wk_dtype_of(t), wk_size(x, dim), shape.at[dim]};
        if (shrinking ? how.to < how.from : how.to > how.from) x = resize_dim(x, dim, &how);
    }
    return wk_give(mode == WK_NEAREST ? x : wk_narrow_like(x, t));
}
