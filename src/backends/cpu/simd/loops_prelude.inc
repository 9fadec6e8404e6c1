/* The functions that the op table's formulas name, for one wide type T. kernel/op.h says what each does. */

WK_INLINE bool TYPED(is_less)(T a, T b) { return a < b; } /* hides from the compiler that T may be unsigned */
WK_INLINE bool TYPED(is_negative)(T a) { return TYPED(is_less)(a, 0); }
WK_INLINE T TYPED(signum)(T a) { return a > 0 ? 1 : TYPED(is_negative)(a) ? (T)-1 : 0; }

#ifdef SUFFIX
/* All ones are a NaN. Setting them takes no branch, so a tree of these still vectorizes. */
WK_INLINE T TYPED(nan_if)(bool condition, T value) {
    union {
        T value;
        UNSIGNED bits;
    } both = {value};
    both.bits |= -(UNSIGNED)condition;
    return both.value;
}

WK_INLINE T TYPED(larger)(T a, T b) { return TYPED(nan_if)(a != a, a > b ? a : b); }
WK_INLINE T TYPED(lesser)(T a, T b) { return TYPED(nan_if)(a != a, a < b ? a : b); }
WK_INLINE T TYPED(absolute)(T a) { return WK_PASTE(fabs, SUFFIX)(a); }
WK_INLINE T TYPED(nearest)(T a) { return WK_PASTE(nearbyint, SUFFIX)(a); }
WK_INLINE T TYPED(down)(T a) { return WK_PASTE(floor, SUFFIX)(a); }
WK_INLINE T TYPED(up)(T a) { return WK_PASTE(ceil, SUFFIX)(a); }
WK_INLINE T TYPED(inward)(T a) { return WK_PASTE(trunc, SUFFIX)(a); }
WK_INLINE T TYPED(root)(T a) { return WK_PASTE(sqrt, SUFFIX)(a); }
#else
WK_INLINE T TYPED(larger)(T a, T b) { return a > b ? a : b; }
WK_INLINE T TYPED(lesser)(T a, T b) { return a < b ? a : b; }
WK_INLINE T TYPED(absolute)(T a) { return TYPED(is_negative)(a) ? -a : a; }
WK_INLINE T TYPED(nearest)(T a) { return a; }
WK_INLINE T TYPED(down)(T a) { return a; }
WK_INLINE T TYPED(up)(T a) { return a; }
WK_INLINE T TYPED(inward)(T a) { return a; }

WK_INLINE bool TYPED(is_minus_one)(T a) { return TYPED(is_negative)(a) && a == (T)-1; }

/* CPUs divide vectors of floats only. An f64 holds a 32-bit quotient closely enough to truncate it. */
WK_INLINE T TYPED(quotient)(T a, T b) {
    bool special = (b == 0) | TYPED(is_minus_one)(b);
    T divisor = special ? 1 : b, exact = sizeof(T) == 4 ? (T)((double)a / (double)divisor) : a / divisor;
    return special ? a * b : exact;
}

WK_INLINE T TYPED(rest)(T a, T b) { return b == 0 ? 0 : a - TYPED(quotient)(a, b) * b; }

WK_INLINE T TYPED(power)(T a, T b) {
    if (TYPED(is_negative)(b) && a != 1 && a != (T)-1) return 0;
    T result = 1;
    for (uint64_t bits = TYPED(is_negative)(b) ? b & 1 : b; bits; bits >>= 1, a *= a)
        result *= bits & 1 ? a : 1;
    return result;
}

WK_INLINE T TYPED(shift_left)(T a, T b) { return (UNSIGNED)b < 8 * sizeof(T) ? (T)((UNSIGNED)a << b) : 0; }

WK_INLINE T TYPED(shift_right)(T a, T b) {
    return (UNSIGNED)b < 8 * sizeof(T) ? a >> b : TYPED(is_negative)(a) ? (T)-1 : 0;
}
#endif
