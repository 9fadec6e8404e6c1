#include "tensor/data.h"

enum { MOST_BOUNDED = 1 << 14, GPU_ALIGNMENT = 64 };

wk_tensor *wk_allocate(wk_dims shape, wk_dtype dtype, wk_device *device) {
    if (!wk_dims_are_valid(shape) || !wk_device_resolve(device, &dtype)) return NULL;
    wk_node *node = wk_node_data(shape.count, shape.at, dtype, device);
    if (node && wk_buffer_allocate(&node->buffer, device, wk_node_bytes(node))) return wk_handle_of(node);
    wk_node_release(node);
    return NULL;
}

/* Indices that are known to be in range need no check, and so no wait for a GPU. */
static uint64_t bound_of(const void *data, int64_t count, wk_dtype dtype) {
    if (!wk_is_int(dtype) || count > MOST_BOUNDED) return 0;
    uint64_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t value = wk_scalar_load(data, i, dtype).u;
        if (value > greatest) greatest = value;
    }
    return greatest < INT64_MAX ? greatest + 1 : 0;
}

wk_tensor *wk_from_data(const void *data, wk_dims shape, wk_dtype dtype, wk_device *device) {
    WK_ENTER;
    if (!wk_device_resolve(device, &dtype)) return NULL;
    if (wk_is_capture(device)) return wk_give(wk_to(wk_from_data(data, shape, dtype, wk_host()), device));
    wk_tensor *raw = wk_allocate(shape, wk_raw_dtype(dtype), device);
    if (!raw || (wk_numel(raw) && !wk_given(data, "the data"))) return NULL;
    wk_node *node = wk_node_of(raw);
    if (!wk_device_upload(device, node->buffer.memory, 0, data, wk_node_bytes(node))) return NULL;
    node->bound = bound_of(data, node->count, dtype);
    wk_tensor *result = wk_as(raw, dtype, device);
    return result && wk_compute(WK_TENSORS(result)) ? wk_give(result) : NULL;
}

/* Lays the elements out over the smallest run of memory that holds them all, and gives its length. */
static bool lay_out(wk_dims shape, wk_dims strides, wk_layout *layout, int64_t *span) {
    if (!wk_dims_are_valid(shape) || !wk_dims_are_valid(strides) || !wk_shape_is_valid(shape.count, shape.at))
        return false;
    if (strides.count && strides.count != shape.count)
        return wk_refuse(WK_ERR_SHAPE, "shape %s does not go with strides %s", wk_dims_text(shape).text,
                         wk_dims_text(strides).text);
    wk_layout_dense(layout, shape.count, shape.at);
    *span = wk_layout_count(layout) > 0;
    for (int dim = 0; *span && dim < shape.count; dim++) {
        if (strides.count && shape.at[dim] > 1) layout->strides[dim] = strides.at[dim];
        int64_t reach;
        if (__builtin_mul_overflow(layout->strides[dim], shape.at[dim] - 1, &reach) || reach == INT64_MIN ||
            __builtin_add_overflow(*span, reach < 0 ? -reach : reach, span))
            return wk_refuse(WK_ERR_SHAPE, "strides %s reach too far", wk_dims_text(strides).text);
        if (reach < 0) layout->offset -= reach;
    }
    return wk_shape_is_valid(1, span);
}

/* The `count` elements at `start`, which takes `memory` over. */
static wk_tensor *adopt(wk_buffer *memory, const char *start, int64_t count, wk_dtype dtype,
                        wk_device *device) {
    wk_node *node = wk_node_data(1, &count, dtype, device);
    if (!node) return NULL;
    node->buffer = (wk_buffer){(void *)start, wk_node_bytes(node), memory->block, memory->use};
    *memory = (wk_buffer){0};
    return wk_handle_of(node);
}

/* A GPU's kernels count on a buffer's alignment, so this one starts at the boundary before `start`, and
 * `layout` moves on by as much. Misaligned elements are copied as bytes. */
static wk_tensor *adopt_on_gpu(wk_buffer *memory, const char *start, int64_t span, wk_dtype dtype,
                               wk_device *device, wk_layout *layout) {
    int64_t size = wk_dtypes[dtype].size, before = (int64_t)((uintptr_t)start % GPU_ALIGNMENT);
    if (before % size == 0) {
        layout->offset += before / size;
        return adopt(memory, start - before, before / size + span, dtype, device);
    }
    wk_tensor *bytes = adopt(memory, start - before, before + span * size, WK_U8, device);
    wk_tensor *copy = wk_bitwise_or(wk_narrow(bytes, 0, before, span * size), wk_int(0));
    return copy && wk_compute(WK_TENSORS(copy)) ? copy : NULL;
}

wk_tensor *wk_borrow(const void *data, wk_dims shape, wk_dims strides, wk_dtype dtype, wk_device *device,
                     void (*release)(void *user), void *user) {
    wk_buffer memory;
    if (!wk_buffer_borrow(&memory, data, 0, release, user)) return NULL;
    wk_layout layout;
    int64_t span = 0;
    wk_tensor *flat = NULL;
    if (wk_device_resolve(device, &dtype) && lay_out(shape, strides, &layout, &span) &&
        (span == 0 || wk_given(data, "the data"))) {
        const char *start = span ? (const char *)data - layout.offset * wk_dtypes[dtype].size : NULL;
        if (span && !device->backend->on_host)
            flat = adopt_on_gpu(&memory, start, span, wk_raw_dtype(dtype), device, &layout);
        else if (span && (uintptr_t)start % wk_dtype_size(dtype) == 0)
            flat = adopt(&memory, start, span, wk_raw_dtype(dtype), device);
        else flat = wk_from_data(start, WK_DIMS(span), wk_raw_dtype(dtype), device);
    }
    wk_buffer_free(&memory, NULL);
    return flat ? wk_as(wk_view_of(flat, &layout, wk_raw_dtype(dtype)), dtype, device) : NULL;
}

wk_tensor *wk_from_buffer(const void *data, wk_dims shape, wk_dims strides, wk_dtype dtype,
                          void (*release)(void *user), void *user) {
    WK_ENTER;
    return wk_give(wk_borrow(data, shape, strides, dtype, wk_host(), release, user));
}
