#include "backends/gpu/source.h"

#include <stdio.h>
#include <string.h>

void wk_source_append(wk_source *source, const char *text, size_t length) {
    source->failed =
        source->failed || !wk_array_reserve(&source->text, source->text.count + (int64_t)length + 1);
    if (source->failed) return;
    memcpy(source->text.at + source->text.count, text, length);
    source->text.count += (int)length;
    source->text.at[source->text.count] = '\0';
}

/* An unknown name stays as it is, for the kernel's compiler to point at. */
static void fill_in(wk_source *source, const char *blank, size_t length, const wk_blank *blanks) {
    for (; blanks && blanks->name; blanks++) {
        if (strlen(blanks->name) != length - 1 || memcmp(blanks->name, blank + 1, length - 1) != 0) continue;
        char digits[sizeof "-2147483648"];
        snprintf(digits, sizeof digits, "%d", blanks->number);
        const char *text = blanks->text ? blanks->text : digits;
        wk_source_append(source, text, strlen(text));
        return;
    }
    wk_source_append(source, blank, length);
}

void wk_source_write(wk_source *source, const char *pattern, const wk_blank *blanks) {
    while (*pattern) {
        bool is_blank = *pattern == '$';
        size_t length =
            is_blank ? 1 + strspn(pattern + 1, "abcdefghijklmnopqrstuvwxyz") : strcspn(pattern, "$");
        if (is_blank) fill_in(source, pattern, length, blanks);
        else wk_source_append(source, pattern, length);
        pattern += length;
    }
}
