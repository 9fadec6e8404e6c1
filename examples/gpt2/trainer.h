/* Training a GPT-2 with AdamW. */
#pragma once

#include "model.h"

typedef struct {
    gpt2 model;
    wk_optim *optimizer;
} gpt2_trainer;

/* Loads the weights in f32. Products are in `product_dtype`. */
gpt2_trainer gpt2_trainer_new(const char *folder, gpt2_config config, wk_dtype product_dtype,
                              wk_device *device);
void gpt2_trainer_free(gpt2_trainer *trainer);

/* Takes one step on gpt2_loss of the tokens, or fails. Returns that loss, as it was before the step. */
wk_tensor *gpt2_train(gpt2_trainer *trainer, wk_tensor *tokens, double rate);
