/* How many kernels run, and how much memory they take. That they compute the right values is judged by the
 * random programs. */
#include "support/test.h"

enum { ROWS = 128, COLUMNS = 768, BYTES = ROWS * COLUMNS * 4, SLACK = BYTES / 8 };

static wk_tensor *matrix(wk_device *device) {
    return sample(device, WK_F32, WK_DIMS(ROWS, COLUMNS), -3, 3, 0);
}

static wk_tensor *gelu_by_hand(wk_tensor *x) {
    wk_tensor *inner =
        wk_mul(wk_add(x, wk_mul(wk_mul(wk_square(x), x), wk_num(0.044715))), wk_num(0.7978845608));
    return wk_mul(wk_mul(x, wk_num(0.5)), wk_add(wk_tanh(inner), wk_int(1)));
}

static wk_tensor *softmax_by_hand(wk_tensor *x) {
    wk_tensor *weights = wk_exp(wk_sub(x, wk_max_dim(x, -1)));
    return wk_div(weights, wk_sum_dim(weights, -1));
}

static wk_tensor *layer_norm_by_hand(wk_tensor *x) {
    wk_tensor *centered = wk_sub(x, wk_mean_dim(x, -1));
    return wk_mul(centered, wk_rsqrt(wk_add(wk_mean_dim(wk_square(centered), -1), wk_num(1e-5))));
}

static wk_tensor *softmax(wk_tensor *x) { return wk_softmax(x, -1); }
static wk_tensor *layer_norm(wk_tensor *x) { return wk_layer_norm(x, wk_none(), wk_none(), 1e-5); }

static work_done work_of(wk_tensor *(*formula)(wk_tensor *), wk_tensor *x) {
    wk_device_stats start = start_counting(wk_device_of(x));
    computed(formula(x));
    return work_since(wk_device_of(x), start);
}

TEST(a_formula_by_hand_is_one_kernel_with_no_intermediate_buffer) {
    static const struct {
        const char *name;
        wk_tensor *(*by_hand)(wk_tensor *), *(*built_in)(wk_tensor *);
    } cases[] = {{"gelu", gelu_by_hand, wk_gelu_tanh},
                 {"softmax", softmax_by_hand, softmax},
                 {"layer norm", layer_norm_by_hand, layer_norm}};
    needs_fusion(device);
    wk_tensor *x = matrix(device);
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("%s", cases[i].name);
        work_done by_hand = work_of(cases[i].by_hand, x);
        EXPECT_EQUAL(by_hand.kernels, 1);
        EXPECT_AT_MOST(by_hand.peak, BYTES + SLACK);
        EXPECT_EQUAL(work_of(cases[i].built_in, x).kernels, 1);
        EXPECT_CLOSE(cases[i].by_hand(x), cases[i].built_in(x), 1e-5);
    }
}

TEST(eager_mode_runs_each_operation_at_its_call) {
    if (!in_new_process("WK_EAGER=1")) return;
    wk_tensor *x = matrix(device);
    wk_device_stats start = start_counting(device);
    wk_exp(wk_neg(wk_abs(x)));
    EXPECT_EQUAL(work_since(device, start).kernels, 3);
}

TEST(a_lone_small_operation_takes_operands_of_every_form) {
    wk_tensor *x = LIT("[[10, 20], [30, 40]]"), *counted = computed(wk_arange(0, 2, 1, WK_I32, device));
    EXPECT_PRINTS(computed(wk_sub(x, x)), "[[0, 0], [0, 0]]");
    EXPECT_PRINTS(computed(wk_sub(x, wk_transpose(x))), "[[0, -10], [10, 0]]");
    EXPECT_PRINTS(computed(wk_sub(x, LIT("i32[[1, 2], [3, 4]]"))), "[[9, 18], [27, 36]]");
    EXPECT_PRINTS(computed(wk_sub(x, LIT("[1, 2]"))), "[[9, 18], [29, 38]]");
    EXPECT_PRINTS(computed(wk_sub(x, wk_ones(WK_DIMS(2), WK_I32, device))), "[[9, 19], [29, 39]]");
    EXPECT_PRINTS(computed(wk_sub(x, counted)), "[[10, 19], [30, 39]]");
    EXPECT_PRINTS(computed(wk_sub(LIT("[5, 5]"), counted)), "[5, 4]");
}

TEST(a_reduction_stores_nothing_that_it_reduces) {
    needs_fusion(device);
    wk_tensor *x = matrix(device);
    wk_device_stats start = start_counting(device);
    computed(wk_sum(gelu_by_hand(x)));
    computed(wk_max_dim(wk_abs(x), 1));
    computed(wk_mean_dim(wk_square(x), 0));
    EXPECT_AT_MOST(work_since(device, start).peak, SLACK);
}

TEST(results_along_one_chain_share_a_kernel) {
    needs_fusion(device);
    wk_tensor *x = matrix(device), *shared = wk_exp(x);
    wk_device_stats start = start_counting(device);
    EXPECT_OK(wk_eval(WK_TENSORS(shared, wk_mul(wk_add(shared, x), x))));
    EXPECT_EQUAL(work_since(device, start).kernels, 1);
    EXPECT_AT_MOST(work_since(device, start).peak, 2 * BYTES + SLACK);
}

TEST(views_run_no_kernel_and_take_no_memory) {
    wk_tensor *x = matrix(device);
    wk_device_stats start = start_counting(device);
    wk_tensor *view =
        wk_flip(wk_transpose(wk_reshape(wk_contiguous(x), WK_DIMS(2, -1, COLUMNS))), WK_DIMS(0));
    view = wk_expand(wk_unsqueeze(wk_index(view, "1, ::2"), 0), WK_DIMS(3, COLUMNS / 2, ROWS / 2));
    computed(wk_unfold(wk_detach(wk_cast(view, WK_F32)), 1, 4, 2));
    EXPECT_EQUAL(work_since(device, start).kernels, 0);
    EXPECT_EQUAL(work_since(device, start).peak, 0);
}

TEST(a_product_takes_its_bias_and_transposed_operand_with_it) {
    needs_fusion(device);
    wk_tensor *x = matrix(device), *bias = sample(device, WK_F32, WK_DIMS(ROWS), -1, 1, 1);
    wk_device_stats start = start_counting(device);
    computed(wk_linear(x, x, bias));
    EXPECT_EQUAL(work_since(device, start).kernels, 1);
    EXPECT_AT_MOST(work_since(device, start).peak, BYTES / 2);
}

TEST(a_buffer_with_no_other_user_is_overwritten) {
    needs_fusion(device);
    wk_tensor *x = matrix(device), *y = gelu_by_hand(x);
    wk_scope scope = wk_scope_begin();
    wk_tensor *z = wk_scope_return(scope, gelu_by_hand(matrix(device)));
    wk_device_stats start = start_counting(device);
    computed(z);
    EXPECT_AT_MOST(work_since(device, start).peak, SLACK);
    EXPECT_SAME(y, z);
    EXPECT_SAME(x, matrix(device));
}

TEST(intermediates_are_freed_at_their_last_use) {
    if (is_eager()) skip_test("WK_EAGER stores every value that has a handle");
    wk_tensor *y = matrix(device);
    wk_device_stats start = start_counting(device);
    wk_scope scope = wk_scope_begin();
    for (int i = 0; i < 20; i++) y = wk_cummax(wk_neg(y), i % 2);
    computed(wk_scope_return(scope, y));
    EXPECT_AT_MOST(work_since(device, start).peak, 3 * BYTES + SLACK);
}

/* Recomputing each value from the start would take 500 million steps. */
TEST(reading_every_value_of_a_chain_is_not_quadratic) {
    wk_tensor *x = LIT("0");
    for (int i = 1; i <= 30000; i++) {
        x = wk_add(x, wk_int(1));
        REQUIRE(wk_item(wk_neg(x)) == -i);
    }
}

TEST(a_value_used_twice_at_each_level_is_not_exponential) {
    wk_tensor *x = wk_require_grad(LIT("[1, 3]")), *y = x;
    for (int level = 0; level < 200; level++) y = wk_mul(wk_add(y, y), wk_num(0.5));
    EXPECT_PRINTS(y, "[1, 3]");
    EXPECT_PRINTS(gradient_of(y, x), "[1, 1]");
}

TEST(a_kernel_may_have_any_number_of_operands_and_results) {
    enum { MANY = 300 };
    wk_tensor *sums[MANY], *sum = LIT("[0, 0]");
    for (int i = 0; i < MANY; i++) sums[i] = sum = wk_add(sum, wk_mul(LIT("[1, 2]"), wk_num(i)));
    EXPECT_OK(wk_eval((wk_tensors){MANY, sums}));
    for (int i = 0; i < MANY; i++) EXPECT_EQUAL(wk_item(wk_sum(sums[i])), 3 * i * (i + 1) / 2);
    EXPECT_TYPE(computed(wk_stack((wk_tensors){MANY, sums}, 0)), "f32[300, 2]");
}

TEST(the_backlog_is_bounded_in_nodes) {
    wk_tensor *x = LIT("[0]");
    wk_device_stats start = start_counting(device);
    for (int i = 0; i < 100000; i++) {
        wk_tensor *next = wk_add(x, wk_int(1));
        wk_free(x);
        x = next;
    }
    EXPECT(work_since(device, start).kernels > 0);
    EXPECT_PRINTS(x, "[100000]");
}

SLOW_TEST(many_small_results_do_not_pin_what_they_come_from) {
    enum { FLOATS = 4 << 20, BATCHES = 64 };
    wk_tensor *losses[BATCHES];
    void *batch = scratch(FLOATS * sizeof(float));
    wk_device_stats start = start_counting(device);
    for (int i = 0; i < BATCHES; i++) {
        wk_scope scope = wk_scope_begin();
        losses[i] =
            wk_scope_return(scope, wk_mean(wk_square(wk_from_data(batch, WK_DIMS(FLOATS), WK_F32, device))));
    }
    EXPECT_PRINTS(wk_sum(wk_stack((wk_tensors){BATCHES, losses}, 0)), "0");
    EXPECT_AT_MOST(work_since(device, start).peak, FLOATS * sizeof(float) * BATCHES / 2);
}

SLOW_TEST(the_backlog_is_bounded_in_the_bytes_that_it_pins) {
    enum { FLOATS = 4 << 20, BATCHES = 128 };
    wk_tensor *total = LIT("0");
    void *batch = scratch(FLOATS * sizeof(float));
    wk_device_stats start = start_counting(device);
    for (int i = 0; i < BATCHES; i++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *earlier = total, *sum = wk_sum(wk_from_data(batch, WK_DIMS(FLOATS), WK_F32, device));
        total = wk_scope_return(scope, wk_add(earlier, sum));
        wk_free(earlier);
    }
    EXPECT_PRINTS(total, "0");
    EXPECT_AT_MOST(work_since(device, start).peak, FLOATS * sizeof(float) * BATCHES / 3);
}
