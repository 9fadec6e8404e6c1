#include "tensor/packed.h"

#include "base/alloc.h"

wk_tensor *wk_part_of(const wk_tensor *t, int part) {
    return wk_handle_new(wk_value_retain((wk_value){wk_node_of(t)->inputs[part], NULL, t->value.checks}));
}

wk_tensor *wk_unpacked(wk_tensor *t) {
    if (!wk_is_packed(t)) return t;
    wk_tensor *floats = wk_node_of(t)->descriptor->unpack(t);
    if (!floats) return NULL;
    return wk_handle_new(wk_value_retain((wk_value){wk_node_of(floats), t->value.record, t->value.checks}));
}

wk_node *wk_node_of_unpacked(const wk_node_spec *spec, wk_tensors inputs) {
    WK_ENTER;
    wk_node **nodes = wk_alloc((size_t)inputs.count, sizeof(wk_node *));
    int count = 0;
    for (wk_tensor *input; nodes && count < inputs.count && (input = wk_unpacked(inputs.at[count]));)
        nodes[count++] = wk_node_of(input);
    wk_node *node = count == inputs.count ? wk_node_new(spec, nodes, count) : NULL;
    wk_dealloc(nodes);
    return node;
}

wk_tensor *wk_with_parts(const wk_node *model, wk_tensor *codes, wk_tensor *scales) {
    wk_node_spec spec = wk_spec_of(model);
    spec.device = wk_device_of(codes);
    return wk_apply(&spec, WK_TENSORS(codes, scales));
}
