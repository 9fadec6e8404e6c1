/* Scans of elements of type T, computed in CARRY, which has BITS bits and runs from LEAST to MOST.
 * simd/scan.c includes this once for each type. */

typedef WK_VECTOR(CARRY) TYPED(vector);
typedef T TYPED(stored) __attribute__((vector_size(LANES * sizeof(T)), aligned(sizeof(T)), may_alias));
#define V TYPED(vector)
#define STORED TYPED(stored)

WK_INLINE CARRY TYPED(identity)(wk_op op) {
    return op == WK_OP_add ? (CARRY)-0.0 : op == WK_OP_mul ? 1 : op == WK_OP_maximum ? LEAST : MOST;
}

WK_INLINE CARRY TYPED(join)(wk_op op, CARRY earlier, CARRY later) {
    if (op == WK_OP_add) return earlier + later;
    if (op == WK_OP_mul) return earlier * later;
    bool stays = (op == WK_OP_maximum ? earlier > later : earlier < later) | (isnan((double)earlier) != 0);
    return stays ? earlier : later;
}

WK_INLINE V TYPED(join_lanes)(wk_op op, V earlier, V later) {
    if (op == WK_OP_add) return earlier + later;
    if (op == WK_OP_mul) return earlier * later;
    typedef __typeof__(earlier < later) mask;
    mask stays = (op == WK_OP_maximum ? earlier > later : earlier < later);
    if (IS_FLOAT) stays |= ~(earlier <= (CARRY)MOST); /* NaN */
    return (V)((stays & (mask)earlier) | (~stays & (mask)later));
}

WK_INLINE V TYPED(scan_lanes)(wk_op op, V v) {
    V identity = {EACH_LANE(ONLY, TYPED(identity)(op))};
    v = TYPED(join_lanes)(op, SHUFFLE(identity, v, END_OF_RUN_BEFORE, 1), v);
    if (LANES > 2) v = TYPED(join_lanes)(op, SHUFFLE(identity, v, END_OF_RUN_BEFORE, 2), v);
    if (LANES > 4) v = TYPED(join_lanes)(op, SHUFFLE(identity, v, END_OF_RUN_BEFORE, 4), v);
    if (LANES > 8) v = TYPED(join_lanes)(op, SHUFFLE(identity, v, END_OF_RUN_BEFORE, 8), v);
    return v;
}

/* A float sum starts afresh in each block and adds the carry last, which keeps its error small. */
WK_INLINE bool TYPED(restarts)(wk_op op) { return IS_FLOAT && op == WK_OP_add; }

/* Scans whole vectors of a row of adjacent elements, and tells how many elements that was. */
WK_INLINE int64_t TYPED(scan_vectors)(wk_op op, CARRY before, CARRY *running, const wk_scan_block *block,
                                      bool is_large) {
    /* Regrouping a product could overflow, unless it is computed in a wider type. */
    if (IS_FLOAT && op == WK_OP_mul && sizeof(T) == sizeof(CARRY)) return 0;
    const T *in = block->in;
    T *out = block->out;
    int64_t count = block->rows & -LANES;
    bool streams = is_large && out != in && ((uintptr_t)out | block->rows * sizeof(T)) % WK_CACHE_LINE == 0;
    V lanes = {EACH_LANE(ONLY, *running)};
    for (int64_t at = 0; at < count; at += LANES) {
        V scanned = TYPED(scan_lanes)(op, (V){EACH_LANE(ELEMENT_OF, in + at)});
        V result = TYPED(join_lanes)(op, lanes, scanned);
        if (TYPED(restarts)(op)) result += before;
        STORED stored = __builtin_convertvector(result, STORED);
        if (is_large) __builtin_prefetch((const char *)(in + at) + WK_FETCH_DISTANCE);
        if (streams) wk_stream_piece((char *)(out + at), (const char *)&stored, sizeof stored);
        else if (out) *(STORED *)(out + at) = stored;
        lanes = TYPED(join_lanes)(op, lanes, SHUFFLE(scanned, scanned, ONLY, LANES - 1));
    }
    *running = lanes[0];
    return count;
}

/* Scans one column, or two side by side, so that each hides the other's latency. */
WK_INLINE void TYPED(scan_narrow)(wk_op op, CARRY *carries, const wk_scan_block *block, int64_t column,
                                  int width) {
    const T *in = (const T *)block->in + column;
    T *out = block->out ? (T *)block->out + column : NULL;
    int64_t row = 0, rows = block->rows, in_stride = block->in_stride, out_stride = block->out_stride;
    bool restarts = TYPED(restarts)(op);
    CARRY before[2], running[2];
    UNROLLED for (int i = 0; i < width; i++) {
        before[i] = carries[column + i];
        running[i] = restarts ? TYPED(identity)(op) : before[i];
    }
    if (width == 1 && out_stride == 1)
        row = block->is_large ? TYPED(scan_vectors)(op, before[0], running, block, true)
                              : TYPED(scan_vectors)(op, before[0], running, block, false);
    for (; row < rows; row++) {
        UNROLLED for (int i = 0; i < width; i++) {
            running[i] = TYPED(join)(op, running[i], in[row * in_stride + i]);
            if (out) out[row * out_stride + i] = (T)(restarts ? before[i] + running[i] : running[i]);
        }
    }
    UNROLLED for (int i = 0; i < width; i++) carries[column + i] =
        restarts ? before[i] + running[i] : running[i];
}

/* Scans the first `columns` columns, which fill whole vectors, row by row. */
WK_INLINE void TYPED(scan_wide)(wk_op op, CARRY *carries, const wk_scan_block *block, int64_t columns) {
    bool restarts = TYPED(restarts)(op);
    _Alignas(WK_CACHE_LINE) CARRY sums[WK_SCAN_COLUMNS];
    CARRY *running = restarts ? sums : carries;
    for (int64_t i = 0; restarts && i < columns; i += LANES)
        *(V *)(sums + i) = (V){EACH_LANE(ONLY, TYPED(identity)(op))};
    int64_t in_stride = block->in_stride, out_stride = block->out_stride;
    for (int64_t row = 0; row < block->rows; row++) {
        const T *in = (const T *)block->in + row * in_stride;
        T *out = block->out ? (T *)block->out + row * out_stride : NULL;
        int64_t ahead = row + 1 < block->rows;
        for (int64_t i = 0; i < columns; i += LANES) {
            __builtin_prefetch(in + ahead * in_stride + i);
            V result = TYPED(join_lanes)(op, *(V *)(running + i), (V){EACH_LANE(ELEMENT_OF, in + i)});
            *(V *)(running + i) = result;
            if (!out) continue;
            __builtin_prefetch(out + ahead * out_stride + i, 1);
            if (restarts) result += *(V *)(carries + i);
            *(STORED *)(out + i) = __builtin_convertvector(result, STORED);
        }
    }
    for (int64_t i = 0; restarts && i < columns; i += LANES) *(V *)(carries + i) += *(V *)(sums + i);
}

WK_INLINE void TYPED(scan_block)(wk_op op, CARRY *carries, const wk_scan_block *block) {
    int64_t column = block->columns < FEW_COLUMNS ? 0 : block->columns & -LANES;
    if (column) TYPED(scan_wide)(op, carries, block, column);
    for (; column + 2 <= block->columns; column += 2) TYPED(scan_narrow)(op, carries, block, column, 2);
    if (column < block->columns) TYPED(scan_narrow)(op, carries, block, column, 1);
}

/* Rows that fill no vector. Each gives the bits that scan_narrow would. */
WK_INLINE void TYPED(scan_short_rows)(wk_op op, T *out, const T *in, int64_t length, int64_t count,
                                      int64_t step) {
    for (; count > 0; count--, in += step, out += length) {
        CARRY running = TYPED(identity)(op);
        for (int64_t i = 0; i < length; i++) out[i] = (T)(running = TYPED(join)(op, running, in[i]));
    }
}

WK_INLINE void TYPED(scan_rows_with)(wk_op op, wk_scan_block row, int64_t count, int64_t step) {
    if (row.rows < LANES) {
        TYPED(scan_short_rows)(op, row.out, row.in, row.rows, count, step);
        return;
    }
    row.in_stride = row.out_stride = 1;
    for (int64_t left = count; left > 0; left--) {
        CARRY carry = TYPED(identity)(op);
        TYPED(scan_narrow)(op, &carry, &row, 0, 1);
        row.out = (T *)row.out + row.rows;
        row.in = (const T *)row.in + step;
    }
    if (row.is_large) wk_stream_end();
}

static void TYPED(scan_rows)(wk_op op, const wk_scan_block *first, int64_t count, int64_t step) {
    if (op == WK_OP_add) TYPED(scan_rows_with)(WK_OP_add, *first, count, step);
    else if (op == WK_OP_mul) TYPED(scan_rows_with)(WK_OP_mul, *first, count, step);
    else if (op == WK_OP_maximum) TYPED(scan_rows_with)(WK_OP_maximum, *first, count, step);
    else TYPED(scan_rows_with)(WK_OP_minimum, *first, count, step);
}

static void TYPED(start)(wk_op op, void *carries, int64_t columns) {
    for (int64_t i = 0; i < columns; i++) ((CARRY *)carries)[i] = TYPED(identity)(op);
}

static void TYPED(scan)(wk_op op, void *carries, const wk_scan_block *block) {
    if (op == WK_OP_add) TYPED(scan_block)(WK_OP_add, carries, block);
    else if (op == WK_OP_mul) TYPED(scan_block)(WK_OP_mul, carries, block);
    else if (op == WK_OP_maximum) TYPED(scan_block)(WK_OP_maximum, carries, block);
    else TYPED(scan_block)(WK_OP_minimum, carries, block);
}

static void TYPED(pass)(wk_op op, void *carries, void *totals, int64_t columns) {
    for (int64_t i = 0; i < columns; i++) {
        CARRY before = ((CARRY *)carries)[i];
        ((CARRY *)carries)[i] = TYPED(join)(op, before, ((CARRY *)totals)[i]);
        ((CARRY *)totals)[i] = before;
    }
}

static const wk_scan_loops_of_dtype TYPED(loops) = {sizeof(CARRY), TYPED(start), TYPED(scan),
                                                    TYPED(scan_rows), TYPED(pass)};

#undef V
#undef STORED
#undef T
#undef CARRY
#undef BITS
#undef LEAST
#undef MOST
