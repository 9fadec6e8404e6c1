/* Indexing by tensors: each operation arranges its arguments as lines. */
#include "ops/lines.h"
#include "ops/quantized/quantized.h"

/* The values of an update, in the target's dtype, broadcast to `shape`. */
static wk_tensor *values_for(wk_tensor *target, wk_tensor *values, wk_dims shape) {
    wk_device *device = wk_common_device(WK_TENSORS(target, values));
    if (!device) return NULL;
    bool is_int_literal = wk_is_literal(values) && wk_kind_of(values) == WK_KIND_INT;
    if (wk_kind_of(values) > wk_kind_of(target) && !is_int_literal)
        return wk_fail(WK_ERR_DTYPE, "%s cannot be updated with %s; cast the values",
                       wk_tensor_text(target).text, wk_tensor_text(values).text);
    return wk_expand(wk_as(values, wk_dtype_of(target), device), shape);
}

/* `t`, or if it is a literal, its value on the device of the other operands. */
static wk_tensor *beside(wk_tensor *t, wk_tensors others) {
    return t && wk_is_literal(t) ? wk_to(t, wk_common_device(others)) : t;
}

static wk_tensor *indices_along(wk_tensor *t, int *dim, wk_tensor *indices) {
    wk_device *device = wk_common_device(WK_TENSORS(t, indices));
    return device && wk_resolve_dim(t, dim) ? wk_checked_indices(indices, wk_size(t, *dim), wk_device_of(t))
                                            : NULL;
}

static wk_tensor *sum_so_far(const wk_backward *backward) {
    return backward->sum ? backward->sum : wk_zero_gradient(backward);
}

/* ---- Whole slabs ---- */

/* The same indices for every line around `dim`; and the shape of what they select. */
static wk_tensor *slab_indices(wk_tensor *t, int dim, wk_tensor *indices, wk_dims *shape) {
    if (!indices || !wk_splice_shape(t, dim, wk_rank(t) > 0, wk_shape_of(indices), shape)) return NULL;
    wk_domain around = wk_domain_around(t, dim);
    return wk_expand(wk_reshape(indices, WK_DIMS(1, wk_numel(indices), 1)),
                     WK_DIMS(around.outer, -1, around.inner));
}

static wk_tensor *select_gradient(const wk_backward *backward) {
    return wk_select_assign(sum_so_far(backward), *(const int *)backward->attributes, backward->inputs[1],
                            backward->g, WK_UPDATE_ADD);
}

wk_tensor *wk_select(wk_tensor *t, int dim, wk_tensor *indices) {
    static const wk_descriptor select = {
        .name = "select", .gradient = select_gradient, .reads = {WK_READS_B}, .accumulates = true};
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices));
    wk_dims shape;
    indices = indices_along(t, &dim, indices);
    wk_tensor *lines = slab_indices(t, dim, indices, &shape);
    if (!lines) return NULL;
    wk_tensor *taken =
        wk_is_packed(t)
            ? wk_select_packed(t, dim, indices, shape)
            : wk_reshape(wk_gather_lines(wk_reshape_to(t, wk_domain_around(t, dim)), lines), shape);
    return wk_give(wk_derive(taken, &select, WK_TENSORS(t, indices), WK_ATTRIBUTES(dim)));
}

static wk_tensor *update_lines(wk_tensor *t, int dim, wk_tensor *lines, wk_tensor *values, wk_update update) {
    if (!t || !lines) return NULL;
    wk_tensor *target = wk_reshape_to(wk_unpacked(t), wk_domain_around(t, dim));
    return wk_reshape(wk_scatter_lines(target, lines, wk_reshape(values, wk_shape_of(lines)), update),
                      wk_shape_of(t));
}

wk_tensor *wk_select_assign(wk_tensor *t, int dim, wk_tensor *indices, wk_tensor *values, wk_update update) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices, values));
    wk_dims shape;
    indices = indices_along(t, &dim, indices);
    wk_tensor *lines = slab_indices(t, dim, indices, &shape);
    return lines ? wk_give(update_lines(t, dim, lines, values_for(t, values, shape), update)) : NULL;
}

/* It defers for the reason that wk_set_slice does. */
wk_status wk_set_select(wk_tensor *target, int dim, wk_tensor *indices, wk_tensor *values, wk_update update) {
    WK_ENTER;
    bool deferring = wk_set_deferring(true);
    wk_tensor *updated = wk_select_assign(target, dim, indices, values, update);
    wk_set_deferring(deferring);
    return wk_set(target, updated);
}

/* ---- Single elements ---- */

/* The part of `t` that the indices reach: all of `dim`, and their own extent of the rest. */
static wk_tensor *reached_part(wk_tensor *t, int dim, wk_tensor *indices, wk_range *ranges) {
    if (!indices) return NULL;
    bool fits = wk_rank(indices) == wk_rank(t);
    for (int i = 0; fits && i < wk_rank(t); i++) {
        ranges[i] = (wk_range){0, wk_size(i == dim ? t : indices, i), 1};
        fits = ranges[i].stop <= wk_size(t, i);
    }
    if (fits) return wk_slice(t, (wk_ranges){wk_rank(t), ranges});
    return wk_fail(WK_ERR_SHAPE, "indices %s do not fit %s along dimension %d", wk_tensor_text(indices).text,
                   wk_tensor_text(t).text, dim);
}

static wk_tensor *gather_gradient(const wk_backward *backward) {
    return wk_scatter(sum_so_far(backward), *(const int *)backward->attributes, backward->inputs[1],
                      backward->g, WK_UPDATE_ADD);
}

wk_tensor *wk_as_gathered(wk_tensor *values, wk_tensor *t, int dim, wk_tensor *indices) {
    static const wk_descriptor gather = {
        .name = "gather", .gradient = gather_gradient, .reads = {WK_READS_B}, .accumulates = true};
    if (values && indices && wk_has_one_scale(t)) values = wk_gather_packed(t, dim, indices);
    return wk_derive(values, &gather, WK_TENSORS(t, indices), WK_ATTRIBUTES(dim));
}

wk_tensor *wk_gather(wk_tensor *t, int dim, wk_tensor *indices) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices));
    wk_range ranges[WK_MAX_RANK];
    indices = indices_along(t, &dim, indices);
    wk_tensor *part = reached_part(t, dim, indices, ranges);
    if (!part) return NULL;
    wk_tensor *taken = wk_gather_lines(wk_reshape_to(wk_unpacked(part), wk_domain_around(part, dim)),
                                       wk_reshape_to(indices, wk_domain_around(indices, dim)));
    return wk_give(wk_as_gathered(wk_reshape(taken, wk_shape_of(indices)), t, dim, indices));
}

wk_tensor *wk_scatter(wk_tensor *t, int dim, wk_tensor *indices, wk_tensor *values, wk_update update) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices, values));
    wk_range ranges[WK_MAX_RANK];
    indices = indices_along(t, &dim, indices);
    wk_tensor *part = reached_part(t, dim, indices, ranges);
    if (!part) return NULL;
    bool whole = wk_dims_equal(wk_shape_of(part), wk_shape_of(t));
    wk_tensor *lines = wk_reshape_to(indices, wk_domain_around(indices, dim));
    part = update_lines(whole ? t : part, dim, lines, values_for(t, values, wk_shape_of(indices)), update);
    return wk_give(whole ? part : wk_slice_assign(t, (wk_ranges){wk_rank(t), ranges}, part));
}

/* ---- Coordinates ---- */

/* Turns rows of coordinates into indices of `*joined`: `t` with the dimensions that they name as one. */
static wk_tensor *join_coordinates(wk_tensor *t, wk_tensor *coordinates, wk_tensor **joined) {
    wk_device *device = wk_common_device(WK_TENSORS(t, coordinates));
    if (!device || !wk_are_indices(coordinates)) return NULL;
    if (wk_rank(coordinates) == 0 || wk_size(coordinates, -1) > wk_rank(t))
        return wk_fail(WK_ERR_SHAPE, "%s holds no coordinates in %s", wk_tensor_text(coordinates).text,
                       wk_tensor_text(t).text);
    int named = (int)wk_size(coordinates, -1);
    int64_t count = wk_product(named, wk_node_of(t)->sizes);
    *joined = named ? wk_flatten(t, 0, named - 1) : wk_unsqueeze(t, 0);
    wk_dims shape = wk_shape_of(coordinates);
    shape.count--;
    wk_tensor *flat = wk_zeros(shape, count <= INT32_MAX ? WK_I32 : WK_I64, device);
    for (int dim = 0; dim < named; dim++) {
        wk_tensor *along = wk_checked_indices(wk_index(coordinates, "..., %d", dim), wk_size(t, dim), device);
        flat = wk_add(dim && count ? wk_mul(flat, wk_int(wk_size(t, dim))) : flat, along);
    }
    return wk_bounded(flat, count);
}

wk_tensor *wk_gather_nd(wk_tensor *t, wk_tensor *indices) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices));
    wk_tensor *joined = NULL, *flat = join_coordinates(t, indices, &joined);
    return wk_give(wk_select(joined, 0, flat));
}

wk_tensor *wk_scatter_nd(wk_tensor *t, wk_tensor *indices, wk_tensor *values, wk_update update) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(indices, values));
    wk_tensor *joined = NULL, *flat = join_coordinates(t, indices, &joined);
    return wk_give(wk_reshape(wk_select_assign(joined, 0, flat, values, update), wk_shape_of(t)));
}

wk_tensor *wk_one_hot(wk_tensor *indices, int64_t classes, wk_dtype dtype) {
    WK_ENTER;
    wk_device *device = wk_device_of(indices);
    if (!wk_device_resolve(device, &dtype) || !wk_shape_is_valid(1, &classes)) return NULL;
    wk_tensor *column = wk_unsqueeze(wk_checked_indices(indices, classes, device), -1);
    return wk_give(wk_as(wk_equal(column, wk_iota(classes, 1, device)), dtype, device));
}

/* ---- Masks ---- */

/* Where the true elements are, in row-major order. Each goes to its rank among them, counted from 1,
 * and the false ones all go to place 0. */
static wk_tensor *true_places(wk_tensor *mask) {
    int64_t size = wk_numel(mask), count = 0;
    wk_tensor *flat = wk_reshape(mask, WK_DIMS(size)), *ranks = wk_cumsum(flat, 0);
    if (!ranks || !wk_index_dtype(wk_device_of(mask), size + 1)) return NULL;
    if (wk_read(size ? wk_narrow(ranks, 0, -1, 1) : ranks, WK_I64, &count, sizeof count) != WK_OK)
        return NULL;
    wk_tensor *slots = wk_bounded(wk_where(flat, ranks, wk_zero()), count + 1);
    wk_tensor *places = wk_zeros(WK_DIMS(count + 1), WK_INT, wk_device_of(mask));
    places = wk_scatter(places, 0, slots, wk_iota_along(flat, 0), WK_UPDATE_ASSIGN);
    return wk_bounded(wk_narrow(places, 0, 1, count), size);
}

wk_tensor *wk_mask_select(wk_tensor *t, wk_tensor *mask) {
    WK_ENTER;
    t = beside(t, WK_TENSORS(mask));
    wk_dims shape = wk_shape_of(t);
    if (!wk_common_device(WK_TENSORS(t, mask)) || !wk_is_mask(mask) || !wk_broadcast_with(&shape, mask))
        return NULL;
    wk_tensor *places = true_places(wk_expand(wk_as(mask, WK_BOOL, wk_device_of(t)), shape));
    return wk_give(wk_select(wk_flatten(wk_expand(t, shape), 0, -1), 0, places));
}

wk_tensor *wk_argwhere(wk_tensor *t) {
    WK_ENTER;
    wk_tensor *places = true_places(wk_cast(t, WK_BOOL)), *coordinates[WK_MAX_RANK];
    if (!places) return NULL;
    int rank = wk_rank(t);
    if (rank == 0 || wk_numel(places) == 0)
        return wk_give(wk_zeros(WK_DIMS(wk_numel(places), rank), WK_INT, wk_device_of(t)));
    for (int dim = rank - 1; dim > 0; dim--) {
        wk_tensor *size = wk_int(wk_size(t, dim)), *outer = wk_int_quotient(places, size);
        coordinates[dim] = wk_sub(places, wk_mul(outer, size));
        places = outer;
    }
    coordinates[0] = places;
    return wk_give(wk_stack((wk_tensors){rank, coordinates}, 1));
}
