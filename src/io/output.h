/* A file that takes the place of the one at its path all at once, or not at all. Every failure names that
 * path. */
#pragma once

#include "base/common.h"

typedef struct {
    const char *path;
    int64_t size; /* so far */
    int64_t size_limit;
    char *resolved;   /* the path after its links, if it exists */
    const char *name; /* in `folder` */
    int folder, descriptor;
    char temporary[48]; /* its name meanwhile, or "" while it has none */
} wk_output;

/* Call wk_output_end, whatever this gives. */
bool wk_output_begin(wk_output *output, const char *path);

bool wk_output_append(wk_output *output, const void *bytes, size_t count);
bool wk_output_overwrite(wk_output *output, int64_t offset, const void *bytes, size_t count);

/* Puts the file in its place if it is `whole`, and otherwise discards it. Says if it is there. */
bool wk_output_end(wk_output *output, bool whole);
