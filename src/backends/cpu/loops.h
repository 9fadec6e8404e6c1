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
    void (*reduce_rows)(void *out, const void *in, int64_t rows, int64_t columns, wk_op op);
    /* The first place in each row that holds a NaN or the row's `wanted` element. There is one. */
    void (*find_in_rows)(int64_t *places, const void *in, const void *wanted, int64_t rows, int64_t columns);
    /* Where `in` beats `best` under maximum or minimum, takes it and notes `place`, in an element's size. */
    void (*challenge)(void *best, void *places, const void *in, int64_t place, int64_t count, wk_op op);
    wk_load_loop *index; /* gives the places themselves */
} wk_typed_loops;

/* What one link of a chain does with the value so far. */
typedef enum {
    WK_LINK_NONE,
    WK_LINK_ADD,
    WK_LINK_MUL,
    WK_LINK_SUB,
    WK_LINK_DIV,
    WK_LINK_SUB_FROM,
    WK_LINK_DIV_INTO,
    WK_LINK_NEG,
    WK_LINK_SQRT,
    WK_LINK_EXP,
    WK_LINK_TANH,
    WK_LINK_ROUND_TO_BF16, /* after each operation on bf16 values */
} wk_link_kind;

typedef struct {
    wk_link_kind kind;
    wk_op op;
    wk_tile other;
} wk_link;

enum { WK_MAX_FETCHED = 8 };

/* f32 operations that each take the result of the one before. */
typedef struct {
    wk_tile start; /* not uniform */
    int count, fetch_count;
    struct wk_fetched { /* to ask the memory for meanwhile */
        const char *tile;
        int64_t size; /* of an element: 2 or 4 */
    } fetched[WK_MAX_FETCHED];
    wk_link links[2 * WK_MAX_FUSED];
} wk_chain;

enum { WK_TILE = 1024 }; /* the elements in a tile of rows */

typedef struct {
    wk_typed_loops typed[WK_DTYPE_COUNT]; /* for the wide dtypes */
    wk_load_loop *load[WK_DTYPE_COUNT];   /* these widen, and the stores narrow */
    void (*store[WK_DTYPE_COUNT])(void *memory, const void *in, int64_t count);
    void (*chain)(float *out, const wk_chain *chain, int64_t count, bool streams);
    void (*stream)(void *memory, const void *in, int64_t bytes); /* a copy that bypasses the caches */
    void (*finish_streaming)(void);
    void (*random_words)(uint32_t *out, wk_draw draw, uint64_t first, int64_t count);
} wk_program_loops;

WK_DECLARE_LOOPS(wk_program_loops, wk_tile_loops);
