/* A kernel's text, written by filling in patterns. */
#pragma once

#include "base/alloc.h"

/* Starts zeroed. Once memory has run out, writing does nothing. */
typedef struct {
    WK_ARRAY(char) text;
    bool failed;
} wk_source;

/* What `$name` stands for in a pattern: `text`, or `number` if that is NULL. A list ends with {0}. */
typedef struct {
    const char *name, *text;
    int number;
} wk_blank;

void wk_source_append(wk_source *source, const char *text, size_t length);
void wk_source_write(wk_source *source, const char *pattern, const wk_blank *blanks);

/* The text so far, or NULL with WK_ERR_MEMORY recorded. */
static inline const char *wk_source_text(const wk_source *source) {
    return source->failed ? NULL : source->text.at;
}

static inline void wk_source_free(wk_source *source) { wk_array_free(&source->text); }
