/* Compares wk_attention and its gradients with those of another device, in f64. */
#pragma once

#include <wick.h>

typedef enum {
    NO_MASK,
    PADDING,    /* bool [batch, 1, 1, keys]: each batch hides more of the last keys */
    SCATTERED,  /* bool [1, heads, queries, keys], with rows that see nothing */
    BLOCKS,     /* bool [queries, keys]: documents of 70 tokens, so whole tiles are hidden */
    BIAS,       /* f32 [batch, 1, queries, keys], with some -inf */
    OWN_BIAS,   /* [heads, 1, keys], of the operands' dtype */
    LEAST_BIAS, /* f32 [queries, 1]: some rows are all the least f32 */
} mask_kind;

typedef enum {
    DENSE,
    HEADS_INSIDE, /* part of a wider [batch, length, heads, size], as from a fused projection */
    AWKWARD,      /* the size is not the last dimension in memory, and the length runs backwards */
} storage;

typedef struct {
    wk_dtype dtype;
    int64_t batch, heads, key_heads, queries, keys, size, value_size;
    wk_attention_options options;
    mask_kind mask;
    storage storage;
    bool forward_only;
} attention_case;

enum { ATTENTION_OUTPUTS = 4 }; /* the result, and the gradients of q, k and v */

/* Computes the case in `dtype`, from numbers that its own dtype can hold. Gives how many outputs it has. */
int run_attention(wk_device *device, const attention_case *row, wk_dtype dtype, wk_tensor **outputs);

void expect_attention_like(wk_device *judge, wk_device *device, const attention_case *row);
