/* Finding and opening files. What cannot be read is a failure that names the file. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

typedef struct {
    char text[PATH_MAX];
} file_path;

file_path path_in(const char *folder, const char *name);

FILE *open_file(const char *path);

/* The caller frees the result with json_decref. */
json_t *read_json_object(const char *path);
