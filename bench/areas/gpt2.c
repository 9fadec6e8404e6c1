/* GPT-2, by the example's model code. */
#include <stdlib.h>

#include "gpt2/replay.h"
#include "gpt2/trainer.h"
#include "support/support.h"
#include "workload.h"

typedef struct {
    gpt2 model;
    gpt2_cache cache; /* with room for the input's tokens */
    wk_graph *step;   /* or NULL */
} decoder;

/* The settings are a gpt2_quantization, and whether to replay a graph. */
static void prepare_decoder(job *j) {
    decoder *d = j->state = allocate(1, sizeof *d);
    gpt2_format format = {j->dtype, (gpt2_quantization)j->setting[0]};
    d->model = gpt2_load(j->model_folder, gpt2_read_config(j->model_folder), format, j->device);
    d->cache = gpt2_cache_new(&d->model, wk_numel(j->in[0]));
    d->step = j->setting[1] ? gpt2_capture_step(&d->model, wk_numel(j->in[0])) : NULL;
}

static void release_decoder(job *j) {
    decoder *d = j->state;
    wk_graph_free(d->step);
    gpt2_cache_free(&d->cache);
    gpt2_free(&d->model);
    free(d);
}

/* Each step waits for its likeliest token, as a generator does, but then goes on with the next token
 * of the input, so that a near tie cannot give the contestants different texts. */
static wk_tensor *gpt2_decode(job *j) {
    decoder *d = j->state;
    const int32_t *tokens = wk_data(j->in[0]);
    CHECK(tokens);
    wk_tensor *logits = NULL;
    d->cache.length = 0;
    for (int64_t i = 0; i < wk_numel(j->in[0]); i++) {
        wk_free(logits);
        wk_scope scope = wk_scope_begin();
        logits = d->step ? gpt2_replay_step(d->step, &d->cache, tokens[i])
                         : gpt2_predict(&d->model, &d->cache, &tokens[i], 1);
        value_of(wk_argmax(logits, 0));
        logits = wk_scope_return(scope, logits);
    }
    return logits;
}

static void prepare_trainer(job *j) {
    gpt2_trainer *trainer = j->state = allocate(1, sizeof *trainer);
    *trainer = gpt2_trainer_new(j->model_folder, gpt2_read_config(j->model_folder), j->dtype, j->device);
}

static void release_trainer(job *j) {
    gpt2_trainer_free(j->state);
    free(j->state);
}

/* The batch comes from the host at each step, as the example's does. */
static wk_tensor *gpt2_step(job *j) {
    return gpt2_train(j->state, wk_from_data(wk_data(j->in[0]), wk_shape_of(j->in[0]), WK_I32, j->device),
                      1e-5);
}

WORKLOADS({"gpt2_decode", gpt2_decode, prepare_decoder, release_decoder},
          {"gpt2_step", gpt2_step, prepare_trainer, release_trainer})
