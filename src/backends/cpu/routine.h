/* A program made ready for the CPU: each instruction has a slot of scratch memory for its tile. */
#pragma once

#include "backends/cpu/loops.h"

enum { WK_LONG_RUN = WK_TILE / 4 }; /* worth a tile of its own, in which a broadcast value is uniform */
enum { WK_NO_OUTPUT = -1, WK_TINY_ELEMENTS = 64, WK_TINY_INSTRUCTIONS = 48 };

typedef struct {
    const wk_kernel *kernel;
    const wk_program *program;
    const wk_program_loops *loops;
    int slot_count;
    int element_size; /* of the widest value */
    bool streams;     /* its outputs are too large for the caches to keep */
    bool chains;      /* its f32 and bf16 arithmetic runs in chains */
    int fetch_count;  /* of the operands that come from main memory, and are fetched a tile ahead */
    const wk_view *fetched[WK_MAX_FETCHED];
    int fetcher; /* the instruction that does it */
    struct wk_placement {
        int16_t slot;   /* 0, the spare one, if it needs none */
        int16_t output; /* that the instruction may write straight into */
        bool links;     /* its value goes on to the next link of a chain, and nowhere else */
        bool repeats;   /* a load that gives every tile the same elements, so it keeps its slot */
        bool is_source; /* a cast that changes no bit, of a value that stays where it is */
        bool streams;   /* past the caches */
    } placed[WK_MAX_INSTRUCTIONS];
} wk_routine;

/* What an instruction would be in a chain, where the value so far is its first operand. */
static inline wk_link_kind wk_link_kind_of(const wk_instruction *step) {
    static const uint8_t kinds[WK_OP_COUNT] = {
        [WK_OP_add] = WK_LINK_ADD,   [WK_OP_mul] = WK_LINK_MUL,  [WK_OP_sub] = WK_LINK_SUB,
        [WK_OP_div] = WK_LINK_DIV,   [WK_OP_neg] = WK_LINK_NEG,  [WK_OP_exp] = WK_LINK_EXP,
        [WK_OP_tanh] = WK_LINK_TANH, [WK_OP_sqrt] = WK_LINK_SQRT};
    return step->opcode == WK_DO_APPLY && (step->dtype == WK_F32 || step->dtype == WK_BF16) && !step->per_row
               ? kinds[step->op]
               : WK_LINK_NONE;
}

/* Whether a program is so small that planning its slots would take longer than running it. */
static inline bool wk_is_tiny(const wk_program *program) {
    return wk_domain_count(program->domain) < WK_TINY_ELEMENTS && program->count < WK_TINY_INSTRUCTIONS;
}

/* If `by_level`, all per-element instructions run before the per-row ones. */
void wk_routine_build(wk_routine *routine, const wk_kernel *kernel, bool by_level);

/* The values that one pass over the instructions computes, by their numbers at each level. */
typedef struct {
    int64_t first, count;
} wk_span;

/* One thread's state as it runs a routine. */
typedef struct {
    const wk_routine *routine;
    const wk_view *inputs; /* the kernel's, unless some have been staged */
    char *slots;
    int64_t slot_bytes;
    bool has_run;   /* over a tile */
    wk_chain chain; /* that has begun and not yet run */
    wk_tile values[WK_MAX_INSTRUCTIONS];
    union {
        float f32;
        double widest;
    } singles[WK_MAX_INSTRUCTIONS]; /* where uniform values are kept */
} wk_runner;

void wk_runner_begin(wk_runner *runner, const wk_routine *routine, char *slots, int64_t slot_bytes);

/* Runs every instruction over whole rows, or over any elements of a program without rows. */
void wk_run_whole(wk_runner *runner, wk_span elements, wk_span rows);

/* A longer row is reduced a tile at a time, and then those results are. */
enum { WK_LONGEST_WHOLE_ROW = 2 * WK_TILE };

/* For rows too long for a tile. Runs the per-element instructions over a part of them, and adds it to the
 * `earlier` parts. */
void wk_run_part(wk_runner *runner, wk_span elements, int64_t earlier);

/* Then finishes the reductions, and runs the per-row work. The parts have left `folded` elements: one each
 * if `inner` is 1, or else as many as the longest had. */
void wk_finish_rows(wk_runner *runner, wk_span rows, int64_t folded);
