/* Gives a program's values their slots, and finds its chains. */
#include "backends/cpu/routine.h"

#include <limits.h>

#include "backends/cpu/copy.h"

enum { FETCHING_BYTES = 2 << 20, NEVER = -1 };

static bool is_wide(wk_dtype dtype) { return wk_wide_of(dtype) == dtype; }
static int wide_size(wk_dtype dtype) { return wk_dtypes[wk_wide_of(dtype)].size; }

/* Slots go back to a stack, so the one that is reused is the one most likely to be in the cache. */
typedef struct {
    int16_t uses[WK_MAX_INSTRUCTIONS], free[WK_MAX_INSTRUCTIONS];
    int free_count;
    int chain_start; /* the first instruction whose sources a chain has yet to read, or NEVER */
} slot_stack;

static void free_sources(const wk_routine *routine, slot_stack *stack, int at) {
    const wk_instruction *step = &routine->program->instructions[at];
    for (int i = 0; i < step->source_count; i++) {
        const struct wk_placement *source = &routine->placed[step->sources[i]];
        if (--stack->uses[step->sources[i]] == 0 && source->slot)
            stack->free[stack->free_count++] = source->slot;
    }
}

static void take_slot(wk_routine *routine, slot_stack *stack, int at, bool unused_so_far) {
    bool reuses = stack->free_count && !unused_so_far;
    routine->placed[at].slot = (int16_t)(reuses ? stack->free[--stack->free_count] : routine->slot_count++);
}

static bool needs_slot(const wk_routine *routine, int at) {
    const wk_instruction *step = &routine->program->instructions[at];
    if (step->opcode == WK_DO_LOAD) {
        const wk_layout *layout = &routine->kernel->inputs[step->operand].layout;
        return !is_wide(step->dtype) || layout->rank > 1 || layout->strides[0] != 1;
    }
    return step->opcode != WK_DO_STORE && step->opcode != WK_DO_CONSTANT && !routine->placed[at].links &&
           !routine->placed[at].is_source;
}

/* Such as a norm's weights in bf16, or beside short rows. */
static bool is_repeated(const wk_routine *routine, int at) {
    const wk_instruction *step = &routine->program->instructions[at];
    if (step->opcode != WK_DO_LOAD || step->per_row) return false;
    const wk_layout *layout = &routine->kernel->inputs[step->operand].layout;
    wk_domain domain = routine->program->domain;
    return layout->rank == 2 && layout->strides[0] == 0 && layout->sizes[1] == domain.columns &&
           domain.inner == 1;
}

static bool is_overwritten(const wk_kernel *kernel, int input) {
    for (int i = 0; i < kernel->output_count; i++)
        if (kernel->outputs[i].memory == kernel->inputs[input].memory) return true;
    return false;
}

static bool is_its_source(const wk_routine *routine, const wk_instruction *step) {
    if (step->opcode != WK_DO_CAST) return false;
    int from = step->sources[0];
    const wk_instruction *source = &routine->program->instructions[from];
    if (routine->placed[from].repeats) return step->dtype == wk_wide_of(source->dtype);
    bool only_renames = !wk_is_float(source->dtype) && !wk_is_float(step->dtype) && is_wide(step->dtype) &&
                        wide_size(step->dtype) == wide_size(source->dtype);
    return only_renames && source->opcode == WK_DO_LOAD && !needs_slot(routine, from) &&
           !is_overwritten(routine->kernel, source->operand);
}

/* A chain reads all its operands at its last link. */
static void place(wk_routine *routine, slot_stack *stack, int at, bool lasts) {
    const wk_instruction *steps = routine->program->instructions, *step = &steps[at];
    bool in_chain = routine->chains && wk_link_kind_of(step);
    bool in_place = !in_chain && (step->opcode == WK_DO_APPLY || step->opcode == WK_DO_CAST) &&
                    wide_size(step->dtype) == wide_size(steps[step->sources[0]].dtype);
    if (in_place) free_sources(routine, stack, at);
    if (needs_slot(routine, at)) take_slot(routine, stack, at, lasts);
    if (lasts) stack->uses[at]++;
    if (in_chain && stack->chain_start == NEVER) stack->chain_start = at;
    if (in_chain && !routine->placed[at].links) {
        for (int link = stack->chain_start; link <= at; link++)
            if (wk_link_kind_of(&steps[link])) free_sources(routine, stack, link);
        stack->chain_start = NEVER;
    }
    if (!in_chain && !in_place) free_sources(routine, stack, at);
}

/* Whether an instruction can run while a chain waits: it writes nothing that the chain could read. */
static bool only_reads(const wk_instruction *step) {
    return step->opcode == WK_DO_LOAD || step->opcode == WK_DO_CONSTANT || step->opcode == WK_DO_BROADCAST;
}

static void find_chains(wk_routine *routine, const slot_stack *stack) {
    const wk_instruction *steps = routine->program->instructions;
    for (int at = 0, last = NEVER; at < routine->program->count; at++) {
        const wk_instruction *step = &steps[at];
        if (only_reads(step)) continue;
        bool is_link = wk_link_kind_of(step);
        bool follows = is_link && last != NEVER && stack->uses[last] == 1 &&
                       (step->sources[0] == last || step->sources[step->source_count - 1] == last);
        if (follows) routine->placed[last].links = true;
        last = is_link ? at : NEVER;
    }
}

/* The chain with the most time to spare: math functions take long, and one that streams waits for memory
 * already. */
static int choose_fetcher(const wk_routine *routine) {
    enum { MATH_FUNCTION = 8, STREAMING = 2 };
    int best = NEVER, most = INT_MIN;
    for (int at = 0, spare = 0; at < routine->program->count; at++) {
        const wk_instruction *step = &routine->program->instructions[at];
        if (!wk_link_kind_of(step)) continue;
        spare +=
            (step->source_count == 1 ? MATH_FUNCTION : 1) - (routine->placed[at].streams ? STREAMING : 0);
        if (routine->placed[at].links) continue;
        if (spare > most) {
            best = at;
            most = spare;
        }
        spare = 0;
    }
    return best;
}

/* Over runs that are long enough to be tiles. */
static bool is_broadcast(const wk_routine *routine, const wk_instruction *load) {
    const wk_layout *layout = &routine->kernel->inputs[load->operand].layout;
    return layout->sizes[layout->rank - 1] >= WK_LONG_RUN &&
           (layout->strides[0] == 0 || layout->strides[layout->rank - 1] == 0);
}

/* Whether there are fewer operations than inputs, all of them cheap: then the reads hardly pause. */
static bool only_waits_for_memory(const wk_routine *routine) {
    int operations = 0;
    for (int at = 0; at < routine->program->count; at++) {
        const wk_instruction *step = &routine->program->instructions[at];
        bool reads_in_place =
            step->opcode == WK_DO_LOAD && (!needs_slot(routine, at) || is_broadcast(routine, step));
        if (reads_in_place || step->opcode == WK_DO_CONSTANT || step->opcode == WK_DO_STORE) continue;
        if (!wk_link_kind_of(step) || step->source_count == 1 || step->dtype != WK_F32) return false;
        operations++;
    }
    return operations < routine->kernel->input_count;
}

/* The CPU's own prefetcher stops while instructions work on slots, so memory and arithmetic would take turns.
 * One chain asks for the next tile instead. */
static void plan_fetching(wk_routine *routine) {
    const wk_kernel *kernel = routine->kernel;
    int64_t count = wk_domain_count(routine->program->domain);
    routine->fetch_count = 0;
    int64_t bytes = count * routine->element_size;
    if (bytes * WK_MAX_FETCHED < FETCHING_BYTES || routine->program->domain.inner > WK_TILE) return;
    if (only_waits_for_memory(routine)) return;
    for (int i = 0; i < kernel->input_count + (routine->streams ? 0 : kernel->output_count); i++) {
        const wk_view *view =
            i < kernel->input_count ? &kernel->inputs[i] : &kernel->outputs[i - kernel->input_count];
        bool is_whole = view->memory && view->layout.sizes[0] == count && view->layout.strides[0] == 1;
        int size = wk_dtypes[view->dtype].size;
        if (is_whole && (size == 2 || size == 4) && routine->fetch_count < WK_MAX_FETCHED)
            routine->fetched[routine->fetch_count++] = view;
    }
    /* Many operands, as in an optimizer's update, outgrow the caches at a smaller size. */
    if (bytes * wk_larger(routine->fetch_count / 2, 1) >= FETCHING_BYTES)
        routine->fetcher = choose_fetcher(routine);
}

/* A value goes straight to its output, unless that bypasses the caches and the value is needed again. */
static void plan_store(wk_routine *routine, const slot_stack *stack, const wk_instruction *store) {
    int value = store->sources[0];
    struct wk_placement *placed = &routine->placed[value];
    if (!is_wide(store->dtype)) return;
    bool streams = routine->streams && !store->per_row;
    placed->streams =
        streams && stack->uses[value] == 1 && wk_link_kind_of(&routine->program->instructions[value]);
    if (!streams || placed->streams) placed->output = store->operand;
}

static void give_each_a_slot(wk_routine *routine) {
    routine->element_size = sizeof(double);
    for (int at = 0; at < routine->program->count; at++) {
        const wk_instruction *step = &routine->program->instructions[at];
        routine->placed[at] = (struct wk_placement){(int16_t)routine->slot_count++, .output = WK_NO_OUTPUT};
        if (step->opcode == WK_DO_STORE && is_wide(step->dtype))
            routine->placed[step->sources[0]].output = step->operand;
    }
}

void wk_routine_build(wk_routine *routine, const wk_kernel *kernel, bool by_level) {
    const wk_program *program = kernel->arguments;
    const wk_instruction *steps = program->instructions;
    int64_t count = wk_domain_count(program->domain);
    routine->kernel = kernel;
    routine->program = program;
    routine->loops = WK_LOOPS(wk_tile_loops);
    routine->slot_count = 1;
    routine->element_size = 0;
    routine->streams = count * wk_dtypes[kernel->outputs->dtype].size >= WK_STREAMED_BYTES;
    routine->chains = count >= WK_TINY_ELEMENTS;
    routine->fetcher = NEVER;
    if (wk_is_tiny(program)) {
        give_each_a_slot(routine);
        return;
    }

    slot_stack stack;
    stack.free_count = 0;
    stack.chain_start = NEVER;
    for (int at = 0; at < program->count; at++) {
        routine->placed[at] = (struct wk_placement){.output = WK_NO_OUTPUT,
                                                    .repeats = !by_level && is_repeated(routine, at),
                                                    .is_source = is_its_source(routine, &steps[at])};
        routine->element_size = (int)wk_larger(routine->element_size, wide_size(steps[at].dtype));
        stack.uses[at] = 0;
        for (int i = 0; i < steps[at].source_count; i++) stack.uses[steps[at].sources[i]]++;
    }
    if (routine->chains) find_chains(routine, &stack);
    for (int at = 0; at < program->count; at++)
        if (steps[at].opcode == WK_DO_STORE) plan_store(routine, &stack, &steps[at]);
    plan_fetching(routine);
    /* A reduction that runs in parts keeps its slot from one to the next. */
    for (int at = 0; at < program->count; at++) {
        bool reduces = steps[at].opcode == WK_DO_REDUCE;
        if (!by_level || !steps[at].per_row || reduces)
            place(routine, &stack, at, (by_level && reduces) || routine->placed[at].repeats);
    }
    for (int at = 0; by_level && at < program->count; at++)
        if (steps[at].per_row && steps[at].opcode != WK_DO_REDUCE) place(routine, &stack, at, false);
}
