#include "graph/step.h"

#include "graph/reuse.h"

enum { WORTH_REUSING = 4096 }; /* bytes; a smaller buffer comes from the cache faster than a donor is found */

static bool submit(wk_device *device, const wk_kernel *kernel, wk_step_phase phase) {
    if (phase != WK_STEP_PREPARE) return wk_device_run(device, kernel);
    return !device->backend->prepare || device->backend->prepare(device, kernel);
}

static bool submit_copy(wk_device *device, const wk_view *from, const wk_view *to, wk_step_phase phase) {
    return submit(device, &(wk_kernel){WK_COPY, NULL, 1, 1, from, to}, phase);
}

static bool allocate(wk_node *node) {
    return node->mark.donor || wk_buffer_allocate(&node->buffer, node->device, wk_node_bytes(node));
}

static void *result_memory(const wk_node *node) {
    return (node->mark.donor ? node->mark.donor : node)->buffer.memory;
}

static void describe_result(wk_node *node, wk_view *view) {
    wk_node_describe(node, view);
    view->memory = result_memory(node);
}

/* ---- Programs ---- */

static void find_donors(const wk_step *step, const wk_lowered *lowered, wk_step_phase phase) {
    const wk_kernel *kernel = &lowered->built.kernel;
    wk_losses losses;
    wk_count_losses(step, phase == WK_STEP_PREPARE, &losses);
    for (int input = 0; input < kernel->input_count; input++) {
        if (!kernel->inputs[input].memory || !wk_can_donate(&losses, lowered->loaded[input])) continue;
        for (int output = 0; output < kernel->output_count; output++) {
            wk_mark *mark = &lowered->stored[output]->mark;
            if (mark->donor || !wk_may_overwrite(lowered, output, input)) continue;
            mark->donor = lowered->loaded[input];
            break;
        }
    }
}

static bool run_program(const wk_step *step, wk_step_phase phase, wk_lowered *lowered) {
    wk_program_kernel *built = &lowered->built;
    wk_device *device = step->first->device;
    wk_lower(step, lowered);
    bool large = wk_domain_count(step->domain) * (int64_t)sizeof(float) >= WORTH_REUSING;
    if (phase != WK_STEP_COMMIT && large) find_donors(step, lowered, phase);
    for (int i = 0; i < built->kernel.output_count; i++) {
        if (phase != WK_STEP_COMMIT && !allocate(lowered->stored[i])) return false;
        built->outputs[i].memory = result_memory(lowered->stored[i]);
    }
    if (built->program.count > 2 || built->program.instructions[0].opcode != WK_DO_LOAD)
        return submit(device, &built->kernel, phase);
    /* A load and a store: the copy kernel knows how to transpose. */
    wk_layout_dense(&built->outputs[0].layout, built->inputs[0].layout.rank, built->inputs[0].layout.sizes);
    return submit_copy(device, built->inputs, built->outputs, phase);
}

/* ---- Steps of one node ---- */

/* Makes the node's memory hold its first input: the input's own memory if nothing else needs that. */
static bool start_from_first_input(const wk_step *step, wk_step_phase phase) {
    wk_node *node = step->first, *base = wk_base_of(node->inputs[0]);
    wk_view old, result;
    wk_node_describe(node->inputs[0], &old);
    wk_losses losses;
    wk_count_losses(step, phase == WK_STEP_PREPARE, &losses);
    bool whole = wk_layout_is_dense(&old.layout) && wk_node_bytes(base) == wk_node_bytes(node);
    for (int i = 1; i < node->input_count; i++) whole &= wk_base_of(node->inputs[i]) != base;
    if (whole && wk_can_donate(&losses, base)) {
        node->mark.donor = base;
        return true;
    }
    if (!allocate(node)) return false;
    node->device->copies++;
    describe_result(node, &result);
    return submit_copy(node->device, &old, &result, WK_STEP_RUN);
}

static bool run_kernel(wk_node *node, wk_step_phase phase) {
    const wk_descriptor *descriptor = node->descriptor;
    wk_view inputs[WK_MAX_KERNEL_INPUTS], outputs[WK_MAX_KERNEL_OUTPUTS];
    wk_kernel kernel = {descriptor->family, node->attributes, 0, 1, inputs, outputs};
    for (int i = descriptor->updates; i < node->input_count; i++)
        wk_node_describe(node->inputs[i], &inputs[kernel.input_count++]);
    describe_result(node, outputs);
    if (descriptor->composite) {
        const wk_results *results = node->attributes;
        kernel.arguments = results->arguments;
        kernel.output_count = results->count;
        for (int i = 0; i < results->count; i++)
            wk_describe_result(&results->at[i], result_memory(node), &outputs[i]);
    }
    return submit(node->device, &kernel, phase);
}

static bool run_write(wk_node *node, wk_step_phase phase) {
    wk_view value, region = {result_memory(node), node->dtype, *(const wk_layout *)node->attributes};
    wk_node_describe(node->inputs[1], &value);
    return submit_copy(node->device, &value, &region, phase);
}

static bool run_concat(wk_node *node) {
    int dim = *(const int *)node->attributes;
    wk_view piece, region;
    describe_result(node, &region);
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]->count == 0) continue;
        wk_node_describe(node->inputs[i], &piece);
        region.layout.sizes[dim] = piece.layout.sizes[dim];
        if (!submit_copy(node->device, &piece, &region, WK_STEP_RUN)) return false;
        region.layout.offset += region.layout.sizes[dim] * region.layout.strides[dim];
    }
    return true;
}

static bool run_transfer(wk_node *node) {
    wk_device *from = node->inputs[0]->device, *to = node->device;
    wk_view source;
    wk_node_describe(node->inputs[0], &source);
    size_t bytes = wk_node_bytes(node), offset = (size_t)source.layout.offset * wk_dtype_size(source.dtype);
    if (from->backend->on_host)
        return wk_device_upload(to, node->buffer.memory, 0, wk_view_start(&source), bytes);
    if (to->backend->on_host)
        return wk_device_download(from, source.memory, offset, node->buffer.memory, bytes);
    void *staged = wk_alloc(bytes, 1);
    bool moved = staged && wk_device_download(from, source.memory, offset, staged, bytes) &&
                 wk_device_upload(to, node->buffer.memory, 0, staged, bytes);
    wk_dealloc(staged);
    return moved;
}

static bool run_node(const wk_step *step, wk_step_phase phase) {
    wk_node *node = step->first;
    if (phase != WK_STEP_COMMIT &&
        !(node->descriptor->updates ? start_from_first_input(step, phase) : allocate(node)))
        return false;
    switch (node->descriptor->role) {
    case WK_ROLE_WRITE: return run_write(node, phase);
    case WK_ROLE_CONCAT: return run_concat(node);
    case WK_ROLE_TRANSFER: return run_transfer(node);
    default: return run_kernel(node, phase);
    }
}

/* ---- Finishing ---- */

static void publish(wk_node *node) {
    wk_node *donor = node->mark.donor;
    if (donor) {
        node->buffer = donor->buffer;
        donor->buffer = (wk_buffer){0};
        donor->state = WK_SPENT;
    }
    if (node->mark.stored) node->input_count = 0;
    else node->computed_before = true;
    atomic_store_explicit(&node->state, node->mark.stored ? WK_DONE : WK_PENDING, memory_order_release);
}

/* Dropping an input can free nodes of the step, so that waits until all of them are published. A step
 * of one node is safe: a later step or the caller holds it. */
static void finish(wk_step *step) {
    wk_node *dropped[WK_MAX_FUSED * WK_MAX_SOURCES], **inputs = dropped;
    int count = 0;
    for (wk_node *node = step->first, *next; node; node = next) {
        next = node->next;
        if (step->node_count == 1) {
            inputs = node->inputs;
            count = node->input_count;
        } else if (node->mark.stored) {
            for (int i = 0; i < node->input_count; i++) dropped[count++] = node->inputs[i];
        }
        publish(node);
    }
    for (int i = 0; i < count; i++) wk_node_release(inputs[i]);
    step->first = NULL;
}

bool wk_run_step(wk_step *step, wk_step_phase phase, wk_lowered *lowered) {
    bool fused = step->first->descriptor->role == WK_ROLE_FUSED;
    if (!(fused ? run_program(step, phase, lowered) : run_node(step, phase))) return false;
    if (phase != WK_STEP_PREPARE) finish(step);
    return true;
}
