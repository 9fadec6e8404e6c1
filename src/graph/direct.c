#include "graph/direct.h"

#include "base/lock.h"
#include "kernel/profile.h"

enum { MOST_ELEMENTS = 128 }; /* other threads' plans wait meanwhile */

typedef union {
    uint32_t narrow[MOST_ELEMENTS];
    uint64_t wide[MOST_ELEMENTS];
} room;

/* Going by what never changes in a node, so that no lock is needed. */
static bool is_small_and_alone(const wk_node *node) {
    return node->count <= MOST_ELEMENTS && node->backlog.nodes == 1 && !node->rearranges &&
           wk_is_instruction(node, WK_DO_APPLY) && *(const wk_dtype *)node->attributes == node->dtype &&
           wk_is_wide(node->dtype) && node->device->backend->apply && !wk_is_profiling;
}

static const void *repeat_first(room *elements, const wk_node *node) {
    bool wide = wk_dtypes[node->dtype].size == sizeof *elements->wide;
    for (int64_t i = 1; i < node->count; i++) {
        if (wide) elements->wide[i] = elements->wide[0];
        else elements->narrow[i] = elements->narrow[0];
    }
    return elements;
}

/* An input's elements as the node takes them, or NULL if they are not at hand. */
static const void *elements_for(const wk_node *node, const wk_node *input, room *spare) {
    if (wk_is_instruction(input, WK_DO_CONSTANT)) {
        wk_scalar value = wk_scalar_cast(*(const wk_scalar *)input->attributes, input->dtype, node->dtype);
        wk_scalar_store(spare, 0, node->dtype, value);
        return repeat_first(spare, node);
    }
    return wk_state_of(input) == WK_DONE ? input->buffer.memory : NULL;
}

/* The lock stands in for a claim. */
static bool apply_into(wk_node *node, const wk_buffer *result) {
    if (wk_state_of(node) != WK_PENDING) return false;
    room spare[2];
    const void *a = elements_for(node, node->inputs[0], &spare[0]);
    const void *b = node->input_count == 1 ? a : elements_for(node, node->inputs[1], &spare[1]);
    if (!a || !b) return false;
    node->device->backend->apply(node->descriptor->op, node->dtype, result->memory, a, b, node->count);
    node->buffer = *result;
    return true;
}

wk_directly wk_compute_directly(wk_node *node) {
    wk_buffer result;
    if (!is_small_and_alone(node)) return WK_NEEDS_A_PLAN;
    if (!wk_buffer_allocate(&result, node->device, wk_node_bytes(node))) return WK_NO_ROOM;
    int dropped = 0;
    wk_lock(WK_LOCK_GRAPH);
    if (apply_into(node, &result)) {
        dropped = node->input_count;
        node->input_count = 0;
        atomic_store_explicit(&node->state, WK_DONE, memory_order_release);
    }
    wk_unlock(WK_LOCK_GRAPH);
    if (!dropped) {
        wk_buffer_free(&result, node->device);
        return WK_NEEDS_A_PLAN;
    }
    atomic_fetch_add_explicit(&node->device->kernels, 1, memory_order_relaxed);
    for (int i = 0; i < dropped; i++) wk_node_release(node->inputs[i]);
    return WK_COMPUTED;
}
