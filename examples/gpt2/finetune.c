/* Fine-tunes GPT-2 on a text file, and saves a model that the generator loads. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "folder.h"
#include "options.h"
#include "support/support.h"
#include "trainer.h"

typedef struct {
    const char *folder, *text, *out;
    int64_t steps, batch, length; /* the length is 0 if left out */
    double rate;
    bool mixed;
} options;

enum { DEFAULT_LENGTH = 128 };

static options parse_options(int argc, char **argv) {
    options chosen = {.steps = 40, .batch = 2, .rate = 1e-4};
    const flag flags[] = {
        {"steps", "N", "take N steps of AdamW (default 40)", parse_count, &chosen.steps},
        {"batch", "N", "on N passages each (default 2)", parse_count, &chosen.batch},
        {"length", "N", "of N tokens (default 128, or as many as fit)", parse_count, &chosen.length},
        {"rate", "R", "with this learning rate (default 0.0001)", parse_positive, &chosen.rate},
        {"bf16", NULL, "multiply in bf16, keeping the weights in f32", parse_switch, &chosen.mixed},
        {0},
    };
    char **operands = parse_command_line(
        argc, argv,
        &(command_line){"gpt2_finetune", "MODEL_DIR TEXT_FILE OUT_DIR",
                        "Trains the GPT-2 in MODEL_DIR on a UTF-8 text, and saves the result in OUT_DIR.", 3,
                        "give a model's folder, a text file and a folder for the result", flags});
    chosen.folder = operands[0];
    chosen.text = operands[1];
    chosen.out = operands[2];
    return chosen;
}

/* The text is cut into passages. The rows start evenly apart and each moves on by one at every step, so a
 * batch is varied, and no passage comes twice before all have come. */
static wk_tensor *batch_for(int64_t step, token_list text, const options *chosen, wk_device *device) {
    int64_t passages = ((int64_t)text.count - 1) / chosen->length, width = chosen->length + 1;
    int32_t *ids = allocate((size_t)(chosen->batch * width), sizeof *ids);
    for (int64_t row = 0; row < chosen->batch; row++) {
        int64_t passage = (row * passages / chosen->batch + step) % passages;
        memcpy(ids + row * width, text.ids + passage * chosen->length, (size_t)width * sizeof *ids);
    }
    wk_tensor *batch = wk_from_data(ids, WK_DIMS(chosen->batch, width), WK_I32, device);
    free(ids);
    return batch;
}

static void train(gpt2_trainer *trainer, token_list text, const options *chosen) {
    double started = seconds_now();
    for (int64_t step = 1; step <= chosen->steps; step++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *batch = batch_for(step - 1, text, chosen, gpt2_device(&trainer->model));
        double loss = value_of(gpt2_train(trainer, batch, chosen->rate));
        wk_scope_end(scope);
        if (!isfinite(loss)) fail("the loss is %g at step %" PRId64 "; try a lower --rate", loss, step);

        double speed = (double)(step * chosen->batch * chosen->length) / (seconds_now() - started);
        if (!isatty(STDOUT_FILENO)) printf("step %" PRId64 " loss %.6f\n", step, loss);
        fflush(stdout);
        show_progress((int)step, (int)chosen->steps, "loss %.3f, %.0f tokens/s", loss, speed);
    }
}

int main(int argc, char **argv) {
    options chosen = parse_options(argc, argv);
    wk_device *device = wk_device_default();
    CHECK(device);

    /* Whatever can be refused is, before the training starts. */
    gpt2_config config = gpt2_read_config(chosen.folder);
    if (chosen.steps > INT_MAX) fail("--steps can be at most %d", INT_MAX);
    if (!chosen.length) chosen.length = config.context < DEFAULT_LENGTH ? config.context : DEFAULT_LENGTH;
    if (chosen.length > config.context)
        fail("--length can be at most the model's context, %d", config.context);
    token_list text = tokenize_file(chosen.text, chosen.folder, config);
    if (((int64_t)text.count - 1) / chosen.length < chosen.batch)
        fail("%s has %zu tokens, too few for a batch of %" PRId64 " by %" PRId64, chosen.text, text.count,
             chosen.batch, chosen.length);
    gpt2_trainer trainer = gpt2_trainer_new(chosen.folder, config, chosen.mixed ? WK_BF16 : WK_F32, device);
    copy_all_but_weights(chosen.folder, chosen.out);

    train(&trainer, text, &chosen);
    gpt2_save(chosen.out, &trainer.model);

    gpt2_trainer_free(&trainer);
    free(text.ids);
    return 0;
}
