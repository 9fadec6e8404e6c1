/* Compiler attributes and arithmetic that all of the library uses. */
#pragma once

#include "wick/types.h"

#define WK_INLINE static inline __attribute__((always_inline))
#define WK_UNUSED __attribute__((unused))
#define WK_UNREACHABLE() __builtin_unreachable()
#define WK_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define WK_PASTE_(a, b) a##b
#define WK_PASTE(a, b) WK_PASTE_(a, b)
#define WK_QUOTE_(text) #text
#define WK_QUOTE(macro) WK_QUOTE_(macro)

enum { WK_CACHE_LINE = 64 };

static inline int64_t wk_lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t wk_larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* These two take a >= 0 and b > 0. */
static inline int64_t wk_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t wk_round_up(int64_t a, int64_t b) { return wk_ceil_div(a, b) * b; }
