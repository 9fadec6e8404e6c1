/* Quantized tensors for tests, with their schemes as text. */
#pragma once

#include "support/test.h"

static inline wk_quant_scheme scheme_of(const char *text) {
    wk_quant_scheme scheme = {0};
    EXPECT_OK(wk_quant_scheme_parse(text, &scheme));
    return scheme;
}

static inline wk_tensor *quantized(wk_tensor *t, const char *scheme) {
    return wk_quantize(t, scheme_of(scheme), wk_none());
}

/* "floats" for a tensor that is not quantized. */
static inline short_text scheme_text(wk_tensor *t) {
    short_text result = {"floats"};
    wk_quant_scheme scheme;
    if (wk_is_quantized(t) && EXPECT_OK(wk_quant_scheme_of(t, &scheme)))
        wk_quant_scheme_format(scheme, result.text, sizeof result.text);
    return result;
}
