/* Fashion-MNIST, from its gzipped IDX files. */
#pragma once

#include <wick.h>

typedef struct {
    wk_tensor *images; /* u8 [count, SIDE, SIDE] */
    wk_tensor *labels; /* u8 [count] */
} dataset;

/* `part` is "train" or "t10k". Reads only the first `most` examples. */
dataset read_dataset(const char *folder, const char *part, int64_t most, wk_device *device);
