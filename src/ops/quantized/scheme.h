/* What each value type is, and which schemes there are. */
#pragma once

#include "kernel/codes.h"
#include "ops/ops.h"

typedef struct {
    const char *name;
    wk_code_type type;
    int fraction_bits; /* of a small float; 0 for an int */
    double least, most;
    double unit; /* the least positive value */
} wk_quant_traits;

enum { WK_QUANT_VALUE_COUNT = WK_E2M1 + 1 };

extern const wk_quant_traits wk_quant_values[WK_QUANT_VALUE_COUNT];

static inline int wk_quant_bits(wk_quant_value value) { return wk_code_bits(wk_quant_values[value].type); }

static inline bool wk_is_full_range(wk_quant_value value) {
    return -wk_quant_values[value].least > wk_quant_values[value].most;
}

/* Refuses a scheme that fits no tensor, and fills in what was left out. */
bool wk_resolve_scheme(wk_quant_scheme *scheme);
