/* Tensors that come from the host's memory. */
#pragma once

#include "tensor/convert.h"

/* A tensor with a buffer of its own, which its maker must fill before anyone else sees it. */
wk_tensor *wk_allocate(wk_dims shape, wk_dtype dtype, wk_device *device);

/* wk_from_buffer of any device's memory, inside WK_ENTER. */
wk_tensor *wk_borrow(const void *data, wk_dims shape, wk_dims strides, wk_dtype dtype, wk_device *device,
                     void (*release)(void *user), void *user);

/* What to take bytes from outside in as, before casting them to `dtype`: a host's bool is true unless it
 * is 0, while a stored one is 0 or 1. */
static inline wk_dtype wk_raw_dtype(wk_dtype dtype) { return dtype == WK_BOOL ? WK_U8 : dtype; }
