/* Reading and writing ranges of a tensor. */
#include "ops/quantized/quantized.h"

/* The ranges of every dimension, resolved. */
typedef struct {
    int rank;
    wk_cut at[WK_MAX_RANK];
} region;

static size_t size_of(const region *cuts) {
    return offsetof(region, at) + (size_t)cuts->rank * sizeof *cuts->at;
}

static bool resolve_bound(const wk_tensor *t, int dim, int64_t *bound, int64_t if_open, int64_t greatest) {
    int64_t size = wk_node_of(t)->sizes[dim];
    if (*bound != WK_OPEN && (*bound < -size || *bound > size))
        return wk_refuse(WK_ERR_INDEX, "bound %" PRId64 " is outside dimension %d of %s", *bound, dim,
                         wk_tensor_text(t).text);
    *bound = *bound == WK_OPEN ? if_open : *bound < 0 ? *bound + size : wk_lesser(*bound, greatest);
    return true;
}

static bool resolve_range(const wk_tensor *t, int dim, wk_range range, wk_cut *cut) {
    if (range.step == 0) return wk_refuse(WK_ERR_ARGUMENT, "the step along dimension %d cannot be 0", dim);
    int64_t size = wk_node_of(t)->sizes[dim], reach = wk_larger(size, 1);
    int64_t step = wk_larger(-reach, wk_lesser(range.step, reach)), greatest = step > 0 ? size : size - 1;
    if (!resolve_bound(t, dim, &range.start, step > 0 ? 0 : size - 1, greatest) ||
        !resolve_bound(t, dim, &range.stop, step > 0 ? size : -1, greatest))
        return false;
    int64_t distance = step > 0 ? range.stop - range.start : range.start - range.stop;
    *cut =
        distance > 0 ? (wk_cut){range.start, step, wk_ceil_div(distance, imaxabs(step))} : (wk_cut){0, 1, 0};
    return true;
}

static bool resolve(const wk_tensor *t, wk_ranges ranges, region *cuts) {
    if (!wk_present(t) || (ranges.count > 0 && !wk_given(ranges.at, "the list of ranges"))) return false;
    cuts->rank = wk_node_of(t)->rank;
    if (ranges.count < 0 || ranges.count > cuts->rank)
        return wk_refuse(WK_ERR_SHAPE, "%s cannot take %d ranges", wk_tensor_text(t).text, ranges.count);
    for (int dim = 0; dim < cuts->rank; dim++)
        if (!resolve_range(t, dim, dim < ranges.count ? ranges.at[dim] : (wk_range)WK_WHOLE, &cuts->at[dim]))
            return false;
    return true;
}

static void cut_layout(wk_layout *layout, const region *cuts) {
    for (int dim = 0; dim < cuts->rank; dim++) {
        layout->offset += cuts->at[dim].start * layout->strides[dim];
        layout->sizes[dim] = cuts->at[dim].length;
        if (layout->sizes[dim] > 1) layout->strides[dim] *= cuts->at[dim].step;
    }
}

static wk_tensor *read_region(wk_tensor *t, const region *cuts);
static wk_tensor *write_region(wk_tensor *t, const region *cuts, wk_tensor *value);

/* It adds to the region alone, so that the gradients of many slices cost what the slices do. */
static wk_tensor *read_gradient(const wk_backward *backward) {
    const region *cuts = backward->attributes;
    wk_tensor *g = backward->g, *sum = backward->sum;
    if (sum) return write_region(sum, cuts, wk_add(read_region(sum, cuts), g));
    if (wk_dims_equal(wk_shape_of(g), backward->shape))
        return read_region(g, cuts); /* a flip undoes itself */
    return write_region(wk_zero_gradient(backward), cuts, g);
}

static wk_tensor *write_gradient(const wk_backward *backward) {
    const region *cuts = backward->attributes;
    return backward->input == 0 ? write_region(backward->g, cuts, wk_zero()) : read_region(backward->g, cuts);
}

static wk_tensor *read_region(wk_tensor *t, const region *cuts) {
    static const wk_descriptor slice = {.name = "slice", .gradient = read_gradient, .accumulates = true};
    if (!wk_present(t)) return NULL;
    wk_layout layout;
    wk_node_layout(wk_node_of(t), &layout);
    cut_layout(&layout, cuts);
    wk_tensor *view = wk_is_packed(t) ? wk_slice_packed(t, cuts->at) : wk_view_of(t, &layout, wk_dtype_of(t));
    return t->value.record ? wk_derive(view, &slice, WK_TENSORS(t), cuts, size_of(cuts)) : view;
}

static wk_tensor *write_region(wk_tensor *t, const region *cuts, wk_tensor *value) {
    static const wk_descriptor write = {.name = "write", .role = WK_ROLE_WRITE, .updates = true};
    static const wk_descriptor assign = {.name = "slice_assign", .gradient = write_gradient};
    if (!wk_present(t) || !wk_present(value)) return NULL;
    const wk_node *node = wk_node_of(t);
    wk_layout place;
    wk_layout_dense(&place, node->rank, node->sizes);
    cut_layout(&place, cuts);
    if (!wk_is_literal(value) && wk_device_of(value) != node->device) value = wk_to(value, node->device);
    value = wk_as(value, node->dtype, node->device);
    value = wk_expand(wk_drop_leading_ones(value, place.rank), wk_dims_from(place.rank, place.sizes));
    wk_node_spec spec = {&write, node->rank, node->sizes, node->dtype, node->device, WK_ATTRIBUTES(place)};
    wk_tensor *written = wk_layout_count(&place) ? wk_apply(&spec, WK_TENSORS(t, value)) : wk_unpacked(t);
    return wk_derive(written, &assign, WK_TENSORS(t, value), cuts, size_of(cuts));
}

wk_tensor *wk_slice(wk_tensor *t, wk_ranges ranges) {
    WK_ENTER;
    region cuts;
    return resolve(t, ranges, &cuts) ? wk_give(read_region(t, &cuts)) : NULL;
}

wk_tensor *wk_slice_assign(wk_tensor *t, wk_ranges ranges, wk_tensor *value) {
    WK_ENTER;
    region cuts = {0};
    return resolve(t, ranges, &cuts) ? wk_give(write_region(t, &cuts, value)) : NULL;
}

wk_tensor *wk_narrow(wk_tensor *t, int dim, int64_t start, int64_t length) {
    WK_ENTER;
    region cuts;
    if (!wk_resolve_dim(t, &dim) || !resolve(t, (wk_ranges){0}, &cuts)) return NULL;
    if (cuts.rank == 0) return wk_fail(WK_ERR_SHAPE, "%s has no dimension to narrow", wk_tensor_text(t).text);
    int64_t size = wk_size(t, dim), first = start < 0 ? start + size : start;
    if (first < 0 || first > size || length < 0 || length > size - first)
        return wk_fail(WK_ERR_INDEX,
                       "%" PRId64 " elements from %" PRId64 " on are outside dimension %d of %s", length,
                       start, dim, wk_tensor_text(t).text);
    cuts.at[dim] = (wk_cut){length ? first : 0, 1, length};
    return wk_give(read_region(t, &cuts));
}

/* Computed at its call, the write would find the target's handle still there, and copy. */
wk_status wk_set_slice(wk_tensor *target, wk_ranges ranges, wk_tensor *value) {
    WK_ENTER;
    bool deferring = wk_set_deferring(true);
    wk_tensor *written = wk_slice_assign(target, ranges, value);
    wk_set_deferring(deferring);
    return wk_set(target, written);
}
