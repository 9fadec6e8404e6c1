/* What a backend is asked to run. A kernel is plain data: it names memory, never a node. */
#pragma once

#include "base/dtype.h"
#include "base/layout.h"
#include "kernel/op.h"

/* Elements in a block from the backend's `allocate`, or in aligned host memory on a host device. A
 * stored bool is 0 or 1. No view in a kernel is empty, unless its family says so. */
typedef struct {
    void *memory;
    wk_dtype dtype;
    wk_layout layout;
} wk_view;

/* Inputs may have any strides. Outputs are dense and overlap no input, unless the family says
 * otherwise. "Wide" dtypes are the six that kernels compute in; indices are i32 or i64. */
typedef enum {
    /* Fused elementwise work and reductions. Arguments: a wk_program. */
    WK_PROGRAM,
    /* outputs[0] = inputs[0]: one shape and dtype, both strided. */
    WK_COPY,
    /* out[o, j, i] = table[o, indices[o, j, i], i], of any dtype.
     * Inputs: table [outer, n, inner], indices [outer, m, inner]. An index outside [0, n) gives 0. */
    WK_GATHER,
    /* out[o, indices[o, j, i], i] is updated with values[o, j, i], with the same bits on every run.
     * Inputs: indices and values, [outer, m, inner]. Output: [outer, n, inner], holding the old elements.
     * An index outside [0, n) is skipped. Arguments: a wk_scatter_arguments. */
    WK_SCATTER,
    /* The inclusive scan of [outer, n, inner] along n, in a wide dtype. Arguments: a wk_op, one of add,
     * mul, maximum and minimum. The error of a float sum must not grow in step with n. */
    WK_SCAN,
    /* The first k of [outer, n, inner] in stable order along n, in a wide dtype. NaN is the largest
     * and -0 equals +0. Outputs: [outer, k, inner] each. Arguments: a wk_sort_arguments. */
    WK_SORT,
    /* out[..., m, n] = a[..., m, k] x b[..., k, n], plus bias[..., m, n] if there is a third input.
     * All have one dtype, wide or half, and one batch shape. Halves add up in f32 and round once. */
    WK_MATMUL,
    /* A backend may lack the rest, or accept only some of their kernels. Each has a header in this folder. */
    WK_QUANTIZED_MATMUL,
    WK_ATTENTION,
    WK_CONVOLUTION,
    WK_POOLING,
    WK_RESAMPLE,
    WK_EXTREME,
    WK_FAMILY_COUNT
} wk_family;

typedef struct {
    bool assigns; /* of any dtype; among updates of one element, the greatest j wins */
    wk_op op;     /* otherwise: add, mul, maximum or minimum, of any dtype but bool and the halves */
} wk_scatter_arguments;

typedef struct {
    bool descending;
    bool values, indices; /* which outputs there are, in this order */
    int64_t k;
} wk_sort_arguments;

enum { WK_MAX_ARGUMENTS_SIZE = 512 }; /* a composite's arguments lie in so many bytes */
enum { WK_MAX_KERNEL_INPUTS = 12, WK_MAX_KERNEL_OUTPUTS = 4 }; /* of any family but programs */

typedef struct {
    wk_family family;
    const void *arguments;
    int input_count, output_count;
    const wk_view *inputs, *outputs;
} wk_kernel;

/* The address of a view's first element, on a host device. */
static inline char *wk_view_start(const wk_view *view) {
    return (char *)view->memory + view->layout.offset * wk_dtypes[view->dtype].size;
}
