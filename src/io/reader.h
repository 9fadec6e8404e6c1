/* What the headers of a file say. Each format lists its arrays here, and the rest is the same for all. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"
#include "base/map.h"
#include "io/stored.h"
#include "wick/files.h"

/* A tensor: one array, or the codes and scales of a quantized one. */
typedef struct {
    wk_file_entry entry;
    const wk_stored *elements, *scales;
} wk_listed;

struct wk_reader {
    const char *format;
    WK_ARRAY(wk_file *) files; /* the first is the one that was named */
    WK_ARRAY(wk_stored) arrays;
    WK_ARRAY(wk_listed) tensors;
    wk_map array_places, tensor_places;
    json_t *metadata;  /* an object of strings */
    json_t *quantized; /* by name, what their notes say of quantized tensors */
    WK_ARRAY(wk_note) notes;
};

typedef enum { WK_FILE_SAFETENSORS, WK_FILE_INDEX, WK_FILE_NPY, WK_FILE_ZIP, WK_FILE_FOREIGN } wk_file_kind;

/* Knows a file by its first bytes. With WK_FILE_FOREIGN it has recorded what the file is. */
wk_file_kind wk_file_kind_of(const wk_file *file);
bool wk_refuse_pickle(const wk_file *file);

/* Opens a file that the reader will free. */
wk_file *wk_reader_add_file(wk_reader *reader, const char *path);
/* Lists an array under the first `length` bytes of `name`. Refuses a second one of that name. */
bool wk_reader_add_array(wk_reader *reader, const char *name, size_t length, wk_stored array);
/* Refuses more arrays than WK_MAX_FILE_ARRAYS. */
bool wk_arrays_are_few(const wk_file *file, uint64_t count);

bool wk_list_safetensors(wk_reader *reader, wk_file *file);
bool wk_list_shards(wk_reader *reader, wk_file *index);
bool wk_list_npy(wk_reader *reader, wk_file *file);
bool wk_list_npz(wk_reader *reader, wk_file *file);

/* Every tensor in a new dict: on `device`, or mapped if that is NULL. */
wk_dict *wk_reader_dict(wk_reader *reader, wk_device *device);
