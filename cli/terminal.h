/* What the user sees. Text from a file or an argument goes through `harmless` before it is shown. */
#pragma once

#include <wick.h>

enum { EXIT_DIFFERENT = 1, EXIT_USAGE, EXIT_FILE, EXIT_DEVICE, EXIT_REFUSED };

/* Both write a line to standard error, and make it harmless themselves. */
void warn(const char *format, ...) WK_PRINTF(1, 2);
_Noreturn void fail(int status, const char *format, ...) WK_PRINTF(2, 3);

/* Fails with Wick's message, after the name of the tensor at fault unless that is NULL. */
_Noreturn void fail_as_wick_did(const char *tensor);
#define CHECK(ok) ((ok) ? (void)0 : fail_as_wick_did(NULL))
/* That message without the name of the function that failed. */
const char *error_reason(void);

/* `memory`, unless it is NULL. */
void *allocated(void *memory);

/* A copy, for free(), in which all that is not a visible UTF-8 character is written as \xNN. */
char *harmless(const char *text);
/* Prints that copy, then spaces up to `width` columns. */
void print_padded(const char *text, int width);
int columns_of(const char *text);

/* Returned by value, so that `size_text(bytes).text` can stand in a printf call. */
typedef struct {
    char text[WK_MAX_RANK * sizeof "9223372036854775807, " + WK_QUANT_TEXT_SIZE];
} label;

label size_text(size_t bytes);                   /* "1.5 MiB" */
label shape_text(wk_dims shape);                 /* "[2, 3]" */
label count_text(int64_t count, const char *of); /* "1 tensor", "2 tensors" */

/* One bar at a time, counted in bytes. It shows on standard error if that is a terminal and the work is
 * long. Hide it before printing anything else: it comes back when it next advances. */
void progress_begin(const char *doing, size_t total);
void progress_advance(size_t bytes);
void progress_hide(void);
