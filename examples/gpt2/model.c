#include "model.h"

#include <math.h>
#include <stdlib.h>

#include "support/support.h"

/* One reading of some tokens. */
typedef struct {
    const gpt2 *model;
    gpt2_cache *cache;             /* or NULL */
    wk_tensor *position, *visible; /* for gpt2_features_at, else NULL; `visible` masks the cache */
} reading;

static wk_tensor *token_embeddings(const gpt2 *model) { return wk_dict_get(model->weights, "wte.weight"); }
static wk_tensor *place_embeddings(const gpt2 *model) { return wk_dict_get(model->weights, "wpe.weight"); }

wk_device *gpt2_device(const gpt2 *model) { return wk_device_of(token_embeddings(model)); }

static wk_tensor *parameter(const gpt2 *model, int layer, const char *part, const char *kind) {
    return wk_dict_getf(model->weights, "h.%d.%s.%s", layer, part, kind);
}

static wk_tensor *as_factor(const gpt2 *model, wk_tensor *t) {
    return wk_dtype_of(t) == model->product_dtype ? t : wk_cast(t, model->product_dtype);
}

static wk_tensor *norm(const gpt2 *model, int layer, const char *part, wk_tensor *x) {
    return wk_layer_norm(x, parameter(model, layer, part, "weight"), parameter(model, layer, part, "bias"),
                         model->config.epsilon);
}

static wk_tensor *linear(const gpt2 *model, int layer, const char *part, wk_tensor *x) {
    return wk_linear(as_factor(model, x), as_factor(model, parameter(model, layer, part, "weight")),
                     as_factor(model, parameter(model, layer, part, "bias")));
}

/* Writes keys and values into a layer's cache, and returns what attention is to look at. The write is in
 * place, because the last view that this returned has gone with its scope. */
static wk_tensor *remember(const reading *now, int layer, wk_tensor *keys_and_values) {
    wk_tensor *held = now->cache->layers[layer];
    if (now->position)
        return wk_set_select(held, -2, now->position, keys_and_values, WK_UPDATE_ASSIGN) == WK_OK ? held
                                                                                                  : NULL;
    int64_t start = now->cache->length, end = start + wk_size(keys_and_values, -2);
    wk_ranges fresh = WK_RANGES(WK_WHOLE, WK_WHOLE, WK_WHOLE, {start, end, 1});
    return wk_set_slice(held, fresh, keys_and_values) == WK_OK ? wk_narrow(held, -2, 0, end) : NULL;
}

enum { QUERIES, KEYS, VALUES };

/* [batch, length, 3, heads, head size] -> [batch, heads, length, head size] */
static wk_tensor *by_heads(wk_tensor *qkv, int part) {
    return wk_swap_dims(wk_index(qkv, ":, :, %d", part), 1, 2);
}

/* Each token gathers from those before it. [batch, length, width] in and out. */
static wk_tensor *attention(const reading *now, int layer, wk_tensor *x) {
    const gpt2 *model = now->model;
    wk_dims split = WK_DIMS(wk_size(x, 0), wk_size(x, 1), 3, model->config.heads, -1);
    wk_tensor *qkv = wk_reshape(linear(model, layer, "attn.c_attn", x), split);
    wk_tensor *keys = by_heads(qkv, KEYS), *values = by_heads(qkv, VALUES);
    if (now->cache) {
        wk_tensor *held =
            remember(now, layer, wk_permute(wk_narrow(qkv, 2, KEYS, 2), WK_DIMS(2, 0, 3, 1, 4)));
        keys = wk_index(held, "0");
        values = wk_index(held, "1");
    }
    wk_tensor *heads =
        wk_attention(by_heads(qkv, QUERIES), keys, values, now->visible ? now->visible : wk_none(),
                     (wk_attention_options){.causal = !now->visible});
    return linear(model, layer, "attn.c_proj", wk_flatten(wk_swap_dims(heads, 1, 2), 2, 3));
}

static wk_tensor *feed_forward(const gpt2 *model, int layer, wk_tensor *x) {
    return linear(model, layer, "mlp.c_proj", wk_gelu_tanh(linear(model, layer, "mlp.c_fc", x)));
}

static wk_tensor *block(const reading *now, int layer, wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    x = wk_add(x, attention(now, layer, norm(now->model, layer, "ln_1", x)));
    x = wk_add(x, feed_forward(now->model, layer, norm(now->model, layer, "ln_2", x)));
    return wk_scope_return(scope, x);
}

static wk_tensor *read_tokens(const reading *now, wk_tensor *tokens, wk_tensor *places) {
    const gpt2 *model = now->model;
    wk_tensor *x = wk_add(wk_select(token_embeddings(model), 0, tokens), places);
    for (int layer = 0; layer < model->config.layers; layer++) x = block(now, layer, x);
    return wk_layer_norm(x, wk_dict_get(model->weights, "ln_f.weight"),
                         wk_dict_get(model->weights, "ln_f.bias"), model->config.epsilon);
}

wk_tensor *gpt2_features(const gpt2 *model, wk_tensor *tokens, gpt2_cache *cache) {
    wk_scope scope = wk_scope_begin();
    int64_t start = cache ? cache->length : 0, length = wk_size(tokens, 1);
    wk_tensor *x = read_tokens(&(reading){.model = model, .cache = cache}, tokens,
                               wk_narrow(place_embeddings(model), 0, start, length));
    if (x && cache) cache->length += length;
    return wk_scope_return(scope, x);
}

wk_tensor *gpt2_features_at(const gpt2 *model, wk_tensor *token, wk_tensor *position, gpt2_cache *cache) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *slots = wk_arange(0, wk_size(cache->layers[0], -2), 1, WK_I32, gpt2_device(model));
    reading now = {model, cache, position, wk_less_equal(slots, position)};
    wk_tensor *place = wk_select(place_embeddings(model), 0, position);
    return wk_scope_return(scope, now.visible ? read_tokens(&now, token, place) : NULL);
}

wk_tensor *gpt2_logits(const gpt2 *model, wk_tensor *features) {
    return wk_linear(as_factor(model, features), as_factor(model, token_embeddings(model)), wk_none());
}

/* Tensor cores are several times slower on rows of an odd length, such as 50257. So in mixed precision the
 * vocabulary gains a few tokens that can never come, which changes no loss. */
static wk_tensor *aligned_logits(const gpt2 *model, wk_tensor *features) {
    enum { ALIGNMENT = 64 };
    wk_tensor *table = token_embeddings(model);
    int64_t vocabulary = model->config.vocabulary;
    if (vocabulary % ALIGNMENT == 0 || wk_dtype_of(table) == model->product_dtype)
        return gpt2_logits(model, features);
    int64_t extra = ALIGNMENT - vocabulary % ALIGNMENT;
    wk_tensor *zeros = wk_zeros(WK_DIMS(vocabulary), model->product_dtype, gpt2_device(model));
    return wk_linear(as_factor(model, features),
                     wk_pad(as_factor(model, table), WK_DIMS(0, extra, 0, 0), WK_PAD_CONSTANT, wk_num(0)),
                     wk_pad(zeros, WK_DIMS(0, extra), WK_PAD_CONSTANT, wk_num(-INFINITY)));
}

wk_tensor *gpt2_loss(const gpt2 *model, wk_tensor *tokens) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *logits = aligned_logits(model, gpt2_features(model, wk_index(tokens, ":, :-1"), NULL));
    return wk_scope_return(scope, wk_mean(wk_cross_entropy(logits, wk_index(tokens, ":, 1:"))));
}

/* One token is read just as a captured step reads it, so that the two give the same bits. Attending to only
 * part of the cache would add up in another order, which quantized products magnify. */
static wk_tensor *features_of_next(const gpt2 *model, wk_tensor *token, gpt2_cache *cache) {
    wk_tensor *position =
        wk_from_data(&(int32_t){(int32_t)cache->length}, WK_DIMS(1), WK_I32, gpt2_device(model));
    wk_tensor *features = gpt2_features_at(model, token, position, cache);
    if (features) cache->length++;
    return features;
}

wk_tensor *gpt2_predict(const gpt2 *model, gpt2_cache *cache, const int32_t *tokens, int64_t count) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *ids = wk_from_data(tokens, WK_DIMS(1, count), WK_I32, gpt2_device(model));
    wk_tensor *features = count == 1 ? features_of_next(model, ids, cache) : gpt2_features(model, ids, cache);
    return wk_scope_return(scope, gpt2_logits(model, wk_index(features, "0, -1")));
}

gpt2_cache gpt2_cache_new(const gpt2 *model, int64_t capacity) {
    const gpt2_config *config = &model->config;
    wk_dims shape = WK_DIMS(2, 1, config->heads, capacity, config->width / config->heads);
    gpt2_cache cache = {.layers = allocate(config->layers, sizeof(wk_tensor *)),
                        .layer_count = config->layers};
    wk_scope scope = wk_scope_begin();
    for (int layer = 0; layer < config->layers; layer++)
        CHECK(cache.layers[layer] = wk_keep(wk_zeros(shape, model->product_dtype, gpt2_device(model))));
    wk_scope_end(scope);
    return cache;
}

void gpt2_cache_free(gpt2_cache *cache) {
    for (int layer = 0; layer < cache->layer_count; layer++) wk_free(cache->layers[layer]);
    free(cache->layers);
}
