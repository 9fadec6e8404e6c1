/* A graph, planned for one device: a list of kernels over slots of memory.
 *
 * The ordinary planner makes the list. It is given the graph's nodes on a shadow of the device, whose backend
 * names slots in place of allocating and notes kernels down in place of running them. */
#pragma once

#include "capture/graph.h"

typedef struct {
    enum {
        WK_SLOT_TEMPORARY, /* `place` is a buffer that each instance has */
        WK_SLOT_CONSTANT,
        WK_SLOT_GIVEN,  /* for these three, `place` is a part that each run brings; this one is only read */
        WK_SLOT_STATE,  /* read, and in the end holds its next value */
        WK_SLOT_RESULT, /* new at each run */
    } kind;
    int place;
    size_t bytes;
    wk_node *constant; /* a base that is done */
} wk_slot;

/* A run's parts are those of its inputs, its state and its outputs, then the words of the graph's checks. */
typedef struct {
    wk_tensor_type type; /* without a dtype for a word that is known to pass */
    bool written;        /* state that a run changes */
} wk_scheduled_part;

typedef struct wk_schedule {
    wk_device *device;
    WK_ARRAY(wk_kernel) kernels; /* in which memory is the name of a slot */
    int unchecked;               /* on the host: how many run before the state's checks are tested */
    WK_ARRAY(wk_slot) slots;
    WK_ARRAY(size_t) buffers; /* the bytes of each */
    WK_ARRAY(wk_scheduled_part) parts;
    bool writes_state;

    struct wk_instance *idle; /* guarded by WK_LOCK_GRAPH */
    struct wk_schedule *next;
} wk_schedule;

/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
static inline void *wk_name_of_slot(int slot) { return (void *)(uintptr_t)(slot + 1); }
static inline int wk_slot_named(const void *name) { return (int)(uintptr_t)name - 1; }

/* A kernel's views in one list, inputs first. Only for a kernel of wk_kernel_copy's. */
static inline wk_view *wk_views_of(const wk_kernel *kernel) { return (wk_view *)kernel->inputs; }
static inline int wk_view_count(const wk_kernel *kernel) {
    return kernel->input_count + kernel->output_count;
}

/* A kernel with views and arguments of its own, for wk_kernel_free. */
bool wk_kernel_copy(wk_kernel *copy, const wk_kernel *kernel);
static inline void wk_kernel_free(wk_kernel *kernel) { wk_dealloc(wk_views_of(kernel)); }

wk_schedule *wk_schedule_new(const wk_graph *graph, wk_device *device);
void wk_schedule_free(wk_schedule *schedule);
