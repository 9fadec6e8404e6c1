/* A template: matmul's loops that see only T, the type of sums, and then those for T as a stored type.
 * Takes T, T_NAME, BITS and MULTIPLY_ADD, and undefines them. */

typedef T QUAD __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T)), may_alias));

/* Subtracting zero, unlike adding it, changes no value, so only the broadcast is left. */
WK_INLINE V TYPED(splat)(T value) { return value - (V){0}; }

WK_INLINE V TYPED(multiply_add)(V a, V b, V sum) {
    MULTIPLY_ADD(sum, a, b);
    return sum;
}

/* NEON multiplies by a lane directly; a broadcast would take the place of a multiplication. */
WK_INLINE V TYPED(scale_add)(T a, V b, V sum) {
#if defined(__aarch64__)
    if (IS_FLOAT && LANES == 4) __asm__ volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum) : "w"(b), "w"(a));
    if (IS_FLOAT && LANES == 2) __asm__ volatile("fmla %0.2d, %1.2d, %2.d[0]" : "+w"(sum) : "w"(b), "w"(a));
    if (IS_FLOAT) return sum;
#endif
    return TYPED(multiply_add)(TYPED(splat)(a), b, sum);
}

WK_INLINE void TYPED(transpose)(QUAD *q) {
    QUAD low01 = __builtin_shufflevector(q[0], q[1], 0, 4, 1, 5);
    QUAD high01 = __builtin_shufflevector(q[0], q[1], 2, 6, 3, 7);
    QUAD low23 = __builtin_shufflevector(q[2], q[3], 0, 4, 1, 5);
    QUAD high23 = __builtin_shufflevector(q[2], q[3], 2, 6, 3, 7);
    q[0] = __builtin_shufflevector(low01, low23, 0, 1, 4, 5);
    q[1] = __builtin_shufflevector(low01, low23, 2, 3, 6, 7);
    q[2] = __builtin_shufflevector(high01, high23, 0, 1, 4, 5);
    q[3] = __builtin_shufflevector(high01, high23, 2, 3, 6, 7);
}

/* Adds the lanes of each of four vectors to a lane of `totals`. */
WK_INLINE void TYPED(add_lanes)(QUAD *totals, const V *vectors) {
    QUAD q[4];
    UNROLLED
    for (int i = 0; i < 4; i++) {
        union {
            V vector;
            QUAD quads[(LANES + 3) / 4];
        } parts = {.quads = {{0}}};
        parts.vector = vectors[i];
        q[i] = parts.quads[0];
        UNROLLED
        for (int part = 1; part < LANES / 4; part++) q[i] += parts.quads[part];
    }
    TYPED(transpose)(q);
    *totals += (q[0] + q[1]) + (q[2] + q[3]);
}

static void TYPED(add)(void *to, const void *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) ((T *)to)[i] += ((const T *)from)[i];
}

/* ---- Tiles. Callers pass constant `rows` and `vectors`, so a tile lives in registers. ---- */

WK_INLINE void TYPED(tile_step)(int rows, int vectors, V tile[][TILE_VECTORS], const T *a, int64_t row_step,
                                const T *b) {
    V across[TILE_VECTORS];
    UNROLLED
    for (int j = 0; j < vectors; j++) across[j] = ((const V *)b)[j];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        T factor = a[i * row_step];
        UNROLLED
        for (int j = 0; j < vectors; j++) tile[i][j] = TYPED(scale_add)(factor, across[j], tile[i][j]);
    }
}

WK_INLINE void TYPED(tile)(int rows, int vectors, int unrolled, tile_steps steps, const wk_piece *piece,
                           bool adds) {
    const T *a = (const T *)piece->a.at, *b = (const T *)piece->b.at;
    V tile[WK_TILE_ROWS][TILE_VECTORS] = {0};
    int64_t left = piece->depth;
    for (; unrolled > 1 && left >= unrolled; left -= unrolled) {
        UNROLLED
        for (int i = 0; i < unrolled; i++, a += steps.a, b += steps.b)
            TYPED(tile_step)(rows, vectors, tile, a, steps.row, b);
    }
    for (; left > 0; left--, a += steps.a, b += steps.b)
        TYPED(tile_step)(rows, vectors, tile, a, steps.row, b);

    T *sums = (T *)piece->sums;
    int64_t sums_step = piece->sums_step;
    UNROLLED
    for (int i = 0; i < rows; i++, sums += sums_step) {
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            if (adds) tile[i][j] += ((V *)sums)[j];
            ((V *)sums)[j] = tile[i][j];
        }
    }
}

WK_INLINE void TYPED(tile_of_rows)(int rows, const wk_piece *piece, bool adds) {
    tile_steps steps = {piece->a.line_step, piece->a.depth_step, piece->b.depth_step};
    int64_t vectors = wk_ceil_div(piece->b.count, LANES);
    if (vectors == 1) TYPED(tile)(rows, 1, 1, steps, piece, adds);
    else if (vectors == TILE_VECTORS) TYPED(tile)(rows, TILE_VECTORS, 1, steps, piece, adds);
    else if (TILE_VECTORS == 4 && vectors == 2) TYPED(tile)(rows, 2, 1, steps, piece, adds);
    else if (TILE_VECTORS == 4) TYPED(tile)(rows, 3, 1, steps, piece, adds);
}

/* Nearly all of a large product is full tiles with one of these two layouts, whose steps are constants. */
static __attribute__((noinline)) void TYPED(row_major_tile)(const wk_piece *piece, bool adds) {
    tile_steps steps = {piece->a.line_step, 1, PANEL_WIDTH};
    TYPED(tile)(WK_TILE_ROWS, TILE_VECTORS, TILE_UNROLLING, steps, piece, adds);
}

static __attribute__((noinline)) void TYPED(packed_tile)(const wk_piece *piece, bool adds) {
    tile_steps steps = {1, WK_TILE_ROWS, PANEL_WIDTH};
    TYPED(tile)(WK_TILE_ROWS, TILE_VECTORS, TILE_UNROLLING, steps, piece, adds);
}

/* Writes whole vectors. It is not inlined, so that its loops have all the registers. */
static __attribute__((noinline)) void TYPED(any_tile)(const wk_piece *piece, bool adds) {
    switch (piece->a.count) {
    case 1: TYPED(tile_of_rows)(1, piece, adds); break;
    case 2: TYPED(tile_of_rows)(2, piece, adds); break;
    case 3: TYPED(tile_of_rows)(3, piece, adds); break;
    case 4: TYPED(tile_of_rows)(4, piece, adds); break;
    case 5: TYPED(tile_of_rows)(5, piece, adds); break;
    default: TYPED(tile_of_rows)(WK_TILE_ROWS, piece, adds);
    }
}

WK_INLINE V TYPED(updated)(const T *sums, const T *tile, bool adds) {
    V values = *(const V *)tile;
    if (adds) values += *(const V *)sums;
    return values;
}

/* A tile that ends inside a vector. */
static void TYPED(ragged_tile)(const wk_piece *piece, bool adds) {
    int64_t count = piece->b.count, last = count - LANES;
    T whole[WK_TILE_ROWS][PANEL_WIDTH];
    TYPED(any_tile)(&(wk_piece){piece->a, piece->b, piece->depth, (char *)whole, PANEL_WIDTH}, false);
    for (int64_t i = 0; i < piece->a.count; i++) {
        T *sums = (T *)piece->sums + i * piece->sums_step;
        if (last < 0) {
            for (int64_t j = 0; j < count; j++) sums[j] = adds ? sums[j] + whole[i][j] : whole[i][j];
            continue;
        }
        /* The last vector overlaps the one before it, so it is read first and written last. */
        V end = TYPED(updated)(sums + last, whole[i] + last, adds);
        for (int64_t j = 0; j < last; j += LANES)
            *(V *)(sums + j) = TYPED(updated)(sums + j, whole[i] + j, adds);
        *(V *)(sums + last) = end;
    }
}

static void TYPED(multiply)(const wk_piece *piece, bool adds) {
    void (*full_tile)(const wk_piece *, bool) = TYPED(any_tile);
    if (piece->a.count == WK_TILE_ROWS && piece->b.depth_step == PANEL_WIDTH) {
        if (piece->a.depth_step == 1) full_tile = TYPED(row_major_tile);
        else if (piece->a.depth_step == WK_TILE_ROWS && piece->a.line_step == 1)
            full_tile = TYPED(packed_tile);
    }
    wk_piece tile = *piece;
    for (int64_t left = piece->b.count, index = 0; left > 0; left -= PANEL_WIDTH, index++) {
        if (index < WK_TILE_ROWS) prefetch_line(&piece->a, WK_TILE_ROWS + index, piece->depth, sizeof(T));
        for (int64_t i = 0; i < tile.a.count; i++)
            prefetch((T *)tile.sums + i * tile.sums_step, sizeof(T[PANEL_WIDTH]));
        tile.b.count = wk_lesser(left, PANEL_WIDTH);
        if (left >= PANEL_WIDTH) full_tile(&tile, adds);
        else if (left % LANES == 0) TYPED(any_tile)(&tile, adds);
        else TYPED(ragged_tile)(&tile, adds);
        tile.b.at += tile.b.line_step * (int64_t)sizeof(T);
        tile.sums += sizeof(T[PANEL_WIDTH]);
    }
}

#undef MULTIPLY_ADD
#include "backends/cpu/simd/matmul_stored.h"
