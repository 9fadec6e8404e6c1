/* GPT-2: its weights (weights.c) and its forward pass (model.c). */
#pragma once

#include <wick.h>

typedef struct {
    int layers, heads, width;
    int context;    /* the most tokens that it can read */
    int vocabulary; /* how many different tokens it has */
    double epsilon;
} gpt2_config;

typedef enum { GPT2_FLOATS, GPT2_Q8, GPT2_Q4 } gpt2_quantization;

/* How the weights are held. */
typedef struct {
    wk_dtype dtype;
    gpt2_quantization quantization;
} gpt2_format;

typedef struct {
    gpt2_config config;
    wk_dict *weights;       /* under Hugging Face's names, without "transformer."; matrices are [out, in] */
    wk_dtype product_dtype; /* the weights' own, or a narrower one for mixed precision */
} gpt2;

/* These two read a Hugging Face folder, and fail if it holds no GPT-2. */
gpt2_config gpt2_read_config(const char *folder);
gpt2 gpt2_load(const char *folder, gpt2_config config, gpt2_format format, wk_device *device);
void gpt2_free(gpt2 *model);

/* Writes the folder's model.safetensors, or fails. */
void gpt2_save(const char *folder, const gpt2 *model);

size_t gpt2_bytes(const gpt2 *model);
wk_device *gpt2_device(const gpt2 *model);

/* The keys and values of one text's tokens so far, which spare reading those tokens again. */
typedef struct {
    wk_tensor **layers; /* each [2, 1, heads, capacity, head size] */
    int layer_count;
    int64_t length;
} gpt2_cache;

gpt2_cache gpt2_cache_new(const gpt2 *model, int64_t capacity);
void gpt2_cache_free(gpt2_cache *cache);

/* The rest return NULL as Wick's operations do. */

/* Token ids [batch, length] -> features [batch, length, width]. With a cache, the tokens follow those
 * that it holds, and join them; with NULL, they start a text. */
wk_tensor *gpt2_features(const gpt2 *model, wk_tensor *tokens, gpt2_cache *cache);

/* The same for one token, [1, 1], which goes to `position`, [1], whatever the cache's length says. No shape
 * depends on the position, so one captured graph serves them all. */
wk_tensor *gpt2_features_at(const gpt2 *model, wk_tensor *token, wk_tensor *position, gpt2_cache *cache);

/* Features [..., width] -> a score for each token that could come next, [..., vocabulary]. */
wk_tensor *gpt2_logits(const gpt2 *model, wk_tensor *features);

/* Token ids [batch, length + 1] -> the mean cross-entropy of each row's tokens after its first. */
wk_tensor *gpt2_loss(const gpt2 *model, wk_tensor *tokens);

/* Adds `count` tokens to the cache's text, and scores the token after them: [vocabulary]. */
wk_tensor *gpt2_predict(const gpt2 *model, gpt2_cache *cache, const int32_t *tokens, int64_t count);
