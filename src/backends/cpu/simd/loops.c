/* Builds the table of a program's loops for one instruction set. */
#include "backends/cpu/loops.h"

#include <math.h>
#include <sleef.h>

#include "backends/cpu/simd/block.h"
#include "backends/cpu/simd/math_f32.h"
#include "backends/cpu/simd/math_f64.h"
#include "backends/cpu/simd/philox.h"
#include "base/half.h"

/* clang-format off */
#define ON(name, statement) case WK_OP_##name: statement; break;
/* clang-format on */
#define IF_ANY(...) __VA_ARGS__
#define IF_NUMBERS(...) __VA_ARGS__

#define TYPE_WK_I32 int32_t
#define TYPE_WK_U32 uint32_t
#define TYPE_WK_I64 int64_t
#define TYPE_WK_U64 uint64_t
#define TYPE_WK_F32 float
#define TYPE_WK_F64 double

/* What the op table's formulas call. */
#define absolute TYPED(absolute)
#define signum TYPED(signum)
#define nearest TYPED(nearest)
#define down TYPED(down)
#define up TYPED(up)
#define inward TYPED(inward)
#define root TYPED(root)
#define larger TYPED(larger)
#define lesser TYPED(lesser)
#define quotient TYPED(quotient)
#define rest(a, b) TYPED(rest)(a, b)
#define power TYPED(power)
#define shift_left TYPED(shift_left)
#define shift_right TYPED(shift_right)

/* SLEEF's names are made of the function, the vector, the error bound and the instruction set. */
/* clang-format off */
#if defined(__AVX512F__)
#define SLEEF_FOR(pick) pick(avx512f, f16, __m512, d8, __m512d)
#elif defined(__AVX2__)
#define SLEEF_FOR(pick) pick(avx2, f8, __m256, d4, __m256d)
#elif defined(__x86_64__)
#define SLEEF_FOR(pick) pick(sse2, f4, __m128, d2, __m128d)
#else
#define SLEEF_FOR(pick) pick(advsimd, f4, float32x4_t, d2, float64x2_t)
#endif
/* clang-format on */
#define PICK_ISA(isa, ...) isa
#define PICK_F32_NAME(isa, name, ...) name
#define PICK_F32_VECTOR(isa, name, vector, ...) vector
#define PICK_F64_NAME(isa, f32_name, f32_vector, name, vector) name
#define PICK_F64_VECTOR(isa, f32_name, f32_vector, name, vector) vector
#define SLEEF_NAME(function, grade)                                                                          \
    WK_PASTE(WK_PASTE(Sleef_##function, SLEEF_TYPE), WK_PASTE(grade, SLEEF_FOR(PICK_ISA)))
#define SLEEF_GRADE_pow _u10
#define SLEEF_GRADE_atan2 _u10
#define SLEEF_GRADE_hypot _u05
#define SLEEF_GRADE_fmod _

WK_INLINE float round_to_half(float value, wk_dtype half) {
    return half == WK_F16 ? wk_f32_of_f16(wk_f16_of_f32(value)) : wk_f32_of_bf16(wk_bf16_of_f32(value));
}

#define T float
#define NAME f32
#define BITS 32
#define SUFFIX f
#define SLEEF_TYPE SLEEF_FOR(PICK_F32_NAME)
#define SLEEF_VECTOR SLEEF_FOR(PICK_F32_VECTOR)
#include "backends/cpu/simd/loops_typed.inc"

#define T double
#define NAME f64
#define BITS 64
#define SUFFIX
#define SLEEF_TYPE SLEEF_FOR(PICK_F64_NAME)
#define SLEEF_VECTOR SLEEF_FOR(PICK_F64_VECTOR)
#include "backends/cpu/simd/loops_typed.inc"

#define T int32_t
#define NAME i32
#define BITS 32
#include "backends/cpu/simd/loops_typed.inc"

#define T uint32_t
#define NAME u32
#define BITS 32
#include "backends/cpu/simd/loops_typed.inc"

#define T int64_t
#define NAME i64
#define BITS 64
#include "backends/cpu/simd/loops_typed.inc"

#define T uint64_t
#define NAME u64
#define BITS 64
#include "backends/cpu/simd/loops_typed.inc"

static void apply_with_own_math(void *out, wk_tile a, wk_tile b, int64_t count, wk_op op) {
    switch (op) {
    case WK_OP_exp: map_floats(exp_of, out, a.data, count); break;
    case WK_OP_log: map_floats(log_of, out, a.data, count); break;
    case WK_OP_tanh: map_floats(tanh_of, out, a.data, count); break;
    case WK_OP_erf: map_floats(erf_of, out, a.data, count); break;
    default: apply_f32(out, a, b, count, op);
    }
}

static void apply_to_doubles(void *out, wk_tile a, wk_tile b, int64_t count, wk_op op) {
    if (op == WK_OP_exp) map_doubles(exp_of_doubles, out, a.data, count);
    else if (op == WK_OP_tanh) map_doubles(tanh_of_doubles, out, a.data, count);
    else apply_f64(out, a, b, count, op);
}

#define T float
#define NAME f32
#define BITS 32
#define APPLY apply_with_own_math
#define TERMS 6
#include "backends/cpu/simd/normal_typed.h"

#define T double
#define NAME f64
#define BITS 64
#define APPLY apply_to_doubles
#define TERMS 11
#include "backends/cpu/simd/normal_typed.h"

#define LOOPS_OF(name, apply, draw)                                                                          \
    { apply, where_##name, cast_##name, index_##name, draw }

const wk_program_loops WK_FOR_THIS_ISA(wk_tile_loops) = {
    .typed = {[WK_F32] = LOOPS_OF(f32, apply_with_own_math, draw_f32),
              [WK_F64] = LOOPS_OF(f64, apply_to_doubles, draw_f64),
              [WK_I32] = LOOPS_OF(i32, apply_i32, NULL),
              [WK_U32] = LOOPS_OF(u32, apply_u32, draw_u32),
              [WK_I64] = LOOPS_OF(i64, apply_i64, NULL),
              [WK_U64] = LOOPS_OF(u64, apply_u64, draw_u64)},
};
