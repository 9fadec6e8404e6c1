#include "replay.h"

#include "support/support.h"

static wk_tensors state_of(const gpt2_cache *cache) {
    return (wk_tensors){cache->layer_count, cache->layers};
}

/* The token and its position are one tensor, so that they reach a GPU in one transfer. */
static wk_tensor *step_input(int32_t token, int64_t position, wk_device *device) {
    return wk_from_data((int32_t[]){token, (int32_t)position}, WK_DIMS(2), WK_I32, device);
}

wk_graph *gpt2_capture_step(const gpt2 *model, int64_t capacity) {
    wk_scope scope = wk_scope_begin();
    wk_device *capture = wk_capture_begin();
    gpt2 recorded = *model;
    CHECK(recorded.weights = wk_dict_to(model->weights, capture));
    gpt2_cache cache = gpt2_cache_new(&recorded, capacity);
    wk_tensor *input = step_input(0, 0, capture);

    wk_tensor *features =
        gpt2_features_at(&recorded, wk_index(input, "None, :1"), wk_index(input, "1:"), &cache);
    wk_tensor *logits = gpt2_logits(&recorded, wk_index(features, "0, 0"));
    wk_graph *step = wk_capture_end(capture, WK_TENSORS(input), state_of(&cache), WK_TENSORS(logits));
    CHECK(step);

    gpt2_cache_free(&cache);
    gpt2_free(&recorded);
    wk_scope_end(scope);
    return step;
}

wk_tensor *gpt2_replay_step(wk_graph *step, gpt2_cache *cache, int32_t token) {
    wk_scope scope = wk_scope_begin();
    wk_device *device = wk_device_of(cache->layers[0]);
    wk_tensor *input = step_input(token, cache->length, device), *logits = NULL;
    if (wk_graph_run(step, device, WK_TENSORS(input), state_of(cache), &logits, 1) == WK_OK) cache->length++;
    return wk_scope_return(scope, logits);
}
