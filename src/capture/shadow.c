#include "capture/shadow.h"

#include <string.h>

#include "tensor/data.h"

static wk_schedule *schedule_of(wk_device *device) { return ((wk_shadow *)device)->schedule; }

static void *name_slot(wk_device *device, size_t bytes) {
    wk_schedule *schedule = schedule_of(device);
    wk_slot slot = {WK_SLOT_TEMPORARY, .bytes = bytes};
    return wk_array_push(&schedule->slots, slot) ? wk_name_of_slot(schedule->slots.count - 1) : NULL;
}

/* A composite's expansion may bring a table of its own, by wk_from_data. */
static bool upload_constant(wk_device *device, void *name, size_t offset WK_UNUSED, const void *host,
                            size_t bytes) {
    wk_schedule *schedule = schedule_of(device);
    wk_tensor *table = wk_from_data(host, WK_DIMS((int64_t)bytes), WK_U8, schedule->device);
    if (table)
        schedule->slots.at[wk_slot_named(name)] =
            (wk_slot){WK_SLOT_CONSTANT, .constant = wk_node_retain(wk_node_of(table))};
    return table != NULL;
}

static bool accepts(wk_device *device, const wk_kernel *kernel) {
    return wk_device_accepts(schedule_of(device)->device, kernel);
}

static bool note_down(wk_device *device, const wk_kernel *kernel) {
    wk_schedule *schedule = schedule_of(device);
    int place = schedule->kernels.count;
    if (!wk_array_reserve(&schedule->kernels, place + 1) ||
        !wk_kernel_copy(&schedule->kernels.at[place], kernel))
        return false;
    schedule->kernels.count++;
    return true;
}

wk_shadow *wk_shadow_new(wk_schedule *schedule) {
    wk_shadow *shadow = wk_alloc_zeroed(1, sizeof *shadow);
    if (!shadow) return NULL;
    wk_device *real = schedule->device, *device = &shadow->device;
    shadow->schedule = schedule;
    shadow->backend = (wk_backend){.name = real->backend->name,
                                   .max_fused = real->backend->max_fused,
                                   .max_operands = real->backend->max_operands,
                                   .holds_rows = real->backend->holds_rows,
                                   .allocate = name_slot,
                                   .upload = upload_constant};
    for (int family = 0; family < WK_FAMILY_COUNT; family++) {
        shadow->backend.accepts[family] = accepts;
        shadow->backend.run[family] = note_down;
    }
    wk_device_init(device, &shadow->backend, real->index);
    memcpy(device->name, real->name, sizeof device->name);
    memcpy(device->holds, real->holds, sizeof device->holds);
    device->settings = *wk_device_use(real);
    device->mode = WK_PLANNING;
    return shadow;
}

wk_tensor *wk_shadow_slot(wk_shadow *shadow, wk_tensor_type type, wk_slot slot) {
    wk_tensor *t = wk_allocate(type.shape, type.dtype, &shadow->device);
    if (!t || wk_numel(t) == 0) return t;
    const wk_buffer *buffer = &wk_node_of(t)->buffer;
    slot.bytes = buffer->bytes;
    wk_node_retain(slot.constant);
    shadow->schedule->slots.at[wk_slot_named(buffer->memory)] = slot;
    return t;
}

wk_tensor *wk_shadow_constant(wk_shadow *shadow, wk_node *real) {
    wk_node *base = wk_base_of(real);
    wk_tensor_type type = {wk_dims_from(base->rank, base->sizes), base->dtype};
    wk_tensor *whole = wk_shadow_slot(shadow, type, (wk_slot){WK_SLOT_CONSTANT, .constant = base});
    wk_layout layout;
    wk_node_layout(real, &layout);
    return real == base ? whole : wk_view_of(whole, &layout, real->dtype);
}

bool wk_shadow_copy(wk_shadow *shadow, wk_tensor *from, wk_tensor *to) {
    if (!from || !to) return false;
    wk_view views[2];
    wk_node_describe(wk_node_of(from), &views[0]);
    wk_node_describe(wk_node_of(to), &views[1]);
    if (wk_numel(to) == 0) return true;
    wk_layouts_collapse((wk_layout *[]){&views[0].layout, &views[1].layout}, 2);
    return note_down(&shadow->device, &(wk_kernel){WK_COPY, NULL, 1, 1, &views[0], &views[1]});
}
