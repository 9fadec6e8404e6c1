/* A template: attention's inner loops for one computed type. Takes T and T_NAME, and undefines them. */

#define HIDDEN ((T)-INFINITY - (V){0})

WK_INLINE V TYPED(pick)(MASK mask, V a, V b) { return (V)((mask & (MASK)a) | (~mask & (MASK)b)); }

/* A NaN may be passed over: it reaches the totals through its weight. */
WK_INLINE V TYPED(higher)(V a, V b) {
    V higher;
#pragma omp simd
    for (int i = 0; i < LANES; i++) higher[i] = a[i] > b[i] ? a[i] : b[i];
    return higher;
}

/* A query that has seen nothing has no peak to take from its scores. */
WK_INLINE V TYPED(shift_for)(V peaks) { return TYPED(pick)(peaks == HIDDEN, (V){0}, peaks); }

/* ---- Masks and dropout ---- */

static void TYPED(biases_of_bools)(void *biases, const bool *mask, int64_t step, int64_t count) {
    const uint8_t *bytes = (const uint8_t *)mask;
    T *to = biases;
    if (step == 1) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) to[i] = bytes[i] ? 0 : (T)-INFINITY;
    } else {
        for (int64_t i = 0; i < count; i++) to[i] = bytes[i * step] ? 0 : (T)-INFINITY;
    }
}

static int TYPED(survey)(const void *biases, int64_t count) {
    const T *at = biases;
    MASK flags = {0};
    int64_t done = 0, found = 0;
    for (; done + LANES <= count; done += LANES) {
        V some = *(const V *)(at + done);
        flags |= ((some != HIDDEN) & WK_BIASES_SHOW) | ((some != 0) & WK_BIASES_ALTER);
    }
    for (int i = 0; i < LANES; i++) found |= flags[i];
    for (; done < count; done++)
        found |= (at[done] != (T)-INFINITY ? WK_BIASES_SHOW : 0) | (at[done] != 0 ? WK_BIASES_ALTER : 0);
    return (int)found;
}

static void TYPED(add_biases)(void *scores, int64_t step, wk_matrix biases, int64_t columns) {
    for (int64_t row = 0; row < biases.rows; row++) {
        V *to = (V *)((T *)scores + row * step);
        const V *from = (const V *)((const T *)biases.at + row * biases.width);
        for (int64_t i = 0; i < columns / LANES; i++)
            to[i] = TYPED(pick)(from[i] == HIDDEN, HIDDEN, to[i] + from[i]);
    }
}

static void TYPED(hide_outside)(wk_matrix scores, int64_t least, int64_t most) {
    V first_columns, *at = (V *)scores.at;
    for (int i = 0; i < LANES; i++) first_columns[i] = (T)i;
    for (int64_t row = 0; row < scores.rows; row++) {
        V leads = (T)row - first_columns;
        for (int64_t column = 0; column < scores.width; column += LANES, at++, leads -= (T)LANES)
            *at = TYPED(pick)((leads < (T)least) | (leads > (T)most), HIDDEN, *at);
    }
}

static void TYPED(dropout_factors)(void *factors, int64_t width, const uint32_t *words, uint32_t threshold,
                                   double boost) {
    enum { SPAN = WK_DROPOUT_SPAN, RUN = WK_DROPOUT_RUN };
    T *near = factors, *far = near + SPAN * width, kept = (T)boost;
    for (int64_t first = 0; first < width; first += RUN, words += 4 * SPAN) {
        T run[2][RUN];
#pragma omp simd
        for (int i = 0; i < SPAN; i++) {
            run[0][i] = words[4 * i] < threshold ? 0 : kept;
            run[0][i + SPAN] = words[4 * i + 1] < threshold ? 0 : kept;
            run[1][i] = words[4 * i + 2] < threshold ? 0 : kept;
            run[1][i + SPAN] = words[4 * i + 3] < threshold ? 0 : kept;
        }
        for (int64_t i = 0; i < RUN && first + i < width; i += LANES) {
            *(V *)(near + first + i) = *(V *)(run[0] + i);
            *(V *)(far + first + i) = *(V *)(run[1] + i);
        }
    }
}

/* ---- Forward ---- */

static void TYPED(start)(wk_running_softmax softmax, int64_t queries) {
    for (int64_t i = 0; i < queries; i++) {
        ((T *)softmax.peaks)[i] = (T)-INFINITY;
        ((T *)softmax.totals)[i] = 0;
    }
}

/* The highest of `count` vectors that are `step` apart, and of `peaks`. */
WK_INLINE V TYPED(highest)(V peaks, const V *scores, int64_t step, int64_t count) {
    V others = peaks;
    for (int64_t i = 0; i + 1 < count; i += 2) {
        peaks = TYPED(higher)(peaks, scores[i * step]);
        others = TYPED(higher)(others, scores[(i + 1) * step]);
    }
    return TYPED(higher)(TYPED(higher)(peaks, others), scores[(count - 1) * step]);
}

/* Turns such vectors into weights, and gives their sum. */
WK_INLINE V TYPED(weigh)(V shifts, V *scores, int64_t step, int64_t count) {
    V sum = {0};
    for (int64_t i = 0; i < count; i++) sum += scores[i * step] = TYPED(weight)(scores[i * step] - shifts);
    return sum;
}

static void TYPED(absorb)(wk_running_softmax softmax, wk_matrix scores) {
    V *peaks = (V *)softmax.peaks, *totals = (V *)softmax.totals, *factors = (V *)softmax.factors;
    int64_t vectors = scores.width / LANES;
    for (int64_t i = 0; i < vectors; i++) {
        V *column = (V *)scores.at + i, peak = TYPED(highest)(peaks[i], column, vectors, scores.rows);
        V shifts = TYPED(shift_for)(peak);
        factors[i] = TYPED(weight)(peaks[i] - shifts);
        totals[i] = totals[i] * factors[i] + TYPED(weigh)(shifts, column, vectors, scores.rows);
        peaks[i] = peak;
    }
}

static void TYPED(absorb_row)(wk_running_softmax softmax, int64_t query, void *scores, int64_t count) {
    T *peak = (T *)softmax.peaks + query, *total = (T *)softmax.totals + query, earlier = *peak;
    int64_t vectors = wk_ceil_div(count, LANES);
    *(V *)((T *)scores + count) = HIDDEN;
    V peaks = TYPED(highest)(HIDDEN, scores, 1, vectors);
    for (int i = 0; i < LANES; i++) *peak = peaks[i] > *peak ? peaks[i] : *peak;
    V shifts = TYPED(shift_for)(*peak - (V){0}), sums = TYPED(weigh)(shifts, scores, 1, vectors);
    T factor = TYPED(weight)(earlier - shifts)[0], sum = 0;
    for (int i = 0; i < LANES; i++) sum += sums[i];
    *total = *total * factor + sum;
    ((T *)softmax.factors)[query] = factor;
}

static void TYPED(conclude)(wk_running_softmax softmax, void *statistics, int64_t queries) {
    T *pair = statistics;
    for (int64_t i = 0; i < queries; i++, pair += 2) {
        T total = ((T *)softmax.totals)[i];
        ((T *)softmax.factors)[i] = total == 0 ? 0 : 1 / total;
        pair[0] = total == 0 ? 0 : ((T *)softmax.peaks)[i];
        pair[1] = total == 0 ? 0 : (T)log((double)total);
    }
}

static void TYPED(scale_rows)(wk_matrix sums, const void *factors) {
    int64_t vectors = sums.width / LANES;
    for (int64_t row = 0; row < sums.rows; row++) {
        T factor = ((const T *)factors)[row];
        for (int64_t i = 0; i < vectors; i++) ((V *)sums.at)[row * vectors + i] *= factor;
    }
}

/* ---- Backward ---- */

static void TYPED(dot_rows)(void *dots, wk_matrix a, const void *b) {
    int64_t vectors = a.width / LANES;
    for (int64_t row = 0; row < a.rows; row++) {
        V sums = {0};
        for (int64_t i = row * vectors; i < (row + 1) * vectors; i++)
            sums += ((const V *)a.at)[i] * ((const V *)b)[i];
        T sum = 0;
        for (int i = 0; i < LANES; i++) sum += sums[i];
        ((T *)dots)[row] = sum;
    }
}

WK_INLINE void TYPED(differentiate_with)(wk_query_facts facts, wk_matrix scores, V *changes, const V *ratios,
                                         const V *factors) {
    int64_t vectors = scores.width / LANES;
    V *weights = (V *)scores.at;
    for (int64_t column = 0; column < vectors; column++) {
        V peaks = ((V *)facts.peaks)[column], log_totals = ((V *)facts.log_totals)[column],
          means = ((V *)facts.means)[column];
        for (int64_t i = column; i < scores.rows * vectors; i += vectors) {
            V weight = TYPED(weight)(weights[i] - peaks - log_totals), factor = 1 - (V){0};
            if (factors) factor = factors[i];
            V change = weight * (changes[i] * factor - means);
            if (ratios) change *= 1 - ratios[i] * ratios[i];
            changes[i] = change;
            weights[i] = weight * factor;
        }
    }
}

static void TYPED(differentiate)(wk_query_facts facts, wk_matrix scores, void *changes, const void *ratios,
                                 const void *factors) {
    if (ratios || factors) TYPED(differentiate_with)(facts, scores, changes, ratios, factors);
    else TYPED(differentiate_with)(facts, scores, changes, NULL, NULL);
}

static const wk_attention_loops TYPED(loops) = {
    .biases_of_bools = TYPED(biases_of_bools),
    .survey = TYPED(survey),
    .add_biases = TYPED(add_biases),
    .hide_outside = TYPED(hide_outside),
    .dropout_factors = TYPED(dropout_factors),
    .start = TYPED(start),
    .absorb = TYPED(absorb),
    .absorb_row = TYPED(absorb_row),
    .conclude = TYPED(conclude),
    .scale_rows = TYPED(scale_rows),
    .dot_rows = TYPED(dot_rows),
    .differentiate = TYPED(differentiate),
};

#undef HIDDEN
#undef T
#undef T_NAME
