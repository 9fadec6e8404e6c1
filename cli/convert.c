#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "tensors.h"

typedef struct {
    wk_dtype dtype; /* WK_DTYPE_NONE: no cast */
    bool casts_all, quantizes;
    wk_quant_scheme scheme;
    int cast_count, quantized_count;
} conversion;

static wk_dtype parse_dtype(const char *text) {
    label known = {""};
    char *end = known.text;
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        if (strcmp(text, wk_dtype_name(dtype)) == 0) return dtype;
        end = stpcpy(stpcpy(end, " "), wk_dtype_name(dtype));
    }
    fail(EXIT_USAGE, "--dtype takes one of%s, not \"%s\"", known.text, text);
}

static conversion parse_conversion(const arguments *given) {
    const char *dtype = given->options[OPTION_DTYPE], *scheme = given->options[OPTION_QUANTIZE],
               *out = given->files[1];
    conversion job = {.dtype = dtype ? parse_dtype(dtype) : WK_DTYPE_NONE, .quantizes = scheme != NULL};
    require_known_extension(out);
    if (scheme && wk_quant_scheme_parse(scheme, &job.scheme))
        fail(EXIT_USAGE, "--quantize: %s", error_reason());
    if (scheme && !has_extension(out, ".safetensors"))
        fail(EXIT_USAGE, "--quantize needs a .safetensors file to write");
    if (given->options[OPTION_COMPRESS] && !has_extension(out, ".npz"))
        fail(EXIT_USAGE, "--compress needs an .npz file to write");
    return job;
}

static bool holds_kind(wk_reader *file, wk_kind kind) {
    for (int i = 0; i < wk_reader_count(file); i++)
        if (kind_of(wk_reader_entry(file, i).dtype) == kind) return true;
    return false;
}

static wk_tensor *out_of_range(wk_tensor *t, wk_dtype dtype) {
    if (kind_of(dtype) == WK_KIND_FLOAT) return wk_logical_and(wk_is_finite(t), wk_is_inf(wk_cast(t, dtype)));
    bool is_signed = dtype <= WK_I64;
    uint64_t most = UINT64_MAX >> (64 - 8 * wk_dtype_size(dtype) + is_signed);
    return wk_logical_not(wk_logical_and(wk_greater_equal(t, wk_int(is_signed ? -(int64_t)most - 1 : 0)),
                                         wk_less_equal(t, wk_uint(most))));
}

static wk_tensor *cast(wk_tensor *t, wk_dtype dtype, const char *name) {
    bool may_overflow =
        kind_of(dtype) == WK_KIND_INT || dtype == WK_F16 || (dtype != WK_BOOL && wk_dtype_of(t) == WK_F64);
    double lost = may_overflow ? wk_item(wk_sum(out_of_range(t, dtype))) : 0;
    if (isnan(lost)) return NULL;
    if (lost > 0)
        warn("\"%.200s\" has %s that %s cannot hold", name, count_text((int64_t)lost, "element").text,
             wk_dtype_name(dtype));
    return wk_cast(t, dtype);
}

/* A cast stays pending until it is written, so it takes no memory meanwhile. */
static wk_tensor *converted(conversion *job, wk_tensor *t, wk_file_entry entry) {
    if (job->dtype && (job->casts_all || kind_of(entry.dtype) == kind_of(job->dtype)) &&
        (entry.dtype != job->dtype || *entry.scheme)) {
        t = cast(wk_dequantize(t), job->dtype, entry.name);
        job->cast_count++;
    }
    if (job->quantizes && wk_kind_of(t) == WK_KIND_FLOAT && entry.shape.count >= 2) {
        t = wk_quantize(wk_dequantize(t), job->scheme, wk_none());
        job->quantized_count++;
    }
    return t;
}

static wk_dict *convert_all(conversion *job, wk_reader *file) {
    wk_dict *dict = wk_dict_new();
    CHECK(dict);
    job->casts_all = !holds_kind(file, kind_of(job->dtype));
    progress_begin(job->quantizes ? "quantizing" : "reading", bytes_in(file));
    for (int i = 0; i < wk_reader_count(file); i++) {
        wk_scope scope = wk_scope_begin();
        wk_file_entry entry = wk_reader_entry(file, i);
        if (!wk_dict_put(dict, entry.name, converted(job, wk_reader_map(file, entry.name), entry)))
            fail_as_wick_did(entry.name);
        wk_scope_end(scope);
        progress_advance(entry.nbytes);
    }
    return dict;
}

/* Copies to `kept` the notes that `out` can take. */
static int keep_notes(wk_metadata metadata, const char *out, wk_note *kept) {
    int count = 0;
    for (int i = 0; i < metadata.count; i++) {
        if (has_extension(out, ".safetensors") && strncmp(metadata.at[i].key, "wick.", strlen("wick.")) != 0)
            kept[count++] = metadata.at[i];
        else warn("the metadata \"%.200s\" is left out", metadata.at[i].key);
    }
    return count;
}

int convert(const arguments *given) {
    conversion job = parse_conversion(given);
    const char *out = given->files[1];
    wk_reader *file = open_file(given->files[0]);
    wk_metadata metadata = wk_reader_metadata(file);
    wk_note *notes = allocated(calloc((size_t)metadata.count + 1, sizeof *notes));
    wk_save_options options = {.metadata = {keep_notes(metadata, out, notes), notes},
                               .compress = given->options[OPTION_COMPRESS] != NULL};
    wk_dict *dict = convert_all(&job, file);
    size_t written = save_file(out, dict, options);
    print_padded(out, 0);
    printf(": %s, %s", count_text(wk_dict_count(dict), "tensor").text, size_text(written).text);
    if (job.dtype) printf("; %d cast to %s", job.cast_count, wk_dtype_name(job.dtype));
    if (job.quantizes) printf("; %d quantized", job.quantized_count);
    putchar('\n');
    wk_dict_free(dict);
    free(notes);
    wk_reader_free(file);
    return EXIT_SUCCESS;
}
