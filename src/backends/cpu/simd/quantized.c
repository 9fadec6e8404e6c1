/* The inner loops of quantized matmul. */
#include "backends/cpu/quantized.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define BITS 32
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/widening.h"

typedef WK_VECTOR(int32_t) ints;
typedef WK_VECTOR(uint32_t) words;

#define LANE_NUMBER(i, unused) (i)

/* The end of the highest of `rows` rows of `bytes` each. */
static const char *end_of_rows(const void *first, int64_t rows, int64_t step, int64_t bytes) {
    return (const char *)first + wk_larger(0, (rows - 1) * step) + bytes;
}

static const char *end_of_codes(const wk_coded_matrix *weight) {
    return end_of_rows(weight->codes, weight->rows, weight->row_step,
                       wk_code_bytes(weight->type, weight->columns));
}

/* Where `bytes` can be read that start as those at `at` do, though memory may stop at `end`. */
WK_INLINE const void *readable(const char *at, const char *end, int64_t bytes, void *spare) {
    if (__builtin_expect(end - at >= bytes, true)) return at;
    memset(spare, 0, bytes);
    return memcpy(spare, at, end - at);
}

/* ---- Decoding ---- */

/* Repeats the scales at the start of `row` in place, last first, until there are `count`. The first block has
 * lost its first `skipped` places. */
static void repeat_scales(float *row, int64_t blocks, int64_t repeats, int64_t skipped, int64_t count) {
    for (int64_t block = blocks - 1, end = count; block >= 0; block--) {
        int64_t first = wk_larger(block * repeats - skipped, 0);
        float scale = row[block];
        for (; end - LANES >= first; end -= LANES) *(floats *)(row + end - LANES) = scale - (floats){0};
        for (; end > first; end--) row[end - 1] = scale;
    }
}

static void spread_scales(float *to, int64_t to_step, const wk_coded_matrix *weight, wk_rectangle part,
                          int run) {
    const wk_matmul_loops *loops = WK_LOOPS(wk_matmul)->of[weight->scale_dtype];
    int64_t count = wk_ceil_div(part.columns, run), repeats = weight->block_columns / run;
    int64_t skipped = part.column / run % repeats, blocks = wk_ceil_div(skipped + count, repeats);
    wk_lines stored = {wk_scale_of(weight, part.row, part.column), 1, weight->scale_row_step,
                       weight->scale_column_step};
    for (int64_t i = 0, in_block = part.row % weight->block_rows; i < part.rows; i++, to += to_step) {
        if (i > 0 && in_block > 0) {
            memcpy(to, to - to_step, count * sizeof *to);
        } else {
            loops->widen(to, 0, &stored, blocks);
            if (repeats > 1) repeat_scales(to, blocks, repeats, skipped, count);
        }
        if (++in_block < weight->block_rows) continue;
        in_block = 0;
        stored.at += stored.line_step * loops->size;
    }
}

#define WORD_OF_CODE(i, bits) ((i) * (bits) / 32)
#define SHIFT_OF_CODE(i, bits) ((i) * (bits) % 32)

/* A vector's worth of codes, each in the lowest bits of a lane. It reads a whole vector of bytes. */
WK_INLINE words spread_codes(const uint8_t *codes, int bits) {
    words packed;
    memcpy(&packed, codes, sizeof packed);
    packed = bits == 8   ? SHUFFLE(packed, packed, WORD_OF_CODE, 8)
             : bits == 4 ? SHUFFLE(packed, packed, WORD_OF_CODE, 4)
                         : SHUFFLE(packed, packed, WORD_OF_CODE, 2);
    return packed >> (words){EACH_LANE(SHIFT_OF_CODE, bits)};
}

/* There is a scale for each `run` codes. That and `type` are constants, so the loop vectorizes. */
WK_INLINE void decode_as(wk_code_type type, int run, float *to, const uint8_t *codes, const float *scales,
                         int64_t count) {
    int bits = wk_code_bits(type);
    for (int64_t i = 0; i < count; i += LANES, codes += LANES * bits / 8) {
        uint32_t spread[LANES];
        float values[LANES];
        *(words *)spread = spread_codes(codes, bits);
#pragma omp simd
        for (int j = 0; j < LANES; j++) values[j] = wk_code_value(type, spread[j]);
        if (run == 1) *(floats *)(to + i) = *(floats *)values * *(const floats *)(scales + i);
        else *(floats *)(to + i) = *(floats *)values * scales[(uint64_t)i / run];
    }
}

WK_INLINE void decode_row(wk_code_type type, int run, float *to, const uint8_t *codes, const float *scales,
                          int64_t count) {
    switch (type) {
    case WK_CODE_I8: decode_as(WK_CODE_I8, run, to, codes, scales, count); break;
    case WK_CODE_I4: decode_as(WK_CODE_I4, run, to, codes, scales, count); break;
    case WK_CODE_I2: decode_as(WK_CODE_I2, run, to, codes, scales, count); break;
    case WK_CODE_E4M3: decode_as(WK_CODE_E4M3, run, to, codes, scales, count); break;
    case WK_CODE_E5M2: decode_as(WK_CODE_E5M2, run, to, codes, scales, count); break;
    case WK_CODE_E2M1: decode_as(WK_CODE_E2M1, run, to, codes, scales, count); break;
    }
}

/* Scales that change within a run are spread over the panel itself, and multiplied there. */
static void decode(float *panel, const wk_coded_matrix *weight, wk_rectangle part) {
    enum { RUN = 32, RUNS = WK_DECODED_LENGTH / RUN, ROWS_AHEAD = 8 };
    bool has_runs = weight->block_columns % RUN == 0;
    float scales[WK_DECODED_ROWS][RUNS];
    if (has_runs) spread_scales(*scales, RUNS, weight, part, RUN);
    else spread_scales(panel, WK_DECODED_LENGTH, weight, part, 1);

    int64_t bytes = wk_code_bytes(weight->type, part.columns);
    const char *row =
        (const char *)weight->codes + part.row * weight->row_step + wk_code_bytes(weight->type, part.column);
    const char *end = end_of_codes(weight);
    for (int64_t i = 0; i < part.rows; i++, row += weight->row_step, panel += WK_DECODED_LENGTH) {
        uint8_t spare[WK_DECODED_LENGTH + WK_VECTOR_BYTES];
        const uint8_t *codes = readable(row, end, bytes + WK_VECTOR_BYTES, spare);
        for (int64_t at = 0; at < bytes; at += WK_CACHE_LINE)
            __builtin_prefetch(row + ROWS_AHEAD * weight->row_step + at);
        if (has_runs) decode_row(weight->type, RUN, panel, codes, scales[i], part.columns);
        else decode_row(weight->type, 1, panel, codes, panel, part.columns);
    }
}

/* ---- What the loops over rounded blocks share ----
 *
 * A cell is 16 bytes of codes, and a quad is four codes in the four bytes of a lane. A panel's cells are
 * transposed so that each has a lane to itself: its dot product then needs no sum across lanes. */

enum {
    CELL = 16,
    BLOCK_QUADS = WK_ROUNDED_BLOCK / 4,
    TILE_VECTORS = WK_VECTOR_REGISTERS == 32 ? 3 : 2,
    PANEL_WIDTH = TILE_VECTORS * LANES,
    PANEL_BLOCKS = PANEL_WIDTH > 16 ? 16 : 32, /* a panel fills about half of the first cache */
    LINE_VECTORS = WK_CACHE_LINE / WK_VECTOR_BYTES,
    CODES_AHEAD = 512,
    SCALES_AHEAD = 128,
};

/* A row of the weight, how far on the next stream's is, and where the weight's memory ends. */
typedef struct {
    const char *codes, *codes_end, *scales, *scales_end;
    int64_t codes_step, codes_apart, scales_step, scales_apart;
    wk_dtype scale_dtype;
    int64_t scale_size, blocks, vectors;
    ints in_last_group; /* a mask of its scales */
} row_reader;

WK_INLINE row_reader moved(row_reader row, int64_t rows) {
    row.codes += rows * row.codes_step;
    row.scales += rows * row.scales_step;
    return row;
}

WK_INLINE row_reader reader_of(const wk_coded_matrix *weight, wk_dtype scale_dtype, int block_bytes,
                               wk_streams rows) {
    int64_t blocks = wk_ceil_div(weight->columns, WK_ROUNDED_BLOCK), size = wk_dtypes[scale_dtype].size;
    int64_t scales_step = weight->scale_row_step * size;
    row_reader first = {.codes = (const char *)weight->codes,
                        .codes_end = end_of_codes(weight),
                        .scales = weight->scales,
                        .scales_end = end_of_rows(weight->scales, weight->rows, scales_step, blocks * size),
                        .codes_step = weight->row_step,
                        .codes_apart = rows.apart * weight->row_step,
                        .scales_step = scales_step,
                        .scales_apart = rows.apart * scales_step,
                        .scale_dtype = scale_dtype,
                        .scale_size = size,
                        .blocks = blocks,
                        .vectors = wk_ceil_div(blocks * block_bytes, WK_CACHE_LINE) * LINE_VECTORS,
                        .in_last_group =
                            (ints){EACH_LANE(LANE_NUMBER, _)} <= (int32_t)((blocks - 1) % LANES)};
    return moved(first, rows.first);
}

WK_INLINE bool is_near_end(row_reader row) {
    return row.codes_end - row.codes < row.vectors * WK_VECTOR_BYTES ||
           row.scales_end - row.scales < (row.blocks + LANES) * row.scale_size;
}

/* One block of each of a panel's rows. */
typedef struct {
    ints quads[BLOCK_QUADS][TILE_VECTORS];
    floats scales[TILE_VECTORS];
} panel_block;

#define EACH_IN_TILE(row, vector)                                                                            \
    UNROLLED for (int row = 0; row < WK_ROUNDED_ROWS; row++)                                                 \
        UNROLLED for (int vector = 0; vector < TILE_VECTORS; vector++)

/* The shuffles of a 4 by 4 transposition within each cell. */
#define PAIR_WORDS(i, half) ((i) / 4 * 4 + (half)*2 + (i) % 4 / 2 + (i) % 2 * LANES)
#define PAIR_HALVES(i, half) ((i) / 4 * 4 + (half)*2 + (i) % 2 + (i) % 4 / 2 * LANES)

/* Afterwards, lane 4c + v of vector w holds what was word w of cell c of vector v. */
WK_INLINE void transpose_cells(ints v[4]) {
    ints low01 = SHUFFLE(v[0], v[1], PAIR_WORDS, 0), high01 = SHUFFLE(v[0], v[1], PAIR_WORDS, 1);
    ints low23 = SHUFFLE(v[2], v[3], PAIR_WORDS, 0), high23 = SHUFFLE(v[2], v[3], PAIR_WORDS, 1);
    v[0] = SHUFFLE(low01, low23, PAIR_HALVES, 0);
    v[1] = SHUFFLE(low01, low23, PAIR_HALVES, 1);
    v[2] = SHUFFLE(high01, high23, PAIR_HALVES, 0);
    v[3] = SHUFFLE(high01, high23, PAIR_HALVES, 1);
}

/* Lane i gets the cell that is i steps on. */
WK_INLINE void load_spaced_cells(ints v[4], const void *first, int64_t step) {
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const char *at = (const char *)first + i * step;
#if WK_VECTOR_BYTES == 64
        __m256i low = _mm256_loadu2_m128i((const void *)(at + 4 * step), (const void *)at);
        __m256i high = _mm256_loadu2_m128i((const void *)(at + 12 * step), (const void *)(at + 8 * step));
        v[i] = (ints)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#elif WK_VECTOR_BYTES == 32
        v[i] = (ints)_mm256_loadu2_m128i((const void *)(at + 4 * step), (const void *)at);
#else
        v[i] = *(const ints *)at;
#endif
    }
    transpose_cells(v);
}

WK_INLINE floats load_scales(const void *at, wk_dtype dtype) {
    if (dtype == WK_F32) return *(const floats *)at;
    return dtype == WK_BF16 ? f32s_of_bf16(*(const halves *)at) : f32s_of_f16(*(const halves *)at);
}

/* sums + products * scales */
WK_INLINE floats add_scaled(floats sums, ints products, floats scales) {
    floats converted = __builtin_convertvector(products, floats);
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(converted, scales, sums);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(converted, scales, sums);
#elif defined(__aarch64__)
    return vfmaq_f32(sums, converted, scales);
#else
    return sums + converted * scales;
#endif
}

#define ACROSS(i, distance) ((i) ^ (distance) % LANES)

/* to[i] = the sum of the lanes of vectors[i] */
WK_INLINE void sum_four_vectors(float to[4], const floats vectors[4]) {
    ints v[] = {(ints)vectors[0], (ints)vectors[1], (ints)vectors[2], (ints)vectors[3]};
    transpose_cells(v);
    floats sums = ((floats)v[0] + (floats)v[1]) + ((floats)v[2] + (floats)v[3]);
    if (LANES > 8) sums += SHUFFLE(sums, sums, ACROSS, 8);
    if (LANES > 4) sums += SHUFFLE(sums, sums, ACROSS, 4);
    memcpy(to, &sums, 4 * sizeof *to);
}

static inline ints larger(ints a, ints b) { return (a & (a > b)) | (b & ~(a > b)); }
static inline ints plus(ints a, ints b) { return a + b; }

/* Combines the bits that `mask` keeps of a block's 32-bit elements. */
WK_INLINE int32_t reduce_block(const void *block, int32_t mask, ints (*combine)(ints, ints)) {
    const ints *vectors = block;
    ints v = vectors[0] & mask;
    UNROLLED
    for (int i = 1; i < WK_ROUNDED_BLOCK / LANES; i++) v = combine(v, vectors[i] & mask);
    if (LANES > 8) v = combine(v, SHUFFLE(v, v, ACROSS, 8));
    if (LANES > 4) v = combine(v, SHUFFLE(v, v, ACROSS, 4));
    v = combine(v, SHUFFLE(v, v, ACROSS, 2));
    return combine(v, SHUFFLE(v, v, ACROSS, 1))[0];
}

#define TYPED(name) WK_PASTE(name##_, NAME)

#define NAME q8
#define CODE_BITS 8
#include "backends/cpu/simd/quantized_typed.h"

#define NAME q4
#define CODE_BITS 4
#include "backends/cpu/simd/quantized_typed.h"

#if defined(__aarch64__)
#define WITH_SDOT

#define NAME q8_sdot
#define CODE_BITS 8
#include "backends/cpu/simd/quantized_typed.h"

#define NAME q4_sdot
#define CODE_BITS 4
#include "backends/cpu/simd/quantized_typed.h"
#endif

static const wk_rounded_loops *rounded(int bits) {
#if defined(__AVX512F__)
    if (!__builtin_cpu_supports("avx512vnni")) return wk_quantized_avx2.rounded(bits);
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return bits == 8 ? &loops_q8_sdot : &loops_q4_sdot;
#endif
    return bits == 8 ? &loops_q8 : &loops_q4;
}

const wk_quantized_loops WK_FOR_THIS_ISA(wk_quantized) = {spread_scales, decode, rounded};
