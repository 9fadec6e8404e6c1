#include "model.h"

#include <math.h>

#include "support/support.h"

enum { STAGES = 2, HIDDEN = 128 };
static const int64_t channels[STAGES + 1] = {1, 32, 64};

static void put(wk_dict *net, const char *layer, int index, const char *part, wk_tensor *t) {
    char name[32];
    snprintf(name, sizeof name, "%s%d.%s", layer, index, part);
    CHECK(wk_dict_put(net, name, t));
}

/* PyTorch's default: uniform within 1 / sqrt(the inputs of one output). */
static wk_tensor *new_weight(wk_dims shape, wk_device *device) {
    double inputs = 1;
    for (int dim = 1; dim < shape.count; dim++) inputs *= (double)shape.at[dim];
    return wk_require_grad(wk_random_uniform(shape, -1 / sqrt(inputs), 1 / sqrt(inputs), WK_F32, device));
}

wk_dict *new_cnn(wk_device *device) {
    wk_scope scope = wk_scope_begin();
    wk_dict *net = wk_dict_new();
    for (int i = 1; i <= STAGES; i++) {
        wk_tensor *ones = wk_ones(WK_DIMS(channels[i]), WK_F32, device), *zeros = wk_zeros_like(ones);
        put(net, "conv", i, "weight", new_weight(WK_DIMS(channels[i], channels[i - 1], 3, 3), device));
        put(net, "norm", i, "weight", wk_require_grad(ones));
        put(net, "norm", i, "bias", wk_require_grad(zeros));
        put(net, "norm", i, "running_mean", zeros);
        put(net, "norm", i, "running_var", ones);
    }
    const int64_t side = SIDE >> STAGES, widths[] = {channels[STAGES] * side * side, HIDDEN, CLASSES};
    for (int i = 1; i <= 2; i++) {
        put(net, "linear", i, "weight", new_weight(WK_DIMS(widths[i], widths[i - 1]), device));
        put(net, "linear", i, "bias", wk_require_grad(wk_zeros(WK_DIMS(widths[i]), WK_F32, device)));
    }
    wk_scope_end(scope);
    return net;
}

/* Halves the side. Pooling before the ReLU gives the same result for a quarter of its work. */
static wk_tensor *stage(wk_dict *net, int i, wk_tensor *x, bool training) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *filters = wk_cast(wk_dict_getf(net, "conv%d.weight", i), wk_dtype_of(x));
    x = wk_conv(x, filters, wk_none(), (wk_conv_options){.padding = WK_DIMS(1)});
    x = wk_batch_norm(x, wk_dict_getf(net, "norm%d.running_mean", i),
                      wk_dict_getf(net, "norm%d.running_var", i), wk_dict_getf(net, "norm%d.weight", i),
                      wk_dict_getf(net, "norm%d.bias", i), training, 0.1, 1e-5);
    return wk_scope_return(scope, wk_relu(wk_max_pool(x, WK_DIMS(2), (wk_pool_options){0})));
}

/* Casting the weights here is all that mixed precision takes: their gradients come back in f32. */
static wk_tensor *linear(wk_dict *net, int i, wk_tensor *x) {
    return wk_linear(x, wk_cast(wk_dict_getf(net, "linear%d.weight", i), wk_dtype_of(x)),
                     wk_cast(wk_dict_getf(net, "linear%d.bias", i), wk_dtype_of(x)));
}

wk_tensor *cnn_logits(wk_dict *net, wk_tensor *images, cnn_mode mode) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = images;
    for (int i = 1; i <= STAGES; i++) x = stage(net, i, x, mode.training);
    x = wk_relu(linear(net, 1, wk_flatten(x, 1, -1)));
    if (mode.training) x = wk_dropout(x, mode.dropout);
    return wk_scope_return(scope, linear(net, 2, x));
}
