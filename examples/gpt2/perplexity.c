/* Measures how well GPT-2 predicts a text file. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "options.h"
#include "support/support.h"

/* The text is read in passages as long as the context, each from nothing. */
static double perplexity(const gpt2 *model, const int32_t *ids, int64_t scored) {
    int64_t context = model->config.context;
    double total = 0;
    for (int64_t done = 0; done < scored;) {
        int64_t length = scored - done < context ? scored - done : context;
        wk_scope scope = wk_scope_begin();
        wk_tensor *passage = wk_from_data(ids + done, WK_DIMS(1, length + 1), WK_I32, gpt2_device(model));
        total += value_of(gpt2_loss(model, passage)) * (double)length;
        wk_scope_end(scope);
        done += length;
        show_progress((int)done, (int)scored, "%.2f", exp(total / (double)done));
    }
    return exp(total / (double)scored);
}

int main(int argc, char **argv) {
    int64_t most = INT64_MAX;
    gpt2_format format = {.dtype = WK_F32};
    const flag flags[] = {
        {"tokens", "N", "score only the first N tokens", parse_count, &most},
        dtype_flag(&format),
        quantize_flag(&format),
        {0},
    };
    char **operands = parse_command_line(
        argc, argv,
        &(command_line){"gpt2_perplexity", "MODEL_DIR TEXT_FILE",
                        "Prints the perplexity of the GPT-2 in MODEL_DIR on a UTF-8 text. Lower is better.",
                        2, "give a model's folder and a text file", flags});
    const char *folder = operands[0], *path = operands[1];
    wk_device *device = wk_device_default();
    CHECK(device);

    gpt2_config config = gpt2_read_config(folder);
    token_list text = tokenize_file(path, folder, config);
    if (text.count < 2) fail("%s has fewer than two tokens, so there is nothing to predict", path);
    int64_t scored = (int64_t)text.count - 1 < most ? (int64_t)text.count - 1 : most;

    gpt2 model = gpt2_load(folder, config, format, device);
    double found = perplexity(&model, text.ids, scored);
    printf("perplexity %.4f over %" PRId64 " tokens, with %.1f MB of weights\n", found, scored,
           (double)gpt2_bytes(&model) / 1e6);

    gpt2_free(&model);
    free(text.ids);
    return 0;
}
