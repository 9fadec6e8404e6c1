/** @file
 * What a tensor is. None of these computes anything.
 *
 * Given NULL, each gives a value that every call rejects, never one that means "any". */
#ifndef WICK_PROPERTIES_H
#define WICK_PROPERTIES_H

#include "error.h"

WK_BEGIN_API

/** The number of dimensions; INT_MIN for NULL. */
WK_API int wk_rank(wk_tensor *t);

/** The size of each dimension; a `count` of -1 for NULL. */
WK_API wk_dims wk_shape_of(wk_tensor *t);

/** The size of dimension `dim`, which counts from the end if it is negative. On failure, a large negative
 * number that is not WK_OPEN. */
WK_API int64_t wk_size(wk_tensor *t, int dim);

/** The number of elements; for NULL, as wk_size. */
WK_API int64_t wk_numel(wk_tensor *t);

/** The bytes that the elements take when stored one after another, or a quantized tensor's codes and scales;
 * 0 for NULL. */
WK_API size_t wk_nbytes(wk_tensor *t);

/** The type of the elements; WK_DTYPE_NONE for NULL. */
WK_API wk_dtype wk_dtype_of(wk_tensor *t);

/** Whether the elements are bools, ints or floats; WK_KIND_NONE for NULL. */
WK_API wk_kind wk_kind_of(wk_tensor *t);

/** Where the tensor lives; NULL for NULL. */
WK_API wk_device *wk_device_of(wk_tensor *t);

/** A new handle to `t` if it has this kind and shape, where a size of -1 matches any. Otherwise NULL,
 * with WK_ERR_DTYPE or WK_ERR_SHAPE. */
WK_API wk_tensor *wk_expect(wk_tensor *t, wk_kind kind, wk_dims shape);

WK_END_API
#endif
