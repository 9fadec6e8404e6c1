/* The WK_ATTENTION family, forward and backward. Device code includes this too.
 *
 * Inputs are [batch, heads, length, size], of one float dtype, and none is empty. Outputs that are shaped
 * like them are [batch, length, heads, size].
 *
 *     forward:  q, k, v                                -> the result, statistics
 *     backward: q, k, v, result, statistics, gradient  -> the gradients of q, k and v
 *
 * The mask follows those inputs if there is one: [batch, heads, queries, keys], and bool, of their dtype or
 * of the one that they are computed as. With dropout the seed comes last: u32[2], its low word first.
 *
 * Statistics are [batch, heads, queries, 2], in the computed dtype: a row's peak, which is near its greatest
 * score, and the logarithm of the sum of exp(score - peak). Added together, a huge mask would swallow the
 * second. Both are 0 for a row that sees nothing. */
#pragma once

#include "base/common.h"

typedef struct {
    double scale, softcap;         /* a softcap of 0 is none */
    double dropout;                /* from 0 to 1 */
    int64_t least_lead, most_lead; /* query i may see key j if j - i is in this range, ends included */
    bool masked, backward;
} wk_attention_arguments;

enum {
    WK_ATTENTION_Q,
    WK_ATTENTION_K,
    WK_ATTENTION_V,
    WK_ATTENTION_RESULT,
    WK_ATTENTION_STATISTICS,
    WK_ATTENTION_GRADIENT
};
enum { WK_AXIS_BATCH, WK_AXIS_HEADS, WK_AXIS_LENGTH, WK_AXIS_SIZE, WK_ATTENTION_RANK };

static inline int wk_attention_mask_input(const wk_attention_arguments *arguments) {
    return (arguments->backward ? WK_ATTENTION_GRADIENT : WK_ATTENTION_V) + 1;
}

/* Dropout pairs each query, and each key, with the one 8 further on in its run of 16. A pair of each shares
 * one block of Philox, because one thread of a GPU holds those four weights, whichever way it walks:
 *
 *     counter = ((batch * heads + head) * pairs(keys) + pair(key)) * pairs(queries) + pair(query)
 *     word    = 2 * side(key) + side(query)
 *
 * A weight is dropped if its word is below the threshold, and is otherwise multiplied by the boost. */
enum { WK_DROPOUT_SPAN = 8, WK_DROPOUT_RUN = 2 * WK_DROPOUT_SPAN };

static inline int64_t wk_dropout_pairs(int64_t length) {
    return wk_ceil_div(length, WK_DROPOUT_RUN) * WK_DROPOUT_SPAN;
}
static inline int64_t wk_dropout_pair(uint64_t index) {
    return (int64_t)(index / WK_DROPOUT_RUN * WK_DROPOUT_SPAN + index % WK_DROPOUT_SPAN);
}
static inline uint32_t wk_dropout_threshold(double dropout) {
    return dropout < 1 ? (uint32_t)(dropout * 0x1p32) : 0xFFFFFFFF;
}
static inline double wk_dropout_boost(double dropout) { return dropout < 1 ? 1 / (1 - dropout) : 0; }
