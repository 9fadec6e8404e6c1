/* How a kernel reaches memory. For an operand called x, whose values are computed in the type T, it may call
 *     read_x(at) -> array<T, unit>     write_x(at, array<T, unit>)
 *     get_x(at) -> T                   put_x(at, T)                    if the unit is 1
 * where `at` counts elements from the start of the buffer. */
#pragma once

#include "backends/gpu/source.h"
#include "base/dtype.h"

/* It has no padding, so its bytes can be part of a cache's key. */
typedef struct {
    char name[15];
    uint8_t dtype;
    uint8_t unit; /* elements in one access */
    bool written;
    uint8_t twin;    /* if not 0, it uses the bindings of the operand whose index is one less than this */
    uint8_t windows; /* how many bindings it has */
} wk_webgpu_operand;

enum { WK_WEBGPU_LARGEST_CELL = 16 };

/* Whether so many aligned neighbours can be one access. */
static inline bool wk_webgpu_can_pack(wk_dtype dtype, int count) {
    int size = wk_dtypes[dtype].size;
    return size <= 4 && size * count >= 4 && size * count <= WK_WEBGPU_LARGEST_CELL;
}

/* Writes the operands' bindings, numbered from 1, and their functions. */
void wk_webgpu_declare(wk_source *source, const wk_webgpu_operand *operands, int count, size_t window_bytes);
