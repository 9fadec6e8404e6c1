#include "nn/updates.h"

bool wk_updates_add(wk_updates *updates, wk_tensor *target, wk_tensor *value) {
    WK_ENTER;
    wk_tensor *kept = wk_keep(wk_as(wk_detach(value), wk_dtype_of(target), wk_device_of(target)));
    if (kept && wk_array_push(&updates->targets, target) && wk_array_push(&updates->values, kept))
        return true;
    wk_free(kept);
    return false;
}

static void free_list(wk_updates *updates) {
    for (int i = 0; i < updates->values.count; i++) wk_free(updates->values.at[i]);
    wk_array_free(&updates->targets);
    wk_array_free(&updates->values);
}

wk_status wk_updates_finish(wk_updates *updates, bool complete) {
    int count = updates->values.count;
    wk_status status = complete ? wk_set_all((wk_tensors){count, updates->targets.at},
                                             (wk_tensors){count, updates->values.at})
                                : wk_error_status();
    free_list(updates);
    return status;
}

wk_status wk_updates_finish_lazily(wk_updates *updates, bool complete) {
    for (int i = 0; complete && i < updates->values.count; i++)
        wk_handle_assign(updates->targets.at[i], wk_value_retain(updates->values.at[i]->value));
    free_list(updates);
    return wk_status_of(complete);
}

/* Each operation takes the result of the one before, so the CPU keeps the value in registers. */
wk_tensor *wk_blend(wk_tensor *old, wk_tensor *new, double share) {
    if (share == 1) return new;
    return wk_mul(wk_add(wk_mul(new, wk_num(share / (1 - share))), old), wk_num(1 - share));
}
