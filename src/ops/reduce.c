/* Reductions. Each run of neighbouring dimensions is one instruction of a program. */
#include "ops/quantized/quantized.h"

static const unsigned all_dims = (1U << WK_MAX_RANK) - 1;

static wk_dims dims_in(unsigned mask, int rank) {
    wk_dims dims = WK_NO_DIMS;
    for (int dim = 0; dim < rank; dim++)
        if (mask >> dim & 1) dims.at[dims.count++] = dim;
    return dims;
}

static int64_t reduced_count(wk_tensor *t, unsigned mask) {
    int64_t count = 1;
    for (int dim = 0; dim < wk_rank(t); dim++)
        if (mask >> dim & 1) count *= wk_size(t, dim);
    return count;
}

/* ---- Gradients ---- */

static wk_tensor *sum_gradient(const wk_backward *backward) {
    return wk_expand(backward->g, backward->shape);
}

/* Along dimension 1, the product of all that comes before each element. */
static wk_tensor *product_before(wk_tensor *lines) {
    return wk_cumprod(wk_pad(lines, WK_DIMS(1, -1, 0, 0), WK_PAD_CONSTANT, wk_one()), 1);
}

/* The product of the others, without dividing: so it is right at zeros. */
static wk_tensor *prod_gradient(const wk_backward *backward) {
    wk_tensor *lines = wk_reshape_to(backward->inputs[0], *(const wk_domain *)backward->attributes);
    wk_tensor *after = wk_flip(product_before(wk_flip(lines, WK_DIMS(1))), WK_DIMS(1));
    return wk_mul(backward->g, wk_reshape(wk_mul(product_before(lines), after), backward->shape));
}

static wk_tensor *extreme_gradient(const wk_backward *backward) {
    wk_tensor *t = backward->inputs[0], *g = wk_as_wide(backward->g);
    wk_tensor *ties = wk_bitwise_or(wk_equal(t, backward->y), wk_is_nan(t));
    wk_dims dims = dims_in(*(const unsigned *)backward->attributes, backward->shape.count);
    return wk_where(ties, wk_div(g, wk_sum_dims(wk_cast(ties, wk_dtype_of(g)), dims)), wk_zero());
}

static const wk_descriptor summing = {"sum", WK_ROLE_FUSED, WK_DO_REDUCE, WK_OP_add,
                                      .gradient = sum_gradient};
static const wk_descriptor multiplying = {
    "prod", WK_ROLE_FUSED, WK_DO_REDUCE, WK_OP_mul, .gradient = prod_gradient, .reads = {WK_READS_A}};
static const wk_descriptor maximizing = {"max", WK_ROLE_FUSED, WK_DO_REDUCE, .op = WK_OP_maximum};
static const wk_descriptor minimizing = {"min", WK_ROLE_FUSED, WK_DO_REDUCE, .op = WK_OP_minimum};

/* ---- Reducing in a wide dtype ---- */

static wk_tensor *reduce_run(const wk_descriptor *descriptor, wk_tensor *t, int first, int end) {
    wk_dims shape = wk_shape_of(t);
    wk_domain domain = {wk_product(first, shape.at), wk_product(end - first, shape.at + first),
                        wk_product(shape.count - end, shape.at + end)};
    if (domain.columns == 1) return t;
    for (int dim = first; dim < end; dim++) shape.at[dim] = 1;
    wk_dtype dtype = wk_dtype_of(t);
    if (domain.columns > 0)
        return wk_apply(
            &(wk_node_spec){descriptor, shape.count, shape.at, dtype, wk_device_of(t), WK_ATTRIBUTES(domain)},
            WK_TENSORS(t));
    wk_tensor *identity = wk_constant(shape, wk_identity_of(descriptor->op, dtype), dtype, wk_device_of(t));
    return wk_derive(identity, descriptor, WK_TENSORS(t), WK_ATTRIBUTES(domain));
}

static wk_tensor *reduce_runs(const wk_descriptor *descriptor, wk_tensor *t, unsigned mask) {
    for (int end = wk_rank(t), first; t && end > 0; end = first - 1) {
        for (first = end; first > 0 && (mask >> (first - 1) & 1 || wk_size(t, first - 1) == 1);) first--;
        t = reduce_run(descriptor, t, first, end);
    }
    return t;
}

/* Finds the order in which the dimensions lie in memory. Broadcast ones keep their places. */
static bool is_permuted(const wk_tensor *t, wk_dims *order) {
    wk_layout layout;
    wk_node_layout(wk_node_of(t), &layout);
    *order = dims_in(all_dims, layout.rank);
    bool permuted = false;
    for (int i = 0; i < layout.rank; i++) {
        for (int j = i + 1; j < layout.rank; j++) {
            int64_t a = order->at[i], b = order->at[j];
            if (layout.sizes[a] < 2 || layout.sizes[b] < 2 || !layout.strides[a] ||
                imaxabs(layout.strides[a]) >= imaxabs(layout.strides[b]))
                continue;
            order->at[i] = b;
            order->at[j] = a;
            permuted = true;
        }
    }
    return permuted;
}

/* Reduces in `dtype`, reading a permuted tensor in the order of its memory. Keeps the dimensions. */
static wk_tensor *reduce(const wk_descriptor *descriptor, wk_tensor *t, unsigned mask, wk_dtype dtype) {
    wk_device *device = wk_device_of(t);
    wk_dims order, inverse;
    t = wk_unchanged(t);
    if (!t || !is_permuted(t, &order)) return reduce_runs(descriptor, wk_as(t, dtype, device), mask);
    unsigned permuted_mask = 0;
    inverse.count = order.count;
    for (int dim = 0; dim < order.count; dim++) {
        permuted_mask |= (mask >> order.at[dim] & 1) << dim;
        inverse.at[order.at[dim]] = dim;
    }
    return wk_permute(reduce_runs(descriptor, wk_as(wk_permute(t, order), dtype, device), permuted_mask),
                      inverse);
}

/* ---- Each reduction, of a tensor that is present, over a mask of dimensions ---- */

typedef wk_tensor *reduction(wk_tensor *t, unsigned mask);

wk_dtype wk_total_dtype(wk_tensor *t) {
    wk_dtype dtype = wk_dtype_of(t), default_int = wk_device_use(wk_device_of(t))->int_dtype;
    return !wk_is_float(dtype) && wk_dtype_size(dtype) < wk_dtype_size(default_int) ? default_int : dtype;
}

static wk_tensor *total(const wk_descriptor *descriptor, wk_tensor *t, unsigned mask) {
    wk_dtype dtype = wk_total_dtype(t);
    return wk_as(reduce(descriptor, t, mask, wk_wide_of(dtype)), dtype, wk_device_of(t));
}

static wk_tensor *sum(wk_tensor *t, unsigned mask) { return total(&summing, t, mask); }
static wk_tensor *prod(wk_tensor *t, unsigned mask) { return total(&multiplying, t, mask); }

static wk_tensor *wide_mean(wk_tensor *t, unsigned mask, int64_t count) {
    if (!wk_present(t)) return NULL;
    wk_dtype dtype =
        wk_kind_of(t) == WK_KIND_FLOAT ? wk_dtype_of(t) : wk_device_use(wk_device_of(t))->float_dtype;
    return wk_div(reduce(&summing, t, mask, wk_wide_of(dtype)), wk_int(count));
}

static wk_tensor *mean(wk_tensor *t, unsigned mask) {
    return wk_narrow_like(wide_mean(t, mask, reduced_count(t, mask)), t);
}

bool wk_has_choice(wk_tensor *t, int64_t count) {
    return count > 0 || wk_refuse(WK_ERR_SHAPE, "%s has no element to choose", wk_tensor_text(t).text);
}

/* The gradient is attached to the whole, so that ties share it evenly across several runs. */
static wk_tensor *extreme(const wk_descriptor *descriptor, wk_tensor *t, unsigned mask) {
    static const wk_descriptor sharing = {
        .name = "extreme", .gradient = extreme_gradient, .reads = {WK_READS_A | WK_READS_Y}};
    if (!wk_present(t) || !wk_has_choice(t, reduced_count(t, mask))) return NULL;
    wk_tensor *result =
        wk_as(reduce(descriptor, t, mask, wk_wide_of(wk_dtype_of(t))), wk_dtype_of(t), wk_device_of(t));
    if (wk_has_one_scale(t)) result = wk_extreme_packed(t, result, dims_in(mask, wk_rank(t)));
    return wk_derive(result, &sharing, WK_TENSORS(t), WK_ATTRIBUTES(mask));
}

static wk_tensor *max(wk_tensor *t, unsigned mask) { return extreme(&maximizing, t, mask); }
static wk_tensor *min(wk_tensor *t, unsigned mask) { return extreme(&minimizing, t, mask); }
static wk_tensor *max_abs(wk_tensor *t, unsigned mask) { return max(wk_abs(t), mask); }

static wk_tensor *any(wk_tensor *t, unsigned mask) {
    return wk_cast(reduce(&maximizing, wk_cast(t, WK_BOOL), mask, WK_U32), WK_BOOL);
}
static wk_tensor *all(wk_tensor *t, unsigned mask) {
    return wk_cast(reduce(&minimizing, wk_cast(t, WK_BOOL), mask, WK_U32), WK_BOOL);
}

static wk_tensor *logsumexp(wk_tensor *t, unsigned mask) {
    wk_tensor *wide = wk_as_wide_float(t);
    if (!wide) return NULL;
    wk_tensor *peak = reduce(&maximizing, wk_detach(wide), mask, wk_dtype_of(wide));
    peak = wk_where(wk_is_inf(peak), wk_zero(), peak);
    wk_tensor *scaled = reduce(&summing, wk_exp(wk_sub(wide, peak)), mask, wk_dtype_of(wide));
    return wk_narrow_like(wk_add(wk_log(scaled), peak), t);
}

/* ---- The public forms ---- */

static wk_tensor *over_all(reduction *reduce_mask, wk_tensor *t) {
    return wk_present(t) ? wk_reshape(reduce_mask(t, all_dims), WK_NO_DIMS) : NULL;
}

static wk_tensor *over_dims(reduction *reduce_mask, wk_tensor *t, wk_dims dims) {
    unsigned mask;
    return wk_resolve_dims(t, dims, &mask) ? reduce_mask(t, mask) : NULL;
}

#define ALONG(name)                                                                                          \
    wk_tensor *wk_##name##_dim(wk_tensor *t, int dim) {                                                      \
        WK_ENTER;                                                                                            \
        return wk_give(over_dims(name, t, WK_DIMS(dim)));                                                    \
    }
#define WHOLE_AND_ALONG(name)                                                                                \
    wk_tensor *wk_##name(wk_tensor *t) {                                                                     \
        WK_ENTER;                                                                                            \
        return wk_give(over_all(name, t));                                                                   \
    }                                                                                                        \
    ALONG(name)
#define EVERY_FORM(name)                                                                                     \
    wk_tensor *wk_##name##_dims(wk_tensor *t, wk_dims dims) {                                                \
        WK_ENTER;                                                                                            \
        return wk_give(over_dims(name, t, dims));                                                            \
    }                                                                                                        \
    WHOLE_AND_ALONG(name)

EVERY_FORM(sum)
EVERY_FORM(prod)
EVERY_FORM(mean)
EVERY_FORM(max)
EVERY_FORM(min)
WHOLE_AND_ALONG(max_abs)
WHOLE_AND_ALONG(any)
WHOLE_AND_ALONG(all)
ALONG(logsumexp)

wk_tensor *wk_var_dims(wk_tensor *t, wk_dims dims, int correction) {
    WK_ENTER;
    unsigned mask;
    if (!wk_resolve_dims(t, dims, &mask)) return NULL;
    int64_t count = reduced_count(t, mask);
    wk_tensor *wide = wk_as_wide_float(t), *squares = wk_square(wk_sub(wide, wide_mean(wide, mask, count)));
    return wk_give(wk_narrow_like(wide_mean(squares, mask, wk_larger(count - correction, 0)), t));
}

wk_tensor *wk_sum_to(wk_tensor *t, wk_dims shape) {
    if (!wk_present(t)) return NULL;
    if (wk_dims_equal(wk_shape_of(t), shape)) return t;
    unsigned mask = 0;
    for (int dim = 0, added = wk_rank(t) - shape.count; dim < wk_rank(t); dim++)
        mask |= (unsigned)(dim < added || shape.at[dim - added] == 1) << dim;
    return wk_reshape(sum(t, mask), shape);
}
