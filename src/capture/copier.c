#include "capture/copier.h"

#include <string.h>

#define WK_COMPOSITE(variable) extern const wk_composite variable;
#include "capture/composites.def"
#undef WK_COMPOSITE

const wk_composite *wk_composite_named(const char *name) {
    static const wk_composite *const composites[] = {
#define WK_COMPOSITE(variable) &(variable),
#include "capture/composites.def"
#undef WK_COMPOSITE
    };
    for (int i = 0; i < WK_LENGTH(composites); i++)
        if (strcmp(composites[i]->kernel.name, name) == 0) return composites[i];
    return NULL;
}

void wk_copier_free(wk_copier *copier) {
    wk_array_free(&copier->copies);
    wk_map_free(&copier->places);
}

int wk_result_count(const wk_node *base) {
    return base->descriptor->composite ? ((const wk_results *)base->attributes)->count : 1;
}

int wk_result_shown(wk_node *node, int64_t *first) {
    const wk_node *base = wk_base_of(node);
    int place = wk_result_count(base) - 1;
    *first = 0;
    if (place == 0) return 0;
    const struct wk_result *results = ((const wk_results *)base->attributes)->at;
    while (results[place].type.dtype != node->dtype || results[place].offset > wk_node_offset(node)) place--;
    *first = results[place].offset;
    return place;
}

bool wk_copier_put(wk_copier *copier, const wk_node *base, wk_tensor *const *results) {
    int place = copier->copies.count;
    for (int i = 0; i < wk_result_count(base); i++)
        if (!results[i] || !wk_array_push(&copier->copies, results[i])) return false;
    return wk_map_put(&copier->places, base, place);
}

wk_tensor **wk_copier_get(const wk_copier *copier, const wk_node *base) {
    int place = wk_map_get(&copier->places, base);
    return place < 0 ? NULL : &copier->copies.at[place];
}

static wk_tensor *copy_of_part(const wk_copier *copier, wk_node *node) {
    int64_t first;
    int place = wk_result_shown(node, &first);
    return wk_same_view(node, first, wk_copier_get(copier, wk_base_of(node))[place]);
}

wk_tensor *wk_copy_of(const wk_copier *copier, wk_node *node) {
    if (!wk_node_is_packed(node)) return copy_of_part(copier, node);
    return wk_with_parts(node, copy_of_part(copier, node->inputs[WK_PART_CODES]),
                         copy_of_part(copier, node->inputs[WK_PART_SCALES]));
}

static wk_tensor *copy_entry(wk_device *device, wk_node *entry) {
    wk_tensor *value = wk_handle_of(wk_node_retain(entry->inputs[0]));
    if (wk_is_real(device))
        return wk_contiguous(wk_to(wk_cast(value, wk_dtype_on(device, entry->dtype)), device));
    wk_entry unlisted = {0};
    wk_node_spec spec = {entry->descriptor, entry->rank, entry->sizes,
                         entry->dtype,      device,      WK_ATTRIBUTES(unlisted)};
    wk_tensor *copy =
        wk_is_capture(device) ? wk_contiguous(wk_to(value, device)) : wk_apply(&spec, WK_TENSORS(value));
    if (copy && wk_is_entry(wk_node_of(copy)))
        wk_entry_of(wk_node_of(copy))->is_scales = wk_entry_of(entry)->is_scales;
    return copy;
}

static wk_scalar saturated(wk_scalar value, wk_dtype from, wk_dtype to) {
    if (wk_scalar_fits(value, from, to)) return value;
    return wk_is_signed_int(from) && value.i < 0 ? (wk_scalar){.i = wk_dtypes[to].least}
                                                 : (wk_scalar){.u = wk_dtypes[to].most};
}

static wk_tensor *copy_primitive(const wk_copier *copier, const wk_node *base, wk_tensors inputs) {
    wk_device *device = copier->device;
    wk_node_spec spec = wk_spec_of(base);
    spec.device = device;
    spec.dtype = wk_dtype_on(device, base->dtype);
    if (wk_is_instruction(base, WK_DO_CONSTANT)) { /* its user converts it, so it may have any dtype */
        wk_scalar value = *(const wk_scalar *)base->attributes;
        return wk_constant(wk_dims_from(base->rank, base->sizes),
                           spec.dtype == base->dtype ? value : saturated(value, base->dtype, spec.dtype),
                           spec.dtype, device);
    }
    wk_dtype operands = spec.dtype;
    wk_draw draw;
    if (wk_is_instruction(base, WK_DO_APPLY)) {
        operands = wk_dtype_on(device, *(const wk_dtype *)base->attributes);
        spec.attributes = &operands;
    } else if (wk_is_instruction(base, WK_DO_RANDOM)) {
        operands = base->dtype; /* narrower words would be other draws */
        draw = (wk_draw){0, copier->first_draw + ((const wk_draw *)base->attributes)->position};
        spec.attributes = &draw;
    }
    if (!wk_device_resolve(device, &spec.dtype) || !wk_device_resolve(device, &operands)) return NULL;
    return wk_apply(&spec, inputs);
}

static bool copy_composite(wk_device *device, const wk_node *base, wk_tensors inputs, wk_tensor **results) {
    const wk_results *recorded = base->attributes;
    if (!wk_apply_composite((const wk_composite *)base->descriptor, inputs, recorded->arguments, results))
        return false;
    for (int i = 0; i < recorded->count; i++) /* indices come in the device's default int */
        results[i] = wk_as(results[i], wk_dtype_on(device, recorded->at[i].type.dtype), device);
    return true;
}

bool wk_copy_base(wk_copier *copier, wk_node *base) {
    wk_tensor *first[WK_MAX_KERNEL_INPUTS], *results[WK_MAX_KERNEL_OUTPUTS] = {0};
    WK_ARRAY(wk_tensor *) inputs = WK_ARRAY_IN(first);
    if (!wk_array_reserve(&inputs, base->input_count)) return false;
    for (; inputs.count < wk_operand_count(base); inputs.count++)
        inputs.at[inputs.count] = copy_of_part(copier, base->inputs[inputs.count]);
    wk_tensors given = {inputs.count, inputs.at};
    bool copied = true;
    if (base->descriptor->composite) copied = copy_composite(copier->device, base, given, results);
    else if (wk_is_entry(base)) results[0] = copy_entry(copier->device, base);
    else results[0] = copy_primitive(copier, base, given);
    wk_array_free(&inputs);
    if (!copied || !wk_copier_put(copier, base, results)) return false;
    if (!wk_is_real(copier->device)) wk_base_of(wk_node_of(results[0]))->recomputed = base->recomputed;
    return true;
}
