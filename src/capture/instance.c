#include "capture/instance.h"

#include "base/lock.h"

static bool find_memory(wk_instance *instance, int at, wk_view *view) {
    if (!view->memory) return true;
    const wk_slot *slot = &instance->schedule->slots.at[wk_slot_named(view->memory)];
    if (slot->kind == WK_SLOT_TEMPORARY) view->memory = instance->buffers[slot->place].memory;
    else if (slot->kind == WK_SLOT_CONSTANT) view->memory = slot->constant->buffer.memory;
    else
        return wk_array_push(&instance->bindings, ((wk_binding){view, view->layout.offset, slot->place, at}));
    return true;
}

static bool find_draws(wk_instance *instance, int at, wk_program *program) {
    for (wk_instruction *each = program->instructions; each < program->instructions + program->count; each++)
        if (each->opcode == WK_DO_RANDOM &&
            !wk_array_push(&instance->draws, ((wk_redraw){&each->draw, each->draw.position, at})))
            return false;
    return true;
}

static bool add_kernel(wk_instance *instance, int at) {
    wk_kernel *kernel = &instance->kernels.at[at];
    if (!wk_kernel_copy(kernel, &instance->schedule->kernels.at[at])) return false;
    instance->kernels.count++;
    for (int i = 0; i < wk_view_count(kernel); i++)
        if (!find_memory(instance, at, &wk_views_of(kernel)[i])) return false;
    return kernel->family != WK_PROGRAM || find_draws(instance, at, (wk_program *)kernel->arguments);
}

static wk_instance *new_instance(wk_schedule *schedule) {
    size_t count = (size_t)schedule->parts.count;
    wk_instance *instance = wk_alloc_zeroed(1, sizeof *instance + 3 * count * sizeof(void *));
    if (!instance) return NULL;
    instance->parts = (wk_tensor **)instance->room;
    instance->next_state = instance->parts + count;
    instance->checks = (wk_check **)(instance->room + 2 * count);
    instance->schedule = schedule;
    instance->changed = wk_alloc_zeroed((size_t)schedule->kernels.count, sizeof(bool));
    instance->buffers = wk_alloc_zeroed((size_t)schedule->buffers.count, sizeof(wk_buffer));
    bool made = instance->changed && instance->buffers &&
                wk_array_reserve(&instance->kernels, schedule->kernels.count);
    for (int i = 0; made && i < schedule->buffers.count; i++)
        made = wk_buffer_allocate(&instance->buffers[i], schedule->device, schedule->buffers.at[i]);
    for (int at = 0; made && at < schedule->kernels.count; at++) made = add_kernel(instance, at);
    if (made) return instance;
    wk_instance_free(instance);
    return NULL;
}

wk_instance *wk_instance_take(wk_schedule *schedule) {
    wk_lock(WK_LOCK_GRAPH);
    wk_instance *instance = schedule->idle;
    if (instance) schedule->idle = instance->next;
    wk_unlock(WK_LOCK_GRAPH);
    return instance ? instance : new_instance(schedule);
}

void wk_instance_give_back(wk_instance *instance) {
    wk_lock(WK_LOCK_GRAPH);
    instance->next = instance->schedule->idle;
    instance->schedule->idle = instance;
    wk_unlock(WK_LOCK_GRAPH);
}

void wk_instance_free(wk_instance *instance) {
    wk_device *device = instance->schedule->device;
    if (instance->recording) device->backend->forget(device, instance->recording);
    wk_scratch_free(&instance->scratch, device);
    for (int i = 0; instance->buffers && i < instance->schedule->buffers.count; i++)
        wk_buffer_free(&instance->buffers[i], device);
    for (int i = 0; i < instance->kernels.count; i++) wk_kernel_free(&instance->kernels.at[i]);
    wk_array_free(&instance->kernels);
    wk_array_free(&instance->bindings);
    wk_array_free(&instance->draws);
    wk_dealloc(instance->changed);
    wk_dealloc(instance->buffers);
    wk_dealloc(instance);
}

void wk_instance_bind(wk_instance *instance, wk_random_state stream) {
    for (const wk_binding *each = instance->bindings.at;
         each < instance->bindings.at + instance->bindings.count; each++) {
        wk_node *part = wk_node_of(instance->parts[each->part]);
        void *memory = wk_base_of(part)->buffer.memory;
        int64_t offset = each->offset + wk_node_offset(part);
        instance->changed[each->kernel] |=
            each->view->memory != memory || each->view->layout.offset != offset;
        each->view->memory = memory;
        each->view->layout.offset = offset;
    }
    for (int i = 0; i < instance->draws.count; i++) {
        const wk_redraw *each = &instance->draws.at[i];
        *each->draw = (wk_draw){stream.seed, stream.position + each->position};
        instance->changed[each->kernel] = true;
    }
}

static bool replay(wk_instance *instance) {
    wk_device *device = instance->schedule->device;
    int count = instance->kernels.count;
    if (!device->backend->replay(device, &instance->recording, instance->kernels.at, instance->changed,
                                 count))
        return false;
    for (int at = 0; at < count; at++) instance->changed[at] = false;
    device->kernels += (uint64_t)count;
    return true;
}

bool wk_instance_run(wk_instance *instance, int first, int end) {
    wk_device *device = instance->schedule->device;
    wk_scratch *outer = wk_keep_scratch_in(&instance->scratch);
    bool ran = true;
    if (wk_device_replays(device)) ran = first == end || replay(instance);
    else
        for (int at = first; ran && at < end; at++) ran = wk_device_run(device, &instance->kernels.at[at]);
    wk_keep_scratch_in(outer);
    return ran;
}
