#include "capture/assign.h"

#include <limits.h>

enum { FEW_USES = 4, QUICKLY_COPIED_BYTES = 1 << 20 };

/* When a slot is used, by the places of kernels. */
typedef struct {
    int first_write, last_write, last_read, last_use;
    int uses;
    bool rigid; /* if it moved, updating a recording would cost more than copying it */
    int merged; /* the slot that it has become part of, or itself */
} lifetime;

typedef struct {
    wk_schedule *schedule;
    lifetime *lives;
} assigning;

/* A run of writes merges each slot into the next, so the chain is shortened on the way. */
static int slot_of(const assigning *job, const wk_view *view) {
    lifetime *lives = job->lives;
    int slot = wk_slot_named(view->memory);
    while (slot >= 0 && lives[slot].merged != slot) {
        lives[slot].merged = lives[lives[slot].merged].merged;
        slot = lives[slot].merged;
    }
    return slot;
}

static void measure_lifetimes(assigning *job) {
    const wk_schedule *schedule = job->schedule;
    const wk_backend *backend = schedule->device->backend;
    for (int slot = 0; slot < schedule->slots.count; slot++)
        job->lives[slot] = (lifetime){INT_MAX, -1, -1, -1, 0, false, slot};
    for (int at = 0; at < schedule->kernels.count; at++) {
        const wk_kernel *kernel = &schedule->kernels.at[at];
        for (int i = 0; i < wk_view_count(kernel); i++) {
            int slot = slot_of(job, &wk_views_of(kernel)[i]);
            if (slot < 0) continue;
            lifetime *life = &job->lives[slot];
            bool is_busy = ++life->uses > FEW_USES && schedule->slots.at[slot].bytes <= QUICKLY_COPIED_BYTES;
            life->rigid |= backend->replay && (is_busy || !backend->rebinds(kernel));
            life->last_use = at;
            *(i < kernel->input_count ? &life->last_read : &life->last_write) = at;
            if (i >= kernel->input_count && at < life->first_write) life->first_write = at;
        }
    }
}

/* ---- Dropping copies ---- */

static bool is_whole(const assigning *job, const wk_view *view) {
    size_t bytes = (size_t)wk_layout_count(&view->layout) * wk_dtype_size(view->dtype);
    return view->layout.offset == 0 && wk_layout_is_dense(&view->layout) &&
           bytes == job->schedule->slots.at[wk_slot_named(view->memory)].bytes;
}

static bool copies_whole(const assigning *job, const wk_kernel *kernel) {
    return kernel->family == WK_COPY && is_whole(job, kernel->inputs) && is_whole(job, kernel->outputs);
}

/* Whether `kernel`, which reads the one slot and writes the other, may find both in the same memory. */
static bool may_overwrite(const assigning *job, const wk_kernel *kernel, int read, int written) {
    if (kernel->family != WK_PROGRAM) return copies_whole(job, kernel);
    int input = 0, output = 0;
    while (slot_of(job, &kernel->inputs[input]) != read) input++;
    while (slot_of(job, &kernel->outputs[output]) != written) output++;
    return is_whole(job, &kernel->inputs[input]) && wk_program_may_overwrite(kernel, output, input);
}

static bool can_be_state(const assigning *job, int next, int state) {
    int born = job->lives[next].first_write, last_read = job->lives[state].last_read;
    return born >= job->schedule->unchecked &&
           (last_read < born ||
            (last_read == born && may_overwrite(job, &job->schedule->kernels.at[born], state, next)));
}

static void merge(assigning *job, int temporary, int into) {
    lifetime *lost = &job->lives[temporary], *kept = &job->lives[into];
    kept->first_write = (int)wk_lesser(kept->first_write, lost->first_write);
    kept->last_write = (int)wk_larger(kept->last_write, lost->last_write);
    kept->last_use = (int)wk_larger(kept->last_use, lost->last_use);
    kept->rigid |= lost->rigid;
    lost->merged = into;
}

/* Inputs and results move from run to run; state, as a rule, does not. */
static void try_merging(assigning *job, int at) {
    const wk_kernel *copy = &job->schedule->kernels.at[at];
    int from = slot_of(job, copy->inputs), to = slot_of(job, copy->outputs);
    const lifetime *source = &job->lives[from], *target = &job->lives[to];
    const wk_slot *slots = job->schedule->slots.at;
    bool begins_temporary = slots[to].kind == WK_SLOT_TEMPORARY && target->first_write == at;
    if (slots[from].kind == WK_SLOT_GIVEN && begins_temporary && target->last_write == at && !target->rigid)
        merge(job, to, from);
    if (slots[from].kind != WK_SLOT_TEMPORARY) return;
    if ((begins_temporary && source->last_use == at) ||
        (slots[to].kind == WK_SLOT_RESULT && !source->rigid) ||
        (slots[to].kind == WK_SLOT_STATE && can_be_state(job, from, to)))
        merge(job, from, to);
}

static void drop_copies(assigning *job) {
    wk_schedule *schedule = job->schedule;
    for (int at = 0; at < schedule->kernels.count; at++)
        if (copies_whole(job, &schedule->kernels.at[at])) try_merging(job, at);
    int kept = 0, unchecked = 0;
    for (int at = 0; at < schedule->kernels.count; at++) {
        wk_kernel *kernel = &schedule->kernels.at[at];
        if (copies_whole(job, kernel) && slot_of(job, kernel->inputs) == slot_of(job, kernel->outputs)) {
            wk_kernel_free(kernel);
            continue;
        }
        for (wk_view *view = wk_views_of(kernel); view < wk_views_of(kernel) + wk_view_count(kernel); view++)
            view->memory = wk_name_of_slot(slot_of(job, view));
        unchecked += at < schedule->unchecked;
        schedule->kernels.at[kept++] = *kernel;
    }
    schedule->kernels.count = kept;
    schedule->unchecked = unchecked;
}

/* ---- Sharing buffers ---- */

/* `busy` has, for each buffer, the last kernel that needs what is in it. */
static int overwritable_buffer(const assigning *job, int at, int slot, const int *busy) {
    const wk_kernel *kernel = &job->schedule->kernels.at[at];
    for (int i = 0; kernel->family == WK_PROGRAM && i < kernel->input_count; i++) {
        int read = slot_of(job, &kernel->inputs[i]);
        const wk_slot *input = read < 0 ? NULL : &job->schedule->slots.at[read];
        if (input && input->kind == WK_SLOT_TEMPORARY && busy[input->place] == at &&
            may_overwrite(job, kernel, read, slot))
            return input->place;
    }
    return -1;
}

/* The free buffer that is nearest in size. One that is far off is left for a slot more like it. */
static int free_buffer(const wk_schedule *schedule, int at, size_t bytes, const int *busy) {
    enum { SMALL = 4096 };
    int best = -1;
    size_t least = bytes + SMALL;
    for (int i = 0; i < schedule->buffers.count; i++) {
        size_t size = schedule->buffers.at[i], distance = size >= bytes ? size - bytes : 2 * (bytes - size);
        if (busy[i] >= at || distance > least) continue;
        best = i;
        least = distance;
    }
    return best;
}

static bool give_buffer(assigning *job, int at, int slot, int *busy) {
    wk_schedule *schedule = job->schedule;
    wk_slot *placed = &schedule->slots.at[slot];
    int buffer = overwritable_buffer(job, at, slot, busy);
    if (buffer < 0) buffer = free_buffer(schedule, at, placed->bytes, busy);
    if (buffer < 0) buffer = schedule->buffers.count;
    if (buffer == schedule->buffers.count && !wk_array_push(&schedule->buffers, 0)) return false;
    if (placed->bytes > schedule->buffers.at[buffer]) schedule->buffers.at[buffer] = placed->bytes;
    placed->place = buffer;
    busy[buffer] = (int)wk_larger(job->lives[slot].last_use, at + 1);
    job->lives[slot].first_write = -1; /* a composite names one slot for all its results */
    return true;
}

static bool share_buffers(assigning *job) {
    const wk_schedule *schedule = job->schedule;
    int *busy = wk_alloc((size_t)schedule->slots.count, sizeof *busy);
    bool shared = busy != NULL;
    for (int at = 0; shared && at < schedule->kernels.count; at++) {
        const wk_kernel *kernel = &schedule->kernels.at[at];
        for (int i = 0; shared && i < kernel->output_count; i++) {
            int slot = slot_of(job, &kernel->outputs[i]);
            if (schedule->slots.at[slot].kind == WK_SLOT_TEMPORARY && job->lives[slot].first_write == at)
                shared = give_buffer(job, at, slot, busy);
        }
    }
    wk_dealloc(busy);
    return shared;
}

bool wk_assign_memory(wk_schedule *schedule) {
    assigning job = {schedule, wk_alloc((size_t)schedule->slots.count, sizeof(lifetime))};
    if (!job.lives) return false;
    measure_lifetimes(&job);
    drop_copies(&job);
    measure_lifetimes(&job);
    bool assigned = share_buffers(&job);
    wk_dealloc(job.lives);
    return assigned;
}
