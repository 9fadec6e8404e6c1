/* Whole training runs of a small network with batch norm and dropout. */
#include "support/test.h"

enum { EXAMPLES = 64, FEATURES = 8, HIDDEN = 32, CLASSES = 4 };

typedef struct {
    wk_dict *net;
    wk_optim *optim;
} training;

static wk_dict *new_network(wk_device *device) {
    wk_dict *net = wk_dict_new();
    wk_dict_put(net, "in", wk_require_grad(sample(device, WK_F32, WK_DIMS(HIDDEN, FEATURES), -1, 1, 1)));
    wk_dict_put(net, "gain", wk_require_grad(wk_ones(WK_DIMS(HIDDEN), WK_F32, device)));
    wk_dict_put(net, "mean", wk_zeros(WK_DIMS(HIDDEN), WK_F32, device));
    wk_dict_put(net, "var", wk_ones(WK_DIMS(HIDDEN), WK_F32, device));
    wk_dict_put(net, "out", wk_require_grad(sample(device, WK_F32, WK_DIMS(CLASSES, HIDDEN), -0.1, 0.1, 2)));
    return net;
}

static training start_training(wk_dict *net) { return (training){net, wk_adamw(net, 0.9, 0.99, 1e-8)}; }

static void end_training(training t) {
    wk_optim_free(t.optim);
    wk_dict_free(t.net);
}

static wk_tensor *batch_at(wk_device *device, wk_dtype dtype, int step) {
    return wk_cast(sample(device, WK_F32, WK_DIMS(EXAMPLES, FEATURES), -1, 1, 10 + (uint64_t)step), dtype);
}

/* It learns which of the first features is the largest, computing in the batch's dtype. Gives the loss. */
static wk_tensor *take_step(training t, wk_tensor *batch, double rate) {
    wk_dtype dtype = wk_dtype_of(batch);
    wk_tensor *x = wk_linear(batch, wk_cast(wk_dict_get(t.net, "in"), dtype), wk_none());
    x = wk_batch_norm(x, wk_dict_get(t.net, "mean"), wk_dict_get(t.net, "var"), wk_dict_get(t.net, "gain"),
                      wk_none(), true, 0.1, 1e-5);
    x = wk_linear(wk_dropout(wk_relu(x), 0.125), wk_cast(wk_dict_get(t.net, "out"), dtype), wk_none());
    EXPECT_EQUAL(wk_dtype_of(x), dtype);
    wk_tensor *loss = wk_mean(wk_cross_entropy(x, wk_argmax(wk_narrow(batch, 1, 0, CLASSES), 1)));
    wk_dict *grads = wk_dict_grad(loss, t.net, 0);
    EXPECT_OK(wk_clip_grad_norm(grads, 0.5, NULL));
    wk_dict *undecayed = wk_dict_new();
    wk_dict_put(undecayed, "gain", wk_dict_get(grads, "gain"));
    wk_dict_remove(grads, "gain");
    EXPECT_OK(wk_optim_step(t.optim, grads, rate, 0.01));
    EXPECT_OK(wk_optim_step(t.optim, undecayed, rate, 0));
    wk_dict_free(undecayed);
    wk_dict_free(grads);
    return wk_detach(loss);
}

static double train(training t, wk_dtype dtype, int first, int end, double rate) {
    double loss = NAN;
    for (int step = first; step < end; step++) {
        wk_scope scope = wk_scope_begin();
        loss = wk_item(take_step(t, batch_at(wk_device_of(wk_dict_at(t.net, 0)), dtype, step), rate));
        wk_scope_end(scope);
    }
    return loss;
}

static void expect_close_dicts(wk_dict *got, wk_dict *want, double tolerance) {
    EXPECT_EQUAL(wk_dict_count(got), wk_dict_count(want));
    for (int i = 0; i < wk_dict_count(want); i++) {
        describe_case("%s", wk_dict_name(want, i));
        EXPECT_CLOSE(wk_dict_get(got, wk_dict_name(want, i)), wk_dict_at(want, i), tolerance);
    }
}

TEST(bf16_compute_with_f32_weights_learns_as_f32_does) {
    needs_dtype(device, WK_BF16);
    double losses[2];
    for (int half = 0; half < 2; half++) {
        wk_seed(1);
        training t = start_training(new_network(device));
        losses[half] = train(t, half ? WK_BF16 : WK_F32, 0, 30, 0.03);
        EXPECT_TYPE(wk_dict_get(t.net, "in"), "f32[32, 8]");
        end_training(t);
    }
    EXPECT(losses[0] < log(CLASSES) / 2);
    EXPECT_NEAR(losses[1], losses[0], 0.05);
}

TEST(f32_weights_keep_steps_that_bf16_would_round_away) {
    needs_dtype(device, WK_BF16);
    training t = start_training(new_network(device));
    wk_tensor *before = wk_detach(wk_dict_get(t.net, "in"));
    train(t, WK_BF16, 0, 1, 1e-5);
    EXPECT_NEAR(wk_item(wk_mean(wk_abs(wk_sub(wk_dict_get(t.net, "in"), before)))), 1e-5, 1e-6);
    end_training(t);
}

TEST(training_resumed_from_files_ends_with_the_same_bits) {
    const char *net_path = temp_path("net.safetensors"), *state_path = temp_path("state.npz");
    wk_seed(1);
    training whole = start_training(new_network(device));
    train(whole, WK_F32, 0, 3, 0.03);
    EXPECT_OK(wk_save(net_path, whole.net));
    EXPECT_OK(wk_save(state_path, wk_optim_state(whole.optim)));
    wk_random_state stream = wk_random_save();
    train(whole, WK_F32, 3, 6, 0.03);

    training resumed = start_training(new_network(device));
    wk_dict *net = wk_load(net_path, device), *state = wk_load(state_path, wk_device_get("cpu"));
    EXPECT_OK(wk_dict_merge(resumed.net, net));
    EXPECT_OK(wk_optim_restore(resumed.optim, state));
    wk_dict_free(net);
    wk_dict_free(state);
    wk_random_restore(stream);
    train(resumed, WK_F32, 3, 6, 0.03);
    expect_close_dicts(resumed.net, whole.net, 0);
    expect_close_dicts(wk_optim_state(resumed.optim), wk_optim_state(whole.optim), 0);
    end_training(whole);
    end_training(resumed);
}

enum { MOST_STATE = 16 };

static wk_tensors state_of(training t, wk_tensor **handles) {
    int count = 0;
    wk_dict *dicts[] = {t.net, wk_optim_state(t.optim)};
    for (size_t i = 0; i < COUNT(dicts); i++)
        for (int j = 0; j < wk_dict_count(dicts[i]); j++) handles[count++] = wk_dict_at(dicts[i], j);
    return (wk_tensors){count, handles};
}

TEST(a_captured_adamw_step_equals_the_direct_one) {
    enum { STEPS = 5 };
    wk_tensor *handles[MOST_STATE];
    training direct = start_training(new_network(device)), replayed = start_training(new_network(device));
    wk_device *capture = wk_capture_begin();
    training captured = start_training(wk_dict_to(replayed.net, capture));
    wk_tensor *batch = wk_to(batch_at(device, WK_F32, 0), capture), *loss = take_step(captured, batch, 0.03);
    wk_graph *graph =
        wk_capture_end(capture, WK_TENSORS(batch), state_of(captured, handles), WK_TENSORS(loss));
    end_training(captured);
    EXPECT_THAT(graph, "%s", wk_error());

    double tolerance = device_is(device, "cuda") ? 1e-5 : 0; /* a GPU's sums depend on what fuses with them */
    for (int step = 0; graph && step < STEPS; step++) {
        wk_random_state stream = wk_random_save();
        batch = batch_at(device, WK_F32, step);
        wk_tensor *direct_loss = take_step(direct, batch, 0.03);
        wk_random_restore(stream);
        EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(batch), state_of(replayed, handles), &loss, 1));
        EXPECT_CLOSE(loss, direct_loss, tolerance);
        expect_close_dicts(replayed.net, direct.net, tolerance);
    }
    expect_close_dicts(wk_optim_state(replayed.optim), wk_optim_state(direct.optim), tolerance);
    EXPECT_PRINTS(wk_dict_get(wk_optim_state(replayed.optim), "step"), "i32[5, 5, 5]");
    wk_graph_free(graph);
    end_training(direct);
    end_training(replayed);
}
