#include "graph/lower.h"

static const wk_instruction *instruction_at(const wk_lowered *lowered, int value) {
    return &lowered->built.program.instructions[value];
}

static int add_unary(wk_lowered *lowered, wk_opcode opcode, int source, wk_dtype dtype, bool per_row) {
    wk_instruction made = {.opcode = opcode, .dtype = dtype, .per_row = per_row, .source_count = 1};
    made.sources[0] = source;
    return wk_program_add(&lowered->built, made);
}

static int add_constant(wk_lowered *lowered, const wk_node *constant, wk_dtype dtype, bool per_row) {
    wk_instruction made = {.opcode = WK_DO_CONSTANT, .dtype = dtype, .per_row = per_row};
    made.constant = wk_scalar_cast(*(const wk_scalar *)constant->attributes, constant->dtype, dtype);
    return wk_program_add(&lowered->built, made);
}

/* Reads `input` for `node` from its base, which is done or an index. Each operand is read once. */
static int add_load(wk_lowered *lowered, const wk_node *node, wk_node *input, bool per_row) {
    wk_program_kernel *built = &lowered->built;
    wk_node *base = wk_base_of(input);
    bool is_index = wk_is_instruction(base, WK_DO_INDEX);
    int operand = built->kernel.input_count;
    wk_view *view = &built->inputs[operand];
    view->memory = is_index ? NULL : base->buffer.memory;
    view->dtype = input->dtype;
    wk_access_layout(node, input, &view->layout);
    for (int i = 0; i < operand; i++)
        if (lowered->loaded[i] == base && built->inputs[i].dtype == view->dtype &&
            wk_layout_equal(&built->inputs[i].layout, &view->layout))
            return lowered->loads[i];

    built->kernel.input_count++;
    lowered->loaded[operand] = base;
    lowered->loads[operand] =
        wk_program_add(built, (wk_instruction){.opcode = is_index ? WK_DO_INDEX : WK_DO_LOAD,
                                               .dtype = view->dtype,
                                               .per_row = per_row,
                                               .operand = operand});
    return lowered->loads[operand];
}

static int add_source(wk_lowered *lowered, const wk_node *node, int i, wk_dtype dtype, bool per_row) {
    wk_node *input = node->inputs[i], *base = wk_base_of(input);
    if (wk_is_instruction(base, WK_DO_CONSTANT)) return add_constant(lowered, base, dtype, per_row);
    bool in_step = !wk_is_generated(base) && wk_state_of(base) != WK_DONE;
    int value = in_step ? base->mark.value : add_load(lowered, node, input, per_row);
    bool source_per_row = instruction_at(lowered, value)->per_row;
    if (input->dtype != dtype) value = add_unary(lowered, WK_DO_CAST, value, dtype, source_per_row);
    return source_per_row == per_row ? value : add_unary(lowered, WK_DO_BROADCAST, value, dtype, per_row);
}

static wk_dtype source_dtype(const wk_node *node, int i) {
    if (node->descriptor->opcode == WK_DO_APPLY) return *(const wk_dtype *)node->attributes;
    return node->descriptor->opcode == WK_DO_WHERE && i == 0 ? WK_BOOL : node->dtype;
}

static int add_node(wk_lowered *lowered, wk_node *node, bool per_row) {
    wk_opcode opcode = node->descriptor->opcode;
    if (opcode == WK_DO_CONSTANT) return add_constant(lowered, node, node->dtype, per_row);
    if (opcode == WK_DO_INDEX) return add_load(lowered, node, node, per_row);
    if (opcode == WK_DO_CAST) return add_source(lowered, node, 0, node->dtype, per_row);
    wk_instruction made = {.opcode = opcode,
                           .op = node->descriptor->op,
                           .dtype = node->dtype,
                           .per_row = per_row,
                           .source_count = node->input_count};
    if (opcode == WK_DO_RANDOM) made.draw = *(const wk_draw *)node->attributes;
    for (int i = 0; i < node->input_count; i++)
        made.sources[i] =
            add_source(lowered, node, i, source_dtype(node, i), per_row && opcode != WK_DO_REDUCE);
    return wk_program_add(&lowered->built, made);
}

void wk_lower(const wk_step *step, wk_lowered *lowered) {
    wk_program_begin(&lowered->built, step->domain);
    int64_t elements = wk_domain_count(step->domain);
    for (wk_node *node = step->first; node; node = node->next) {
        node->mark.value = add_node(lowered, node, node->count != elements);
        if (!node->mark.stored) continue;
        lowered->stored[lowered->built.kernel.output_count] = node;
        wk_program_store(&lowered->built, NULL, node->mark.value);
    }
}

bool wk_may_overwrite(const wk_lowered *lowered, int output, int input) {
    return wk_node_bytes(lowered->loaded[input]) == wk_node_bytes(lowered->stored[output]) &&
           wk_program_may_overwrite(&lowered->built.kernel, output, input);
}
