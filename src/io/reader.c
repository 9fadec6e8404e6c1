#include "io/reader.h"

#include <stdlib.h>
#include <string.h>

#include "io/quantized.h"
#include "tensor/properties.h"

static const struct {
    const char *name;
    bool (*list)(wk_reader *reader, wk_file *file);
} formats[] = {
    [WK_FILE_SAFETENSORS] = {"safetensors", wk_list_safetensors},
    [WK_FILE_INDEX] = {"sharded safetensors", wk_list_shards},
    [WK_FILE_NPY] = {"npy", wk_list_npy},
    [WK_FILE_ZIP] = {"npz", wk_list_npz},
};

wk_file *wk_reader_add_file(wk_reader *reader, const char *path) {
    wk_file *file = wk_file_open(path);
    if (file && wk_array_push(&reader->files, file)) return file;
    wk_file_free(file);
    return NULL;
}

bool wk_arrays_are_few(const wk_file *file, uint64_t count) {
    return count <= WK_MAX_FILE_ARRAYS ||
           wk_file_refuse(file, "has more entries than the limit of %d", WK_MAX_FILE_ARRAYS);
}

bool wk_reader_add_array(wk_reader *reader, const char *name, size_t length, wk_stored array) {
    int place = reader->arrays.count;
    if (!wk_arrays_are_few(reader->files.at[0], (uint64_t)place + 1)) return false;
    array.name = wk_alloc_zeroed(length + 1, 1);
    if (!array.name || !wk_array_push(&reader->arrays, array)) return wk_dealloc(array.name), false;
    memcpy(array.name, name, length);
    return wk_map_get(&reader->array_places, array.name) < 0
               ? wk_map_put(&reader->array_places, array.name, place)
               : wk_file_refuse(reader->files.at[0], "has two arrays named \"%.200s\"", array.name);
}

static int by_array(const void *first, const void *second) {
    const wk_stored *a = ((const wk_listed *)first)->elements, *b = ((const wk_listed *)second)->elements;
    return (a > b) - (a < b);
}

static bool list_tensors(wk_reader *reader) {
    if (!wk_list_quantized(reader)) return false;
    for (int i = 0; i < reader->arrays.count; i++) {
        const wk_stored *array = &reader->arrays.at[i];
        size_t bytes = (size_t)(array->region.bytes - array->skipped);
        wk_listed tensor = {{array->name, array->shape, array->dtype, bytes, "", {0}}, array, NULL};
        if (!array->is_part && !wk_array_push(&reader->tensors, tensor)) return false;
    }
    if (reader->quantized)
        qsort(reader->tensors.at, (size_t)reader->tensors.count, sizeof(wk_listed), by_array);
    for (int i = 0; i < reader->tensors.count; i++) {
        const char *name = reader->tensors.at[i].entry.name;
        if (wk_map_get(&reader->tensor_places, name) >= 0)
            return wk_file_refuse(reader->files.at[0], "has two tensors named \"%.200s\"", name);
        if (!wk_map_put(&reader->tensor_places, name, i)) return false;
    }
    return true;
}

static bool list_notes(wk_reader *reader) {
    const char *key;
    json_t *value;
    json_object_foreach(reader->metadata, key, value) {
        if (!wk_array_push(&reader->notes, ((wk_note){key, json_string_value(value)}))) return false;
    }
    return true;
}

static bool read_headers(wk_reader *reader, const char *path) {
    reader->array_places.by_string = reader->tensor_places.by_string = true;
    wk_file *file = wk_reader_add_file(reader, path);
    wk_file_kind kind = file ? wk_file_kind_of(file) : WK_FILE_FOREIGN;
    if (kind == WK_FILE_FOREIGN) return false;
    reader->format = formats[kind].name;
    return formats[kind].list(reader, file) && list_tensors(reader) && list_notes(reader);
}

wk_reader *wk_reader_open(const char *path) {
    WK_NAME_ERRORS;
    wk_reader *reader = wk_alloc_zeroed(1, sizeof *reader);
    if (reader && read_headers(reader, path)) return reader;
    wk_reader_free(reader);
    return NULL;
}

void wk_reader_free(wk_reader *reader) {
    if (!reader) return;
    for (int i = 0; i < reader->files.count; i++) wk_file_free(reader->files.at[i]);
    for (int i = 0; i < reader->arrays.count; i++) wk_dealloc(reader->arrays.at[i].name);
    wk_array_free(&reader->files);
    wk_array_free(&reader->arrays);
    wk_array_free(&reader->tensors);
    wk_array_free(&reader->notes);
    wk_map_free(&reader->array_places);
    wk_map_free(&reader->tensor_places);
    json_decref(reader->metadata);
    json_decref(reader->quantized);
    wk_dealloc(reader);
}

const char *wk_reader_format(wk_reader *reader) { return reader ? reader->format : ""; }

wk_metadata wk_reader_metadata(wk_reader *reader) {
    return reader ? (wk_metadata){reader->notes.count, reader->notes.at} : (wk_metadata){0};
}

int wk_reader_count(wk_reader *reader) {
    WK_NAME_ERRORS;
    return wk_given(reader, "the reader") ? reader->tensors.count : -1;
}

wk_file_entry wk_reader_entry(wk_reader *reader, int index) {
    WK_NAME_ERRORS;
    int count = wk_reader_count(reader);
    if (index >= 0 && index < count) return reader->tensors.at[index].entry;
    if (reader) wk_refuse(WK_ERR_INDEX, "entry %d is outside [0, %d)", index, count);
    return (wk_file_entry){0};
}

int wk_reader_find(wk_reader *reader, const char *name) {
    WK_NAME_ERRORS;
    return wk_given(reader, "the reader") && wk_given(name, "the name")
               ? wk_map_get(&reader->tensor_places, name)
               : -1;
}

static wk_tensor *read_array(const wk_stored *array, wk_device *device) {
    return device ? wk_stored_load(array, device) : wk_stored_map(array);
}

static wk_tensor *read_tensor(wk_reader *reader, const char *name, wk_device *device) {
    if (!wk_given(reader, "the reader") || !wk_given(name, "the name")) return NULL;
    int place = wk_map_get(&reader->tensor_places, name);
    if (place < 0)
        return wk_fail(WK_ERR_ARGUMENT, "\"%.400s\" has no tensor named \"%.200s\"",
                       reader->files.at[0]->path, name);
    const wk_listed *listed = &reader->tensors.at[place];
    wk_tensor *elements = read_array(listed->elements, device);
    return elements && listed->scales
               ? wk_join_quantized(&listed->entry, elements, read_array(listed->scales, device))
               : elements;
}

wk_tensor *wk_reader_load(wk_reader *reader, const char *name, wk_device *device) {
    WK_ENTER;
    return wk_given(device, "the device") ? wk_give(read_tensor(reader, name, device)) : NULL;
}

wk_tensor *wk_reader_map(wk_reader *reader, const char *name) {
    WK_ENTER;
    return wk_give(read_tensor(reader, name, NULL));
}

wk_dict *wk_reader_dict(wk_reader *reader, wk_device *device) {
    WK_ENTER;
    wk_dict *dict = wk_dict_new();
    for (int i = 0; dict && i < reader->tensors.count; i++) {
        const char *name = reader->tensors.at[i].entry.name;
        if (wk_dict_put(dict, name, read_tensor(reader, name, device))) continue;
        wk_dict_free(dict);
        dict = NULL;
    }
    return dict;
}

static wk_dict *load(const char *path, wk_device *device) {
    wk_reader *reader = wk_reader_open(path);
    wk_dict *dict = reader ? wk_reader_dict(reader, device) : NULL;
    wk_reader_free(reader);
    return dict;
}

wk_dict *wk_load(const char *path, wk_device *device) {
    WK_NAME_ERRORS;
    return wk_given(device, "the device") ? load(path, device) : NULL;
}

wk_dict *wk_load_mapped(const char *path) {
    WK_NAME_ERRORS;
    return load(path, NULL);
}
