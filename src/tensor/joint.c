#include "tensor/joint.h"

#include "base/alloc.h"

static bool is_tracked(wk_tensors inputs) {
    for (int i = 0; i < inputs.count; i++)
        if (inputs.at[i]->value.record) return wk_grad_is_enabled();
    return false;
}

/* The outputs are untracked. */
static wk_record *record_jointly(wk_tensors outputs, const wk_descriptor *descriptor, wk_tensors inputs,
                                 const void *attributes, size_t attributes_size) {
    const wk_value **values = wk_alloc((size_t)inputs.count + (size_t)outputs.count, sizeof(wk_value *));
    if (!values) return NULL;
    for (int i = 0; i < inputs.count; i++) values[i] = &inputs.at[i]->value;
    for (int i = 0; i < outputs.count; i++) values[inputs.count + i] = &outputs.at[i]->value;
    wk_record *joint = wk_record_new(descriptor, wk_node_of(outputs.at[0]), values,
                                     inputs.count + outputs.count, attributes, attributes_size);
    if (joint) joint->output_count = outputs.count;
    wk_dealloc(values);
    return joint;
}

static bool detach_with_checks(wk_tensor **output, wk_tensors inputs) {
    *output = wk_detach(*output);
    for (int i = 0; *output && i < inputs.count; i++)
        if (!wk_checks_merge(&(*output)->value.checks, inputs.at[i]->value.checks)) return false;
    return *output != NULL;
}

bool wk_derive_jointly(wk_tensor **outputs, int count, const wk_descriptor *descriptor, wk_tensors inputs,
                       const void *attributes, size_t attributes_size) {
    bool whole = true;
    for (int i = 0; whole && i < inputs.count; i++) whole = wk_given(inputs.at[i], "a tensor");
    for (int i = 0; whole && i < count; i++) whole = detach_with_checks(&outputs[i], inputs);
    wk_record *joint = NULL;
    if (whole && count > 0 && is_tracked(inputs)) {
        joint = record_jointly((wk_tensors){count, outputs}, descriptor, inputs, attributes, attributes_size);
        whole = joint != NULL;
    }
    for (int i = 0; joint && whole && i < count; i++) {
        if (wk_kind_of(outputs[i]) != WK_KIND_FLOAT) continue;
        outputs[i]->value.record = wk_record_output(joint, i);
        whole = outputs[i]->value.record != NULL;
    }
    if (!joint && descriptor->release) descriptor->release(attributes);
    wk_record_release(joint);
    return whole;
}
