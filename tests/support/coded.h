/* Runs WK_QUANTIZED_MATMUL on drawn operands, below the public API, so that every layout reaches the kernel
 * and each operand ends where its memory does. */
#pragma once

#include "kernel/codes.h"
#include "support/test.h"

typedef enum {
    EXACT_OPERAND,   /* rounding it to 8 bits a block changes nothing */
    ANY_OPERAND,     /* with magnitudes that differ widely from block to block */
    EXTREME_OPERAND, /* it and the codes are all as large as can be, with signs that do not cancel */
    WORST_OPERAND,   /* its errors are as large as the bound allows, and do not cancel */
} operand_kind;

/* Members that are left out give blocks of 32 along k, f32, and dense operands. */
typedef struct {
    int64_t m, k, n;
    wk_code_type type;
    bool along_n; /* the weight is [k, n] */
    int64_t block_rows, block_columns;
    wk_dtype dtype, scale_dtype;
    operand_kind operand;
    bool bias;
    bool strided; /* all operands run backwards with gaps, and the codes start at an odd address */
    int64_t batch;
} coded_case;

/* The inputs, dense, and what the weights stand for. */
typedef struct {
    coded_case of;
    host_array a, codes, scales, bias, weights;
} coded_operands;

/* Skips the test if the device has no such kernel. */
coded_operands draw_coded(wk_device *device, coded_case of);
void free_coded(coded_operands operands);

/* The device's result, which needs a host_free. */
host_array multiply_coded(wk_device *device, const coded_operands *operands);

/* Checks a result against plain loops, and gives the greatest error as a share of the documented bound. Where
 * plain loops give no finite result, neither may the kernel. */
double check_coded_result(const coded_operands *operands, host_array got);

/* All of the above. */
double check_coded(wk_device *device, coded_case of);
