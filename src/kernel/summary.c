#include "kernel/summary.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "kernel/program.h"

static void append(char *text, size_t size, const char *word) {
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", used ? " " : "", word);
}

/* NULL for one that only brings or takes a value. */
static const char *name_of(const wk_instruction *instruction) {
    static const char *const rows[WK_OP_COUNT] = {
#define WK_UNARY(name, ...) #name,
#define WK_MATH_UNARY WK_UNARY
#define WK_BINARY WK_UNARY
#define WK_MATH_BINARY WK_UNARY
#define WK_COMPARISON WK_UNARY
#include "kernel/ops.def"
    };
    static const char *const reductions[WK_OP_COUNT] = {
        [WK_OP_add] = "sum", [WK_OP_mul] = "prod", [WK_OP_maximum] = "max", [WK_OP_minimum] = "min"};
    static const char *const others[WK_DO_STORE + 1] = {
        [WK_DO_INDEX] = "index", [WK_DO_RANDOM] = "random", [WK_DO_CAST] = "cast", [WK_DO_WHERE] = "where"};
    if (instruction->opcode == WK_DO_APPLY) return rows[instruction->op];
    return instruction->opcode == WK_DO_REDUCE ? reductions[instruction->op] : others[instruction->opcode];
}

static void list_operations(const wk_kernel *kernel, char *text, size_t size) {
    static const char *const families[] = {
        [WK_PROGRAM] = "fill",        [WK_COPY] = "copy",
        [WK_GATHER] = "gather",       [WK_SCATTER] = "scatter",
        [WK_SCAN] = "scan",           [WK_SORT] = "sort",
        [WK_MATMUL] = "matmul",       [WK_QUANTIZED_MATMUL] = "quantized_matmul",
        [WK_ATTENTION] = "attention", [WK_CONVOLUTION] = "convolution",
        [WK_POOLING] = "pooling",     [WK_RESAMPLE] = "resample",
        [WK_EXTREME] = "extreme"};
    _Static_assert(WK_LENGTH(families) == WK_FAMILY_COUNT, "each family has a name");
    const wk_program *program = kernel->arguments;
    for (int i = 0; kernel->family == WK_PROGRAM && i < program->count; i++)
        if (name_of(&program->instructions[i])) append(text, size, name_of(&program->instructions[i]));
    if (!*text) append(text, size, families[kernel->family]);
}

/* A broadcast element counts once. */
static int64_t bytes_of(const wk_view *view) {
    int64_t bytes = view->memory ? wk_dtypes[view->dtype].size : 0;
    for (int dim = 0; dim < view->layout.rank; dim++)
        if (view->layout.strides[dim]) bytes *= view->layout.sizes[dim];
    return bytes;
}

static int64_t list_views(const wk_view *views, int count, char *text, size_t size) {
    int64_t bytes = 0;
    for (const wk_view *view = views; view < views + count; view++) {
        append(text, size,
               wk_sizes_text(wk_dtype_name(view->dtype), view->layout.rank, view->layout.sizes).text);
        bytes += bytes_of(view);
    }
    return bytes;
}

void wk_summarize(const wk_kernel *kernel, wk_kernel_summary *summary) {
    *summary->operations = *summary->inputs = *summary->outputs = '\0';
    list_operations(kernel, summary->operations, sizeof summary->operations);
    snprintf(summary->name, sizeof summary->name, "%.*s", (int)sizeof summary->name - 1, summary->operations);
    int64_t read = list_views(kernel->inputs, kernel->input_count, summary->inputs, sizeof summary->inputs);
    int64_t written =
        list_views(kernel->outputs, kernel->output_count, summary->outputs, sizeof summary->outputs);
    /* These two touch only the elements that their indices name. */
    if (kernel->family == WK_GATHER) read = bytes_of(&kernel->inputs[1]) + written;
    if (kernel->family == WK_SCATTER)
        written = wk_layout_count(&kernel->inputs[1].layout) * wk_dtypes[kernel->outputs->dtype].size;
    summary->bytes = read + written;
}
