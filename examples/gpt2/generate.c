/* Continues a text with GPT-2, printing each token as it comes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "options.h"
#include "replay.h"
#include "support/support.h"
#include "support/text_stream.h"

enum { DEFAULT_TOKENS = 64 };

typedef struct {
    const char *folder, *prompt;
    int64_t tokens; /* 0 if left out */
    int64_t top_k;  /* 1 is greedy */
    int64_t seed;
    double temperature;
    gpt2_format format;
    bool graph;
} options;

static options parse_options(int argc, char **argv) {
    options chosen = {.top_k = 40,
                      .seed = (int64_t)(seconds_now() * 1e6) % 1000000,
                      .temperature = 0.8,
                      .format.dtype = WK_F32};
    bool greedy = false;
    const flag flags[] = {
        {"tokens", "N", "add at most N tokens (default 64, or as many as fit)", parse_count, &chosen.tokens},
        {"greedy", NULL, "always take the likeliest token", parse_switch, &greedy},
        {"top-k", "K", "draw from the K likeliest tokens (default 40)", parse_count, &chosen.top_k},
        {"temperature", "T", "above 1 is wilder, below 1 tamer (default 0.8)", parse_positive,
         &chosen.temperature},
        {"seed", "N", "repeat the draws of an earlier run", parse_whole, &chosen.seed},
        dtype_flag(&chosen.format),
        quantize_flag(&chosen.format),
        {"graph", NULL, "capture the step for one token, and replay it", parse_switch, &chosen.graph},
        {0},
    };
    char **operands = parse_command_line(
        argc, argv,
        &(command_line){"gpt2", "MODEL_DIR PROMPT",
                        "Continues PROMPT with the GPT-2 in MODEL_DIR, a Hugging Face folder that holds\n"
                        "config.json, vocab.json, merges.txt and model.safetensors.",
                        2, "give a model's folder and one prompt, in quotes", flags});
    chosen.folder = operands[0];
    chosen.prompt = operands[1];
    if (greedy) chosen.top_k = 1;
    return chosen;
}

/* How many tokens to add. They and the prompt must fit in the model's context. */
static int64_t tokens_to_add(int64_t asked, size_t prompt_count, int context) {
    int64_t room = context - (int64_t)prompt_count;
    if (prompt_count == 0) fail("the prompt is empty; to start a text from nothing, give \"<|endoftext|>\"");
    if (room <= 0)
        fail("the prompt has %zu tokens, but this model takes at most %d", prompt_count, context - 1);
    if (asked > room)
        fail("after this prompt, the model's context of %d has room for %" PRId64 " tokens, not %" PRId64,
             context, room, asked);
    return asked ? asked : room < DEFAULT_TOKENS ? room : DEFAULT_TOKENS;
}

/* Draws one of the likeliest tokens, in proportion to its probability. */
static wk_tensor *choose(wk_tensor *logits, const options *chosen) {
    if (chosen->top_k == 1) return wk_argmax(logits, 0);
    int64_t k = chosen->top_k < wk_numel(logits) ? chosen->top_k : wk_numel(logits);
    wk_indexed best = wk_topk_with_indices(wk_cast(logits, WK_F32), 0, k);
    /* Scores count down from the best one, so that no temperature makes them overflow. */
    wk_tensor *scores = wk_sub(best.values, wk_index(best.values, "0"));
    scores = wk_div(scores, wk_num(fmax(chosen->temperature, 1e-30)));
    return wk_select(best.indices, 0, wk_random_categorical(scores));
}

static void generate(const gpt2 *model, const tokenizer *words, token_list prompt, const options *chosen) {
    text_stream out = {.file = stdout, .hide_controls = isatty(STDOUT_FILENO)};
    text_stream_write(&out, chosen->prompt, strlen(chosen->prompt));

    int64_t capacity = (int64_t)prompt.count + chosen->tokens;
    gpt2_cache cache = gpt2_cache_new(model, capacity);
    wk_graph *step = chosen->graph ? gpt2_capture_step(model, capacity) : NULL;
    token_list unread = prompt;
    int32_t token = -1;
    int64_t added = 0;
    double started = seconds_now(), prompt_read = started;
    while (added < chosen->tokens && token != words->end_of_text && !ferror(stdout)) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *logits = step && unread.count == 1
                                ? gpt2_replay_step(step, &cache, unread.ids[0])
                                : gpt2_predict(model, &cache, unread.ids, (int64_t)unread.count);
        logits = wk_narrow(logits, 0, 0, words->count); /* a model's vocabulary may be padded */
        token = (int32_t)value_of(choose(logits, chosen));
        wk_scope_end(scope);

        if (token != words->end_of_text)
            text_stream_write(&out, words->texts[token].bytes, words->texts[token].size);
        unread = (token_list){&token, 1};
        if (++added == 1) prompt_read = seconds_now();
    }
    double finished = seconds_now();
    wk_graph_free(step);
    gpt2_cache_free(&cache);
    text_stream_end_line(&out);
    if (ferror(stdout)) fail("cannot write to standard output");

    fprintf(stderr, "read %zu tokens in %.2f s, wrote %" PRId64, prompt.count, prompt_read - started, added);
    if (added > 1) fprintf(stderr, " at %.1f tokens/s", (double)(added - 1) / (finished - prompt_read));
    if (chosen->top_k > 1) fprintf(stderr, " (--seed %" PRId64 ")", chosen->seed);
    fputc('\n', stderr);
}

int main(int argc, char **argv) {
    options chosen = parse_options(argc, argv);
    wk_device *device = wk_device_default();
    CHECK(device);
    wk_seed((uint64_t)chosen.seed);

    /* Whatever can be refused is, before the weights are read. */
    gpt2_config config = gpt2_read_config(chosen.folder);
    tokenizer words = tokenizer_for(chosen.folder, config);
    token_list prompt = tokenize(&words, chosen.prompt, strlen(chosen.prompt));
    chosen.tokens = tokens_to_add(chosen.tokens, prompt.count, config.context);

    gpt2 model = gpt2_load(chosen.folder, config, chosen.format, device);
    generate(&model, &words, prompt, &chosen);

    gpt2_free(&model);
    free(prompt.ids);
    tokenizer_free(&words);
    return 0;
}
