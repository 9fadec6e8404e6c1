#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_bytes(const char *path, size_t *size) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && stat(path, &status) == 0);
    char *bytes = scratch((size_t)status.st_size + 1);
    *size = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    return bytes;
}

wk_dict *lettered(wk_tensors tensors) {
    wk_dict *dict = wk_dict_new();
    for (int i = 0; i < tensors.count; i++)
        EXPECT(wk_dict_put(dict, (char[]){(char)('a' + i), 0}, tensors.at[i]));
    return dict;
}

wk_status save_lettered(const char *name, wk_tensors tensors, wk_save_options options) {
    wk_dict *dict = lettered(tensors);
    wk_status status = wk_save_with(temp_path(name), dict, options);
    wk_dict_free(dict);
    return status;
}

wk_tensor *tensor_in(const char *path, const char *name, wk_device *device) {
    wk_dict *dict = device ? wk_load(path, device) : wk_load_mapped(path);
    wk_tensor *t = wk_detach(wk_dict_get(dict, name));
    wk_dict_free(dict);
    return t;
}

static void expect_loaded_or_refused(wk_dict *dict) {
    EXPECT_THAT(dict || wk_error_status() == WK_ERR_FORMAT || wk_error_status() == WK_ERR_UNSUPPORTED,
                "got %s", wk_error());
    for (int i = 0; i < wk_dict_count(dict); i++) EXPECT(wk_data(wk_dict_at(dict, i)));
    wk_dict_free(dict);
    wk_error_clear();
}

void expect_damage_is_harmless(wk_device *device, const char *path) {
    size_t size;
    const char *bytes = file_bytes(path, &size), *copy = temp_file("damaged", bytes, size);
    int descriptor = open(copy, O_WRONLY);
    for (size_t at = size; at--;) {
        describe_case("byte %zu", at);
        for (const char *change = "9-\"\xff"; *change; change++) {
            EXPECT(pwrite(descriptor, change, 1, (off_t)at) == 1);
            expect_loaded_or_refused(wk_load(copy, device));
        }
        expect_loaded_or_refused(wk_load_mapped(copy));
        EXPECT(pwrite(descriptor, &bytes[at], 1, (off_t)at) == 1);
    }
    for (size_t kept = size; kept--;) {
        describe_case("%zu bytes", kept);
        EXPECT(ftruncate(descriptor, (off_t)kept) == 0);
        EXPECT_REFUSED(wk_load(copy, device), WK_ERR_FORMAT, "damaged\"");
    }
    close(descriptor);
}
