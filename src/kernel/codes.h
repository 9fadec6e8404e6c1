/* What a quantized tensor's codes stand for. The host and the device both include this.
 *
 * Codes are packed along the last dimension, the first in the lowest bits, and each row is padded to whole
 * 32-bit words. Ints are in two's complement, and every pattern of bits is a code. */
#pragma once

#include "base/half.h"

typedef enum { WK_CODE_I8, WK_CODE_I4, WK_CODE_I2, WK_CODE_E4M3, WK_CODE_E5M2, WK_CODE_E2M1 } wk_code_type;

WK_INLINE int wk_code_bits(wk_code_type type) {
    return type == WK_CODE_I2 ? 2 : type == WK_CODE_I4 || type == WK_CODE_E2M1 ? 4 : 8;
}

/* The value of the code in the lowest bits of `packed`. A small float is an f16 with a shifted exponent. */
WK_INLINE float wk_code_value(wk_code_type type, uint32_t packed) {
    int spare = 32 - wk_code_bits(type);
    uint32_t code = packed << spare, sign = code >> 16 & 0x8000, magnitude = code >> 16 & 0x7FFF;
    switch (type) {
    case WK_CODE_E5M2: return wk_f32_of_f16(sign | magnitude);
    case WK_CODE_E4M3: return wk_f32_of_f16(sign | (magnitude == 0x7F00 ? 0x7E00 : magnitude >> 1)) * 0x1p8F;
    case WK_CODE_E2M1: return wk_f32_of_f16(sign | magnitude >> 3) * 0x1p14F;
    default: return (float)((int32_t)code >> spare);
    }
}
