#include "kernel/attention.h"
#include "backends/cpu/attention_loops.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/simd/math_f32.h"

#define TYPED(name) WK_PASTE(name##_, T_NAME)
#define V TYPED(vector)
#define MASK TYPED(mask)
#define LANES ((int64_t)WK_LANES(T))

typedef floats vector_f32;
typedef ints mask_f32;
typedef WK_VECTOR(double) vector_f64;
typedef WK_VECTOR(int64_t) mask_f64;

/* e^x for x <= 0. Weights below 2^-100 are 0: their products would be subnormal, and slow. */
WK_INLINE floats weight_f32(floats x) {
    ints counts = ~(x < -69.3F), exponent;
    floats excess = split_exp(x, 127, true, &exponent), scale = power_of_two(exponent);
    return (floats)((ints)multiply_add(excess, scale, scale) & counts);
}

WK_INLINE vector_f64 weight_f64(vector_f64 x) {
    wk_tile tile = {&x, false};
    WK_FOR_THIS_ISA(wk_tile_loops).typed[WK_F64].apply(&x, tile, tile, WK_LANES(double), WK_OP_exp);
    return x;
}

#define T float
#define T_NAME f32
#include "backends/cpu/simd/attention_typed.h"

#define T double
#define T_NAME f64
#include "backends/cpu/simd/attention_typed.h"

const wk_attention_table WK_FOR_THIS_ISA(wk_attention_softmax) = {
    {[WK_F32] = &loops_f32, [WK_F64] = &loops_f64}};
