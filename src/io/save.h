/* What the writers of all formats share. */
#pragma once

#include <jansson.h>

#include "io/output.h"
#include "wick/files.h"

typedef struct {
    wk_output output;
    wk_dict *dict;
    wk_save_options options;
    json_t *metadata;   /* borrowed: an object of strings, or NULL */
    size_t done, total; /* of the tensors' bytes */
} wk_saving;

typedef bool wk_writer(wk_saving *saving);
wk_writer wk_write_safetensors, wk_write_npy, wk_write_npz;

/* Has `write` make the file of the dict, options and metadata in `saving`. */
bool wk_save_by(wk_writer *write, const char *path, wk_saving saving);

typedef struct {
    bool (*take)(void *context, const void *bytes, size_t count);
    void *context;
} wk_sink;

/* The sink that appends to the file. */
wk_sink wk_sink_of(wk_saving *saving);

/* Counts the bytes of all that will be written, and refuses more arrays than a reader takes. */
bool wk_begin_arrays(wk_saving *saving, wk_dict *arrays);

/* Gives the row-major elements to `sink` a few megabytes at a time. */
bool wk_save_elements(wk_saving *saving, wk_tensor *t, wk_sink sink);

/* Refuses what a reader would. */
bool wk_header_is_small(uint64_t bytes);
