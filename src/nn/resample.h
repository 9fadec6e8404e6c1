#pragma once

#include "kernel/resample.h"
#include "nn/nn.h"

/* What the samples along one axis are made of. Both are [samples, taps]. Weights that are all 1 may be
 * wk_none(), for both axes or for neither. */
typedef struct {
    wk_tensor *places, *weights;
} wk_taps;

/* Of untracked [planes, rows, columns]. Use it inside WK_ENTER. */
wk_tensor *wk_resample(wk_tensor *planes, wk_taps rows, wk_taps columns);
