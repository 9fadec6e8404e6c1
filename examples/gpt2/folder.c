#include "folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/support.h"

file_contents read_file(const char *path) {
    enum { FIRST_ROOM = 1 << 16, MOST_ROOM = 1 << 30 };
    FILE *file = open_file(path);
    file_contents read = {0};
    for (size_t room = FIRST_ROOM; !feof(file); room *= 2) {
        if (room > MOST_ROOM) fail("%s is too large: it must be under 1 GiB", path);
        char *grown = realloc(read.bytes, room);
        if (!grown) fail("out of memory");
        read.bytes = grown;
        read.size += fread(read.bytes + read.size, 1, room - read.size, file);
        if (ferror(file)) fail("cannot read %s: %s", path, strerror(errno));
    }
    fclose(file);
    return read;
}

static void copy_file(const char *from, const char *to) {
    file_contents contents = read_file(from);
    FILE *file = fopen(to, "w");
    if (!file || fwrite(contents.bytes, 1, contents.size, file) != contents.size || fclose(file) != 0)
        fail("cannot write %s: %s", to, strerror(errno));
    free(contents.bytes);
}

void copy_all_but_weights(const char *from, const char *to) {
    static const char *const names[] = {"config.json", "vocab.json", "merges.txt"};
    if (mkdir(to, 0777) != 0 && errno != EEXIST) fail("cannot make the folder %s: %s", to, strerror(errno));
    struct stat source, target;
    if (stat(from, &source) == 0 && stat(to, &target) == 0 && source.st_dev == target.st_dev &&
        source.st_ino == target.st_ino)
        fail("%s is the model's own folder; choose another, so that the original stays", to);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        copy_file(path_in(from, names[i]).text, path_in(to, names[i]).text);
}
