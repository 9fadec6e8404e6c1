/* The binary interface of DLPack 1.x. It is declared here because Debian 12's package is of version 0.6,
 * which has neither the versioned struct nor bools. */
#pragma once

#include <stdint.h>

enum { WK_DL_MAJOR = 1, WK_DL_READ_ONLY = 1 };
enum { WK_DL_CPU = 1, WK_DL_CUDA = 2, WK_DL_CUDA_PINNED = 3, WK_DL_CUDA_MANAGED = 13 };
enum { WK_DL_INT = 0, WK_DL_UINT = 1, WK_DL_FLOAT = 2, WK_DL_BFLOAT = 4, WK_DL_BOOL = 6 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} wk_dl_dtype;

/* Every major version starts with the fields up to `flags`. */
typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self); /* may be NULL */
    uint64_t flags;

    void *data;
    int32_t device_kind, device_index;
    int32_t rank;
    wk_dl_dtype dtype;
    int64_t *shape, *strides; /* strides count elements; NULL means row-major */
    uint64_t byte_offset;
} wk_dl_tensor;
