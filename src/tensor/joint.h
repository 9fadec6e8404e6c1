/* Operations whose gradients are worked out together, for all inputs and from all outputs. */
#pragma once

#include "tensor/apply.h"

/* wk_derive for a descriptor with a `gradients` rule: replaces each of `outputs` with a handle that has the
 * new history and the inputs' checks. All inputs and outputs are saved; an input may be wk_none(). Use it
 * inside WK_ENTER. The descriptor's `release` runs once: here, unless a record was made. */
bool wk_derive_jointly(wk_tensor **outputs, int count, const wk_descriptor *descriptor, wk_tensors inputs,
                       const void *attributes, size_t attributes_size);
