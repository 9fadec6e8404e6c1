#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "tensors.h"

typedef struct {
    wk_reader *files[2];
    double rtol, atol;
    bool tolerant; /* a tolerance was given, so dtypes may differ */
} comparison;

typedef struct {
    int64_t count, worst_at;
    double worst; /* the greatest gap; NaN beside a number counts as infinite */
} mismatches;

static double parse_tolerance(const char *option, const char *text) {
    if (!text) return 0;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0)
        fail(EXIT_USAGE, "%s takes a number of 0 or more, such as 1e-5 or 0.001, not \"%s\"", option, text);
    return value;
}

typedef union {
    double f;
    int64_t i;
} element;

/* Exact, where doubles would take large neighbours for equal. */
static __int128 int_value(element x, wk_dtype dtype) {
    return dtype == WK_U64 ? (__int128)(uint64_t)x.i : x.i;
}

static double float_gap(double a, double b) {
    if (a == b || (isnan(a) && isnan(b))) return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static mismatches find_mismatches(const comparison *job, wk_tensor *a, wk_tensor *b) {
    static element as[PIECE], bs[PIECE];
    wk_dtype a_dtype = wk_dtype_of(a), b_dtype = wk_dtype_of(b);
    bool ints = wk_kind_of(a) != WK_KIND_FLOAT && wk_kind_of(b) != WK_KIND_FLOAT;
    mismatches found = {0};
    for (int64_t start = 0, count; start < wk_numel(a); start += count) {
        read_piece(a, start, ints ? WK_I64 : WK_F64, as);
        count = read_piece(b, start, ints ? WK_I64 : WK_F64, bs);
        for (int64_t i = 0; i < count; i++) {
            double gap = ints ? fabs((double)(int_value(as[i], a_dtype) - int_value(bs[i], b_dtype)))
                              : float_gap(as[i].f, bs[i].f);
            if (gap == 0) continue;
            double size = fabs(ints ? (double)int_value(bs[i], b_dtype) : bs[i].f);
            if (isfinite(gap) && gap <= job->atol + job->rtol * size) continue;
            found.count++;
            if (gap > found.worst) found.worst = gap, found.worst_at = start + i;
        }
    }
    return found;
}

static void begin_line(const char *name) {
    progress_hide();
    print_padded(name, 0);
    fputs(": ", stdout);
}

static wk_dims place_of(int64_t index, wk_dims shape) {
    wk_dims place = shape;
    for (int dim = shape.count - 1; dim >= 0; index /= shape.at[dim--]) place.at[dim] = index % shape.at[dim];
    return place;
}

static label element_text(wk_tensor *flat, int64_t index) {
    label out;
    wk_tensor *one = wk_narrow(flat, 0, index, 1);
    element x;
    CHECK(wk_read(one, WK_I64, &x, sizeof x) == WK_OK);
    if (wk_kind_of(flat) == WK_KIND_FLOAT)
        snprintf(out.text, sizeof out.text, "%.*g", wk_dtype_of(flat) == WK_F64 ? 17 : 9, wk_item(one));
    else snprintf(out.text, sizeof out.text, "%.0Lf", (long double)int_value(x, wk_dtype_of(flat)));
    return out;
}

static bool elements_agree(const comparison *job, wk_file_entry a, wk_file_entry b) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *first = flat_tensor(job->files[0], a.name), *second = flat_tensor(job->files[1], b.name);
    mismatches found = find_mismatches(job, first, second);
    if (found.count) {
        begin_line(a.name);
        printf("%" PRId64 " of %s differ; most at %s, by %.3g: %s and %s\n", found.count,
               count_text(wk_numel(first), "element").text,
               shape_text(place_of(found.worst_at, a.shape)).text, found.worst,
               element_text(first, found.worst_at).text, element_text(second, found.worst_at).text);
    }
    wk_scope_end(scope);
    return found.count == 0;
}

static bool tensors_agree(const comparison *job, wk_file_entry a, wk_file_entry b) {
    if (!same_shape(a.shape, b.shape)) {
        begin_line(a.name);
        printf("the shapes are %s and %s\n", shape_text(a.shape).text, shape_text(b.shape).text);
        return false;
    }
    bool dtypes_agree = job->tolerant || (a.dtype == b.dtype && strcmp(a.scheme, b.scheme) == 0);
    if (!dtypes_agree) {
        begin_line(a.name);
        printf("the dtypes are %s and %s\n", dtype_text(a).text, dtype_text(b).text);
    }
    return elements_agree(job, a, b) && dtypes_agree;
}

static void print_lone(const char *name, const char *path) {
    begin_line(name);
    fputs("only in ", stdout);
    print_padded(path, 0);
    putchar('\n');
}

/* A .npy file's tensor has no name but the file's, so it goes with the one tensor of any other. */
static bool are_nameless(wk_reader *a, wk_reader *b) {
    return wk_reader_count(a) == 1 && wk_reader_count(b) == 1 &&
           (strcmp(wk_reader_format(a), "npy") == 0 || strcmp(wk_reader_format(b), "npy") == 0);
}

int diff(const arguments *given) {
    const char *rtol = given->options[OPTION_RTOL], *atol = given->options[OPTION_ATOL];
    comparison job = {.rtol = parse_tolerance("--rtol", rtol),
                      .atol = parse_tolerance("--atol", atol),
                      .tolerant = rtol || atol};
    wk_reader *a = job.files[0] = open_file(given->files[0]), *b = job.files[1] = open_file(given->files[1]);
    bool nameless = are_nameless(a, b);
    int count = wk_reader_count(a), agreeing = 0;
    progress_begin("comparing", bytes_in(a));
    for (int i = 0; i < wk_reader_count(a); i++) {
        wk_file_entry entry = wk_reader_entry(a, i);
        int other = nameless ? 0 : wk_reader_find(b, entry.name);
        if (other < 0) print_lone(entry.name, given->files[0]);
        else agreeing += tensors_agree(&job, entry, wk_reader_entry(b, other));
        progress_advance(entry.nbytes);
    }
    for (int i = 0; !nameless && i < wk_reader_count(b); i++) {
        const char *name = wk_reader_entry(b, i).name;
        if (wk_reader_find(a, name) < 0) print_lone(name, given->files[1]), count++;
    }
    progress_hide();
    if (agreeing == count) printf("no difference in %s\n", count_text(count, "tensor").text);
    else printf("differences in %d of %s\n", count - agreeing, count_text(count, "tensor").text);
    wk_reader_free(a);
    wk_reader_free(b);
    return agreeing == count ? EXIT_SUCCESS : EXIT_DIFFERENT;
}
