#pragma once

#include <wick.h>

enum { BINS = 10 };

/* All but the first two are of the finite elements. A long double holds any 64-bit int. */
typedef struct {
    int64_t nans, infinities, finite;
    long double least, greatest;
    double mean;
    int64_t histogram[BINS]; /* equal parts of the range */
} statistics;

/* Advances the progress bar by the tensor's bytes. */
statistics statistics_of(wk_reader *file, wk_file_entry entry);
