/* Running a graph on a capture device, which records its operations among its own. */
#pragma once

#include "capture/graph.h"

/* wk_graph_run, for arguments that fit the graph. The outputs are handles of the caller's scope. */
bool wk_graph_inline(const wk_graph *graph, wk_device *capture, wk_tensors inputs, wk_tensors state,
                     wk_tensor **outputs);
