/* The inner loops that a program's instructions run, over one tile of values in a wide dtype.
 * Each element gets the same bits wherever in a tile it falls. */
#pragma once

#include "backends/cpu/isa.h"
#include "kernel/program.h"

/* A tile's elements, or one element that stands for them all. */
typedef struct {
    const void *data;
    intptr_t uniform; /* a whole word, since reading a byte's store back as one stalls the CPU */
} wk_tile;

/* `runs` runs of `length` elements each. */
typedef struct {
    int64_t start, length, stride, runs, run_stride;
} wk_region;

enum { WK_LOAD_SLACK = 64 }; /* the bytes past its last element that a load may overwrite */

typedef void wk_load_loop(void *out, const void *memory, const wk_region *region);

/* `out` may be a source of the same element size. Unary operations pass their operand twice. */
typedef struct {
    void (*apply)(void *out, wk_tile a, wk_tile b, int64_t count, wk_op op); /* not both uniform */
    void (*where)(void *out, const uint32_t *mask, wk_tile a, wk_tile b, int64_t count);
    void (*cast)(void *out, const void *in, int64_t count, wk_dtype to);
    wk_load_loop *index; /* gives the places themselves */
    void (*draw)(void *out, wk_draw draw, uint64_t first, int64_t count);
} wk_typed_loops;

static inline bool wk_is_arithmetic(const wk_instruction *step) {
    return step->opcode == WK_DO_APPLY &&
           (step->op == WK_OP_add || step->op == WK_OP_sub || step->op == WK_OP_mul || step->op == WK_OP_div);
}

/* Operands that come to this much are asked for ahead of time, by at least this distance. */
enum { WK_FETCHED_BYTES = 3 << 20, WK_FETCH_DISTANCE = 2048 };

enum { WK_TILE = 1024 }; /* the elements in a tile of rows */

/* The elements of a program that a thread takes at a time: about 1/64 of them, in 8 to 64 whole tiles. */
static inline int64_t wk_task_elements(int64_t count) {
    return wk_larger(8, wk_lesser(count / WK_TILE / 64, 64)) * WK_TILE;
}

typedef struct {
    wk_typed_loops typed[WK_DTYPE_COUNT]; /* for the wide dtypes */
} wk_program_loops;

WK_DECLARE_LOOPS(wk_program_loops, wk_tile_loops);

typedef struct {
    wk_load_loop *load[WK_DTYPE_COUNT]; /* these widen, and the stores narrow */
    void (*store[WK_DTYPE_COUNT])(void *memory, const void *in, int64_t count);
    void (*stream)(void *memory, const void *in, int64_t bytes); /* a copy that bypasses the caches */
    void (*finish_streaming)(void);
} wk_move_loops;

WK_DECLARE_LOOPS(wk_move_loops, wk_moves);

typedef struct {
    /* `out` must not overlap `in`, unless they start together and there is one row. */
    void (*reduce)(void *out, const void *in, int64_t rows, int64_t columns, wk_op op);
    /* Combines two or more runs of adjacent elements, a vector or more each, one after another. */
    void (*fold_runs)(void *out, const void *memory, const wk_region *runs, wk_op op);
    /* The first place in each row that holds a NaN or the row's `wanted` element. There is one. */
    void (*find)(int64_t *places, const void *in, const void *wanted, int64_t rows, int64_t columns);
    /* Where `in` beats `best` under maximum or minimum, takes it and notes `place`, in an element's size. */
    void (*challenge)(void *best, void *places, const void *in, int64_t place, int64_t count, wk_op op);
} wk_row_loops;

typedef struct {
    wk_row_loops of[WK_DTYPE_COUNT]; /* for the wide dtypes */
} wk_typed_row_loops;

WK_DECLARE_LOOPS(wk_typed_row_loops, wk_rows);
