/* The device on which a schedule is made. It has the limits and the kernels of the schedule's own. */
#pragma once

#include "capture/schedule.h"

typedef struct {
    wk_device device;
    wk_backend backend;
    wk_schedule *schedule;
} wk_shadow;

/* For wk_dealloc, once its nodes are gone. */
wk_shadow *wk_shadow_new(wk_schedule *schedule);

/* A tensor in a new slot, which is like `slot` but for its bytes. An empty tensor takes none. */
wk_tensor *wk_shadow_slot(wk_shadow *shadow, wk_tensor_type type, wk_slot slot);

/* The stand-in for a real node that is done. */
wk_tensor *wk_shadow_constant(wk_shadow *shadow, wk_node *real);

/* Notes down a copy between two tensors that are done. */
bool wk_shadow_copy(wk_shadow *shadow, wk_tensor *from, wk_tensor *to);
