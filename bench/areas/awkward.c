/* Operations on views, and along other dimensions than the last. The rest of this area is in operations.c. */
#include "workload.h"

static wk_tensor *add_transposed(job *j) { return wk_add(j->in[0], wk_transpose(j->in[1])); }
static wk_tensor *add_neighbours(job *j) {
    return wk_add(wk_index(j->in[0], "0::2"), wk_index(j->in[0], "1::2"));
}
static wk_tensor *differences(job *j) {
    return wk_sub(wk_index(j->in[0], ":, 1:"), wk_index(j->in[0], ":, :-1"));
}
static wk_tensor *sum_transposed(job *j) { return wk_sum_dim(wk_transpose(j->in[0]), -1); }
static wk_tensor *max_rows(job *j) { return wk_max_dim(j->in[0], -1); }
static wk_tensor *softmax_down(job *j) { return wk_softmax(j->in[0], 0); }
static wk_tensor *argmax_down(job *j) { return wk_argmax(j->in[0], 0); }
static wk_tensor *cumsum_down(job *j) { return wk_cumsum(j->in[0], 0); }
static wk_tensor *matmul_transposed(job *j) {
    return wk_matmul(wk_transpose(j->in[0]), wk_transpose(j->in[1]));
}

WORKLOADS(STATELESS(add_transposed), STATELESS(add_neighbours), STATELESS(differences),
          STATELESS(sum_transposed), STATELESS(max_rows), STATELESS(softmax_down), STATELESS(argmax_down),
          STATELESS(cumsum_down), STATELESS(matmul_transposed))
