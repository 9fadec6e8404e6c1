/* Tensors as text. */
#include <math.h>
#include <stdarg.h>

#include "ops/ops.h"
#include "tensor/capture.h"

enum { SHOWN_WHOLE = 1000, EDGE = 3, MOST_SHOWN = 4096 };

/* Text goes to a stream if there is one, and else to a buffer, as snprintf's does. */
typedef struct {
    FILE *stream;
    char *buffer;
    size_t size, length;
    bool failed;
} sink;

WK_PRINTF(2, 3) static void put(sink *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t room = out->length < out->size ? out->size - out->length : 0;
    int length = out->stream ? vfprintf(out->stream, format, arguments)
                             : vsnprintf(room ? out->buffer + out->length : NULL, room, format, arguments);
    va_end(arguments);
    out->failed |= length < 0;
    out->length += length < 0 ? 0 : (size_t)length;
}

/* The elements that are shown: along each dimension, some from the start and some from the end. */
typedef struct {
    wk_dims shape, shown;
    int64_t leading[WK_MAX_RANK];
    wk_dtype dtype;
    const void *elements;
    int width;
} excerpt;

/* Every dimension is narrowed before anything is joined, so only the shown elements are copied. */
static wk_tensor *shown_part(wk_tensor *t, const excerpt *part, int dim) {
    if (dim == part->shape.count) return t;
    int64_t size = part->shape.at[dim], leading = part->leading[dim],
            trailing = part->shown.at[dim] - leading;
    if (leading + trailing == size) return shown_part(t, part, dim + 1);
    wk_tensor *start = shown_part(wk_narrow(t, dim, 0, leading), part, dim + 1);
    if (!trailing) return start;
    return wk_cat(WK_TENSORS(start, shown_part(wk_narrow(t, dim, -trailing, trailing), part, dim + 1)), dim);
}

static bool take_excerpt(wk_tensor *t, excerpt *part) {
    if (!t) return false;
    *part = (excerpt){.shape = wk_shape_of(t), .shown = wk_shape_of(t), .dtype = wk_dtype_of(t)};
    bool whole = wk_numel(t) <= SHOWN_WHOLE;
    int64_t count = 1;
    for (int dim = part->shape.count - 1; dim >= 0; dim--) {
        int64_t *kept = &part->shown.at[dim];
        if (!whole) *kept = wk_lesser(*kept, wk_lesser(2 * (int64_t)EDGE, MOST_SHOWN / count));
        part->leading[dim] = *kept - *kept / 2;
        count *= wk_larger(*kept, 1);
    }
    part->elements = wk_data(shown_part(t, part, 0));
    return part->elements != NULL;
}

static void put_element(sink *out, const excerpt *part, int64_t index) {
    wk_scalar value = wk_scalar_load(part->elements, index, part->dtype);
    if (part->dtype == WK_BOOL) put(out, "%*s", part->width, value.u ? "true" : "false");
    else if (wk_is_signed_int(part->dtype)) put(out, "%*" PRId64, part->width, value.i);
    else if (wk_is_int(part->dtype)) put(out, "%*" PRIu64, part->width, value.u);
    else if (isnan(value.f)) put(out, "%*s", part->width, "nan");
    else put(out, "%*.*g", part->width, wk_is_half(part->dtype) && fabs(value.f) < 1000 ? 4 : 6, value.f);
}

static void put_separator(sink *out, int dim, int rank) {
    if (dim == rank - 1) put(out, ", ");
    else put(out, ",%s%*s", dim == rank - 2 ? "\n" : "\n\n", dim + 1, "");
}

static void put_block(sink *out, const excerpt *part, int dim, int64_t *next) {
    int rank = part->shape.count;
    if (dim == rank) {
        put_element(out, part, (*next)++);
        return;
    }
    put(out, "[");
    for (int64_t i = 0; i < part->shown.at[dim]; i++) {
        if (i) put_separator(out, dim, rank);
        put_block(out, part, dim + 1, next);
        if (i + 1 != part->leading[dim] || part->shown.at[dim] == part->shape.at[dim]) continue;
        put_separator(out, dim, rank);
        put(out, "...");
    }
    put(out, "]");
}

static void put_heading(sink *out, wk_tensor *t) {
    wk_quant_scheme scheme;
    char text[WK_QUANT_TEXT_SIZE];
    put(out, "%s on %s%s", wk_tensor_text(t).text, wk_device_of(t)->name,
        wk_requires_grad(t) ? ", tracked" : "");
    if (wk_is_quantized(t) && wk_quant_scheme_of(t, &scheme) == WK_OK &&
        wk_quant_scheme_format(scheme, text, sizeof text) > 0)
        put(out, ", quantized as %s", text);
    put(out, "\n");
}

static bool put_tensor(sink *out, wk_tensor *t) {
    excerpt part;
    if (!wk_present(t) || !take_excerpt(wk_detach(wk_readable(t)), &part)) return false;
    int64_t count = wk_product(part.shown.count, part.shown.at), next = 0, widest = 0;
    for (int64_t i = 0; part.shape.count > 1 && i < count; i++) {
        sink measure = {0};
        put_element(&measure, &part, i);
        widest = wk_larger(widest, (int64_t)measure.length);
    }
    part.width = (int)widest;
    put_heading(out, t);
    if (count) put_block(out, &part, 0, &next);
    else put(out, "[]");
    return true;
}

wk_status wk_print(wk_tensor *t, FILE *stream) {
    WK_ENTER;
    sink out = {.stream = stream};
    if (!wk_given(stream, "the stream") || !put_tensor(&out, t)) return wk_error_status();
    put(&out, "\n");
    return wk_status_of(!out.failed || wk_refuse(WK_ERR_IO, "cannot write to the stream: %m"));
}

int wk_format(wk_tensor *t, char *out, size_t size) {
    WK_ENTER;
    if (size && !wk_given(out, "the output")) return -1;
    if (size) out[0] = '\0';
    sink text = {.buffer = out, .size = size};
    return put_tensor(&text, t) ? (int)text.length : -1;
}
