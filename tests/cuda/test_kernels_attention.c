/* Attention's kernels. On a GPU they must agree with the CPU; on the mock one of each kind must compile. */
#include "backends/cuda/compile.h"
#include "base/alloc.h"
#include "cuda/mock.h"
#include "support/attention.h"

static void compare_all(wk_device *device, const attention_case *cases, size_t count) {
    if (is_mock(device)) skip_test("the mock computes nothing");
    for (size_t i = 0; i < count; i++) expect_attention_like(wk_device_get("cpu"), device, &cases[i]);
}

/* clang-format off */
/*      dtype    batch, heads, key heads, queries, keys, size, value size */
TEST(attention_on_tensor_cores_walks_every_band) {
    static const attention_case cases[] = {
        {WK_BF16, 1, 1, 1,  64,  64, 64, 64, .storage = DENSE},
        {WK_BF16, 2, 3, 3, 512, 512, 64, 64, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_BF16, 2, 4, 2, 201, 333, 40, 56, .options = {.causal = true}},
        {WK_BF16, 1, 2, 1, 333, 130,  8, 64, .options = {.causal = true}, .storage = AWKWARD},
        {WK_BF16, 1, 2, 2, 400, 450, 64, 16, .options = {.causal = true, .window = 70}},
        {WK_BF16, 1, 2, 2, 129, 129, 64, 64, .options = {.causal = true, .window = 1}},
        {WK_BF16, 3, 2, 2,  65,   1, 64, 64, .options = {.scale = 0.3}},
        {WK_F16,  2, 2, 1, 190, 257, 64, 64, .storage = HEADS_INSIDE},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_on_tensor_cores_takes_wide_heads) {
    static const attention_case cases[] = {
        {WK_BF16, 2, 4, 2, 300, 300, 128, 128, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_BF16, 1, 2, 2, 100, 170,  80,  32, .storage = DENSE},
        {WK_F16,  1, 2, 1, 200, 200, 256, 256, .options = {.causal = true}},
        {WK_F16,  1, 2, 1,  70, 140, 192, 128, .storage = DENSE},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_on_tensor_cores_takes_every_option) {
    static const attention_case cases[] = {
        {WK_BF16, 3, 2, 2, 150, 300, 64, 64, .mask = PADDING},
        {WK_BF16, 2, 4, 2, 150, 170, 64, 32, .mask = SCATTERED, .options = {.causal = true}},
        {WK_BF16, 1, 2, 1, 400, 400, 64, 64, .mask = BLOCKS},
        {WK_BF16, 2, 2, 2, 100, 131, 64, 64, .mask = BIAS, .options = {.softcap = 2}},
        {WK_BF16, 2, 2, 2, 100, 131, 64, 64, .mask = OWN_BIAS, .options = {.scale = -0.1}},
        {WK_BF16, 1, 2, 2, 100, 131, 64, 64, .mask = LEAST_BIAS},
        {WK_BF16, 2, 4, 2, 141, 203, 64, 64, .options = {.causal = true, .dropout = 0.3}},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_on_tensor_cores_takes_options_with_wide_heads) {
    static const attention_case cases[] = {
        {WK_F16,  2, 2, 1, 141, 203, 128, 128, .mask = BIAS, .options = {.dropout = 0.1, .softcap = 3}},
        {WK_BF16, 1, 2, 1, 200, 200, 256, 256, .options = {.causal = true, .softcap = 5, .window = 100}},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_on_tensor_cores_takes_singles) {
    static const attention_case cases[] = {
        {WK_F32,  2, 4, 2, 201, 333,  64,  64, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_F32,  1, 2, 1, 333, 130,   4,  60, .options = {.causal = true, .window = 70}, .storage = AWKWARD},
        {WK_F32,  2, 4, 2, 141, 203,  36,  28, .options = {.causal = true, .dropout = 0.3}},
        {WK_F32,  2, 2, 1, 100, 131,  16,  16, .mask = BIAS, .options = {.dropout = 0.3, .softcap = 2}},
        {WK_F32,  1, 2, 2, 100, 131,  16,  16, .mask = LEAST_BIAS},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_on_tensor_cores_takes_wide_singles) {
    static const attention_case cases[] = {
        {WK_F32,  2, 4, 2, 300, 300, 128, 128, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_F32,  1, 2, 2, 100, 170,  32, 100, .storage = DENSE},
        {WK_F32,  1, 2, 1, 220, 220,  68,   8, .mask = BLOCKS},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_takes_any_size) {
    static const attention_case cases[] = {
        {WK_F32,  1, 2, 1, 150, 100,  33, 130, .options = {.causal = true, .window = 40}, .storage = AWKWARD},
        {WK_F32,  1, 2, 2, 220, 220, 300,   5, .mask = BLOCKS},
        {WK_F32,  2, 2, 1, 100, 131,  15,  15, .mask = BIAS, .options = {.dropout = 0.3, .softcap = 2}},
        {WK_F32,  1, 2, 2, 100, 131,  15,  15, .mask = LEAST_BIAS},
        {WK_BF16, 2, 2, 2, 100, 131,  20,  12, .mask = OWN_BIAS},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_takes_doubles) {
    static const attention_case cases[] = {
        {WK_F64, 2, 4, 2, 101, 133, 70, 9, .mask = SCATTERED, .options = {.causal = true}},
        {WK_F64, 1, 2, 1, 100, 131, 16, 16, .mask = BIAS, .options = {.dropout = 0.3, .softcap = 2}},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_decodes_against_a_cache) {
    static const attention_case cases[] = {
        {WK_BF16,  1, 12, 12, 1, 1024,  64,  64, .mask = PADDING},
        {WK_BF16,  1,  4,  2, 1,   37,  64,  64, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_BF16, 40,  4,  1, 3,  300,  64,  40, .mask = SCATTERED, .forward_only = true},
        {WK_F16,   2,  4,  2, 4, 3000, 128, 128, .options = {.causal = true, .window = 1500}, .forward_only = true},
        {WK_F32,   2,  2,  2, 3,  700, 128,  24, .mask = BIAS, .options = {.softcap = 2}, .storage = AWKWARD},
        {WK_F32,   1,  2,  2, 4,    2,   4,   4, .options = {.causal = true}},
        {WK_F64,   1,  2,  1, 1,  500,  32,  32, .mask = OWN_BIAS, .forward_only = true},
    };
    compare_all(device, cases, COUNT(cases));
}
/* clang-format on */

static void expect_to_compile(const char *device, attention_case row) {
    wk_tensor *outputs[ATTENTION_OUTPUTS];
    int count = run_attention(wk_device_get(device), &row, row.dtype, outputs);
    EXPECT_OK(wk_eval((wk_tensors){count, outputs}));
}

TEST(attention_compiles_for_new_and_old_gpus) {
    if (!is_mock(device)) skip_test("only the mock has two kinds of GPU");
    expect_to_compile("cuda:0", (attention_case){WK_BF16, 1, 1, 1, 64, 64, 64, 64, .storage = DENSE});
    expect_to_compile("cuda:0", (attention_case){WK_F32, 1, 1, 1, 64, 64, 64, 64, .forward_only = true});
    expect_to_compile("cuda:0", (attention_case){WK_BF16, 1, 1, 1, 1, 999, 64, 64, .forward_only = true});
    expect_to_compile("cuda:1",
                      (attention_case){WK_F16, 1, 1, 1, 9, 9, 9, 9, .mask = OWN_BIAS, .forward_only = true});
    /* Those between the mock's two have tensor cores without wgmma. */
    void *cubin = wk_cuda_compile(
        "#include \"attention.cu\"\n"
        "KERNEL(entry, 128)(arguments job) { attend<tensor_engine<f16, 64, 1, 1, 1>, false, true>(job); }",
        80);
    EXPECT_THAT(cubin, "%s", wk_error());
    wk_dealloc(cubin);
}
