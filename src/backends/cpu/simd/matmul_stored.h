/* A template: matmul's loops that read or write stored elements, and the table of all loops for one
 * dtype. Takes T, T_NAME, BITS and, if elements are not stored as T, HALF. It undefines them. */

#ifdef HALF
#define S uint16_t
#define S_NAME HALF
#define WIDEN WK_PASTE(wk_f32_of_, HALF)
#define WIDEN_ALL WK_PASTE(f32s_of_, HALF)
#define NARROW WK_PASTE(WK_PASTE(wk_, HALF), _of_f32)
#define LOAD(at) WIDEN_ALL(*(const halves *)(at))
#else
#define S T
#define S_NAME T_NAME
#define WIDEN(element) (element)
#define NARROW(sum) (sum)
#define LOAD(at) (*(const V *)(at))
#endif

#define PER_CACHE_LINE (WK_CACHE_LINE / (int64_t)sizeof(S))

/* ---- Copying operands ---- */

WK_INLINE QUAD STORED(load_quad)(const S *at) {
#ifdef HALF
    uint64_t four;
    memcpy(&four, at, sizeof four);
    V widened = WIDEN_ALL((halves)(half_quads){four});
    return __builtin_shufflevector(widened, widened, 0, 1, 2, 3);
#else
    return *(const QUAD *)at;
#endif
}

WK_INLINE void STORED(widen_line)(T *to, const S *from, int64_t step, int64_t count) {
    int64_t i = 0;
    if (step == 1)
        for (; i + LANES <= count; i += LANES) *(V *)(to + i) = LOAD(from + i);
    for (; i < count; i++) to[i] = WIDEN(from[i * step]);
}

/* Widens a vector or a quad of elements, with a step of 1 or 2. */
WK_INLINE void STORED(widen_chunk)(int width, int step, T *to, const S *from) {
    if (width == LANES && step == 1) *(V *)to = LOAD(from);
    else if (width == LANES) *(V *)to = SHUFFLE(LOAD(from), LOAD(from + LANES - 1), EVERY_OTHER, LANES);
    else if (step == 1) *(QUAD *)to = STORED(load_quad)(from);
    else
        *(QUAD *)to =
            __builtin_shufflevector(STORED(load_quad)(from), STORED(load_quad)(from + 3), 0, 2, 5, 7);
}

/* A line's last chunk overlaps the one before, so that short lines cost no more than their chunks. */
WK_INLINE void STORED(widen_chunks)(int width, int step, T *to, int64_t to_step, wk_lines lines,
                                    int64_t depth) {
    const S *from = (const S *)lines.at;
    for (int64_t left = lines.count, last = depth - width; left > 0;
         left--, to += to_step, from += lines.line_step) {
        for (int64_t p = 0; p < last; p += width) STORED(widen_chunk)(width, step, to + p, from + p * step);
        STORED(widen_chunk)(width, step, to + last, from + last * step);
    }
}

static void STORED(widen)(void *to, int64_t to_step, const wk_lines *from, int64_t depth) {
    wk_lines lines = *from;
    int64_t step = lines.depth_step;
    if (sizeof(S) == 4 && copy_short_lines(to, to_step, &lines, depth)) return;
    if (step == 1 && depth >= LANES) STORED(widen_chunks)(LANES, 1, to, to_step, lines, depth);
    else if (step == 2 && depth >= LANES) STORED(widen_chunks)(LANES, 2, to, to_step, lines, depth);
    else if (step == 1 && depth >= 4) STORED(widen_chunks)(4, 1, to, to_step, lines, depth);
    else if (step == 2 && depth >= 4) STORED(widen_chunks)(4, 2, to, to_step, lines, depth);
    else
        for (int64_t i = 0; i < lines.count; i++)
            STORED(widen_line)((T *)to + i * to_step, (const S *)lines.at + i * lines.line_step, step, depth);
}

/* Lines that lie side by side. All panels fill together, so that memory is read in long runs. */
static void STORED(pack_across)(T *panels, wk_lines from, int64_t depth) {
    int64_t ahead = 8 * stream_ahead(from.count, from.depth_step, sizeof(S));
    for (int64_t p = 0; p < depth; p++) {
        const S *step = (const S *)from.at + p * from.depth_step;
        T *to = panels + p * PANEL_WIDTH;
        int64_t line = 0;
        for (; line + PANEL_WIDTH <= from.count; line += PANEL_WIDTH, to += PANEL_WIDTH * depth) {
            UNROLLED
            for (int j = 0; j < TILE_VECTORS; j++) {
                __builtin_prefetch(step + ahead + line + j * LANES);
                ((V *)to)[j] = LOAD(step + line + j * LANES);
            }
        }
        if (line == from.count) continue;
        ((V *)to)[(from.count - line - 1) / LANES] = (V){0};
        STORED(widen_line)(to, step + line, 1, from.count - line);
    }
}

/* Any other lines, four at a time. The last line is repeated as padding. */
static void STORED(pack_along)(T *panels, wk_lines from, int64_t depth) {
    T widened[4][WK_PANEL_DEPTH];
    for (int64_t line = 0; line < wk_round_up(from.count, LANES); line += 4) {
        const T *lines[4];
        UNROLLED
        for (int i = 0; i < 4; i++) {
            const S *stored = (const S *)from.at + wk_lesser(line + i, from.count - 1) * from.line_step;
            bool usable = sizeof(S) == sizeof(T) && from.depth_step == 1;
            if (!usable) STORED(widen_line)(widened[i], stored, from.depth_step, depth);
            lines[i] = usable ? (const T *)stored : widened[i];
        }
        T *to = panels + line / PANEL_WIDTH * PANEL_WIDTH * depth + line % PANEL_WIDTH;
        const S *next = (const S *)from.at + (line + 4) * from.line_step;
        int64_t p = 0;
        for (; p + 4 <= depth; p += 4) {
            __builtin_prefetch(next + p / 4 % 4 * from.line_step + p);
            QUAD q[4];
            UNROLLED
            for (int i = 0; i < 4; i++) q[i] = *(const QUAD *)(lines[i] + p);
            TYPED(transpose)(q);
            UNROLLED
            for (int i = 0; i < 4; i++) *(QUAD *)(to + (p + i) * PANEL_WIDTH) = q[i];
        }
        for (; p < depth; p++)
            *(QUAD *)(to + p * PANEL_WIDTH) = (QUAD){lines[0][p], lines[1][p], lines[2][p], lines[3][p]};
    }
}

static void STORED(pack_panels)(void *to, const wk_lines *from, int64_t depth) {
    if (from->line_step == 1) STORED(pack_across)(to, *from, depth);
    else STORED(pack_along)(to, *from, depth);
}

static void STORED(pack_strips)(void *strips, const wk_lines *lines, int64_t depth) {
    enum { AHEAD = 16 };
    const wk_lines from = *lines;
    for (int64_t p = 0; p < depth; p++) {
        const S *step = (const S *)from.at + p * from.depth_step;
        T *to = (T *)strips + p * WK_TILE_ROWS;
        int64_t line = 0;
        prefetch(step + AHEAD * from.depth_step, from.count * (int64_t)sizeof(S));
        /* Two quads that overlap make a step of a strip. */
        for (; from.line_step == 1 && line + WK_TILE_ROWS <= from.count;
             line += WK_TILE_ROWS, to += WK_TILE_ROWS * depth) {
            *(QUAD *)to = STORED(load_quad)(step + line);
            *(QUAD *)(to + WK_TILE_ROWS - 4) = STORED(load_quad)(step + line + WK_TILE_ROWS - 4);
        }
        for (; line < from.count; line += WK_TILE_ROWS, to += WK_TILE_ROWS * depth)
            for (int64_t i = 0; i < wk_lesser(from.count - line, WK_TILE_ROWS); i++)
                to[i] = WIDEN(step[(line + i) * from.line_step]);
    }
}

/* ---- Thin products. They read b as four streams, each through a quarter of it: memory delivers
 * that faster than it does one. Callers pass constant `rows` and `streams`. ---- */

/* One or two rows with four lines of b, `apart` from each other. The first stands in for missing ones. */
WK_INLINE void STORED(dot_four)(int rows, const wk_piece *piece, int64_t row, int64_t line, int64_t apart,
                                int64_t ahead) {
    int64_t row_step = piece->a.line_step, depth = piece->depth, p = 0;
    const T *a = (const T *)piece->a.at + row * row_step;
    const S *b[4];
    UNROLLED
    for (int j = 0; j < 4; j++) {
        int64_t own = line + j * apart;
        b[j] = (const S *)piece->b.at + (own < piece->b.count ? own : line) * piece->b.line_step;
    }
    V lanes[2][4] = {0};
    for (; p + LANES <= depth; p += LANES) {
        if (ahead && p % PER_CACHE_LINE == 0) {
            UNROLLED
            for (int j = 0; j < 4; j++) __builtin_prefetch(b[j] + ahead + p);
        }
        UNROLLED
        for (int j = 0; j < 4; j++) {
            V along = LOAD(b[j] + p);
            UNROLLED
            for (int i = 0; i < rows; i++)
                lanes[i][j] = TYPED(multiply_add)(*(const V *)(a + i * row_step + p), along, lanes[i][j]);
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        QUAD totals = {0};
        if (p > 0) TYPED(add_lanes)(&totals, lanes[i]);
        for (int64_t q = p; q < depth; q++)
            totals +=
                a[i * row_step + q] * (QUAD){WIDEN(b[0][q]), WIDEN(b[1][q]), WIDEN(b[2][q]), WIDEN(b[3][q])};
        T *sums = (T *)piece->sums + (row + i) * piece->sums_step;
        UNROLLED
        for (int j = 0; j < 4; j++)
            if (line + j * apart < piece->b.count) sums[line + j * apart] += totals[j];
    }
}

static void STORED(dot)(const wk_piece *given) {
    const wk_piece piece = *given;
    int64_t apart = wk_ceil_div(piece.b.count, 4);
    int64_t ahead = stream_ahead(piece.depth, piece.b.line_step, sizeof(S));
    for (int64_t line = 0; line < apart; line++) {
        int64_t row = 0;
        for (; row + 2 <= piece.a.count; row += 2) STORED(dot_four)(2, &piece, row, line, apart, ahead);
        if (row < piece.a.count) STORED(dot_four)(1, &piece, row, line, apart, ahead);
    }
}

/* Adds the steps of depth p, p + apart, ... to all sums. */
WK_INLINE void STORED(sweep_steps)(int rows, int streams, const wk_piece *piece, int64_t p, int64_t apart,
                                   int64_t ahead) {
    int64_t row_step = piece->a.line_step, b_step = apart * piece->b.depth_step, line = 0;
    const T *a = (const T *)piece->a.at + p;
    const S *b = (const S *)piece->b.at + p * piece->b.depth_step;
    T *sums = (T *)piece->sums;
    V factors[WK_THIN_ROWS][4];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int q = 0; q < streams; q++) factors[i][q] = TYPED(splat)(a[i * row_step + q * apart]);
    }
    for (; line + LANES <= piece->b.count; line += LANES) {
        if (ahead && line % PER_CACHE_LINE == 0) {
            UNROLLED
            for (int q = 0; q < streams; q++) __builtin_prefetch(b + q * b_step + line + ahead);
        }
        V added[WK_THIN_ROWS] = {0};
        UNROLLED
        for (int q = 0; q < streams; q++) {
            V across = LOAD(b + q * b_step + line);
            UNROLLED
            for (int i = 0; i < rows; i++) added[i] = TYPED(multiply_add)(factors[i][q], across, added[i]);
        }
        UNROLLED
        for (int i = 0; i < rows; i++) *(V *)(sums + i * piece->sums_step + line) += added[i];
    }
    for (; line < piece->b.count; line++) {
        for (int i = 0; i < rows; i++) {
            T added = 0;
            UNROLLED
            for (int q = 0; q < streams; q++)
                added += a[i * row_step + q * apart] * WIDEN(b[q * b_step + line]);
            sums[i * piece->sums_step + line] += added;
        }
    }
}

WK_INLINE void STORED(sweep_rows)(int rows, const wk_piece *piece) {
    int64_t apart = piece->depth / 4, ahead = stream_ahead(piece->b.count, piece->b.depth_step, sizeof(S));
    for (int64_t p = 0; p < apart; p++) STORED(sweep_steps)(rows, 4, piece, p, apart, ahead);
    for (int64_t p = 4 * apart; p < piece->depth; p++) STORED(sweep_steps)(rows, 1, piece, p, 0, 0);
}

static void STORED(sweep)(const wk_piece *given) {
    const wk_piece piece = *given;
    switch (piece.a.count) {
    case 1: STORED(sweep_rows)(1, &piece); break;
    case 2: STORED(sweep_rows)(2, &piece); break;
    case 3: STORED(sweep_rows)(3, &piece); break;
    default: STORED(sweep_rows)(WK_THIN_ROWS, &piece);
    }
}

/* ---- Writing the result ---- */

WK_INLINE void STORED(finish_row)(S *out, int64_t out_step, const T *sums, int64_t sums_step, const S *bias,
                                  int64_t bias_step, int64_t count) {
    if (bias) {
#pragma omp simd
        for (int64_t j = 0; j < count; j++)
            out[j * out_step] = NARROW(sums[j * sums_step] + WIDEN(bias[j * bias_step]));
    } else {
#pragma omp simd
        for (int64_t j = 0; j < count; j++) out[j * out_step] = NARROW(sums[j * sums_step]);
    }
}

static void STORED(finish)(wk_grid out, wk_grid sums, wk_grid bias, int64_t rows, int64_t columns) {
    if (columns <= WK_THIN_ROWS && columns < rows) {
        STORED(finish)(transposed(out), transposed(sums), transposed(bias), columns, rows);
        return;
    }
    bool dense = out.column_step == 1 && sums.column_step == 1;
    for (int64_t i = 0; i < rows; i++) {
        S *to = (S *)out.at + i * out.row_step;
        const T *from = (const T *)sums.at + i * sums.row_step;
        const S *added = bias.at ? (const S *)bias.at + i * bias.row_step : NULL;
        if (dense && bias.column_step == 1) STORED(finish_row)(to, 1, from, 1, added, 1, columns);
        else if (dense && bias.column_step == 0) STORED(finish_row)(to, 1, from, 1, added, 0, columns);
        else
            STORED(finish_row)(to, out.column_step, from, sums.column_step, added, bias.column_step, columns);
    }
}

static const wk_matmul_loops STORED(loops) = {
    .size = sizeof(S),
    .sum_size = sizeof(T),
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .read_unit = HAS_MASKS ? 1 : LANES,
    .widen = STORED(widen),
    .pack_panels = STORED(pack_panels),
    .pack_strips = STORED(pack_strips),
    .multiply = TYPED(multiply),
    .dot = STORED(dot),
    .sweep = STORED(sweep),
    .add = TYPED(add),
    .finish = STORED(finish),
};

#undef T
#undef T_NAME
#undef BITS
#undef HALF
#undef S
#undef S_NAME
#undef WIDEN
#undef WIDEN_ALL
#undef NARROW
#undef LOAD
#undef PER_CACHE_LINE
