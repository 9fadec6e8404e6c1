/* A kernel makes one pass over its rows for each reduction that waits for another. A value that two
 * passes need stays in registers if the recipe holds the row, and is computed again otherwise. All
 * stores wait for the end of the last pass, since an output may lie over an input. */
#include "backends/gpu/generate.h"

const struct wk_gpu_op wk_gpu_ops[WK_OP_COUNT] = {
#define WK_UNARY(name, takes, formula, ...) {#name, #formula, ""},
#define WK_MATH_UNARY(name, reads, gradient, ...) {#name, #name "(a)", #__VA_ARGS__},
#define WK_BINARY WK_UNARY
#define WK_MATH_BINARY(name, function, ...) {#name, #function "(a, b)", ""},
#define WK_COMPARISON(name, formula) {#name, #formula, ""},
#include "kernel/ops.def"
};

typedef struct {
    wk_source *source;
    const wk_gpu_recipe *recipe;
    const wk_dialect *dialect;
    int stages[WK_MAX_INSTRUCTIONS]; /* how many passes must have ended before a value is known */
    int arguments_at[WK_MAX_INSTRUCTIONS + 1];
    bool at_hand[WK_MAX_INSTRUCTIONS];
    int last_pass;
} generator;

/* Operators that can overflow work on unsigned ints, which wrap in every language. */
static wk_dtype type_taken(const wk_gpu_recipe *recipe, const wk_gpu_step *step) {
    wk_dtype type = wk_dtypes[recipe->steps[step->sources[0]].dtype].computed_as;
    bool wraps =
        step->op == WK_OP_neg || step->op == WK_OP_add || step->op == WK_OP_sub || step->op == WK_OP_mul;
    return !wraps ? type : type == WK_I32 ? WK_U32 : type == WK_I64 ? WK_U64 : type;
}

static void write_with(const generator *writer, const char *pattern, int id, int arguments_at) {
    const wk_gpu_recipe *recipe = writer->recipe;
    const wk_gpu_step *step = &recipe->steps[id];
    int rows = recipe->walk == WK_WALK_ACROSS ? recipe->width : 1, span = wk_gpu_span_of(recipe, step);
    int size = step->per_row ? span : span * recipe->chunks,
        unit = step->access == WK_ACCESS_PACKED ? span : 1;
    const wk_blank blanks[] = {
        {"walk", .number = recipe->walk},
        {"chunks", .number = recipe->chunks},
        {"width", .number = recipe->width},
        {"place", .text = wk_dtypes[recipe->place].name},
        {"threads", .number = recipe->most_threads},
        {"team", .number = recipe->team},
        {"id", .number = id},
        {"a", .number = step->sources[0]},
        {"b", .number = step->sources[step->source_count > 1 ? 1 : 0]},
        {"c", .number = step->sources[step->source_count > 2 ? 2 : 0]},
        {"level", .text = step->per_row ? "rows" : "elements"},
        {"dtype", .text = wk_dtypes[step->dtype].name},
        {"computed", .text = wk_dtypes[wk_dtypes[step->dtype].computed_as].name},
        {"op", .text = wk_gpu_ops[step->op].name},
        {"formula", .text = wk_gpu_ops[step->op].formula},
        {"taken", .text = wk_dtypes[type_taken(recipe, step)].name},
        {"operand", .number = step->operand},
        {"access", .number = step->access},
        {"rank", .number = step->rank},
        {"dims", .number = step->rank - 1},
        {"from", .text = wk_dtypes[wk_wide_of(recipe->steps[step->sources[0]].dtype)].name},
        {"rows", .number = rows},
        {"columns", .number = recipe->width / rows},
        {"size", .number = size},
        {"span", .number = span},
        {"unit", .number = unit},
        {"accesses", .number = size / unit},
        {"at", .number = arguments_at / (int)sizeof(uint32_t)},
        {0},
    };
    if (pattern) wk_source_write(writer->source, pattern, blanks);
}

static void write_step(const generator *writer, const char *pattern, int id) {
    write_with(writer, pattern, id, writer->arguments_at[id]);
}

static void write_frame(const generator *writer, const char *pattern) {
    write_with(writer, pattern, 0, writer->arguments_at[writer->recipe->count]);
}

/* As arguments.h lays them out. */
static void place_arguments(generator *writer) {
    size_t at = sizeof(wk_gpu_domain);
    for (int id = 0; id < writer->recipe->count; id++) {
        const wk_gpu_step *step = &writer->recipe->steps[id];
        writer->arguments_at[id] = (int)at;
        if (step->rank) at += sizeof(wk_gpu_operand) + (step->rank - 1) * sizeof(wk_gpu_dim);
        else if (step->opcode == WK_DO_CONSTANT) at += sizeof(uint64_t);
        else if (step->opcode == WK_DO_RANDOM) at += sizeof(wk_draw);
    }
    writer->arguments_at[writer->recipe->count] = (int)at;
}

static void write_statement(const generator *writer, int id) {
    write_step(writer, writer->dialect->statements[writer->recipe->steps[id].opcode], id);
}

static void find_stages(generator *writer) {
    for (int id = 0; id < writer->recipe->count; id++) {
        const wk_gpu_step *step = &writer->recipe->steps[id];
        int stage = 0;
        for (int i = 0; i < step->source_count; i++)
            stage = (int)wk_larger(stage, writer->stages[step->sources[i]]);
        if (!step->per_row) writer->last_pass = (int)wk_larger(writer->last_pass, stage);
        writer->stages[id] = stage + (step->opcode == WK_DO_REDUCE);
    }
}

static bool reduces_in(const generator *writer, int id, int pass) {
    return writer->recipe->steps[id].opcode == WK_DO_REDUCE && writer->stages[id] == pass + 1;
}

static void write_reductions(const generator *writer, const char *pattern, int pass) {
    for (int id = 0; id < writer->recipe->count; id++)
        if (reduces_in(writer, id, pass)) write_step(writer, pattern, id);
}

static void write_stores(const generator *writer, bool per_row) {
    for (int id = 0; id < writer->recipe->count; id++) {
        const wk_gpu_step *step = &writer->recipe->steps[id];
        if (step->opcode == WK_DO_STORE && step->per_row == per_row) write_statement(writer, id);
    }
}

static void write_row_values(const generator *writer, int stage) {
    for (int id = 0; id < writer->recipe->count; id++) {
        const wk_gpu_step *step = &writer->recipe->steps[id];
        bool is_plain = step->opcode != WK_DO_REDUCE && step->opcode != WK_DO_STORE;
        if (step->per_row && is_plain && writer->stages[id] == stage) write_statement(writer, id);
    }
}

static void write_element_values(generator *writer, int pass) {
    const wk_gpu_recipe *recipe = writer->recipe;
    bool needed[WK_MAX_INSTRUCTIONS] = {0};
    for (int id = recipe->count - 1; id >= 0; id--) {
        const wk_gpu_step *step = &recipe->steps[id];
        needed[id] = needed[id] && !step->per_row && !writer->at_hand[id];
        bool is_stored = step->opcode == WK_DO_STORE && !step->per_row && pass == writer->last_pass;
        if (needed[id] || is_stored || reduces_in(writer, id, pass))
            for (int i = 0; i < step->source_count; i++) needed[step->sources[i]] = true;
    }
    for (int id = 0; id < recipe->count; id++) {
        if (!needed[id]) continue;
        write_statement(writer, id);
        writer->at_hand[id] = recipe->holds_row;
    }
}

static void write_pass(generator *writer, int pass) {
    const wk_dialect *dialect = writer->dialect;
    write_reductions(writer, dialect->start_reduction, pass);
    write_frame(writer, writer->recipe->holds_row ? dialect->begin_only_round : dialect->begin_pass);
    write_element_values(writer, pass);
    write_reductions(writer, dialect->statements[WK_DO_REDUCE], pass);
    if (pass == writer->last_pass) write_stores(writer, false);
    write_frame(writer, dialect->end_pass);
    write_reductions(writer, dialect->finish_reduction, pass);
}

/* Whether one lane could store a row's value over an input that another lane has yet to load. */
static bool lanes_may_race(const wk_gpu_recipe *recipe) {
    bool broadcasts = false, stores_rows = false;
    for (int id = 0; id < recipe->count; id++) {
        broadcasts |= recipe->steps[id].opcode == WK_DO_BROADCAST;
        stores_rows |= recipe->steps[id].opcode == WK_DO_STORE && recipe->steps[id].per_row;
    }
    return broadcasts && stores_rows;
}

void wk_gpu_generate(wk_source *source, const wk_gpu_recipe *recipe, const wk_dialect *dialect) {
    generator writer = {.source = source, .recipe = recipe, .dialect = dialect};
    find_stages(&writer);
    place_arguments(&writer);
    write_frame(&writer, dialect->head);
    for (int id = 0; id < recipe->count; id++)
        write_step(&writer, dialect->arguments[recipe->steps[id].opcode], id);
    write_frame(&writer, dialect->entry);
    for (int id = 0; id < recipe->count; id++)
        if (recipe->steps[id].opcode != WK_DO_STORE) write_step(&writer, dialect->variable, id);

    write_row_values(&writer, 0);
    for (int pass = 0; pass <= writer.last_pass; pass++) {
        write_pass(&writer, pass);
        write_row_values(&writer, pass + 1);
    }
    if (lanes_may_race(recipe)) write_frame(&writer, dialect->barrier);
    write_stores(&writer, true);
    write_frame(&writer, dialect->tail);
}
