#include "capture/graph.h"

#include <stdlib.h>
#include <string.h>

#include "capture/schedule.h"
#include "ops/quantized/parts.h"

const wk_descriptor wk_placeholder_descriptor = {.name = "input"};

wk_graph *wk_graph_new(int input_count, int state_count, int output_count) {
    size_t port_count = (size_t)input_count + 2 * (size_t)state_count + (size_t)output_count;
    wk_graph *graph = wk_alloc_zeroed(1, sizeof *graph + port_count * sizeof(wk_tensor *));
    if (!graph) return NULL;
    graph->output_checks = wk_alloc_zeroed((size_t)output_count, sizeof(wk_check_list));
    if (!graph->output_checks) {
        wk_dealloc(graph);
        return NULL;
    }
    graph->inputs = (wk_tensors){input_count, graph->ports};
    graph->state = (wk_tensors){state_count, graph->inputs.at + input_count};
    graph->next_state = (wk_tensors){state_count, graph->state.at + state_count};
    graph->outputs = (wk_tensors){output_count, graph->next_state.at + state_count};
    return graph;
}

void wk_graph_free(wk_graph *graph) {
    if (!graph) return;
    for (wk_schedule *schedule = graph->schedules, *next; schedule; schedule = next) {
        next = schedule->next;
        wk_schedule_free(schedule);
    }
    for (wk_tensor **port = graph->ports; port < graph->outputs.at + graph->outputs.count; port++)
        wk_free(*port);
    for (int i = 0; i < graph->values.count; i++) wk_free(graph->values.at[i]);
    for (int i = 0; i < graph->checks.count; i++) wk_checks_release(graph->checks.at[i]);
    for (int i = 0; i < graph->outputs.count; i++) wk_array_free(&graph->output_checks[i]);
    wk_dealloc(graph->output_checks);
    wk_array_free(&graph->state_checks);
    wk_array_free(&graph->checks);
    wk_array_free(&graph->values);
    wk_array_free(&graph->nodes);
    wk_map_free(&graph->places);
    wk_dealloc(graph);
}

/* ---- Ports ---- */

bool wk_writes_state(const wk_graph *graph, int place) {
    wk_node *first = wk_node_of(graph->state.at[place]), *next = wk_node_of(graph->next_state.at[place]);
    for (int part = 0; part < wk_part_count(first); part++)
        if (wk_part(first, part) != wk_part(next, part)) return true;
    return false;
}

static bool is_like(const wk_node *node, const wk_node *model, const wk_device *device) {
    return node->dtype == wk_dtype_on(device, model->dtype) && node->rank == model->rank &&
           memcmp(node->sizes, model->sizes, (size_t)node->rank * sizeof(int64_t)) == 0;
}

bool wk_can_stand_for(const wk_tensor *t, const wk_tensor *port, wk_device *device) {
    const wk_node *node = wk_node_of(t), *model = wk_node_of(port);
    if (!is_like(node, model, device) || wk_is_packed(t) != wk_is_packed(port)) return false;
    if (!wk_is_packed(t)) return true;
    const wk_packing *a = wk_packing_of(t), *b = wk_packing_of(port);
    return a->value == b->value && a->axis == b->axis && !a->listed == !b->listed &&
           (!a->listed || wk_dims_equal(a->block, b->block)) &&
           is_like(node->inputs[WK_PART_SCALES], model->inputs[WK_PART_SCALES], device);
}

wk_formatted wk_port_text(wk_tensor *t) {
    wk_formatted port;
    wk_quant_scheme scheme;
    int used =
        snprintf(port.text, sizeof port.text, "%s%s", wk_tensor_text(t).text, wk_is_packed(t) ? " as " : "");
    if (wk_is_packed(t) && wk_quant_scheme_of(t, &scheme) == WK_OK)
        wk_quant_scheme_format(scheme, port.text + used, sizeof port.text - (size_t)used);
    return port;
}

/* ---- Listing nodes ---- */

bool wk_list_parts(wk_node_list *parts, wk_tensors tensors) {
    for (int i = 0; i < tensors.count; i++) {
        wk_node *node = wk_node_of(tensors.at[i]);
        for (int part = 0; part < wk_part_count(node); part++)
            if (!wk_array_push(parts, wk_part(node, part))) return false;
    }
    return true;
}

bool wk_list_results(wk_node_list *nodes, const wk_graph *graph) {
    for (int i = 0; i < graph->checks.count; i++)
        if (!wk_array_push(nodes, wk_check_at(graph, i)->word)) return false;
    return wk_list_parts(nodes, graph->next_state) && wk_list_parts(nodes, graph->outputs);
}

static bool visit(wk_node_list *found, wk_map *places, wk_node *node) {
    wk_node *base = wk_base_of(node);
    return wk_map_get(places, base) >= 0 || (wk_map_put(places, base, 0) && wk_array_push(found, base));
}

/* A serial is greater than its inputs' only if they need computing, so the others come first. */
static int by_age(const void *a, const void *b) {
    const wk_node *first = *(wk_node *const *)a, *second = *(wk_node *const *)b;
    int later = (first->count && !wk_is_generated(first)) - (second->count && !wk_is_generated(second));
    return later ? later : (first->serial > second->serial) - (first->serial < second->serial);
}

bool wk_list_history(wk_node_list *nodes, wk_map *places) {
    wk_node_list found = {0};
    bool listed = true;
    for (int i = 0; listed && i < nodes->count; i++) listed = visit(&found, places, nodes->at[i]);
    for (int at = 0; listed && at < found.count; at++)
        for (int i = 0; listed && i < wk_operand_count(found.at[at]); i++)
            listed = visit(&found, places, found.at[at]->inputs[i]);
    if (found.count) qsort(found.at, (size_t)found.count, sizeof(wk_node *), by_age);
    for (int at = 0; at < found.count; at++) wk_map_put(places, found.at[at], at);
    wk_array_free(nodes);
    *nodes = found;
    return listed;
}

/* ---- Properties ---- */

int wk_graph_input_count(wk_graph *graph) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? graph->inputs.count : -1;
}

int wk_graph_state_count(wk_graph *graph) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? graph->state.count : -1;
}

int wk_graph_output_count(wk_graph *graph) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? graph->outputs.count : -1;
}

int wk_graph_value_count(wk_graph *graph) {
    WK_NAME_ERRORS;
    if (!wk_given(graph, "the graph")) return -1;
    int count = 0;
    for (int i = 0; i < graph->values.count; i++)
        count += !wk_entry_of(wk_node_of(graph->values.at[i]))->is_scales;
    return count;
}

static wk_tensor_type type_among(wk_tensors ports, int index, const char *kind) {
    if (index >= 0 && index < ports.count)
        return (wk_tensor_type){wk_shape_of(ports.at[index]), wk_dtype_of(ports.at[index])};
    wk_refuse(WK_ERR_INDEX, "%s %d is outside [0, %d)", kind, index, ports.count);
    return (wk_tensor_type){0};
}

wk_tensor_type wk_graph_input_type(wk_graph *graph, int index) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? type_among(graph->inputs, index, "input") : (wk_tensor_type){0};
}

wk_tensor_type wk_graph_state_type(wk_graph *graph, int index) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? type_among(graph->state, index, "state") : (wk_tensor_type){0};
}

wk_tensor_type wk_graph_output_type(wk_graph *graph, int index) {
    WK_NAME_ERRORS;
    return wk_given(graph, "the graph") ? type_among(graph->outputs, index, "output") : (wk_tensor_type){0};
}
