#include "backends/cpu/runner.h"

#include <string.h>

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
    WK_LOOPS(wk_moves)->load[dtype](runner->slots, value->data, &(wk_region){0, count, 0, 1, 0});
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

/* A uniform value leaves its slot, where a chain could overwrite it before its last block. */
WK_INLINE wk_tile single(wk_runner *runner, int at, const void *element, wk_dtype dtype) {
    if (size_of(wk_wide_of(dtype)) == sizeof(float)) memcpy(&runner->singles[at], element, sizeof(float));
    else memcpy(&runner->singles[at], element, sizeof(double));
    return (wk_tile){&runner->singles[at], true};
}

WK_INLINE wk_tile load(wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    const wk_view *view = &runner->inputs[step->operand];
    const wk_layout *layout = &view->layout;
    bool reads = step->opcode == WK_DO_LOAD;
    wk_load_loop *loop =
        reads ? WK_LOOPS(wk_moves)->load[step->dtype] : WK_LOOPS(wk_tile_loops)->typed[step->dtype].index;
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
    if (reads && (stride == 0 || stride == 1) && wk_is_wide(step->dtype))
        return (wk_tile){(const char *)view->memory + start * size_of(step->dtype), stride == 0};
    loop(slot, view->memory, &(wk_region){start, stride ? span.count : 1, stride, 1, 0});
    return stride ? (wk_tile){slot, false} : single(runner, at, slot, step->dtype);
}

RARE static wk_tile draw(const wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    void *out = destination(runner, at, span);
    WK_LOOPS(wk_tile_loops)->typed[step->dtype].draw(out, step->draw, (uint64_t)span.first, span.count);
    return (wk_tile){out, false};
}

/* For a row's statistics, which are one f32 each: calling a loop would take several times as long. */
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
    const wk_typed_loops *typed = WK_LOOPS(wk_tile_loops)->typed;
    wk_dtype from = runner->routine->program->instructions[step->sources[0]].dtype;
    wk_tile a = runner->values[step->sources[0]], b = runner->values[step->sources[step->source_count - 1]];
    if (runner->routine->placed[at].is_source) return a;
    bool uniform = a.uniform && b.uniform;
    void *out = uniform ? &runner->singles[at] : destination(runner, at, span);
    int64_t count = uniform ? 1 : span.count;
    if (step->opcode == WK_DO_CAST) {
        bool is_there = out == a.data && wk_keeps_bits(from, step->dtype);
        if (!is_there) typed[wk_wide_of(from)].cast(out, a.data, count, step->dtype);
        return (wk_tile){out, uniform};
    }
    a.uniform &= !uniform;
    typed[wk_wide_of(from)].apply(out, a, b, count, step->op);
    if (step->dtype == from && !wk_is_wide(from)) typed[wk_wide_of(from)].cast(out, out, count, from);
    return (wk_tile){out, uniform};
}

RARE static wk_tile choose(const wk_runner *runner, int at, const wk_instruction *step, wk_span span) {
    const uint32_t *mask = spread(runner, step->sources[0], span.count);
    void *out = destination(runner, at, span);
    WK_LOOPS(wk_tile_loops)
        ->typed[wk_wide_of(step->dtype)]
        .where(out, mask, runner->values[step->sources[1]], runner->values[step->sources[2]], span.count);
    return (wk_tile){out, false};
}

static wk_tile broadcast(wk_runner *runner, int at, const wk_instruction *step, wk_span elements) {
    wk_tile source = runner->values[step->sources[0]];
    int64_t columns = runner->routine->program->domain.columns;
    bool by_rows = runner->routine->goes_by_rows;
    if (!by_rows && (source.uniform || elements.count == columns))
        return single(runner, at, source.data, step->dtype);
    int64_t rows = elements.count / columns;
    wk_region region =
        by_rows ? (wk_region){0, rows, !source.uniform, 1, 0} : (wk_region){0, columns, 0, rows, 1};
    WK_LOOPS(wk_moves)->load[wk_wide_of(step->dtype)](slot_of(runner, at), source.data, &region);
    return (wk_tile){slot_of(runner, at), by_rows};
}

static void store(const wk_runner *runner, const wk_instruction *step, wk_span span) {
    const wk_routine *routine = runner->routine;
    const void *value = spread(runner, step->sources[0], span.count);
    void *out = output_at(runner, step->operand, span.first);
    if (value == out) return;
    if (routine->streams && !step->per_row && wk_is_wide(step->dtype))
        WK_LOOPS(wk_moves)->stream(out, value, span.count * size_of(step->dtype));
    else WK_LOOPS(wk_moves)->store[step->dtype](out, value, span.count);
}

/* ---- Reductions. If `inner` is 1, each part is reduced, and then the parts' results. Otherwise parts are
 * folded onto each other element by element, and the fold is then halved. Whole rows take the same steps as
 * rows that come in parts, so fusion changes no bit. ---- */

static void fold(const wk_instruction *step, void *total, const void *part, int64_t count, bool starts) {
    if (starts) memcpy(total, part, (size_t)(count * size_of(step->dtype)));
    else
        WK_LOOPS(wk_tile_loops)
            ->typed[step->dtype]
            .apply(total, (wk_tile){total, false}, (wk_tile){part, false}, count, step->op);
}

static void reduce_rows(const wk_instruction *step, void *out, const void *in, int64_t rows,
                        int64_t columns) {
    WK_LOOPS(wk_rows)->of[step->dtype].reduce(out, in, rows, columns, step->op);
}

static void reduce_parts(const wk_instruction *step, char *out, const char *in, int64_t count) {
    int64_t whole = count % WK_TILE ? wk_parts_in(count) - 1 : count / WK_TILE, size = size_of(step->dtype);
    if (whole) reduce_rows(step, out, in, whole, WK_TILE);
    if (count % WK_TILE)
        reduce_rows(step, out + whole * size, in + whole * WK_TILE * size, 1, count - whole * WK_TILE);
}

/* Reduces `count` folded elements, in place, to one for each of `lanes` interleaved rows. */
static void finish_fold(const wk_instruction *step, char *total, int64_t count, int64_t lanes) {
    for (int64_t columns = count / lanes; columns > 1; columns -= columns / 2) {
        const char *upper = total + (columns - columns / 2) * lanes * size_of(step->dtype);
        fold(step, total, upper, columns / 2 * lanes, false);
    }
}

static void add_part(const wk_runner *runner, int at, const wk_instruction *step, int64_t count) {
    const void *part = spread(runner, step->sources[0], count);
    char *total = slot_of(runner, at);
    if (runner->routine->program->domain.inner > 1) fold(step, total, part, count, runner->parts == 0);
    else reduce_parts(step, total + runner->parts * size_of(step->dtype), part, count);
}

static const void *reduce_whole(const wk_runner *runner, int at, const wk_instruction *step, wk_span elements,
                                wk_span rows) {
    wk_domain domain = runner->routine->program->domain;
    const char *in = spread(runner, step->sources[0], elements.count);
    char *out = slot_of(runner, at);
    int64_t group = domain.columns * domain.inner, size = size_of(step->dtype);
    if (domain.inner == 1 && wk_parts_in(group) == 1) {
        out = destination(runner, at, rows);
        reduce_rows(step, out, in, rows.count, group);
    } else if (domain.inner == 1) {
        uint64_t results[WK_PARTS_PER_BLOCK];
        /* Equal parts are taken across rows, for the loop to read several far apart. */
        int64_t parts = wk_parts_in(group), together = group % WK_TILE ? 1 : rows.count;
        for (int64_t row = 0; row < rows.count; row += together) {
            reduce_parts(step, (char *)results, in + row * group * size, together * group);
            reduce_rows(step, out + row * size, results, together, parts);
        }
    } else {
        for (int64_t row = 0; row < rows.count; row += domain.inner, in += group * size) {
            fold(step, out + row * size, in, group, true);
            finish_fold(step, out + row * size, group, domain.inner);
        }
    }
    return out;
}

/* ---- Chains ---- */

WK_INLINE wk_link bind(wk_runner *runner, const wk_chain_loops *loops, const wk_planned_link *link,
                       wk_span span) {
    const wk_routine *routine = runner->routine;
    const wk_instruction *step = &routine->program->instructions[link->at];
    wk_tile *value = &runner->values[link->at];
    switch (link->role) {
    case WK_LINK_READS: return (wk_link){link->loop[value->uniform], value->data, link->shift};
    case WK_LINK_KEEPS:
        *value = (wk_tile){destination(runner, link->at, span), false};
        return (wk_link){*link->loop, value->data, 0};
    case WK_LINK_LOADS: {
        const wk_view *view = &runner->inputs[step->operand];
        return (wk_link){*link->loop,
                         wk_view_start(view) + span.first * view->layout.strides[0] * size_of(step->dtype),
                         0};
    }
    case WK_LINK_STORES: {
        const char *out = output_at(runner, step->operand, span.first);
        int64_t row_bytes =
            routine->goes_by_rows ? routine->program->domain.columns * size_of(step->dtype) : 0;
        bool splits_lines =
            link->loop == &loops->stream && ((uintptr_t)out | (uintptr_t)row_bytes) % WK_CACHE_LINE;
        return (wk_link){splits_lines ? loops->write : *link->loop, out, 0};
    }
    default: return (wk_link){*link->loop, NULL, 0};
    }
}

/* Gives the end of the links. Those that fetch come second, after the one that starts the chain. */
static wk_link *bind_all(wk_runner *runner, const wk_chain_loops *loops, const wk_action *chain, wk_span span,
                         wk_link *links) {
    const wk_routine *routine = runner->routine;
    const wk_planned_link *planned = &routine->links[chain->first_link];
    *links++ = bind(runner, loops, planned, span);
    for (const wk_fetch *fetch = routine->fetches; fetch < routine->fetches + routine->fetch_count; fetch++)
        if (fetch->chain == chain)
            *links++ = (wk_link){loops->fetch[fetch->step], fetch->start + span.first * fetch->step, 0};
    for (int i = 1; i < chain->link_count; i++) *links++ = bind(runner, loops, planned + i, span);
    links->loop = NULL;
    return links;
}

/* Gives false if the tile is too short for it. */
static bool run_chain(wk_runner *runner, const wk_action *chain, wk_span span, int64_t rows) {
    const wk_routine *routine = runner->routine;
    int at = chain[chain->chained - 1].at;
    const wk_instruction *last = &routine->program->instructions[at];
    const wk_chain_loops *loops = wk_chain_loops_for(last);
    if (span.count < loops->block) return false;
    wk_link links[WK_MAX_FETCHED + WK_MAX_LINKS + 1], *end = bind_all(runner, loops, chain, span, links);

    int64_t columns = routine->program->domain.columns, parts = wk_parts_in(span.count);
    wk_pieces each_row = {rows, columns, columns, routine->goes_by_rows};
    if (last->opcode != WK_DO_REDUCE) {
        loops->run(links, routine->goes_by_rows ? &each_row : &(wk_pieces){1, 0, span.count, false});
        return true;
    }
    wk_pieces each_part = {parts, WK_TILE, span.count - (parts - 1) * WK_TILE, false};
    char *out = slot_of(runner, at) + runner->parts * size_of(last->dtype);
    loops->reduce(out, links, end - 1, rows > 1 ? &each_row : &each_part, last->op);
    if (rows == 1 && parts > 1) reduce_rows(last, out, out, 1, parts);
    runner->values[at] = (wk_tile){out, false};
    return true;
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
    case WK_DO_RANDOM: *value = draw(runner, at, step, span); break;
    case WK_DO_WHERE: *value = choose(runner, at, step, span); break;
    case WK_DO_BROADCAST: *value = broadcast(runner, at, step, span); break;
    case WK_DO_STORE: store(runner, step, span); break;
    default: *value = transform(runner, at, step, span); break;
    }
}

void wk_runner_begin(wk_runner *runner, const wk_routine *routine, char *slots, int64_t slot_bytes) {
    runner->routine = routine;
    runner->inputs = routine->kernel->inputs;
    runner->slots = slots;
    runner->slot_bytes = slot_bytes;
    runner->has_run = routine->first_of_tile == 0;
    runner->parts = 0;
    for (int at = 0; at < routine->program->count; at++) {
        const wk_instruction *step = &routine->program->instructions[at];
        if (step->opcode != WK_DO_CONSTANT) continue;
        runner->values[at] = (wk_tile){&step->constant, true}; /* an int's low bytes come first */
        if (wk_wide_of(step->dtype) != WK_F32) continue;
        runner->singles[at].f32 = (float)step->constant.f;
        runner->values[at].data = &runner->singles[at];
    }
}

/* No later tile is longer than the first. */
RARE static void run_repeating(wk_runner *runner, wk_span elements) {
    const wk_routine *routine = runner->routine;
    if (routine->goes_by_rows) elements.count = routine->program->domain.columns;
    for (int i = 0; i < routine->first_of_tile; i++) {
        int at = routine->actions[i].at;
        const wk_instruction *step = &routine->program->instructions[at];
        runner->values[at] = routine->placed[at].is_source ? runner->values[step->sources[0]]
                                                           : load(runner, at, step, elements);
    }
    runner->has_run = true;
}

void wk_run_tile(wk_runner *runner, wk_span elements, wk_span rows) {
    const wk_routine *routine = runner->routine;
    if (!runner->has_run) run_repeating(runner, elements);
    const wk_action *end = routine->actions + routine->end_of_tile;
    for (const wk_action *action = routine->actions + routine->first_of_tile; action < end; action++) {
        const wk_instruction *step = &routine->program->instructions[action->at];
        if (action->chained && run_chain(runner, action, elements, rows.count)) {
            action += action->chained - 1;
        } else if (step->opcode != WK_DO_REDUCE) {
            run_instruction(runner, action->at, step, step->per_row ? rows : elements);
        } else if (routine->in_parts) {
            add_part(runner, action->at, step, elements.count);
        } else {
            runner->values[action->at] =
                (wk_tile){reduce_whole(runner, action->at, step, elements, rows), false};
        }
    }
    if (routine->in_parts)
        runner->parts += routine->program->domain.inner == 1 ? wk_parts_in(elements.count) : 1;
}

void wk_run_bare_parts(wk_runner *runner, wk_region parts) {
    const wk_instruction *step = &runner->routine->program->instructions[WK_BARE_REDUCE];
    parts.start += runner->inputs->layout.offset;
    WK_LOOPS(wk_rows)->of[step->dtype].fold_runs(slot_of(runner, WK_BARE_REDUCE), runner->inputs->memory,
                                                 &parts, step->op);
    runner->parts = parts.runs;
}

void wk_finish_rows(wk_runner *runner, wk_span rows, int64_t columns) {
    const wk_routine *routine = runner->routine;
    for (int i = 0; i < routine->action_count; i++) {
        int at = routine->actions[i].at;
        const wk_instruction *step = &routine->program->instructions[at];
        if (i >= routine->end_of_tile) run_instruction(runner, at, step, rows);
        if (step->opcode != WK_DO_REDUCE) continue;
        char *total = slot_of(runner, at);
        if (routine->program->domain.inner == 1) reduce_rows(step, total, total, 1, runner->parts);
        else finish_fold(step, total, columns * rows.count, rows.count);
        runner->values[at] = (wk_tile){total, false};
    }
    runner->parts = 0;
}
