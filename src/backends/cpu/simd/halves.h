/* A vector of floats from and to f16 or bf16. Callers pass a constant dtype. */
#pragma once

#include "backends/cpu/simd/block.h"
#include "backends/cpu/simd/math_f32.h"
#include "backends/cpu/simd/widening.h"

#ifdef __F16C__
#define CONVERTS_F16 1
#else
#define CONVERTS_F16 0 /* so these take only bf16 */
#endif

typedef long long x86_halves __attribute__((vector_size(WK_VECTOR_BYTES / 2)));

#define ODD_LANES(i, unused) (2 * (i) + 1)

WK_INLINE floats widened(wk_dtype dtype WK_UNUSED, halves in) {
#if CONVERTS_F16
    if (dtype == WK_F16) return f32s_of_f16(in);
#endif
#if defined(__AVX512F__)
    return f32s_of_bf16(in);
#elif defined(__AVX2__) /* the load does the broadcast */
#define TO_HIGH_HALF(i, unused) (0x01008080 + 0x02020000 * (i))
    return (floats)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((x86_halves)in),
                                       (x86_ints)(ints){WK_LANES_OF_32(TO_HIGH_HALF, 0, 0)});
#else
    return (floats)(__builtin_convertvector(in, ints) << 16);
#endif
}

#if CONVERTS_F16
WK_INLINE halves nearest_f16(floats values) {
    return (halves)X86(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT);
}
#endif

/* The high halves are the nearest bf16 numbers, unless a NaN has low bits. Those that arithmetic makes from
 * bf16 values have none. */
WK_INLINE ints carried_into_bf16(floats values) { return (ints)values + 0x7FFF + ((ints)values >> 16 & 1); }

WK_INLINE floats rounded(wk_dtype dtype WK_UNUSED, floats values) {
#if CONVERTS_F16
    if (dtype == WK_F16) return widened(WK_F16, nearest_f16(values));
#endif
    return (floats)((carried_into_bf16(values) | (values != values)) & ~0xFFFF);
}

/* Of values that are already rounded. */
WK_INLINE shorts narrowed(wk_dtype dtype WK_UNUSED, floats first, floats second) {
#if CONVERTS_F16
    if (dtype == WK_F16)
        return (shorts)__builtin_shufflevector(nearest_f16(first), nearest_f16(second),
                                               WK_LANES_OF_16(LANE_NUMBER, 0, 0));
#endif
    return __builtin_shufflevector((shorts)first, (shorts)second, WK_LANES_OF_16(ODD_LANES, 0, 0));
}
