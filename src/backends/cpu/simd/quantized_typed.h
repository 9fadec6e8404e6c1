/* A template: the loops over rounded blocks for one width of codes. Takes NAME and CODE_BITS, and undefines
 * them. */
#include "backends/cpu/simd/quantized_quads.h"

#define BLOCK_CELLS (CODE_BITS / 4)
#define BLOCK_BYTES (BLOCK_CELLS * CELL)
#define CELL_QUADS (BLOCK_QUADS / BLOCK_CELLS)
#define GROUP_BLOCKS (LANES / BLOCK_CELLS)
#define BLOCK_IN_LANE(i, unused) (CELL_IN_LANE(i) / BLOCK_CELLS)

/* ---- Rounding ---- */

static void TYPED(round)(wk_rounded_block *to, int64_t step, const float *from, int64_t count) {
    typedef int8_t cell __attribute__((vector_size(CELL), aligned(1), may_alias));
    for (int64_t block = 0; block < count; block++, to += step, from += WK_ROUNDED_BLOCK) {
        wk_rounding rounding = wk_rounding_for(reduce_block(from, INT32_MAX, larger));
        int32_t codes[WK_ROUNDED_BLOCK];
#pragma omp simd
        for (int i = 0; i < WK_ROUNDED_BLOCK; i++) codes[i] = wk_rounded_code(from[i], rounding);
        __asm__("" : "+m"(codes)); /* or GCC narrows each step of the rounding to bytes */
#pragma omp simd
        for (int i = 0; i < WK_ROUNDED_BLOCK; i++) to->codes[i] = (int8_t)codes[i];
        for (int i = 0; CODE_BITS == 4 && i < WK_ROUNDED_BLOCK; i += CELL) {
            cell *v = (cell *)(to->codes + i);
            *v = __builtin_shufflevector(*v, *v, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
        }
        to->scale = rounding.scale;
        to->seed = -OFFSET * reduce_block(codes, -1, plus);
    }
}

/* ---- A row at a time ---- */

/* What four vectors of the weight's codes are multiplied by, lane for lane. */
typedef struct {
    ints quads[CELL_QUADS], seeds;
    floats scales;
} TYPED(group);

WK_INLINE TARGET ints TYPED(multiply_cells)(const ints cells[4], const ints *quads, ints seeds) {
    ints products = TYPED(begin)(seeds);
    UNROLLED
    for (int q = 0; q < CELL_QUADS; q++)
        products = TYPED(add_products)(products, TYPED(quad)(cells, q), quads[q]);
    return TYPED(total)(products, seeds);
}

/* A cell may be half of a block, so its seed is found anew: it cancels what codes of 0 would give. */
static TARGET void TYPED(arrange)(void *groups, const wk_rounded_block *blocks, int64_t count) {
    static const wk_rounded_block zeros;
    TYPED(group) *group = groups;
    for (int64_t first = 0; first < count; first += GROUP_BLOCKS, group++) {
        for (int lane = 0; lane < LANES; lane++) {
            int64_t index = first + BLOCK_IN_LANE(lane, _);
            const wk_rounded_block *block = index < count ? &blocks[index] : &zeros;
            const int8_t *codes = block->codes + CELL_IN_LANE(lane) % BLOCK_CELLS * CELL;
            UNROLLED
            for (int q = 0; q < CELL_QUADS; q++) memcpy((int32_t *)&group->quads[q] + lane, codes + 4 * q, 4);
            group->scales[lane] = block->scale;
        }
        group->seeds = -TYPED(multiply_cells)((ints[4]){{0}}, group->quads, (ints){0});
    }
}

WK_INLINE TARGET floats TYPED(add_group)(floats sums, const TYPED(group) * group, const void *codes,
                                         floats scales) {
    ints cells[4];
    UNROLLED
    for (int i = 0; i < GROUP_BYTES; i += WK_CACHE_LINE)
        __builtin_prefetch((const char *)codes + AHEAD_BYTES + i);
    load_adjacent_cells(cells, codes);
    return add_scaled(sums, TYPED(multiply_cells)(cells, group->quads, group->seeds),
                      SHUFFLE(scales, scales, BLOCK_IN_LANE, _) * group->scales);
}

/* Groups are read whole, so a row's last one runs on into the next row. The codes there meet zeros, and the
 * scales are cleared, as they may not be finite. */
WK_INLINE TARGET floats TYPED(dot_row)(const TYPED(group) * groups, row_reader row, bool nears_end) {
    ints spare[4];
    floats lanes = {0};
    for (int64_t g = 0; g <= row.last_group; g++) {
        const void *scales =
            nears_end ? readable(row.scales, row.scales_end, LANES * row.scale_size, spare) : row.scales;
        floats scale = load_scales(scales, row.scale_dtype);
        if (g == row.last_group) scale = (floats)((ints)scale & row.in_last_group);
        const void *codes = nears_end ? readable(row.codes, row.codes_end, GROUP_BYTES, spare) : row.codes;
        lanes = TYPED(add_group)(lanes, &groups[g], codes, scale);
        row.codes += GROUP_BYTES;
        row.scales += GROUP_BLOCKS * row.scale_size;
    }
    return lanes;
}

WK_INLINE TARGET void TYPED(dot_with)(wk_dtype dtype, float *sums, const TYPED(group) * groups,
                                      const wk_coded_matrix *weight, int64_t first, int64_t count) {
    int64_t blocks = wk_ceil_div(weight->columns, WK_ROUNDED_BLOCK), last_group = (blocks - 1) / GROUP_BLOCKS;
    int64_t size = wk_dtypes[dtype].size;
    int64_t code_step = weight->row_step, scale_step = weight->scale_row_step * size;
    row_reader row = {.codes = (const char *)weight->codes + first * code_step,
                      .codes_end = end_of_codes(weight),
                      .scales = (const char *)weight->scales + first * scale_step,
                      .scales_end = end_of_rows(weight->scales, weight->rows, scale_step, blocks * size),
                      .scale_dtype = dtype,
                      .scale_size = size,
                      .last_group = last_group,
                      .in_last_group =
                          (ints){EACH_LANE(LANE_NUMBER, _)} < (int32_t)(blocks - last_group * GROUP_BLOCKS)};
    floats lanes[4] = {{0}};
    for (int64_t i = 0; i < count; i++, row.codes += code_step, row.scales += scale_step) {
        bool nears_end = row.codes_end - row.codes < (last_group + 1) * GROUP_BYTES ||
                         row.scales_end - row.scales < (blocks + LANES) * size;
        lanes[i % 4] = __builtin_expect(nears_end, false) ? TYPED(dot_row)(groups, row, true)
                                                          : TYPED(dot_row)(groups, row, false);
        if (i % 4 == 3 || i == count - 1) sum_four_vectors(sums + i / 4 * 4, lanes);
    }
}

static TARGET void TYPED(dot)(float *sums, const void *groups, const wk_coded_matrix *weight, int64_t first,
                              int64_t count) {
    if (weight->scale_dtype == WK_F32) TYPED(dot_with)(WK_F32, sums, groups, weight, first, count);
    else if (weight->scale_dtype == WK_F16) TYPED(dot_with)(WK_F16, sums, groups, weight, first, count);
    else TYPED(dot_with)(WK_BF16, sums, groups, weight, first, count);
}

/* ---- Tiles of rows ---- */

/* Fills one of the panel's vectors from at most LANES rows. These are copied first, which pads them, and
 * keeps rows that lie a power of two apart from evicting each other. */
static void TYPED(pack_vector)(panel_block *panel, int vector, const wk_coded_matrix *weight,
                               wk_region part) {
    _Alignas(WK_CACHE_LINE) uint8_t codes[LANES][PANEL_BLOCKS * BLOCK_BYTES];
    _Alignas(WK_CACHE_LINE) float scales[LANES][PANEL_BLOCKS];
    int64_t blocks = wk_ceil_div(part.columns, WK_ROUNDED_BLOCK);
    int64_t bytes = wk_code_bytes(weight->type, part.columns);
    const uint8_t *first = weight->codes + wk_code_bytes(weight->type, part.column);
    for (int64_t i = 0; i < LANES; i++) {
        if (i >= part.rows || bytes < (int64_t)sizeof *codes) {
            memset(codes[i], 0, sizeof *codes);
            memset(scales[i], 0, sizeof *scales);
        }
        if (i < part.rows) memcpy(codes[i], first + (part.row + i) * weight->row_step, bytes);
    }
    part.rows = wk_lesser(part.rows, LANES);
    if (part.rows > 0) spread_scales(*scales, PANEL_BLOCKS, weight, part, WK_ROUNDED_BLOCK);

    ints cells[4];
    for (int64_t cell = 0; cell < blocks * BLOCK_CELLS; cell++) {
        load_spaced_cells(cells, *codes + cell * CELL, sizeof *codes);
        UNROLLED
        for (int q = 0; q < CELL_QUADS; q++)
            panel[cell / BLOCK_CELLS].quads[cell % BLOCK_CELLS * CELL_QUADS + q][vector] =
                TYPED(quad)(cells, q);
    }
    for (int64_t block = 0; block < blocks; block += 4) {
        load_spaced_cells(cells, *scales + block, sizeof *scales);
        UNROLLED
        for (int i = 0; i < 4; i++) panel[block + i].scales[vector] = (floats)cells[i];
    }
}

static void TYPED(pack)(void *panel, const wk_coded_matrix *weight, wk_region part) {
    for (int vector = 0; vector < TILE_VECTORS; vector++, part.row += LANES, part.rows -= LANES)
        TYPED(pack_vector)(panel, vector, weight, part);
}

WK_INLINE TARGET void TYPED(multiply_block)(floats sums[WK_ROUNDED_ROWS][TILE_VECTORS],
                                            const wk_rounded_block *a, const panel_block *block) {
    ints products[WK_ROUNDED_ROWS][TILE_VECTORS];
    EACH_IN_TILE(row, v) products[row][v] = TYPED(begin)(a[row].seed + (ints){0});
    UNROLLED
    for (int q = 0; q < BLOCK_QUADS; q++) {
        EACH_IN_TILE(row, v) {
            int32_t quad;
            memcpy(&quad, a[row].codes + 4 * q, sizeof quad);
            products[row][v] = TYPED(add_products)(products[row][v], block->quads[q][v], quad + (ints){0});
        }
    }
    EACH_IN_TILE(row, v) {
        ints total = TYPED(total)(products[row][v], a[row].seed + (ints){0});
        sums[row][v] = add_scaled(sums[row][v], total, block->scales[v] * a[row].scale);
    }
}

static TARGET void TYPED(multiply)(float *to, const wk_rounded_block *a, const void *panel, int64_t blocks) {
    floats sums[WK_ROUNDED_ROWS][TILE_VECTORS];
    EACH_IN_TILE(row, v) sums[row][v] = (floats){0};
    for (int64_t i = 0; i < blocks; i++)
        TYPED(multiply_block)(sums, a + i * WK_ROUNDED_ROWS, (const panel_block *)panel + i);
    EACH_IN_TILE(row, v)((floats *)to)[row * TILE_VECTORS + v] += sums[row][v];
}

static const wk_rounded_loops TYPED(loops) = {
    .round = TYPED(round),
    .group_blocks = GROUP_BLOCKS,
    .group_bytes = sizeof(TYPED(group)),
    .arrange = TYPED(arrange),
    .dot = TYPED(dot),
    .panel_width = PANEL_WIDTH,
    .panel_blocks = PANEL_BLOCKS,
    .panel_bytes = PANEL_BLOCKS * sizeof(panel_block),
    .pack = TYPED(pack),
    .multiply = TYPED(multiply),
};

#undef NAME
#undef CODE_BITS
#undef OFFSET
#undef TARGET
