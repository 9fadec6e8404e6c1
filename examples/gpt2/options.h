/* What the three programs share: some flags, and the reading of a text. */
#pragma once

#include "model.h"
#include "support/flags.h"
#include "tokenizer.h"

flag dtype_flag(gpt2_format *format);
flag quantize_flag(gpt2_format *format);

/* The folder's tokenizer. Fails if it has tokens that the model lacks. */
tokenizer tokenizer_for(const char *folder, gpt2_config config);

/* Fails if the file cannot be read, or is not UTF-8. */
token_list tokenize_file(const char *path, const char *folder, gpt2_config config);
