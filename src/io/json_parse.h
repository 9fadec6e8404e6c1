/* Parsing JSON, as RFC 8259 has it, but without duplicate keys, zero bytes or deep nesting. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *what; /* NULL if the text may be sound, and memory ran out */
    int line, column;
} wk_json_damage;

/* Fills in `damage` if it gives NULL. */
json_t *wk_json_from_text(const char *text, size_t length, wk_json_damage *damage);
