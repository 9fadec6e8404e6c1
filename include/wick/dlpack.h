/** @file
 * Sharing tensors with other libraries. */
#ifndef WICK_DLPACK_H
#define WICK_DLPACK_H

#include "error.h"

WK_BEGIN_API

WK_END_API
#endif
