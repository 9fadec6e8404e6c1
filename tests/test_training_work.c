/* The kernels and memory that a training step's parts take. */
#include "support/test.h"

enum { ROWS = 128, COLUMNS = 768, BYTES = ROWS * COLUMNS * 4, SLACK = BYTES / 8 };

static wk_tensor *tracked_matrix(wk_device *device, wk_dtype dtype) {
    return wk_require_grad(sample(device, dtype, WK_DIMS(ROWS, COLUMNS), -3, 3, 0));
}

static wk_tensor *layer_norm(wk_tensor *x) { return wk_layer_norm(x, wk_none(), wk_none(), 1e-5); }
static wk_tensor *rms_norm(wk_tensor *x) { return wk_rms_norm(x, wk_none(), 1e-5); }
static wk_tensor *cross_entropy(wk_tensor *x) {
    return wk_cross_entropy(x, wk_from_data((int32_t[ROWS]){0}, WK_DIMS(ROWS), WK_I32, wk_device_of(x)));
}

static const struct {
    const char *name;
    wk_tensor *(*of)(wk_tensor *);
    int kernels;
} layers[] = {
    {"layer norm", layer_norm, 1}, {"rms norm", rms_norm, 1},      {"cross entropy", cross_entropy, 2},
    {"gelu", wk_gelu, 1},          {"gelu tanh", wk_gelu_tanh, 1}, {"silu", wk_silu, 1},
};

TEST(the_gradient_of_a_layer_is_one_kernel_and_keeps_no_wide_copy) {
    needs_fusion(device);
    wk_tensor *x = tracked_matrix(device, WK_BF16);
    for (size_t i = 0; i < COUNT(layers); i++) {
        describe_case("%s", layers[i].name);
        wk_device_stats start = start_counting(device);
        wk_tensor *y = computed(layers[i].of(x)), *gradient;
        EXPECT_OK(wk_vjp(y, y, WK_TENSORS(x), &gradient, 0));
        computed(gradient);
        EXPECT_EQUAL(work_since(device, start).kernels, layers[i].kernels + 1);
        EXPECT_AT_MOST(work_since(device, start).peak, BYTES + SLACK);
    }
}

/* A value that is pending while an eighth of the device's limit is taken: whatever uses it is overdue. */
static wk_tensor *left_waiting(wk_tensor *x) {
    enum { LIMIT = 64 * BYTES };
    wk_tensor *waiting = wk_neg(x);
    wk_device *device = wk_device_of(x);
    EXPECT_OK(wk_device_set_limit(device, in_use(device) + LIMIT));
    computed(wk_zeros(WK_DIMS((int64_t)(in_use(device) + LIMIT) / 4), WK_U8, device));
    return waiting;
}

TEST(an_overdue_layer_is_computed_whole) {
    needs_fusion(device);
    for (size_t i = 0; i < COUNT(layers); i++) {
        describe_case("%s", layers[i].name);
        wk_scope scope = wk_scope_begin();
        wk_tensor *x = tracked_matrix(device, WK_F32);
        wk_device_stats start = start_counting(device);
        computed(layers[i].of(wk_neg(x)));
        int64_t unhurried = work_since(device, start).kernels;
        x = left_waiting(x);
        start = start_counting(device);
        layers[i].of(x);
        EXPECT_EQUAL(work_since(device, start).kernels, unhurried);
        wk_scope_end(scope);
    }
}

TEST(gradients_wait_for_their_first_use_even_if_overdue) {
    needs_fusion(device);
    wk_tensor *x = tracked_matrix(device, WK_F32), *loss = wk_sum(wk_square(wk_exp(x)));
    left_waiting(x);
    wk_device_stats start = start_counting(device);
    wk_tensor *gradient;
    EXPECT_OK(wk_grad(loss, WK_TENSORS(x), &gradient));
    EXPECT_EQUAL(work_since(device, start).kernels, 0);
    wk_neg(gradient);
    EXPECT_EQUAL(work_since(device, start).kernels, 1);
}
