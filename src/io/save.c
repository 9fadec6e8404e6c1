#include "io/save.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "io/json.h"
#include "tensor/capture.h"

enum { PIECE_BYTES = 8 << 20 };

static bool append(void *output, const void *bytes, size_t count) {
    return wk_output_append(output, bytes, count);
}

wk_sink wk_sink_of(wk_saving *saving) { return (wk_sink){append, &saving->output}; }

static bool save_piece(wk_saving *saving, wk_tensor *piece, wk_sink sink) {
    const void *elements = wk_data(piece);
    if (!elements || !sink.take(sink.context, elements, wk_nbytes(piece))) return false;
    saving->done += wk_nbytes(piece);
    if (saving->options.progress) saving->options.progress(saving->done, saving->total, saving->options.user);
    return true;
}

/* A piece is a run of dimension `dim`, at one index of each dimension before it. */
static wk_tensor *piece_of(wk_tensor *t, int dim, int64_t outer, int64_t start, int64_t length) {
    wk_range ranges[WK_MAX_RANK];
    ranges[dim] = (wk_range){start, wk_lesser(start + length, wk_size(t, dim)), 1};
    for (int before = dim - 1; before >= 0; outer /= wk_size(t, before--))
        ranges[before] = (wk_range){outer % wk_size(t, before), outer % wk_size(t, before) + 1, 1};
    return wk_slice(t, (wk_ranges){dim + 1, ranges});
}

static bool save_in_pieces(wk_saving *saving, wk_tensor *t, wk_sink sink) {
    int dim = 0;
    int64_t outers = 1, step_bytes = (int64_t)wk_nbytes(t) / wk_size(t, 0);
    for (; step_bytes > PIECE_BYTES; step_bytes /= wk_size(t, ++dim)) outers *= wk_size(t, dim);
    int64_t length = PIECE_BYTES / step_bytes;
    for (int64_t outer = 0; outer < outers; outer++)
        for (int64_t start = 0; start < wk_size(t, dim); start += length) {
            WK_ENTER;
            if (!save_piece(saving, piece_of(t, dim, outer, start, length), sink)) return false;
        }
    return true;
}

/* Reading a pending value would store it for as long as the dict lives. It fuses into a copy instead, so
 * that saving casts of a mapped file holds one tensor at a time. */
static wk_tensor *passing(wk_tensor *t) {
    static const wk_descriptor copy = {.name = "copy", .role = WK_ROLE_FUSED, .opcode = WK_DO_CAST};
    wk_node *node = wk_node_of(t), *base = wk_base_of(node);
    if (wk_state_of(base) == WK_DONE || base->descriptor->role != WK_ROLE_FUSED || wk_is_generated(base) ||
        node->count != base->count)
        return t;
    return wk_apply(&(wk_node_spec){&copy, node->rank, node->sizes, node->dtype, node->device, NULL, 0},
                    WK_TENSORS(t));
}

bool wk_save_elements(wk_saving *saving, wk_tensor *t, wk_sink sink) {
    WK_ENTER;
    t = wk_detach(wk_readable(t));
    if (!t || !(t = passing(t))) return false;
    return wk_nbytes(t) <= PIECE_BYTES ? save_piece(saving, t, sink) : save_in_pieces(saving, t, sink);
}

bool wk_begin_arrays(wk_saving *saving, wk_dict *arrays) {
    for (int i = 0; i < wk_dict_count(arrays); i++) {
        saving->total += wk_nbytes(wk_dict_at(arrays, i));
        if (saving->total > INT64_MAX / 2)
            return wk_refuse(WK_ERR_UNSUPPORTED, "no file has room for these tensors");
    }
    return wk_dict_count(arrays) <= WK_MAX_FILE_ARRAYS ||
           wk_refuse(WK_ERR_UNSUPPORTED, "a file holds up to %d arrays, not %d", WK_MAX_FILE_ARRAYS,
                     wk_dict_count(arrays));
}

bool wk_header_is_small(uint64_t bytes) {
    return bytes <= WK_MAX_HEADER_BYTES ||
           wk_refuse(WK_ERR_UNSUPPORTED, "the header would take %" PRIu64 " bytes, and the limit is %d",
                     bytes, WK_MAX_HEADER_BYTES);
}

bool wk_save_by(wk_writer *write, const char *path, wk_saving saving) {
    WK_ENTER;
    if (!wk_given(saving.dict, "the dict")) return false;
    bool whole = wk_output_begin(&saving.output, path) && write(&saving);
    return wk_output_end(&saving.output, whole);
}

static wk_writer *writer_for(const char *path) {
    const char *extension = strrchr(wk_file_name(path), '.');
    if (extension && strcasecmp(extension, ".safetensors") == 0) return wk_write_safetensors;
    if (extension && strcasecmp(extension, ".npz") == 0) return wk_write_npz;
    if (extension && strcasecmp(extension, ".npy") == 0) return wk_write_npy;
    return wk_fail(WK_ERR_ARGUMENT, "\"%.500s\" must end in .safetensors, .npz or .npy", path);
}

static bool takes_options(wk_writer *write, const wk_save_options *options) {
    if (options->metadata.count && write != wk_write_safetensors)
        return wk_refuse(WK_ERR_UNSUPPORTED, "only a safetensors file holds metadata");
    if (options->compress && write != wk_write_npz)
        return wk_refuse(WK_ERR_UNSUPPORTED, "only an .npz file can be compressed");
    return wk_reserved_are_zero(options->reserved);
}

static bool gather_notes(wk_metadata metadata, json_t **object) {
    if (metadata.count < 0) return wk_refuse(WK_ERR_ARGUMENT, "there cannot be %d notes", metadata.count);
    if (metadata.count && !wk_given(metadata.at, "the list of notes")) return false;
    for (int i = 0; i < metadata.count; i++) {
        wk_note note = metadata.at[i];
        if (!wk_given(note.key, "a note's key") || !wk_given(note.value, "a note's value")) return false;
        if (strncmp(note.key, "wick.", strlen("wick.")) == 0)
            return wk_refuse(WK_ERR_ARGUMENT, "the key \"%.200s\" starts with \"wick.\", as only Wick's may",
                             note.key);
        if (json_object_get(*object, note.key))
            return wk_refuse(WK_ERR_ARGUMENT, "two notes have the key \"%.200s\"", note.key);
        if (!wk_json_put_text(object, note.key, note.value)) return false;
    }
    return true;
}

wk_status wk_save_with(const char *path, wk_dict *dict, wk_save_options options) {
    WK_NAME_ERRORS;
    wk_writer *write = wk_given(path, "the path") && wk_given(dict, "the dict") ? writer_for(path) : NULL;
    wk_saving saving = {.dict = dict, .options = options};
    bool saved = write && takes_options(write, &options) &&
                 gather_notes(options.metadata, &saving.metadata) && wk_save_by(write, path, saving);
    json_decref(saving.metadata);
    return wk_status_of(saved);
}

wk_status wk_save(const char *path, wk_dict *dict) {
    WK_NAME_ERRORS;
    return wk_save_with(path, dict, (wk_save_options){0});
}
