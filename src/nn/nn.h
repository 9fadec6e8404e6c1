/* What the parts of networks share. */
#pragma once

#include "ops/ops.h"

/* For a statistic of rows that the caller has just made, and saves for the gradient of `result`: the kernel
 * that computes it then stores it, so that no second one has to. */
static inline void wk_store_for_gradient(wk_tensor *statistic, wk_tensor *result) {
    if (result->value.record && statistic != wk_none())
        wk_base_of(wk_node_of(statistic))->worth_storing = true;
}

/* The softmax of an f32 or f64 tensor. A row that is all -inf gives NaN, or if asked, zeros. */
wk_tensor *wk_wide_softmax(wk_tensor *wide, int dim, bool empties_give_zeros);
