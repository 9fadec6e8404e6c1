/* Single operations and short formulas, written as a user would write them. */
#include "workload.h"

static wk_tensor *add(job *j) { return wk_add(j->in[0], j->in[1]); }

static wk_tensor *chain(job *j) {
    wk_tensor *x = j->in[0];
    for (int64_t i = 0; i < j->setting[0]; i += 2) x = wk_add(wk_mul(x, j->in[1]), j->in[2]);
    return x;
}

static wk_tensor *gelu_by_hand(job *j) {
    wk_tensor *x = j->in[0];
    wk_tensor *cubic = wk_mul(x, wk_add(wk_mul(wk_mul(x, x), wk_num(0.0356774081)), wk_num(0.7978845608)));
    return wk_mul(wk_mul(x, wk_num(0.5)), wk_add(wk_tanh(cubic), wk_num(1)));
}

static wk_tensor *five_operands(job *j) {
    return wk_sub(wk_add(wk_mul(j->in[0], j->in[1]), wk_mul(j->in[2], j->in[3])), j->in[4]);
}

static wk_tensor *softmax(job *j) { return wk_softmax(j->in[0], -1); }

static wk_tensor *softmax_by_hand(job *j) {
    wk_tensor *weights = wk_exp(wk_sub(j->in[0], wk_max_dim(j->in[0], -1)));
    return wk_div(weights, wk_sum_dim(weights, -1));
}

static wk_tensor *layer_norm(job *j) { return wk_layer_norm(j->in[0], j->in[1], j->in[2], 1e-5); }

static wk_tensor *layer_norm_by_hand(job *j) {
    wk_tensor *centred = wk_sub(j->in[0], wk_mean_dim(j->in[0], -1));
    wk_tensor *scale = wk_rsqrt(wk_add(wk_mean_dim(wk_mul(centred, centred), -1), wk_num(1e-5)));
    return wk_add(wk_mul(wk_mul(centred, scale), j->in[1]), j->in[2]);
}

static wk_tensor *sum(job *j) { return wk_sum(j->in[0]); }
static wk_tensor *sum_dim(job *j) { return wk_sum_dim(j->in[0], (int)j->setting[0]); }
static wk_tensor *transposed_copy(job *j) { return wk_contiguous(wk_transpose(j->in[0])); }
static wk_tensor *cumsum(job *j) { return wk_cumsum(j->in[0], -1); }
static wk_tensor *argmax(job *j) { return wk_argmax(j->in[0], -1); }
static wk_tensor *sort(job *j) { return wk_sort(j->in[0], -1, false); }
static wk_tensor *argsort(job *j) { return wk_argsort(j->in[0], -1, false); }
static wk_tensor *sort_with_indices(job *j) {
    wk_indexed sorted = wk_sort_with_indices(j->in[0], -1, false);
    return wk_eval(WK_TENSORS(sorted.values, sorted.indices)) == WK_OK ? sorted.indices : NULL;
}
static wk_tensor *topk(job *j) { return wk_topk_with_indices(j->in[0], -1, j->setting[0]).indices; }
static wk_tensor *select_rows(job *j) { return wk_select(j->in[0], 0, j->in[1]); }
static wk_tensor *scatter_add(job *j) { return wk_scatter(j->in[0], 0, j->in[1], j->in[2], WK_UPDATE_ADD); }
static wk_tensor *normal(job *j) {
    return wk_random_normal(WK_DIMS(j->setting[0]), 0, 1, j->dtype, j->device);
}
static wk_tensor *matmul(job *j) { return wk_matmul(j->in[0], j->in[1]); }

WORKLOADS(STATELESS(add), STATELESS(chain), STATELESS(gelu_by_hand), STATELESS(five_operands),
          STATELESS(softmax), STATELESS(softmax_by_hand), STATELESS(layer_norm),
          STATELESS(layer_norm_by_hand), STATELESS(sum), STATELESS(sum_dim), STATELESS(transposed_copy),
          STATELESS(cumsum), STATELESS(argmax), STATELESS(sort), STATELESS(argsort),
          STATELESS(sort_with_indices), STATELESS(topk), STATELESS(select_rows), STATELESS(scatter_add),
          STATELESS(normal), STATELESS(matmul))
