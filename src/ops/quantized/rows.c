/* Selecting, repeating and joining quantized tensors. Whole rows keep their codes: if their blocks do not
 * stay whole, each row takes a copy of its scales. */
#include "base/alloc.h"
#include "ops/quantized/parts.h"
#include "ops/quantized/quantized.h"

/* Whether `dim` counts rows, along which scales are shared anyway. */
static bool counts_rows(const wk_tensor *t, int dim) {
    const wk_packing *packing = wk_packing_of(t);
    int last = wk_node_of(t)->rank - 1;
    return dim < last && (!packing->listed || packing->block.at[last] > 1);
}

static bool ends_with_whole_block(const wk_tensor *t, int dim) {
    const wk_packing *packing = wk_packing_of(t);
    return !packing->listed || wk_node_of(t)->sizes[dim] % packing->block.at[dim] == 0;
}

wk_tensor *wk_select_packed(wk_tensor *t, int dim, wk_tensor *indices, wk_dims shape) {
    const wk_packing *old = wk_packing_of(t);
    wk_parts parts = wk_take_apart(t);
    int added = shape.count - wk_rank(t);
    if (dim == old->axis && !parts.loose) {
        parts.codes = wk_select_codes(parts.codes, dim, indices, wk_quant_bits(old->value));
        parts.loose = true;
    } else {
        parts.codes = wk_select(parts.codes, dim, indices);
    }
    parts.shape = parts.packing.block = shape;
    parts.packing.axis = old->axis == dim ? shape.count - 1 : old->axis < dim ? old->axis : old->axis + added;
    if (!old->listed) return wk_put_together(parts);
    parts.scales = wk_select_stretched(parts.scales, dim, old->block.at[dim], indices);
    for (int i = 0; i < shape.count; i++)
        parts.packing.block.at[i] = i < dim            ? old->block.at[i]
                                    : i <= dim + added ? 1
                                                       : old->block.at[i - added];
    return old->block.at[dim] == 1 || counts_rows(t, dim) ? wk_put_together(parts) : wk_floats_of(parts);
}

wk_tensor *wk_repeat_packed(wk_tensor *t, int dim, int64_t times, wk_dims shape) {
    wk_parts parts = wk_take_apart(t);
    if (!ends_with_whole_block(t, dim)) {
        if (!counts_rows(t, dim)) return wk_repeat_dim(wk_floats_of(parts), dim, times);
        wk_split_blocks(&parts, dim);
    }
    if (dim == parts.packing.axis) wk_loosen(&parts);
    parts.codes = wk_repeat_dim(parts.codes, dim, times);
    if (parts.packing.listed) parts.scales = wk_repeat_dim(parts.scales, dim, times);
    parts.shape = shape;
    return wk_put_together(parts);
}

/* ---- Joining ---- */

static const wk_node *scales_node(const wk_tensor *t) { return wk_node_of(t)->inputs[WK_PART_SCALES]; }

/* Whether they are quantized in one way, but for the extent along `dim`. */
static bool are_alike(const wk_tensor *a, const wk_tensor *b, int dim) {
    const wk_packing *first = wk_packing_of(a), *second = wk_packing_of(b);
    bool alike = first->value == second->value && !first->listed == !second->listed &&
                 wk_node_of(a)->dtype == wk_node_of(b)->dtype &&
                 scales_node(a)->dtype == scales_node(b)->dtype;
    for (int i = 0; alike && first->listed && i < first->block.count; i++) {
        int64_t size = wk_node_of(a)->sizes[i];
        alike = i == dim || wk_lesser(first->block.at[i], size) == wk_lesser(second->block.at[i], size);
    }
    return alike;
}

/* Whether the scales of tensors that are alike can be joined as they are. */
static bool scales_line_up(wk_tensors tensors, int dim) {
    const wk_packing *first = wk_packing_of(tensors.at[0]);
    for (int i = 1; i < tensors.count; i++) {
        bool follows = first->listed ? wk_packing_of(tensors.at[i])->block.at[dim] == first->block.at[dim] &&
                                           ends_with_whole_block(tensors.at[i - 1], dim)
                                     : scales_node(tensors.at[i]) == scales_node(tensors.at[0]);
        if (!follows) return false;
    }
    return true;
}

bool wk_packed_can_join(wk_tensors tensors, int dim) {
    for (int i = 0; i < tensors.count; i++)
        if (!wk_is_packed(tensors.at[i]) || !are_alike(tensors.at[0], tensors.at[i], dim)) return false;
    return counts_rows(tensors.at[0], dim) || scales_line_up(tensors, dim);
}

wk_tensor *wk_cat_packed(wk_tensors tensors, int dim, wk_dims shape) {
    wk_tensor **codes = wk_alloc((size_t)tensors.count, 2 * sizeof(wk_tensor *));
    if (!codes) return NULL;
    wk_tensor **scales = codes + tensors.count;
    int axis = wk_packing_of(tensors.at[0])->axis;
    bool splits = !scales_line_up(tensors, dim), loosens = dim == axis;
    for (int i = 1; i < tensors.count; i++) loosens |= wk_packing_of(tensors.at[i])->axis != axis;
    wk_parts parts = {0};
    for (int i = tensors.count - 1; i >= 0; i--) {
        parts = wk_take_apart(tensors.at[i]);
        if (splits && !parts.packing.listed) wk_list_block(&parts, 1);
        if (splits) wk_split_blocks(&parts, dim);
        if (loosens) wk_loosen(&parts);
        codes[i] = parts.codes;
        scales[i] = parts.scales;
    }
    parts.shape = shape;
    parts.codes = wk_cat((wk_tensors){tensors.count, codes}, dim);
    if (parts.packing.listed) parts.scales = wk_cat((wk_tensors){tensors.count, scales}, dim);
    wk_dealloc(codes);
    return wk_put_together(parts);
}
