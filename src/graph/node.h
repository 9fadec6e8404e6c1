/* A node of the graph: an immutable value, computed or still to be.
 *
 * A node is a view or a base. A base is dense, and once done it has a buffer that is its alone. A view
 * is strides over one base, never over another view, and is ready whenever its base is. */
#pragma once

#include "graph/descriptor.h"
#include "kernel/device.h"

typedef enum {
    WK_PENDING,
    WK_RUNNING, /* claimed by a plan */
    WK_DONE,
    WK_SPENT, /* its buffer went to another node; seen only if a device fails halfway through a set */
} wk_state;

/* An upper estimate of the pending work behind a node. */
typedef struct {
    int64_t nodes;
    uint64_t oldest; /* the least serial among them */
    size_t in_use;   /* the device's memory when they began */
} wk_backlog;

/* The notes of the plan that has claimed a node. */
typedef struct {
    int uses;       /* by nodes that are not yet placed */
    int step;       /* the earliest step that uses it; then its own */
    int step_uses;  /* how often that step does */
    int value;      /* its instruction, in a program */
    int64_t access; /* how that step reads it; see plan.c */
    bool stored;
    bool shared;       /* another step reads it */
    wk_node *replaces; /* the value that a set gives up for this one */
    wk_node *donor;    /* whose buffer it is computed into */
} wk_mark;

struct wk_node {
    atomic_int references;
    _Atomic uint8_t state;
    bool literal;         /* a rank-0 constant that takes its neighbour's dtype and device */
    bool computed_before; /* but inside a kernel, without being stored */
    bool worth_storing;   /* whenever it is computed: it is small, and a gradient rule will read it */
    bool recomputed;      /* behind a checkpoint: runs as late as it can */
    bool rearranges;      /* an input is a view, or is no constant and has another dtype or count */
    wk_dtype dtype;
    int rank, input_count;
    uint32_t size; /* of its allocation */
    const wk_descriptor *descriptor;
    wk_device *device;
    int64_t count;
    uint64_t bound;  /* if not 0, every element is known to be an int in [0, bound) */
    uint64_t serial; /* greater than its inputs' */
    wk_backlog backlog;
    wk_node **inputs; /* dropped once it is done */
    void *attributes;
    wk_buffer buffer;
    wk_node *next;    /* in its step, or among the nodes being freed */
    const void *plan; /* that has claimed it; guarded by WK_LOCK_GRAPH */
    wk_mark mark;
    int64_t sizes[];
};

typedef struct {
    const wk_descriptor *descriptor;
    int rank;
    const int64_t *sizes;
    wk_dtype dtype;
    wk_device *device;
    const void *attributes;
    size_t attributes_size;
} wk_node_spec;

/* For a wk_node_spec, or any call that takes attributes and their size. */
#define WK_ATTRIBUTES(value) &(value), sizeof(value)

/* Refuses a rank past the limit, a negative size, or so many elements that offsets could overflow. */
bool wk_shape_is_valid(int rank, const int64_t *sizes);

/* A pending node, with a reference to each input. An empty one needs no work, and is done, unless it
 * is packed. */
wk_node *wk_node_new(const wk_node_spec *spec, wk_node *const *inputs, int input_count);

/* A node that is done, for its maker to give a buffer before anyone else sees it. */
wk_node *wk_node_data(int rank, const int64_t *sizes, wk_dtype dtype, wk_device *device);

/* `layout`, counted in elements of `dtype`, over the memory of `node`'s base. */
wk_node *wk_node_view(wk_node *node, const wk_layout *layout, wk_dtype dtype);

/* What the node was made from. */
static inline wk_node_spec wk_spec_of(const wk_node *node) {
    size_t size = (size_t)((const char *)node + node->size - (const char *)node->attributes);
    return (wk_node_spec){node->descriptor, node->rank,       node->sizes, node->dtype,
                          node->device,     node->attributes, size};
}

/* A copy of a view or a pending node, with other inputs. */
wk_node *wk_node_copy(const wk_node *node, wk_node *const *inputs);

static inline wk_node *wk_node_retain(wk_node *node) {
    if (node) atomic_fetch_add_explicit(&node->references, 1, memory_order_relaxed);
    return node;
}

/* Gives up one reference, and says if it was the last. */
static inline bool wk_drop_reference(atomic_int *references) {
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

void wk_node_release(wk_node *node);

/* A serial greater than `after` and than any that this thread has had. */
uint64_t wk_next_serial(uint64_t after);

static inline bool wk_is_view(const wk_node *node) { return node->descriptor->role == WK_ROLE_VIEW; }
static inline bool wk_node_is_packed(const wk_node *node) { return node->descriptor->role == WK_ROLE_PACKED; }
static inline wk_node *wk_base_of(wk_node *node) { return wk_is_view(node) ? node->inputs[0] : node; }
static inline size_t wk_node_bytes(const wk_node *node) {
    return (size_t)node->count * (size_t)wk_dtypes[node->dtype].size;
}

static inline wk_state wk_state_of(const wk_node *base) {
    return atomic_load_explicit(&base->state, memory_order_acquire);
}

static inline bool wk_is_instruction(const wk_node *node, wk_opcode opcode) {
    return node->descriptor->role == WK_ROLE_FUSED && node->descriptor->opcode == opcode;
}

/* Whether a program can work out any of its elements without memory, under any strides. */
static inline bool wk_is_generated(const wk_node *base) {
    return wk_is_instruction(base, WK_DO_CONSTANT) || wk_is_instruction(base, WK_DO_INDEX);
}

/* Where the node's elements lie in its base. */
void wk_node_layout(const wk_node *node, wk_layout *layout);

static inline int64_t wk_node_offset(const wk_node *node) {
    return wk_is_view(node) ? *(const int64_t *)node->attributes : 0;
}

/* The elements of a node whose base is done. */
void wk_node_describe(wk_node *node, wk_view *described);

/* The bytes of a dense node whose base is done, bound for `host`. */
static inline wk_parcel wk_parcel_of(wk_node *node, void *host) {
    return (wk_parcel){wk_base_of(node)->buffer.memory, host,
                       (size_t)wk_node_offset(node) * wk_dtype_size(node->dtype), wk_node_bytes(node)};
}

/* Whether so much is pending behind a new node, or so much memory has been taken meanwhile, that it
 * should be computed now. */
bool wk_node_is_overdue(const wk_node *node);

/* Says that the program itself has just had a value on `device` computed. */
void wk_note_asking(wk_device *device);
