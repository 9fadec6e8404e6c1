/* A template: resample.c's loops for T, which it undefines. A sum starts as its first term, so that a single
 * tap of weight 1 copies even the sign of a zero. */

#define TYPED(name) WK_PASTE(name##_, T)

WK_INLINE void TYPED(add_row)(T *sum, const T *row, int64_t stride, int64_t count, T weight, bool starts) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) sum[i] = (starts ? (T)-0.0 : sum[i]) + weight * row[i * stride];
}

WK_INLINE T TYPED(weight_of)(const axis *along, int64_t tap) {
    return along->weights ? ((const T *)along->weights)[tap] : 1;
}

static void TYPED(blend_rows)(const job *work, const T *plane, int64_t row, T *sum) {
    const axis *rows = &work->rows;
    int64_t count = work->columns.from, stride = work->strides[2];
    bool starts = true;
    for (int64_t tap = row * rows->taps; tap < (row + 1) * rows->taps; tap++) {
        if (!is_inside(rows, rows->places[tap])) continue;
        const T *from = plane + rows->places[tap] * work->strides[1], weight = TYPED(weight_of)(rows, tap);
        if (stride != 1) TYPED(add_row)(sum, from, stride, count, weight, starts);
        else if (starts) TYPED(add_row)(sum, from, 1, count, weight, true);
        else TYPED(add_row)(sum, from, 1, count, weight, false);
        starts = false;
    }
    for (int64_t i = 0; starts && i < count; i++) sum[i] = 0;
}

WK_INLINE void TYPED(add_taps)(axis columns, int64_t taps, const T *row, T *out) {
    const int32_t *places = columns.places;
    for (int64_t column = 0, first = 0; column < columns.to; column++, first += taps) {
        T sum =
            is_inside(&columns, places[first]) ? TYPED(weight_of)(&columns, first) * row[places[first]] : 0;
#pragma GCC unroll 4
        for (int64_t tap = 1; tap < taps; tap++)
            if (is_inside(&columns, places[first + tap]))
                sum += TYPED(weight_of)(&columns, first + tap) * row[places[first + tap]];
        out[column] = sum;
    }
}

/* Callers pass the usual numbers of `taps` as constants. The loop is compiled with weights and without. */
WK_INLINE void TYPED(blend_columns)(axis columns, int64_t taps, const T *row, T *out) {
    if (columns.weights) TYPED(add_taps)(columns, taps, row, out);
    else TYPED(add_taps)((axis){columns.places, NULL, taps, columns.from, columns.to}, taps, row, out);
}

static void TYPED(resample_rows)(void *context, int64_t begin, int64_t end, int worker) {
    const job *work = context;
    T *blended = (T *)(work->blended + worker * work->blended_bytes);
    for (int64_t row = begin; row < end; row++) {
        const T *plane = (const T *)work->in + row / work->rows.to * work->strides[0];
        T *out = (T *)work->out + row * work->columns.to;
        if (row > begin && repeats_last(&work->rows, row % work->rows.to)) {
            memcpy(out, out - work->columns.to, (size_t)work->columns.to * sizeof *out);
            continue;
        }
        TYPED(blend_rows)(work, plane, row % work->rows.to, blended);
        switch (work->columns.taps) {
        case 1: TYPED(blend_columns)(work->columns, 1, blended, out); break;
        case 2: TYPED(blend_columns)(work->columns, 2, blended, out); break;
        case 4: TYPED(blend_columns)(work->columns, 4, blended, out); break;
        default: TYPED(blend_columns)(work->columns, work->columns.taps, blended, out); break;
        }
    }
}

#undef TYPED
#undef T
