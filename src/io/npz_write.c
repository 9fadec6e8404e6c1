/* Archives of every size are written as ZIP64, so that the largest take no path of their own. */
#include <string.h>

#include "io/json.h"
#include "io/npy.h"
#include "io/stream.h"
#include "io/zip.h"
#include "tensor/properties.h"

enum {
    VERSION = 45,
    MADE_ON_UNIX = 3 << 8,
    FIRST_DAY = 1 << 5 | 1, /* of 1980: the same tensors give the same file */
    FIELD_PADDING = 0xD935,
    DEFLATED_PIECE = 256 << 10,
    DEFLATE_MEMORY_LEVEL = 8,
};
static const uint32_t readable_file = 0100644U << 16;
static const char suffix[] = ".npy";

/* The member that is being written. */
typedef struct {
    wk_output *output;
    uint32_t crc;
    uint64_t bytes;
    z_stream deflater;
    unsigned char *piece; /* the deflater's output, if there is one */
} member;

static bool deflate_all(member *written, const void *bytes, size_t count, int flush) {
    z_stream *deflater = &written->deflater;
    deflater->next_in = (unsigned char *)bytes;
    deflater->avail_in = (uInt)count;
    do {
        deflater->next_out = written->piece;
        deflater->avail_out = DEFLATED_PIECE;
        deflate(deflater, flush);
        if (!wk_output_append(written->output, written->piece, DEFLATED_PIECE - deflater->avail_out))
            return false;
    } while (deflater->avail_out == 0);
    return true;
}

static bool take(void *context, const void *bytes, size_t count) {
    member *written = context;
    written->crc = (uint32_t)crc32_z(written->crc, bytes, count);
    written->bytes += count;
    return written->piece ? deflate_all(written, bytes, count, Z_NO_FLUSH)
                          : wk_output_append(written->output, bytes, count);
}

static bool write_data(wk_saving *saving, wk_tensor *t, member *written) {
    wk_sink sink = {take, written};
    if (!saving->options.compress) return wk_npy_write(saving, t, sink);
    written->deflater = wk_zlib_stream();
    if (deflateInit2(&written->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, DEFLATE_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return wk_refuse(WK_ERR_MEMORY, "there is no memory to compress with");
    written->piece = wk_alloc(DEFLATED_PIECE, 1);
    bool done = written->piece && wk_npy_write(saving, t, sink) && deflate_all(written, "", 0, Z_FINISH);
    wk_dealloc(written->piece);
    deflateEnd(&written->deflater);
    return done;
}

/* What the directory needs to know of a member. */
typedef struct {
    wk_zip_member member;
    wk_zip_numbers numbers;
} summary;

static bool append_name(wk_output *output, const char *name) {
    return wk_output_append(output, name, strlen(name)) && wk_output_append(output, suffix, strlen(suffix));
}

/* The local header is written twice, since its sizes and CRC are known only afterwards. Padding aligns the
 * elements, so that they can be mapped. */
static bool write_member(wk_saving *saving, const char *name, wk_tensor *t, summary *out) {
    wk_output *output = &saving->output;
    struct __attribute__((packed)) {
        wk_zip_field zip64;
        uint64_t bytes, stored_bytes;
        wk_zip_field padding;
        char zeros[WK_NPY_ALIGNMENT];
    } extra = {.zip64 = {WK_ZIP_FIELD_ZIP64, 2 * sizeof(uint64_t)}};
    size_t name_bytes = strlen(name) + strlen(suffix), fields_bytes = sizeof extra - sizeof extra.zeros;
    int64_t local_at = output->size, extra_at = local_at + (int64_t)(sizeof(wk_zip_local) + name_bytes);
    int64_t data_at = wk_round_up(extra_at + (int64_t)fields_bytes, WK_NPY_ALIGNMENT);
    size_t extra_bytes = (size_t)(data_at - extra_at);
    extra.padding = (wk_zip_field){FIELD_PADDING, (uint16_t)(extra_bytes - fields_bytes)};
    wk_zip_local local = {WK_ZIP_LOCAL,
                          {.version_needed = VERSION,
                           .flags = WK_ZIP_UTF8,
                           .method = saving->options.compress ? WK_ZIP_DEFLATED : WK_ZIP_STORED,
                           .date = FIRST_DAY,
                           .stored_bytes = UINT32_MAX,
                           .bytes = UINT32_MAX,
                           .name_bytes = (uint16_t)name_bytes,
                           .extra_bytes = (uint16_t)extra_bytes}};
    member written = {.output = output};
    if (!wk_output_append(output, &local, sizeof local) || !append_name(output, name) ||
        !wk_output_append(output, &extra, extra_bytes) || !write_data(saving, t, &written))
        return false;
    local.member.crc = written.crc;
    extra.bytes = written.bytes;
    extra.stored_bytes = (uint64_t)(output->size - data_at);
    *out = (summary){local.member, {extra.bytes, extra.stored_bytes, (uint64_t)local_at}};
    return wk_output_overwrite(output, local_at, &local, sizeof local) &&
           wk_output_overwrite(output, extra_at, &extra, extra_bytes);
}

typedef struct __attribute__((packed)) {
    wk_zip_field field;
    wk_zip_numbers numbers;
} entry_extra;

static bool write_entry(wk_output *output, const char *name, const summary *written) {
    entry_extra extra = {{WK_ZIP_FIELD_ZIP64, sizeof extra.numbers}, written->numbers};
    wk_zip_entry entry = {WK_ZIP_ENTRY, MADE_ON_UNIX | VERSION, written->member, .attributes = readable_file,
                          .local_at = UINT32_MAX};
    entry.member.extra_bytes = sizeof extra;
    return wk_output_append(output, &entry, sizeof entry) && append_name(output, name) &&
           wk_output_append(output, &extra, sizeof extra);
}

/* NumPy knows an empty archive by its starting with the plain end record. */
static bool write_end(wk_output *output, int count, int64_t directory_at) {
    int64_t directory_bytes = output->size - directory_at;
    wk_zip_end64 end64 = {.signature = WK_ZIP_END64,
                          .bytes_after = sizeof end64 - offsetof(wk_zip_end64, made_by),
                          .made_by = MADE_ON_UNIX | VERSION,
                          .version_needed = VERSION,
                          .count_on_disk = (uint64_t)count,
                          .count = (uint64_t)count,
                          .directory_bytes = (uint64_t)directory_bytes,
                          .directory_at = (uint64_t)directory_at};
    wk_zip_locator locator = {WK_ZIP_LOCATOR, .end64_at = (uint64_t)output->size, .disks = 1};
    uint16_t short_count = (uint16_t)wk_lesser(count, UINT16_MAX);
    wk_zip_end end = {WK_ZIP_END, .count_on_disk = short_count, .count = short_count,
                      .directory_bytes = (uint32_t)directory_bytes,
                      .directory_at = (uint32_t)wk_lesser(directory_at, UINT32_MAX)};
    return (count == 0 || (wk_output_append(output, &end64, sizeof end64) &&
                           wk_output_append(output, &locator, sizeof locator))) &&
           wk_output_append(output, &end, sizeof end);
}

static bool names_fit(wk_dict *dict) {
    uint64_t directory_bytes = 0;
    for (int i = 0; i < wk_dict_count(dict); i++) {
        const char *name = wk_dict_name(dict, i);
        size_t bytes = strlen(name) + strlen(suffix);
        if (!wk_require_utf8(name)) return false;
        if (strncmp(name, WK_ZIP_MACOS_FOLDER, strlen(WK_ZIP_MACOS_FOLDER)) == 0)
            return wk_refuse(WK_ERR_UNSUPPORTED,
                             "a name in an .npz file cannot begin with " WK_ZIP_MACOS_FOLDER);
        if (bytes > UINT16_MAX)
            return wk_refuse(WK_ERR_UNSUPPORTED, "the name \"%.40s...\" is too long for an .npz file", name);
        directory_bytes += sizeof(wk_zip_entry) + bytes + sizeof(entry_extra);
    }
    return wk_header_is_small(directory_bytes);
}

bool wk_write_npz(wk_saving *saving) {
    wk_dict *dict = saving->dict;
    if (!wk_begin_arrays(saving, dict) || !wk_npy_can_hold(dict) || !names_fit(dict)) return false;
    int count = wk_dict_count(dict);
    summary *members = wk_alloc((size_t)count, sizeof *members);
    bool written = members != NULL;
    for (int i = 0; written && i < count; i++)
        written = write_member(saving, wk_dict_name(dict, i), wk_dict_at(dict, i), &members[i]);
    int64_t directory_at = saving->output.size;
    for (int i = 0; written && i < count; i++)
        written = write_entry(&saving->output, wk_dict_name(dict, i), &members[i]);
    wk_dealloc(members);
    return written && write_end(&saving->output, count, directory_at);
}
