/* GPT-2, by the example's model code. */
#include <stdlib.h>

#include "gpt2/model.h"
#include "support/support.h"
#include "workload.h"

static void prepare_gpt2(job *j) {
    gpt2 *model = j->state = allocate(1, sizeof *model);
    *model = gpt2_load(j->model_folder, gpt2_read_config(j->model_folder), j->dtype, j->device);
}

static void release_gpt2(job *j) {
    gpt2_free(j->state);
    free(j->state);
}

/* Each step waits for its likeliest token, as a generator does, but then goes on with the next token
 * of the input, so that a near tie cannot give the contestants different texts. */
static wk_tensor *gpt2_decode(job *j) {
    const int32_t *tokens = wk_data(j->in[0]);
    CHECK(tokens);
    int64_t count = wk_numel(j->in[0]);
    gpt2_cache cache = gpt2_cache_new(j->state, count);
    wk_tensor *logits = NULL;
    for (int64_t i = 0; i < count; i++) {
        wk_free(logits);
        wk_scope scope = wk_scope_begin();
        logits = gpt2_predict(j->state, &cache, &tokens[i], 1);
        value_of(wk_argmax(logits, 0));
        logits = wk_scope_return(scope, logits);
    }
    gpt2_cache_free(&cache);
    return logits;
}

WORKLOADS({"gpt2_decode", gpt2_decode, prepare_gpt2, release_gpt2})
