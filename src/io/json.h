/* JSON in files: Jansson, with bounds and Wick's errors. */
#pragma once

#include <jansson.h>

#include "io/file.h"

/* Editors on Windows start UTF-8 with one. */
const char *wk_after_byte_order_mark(const char *text, size_t length);

/* Parses an object that `file` holds. Text with more values than WK_MAX_FILE_ARRAYS arrays could need is
 * refused first, since each takes many times its length in memory. */
json_t *wk_json_parse(const wk_file *file, const char *text, size_t length);
/* The same for bytes that are still in the file. */
json_t *wk_json_read(const wk_file *file, int64_t offset, uint64_t length);

/* Refuses to save text that those two would refuse for its many values. */
bool wk_json_can_be_read_back(const char *text);

/* Reads an array of up to WK_MAX_RANK numbers, none negative. Records nothing. */
bool wk_json_sizes(const json_t *array, wk_dims *sizes);

/* Refuses text that is not UTF-8. */
bool wk_require_utf8(const char *text);

/* NULL if memory runs out, which the functions below record when they are given it. */
json_t *wk_json_of_ints(const int64_t *numbers, size_t count);
json_t *wk_json_of_sizes(wk_dims sizes);

/* Takes over `value`. Refuses a key that is not UTF-8. */
bool wk_json_set(json_t *object, const char *key, json_t *value);
/* These also make `*object` if it is NULL. */
bool wk_json_put(json_t **object, const char *key, json_t *value);
bool wk_json_put_text(json_t **object, const char *key, const char *text);

/* Compact text, for wk_dealloc. */
char *wk_json_text(const json_t *value);
