/* Copies between views, and their inner loops. */
#pragma once

#include "backends/cpu/isa.h"
#include "kernel/kernel.h"

enum { WK_STREAMED_BYTES = 16 << 20 }; /* an output this large is written past the caches */

/* What a WK_COPY kernel does, on all the threads that it deserves. */
void wk_cpu_copy_view(const wk_view *out, const wk_view *in);

/* A two-dimensional piece of a copy. Strides count elements. */
typedef struct {
    int64_t rows, columns;
    int64_t out_row, out_column, in_row, in_column;
    bool streams; /* the whole output is too large for the cache */
} wk_copy_tile;

enum { WK_TRANSPOSE_BYTES = 32768 }; /* the most in a tile that is transposed */

typedef void wk_copy_loop(void *out, const void *in, const wk_copy_tile *tile);

typedef struct {
    wk_copy_loop *copy;
    wk_copy_loop *transpose; /* for an out_column and an in_row of 1 */
    wk_copy_loop *stage;     /* the same, for an output that is in the cache, going across the input */
} wk_copy_loops_of_size;

typedef struct {
    wk_copy_loops_of_size by_size[4]; /* elements of 1, 2, 4 and 8 bytes */
} wk_copy_loops;

WK_DECLARE_LOOPS(wk_copy_loops, wk_copies);

static inline const wk_copy_loops_of_size *wk_copy_loops_for(int64_t size) {
    return &WK_LOOPS(wk_copies)->by_size[__builtin_ctzll(size)];
}
