#include "tensor/apply.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "graph/evaluate.h"
#include "tensor/packed.h"

static _Thread_local bool grad_disabled, defers;

bool wk_grad_is_enabled(void) { return !grad_disabled; }

bool wk_set_grad_enabled(bool enabled) {
    bool previous = !grad_disabled;
    grad_disabled = !enabled;
    return previous;
}

bool wk_set_deferring(bool deferring) {
    bool previous = defers;
    defers = deferring;
    return previous;
}

static bool is_eager(void) {
    static atomic_int eager = -1;
    int known = atomic_load_explicit(&eager, memory_order_relaxed);
    if (known >= 0) return known;
    const char *text = getenv("WK_EAGER");
    eager = known = text && *text && strcmp(text, "0") != 0;
    return known;
}

bool wk_compute(wk_tensors tensors) {
    wk_node *first[16];
    WK_ARRAY(wk_node *) roots = WK_ARRAY_IN(first);
    bool listed = true;
    for (int i = 0; listed && i < tensors.count; i++) {
        if (wk_is_capture(wk_node_of(tensors.at[i])->device)) continue;
        const wk_checks *checks = tensors.at[i]->value.checks;
        listed = wk_array_push(&roots, wk_node_of(tensors.at[i]));
        for (int j = 0; listed && checks && j < checks->count; j++)
            listed = wk_array_push(&roots, checks->at[j]->word);
    }
    bool computed = listed && wk_evaluate(roots.at, roots.count);
    wk_array_free(&roots);
    return computed;
}

static bool record(wk_value *result, const wk_descriptor *descriptor, wk_tensors inputs,
                   const void *attributes, size_t attributes_size) {
    const wk_value *first[WK_READABLE_INPUTS];
    WK_ARRAY(const wk_value *) values = WK_ARRAY_IN(first);
    if (!wk_array_reserve(&values, inputs.count)) return false;
    for (int i = 0; i < inputs.count; i++) values.at[i] = &inputs.at[i]->value;
    result->record =
        wk_record_new(descriptor, result->node, values.at, inputs.count, attributes, attributes_size);
    wk_array_free(&values);
    return result->record != NULL;
}

/* Takes over `result`, which has no record, and gives it what it inherits from the inputs. */
static wk_tensor *inherit(wk_value result, const wk_descriptor *descriptor, wk_tensors inputs,
                          const void *attributes, size_t attributes_size) {
    bool whole = result.node != NULL, tracked = false;
    for (int i = 0; whole && i < inputs.count; i++) {
        const wk_value *input = &inputs.at[i]->value;
        tracked |= input->record != NULL;
        if (input->checks) whole = wk_checks_merge(&result.checks, input->checks);
    }
    if (whole && tracked && descriptor->gradient && wk_is_float(result.node->dtype) && !grad_disabled)
        whole = record(&result, descriptor, inputs, attributes, attributes_size);
    if (whole) return wk_handle_new(result);
    wk_value_release(result);
    return NULL;
}

/* A backend would fault on another device's memory. Only a program takes a value that has none. */
static bool are_within_reach(const wk_node_spec *spec, wk_tensors inputs) {
    wk_role role = spec->descriptor->role;
    for (int i = 0; i < inputs.count; i++) {
        wk_node *input = wk_node_of(inputs.at[i]);
        if (input->device == spec->device || role == WK_ROLE_TRANSFER) continue;
        if (role != WK_ROLE_FUSED || !wk_is_generated(wk_base_of(input)))
            return wk_refuse(WK_ERR_DEVICE, "the operands are on %s and on %s; move one with wk_to",
                             spec->device->name, input->device->name);
    }
    return true;
}

wk_tensor *wk_apply(const wk_node_spec *spec, wk_tensors inputs) {
    wk_node *first[WK_READABLE_INPUTS + 1];
    WK_ARRAY(wk_node *) nodes = WK_ARRAY_IN(first);
    if (!wk_all_present(inputs) || !are_within_reach(spec, inputs) || !wk_array_reserve(&nodes, inputs.count))
        return NULL;
    bool packed = false;
    for (int i = 0; i < inputs.count; i++) {
        nodes.at[i] = wk_node_of(inputs.at[i]);
        packed |= wk_node_is_packed(nodes.at[i]);
    }
    wk_node *node = packed ? wk_node_of_unpacked(spec, inputs) : wk_node_new(spec, nodes.at, inputs.count);
    wk_array_free(&nodes);
    wk_tensor *result = inherit((wk_value){node, NULL, NULL}, spec->descriptor, inputs, spec->attributes,
                                spec->attributes_size);
    if (!result || wk_is_generated(node) || !(is_eager() || wk_node_is_overdue(node)) || defers ||
        !wk_is_real(node->device))
        return result;
    if ((!is_eager() && wk_postpone_overdue()) || wk_compute(WK_TENSORS(result))) return result;
    wk_free(result);
    return NULL;
}

wk_tensor *wk_view_of(wk_tensor *t, const wk_layout *layout, wk_dtype dtype) {
    if (wk_is_packed(t)) t = wk_unpacked(t);
    if (!wk_present(t)) return NULL;
    return wk_handle_new(
        (wk_value){wk_node_view(wk_node_of(t), layout, dtype), NULL, wk_checks_retain(t->value.checks)});
}

wk_tensor *wk_derive(wk_tensor *result, const wk_descriptor *descriptor, wk_tensors inputs,
                     const void *attributes, size_t attributes_size) {
    if (!wk_present(result) || !wk_all_present(inputs)) return NULL;
    wk_value untracked = wk_value_retain((wk_value){wk_node_of(result), NULL, result->value.checks});
    return inherit(untracked, descriptor, inputs, attributes, attributes_size);
}

wk_tensor *wk_checked(wk_tensor *t, wk_check_kind kind, wk_tensor *word, uint64_t limit) {
    if (!wk_present(t) || !wk_present(word)) return NULL;
    wk_checks *check = wk_checks_new(kind, wk_node_of(word), limit, wk_dtype_of(t));
    wk_tensor *result = check ? wk_handle_new(wk_value_retain(t->value)) : NULL;
    if (result && !wk_checks_merge(&result->value.checks, check)) {
        wk_free(result);
        result = NULL;
    }
    wk_checks_release(check);
    return result;
}

static wk_node *new_constant(int rank, const int64_t *sizes, wk_scalar value, wk_dtype dtype,
                             wk_device *device) {
    static const wk_descriptor constant = {
        .name = "constant", .role = WK_ROLE_FUSED, .opcode = WK_DO_CONSTANT};
    wk_node *node =
        wk_node_new(&(wk_node_spec){&constant, rank, sizes, dtype, device, WK_ATTRIBUTES(value)}, NULL, 0);
    /* A captured fill may turn out to be state, which can hold anything. */
    if (node && !wk_is_float(dtype) && value.i >= 0 && !wk_is_capture(device)) node->bound = value.u + 1;
    return node;
}

wk_tensor *wk_constant(wk_dims shape, wk_scalar value, wk_dtype dtype, wk_device *device) {
    if (!wk_dims_are_valid(shape) || !wk_given(device, "the device")) return NULL;
    return wk_handle_of(new_constant(shape.count, shape.at, value, dtype, device));
}

wk_tensor *wk_literal(wk_scalar value, wk_dtype dtype) {
    wk_device *host = wk_host();
    wk_node *node = host ? new_constant(0, NULL, value, dtype, host) : NULL;
    if (node) node->literal = true;
    return wk_handle_of(node);
}

wk_tensor *wk_num(double value) {
    WK_NAME_ERRORS;
    return wk_literal((wk_scalar){.f = value}, WK_F64);
}

wk_tensor *wk_int(int64_t value) {
    WK_NAME_ERRORS;
    return wk_literal((wk_scalar){.i = value}, WK_I64);
}

wk_tensor *wk_uint(uint64_t value) {
    WK_NAME_ERRORS;
    return wk_literal((wk_scalar){.u = value}, WK_U64);
}
