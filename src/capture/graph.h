/* A graph is nodes that are never computed, on a device of their own. Nothing changes them, so any thread may
 * copy them to another device, where they are planned. */
#pragma once

#include "base/alloc.h"
#include "base/map.h"
#include "tensor/capture.h"
#include "tensor/convert.h"

typedef WK_ARRAY(wk_node *) wk_node_list;

/* Some of a graph's checks, by their places in it. */
typedef WK_ARRAY(int) wk_check_list;

struct wk_graph {
    wk_node_list nodes; /* bases, each after its inputs; the handles below keep them */
    wk_map places;      /* of each of those */

    /* Inputs and state are placeholders, or are quantized and have placeholders for parts. */
    wk_tensors inputs, state, next_state, outputs;
    WK_ARRAY(wk_tensor *) values;

    WK_ARRAY(wk_checks *) checks; /* each a set of one */
    wk_check_list state_checks, *output_checks;

    uint64_t drawn;                /* Philox blocks in each run */
    struct wk_schedule *schedules; /* one for each device, guarded by WK_LOCK_GRAPH */
    wk_tensor *ports[];            /* what the four lists point into */
};

/* A graph without nodes, whose lists hold NULL. */
wk_graph *wk_graph_new(int input_count, int state_count, int output_count);

extern const wk_descriptor wk_placeholder_descriptor;

static inline bool wk_is_placeholder(const wk_node *node) {
    return node->descriptor == &wk_placeholder_descriptor;
}

static inline int wk_place_in(const wk_graph *graph, wk_node *node) {
    return wk_map_get(&graph->places, wk_base_of(node));
}

static inline wk_check *wk_check_at(const wk_graph *graph, int place) {
    return graph->checks.at[place]->at[0];
}

/* A run deals in parts: the codes and scales of a quantized tensor, and any other tensor whole. */
static inline int wk_part_count(const wk_node *node) { return wk_node_is_packed(node) ? WK_PART_COUNT : 1; }
static inline wk_node *wk_part(wk_node *node, int part) {
    return wk_node_is_packed(node) ? node->inputs[part] : node;
}

/* Whether a run changes any part of that state. */
bool wk_writes_state(const wk_graph *graph, int place);

/* Whether `t` has the shape of a graph's `port`, its dtype as `device` has that, and its quantization. */
bool wk_can_stand_for(const wk_tensor *t, const wk_tensor *port, wk_device *device);

/* "f32[2, 3]", or "f32[2, 3] as q8s:32". */
wk_formatted wk_port_text(wk_tensor *t);

/* The dtype that stands in for `dtype` on a device: one without 64-bit ints uses 32-bit ones. */
static inline wk_dtype wk_dtype_on(const wk_device *device, wk_dtype dtype) {
    if (device->holds[dtype]) return dtype;
    return dtype == WK_I64 ? WK_I32 : dtype == WK_U64 ? WK_U32 : dtype;
}

/* Appends each part of each tensor. */
bool wk_list_parts(wk_node_list *parts, wk_tensors tensors);

/* Appends all that a run computes: the parts of the next state and of the outputs, and the checks' words. */
bool wk_list_results(wk_node_list *nodes, const wk_graph *graph);

/* Replaces `nodes` with the bases that they come from, as far back as entries, each once and after its
 * inputs. `places`, which starts empty, gets their places. */
bool wk_list_history(wk_node_list *nodes, wk_map *places);

/* The inputs that a node has within its graph. */
static inline int wk_operand_count(const wk_node *node) { return wk_is_entry(node) ? 0 : node->input_count; }
