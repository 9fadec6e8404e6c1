#include "statistics.h"

#include <math.h>

#include "tensors.h"

static double piece[PIECE];

static void find_range(wk_tensor *flat, statistics *found) {
    double least = INFINITY, greatest = -INFINITY;
    for (int64_t start = 0, count; start < wk_numel(flat); start += count) {
        count = read_piece(flat, start, WK_F64, piece);
        for (const double *x = piece; x < piece + count; x++) {
            if (isfinite(*x)) {
                least = *x < least ? *x : least;
                greatest = *x > greatest ? *x : greatest;
            } else {
                ++*(isnan(*x) ? &found->nans : &found->infinities);
            }
        }
    }
    found->finite = wk_numel(flat) - found->nans - found->infinities;
    found->least = least;
    found->greatest = greatest;
}

/* Halves and shares keep the largest doubles from overflowing. */
static void fill_bins(wk_tensor *flat, statistics *found) {
    double half_least = (double)found->least / 2, half_range = (double)found->greatest / 2 - half_least;
    double share = 1 / (double)found->finite;
    for (int64_t start = 0, count; start < wk_numel(flat); start += count) {
        count = read_piece(flat, start, WK_F64, piece);
        double sum = 0;
        for (const double *x = piece; x < piece + count; x++) {
            if (!isfinite(*x)) continue;
            int bin = half_range > 0 ? (int)((*x / 2 - half_least) / half_range * BINS) : 0;
            found->histogram[bin < BINS ? bin : BINS - 1]++;
            sum += *x * share;
        }
        found->mean += sum;
    }
}

static long double exact_item(wk_tensor *t) {
    int64_t bits;
    CHECK(wk_read(t, WK_I64, &bits, sizeof bits) == WK_OK);
    return wk_dtype_of(t) == WK_U64 ? (long double)(uint64_t)bits : (long double)bits;
}

statistics statistics_of(wk_reader *file, wk_file_entry entry) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *flat = flat_tensor(file, entry.name);
    statistics found = {0};
    find_range(flat, &found);
    progress_advance(entry.nbytes / 2);
    if (found.finite) fill_bins(flat, &found);
    if (found.finite && wk_kind_of(flat) == WK_KIND_INT) {
        found.least = exact_item(wk_min(flat));
        found.greatest = exact_item(wk_max(flat));
    }
    progress_advance(entry.nbytes - entry.nbytes / 2);
    wk_scope_end(scope);
    return found;
}
