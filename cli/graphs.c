#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "tensors.h"

static wk_graph *load_graph(const char *path) {
    wk_graph *graph = wk_graph_load(path);
    CHECK(graph);
    return graph;
}

int print_graph(const arguments *given) {
    wk_graph *graph = load_graph(given->files[0]);
    CHECK(wk_graph_write_dot(graph, stdout) == WK_OK);
    wk_graph_free(graph);
    return EXIT_SUCCESS;
}

/* A run's operands are its inputs and then its state, and its results are its outputs and then its state. */
static label name_among(const char *first_kind, int first_count, int index) {
    label name;
    snprintf(name.text, sizeof name.text, "%s_%d", index < first_count ? first_kind : "state",
             index < first_count ? index : index - first_count);
    return name;
}

static int operand_count(wk_graph *graph) {
    return wk_graph_input_count(graph) + wk_graph_state_count(graph);
}

static label operand_name(wk_graph *graph, int index) {
    return name_among("input", wk_graph_input_count(graph), index);
}

static wk_tensor_type operand_type(wk_graph *graph, int index) {
    int inputs = wk_graph_input_count(graph);
    return index < inputs ? wk_graph_input_type(graph, index) : wk_graph_state_type(graph, index - inputs);
}

/* Whether the file has every operand's name. If not, its order must serve, and agree with any name it has. */
static bool goes_by_name(wk_graph *graph, wk_reader *file, const char *path) {
    int missing = -1;
    bool in_order = wk_reader_count(file) == operand_count(graph);
    for (int i = operand_count(graph) - 1; i >= 0; i--) {
        int found = wk_reader_find(file, operand_name(graph, i).text);
        if (found < 0) missing = i;
        else in_order &= found == i;
    }
    if (missing < 0 || in_order) return missing < 0;
    wk_tensor_type type = operand_type(graph, missing);
    fail(EXIT_REFUSED,
         "\"%s\" has no %s, a tensor of %s%s; the graph takes %s and %d of state, and the file has %s", path,
         operand_name(graph, missing).text, wk_dtype_name(type.dtype), shape_text(type.shape).text,
         count_text(wk_graph_input_count(graph), "input").text, wk_graph_state_count(graph),
         count_text(wk_reader_count(file), "tensor").text);
}

static void load_operands(wk_graph *graph, const char *path, wk_device *device, wk_tensor **operands) {
    wk_reader *file = open_file(path);
    bool by_name = goes_by_name(graph, file, path);
    progress_begin("reading", bytes_in(file));
    for (int i = 0; i < operand_count(graph); i++) {
        wk_file_entry entry =
            wk_reader_entry(file, by_name ? wk_reader_find(file, operand_name(graph, i).text) : i);
        wk_tensor_type type = operand_type(graph, i);
        if (entry.dtype != type.dtype || !same_shape(entry.shape, type.shape))
            fail(EXIT_REFUSED, "the graph's %s is %s%s, but \"%.200s\" is %s%s", operand_name(graph, i).text,
                 wk_dtype_name(type.dtype), shape_text(type.shape).text, entry.name,
                 wk_dtype_name(entry.dtype), shape_text(entry.shape).text);
        CHECK(operands[i] = wk_reader_load(file, entry.name, device));
        progress_advance(entry.nbytes);
    }
    progress_hide();
    wk_reader_free(file);
}

static void save_results(const char *path, wk_tensors outputs, wk_tensors state, wk_device *device) {
    wk_dict *dict = wk_dict_new();
    for (int i = 0; i < outputs.count + state.count; i++)
        CHECK(wk_dict_put(dict, name_among("output", outputs.count, i).text,
                          i < outputs.count ? outputs.at[i] : state.at[i - outputs.count]));
    size_t written = save_file(path, dict, (wk_save_options){0});
    print_padded(path, 0);
    printf(": %s, %s; run on %s\n", count_text(wk_dict_count(dict), "tensor").text, size_text(written).text,
           wk_device_name(device));
    wk_dict_free(dict);
}

int run_graph(const arguments *given) {
    const char *device_name = given->options[OPTION_DEVICE], *out = given->options[OPTION_OUTPUT];
    require_known_extension(out);
    wk_device *device = device_name ? wk_device_get(device_name) : wk_device_default();
    CHECK(device);
    wk_graph *graph = load_graph(given->files[0]);
    int output_count = wk_graph_output_count(graph);
    wk_tensor **operands =
        allocated(calloc((size_t)operand_count(graph) + (size_t)output_count + 1, sizeof(wk_tensor *)));
    wk_tensor **outputs = operands + operand_count(graph);
    wk_tensors inputs = {wk_graph_input_count(graph), operands};
    wk_tensors state = {wk_graph_state_count(graph), operands + inputs.count};
    load_operands(graph, given->files[1], device, operands);
    CHECK(wk_graph_run(graph, device, inputs, state, outputs, output_count) == WK_OK);
    save_results(out, (wk_tensors){output_count, outputs}, state, device);
    free(operands);
    wk_graph_free(graph);
    return EXIT_SUCCESS;
}
