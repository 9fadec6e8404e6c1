/* How many steps Adam has taken for each parameter. The counts are one vector, so that one kernel advances
 * them all and works out their bias corrections. They are in the order of the parameters' sorted names, so
 * that neither a dict's order nor a file's matters. */
#pragma once

#include "base/alloc.h"
#include "nn/nn.h"

/* The names, in an optimizer's state, of the counts and of the slot that each counted parameter has. */
#define WK_STEP_COUNTS "step"
#define WK_COUNTED_SLOT ".exp_avg"

/* The sorted names of the counted slots, borrowed from their dicts. It needs a wk_array_free. */
typedef WK_ARRAY(const char *) wk_roster;

bool wk_roster_add(wk_roster *roster, wk_dict *state);

/* Where a slot's count is; the roster's length if it has none. */
int wk_roster_place(const wk_roster *roster, const char *slot_name);

/* Lends the counts of `state`, if they go with its `roster`. */
wk_tensor *wk_counts_of(wk_dict *state, const wk_roster *roster);

/* Gives `next` counts for its slots and, unless `kept` is NULL, for those: what they are in `old`, else 0. */
bool wk_carry_counts(wk_dict *next, wk_dict *kept, wk_dict *old);
