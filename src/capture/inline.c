#include "capture/inline.h"

#include "capture/copier.h"

/* `checked` gains the checks of all that is given. */
static bool put_given(wk_copier *copier, wk_tensors ports, wk_tensors given, wk_tensor *checked) {
    for (int i = 0; i < ports.count; i++) {
        wk_node *port = wk_node_of(ports.at[i]);
        wk_tensor *t = given.at[i];
        if (!wk_checks_merge(&checked->value.checks, t->value.checks)) return false;
        for (int part = 0; part < wk_part_count(port); part++) {
            wk_tensor *whole =
                wk_is_packed(t) ? wk_part_of(t, part) : wk_as(wk_detach(t), port->dtype, copier->device);
            wk_tensor *dense = wk_contiguous(whole);
            if (!wk_copier_put(copier, wk_part(port, part), &dense)) return false;
        }
    }
    return true;
}

static wk_tensor *copy_result(const wk_graph *graph, const wk_copier *copier, wk_tensor *port,
                              const wk_check_list *checks, wk_tensor *checked) {
    wk_tensor *result = wk_detach(wk_copy_of(copier, wk_node_of(port)));
    bool whole = result && wk_checks_merge(&result->value.checks, checked->value.checks);
    for (int i = 0; whole && i < checks->count; i++) {
        const wk_check *check = wk_check_at(graph, checks->at[i]);
        wk_tensor *word = wk_copy_of(copier, check->word);
        wk_checks *own = word ? wk_checks_like(check, wk_node_of(word)) : NULL;
        whole = own && wk_checks_merge(&result->value.checks, own);
        wk_checks_release(own);
    }
    return whole ? result : NULL;
}

static bool set_state(const wk_graph *graph, const wk_copier *copier, wk_tensors state, wk_tensor *checked) {
    wk_tensor **targets = wk_alloc((size_t)state.count, 2 * sizeof(wk_tensor *));
    if (!targets) return false;
    wk_tensor **values = targets + state.count;
    int count = 0;
    for (int i = 0; i < state.count; i++) {
        if (!wk_writes_state(graph, i)) continue;
        targets[count] = state.at[i];
        values[count++] = copy_result(graph, copier, graph->next_state.at[i], &graph->state_checks, checked);
    }
    wk_status status = wk_set_all((wk_tensors){count, targets}, (wk_tensors){count, values});
    wk_dealloc(targets);
    return status == WK_OK;
}

bool wk_graph_inline(const wk_graph *graph, wk_device *capture, wk_tensors inputs, wk_tensors state,
                     wk_tensor **outputs) {
    wk_copier copier = {capture,
                        .first_draw = atomic_fetch_add(&wk_capture_of(capture)->drawn, graph->drawn)};
    wk_tensor *checked = wk_zero();
    bool copied = checked && put_given(&copier, graph->inputs, inputs, checked) &&
                  put_given(&copier, graph->state, state, checked);
    for (int i = 0; copied && i < graph->nodes.count; i++)
        copied = wk_copier_get(&copier, graph->nodes.at[i]) || wk_copy_base(&copier, graph->nodes.at[i]);
    for (int i = 0; copied && i < graph->outputs.count; i++)
        copied = (outputs[i] =
                      copy_result(graph, &copier, graph->outputs.at[i], &graph->output_checks[i], checked));
    copied = copied && set_state(graph, &copier, state, checked);
    wk_copier_free(&copier);
    return copied;
}
