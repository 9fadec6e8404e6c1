/* How an operation that has checked its arguments makes its result. Each function here fails if it is
 * given a NULL tensor, so calls nest. */
#pragma once

#include "tensor/properties.h"

/* A new node of `inputs`, with their checks, and with a record if the descriptor has a gradient rule. */
wk_tensor *wk_apply(const wk_node_spec *spec, wk_tensors inputs);

/* An untracked view: `layout` over the memory of `t`'s base, as wk_node_layout counts it. */
wk_tensor *wk_view_of(wk_tensor *t, const wk_layout *layout, wk_dtype dtype);

/* `result` with a new history: that of one operation on `inputs`, differentiated by the descriptor's
 * rule, whatever it was really computed from. It gains their checks too. */
wk_tensor *wk_derive(wk_tensor *result, const wk_descriptor *descriptor, wk_tensors inputs,
                     const void *attributes, size_t attributes_size);

/* `t`, failing wherever it is read unless the one element of `word` is below `limit`. */
wk_tensor *wk_checked(wk_tensor *t, wk_check_kind kind, wk_tensor *word, uint64_t limit);

/* A tensor of one value, already in `dtype`. */
wk_tensor *wk_constant(wk_dims shape, wk_scalar value, wk_dtype dtype, wk_device *device);

wk_tensor *wk_literal(wk_scalar value, wk_dtype dtype);

/* Bool literals, which take any dtype beside them without promoting it. */
static inline wk_tensor *wk_zero(void) { return wk_literal((wk_scalar){.u = 0}, WK_BOOL); }
static inline wk_tensor *wk_one(void) { return wk_literal((wk_scalar){.u = 1}, WK_BOOL); }

static inline bool wk_is_literal(const wk_tensor *t) { return t && wk_node_of(t) && wk_node_of(t)->literal; }
static inline wk_scalar wk_literal_value(const wk_tensor *t) {
    return *(const wk_scalar *)wk_node_of(t)->attributes;
}
static inline wk_scalar wk_literal_as(const wk_tensor *t, wk_dtype dtype) {
    return wk_scalar_cast(wk_literal_value(t), wk_node_of(t)->dtype, dtype);
}

/* Computes the tensors and the words of their checks, without testing those. It passes over captured ones. */
bool wk_compute(wk_tensors tensors);

/* While it is on, this thread's operations compute nothing at their call, even under WK_EAGER. Returns
 * the previous setting. */
bool wk_set_deferring(bool deferring);

bool wk_grad_is_enabled(void);
