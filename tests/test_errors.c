#include "programs/program.h"

TEST(a_message_names_the_operation_and_the_values_at_fault) {
    wk_tensor *m = wk_zeros(WK_DIMS(2, 3), WK_F32, device), *v = LIT("[1, 2]"), *ints = LIT("i32[0, 1]");
    EXPECT_PRINTS(wk_matmul(m, wk_zeros(WK_DIMS(4, 5), WK_F32, device)),
                  "error: matmul: inner sizes differ: f32[2, 3] x f32[4, 5]");
    EXPECT_REFUSED(wk_add(v, m), WK_ERR_SHAPE, "add: |[2]|[2, 3]");
    EXPECT_REFUSED(wk_clamp(m, v, wk_int(1)), WK_ERR_SHAPE, "clamp: |[2]|[2, 3]");
    EXPECT_REFUSED(wk_reshape(m, WK_DIMS(4, -1)), WK_ERR_SHAPE, "reshape: |[2, 3]|[4, -1]");
    EXPECT_REFUSED(wk_reshape(m, WK_DIMS(-1, -1)), WK_ERR_SHAPE, "reshape: ");
    EXPECT_REFUSED(wk_expand(m, WK_DIMS(4, 3)), WK_ERR_SHAPE, "expand: |[2, 3]|[4, 3]");
    EXPECT_REFUSED(wk_permute(m, WK_DIMS(1, 1)), WK_ERR_SHAPE, "permute: |1");
    EXPECT_REFUSED(wk_softmax(m, -3), WK_ERR_SHAPE, "softmax: |-3");
    EXPECT_REFUSED(wk_cat(WK_TENSORS(m, wk_transpose(m)), 0), WK_ERR_SHAPE, "cat: |[2, 3]|[3, 2]");
    EXPECT_REFUSED(wk_linear(m, wk_transpose(m), wk_none()), WK_ERR_SHAPE, "linear: |[2, 3]");
    EXPECT_REFUSED(wk_bitwise_and(v, v), WK_ERR_DTYPE, "bitwise_and: |f32");
    EXPECT_REFUSED(wk_select(m, 0, v), WK_ERR_DTYPE, "select: |f32");
    EXPECT_REFUSED(wk_where(v, v, v), WK_ERR_DTYPE, "where: |f32");
    EXPECT_REFUSED(wk_require_grad(ints), WK_ERR_DTYPE, "require_grad: |i32");
    EXPECT_REFUSED(wk_cast(v, (wk_dtype)99), WK_ERR_DTYPE, "cast: ");
    EXPECT_REFUSED(wk_index(m, "0, 7"), WK_ERR_INDEX, "index: |7|3");
    EXPECT_REFUSED(wk_slice(v, WK_RANGES({-3, 2, 1})), WK_ERR_INDEX, "slice: |-3|2");
    EXPECT_REFUSED(wk_slice(v, WK_RANGES({0, 2, 0})), WK_ERR_ARGUMENT, "slice: |step");
    EXPECT_REFUSED(wk_dropout(v, 1.5), WK_ERR_ARGUMENT, "dropout: |1.5");
    EXPECT_REFUSED(wk_add(v, wk_none()), WK_ERR_ARGUMENT, "add: |wk_none");
}

TEST(operands_on_two_devices_are_refused_by_name) {
    wk_device *other = wk_device_get(device_is(device, "cpu") ? "reference" : "cpu");
    wk_tensor *here = LIT("[1, 2]"), *there = literal(other, "[3, 4]");
    char both[64];
    snprintf(both, sizeof both, "%s|%s", wk_device_name(device), wk_device_name(other));
    EXPECT_REFUSED(wk_add(here, there), WK_ERR_DEVICE, both);
    EXPECT_REFUSED(wk_matmul(here, there), WK_ERR_DEVICE, both);
    EXPECT_REFUSED(wk_cat(WK_TENSORS(here, there), 0), WK_ERR_DEVICE, both);
    EXPECT_REFUSED(wk_select(here, 0, literal(other, "i32[0]")), WK_ERR_DEVICE, both);
    EXPECT_PRINTS(wk_index_assign(here, literal(other, "i32(7)"), ":"), "[7, 7]");
}

TEST(the_first_error_of_an_expression_stays) {
    wk_tensor *x = LIT("[1, 2]");
    EXPECT(!wk_sum(wk_cat(WK_TENSORS(x, wk_exp(wk_squeeze(x, 5))), 0)));
    EXPECT(isnan(wk_item(NULL)));
    EXPECT(wk_neg(x));
    EXPECT_STATUS(wk_eval(WK_TENSORS(NULL)), WK_ERR_SHAPE, "squeeze: ");
    EXPECT_TEXT(wk_error(), "");
    EXPECT_EQUAL(wk_error_status(), WK_OK);

    EXPECT(!wk_squeeze(x, 5));
    EXPECT_REFUSED(wk_bitwise_not(x), WK_ERR_DTYPE, "bitwise_not: ");
}

/* Calls `check` with the first step of that operation in a drawn program, and the values before it. */
static void for_each_operation(wk_device *device,
                               void (*check)(step *s, wk_tensor **values, wk_device *device)) {
    program *p = scratch(sizeof *p);
    for (int seed = 0; seed < operation_count; seed++) {
        describe_case("%s", operations[seed].name);
        wk_scope scope = wk_scope_begin();
        wk_tensor *values[MOST_STEPS];
        if (draw_program(p, (uint64_t)seed, SMALL, device)) {
            int i = 0;
            for (; p->steps[i].op != &operations[seed]; i++)
                values[i] = run_step(&p->steps[i], values, device);
            check(&p->steps[i], values, device);
        }
        wk_scope_end(scope);
        free_program(p);
    }
}

static void pass_null_for_each_input(step *s, wk_tensor **values, wk_device *device) {
    for (int i = 0; i < s->input_count; i++) {
        wk_tensor *input = values[s->inputs[i]];
        values[s->inputs[i]] = NULL;
        wk_error_clear();
        EXPECT_THAT(!run_step(s, values, device) && *wk_error(), "input %d may be NULL", i);
        wk_device_get("missing");
        EXPECT_REFUSED(run_step(s, values, device), WK_ERR_DEVICE, "missing");
        values[s->inputs[i]] = input;
    }
}

TEST(every_operation_fails_on_null_and_keeps_the_message) {
    for_each_operation(device, pass_null_for_each_input);
}

/* Whatever is accepted must be readable, if it is small enough to read. */
static void expect_result_or_message(const step *s, wk_tensor **values, wk_device *device) {
    wk_error_clear();
    wk_tensor *result = run_step(s, values, device);
    if (!result) EXPECT(*wk_error());
    else if (wk_numel(result) < 100000) {
        host_array read = host_read(result);
        EXPECT(read.data || *wk_error());
        host_free(read);
    }
    wk_free(result);
}

static void pass_extreme_arguments(step *s, wk_tensor **values, wk_device *device) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, INT32_MIN, -17, -1, 0,
                                       17,        INT32_MAX,     INT64_MAX};
    wk_device_set_limit(device, in_use(device) + (8 << 20));
    for (size_t i = 0; i < COUNT(extremes); i++) {
        step changed[] = {*s, *s, *s, *s, *s, *s, *s, *s, *s};
        changed[0].dim = (int)extremes[i];
        changed[1].n = extremes[i];
        changed[2].m = extremes[i];
        changed[3].dims.at[0] = extremes[i];
        changed[4].dims.at[1] = extremes[i];
        changed[5].dims.count = (int)extremes[i];
        changed[6].ranges[0].start = extremes[i];
        changed[7].ranges[0].stop = extremes[i];
        changed[8].ranges[0].step = extremes[i];
        for (size_t j = 0; j < COUNT(changed) && s->op->draw; j++)
            expect_result_or_message(&changed[j], values, device);
    }
    wk_device_set_limit(device, SIZE_MAX);
}

TEST(no_argument_makes_an_operation_crash) { for_each_operation(device, pass_extreme_arguments); }

static void pass_unfit_tensors(step *s, wk_tensor **values, wk_device *device) {
    wk_tensor *unfit[] = {wk_none(),
                          wk_int(1),
                          wk_num(0.5),
                          LIT("T"),
                          LIT("[]"),
                          LIT("i32(empty 0, 3)"),
                          LIT("i32[[-1, 99]]"),
                          LIT("[[[[[[[[[[[[[[[[1, 2]]]]]]]]]]]]]]]]")};
    for (int i = 0; i < s->input_count; i++) {
        wk_tensor *input = values[s->inputs[i]];
        for (size_t j = 0; j < COUNT(unfit); j++) {
            describe_case("%s with unfit tensor %zu as input %d", s->op->name, j, i);
            values[s->inputs[i]] = unfit[j];
            expect_result_or_message(s, values, device);
        }
        values[s->inputs[i]] = input;
    }
}

TEST(no_tensor_makes_an_operation_crash) { for_each_operation(device, pass_unfit_tensors); }

TEST(properties_of_null_are_values_that_every_call_rejects) {
    EXPECT_EQUAL(wk_dtype_of(NULL), WK_DTYPE_NONE);
    EXPECT_EQUAL(wk_kind_of(NULL), WK_KIND_NONE);
    EXPECT(!wk_device_of(NULL) && !wk_requires_grad(NULL) && !wk_data(NULL) && !wk_keep(NULL));
    EXPECT(wk_rank(NULL) < 0 && wk_numel(NULL) < 0);
    wk_tensor *x = LIT("[1]");
    EXPECT(!wk_zeros(wk_shape_of(NULL), WK_F32, device));
    EXPECT(!wk_reshape(x, WK_DIMS(wk_size(NULL, 0))));
    EXPECT(!wk_reshape(x, WK_DIMS(wk_numel(NULL))));
    EXPECT(!wk_expect(x, WK_KIND_FLOAT, WK_DIMS(wk_size(NULL, 0))));
    EXPECT(!wk_expect(x, wk_kind_of(NULL), WK_DIMS(1)));
    EXPECT(!wk_sum_dim(x, wk_rank(NULL)));
}

TEST(a_failed_call_fills_its_outputs_with_null) {
    wk_tensor *x = LIT("[1, 2]"), *outputs[] = {x, x};
    EXPECT_STATUS(wk_split(x, 0, (int64_t[]){1, 2}, 2, outputs), WK_ERR_SHAPE, "split: ");
    EXPECT(!outputs[0] && !outputs[1]);
    outputs[0] = outputs[1] = x;
    EXPECT_STATUS(wk_grad(wk_sum(x), WK_TENSORS(x, x), outputs), WK_ERR_ARGUMENT, "grad: ");
    EXPECT(!outputs[0] && !outputs[1]);
    wk_indexed both = wk_topk_with_indices(x, 0, 3);
    EXPECT(!both.values && !both.indices && strstr(wk_error(), "topk_with_indices: "));
}

TEST(shapes_past_the_limits_are_refused) {
    const int64_t big = (int64_t)1 << 32;
    EXPECT_REFUSED(wk_zeros(WK_DIMS(big, big), WK_F32, device), WK_ERR_SHAPE, "zeros: |4294967296");
    EXPECT_REFUSED(wk_zeros(WK_DIMS(2, -3), WK_F32, device), WK_ERR_SHAPE, "zeros: |-3");
    wk_tensor *tall = wk_expand(LIT("1"), WK_DIMS(big, 1));
    EXPECT_REFUSED(wk_add(tall, wk_transpose(tall)), WK_ERR_SHAPE, "add: ");
    EXPECT_REFUSED(wk_matmul(tall, wk_transpose(tall)), WK_ERR_SHAPE, "matmul: ");
    EXPECT_REFUSED(wk_repeat_dim(tall, 0, big), WK_ERR_SHAPE, "repeat_dim: ");
    wk_tensor *deepest = LIT("[[[[[[[[[[[[[[[[1, 2]]]]]]]]]]]]]]]]");
    EXPECT_REFUSED(wk_unsqueeze(deepest, 0), WK_ERR_SHAPE, "unsqueeze: |16");
    EXPECT_REFUSED(wk_stack(WK_TENSORS(deepest), 0), WK_ERR_SHAPE, "stack: |16");
}

TEST(a_data_error_fails_every_read_that_depends_on_it) {
    wk_tensor *x = wk_require_grad(LIT("[1, 2, 3]")), *bad = wk_select(x, 0, LIT("i32[0, 7]"));
    wk_tensor *before_the_read = wk_exp(bad);
    for (int again = 0; again < 2; again++) EXPECT_UNREADABLE(bad, WK_ERR_INDEX, "select: |7|3");
    wk_tensor *dependents[] = {before_the_read,
                               wk_mul(bad, wk_int(0)),
                               wk_index(bad, "0"),
                               wk_matmul(bad, bad),
                               wk_sort(bad, 0, false),
                               wk_cat(WK_TENSORS(x, bad), 0),
                               gradient_of(bad, x),
                               wk_to(bad, wk_device_get("reference")),
                               wk_to(bad, wk_device_get("cpu"))};
    for (size_t i = 0; i < COUNT(dependents); i++) {
        describe_case("dependent %zu", i);
        EXPECT_UNREADABLE(dependents[i], WK_ERR_INDEX, "select: |7|3");
    }
    EXPECT_REFUSED(wk_data(bad), WK_ERR_INDEX, "select: ");
    EXPECT_REFUSED(!isnan(wk_item(wk_sum(bad))), WK_ERR_INDEX, "select: ");
    EXPECT_STATUS(wk_eval(WK_TENSORS(bad)), WK_ERR_INDEX, "select: ");
    EXPECT_REFUSED(wk_argwhere(bad), WK_ERR_INDEX, "select: ");
}

TEST(a_data_error_spares_the_values_fused_beside_it) {
    wk_tensor *divisors = wk_sub(LIT("i32[1, 2]"), wk_int(1)),
              *bad = wk_remainder(LIT("i32[5, 5]"), divisors);
    wk_tensor *good = wk_floor_div(divisors, LIT("i32[1, 1]")), *also_bad = wk_trunc_div(good, divisors);
    wk_eval(WK_TENSORS(bad, good, also_bad));
    wk_error_clear();
    EXPECT_PRINTS(good, "i32[0, 1]");
    EXPECT_PRINTS(divisors, "i32[0, 1]");
    EXPECT_UNREADABLE(bad, WK_ERR_ARGUMENT, "remainder: ");
    EXPECT_UNREADABLE(also_bad, WK_ERR_ARGUMENT, "trunc_div: ");
}

TEST(a_data_error_that_is_never_read_is_never_reported) {
    wk_tensor *x = LIT("i32[0]"), *bad = wk_floor_div(x, x);
    for (int i = 0; i < 20000; i++) bad = wk_add(bad, wk_int(1));
    EXPECT_PRINTS(wk_neg(x), "i32[0]");
    EXPECT_OK(wk_sync(device));
    EXPECT_TEXT(wk_error(), "");
    EXPECT_UNREADABLE(bad, WK_ERR_ARGUMENT, "floor_div: ");
}

TEST(each_operation_that_takes_indices_checks_them) {
    wk_tensor *x = LIT("[[1, 2, 3]]"), *at = LIT("i32[[5]]"), *one = wk_int(1);
    EXPECT_UNREADABLE(wk_scatter(x, 1, at, one, WK_UPDATE_MAX), WK_ERR_INDEX, "scatter: |5|3");
    EXPECT_UNREADABLE(wk_select_assign(x, 1, LIT("i32[-1]"), one, WK_UPDATE_ADD), WK_ERR_INDEX,
                      "select_assign: |-1|3");
    EXPECT_UNREADABLE(wk_one_hot(at, 3, WK_F32), WK_ERR_INDEX, "one_hot: |5|3");
    EXPECT_UNREADABLE(wk_cross_entropy(x, LIT("i32[3]")), WK_ERR_INDEX, "cross_entropy: |3");
}

typedef struct {
    int calls;
    wk_status status;
    char message[256];
} heard;

static void listen(wk_status status, const char *message, void *user) {
    heard *log = user;
    log->calls++;
    log->status = status;
    snprintf(log->message, sizeof log->message, "%s", message);
}

static void fail_on_this_thread(int index, void *unused) {
    (void)index, (void)unused;
    EXPECT_TEXT(wk_error(), "");
    wk_device_get("missing");
}

TEST(the_handler_hears_each_recorded_message_once_from_any_thread) {
    static heard log;
    log = (heard){0};
    wk_on_error(listen, &log);
    wk_sum(wk_exp(wk_softmax(LIT("[1]"), 3)));
    EXPECT(log.calls == 1 && log.status == WK_ERR_SHAPE);
    EXPECT_TEXT(log.message, wk_error());

    run_on_threads(1, fail_on_this_thread, NULL);
    EXPECT(log.calls == 2 && log.status == WK_ERR_DEVICE);
    EXPECT_EQUAL(wk_error_status(), WK_ERR_SHAPE);

    wk_on_error(NULL, NULL);
    wk_device_get("missing");
    EXPECT_EQUAL(log.calls, 2);
}

TEST(a_users_text_in_a_message_cannot_steer_a_terminal) {
    EXPECT_REFUSED(wk_device_get("a\x1b[2J\n\xff"), WK_ERR_DEVICE, "a\\x1b[2J\\x0a\\xff");
    char *long_name = memset(scratch(100001), 'x', 100000);
    EXPECT_REFUSED(wk_device_get(long_name), WK_ERR_DEVICE, "xxx");
}

TEST(a_caller_can_record_a_failure_of_its_own) {
    wk_error_set(WK_ERR_IO, "disk %d\n", 2);
    EXPECT_STATUS(wk_error_set(WK_ERR_FORMAT, "outer: %s", wk_error()), WK_ERR_FORMAT, "outer: disk 2\\x0");
    EXPECT_STATUS(wk_error_set(WK_OK, "no status"), WK_ERR_ARGUMENT, "no status");
}
