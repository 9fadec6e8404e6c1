/* Resizing. Each sample is a weighted sum of a few of the input's, which tables list for each axis. The
 * gradient is the same kernel, with the tables turned round. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "nn/resample.h"
#include "ops/cubic.h"

typedef struct {
    wk_interpolation mode;
    bool align_corners;
    wk_dtype dtype; /* of the input */
    int64_t from, to;
} resizing;

static resizing along(resizing how, int64_t from, int64_t to) {
    return (resizing){from == to ? WK_NEAREST : how.mode, how.align_corners, how.dtype, from, to};
}

static int tap_count(wk_interpolation mode) { return mode == WK_NEAREST ? 1 : mode == WK_BILINEAR ? 2 : 4; }

/* Rounds as PyTorch does, which decides the samples that fall exactly on a border. */
static double nearest_position(const resizing *how, int64_t sample) {
    if (how->dtype == WK_F64) return (float)((double)sample * ((double)how->from / (double)how->to));
    return (float)sample * ((float)how->from / (float)how->to);
}

/* Where a sample lies among the input's. */
static double position_of(const resizing *how, int64_t sample) {
    if (how->from == how->to) return (double)sample;
    if (how->mode == WK_NEAREST) return nearest_position(how, sample);
    if (how->align_corners)
        return (double)sample * (double)(how->from - 1) / (double)wk_larger(how->to - 1, 1);
    double position = ((double)sample + 0.5) * (double)how->from / (double)how->to - 0.5;
    return how->mode == WK_BILINEAR ? fmax(position, 0) : position;
}

static double weight_at(wk_interpolation mode, double distance) {
    if (mode == WK_NEAREST) return 1;
    if (mode == WK_BILINEAR) return 1 - distance;
    const double *cubic = wk_cubic_coefficients(distance <= 1);
    return ((cubic[0] * distance + cubic[1]) * distance + cubic[2]) * distance + cubic[3];
}

/* ---- Tables ---- */

typedef struct {
    int64_t samples, taps;
    double *weights; /* [samples, taps], and the allocation of both; NULL on failure */
    int32_t *places;
} table;

static table new_table(int64_t samples, int64_t taps) {
    double *weights = wk_alloc_zeroed((size_t)samples, (size_t)taps * (sizeof(double) + sizeof(int32_t)));
    return (table){samples, taps, weights, weights ? (int32_t *)(weights + samples * taps) : NULL};
}

static table table_for(const resizing *how) {
    table made = new_table(how->to, tap_count(how->mode));
    for (int64_t sample = 0, at = 0; made.weights && sample < how->to; sample++) {
        double position = position_of(how, sample);
        int64_t first = (int64_t)position - (position < 0) - (how->mode == WK_BICUBIC); /* it is above -1 */
        for (int tap = 0; tap < made.taps; tap++, at++) {
            made.places[at] = (int32_t)wk_lesser(wk_larger(first + tap, 0), how->from - 1);
            made.weights[at] = weight_at(how->mode, fabs((double)(first + tap) - position));
        }
    }
    return made;
}

/* For each of the `from` inputs, the samples that it goes into. Frees `forward`. */
static table turned_round(table forward, int64_t from) {
    int64_t *uses = forward.weights ? wk_alloc_zeroed((size_t)from, sizeof *uses) : NULL;
    int64_t entries = uses ? forward.samples * forward.taps : 0, most = 0;
    for (int64_t at = 0; at < entries; at++) most = wk_larger(most, ++uses[forward.places[at]]);
    table back = uses ? new_table(from, most) : (table){0};
    for (int64_t at = 0; back.weights && at < from * most; at++) back.places[at] = -1;
    for (int64_t at = entries - 1; back.weights && at >= 0; at--) {
        int64_t slot = forward.places[at] * most + --uses[forward.places[at]];
        back.places[slot] = (int32_t)(at / forward.taps);
        back.weights[slot] = forward.weights[at];
    }
    wk_dealloc(uses);
    wk_dealloc(forward.weights);
    return back;
}

/* Lays the tables of `count` axes end to end. */
static table joined(const table *tables, int count) {
    int64_t entries = 0;
    for (const table *each = tables; each < tables + count; each++) {
        if (!each->weights) return (table){0};
        entries += each->samples * each->taps;
    }
    table all = new_table(entries, 1);
    for (int64_t at = 0; all.weights && at < entries; tables++) {
        size_t size = (size_t)(tables->samples * tables->taps);
        memcpy(all.weights + at, tables->weights, size * sizeof *all.weights);
        memcpy(all.places + at, tables->places, size * sizeof *all.places);
        at += (int64_t)size;
    }
    return all;
}

/* For one axis or two. They travel together, since an upload can cost as much as the resizing. */
static void find_taps(wk_device *device, const resizing *axes, int count, bool backwards, wk_taps *taps) {
    table tables[2];
    for (int i = 0; i < count; i++)
        tables[i] = backwards ? turned_round(table_for(&axes[i]), axes[i].from) : table_for(&axes[i]);
    table all = joined(tables, count);
    wk_tensor *places = all.weights ? wk_from_data(all.places, WK_DIMS(all.samples), WK_I32, device) : NULL;
    bool weighs = axes[0].mode != WK_NEAREST || axes[count - 1].mode != WK_NEAREST;
    wk_tensor *weights = NULL;
    if (places && weighs) {
        weights = wk_from_data(all.weights, WK_DIMS(all.samples), WK_F64, wk_host());
        weights = wk_to(wk_cast(weights, axes->dtype == WK_F64 ? WK_F64 : WK_F32), device);
    }
    for (int64_t i = 0, at = 0; i < count; i++) {
        wk_dims shape = WK_DIMS(tables[i].samples, tables[i].taps);
        int64_t size = tables[i].samples * tables[i].taps;
        taps[i] = (wk_taps){wk_reshape(wk_narrow(places, 0, at, size), shape),
                            weighs ? wk_reshape(wk_narrow(weights, 0, at, size), shape) : wk_none()};
        at += size;
        wk_dealloc(tables[i].weights);
    }
    wk_dealloc(all.weights);
}

/* ---- Resizing ---- */

typedef struct {
    resizing rows, columns;
    bool backwards;
} plane_resizing;

static wk_tensor *resize_planes(wk_tensor *planes, plane_resizing how);

static wk_tensor *resizing_gradient(const wk_backward *backward) {
    plane_resizing how = *(const plane_resizing *)backward->attributes;
    how.backwards = !how.backwards;
    return resize_planes(backward->g, how);
}

static wk_tensor *resize_planes(wk_tensor *planes, plane_resizing how) {
    static const wk_descriptor descriptor = {.name = "interpolate", .gradient = resizing_gradient};
    if (!planes) return NULL;
    wk_taps taps[2];
    find_taps(wk_device_of(planes), (resizing[]){how.rows, how.columns}, 2, how.backwards, taps);
    wk_tensor *resized = wk_resample(wk_detach(planes), taps[0], taps[1]);
    return wk_derive(resized, &descriptor, WK_TENSORS(planes), WK_ATTRIBUTES(how));
}

/* The last two dimensions take one pass, and each before them another. */
static wk_tensor *resize_floats(wk_tensor *t, wk_dims shape, resizing how) {
    int last = shape.count - 1;
    wk_tensor *x = last > 3 ? wk_as_wide(t) : t; /* halves round once, after all the passes */
    for (int dim = 2; x && dim < last - 1; dim++) {
        wk_domain around = wk_domain_around(x, dim);
        plane_resizing rows_only = {along(how, around.columns, shape.at[dim]),
                                    along(how, around.inner, around.inner), false};
        x = wk_reshape(resize_planes(wk_reshape_to(x, around), rows_only),
                       wk_shape_with(x, dim, shape.at[dim]));
    }
    int64_t rows = last > 2 ? wk_size(t, -2) : 1, columns = wk_size(t, -1);
    plane_resizing both = {along(how, rows, last > 2 ? shape.at[last - 1] : 1),
                           along(how, columns, shape.at[last]), false};
    x = wk_reshape(x, WK_DIMS(wk_product(last > 2 ? last - 1 : last, shape.at), rows, columns));
    return wk_narrow_like(wk_reshape(resize_planes(x, both), shape), t);
}

/* The nearest of ints and bools, which no weight may touch. */
static wk_tensor *pick_nearest(wk_tensor *t, wk_dims shape, resizing how) {
    for (int dim = shape.count - 1; t && dim >= 2; dim--) {
        how = along(how, wk_size(t, dim), shape.at[dim]);
        wk_taps taps;
        find_taps(wk_device_of(t), &how, 1, false, &taps);
        t = wk_select(t, dim, wk_bounded(wk_squeeze(taps.places, 1), how.from));
    }
    return t;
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
    int64_t largest = wk_larger(wk_product(shape.count - 2, shape.at + 2),
                                wk_product(shape.count - 2, wk_node_of(t)->sizes + 2));
    if (largest > INT32_MAX)
        return wk_fail(WK_ERR_UNSUPPORTED, "a channel can have at most %d elements, not %" PRId64, INT32_MAX,
                       largest);
    resizing how = {mode, align_corners, wk_dtype_of(t), 0, 0};
    if (mode == WK_NEAREST && wk_kind_of(t) != WK_KIND_FLOAT) return wk_give(pick_nearest(t, shape, how));
    t = wk_as_float(t);
    how.dtype = wk_dtype_of(t);
    return t ? wk_give(resize_floats(t, shape, how)) : NULL;
}
