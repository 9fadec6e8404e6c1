#include "model.h"

#include "support/paths.h"
#include "support/support.h"

enum { STAGES = 4, BLOCKS = 2 };

wk_dict *load_resnet(const char *folder, wk_dtype dtype, wk_device *device) {
    /* The batch norms' counters are i64, which some GPUs cannot hold. */
    wk_dict *weights = wk_load(path_in(folder, "model.safetensors").text, wk_device_get("cpu"));
    CHECK(weights);
    for (int i = 0; i < wk_dict_count(weights); i++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *cast = wk_to(wk_cast(wk_dict_at(weights, i), dtype), device);
        CHECK(wk_eval(WK_TENSORS(cast)) == WK_OK && wk_dict_put(weights, wk_dict_name(weights, i), cast));
        wk_scope_end(scope);
    }
    return weights;
}

/* A convolution that keeps the size, but for its stride, and its batch norm. */
static wk_tensor *conv_norm(wk_dict *weights, const char *block, const char *conv, const char *norm,
                            wk_tensor *x, int64_t stride) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *filters = wk_dict_getf(weights, "%s%s.weight", block, conv);
    wk_conv_options options = {.stride = WK_DIMS(stride), .padding = WK_DIMS(wk_size(filters, -1) / 2)};
    x = wk_batch_norm(wk_conv(x, filters, wk_none(), options),
                      wk_dict_getf(weights, "%s%s.running_mean", block, norm),
                      wk_dict_getf(weights, "%s%s.running_var", block, norm),
                      wk_dict_getf(weights, "%s%s.weight", block, norm),
                      wk_dict_getf(weights, "%s%s.bias", block, norm), false, 0, 1e-5);
    return wk_scope_return(scope, x);
}

/* The norms, the sum and the ReLU at its end are one pass over memory. */
static wk_tensor *residual_block(wk_dict *weights, int stage, int index, wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    char block[32];
    snprintf(block, sizeof block, "layer%d.%d.", stage, index);
    bool halves = stage > 1 && index == 0;
    wk_tensor *y = wk_relu(conv_norm(weights, block, "conv1", "bn1", x, halves ? 2 : 1));
    y = conv_norm(weights, block, "conv2", "bn2", y, 1);
    if (halves) x = conv_norm(weights, block, "downsample.0", "downsample.1", x, 2);
    return wk_scope_return(scope, wk_relu(wk_add(y, x)));
}

/* Nothing is computed until the result is read. By then the scopes have ended, so each activation is freed,
 * or overwritten, at its last use. */
wk_tensor *resnet_logits(wk_dict *weights, wk_tensor *images) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_relu(conv_norm(weights, "", "conv1", "bn1", images, 2));
    x = wk_max_pool(x, WK_DIMS(3), (wk_pool_options){.stride = WK_DIMS(2), .padding = WK_DIMS(1)});
    for (int stage = 1; stage <= STAGES; stage++)
        for (int index = 0; index < BLOCKS; index++) x = residual_block(weights, stage, index, x);
    x = wk_flatten(wk_mean_dims(x, WK_DIMS(2, 3)), 1, -1);
    return wk_scope_return(scope,
                           wk_linear(x, wk_dict_get(weights, "fc.weight"), wk_dict_get(weights, "fc.bias")));
}
