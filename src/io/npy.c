/* A magic string, a version, the header's length, a header that is a Python dict, then the elements. */
#include "io/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/properties.h"

enum { NEWEST_VERSION = 3, MAX_HEADER_BYTES = 1 << 20 };

typedef struct {
    char magic[6];
    uint8_t major, minor;
    uint16_t length; /* from version 2 on, the low half */
} preamble;

#define MAGIC "\x93NUMPY"

/* NumPy's letter for the dtype's kind; 0 if it has no such dtype. */
static char letter_of(wk_dtype dtype) {
    if (wk_is_float(dtype)) return dtype == WK_BF16 ? '\0' : 'f';
    if (wk_is_int(dtype)) return wk_is_signed_int(dtype) ? 'i' : 'u';
    return 'b';
}

/* ---- Reading ---- */

typedef struct {
    char descr[40];
    bool has_order, has_shape, has_fields;
} header_fields;

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    if (found) *at += strlen(token);
    return found;
}

static bool take_string(const char **at, char *out, size_t size) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end) return false;
    snprintf(out, size, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

/* Python 2 wrote an L after each size. */
static bool take_shape(const char **at, wk_dims *shape) {
    if (!take(at, "(")) return false;
    for (shape->count = 0; !take(at, ")");) {
        size_t digits = strspn(*at, "0123456789");
        if (digits == 0 || digits > 18 || shape->count == WK_MAX_RANK) return false;
        shape->at[shape->count++] = strtoll(*at, NULL, 10);
        *at += digits;
        take(at, "L");
        if (!take(at, ",") && **at != ')') return false;
    }
    return true;
}

static bool take_field(const char **at, header_fields *fields, wk_stored *array) {
    char key[16];
    if (!take_string(at, key, sizeof key) || !take(at, ":")) return false;
    if (strcmp(key, "shape") == 0) return fields->has_shape = take_shape(at, &array->shape);
    if (strcmp(key, "fortran_order") == 0)
        return fields->has_order = (array->column_major = take(at, "True")) || take(at, "False");
    if (strcmp(key, "descr") != 0) return false;
    fields->has_fields = take(at, "[");
    return !fields->has_fields && take_string(at, fields->descr, sizeof fields->descr);
}

static bool parse_header(const char *at, header_fields *fields, wk_stored *array) {
    if (!take(&at, "{")) return false;
    while (!take(&at, "}"))
        if (!take_field(&at, fields, array) || (!take(&at, ",") && *at != '}')) return false;
    return *fields->descr && fields->has_order && fields->has_shape;
}

static const char *advice_for(char letter) {
    switch (letter) {
    case 'O': return "an object array, which is a pickle: save an array of numbers instead";
    case 'c': return "complex numbers: save their real and imaginary parts instead";
    case 'S':
    case 'U': return "strings: save an array of numbers instead";
    case 'M':
    case 'm': return "times: save astype('int64') of it instead";
    case 'V': return "raw bytes, as bfloat16 becomes: save it as safetensors instead";
    default: return "which Wick does not have: cast it to another before saving";
    }
}

static bool read_descr(const char *descr, const char *name, wk_stored *array) {
    const char *code = descr + (strchr("<>|=", *descr) != NULL);
    array->byte_swapped = *descr == '>';
    for (array->dtype = WK_BOOL; array->dtype <= WK_F64; array->dtype++)
        if (*code && *code == letter_of(array->dtype) && code[1] == '0' + wk_dtypes[array->dtype].size &&
            !code[2])
            return true;
    return wk_file_refuse(array->region.file, "gives \"%s\" the dtype '%s', %s", name, descr,
                          advice_for(*code));
}

static bool read_fields(const char *text, const char *name, wk_stored *array) {
    const wk_file *file = array->region.file;
    header_fields fields = {0};
    if (parse_header(text, &fields, array)) return read_descr(fields.descr, name, array);
    if (fields.has_fields)
        return wk_file_refuse(file, "has \"%s\" as a structured array: save each field as an array instead",
                              name);
    if (array->shape.count == WK_MAX_RANK && !fields.has_shape)
        return wk_file_refuse(file, "gives \"%s\" no shape of up to %d sizes", name, WK_MAX_RANK);
    return wk_file_refuse(file, "gives \"%s\" a damaged header: %.100s", name, text);
}

static bool read_length(wk_stream *stream, const char *name, size_t *length) {
    const wk_file *file = stream->region->file;
    preamble start;
    uint16_t high = 0;
    if (!wk_stream_read(stream, &start, sizeof start)) return false;
    if (memcmp(start.magic, MAGIC, sizeof start.magic) != 0)
        return wk_file_refuse(file, "holds \"%s\", which is not a NumPy array", name);
    if (start.major < 1 || start.major > NEWEST_VERSION || start.minor)
        return wk_file_refuse(file,
                              "has \"%s\" in version %d.%d of the .npy format, and Wick reads 1.0 to %d.0",
                              name, start.major, start.minor, NEWEST_VERSION);
    if (start.major > 1 && !wk_stream_read(stream, &high, sizeof high)) return false;
    *length = (size_t)high << 16 | start.length;
    return *length <= MAX_HEADER_BYTES ||
           wk_file_refuse(file, "gives \"%s\" a header of %zu bytes, and the limit is %d", name, *length,
                          MAX_HEADER_BYTES);
}

static bool read_header(const char *name, wk_stored *array) {
    wk_stream stream = {.region = &array->region};
    size_t length = 0;
    char *text = read_length(&stream, name, &length) ? wk_alloc_zeroed(length + 1, 1) : NULL;
    bool read = text && wk_stream_read(&stream, text, length) && read_fields(text, name, array);
    array->skipped = stream.given;
    wk_dealloc(text);
    wk_stream_end(&stream);
    return read;
}

bool wk_npy_list(wk_reader *reader, const char *name, size_t length, wk_region region) {
    char shown[200];
    snprintf(shown, sizeof shown, "%.*s", (int)length, name);
    wk_stored array = {.region = region};
    if (!read_header(shown, &array)) return false;
    int64_t needed = wk_stored_bytes(array.shape, array.dtype), held = region.bytes - array.skipped;
    if (needed == held) return wk_reader_add_array(reader, name, length, array);
    return wk_file_refuse(
        region.file, "%s: \"%s\" is %s, and it has %" PRId64 " bytes",
        needed < 0 || needed > held ? "is cut short" : "is too long, or has several arrays in a row", shown,
        wk_sizes_text(wk_dtype_name(array.dtype), array.shape.count, array.shape.at).text, held);
}

bool wk_list_npy(wk_reader *reader, wk_file *file) {
    const char *name = wk_file_name(file->path), *extension = strrchr(name, '.');
    size_t length = extension && extension != name ? (size_t)(extension - name) : strlen(name);
    return wk_npy_list(reader, name, length, (wk_region){.file = file, .bytes = file->size});
}

/* ---- Writing ---- */

bool wk_npy_can_hold(wk_dict *dict) {
    for (int i = 0; i < wk_dict_count(dict); i++) {
        wk_tensor *t = wk_dict_at(dict, i);
        if (wk_is_quantized(t) || !letter_of(wk_dtype_of(t)))
            return wk_refuse(WK_ERR_UNSUPPORTED,
                             "\"%.200s\" is %s, which NumPy cannot hold: save it as safetensors, or as f32",
                             wk_dict_name(dict, i),
                             wk_is_quantized(t) ? "quantized" : wk_dtype_name(wk_dtype_of(t)));
    }
    return true;
}

bool wk_npy_write(wk_saving *saving, wk_tensor *t, wk_sink sink) {
    wk_text sizes = wk_dims_text(wk_shape_of(t));
    wk_dtype dtype = wk_dtype_of(t);
    char text[sizeof sizes + 2 * (size_t)WK_NPY_ALIGNMENT];
    int length =
        snprintf(text, sizeof text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%.*s%s), }",
                 wk_dtypes[dtype].size == 1 ? '|' : '<', letter_of(dtype), wk_dtypes[dtype].size,
                 (int)strlen(sizes.text) - 2, sizes.text + 1, wk_rank(t) == 1 ? "," : "");
    size_t padded =
        (size_t)wk_round_up((int64_t)sizeof(preamble) + length + 1, WK_NPY_ALIGNMENT) - sizeof(preamble);
    memset(text + length, ' ', padded - (size_t)length);
    text[padded - 1] = '\n';
    preamble start = {MAGIC, 1, 0, (uint16_t)padded};
    return sink.take(sink.context, &start, sizeof start) && sink.take(sink.context, text, padded) &&
           wk_save_elements(saving, t, sink);
}

bool wk_write_npy(wk_saving *saving) {
    if (wk_dict_count(saving->dict) != 1)
        return wk_refuse(WK_ERR_UNSUPPORTED, "a .npy file holds one tensor, not %d: save them as .npz",
                         wk_dict_count(saving->dict));
    return wk_begin_arrays(saving, saving->dict) && wk_npy_can_hold(saving->dict) &&
           wk_npy_write(saving, wk_dict_at(saving->dict, 0), wk_sink_of(saving));
}
