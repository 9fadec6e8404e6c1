/** @file
 * Quantized tensors. */
#ifndef WICK_QUANTIZE_H
#define WICK_QUANTIZE_H

#include "error.h"

WK_BEGIN_API

WK_END_API
#endif
