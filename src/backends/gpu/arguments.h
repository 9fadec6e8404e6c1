/* What a generated kernel is told at run time. Device code includes this too.
 *
 * The arguments are a wk_gpu_domain and then, in the order of the instructions, 8 bytes for each
 * constant, a seed and a position for each draw, and for each load, index and store a wk_gpu_operand
 * followed by a wk_gpu_dim for each dimension after its first. */
#pragma once

#include "base/common.h"

enum { WK_GPU_WARP = 32 }; /* threads that run in step */

/* How threads share a program's domain. The threads that share a row are its lanes. */
typedef enum {
    WK_WALK_FLAT,   /* there are no rows */
    WK_WALK_ALONG,  /* inner is 1: neighbouring threads are lanes of one row */
    WK_WALK_ACROSS, /* neighbouring threads have neighbouring rows */
    /* These two are for transposed operands. There are no rows, and the domain is seen as lines. */
    WK_WALK_TILES,  /* a group has a square */
    WK_WALK_STRIPS, /* a thread has one chunk of each of a few lines */
} wk_gpu_walk;

enum { WK_GPU_TILE = 64 }; /* that square's side */

/* How a chunk of neighbouring elements lies in an operand's memory. */
typedef enum {
    WK_ACCESS_APART,  /* anywhere */
    WK_ACCESS_PACKED, /* side by side, and aligned as a whole */
    WK_ACCESS_SAME,   /* all in one place */
    WK_ACCESS_IN_ROW, /* chunks are single elements, and a whole row lies side by side */
} wk_gpu_access;

/* For n below 2^31, n / value is ((n * multiplier >> 32) + n) >> shift. */
typedef struct {
    int64_t value;
    uint32_t multiplier, shift;
} wk_gpu_divisor;

typedef struct {
    int64_t rows, columns, block;
    wk_gpu_divisor blocks, inner;
} wk_gpu_domain;

typedef struct {
    union {
        void *start;    /* of a load or a store: the first element */
        int64_t offset; /* of an index */
    };
    int64_t stride;
} wk_gpu_operand;

typedef struct {
    wk_gpu_divisor size;
    int64_t stride;
} wk_gpu_dim;
