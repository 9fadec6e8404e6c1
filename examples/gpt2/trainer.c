#include "trainer.h"

#include <stdlib.h>

#include "support/support.h"

static const double weight_decay = 0.01; /* this and the betas are PyTorch's defaults */

gpt2_trainer gpt2_trainer_new(const char *folder, gpt2_config config, wk_dtype product_dtype,
                              wk_device *device) {
    gpt2_trainer trainer = {.model = gpt2_load(folder, config, (gpt2_format){.dtype = WK_F32}, device)};
    trainer.model.product_dtype = product_dtype;
    wk_dict *weights = trainer.model.weights;
    wk_scope scope = wk_scope_begin();
    for (int i = 0; i < wk_dict_count(weights); i++)
        CHECK(wk_set(wk_dict_at(weights, i), wk_require_grad(wk_dict_at(weights, i))) == WK_OK);
    wk_scope_end(scope);
    CHECK(trainer.optimizer = wk_adamw(weights, 0.9, 0.999, 1e-8));
    return trainer;
}

void gpt2_trainer_free(gpt2_trainer *trainer) {
    wk_optim_free(trainer->optimizer);
    gpt2_free(&trainer->model);
}

static void compute_together(wk_tensor *loss, wk_dict *gradients) {
    int count = wk_dict_count(gradients);
    wk_tensor **all = allocate((size_t)count + 1, sizeof(wk_tensor *));
    for (int i = 0; i < count; i++) all[i] = wk_dict_at(gradients, i);
    all[count] = loss;
    CHECK(wk_eval((wk_tensors){count + 1, all}) == WK_OK);
    free(all);
}

wk_tensor *gpt2_train(gpt2_trainer *trainer, wk_tensor *tokens, double rate) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *loss = gpt2_loss(&trainer->model, tokens);
    wk_dict *gradients = wk_dict_grad(loss, trainer->model.weights, 0);
    CHECK(gradients);
    /* The loss's history holds every activation. Without it, each is freed at its last use. */
    loss = wk_scope_return(scope, wk_detach(loss));
    compute_together(loss, gradients);
    CHECK(wk_optim_step(trainer->optimizer, gradients, rate, weight_decay) == WK_OK);
    wk_dict_free(gradients);
    return loss;
}
