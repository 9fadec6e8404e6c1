#include <zlib.h>

#include "io/zip.h"
#include "support/files.h"

/* Writes a .npy file whose header is `header`, as it is. */
static const char *npy_file(int version, const char *header, const void *data, size_t data_bytes) {
    uint32_t length = (uint32_t)strlen(header);
    size_t start = version == 1 ? 10 : 12;
    char *bytes = scratch(start + length + data_bytes + 1);
    snprintf(bytes, 8, "\x93NUMPY%c", version);
    memcpy(bytes + 8, &length, start - 8);
    snprintf(bytes + start, length + 1, "%s", header);
    memcpy(bytes + start + length, data, data_bytes);
    char name[32];
    snprintf(name, sizeof name, "%lx/t.1.npy", crc32(0, (const Bytef *)bytes, start + length));
    return temp_file(name, bytes, start + length + data_bytes);
}

#define HEADER(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static const int32_t one_to_six[] = {1, 2, 3, 4, 5, 6};

TEST(every_form_of_npy_header_loads) {
    static const struct {
        const char *header, *want;
    } cases[] = {
        {HEADER("'<i4'", "False", "(2, 3)"), "i32[[1, 2, 3], [4, 5, 6]]"},
        {HEADER("'<i4'", "True", "(3, 2)"), "i32[[1, 4], [2, 5], [3, 6]]"},
        {HEADER("'<u4'", "True", "(1L, 6L)"), "u32[[1, 2, 3, 4, 5, 6]]"},
        {HEADER("'>i2'", "False", "(12,)"), "i16[256, 0, 512, 0, 768, 0, 1024, 0, 1280, 0, 1536, 0]"},
        {"{\"shape\":(6,),\"fortran_order\":False,\"descr\":\"i4\"}   ", "i32[1, 2, 3, 4, 5, 6]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (int version = 1; version <= 3; version++) {
            const char *path = npy_file(version, cases[i].header, one_to_six, sizeof one_to_six);
            EXPECT_PRINTS(tensor_in(path, "t.1", device), cases[i].want);
            EXPECT_PRINTS(tensor_in(path, "t.1", NULL), cases[i].want);
        }
}

TEST(an_npy_file_that_wick_cannot_hold_is_explained) {
    static const struct {
        const char *header, *message;
    } cases[] = {
        {HEADER("'|O'", "False", "(3,)"), "object array|pickle"},
        {HEADER("'<c8'", "False", "(3,)"), "complex"},
        {HEADER("'<U2'", "False", "(3,)"), "strings"},
        {HEADER("'<f16'", "False", "(3,)"), "<f16|cast it"},
        {HEADER("[('x', '<i4')]", "False", "(6,)"), "structured"},
        {HEADER("'<i4'", "False", "(5,)"), "too long|i32[5]|24 bytes"},
        {HEADER("'<i4'", "False", "(1000000000000,)"), "cut short"},
        {HEADER("'<i4'", "False", "(4294967296, 4294967296, 6)"), "cut short"},
        {HEADER("'<i4'", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,6)"), "up to 16 sizes"},
        {HEADER("'<i4'", "False", "(-6,)"), "damaged header"},
        {HEADER("'<i4'", "Maybe", "(6,)"), "damaged header"},
        {"{'descr': '<i4', 'shape': (6,)}", "damaged header"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_REFUSED(wk_load(npy_file(1, cases[i].header, one_to_six, sizeof one_to_six), device),
                       WK_ERR_FORMAT, cases[i].message);
    EXPECT_REFUSED(wk_load(npy_file(4, "{}", "", 0), device), WK_ERR_FORMAT, "version 4.0");
    EXPECT_REFUSED(wk_load(temp_file("long.npy", "\x93NUMPY\2\0\xff\xff\xff\xff", 12), device), WK_ERR_FORMAT,
                   "limit is 1048576");
}

static const char *saved_npz(wk_device *device, bool compress) {
    EXPECT_OK(save_lettered("w.npz", WK_TENSORS(LIT("i16[1, 2, 3]"), LIT("[[0.5]]")),
                            (wk_save_options){.compress = compress}));
    return temp_path("w.npz");
}

TEST(zip64_members_load_in_either_order) {
    for (int compress = 0; compress < 2; compress++) {
        wk_reader *reader = wk_reader_open(saved_npz(device, compress));
        EXPECT_PRINTS(wk_reader_load(reader, "b", device), "[[0.5]]");
        EXPECT_PRINTS(wk_reader_load(reader, "a", device), "i16[1, 2, 3]");
        EXPECT_PRINTS(wk_reader_load(reader, "b", device), "[[0.5]]");
        wk_reader_free(reader);
    }
}

TEST(an_empty_archive_loads) {
    EXPECT_OK(save_lettered("w.npz", WK_NO_TENSORS, (wk_save_options){0}));
    wk_dict *dict = wk_load(temp_path("w.npz"), device);
    EXPECT_EQUAL(wk_dict_count(dict), 0);
    wk_dict_free(dict);
}

TEST(an_archive_is_checked_against_its_crcs_and_its_size) {
    size_t size;
    char *bytes = file_bytes(saved_npz(device, false), &size),
         *element = memmem(bytes, size, "\1\0\2\0\3", 5);
    REQUIRE(element);
    *element = 9;
    EXPECT_REFUSED(wk_load(temp_file("w.npz", bytes, size), device), WK_ERR_FORMAT, "checksum");

    bytes = file_bytes(saved_npz(device, true), &size);
    char *entry = memmem(bytes, size, &(uint32_t){WK_ZIP_ENTRY}, 4);
    REQUIRE(entry);
    memcpy(entry + sizeof(wk_zip_entry) + strlen("a.npy") + sizeof(wk_zip_field), &(uint64_t){1 << 30}, 8);
    EXPECT_REFUSED(wk_load(temp_file("w.npz", bytes, size), device), WK_ERR_FORMAT,
                   "more bytes than it holds");
}

SLOW_TEST(a_damaged_numpy_file_loads_or_is_refused) {
    expect_damage_is_harmless(device,
                              npy_file(1, HEADER("'>i4'", "True", "(3, 2)"), one_to_six, sizeof one_to_six));
    expect_damage_is_harmless(device, saved_npz(device, false));
    expect_damage_is_harmless(device, saved_npz(device, true));
}
