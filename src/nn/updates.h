/* A list of sets, gathered so that they are made together: all of them, or none. */
#pragma once

#include "base/alloc.h"
#include "nn/nn.h"

typedef struct {
    WK_ARRAY(wk_tensor *) targets, values;
} wk_updates;

/* Keeps `value`, cast to the target's dtype and untracked, beyond the caller's scope. */
bool wk_updates_add(wk_updates *updates, wk_tensor *target, wk_tensor *value);

/* Makes the sets if the list is `complete`, and frees it either way. */
wk_status wk_updates_finish(wk_updates *updates, bool complete);

/* wk_updates_finish without computing the values, so that they fuse with what uses them. The targets end
 * up untracked. */
wk_status wk_updates_finish_lazily(wk_updates *updates, bool complete);

/* The next value of a running average, in which `new` has the given `share`. */
wk_tensor *wk_blend(wk_tensor *old, wk_tensor *new, double share);
