/* What resample.cu is told. The host and the device both include this. */
#pragma once

#include "arguments.h"

typedef struct {
    const int32_t *places;
    const void *weights; /* or NULL */
    int64_t taps, from;
} wk_cuda_taps;

typedef struct {
    wk_cuda_rows in;
    void *out;
    int64_t planes;
    wk_cuda_items items; /* of the result, with a few planes as one */
    wk_cuda_taps rows, columns;
} wk_cuda_resample_arguments;

enum { WK_CUDA_RESAMPLED_PLANES = 8 }; /* by one thread, which reads its taps once for them all */
