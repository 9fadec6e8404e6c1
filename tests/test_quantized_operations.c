/* Operations on quantized tensors: their values, which results stay quantized, and what they cost. */
#include <inttypes.h>

#include "programs/program.h"
#include "support/quantized.h"

static int64_t below(uint64_t *random, int64_t limit) {
    return (int64_t)(next_random(random) % (uint64_t)limit);
}

static wk_quant_scheme draw_scheme(uint64_t *random, int rank) {
    static const int64_t extents[] = {1, 1, 1, 2, 2, 3, 4, 8, 16, INT64_MAX};
    wk_quant_scheme scheme = {.value = (wk_quant_value)below(random, WK_E2M1 + 1),
                              .block.count = (int)below(random, rank + 1),
                              .scale_dtype = (wk_dtype)(WK_F16 + below(random, 3))};
    for (int i = 0; i < scheme.block.count; i++) scheme.block.at[i] = extents[below(random, COUNT(extents))];
    return scheme;
}

/* The reference device is slow, and a GPU compiles each kernel. */
static uint64_t share_for(wk_device *device, uint64_t count) {
    return device_is(device, "cpu") ? count : device_is(device, "reference") ? count / 4 : count / 40;
}

/* What a file would hold of it must give it back. */
static void expect_parts_agree(wk_tensor *q) {
    wk_quant_scheme scheme;
    if (!q || !wk_is_quantized(q) || !EXPECT_OK(wk_quant_scheme_of(q, &scheme))) return;
    EXPECT_SAME(
        wk_from_quantized(wk_quant_codes(q), wk_quant_scales(q), wk_shape_of(q), wk_dtype_of(q), scheme), q);
}

/* ---- Every operation ---- */

/* Products may round their floats, and sums may add up in another order: the tests below judge the first. */
static void compare_step(const step *s, wk_tensor *got, wk_tensor *want) {
    if (s->op->accuracy == EXACT || s->op->accuracy == MATH) EXPECT_SAME(got, want);
    else if (s->op->accuracy == EQUAL) EXPECT_CLOSE(got, want, 1e-300);
    else if (s->op->accuracy == LONG_SUM || s->op->accuracy == STAGED)
        EXPECT_TYPE(computed(got), type_text(wk_dtype_of(want), wk_shape_of(want)).text);
    else EXPECT_CLOSE(got, want, 1e-5 + 4 * epsilon_of(wk_dtype_of(want)));
}

static void run_quantized(const program *p, wk_device *device) {
    wk_tensor *values[MOST_STEPS], *floats[MOST_STEPS];
    uint64_t random = p->seed;
    for (int i = 0, failures = failure_count(); i < p->count && failure_count() == failures; i++) {
        const step *s = &p->steps[i];
        describe_case("seed %" PRIu64 ", v%d, %s", p->seed, i, s->op->name);
        values[i] = floats[i] = run_step(s, values, device);
        if (s->op == &literal_operation) continue;
        compare_step(s, values[i], run_step(s, floats, device));
        expect_parts_agree(values[i]);
        if (!same_dims(wk_shape_of(values[i]), s->shape)) return; /* it depends on data, which has changed */
        if (wk_kind_of(values[i]) == WK_KIND_FLOAT && !wk_is_quantized(values[i]) && below(&random, 4))
            values[i] = wk_quantize(values[i], draw_scheme(&random, wk_rank(values[i])), wk_none());
        floats[i] = wk_dequantize(values[i]);
    }
}

TEST(every_operation_treats_a_quantized_tensor_as_its_floats) {
    program *p = scratch(sizeof *p);
    for (uint64_t seed = 0; seed < share_for(device, 4 * (uint64_t)operation_count); seed++) {
        wk_scope scope = wk_scope_begin();
        if (draw_program(p, seed, SMALL, device)) run_quantized(p, device);
        free_program(p);
        wk_scope_end(scope);
    }
}

static void run_layers(wk_tensor *t, wk_tensor *weight, wk_tensor *row, wk_tensor **results) {
    wk_tensor *mean = wk_dequantize(row), *variance = wk_abs(mean);
    *results++ = wk_conv(t, weight, row, (wk_conv_options){0});
    *results++ = wk_max_pool(t, WK_DIMS(2, 2), (wk_pool_options){0});
    *results++ = wk_interpolate(t, WK_DIMS(5, 5), WK_BILINEAR, false);
    *results++ = wk_batch_norm(t, mean, variance, row, row, true, 0.1, 1e-5);
    *results++ = wk_group_norm(t, 2, row, row, 1e-5);
    *results++ = wk_layer_norm(t, row, row, 1e-5);
    *results++ = wk_rope(t, wk_arange(0, 3, 1, WK_INT, wk_device_of(t)), wk_narrow(row, 0, 0, 2), false);
    *results++ = wk_attention(t, t, t, wk_none(), (wk_attention_options){.causal = true});
    *results = wk_cross_entropy(t, wk_argmin(t, -1));
}

TEST(layers_treat_quantized_tensors_as_their_floats) {
    wk_tensor *t = wk_require_grad(quantized(sample(device, WK_F32, WK_DIMS(2, 4, 3, 4), -1, 1, 1), "q4s:2"));
    wk_tensor *weight = quantized(sample(device, WK_F32, WK_DIMS(4, 4, 2, 2), -1, 1, 2), "e4m3:4x2x2");
    wk_tensor *row = quantized(sample(device, WK_F32, WK_DIMS(4), -1, 1, 3), "q8f");
    wk_tensor *floats = wk_require_grad(wk_dequantize(t)), *got[9], *want[9];
    run_layers(t, weight, row, got);
    run_layers(floats, wk_dequantize(weight), wk_dequantize(row), want);
    for (size_t i = 0; i < COUNT(got); i++) {
        describe_case("layer %zu", i);
        EXPECT_CLOSE(got[i], want[i], 1e-5);
        EXPECT_CLOSE(gradient_of(wk_square(got[i]), t), gradient_of(wk_square(want[i]), floats), 1e-4);
    }
}

/* ---- Chains of the operations that keep codes, at sizes that fill words ---- */

static wk_tensor *reshaped(wk_tensor *t, int dim, uint64_t *random) {
    wk_dims shape = wk_shape_of(t);
    int64_t factor = 1 << below(random, 5);
    if (shape.at[dim] % factor || below(random, 3) == 0)
        return wk_flatten(t, dim, dim + (dim + 1 < shape.count));
    shape.at[dim] /= factor;
    if (dim + 1 < shape.count && below(random, 2)) {
        shape.at[dim + 1] *= factor;
    } else {
        memmove(&shape.at[dim + 2], &shape.at[dim + 1], (size_t)(shape.count++ - dim - 1) * sizeof *shape.at);
        shape.at[dim + 1] = factor;
    }
    return wk_reshape(t, shape);
}

static wk_tensor *rearranged(wk_tensor *t, uint64_t random) {
    int dim = (int)below(&random, wk_rank(t));
    int64_t size = wk_size(t, dim), grain = 1 << below(&random, 5);
    int64_t start = below(&random, size) / grain * grain, length = (below(&random, size) / grain + 1) * grain;
    if (length > size - start) length = size - start;
    wk_range ranges[WK_MAX_RANK] = {WK_WHOLE, WK_WHOLE, WK_WHOLE, WK_WHOLE,
                                    WK_WHOLE, WK_WHOLE, WK_WHOLE, WK_WHOLE};
    ranges[dim] = (wk_range){start, WK_OPEN, (int64_t[]){-2, -1, 2, 3}[below(&random, 4)]};
    wk_tensor *places = sample(wk_device_of(t), WK_I32, WK_DIMS(2, 3), 0, (double)size, random);
    switch (below(&random, 12)) {
    case 0: return wk_swap_dims(t, dim, (int)below(&random, wk_rank(t)));
    case 1: return wk_narrow(t, dim, start, length);
    case 2: return wk_slice(t, (wk_ranges){dim + 1, ranges});
    case 3: return wk_flip(t, WK_DIMS(dim));
    case 4: return wk_select(t, dim, places);
    case 5: return wk_repeat_dim(t, dim, 2);
    case 6: return wk_cat(WK_TENSORS(wk_narrow(t, dim, start, length), t), dim);
    case 7: return wk_unfold(t, dim, length < 16 ? length : 16, grain);
    case 8: return wk_stack(WK_TENSORS(t, wk_flip(t, WK_DIMS(dim))), dim);
    default: return reshaped(t, dim, &random);
    }
}

TEST(chains_of_views_of_a_quantized_tensor_keep_its_values) {
    static const int64_t sizes[] = {1, 2, 3, 4, 8, 12, 16, 32};
    uint64_t kept = 0, seeds = share_for(device, 600);
    for (uint64_t seed = 0; seed < seeds; seed++) {
        wk_scope scope = wk_scope_begin();
        uint64_t random = seed;
        wk_dims shape = {.count = 1 + (int)below(&random, 3)};
        for (int dim = 0; dim < shape.count; dim++) shape.at[dim] = sizes[below(&random, COUNT(sizes))];
        wk_tensor *q = wk_quantize(sample(device, WK_F32, shape, -1, 1, seed),
                                   draw_scheme(&random, shape.count), wk_none());
        for (int i = 0; i < 4 && wk_is_quantized(q) && wk_numel(q) < 2048; i++) {
            describe_case("seed %" PRIu64 ", step %d, from %s", seed, i, scheme_text(q).text);
            uint64_t choice = next_random(&random);
            wk_tensor *want = rearranged(wk_dequantize(q), choice);
            q = rearranged(q, choice);
            EXPECT_SAME(q, want);
            expect_parts_agree(q);
            kept += wk_is_quantized(q);
        }
        wk_scope_end(scope);
    }
    EXPECT(kept > seeds);
}

/* ---- Which results stay quantized ---- */

#define EXPECT_SCHEME(t, want) EXPECT_TEXT(scheme_text(t).text, want)

TEST(results_stay_quantized_unless_they_cut_a_block) {
    wk_tensor *floats = sample(device, WK_F32, WK_DIMS(6, 8), -1, 1, 1), *rows = LIT("i32[5, 0, 0]");
    wk_tensor *q = quantized(floats, "q4s:4"), *tiles = quantized(floats, "q4s:4x4");
    wk_tensor *same[] = {wk_reshape(q, WK_DIMS(-1)),
                         wk_reshape(q, WK_DIMS(3, 4, 4)),
                         wk_index(q, "::2, 4:"),
                         wk_index(q, "1"),
                         wk_flip(q, WK_DIMS(0, 1)),
                         wk_expand(q, WK_DIMS(2, 6, 8)),
                         wk_unfold(q, 1, 4, 4),
                         wk_contiguous(q),
                         wk_detach(q),
                         wk_require_grad(q),
                         wk_select(q, 0, rows),
                         wk_repeat_dim(q, 0, 2),
                         wk_cat(WK_TENSORS(q, q), 1),
                         wk_stack(WK_TENSORS(q, q), 0)};
    for (size_t i = 0; i < COUNT(same); i++) {
        describe_case("result %zu", i);
        EXPECT_SCHEME(same[i], "q4s:4:f32");
    }
    EXPECT_SCHEME(wk_reshape(q, WK_DIMS(6, 4, 2)), "q4s:2x2:f32");
    EXPECT_SCHEME(wk_index(tiles, "4:"), "q4s:4x4:f32");
    EXPECT_SCHEME(wk_select(tiles, 0, rows), "q4s:1x4:f32");
    EXPECT_SCHEME(wk_cat(WK_TENSORS(tiles, tiles), 0), "q4s:1x4:f32");

    wk_tensor *cut[] = {wk_reshape(q, WK_DIMS(8, 6)),
                        wk_reshape(tiles, WK_DIMS(-1)),
                        wk_index(q, ":, 1:5"),
                        wk_index(q, ":, :3"),
                        wk_flip(tiles, WK_DIMS(0)),
                        wk_select(q, 1, rows),
                        wk_cat(WK_TENSORS(q, floats), 0),
                        wk_cat(WK_TENSORS(q, quantized(floats, "q8s:4")), 0),
                        wk_abs(q),
                        wk_max(q),
                        wk_sort(q, 0, false),
                        wk_cast(q, WK_F32),
                        wk_neg(q),
                        wk_sum_dim(wk_index(q, ":1"), 0),
                        wk_matmul(q, wk_transpose(q))};
    for (size_t i = 0; i < COUNT(cut); i++) {
        describe_case("cut result %zu", i);
        EXPECT_SCHEME(computed(cut[i]), "floats");
    }
}

TEST(with_one_scale_single_elements_keep_their_codes) {
    wk_tensor *q = wk_quantize(LIT("[[-16, 0, 6], [14, -2, 2]]"), scheme_of("q4f"), wk_num(2));
    const struct {
        wk_tensor *got;
        const char *want;
    } cases[] = {
        {wk_abs(q), "[[16, 0, 6], [14, 2, 2]]"},
        {wk_max_abs(q), "16"},
        {wk_min_dim(wk_abs(q), 1), "[[0], [2]]"},
        {wk_max_dim_with_indices(q, 0).values, "[[14, 0, 6]]"},
        {wk_sort(q, 1, false), "[[-16, 0, 6], [-2, 2, 14]]"},
        {wk_topk(q, 1, 1), "[[6], [14]]"},
        {wk_gather(q, 1, LIT("i32[[2], [1]]")), "[[6], [-2]]"},
        {wk_index(q, ":, ::-2"), "[[6, -16], [2, 14]]"},
        {wk_mask_select(q, wk_less(q, wk_num(0))), "[-16, -2]"},
        {wk_roll(q, 1, 1), "[[6, -16, 0], [2, 14, -2]]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("%s", cases[i].want);
        EXPECT_PRINTS(cases[i].got, cases[i].want);
        EXPECT_SCHEME(cases[i].got, "q4f:f32");
    }
    wk_tensor *joined = wk_cat(WK_TENSORS(q, quantized(LIT("[[7.5, 1, -3]]"), "q4f")), 0);
    EXPECT_PRINTS(joined, "[[-16, 0, 6], [14, -2, 2], [7, 1, -3]]");
    EXPECT_SCHEME(joined, "q4f:3:f32");
}

/* ---- Products and lookups ---- */

/* Small whole numbers, with 127 in every row of 32: rounding them to 8 bits a block changes none. */
static wk_tensor *whole_numbers(wk_device *device, wk_dims shape, int along, uint64_t seed) {
    wk_tensor *t = wk_swap_dims(wk_round(sample(device, WK_F32, shape, -9, 9, seed)), along, -1);
    return computed(wk_swap_dims(wk_index_assign(t, wk_num(127), "..., ::32"), along, -1));
}

TEST(products_with_a_quantized_operand_match_those_with_its_floats) {
    static const struct {
        wk_dims a, b;
    } cases[] = {
        {{2, {3, 64}}, {2, {64, 40}}},       {{1, {37}}, {2, {37, 5}}},     {{2, {9, 33}}, {1, {33}}},
        {{3, {2, 3, 32}}, {2, {32, 4}}},     {{2, {5, 8}}, {3, {3, 8, 6}}}, {{1, {7}}, {1, {7}}},
        {{4, {2, 1, 9, 8}}, {3, {3, 8, 2}}}, {{2, {3, 0}}, {2, {0, 2}}},    {{2, {0, 4}}, {2, {4, 2}}},
        {{2, {2, 300}}, {3, {2, 300, 250}}},
    };
    uint64_t random = 0;
    for (uint64_t i = 0; i < COUNT(cases) * 2 + share_for(device, COUNT(cases) * 6); i++) {
        wk_scope scope = wk_scope_begin();
        wk_dims a = cases[i / 2 % COUNT(cases)].a, b = cases[i / 2 % COUNT(cases)].b;
        wk_tensor *operands[] = {whole_numbers(device, a, -1, i),
                                 whole_numbers(device, b, b.count > 1 ? -2 : -1, i)};
        wk_tensor *floats[] = {operands[0], operands[1]}, *chosen = operands[i % 2];
        int axis = (int)below(&random, wk_rank(chosen));
        chosen =
            wk_quantize(wk_swap_dims(chosen, axis, -1), draw_scheme(&random, wk_rank(chosen)), wk_none());
        operands[i % 2] = wk_swap_dims(chosen, axis, -1);
        floats[i % 2] = wk_dequantize(operands[i % 2]);
        describe_case("case %" PRIu64 ", %s", i, scheme_text(operands[i % 2]).text);
        EXPECT_CLOSE(wk_matmul(operands[0], operands[1]), wk_matmul(floats[0], floats[1]), 5e-3);
        wk_scope_end(scope);
    }
}

TEST(a_quantized_product_promotes_dtypes_and_takes_a_bias) {
    wk_tensor *weight = quantized(LIT("f16[[7, -1, 0], [2, 14, -4]]"), "q4s:3");
    EXPECT_PRINTS(wk_linear(LIT("f16[1, 2, 127]"), weight, LIT("f16[0.5, 1]")), "f16[5.5, -477]");
    EXPECT_PRINTS(wk_linear(LIT("[[1, 2, 127]]"), weight, wk_none()), "[[5, -478]]");
    EXPECT_PRINTS(wk_matmul(LIT("i32[1, 2]"), weight), "f16[11, 27, -8]");
    EXPECT_PRINTS(wk_linear(weight, LIT("[[1, 2, 127]]"), LIT("[1]")), "[[6], [-477]]");
    EXPECT_PRINTS(wk_matmul(wk_transpose(weight), weight),
                  "f16[[53, 21, -8], [21, 197, -56], [-8, -56, 16]]");
    EXPECT_REFUSED(wk_matmul(weight, weight), WK_ERR_SHAPE, "inner sizes differ");
    EXPECT_PRINTS(wk_linear(LIT("f64[1e-9, 0, 1e9]"), weight, wk_none()), "f64[7.000000000000001e-9, -4e9]");
}

TEST(gradients_flow_through_a_quantized_product_and_stop_at_quantizing) {
    wk_tensor *source = wk_require_grad(LIT("[[7, -1, 0], [2, 14, -4]]")),
              *weight = quantized(source, "q4s:3");
    wk_tensor *x = wk_require_grad(LIT("[[1, 2, 127]]")), *bias = wk_require_grad(LIT("[0, 0]"));
    EXPECT(!wk_requires_grad(weight));
    wk_tensor *y = wk_mul(wk_linear(x, weight, bias), LIT("[1, 10]"));
    EXPECT_PRINTS(gradient_of(y, x), "[[27, 139, -40]]");
    EXPECT_PRINTS(gradient_of(y, bias), "[1, 10]");
    EXPECT_PRINTS(gradient_of(wk_matmul(weight, wk_transpose(x)), x), "[[9, 13, -4]]");

    wk_tensor *tracked = wk_require_grad(weight);
    EXPECT_PRINTS(gradient_of(wk_linear(x, wk_repeat_dim(tracked, 0, 2), wk_none()), tracked),
                  "[[2, 4, 254], [2, 4, 254]]");
    EXPECT_PRINTS(gradient_of(wk_square(wk_select(tracked, 0, wk_int(0))), tracked),
                  "[[14, -2, 0], [0, 0, 0]]");
}

static int64_t peak_of(wk_tensor *(*work)(wk_tensor *, wk_tensor *), wk_tensor *a, wk_tensor *b) {
    wk_scope scope = wk_scope_begin();
    wk_device_stats start = start_counting(wk_device_of(a));
    computed(work(a, b));
    wk_scope_end(scope);
    return work_since(wk_device_of(a), start).peak;
}

static wk_tensor *linear(wk_tensor *x, wk_tensor *weight) { return wk_linear(x, weight, wk_none()); }
static wk_tensor *backward(wk_tensor *x, wk_tensor *weight) { return gradient_of(linear(x, weight), x); }
static wk_tensor *look_up(wk_tensor *table, wk_tensor *rows) {
    return wk_dequantize(wk_select(table, 0, rows));
}
static wk_tensor *corner(wk_tensor *t, wk_tensor *factor) { return wk_mul(wk_index(t, "1:4, 1:4"), factor); }

SLOW_TEST(products_and_lookups_never_build_the_float_weights) {
    enum { SIZE = 2048, FLOAT_BYTES = 4 * SIZE * SIZE };
    static const char *const schemes[] = {"q8", "q4", "q2s", "e4m3:128x128", "e2m1:100:bf16"};
    wk_tensor *floats = wk_random_normal(WK_DIMS(SIZE, SIZE), 0, 1, WK_F32, device),
              *rows = LIT("i32[7, 2047]");
    wk_tensor *x = wk_require_grad(sample(device, WK_F32, WK_DIMS(1, SIZE), -1, 1, 1));
    for (size_t i = 0; i < COUNT(schemes); i++) {
        describe_case("%s", schemes[i]);
        wk_tensor *q = quantized(computed(floats), schemes[i]);
        EXPECT_AT_MOST(peak_of(linear, x, q), FLOAT_BYTES / 16);
        EXPECT_AT_MOST(peak_of(backward, x, q), FLOAT_BYTES / 16);
        EXPECT_AT_MOST(peak_of(wk_matmul, x, q), FLOAT_BYTES / 16);
        EXPECT_AT_MOST(peak_of(wk_matmul, q, wk_transpose(x)), FLOAT_BYTES / 16);
        EXPECT_AT_MOST(peak_of(look_up, q, rows), FLOAT_BYTES / 128);
        EXPECT_AT_MOST(peak_of(look_up, wk_transpose(q), rows), FLOAT_BYTES / 128);
        EXPECT_AT_MOST(peak_of(corner, q, wk_num(2)), FLOAT_BYTES / 128);
    }
}
