#include "io/stored.h"

#include <strings.h>

#include "base/alloc.h"
#include "tensor/data.h"

enum { STAGED_BYTES = 8 << 20 };

wk_dtype wk_dtype_named(const char *name) {
    wk_dtype dtype = WK_F64;
    while (dtype && strcasecmp(name, wk_dtype_name(dtype)) != 0) dtype--;
    return dtype;
}

int64_t wk_stored_bytes(wk_dims shape, wk_dtype dtype) {
    int64_t bytes = wk_dtypes[dtype].size;
    bool empty = false;
    for (int dim = 0; dim < shape.count; dim++) {
        empty |= shape.at[dim] == 0;
        if (__builtin_mul_overflow(bytes, wk_larger(shape.at[dim], 1), &bytes)) return -1;
    }
    return empty ? 0 : bytes;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SWAP_EACH(bits)                                                                                      \
    for (uint##bits##_t *at = elements, *end = at + count; at < end; at++) *at = __builtin_bswap##bits(*at)
/* NOLINTEND(bugprone-macro-parentheses) */

static void swap_bytes(void *elements, size_t count, size_t size) {
    if (size == 2) SWAP_EACH(16);
    if (size == 4) SWAP_EACH(32);
    if (size == 8) SWAP_EACH(64);
}

static bool read_elements(wk_stream *stream, const wk_stored *array, void *out, size_t bytes) {
    size_t size = wk_dtype_size(array->dtype);
    if (!wk_stream_read(stream, out, bytes)) return false;
    if (array->byte_swapped && bytes) swap_bytes(out, bytes / size, size);
    return true;
}

static bool fill(const wk_node *node, wk_stream *stream, const wk_stored *array) {
    size_t bytes = wk_node_bytes(node);
    if (node->device->backend->on_host) return read_elements(stream, array, node->buffer.memory, bytes);
    void *staged = wk_alloc((size_t)wk_lesser((int64_t)bytes, STAGED_BYTES), 1);
    bool read = staged != NULL;
    for (size_t done = 0; read && done < bytes; done += STAGED_BYTES) {
        size_t part = (size_t)wk_lesser((int64_t)(bytes - done), STAGED_BYTES);
        read = read_elements(stream, array, staged, part) &&
               wk_device_upload(node->device, node->buffer.memory, done, staged, part);
    }
    wk_dealloc(staged);
    return read;
}

/* A column-major array is a row-major one with its dimensions reversed. */
static wk_dims shape_in_file(const wk_stored *array) {
    wk_dims shape = array->shape;
    for (int dim = 0; array->column_major && dim < shape.count; dim++)
        shape.at[dim] = array->shape.at[shape.count - 1 - dim];
    return shape;
}

static wk_tensor *in_order(wk_tensor *t, const wk_stored *array) {
    wk_dims reversed = {.count = array->shape.count};
    for (int dim = 0; dim < reversed.count; dim++) reversed.at[dim] = reversed.count - 1 - dim;
    return array->column_major ? wk_permute(t, reversed) : t;
}

wk_tensor *wk_stored_load(const wk_stored *array, wk_device *device) {
    WK_ENTER;
    if (wk_is_capture(device)) return wk_give(wk_to(wk_stored_load(array, wk_host()), device));
    wk_tensor *raw = wk_allocate(shape_in_file(array), wk_raw_dtype(array->dtype), device);
    wk_stream stream = {.region = &array->region};
    bool read =
        raw && wk_stream_skip(&stream, (size_t)array->skipped) && fill(wk_node_of(raw), &stream, array);
    wk_stream_end(&stream);
    return read ? wk_give(in_order(wk_as(raw, array->dtype, device), array)) : NULL;
}

wk_tensor *wk_stored_map(const wk_stored *array) {
    WK_ENTER;
    const wk_region *region = &array->region;
    int64_t start = region->start + array->skipped;
    if (region->deflated || array->byte_swapped || start % wk_dtypes[array->dtype].size)
        return wk_give(wk_stored_load(array, wk_host()));
    return wk_give(in_order(wk_file_map(region->file, start, shape_in_file(array), array->dtype), array));
}
