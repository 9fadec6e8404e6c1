#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "folder.h"
#include "support/support.h"

static void parse_dtype(const flag *self, const char *text) {
    static const wk_dtype choices[] = {WK_F32, WK_BF16, WK_F16};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        if (strcmp(text, wk_dtype_name(choices[i])) != 0) continue;
        *(wk_dtype *)self->into = choices[i];
        return;
    }
    fail("--%s takes f32, bf16 or f16, not \"%s\"", self->name, text);
}

static void parse_quantization(const flag *self, const char *text) {
    bool is_q8 = strcmp(text, "q8") == 0;
    if (!is_q8 && strcmp(text, "q4") != 0) fail("--%s takes q8 or q4, not \"%s\"", self->name, text);
    *(gpt2_quantization *)self->into = is_q8 ? GPT2_Q8 : GPT2_Q4;
}

flag dtype_flag(gpt2_format *format) {
    return (flag){"dtype", "TYPE", "compute in f32 (default), bf16 or f16", parse_dtype, &format->dtype};
}

flag quantize_flag(gpt2_format *format) {
    return (flag){"quantize", "q8|q4", "hold the matrices in 8 or 4 bits", parse_quantization,
                  &format->quantization};
}

tokenizer tokenizer_for(const char *folder, gpt2_config config) {
    tokenizer words = tokenizer_load(folder);
    if (words.count > config.vocabulary)
        fail("vocab.json has %d tokens, but the model only %d", words.count, config.vocabulary);
    return words;
}

token_list tokenize_file(const char *path, const char *folder, gpt2_config config) {
    file_contents text = read_file(path);
    tokenizer words = tokenizer_for(folder, config);
    token_list tokens = tokenize(&words, text.bytes, text.size);
    tokenizer_free(&words);
    free(text.bytes);
    return tokens;
}
