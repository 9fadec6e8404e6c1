/* What row_product.cu is told. The host and the device both include this. A chunk is 16 aligned bytes. */
#pragma once

#include "base/common.h"

enum { WK_CUDA_ROW_PRODUCT_CHUNKS = 4 }; /* that a thread loads at a time */

typedef struct {
    const void *row, *matrix, *bias; /* the bias may be NULL */
    void *out;
    int64_t columns, column_stride; /* of the matrix; the stride counts chunks */
    int64_t bias_stride;
    int32_t chunks;        /* in the row, and in each column */
    uint32_t early_blocks; /* so many may start before the kernel ahead has ended */
} wk_cuda_row_product_arguments;
