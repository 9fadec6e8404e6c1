/* Recording failures. An internal function that can fail returns NULL or false once it has
 * recorded why; a public one that returns a status ends with wk_status_of. */
#pragma once

#include "wick/error.h"

/* Records "<operation>: <message>", with control characters escaped. Returns false, so that a check
 * can end with `return wk_refuse(...)`. It calls the user's handler: hold no lock. */
bool wk_refuse(wk_status status, const char *format, ...) WK_PRINTF(2, 3) __attribute__((cold));

/* wk_refuse for functions that return a pointer. */
#define wk_fail(...) (wk_refuse(__VA_ARGS__), NULL)

/* Records the last failure again, with `status` and with a context before its cause. Returns false. */
bool wk_refuse_within(wk_status status, const char *format, ...) WK_PRINTF(2, 3) __attribute__((cold));

/* How many failures this thread has recorded: it tells a new message from an old one. */
unsigned wk_failure_count(void);

/* Records that `what` is NULL, unless a message is there already: that one tells why it is NULL. */
void wk_refuse_null(const char *what) __attribute__((cold));

static inline bool wk_given(const void *object, const char *what) {
    if (!object) wk_refuse_null(what);
    return object != NULL;
}

static inline wk_status wk_status_of(bool succeeded) { return succeeded ? WK_OK : wk_error_status(); }

/* The public operation that this thread is in, or NULL. The outermost one names every failure. It is ""
 * while that one calls a user's function, whose own calls then count as outermost. */
extern _Thread_local const char *wk_operation;

static inline const char *wk_name_operation(const char *function) {
    const char *outer = wk_operation;
    if (!outer || !*outer) wk_operation = function + sizeof "wk_" - 1;
    return outer;
}

static inline void wk_restore_operation(const char *const *outer) { wk_operation = *outer; }

/* Opens a public function that makes no handles: failures carry its name until it returns. */
#define WK_NAME_ERRORS                                                                                       \
    const char *const wk_outer_ __attribute__((cleanup(wk_restore_operation), unused)) =                     \
        wk_name_operation(__func__)

/* Refuses a struct's `reserved` fields unless they are zero. */
static inline bool wk_reserved_are_zero(const int64_t reserved[4]) {
    return !(reserved[0] | reserved[1] | reserved[2] | reserved[3]) ||
           wk_refuse(WK_ERR_ARGUMENT, "the reserved fields must be zero");
}
