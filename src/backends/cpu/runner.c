/* Runs a routine's instructions over one tile. */
#include <string.h>

#include "backends/cpu/routine.h"

/* Kept out of the loop over instructions, which would otherwise save and restore many registers. */
#define RARE __attribute__((noinline))

static int64_t size_of(wk_dtype dtype) { return wk_dtypes[dtype].size; }

static char *slot_of(const wk_runner *runner, int at) {
    return runner->slots + runner->routine->placed[at].slot * runner->slot_bytes;
}

static char *output_at(const wk_runner *runner, int operand, int64_t index) {
    const wk_view *output = &runner->routine->kernel->outputs[operand];
    return (char *)output->memory + index * size_of(output->dtype);
}

WK_INLINE void *destination(const wk_runner *runner, int at, wk_span span) {
    int output = runner->routine->placed[at].output;
    return output == WK_NO_OUTPUT ? slot_of(runner, at) : output_at(runner, output, span.first);
}

/* A value as `count` elements, even if it is uniform: then in the spare slot, until the next call. */
static const void *spread(const wk_runner *runner, int at, int64_t count) {
    const wk_tile *value = &runner->values[at];
    if (!value->uniform || count == 1) return value->data;
    wk_dtype dtype = wk_wide_of(runner->routine->program->instructions[at].dtype);
    runner->routine->loops->load[dtype](runner->slots, value->data, &(wk_region){0, count, 0, 1, 0});
    return runner->slots;
}

RARE static void load_runs(wk_load_loop *loop, char *out, int64_t element_size, const wk_view *view,
                           wk_span span) {
    const wk_layout *layout = &view->layout;
    int last = layout->rank - 1;
    int64_t length = layout->sizes[last], rows = layout->sizes[last - 1];
    while (span.count > 0) {
        int64_t column = span.first % length, row = span.first / length % rows;
        wk_region region = {wk_layout_locate(layout, span.first), wk_lesser(length - column, span.count),
                            layout->strides[last], 1, layout->strides[last - 1]};
        if (region.length == length) region.runs = wk_lesser(span.count / length, rows - row);
        loop(out, view->memory, &region);
        int64_t taken = region.length * region.runs;
        out += taken * element_size;
        span = (wk_span){span.first + taken, span.count - taken};
    }
}

WK_INLINE wk_tile load(const wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    const wk_program_loops *loops = runner->routine->loops;
    const wk_view *view = &runner->inputs[step->operand];
    const wk_layout *layout = &view->layout;
    bool reads = step->opcode == WK_DO_LOAD;
    wk_load_loop *loop = reads ? loops->load[step->dtype] : loops->typed[step->dtype].index;
    char *slot = slot_of(runner, at);
    int64_t length = layout->sizes[layout->rank - 1], stride = layout->strides[layout->rank - 1];
    int64_t start = layout->offset + span.first * stride;
    if (layout->rank > 1) {
        int64_t run = span.first / length, within = span.first - run * length;
        if (within + span.count > length) {
            load_runs(loop, slot, size_of(wk_wide_of(step->dtype)), view, span);
            return (wk_tile){slot, false};
        }
        start = layout->rank == 2 ? layout->offset + run * layout->strides[0] + within * stride
                                  : wk_layout_locate(layout, span.first);
    }
    if (reads && stride == 1 && wk_wide_of(step->dtype) == step->dtype)
        return (wk_tile){(const char *)view->memory + start * size_of(step->dtype), false};
    loop(slot, view->memory, &(wk_region){start, stride ? span.count : 1, stride, 1, 0});
    return (wk_tile){slot, stride == 0};
}

RARE static wk_tile draw(const wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    void *out = destination(runner, at, span);
    int64_t words = size_of(step->dtype) / (int64_t)sizeof(uint32_t);
    runner->routine->loops->random_words(out, step->draw, (uint64_t)(span.first * words), span.count * words);
    return (wk_tile){out, false};
}

/* Of one f32 each: the work on a row's statistics, which a call to a loop would take several times as long
 * over. */
WK_INLINE bool apply_to_one(wk_op op, const float *a, const float *b, float *result) {
    switch (op) {
    case WK_OP_add: *result = *a + *b; return true;
    case WK_OP_mul: *result = *a * *b; return true;
    case WK_OP_div: *result = *a / *b; return true;
    case WK_OP_sqrt: *result = __builtin_sqrtf(*a); return true;
    default: return false;
    }
}

/* APPLY and CAST. Of uniform sources, they compute one element. */
static wk_tile transform(wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    const wk_typed_loops *typed = runner->routine->loops->typed;
    wk_dtype from = runner->routine->program->instructions[step->sources[0]].dtype;
    wk_tile a = runner->values[step->sources[0]], b = runner->values[step->sources[step->source_count - 1]];
    if (runner->routine->placed[at].is_source) return a;
    bool uniform = a.uniform && b.uniform;
    void *out = uniform ? &runner->singles[at] : destination(runner, at, span);
    int64_t count = uniform ? 1 : span.count;
    if (step->opcode == WK_DO_CAST) {
        bool is_there = out == a.data && step->dtype == wk_wide_of(from);
        if (!is_there) typed[wk_wide_of(from)].cast(out, a.data, count, step->dtype);
        return (wk_tile){out, uniform};
    }
    a.uniform &= !uniform;
    typed[wk_wide_of(from)].apply(out, a, b, count, step->op);
    if (step->dtype == from && from != wk_wide_of(from)) typed[wk_wide_of(from)].cast(out, out, count, from);
    return (wk_tile){out, uniform};
}

static wk_tile run_chain(wk_runner *runner, int at, wk_span span) {
    const wk_routine *routine = runner->routine;
    wk_chain *chain = &runner->chain;
    chain->fetch_count =
        at == routine->fetcher && span.first + 2 * span.count <= wk_domain_count(routine->program->domain)
            ? routine->fetch_count
            : 0;
    for (int i = 0; i < chain->fetch_count; i++) {
        int64_t size = size_of(routine->fetched[i]->dtype);
        chain->fetched[i] =
            (struct wk_fetched){wk_view_start(routine->fetched[i]) + (span.first + span.count) * size, size};
    }
    float *out = destination(runner, at, span);
    routine->loops->chain(out, chain, span.count, routine->placed[at].streams);
    chain->count = 0;
    return (wk_tile){out, false};
}

/* Adds the instruction to the chain that has begun, and runs that if this is its last link. Until then the
 * value has no data. Uniform operands start no chain. */
WK_INLINE wk_tile add_link(wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    wk_chain *chain = &runner->chain;
    wk_tile a = runner->values[step->sources[0]], b = runner->values[step->sources[step->source_count - 1]];
    if (a.uniform && b.uniform) return transform(runner, at, step, span);
    bool swapped = chain->count ? a.data != NULL : a.uniform;
    if (!chain->count) chain->start = swapped ? b : a;
    wk_link_kind kind = wk_link_kind_of(step);
    if (swapped && kind == WK_LINK_SUB) kind = WK_LINK_SUB_FROM;
    if (swapped && kind == WK_LINK_DIV) kind = WK_LINK_DIV_INTO;
    chain->links[chain->count++] = (wk_link){kind, step->op,
                                             step->source_count == 1 ? chain->start
                                             : swapped               ? a
                                                                     : b};
    if (step->dtype == WK_BF16)
        chain->links[chain->count++] = (wk_link){WK_LINK_ROUND_TO_BF16, .other = chain->start};
    return runner->routine->placed[at].links ? (wk_tile){NULL, false} : run_chain(runner, at, span);
}

RARE static wk_tile choose(const wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    const uint32_t *mask = spread(runner, step->sources[0], span.count);
    void *out = destination(runner, at, span);
    runner->routine->loops->typed[wk_wide_of(step->dtype)].where(
        out, mask, runner->values[step->sources[1]], runner->values[step->sources[2]], span.count);
    return (wk_tile){out, false};
}

static wk_tile broadcast(wk_runner *runner, int at, const wk_instruction *step, wk_span elements) {
    wk_tile source = runner->values[step->sources[0]];
    int64_t columns = runner->routine->program->domain.columns;
    if (source.uniform || elements.count == columns) {
        if (size_of(wk_wide_of(step->dtype)) == sizeof(float))
            memcpy(&runner->singles[at], source.data, sizeof(float));
        else memcpy(&runner->singles[at], source.data, sizeof(double));
        return (wk_tile){&runner->singles[at], true};
    }
    wk_region each_row = {0, columns, 0, elements.count / columns, 1};
    runner->routine->loops->load[wk_wide_of(step->dtype)](slot_of(runner, at), source.data, &each_row);
    return (wk_tile){slot_of(runner, at), false};
}

static void store(const wk_runner *runner, const wk_instruction *step, wk_span span) {
    const wk_routine *routine = runner->routine;
    const void *value = spread(runner, step->sources[0], span.count);
    void *out = output_at(runner, step->operand, span.first);
    if (value == out) return;
    if (routine->streams && !step->per_row && wk_wide_of(step->dtype) == step->dtype)
        routine->loops->stream(out, value, span.count * size_of(step->dtype));
    else routine->loops->store[step->dtype](out, value, span.count);
}

/* ---- Reductions. If `inner` is 1, each part is reduced, and then the parts' results. Otherwise parts are
 * folded onto each other element by element, and the fold is then halved. Whole rows take the same steps as
 * rows that come in parts, so fusion changes no bit. ---- */

static void fold(const wk_runner *runner, const wk_instruction *step, void *total, const void *part,
                 int64_t count, bool starts) {
    if (starts) memcpy(total, part, (size_t)(count * size_of(step->dtype)));
    else
        runner->routine->loops->typed[step->dtype].apply(total, (wk_tile){total, false},
                                                         (wk_tile){part, false}, count, step->op);
}

static void add_part(const wk_runner *runner, const wk_instruction *step, char *total, const void *part,
                     int64_t count, int64_t earlier) {
    if (runner->routine->program->domain.inner > 1) fold(runner, step, total, part, count, earlier == 0);
    else
        runner->routine->loops->typed[step->dtype].reduce_rows(total + earlier * size_of(step->dtype), part,
                                                               1, count, step->op);
}

/* Reduces `count` folded elements, in place, to one for each of `lanes` interleaved rows. */
static void finish_fold(const wk_runner *runner, const wk_instruction *step, char *total, int64_t count,
                        int64_t lanes) {
    if (runner->routine->program->domain.inner == 1) {
        runner->routine->loops->typed[step->dtype].reduce_rows(total, total, 1, count, step->op);
        return;
    }
    for (int64_t columns = count / lanes; columns > 1; columns -= columns / 2) {
        const char *upper = total + (columns - columns / 2) * lanes * size_of(step->dtype);
        fold(runner, step, total, upper, columns / 2 * lanes, false);
    }
}

static wk_tile reduce_whole(const wk_runner *runner, int at, const wk_instruction *step, wk_span elements,
                            wk_span rows) {
    wk_domain domain = runner->routine->program->domain;
    const char *in = spread(runner, step->sources[0], elements.count);
    char *out = slot_of(runner, at);
    int64_t group = domain.columns * domain.inner, size = size_of(step->dtype);
    if (domain.inner == 1 && group <= WK_LONGEST_WHOLE_ROW) {
        runner->routine->loops->typed[step->dtype].reduce_rows(out, in, rows.count, group, step->op);
        return (wk_tile){out, false};
    }
    for (int64_t row = 0; row < rows.count; row += domain.inner, in += group * size) {
        for (int64_t done = 0; done < group; done += WK_TILE)
            add_part(runner, step, out + row * size, in + done * size, wk_lesser(group - done, WK_TILE),
                     done / WK_TILE);
        int64_t folded = domain.inner == 1 ? wk_ceil_div(group, WK_TILE) : wk_lesser(group, WK_TILE);
        finish_fold(runner, step, out + row * size, folded, domain.inner);
    }
    return (wk_tile){out, false};
}

/* ---- Passes ---- */

WK_INLINE void run_instruction(wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    wk_tile *value = &runner->values[at];
    if (step->per_row && span.count == 1 && step->opcode == WK_DO_APPLY && step->dtype == WK_F32 &&
        apply_to_one(step->op, runner->values[step->sources[0]].data,
                     runner->values[step->sources[step->source_count - 1]].data, &runner->singles[at].f32)) {
        *value = (wk_tile){&runner->singles[at], true};
        return;
    }
    switch (step->opcode) {
    case WK_DO_LOAD:
    case WK_DO_INDEX: *value = load(runner, at, step, span); break;
    case WK_DO_CONSTANT: break;
    case WK_DO_RANDOM: *value = draw(runner, at, step, span); break;
    case WK_DO_WHERE: *value = choose(runner, at, step, span); break;
    case WK_DO_BROADCAST: *value = broadcast(runner, at, step, span); break;
    case WK_DO_STORE: store(runner, step, span); break;
    default:
        *value = runner->routine->chains && wk_link_kind_of(step) ? add_link(runner, at, step, span)
                                                                  : transform(runner, at, step, span);
        break;
    }
}

void wk_runner_begin(wk_runner *runner, const wk_routine *routine, char *slots, int64_t slot_bytes) {
    runner->routine = routine;
    runner->inputs = routine->kernel->inputs;
    runner->slots = slots;
    runner->slot_bytes = slot_bytes;
    runner->has_run = false;
    runner->chain.count = 0;
    for (int at = 0; at < routine->program->count; at++) {
        const wk_instruction *step = &routine->program->instructions[at];
        if (step->opcode != WK_DO_CONSTANT) continue;
        runner->values[at] = (wk_tile){&step->constant, true}; /* an int's low bytes come first */
        if (wk_wide_of(step->dtype) != WK_F32) continue;
        runner->singles[at].f32 = (float)step->constant.f;
        runner->values[at].data = &runner->singles[at];
    }
}

void wk_run_whole(wk_runner *runner, wk_span elements, wk_span rows) {
    const wk_program *program = runner->routine->program;
    for (int at = 0; at < program->count; at++) {
        const wk_instruction *step = &program->instructions[at];
        if (step->opcode == WK_DO_CONSTANT || (runner->routine->placed[at].repeats && runner->has_run))
            continue;
        if (step->opcode == WK_DO_REDUCE) runner->values[at] = reduce_whole(runner, at, step, elements, rows);
        else run_instruction(runner, at, step, step->per_row ? rows : elements);
    }
    runner->has_run = true;
}

void wk_run_part(wk_runner *runner, wk_span elements, int64_t earlier) {
    const wk_program *program = runner->routine->program;
    for (int at = 0; at < program->count; at++) {
        const wk_instruction *step = &program->instructions[at];
        if (!step->per_row) run_instruction(runner, at, step, elements);
        else if (step->opcode == WK_DO_REDUCE)
            add_part(runner, step, slot_of(runner, at), spread(runner, step->sources[0], elements.count),
                     elements.count, earlier);
    }
}

void wk_finish_rows(wk_runner *runner, wk_span rows, int64_t folded) {
    const wk_program *program = runner->routine->program;
    for (int at = 0; at < program->count; at++) {
        const wk_instruction *step = &program->instructions[at];
        if (step->opcode == WK_DO_REDUCE) {
            finish_fold(runner, step, slot_of(runner, at), folded, rows.count);
            runner->values[at] = (wk_tile){slot_of(runner, at), false};
        } else if (step->per_row) {
            run_instruction(runner, at, step, rows);
        }
    }
}
