/* Matmul's inner loops, for each dtype. Signed ints use the unsigned loops: the bits are the same. */
#include "backends/cpu/matmul.h"

#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/widening.h"

#define TILE_VECTORS WK_TILE_VECTORS
#define IS_FLOAT ((T)0.5 != 0)
#define TILE_UNROLLING (WK_HAS_FMA && IS_FLOAT ? 8 / TILE_VECTORS : 1)

/* The templates take T, the type of sums, which has BITS bits, and S, the stored type. These append each
 * one's name. */
#define TYPED(name) WK_PASTE(name##_, T_NAME)
#define STORED(name) WK_PASTE(name##_, S_NAME)
#define V TYPED(vector)
#define QUAD TYPED(quad)
#define PANEL_WIDTH ((int64_t)TILE_VECTORS * LANES)

#if defined(__AVX512F__)
#define HAS_MASKS true
#else
#define HAS_MASKS false
#endif

enum {
    SHORT_BYTES = 256,             /* of a row that ends before the hardware has found its stream */
    ROWS_AHEAD = 6 * WK_TILE_ROWS, /* that a narrow product prefetches: its tiles are over in no time */
};

typedef struct {
    int64_t row;  /* from one row of a to the next */
    int64_t a, b; /* along the depth */
} tile_steps;

typedef WK_VECTOR(float) vector_f32;
typedef WK_VECTOR(double) vector_f64;
typedef WK_VECTOR(uint32_t) vector_u32;
typedef WK_VECTOR(uint64_t) vector_u64;
typedef uint64_t half_quads __attribute__((vector_size(WK_VECTOR_BYTES / 2)));

/* sum += a * b. Given intrinsics, GCC spills a tile's sums: on x86 it picks forms that overwrite a factor,
 * and on Arm it moves loads too far ahead, which `volatile` stops. */
#define UNFUSED(sum, a, b) ((sum) += (a) * (b))
#if defined(__AVX2__)
#define FUSED_F32(sum, a, b) __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define FUSED_F64(sum, a, b) __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(__aarch64__)
#define FUSED_F32(sum, a, b) __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b))
#define FUSED_F64(sum, a, b) __asm__ volatile("fmla %0.2d, %1.2d, %2.2d" : "+w"(sum) : "w"(a), "w"(b))
#else
#define FUSED_F32 UNFUSED
#define FUSED_F64 UNFUSED
#endif

/* Where there are masks, these touch only a vector's first `words` of 32 bits. */
WK_INLINE vector_u32 load_words(const void *at, int words WK_UNUSED) {
#if defined(__AVX512F__)
    return (vector_u32)_mm512_maskz_loadu_epi32((1U << words) - 1, at);
#else
    return *(const vector_u32 *)at;
#endif
}

WK_INLINE void store_words(void *at, vector_u32 values, int words WK_UNUSED) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(at, (1U << words) - 1, (__m512i)values);
#else
    *(vector_u32 *)at = values;
#endif
}

WK_INLINE void prefetch(const void *at, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += WK_CACHE_LINE) __builtin_prefetch((const char *)at + i);
    __builtin_prefetch((const char *)at + bytes - 1);
}

WK_INLINE void prefetch_short_rows(const char *at, int64_t step) {
    for (int64_t i = 0; step <= SHORT_BYTES && i < WK_TILE_ROWS * step; i += WK_CACHE_LINE)
        __builtin_prefetch(at + ROWS_AHEAD * step + i);
}

/* Fetches the start of a line that is needed soon, into the second cache. The hardware then follows it. */
WK_INLINE void prefetch_line(const wk_lines *lines, int64_t line, int64_t depth, int size) {
    const char *at = wk_lines_part(lines, size, line, 1, 0).at;
    int64_t bytes = wk_larger(wk_lesser(depth * size, SHORT_BYTES), depth * size / 4);
    for (int64_t i = 0; lines->depth_step == 1 && i < bytes; i += WK_CACHE_LINE)
        __builtin_prefetch(at + i, 0, 2);
}

/* How many elements ahead to prefetch, in a stream of runs of `length` that are `step` apart. None
 * if there are no gaps: the hardware then does better alone. */
static int64_t stream_ahead(int64_t length, int64_t step, int64_t size) {
    enum { AHEAD_BYTES = 512 };
    if (step == length) return 0;
    return wk_ceil_div(AHEAD_BYTES, wk_round_up(length * size, WK_CACHE_LINE)) * step;
}

/* For SHUFFLE: every other element, from two vectors of which the second starts at the first one's last. */
#define EVERY_OTHER(lane, lanes) (2 * (lane) + (2 * (lane) >= (lanes)))

/* Where there are masks, lines of 32-bit elements that are shorter than a vector take one step each. */
WK_INLINE bool copy_short_lines(float *to WK_UNUSED, int64_t to_step WK_UNUSED,
                                const wk_lines *lines WK_UNUSED, int64_t depth WK_UNUSED) {
#if defined(__AVX512F__)
    int64_t step = lines->depth_step;
    if (depth < 2 || depth >= WK_LANES(float) || step < 1 || step > 2) return false;
    uint32_t written = (1U << depth) - 1, read = (2U << (depth - 1) * step) - 1;
    __m512i places = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    if (step == 2) places = _mm512_add_epi32(places, places);
    const float *from = (const float *)lines->at;
    for (int64_t left = lines->count; left > 0; left--, to += to_step, from += lines->line_step) {
        __m512 low = _mm512_maskz_loadu_ps(read, from);
        __m512 high = read >> 16 ? _mm512_maskz_loadu_ps(read >> 16, from + 16) : low;
        _mm512_mask_storeu_ps(to, written, _mm512_permutex2var_ps(low, places, high));
    }
    return true;
#else
    return false;
#endif
}

static wk_grid transposed(wk_grid grid) { return (wk_grid){grid.at, grid.column_step, grid.row_step}; }

#define T uint32_t
#define T_NAME u32
#define BITS 32
#define MULTIPLY_ADD UNFUSED
#include "backends/cpu/simd/matmul_sums.h"

#define T uint64_t
#define T_NAME u64
#define BITS 64
#define MULTIPLY_ADD UNFUSED
#include "backends/cpu/simd/matmul_sums.h"

#define T double
#define T_NAME f64
#define BITS 64
#define MULTIPLY_ADD FUSED_F64
#include "backends/cpu/simd/matmul_sums.h"

#define T float
#define T_NAME f32
#define BITS 32
#define MULTIPLY_ADD FUSED_F32
#include "backends/cpu/simd/matmul_sums.h"

#define T float
#define T_NAME f32
#define BITS 32
#define HALF f16
#include "backends/cpu/simd/matmul_stored.h"

#define T float
#define T_NAME f32
#define BITS 32
#define HALF bf16
#include "backends/cpu/simd/matmul_stored.h"

#define T float
#define T_NAME f32
#define BITS 32
#include "backends/cpu/simd/matmul_indirect.h"

#define T double
#define T_NAME f64
#define BITS 64
#include "backends/cpu/simd/matmul_indirect.h"

const wk_matmul_table WK_FOR_THIS_ISA(wk_matmul) = {
    .of =
        {
            [WK_I32] = &loops_u32,
            [WK_I64] = &loops_u64,
            [WK_U32] = &loops_u32,
            [WK_U64] = &loops_u64,
            [WK_F16] = &loops_f16,
            [WK_BF16] = &loops_bf16,
            [WK_F32] = &loops_f32,
            [WK_F64] = &loops_f64,
        },
    .indirect = {[WK_F32] = &indirect_f32, [WK_F64] = &indirect_f64},
};
