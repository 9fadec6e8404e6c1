/* Safetensors files with metadata of the library's own, under keys that start with "wick.". The metadata is
 * a JSON object of strings, and it counts towards WK_MAX_HEADER_BYTES. */
#pragma once

#include <jansson.h>

#include "wick/files.h"

/* wk_save, whatever the path's extension. Borrows `metadata`. */
bool wk_safetensors_save(const char *path, wk_dict *dict, json_t *metadata);

/* wk_load, which also gives the metadata for json_decref: NULL on failure, and empty if the file has none. */
wk_dict *wk_safetensors_load(const char *path, wk_device *device, json_t **metadata);

/* The metadata alone. */
json_t *wk_safetensors_metadata(const char *path);
