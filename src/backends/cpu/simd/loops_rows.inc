/* Reducing and searching rows of one wide type T. A row is folded into one vector, and that is halved down to
 * one element. Several rows share the halving, and each gets the bits that it would get alone. */

typedef WK_VECTOR(T) TYPED(vector);
typedef WK_VECTOR(WK_PASTE(WK_PASTE(int, BITS), _t)) TYPED(mask);
#define V TYPED(vector)
#define MASK TYPED(mask)
#define VECTOR_AT(address) (*(const V *)(address))
#define NANS_IN(vector) ((MASK){0} IF_FLOATS(| (MASK)((vector) != (vector))))

#define LANE_NUMBER(i, unused) (i)
#define LOWER_HALVES(i, half) ((i) & (half) ? LANES + (i) - (half) : (i))
#define UPPER_HALVES(i, half) (((i) & (half) ? LANES + (i) : (i) + (half)) % (2 * LANES))

WK_INLINE V TYPED(pick)(MASK mask, V a, V b) { return (V)((mask & (MASK)a) | (~mask & (MASK)b)); }

/* `a` where it beats `b`. Compilers do not find x86's instruction for this. */
WK_INLINE V TYPED(better)(bool greatest, V a, V b) {
#if defined(SUFFIX) && defined(__x86_64__) && BITS == 32
    return greatest ? X86(max_ps)(a, b) : X86(min_ps)(a, b);
#elif defined(SUFFIX) && defined(__x86_64__)
    return greatest ? X86(max_pd)(a, b) : X86(min_pd)(a, b);
#elif defined(__AVX2__) && BITS == 32
    x86_ints x = (x86_ints)a, y = (x86_ints)b;
    if (TYPED(is_negative)((T)-1)) return (V)(greatest ? X86(max_epi32)(x, y) : X86(min_epi32)(x, y));
    return (V)(greatest ? X86(max_epu32)(x, y) : X86(min_epu32)(x, y));
#else
    return TYPED(pick)((MASK)(greatest ? a > b : a < b), a, b);
#endif
}

WK_INLINE V TYPED(combine)(wk_op op, V a, V b) {
    if (op == WK_OP_add) return a + b;
    if (op == WK_OP_mul) return a * b;
    return (V)((MASK)TYPED(better)(op == WK_OP_maximum, a, b) | NANS_IN(a));
}

WK_INLINE V TYPED(combine_stretches)(wk_op op, const T *in, int64_t count) {
    V totals[ROW_VECTORS];
    UNROLLED for (int64_t v = 0; v < ROW_VECTORS; v++) totals[v] = VECTOR_AT(in + v * LANES);
    for (const T *end = in + count; (in += (int64_t)ROW_VECTORS * LANES) < end;) {
        UNROLLED for (int64_t v = 0; v < ROW_VECTORS; v++) {
            totals[v] = TYPED(combine)(op, totals[v], VECTOR_AT(in + v * LANES));
        }
    }
    UNROLLED for (int64_t v = 0; v < ROW_VECTORS / 2; v++) {
        totals[v] = TYPED(combine)(op, totals[v], totals[v + ROW_VECTORS / 2]);
    }
    return TYPED(combine)(op, TYPED(combine)(op, totals[0], totals[2]),
                          TYPED(combine)(op, totals[1], totals[3]));
}

/* Combining with this changes nothing in a row that starts at `in`. */
WK_INLINE V TYPED(harmless)(wk_op op, const T *in) {
    return (op == WK_OP_add ? (T)-0.0 : op == WK_OP_mul ? 1 : in[0]) - (V){0};
}

WK_INLINE MASK TYPED(first_lanes)(int64_t count) {
    return (MASK)((MASK){EACH_LANE(LANE_NUMBER, 0)} < (int)count);
}

WK_INLINE V TYPED(pad_row)(wk_op op, const T *in, int64_t count) {
    return TYPED(pick)(TYPED(first_lanes)(count), VECTOR_AT(in), TYPED(harmless)(op, in));
}

/* There are `room` elements that may be read from `in` on. */
WK_INLINE V TYPED(fold_row)(wk_op op, const T *in, int64_t count, int64_t room) {
    V total = TYPED(harmless)(op, in);
    if (room < LANES) {
        for (int64_t i = 0; i < count; i++) total[i] = in[i];
        return total;
    }
    if (count < LANES) return TYPED(pad_row)(op, in, count);
    int64_t done = count - count % ((int64_t)ROW_VECTORS * LANES);
    total = done ? TYPED(combine_stretches)(op, in, done) : VECTOR_AT(in);
    for (done = done ? done : LANES; done + LANES <= count; done += LANES)
        total = TYPED(combine)(op, total, VECTOR_AT(in + done));
    if (done == count) return total;
    MASK counted = TYPED(first_lanes)(LANES - count % LANES);
    return TYPED(combine)(op, total,
                          TYPED(pick)(counted, TYPED(harmless)(op, in), VECTOR_AT(in + count - LANES)));
}

/* In each 2 * `half` lanes, the lower half of the result is `a`'s two halves combined, and the upper `b`'s.
 */
WK_INLINE V TYPED(halve)(wk_op op, V a, V b, int half) {
#define HALVE(half) TYPED(combine)(op, SHUFFLE(a, b, LOWER_HALVES, half), SHUFFLE(a, b, UPPER_HALVES, half))
    return half == 8 ? HALVE(8) : half == 4 ? HALVE(4) : half == 2 ? HALVE(2) : HALVE(1);
#undef HALVE
}

/* Lane i of the result is the whole of totals[i], combined. */
WK_INLINE V TYPED(finish_together)(wk_op op, V *totals) {
    UNROLLED for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            if (i < 1 << level) totals[i] = TYPED(halve)(op, totals[i], totals[i + (1 << level)], 1 << level);
        }
    }
    return totals[0];
}

WK_INLINE T TYPED(finish_alone)(wk_op op, V total) {
    UNROLLED for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        total = TYPED(halve)(op, total, total, 1 << level);
    }
    return total[0];
}

WK_INLINE void TYPED(reduce_each_row)(wk_op op, T *out, const T *in, int64_t rows, int64_t columns) {
    for (; columns < LANES && (rows - LANES) * columns >= LANES; rows -= LANES, out += LANES) {
        V padded[LANES];
        UNROLLED for (int i = 0; i < LANES; i++, in += columns) padded[i] = TYPED(pad_row)(op, in, columns);
        *(V *)out = TYPED(finish_together)(op, padded);
    }
    V totals[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) totals[i] = (V){0};
    for (; rows > 0; rows -= LANES, out += LANES) {
        for (int64_t i = 0; i < wk_lesser(rows, LANES); i++, in += columns)
            totals[i] = TYPED(fold_row)(op, in, columns, (rows - i) * columns);
        if (rows >= LANES) *(V *)out = TYPED(finish_together)(op, totals);
        for (int64_t i = 0; rows < LANES && i < rows; i++) out[i] = TYPED(finish_alone)(op, totals[i]);
    }
}

static void TYPED(reduce_rows)(void *out, const void *in, int64_t rows, int64_t columns, wk_op op) {
    switch (op) {
    case WK_OP_add: TYPED(reduce_each_row)(WK_OP_add, out, in, rows, columns); break;
    case WK_OP_mul: TYPED(reduce_each_row)(WK_OP_mul, out, in, rows, columns); break;
    case WK_OP_maximum: TYPED(reduce_each_row)(WK_OP_maximum, out, in, rows, columns); break;
    default: TYPED(reduce_each_row)(WK_OP_minimum, out, in, rows, columns); break;
    }
}

WK_INLINE uint64_t TYPED(matches)(const T *in, T wanted) {
    V elements = VECTOR_AT(in);
    return lanes_set((ints)((MASK)(elements == wanted) | NANS_IN(elements)), BITS);
}

/* Matches past the row's end do no harm, since the row's own comes first. */
WK_INLINE int64_t TYPED(find)(const T *in, T wanted, int64_t count, int64_t room) {
    int64_t at = 0;
    for (; at < count && at + 2 * (int64_t)LANES <= room; at += 2 * (int64_t)LANES) {
        uint64_t found = TYPED(matches)(in + at, wanted) | TYPED(matches)(in + at + LANES, wanted) << LANES;
        if (found) return wk_lesser(at + __builtin_ctzll(found), count - 1);
    }
    while (at < count && in[at] != wanted IF_FLOATS(&&in[at] == in[at])) at++;
    return wk_lesser(at, count - 1);
}

static void TYPED(find_in_rows)(int64_t *places, const void *in, const void *wanted, int64_t rows,
                                int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        places[row] = TYPED(find)((const T *)in + row * columns, ((const T *)wanted)[row], columns,
                                  (rows - row) * columns);
}

WK_INLINE void TYPED(challenge_each)(bool greatest, T *best, UNSIGNED *places, const T *in, UNSIGNED place,
                                     int64_t count) {
    EACH(i, count) {
        T x = in[i], held = best[i];
        UNSIGNED held_place = places[i];
        bool wins = !(greatest ? x <= held : x >= held) IF_FLOATS(&(held == held));
        best[i] = wins ? x : held;
        places[i] = wins ? place : held_place;
    }
}

static void TYPED(challenge)(void *best, void *places, const void *in, int64_t place, int64_t count,
                             wk_op op) {
    if (op == WK_OP_maximum) TYPED(challenge_each)(true, best, places, in, (UNSIGNED)place, count);
    else TYPED(challenge_each)(false, best, places, in, (UNSIGNED)place, count);
}

#undef V
#undef MASK
