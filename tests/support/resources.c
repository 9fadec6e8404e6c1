/* What a test may need from the machine. */
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/webgpu/context.h"
#include "support/runner.h"

/* The command that runs a program of this build, if that is for another machine. */
#ifndef EMULATOR
#define EMULATOR ""
#endif

typedef struct block {
    struct block *next;
    max_align_t contents[];
} block;

static block *blocks;
static char temp_folder[PATH_MAX];

bool device_is(wk_device *device, const char *kind) {
    const char *name = wk_device_name(device);
    return strcspn(name, ":") == strlen(kind) && strncmp(name, kind, strlen(kind)) == 0;
}

bool is_software_gpu(wk_device *device) {
    return device_is(device, "webgpu") && wk_webgpu_of(device)->is_software;
}

bool keeps_subnormals(wk_device *device) { return !device_is(device, "webgpu"); }

bool is_eager(void) {
    const char *setting = getenv("WK_EAGER");
    return setting && strcmp(setting, "1") == 0;
}

void needs_dtype(wk_device *device, wk_dtype dtype) {
    if (!wk_device_supports(device, dtype))
        skip_test("%s does not hold %s", wk_device_name(device), wk_dtype_name(dtype));
}

void needs_fusion(wk_device *device) {
    if (is_eager()) skip_test("WK_EAGER turns fusion off");
    if (device_is(device, "reference")) skip_test("the reference device does not fuse");
    int operands = device->backend->max_operands;
    if (operands < 16) skip_test("a kernel of %s has at most %d operands", wk_device_name(device), operands);
}

void skip_if_sanitized(__attribute__((unused)) const char *reason) {
#ifdef WK_SANITIZED
    skip_test("under a sanitizer, %s", reason);
#endif
}

void skip_if_emulated(const char *reason) {
    if (*EMULATOR) skip_test("under an emulator, %s", reason);
}

/* The number in the file's first line that matches `format`, else SIZE_MAX. */
static size_t number_in(const char *path, const char *format) {
    size_t number = SIZE_MAX;
    FILE *file = fopen(path, "r");
    if (!file) return number;
    char line[256];
    while (fgets(line, sizeof line, file) && sscanf(line, format, &number) != 1) {
    }
    fclose(file);
    return number;
}

size_t address_space(void) { return number_in("/proc/self/status", "VmSize: %zu") << 10; }

void needs_host_memory(size_t bytes) {
    size_t free_mib = number_in("/proc/meminfo", "MemAvailable: %zu") >> 10;
    size_t quota_mib = number_in("/sys/fs/cgroup/memory.max", "%zu") >> 20;
    if (quota_mib < free_mib) free_mib = quota_mib;
    if (free_mib < bytes >> 20) skip_test("needs %zu MiB of memory, and %zu are free", bytes >> 20, free_mib);
}

/* Has the shell start this program, so that the setting reaches the new process alone. */
bool in_new_process(const char *setting) {
    if (getenv(ONLY_TEST_VARIABLE)) return true;
    enum { CANNOT_EXECUTE = 126, MOST_OUTPUT = 1 << 16 };
    char program[PATH_MAX] = "", command[PATH_MAX], *output = scratch(MOST_OUTPUT);
    REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    REQUIRE(setenv("WK_TEST_PROGRAM", program, true) == 0);
    snprintf(command, sizeof command, "%s " ONLY_TEST_VARIABLE "=%s " EMULATOR " \"$WK_TEST_PROGRAM\" 2>&1",
             setting ? setting : "", running_test()->name);
    FILE *child = popen(command, "r"); /* NOLINT(cert-env33-c): the command holds only the tests' own text */
    REQUIRE(child);
    size_t length = fread(output, 1, MOST_OUTPUT - 1, child);
    int status = pclose(child), code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == EXIT_SKIPPED || code == CANNOT_EXECUTE) skip_test("in a new process:\n%s", output);
    EXPECT_THAT(code == 0 && length > 0, "in a new process:\n%s", output);
    return false;
}

void *scratch(size_t bytes) {
    block *fresh = calloc(1, sizeof *fresh + bytes);
    REQUIRE(fresh);
    fresh->next = blocks;
    blocks = fresh;
    return fresh->contents;
}

const char *temp_path(const char *name) {
    if (!*temp_folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(temp_folder, sizeof temp_folder, "%s/wick-test-XXXXXX", parent && *parent ? parent : "/tmp");
        REQUIRE(mkdtemp(temp_folder));
    }
    size_t size = strlen(temp_folder) + strlen(name) + sizeof "/";
    char *path = scratch(size);
    snprintf(path, size, "%s/%s", temp_folder, name);
    return path;
}

const char *temp_file(const char *name, const void *contents, size_t bytes) {
    char *path = (char *)temp_path(name);
    for (char *slash = path + strlen(temp_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    size_t written = fwrite(contents, 1, bytes, file);
    REQUIRE(fclose(file) == 0 && written == bytes);
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

void release_test_resources(void) {
    enum { OPEN_FOLDERS = 8 };
    if (*temp_folder) nftw(temp_folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    *temp_folder = '\0';
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}
