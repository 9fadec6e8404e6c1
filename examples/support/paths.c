#include "paths.h"

#include <errno.h>
#include <string.h>

#include "support.h"

file_path path_in(const char *folder, const char *name) {
    file_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        fail("the path of the folder is too long");
    return path;
}

FILE *open_file(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) fail("cannot open %s: %s", path, strerror(errno));
    return file;
}

json_t *read_json_object(const char *path) {
    FILE *file = open_file(path);
    json_error_t error;
    json_t *json = json_loadf(file, 0, &error);
    fclose(file);
    if (!json) fail("%s: line %d: not JSON: %s", path, error.line, error.text);
    if (!json_is_object(json)) fail("%s: not a JSON object", path);
    return json;
}
