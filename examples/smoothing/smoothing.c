/* A custom operation with a C kernel of its own: the recurrence y[t] = x[t] + decay * y[t - 1], which no
 * elementwise formula can express. Its gradient then finds the decay that produced a noisy signal. */
#include <stdio.h>
#include <stdlib.h>

#include "support/support.h"

enum { LENGTH = 2000, STEPS = 200 };

static wk_tensor *smooth(wk_tensor *x, wk_tensor *decay);

/* The kernel reads host memory, and hands its own back to Wick without a copy. */
static wk_status smooth_forward(wk_tensors inputs, wk_tensor **outputs, void *user) {
    (void)user;
    wk_tensor *signal = wk_cast(wk_expect(inputs.at[0], WK_KIND_FLOAT, WK_DIMS(-1)), WK_F32);
    const float *x = wk_data(signal), *decay = wk_data(wk_reshape(wk_cast(inputs.at[1], WK_F32), WK_NO_DIMS));
    if (!x || !decay) return wk_error_status();
    int64_t length = wk_numel(signal);
    float *y = malloc((size_t)length * sizeof *y);
    if (!y) return wk_error_set(WK_ERR_MEMORY, "there is no memory for the result");

    for (int64_t t = 0; t < length; t++) y[t] = x[t] + (t ? *decay * y[t - 1] : 0);

    outputs[0] = wk_to(wk_from_buffer(y, WK_DIMS(length), WK_NO_DIMS, WK_F32, free, y), wk_device_of(signal));
    return WK_OK;
}

/* A gradient flows back through time by the same recurrence. */
static wk_status smooth_backward(wk_tensors inputs, wk_tensors outputs, wk_tensors seeds, wk_tensor **grads,
                                 void *user) {
    (void)user;
    grads[0] = wk_index(smooth(wk_index(seeds.at[0], "::-1"), inputs.at[1]), "::-1");
    grads[1] = wk_sum(wk_mul(wk_index(grads[0], "1:"), wk_index(outputs.at[0], ":-1")));
    return WK_OK;
}

static wk_tensor *smooth(wk_tensor *x, wk_tensor *decay) {
    static const wk_custom_op op = {.name = "smooth", .forward = smooth_forward, .backward = smooth_backward};
    wk_tensor *y;
    wk_custom(&op, NULL, WK_TENSORS(x, decay), &y, 1);
    return y;
}

int main(void) {
    static const double true_decay = 0.8;
    wk_device *device = wk_device_default();
    wk_scope program = wk_scope_begin();
    wk_seed(1);
    wk_tensor *x = wk_random_normal(WK_DIMS(LENGTH), 0, 1, WK_F32, device);
    wk_tensor *observed =
        wk_add(smooth(x, wk_num(true_decay)), wk_random_normal(WK_DIMS(LENGTH), 0, 0.1, WK_F32, device));
    wk_tensor *decay = wk_require_grad(wk_zeros(WK_NO_DIMS, WK_F32, device)), *slope;
    for (int i = 0; i < STEPS; i++) {
        wk_scope step = wk_scope_begin();
        wk_grad(wk_mean(wk_squared_error(smooth(x, decay), observed)), WK_TENSORS(decay), &slope);
        CHECK(wk_set(decay, wk_sub(decay, wk_mul(slope, wk_num(0.01)))) == WK_OK);
        wk_scope_end(step);
    }
    printf("decay %.4f (true %.4f)\n", value_of(decay), true_decay);
    wk_scope_end(program);
    return 0;
}
