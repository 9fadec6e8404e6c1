/** @file
 * Sharing memory with other libraries through DLPack 1.x, on the CPU and on CUDA.
 *
 * Include DLPack's own dlpack.h, of version 1.0 or later, to look inside the struct. On CUDA, Wick keeps in
 * order with the legacy default stream, which is PyTorch's and CuPy's default. Work on a non-blocking stream
 * must be finished, or ordered before the default stream, by the time that Wick gets the memory or gets it
 * back. */
#ifndef WICK_DLPACK_H
#define WICK_DLPACK_H

#include "error.h"

WK_BEGIN_API

struct DLManagedTensorVersioned;

/** Computes `t`, waits for it, and lends its memory, read-only. That stays valid and unchanged, even if `t`
 * is set or freed, until the caller runs the struct's deleter, once, on any thread.
 *
 * Nothing is copied, except that a quantized tensor gives its floats, and one with a reversed dimension is
 * made dense, since PyTorch takes no negative stride. */
WK_API struct DLManagedTensorVersioned *wk_to_dlpack(wk_tensor *t);

/** A tensor over the memory of `managed`, which it takes over: the deleter runs once, on any thread, when
 * Wick has finished with the memory, and on failure too. Until then the memory must stay unchanged; Wick
 * never writes there.
 *
 * Nothing is copied, unless the elements are misaligned, or are bools other than 0 and 1. Another major
 * version, kind of device or dtype is WK_ERR_UNSUPPORTED. */
WK_API wk_tensor *wk_from_dlpack(struct DLManagedTensorVersioned *managed);

WK_END_API
#endif
