/* Constant folding: what depends on no input, state or draw is computed once, when a graph is planned. */
#pragma once

#include "capture/copier.h"

typedef struct {
    bool constant;
    bool folded;                             /* computed ahead, if it is needed */
    bool needed;                             /* by a result, a check, or a node that each run computes */
    size_t bytes;                            /* of a constant: how much memory reading it touches */
    wk_node *results[WK_MAX_KERNEL_OUTPUTS]; /* done and dense, if it is both */
} wk_folding;

/* One for each of the graph's nodes, for wk_foldings_free. */
wk_folding *wk_fold(const wk_graph *graph, wk_device *device);
void wk_foldings_free(wk_folding *foldings, const wk_graph *graph);
