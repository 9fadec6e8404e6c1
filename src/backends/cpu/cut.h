/* Cutting a length into parts, for the caches and for the threads. */
#pragma once

#include "base/common.h"

/* A length, cut as evenly as whole units allow. */
typedef struct {
    int64_t length, unit, units, parts;
} wk_cut;

typedef struct {
    int64_t first, count;
} wk_span;

/* Into as few parts as keeps them to `most`, a multiple of the unit. */
static inline wk_cut wk_cut_of(int64_t length, int64_t unit, int64_t most) {
    if (length <= unit) return (wk_cut){length, unit, 1, 1};
    return (wk_cut){length, unit, wk_ceil_div(length, unit), wk_ceil_div(length, most)};
}

static inline int64_t wk_longest_part(const wk_cut *cut) {
    return cut->parts == 1 ? cut->length : wk_ceil_div(cut->units, cut->parts) * cut->unit;
}

/* Takes the lowest digit, in base `parts`, off `index`, and gives that part. */
static inline wk_span wk_take_part(const wk_cut *cut, int64_t *index) {
    if (cut->parts == 1) return (wk_span){0, cut->length};
    int64_t part = *index % cut->parts, units = cut->units / cut->parts, longer = cut->units % cut->parts;
    int64_t first = (part * units + wk_lesser(part, longer)) * cut->unit;
    *index /= cut->parts;
    return (wk_span){first, wk_lesser((units + (part < longer)) * cut->unit, cut->length - first)};
}
