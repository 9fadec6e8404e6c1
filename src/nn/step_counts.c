#include "nn/step_counts.h"

#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_counted(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, WK_COUNTED_SLOT) == 0;
}

bool wk_roster_add(wk_roster *roster, wk_dict *state) {
    for (int i = 0; i < wk_dict_count(state); i++) {
        const char *name = wk_dict_name(state, i);
        if (is_counted(name) && !wk_array_push(roster, name)) return false;
    }
    if (roster->count) qsort(roster->at, (size_t)roster->count, sizeof *roster->at, by_name);
    return true;
}

int wk_roster_place(const wk_roster *roster, const char *slot_name) {
    if (roster->count == 0) return 0;
    const char **found = bsearch(&slot_name, roster->at, (size_t)roster->count, sizeof *roster->at, by_name);
    return found ? (int)(found - roster->at) : roster->count;
}

wk_tensor *wk_counts_of(wk_dict *state, const wk_roster *roster) {
    wk_tensor *counts = wk_dict_get(state, WK_STEP_COUNTS);
    if (!counts || wk_dims_equal(wk_shape_of(counts), WK_DIMS(roster->count))) return counts;
    return wk_fail(WK_ERR_SHAPE, "\"" WK_STEP_COUNTS "\" is %s, but the state is that of %d parameters",
                   wk_tensor_text(counts).text, roster->count);
}

static wk_tensor *carried(wk_dict *old, const wk_roster *from, const wk_roster *to, wk_device *device) {
    if (from->count == 0) return wk_zeros(WK_DIMS(to->count), WK_I32, device);
    wk_tensor *counts = wk_cast(wk_to(wk_detach(wk_counts_of(old, from)), device), WK_I32);
    if (!counts || from->count == to->count) return counts;
    int32_t *places = wk_alloc((size_t)to->count, sizeof *places);
    if (!places) return NULL;
    for (int i = 0; i < to->count; i++) places[i] = wk_roster_place(from, to->at[i]);
    wk_tensor *indices = wk_from_data(places, WK_DIMS(to->count), WK_I32, device);
    wk_dealloc(places);
    return wk_select(wk_pad(counts, WK_DIMS(0, 1), WK_PAD_CONSTANT, wk_zero()), 0, indices);
}

static wk_device *device_for_counts(wk_dict *next, wk_dict *kept) {
    return wk_device_of(kept && wk_dict_has(kept, WK_STEP_COUNTS) ? wk_dict_get(kept, WK_STEP_COUNTS)
                                                                  : wk_dict_at(next, 0));
}

bool wk_carry_counts(wk_dict *next, wk_dict *kept, wk_dict *old) {
    WK_ENTER;
    wk_roster from = {0}, to = {0};
    bool done = wk_roster_add(&from, old) && wk_roster_add(&to, next) && (!kept || wk_roster_add(&to, kept));
    if (done && to.count)
        done = wk_dict_put(next, WK_STEP_COUNTS, carried(old, &from, &to, device_for_counts(next, kept)));
    wk_array_free(&from);
    wk_array_free(&to);
    return done;
}
