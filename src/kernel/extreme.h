/* WK_EXTREME: where along one dimension the greatest or least element first stands. A NaN beats any number.
 *
 * Input: any dtype and rank. Outputs, of its shape with that dimension 1: the indices, then the elements
 * themselves if they are wanted. */
#pragma once

#include "kernel/program.h"

typedef struct {
    int dim;
    bool greatest, values;
} wk_extreme_arguments;

/* The input, whose rank is at least 1, around that dimension. */
static inline wk_domain wk_extreme_domain(const wk_kernel *kernel) {
    const wk_layout *layout = &kernel->inputs->layout;
    int dim = ((const wk_extreme_arguments *)kernel->arguments)->dim;
    return (wk_domain){wk_product(dim, layout->sizes), layout->sizes[dim],
                       wk_product(layout->rank - dim - 1, layout->sizes + dim + 1)};
}
