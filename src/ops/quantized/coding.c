#include "ops/quantized/coding.h"

#include <math.h>

/* ---- Numbers and codes ----
 * Counted in units, a small float's magnitude is `steps << exponent`, and its code is the sum of `steps` and
 * `exponent << fraction_bits`. That holds for subnormals, and where rounding carries into the next binade. */

static wk_tensor *round_away(wk_tensor *t) {
    wk_tensor *whole = wk_trunc(t);
    return wk_add(whole, wk_trunc(wk_mul(wk_sub(t, whole), wk_num(2))));
}

static wk_tensor *power_of_two(wk_tensor *exponent, wk_dtype dtype) {
    return wk_cast(wk_bitwise_left_shift(wk_one(), exponent), dtype);
}

/* log2 can be one off only beside a power of two, where both exponents give the same code. */
static wk_tensor *encode_float(wk_tensor *numbers, const wk_quant_traits *traits, int sign_bit) {
    wk_tensor *units = wk_mul(wk_abs(numbers), wk_num(1 / traits->unit));
    wk_tensor *exponent = wk_cast(wk_sub(wk_log2(units), wk_int(traits->fraction_bits)), WK_U32);
    wk_tensor *steps = round_away(wk_div(units, power_of_two(exponent, wk_dtype_of(numbers))));
    wk_tensor *code =
        wk_add(wk_bitwise_left_shift(exponent, wk_int(traits->fraction_bits)), wk_cast(steps, WK_U32));
    return wk_where(wk_less(numbers, wk_zero()), wk_add(code, wk_int(sign_bit)), code);
}

wk_tensor *wk_encode(wk_tensor *numbers, wk_quant_value value) {
    const wk_quant_traits *traits = &wk_quant_values[value];
    int sign_bit = 1 << (wk_quant_bits(value) - 1);
    numbers = wk_clamp(numbers, wk_num(traits->least), wk_num(traits->most));
    return wk_cast(traits->fraction_bits
                       ? encode_float(numbers, traits, sign_bit)
                       : wk_bitwise_and(wk_cast(round_away(numbers), WK_I32), wk_int(2 * sign_bit - 1)),
                   WK_U8);
}

static wk_tensor *decode_float(wk_tensor *codes, const wk_quant_traits *traits, int sign_bit,
                               wk_dtype dtype) {
    enum { E4M3_NAN = 0x7F, E5M2_INFINITY = 0x7C };
    wk_tensor *code = wk_bitwise_and(codes, wk_int(sign_bit - 1)), *shift = wk_int(traits->fraction_bits);
    wk_tensor *exponent = wk_sub(wk_maximum(wk_bitwise_right_shift(code, shift), wk_one()), wk_one());
    wk_tensor *steps = wk_cast(wk_sub(code, wk_bitwise_left_shift(exponent, shift)), dtype);
    wk_tensor *number = wk_mul(wk_mul(steps, wk_num(traits->unit)), power_of_two(exponent, dtype));
    if (traits->type == WK_CODE_E4M3) number = wk_where(wk_less(code, wk_int(E4M3_NAN)), number, wk_num(NAN));
    if (traits->type == WK_CODE_E5M2) {
        number = wk_where(wk_less(code, wk_int(E5M2_INFINITY)), number, wk_num(INFINITY));
        number = wk_where(wk_less_equal(code, wk_int(E5M2_INFINITY)), number, wk_num(NAN));
    }
    return wk_where(wk_less(codes, wk_int(sign_bit)), number, wk_neg(number));
}

wk_tensor *wk_decode(wk_tensor *codes, wk_quant_value value, wk_dtype dtype) {
    const wk_quant_traits *traits = &wk_quant_values[value];
    int sign_bit = 1 << (wk_quant_bits(value) - 1);
    if (traits->type == WK_CODE_I8) return wk_cast(wk_cast(codes, WK_I8), dtype);
    codes = wk_cast(codes, WK_I32);
    if (traits->fraction_bits) return decode_float(codes, traits, sign_bit, dtype);
    return wk_cast(wk_sub(wk_bitwise_xor(codes, wk_int(sign_bit)), wk_int(sign_bit)), dtype);
}

/* ---- Repeating ---- */

wk_tensor *wk_stretch(wk_tensor *t, int dim, int64_t times, int64_t size) {
    if (!wk_present(t)) return NULL;
    times = wk_lesser(times, size);
    wk_domain around = wk_domain_around(t, dim);
    wk_tensor *copies = wk_expand(wk_reshape(t, WK_DIMS(around.outer, around.columns, 1, around.inner)),
                                  WK_DIMS(-1, -1, times, -1));
    return wk_narrow(wk_reshape(copies, wk_shape_with(t, dim, around.columns * times)), dim, 0, size);
}

wk_tensor *wk_select_stretched(wk_tensor *t, int dim, int64_t times, wk_tensor *places) {
    if (!wk_present(t)) return NULL;
    if (times > 1)
        places = wk_size(t, dim) > 1 ? wk_int_quotient(places, wk_int(times)) : wk_zeros_like(places);
    return wk_select(t, dim, wk_bounded(places, wk_size(t, dim)));
}

/* ---- Codes and bytes ---- */

wk_tensor *wk_pack_codes(wk_tensor *codes, int bits) {
    if (!wk_present(codes)) return NULL;
    int64_t count = wk_size(codes, -1), row_bytes = wk_packed_bytes(count, bits), per_byte = 8 / bits;
    wk_tensor *padded =
        wk_pad(wk_cast(codes, WK_U8), WK_DIMS(0, row_bytes * per_byte - count), WK_PAD_CONSTANT, wk_none());
    wk_tensor *groups = wk_reshape(padded, WK_DIMS(-1, per_byte)), *bytes = wk_narrow(groups, 1, 0, 1);
    for (int64_t i = 1; i < per_byte; i++)
        bytes = wk_bitwise_or(bytes, wk_bitwise_left_shift(wk_narrow(groups, 1, i, 1), wk_int(i * bits)));
    return wk_reshape(bytes, wk_shape_with(codes, wk_rank(codes) - 1, row_bytes));
}

/* From each byte, the code that has this place in its row. */
static wk_tensor *extract(wk_tensor *bytes, wk_tensor *places, int bits) {
    wk_tensor *shifts = wk_mul(wk_cast(wk_bitwise_and(places, wk_int(8 / bits - 1)), WK_I32), wk_int(bits));
    return wk_bitwise_and(wk_bitwise_right_shift(bytes, shifts), wk_int((1 << bits) - 1));
}

wk_tensor *wk_unpack_codes(wk_tensor *bytes, int dim, int64_t count, int bits) {
    bytes = wk_narrow(bytes, dim, 0, wk_ceil_div(count, 8 / bits));
    if (bits == 8) return bytes;
    bytes = wk_stretch(bytes, dim, 8 / bits, count);
    return extract(bytes, wk_iota_along(bytes, dim), bits);
}

wk_tensor *wk_select_codes(wk_tensor *bytes, int dim, wk_tensor *places, int bits) {
    wk_tensor *chosen = wk_select_stretched(bytes, dim, 8 / bits, places);
    if (!chosen || bits == 8) return chosen;
    for (int after = dim + 1; after < wk_rank(bytes); after++) places = wk_unsqueeze(places, -1);
    return extract(chosen, places, bits);
}
