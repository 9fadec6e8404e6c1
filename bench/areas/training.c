/* Training steps of small networks. The inputs are a batch, its labels, and then the network's tensors. */
#include <stdlib.h>

#include "fashion/model.h"
#include "support/support.h"
#include "workload.h"

enum { FIRST_PARAMETER = 2 };

typedef struct {
    wk_dict *net;
    wk_optim *optimizer;
} trainer;

static void start_training(job *j, wk_dict *net) {
    trainer *t = j->state = allocate(1, sizeof *t);
    t->net = net;
    CHECK(t->optimizer = wk_adamw(net, 0.9, 0.999, 1e-8));
}

static void end_training(job *j) {
    trainer *t = j->state;
    wk_optim_free(t->optimizer);
    wk_dict_free(t->net);
    free(t);
}

static wk_tensor *take_step(job *j, wk_tensor *(*logits_of)(wk_dict *net, wk_tensor *batch)) {
    trainer *t = j->state;
    wk_scope scope = wk_scope_begin();
    wk_tensor *loss = wk_mean(wk_cross_entropy(logits_of(t->net, j->in[0]), j->in[1]));
    wk_dict *gradients = wk_dict_grad(loss, t->net, 0);
    loss = wk_scope_return(scope, wk_detach(loss));
    CHECK(wk_optim_step(t->optimizer, gradients, 1e-5, 0) == WK_OK);
    wk_dict_free(gradients);
    return loss;
}

/* Each layer's weight and bias. */
static void prepare_mlp(job *j) {
    wk_dict *net = wk_dict_new();
    for (int i = FIRST_PARAMETER; j->in[i]; i++)
        CHECK(wk_dict_put(net, (char[]){(char)('a' + i), '\0'}, wk_require_grad(j->in[i])));
    start_training(j, net);
}

static wk_tensor *mlp_logits(wk_dict *net, wk_tensor *x) {
    for (int i = 0; i < wk_dict_count(net); i += 2)
        x = wk_linear(i ? wk_relu(x) : x, wk_dict_at(net, i), wk_dict_at(net, i + 1));
    return x;
}

static void prepare_cnn(job *j) {
    wk_dict *net = new_cnn(j->device);
    for (int i = 0; i < wk_dict_count(net); i++) {
        wk_tensor *own = wk_dict_at(net, i), *given = j->in[FIRST_PARAMETER + i];
        CHECK(wk_set(own, wk_cast(wk_expect(given, WK_KIND_FLOAT, wk_shape_of(own)), WK_F32)) == WK_OK);
    }
    start_training(j, net);
}

/* Without dropout, so that the losses can be compared. */
static wk_tensor *cnn_training_logits(wk_dict *net, wk_tensor *images) {
    return cnn_logits(net, images, (cnn_mode){.training = true});
}

static wk_tensor *mlp_step(job *j) { return take_step(j, mlp_logits); }
static wk_tensor *cnn_step(job *j) { return take_step(j, cnn_training_logits); }

WORKLOADS({"mlp_step", mlp_step, prepare_mlp, end_training},
          {"cnn_step", cnn_step, prepare_cnn, end_training})
