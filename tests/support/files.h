/* What the tests of file formats share. */
#pragma once

#include "support/test.h"

/* A file's bytes, followed by a zero, until the test ends. */
char *file_bytes(const char *path, size_t *size);

/* A new dict of tensors named "a", "b" and so on. */
wk_dict *lettered(wk_tensors tensors);
/* Saves that dict in the temporary folder. */
wk_status save_lettered(const char *name, wk_tensors tensors, wk_save_options options);
#define SAVE(name, ...) save_lettered(name, WK_TENSORS(__VA_ARGS__), (wk_save_options){0})

/* One tensor of a file, which is loaded whole; NULL on failure. It is mapped if `device` is NULL. */
wk_tensor *tensor_in(const char *path, const char *name, wk_device *device);

/* Every shorter start of the file is refused, and with any one byte changed it loads or is refused. */
void expect_damage_is_harmless(wk_device *device, const char *path);
