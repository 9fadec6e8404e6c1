#include "support/test.h"

TEST(group_norm_standardizes_each_group_of_each_example) {
    wk_tensor *x = LIT("[[10001, 10003, 5, 9], [0, -2, 7, 1]]"), *none = wk_none();
    EXPECT_ABOUT(wk_group_norm(x, 2, none, none, 0), "[[-1, 1, -1, 1], [1, -1, 1, -1]]", 1e-6);
    EXPECT_ABOUT(wk_group_norm(LIT("i32[[[1, 3], [-3, -1]]]"), 1, LIT("[5, 10]"), LIT("[0, 1]"), 20),
                 "[[[1, 3], [-5, -1]]]", 1e-6);
    EXPECT_TYPE(wk_group_norm(LIT("f16(empty 0, 2, 3)"), 2, LIT("[1, 1]"), none, 0), "f16[0, 2, 3]");
}

TEST(batch_norm_moves_its_statistics_only_in_training) {
    wk_tensor *x = LIT("[[10001, -4], [10003, 4]]"), *mean = LIT("[10000, 2]"), *var = LIT("[4, 0]");
    wk_tensor *weight = LIT("[1, 2]"), *bias = LIT("[0, 10]"), *none = wk_none();
    EXPECT_ABOUT(wk_batch_norm(x, none, none, none, none, true, 0.5, 0), "[[-1, -1], [1, 1]]", 1e-6);
    EXPECT_ABOUT(wk_batch_norm(x, mean, var, weight, bias, true, 0.5, 0), "[[-1, 8], [1, 12]]", 1e-6);
    EXPECT_ABOUT(wk_batch_norm(LIT("[[10001, 9]]"), mean, var, weight, bias, false, 0.5, 0), "[[0, 14]]",
                 1e-3);
    EXPECT_PRINTS(mean, "[10001, 1]");
    EXPECT_PRINTS(var, "[3, 16]");
}

TEST(channel_norms_say_what_does_not_fit) {
    wk_tensor *x = LIT("[[1, 2, 3], [4, 5, 6]]"), *each = LIT("[1, 1, 1]"), *none = wk_none();
    EXPECT_REFUSED(wk_group_norm(each, 1, none, none, 0), WK_ERR_SHAPE, "group_norm: |f32[3]");
    EXPECT_REFUSED(wk_group_norm(x, 2, none, none, 0), WK_ERR_ARGUMENT, "2 equal groups");
    EXPECT_REFUSED(wk_group_norm(x, 0, none, none, 0), WK_ERR_ARGUMENT, "0 equal groups");
    EXPECT_REFUSED(wk_group_norm(x, 1, LIT("[1, 2]"), none, 0), WK_ERR_SHAPE, "f32[2]|each channel");
    EXPECT_REFUSED(wk_group_norm(x, 1, none, NULL, 0), WK_ERR_ARGUMENT, "NULL");
    EXPECT_REFUSED(wk_group_norm(x, 1, none, none, NAN), WK_ERR_ARGUMENT, "eps");
    EXPECT_REFUSED(wk_batch_norm(x, none, none, none, none, false, 0, 0), WK_ERR_ARGUMENT,
                   "only in training");
    EXPECT_REFUSED(wk_batch_norm(x, each, none, none, none, true, 0, 0), WK_ERR_ARGUMENT, "only together");
    EXPECT_REFUSED(wk_batch_norm(x, none, none, none, none, true, 2, 0), WK_ERR_ARGUMENT, "momentum");
    EXPECT_REFUSED(wk_batch_norm(x, each, each, none, none, true, 1, 0), WK_ERR_ARGUMENT, "same handle");
    EXPECT_REFUSED(wk_batch_norm(x, each, LIT("i32[1, 1, 1]"), none, none, true, 1, 0), WK_ERR_DTYPE,
                   "i32[3]");
    EXPECT_REFUSED(wk_batch_norm(LIT("[[1, 2]]"), none, none, none, none, true, 0, 0), WK_ERR_SHAPE,
                   "batch_norm: |more than one value");
    EXPECT_PRINTS(each, "[1, 1, 1]");
}

static wk_tensor *per_channel(wk_device *device, uint64_t seed) {
    return sample(device, WK_F32, WK_DIMS(8), 0.5, 2, seed);
}

TEST(inference_batch_norm_fuses_with_what_follows) {
    needs_fusion(device);
    wk_tensor *x = sample(device, WK_F32, WK_DIMS(4, 8, 32, 32), -1, 1, 0), *each = per_channel(device, 1);
    wk_device_stats start = start_counting(device);
    computed(wk_relu(wk_add(wk_batch_norm(x, each, each, each, each, false, 0, 1e-5), x)));
    EXPECT_EQUAL(work_since(device, start).kernels, 2); /* the other works on one value for each channel */
    EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(x) * 9 / 8);
}

TEST(channel_norms_need_memory_only_for_their_result_and_gradient) {
    needs_fusion(device);
    for (int i = 0; i < 4; i++) {
        bool grouped = i % 2;
        wk_dtype dtype = i / 2 && wk_device_supports(device, WK_BF16) ? WK_BF16 : WK_F32;
        describe_case("%s norm of %s", grouped ? "group" : "batch", wk_dtype_name(dtype));
        wk_tensor *x = wk_require_grad(sample(device, dtype, WK_DIMS(4, 8, 32, 32), -1, 1, 0));
        wk_tensor *seed = sample(device, dtype, wk_shape_of(x), -1, 1, 1), *grads[3];
        wk_tensor *weight = wk_require_grad(per_channel(device, 2)), *mean = per_channel(device, 3);
        wk_tensor *bias = wk_require_grad(per_channel(device, 4)), *var = per_channel(device, 5);
        wk_device_stats start = start_counting(device);
        wk_tensor *y = computed(grouped ? wk_group_norm(x, 2, weight, bias, 1e-5)
                                        : wk_batch_norm(x, mean, var, weight, bias, true, 0.1, 1e-5));
        EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(x) * 5 / 4);
        EXPECT_OK(wk_vjp(y, seed, WK_TENSORS(x, weight, bias), grads, 0));
        EXPECT_OK(wk_eval((wk_tensors){3, grads}));
        EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(x) * 9 / 4);
    }
}
