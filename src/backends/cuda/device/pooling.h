/* What the pooling kernels are told. The host and the device both include this. */
#pragma once

#include "kernel/window.h"

typedef struct {
    void *start;
    int64_t strides[WK_WINDOW_RANK];
} wk_cuda_volumes;

typedef struct {
    wk_pooling_arguments how;
    int64_t channels, count; /* count: of the threads that have work */
    wk_cuda_volumes x, y;    /* those of the two that are inputs; the places, in place of x */
    void *out;
    /* On the way back, dense for each window: what it passes back, and its greatest element's place. */
    void *shares, *places;
} wk_cuda_pooling_arguments;
