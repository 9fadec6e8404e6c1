/* Training steps of small networks. */
#include <stdlib.h>

#include "support/support.h"
#include "workload.h"

typedef struct {
    wk_dict *parameters;
    wk_optim *optimizer;
} trainer;

/* The inputs are a batch, its labels, and then each layer's weight and bias. */
static void prepare_trainer(job *j) {
    trainer *t = j->state = allocate(1, sizeof *t);
    t->parameters = wk_dict_new();
    for (int i = 2; j->in[i]; i++) {
        char name[] = {(char)('a' + i), '\0'};
        CHECK(wk_dict_put(t->parameters, name, wk_require_grad(j->in[i])));
    }
    CHECK(t->optimizer = wk_adamw(t->parameters, 0.9, 0.999, 1e-8));
}

static void release_trainer(job *j) {
    trainer *t = j->state;
    wk_optim_free(t->optimizer);
    wk_dict_free(t->parameters);
    free(t);
}

static wk_tensor *mlp_step(job *j) {
    trainer *t = j->state;
    wk_tensor *x = j->in[0];
    for (int i = 0; i < wk_dict_count(t->parameters); i += 2)
        x = wk_linear(i ? wk_relu(x) : x, wk_dict_at(t->parameters, i), wk_dict_at(t->parameters, i + 1));
    wk_tensor *loss = wk_mean(wk_cross_entropy(x, j->in[1]));
    wk_dict *gradients = wk_dict_grad(loss, t->parameters, 0);
    CHECK(wk_optim_step(t->optimizer, gradients, 1e-5, 0) == WK_OK);
    wk_dict_free(gradients);
    return loss;
}

WORKLOADS({"mlp_step", mlp_step, prepare_trainer, release_trainer})
