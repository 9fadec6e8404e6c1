/* Attention's kernels against the expansion that `reference` runs, and what they promise beyond values. */
#include "support/attention.h"
#include "support/test.h"

static const wk_attention_options plain = {.causal = false}, causal = {.causal = true};

static void compare_all(wk_device *device, const attention_case *cases, size_t count) {
    if (device_is(device, "reference")) skip_test("it is the judge");
    for (size_t i = 0; i < count; i++) expect_attention_like(wk_device_get("reference"), device, &cases[i]);
}

/* clang-format off */
/*      dtype   batch, heads, key heads, queries, keys, size, value size */
TEST(attention_agrees_with_the_reference_across_tiles) {
    static const attention_case cases[] = {
        {WK_F32,  1, 1, 1, 270, 100,   3,  2, .options = {.causal = true}},
        {WK_F32,  1, 1, 1,  70, 200,   8, 16, .options = {.causal = true, .window = 50}, .storage = HEADS_INSIDE},
        {WK_F32,  2, 4, 2,   9,  11,  67, 33, .options = {.scale = -0.1}, .storage = AWKWARD},
        {WK_F32,  1, 1, 1,  19,   3, 530,  1, .storage = DENSE},
        {WK_F64,  1, 2, 1,  35,  99,   5,  9, .options = {.causal = true, .softcap = 2}},
        {WK_F16,  1, 2, 2,  17,  20,  64, 64, .options = {.causal = true}, .storage = HEADS_INSIDE},
        {WK_BF16, 1, 2, 1,  20,  17,  24,  8, .options = {.causal = true, .window = 1}, .storage = AWKWARD},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_agrees_with_the_reference_under_masks_and_dropout) {
    static const attention_case cases[] = {
        {WK_F32,  2, 1, 1,  10, 210, 4, 4, .mask = PADDING},
        {WK_F32,  1, 2, 1,  21,  30, 4, 4, .mask = SCATTERED, .options = {.causal = true}},
        {WK_F32,  1, 1, 1, 140, 110, 2, 2, .mask = BLOCKS},
        {WK_F64,  2, 2, 2,  19,  13, 4, 4, .mask = BIAS, .options = {.softcap = 2, .dropout = 0.5}},
        {WK_BF16, 1, 2, 2,  19,  13, 8, 8, .mask = OWN_BIAS},
        {WK_F32,  1, 1, 1,   9,  13, 4, 4, .mask = LEAST_BIAS},
        {WK_F32,  1, 1, 1,  67, 101, 2, 2, .options = {.causal = true, .window = 9, .dropout = 0.3}},
        {WK_F32,  1, 1, 1,   5,   5, 2, 2, .options = {.dropout = 1}},
    };
    compare_all(device, cases, COUNT(cases));
}

TEST(attention_agrees_with_the_reference_for_a_few_queries) {
    static const attention_case cases[] = {
        {WK_F32,  2, 1, 1, 1, 1100,  8,  8, .mask = PADDING, .forward_only = true},
        {WK_F32,  1, 3, 1, 3,  600,  4, 19, .options = {.causal = true, .window = 550}, .forward_only = true},
        {WK_F32,  1, 2, 2, 4,    2, 33,  4, .options = {.causal = true}},
        {WK_F64,  1, 4, 2, 3,   50,  6,  6, .mask = BIAS, .options = {.softcap = 2}, .storage = HEADS_INSIDE},
        {WK_BF16, 1, 2, 2, 3,   37, 64, 64, .mask = SCATTERED},
        {WK_F16,  1, 2, 1, 1,   37, 16, 16, .mask = OWN_BIAS, .storage = AWKWARD},
    };
    compare_all(device, cases, COUNT(cases));
}
/* clang-format on */

/* With one key head, a second thread makes the CPU's backward direction take two passes. */
TEST(attention_gives_the_same_bits_on_any_number_of_threads) {
    if (device_is(device, "reference")) skip_test("it has one thread");
    const attention_case row = {WK_F32, 1, 2, 1, 300, 500, 8, 8, .options = {.causal = true, .dropout = 0.1}};
    wk_tensor *outputs[2][ATTENTION_OUTPUTS];
    int threads = wk_threads();
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(wk_set_threads(1 + 2 * i));
        EXPECT_OK(wk_eval((wk_tensors){run_attention(device, &row, row.dtype, outputs[i]), outputs[i]}));
    }
    EXPECT_OK(wk_set_threads(threads));
    for (int i = 0; i < ATTENTION_OUTPUTS; i++) EXPECT_SAME(outputs[1][i], outputs[0][i]);
}

TEST(attention_stores_no_scores_and_copies_no_operand) {
    if (device_is(device, "reference") || device_is(device, "webgpu")) skip_test("it expands attention");
    enum { LENGTH = 2048, HEADS = 2, SIZE = 8, BYTES = LENGTH * HEADS * SIZE * sizeof(float) };
    wk_tensor *fused = sample(device, WK_F32, WK_DIMS(1, LENGTH, 3, HEADS, SIZE), -1, 1, 0), *in[3],
              *grads[3];
    for (int i = 0; i < 3; i++)
        in[i] = wk_require_grad(wk_swap_dims(wk_squeeze(wk_narrow(fused, 2, i, 1), 2), 1, 2));
    wk_tensor *mask = computed(wk_greater(wk_arange(0, LENGTH, 1, WK_I32, device), wk_int(LENGTH - 200)));
    wk_tensor *seed = sample(device, WK_F32, WK_DIMS(1, LENGTH, HEADS * SIZE), -1, 1, 1);
    int threads = wk_threads();
    EXPECT_OK(wk_set_threads(2)); /* each has scratch memory */
    wk_device_trim(device);
    wk_device_stats start = start_counting(device);
    wk_tensor *joined = wk_flatten(wk_swap_dims(wk_attention(in[0], in[1], in[2], mask, causal), 1, 2), 2, 3);
    EXPECT_OK(wk_vjp(joined, seed, (wk_tensors){3, in}, grads, 0));
    for (int i = 0; i < 3; i++) computed(wk_flatten(wk_swap_dims(grads[i], 1, 2), 2, 3));
    work_done done = work_since(device, start);
    EXPECT_EQUAL(done.kernels, 2);
    EXPECT_AT_MOST(done.peak, 4 * BYTES + LENGTH * HEADS * sizeof(float[2]));
    /* Scratch memory is now in the cache. The scores would take 32 MiB. */
    EXPECT_AT_MOST(wk_device_stats_of(device).cached, 4 << 20);
    EXPECT_OK(wk_set_threads(threads));
}

/* A weight of 0 times NaN is NaN, so only values that are never used leave no trace. */
TEST(attention_skips_blocks_that_are_hidden) {
    if (device_is(device, "reference") || device_is(device, "webgpu")) skip_test("it expands attention");
    enum { KEYS = 1200, SEEN = 100, MARGIN = 300, QUERIES = 70 };
    wk_tensor *key = wk_arange(0, KEYS, 1, WK_I32, device),
              *is_last = wk_greater_equal(key, wk_int(KEYS - SEEN));
    wk_tensor *masks[] = {wk_none(), is_last, wk_where(is_last, wk_num(0), wk_num(-INFINITY))};
    for (int i = 0; i < 4 * (int)COUNT(masks); i++) {
        wk_dtype dtype = i % 2 ? WK_BF16 : WK_F32;
        int64_t queries = i / 2 % 2 ? 1 : QUERIES;
        describe_case("%s, %d queries, mask %d", wk_dtype_name(dtype), (int)queries, i / 4);
        wk_tensor *q = wk_require_grad(sample(device, dtype, WK_DIMS(1, 1, queries, 8), -1, 1, 0));
        wk_tensor *kv =
            wk_mask_fill(sample(device, dtype, WK_DIMS(1, 1, KEYS, 8), -1, 1, 1),
                         wk_unsqueeze(wk_less(key, wk_int(KEYS - SEEN - MARGIN)), 1), wk_num(NAN));
        kv = wk_require_grad(kv);
        wk_tensor *y = wk_attention(q, kv, kv, masks[i / 4],
                                    (wk_attention_options){.causal = true, .window = i < 4 ? SEEN : 0});
        wk_tensor *outputs[] = {y, gradient_of(y, q), gradient_of(y, kv)};
        for (size_t j = 0; j < COUNT(outputs); j++) EXPECT_PRINTS(wk_any(wk_is_nan(outputs[j])), "F");
    }
}

TEST(attention_passes_on_a_nan_score_unless_it_is_hidden) {
    for (int64_t queries = 1; queries <= 9; queries += 8) {
        wk_tensor *q = wk_ones(WK_DIMS(1, 1, queries, 4), WK_F32, device);
        wk_tensor *k = wk_contiguous(wk_expand(LIT("[[0], [nan]]"), WK_DIMS(1, 1, 2, 4))),
                  *v = wk_ones_like(k);
        EXPECT_PRINTS(wk_all(wk_is_nan(wk_attention(q, k, v, wk_none(), plain))), "T");
        EXPECT_SAME(wk_attention(q, k, v, LIT("[T, F]"), plain), q);
        EXPECT_SAME(wk_attention(q, k, v, LIT("[0, -inf]"), plain), q);
    }
}

TEST(attention_drops_weights_at_the_rate_asked_and_afresh_at_each_call) {
    enum { SIDE = 48 };
    wk_tensor *q = wk_zeros(WK_DIMS(1, 2, SIDE, 1), WK_F32, device);
    wk_tensor *v = wk_expand(wk_eye(SIDE, WK_F32, device), WK_DIMS(1, 2, SIDE, SIDE)), *kept[2];
    for (int i = 0; i < 2; i++) {
        wk_tensor *weights = wk_attention(q, q, v, wk_none(), (wk_attention_options){.dropout = 0.25});
        kept[i] = wk_greater(weights, wk_int(0));
        EXPECT_NEAR(wk_item(wk_mean(kept[i])), 0.75, 0.03);
        EXPECT_NEAR(wk_item(wk_max(weights)), 1 / 0.75 / SIDE, 1e-7);
    }
    /* Independent draws agree 5 times in 8. */
    EXPECT_NEAR(wk_item(wk_mean(wk_equal(kept[0], kept[1]))), 0.625, 0.04);
    EXPECT_NEAR(wk_item(wk_mean(wk_equal(wk_index(kept[0], "0, 0"), wk_index(kept[0], "0, 1")))), 0.625,
                0.04);
    EXPECT_NEAR(wk_item(wk_mean(wk_equal(kept[0], wk_transpose(kept[0])))), 0.625, 0.05);
}

static void attend_with_dropout(wk_tensor *x, wk_tensor *outputs[2]) {
    x = wk_require_grad(x);
    outputs[0] = wk_attention(x, x, x, wk_none(), (wk_attention_options){.causal = true, .dropout = 0.5});
    outputs[1] = gradient_of(outputs[0], x);
}

TEST(attention_in_a_graph_drops_afresh_at_each_run) {
    wk_tensor *x = sample(device, WK_F32, WK_DIMS(1, 2, 9, 4), -1, 1, 0), *got[2], *want[2], *earlier = x;
    wk_device *capture = wk_capture_begin();
    wk_tensor *input = wk_to(x, capture);
    attend_with_dropout(input, got);
    wk_graph *graph = wk_capture_end(capture, WK_TENSORS(input), WK_NO_TENSORS, (wk_tensors){2, got});
    for (int run = 0; run < 4; run++, earlier = got[0]) {
        wk_random_state state = wk_random_save();
        EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(x), WK_NO_TENSORS, got, 2));
        wk_random_restore(state);
        attend_with_dropout(x, want);
        for (int i = 0; i < 2; i++) EXPECT_CLOSE(got[i], want[i], 1e-6);
        EXPECT_PRINTS(wk_all(wk_equal(got[0], earlier)), "F");
    }
    wk_graph_free(graph);
}

TEST(attention_takes_empty_operands) {
    wk_tensor *some = wk_require_grad(wk_ones(WK_DIMS(1, 2, 3, 4), WK_F32, device)),
              *none = wk_narrow(some, 2, 0, 0);
    const wk_attention_options all = {.causal = true, .window = 2, .dropout = 0.5, .softcap = 1};
    wk_tensor *unseeing = wk_attention(some, none, none, LIT("T"), all);
    EXPECT_SAME(unseeing, wk_zeros_like(some));
    EXPECT_CLOSE(gradient_of(unseeing, some), wk_zeros_like(some), 1e-30);
    EXPECT_TYPE(computed(wk_attention(none, some, some, wk_none(), all)), "f32[1, 2, 0, 4]");
    wk_tensor *sizeless = wk_narrow(some, 3, 0, 0);
    EXPECT_CLOSE(wk_attention(sizeless, sizeless, some, wk_none(), plain), some, 1e-6);
}

TEST(attention_refuses_what_does_not_fit) {
    wk_tensor *t = wk_ones(WK_DIMS(1, 3, 2, 4), WK_F32, device), *two = wk_narrow(t, 1, 0, 2),
              *none = wk_none();
    EXPECT_REFUSED(wk_attention(t, two, two, none, plain), WK_ERR_SHAPE, "attention: |f32[1, 2, 2, 4]");
    EXPECT_REFUSED(wk_attention(t, t, t, LIT("[T, F, T]"), plain), WK_ERR_SHAPE, "attention: |[3]");
    EXPECT_REFUSED(wk_attention(t, t, t, LIT("i32[1, 0]"), plain), WK_ERR_DTYPE, "bool or float");
    static const struct {
        wk_attention_options options;
        const char *named;
    } cases[] = {{{.dropout = 1.5}, "dropout"},
                 {{.dropout = NAN}, "dropout"},
                 {{.softcap = -1}, "softcap"},
                 {{.softcap = 1e300}, "softcap"},
                 {{.scale = NAN}, "scale"},
                 {{.window = 1}, "needs `causal`"},
                 {{.causal = true, .window = -1}, "window"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_REFUSED(wk_attention(t, t, t, none, cases[i].options), WK_ERR_ARGUMENT, cases[i].named);
}

TEST(rope_turns_pairs_by_their_positions) {
    wk_tensor *t = LIT("[[1, 2, 3, 4, 5], [1, 2, 3, 4, 5]]"), *positions = LIT("i32[0, 1]");
    wk_tensor *frequencies = LIT("[1.5707963, 3.1415927]");
    EXPECT_ABOUT(wk_rope(t, positions, frequencies, true), "[[1, 2, 3, 4, 5], [-2, 1, -3, -4, 5]]", 1e-6);
    EXPECT_ABOUT(wk_rope(t, positions, frequencies, false), "[[1, 2, 3, 4, 5], [-3, -2, 1, -4, 5]]", 1e-6);
    EXPECT_ABOUT(wk_rope(LIT("f16[[[1, 2]], [[1, 2]]]"), LIT("[[0], [-0.5]]"), LIT("[3.1415927]"), false),
                 "f16[[[1, 2]], [[2, -1]]]", 1e-3);
    EXPECT_REFUSED(wk_rope(t, LIT("i32[0]"), frequencies, true), WK_ERR_SHAPE, "rope: positions i32[1]");
    EXPECT_REFUSED(wk_rope(t, LIT("i32[[0, 1]]"), frequencies, true), WK_ERR_SHAPE, "positions i32[1, 2]");
    EXPECT_REFUSED(wk_rope(t, positions, LIT("[1, 2, 3]"), true), WK_ERR_SHAPE, "frequencies f32[3]");
}

TEST(rope_reads_its_operand_once_in_each_direction) {
    needs_fusion(device);
    enum {
        HEADS = 16,
        LENGTH = 32,
        SIZE = 16,
        BYTES = HEADS * LENGTH * SIZE * 2,
        TABLES = LENGTH * SIZE * 8
    };
    wk_tensor *t = wk_require_grad(sample(device, WK_BF16, WK_DIMS(1, HEADS, LENGTH, SIZE), -1, 1, 0));
    wk_tensor *seed = sample(device, WK_BF16, wk_shape_of(t), -1, 1, 1), *gradient;
    wk_tensor *positions = wk_arange(0, LENGTH, 1, WK_I32, device),
              *frequencies = sample(device, WK_F32, WK_DIMS(SIZE / 2), 0, 1, 2);
    wk_device_stats start = start_counting(device);
    wk_tensor *y = computed(wk_rope(t, positions, frequencies, false));
    EXPECT_AT_MOST(work_since(device, start).peak, BYTES + TABLES);
    start = start_counting(device);
    EXPECT_OK(wk_vjp(y, seed, WK_TENSORS(t), &gradient, 0));
    computed(gradient);
    EXPECT_EQUAL(work_since(device, start).kernels, 1);
    EXPECT_SAME(gradient, wk_rope(seed, wk_neg(positions), frequencies, false));
}
