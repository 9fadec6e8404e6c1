/* The f64 exponential, which SLEEF takes several times as long over. */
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

/* As exp_of in math_f32.h, by Taylor's series. The two parts of x - n ln 2 are added last, the smaller first,
 * which keeps the error under 1 ULP. */
WK_INLINE doubles exp_of_doubles(doubles x) {
    static const double series[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const double rounder = 0x1.8p52 + 2 * 1023, most = 710;
    double_bits counts = ~(double_bits)(x < -746.0), overflows = (double_bits)(x > most);
    x = (doubles)(((double_bits)x & counts & ~overflows) | ((double_bits)all_doubles(most) & overflows));
    doubles shifted = multiply_add_doubles(x, all_doubles(0x1.71547652b82fep0), all_doubles(rounder));
    doubles n = shifted - rounder, high = multiply_add_doubles(n, all_doubles(-0x1.62e42feep-1), x);
    doubles low = n * -0x1.a39ef35793c76p-33, r = high + low,
            sum = all_doubles(series[WK_LENGTH(series) - 1]);
#pragma GCC unroll 16
    for (int i = WK_LENGTH(series) - 2; i >= 0; i--)
        sum = multiply_add_doubles(sum, r, all_doubles(series[i]));
    doubles excess = high + multiply_add_doubles(r * r, sum, low);
    double_bits half = (double_bits)shifted >> 1;
    doubles first = (doubles)(half << 52), second = (doubles)(((double_bits)shifted - half) << 52);
    return (doubles)((double_bits)(multiply_add_doubles(excess, first, first) * second) & counts);
}

static void exp_doubles(double *out, const double *in, int64_t count) {
    enum { VECTORS = 4, STEP = VECTORS * WK_LANES(double) }; /* to overlap their long chains of steps */
    int64_t done = 0;
    for (; done + STEP <= count; done += STEP) {
        doubles results[VECTORS];
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) results[v] = exp_of_doubles(((const doubles *)(in + done))[v]);
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) ((doubles *)(out + done))[v] = results[v];
    }
    for (; done < count; done++) out[done] = exp_of_doubles(all_doubles(in[done]))[0];
}
