#include <unistd.h>

#include "support/files.h"

static const char *text_file(const char *name, const char *text) {
    return temp_file(name, text, strlen(text));
}

TEST(a_reader_lists_a_file_and_reads_one_tensor) {
    const wk_note note = {"format", "p\"t\n\xc3\xa9"};
    EXPECT_OK(save_lettered("w.safetensors", WK_TENSORS(LIT("[[1, 2, 3]]"), LIT("i16[4]")),
                            (wk_save_options){.metadata = {1, &note}}));
    size_t before = in_use(device);
    wk_reader *reader = wk_reader_open(temp_path("w.safetensors"));
    wk_file_entry entry = wk_reader_entry(reader, 0);
    wk_metadata metadata = wk_reader_metadata(reader);
    REQUIRE(wk_reader_count(reader) == 2 && metadata.count == 1);
    EXPECT_EQUAL(in_use(device), before);
    EXPECT_TEXT(wk_reader_format(reader), "safetensors");
    EXPECT_TEXT(entry.name, "a");
    EXPECT_TEXT(type_text(entry.dtype, entry.shape).text, "f32[1, 3]");
    EXPECT(entry.nbytes == 12 && !*entry.scheme && wk_reader_find(reader, "b") == 1 &&
           wk_reader_find(reader, "c") == -1);
    EXPECT_TEXT(metadata.at[0].key, note.key);
    EXPECT_TEXT(metadata.at[0].value, note.value);
    wk_tensor *loaded = wk_reader_load(reader, "b", device), *mapped = wk_reader_map(reader, "a");
    EXPECT_REFUSED(wk_reader_entry(reader, 2).name, WK_ERR_INDEX, "entry 2");
    EXPECT_REFUSED(wk_reader_map(reader, "c"), WK_ERR_ARGUMENT, "w.safetensors|no tensor named \"c\"");
    EXPECT_REFUSED(wk_reader_load(reader, "a", NULL), WK_ERR_ARGUMENT, "NULL");
    wk_reader_free(reader);
    EXPECT_PRINTS(loaded, "i16[4]");
    EXPECT_PRINTS(mapped, "[[1, 2, 3]]");
}

TEST(a_null_reader_is_refused) {
    EXPECT(wk_reader_count(NULL) == -1 && wk_reader_find(NULL, "a") == -1 && !wk_reader_entry(NULL, 0).name);
    EXPECT(!*wk_reader_format(NULL) && wk_reader_metadata(NULL).count == 0);
    EXPECT_REFUSED(wk_reader_map(NULL, "a"), WK_ERR_ARGUMENT, "the reader is NULL");
    wk_reader_free(NULL);
}

TEST(a_capture_loads_and_saves_only_what_entered_it) {
    EXPECT_OK(SAVE("in.npz", LIT("[1, 2]")));
    wk_device *capture = wk_capture_begin();
    wk_tensor *t = tensor_in(temp_path("in.npz"), "a", capture);
    EXPECT(wk_device_of(t) == capture);
    EXPECT_OK(SAVE("out.npz", t));
    EXPECT_STATUS(SAVE("out.npz", wk_neg(t)), WK_ERR_DEVICE, "no value until its graph runs");
    EXPECT_PRINTS(tensor_in(temp_path("out.npz"), "a", device), "[1, 2]");
    EXPECT_PRINTS(wk_from_dlpack(wk_to_dlpack(t)), "[1, 2]");
    wk_graph_free(wk_capture_end(capture, WK_NO_TENSORS, WK_NO_TENSORS, WK_NO_TENSORS));
}

static void map_one(int index, void *reader) {
    wk_tensor *t = wk_reader_map(reader, index % 2 ? "a" : "b");
    EXPECT_PRINTS(t, index % 2 ? "[1]" : "[2]");
    wk_free(t);
}

TEST(threads_share_a_reader) {
    EXPECT_OK(SAVE("w.npz", LIT("[1]"), LIT("[2]")));
    wk_reader *reader = wk_reader_open(temp_path("w.npz"));
    run_on_threads(4, map_one, reader);
    wk_reader_free(reader);
}

static void save_shards(wk_device *device) {
    temp_file("model/more/.keep", "", 0);
    EXPECT_OK(SAVE("model/1.safetensors", LIT("[1]"), LIT("[2]")));
    wk_dict *dict = wk_dict_new();
    wk_dict_put(dict, "c", LIT("i32[3]"));
    EXPECT_OK(wk_save(temp_path("outside.safetensors"), dict));
    wk_dict_free(dict);
    REQUIRE(symlink("../../outside.safetensors", temp_path("model/more/2..safetensors")) == 0);
}

TEST(a_sharded_checkpoint_loads_by_its_index) {
    save_shards(device);
    const char *index = text_file(
        "model/index.json", "\xEF\xBB\xBF\r\n{\"metadata\": {\"total_size\": 12},\r\n"
                            "\"weight_map\": {\"a\": \"1.safetensors\", \"c\": \"more/2..safetensors\", "
                            "\"b\": \"1.safetensors\"}}\r\n");
    EXPECT_PRINTS(tensor_in(index, "b", device), "[2]");
    EXPECT_PRINTS(tensor_in(index, "c", device), "i32[3]");
    EXPECT_PRINTS(tensor_in(index, "c", NULL), "i32[3]");
}

TEST(a_bad_index_is_refused) {
    save_shards(device);
    EXPECT_OK(SAVE("model/again.safetensors", LIT("[1]")));
    EXPECT_OK(SAVE("model/1.npz", LIT("[1]")));
    text_file("model/pointer", "version https://git-lfs.github.com/spec/v1\n");
    static const struct {
        const char *map;
        wk_status status;
        const char *message;
    } cases[] = {
        {"\"c\": \"../outside.safetensors\"", WK_ERR_FORMAT, "index.json|not inside its folder"},
        {"\"c\": \"more/../../outside.safetensors\"", WK_ERR_FORMAT, "not inside its folder"},
        {"\"c\": \"/outside.safetensors\"", WK_ERR_FORMAT, "not inside its folder"},
        {"\"c\": \"\"", WK_ERR_FORMAT, "not inside its folder"},
        {"\"c\": 1", WK_ERR_FORMAT, "\"c\" no file name"},
        {"\"c\": \"3.safetensors\"", WK_ERR_IO, "3.safetensors|No such file"},
        {"\"c\": \"1.safetensors\"", WK_ERR_FORMAT, "1.safetensors|lacks \"c\""},
        {"\"b\": \"1.safetensors\", \"a\": \"again.safetensors\"", WK_ERR_FORMAT, "two arrays named \"a\""},
        {"\"a\": \"pointer\"", WK_ERR_FORMAT, "pointer\" is a Git LFS pointer"},
        {"\"a\": \"index.json\"", WK_ERR_FORMAT, "not a safetensors file"},
        {"\"a\": \"1.npz\"", WK_ERR_FORMAT, "not a safetensors file"},
        {"\"a\": ", WK_ERR_FORMAT, "damaged JSON, at line 1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[200];
        snprintf(text, sizeof text, "{\"weight_map\": {%s}}", cases[i].map);
        EXPECT_REFUSED(wk_load(text_file("model/index.json", text), device), cases[i].status,
                       cases[i].message);
    }
}

TEST(a_file_of_another_kind_is_named) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *message;
    } cases[] = {
        {BYTES(""), "is empty"},
        {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n"), "Git LFS|git lfs pull"},
        {BYTES("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20"), "pickle|save_file"},
        {BYTES("GGUF\3\0\0\0{\0\0\0\0\0\0\0"), "GGUF|safetensors"},
        {BYTES("\n<!DOCTYPE html>\n<html><title>404</title>"), "HTML|download"},
        {BYTES("{\"error\": \"Invalid token\"}"), "error message|Invalid token"},
        {BYTES("Entry not found\n"), "is text|\"Entry not found\""},
        {BYTES("{\"n_layer\": 12}"), "is JSON|weight_map"},
        {BYTES("\x1f\x8b\x08\0"), "gzip|unpack"},
        {BYTES("\x89HDF\r\n\x1a\n"), "HDF5"},
        {BYTES("\1\2\3"), "not a safetensors, .npy or .npz file"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_REFUSED(wk_load(temp_file("model.safetensors", cases[i].bytes, cases[i].size), device),
                       WK_ERR_FORMAT, cases[i].message);
}

TEST(a_header_past_the_limits_is_refused_before_it_is_parsed) {
    const char *path = temp_file("long", (uint64_t[]){WK_MAX_HEADER_BYTES + 1, '{'}, 16);
    EXPECT_REFUSED(wk_load(path, device), WK_ERR_FORMAT, "header of 100000001 bytes|limit is 100000000");
    uint64_t length = WK_MAX_FILE_ARRAYS + 3;
    char *braces = memset(scratch(sizeof length + length), '{', sizeof length + length);
    path = temp_file("many", memcpy(braces, &length, sizeof length), sizeof length + length);
    EXPECT_REFUSED(wk_load(path, device), WK_ERR_FORMAT, "more entries than the limit of 250000");
}
