#include "support/test.h"

static const double rate = 0.1, decay = 0.05, momentum = 0.8, beta1 = 0.9, beta2 = 0.99, epsilon = 1e-3;

typedef struct {
    wk_dict *params;
    wk_optim *optim;
    wk_tensor *w, *b;
} training;

static training start_training(wk_device *device, bool adamw) {
    training t = {.params = wk_dict_new()};
    t.w = wk_dict_put(t.params, "w", wk_require_grad(LIT("[1.5]")));
    t.b = wk_dict_put(t.params, "b", wk_require_grad(LIT("[[-2, 3]]")));
    t.optim = adamw ? wk_adamw(t.params, beta1, beta2, epsilon) : wk_sgd(t.params, momentum);
    return t;
}

static void end_training(training t) {
    wk_optim_free(t.optim);
    wk_dict_free(t.params);
}

/* The gradient for `w` is 2w. */
static wk_dict *gradients_of(training t) {
    return wk_dict_grad(wk_add(wk_sum(wk_square(t.w)), wk_sum(wk_square(t.b))), t.params, 0);
}

static void train(training t, int steps) {
    for (int i = 0; i < steps; i++) {
        wk_scope scope = wk_scope_begin();
        wk_dict *gradients = gradients_of(t);
        EXPECT_OK(wk_optim_step(t.optim, gradients, rate, decay));
        wk_dict_free(gradients);
        wk_scope_end(scope);
    }
}

TEST(sgd_follows_pytorchs_formula) {
    training t = start_training(device, false);
    double w = 1.5, velocity = 0;
    for (int step = 1; step <= 5; step++) {
        velocity = momentum * velocity + 2 * w + decay * w;
        w -= rate * velocity;
        train(t, 1);
        EXPECT_NEAR(wk_item(t.w), w, 1e-6);
    }
    end_training(t);
}

TEST(adamw_follows_pytorchs_formula) {
    training t = start_training(device, true);
    double w = 1.5, mean = 0, square = 0;
    for (int step = 1; step <= 5; step++) {
        mean = beta1 * mean + (1 - beta1) * 2 * w;
        square = beta2 * square + (1 - beta2) * 4 * w * w;
        w -= rate *
             (decay * w + mean / (1 - pow(beta1, step)) / (sqrt(square / (1 - pow(beta2, step))) + epsilon));
        train(t, 1);
        EXPECT_NEAR(wk_item(t.w), w, 1e-5);
    }
    end_training(t);
}

TEST(training_resumes_from_saved_state) {
    for (int adamw = 0; adamw < 2; adamw++) {
        training first = start_training(device, adamw), resumed = start_training(device, adamw);
        train(first, 3);
        EXPECT_OK(wk_dict_merge(resumed.params, first.params));
        EXPECT_OK(wk_optim_restore(resumed.optim, wk_optim_state(first.optim)));
        train(first, 2);
        train(resumed, 2);
        EXPECT_SAME(resumed.b, first.b);
        end_training(first);
        end_training(resumed);
    }
}

TEST(each_group_of_parameters_counts_its_own_steps) {
    training whole = start_training(device, true), grouped = start_training(device, true);
    train(whole, 2);
    for (int call = 0; call < 4; call++) {
        wk_dict *gradients = gradients_of(grouped);
        wk_dict_remove(gradients, call < 2 ? "w" : "b");
        EXPECT_OK(wk_optim_step(grouped.optim, gradients, rate, decay));
        wk_dict_free(gradients);
    }
    EXPECT_SAME(grouped.w, whole.w);
    EXPECT_SAME(grouped.b, whole.b);
    end_training(whole);
    end_training(grouped);
}

TEST(a_failed_step_keeps_parameters_and_state) {
    training failing = start_training(device, true), sound = start_training(device, true);
    const struct {
        const char *name;
        wk_tensor *gradient;
        wk_status status;
        const char *message;
    } cases[] = {
        {"b", wk_select(LIT("[1]"), 0, LIT("i32[[0, 4]]")), WK_ERR_INDEX, "select: |4"},
        {"b", LIT("[[1, 2], [3, 4]]"), WK_ERR_SHAPE, "optim_step: |b|[2, 2]"},
        {"stranger", LIT("[1]"), WK_ERR_ARGUMENT, "optim_step: |stranger"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        wk_dict *gradients = gradients_of(failing);
        wk_dict_put(gradients, cases[i].name, cases[i].gradient);
        EXPECT_STATUS(wk_optim_step(failing.optim, gradients, rate, decay), cases[i].status,
                      cases[i].message);
        wk_dict_free(gradients);
        train(failing, 1);
        train(sound, 1);
        EXPECT_SAME(failing.w, sound.w);
    }
    EXPECT_REFUSED(wk_adamw(sound.params, 1, beta2, epsilon), WK_ERR_ARGUMENT, "adamw: ");
    EXPECT_REFUSED(wk_sgd(NULL, 0), WK_ERR_ARGUMENT, "NULL");
    end_training(failing);
    end_training(sound);
}

TEST(training_takes_no_more_memory_as_it_goes_on) {
    training t = start_training(device, true);
    train(t, 2);
    size_t early = in_use(device);
    train(t, 200);
    EXPECT_EQUAL(in_use(device), early);
    EXPECT_ABOUT(t.b, "[[0, 0]]", 0.01);
    end_training(t);
}

/* Computed tensors of 64 KiB, named "a", "b" and so on, that nothing else holds. */
static wk_dict *large_tensors(wk_device *device, int count, uint64_t seed) {
    wk_dict *dict = wk_dict_new();
    wk_scope scope = wk_scope_begin();
    for (int i = 0; i < count; i++)
        wk_dict_put(dict, (char[]){(char)('a' + i), '\0'},
                    sample(device, WK_F32, WK_DIMS(128, 128), -1, 1, seed + (uint64_t)i));
    wk_scope_end(scope);
    return dict;
}

TEST(a_step_updates_each_parameter_in_place_in_one_kernel) {
    needs_fusion(device);
    enum { PARAMETERS = 6 };
    for (int i = 0; i < 4; i++) {
        int adamw = i % 2, updated = i < 2 ? PARAMETERS : PARAMETERS / 2;
        describe_case("%s for %d parameters", adamw ? "AdamW" : "SGD", updated);
        wk_dict *params = large_tensors(device, PARAMETERS, 0),
                *gradients = large_tensors(device, updated, 10);
        wk_optim *optim = adamw ? wk_adamw(params, beta1, beta2, epsilon) : wk_sgd(params, momentum);
        EXPECT_OK(wk_optim_step(optim, params, rate, decay));
        wk_device_stats start = start_counting(device);
        EXPECT_OK(wk_optim_step(optim, gradients, rate, decay));
        EXPECT_EQUAL(work_since(device, start).kernels, updated + adamw); /* one counts the steps of all */
        EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(wk_dict_at(params, 0)) / 8);
        wk_optim_free(optim);
        wk_dict_free(params);
        wk_dict_free(gradients);
    }
}

TEST(clipping_costs_no_pass_beyond_the_norms) {
    needs_fusion(device);
    wk_dict *gradients = large_tensors(device, 3, 0);
    wk_device_stats start = start_counting(device);
    EXPECT_OK(wk_clip_grad_norm(gradients, 1, NULL));
    EXPECT_EQUAL(work_since(device, start).kernels, 0);
    wk_tensor *squares = wk_num(0);
    for (int i = 0; i < 3; i++) squares = wk_add(squares, wk_sum(wk_square(wk_dict_at(gradients, i))));
    EXPECT_NEAR(wk_item(squares), 1, 1e-5);
    EXPECT_AT_MOST(work_since(device, start).peak, wk_nbytes(wk_dict_at(gradients, 0)) / 8);
    wk_dict_free(gradients);
}

TEST(a_parameter_that_joins_later_counts_its_steps_from_zero) {
    training late = start_training(device, true), whole = start_training(device, true);
    wk_optim_free(late.optim);
    wk_dict_put(late.params, "b", wk_detach(late.b));
    late.optim = wk_adamw(late.params, beta1, beta2, epsilon);
    train(late, 3);
    wk_dict_put(late.params, "b", wk_require_grad(late.b));
    train(late, 2);
    EXPECT_PRINTS(wk_dict_get(wk_optim_state(late.optim), "step"), "i32[2, 5]");
    train(whole, 2);
    EXPECT_SAME(late.b, whole.b);
    train(whole, 3);
    EXPECT_SAME(late.w, whole.w);
    end_training(late);
    end_training(whole);
}

TEST(parameters_may_lie_on_several_devices) {
    training together = start_training(device, true), apart = start_training(device, true);
    wk_device *other = wk_device_get(device_is(device, "cpu") ? "reference" : "cpu");
    wk_optim_free(apart.optim);
    wk_dict_put(apart.params, "b", wk_require_grad(wk_to(apart.b, other)));
    apart.optim = wk_adamw(apart.params, beta1, beta2, epsilon);
    for (int i = 0; i < 4; i++) {
        training t = i % 2 ? apart : together;
        wk_dict *gradients = wk_dict_new();
        wk_dict_put(gradients, "w", t.w);
        wk_dict_put(gradients, "b", t.b);
        EXPECT_OK(wk_clip_grad_norm(gradients, 1, NULL));
        EXPECT_OK(wk_optim_step(t.optim, gradients, rate, decay));
        wk_dict_free(gradients);
    }
    EXPECT(wk_device_of(apart.b) == other);
    EXPECT_CLOSE(apart.b, together.b, 1e-6);
    end_training(together);
    end_training(apart);
}

TEST(a_state_is_restored_by_its_names_or_not_at_all) {
    training t = start_training(device, true);
    train(t, 1);
    wk_dict *saved = wk_dict_new(), *state = wk_optim_state(t.optim);
    wk_dict_put(saved, "w.exp_avg", LIT("[4]"));
    EXPECT_STATUS(wk_optim_restore(t.optim, saved), WK_ERR_ARGUMENT, "optim_restore: |step");
    wk_dict_put(saved, "step", LIT("i32[7, 7]"));
    EXPECT_STATUS(wk_optim_restore(t.optim, saved), WK_ERR_SHAPE, "step|i32[2]");
    wk_dict_put(saved, "step", LIT("i32[7]"));
    wk_dict_put(saved, "w.momentum_buffer", LIT("[4]"));
    EXPECT_STATUS(wk_optim_restore(t.optim, saved), WK_ERR_ARGUMENT, "w.momentum_buffer");
    EXPECT_PRINTS(wk_dict_get(state, "step"), "i32[1, 1]");

    wk_dict_remove(saved, "w.momentum_buffer");
    EXPECT_OK(wk_optim_restore(t.optim, saved));
    EXPECT_PRINTS(wk_dict_get(state, "step"), "i32[0, 7]");
    EXPECT_PRINTS(wk_dict_get(state, "w.exp_avg"), "[4]");
    EXPECT_PRINTS(wk_dict_get(state, "b.exp_avg"), "[[0, 0]]");
    wk_dict_free(saved);
    end_training(t);
}

TEST(clipping_scales_all_gradients_by_their_joint_norm) {
    wk_dict *gradients = wk_dict_new();
    wk_tensor *a = wk_dict_put(gradients, "a", LIT("[3, 0]")), *b = wk_dict_put(gradients, "b", LIT("-4"));
    double norm = 0;
    EXPECT_OK(wk_clip_grad_norm(gradients, 10, NULL));
    EXPECT_PRINTS(a, "[3, 0]");
    EXPECT_OK(wk_clip_grad_norm(gradients, 1, &norm));
    EXPECT_NEAR(norm, 5, 1e-6);
    EXPECT_ABOUT(a, "[0.6, 0]", 1e-6);
    EXPECT_ABOUT(b, "-0.8", 1e-6);
    wk_dict_free(gradients);
}
