/* A template: the loops of a wk_indirect_loops. Takes T, T_NAME and BITS, and undefines them.
 *
 * A tile has an even number of rows, and repeats its last line of a if it has fewer. A single row is wider
 * instead, to have enough independent sums. Callers pass constant `rows`, `vectors` and `by_table`. */

#define ROW_VECTORS 8
#define TILE TYPED(indirect_tile)

typedef struct {
    const T *a[WK_TILE_ROWS], *b;
    const int64_t *steps; /* where b's start, `by_table`; otherwise b is a panel */
    int64_t depth, rows, sums_step;
    T *sums;
    bool adds;
} TILE;

WK_INLINE void TYPED(indirect_step)(int rows, int vectors, bool by_table, V sums[][ROW_VECTORS],
                                    const TILE *tile, int64_t p) {
    const T *b = tile->b + (by_table ? tile->steps[p] : p * PANEL_WIDTH);
    if (by_table) __asm__("" : "+r"(b)); /* or GCC keeps a register for each vector's place */
    V across[ROW_VECTORS];
    UNROLLED
    for (int j = 0; j < vectors; j++) across[j] = ((const V *)b)[j];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        T factor = tile->a[i][p];
        UNROLLED
        for (int j = 0; j < vectors; j++) sums[i][j] = TYPED(scale_add)(factor, across[j], sums[i][j]);
    }
}

WK_INLINE void TYPED(sum_tile)(int rows, int vectors, int unrolled, bool by_table, const TILE *tile) {
    V sums[WK_TILE_ROWS][ROW_VECTORS] = {0};
    int64_t p = 0;
    for (; unrolled > 1 && p + unrolled <= tile->depth; p += unrolled) {
        UNROLLED
        for (int i = 0; i < unrolled; i++) TYPED(indirect_step)(rows, vectors, by_table, sums, tile, p + i);
    }
    for (; p < tile->depth; p++) TYPED(indirect_step)(rows, vectors, by_table, sums, tile, p);

    const TILE to = *tile;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        if (i == rows - 1 && to.rows < rows) break;
        V *row = (V *)(to.sums + i * to.sums_step);
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            if (to.adds) sums[i][j] += row[j];
            row[j] = sums[i][j];
        }
    }
}

WK_INLINE void TYPED(tile_of_vectors)(int rows, int64_t vectors, bool by_table, const TILE *tile) {
    int widest = rows == 1 ? ROW_VECTORS : TILE_VECTORS;
    if (vectors == 1) TYPED(sum_tile)(rows, 1, 1, by_table, tile);
    else if (vectors == 2 || widest == 2) TYPED(sum_tile)(rows, 2, 1, by_table, tile);
    else if (vectors == 3) TYPED(sum_tile)(rows, 3, 1, by_table, tile);
    else if (vectors == 4 || widest == 4) TYPED(sum_tile)(rows, 4, 1, by_table, tile);
    else TYPED(sum_tile)(rows, ROW_VECTORS, 1, by_table, tile);
}

WK_INLINE void TYPED(tile_of_size)(int64_t vectors, bool by_table, const TILE *tile) {
    if (tile->rows > 4) TYPED(tile_of_vectors)(WK_TILE_ROWS, vectors, by_table, tile);
    else if (tile->rows > 2) TYPED(tile_of_vectors)(4, vectors, by_table, tile);
    else if (tile->rows == 2 || !by_table) TYPED(tile_of_vectors)(2, vectors, by_table, tile);
    else TYPED(tile_of_vectors)(1, vectors, by_table, tile);
}

/* These three are not inlined, so that their loops have all the registers. */
static __attribute__((noinline)) void TYPED(full_tile_by_table)(const TILE *tile) {
    TYPED(sum_tile)(WK_TILE_ROWS, TILE_VECTORS, TILE_UNROLLING, true, tile);
}

static __attribute__((noinline)) void TYPED(full_tile_of_panel)(const TILE *tile) {
    TYPED(sum_tile)(WK_TILE_ROWS, TILE_VECTORS, TILE_UNROLLING, false, tile);
}

static __attribute__((noinline)) void TYPED(partial_tile)(const TILE *tile, int64_t vectors) {
    if (tile->steps) TYPED(tile_of_size)(vectors, true, tile);
    else TYPED(tile_of_size)(vectors, false, tile);
}

WK_INLINE void TYPED(sum_strip)(TILE *tile, int64_t columns) {
    for (int64_t left = wk_ceil_div(columns, LANES), vectors; left > 0; left -= vectors) {
        if (tile->rows == 1 && tile->steps) vectors = left >= ROW_VECTORS ? ROW_VECTORS : wk_lesser(left, 4);
        else vectors = wk_lesser(left, TILE_VECTORS);
        if (tile->rows < WK_TILE_ROWS || vectors < TILE_VECTORS) TYPED(partial_tile)(tile, vectors);
        else if (tile->steps) TYPED(full_tile_by_table)(tile);
        else TYPED(full_tile_of_panel)(tile);
        tile->b += vectors * LANES * (tile->steps ? 1 : tile->depth);
        tile->sums += vectors * LANES;
    }
}

/* Line i of a starts at starts[i], or without that table, after i line steps. */
WK_INLINE void TYPED(indirect_product)(const wk_piece *piece, const int64_t *starts, const int64_t *steps,
                                       bool adds) {
    TILE tile = {.steps = steps, .depth = piece->depth, .sums_step = piece->sums_step, .adds = adds};
    for (int64_t row = 0; row < piece->a.count; row += WK_TILE_ROWS) {
        tile.rows = wk_lesser(piece->a.count - row, WK_TILE_ROWS);
        tile.b = (const T *)piece->b.at;
        tile.sums = (T *)piece->sums + row * piece->sums_step;
        for (int i = 0; i < WK_TILE_ROWS; i++) {
            int64_t line = row + wk_lesser(i, tile.rows - 1);
            tile.a[i] = (const T *)piece->a.at + (starts ? starts[line] : line * piece->a.line_step);
            /* Evenly spaced lines are short and far apart: the hardware does not see the next ones coming. */
            if (!starts && row + WK_TILE_ROWS + i < piece->a.count)
                prefetch(tile.a[i] + WK_TILE_ROWS * piece->a.line_step, piece->depth * (int64_t)sizeof(T));
        }
        TYPED(sum_strip)(&tile, piece->b.count);
    }
}

static void TYPED(with_steps_at)(const wk_piece *piece, const int64_t *offsets, bool adds) {
    TYPED(indirect_product)(piece, NULL, offsets, adds);
}

static void TYPED(with_lines_at)(const wk_piece *piece, const int64_t *offsets) {
    TYPED(indirect_product)(piece, offsets, NULL, true);
}

static const wk_indirect_loops TYPED(indirect) = {TYPED(with_steps_at), TYPED(with_lines_at)};

#undef ROW_VECTORS
#undef TILE
#undef T
#undef T_NAME
#undef BITS
