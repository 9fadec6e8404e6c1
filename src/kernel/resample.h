/* WK_RESAMPLE: each element of a plane is a weighted sum of a few of another plane's.
 *
 *     out[o, i, j] = sum over a and b of row_weights[i, a] * column_weights[j, b] *
 *                                        in[o, row_places[i, a], column_places[j, b]]
 *
 * The planes have one float dtype, the weights its wide one, and the places are i32. A tap whose place is
 * outside the plane is left out, whatever its weight. Without the last two inputs, every weight is 1. There
 * are no arguments. */
#pragma once

#include "kernel/kernel.h"

enum { WK_PLANES, WK_ROW_PLACES, WK_COLUMN_PLACES, WK_ROW_WEIGHTS, WK_COLUMN_WEIGHTS, WK_RESAMPLE_INPUTS };

/* NULL if that input is left out. */
static inline const void *wk_resample_weights(const wk_kernel *kernel, int input) {
    return input < kernel->input_count ? wk_view_start(&kernel->inputs[input]) : NULL;
}

static inline bool wk_resample_tables_are_dense(const wk_kernel *kernel) {
    for (int i = WK_ROW_PLACES; i < kernel->input_count; i++)
        if (!wk_layout_is_dense(&kernel->inputs[i].layout)) return false;
    return true;
}
