/* A small MLP, run directly and as a graph. The inputs are a batch, then each layer's weight and bias. */
#include "support/support.h"
#include "workload.h"

enum { REPEATS }; /* the setting: passes in one call, since one is too short to time */

static wk_tensor *mlp(wk_tensor *x, wk_tensor *const *parameters) {
    for (wk_tensor *const *layer = parameters; *layer; layer += 2)
        x = wk_linear(layer == parameters ? x : wk_relu(x), layer[0], layer[1]);
    return x;
}

static wk_tensor *run_directly(job *j) {
    wk_tensor *y = mlp(j->in[0], j->in + 1);
    CHECK(wk_eval(WK_TENSORS(y)) == WK_OK);
    return y;
}

static wk_tensor *replay(job *j) {
    wk_tensor *y;
    CHECK(wk_graph_run(j->state, j->device, WK_TENSORS(j->in[0]), WK_NO_TENSORS, &y, 1) == WK_OK);
    return y;
}

static wk_tensor *repeat(job *j, wk_tensor *(*pass)(job *)) {
    for (int64_t i = 1; i < j->setting[REPEATS]; i++) {
        wk_scope scope = wk_scope_begin();
        pass(j);
        wk_scope_end(scope);
    }
    return pass(j);
}

static wk_tensor *mlp_directly(job *j) { return repeat(j, run_directly); }
static wk_tensor *mlp_replayed(job *j) { return repeat(j, replay); }

static void capture_mlp(job *j) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *entered[MOST_INPUTS] = {0};
    for (int i = 0; j->in[i]; i++) entered[i] = wk_to(j->in[i], capture);
    CHECK(j->state = wk_capture_end(capture, WK_TENSORS(entered[0]), WK_NO_TENSORS,
                                    WK_TENSORS(mlp(entered[0], entered + 1))));
}

static void free_graph(job *j) { wk_graph_free(j->state); }

WORKLOADS(STATELESS(mlp_directly), {"mlp_replayed", mlp_replayed, capture_mlp, free_graph})
