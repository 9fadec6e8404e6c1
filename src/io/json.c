#include "io/json.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "io/json_parse.h"
#include "io/reader.h"

/* An array's entry has a dtype, a shape and two offsets; Jansson keeps a list in the room of four numbers. */
enum { LIST_WEIGHT = 4, ENTRY_WEIGHT = WK_MAX_RANK + 4 + 2 * LIST_WEIGHT };

static bool refuse_for_memory(void) { return wk_refuse(WK_ERR_MEMORY, "there is no memory for a header"); }

const char *wk_after_byte_order_mark(const char *text, size_t length) {
    return length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

/* About how many entries the text would take the memory of, and no fewer than it has. */
static uint64_t count_entries(const char *text, size_t length) {
    uint64_t objects = 0, keys = 0, weight = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"') quoted = !quoted;
        else if (quoted) i += text[i] == '\\';
        else if (text[i] == '{') objects++;
        else if (text[i] == ':') keys++;
        else weight += text[i] == '[' ? LIST_WEIGHT : text[i] == ',';
    }
    /* The whole and its metadata are objects too, and an entry has four keys, its name included. */
    return (uint64_t)wk_larger(wk_larger((int64_t)objects - 2, (int64_t)keys / 5),
                               (int64_t)weight / ENTRY_WEIGHT);
}

json_t *wk_json_parse(const wk_file *file, const char *text, size_t length) {
    const char *start = wk_after_byte_order_mark(text, length);
    if (!wk_arrays_are_few(file, count_entries(text, length))) return NULL;
    wk_json_damage damage = {0};
    json_t *parsed = wk_json_from_text(start, length - (size_t)(start - text), &damage);
    if (json_is_object(parsed)) return parsed;
    if (parsed)
        wk_file_refuse(file, "has %s where a JSON object should be",
                       json_is_array(parsed) ? "a list" : "a single value");
    else if (!damage.what) refuse_for_memory();
    else
        wk_file_refuse(file, "has damaged JSON, at line %d, column %d: %s", damage.line, damage.column,
                       damage.what);
    json_decref(parsed);
    return NULL;
}

json_t *wk_json_read(const wk_file *file, int64_t offset, uint64_t length) {
    char *text = wk_file_read_header(file, offset, length);
    json_t *parsed = text ? wk_json_parse(file, text, length) : NULL;
    wk_dealloc(text);
    return parsed;
}

bool wk_json_can_be_read_back(const char *text) {
    return count_entries(text, strlen(text)) <= WK_MAX_FILE_ARRAYS ||
           wk_refuse(WK_ERR_UNSUPPORTED, "the header would have more entries than the limit of %d",
                     WK_MAX_FILE_ARRAYS);
}

bool wk_json_sizes(const json_t *array, wk_dims *sizes) {
    if (!json_is_array(array) || json_array_size(array) > WK_MAX_RANK) return false;
    sizes->count = (int)json_array_size(array);
    for (int i = 0; i < sizes->count; i++) {
        const json_t *size = json_array_get(array, (size_t)i);
        sizes->at[i] = json_is_integer(size) ? json_integer_value(size) : -1;
        if (sizes->at[i] < 0) return false;
    }
    return true;
}

json_t *wk_json_of_ints(const int64_t *numbers, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(array, json_integer(numbers[i]))) return json_decref(array), NULL;
    return array;
}

json_t *wk_json_of_sizes(wk_dims sizes) { return wk_json_of_ints(sizes.at, (size_t)sizes.count); }

bool wk_require_utf8(const char *text) {
    return wk_is_utf8(text) ||
           wk_refuse(WK_ERR_ARGUMENT, "\"%.200s\" is not UTF-8, as text in a file must be", text);
}

/* Jansson fails alike for bad text and for want of memory. */
static bool refuse_text(const char *text) { return wk_require_utf8(text) && refuse_for_memory(); }

bool wk_json_set(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0 || refuse_text(key);
}

bool wk_json_put(json_t **object, const char *key, json_t *value) {
    if (!*object) *object = json_object();
    return wk_json_set(*object, key, value);
}

bool wk_json_put_text(json_t **object, const char *key, const char *text) {
    json_t *string = json_string(text);
    return string ? wk_json_put(object, key, string) : refuse_text(text);
}

typedef struct {
    WK_ARRAY(char) bytes;
    bool failed; /* Jansson goes on after a key that could not be written */
} growing_text;

static int append(const char *bytes, size_t count, void *context) {
    growing_text *text = context;
    text->failed = text->failed || !wk_array_reserve(&text->bytes, text->bytes.count + (int64_t)count);
    if (text->failed) return -1;
    if (count) memcpy(text->bytes.at + text->bytes.count, bytes, count);
    text->bytes.count += (int)count;
    return 0;
}

char *wk_json_text(const json_t *value) {
    growing_text text = {0};
    if (value && json_dump_callback(value, append, &text, JSON_COMPACT) == 0 && append("", 1, &text) == 0)
        return text.bytes.at;
    wk_array_free(&text.bytes);
    return refuse_for_memory(), NULL;
}
