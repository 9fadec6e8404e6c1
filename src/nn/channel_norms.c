/* Batch and group norm. Both see their input as [batch, groups, channels in a group, plane], and keep only
 * it for the backward pass. The forward pass reads it twice: for its statistics, and to rescale it. */
#include "nn/updates.h"

enum { BATCH, GROUP, CHANNEL, PLANE };

typedef struct {
    wk_tensor *mean, *variance;
} moments;

/* Each call makes nodes of its own, so that no kernel stores them for another. */
static wk_tensor *centred(wk_tensor *x, wk_tensor *centre) { return wk_sub(wk_as_wide(x), centre); }

/* Over the planes, and then over dimension `across`. A plane's own moments take one visit, in the cache. */
static moments moments_of(wk_tensor *x, int across) {
    wk_tensor *means = wk_mean_dim(wk_as_wide(x), PLANE);
    wk_tensor *within = wk_size(x, PLANE) > 1 ? wk_mean_dim(wk_square(centred(x, means)), PLANE) : wk_zero();
    wk_tensor *mean = wk_mean_dim(means, across);
    return (moments){mean, wk_mean_dim(wk_add(within, wk_square(wk_sub(means, mean))), across)};
}

/* ---- Gradients. They are taken around a fixed centre, the value that the mean has. How the mean moves is
 * then a small tensor of zeros, the drift, and its gradient shares one sum with that of the bias. ---- */

static wk_tensor *share_of_each(const wk_backward *backward, double factor) {
    int64_t count = wk_product(backward->shape.count, backward->shape.at) / wk_numel(backward->g);
    return wk_mul(backward->g, wk_num(factor / (double)count));
}

static wk_tensor *drift_gradient(const wk_backward *backward) {
    return wk_expand(share_of_each(backward, 1), backward->shape);
}

/* Of the mean of (x - centre)^2. */
static wk_tensor *spread_gradient(const wk_backward *backward) {
    return wk_mul(centred(backward->inputs[0], backward->inputs[1]), share_of_each(backward, 2));
}

/* Of (x - centre) * scale + shift. */
static wk_tensor *rescaling_gradient(const wk_backward *backward) {
    wk_tensor *g = wk_as_wide(backward->g);
    if (backward->input == 0) return wk_mul(g, backward->inputs[2]);
    return backward->input == 2 ? wk_mul(g, centred(backward->inputs[0], backward->inputs[1])) : g;
}

static const wk_descriptor drifting = {.name = "drift", .gradient = drift_gradient};
static const wk_descriptor spreading = {
    .name = "spread", .gradient = spread_gradient, .reads = {WK_READS_A | WK_READS_B}};
static const wk_descriptor rescaling = {
    .name = "rescale", .gradient = rescaling_gradient, .reads = {WK_READS_C, 0, WK_READS_A | WK_READS_B}};

/* ---- Normalizing ---- */

/* A tensor of [channels], wide and ready to broadcast with `x`; or `otherwise`, for wk_none(). */
static wk_tensor *by_channel(wk_tensor *values, wk_tensor *x, wk_tensor *otherwise) {
    if (values == wk_none()) return otherwise;
    return wk_reshape(wk_cast(values, wk_dtypes[wk_dtype_of(x)].computed_as),
                      WK_DIMS(wk_size(x, GROUP), wk_size(x, CHANNEL), 1));
}

static wk_tensor *scale_for(wk_tensor *x, wk_tensor *variance, wk_tensor *weight, double eps) {
    return wk_div(by_channel(weight, x, wk_one()), wk_sqrt(wk_add(variance, wk_num(eps))));
}

/* By `own`, the untracked moments of `x` itself. */
static wk_tensor *normalize(wk_tensor *x, moments own, wk_tensor *weight, wk_tensor *bias, double eps) {
    wk_tensor *drift = wk_derive(wk_zeros_like(own.mean), &drifting, WK_TENSORS(x), NULL, 0);
    wk_tensor *spread = wk_derive(own.variance, &spreading, WK_TENSORS(x, own.mean), NULL, 0);
    wk_tensor *scale = scale_for(x, wk_sub(spread, wk_square(drift)), weight, eps);
    wk_tensor *shift = wk_sub(by_channel(bias, x, wk_zero()), wk_mul(drift, scale));
    wk_tensor *y = wk_add(wk_mul(centred(wk_detach(x), own.mean), wk_detach(scale)), wk_detach(shift));
    return wk_derive(wk_narrow_like(y, x), &rescaling, WK_TENSORS(x, own.mean, scale, shift), NULL, 0);
}

/* By moments that are given: a product and a sum, which fuse with their neighbours. */
static wk_tensor *normalize_by(wk_tensor *x, moments given, wk_tensor *weight, wk_tensor *bias, double eps) {
    wk_tensor *scale = scale_for(x, given.variance, weight, eps);
    wk_tensor *shift = wk_sub(by_channel(bias, x, wk_zero()), wk_mul(given.mean, scale));
    return wk_narrow_like(wk_add(wk_mul(x, scale), shift), x);
}

/* Without elements there are no moments, but the gradients of the weight and the bias are still zeros. */
static wk_tensor *normalize_nothing(wk_tensor *x, wk_tensor *weight, wk_tensor *bias) {
    return normalize_by(x, (moments){wk_num(0), wk_num(1)}, weight, bias, 0);
}

static bool are_valid(wk_tensor *t, wk_tensors by_channels, double eps) {
    if (!wk_present(t)) return false;
    if (wk_rank(t) < 2)
        return wk_refuse(WK_ERR_SHAPE, "takes [batch, channels, ...], not %s", wk_tensor_text(t).text);
    for (int i = 0; i < by_channels.count; i++) {
        wk_tensor *values = by_channels.at[i];
        if (values == wk_none()) continue;
        if (!wk_common_device(WK_TENSORS(t, values))) return false;
        if (!wk_dims_equal(wk_shape_of(values), WK_DIMS(wk_size(t, 1))))
            return wk_refuse(WK_ERR_SHAPE, "%s does not have one value for each channel of %s",
                             wk_tensor_text(values).text, wk_tensor_text(t).text);
    }
    return eps >= 0 || wk_refuse(WK_ERR_ARGUMENT, "eps cannot be %g", eps);
}

static wk_tensor *in_groups(wk_tensor *t, int64_t groups) {
    wk_dims shape = wk_shape_of(t);
    int64_t plane = wk_product(shape.count - 2, shape.at + 2);
    return wk_reshape(wk_as_float(t), WK_DIMS(shape.at[0], groups, shape.at[1] / groups, plane));
}

wk_tensor *wk_group_norm(wk_tensor *t, int64_t groups, wk_tensor *weight, wk_tensor *bias, double eps) {
    WK_ENTER;
    if (!are_valid(t, WK_TENSORS(weight, bias), eps)) return NULL;
    if (groups < 1 || wk_size(t, 1) % groups)
        return wk_fail(WK_ERR_ARGUMENT, "the channels of %s do not make %" PRId64 " equal groups",
                       wk_tensor_text(t).text, groups);
    wk_tensor *x = in_groups(t, groups);
    if (!x) return NULL;
    wk_tensor *y = wk_numel(x) ? normalize(x, moments_of(wk_detach(x), CHANNEL), weight, bias, eps)
                               : normalize_nothing(x, weight, bias);
    return wk_give(wk_reshape(y, wk_shape_of(t)));
}

static bool move_towards(wk_updates *updates, wk_tensor *running, wk_tensor *seen, double momentum) {
    WK_ENTER;
    if (wk_kind_of(running) != WK_KIND_FLOAT)
        return wk_refuse(WK_ERR_DTYPE, "running statistics are floats, not %s", wk_tensor_text(running).text);
    wk_tensor *next = wk_blend(wk_as_wide(wk_detach(running)), wk_flatten(seen, 0, -1), momentum);
    return wk_updates_add(updates, running, next);
}

static wk_tensor *train(wk_tensor *x, moments running, wk_tensor *weight, wk_tensor *bias, double momentum,
                        double eps) {
    if (!(momentum >= 0 && momentum <= 1))
        return wk_fail(WK_ERR_ARGUMENT, "momentum is from 0 to 1, not %g", momentum);
    if (wk_numel(x) == 0) return normalize_nothing(x, weight, bias);
    double count = (double)(wk_size(x, BATCH) * wk_size(x, PLANE));
    if (count == 1) return wk_fail(WK_ERR_SHAPE, "training takes more than one value in each channel");
    moments own = moments_of(wk_detach(x), BATCH);
    wk_tensor *y = normalize(x, own, weight, bias, eps);
    if (!y || running.mean == wk_none()) return y;
    wk_tensor *unbiased = wk_mul(own.variance, wk_num(count / (count - 1)));
    wk_updates updates = {0};
    bool listed = move_towards(&updates, running.mean, own.mean, momentum) &&
                  move_towards(&updates, running.variance, unbiased, momentum);
    return wk_updates_finish(&updates, listed) == WK_OK ? y : NULL;
}

wk_tensor *wk_batch_norm(wk_tensor *t, wk_tensor *mean, wk_tensor *var, wk_tensor *weight, wk_tensor *bias,
                         bool training, double momentum, double eps) {
    WK_ENTER;
    if (!are_valid(t, WK_TENSORS(mean, var, weight, bias), eps)) return NULL;
    if ((mean == wk_none()) != (var == wk_none()) || (mean == wk_none() && !training))
        return wk_fail(WK_ERR_ARGUMENT, "mean and var can be left out only together, and only in training");
    wk_tensor *x = in_groups(t, 1);
    if (!x) return NULL;
    wk_tensor *y = training ? train(x, (moments){mean, var}, weight, bias, momentum, eps)
                            : normalize_by(x, (moments){by_channel(mean, x, NULL), by_channel(var, x, NULL)},
                                           weight, bias, eps);
    return wk_give(wk_reshape(y, wk_shape_of(t)));
}
