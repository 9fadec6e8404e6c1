/* What other operations do with a packed tensor, once they have checked their arguments. Each keeps the
 * codes where it can, and otherwise gives floats. `shape` is the result's. The results are untracked. */
#pragma once

#include "ops/ops.h"

/* ---- views.c ---- */

wk_tensor *wk_reshape_packed(wk_tensor *t, wk_dims shape);

/* `order` counts from 0. */
wk_tensor *wk_permute_packed(wk_tensor *t, wk_dims order);

wk_tensor *wk_expand_packed(wk_tensor *t, wk_dims shape);
wk_tensor *wk_unfold_packed(wk_tensor *t, int dim, int64_t step, wk_dims shape);

/* There is one cut for each dimension. Only the elements that it takes ever become floats. */
wk_tensor *wk_slice_packed(wk_tensor *t, const wk_cut *cuts);

/* ---- rows.c ---- */

/* Only the rows that it takes ever become floats. */
wk_tensor *wk_select_packed(wk_tensor *t, int dim, wk_tensor *indices, wk_dims shape);

wk_tensor *wk_repeat_packed(wk_tensor *t, int dim, int64_t times, wk_dims shape);

/* Whether all are packed, and so alike that wk_cat_packed takes them. */
bool wk_packed_can_join(wk_tensors tensors, int dim);
wk_tensor *wk_cat_packed(wk_tensors tensors, int dim, wk_dims shape);

/* ---- elements.c: for a tensor with one scale in all, whose codes can go anywhere ---- */

bool wk_has_one_scale(const wk_tensor *t);
wk_tensor *wk_gather_packed(wk_tensor *t, int dim, wk_tensor *indices);
wk_tensor *wk_abs_packed(wk_tensor *t);

/* `chosen`, which is the maximum or minimum of `t` over `dims`, with the codes that it has in `t`. */
wk_tensor *wk_extreme_packed(wk_tensor *t, wk_tensor *chosen, wk_dims dims);

/* ---- product.c ---- */

/* a x weight + bias, for matrices of one batch shape. `a` is floats; `bias` has their dtype and the result's
 * shape, or is wk_none(). */
wk_tensor *wk_multiply_packed(wk_tensor *a, wk_tensor *weight, wk_tensor *bias);
