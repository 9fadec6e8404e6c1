/* The WK_ATTENTION family in other operations, which build the whole score matrix. `inputs` and `arguments`
 * are as kernel/attention.h has them. The result and statistics among the inputs go unused, so these can be
 * differentiated to any order. */
#pragma once

#include "kernel/attention.h"
#include "ops/ops.h"

bool wk_expand_attention(wk_tensors inputs, const void *arguments, wk_tensor **results);

/* From the inputs of the backward direction: [batch, heads, queries, keys], in the computed dtype. */
wk_tensor *wk_attention_mask_gradient(wk_tensors inputs, const wk_attention_arguments *arguments);
