/* The decode step as a captured graph, which is planned once and on a GPU takes one launch. */
#pragma once

#include "model.h"

/* For caches of this capacity. Fails if it cannot be captured. The graph shares the model's weights. */
wk_graph *gpt2_capture_step(const gpt2 *model, int64_t capacity);

/* gpt2_predict of one token. */
wk_tensor *gpt2_replay_step(wk_graph *step, gpt2_cache *cache, int32_t token);
