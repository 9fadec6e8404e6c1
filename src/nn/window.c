#include "nn/window.h"

static const int64_t MOST_REACH = INT64_C(1) << 60;

/* ---- Shapes and options ---- */

bool wk_form_of(wk_tensor *t, int spatial, wk_form *form) {
    *form = (wk_form){spatial, wk_rank(t) == spatial + 2};
    if (spatial < 1 || spatial > WK_SPATIAL_DIMS)
        return wk_refuse(WK_ERR_SHAPE, "%s is not [batch, channels] and 1 to 3 spatial dimensions",
                         wk_tensor_text(t).text);
    if (!form->batched && wk_rank(t) != spatial + 1)
        return wk_refuse(WK_ERR_SHAPE, "%s is not [batch, channels] and %d spatial dimension%s",
                         wk_tensor_text(t).text, spatial, spatial > 1 ? "s" : "");
    if (wk_product(spatial, wk_node_of(t)->sizes + 1 + form->batched) == 0)
        return wk_refuse(WK_ERR_SHAPE, "%s has an empty spatial dimension", wk_tensor_text(t).text);
    return true;
}

/* The dimension of the kernels' tensors that a caller's stands for. */
static int window_dim(wk_form form, int dim) {
    dim += !form.batched;
    return dim < WK_LAYERS ? dim : dim + WK_SPATIAL_DIMS - form.spatial;
}

wk_tensor *wk_to_window_rank(wk_tensor *t, wk_form form) {
    wk_dims shape = WK_DIMS(1, 1, 1, 1, 1);
    for (int dim = 0; t && dim < wk_rank(t); dim++) shape.at[window_dim(form, dim)] = wk_size(t, dim);
    return wk_reshape(t, shape);
}

wk_tensor *wk_from_window_rank(wk_tensor *t, wk_form form) {
    wk_dims shape = {.count = form.batched + 1 + form.spatial};
    for (int dim = 0; t && dim < shape.count; dim++) shape.at[dim] = wk_size(t, window_dim(form, dim));
    return wk_reshape(t, shape);
}

bool wk_read_option(const char *name, wk_dims list, wk_form form, int64_t least, int64_t *entries) {
    if (!wk_dims_are_valid(list)) return false;
    if (list.count > 1 && list.count != form.spatial)
        return wk_refuse(WK_ERR_ARGUMENT, "the %s %s has %d entries for %d spatial dimension%s", name,
                         wk_dims_text(list).text, list.count, form.spatial, form.spatial > 1 ? "s" : "");
    for (int i = 0; list.count && i < form.spatial; i++) {
        int64_t entry = entries[WK_SPATIAL_DIMS - form.spatial + i] = list.at[i % list.count];
        if (entry < least || entry > INT32_MAX)
            return wk_refuse(WK_ERR_ARGUMENT, "the %s %s is not from %" PRId64 " to %d", name,
                             wk_dims_text(list).text, least, INT32_MAX);
    }
    return true;
}

wk_sliding wk_plain_sliding(void) {
    return (wk_sliding){{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}, {1, 1, 1}};
}

static bool is_between(int64_t value, int64_t least, int64_t most) { return value >= least && value <= most; }

bool wk_sliding_is_valid(const wk_sliding *sliding) {
    int64_t most_taps = INT32_MAX;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; most_taps /= sliding->taps[dim++]) {
        wk_window window = wk_window_of(sliding, dim);
        if (!is_between(window.stride, 1, INT32_MAX) || !is_between(window.dilation, 1, INT32_MAX) ||
            !is_between(window.padding, 0, INT32_MAX))
            return wk_refuse(WK_ERR_ARGUMENT, "a stride, dilation or padding is out of range");
        if (!is_between(window.taps, 1, most_taps))
            return wk_refuse(WK_ERR_SHAPE, "a window must have from 1 to %d elements", INT32_MAX);
        if (window.taps > MOST_REACH / window.dilation || sliding->x_sizes[dim] < 1 ||
            !is_between(sliding->y_sizes[dim], 1, MOST_REACH / window.stride))
            return wk_refuse(WK_ERR_SHAPE, "the windows reach too far, or over nothing");
    }
    return wk_shape_is_valid(WK_SPATIAL_DIMS, sliding->x_sizes) &&
           wk_shape_is_valid(WK_SPATIAL_DIMS, sliding->y_sizes);
}

bool wk_fit_windows(wk_sliding *sliding, wk_tensor *x, wk_form form, bool ceil_mode) {
    if (!wk_present(x) || !wk_sliding_is_valid(sliding)) return false;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        wk_window window = wk_window_of(sliding, dim);
        int64_t size = sliding->x_sizes[dim] = wk_size(x, WK_LAYERS + dim);
        int64_t span = (window.taps - 1) * window.dilation + 1, padded = size + 2 * window.padding;
        int64_t room = padded - span + (ceil_mode ? window.stride - 1 : 0), last = room / window.stride;
        if (room < 0)
            return wk_refuse(WK_ERR_SHAPE,
                             "the window spans %" PRId64 " elements, but spatial dimension %d has %" PRId64
                             " with its padding",
                             span, dim - WK_SPATIAL_DIMS + form.spatial, padded);
        sliding->y_sizes[dim] = last + !(ceil_mode && wk_tap_place(&window, last, 0) >= size);
    }
    return true;
}

bool wk_is_window_operand(wk_tensor *t, wk_dtype dtype, const int64_t *sizes) {
    if (!wk_is_float(dtype) || wk_dtype_of(t) != dtype)
        return wk_refuse(WK_ERR_DTYPE, "the operands need one float dtype, unlike %s",
                         wk_tensor_text(t).text);
    return (wk_rank(t) == WK_WINDOW_RANK &&
            wk_dims_equal(wk_shape_of(t), wk_window_shape(wk_size(t, 0), wk_size(t, 1), sizes))) ||
           wk_refuse(WK_ERR_SHAPE, "%s is not of rank 5, ending with %s", wk_tensor_text(t).text,
                     wk_sizes_text("", WK_SPATIAL_DIMS, sizes).text);
}

/* ---- Expansions ---- */

/* Where places fit an i32, they are i32s: some devices have no more. */
static wk_tensor *steps(int64_t first, int64_t count, int64_t step, int64_t most, wk_device *device) {
    return wk_arange(first, first + count * step, step, most <= INT32_MAX ? WK_I32 : WK_I64, device);
}

wk_tensor *wk_places_along(const wk_sliding *sliding, int dim, wk_device *device) {
    wk_window window = wk_window_of(sliding, dim);
    int64_t positions = sliding->y_sizes[dim], volume = wk_volume(sliding->x_sizes);
    int64_t most = wk_larger(wk_tap_place(&window, positions, window.taps) + window.padding, volume + 1);
    return wk_add(wk_unsqueeze(steps(-window.padding, window.taps, window.dilation, most, device), 1),
                  steps(0, positions, window.stride, most, device));
}

wk_tensor *wk_tap_places(const wk_sliding *sliding, wk_device *device) {
    wk_tensor *places = wk_zero(), *inside = wk_one();
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        wk_dims shape = WK_DIMS(1, 1, 1, 1, 1, 1);
        shape.at[dim] = sliding->taps[dim];
        shape.at[WK_SPATIAL_DIMS + dim] = sliding->y_sizes[dim];
        wk_tensor *along = wk_reshape(wk_places_along(sliding, dim, device), shape);
        wk_tensor *size = wk_int(sliding->x_sizes[dim]);
        inside =
            wk_logical_and(inside, wk_logical_and(wk_greater_equal(along, wk_zero()), wk_less(along, size)));
        places = dim ? wk_add(wk_mul(places, size), along) : along;
    }
    int64_t volume = wk_volume(sliding->x_sizes);
    places = wk_reshape(wk_where(inside, places, wk_int(volume)), WK_DIMS(wk_volume(sliding->taps), -1));
    return wk_bounded(places, volume + 1);
}

wk_tensor *wk_with_padding(wk_tensor *x, double padding) {
    return wk_pad(wk_flatten(x, WK_LAYERS, WK_COLUMNS), WK_DIMS(0, 1), WK_PAD_CONSTANT, wk_num(padding));
}

wk_tensor *wk_patches_of(wk_tensor *x, const wk_sliding *sliding, double padding) {
    return x ? wk_select(wk_with_padding(x, padding), 2, wk_tap_places(sliding, wk_device_of(x))) : NULL;
}

wk_tensor *wk_add_patches(wk_tensor *patches, const wk_sliding *sliding) {
    if (!patches) return NULL;
    int64_t volume = wk_volume(sliding->x_sizes);
    wk_device *device = wk_device_of(patches);
    wk_tensor *zeros =
        wk_zeros(WK_DIMS(wk_size(patches, 0), wk_size(patches, 1), volume + 1), wk_dtype_of(patches), device);
    return wk_narrow(wk_select_assign(zeros, 2, wk_tap_places(sliding, device), patches, WK_UPDATE_ADD), 2, 0,
                     volume);
}
