/* What attention's kernels are told. The host and the device both include this. */
#pragma once

#include "kernel/attention.h"

enum {
    WK_CUDA_ATTENTION_TILE = 64,   /* scores are worked on in squares of this side */
    WK_CUDA_ATTENTION_GROUP = 128, /* by so many threads each */
    WK_CUDA_ATTENTION_STAGES = 2,  /* one tile is fetched while another is used */
    WK_CUDA_ATTENTION_DEPTH = 32,  /* what plain_engine takes at a time */
    WK_CUDA_ATTENTION_FACTS = 4,   /* numbers that the first backward pass leaves for each query */
    WK_CUDA_ATTENTION_CHUNK = 16,  /* bytes in one access */
    WK_CUDA_DECODE_THREADS = 256,
    WK_CUDA_DECODE_AHEAD = 4, /* keys that each of them asks for at once */
};

/* What a tile of the mask does. */
enum { WK_CUDA_MASK_SHOWS = 1, WK_CUDA_MASK_ALTERS = 2 };

/* A [batch, heads, length, size] view: its first element, or NULL if it is left out, and its strides. */
typedef struct {
    void *start;
    int64_t batch, head, row, column;
} wk_cuda_heads;

typedef struct {
    wk_cuda_heads q, k, v, result, statistics, gradient, dq, dk, dv, mask;
    wk_cuda_heads survey; /* a byte for each tile of the mask */
    void *facts;
    const uint32_t *seed;
    int64_t seed_stride;
    double scale, softcap, boost;
    uint32_t threshold;
    int mask_bytes; /* of an element, which tells its dtype */
    int batches, heads, key_heads, queries, keys, size, value_size;
    int least_lead, most_lead;
    int sharers; /* of each key head */
    int slices;  /* blocks that share the columns of an output */
    int section; /* heads whose blocks start together */
} wk_cuda_attention_arguments;

/* A block's shared memory starts with its operands. `row_bytes` is 0 for plain_engine. */
static inline int wk_cuda_attention_operand_bytes(int row_bytes, int held_tiles, int computed_bytes) {
    return WK_CUDA_ATTENTION_TILE *
           (row_bytes ? (2 * WK_CUDA_ATTENTION_STAGES + held_tiles) * row_bytes
                      : 2 * (WK_CUDA_ATTENTION_DEPTH * computed_bytes + WK_CUDA_ATTENTION_CHUNK));
}
