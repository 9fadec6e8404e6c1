/* A template: a wk_draw's normal numbers for T. Takes T, NAME, BITS, the loop APPLY that has its logarithm,
 * and the TERMS that its sine needs, and undefines them. */

#define SIGNED WK_PASTE(WK_PASTE(int, BITS), _t)

WK_INLINE T TYPED(fraction_of)(SIGNED word) { return (T)(word | 1) / (T)(1ULL << (BITS - 1)); }

/* sin(pi x / 2) for |x| <= 1, by Taylor's series. */
WK_INLINE T TYPED(sine_of_quarter_turns)(T x) {
    T square = x * x, sum = 1;
    UNROLLED
    for (int i = TERMS - 1; i > 0; i--)
        sum = 1 - sum * (square * (T)(M_PI_2 * M_PI_2 / (2 * i * (2 * i + 1))));
    return sum * x * (T)M_PI_2;
}

static void TYPED(draw)(void *out, wk_draw draw, uint64_t first, int64_t count) {
    enum { MOST_PAIRS = 256 };
    SIGNED words[2 * MOST_PAIRS];
    T logs[MOST_PAIRS], normals[2 * MOST_PAIRS];
    for (int64_t done = 0, taken; done < count; done += taken) {
        uint64_t at = first + (uint64_t)done;
        int64_t skipped = (int64_t)(at % 2);
        taken = wk_lesser(count - done, WK_LENGTH(normals) - skipped);
        int64_t pair_count = wk_ceil_div(skipped + taken, 2);
        WK_PASTE(draw_u, BITS)(words, draw, at - at % 2, 2 * pair_count);
        EACH(i, pair_count) logs[i] = absolute(TYPED(fraction_of)(words[2 * i]));
        APPLY(logs, (wk_tile){logs, false}, (wk_tile){logs, true}, pair_count, WK_OP_log);
        EACH(i, pair_count) {
            T size = root(-2 * logs[i]), radius = words[2 * i] < 0 ? -size : size;
            T angle = TYPED(fraction_of)(words[2 * i + 1]);
            normals[2 * i] = radius * TYPED(sine_of_quarter_turns)(angle);
            normals[2 * i + 1] = radius * TYPED(sine_of_quarter_turns)(1 - absolute(angle));
        }
        memcpy((T *)out + done, normals + skipped, (size_t)taken * sizeof(T));
    }
}

#undef SIGNED
#undef T
#undef NAME
#undef BITS
#undef APPLY
#undef TERMS
