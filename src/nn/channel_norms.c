/* Batch and group norm. Both see their input as [batch, groups, channels in a group, plane], and keep only
 * it for the backward pass. The forward pass reads it twice: for its statistics, and to rescale it. */
#include "nn/updates.h"
#include "tensor/joint.h"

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

/* A tensor of [channels], wide and ready to broadcast with `x`; or `otherwise`, for wk_none(). */
static wk_tensor *by_channel(wk_tensor *values, wk_tensor *x, wk_tensor *otherwise) {
    if (values == wk_none()) return otherwise;
    return wk_reshape(wk_cast(values, wk_wide_of(wk_dtype_of(x))),
                      WK_DIMS(wk_size(x, GROUP), wk_size(x, CHANNEL), 1));
}

static wk_tensor *inverse_deviation(wk_tensor *variance, double eps) {
    return wk_rsqrt(wk_add(variance, wk_num(eps)));
}

typedef struct {
    int across;
    double eps;
} norm;

enum { INPUT, WEIGHT, BIAS, MEAN, INVERSE_DEVIATION };

/* Two passes: one for two sums over each plane, from which all else follows, and one for the input's
 * gradient. */
static bool norm_gradients(const wk_joint_backward *backward, wk_tensor **grads) {
    const norm *how = backward->attributes;
    wk_tensor *const *saved = backward->inputs.at, *g = backward->seeds.at[0];
    wk_tensor *x = saved[INPUT], *mean = saved[MEAN], *inverse = saved[INVERSE_DEVIATION];
    if (wk_grad_is_enabled()) { /* a second derivative needs their history */
        moments own = moments_of(x, how->across);
        mean = own.mean;
        inverse = inverse_deviation(own.variance, how->eps);
    }
    wk_tensor *wide = wk_as_wide(g), *total = wk_sum_dim(wide, PLANE);
    wk_tensor *tied = wk_add(mean, wk_mul(total, wk_zero())); /* so that the sums share a kernel */
    wk_tensor *along = wk_mul(wk_sum_dim(wk_mul(wide, centred(x, tied)), PLANE), inverse);
    if (backward->needed[WEIGHT]) grads[WEIGHT] = along;
    if (backward->needed[BIAS]) grads[BIAS] = total;
    if (!along || !backward->needed[INPUT]) return along != NULL;

    wk_tensor *weight = saved[WEIGHT], *share = wk_mul(inverse, wk_num(1 / (double)wk_size(x, PLANE)));
    wk_tensor *offset = wk_mul(wk_mean_dim(wk_mul(total, weight), how->across), share);
    wk_tensor *slope = wk_mul(wk_mul(wk_mean_dim(wk_mul(along, weight), how->across), share), inverse);
    wk_tensor *scale = wk_mul(weight, inverse), *fitted = wk_add(wk_mul(centred(x, mean), slope), offset);
    grads[INPUT] = wk_sub(wk_mul(wk_as_wide(g), scale), fitted);
    return grads[INPUT] != NULL;
}

/* By the moments of `x` itself, which it gives too. */
static wk_tensor *normalize(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, norm how, moments *own) {
    static const wk_descriptor descriptor = {.name = "channel norm", .gradients = norm_gradients};
    weight = by_channel(weight, x, wk_one());
    bias = by_channel(bias, x, wk_zero());
    bool tracking = wk_set_grad_enabled(false);
    *own = moments_of(x, how.across);
    wk_tensor *inverse = inverse_deviation(own->variance, how.eps), *scale = wk_mul(weight, inverse);
    wk_tensor *y = wk_narrow_like(wk_add(wk_mul(centred(x, own->mean), scale), bias), x);
    wk_set_grad_enabled(tracking);
    wk_tensors saved = WK_TENSORS(x, weight, bias, own->mean, inverse);
    return wk_derive_jointly(&y, 1, &descriptor, saved, WK_ATTRIBUTES(how)) ? y : NULL;
}

/* By moments that are given: a product and a sum, which fuse with their neighbours. */
static wk_tensor *normalize_by(wk_tensor *x, moments given, wk_tensor *weight, wk_tensor *bias, double eps) {
    wk_tensor *scale = wk_mul(by_channel(weight, x, wk_one()), inverse_deviation(given.variance, eps));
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
    moments own;
    wk_tensor *y = wk_numel(x) ? normalize(x, weight, bias, (norm){CHANNEL, eps}, &own)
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
    moments own;
    wk_tensor *y = normalize(x, weight, bias, (norm){BATCH, eps}, &own);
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
