#include "graph/node.h"

#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/text.h"

enum { BACKLOG_NODES = 2048, BACKLOG_BYTES = 256 << 20 };

/* The bytes of so many of the widest elements still fit in a signed offset. */
static const int64_t max_elements = INT64_MAX / 16;

static const wk_descriptor data = {.name = "data"};
static const wk_descriptor view = {.name = "view", .role = WK_ROLE_VIEW};

typedef struct {
    int64_t offset, strides[WK_MAX_RANK]; /* a node keeps only `rank` strides */
} view_attributes;

static _Thread_local uint64_t last_serial;

uint64_t wk_next_serial(uint64_t after) {
    uint64_t *last = &last_serial;
    *last = (*last > after ? *last : after) + 1;
    return *last;
}

bool wk_shape_is_valid(int rank, const int64_t *sizes) {
    if (rank < 0 || rank > WK_MAX_RANK)
        return wk_refuse(WK_ERR_SHAPE, "a rank is from 0 to %d, not %d", WK_MAX_RANK, rank);
    int64_t count = 1; /* without the zeros, so that no part of the shape overflows either */
    for (int dim = 0; dim < rank; dim++) {
        if (sizes[dim] < 0)
            return wk_refuse(WK_ERR_SHAPE, "shape %s has a negative size",
                             wk_sizes_text("", rank, sizes).text);
        if (sizes[dim] && (__builtin_mul_overflow(count, sizes[dim], &count) || count > max_elements))
            return wk_refuse(WK_ERR_SHAPE, "shape %s has too many elements",
                             wk_sizes_text("", rank, sizes).text);
    }
    return true;
}

/* Notes what cannot be read from the inputs later without a lock. For the backlog, their sum counts shared
 * work twice, and the span of serials counts unrelated work: the smaller of the two is close. */
static void survey_inputs(wk_node *node) {
    wk_backlog sum = {1, UINT64_MAX,
                      atomic_load_explicit(&node->device->memory.in_use, memory_order_relaxed)};
    uint64_t newest = 0;
    for (int i = 0; i < node->input_count; i++) {
        const wk_node *base = wk_base_of(node->inputs[i]);
        if (base != node->inputs[i]) node->rearranges = true;
        if (wk_is_instruction(base, WK_DO_CONSTANT)) continue;
        if (base->dtype != node->dtype || base->count != node->count) node->rearranges = true;
        if (wk_is_generated(base) || wk_state_of(base) == WK_DONE) continue;
        sum.nodes += base->backlog.nodes;
        if (base->serial > newest) newest = base->serial;
        if (base->backlog.oldest < sum.oldest) sum.oldest = base->backlog.oldest;
        if (base->device == node->device && base->backlog.in_use < sum.in_use)
            sum.in_use = base->backlog.in_use;
    }
    node->serial = wk_next_serial(newest);
    if (sum.oldest > node->serial) sum.oldest = node->serial;
    sum.nodes = wk_lesser(sum.nodes, (int64_t)(node->serial - sum.oldest) + 1);
    node->backlog = sum;
}

/* The bytes of the largest input that dwarfs the node, or 0: computing the node could set those free. */
static size_t dwarfing_bytes(const wk_node *node) {
    size_t most = 0;
    for (int i = 0; i < node->input_count; i++) {
        const wk_node *base = wk_base_of(node->inputs[i]);
        if (base->count / 8 >= node->count && wk_node_bytes(base) > most) most = wk_node_bytes(base);
    }
    return most;
}

/* One long backlog shows in the memory taken since it began. Many short ones, such as a list of losses that
 * each pin a batch, show only in the memory taken since the program last asked for a value. */
bool wk_node_is_overdue(const wk_node *node) {
    const wk_memory *memory = &node->device->memory;
    size_t in_use = atomic_load_explicit(&memory->in_use, memory_order_relaxed);
    size_t allowed = atomic_load_explicit(&memory->limit, memory_order_relaxed) / 8;
    if (allowed > BACKLOG_BYTES) allowed = BACKLOG_BYTES;
    if (node->backlog.nodes > BACKLOG_NODES || in_use > node->backlog.in_use + allowed) return true;
    size_t tolerated = atomic_load_explicit(&memory->least_since_asked, memory_order_relaxed) + allowed;
    size_t pinned = in_use > tolerated && wk_state_of(node) == WK_PENDING ? dwarfing_bytes(node) : 0;
    return pinned && in_use > tolerated + pinned;
}

void wk_note_asking(wk_device *device) {
    wk_memory *memory = &device->memory;
    atomic_store_explicit(&memory->least_since_asked, memory->in_use, memory_order_relaxed);
}

wk_node *wk_node_new(const wk_node_spec *spec, wk_node *const *inputs, int input_count) {
    if (!wk_shape_is_valid(spec->rank, spec->sizes)) return NULL;
    if (spec->device->mode == WK_CAPTURED) return wk_fail(WK_ERR_DEVICE, "%s has ended", spec->device->name);
    int64_t count = wk_product(spec->rank, spec->sizes);
    bool is_done = count == 0 && spec->descriptor->role != WK_ROLE_PACKED;
    if (is_done) input_count = 0;
    size_t inputs_at = sizeof(wk_node) + (size_t)spec->rank * sizeof(int64_t);
    size_t attributes_at = inputs_at + (size_t)input_count * sizeof(wk_node *);
    size_t size = attributes_at + spec->attributes_size;
    wk_node *node = wk_alloc_block(size);
    if (!node) return NULL;

    if (!wk_is_real(spec->device)) spec->device->nodes++;
    node->descriptor = is_done ? &data : spec->descriptor;
    atomic_init(&node->references, 1);
    atomic_init(&node->state, node->descriptor == &data ? WK_DONE : WK_PENDING);
    node->literal = node->computed_before = node->worth_storing = node->recomputed = node->rearranges = false;
    node->dtype = spec->dtype;
    node->rank = spec->rank;
    node->input_count = input_count;
    node->size = size;
    node->device = spec->device;
    node->count = count;
    node->bound = 0;
    node->inputs = (wk_node **)((char *)node + inputs_at);
    node->attributes = (char *)node + attributes_at;
    node->buffer = (wk_buffer){0};
    for (int dim = 0; dim < spec->rank; dim++) node->sizes[dim] = spec->sizes[dim];
    for (int i = 0; i < input_count; i++) node->inputs[i] = wk_node_retain(inputs[i]);
    if (spec->attributes_size) memcpy(node->attributes, spec->attributes, spec->attributes_size);
    survey_inputs(node);
    return node;
}

wk_node *wk_node_data(int rank, const int64_t *sizes, wk_dtype dtype, wk_device *device) {
    return wk_node_new(&(wk_node_spec){&data, rank, sizes, dtype, device, NULL, 0}, NULL, 0);
}

wk_node *wk_node_view(wk_node *node, const wk_layout *layout, wk_dtype dtype) {
    wk_node *base = wk_base_of(node);
    view_attributes attributes = {.offset = layout->offset};
    memcpy(attributes.strides, layout->strides, sizeof attributes.strides);
    size_t size = (size_t)(1 + layout->rank) * sizeof(int64_t);
    wk_node *result = wk_node_new(
        &(wk_node_spec){&view, layout->rank, layout->sizes, dtype, base->device, &attributes, size}, &base,
        1);
    if (result) result->bound = node->bound;
    return result;
}

wk_node *wk_node_copy(const wk_node *node, wk_node *const *inputs) {
    wk_node_spec spec = wk_spec_of(node);
    wk_node *copy = wk_node_new(&spec, inputs, node->input_count);
    if (copy) copy->bound = node->bound;
    return copy;
}

void wk_node_release(wk_node *node) {
    if (!node || !wk_drop_reference(&node->references)) return;
    node->next = NULL;
    while (node) {
        wk_node *rest = node->next;
        for (int i = 0; i < node->input_count; i++) {
            wk_node *input = node->inputs[i];
            if (!wk_drop_reference(&input->references)) continue;
            input->next = rest;
            rest = input;
        }
        if (node->buffer.block) wk_buffer_free(&node->buffer, node->device);
        if (!wk_is_real(node->device)) node->device->nodes--;
        wk_dealloc_block(node, node->size);
        node = rest;
    }
}

void wk_node_layout(const wk_node *node, wk_layout *layout) {
    wk_layout_dense(layout, node->rank, node->sizes);
    if (!wk_is_view(node)) return;
    const int64_t *offset = node->attributes, *strides = offset + 1;
    layout->offset = *offset;
    for (int dim = 0; dim < node->rank; dim++) layout->strides[dim] = strides[dim];
}

void wk_node_describe(wk_node *node, wk_view *described) {
    described->memory = wk_base_of(node)->buffer.memory;
    described->dtype = node->dtype;
    wk_node_layout(node, &described->layout);
}
