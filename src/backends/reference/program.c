/* Interprets a program one element at a time. Nothing is fused here, so there is no BROADCAST. */
#include <math.h>

#include "backends/reference/reference.h"
#include "base/philox.h"

typedef struct {
    const wk_kernel *kernel;
    const wk_program *program;
    wk_scalar values[WK_MAX_INSTRUCTIONS];
    wk_total totals[WK_MAX_INSTRUCTIONS];
} machine;

static uint64_t random_word(wk_draw draw, uint64_t index) {
    uint32_t words[WK_PHILOX_WORDS];
    wk_philox(draw.seed, draw.position + index / WK_PHILOX_WORDS, words);
    return words[index % WK_PHILOX_WORDS];
}

static uint64_t random_long_word(wk_draw draw, uint64_t index) {
    return random_word(draw, 2 * index) | random_word(draw, 2 * index + 1) << 32;
}

static long double random_fraction(const wk_instruction *step, uint64_t index) {
    if (step->dtype == WK_F32) return (float)(int32_t)(random_word(step->draw, index) | 1) * 0x1p-31F;
    return (double)(int64_t)(random_long_word(step->draw, index) | 1) * 0x1p-63;
}

static wk_scalar random_value(const wk_instruction *step, uint64_t index) {
    if (step->dtype == WK_U32) return (wk_scalar){.u = random_word(step->draw, index)};
    if (step->dtype == WK_U64) return (wk_scalar){.u = random_long_word(step->draw, index)};
    long double u = random_fraction(step, index - index % 2), v = random_fraction(step, index | 1);
    if (index % 2) v = 1 - fabsl(v); /* cosl would lose digits near its zeros */
    long double normal = copysignl(sqrtl(-2 * logl(fabsl(u))), u) * sinl(v * asinl(1));
    return wk_scalar_cast((wk_scalar){.f = (double)normal}, WK_F64, step->dtype);
}

static wk_scalar compute(const machine *m, int at, int64_t index) {
    const wk_instruction *step = &m->program->instructions[at];
    wk_scalar a = m->values[step->sources[0]], b = m->values[step->sources[1]];
    wk_dtype source_dtype = m->program->instructions[step->sources[0]].dtype;
    switch (step->opcode) {
    case WK_DO_LOAD: return wk_view_get(&m->kernel->inputs[step->operand], index);
    case WK_DO_INDEX:
        return (wk_scalar){.i = wk_layout_locate(&m->kernel->inputs[step->operand].layout, index)};
    case WK_DO_CONSTANT: return step->constant;
    case WK_DO_RANDOM: return random_value(step, (uint64_t)index);
    case WK_DO_CAST: return wk_scalar_cast(a, source_dtype, step->dtype);
    case WK_DO_APPLY: return wk_reference_apply(step->op, source_dtype, a, b);
    case WK_DO_WHERE: return a.u ? b : m->values[step->sources[2]];
    case WK_DO_REDUCE: return wk_total_read(&m->totals[at]);
    default: wk_view_put(&m->kernel->outputs[step->operand], index, a); return a;
    }
}

static void run_row(machine *m, int64_t outer, int64_t inner) {
    const wk_instruction *steps = m->program->instructions;
    wk_domain domain = m->program->domain;
    for (int at = 0; at < m->program->count; at++)
        if (steps[at].opcode == WK_DO_REDUCE) m->totals[at] = wk_total_begin(steps[at].op, steps[at].dtype);
    for (int64_t column = 0; column < domain.columns; column++) {
        int64_t element = (outer * domain.columns + column) * domain.inner + inner;
        for (int at = 0; at < m->program->count; at++) {
            if (!steps[at].per_row) m->values[at] = compute(m, at, element);
            if (steps[at].opcode == WK_DO_REDUCE)
                wk_total_add(&m->totals[at], m->values[steps[at].sources[0]]);
        }
    }
    for (int at = 0; at < m->program->count; at++)
        if (steps[at].per_row) m->values[at] = compute(m, at, outer * domain.inner + inner);
}

bool wk_reference_program(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    machine m;
    m.kernel = kernel;
    m.program = kernel->arguments;
    m.values[0].u = 0; /* what an unused source names */
    for (int64_t outer = 0; outer < m.program->domain.outer; outer++)
        for (int64_t inner = 0; inner < m.program->domain.inner; inner++) run_row(&m, outer, inner);
    return true;
}
