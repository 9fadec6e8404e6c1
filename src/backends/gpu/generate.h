/* Writes the text of a program's kernel, in the language that a dialect spells. */
#pragma once

#include "backends/gpu/plan.h"
#include "backends/gpu/source.h"

/* Patterns, in the order of their use. A value is an array: a thread's share of the elements or rows.
 *
 * All may use the recipe's $walk, $chunks, $width, $team, $place and $threads; $rows, the number of rows
 * that a thread has; and $columns, the number of columns that a chunk spans. Those for one step may also use:
 *   $id, $a, $b, $c     its number, and those of its sources ($a again for any that it lacks)
 *   $level              "elements" or "rows"
 *   $dtype, $computed   its dtype, and the type that holds its value
 *   $op, $formula       its row of ops.def, by name and as an expression of `a` and `b`
 *   $taken              the type in which the formula takes `a` and `b`
 *   $from               the type that holds the value of $a
 *   $size, $span        how many numbers its value has, and how many of them are in one chunk
 *   $unit, $accesses    how many of them one access of its operand moves, and how many accesses that makes
 *   $at                 where its arguments start, in 32-bit words; for `head`, where all of them end
 *   $operand, $access, $rank, and $dims, which is the rank less one */
typedef struct {
    const char *head;
    const char *arguments[WK_DO_STORE + 1]; /* by opcode; NULL if it has none */
    const char *entry;
    const char *variable;
    const char *start_reduction;
    const char *begin_pass, *begin_only_round; /* a loop over the row, or its body if one round covers it */
    const char *statements[WK_DO_STORE + 1];   /* by opcode; a REDUCE takes in this round's elements */
    const char *end_pass;
    const char *finish_reduction; /* combines the lanes */
    const char *barrier;
    const char *tail;
} wk_dialect;

/* The rows of ops.def. A formula is an operator or a function, of `a` and `b`. `stand_in` is the formula for
 * a language without a C library, or "". */
extern const struct wk_gpu_op { const char *name, *formula, *stand_in; } wk_gpu_ops[WK_OP_COUNT];

/* How many neighbouring numbers of a step's value are in one chunk. */
static inline int wk_gpu_span_of(const wk_gpu_recipe *recipe, const wk_gpu_step *step) {
    return !step->per_row || recipe->walk == WK_WALK_ACROSS ? recipe->width : 1;
}

void wk_gpu_generate(wk_source *source, const wk_gpu_recipe *recipe, const wk_dialect *dialect);
