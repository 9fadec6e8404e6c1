#include "tensors.h"

#include <string.h>
#include <strings.h>

wk_reader *open_file(const char *path) {
    wk_reader *file = wk_reader_open(path);
    CHECK(file);
    return file;
}

size_t bytes_in(wk_reader *file) {
    size_t bytes = 0;
    for (int i = 0; i < wk_reader_count(file); i++) bytes += wk_reader_entry(file, i).nbytes;
    return bytes;
}

int64_t elements_in(wk_dims shape) {
    int64_t count = 1;
    for (int dim = 0; dim < shape.count; dim++) count *= shape.at[dim];
    return count;
}

wk_kind kind_of(wk_dtype dtype) {
    return dtype >= WK_F16 ? WK_KIND_FLOAT : dtype > WK_BOOL ? WK_KIND_INT : WK_KIND_BOOL;
}

bool same_shape(wk_dims a, wk_dims b) {
    return a.count == b.count && memcmp(a.at, b.at, (size_t)a.count * sizeof *a.at) == 0;
}

label dtype_text(wk_file_entry entry) {
    label out;
    snprintf(out.text, sizeof out.text, "%s%s%s", wk_dtype_name(entry.dtype), *entry.scheme ? " " : "",
             entry.scheme);
    return out;
}

wk_tensor *flat_tensor(wk_reader *file, const char *name) {
    wk_tensor *flat = wk_reshape(wk_dequantize(wk_reader_map(file, name)), WK_DIMS(-1));
    if (!flat) fail_as_wick_did(name);
    return flat;
}

int64_t read_piece(wk_tensor *flat, int64_t start, wk_dtype as, void *out) {
    int64_t left = wk_numel(flat) - start, count = left < PIECE ? left : PIECE;
    wk_tensor *piece = wk_narrow(flat, 0, start, count);
    CHECK(wk_read(piece, as, out, PIECE * wk_dtype_size(as)) == WK_OK);
    wk_free(piece);
    return count;
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

void require_known_extension(const char *path) {
    if (!has_extension(path, ".safetensors") && !has_extension(path, ".npz") && !has_extension(path, ".npy"))
        fail(EXIT_USAGE, "\"%s\" must end in .safetensors, .npz or .npy", path);
}

static void show_saving(size_t done, size_t total, void *user) {
    size_t *shown = user;
    if (*shown == 0) progress_begin("writing", total);
    progress_advance(done - *shown);
    *shown = done;
}

size_t save_file(const char *path, wk_dict *dict, wk_save_options options) {
    size_t written = 0;
    options.progress = show_saving;
    options.user = &written;
    CHECK(wk_save_with(path, dict, options) == WK_OK);
    progress_hide();
    return written;
}
