/* Sampling images at arbitrary points: a weighted sum of gathers, so its gradients come for free. */
#include "ops/cubic.h"
#include "ops/ops.h"

enum { MAX_TAPS = 4 };

/* Along one axis, the pixels that each point draws on, and their weights. */
typedef struct {
    int count;
    wk_tensor *pixels[MAX_TAPS], *weights[MAX_TAPS], *inside[MAX_TAPS];
} taps;

static wk_tensor *reflect(wk_tensor *position, double low, double high) {
    if (high == low) return wk_mul(position, wk_zero());
    wk_tensor *span = wk_num(high - low), *from_low = wk_sub(position, wk_num(low));
    wk_tensor *distance = wk_where(wk_less(from_low, wk_zero()), wk_neg(from_low), from_low),
              *extra = wk_fmod(distance, span);
    wk_tensor *forward = wk_equal(wk_fmod(wk_floor(wk_div(distance, span)), wk_int(2)), wk_zero());
    return wk_add(wk_where(forward, extra, wk_sub(span, extra)), wk_num(low));
}

/* A position on or past the border has no gradient. */
static wk_tensor *bring_inside(wk_tensor *position, int64_t size, const wk_sample_options *options) {
    if (options->outside == WK_OUTSIDE_ZEROS) return position;
    double margin = options->align_corners ? 0 : 0.5;
    if (options->outside == WK_OUTSIDE_REFLECT)
        position = reflect(position, -margin, (double)size - 1 + margin);
    wk_tensor *last = wk_int(size - 1);
    return wk_where(wk_greater(position, wk_zero()), wk_where(wk_less(position, last), position, last),
                    wk_zero());
}

static wk_tensor *cubic_weight(wk_tensor *distance, bool near) {
    const double *coefficients = wk_cubic_coefficients(near);
    wk_tensor *weight = wk_num(coefficients[0]);
    for (int i = 1; i < 4; i++) weight = wk_add(wk_mul(weight, distance), wk_num(coefficients[i]));
    return weight;
}

static void add_tap(taps *axis, wk_tensor *pixel, wk_tensor *weight, int64_t size) {
    pixel = wk_detach(pixel);
    wk_tensor *inside = wk_bitwise_and(wk_greater_equal(pixel, wk_zero()), wk_less(pixel, wk_int(size)));
    axis->pixels[axis->count] = wk_cast(wk_where(inside, pixel, wk_zero()), WK_INT);
    axis->inside[axis->count] = inside;
    axis->weights[axis->count++] = weight;
}

static taps taps_along(wk_tensor *coordinate, int64_t size, const wk_sample_options *options) {
    taps axis = {0};
    wk_tensor *position =
        wk_mul(wk_add(coordinate, wk_one()), wk_num((double)(size - options->align_corners) / 2));
    if (!options->align_corners) position = wk_sub(position, wk_num(0.5));
    if (options->mode != WK_BICUBIC) position = bring_inside(position, size, options);
    wk_tensor *below = wk_floor(position), *past = wk_sub(position, below);
    if (options->mode == WK_NEAREST) {
        /* The weight is 1, but passes a gradient of 0 on to the grid. */
        add_tap(&axis, wk_round(position), wk_maximum(wk_sign(position), wk_one()), size);
    } else if (options->mode == WK_BILINEAR) {
        add_tap(&axis, below, wk_sub(wk_one(), past), size);
        add_tap(&axis, wk_add(below, wk_one()), past, size);
    } else {
        for (int offset = -1; offset <= 2; offset++) {
            wk_tensor *distance = offset <= 0 ? wk_sub(past, wk_int(offset)) : wk_sub(wk_int(offset), past);
            wk_tensor *pixel = bring_inside(wk_add(below, wk_int(offset)), size, options);
            add_tap(&axis, pixel, cubic_weight(distance, offset == 0 || offset == 1), size);
        }
    }
    return axis;
}

static bool are_valid(wk_tensor *t, wk_tensor *grid, const wk_sample_options *options) {
    if (!wk_common_device(WK_TENSORS(t, grid)) || !wk_reserved_are_zero(options->reserved)) return false;
    if ((unsigned)options->mode > WK_BICUBIC)
        return wk_refuse(WK_ERR_ARGUMENT, "%d is no wk_interpolation", (int)options->mode);
    if ((unsigned)options->outside > WK_OUTSIDE_REFLECT)
        return wk_refuse(WK_ERR_ARGUMENT, "%d is no wk_outside", (int)options->outside);
    if (wk_kind_of(t) != WK_KIND_FLOAT || wk_kind_of(grid) != WK_KIND_FLOAT)
        return wk_refuse(WK_ERR_DTYPE, "takes floats, not %s and %s", wk_tensor_text(t).text,
                         wk_tensor_text(grid).text);
    if (wk_rank(t) == 4 && wk_rank(grid) == 4 && wk_size(grid, 0) == wk_size(t, 0) && wk_size(grid, 3) == 2 &&
        wk_size(t, 2) && wk_size(t, 3))
        return true;
    return wk_refuse(WK_ERR_SHAPE,
                     "takes images [n, channels, height, width] with pixels and a grid [n, rows, columns, "
                     "2], not %s and %s",
                     wk_tensor_text(t).text, wk_tensor_text(grid).text);
}

wk_tensor *wk_grid_sample_2d(wk_tensor *t, wk_tensor *grid, wk_sample_options options) {
    WK_ENTER;
    if (!are_valid(t, grid, &options)) return NULL;
    int64_t n = wk_size(t, 0), channels = wk_size(t, 1), height = wk_size(t, 2), width = wk_size(t, 3);
    wk_dtype dtype = wk_promote(wk_dtype_of(t), wk_dtype_of(grid)), wide = wk_wide_of(dtype);
    wk_tensor *pixels = wk_flatten(wk_cast(t, wide), 2, 3), *points = wk_flatten(wk_cast(grid, wide), 1, 2);
    taps across = taps_along(wk_index(points, ":, None, :, 0"), width, &options);
    taps down = taps_along(wk_index(points, ":, None, :, 1"), height, &options);
    wk_tensor *sum = wk_zero();
    for (int y = 0; y < down.count; y++) {
        for (int x = 0; x < across.count; x++) {
            wk_tensor *place =
                wk_bounded(wk_add(wk_mul(down.pixels[y], wk_int(width)), across.pixels[x]), height * width);
            wk_tensor *value = wk_gather(pixels, 2, wk_expand(place, WK_DIMS(n, channels, -1)));
            value = wk_where(wk_bitwise_and(down.inside[y], across.inside[x]), value, wk_zero());
            sum = wk_add(sum, wk_mul(value, wk_mul(down.weights[y], across.weights[x])));
        }
    }
    return wk_give(wk_reshape(wk_cast(sum, dtype), WK_DIMS(n, channels, wk_size(grid, 1), wk_size(grid, 2))));
}
