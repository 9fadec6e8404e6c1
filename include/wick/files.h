/** @file
 * Files of named tensors. */
#ifndef WICK_FILES_H
#define WICK_FILES_H

#include "dict.h"

WK_BEGIN_API

/** Reads a safetensors file into a new dict on `device`. Fails with WK_ERR_IO if it cannot be read, and
 * with WK_ERR_FORMAT if it is damaged or of another kind. */
WK_API wk_dict *wk_load(const char *path, wk_device *device);

WK_END_API
#endif
