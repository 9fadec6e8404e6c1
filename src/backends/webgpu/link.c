#include "backends/webgpu/link.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/gpu/generate.h"

extern const char *const wk_wgsl_file_texts[];

enum { MAX_DEFINITIONS = 512, MAX_NAME = 64 };

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

typedef struct {
    const char *start, *name, *name_end, *end;
} definition;

static definition definitions[MAX_DEFINITIONS];
static int definition_count;

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

static void index_text(const char *line) {
    while (*line && definition_count < MAX_DEFINITIONS) {
        const char *start = line;
        line = next_line(line);
        if (!islower((unsigned char)*start)) continue;
        while (*line && strchr(" })\n", *line)) line = next_line(line);
        const char *name = start + strcspn(start, " ") + 1;
        definitions[definition_count++] = (definition){start, name, name + strspn(name, name_letters), line};
    }
}

static void index_all(void) {
    for (const char *const *text = wk_wgsl_file_texts; *text; text++) index_text(*text);
}

static bool is_word(const char *part, size_t length, const char *word) {
    return strncmp(part, word, length) == 0 && !word[length];
}

static wk_dtype dtype_called(const char *part, size_t length) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++)
        if (is_word(part, length, wk_dtypes[dtype].name)) return dtype;
    return WK_DTYPE_NONE;
}

static bool class_holds(const char *part, size_t length, wk_dtype dtype) {
    return is_word(part, length, "ANY") || (is_word(part, length, "INT") && !wk_is_float(dtype)) ||
           (is_word(part, length, "SIGNED") && wk_is_signed_int(dtype)) ||
           (is_word(part, length, "FLOAT") && wk_is_float(dtype)) ||
           (is_word(part, length, "WIDE") && wk_wide_of(dtype) == dtype);
}

/* Notes the dtypes in `name`, if it fits. */
static bool fits(const definition *given, const char *name, wk_dtype types[2]) {
    int found = 0;
    types[0] = types[1] = WK_DTYPE_NONE;
    for (const char *part = given->name;; part++, name++) {
        size_t length = (size_t)wk_lesser((int64_t)strcspn(part, "_"), given->name_end - part),
               own = strcspn(name, "_");
        wk_dtype dtype = dtype_called(name, own);
        bool same = length == own && memcmp(part, name, length) == 0;
        if (!same && !(dtype && class_holds(part, length, dtype))) return false;
        if (dtype && found < 2) types[found++] = dtype;
        part += length;
        name += own;
        if (part == given->name_end || !*name) return part == given->name_end && !*name;
    }
}

static void instantiate(wk_source *text, const definition *given, const char *name, const wk_dtype types[2],
                        int number) {
    const wk_dtype_traits *first = &wk_dtypes[types[0]], *second = &wk_dtypes[types[1]];
    char least[32], most[32];
    snprintf(least, sizeof least, first->least ? "(%" PRId64 " - 1)" : "0", first->least + 1);
    snprintf(most, sizeof most, first->most > INT64_MAX ? "%" PRIu64 "lu" : "%" PRIu64, first->most);
    const wk_blank blanks[] = {{"t", .text = first->name},
                               {"u", .text = second->name},
                               {"c", .text = wk_dtypes[first->computed_as].name},
                               {"d", .text = wk_dtypes[second->computed_as].name},
                               {"bits", .text = first->size == 8 ? "u64" : "u32"},
                               {"width", .number = 8 * first->size},
                               {"words", .number = first->size == 8 ? 2 : 1},
                               {"least", .text = least},
                               {"most", .text = most},
                               {"n", .number = number},
                               {0}};
    wk_source pattern = {0};
    wk_source_append(&pattern, given->start, (size_t)(given->name - given->start));
    wk_source_append(&pattern, name, strlen(name));
    wk_source_append(&pattern, given->name_end, (size_t)(given->end - given->name_end));
    text->failed |= pattern.failed;
    if (!text->failed) wk_source_write(text, pattern.text.at, blanks);
    wk_source_free(&pattern);
}

/* Defines `name` if it is apply_ROW_DTYPE. The functions in the row's formula get the dtype after their
 * names. */
static void define_row(wk_source *text, const char *name) {
    static const char prefix[] = "apply_";
    if (strncmp(name, prefix, strlen(prefix)) != 0) return;
    const char *row = name + strlen(prefix), *suffix = strrchr(row, '_');
    if (!suffix || !dtype_called(suffix + 1, strlen(suffix + 1))) return;
    const wk_blank blanks[] = {{"name", .text = name}, {"t", .text = suffix + 1}, {0}};
    for (const struct wk_gpu_op *op = wk_gpu_ops; op < wk_gpu_ops + WK_OP_COUNT; op++) {
        if (!is_word(row, (size_t)(suffix - row), op->name)) continue;
        wk_source_write(text, "fn $name(a: $t, b: $t) -> $t { return settled_$t($t(", blanks);
        for (const char *at = *op->stand_in ? op->stand_in : op->formula; *at; at++) {
            if (*at == '(') wk_source_write(text, "_$t", blanks);
            wk_source_append(text, at, 1);
        }
        wk_source_write(text, ")); }\n", NULL);
    }
}

/* `known` holds the names that have been looked up, each between spaces. */
static void provide(wk_source *text, wk_source *known, const char *start, size_t length, int number) {
    char name[MAX_NAME + 3];
    if (length > MAX_NAME || isdigit((unsigned char)*start)) return;
    snprintf(name, sizeof name, " %.*s ", (int)length, start);
    if (known->text.at && strstr(known->text.at, name)) return;
    wk_source_append(known, name, length + 2);
    text->failed |= known->failed;
    name[length + 1] = '\0';
    for (const definition *given = definitions; given < definitions + definition_count; given++) {
        wk_dtype types[2];
        if (*given->name != name[1] || !fits(given, name + 1, types)) continue;
        instantiate(text, given, name + 1, types, number);
        return;
    }
    define_row(text, name + 1);
}

/* What is added to the text is read in its turn. */
static void complete(wk_source *text, int number) {
    wk_source known = {0};
    for (size_t at = 0; !text->failed && at < (size_t)text->text.count;) {
        const char *next = text->text.at + at;
        size_t length = strspn(next, name_letters);
        if (length) at += length;
        else at += strncmp(next, "//", 2) == 0 ? strcspn(next, "\n") : 1;
        if (length) provide(text, &known, next, length, number);
    }
    wk_source_free(&known);
}

static const char *end_of_block(const char *open) {
    int depth = 0;
    while (*open && (depth += (*open == '{') - (*open == '}')) > 0) open++;
    return open;
}

static void unroll(wk_source *out, const char *text, const char *end) {
    static const char mark[] = "EACH(";
    for (const char *each; (each = memmem(text, (size_t)(end - text), mark, strlen(mark)));) {
        wk_source_append(out, text, (size_t)(each - text));
        const char *counter = each + strlen(mark), *body = strchr(counter, '{');
        char *rest = strchr(counter, ',');
        int counter_length = (int)(rest - counter);
        long count = 1;
        for (; *rest == ',' || *rest == '*'; rest += strspn(rest, " ")) count *= strtol(rest + 1, &rest, 10);
        text = end_of_block(body) + 1;
        for (long i = 0; i < count; i++) {
            char head[MAX_NAME];
            int length = snprintf(head, sizeof head, "{ const %.*s = %ld;", counter_length, counter, i);
            wk_source_append(out, head, (size_t)length);
            unroll(out, body + 1, text);
        }
    }
    wk_source_append(out, text, (size_t)(end - text));
}

bool wk_wgsl_link(wk_source *linked, const wk_source *root, int number) {
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_all);
    wk_source whole = {.failed = root->failed};
    wk_source_append(&whole, root->text.at, (size_t)root->text.count);
    complete(&whole, number);
    linked->failed |= whole.failed;
    if (!linked->failed) unroll(linked, whole.text.at, whole.text.at + whole.text.count);
    wk_source_free(&whole);
    return !linked->failed;
}
