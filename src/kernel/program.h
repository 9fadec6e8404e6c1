/* A program: straight-line code that runs over a domain of [outer, columns, inner] elements.
 *
 * Each value is per element, or per row. A row is the elements that differ only in their column; rows
 * are numbered in [outer, inner] order. A program without per-row values has the domain [1, count, 1].
 *
 * Every operand has a layout of its own, collapsed, with as many elements as the domain has (or rows,
 * for a per-row operand): value number i is at wk_layout_locate(layout, i). Outputs are dense from
 * offset 0. An output may be the very memory of a dense input of the same element size and level,
 * if nothing reads that input's value after the instruction that computes the output's. */
#pragma once

#include "base/scalar.h"
#include "kernel/kernel.h"

enum {
    WK_MAX_FUSED = 48,    /* operations in one program */
    WK_MAX_OPERANDS = 32, /* its inputs and outputs together */
    WK_MAX_SOURCES = 3,
    /* Each operation may bring a store, and for each source a load and a cast. */
    WK_MAX_INSTRUCTIONS = WK_MAX_FUSED * (2 + 2 * WK_MAX_SOURCES),
};

typedef enum {
    WK_DO_LOAD,      /* the element of inputs[operand] */
    WK_DO_INDEX,     /* where that element would be, as i32 or i64; inputs[operand] has no memory */
    WK_DO_CONSTANT,  /* `constant` */
    WK_DO_RANDOM,    /* number i of the wk_draw */
    WK_DO_CAST,      /* sources[0], converted as wk_scalar_cast does */
    WK_DO_APPLY,     /* `op` of the sources, which have one dtype; rounded or wrapped to this one */
    WK_DO_WHERE,     /* the bool sources[0] ? sources[1] : sources[2] */
    WK_DO_REDUCE,    /* per row: `op` (add, mul, maximum or minimum) of sources[0], in a wide dtype */
    WK_DO_BROADCAST, /* the per-row sources[0], for each element; inner is 1 and `holds_rows` agreed */
    WK_DO_STORE,     /* writes sources[0] to outputs[operand] */
} wk_opcode;

/* The Philox words from block `position` on, as u32 or as u64, low word first. As f32 or f64 it is standard
 * normal numbers, by Box and Muller's transform of each two u32 or u64. Those are made odd, and read as
 * signed fractions u and v in [-1, 1], rounded to the dtype. They give r sin(pi v / 2) and then r cos(pi v /
 * 2), where r is sqrt(-2 log |u|) with the sign of u. */
typedef struct {
    uint64_t seed, position;
} wk_draw;

/* It names the value that it computes by its place in the program. Sources come earlier and, except
 * for REDUCE and BROADCAST, are on its own level. */
typedef struct {
    uint8_t opcode, op, dtype; /* a wk_opcode, a wk_op and a wk_dtype */
    bool per_row;
    uint8_t source_count, operand;
    uint16_t sources[WK_MAX_SOURCES];
    union { /* run-time arguments: a backend that compiles keeps them out of the kernel's text */
        wk_scalar constant;
        wk_draw draw;
    };
} wk_instruction;

typedef struct {
    int64_t outer, columns, inner;
} wk_domain;

typedef struct {
    wk_domain domain;
    /* The columns that one reduction covers. The planner gives all of them; in the first stage of a
     * split there are fewer, and rows are numbered in [outer, blocks, inner] order. */
    int64_t block;
    int count;
    wk_instruction instructions[WK_MAX_INSTRUCTIONS];
} wk_program;

/* A program's kernel, with room for all that it points to. */
typedef struct {
    wk_kernel kernel;
    wk_program program;
    wk_view inputs[WK_MAX_OPERANDS + WK_MAX_FUSED], outputs[WK_MAX_OPERANDS + WK_MAX_FUSED];
} wk_program_kernel;

static inline int64_t wk_domain_count(wk_domain domain) {
    return domain.outer * domain.columns * domain.inner;
}

bool wk_program_has(const wk_program *program, wk_opcode opcode);

/* Whether a program would still be right if `output` were the very memory of `input`. */
bool wk_program_may_overwrite(const wk_kernel *kernel, int output, int input);

/* The value that changes nothing under add, mul, maximum or minimum. */
wk_scalar wk_identity_of(wk_op op, wk_dtype dtype);

/* Starts `built` as a program without instructions or operands. */
void wk_program_begin(wk_program_kernel *built, wk_domain domain);

static inline int wk_program_add(wk_program_kernel *built, wk_instruction instruction) {
    built->program.instructions[built->program.count] = instruction;
    return built->program.count++;
}

/* Adds a load of all of the dense `memory`, or a store of `value` to it. */
int wk_program_load(wk_program_kernel *built, void *memory, wk_dtype dtype, bool per_row);
void wk_program_store(wk_program_kernel *built, void *memory, int value);

/* Runs a program that reduces long rows, and has no BROADCAST, in two stages, so that many threads can
 * share a row. The first does the per-element work and reduces each `block` columns; the second reduces
 * those results and does the per-row work. Each stage goes to `run`. */
bool wk_run_in_stages(wk_device *device, const wk_kernel *kernel, int64_t block,
                      bool (*run)(wk_device *, const wk_kernel *));
