/* From numbers to codes to packed bytes, and back, in ordinary operations: so they fuse, run on every device
 * and can be captured. Loose codes are ints that each hold the bits of one code. */
#pragma once

#include "ops/quantized/scheme.h"

/* The loose u8 codes that are nearest to the wide floats `numbers`. */
wk_tensor *wk_encode(wk_tensor *numbers, wk_quant_value value);

/* What loose codes stand for, in a wide float dtype. */
wk_tensor *wk_decode(wk_tensor *codes, wk_quant_value value, wk_dtype dtype);

/* How many codes fill a word. A packed row is whole words. */
static inline int64_t wk_codes_per_word(int bits) { return 32 / bits; }
static inline int64_t wk_packed_bytes(int64_t count, int bits) {
    return wk_ceil_div(count, wk_codes_per_word(bits)) * 4;
}

/* Packs loose codes along their last dimension. */
wk_tensor *wk_pack_codes(wk_tensor *codes, int bits);

/* The first `count` codes along `dim`, loose. */
wk_tensor *wk_unpack_codes(wk_tensor *bytes, int dim, int64_t count, int bits);

/* The loose codes at `places` along `dim`, shaped as by wk_select. The places are checked already. */
wk_tensor *wk_select_codes(wk_tensor *bytes, int dim, wk_tensor *places, int bits);

/* Repeats each element `times` times along `dim`, and keeps the first `size`. */
wk_tensor *wk_stretch(wk_tensor *t, int dim, int64_t times, int64_t size);

/* What wk_select would take from that, without making it. */
wk_tensor *wk_select_stretched(wk_tensor *t, int dim, int64_t times, wk_tensor *places);
