/* Ending a capture: checks the lists, and copies what they need into a graph. */
#include <string.h>

#include "capture/copier.h"
#include "capture/device.h"
#include "graph/evaluate.h"

/* Up to this many elements, working a value out twice costs more than keeping it. */
enum { SMALL = 4096 };

typedef struct {
    wk_device *capture;
    wk_tensors inputs, state, outputs;
    wk_graph *graph;
    wk_copier copier;
    wk_map twins;        /* from the hash of a copy to its place in the copier */
    wk_map check_places; /* from a capture's check, and from the hash of what it tests, to the graph's */
    WK_ARRAY(const wk_check_list *) last_lists; /* for each of the graph's checks, the last that took it */
} ending;

/* A hash as a map's key. It is odd, and so no object's address. */
static const void *key_of(const uint64_t *words, size_t size) {
    return (const void *)(uintptr_t)(wk_hash(words, size) | 1); /* NOLINT(performance-no-int-to-ptr) */
}

/* ---- Inputs and state ---- */

typedef enum { INPUT, STATE } port_kind;

static bool is_list_on(wk_device *capture, wk_tensors tensors, const char *kind, const char *kinds) {
    if (!wk_all_present(tensors) || !wk_are_distinct(tensors, kinds)) return false;
    for (int i = 0; i < tensors.count; i++)
        if (wk_device_of(tensors.at[i]) != capture)
            return wk_refuse(WK_ERR_DEVICE, "%s %d, %s, is on %s, not on %s", kind, i,
                             wk_tensor_text(tensors.at[i]).text, wk_device_of(tensors.at[i])->name,
                             capture->name);
    return true;
}

static bool can_vary(const ending *job, wk_node *part, port_kind kind, int place) {
    const char *name = kind == STATE ? "state" : "input";
    wk_node *base = wk_base_of(part);
    bool is_fill = wk_is_instruction(part, WK_DO_CONSTANT);
    if (is_fill && kind == INPUT)
        return wk_refuse(WK_ERR_ARGUMENT,
                         "input %d is a fill or a literal; make it on a real device, and bring it by wk_to",
                         place);
    if (!is_fill && !wk_is_as_entered(part))
        return wk_refuse(
            WK_ERR_ARGUMENT, "%s %d %s computed by the graph; it must enter by wk_to or wk_from_data%s", name,
            place, kind == STATE ? "began as a tensor" : "is", kind == STATE ? ", or be a fill" : "");
    if (!is_fill && wk_entry_of(base)->feeds_kernel)
        return wk_refuse(WK_ERR_UNSUPPORTED,
                         "%s %d was read by a custom operation, whose own kernel a graph cannot run", name,
                         place);
    return !wk_copier_get(&job->copier, base) ||
           wk_refuse(WK_ERR_ARGUMENT, "%s %d began as the same tensor as an earlier input or state", name,
                     place);
}

static wk_tensor *new_placeholder(ending *job, wk_node *part) {
    wk_node *base = wk_base_of(part);
    wk_tensor *placeholder = wk_apply(&(wk_node_spec){&wk_placeholder_descriptor, part->rank, part->sizes,
                                                      part->dtype, job->copier.device, NULL, 0},
                                      WK_NO_TENSORS);
    wk_tensor *entry = placeholder;
    if (part != base) {
        wk_dims order = {part->rank, {0}};
        for (int dim = 0; dim < part->rank; dim++) order.at[dim] = wk_entry_of(base)->order[dim];
        entry = wk_contiguous(wk_permute(placeholder, order));
    }
    return wk_copier_put(&job->copier, base, &entry) ? placeholder : NULL;
}

static bool add_port(ending *job, wk_tensor *t, port_kind kind, int place, wk_tensor **port) {
    wk_node *first = t->before_capture_set ? t->before_capture_set : wk_node_of(t);
    wk_tensor *parts[WK_PART_COUNT] = {0};
    for (int i = 0; i < wk_part_count(first); i++) {
        wk_node *part = wk_part(first, i);
        if ((part->count && !can_vary(job, part, kind, place)) || !(parts[i] = new_placeholder(job, part)))
            return false;
    }
    *port = wk_keep(wk_node_is_packed(first) ? wk_with_parts(first, parts[0], parts[1]) : parts[0]);
    return *port != NULL;
}

static bool add_ports(ending *job) {
    wk_tensor **port = job->graph->ports;
    for (int i = 0; i < job->inputs.count; i++)
        if (!add_port(job, job->inputs.at[i], INPUT, i, port++)) return false;
    for (int i = 0; i < job->state.count; i++) {
        wk_tensor *last = job->state.at[i];
        if (!add_port(job, last, STATE, i, port)) return false;
        wk_tensor *first = *port++;
        if (!wk_can_stand_for(last, first, job->capture))
            return wk_refuse(WK_ERR_SHAPE, "state %d began as %s and ends as %s", i, wk_port_text(first).text,
                             wk_port_text(last).text);
    }
    return true;
}

/* ---- Operations ---- */

static const void *key_of_node(const wk_node *node) {
    wk_node_spec spec = wk_spec_of(node);
    uint64_t words[3 + 2 * WK_MAX_SOURCES] = {(uintptr_t)node->descriptor + node->dtype,
                                              wk_hash(node->sizes, (size_t)node->rank * sizeof(int64_t)),
                                              wk_hash(spec.attributes, spec.attributes_size)};
    for (int i = 0; i < node->input_count; i++) {
        wk_layout layout;
        wk_node_layout(node->inputs[i], &layout);
        words[3 + 2 * i] = (uintptr_t)wk_base_of(node->inputs[i]);
        words[4 + 2 * i] =
            wk_hash(layout.strides, (size_t)layout.rank * sizeof(int64_t)) + (uint64_t)layout.offset;
    }
    return key_of(words, sizeof words);
}

static bool are_same_view(wk_node *a, wk_node *b) {
    wk_layout of_a, of_b;
    wk_node_layout(a, &of_a);
    wk_node_layout(b, &of_b);
    return wk_base_of(a) == wk_base_of(b) && a->dtype == b->dtype && wk_layout_equal(&of_a, &of_b);
}

static bool are_twins(const wk_node *a, const wk_node *b) {
    bool same = a->descriptor == b->descriptor && a->dtype == b->dtype && a->size == b->size &&
                wk_dims_equal(wk_dims_from(a->rank, a->sizes), wk_dims_from(b->rank, b->sizes)) &&
                memcmp(a->attributes, b->attributes, wk_spec_of(a).attributes_size) == 0;
    for (int i = 0; same && i < a->input_count; i++) same = are_same_view(a->inputs[i], b->inputs[i]);
    return same;
}

/* A tensor that entered twice is one value, and a position that every layer checks is checked once. */
static bool copy_once(ending *job, wk_node *base) {
    wk_copier *copier = &job->copier;
    if (!wk_copy_base(copier, base)) return false;
    bool is_small = base->descriptor->role == WK_ROLE_FUSED && base->count <= SMALL && !base->recomputed;
    if (!is_small && !wk_is_entry(base)) return true;
    wk_tensor **copy = wk_copier_get(copier, base);
    const void *key = key_of_node(wk_node_of(*copy));
    int place = wk_map_get(&job->twins, key);
    if (place >= 0 && are_twins(wk_node_of(copier->copies.at[place]), wk_node_of(*copy))) {
        *copy = copier->copies.at[place];
        return true;
    }
    if (!wk_map_put(&job->twins, key, (int)(copy - copier->copies.at))) return false;
    if (!wk_is_entry(base)) return true;
    wk_graph *graph = job->graph;
    return wk_array_push(&graph->values, NULL) &&
           (graph->values.at[graph->values.count - 1] = wk_keep(*copy));
}

static bool list_words(wk_node_list *nodes, wk_tensors tensors) {
    for (int i = 0; i < tensors.count; i++) {
        const wk_checks *checks = tensors.at[i]->value.checks;
        for (int j = 0; checks && j < checks->count; j++)
            if (!wk_is_real(checks->at[j]->word->device) && !wk_array_push(nodes, checks->at[j]->word))
                return false;
    }
    return true;
}

static bool copy_operations(ending *job) {
    wk_node_list nodes = {0};
    wk_map places = {0};
    bool copied = wk_list_parts(&nodes, job->state) && wk_list_parts(&nodes, job->outputs) &&
                  list_words(&nodes, job->state) && list_words(&nodes, job->outputs);
    for (wk_node *entry = wk_capture_of(job->capture)->newest_entry; copied && entry;
         entry = wk_entry_of(entry)->earlier)
        copied = wk_array_push(&nodes, entry);
    copied = copied && wk_list_history(&nodes, &places);
    for (int i = 0; copied && i < nodes.count; i++)
        copied = wk_copier_get(&job->copier, nodes.at[i]) || copy_once(job, nodes.at[i]);
    wk_array_free(&nodes);
    wk_map_free(&places);
    return copied;
}

/* ---- Results ---- */

static bool tests_the_same(const wk_check *own, const wk_check *check, wk_node *word) {
    return are_same_view(own->word, word) && own->kind == check->kind && own->limit == check->limit &&
           own->index_dtype == check->index_dtype && strcmp(own->operation, check->operation) == 0;
}

static int add_check(ending *job, const wk_check *check, wk_node *word) {
    wk_graph *graph = job->graph;
    uint64_t words[] = {(uintptr_t)wk_base_of(word), (uint64_t)wk_node_offset(word), check->limit,
                        wk_hash(check->operation, strlen(check->operation))};
    const void *key = key_of(words, sizeof words);
    int place = wk_map_get(&job->check_places, key);
    if (place >= 0 && tests_the_same(wk_check_at(graph, place), check, word)) return place;
    place = graph->checks.count;
    bool added = wk_map_put(&job->check_places, key, place) && wk_array_push(&job->last_lists, NULL) &&
                 wk_array_push(&graph->checks, NULL) &&
                 (graph->checks.at[place] = wk_checks_like(check, word));
    return added ? place : -1;
}

/* Where the graph has this check, or one that tests the same; -1 on failure. */
static int place_of_check(ending *job, const wk_check *check) {
    int place = wk_map_get(&job->check_places, check);
    if (place >= 0) return place;
    wk_tensor *word = wk_copy_of(&job->copier, check->word);
    place = word ? add_check(job, check, wk_node_of(word)) : -1;
    return place >= 0 && wk_map_put(&job->check_places, check, place) ? place : -1;
}

static bool add_result(ending *job, const wk_tensor *t, wk_tensor **port, wk_check_list *list) {
    const wk_checks *checks = t->value.checks;
    for (int i = 0; checks && i < checks->count; i++) {
        if (wk_is_real(checks->at[i]->word->device)) continue; /* it passed when its tensor entered */
        int place = place_of_check(job, checks->at[i]);
        if (place < 0 || (job->last_lists.at[place] != list && !wk_array_push(list, place))) return false;
        job->last_lists.at[place] = list;
    }
    *port = wk_keep(wk_copy_of(&job->copier, wk_node_of(t)));
    return *port != NULL;
}

/* State that was never set is its own next value, in whatever order it entered. */
static bool add_results(ending *job) {
    wk_graph *graph = job->graph;
    wk_tensor **port = graph->ports + graph->inputs.count + graph->state.count;
    for (int i = 0; i < job->state.count; i++, port++) {
        const wk_tensor *t = job->state.at[i];
        bool added = t->before_capture_set ? add_result(job, t, port, &graph->state_checks)
                                           : (*port = wk_keep(graph->state.at[i])) != NULL;
        if (!added) return false;
    }
    for (int i = 0; i < job->outputs.count; i++)
        if (!add_result(job, job->outputs.at[i], port++, &graph->output_checks[i])) return false;
    return true;
}

/* Values are computed now, so that the graph keeps them and not what they come from. */
static bool finish(wk_graph *graph) {
    wk_node_list *nodes = &graph->nodes;
    wk_tensors values = {graph->values.count, graph->values.at};
    for (int i = 0; i < values.count; i++)
        if (!wk_array_push(nodes, wk_node_of(values.at[i])->inputs[0])) return false;
    if (!wk_evaluate(nodes->at, nodes->count)) return false;
    nodes->count = 0;
    return wk_list_results(nodes, graph) && wk_list_parts(nodes, graph->inputs) &&
           wk_list_parts(nodes, graph->state) && wk_list_parts(nodes, values) &&
           wk_list_history(nodes, &graph->places);
}

static bool build(ending *job) {
    WK_ENTER;
    if (!is_list_on(job->capture, job->inputs, "input", "inputs") ||
        !is_list_on(job->capture, job->state, "state", "state") ||
        !is_list_on(job->capture, job->outputs, "output", "outputs"))
        return false;
    job->graph = wk_graph_new(job->inputs.count, job->state.count, job->outputs.count);
    if (!job->graph) return false;
    job->graph->drawn = wk_capture_of(job->capture)->drawn;
    return add_ports(job) && copy_operations(job) && add_results(job) && finish(job->graph);
}

wk_graph *wk_capture_end(wk_device *capture, wk_tensors inputs, wk_tensors state, wk_tensors outputs) {
    WK_NAME_ERRORS;
    if (!wk_capture_close(capture)) return NULL;
    ending job = {capture, inputs, state, outputs, .copier = {.device = wk_graph_device()}};
    bool built = build(&job);
    wk_copier_free(&job.copier);
    wk_map_free(&job.twins);
    wk_map_free(&job.check_places);
    wk_array_free(&job.last_lists);
    wk_capture_retire(capture);
    if (built) return job.graph;
    wk_graph_free(job.graph);
    return NULL;
}
