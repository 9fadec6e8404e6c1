/* Variables: pointing handles at new values, all or nothing. */
#include "base/alloc.h"
#include "graph/evaluate.h"
#include "tensor/convert.h"

static wk_tensor *fit_to_target(wk_tensor *target, wk_tensor *value) {
    wk_dtype dtype = wk_dtype_of(target);
    wk_device *device = wk_device_of(target);
    if (wk_is_literal(value) && wk_kind_of(value) <= wk_kind_of(target)) return wk_as(value, dtype, device);
    if (wk_dtype_of(value) != dtype)
        return wk_fail(WK_ERR_DTYPE, "the target is %s, but the value is %s", wk_tensor_text(target).text,
                       wk_tensor_text(value).text);
    if (wk_device_of(value) != device)
        return wk_fail(WK_ERR_DEVICE, "the target is on %s, but the value is on %s", device->name,
                       wk_device_of(value)->name);
    const wk_record *history = value->value.record;
    if (!target->value.record && history && history->descriptor)
        return wk_fail(WK_ERR_ARGUMENT,
                       "an untracked target cannot take a value with history; use wk_detach");
    return value;
}

/* What the target will hold. Its checks are tested here, before anything is written. */
static bool prepare(wk_tensor *target, wk_tensor *value, wk_value *next) {
    value = fit_to_target(target, value);
    if (!value || !wk_checks_pass(value->value.checks, true)) return false;
    bool tracked = target->value.record != NULL;
    wk_checks *untested = wk_is_real(wk_device_of(value)) ? NULL : value->value.checks;
    *next = wk_value_retain((wk_value){wk_node_of(value), tracked ? NULL : value->value.record, untested});
    if (tracked) next->record = wk_record_leaf(next->node);
    return !tracked || next->record;
}

static bool set_each(wk_tensors targets, wk_tensors values, wk_value *next, wk_node **nodes) {
    wk_node **replaced = nodes + targets.count;
    int real = 0;
    for (int i = 0; i < targets.count; i++) {
        if (!prepare(targets.at[i], values.at[i], &next[i])) return false;
        if (!wk_is_real(next[i].node->device)) continue;
        nodes[real] = next[i].node;
        replaced[real++] = wk_node_of(targets.at[i]);
    }
    if (!wk_evaluate_replacing(nodes, replaced, real)) return false;
    for (int i = 0; i < targets.count; i++) {
        wk_handle_assign(targets.at[i], wk_value_retain(next[i]));
        wk_note_asking(next[i].node->device);
    }
    return true;
}

wk_status wk_set_all(wk_tensors targets, wk_tensors values) {
    WK_ENTER;
    if (!wk_all_present(targets) || !wk_all_present(values)) return wk_error_status();
    if (targets.count != values.count)
        return wk_status_of(
            wk_refuse(WK_ERR_ARGUMENT, "%d targets have %d values", targets.count, values.count));
    size_t count = (size_t)targets.count;
    wk_value *next = wk_are_distinct(targets, "targets")
                         ? wk_alloc_zeroed(count, sizeof *next + 2 * sizeof(wk_node *))
                         : NULL;
    bool set = next && set_each(targets, values, next, (wk_node **)(next + count));
    for (size_t i = 0; next && i < count; i++) wk_value_release(next[i]);
    wk_dealloc(next);
    return wk_status_of(set);
}

wk_status wk_set(wk_tensor *target, wk_tensor *value) {
    WK_NAME_ERRORS;
    return wk_set_all(WK_TENSORS(target), WK_TENSORS(value));
}
