/* Text for people to read. */
#pragma once

#include <stdarg.h>

#include "wick/types.h"

/* Returned by value, so that `wk_dims_text(shape).text` can stand in a printf call. */
typedef struct {
    char text[WK_MAX_RANK * sizeof "-9223372036854775808, " + sizeof "bf16[]"];
} wk_text;

/* "[2, 3]", after `prefix`: a dtype's name, or "". */
wk_text wk_sizes_text(const char *prefix, int count, const int64_t *sizes);
wk_text wk_dims_text(wk_dims dims);

bool wk_is_utf8(const char *text);

/* Copies as much of `raw` as fits, writing control characters and bytes that are not UTF-8 as \xNN,
 * so that text from a user or a file cannot steer a terminal. */
void wk_escape(const char *raw, char *out, size_t size);

typedef struct {
    char text[1024];
} wk_formatted;

/* Expands a caller's printf format. Refuses NULL, and text that is too long. */
bool wk_format_argument(wk_formatted *out, const char *format, va_list arguments) WK_PRINTF(2, 0);
