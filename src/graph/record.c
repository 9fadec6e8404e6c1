#include "graph/record.h"

#include <string.h>

#include "base/alloc.h"

wk_record *wk_record_new(const wk_descriptor *descriptor, wk_node *result, const wk_value *const *inputs,
                         int input_count, const void *attributes, size_t attributes_size) {
    unsigned reads = 0;
    uint64_t newest = 0;
    for (int i = 0; i < input_count; i++) {
        const wk_record *source = inputs[i]->record;
        if (source && i < WK_READABLE_INPUTS) reads |= descriptor->reads[i];
        if (source && source->serial > newest) newest = source->serial;
    }
    size_t sizes_at = sizeof(wk_record) + (size_t)input_count * sizeof(struct wk_source);
    size_t attributes_at = sizes_at + (size_t)result->rank * sizeof(int64_t);
    char *memory = wk_alloc_block(attributes_at + attributes_size);
    if (!memory) return NULL;

    wk_record *record = (wk_record *)memory;
    *record = (wk_record){
        .references = 1,
        .size = attributes_at + attributes_size,
        .descriptor = descriptor,
        .serial = wk_next_serial(newest),
        .device = result->device,
        .dtype = result->dtype,
        .rank = result->rank,
        .input_count = input_count,
        .sizes = memcpy(memory + sizes_at, result->sizes, attributes_at - sizes_at),
        .attributes = attributes_size ? memcpy(memory + attributes_at, attributes, attributes_size) : NULL,
        .result = reads & WK_READS_Y ? wk_node_retain(result) : NULL,
    };
    for (int i = 0; i < input_count; i++) {
        bool saved = descriptor->gradients || (i < WK_READABLE_INPUTS && reads & (WK_READS_A << i));
        wk_value kept = wk_value_retain((wk_value){saved ? inputs[i]->node : NULL, inputs[i]->record, NULL});
        record->inputs[i] = (struct wk_source){kept.node, kept.record};
    }
    return record;
}

const wk_descriptor wk_output_descriptor = {.name = "output"};

wk_record *wk_record_output(wk_record *joint, int place) {
    wk_node *output = joint->inputs[joint->input_count - joint->output_count + place].node;
    const wk_value *source = &(wk_value){.record = joint};
    return wk_record_new(&wk_output_descriptor, output, &source, 1, WK_ATTRIBUTES(place));
}

void wk_record_release(wk_record *record) {
    if (!record || !wk_drop_reference(&record->references)) return;
    while (record) {
        wk_record *rest = record->next;
        for (int i = 0; i < record->input_count; i++) {
            wk_record *source = record->inputs[i].record;
            wk_node_release(record->inputs[i].node);
            if (!source || !wk_drop_reference(&source->references)) continue;
            source->next = rest;
            rest = source;
        }
        wk_node_release(record->result);
        if (record->descriptor && record->descriptor->release)
            record->descriptor->release(record->attributes);
        wk_dealloc_block(record, record->size);
        record = rest;
    }
}
