/* Whole files. What cannot be read or written is a failure that names the file. */
#pragma once

#include "support/paths.h"

typedef struct {
    char *bytes; /* the caller frees them */
    size_t size;
} file_contents;

/* It may be a pipe. Fails past 1 GiB. */
file_contents read_file(const char *path);

/* Makes the folder `to` if need be, and copies all of a model but its weights there. */
void copy_all_but_weights(const char *from, const char *to);
