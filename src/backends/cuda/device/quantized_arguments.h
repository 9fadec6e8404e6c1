/* What the kernels of quantized matmul are told. The host and the device both include this. */
#pragma once

#include "kernel/codes.h"

enum {
    WK_CUDA_RUN = 8,           /* the elements that a thread decodes or rounds at once */
    WK_CUDA_DECODED_ROWS = 4,  /* by one thread */
    WK_CUDA_TILE_ROWS = 8,     /* of `a`, in one instruction of the tensor cores */
    WK_CUDA_TILE_COLUMNS = 32, /* of the result, in one block of threads */
    WK_CUDA_STEP_BLOCKS = 4,   /* the rounded blocks that a warp multiplies at once */
};

/* A matrix: its first element, or NULL if it is left out, and its strides. */
typedef struct {
    void *start;
    int64_t row, column;
} wk_cuda_grid;

/* One rounded block of each row of a tile, as a warp's threads hand it to the tensor cores. */
typedef struct {
    uint32_t quads[WK_CUDA_TILE_ROWS * WK_ROUNDED_BLOCK / WK_CUDA_RUN][2];
    float scales[WK_CUDA_TILE_ROWS];
} wk_cuda_rounded_tile;

/* The weight is [n, k], with rows of whole blocks that start at multiples of 16 bytes. */
typedef struct {
    wk_coded_matrix weight;
    wk_cuda_grid a, bias, out;
    int64_t m;
    wk_cuda_rounded_tile *tiles; /* [row_tiles, padded_blocks], padded with zeros */
    int64_t row_tiles;
    int padded_blocks;
} wk_cuda_rounded_arguments;

/* A rectangle of the weight, from a multiple of WK_CUDA_RUN columns on, into rows of `runs` whole runs. */
typedef struct {
    wk_coded_matrix weight;
    int64_t first_row, rows, first_column, runs;
    void *panel;
} wk_cuda_decode_arguments;
