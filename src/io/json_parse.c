/* JSON text to Jansson's values. Jansson's own parser (2.14) goes on after an allocation has failed, and then
 * gives wrong text, overruns a buffer or aborts. */
#include "io/json_parse.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { DEEPEST = 64, END = -1 };

typedef struct {
    const char *at, *end;
    const char *damage; /* what is wrong at `at`; a failure without it is for want of memory */
    WK_ARRAY(char) token;
} parser;

static bool complain(parser *p, const char *damage) {
    p->damage = damage;
    return false;
}

static int peek(const parser *p) { return p->at < p->end ? (unsigned char)*p->at : END; }

static bool take(parser *p, const char *word) {
    size_t length = strlen(word);
    if ((size_t)(p->end - p->at) < length || memcmp(p->at, word, length) != 0) return false;
    p->at += length;
    return true;
}

static void skip_spaces(parser *p) {
    while (peek(p) == ' ' || peek(p) == '\n' || peek(p) == '\r' || peek(p) == '\t') p->at++;
}

static bool take_after_spaces(parser *p, const char *word) {
    skip_spaces(p);
    return take(p, word);
}

static bool add_to_token(parser *p, const char *bytes, size_t count) {
    if (!wk_array_reserve(&p->token, p->token.count + (int64_t)count + 1)) return false;
    memcpy(p->token.at + p->token.count, bytes, count);
    p->token.count += (int)count;
    p->token.at[p->token.count] = '\0';
    return true;
}

/* ---- Strings ---- */

/* Four hexadecimal digits, or 0. */
static uint32_t take_code_unit(parser *p) {
    char digits[5] = "";
    if (p->end - p->at >= 4) memcpy(digits, p->at, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return 0;
    p->at += 4;
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* A surrogate that stands alone is found when the whole string is checked. */
static bool take_code_point(parser *p) {
    uint32_t code = take_code_unit(p);
    if (code >> 10 == 0xD800 >> 10 && take(p, "\\u")) {
        uint32_t low = take_code_unit(p);
        code = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : 0;
    }
    if (code == 0) return complain(p, "a \\u escape is invalid or zero");
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6) bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(leads[length] | code);
    return add_to_token(p, bytes, length);
}

static bool take_escape(parser *p) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(p, "\\")) return complain(p, "a string has a control character");
    if (take(p, "u")) return take_code_point(p);
    const char *letter = peek(p) > 0 ? strchr(letters, peek(p)) : NULL;
    if (!letter) return complain(p, "an escape is invalid");
    p->at++;
    return add_to_token(p, &meanings[letter - letters], 1);
}

/* From after the opening quote. */
static json_t *parse_string(parser *p) {
    p->token.count = 0;
    for (;;) {
        const char *plain = p->at;
        while (peek(p) >= ' ' && peek(p) != '"' && peek(p) != '\\') p->at++;
        if (!add_to_token(p, plain, (size_t)(p->at - plain))) return NULL;
        if (peek(p) == '"') break;
        if (!take_escape(p)) return NULL;
    }
    json_t *string = json_stringn(p->token.at, (size_t)p->token.count);
    if (string) p->at++;
    else if (!wk_is_utf8(p->token.at)) complain(p, "a string is not UTF-8");
    return string;
}

/* ---- Numbers ---- */

static bool take_digits(parser *p) {
    const char *start = p->at;
    while (peek(p) >= '0' && peek(p) <= '9') p->at++;
    return p->at > start || complain(p, "a value is expected");
}

/* Whatever the program's locale. */
static json_t *real_of_token(parser *p) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return NULL;
    double number = strtod_l(p->token.at, NULL, plain);
    freelocale(plain);
    return __builtin_isfinite(number) || complain(p, "a number is too large") ? json_real(number) : NULL;
}

static json_t *parse_number(parser *p) {
    const char *start = p->at;
    take(p, "-");
    if (!take(p, "0") && !take_digits(p)) return NULL;
    const char *whole_end = p->at;
    if (take(p, ".") && !take_digits(p)) return NULL;
    if (take(p, "e") || take(p, "E")) {
        if (!take(p, "-")) take(p, "+");
        if (!take_digits(p)) return NULL;
    }
    p->token.count = 0;
    if (!add_to_token(p, start, (size_t)(p->at - start))) return NULL;
    if (p->at != whole_end) return real_of_token(p);
    errno = 0;
    json_int_t number = strtoll(p->token.at, NULL, 10);
    return errno != ERANGE || complain(p, "an integer is too large") ? json_integer(number) : NULL;
}

/* ---- Lists and objects ---- */

static json_t *parse_value(parser *p, int depth);

static bool parse_item(parser *p, json_t *list, int depth) {
    return json_array_append_new(list, parse_value(p, depth)) == 0;
}

static bool parse_member(parser *p, json_t *object, int depth) {
    json_t *key = take_after_spaces(p, "\"") || complain(p, "a key is expected") ? parse_string(p) : NULL;
    const char *name = json_string_value(key);
    bool parsed = key && (!json_object_get(object, name) || complain(p, "an object has a duplicate key")) &&
                  (take_after_spaces(p, ":") || complain(p, "a colon is expected")) &&
                  json_object_set_new_nocheck(object, name, parse_value(p, depth)) == 0;
    json_decref(key);
    return parsed;
}

/* From after the opening bracket. Takes over `container`, which is empty. */
static json_t *parse_into(parser *p, json_t *container, int depth) {
    bool is_list = json_is_array(container);
    const char *closing = is_list ? "]" : "}";
    bool parsed = container && (depth < DEEPEST || complain(p, "values are nested too deeply"));
    for (bool first = true; parsed && !take_after_spaces(p, closing); first = false)
        parsed = (first || take(p, ",") || complain(p, "a comma or a closing bracket is expected")) &&
                 (is_list ? parse_item : parse_member)(p, container, depth + 1);
    if (parsed) return container;
    json_decref(container);
    return NULL;
}

static json_t *parse_value(parser *p, int depth) {
    if (take_after_spaces(p, "\"")) return parse_string(p);
    if (take(p, "[")) return parse_into(p, json_array(), depth);
    if (take(p, "{")) return parse_into(p, json_object(), depth);
    if (take(p, "true")) return json_true();
    if (take(p, "false")) return json_false();
    return take(p, "null") ? json_null() : parse_number(p);
}

json_t *wk_json_from_text(const char *text, size_t length, wk_json_damage *damage) {
    char first_token[128];
    parser p = {text, text + length, .token = WK_ARRAY_IN(first_token)};
    json_t *value = parse_value(&p, 0);
    wk_array_free(&p.token);
    if (value) skip_spaces(&p);
    if (value && p.at == p.end) return value;
    if (value) complain(&p, "more follows its end");
    json_decref(value);
    *damage = (wk_json_damage){p.damage && p.at == p.end ? "it ends too soon" : p.damage, 1, 1};
    for (; text < p.at; text++) {
        damage->line += *text == '\n';
        damage->column = *text == '\n' ? 1 : damage->column + 1;
    }
    return NULL;
}
