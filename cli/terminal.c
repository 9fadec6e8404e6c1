#include "terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

void *allocated(void *memory) {
    if (memory) return memory;
    progress_hide();
    fputs("error: out of memory\n", stderr);
    exit(EXIT_DEVICE);
}

/* The marks that turn the direction of the text after them count as printable to the C library. */
static bool is_visible(wchar_t code) {
    return iswprint((wint_t)code) && code != 0x61C && !(code >= 0x200B && code <= 0x200F) &&
           !(code >= 0x202A && code <= 0x202E) && !(code >= 0x2060 && code <= 0x2069);
}

char *harmless(const char *text) {
    size_t left = strlen(text);
    char *copy = allocated(calloc(left + 1, strlen("\\xNN"))), *out = copy;
    for (size_t length; left; text += length, left -= length) {
        wchar_t code;
        length = mbrtowc(&code, text, left, &(mbstate_t){0});
        if (length <= left && is_visible(code)) {
            out = mempcpy(out, text, length);
        } else {
            length = 1;
            out += snprintf(out, sizeof "\\xNN", "\\x%02x", (unsigned char)*text);
        }
    }
    return copy;
}

int columns_of(const char *text) {
    char *shown = harmless(text);
    int columns = 0;
    wchar_t code;
    for (const char *at = shown; *at; columns += wcwidth(code))
        at += mbrtowc(&code, at, MB_CUR_MAX, &(mbstate_t){0});
    free(shown);
    return columns;
}

void print_padded(const char *text, int width) {
    char *shown = harmless(text);
    int spaces = width - columns_of(text);
    printf("%s%*s", shown, spaces > 0 ? spaces : 0, "");
    free(shown);
}

WK_PRINTF(2, 0) static void complain(const char *prefix, const char *format, va_list values) {
    char message[2048];
    vsnprintf(message, sizeof message, format, values);
    char *shown = harmless(message);
    progress_hide();
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", prefix, shown);
    free(shown);
}

void warn(const char *format, ...) {
    va_list values;
    va_start(values, format);
    complain("warning", format, values);
    va_end(values);
}

void fail(int status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    complain("error", format, values);
    va_end(values);
    exit(status);
}

static int exit_status_of(wk_status status) {
    if (status == WK_ERR_IO || status == WK_ERR_FORMAT) return EXIT_FILE;
    return status == WK_ERR_DEVICE || status == WK_ERR_MEMORY ? EXIT_DEVICE : EXIT_REFUSED;
}

void fail_as_wick_did(const char *tensor) {
    int status = exit_status_of(wk_error_status());
    if (tensor) fail(status, "\"%.200s\": %s", tensor, wk_error());
    fail(status, "%s", status == EXIT_REFUSED ? wk_error() : error_reason());
}

const char *error_reason(void) {
    const char *colon = strstr(wk_error(), ": ");
    return colon ? colon + strlen(": ") : wk_error();
}

label size_text(size_t bytes) {
    label out;
    double size = (double)bytes / 1024;
    const char *unit = "KMGTPE";
    for (; size >= 1024; size /= 1024) unit++;
    if (bytes < 1024) snprintf(out.text, sizeof out.text, "%zu B", bytes);
    else snprintf(out.text, sizeof out.text, "%.1f %ciB", size, *unit);
    return out;
}

label shape_text(wk_dims shape) {
    label out = {"["};
    size_t used = 1;
    for (int dim = 0; dim < shape.count; dim++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, dim ? ", " : "",
                                 shape.at[dim]);
    out.text[used] = ']';
    return out;
}

label count_text(int64_t count, const char *of) {
    label out;
    snprintf(out.text, sizeof out.text, "%" PRId64 " %s%s", count, of, count == 1 ? "" : "s");
    return out;
}

enum { LONG_WORK_BYTES = 16 << 20, BAR_WIDTH = 30, HIDDEN = -1 };

static struct progress {
    const char *doing;
    size_t done, total;
    bool wanted;
    int percent_shown;
} bar = {.percent_shown = HIDDEN};

void progress_hide(void) {
    if (bar.percent_shown != HIDDEN) fputs("\r\033[K", stderr);
    bar.percent_shown = HIDDEN;
}

void progress_begin(const char *doing, size_t total) {
    progress_hide();
    bar = (struct progress){doing, 0, total, total >= LONG_WORK_BYTES && isatty(STDERR_FILENO), HIDDEN};
    progress_advance(0);
}

void progress_advance(size_t bytes) {
    if (!bar.wanted) return;
    bar.done += bytes;
    int percent = bar.done >= bar.total ? 100 : (int)(100 * (double)bar.done / (double)bar.total);
    if (percent == bar.percent_shown) return;
    char filled[BAR_WIDTH + 1] = "";
    memset(filled, '#', (size_t)percent * BAR_WIDTH / 100);
    fflush(stdout);
    fprintf(stderr, "\r%s [%-*s] %3d%% of %s", bar.doing, BAR_WIDTH, filled, percent,
            size_text(bar.total).text);
    bar.percent_shown = percent;
}
