#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "statistics.h"
#include "tensors.h"

static int64_t elements_of(wk_reader *file) {
    int64_t count = 0;
    for (int i = 0; i < wk_reader_count(file); i++) count += elements_in(wk_reader_entry(file, i).shape);
    return count;
}

static bool is_float(wk_dtype dtype) { return kind_of(dtype) == WK_KIND_FLOAT; }

/* ---- As a table ---- */

typedef enum { NAME, DTYPE, SHAPE, SIZE, LEAST, GREATEST, MEAN, NANS, INFINITIES, HISTOGRAM, COLUMNS } column;

static const char *const headings[COLUMNS] = {"name", "dtype", "shape", "size", "min",
                                              "max",  "mean",  "nan",   "inf",  "histogram"};

enum { WIDEST_ALIGNED = 80, LONGEST_NOTE = 100 };

static label histogram_text(const statistics *found) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum { TALLEST = sizeof bars / sizeof *bars - 1 };
    int64_t most = 1;
    for (int bin = 0; bin < BINS; bin++) most = found->histogram[bin] > most ? found->histogram[bin] : most;
    label out;
    char *end = out.text;
    for (int bin = 0; bin < BINS; bin++)
        end = stpcpy(end, bars[(found->histogram[bin] * TALLEST + most - 1) / most]);
    return out;
}

/* Any column but the name, which may be longer than a label. */
static label cell(column which, wk_file_entry entry, const statistics *found) {
    label out = {"-"};
    if (which == DTYPE) return dtype_text(entry);
    if (which == SHAPE) return shape_text(entry.shape);
    if (which == SIZE) return size_text(entry.nbytes);
    if (which == NANS || which == INFINITIES)
        snprintf(out.text, sizeof out.text, "%" PRId64, which == NANS ? found->nans : found->infinities);
    else if (!found->finite) return out;
    else if (which == HISTOGRAM) return histogram_text(found);
    else if (which == MEAN) snprintf(out.text, sizeof out.text, "%.5g", found->mean);
    else
        snprintf(out.text, sizeof out.text, is_float(entry.dtype) ? "%.5Lg" : "%.0Lf",
                 which == LEAST ? found->least : found->greatest);
    return out;
}

static void print_cell(const char *text, column which, int width, column last) {
    bool is_number = which >= SIZE && which < HISTOGRAM;
    if (is_number) printf("%*s", width, text);
    else print_padded(text, which == last ? 0 : width);
    fputs(which == last ? "\n" : "  ", stdout);
}

static void print_table(wk_reader *file, const statistics *found) {
    column last = found ? HISTOGRAM : SIZE;
    int widths[COLUMNS], count = wk_reader_count(file);
    for (column which = NAME; which <= last; which++) {
        widths[which] = (int)strlen(headings[which]);
        for (int i = 0; i < count; i++) {
            wk_file_entry entry = wk_reader_entry(file, i);
            int width = which == NAME ? columns_of(entry.name)
                                      : columns_of(cell(which, entry, found ? &found[i] : NULL).text);
            if (width > widths[which] && width <= WIDEST_ALIGNED) widths[which] = width;
        }
        print_cell(headings[which], which, widths[which], last);
    }
    for (int i = 0; i < count; i++) {
        wk_file_entry entry = wk_reader_entry(file, i);
        print_cell(entry.name, NAME, widths[NAME], last);
        for (column which = DTYPE; which <= last; which++)
            print_cell(cell(which, entry, found ? &found[i] : NULL).text, which, widths[which], last);
    }
}

static void print_text(wk_reader *file, const statistics *found) {
    if (wk_reader_count(file)) print_table(file, found);
    printf("%s: %s, %s, %s\n", wk_reader_format(file), count_text(wk_reader_count(file), "tensor").text,
           count_text(elements_of(file), "element").text, size_text(bytes_in(file)).text);
    wk_metadata metadata = wk_reader_metadata(file);
    for (int i = 0; i < metadata.count; i++) {
        const wk_note *note = &metadata.at[i];
        size_t length = strlen(note->value);
        print_padded(note->key, 0);
        fputs(" = ", stdout);
        if (length > LONGEST_NOTE) printf("(%s; --json shows it)", size_text(length).text);
        else print_padded(note->value, 0);
        putchar('\n');
    }
}

/* ---- As JSON ---- */

static void put(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value)) allocated(NULL);
}

static json_t *json_of_counts(const int64_t *counts, int length) {
    json_t *array = json_array();
    for (int i = 0; i < length; i++)
        if (json_array_append_new(array, json_integer(counts[i]))) allocated(NULL);
    return array;
}

/* The name in a ZIP archive, or a file's stem, need not be UTF-8. */
static json_t *json_of_name(const char *name) {
    json_t *string = json_string(name);
    if (string) return string;
    char *shown = harmless(name);
    string = json_string(shown);
    free(shown);
    return string;
}

static json_t *json_of_element(long double element, wk_dtype dtype) {
    return is_float(dtype) || element > INT64_MAX ? json_real((double)element)
                                                  : json_integer((json_int_t)element);
}

static json_t *json_of_statistics(const statistics *found, wk_dtype dtype) {
    json_t *object = json_object();
    put(object, "min", found->finite ? json_of_element(found->least, dtype) : json_null());
    put(object, "max", found->finite ? json_of_element(found->greatest, dtype) : json_null());
    put(object, "mean", found->finite ? json_real(found->mean) : json_null());
    put(object, "nan", json_integer(found->nans));
    put(object, "inf", json_integer(found->infinities));
    put(object, "histogram", json_of_counts(found->histogram, BINS));
    return object;
}

static json_t *json_of_entry(wk_file_entry entry, const statistics *found) {
    json_t *object = json_object();
    put(object, "name", json_of_name(entry.name));
    put(object, "dtype", json_string(wk_dtype_name(entry.dtype)));
    put(object, "shape", json_of_counts(entry.shape.at, entry.shape.count));
    put(object, "bytes", json_integer((json_int_t)entry.nbytes));
    if (*entry.scheme) put(object, "scheme", json_string(entry.scheme));
    if (found) put(object, "stats", json_of_statistics(found, entry.dtype));
    return object;
}

static void print_json(wk_reader *file, const statistics *found) {
    json_t *whole = json_object(), *notes = json_object(), *tensors = json_array();
    wk_metadata metadata = wk_reader_metadata(file);
    for (int i = 0; i < metadata.count; i++)
        put(notes, metadata.at[i].key, json_string(metadata.at[i].value));
    for (int i = 0; i < wk_reader_count(file); i++)
        if (json_array_append_new(tensors, json_of_entry(wk_reader_entry(file, i), found ? &found[i] : NULL)))
            allocated(NULL);
    put(whole, "format", json_string(wk_reader_format(file)));
    put(whole, "elements", json_integer(elements_of(file)));
    put(whole, "bytes", json_integer((json_int_t)bytes_in(file)));
    put(whole, "metadata", notes);
    put(whole, "tensors", tensors);
    json_dumpf(whole, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(whole);
}

static statistics *gather_statistics(wk_reader *file) {
    statistics *found = allocated(calloc((size_t)wk_reader_count(file) + 1, sizeof *found));
    progress_begin("reading", bytes_in(file));
    for (int i = 0; i < wk_reader_count(file); i++) found[i] = statistics_of(file, wk_reader_entry(file, i));
    progress_hide();
    return found;
}

int inspect(const arguments *given) {
    wk_reader *file = open_file(given->files[0]);
    statistics *found = given->options[OPTION_STATS] ? gather_statistics(file) : NULL;
    if (given->options[OPTION_JSON]) print_json(file, found);
    else print_text(file, found);
    free(found);
    wk_reader_free(file);
    return EXIT_SUCCESS;
}
