#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "tensor/properties.h"

enum { PIECE_BYTES = 2 << 20, ENDS_EARLY = -1 };

static bool refuse_reading(const char *path, const char *reason) {
    if (reason) return wk_refuse(WK_ERR_IO, "cannot read \"%.500s\": %s", path, reason);
    return wk_refuse(errno == ENOMEM ? WK_ERR_MEMORY : WK_ERR_IO, "cannot read \"%.500s\": %m", path);
}

static bool measure(wk_file *file) {
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status)) return refuse_reading(file->path, NULL);
    file->size = status.st_size;
    return S_ISREG(status.st_mode) ||
           refuse_reading(file->path,
                          S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
}

/* Without O_NONBLOCK, opening a pipe would wait for a writer. */
wk_file *wk_file_open(const char *path) {
    if (!wk_given(path, "the path")) return NULL;
    size_t path_bytes = strlen(path) + 1;
    wk_file *file = wk_alloc_zeroed(1, sizeof *file + path_bytes);
    if (!file) return NULL;
    file->path = memcpy(file + 1, path, path_bytes);
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (measure(file)) return file;
    wk_file_free(file);
    return NULL;
}

const char *wk_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool wk_file_refuse(const wk_file *file, const char *format, ...) {
    wk_formatted reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return wk_refuse(WK_ERR_FORMAT, "\"%.400s\" %s", file->path, reason.text);
}

typedef struct {
    int descriptor;
    int64_t offset;
    char *out;
    atomic_int failure; /* an errno, or ENDS_EARLY */
} reading;

static void read_range(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    reading *job = context;
    while (begin < end && !job->failure) {
        ssize_t got = pread(job->descriptor, job->out + begin, (size_t)(end - begin), job->offset + begin);
        if (got > 0) begin += got;
        else if (got == 0 || errno != EINTR) job->failure = got ? errno : ENDS_EARLY;
    }
}

/* Page faults and the copy out of the system's cache are work for several cores. */
bool wk_file_read(const wk_file *file, int64_t offset, void *out, size_t bytes) {
    reading job = {file->descriptor, offset, out, 0};
    int threads = bytes > PIECE_BYTES ? wk_threads_for((int64_t)bytes) : 1;
    wk_parallel(threads, (int64_t)bytes, PIECE_BYTES, read_range, &job);
    if (!job.failure) return true;
    errno = job.failure;
    return refuse_reading(file->path, job.failure == ENDS_EARLY ? "it has become shorter" : NULL);
}

char *wk_file_read_header(const wk_file *file, int64_t offset, uint64_t bytes) {
    char *header = NULL;
    if (bytes > WK_MAX_HEADER_BYTES)
        wk_file_refuse(file, "has a header of %" PRIu64 " bytes, and the limit is %d", bytes,
                       WK_MAX_HEADER_BYTES);
    else if ((int64_t)bytes > file->size - offset)
        wk_file_refuse(file, "is cut short: it ends inside its header");
    else header = wk_alloc(bytes, 1);
    if (header && wk_file_read(file, offset, header, bytes)) return header;
    wk_dealloc(header);
    return NULL;
}

typedef struct wk_mapping {
    atomic_int references;
    char *memory;
    size_t bytes;
} wk_mapping;

static void release_mapping(void *shared) {
    wk_mapping *mapping = shared;
    if (!mapping || !wk_drop_reference(&mapping->references)) return;
    munmap(mapping->memory, mapping->bytes);
    wk_dealloc(mapping);
}

/* Several threads may ask at once: the first mapping stays. */
static wk_mapping *mapping_of(wk_file *file) {
    wk_mapping *known = file->mapping;
    if (known) return known;
    wk_mapping *made = wk_alloc(1, sizeof *made);
    if (!made) return NULL;
    size_t bytes = (size_t)file->size;
    *made = (wk_mapping){1, mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file->descriptor, 0), bytes};
    if (made->memory == MAP_FAILED) {
        refuse_reading(file->path, NULL);
        wk_dealloc(made);
        return NULL;
    }
    if (atomic_compare_exchange_strong(&file->mapping, &known, made)) return made;
    release_mapping(made);
    return known;
}

wk_tensor *wk_file_map(wk_file *file, int64_t offset, wk_dims shape, wk_dtype dtype) {
    wk_mapping *mapping = mapping_of(file);
    if (!mapping) return NULL;
    mapping->references++;
    return wk_from_buffer(mapping->memory + offset, shape, WK_NO_DIMS, dtype, release_mapping, mapping);
}

void wk_file_free(wk_file *file) {
    if (!file) return;
    release_mapping(file->mapping);
    if (file->descriptor >= 0) close(file->descriptor);
    wk_dealloc(file);
}
