/* Gradient records: the history of a tracked value. They form a graph of their own, which holds only
 * the nodes that the rules will read. Nodes never point back, so there are no cycles. */
#pragma once

#include "graph/check.h"

typedef struct wk_record wk_record;

/* All that a handle stands for. */
typedef struct {
    wk_node *node;
    wk_record *record; /* NULL if untracked */
    wk_checks *checks;
} wk_value;

struct wk_record {
    atomic_int references;
    uint32_t size;                   /* of its allocation */
    const wk_descriptor *descriptor; /* NULL for a leaf */
    uint64_t serial;                 /* greater than its inputs' */
    wk_device *device;
    wk_dtype dtype;
    int rank, input_count;
    int output_count; /* of a joint record: its last "inputs" are its outputs, without their records */
    const int64_t *sizes;
    const void *attributes;
    wk_node *result; /* NULL unless a rule reads it, as are the inputs' nodes */
    wk_record *next; /* among the records being freed */
    struct wk_source {
        wk_node *node;
        wk_record *record;
    } inputs[];
};

/* How `result` comes from `inputs`; with no descriptor and no inputs, a leaf. */
wk_record *wk_record_new(const wk_descriptor *descriptor, wk_node *result, const wk_value *const *inputs,
                         int input_count, const void *attributes, size_t attributes_size);

static inline wk_record *wk_record_leaf(wk_node *node) { return wk_record_new(NULL, node, NULL, 0, NULL, 0); }

/* An operation with a `gradients` rule has one joint record, which saves all its inputs and outputs. Each
 * output's own record has this descriptor, the joint one as its input, and its place as its attributes. */
extern const wk_descriptor wk_output_descriptor;

wk_record *wk_record_output(wk_record *joint, int place);

void wk_record_release(wk_record *record);

static inline wk_value wk_value_retain(wk_value value) {
    wk_node_retain(value.node);
    if (value.record) atomic_fetch_add_explicit(&value.record->references, 1, memory_order_relaxed);
    wk_checks_retain(value.checks);
    return value;
}

static inline void wk_value_release(wk_value value) {
    wk_node_release(value.node);
    if (value.record) wk_record_release(value.record);
    if (value.checks) wk_checks_release(value.checks);
}
