#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/lock.h"
#include "base/text.h"

enum { MESSAGE_SIZE = 1024 };

_Thread_local const char *wk_operation;
static _Thread_local unsigned failures;
static _Thread_local wk_status recorded_status;
static _Thread_local char recorded_message[MESSAGE_SIZE];

static struct listener {
    void (*handler)(wk_status, const char *, void *);
    void *user;
} listener;

bool wk_refuse(wk_status status, const char *format, ...) {
    char raw[MESSAGE_SIZE];
    int prefix = wk_operation && *wk_operation ? snprintf(raw, sizeof raw, "%s: ", wk_operation) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw + prefix, sizeof raw - (size_t)prefix, format, arguments);
    va_end(arguments);
    wk_escape(raw, recorded_message, sizeof recorded_message);
    recorded_status = status;
    failures++;

    wk_lock(WK_LOCK_HANDLER);
    struct listener current = listener;
    wk_unlock(WK_LOCK_HANDLER);
    if (current.handler) current.handler(status, recorded_message, current.user);
    return false;
}

bool wk_refuse_within(wk_status status, const char *format, ...) {
    char context[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    size_t length = wk_operation ? strlen(wk_operation) : 0;
    bool is_own =
        length && strncmp(recorded_message, wk_operation, length) == 0 && recorded_message[length] == ':';
    return wk_refuse(status, "%s: %s", context, recorded_message + (is_own ? length + 2 : 0));
}

unsigned wk_failure_count(void) { return failures; }

void wk_refuse_null(const char *what) {
    if (recorded_status == WK_OK) wk_refuse(WK_ERR_ARGUMENT, "%s is NULL", what);
}

const char *wk_error(void) { return recorded_message; }

wk_status wk_error_status(void) { return recorded_status; }

wk_status wk_error_set(wk_status status, const char *format, ...) {
    char message[MESSAGE_SIZE] = "failed";
    va_list arguments;
    va_start(arguments, format);
    if (format) vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return wk_status_of(wk_refuse(status == WK_OK ? WK_ERR_ARGUMENT : status, "%s", message));
}

void wk_error_clear(void) {
    recorded_status = WK_OK;
    recorded_message[0] = '\0';
}

void wk_on_error(void (*handler)(wk_status, const char *message, void *user), void *user) {
    wk_lock(WK_LOCK_HANDLER);
    listener = (struct listener){handler, user};
    wk_unlock(WK_LOCK_HANDLER);
}
