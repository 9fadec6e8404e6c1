/* Whole pieces of code give the same results as graphs, from files too, as they do when run directly. */
#include "support/quantized.h"

static wk_graph *through_a_file(wk_graph *graph) {
    EXPECT_OK(wk_graph_save(temp_path("graph"), graph));
    wk_graph_free(graph);
    return wk_graph_load(temp_path("graph"));
}

/* ---- Layers ---- */

enum { LAYER_COUNT = 14 };

/* `x` is [2, 4, 4, 4]. */
static wk_tensor *layer(int which, wk_tensor *x) {
    wk_device *on = wk_device_of(x);
    wk_tensor *row = wk_index(x, "0, 0, 0"), *filters = wk_index(x, ":, :, :3, :3");
    wk_tensor *positions = wk_random_permutation(4, on);
    switch (which) {
    case 0: return wk_layer_norm(x, row, row, 1e-5);
    case 1: return wk_rms_norm(x, row, 1e-5);
    case 2: return wk_group_norm(x, 2, row, wk_none(), 1e-5);
    case 3: return wk_batch_norm(x, wk_none(), wk_none(), row, row, true, 0.1, 1e-5);
    case 4: return wk_attention(x, x, x, wk_none(), (wk_attention_options){.causal = true, .dropout = 0.25});
    case 5: return wk_attention(x, x, x, wk_index(x, "0, 0"), (wk_attention_options){.softcap = 2});
    case 6: return wk_rope(x, positions, wk_detach(wk_narrow(row, 0, 0, 2)), false);
    case 7: return wk_conv(x, filters, wk_narrow(row, 0, 0, 2), (wk_conv_options){.padding = WK_DIMS(1)});
    case 8: return wk_conv_transpose(wk_index(x, ":, :2"), filters, row, (wk_conv_options){0});
    case 9:
        return wk_max_pool(wk_avg_pool(x, WK_DIMS(2), (wk_pool_options){0}), WK_DIMS(2),
                           (wk_pool_options){0});
    case 10: return wk_adaptive_avg_pool(wk_interpolate(x, WK_DIMS(5, 7), WK_BICUBIC, false), WK_DIMS(3, 2));
    case 11: return wk_cross_entropy(x, wk_random_categorical(wk_detach(x)));
    case 12: return wk_linear(x, quantized(wk_index(x, "1, 1"), "q4s:4"), row);
    default: return wk_mul(wk_log_softmax(x, 1), wk_random_normal(WK_DIMS(4), 0, 1, WK_F32, on));
    }
}

static void with_gradient(int which, wk_tensor *x, wk_tensor **results) {
    x = wk_require_grad(x);
    results[0] = layer(which, x);
    results[1] = gradient_of(wk_square(results[0]), x);
}

TEST(every_layer_and_its_gradient_can_be_replayed) {
    wk_tensor *x = sample(device, WK_F32, WK_DIMS(2, 4, 4, 4), -1, 1, 1), *got[2], *want[2];
    for (int which = 0; which < LAYER_COUNT; which++) {
        describe_case("layer %d", which);
        wk_device *capture = wk_capture_begin();
        wk_tensor *input = wk_to(wk_zeros_like(x), capture);
        with_gradient(which, input, got);
        wk_graph *graph =
            through_a_file(wk_capture_end(capture, WK_TENSORS(input), WK_NO_TENSORS, (wk_tensors){2, got}));
        wk_random_state stream = wk_random_save();
        EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(x), WK_NO_TENSORS, got, 2));
        wk_graph_free(graph);
        wk_random_restore(stream);
        with_gradient(which, x, want);
        for (int i = 0; i < 2; i++) EXPECT_CLOSE(got[i], want[i], 1e-5);
    }
}

/* ---- Sets ---- */

enum { STATES = 3, SEEN = 2, MOST_SETS = 6 };

static int below(uint64_t *random, int limit) { return (int)(next_random(random) % (uint64_t)limit); }

static wk_tensor *any_view(wk_tensor *const *pool, int count, uint64_t *random) {
    wk_tensor *t = pool[below(random, count)];
    switch (below(random, 6)) {
    case 0: return wk_transpose(t);
    case 1: return wk_flip(t, WK_DIMS(0));
    default: return wk_detach(t);
    }
}

static void set_at_random(wk_tensor *target, wk_tensor *a, wk_tensor *b, wk_tensor *rows, uint64_t *random) {
    switch (below(random, 8)) {
    case 0: EXPECT_OK(wk_set(target, a)); break;
    case 1: EXPECT_OK(wk_set(target, wk_add(a, b))); break;
    case 2: EXPECT_OK(wk_set(target, wk_sub(target, wk_max_dim(a, 1)))); break;
    case 3: EXPECT_OK(wk_set(target, wk_matmul(a, b))); break;
    case 4: EXPECT_OK(wk_set(target, wk_index_assign(a, wk_index(b, "1:"), ":-1"))); break;
    case 5: EXPECT_OK(wk_set(target, wk_index_assign(target, wk_index(a, "0"), "1"))); break;
    case 6: EXPECT_OK(wk_set(target, wk_select(a, 0, rows))); break;
    default: EXPECT_OK(wk_set_select(target, 0, rows, a, WK_UPDATE_ADD));
    }
}

/* `given` is the state and then an input, all of one square shape. `seen` gets values from along the way. */
static void shuffle_state(uint64_t random, wk_tensor *const *given, wk_tensor *rows, wk_tensor **seen) {
    wk_tensor *pool[STATES + 1 + MOST_SETS];
    int count = 0;
    for (; count <= STATES; count++) pool[count] = given[count];
    for (int sets = 1 + below(&random, MOST_SETS); sets > 0; sets--) {
        wk_tensor *target = given[below(&random, STATES)], *a = any_view(pool, count, &random);
        wk_tensor *b = any_view(pool, count, &random);
        pool[count++] = wk_detach(target);
        set_at_random(target, a, b, rows, &random);
    }
    for (int i = 0; i < SEEN; i++) seen[i] = any_view(pool, count, &random);
}

static void expect_the_same_sets(uint64_t seed, wk_device *device) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *rows = LIT("i32[2, 0, 2]"), *captured_rows = wk_to(rows, capture);
    wk_tensor *captured[STATES + 1], *direct[STATES + 1], *replayed[STATES + 1], *got[SEEN], *want[SEEN];
    for (int i = 0; i <= STATES; i++) {
        direct[i] = sample(device, WK_I32, WK_DIMS(3, 3), -9, 9, seed + (uint64_t)i);
        replayed[i] = wk_detach(direct[i]);
        captured[i] = wk_to(direct[i], capture);
    }
    shuffle_state(seed, captured, captured_rows, got);
    wk_graph *graph = wk_capture_end(capture, WK_TENSORS(captured[STATES], captured_rows),
                                     (wk_tensors){STATES, captured}, (wk_tensors){SEEN, got});
    if (seed % 2) graph = through_a_file(graph);
    for (int run = 0; run < 3; run++) {
        wk_scope scope = wk_scope_begin(); /* so that the next run finds the state unshared */
        EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(replayed[STATES], rows),
                               (wk_tensors){STATES, replayed}, got, SEEN));
        shuffle_state(seed, direct, rows, want);
        for (int i = 0; i < SEEN; i++) EXPECT_SAME(got[i], want[i]);
        for (int i = 0; i < STATES; i++) EXPECT_SAME(replayed[i], direct[i]);
        wk_scope_end(scope);
    }
    wk_graph_free(graph);
}

TEST(any_mix_of_sets_leaves_the_state_as_the_direct_code_does) {
    uint64_t count = device_is(device, "cpu") ? 200 : 20; /* a GPU compiles kernels for each */
    for (uint64_t seed = 0; seed < count; seed++) {
        describe_case("seed %d", (int)seed);
        wk_scope scope = wk_scope_begin();
        expect_the_same_sets(seed, device);
        wk_scope_end(scope);
    }
}
