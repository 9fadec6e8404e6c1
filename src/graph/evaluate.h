/* Computing pending nodes. */
#pragma once

#include "graph/node.h"

/* Leaves the base of every root done, or of a packed one, those of its inputs. After a failure, what was not
 * computed is pending as before. */
bool wk_evaluate(wk_node *const *roots, int count);

/* The same for a set. On success the caller will release one reference to each `replaced[i]`, where i is
 * below `count`, so a result may take its memory. Nothing is overwritten until nothing can fail. */
bool wk_evaluate_replacing(wk_node *const *roots, wk_node *const *replaced, int count);

/* Computes a dense node and copies its elements to the host. */
bool wk_download(wk_node *node, void *host);
