#include "support/test.h"

TEST(interpolate_resizes_every_dimension_after_the_channels) {
    static const struct {
        const char *t;
        wk_dims size;
        wk_interpolation mode;
        bool align_corners;
        const char *want;
    } cases[] = {
        {"u8[[[1, 2]]]", {1, {5}}, WK_NEAREST, false, "u8[[[1, 1, 1, 2, 2]]]"},
        {"[[[[1, 2], [3, inf]]]]", {2, {1, 4}}, WK_NEAREST, false, "[[[[1, 1, 2, 2]]]]"},
        {"i32[[[0, 4]]]", {1, {4}}, WK_BILINEAR, false, "[[[0, 1, 3, 4]]]"},
        {"[[[[0, 2], [4, 6]]]]", {1, {3}}, WK_BILINEAR, true, "[[[[0, 1, 2], [2, 3, 4], [4, 5, 6]]]]"},
        {"[[[1, 3, 5, 11]]]", {1, {2}}, WK_BILINEAR, false, "[[[2, 8]]]"},
        {"[[[7, 3]]]", {1, {1}}, WK_BILINEAR, true, "[[[7]]]"},
        {"[[[0, 32, 0]]]", {1, {5}}, WK_BICUBIC, true, "[[[0, 19, 32, 19, 0]]]"},
        {"[[[1, inf]]]", {1, {2}}, WK_BICUBIC, false, "[[[1, inf]]]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("row %zu", i);
        EXPECT_ABOUT(wk_interpolate(LIT(cases[i].t), cases[i].size, cases[i].mode, cases[i].align_corners),
                     cases[i].want, 1e-6);
    }
}

TEST(interpolate_gives_each_sample_its_weights_as_gradient) {
    wk_tensor *x = wk_require_grad(LIT("[[[1, 2, 3]]]"));
    EXPECT_ABOUT(gradient_of(wk_interpolate(x, WK_DIMS(5), WK_BILINEAR, true), x), "[[[1.5, 2, 1.5]]]", 1e-6);
    EXPECT_PRINTS(gradient_of(wk_interpolate(x, WK_DIMS(4), WK_NEAREST, false), x), "[[[2, 1, 1]]]");
}

TEST(interpolate_says_what_does_not_fit) {
    wk_tensor *x = LIT("[[[[1, 2]]]]");
    EXPECT_REFUSED(wk_interpolate(LIT("[[1]]"), WK_DIMS(2), WK_NEAREST, false), WK_ERR_SHAPE,
                   "interpolate: |f32[1, 1]");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(2, 2, 2), WK_NEAREST, false), WK_ERR_SHAPE, "[2, 2, 2]");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(2, 0), WK_NEAREST, false), WK_ERR_SHAPE, "[2, 0]");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(INT64_MAX), WK_NEAREST, false), WK_ERR_SHAPE, "interpolate: ");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(1 << 16), WK_NEAREST, false), WK_ERR_UNSUPPORTED, "at most");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(2), WK_NEAREST, true), WK_ERR_ARGUMENT, "corners");
    EXPECT_REFUSED(wk_interpolate(x, WK_DIMS(2), 7, false), WK_ERR_ARGUMENT, "7 is no wk_interpolation");
    EXPECT_REFUSED(wk_interpolate(NULL, WK_DIMS(2), WK_NEAREST, false), WK_ERR_ARGUMENT, "NULL");
}

TEST(interpolate_and_its_gradient_agree_with_the_reference_on_views) {
    static const struct {
        wk_dims shape, size;
    } cases[] = {
        {{3, {2, 3, 50}}, {1, {131}}},
        {{4, {5, 3, 37, 20}}, {2, {11, 73}}},
        {{5, {1, 2, 4, 1, 9}}, {3, {7, 5, 9}}},
    };
    wk_device *devices[] = {device, wk_device_get("reference")};
    FOR_EACH_DTYPE(device, dtype) {
        for (size_t i = 0; is_float(dtype) && i < COUNT(cases) * 3; i++) {
            wk_interpolation mode = (wk_interpolation)(i % 3);
            describe_case("row %zu, mode %d, in %s", i / 3, mode, wk_dtype_name(dtype));
            wk_tensor *results[2], *gradients[2];
            for (int side = 0; side < 2; side++) {
                wk_tensor *x = wk_require_grad(sample(devices[side], dtype, cases[i / 3].shape, -1, 1, 0));
                wk_tensor *y = results[side] =
                    wk_interpolate(wk_flip(x, WK_DIMS(-1)), cases[i / 3].size, mode, false);
                wk_tensor *seed = sample(devices[side], dtype, wk_shape_of(y), -1, 1, 1);
                EXPECT_OK(wk_vjp(y, seed, WK_TENSORS(x), &gradients[side], 0));
            }
            EXPECT_CLOSE(results[0], results[1], 8 * epsilon_of(dtype));
            EXPECT_CLOSE(gradients[0], gradients[1], 16 * epsilon_of(dtype));
        }
    }
}

TEST(interpolating_images_needs_memory_only_for_the_result) {
    if (device_is(device, "webgpu")) skip_test("it expands interpolation");
    needs_fusion(device);
    wk_tensor *x = sample(device, WK_F32, WK_DIMS(2, 8, 32, 32), -1, 1, 0);
    wk_device_stats start = start_counting(device);
    wk_tensor *y = computed(wk_interpolate(x, WK_DIMS(64), WK_BICUBIC, false));
    EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(y) * 9 / 8);
}

TEST(interpolate_and_its_gradient_run_from_a_graph_file) {
    wk_tensor *x = wk_require_grad(sample(device, WK_F32, WK_DIMS(1, 2, 3, 5), -1, 1, 0)), *outputs[2];
    wk_device *capture = wk_capture_begin();
    wk_tensor *input = wk_require_grad(wk_to(wk_detach(x), capture));
    wk_tensor *y = wk_interpolate(input, WK_DIMS(7, 4), WK_BICUBIC, true);
    wk_graph *graph =
        wk_capture_end(capture, WK_TENSORS(input), WK_NO_TENSORS, WK_TENSORS(y, gradient_of(y, input)));
    const char *path = temp_path("graph.safetensors");
    EXPECT_OK(wk_graph_save(path, graph));
    wk_graph_free(graph);
    graph = wk_graph_load(path);
    EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(x), WK_NO_TENSORS, outputs, 2));
    wk_graph_free(graph);
    y = wk_interpolate(x, WK_DIMS(7, 4), WK_BICUBIC, true);
    EXPECT_SAME(outputs[0], y);
    EXPECT_SAME(outputs[1], gradient_of(y, x));
}
