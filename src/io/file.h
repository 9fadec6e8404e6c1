/* A file that tensors are read from. Every failure names its path. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

typedef struct {
    char *path;
    int descriptor;
    int64_t size;
    _Atomic(struct wk_mapping *) mapping; /* made on first use */
} wk_file;

/* Opens a regular file. */
wk_file *wk_file_open(const char *path);
void wk_file_free(wk_file *file);

/* Records WK_ERR_FORMAT, with what is wrong with the file. */
bool wk_file_refuse(const wk_file *file, const char *format, ...) WK_PRINTF(2, 3);

/* Reads all of `bytes` bytes, from `offset` on. */
bool wk_file_read(const wk_file *file, int64_t offset, void *out, size_t bytes);

/* Reads a header into new memory, once it is known to lie in the file and within WK_MAX_HEADER_BYTES. */
char *wk_file_read_header(const wk_file *file, int64_t offset, uint64_t bytes);

/* wk_from_buffer of the elements at `offset`. The tensor may outlive `file`. */
wk_tensor *wk_file_map(wk_file *file, int64_t offset, wk_dims shape, wk_dtype dtype);

/* A path without its folders. */
const char *wk_file_name(const char *path);
