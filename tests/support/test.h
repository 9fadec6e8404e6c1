/* All that a test file needs.
 *
 *     TEST(add_broadcasts) {
 *         EXPECT_PRINTS(wk_add(LIT("i32[[1], [2]]"), wk_int(10)), "i32[[11], [12]]");
 *     }
 *
 * A test runs on `device` (the one that WK_DEVICE names), inside a scope, with the same random seed each
 * time. It fails if it leaves device memory in use. runner.c says how to choose tests. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wick.h>

#include "support/expect.h"
#include "support/host.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A string literal and its length, which counts any zeros inside it. */
#define BYTES(text) (text), sizeof(text) - 1

/* A tensor on the test's device, in the text that host.h describes. */
#define LIT(text) literal(device, text)

#define TEST(name) DEFINE_TEST(name, false)
/* One that takes seconds or gigabytes. CTest runs it once for each device, and not on `reference`. */
#define SLOW_TEST(name) DEFINE_TEST(name, true)

/* Ends the test and counts it as skipped. */
_Noreturn void skip_test(const char *reason_format, ...) WK_PRINTF(1, 2);

/* Each of these skips the test, with the reason, unless it has what is named. */
void needs_dtype(wk_device *device, wk_dtype dtype);
void needs_fusion(wk_device *device);
void needs_host_memory(size_t bytes);

void skip_if_sanitized(const char *reason);
void skip_if_emulated(const char *reason);

/* Whether `device` is of that kind: "cuda" matches "cuda:1". */
bool device_is(wk_device *device, const char *kind);
/* Whether it is a GPU that software stands in for, which is slow to compile kernels and to run them. */
bool is_software_gpu(wk_device *device);
bool is_eager(void);
/* WebGPU lets an adapter take f32 and f64 subnormals for zeros. */
bool keeps_subnormals(wk_device *device);

/* All that the process has mapped, resident or not. */
size_t address_space(void);

static inline size_t in_use(wk_device *device) { return wk_device_stats_of(device).in_use; }

/* What a device did between start_counting and work_since. `peak` is the most memory that it added. */
typedef struct {
    int64_t kernels, copies, peak;
} work_done;
wk_device_stats start_counting(wk_device *device);
work_done work_since(wk_device *device, wk_device_stats start);

/* Computes `t`, and gives it. */
wk_tensor *computed(wk_tensor *t);
/* The gradient of the sum of `y`; NULL on failure. */
wk_tensor *gradient_of(wk_tensor *y, wk_tensor *x);

/* Runs `body` on `count` threads at once, and waits for them. */
void run_on_threads(int count, void (*body)(int index, void *shared), void *shared);

/* For what a process settles once. Runs this test again in a new process, with `setting` ("NAME=value", or
 * NULL) in its environment, and returns true only there:
 *     if (!in_new_process("WK_THREADS=3")) return; */
bool in_new_process(const char *setting);

/* Zeroed memory, and a path in a temporary folder. Both are gone when the test ends. */
void *scratch(size_t bytes);
const char *temp_path(const char *name);
/* Writes a file, and any folders in its name, in the temporary folder. Gives its path. */
const char *temp_file(const char *name, const void *contents, size_t bytes);

typedef struct test_entry {
    const char *name, *file;
    void (*body)(wk_device *device);
    bool slow;
    struct test_entry *next;
} test_entry;
void register_test(test_entry *entry);

#define DEFINE_TEST(name, slow)                                                                              \
    static void name(wk_device *device);                                                                     \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        static test_entry entry = {#name, __FILE__, name, slow, NULL};                                       \
        register_test(&entry);                                                                               \
    }                                                                                                        \
    static void name(__attribute__((unused)) wk_device *device)
