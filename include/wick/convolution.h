/** @file
 * Convolution and pooling. */
#ifndef WICK_CONVOLUTION_H
#define WICK_CONVOLUTION_H

#include "error.h"

WK_BEGIN_API

WK_END_API
#endif
