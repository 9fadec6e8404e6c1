/* An array of elements in a file, and the two ways to make a tensor of it. */
#pragma once

#include "io/stream.h"

typedef struct {
    char *name;
    wk_dtype dtype;
    wk_dims shape;
    wk_region region;
    int64_t skipped; /* bytes of the region before the elements */
    bool byte_swapped, column_major;
    bool is_part; /* of a quantized tensor */
} wk_stored;

/* The dtype that wk_dtype_name calls so, in either case; else WK_DTYPE_NONE. */
wk_dtype wk_dtype_named(const char *name);

/* The bytes of such an array, or -1 if no tensor could be so large. No size is negative. */
int64_t wk_stored_bytes(wk_dims shape, wk_dtype dtype);

wk_tensor *wk_stored_load(const wk_stored *array, wk_device *device);
wk_tensor *wk_stored_map(const wk_stored *array);
