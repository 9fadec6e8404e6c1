#include "checkpoint.h"

#include "paths.h"
#include "support.h"

/* In the file, each part's names start with that of the part, as paths do with a folder's. */
static void add_part(wk_dict *file, const char *part, wk_dict *entries) {
    for (int i = 0; i < wk_dict_count(entries); i++)
        CHECK(wk_dict_put(file, path_in(part, wk_dict_name(entries, i)).text, wk_dict_at(entries, i)));
}

void save_checkpoint(const char *path, wk_dict *model, wk_optim *optimizer, wk_dict *notes) {
    wk_scope scope = wk_scope_begin();
    wk_dict *file = wk_dict_new();
    wk_random_state random = wk_random_save();
    add_part(file, "model", model);
    add_part(file, "optimizer", wk_optim_state(optimizer));
    add_part(file, "notes", notes);
    CHECK(wk_dict_put(file, "random", wk_from_data(&random, WK_DIMS(2), WK_U64, wk_device_get("cpu"))));
    CHECK(wk_save(path, file) == WK_OK);
    wk_dict_free(file);
    wk_scope_end(scope);
}

/* The file's entries for each of `like`, on the same devices. */
static wk_dict *read_part(const char *path, wk_dict *file, const char *part, wk_dict *like) {
    wk_dict *entries = wk_dict_new();
    for (int i = 0; i < wk_dict_count(like); i++) {
        const char *name = wk_dict_name(like, i);
        wk_tensor *own = wk_dict_at(like, i), *saved = wk_dict_get(file, path_in(part, name).text);
        saved = wk_to(wk_expect(saved, wk_kind_of(own), wk_shape_of(own)), wk_device_of(own));
        if (!wk_dict_put(entries, name, saved))
            fail("%s is no checkpoint of this training: %s/%s: %s", path, part, name, wk_error());
    }
    return entries;
}

void load_checkpoint(const char *path, wk_dict *model, wk_optim *optimizer, wk_dict *notes) {
    wk_scope scope = wk_scope_begin();
    wk_dict *file = wk_load(path, wk_device_get("cpu"));
    CHECK(file);
    wk_dict *saved_model = read_part(path, file, "model", model);
    wk_dict *saved_state = read_part(path, file, "optimizer", wk_optim_state(optimizer));
    wk_dict *saved_notes = read_part(path, file, "notes", notes);
    wk_random_state random = {0};
    wk_tensor *words = wk_expect(wk_dict_get(file, "random"), WK_KIND_INT, WK_DIMS(2));
    CHECK(wk_read(words, WK_U64, &random, sizeof random) == WK_OK);

    CHECK(wk_dict_merge(model, saved_model) == WK_OK);
    CHECK(wk_optim_restore(optimizer, saved_state) == WK_OK);
    CHECK(wk_dict_merge(notes, saved_notes) == WK_OK);
    wk_random_restore(random);
    wk_dict_free(saved_model);
    wk_dict_free(saved_state);
    wk_dict_free(saved_notes);
    wk_dict_free(file);
    wk_scope_end(scope);
}
