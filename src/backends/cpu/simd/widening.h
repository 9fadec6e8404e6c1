/* A vector of floats from f16 or bf16. */
#pragma once

#include "backends/cpu/simd/vector.h"
#include "base/half.h"

typedef WK_VECTOR(float) floats;
typedef uint16_t halves __attribute__((vector_size(WK_VECTOR_BYTES / 2), aligned(2), may_alias));

WK_INLINE floats f32s_of_f16(halves in) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)in);
#elif defined(__AVX2__)
    return _mm256_cvtph_ps((__m128i)in);
#elif defined(__aarch64__)
    return vcvt_f32_f16(vreinterpret_f16_u16(in));
#else
    uint16_t at[WK_LANES(float)];
    float lanes[WK_LANES(float)];
    *(halves *)at = in;
#pragma omp simd
    for (int i = 0; i < WK_LANES(float); i++) lanes[i] = wk_f32_of_f16(at[i]);
    return *(floats *)lanes;
#endif
}

/* GCC would widen the two halves of a vector apart. */
WK_INLINE floats f32s_of_bf16(halves in) {
    typedef WK_VECTOR(uint32_t) bit_patterns;
#if defined(__AVX512F__)
    bit_patterns bits = (bit_patterns)_mm512_cvtepu16_epi32((__m256i)in);
#elif defined(__AVX2__)
    bit_patterns bits = (bit_patterns)_mm256_cvtepu16_epi32((__m128i)in);
#elif defined(__aarch64__)
    bit_patterns bits = vmovl_u16(in);
#else
    bit_patterns bits = __builtin_convertvector(in, bit_patterns);
#endif
    return (floats)(bits << 16);
}
