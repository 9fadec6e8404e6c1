/* Operations that give the same memory other strides. */
#include "ops/quantized/quantized.h"

static wk_layout layout_of(const wk_tensor *t) {
    wk_layout layout;
    wk_node_layout(wk_node_of(t), &layout);
    return layout;
}

static wk_tensor *view(wk_tensor *t, const wk_layout *layout) {
    return wk_view_of(t, layout, wk_dtype_of(t));
}

/* Gives the caller `result`, a view of `t`, with its history. The rule gets `dims` as its attributes. */
static wk_tensor *give_view(wk_tensor *result, const wk_descriptor *descriptor, wk_tensor *t,
                            const wk_dims *dims) {
    if (!result || !t->value.record) return wk_give(result);
    return wk_give(wk_derive(result, descriptor, WK_TENSORS(t), dims, dims ? sizeof *dims : 0));
}

/* ---- Reshaping ---- */

static wk_tensor *reshape_gradient(const wk_backward *backward) {
    return wk_reshape(backward->g, backward->shape);
}

static bool infer_size(const wk_tensor *t, wk_dims *shape) {
    wk_dims known = *shape;
    int unknown = -1;
    for (int dim = 0; dim < known.count && unknown < 0; dim++)
        if (known.at[dim] == -1) known.at[unknown = dim] = 1;
    if (!wk_shape_is_valid(known.count, known.at)) return false;
    int64_t count = wk_node_of(t)->count, product = wk_product(known.count, known.at);
    if (unknown < 0 ? product != count : product == 0 || count % product)
        return wk_refuse(WK_ERR_SHAPE, "%s does not fit shape %s", wk_tensor_text(t).text,
                         wk_dims_text(*shape).text);
    if (unknown >= 0) shape->at[unknown] = count / product;
    return true;
}

wk_tensor *wk_reshape(wk_tensor *t, wk_dims shape) {
    static const wk_descriptor reshape = {.name = "reshape", .gradient = reshape_gradient};
    WK_ENTER;
    if (!wk_present(t) || !wk_dims_are_valid(shape) || !infer_size(t, &shape)) return NULL;
    if (wk_is_packed(t)) return give_view(wk_reshape_packed(t, shape), &reshape, t, NULL);
    wk_layout layout = layout_of(t);
    if (!wk_layout_reshape(&layout, shape.count, shape.at)) {
        t = wk_contiguous(t);
        wk_layout_dense(&layout, shape.count, shape.at);
    }
    return give_view(view(t, &layout), &reshape, t, NULL);
}

/* Reshapes, with `count` dimensions from `first` on replaced by those of `sizes`. */
static wk_tensor *replace_dims(wk_tensor *t, int first, int count, wk_dims sizes) {
    wk_dims shape;
    return wk_splice_shape(t, first, count, sizes, &shape) ? wk_reshape(t, shape) : NULL;
}

wk_tensor *wk_flatten(wk_tensor *t, int first, int last) {
    WK_NAME_ERRORS;
    if (!wk_resolve_dim(t, &first) || !wk_resolve_dim(t, &last)) return NULL;
    if (first > last) return wk_fail(WK_ERR_SHAPE, "dimension %d comes after dimension %d", first, last);
    int count = wk_rank(t) ? last - first + 1 : 0;
    return replace_dims(t, first, count, WK_DIMS(wk_product(count, wk_node_of(t)->sizes + first)));
}

wk_tensor *wk_squeeze(wk_tensor *t, int dim) {
    WK_NAME_ERRORS;
    if (!wk_resolve_dim(t, &dim)) return NULL;
    return replace_dims(t, dim, wk_rank(t) > 0 && wk_size(t, dim) == 1, WK_NO_DIMS);
}

wk_tensor *wk_unsqueeze(wk_tensor *t, int dim) {
    WK_NAME_ERRORS;
    if (!wk_present(t) || !wk_resolve_among(wk_rank(t) + 1, dim, &dim)) return NULL;
    return replace_dims(t, dim, 0, WK_DIMS(1));
}

/* ---- Reordering ---- */

static wk_tensor *permute_gradient(const wk_backward *backward) {
    return wk_permute(backward->g, *(const wk_dims *)backward->attributes);
}

wk_tensor *wk_permute(wk_tensor *t, wk_dims dims) {
    static const wk_descriptor permute = {.name = "permute", .gradient = permute_gradient};
    WK_ENTER;
    unsigned named;
    if (!wk_resolve_dims(t, dims, &named)) return NULL;
    if (dims.count != wk_rank(t))
        return wk_fail(WK_ERR_SHAPE, "%s is no order of the dimensions of %s", wk_dims_text(dims).text,
                       wk_tensor_text(t).text);
    wk_layout old = layout_of(t), layout = old;
    wk_dims inverse = {.count = dims.count};
    for (int dim = 0; dim < dims.count; dim++) {
        int64_t from = dims.at[dim] = (dims.at[dim] + dims.count) % dims.count;
        layout.sizes[dim] = old.sizes[from];
        layout.strides[dim] = old.strides[from];
        inverse.at[from] = dim;
    }
    return give_view(wk_is_packed(t) ? wk_permute_packed(t, dims) : view(t, &layout), &permute, t, &inverse);
}

wk_tensor *wk_swap_dims(wk_tensor *t, int dim1, int dim2) {
    WK_NAME_ERRORS;
    if (!wk_resolve_dim(t, &dim1) || !wk_resolve_dim(t, &dim2)) return NULL;
    wk_dims order = {.count = wk_rank(t)};
    for (int dim = 0; dim < order.count; dim++) order.at[dim] = dim == dim1 ? dim2 : dim == dim2 ? dim1 : dim;
    return wk_permute(t, order);
}

wk_tensor *wk_transpose(wk_tensor *t) {
    WK_NAME_ERRORS;
    return wk_swap_dims(t, wk_rank(t) < 2 ? -1 : -2, -1);
}

wk_tensor *wk_flip(wk_tensor *t, wk_dims dims) {
    WK_NAME_ERRORS;
    unsigned flipped;
    if (!wk_resolve_dims(t, dims, &flipped)) return NULL;
    wk_range ranges[WK_MAX_RANK];
    for (int dim = 0; dim < wk_rank(t); dim++)
        ranges[dim] = (wk_range){WK_OPEN, WK_OPEN, flipped >> dim & 1 ? -1 : 1};
    return wk_slice(t, (wk_ranges){wk_rank(t), ranges});
}

/* ---- Repeating ---- */

wk_tensor *wk_expand(wk_tensor *t, wk_dims dims) {
    static const wk_descriptor expand = {.name = "expand", .gradient = wk_pass_gradient};
    WK_ENTER;
    if (!wk_present(t) || !wk_dims_are_valid(dims)) return NULL;
    wk_layout layout = layout_of(t);
    wk_dims shape = dims;
    int added = shape.count - layout.rank;
    bool fits = added >= 0;
    for (int dim = 0; fits && dim < layout.rank; dim++) {
        int64_t *size = &shape.at[added + dim];
        if (*size == -1) *size = layout.sizes[dim];
        fits = layout.sizes[dim] == *size || layout.sizes[dim] == 1;
    }
    if (!fits)
        return wk_fail(WK_ERR_SHAPE, "%s does not broadcast to %s", wk_tensor_text(t).text,
                       wk_dims_text(dims).text);
    if (wk_is_packed(t) && !wk_shape_is_valid(shape.count, shape.at)) return NULL;
    wk_layout_broadcast(&layout, shape.count, shape.at);
    return give_view(wk_is_packed(t) ? wk_expand_packed(t, shape) : view(t, &layout), &expand, t, NULL);
}

/* Each element of a window is added back where it came from. */
static wk_tensor *unfold_gradient(const wk_backward *backward) {
    const wk_dims *window = backward->attributes;
    int dim = (int)window->at[0], rank = backward->shape.count;
    int64_t size = window->at[1], step = window->at[2];
    if (rank == 0) return wk_sum(backward->g);
    wk_dims order = {.count = rank + 1};
    for (int i = 0; i <= rank; i++) order.at[i] = i <= dim ? i : i == dim + 1 ? rank : i - 1;
    wk_tensor *starts = wk_arange(0, backward->shape.at[dim] - size + 1, step, WK_INT, backward->device);
    wk_tensor *places = wk_add(wk_unsqueeze(starts, 1), wk_iota(size, 1, backward->device));
    return wk_select_assign(wk_zero_gradient(backward), dim, wk_bounded(places, backward->shape.at[dim]),
                            wk_permute(backward->g, order), WK_UPDATE_ADD);
}

wk_tensor *wk_unfold(wk_tensor *t, int dim, int64_t size, int64_t step) {
    static const wk_descriptor unfold = {.name = "unfold", .gradient = unfold_gradient};
    WK_ENTER;
    wk_dims shape;
    if (!wk_resolve_dim(t, &dim) || !wk_splice_shape(t, wk_rank(t), 0, WK_DIMS(size), &shape)) return NULL;
    if (step < 1) return wk_fail(WK_ERR_ARGUMENT, "the step must be positive, not %" PRId64, step);
    int64_t length = wk_size(t, dim);
    if (size < 0 || size > length)
        return wk_fail(WK_ERR_SHAPE, "dimension %d of %s has no window of %" PRId64, dim,
                       wk_tensor_text(t).text, size);
    wk_layout layout = layout_of(t);
    int last = layout.rank++;
    layout.sizes[last] = size;
    layout.strides[last] = last ? layout.strides[dim] : 0;
    if (last) {
        layout.sizes[dim] = (length - size) / step + 1;
        layout.strides[dim] *= wk_lesser(step, length);
    }
    wk_tensor *windows = wk_is_packed(t)
                             ? wk_unfold_packed(t, dim, step, wk_dims_from(layout.rank, layout.sizes))
                             : view(t, &layout);
    return give_view(windows, &unfold, t, &WK_DIMS(dim, size, step));
}
