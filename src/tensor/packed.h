/* Quantized tensors, as the rest of the library meets them. Such a tensor is a node of WK_ROLE_PACKED, which
 * is never computed, viewed or made another node's input: its parts are computed in its place, and each
 * user gets an expression of its own for the floats, which fuses into it. */
#pragma once

#include "tensor/apply.h"

enum { WK_PART_CODES, WK_PART_SCALES, WK_PART_COUNT };

static inline bool wk_is_packed(const wk_tensor *t) {
    return t && wk_node_of(t) && wk_node_is_packed(wk_node_of(t));
}

/* A part of a packed tensor, with that tensor's checks. */
wk_tensor *wk_part_of(const wk_tensor *t, int part);

/* The floats of a packed tensor, pending and dense, with its history. Anything else, NULL too, as it is. */
wk_tensor *wk_unpacked(wk_tensor *t);

/* wk_node_new, for inputs of which some are packed. */
wk_node *wk_node_of_unpacked(const wk_node_spec *spec, wk_tensors inputs);

/* An untracked tensor that is packed as `model` is, from other parts of the same types, on any one device. */
wk_tensor *wk_with_parts(const wk_node *model, wk_tensor *codes, wk_tensor *scales);
