/* WK_EXTREME: where along one dimension the greatest or least element first stands. A NaN beats any number.
 *
 * Input: any dtype and rank. Outputs, of its shape with that dimension 1: the indices, then the elements
 * themselves if they are wanted. */
#pragma once

#include "kernel/kernel.h"

typedef struct {
    int dim;
    bool greatest, values;
} wk_extreme_arguments;
