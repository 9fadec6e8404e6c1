/** @file
 * Attention. */
#ifndef WICK_ATTENTION_H
#define WICK_ATTENTION_H

#include "error.h"

WK_BEGIN_API

/** The options of wk_attention; all zero is plain attention. */
typedef struct {
    bool causal;         /**< No query sees a later key. The last query aligns with the last key. */
    double scale;        /**< Of the scores; 0 means 1 / sqrt(head size). */
    double dropout;      /**< The probability of dropping a weight. */
    double softcap;      /**< Scores become softcap * tanh(score / softcap); 0 means none. */
    int64_t window;      /**< With `causal`, how many keys a query sees, its own included; 0 means all. */
    int64_t reserved[4]; /**< Zero. */
} wk_attention_options;

/** softmax(q x transpose(k) * scale) x v, each [batch, heads, length, size]. `k` and `v` may have fewer
 * heads than `q`, if they divide them. `mask` broadcasts to [batch, heads, queries, keys]: a bool one is
 * true where attending is allowed, a float one is added after any softcap; or it is wk_none().
 * A query that may attend to nothing gives zeros. Both products are in the operands' dtype. */
WK_API wk_tensor *wk_attention(wk_tensor *q, wk_tensor *k, wk_tensor *v, wk_tensor *mask,
                               wk_attention_options options);

WK_END_API
#endif
