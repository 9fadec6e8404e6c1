/* A template: the loops of a wk_indirect_loops. Takes T, T_NAME and BITS, and undefines them.
 *
 * A tile has an even number of rows, and repeats its last line of a if it has fewer. A single row is wider
 * instead, to have enough independent sums. Callers pass constant `rows` and `vectors`. */

#define ROW_VECTORS 8

/* Step p of b starts at steps[p], or without that table, at step p of a panel. */
WK_INLINE void TYPED(indirect_tile)(int rows, int vectors, const T *const *lines, const T *b,
                                    const int64_t *steps, const wk_piece *piece, T *sums, bool adds) {
    const T *a[WK_TILE_ROWS];
    UNROLLED
    for (int i = 0; i < rows; i++) a[i] = lines[i];
    V tile[WK_TILE_ROWS][ROW_VECTORS] = {0};
    for (int64_t p = 0, depth = piece->depth; p < depth; p++) {
        const V *step = (const V *)(b + (steps ? steps[p] : p * PANEL_WIDTH));
        V across[ROW_VECTORS];
        UNROLLED
        for (int j = 0; j < vectors; j++) across[j] = step[j];
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int j = 0; j < vectors; j++) tile[i][j] = TYPED(scale_add)(a[i][p], across[j], tile[i][j]);
        }
    }
    int64_t sums_step = piece->sums_step, count = piece->a.count;
    UNROLLED
    for (int i = 0; i < rows; i++, sums += sums_step) {
        if (i == rows - 1 && count < rows) break;
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            if (adds) tile[i][j] += ((V *)sums)[j];
            ((V *)sums)[j] = tile[i][j];
        }
    }
}

/* Tiles of `vectors`, from vector `*done` of the rows on, as long as they fit. */
WK_INLINE void TYPED(indirect_tiles)(int rows, int vectors, const T *const *lines, const int64_t *steps,
                                     const wk_piece *piece, bool adds, int64_t *done) {
    for (; (*done + vectors - 1) * LANES < piece->b.count; *done += vectors) {
        const T *b = (const T *)piece->b.at + *done * LANES * (steps ? 1 : piece->depth);
        TYPED(indirect_tile)(rows, vectors, lines, b, steps, piece, (T *)piece->sums + *done * LANES, adds);
    }
}

WK_INLINE void TYPED(indirect_rows)(int rows, const T *const *lines, const int64_t *steps,
                                    const wk_piece *piece, bool adds) {
    int64_t done = 0;
    if (rows == 1) TYPED(indirect_tiles)(rows, ROW_VECTORS, lines, steps, piece, adds, &done);
    if (rows == 1 || TILE_VECTORS == 4) {
        TYPED(indirect_tiles)(rows, 4, lines, steps, piece, adds, &done);
        TYPED(indirect_tiles)(rows, 3, lines, steps, piece, adds, &done);
    }
    TYPED(indirect_tiles)(rows, 2, lines, steps, piece, adds, &done);
    TYPED(indirect_tiles)(rows, 1, lines, steps, piece, adds, &done);
}

/* Line i of a starts at starts[i], or without that table, after i line steps. */
WK_INLINE void TYPED(indirect_product)(const wk_piece *whole, const int64_t *starts, const int64_t *steps,
                                       bool adds) {
    wk_piece strip = *whole;
    for (int64_t row = 0; row < whole->a.count; row += WK_TILE_ROWS) {
        strip.a.count = wk_lesser(whole->a.count - row, WK_TILE_ROWS);
        strip.sums = (char *)((T *)whole->sums + row * whole->sums_step);
        const T *lines[WK_TILE_ROWS];
        for (int i = 0; i < WK_TILE_ROWS; i++) {
            int64_t line = row + wk_lesser(i, strip.a.count - 1);
            lines[i] = (const T *)whole->a.at + (starts ? starts[line] : line * whole->a.line_step);
        }
        if (strip.a.count > 4) TYPED(indirect_rows)(WK_TILE_ROWS, lines, steps, &strip, adds);
        else if (strip.a.count > 2) TYPED(indirect_rows)(4, lines, steps, &strip, adds);
        else if (strip.a.count == 2 || !steps) TYPED(indirect_rows)(2, lines, steps, &strip, adds);
        else TYPED(indirect_rows)(1, lines, steps, &strip, adds);
    }
}

static __attribute__((nonnull)) void TYPED(with_steps_at)(const wk_piece *piece, const int64_t *offsets,
                                                          bool adds) {
    TYPED(indirect_product)(piece, NULL, offsets, adds);
}

static __attribute__((nonnull)) void TYPED(with_lines_at)(const wk_piece *piece, const int64_t *offsets) {
    TYPED(indirect_product)(piece, offsets, NULL, true);
}

static const wk_indirect_loops TYPED(indirect) = {TYPED(with_steps_at), TYPED(with_lines_at)};

#undef ROW_VECTORS
#undef T
#undef T_NAME
#undef BITS
