/* The f64 exp and tanh, by the methods of math_f32.h and with Taylor's coefficients. */
#pragma once

#include "backends/cpu/simd/vector.h"

typedef WK_VECTOR(double) doubles;
typedef WK_VECTOR(uint64_t) double_bits; /* also masks */

WK_INLINE doubles all_doubles(double value) { return value - (doubles){0}; }

WK_INLINE doubles multiply_add_doubles(doubles a, doubles b, doubles c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__x86_64__)
    return a * b + c;
#else
    return vfmaq_f64(c, a, b);
#endif
}

/* Lets a NaN through. */
WK_INLINE doubles doubles_at_most(double limit, doubles x) {
    double_bits over = (double_bits)(x > limit);
    return (doubles)(((double_bits)x & ~over) | ((double_bits)all_doubles(limit) & over));
}

/* Gives e^x / 2^n - 1, for the n nearest to x / ln 2. The low bits of `biased` are n + `bias`. The two parts
 * of x - n ln 2 are added last, the smaller first, which keeps exp's error under 1 ULP. */
WK_INLINE doubles split_exp_doubles(doubles x, double bias, double_bits *biased) {
    static const double series[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const double rounder = 0x1.8p52 + bias;
    doubles shifted = multiply_add_doubles(x, all_doubles(0x1.71547652b82fep0), all_doubles(rounder));
    doubles n = shifted - rounder, high = multiply_add_doubles(n, all_doubles(-0x1.62e42feep-1), x);
    doubles low = n * -0x1.a39ef35793c76p-33, r = high + low,
            sum = all_doubles(series[WK_LENGTH(series) - 1]);
#pragma GCC unroll 16
    for (int i = WK_LENGTH(series) - 2; i >= 0; i--)
        sum = multiply_add_doubles(sum, r, all_doubles(series[i]));
    *biased = (double_bits)shifted;
    return high + multiply_add_doubles(r * r, sum, low);
}

WK_INLINE doubles exp_of_doubles(doubles x) {
    double_bits counts = ~(double_bits)(x < -746.0), exponent;
    doubles excess =
        split_exp_doubles(doubles_at_most(710, (doubles)((double_bits)x & counts)), 2 * 1023, &exponent);
    double_bits half = exponent >> 1;
    doubles first = (doubles)(half << 52), second = (doubles)((exponent - half) << 52);
    return (doubles)((double_bits)(multiply_add_doubles(excess, first, first) * second) & counts);
}

WK_INLINE doubles tanh_of_doubles(doubles x) {
    double_bits sign = (double_bits)x & 1ULL << 63, exponent;
    doubles excess =
        split_exp_doubles(doubles_at_most(40, (doubles)((double_bits)(x + x) & INT64_MAX)), 1023, &exponent);
    doubles scale = (doubles)(exponent << 52), expm1 = multiply_add_doubles(excess, scale, scale - 1.0);
    return (doubles)((double_bits)(expm1 / (expm1 + 2.0)) | sign);
}

WK_INLINE void map_doubles(doubles (*function)(doubles), double *out, const double *in, int64_t count) {
    enum { VECTORS = 4, STEP = VECTORS * WK_LANES(double) }; /* to overlap their long chains of steps */
    int64_t done = 0;
    for (; done + STEP <= count; done += STEP) {
        doubles results[VECTORS];
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) results[v] = function(((const doubles *)(in + done))[v]);
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) ((doubles *)(out + done))[v] = results[v];
    }
    for (; done < count; done += WK_LANES(double)) {
        int64_t taken = wk_lesser(count - done, WK_LANES(double));
        doubles last = {0};
        for (int64_t i = 0; i < taken; i++) last[i] = in[done + i];
        last = function(last);
        for (int64_t i = 0; i < taken; i++) out[done + i] = last[i];
    }
}
