#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "io/file.h"

static bool refuse_writing(const wk_output *output) {
    return wk_refuse(errno == ENOMEM ? WK_ERR_MEMORY : WK_ERR_IO, "cannot write \"%.500s\": %m",
                     output->path);
}

static bool open_folder(wk_output *output) {
    output->resolved = realpath(output->path, NULL);
    const char *path = output->resolved ? output->resolved : output->path;
    output->name = wk_file_name(path);
    char *folder = output->name == path ? strdup(".") : strndup(path, (size_t)(output->name - path));
    if (folder) output->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool opened = output->folder >= 0 || refuse_writing(output);
    free(folder);
    return opened;
}

typedef struct {
    char text[32];
} descriptor_path;

static descriptor_path path_of(int descriptor) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

/* Gives the open file an unused name, or creates a file under one if none is open. */
static bool take_temporary_name(wk_output *output, mode_t mode) {
    static atomic_uint serial;
    do {
        snprintf(output->temporary, sizeof output->temporary, ".wick-%d-%u.tmp", (int)getpid(), serial++);
        if (output->descriptor < 0) {
            output->descriptor =
                openat(output->folder, output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
            if (output->descriptor >= 0) return true;
        } else if (linkat(AT_FDCWD, path_of(output->descriptor).text, output->folder, output->temporary,
                          AT_SYMLINK_FOLLOW) == 0) {
            return true;
        }
    } while (errno == EEXIST);
    *output->temporary = '\0';
    return false;
}

/* A file without a name leaves nothing behind after a kill. Not every file system has them. */
static bool create(wk_output *output, mode_t mode) {
    output->descriptor = openat(output->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (output->descriptor >= 0 && access(path_of(output->descriptor).text, F_OK) == 0) return true;
    if (output->descriptor >= 0) close(output->descriptor);
    output->descriptor = -1;
    return take_temporary_name(output, mode) || refuse_writing(output);
}

/* The new file has the old one's permissions, and its owner where the system lets it. */
static bool create_like(wk_output *output, const struct stat *old) {
    if (!S_ISREG(old->st_mode))
        return wk_refuse(WK_ERR_IO, "cannot write \"%.500s\": it is not a regular file", output->path);
    if (faccessat(output->folder, output->name, W_OK, AT_EACCESS)) return refuse_writing(output);
    if (!create(output, S_IRUSR | S_IWUSR)) return false;
    int ignored WK_UNUSED = fchown(output->descriptor, old->st_uid, old->st_gid) &&
                            fchown(output->descriptor, (uid_t)-1, old->st_gid);
    fchmod(output->descriptor, old->st_mode & ACCESSPERMS);
    return true;
}

bool wk_output_begin(wk_output *output, const char *path) {
    *output = (wk_output){.path = path, .size_limit = INT64_MAX, .folder = -1, .descriptor = -1};
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX)
        output->size_limit = (int64_t)limit.rlim_cur;
    if (!wk_given(path, "the path") || !open_folder(output)) return false;
    struct stat old;
    if (stat(path, &old) == 0) return create_like(output, &old);
    return errno == ENOENT && *path ? create(output, DEFFILEMODE) : refuse_writing(output);
}

bool wk_output_overwrite(wk_output *output, int64_t offset, const void *bytes, size_t count) {
    /* A write past the process's limit would end it with SIGXFSZ. */
    if ((int64_t)count > output->size_limit - offset) return errno = EFBIG, refuse_writing(output);
    for (size_t done = 0; done < count;) {
        ssize_t written =
            pwrite(output->descriptor, (const char *)bytes + done, count - done, offset + (int64_t)done);
        if (written >= 0) done += (size_t)written;
        else if (errno != EINTR) return refuse_writing(output);
    }
    return true;
}

bool wk_output_append(wk_output *output, const void *bytes, size_t count) {
    output->size += (int64_t)count;
    return wk_output_overwrite(output, output->size - (int64_t)count, bytes, count);
}

/* Either file is whole by now: this only hastens the new name to the disk, so a failure is no error. */
static void flush_folder(const wk_output *output) {
    int folder = openat(output->folder, ".", O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

static bool put_in_place(wk_output *output) {
    if (fsync(output->descriptor) || (!*output->temporary && !take_temporary_name(output, 0)) ||
        renameat(output->folder, output->temporary, output->folder, output->name))
        return refuse_writing(output);
    flush_folder(output);
    return true;
}

bool wk_output_end(wk_output *output, bool whole) {
    bool in_place = whole && put_in_place(output);
    if (!in_place && *output->temporary) unlinkat(output->folder, output->temporary, 0);
    if (output->descriptor >= 0) close(output->descriptor);
    if (output->folder >= 0) close(output->folder);
    free(output->resolved);
    return in_place;
}
