/* Every input is copied into the schedule and every result out of it; assign.c then drops the copies that it
 * can. */
#include "capture/schedule.h"

#include <string.h>

#include "capture/assign.h"
#include "capture/fold.h"
#include "capture/instance.h"
#include "capture/shadow.h"
#include "graph/evaluate.h"

static size_t arguments_size(const wk_kernel *kernel) {
    const wk_program *program = kernel->arguments;
    switch (kernel->family) {
    case WK_PROGRAM:
        return offsetof(wk_program, instructions) + (size_t)program->count * sizeof(wk_instruction);
    case WK_SCATTER: return sizeof(wk_scatter_arguments);
    case WK_SCAN: return sizeof(wk_op);
    case WK_COPY:
    case WK_GATHER:
    case WK_MATMUL: return 0;
    default: return WK_MAX_ARGUMENTS_SIZE;
    }
}

bool wk_kernel_copy(wk_kernel *copy, const wk_kernel *kernel) {
    size_t size = arguments_size(kernel);
    wk_view *views = wk_alloc(1, (size_t)wk_view_count(kernel) * sizeof *views + size);
    if (!views) return false;
    *copy =
        (wk_kernel){kernel->family, views + wk_view_count(kernel), kernel->input_count, kernel->output_count,
                    views,          views + kernel->input_count};
    for (int i = 0; i < kernel->input_count; i++) *views++ = kernel->inputs[i];
    for (int i = 0; i < kernel->output_count; i++) *views++ = kernel->outputs[i];
    if (size) memcpy(views, kernel->arguments, size);
    return true;
}

void wk_schedule_free(wk_schedule *schedule) {
    if (!schedule) return;
    for (wk_instance *instance = schedule->idle, *next; instance; instance = next) {
        next = instance->next;
        wk_instance_free(instance);
    }
    for (int i = 0; i < schedule->kernels.count; i++) wk_kernel_free(&schedule->kernels.at[i]);
    for (int i = 0; i < schedule->slots.count; i++) wk_node_release(schedule->slots.at[i].constant);
    wk_array_free(&schedule->kernels);
    wk_array_free(&schedule->slots);
    wk_array_free(&schedule->buffers);
    wk_array_free(&schedule->parts);
    wk_dealloc(schedule);
}

/* ---- Planning ---- */

typedef struct {
    const wk_graph *graph;
    wk_schedule *schedule;
    wk_shadow *shadow;
    wk_folding *foldings;
    wk_copier copier;
    wk_node_list parts;        /* the graph's node for each part of a run */
    wk_node_list next_state;   /* and for the next value of each of the state's */
    int state, outputs, words; /* where those start among the parts */
    wk_tensor **results;       /* for each part: on the shadow, what a run must leave in it, or NULL */
} planning;

static wk_node *next_of(const planning *job, int part) { return job->next_state.at[part - job->state]; }

static bool is_known_to_pass(const planning *job, const wk_check *check, bool *passes) {
    int64_t first;
    wk_node *folded =
        job->foldings[wk_place_in(job->graph, check->word)].results[wk_result_shown(check->word, &first)];
    if (!folded) return true;
    wk_tensor *word = wk_same_view(check->word, first, wk_handle_of(wk_node_retain(folded)));
    uint64_t found;
    if (!word || !wk_download(wk_node_of(word), &found)) return false;
    *passes = wk_scalar_load(&found, 0, folded->dtype).u < check->limit;
    return true;
}

static bool list_parts(planning *job) {
    const wk_graph *graph = job->graph;
    wk_schedule *schedule = job->schedule;
    wk_node_list *parts = &job->parts;
    bool listed = wk_list_parts(parts, graph->inputs);
    job->state = parts->count;
    listed =
        listed && wk_list_parts(parts, graph->state) && wk_list_parts(&job->next_state, graph->next_state);
    job->outputs = parts->count;
    listed = listed && wk_list_parts(parts, graph->outputs);
    job->words = parts->count;
    for (int i = 0; listed && i < graph->checks.count; i++)
        listed = wk_array_push(parts, wk_check_at(graph, i)->word);

    for (int i = 0; listed && i < parts->count; i++) {
        const wk_node *node = parts->at[i];
        wk_scheduled_part part = {
            {wk_dims_from(node->rank, node->sizes), wk_dtype_on(schedule->device, node->dtype)},
            i >= job->state && i < job->outputs && next_of(job, i) != node};
        bool passes = false;
        listed = i < job->words || is_known_to_pass(job, wk_check_at(graph, i - job->words), &passes);
        if (passes) part.type.dtype = WK_DTYPE_NONE;
        schedule->writes_state |= part.written;
        listed = listed && wk_array_push(&schedule->parts, part);
    }
    return listed && (job->results = wk_alloc_zeroed((size_t)parts->count, sizeof(wk_tensor *)));
}

static wk_tensor *new_slot(planning *job, int part, wk_slot slot) {
    slot.place = part;
    return wk_shadow_slot(job->shadow, job->schedule->parts.at[part].type, slot);
}

static wk_tensor *copy_to_temporary(planning *job, int part, wk_tensor *from) {
    wk_tensor *copy = new_slot(job, part, (wk_slot){.kind = WK_SLOT_TEMPORARY});
    return wk_shadow_copy(job->shadow, from, copy) ? copy : NULL;
}

static bool copy_in(planning *job) {
    for (int i = 0; i < job->outputs; i++) {
        bool written = job->schedule->parts.at[i].written;
        wk_tensor *t = new_slot(job, i, (wk_slot){.kind = written ? WK_SLOT_STATE : WK_SLOT_GIVEN});
        if (i < job->state) t = copy_to_temporary(job, i, t);
        if (!wk_copier_put(&job->copier, job->parts.at[i], &t)) return false;
    }
    return true;
}

static bool copy_operations(planning *job) {
    for (int at = 0; at < job->graph->nodes.count; at++) {
        wk_node *node = job->graph->nodes.at[at];
        const wk_folding *folding = &job->foldings[at];
        if (!folding->needed || wk_copier_get(&job->copier, node)) continue;
        wk_tensor *constants[WK_MAX_KERNEL_OUTPUTS];
        for (int i = 0; folding->folded && i < wk_result_count(node); i++)
            constants[i] = wk_shadow_constant(job->shadow, folding->results[i]);
        if (!(folding->folded ? wk_copier_put(&job->copier, node, constants)
                              : wk_copy_base(&job->copier, node)))
            return false;
    }
    return true;
}

static bool compute_results(planning *job, int first, int end) {
    wk_node_list roots = {0};
    bool listed = true;
    for (int i = first; listed && i < end; i++) {
        const wk_scheduled_part *part = &job->schedule->parts.at[i];
        if (i < job->outputs ? !part->written : !part->type.dtype) continue;
        job->results[i] = wk_copy_of(&job->copier, i < job->outputs ? next_of(job, i) : job->parts.at[i]);
        listed = job->results[i] && wk_array_push(&roots, wk_node_of(job->results[i]));
    }
    bool computed = listed && wk_evaluate(roots.at, roots.count);
    wk_array_free(&roots);
    for (int i = (int)wk_larger(first, job->outputs); computed && i < end; i++)
        computed = !job->results[i] || wk_shadow_copy(job->shadow, job->results[i],
                                                      new_slot(job, i, (wk_slot){.kind = WK_SLOT_RESULT}));
    return computed;
}

/* One state's next value may be another's old one, so all are read before any is written. */
static bool copy_state_out(planning *job) {
    wk_tensor **next = job->results;
    for (int i = job->state; i < job->outputs; i++)
        if (next[i] && !(next[i] = copy_to_temporary(job, i, next[i]))) return false;
    for (int i = job->state; i < job->outputs; i++)
        if (next[i] && !wk_shadow_copy(job->shadow, next[i], *wk_copier_get(&job->copier, job->parts.at[i])))
            return false;
    return true;
}

static bool plan(planning *job) {
    WK_ENTER;
    wk_schedule *schedule = job->schedule;
    job->copier.device = &job->shadow->device;
    if (!list_parts(job) || !copy_in(job) || !copy_operations(job)) return false;
    int end = job->parts.count;
    if (schedule->device->backend->on_host && job->graph->state_checks.count) {
        if (!compute_results(job, job->words, end)) return false;
        schedule->unchecked = schedule->kernels.count;
        end = job->words;
    }
    return compute_results(job, job->state, end) && copy_state_out(job);
}

wk_schedule *wk_schedule_new(const wk_graph *graph, wk_device *device) {
    wk_schedule *schedule = wk_alloc_zeroed(1, sizeof *schedule);
    if (!schedule) return NULL;
    schedule->device = device;
    planning job = {graph, schedule, .shadow = wk_shadow_new(schedule), .foldings = wk_fold(graph, device)};
    bool planned = job.shadow && job.foldings && plan(&job) && wk_assign_memory(schedule);
    wk_foldings_free(job.foldings, graph);
    wk_copier_free(&job.copier);
    wk_array_free(&job.parts);
    wk_array_free(&job.next_state);
    wk_dealloc(job.results);
    wk_dealloc(job.shadow);
    if (planned) return schedule;
    wk_schedule_free(schedule);
    return NULL;
}
