#include "capture/fold.h"

#include "graph/evaluate.h"

/* Elementwise work that would blow its operands up past this, as masks and dequantizing do, stays in the
 * kernel that reads it. */
enum { ALWAYS_FOLDED_BYTES = 1 << 20 };

static void find_constants(const wk_graph *graph, wk_folding *foldings) {
    for (int at = 0; at < graph->nodes.count; at++) {
        const wk_node *node = graph->nodes.at[at];
        wk_folding *own = &foldings[at];
        own->constant = !wk_is_placeholder(node) && !wk_is_instruction(node, WK_DO_RANDOM);
        for (int i = 0; i < wk_operand_count(node); i++) {
            const wk_folding *input = &foldings[wk_place_in(graph, node->inputs[i])];
            own->constant &= input->constant;
            if (input->bytes > own->bytes) own->bytes = input->bytes;
        }
        size_t bytes = wk_node_bytes(node);
        bool grows =
            node->descriptor->role == WK_ROLE_FUSED && bytes > own->bytes && bytes > ALWAYS_FOLDED_BYTES;
        own->folded = own->constant && bytes && !wk_is_generated(node) && !grows;
        if (own->folded) own->bytes = bytes;
    }
}

static bool find_needed(const wk_graph *graph, wk_folding *foldings) {
    wk_node_list roots = {0};
    bool listed = wk_list_results(&roots, graph);
    for (int i = 0; i < roots.count; i++) foldings[wk_place_in(graph, roots.at[i])].needed = true;
    wk_array_free(&roots);
    for (int at = graph->nodes.count - 1; at >= 0; at--) {
        const wk_node *node = graph->nodes.at[at];
        for (int i = 0; foldings[at].needed && !foldings[at].folded && i < node->input_count; i++)
            foldings[wk_place_in(graph, node->inputs[i])].needed = true;
    }
    return listed;
}

static bool is_kept(const wk_folding *folding) { return folding->folded && folding->needed; }

/* Its scope ends before anything is computed, so that what is not kept is freed at its last use. */
static bool copy_kept(const wk_graph *graph, wk_copier *copier, wk_folding *foldings, wk_node_list *nodes) {
    WK_ENTER;
    for (int at = 0; at < graph->nodes.count; at++)
        if (is_kept(&foldings[at]) && !wk_array_push(nodes, graph->nodes.at[at])) return false;
    wk_map places = {0};
    bool deferring = wk_set_deferring(true), copied = wk_list_history(nodes, &places);
    for (int i = 0; copied && i < nodes->count; i++) copied = wk_copy_base(copier, nodes->at[i]);
    wk_set_deferring(deferring);
    wk_map_free(&places);
    nodes->count = 0;
    for (int at = 0; copied && at < graph->nodes.count; at++) {
        const wk_node *node = graph->nodes.at[at];
        for (int i = 0; copied && is_kept(&foldings[at]) && i < wk_result_count(node); i++) {
            foldings[at].results[i] = wk_node_retain(wk_node_of(wk_copier_get(copier, node)[i]));
            copied = wk_array_push(nodes, foldings[at].results[i]);
        }
    }
    return copied;
}

wk_folding *wk_fold(const wk_graph *graph, wk_device *device) {
    wk_folding *foldings = wk_alloc_zeroed((size_t)graph->nodes.count, sizeof *foldings);
    if (!foldings) return NULL;
    find_constants(graph, foldings);
    wk_copier copier = {.device = device};
    wk_node_list kept = {0};
    bool folded = find_needed(graph, foldings) && copy_kept(graph, &copier, foldings, &kept) &&
                  wk_evaluate(kept.at, kept.count);
    wk_copier_free(&copier);
    wk_array_free(&kept);
    if (folded) return foldings;
    wk_foldings_free(foldings, graph);
    return NULL;
}

void wk_foldings_free(wk_folding *foldings, const wk_graph *graph) {
    for (int at = 0; foldings && at < graph->nodes.count; at++)
        for (int i = 0; i < WK_MAX_KERNEL_OUTPUTS; i++) wk_node_release(foldings[at].results[i]);
    wk_dealloc(foldings);
}
