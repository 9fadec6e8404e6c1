#include "tensor/capture.h"

#include "tensor/packed.h"

const wk_descriptor wk_entry_descriptor = {.name = "value", .role = WK_ROLE_TRANSFER};

static _Thread_local bool feeds_kernel;

bool wk_set_feeding_kernel(bool feeding) {
    bool previous = feeds_kernel;
    feeds_kernel = feeding;
    return previous;
}

static void permute(const wk_layout *layout, const uint8_t *order, wk_layout *permuted) {
    *permuted = *layout;
    for (int dim = 0; dim < layout->rank; dim++) {
        permuted->sizes[dim] = layout->sizes[order[dim]];
        permuted->strides[dim] = layout->strides[order[dim]];
    }
}

/* An order of the dimensions in which the elements are dense, if there is one; otherwise theirs. */
static void find_order(const wk_layout *layout, uint8_t *order) {
    for (int dim = 0; dim < layout->rank; dim++) {
        int at = dim;
        for (; at > 0 && layout->strides[order[at - 1]] < layout->strides[dim]; at--)
            order[at] = order[at - 1];
        order[at] = dim;
    }
    wk_layout permuted;
    permute(layout, order, &permuted);
    if (wk_layout_is_dense(&permuted) && !wk_layout_is_dense(layout)) return;
    for (int dim = 0; dim < layout->rank; dim++) order[dim] = dim;
}

static void layout_as_entered(const wk_node *entry, wk_layout *layout) {
    uint8_t inverse[WK_MAX_RANK] = {0};
    for (int dim = 0; dim < entry->rank; dim++) inverse[wk_entry_of(entry)->order[dim]] = dim;
    wk_layout dense;
    wk_node_layout(entry, &dense);
    permute(&dense, inverse, layout);
}

bool wk_is_as_entered(wk_node *node) {
    if (!wk_is_entry(wk_base_of(node))) return false;
    wk_layout own, entered;
    wk_node_layout(node, &own);
    layout_as_entered(wk_base_of(node), &entered);
    return wk_layout_equal(&own, &entered);
}

static void list_entry(wk_capture *capture, wk_node *node) {
    wk_entry *entry = wk_entry_of(wk_node_retain(node));
    entry->earlier = capture->newest_entry;
    while (!atomic_compare_exchange_weak(&capture->newest_entry, &entry->earlier, node)) continue;
}

wk_tensor *wk_enter_capture(wk_tensor *t, wk_device *capture) {
    t = wk_readable(t);
    if (!t || !wk_checks_pass(t->value.checks, true)) return NULL;
    wk_dtype dtype = wk_dtype_of(t);
    if (wk_numel(t) == 0) return wk_constant(wk_shape_of(t), (wk_scalar){0}, dtype, capture);
    wk_entry entry = {0};
    wk_layout layout, in_order;
    wk_node_layout(wk_node_of(t), &layout);
    find_order(&layout, entry.order);
    permute(&layout, entry.order, &in_order);
    wk_node_spec spec = {&wk_entry_descriptor, in_order.rank, in_order.sizes, dtype, capture,
                         WK_ATTRIBUTES(entry)};
    wk_tensor *entered = wk_apply(&spec, WK_TENSORS(wk_view_of(t, &in_order, dtype)));
    if (!entered) return NULL;
    wk_node *node = wk_node_of(entered);
    layout_as_entered(node, &layout);
    if (!wk_layout_equal(&layout, &in_order)) entered = wk_view_of(entered, &layout, dtype);
    if (entered) list_entry(wk_capture_of(capture), node);
    return entered;
}

wk_tensor *wk_same_view(const wk_node *node, int64_t first, wk_tensor *dense) {
    if (!dense || !wk_is_view(node)) return dense;
    wk_layout layout;
    wk_node_layout(node, &layout);
    layout.offset += wk_node_offset(wk_node_of(dense)) - first;
    return wk_view_of(dense, &layout, wk_dtype_of(dense));
}

wk_tensor *wk_readable(wk_tensor *t) {
    if (!wk_present(t)) return NULL;
    wk_node *node = wk_node_of(t), *base = wk_base_of(node);
    if (!wk_is_capture(node->device)) return t;
    if (wk_is_packed(t))
        return wk_with_parts(node, wk_readable(wk_part_of(t, WK_PART_CODES)),
                             wk_readable(wk_part_of(t, WK_PART_SCALES)));
    if (node->count == 0) return wk_constant(wk_shape_of(t), (wk_scalar){0}, node->dtype, wk_host());
    if (!wk_is_entry(base))
        return wk_fail(WK_ERR_DEVICE, "%s is computed on %s, so it has no value until its graph runs",
                       wk_tensor_text(t).text, node->device->name);
    if (feeds_kernel) wk_entry_of(base)->feeds_kernel = true;
    return wk_same_view(node, 0, wk_contiguous(wk_handle_of(wk_node_retain(base->inputs[0]))));
}
