/* Pooling. Maximums, means and the gradients of both are the passes of one composite. */
#include <math.h>
#include <string.h>

#include "nn/window.h"

/* ---- The composite ---- */

static int results(wk_tensors inputs, const void *arguments, wk_tensor_type *type) {
    const wk_pooling_arguments *how = arguments;
    if ((unsigned)how->pass > WK_POOL_MEAN_BACK || inputs.count != 1 + (how->pass == WK_POOL_MAX_BACK))
        return wk_refuse(WK_ERR_ARGUMENT, "pooling has no pass %d of %d inputs", (int)how->pass,
                         inputs.count);
    const wk_sliding *sliding = &how->sliding;
    wk_tensor *last = inputs.at[inputs.count - 1];
    bool back = wk_pools_back(how->pass);
    if (!wk_sliding_is_valid(sliding) ||
        !wk_is_window_operand(last, wk_dtype_of(last), back ? sliding->y_sizes : sliding->x_sizes))
        return 0;
    wk_dtype of_places = wk_volume(sliding->x_sizes) < INT32_MAX ? WK_I32 : WK_I64;
    *type = (wk_tensor_type){
        wk_window_shape(wk_size(last, 0), wk_size(last, 1), back ? sliding->x_sizes : sliding->y_sizes),
        how->pass == WK_POOL_PLACES ? of_places : wk_dtype_of(last)};
    wk_tensor *places = inputs.at[0];
    return inputs.count == 1 ||
           (wk_dtype_of(places) == of_places && wk_dims_equal(wk_shape_of(places), wk_shape_of(last))) ||
           wk_refuse(WK_ERR_SHAPE, "%s are not the places of %s", wk_tensor_text(places).text,
                     wk_tensor_text(last).text);
}

/* The place of each window's greatest element, as wk_with_padding counts: [images, channels, positions].
 * Places rise from tap to tap, so the first tap is the least place. */
static wk_tensor *greatest_places(wk_tensor *x, const wk_sliding *sliding) {
    if (!wk_present(x)) return NULL;
    int64_t padding = wk_volume(sliding->x_sizes);
    wk_tensor *places = wk_tap_places(sliding, wk_device_of(x));
    wk_tensor *patches = wk_select(wk_with_padding(x, -INFINITY), 2, places);
    wk_tensor *greatest = wk_max_dim(patches, 2);
    wk_tensor *first = wk_min_dim(wk_where(wk_equal(patches, greatest), places, wk_int(padding)), 2);
    wk_tensor *last_nan = wk_max_dim(wk_where(wk_is_nan(patches), places, wk_zero()), 2);
    return wk_bounded(wk_squeeze(wk_where(wk_is_nan(greatest), last_nan, first), 2), padding + 1);
}

static wk_tensor *at_places(wk_tensor *x, double padding, wk_tensor *places) {
    return wk_gather(wk_with_padding(x, padding), 2, wk_flatten(places, WK_LAYERS, -1));
}

static wk_tensor *add_at_places(wk_tensor *y, wk_tensor *places, const wk_sliding *sliding) {
    wk_tensor *values = wk_as_wide(wk_flatten(y, WK_LAYERS, -1));
    int64_t volume = wk_volume(sliding->x_sizes);
    wk_tensor *zeros =
        wk_zeros(WK_DIMS(wk_size(y, 0), wk_size(y, 1), volume + 1), wk_dtype_of(values), wk_device_of(y));
    return wk_narrow(wk_scatter(zeros, 2, wk_flatten(places, WK_LAYERS, -1), values, WK_UPDATE_ADD), 2, 0,
                     volume);
}

/* [positions] */
static wk_tensor *divisors(const wk_pooling_arguments *how, wk_device *device) {
    wk_tensor *counts = wk_ones(WK_NO_DIMS, WK_INT, device);
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        int64_t margin = how->counts_padding ? how->sliding.padding[dim] : 0;
        wk_tensor *places = wk_places_along(&how->sliding, dim, device);
        wk_tensor *counted = wk_logical_and(wk_greater_equal(places, wk_int(-margin)),
                                            wk_less(places, wk_int(how->sliding.x_sizes[dim] + margin)));
        counts = wk_mul(wk_reshape(counts, WK_DIMS(-1, 1)), wk_sum_dim(counted, 0));
    }
    return wk_reshape(wk_maximum(counts, wk_int(1)), WK_DIMS(-1));
}

static wk_tensor *spread_means(wk_tensor *y, const wk_pooling_arguments *how) {
    wk_tensor *shares =
        wk_div(wk_as_wide(wk_flatten(y, WK_LAYERS, WK_COLUMNS)), divisors(how, wk_device_of(y)));
    return wk_add_patches(wk_unsqueeze(shares, 2), &how->sliding);
}

static bool expand(wk_tensors inputs, const void *arguments, wk_tensor **result) {
    const wk_pooling_arguments *how = arguments;
    wk_tensor *t = inputs.at[0];
    switch (how->pass) {
    case WK_POOL_MAX: *result = at_places(t, -INFINITY, greatest_places(t, &how->sliding)); break;
    case WK_POOL_PLACES: *result = greatest_places(t, &how->sliding); break;
    case WK_POOL_MAX_BACK: *result = add_at_places(inputs.at[1], t, &how->sliding); break;
    case WK_POOL_MEAN:
        *result = wk_div(wk_sum_dim(wk_patches_of(wk_as_wide(t), &how->sliding, 0), 2),
                         divisors(how, wk_device_of(t)));
        break;
    default: *result = spread_means(t, how);
    }
    return *result != NULL;
}

const wk_composite wk_pooling_composite = {
    WK_COMPOSITE_KERNEL("pooling", WK_POOLING),
    sizeof(wk_pooling_arguments),
    (const wk_field[]){WK_SLIDING_FIELDS(wk_pooling_arguments),
                       WK_FIELD(wk_pooling_arguments, pass),
                       WK_FIELD(wk_pooling_arguments, counts_padding),
                       {0}},
    results,
    expand,
};

/* ---- Gradients ---- */

static wk_tensor *apply(wk_pooling_arguments how, wk_pooling_pass pass, wk_tensors inputs);

/* It reads only the places, so x need not be kept for it. */
static wk_tensor *max_gradient(const wk_backward *backward) {
    const wk_pooling_arguments *how = backward->attributes;
    if (how->pass == WK_POOL_MAX)
        return apply(*how, WK_POOL_MAX_BACK, WK_TENSORS(backward->inputs[1], backward->g));
    return wk_reshape(at_places(backward->g, 0, backward->inputs[0]), backward->shape);
}

static wk_tensor *mean_gradient(const wk_backward *backward) {
    const wk_pooling_arguments *how = backward->attributes;
    return apply(*how, wk_pools_back(how->pass) ? WK_POOL_MEAN : WK_POOL_MEAN_BACK, WK_TENSORS(backward->g));
}

static wk_tensor *apply(wk_pooling_arguments how, wk_pooling_pass pass, wk_tensors inputs) {
    static const wk_descriptor max = {
        .name = "max_pool", .gradient = max_gradient, .reads = {WK_READS_B, WK_READS_A}};
    static const wk_descriptor mean = {.name = "avg_pool", .gradient = mean_gradient};
    if (!wk_all_present(inputs)) return NULL;
    how.pass = pass;
    bool tracking = wk_set_grad_enabled(false);
    wk_tensor *result = wk_composite_of(&wk_pooling_composite, inputs, &how);
    wk_tensor *sources[] = {inputs.at[0], NULL};
    if (pass == WK_POOL_MAX && tracking && wk_requires_grad(sources[0])) {
        wk_pooling_arguments finding = how;
        finding.pass = WK_POOL_PLACES;
        sources[1] = wk_composite_of(&wk_pooling_composite, inputs, &finding);
        inputs = (wk_tensors){2, sources};
    }
    wk_set_grad_enabled(tracking);
    return wk_derive(result, pass < WK_POOL_MEAN ? &max : &mean, inputs, WK_ATTRIBUTES(how));
}

/* ---- Public operations ---- */

/* Reads the list that says how many spatial dimensions there are: a window, or a size. */
static bool read_sizes(wk_tensor *t, const char *name, wk_dims list, wk_form *form, int64_t *entries) {
    if (!wk_present(t) || !wk_dims_are_valid(list)) return false;
    if (list.count == 0) return wk_refuse(WK_ERR_ARGUMENT, "the %s cannot be left out", name);
    return wk_form_of(t, list.count == wk_rank(t) - 1 ? list.count : wk_rank(t) - 2, form) &&
           wk_read_option(name, list, *form, 1, entries);
}

static bool read_options(const wk_pool_options *options, wk_form form, wk_sliding *sliding) {
    memcpy(sliding->stride, sliding->taps, sizeof sliding->stride);
    if (!wk_read_option("stride", options->stride, form, 1, sliding->stride) ||
        !wk_read_option("padding", options->padding, form, 0, sliding->padding) ||
        !wk_read_option("dilation", options->dilation, form, 1, sliding->dilation))
        return false;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++)
        if (sliding->padding[dim] > sliding->taps[dim] / 2)
            return wk_refuse(WK_ERR_ARGUMENT,
                             "the padding %" PRId64 " is more than half of the window's %" PRId64,
                             sliding->padding[dim], sliding->taps[dim]);
    return wk_reserved_are_zero(options->reserved);
}

static wk_tensor *pool(wk_tensor *t, wk_dims window, const wk_pool_options *options, wk_pooling_pass pass) {
    wk_form form = {0};
    wk_pooling_arguments how = {wk_plain_sliding(), .counts_padding = !options->exclude_padding};
    if (!read_sizes(t, "window", window, &form, how.sliding.taps) ||
        !read_options(options, form, &how.sliding))
        return NULL;
    t = wk_to_window_rank(wk_as_float(t), form);
    if (!wk_fit_windows(&how.sliding, t, form, options->ceil_mode)) return NULL;
    return wk_from_window_rank(apply(how, pass, WK_TENSORS(t)), form);
}

wk_tensor *wk_max_pool(wk_tensor *t, wk_dims window, wk_pool_options options) {
    WK_ENTER;
    return wk_give(pool(t, window, &options, WK_POOL_MAX));
}

wk_tensor *wk_avg_pool(wk_tensor *t, wk_dims window, wk_pool_options options) {
    WK_ENTER;
    return wk_give(pool(t, window, &options, WK_POOL_MEAN));
}

/* Windows of uneven lengths along one dimension. The shorter ones are padded with zeros. */
static wk_tensor *adapt(wk_tensor *t, int dim, int64_t count) {
    if (!t || wk_size(t, dim) == count) return t;
    int64_t size = wk_size(t, dim), longest = wk_lesser(size, size / count + 2);
    if (size > (INT64_MAX - count) / count)
        return wk_fail(WK_ERR_SHAPE, "%s is too large", wk_tensor_text(t).text);
    wk_tensor *bounds = wk_arange(0, count * size, size, WK_INT, wk_device_of(t));
    wk_tensor *starts = wk_trunc_div(bounds, wk_int(count));
    wk_tensor *stops = wk_trunc_div(wk_add(bounds, wk_int(size + count - 1)), wk_int(count));
    wk_tensor *places = wk_add(starts, wk_iota(longest, 2, wk_device_of(t)));
    wk_tensor *padded = wk_pad(wk_swap_dims(t, dim, -1), WK_DIMS(0, 1), WK_PAD_CONSTANT, wk_none());
    wk_tensor *patches =
        wk_select(padded, -1, wk_bounded(wk_where(wk_less(places, stops), places, wk_int(size)), size + 1));
    return wk_swap_dims(wk_div(wk_squeeze(wk_sum_dim(patches, -2), -2), wk_sub(stops, starts)), dim, -1);
}

static wk_tensor *adaptive_means(wk_tensor *t, const int64_t *sizes) {
    if (!t) return NULL;
    if (wk_volume(sizes) == 1) return wk_mean_dims(t, WK_DIMS(WK_LAYERS, WK_ROWS, WK_COLUMNS));
    wk_dims window = {.count = WK_SPATIAL_DIMS};
    bool even = true;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        window.at[dim] = wk_size(t, WK_LAYERS + dim) / sizes[dim];
        even &= wk_size(t, WK_LAYERS + dim) % sizes[dim] == 0;
    }
    if (even) return wk_avg_pool(t, window, (wk_pool_options){0});
    wk_tensor *means = wk_as_wide(t);
    for (int dim = WK_COLUMNS; dim >= WK_LAYERS; dim--) means = adapt(means, dim, sizes[dim - WK_LAYERS]);
    return wk_contiguous(wk_narrow_like(means, t));
}

wk_tensor *wk_adaptive_avg_pool(wk_tensor *t, wk_dims size) {
    WK_ENTER;
    wk_form form = {0};
    int64_t sizes[] = {1, 1, 1};
    if (!read_sizes(t, "size", size, &form, sizes) || !wk_shape_is_valid(WK_SPATIAL_DIMS, sizes)) return NULL;
    return wk_give(wk_from_window_rank(adaptive_means(wk_to_window_rank(wk_as_float(t), form), sizes), form));
}
