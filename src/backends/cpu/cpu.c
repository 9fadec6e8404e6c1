/* The cpu backend: its device, and its memory. */
#include "backends/cpu/cpu.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/backends.h"
#include "backends/cpu/loops.h"
#include "base/alloc.h"
#include "kernel/program.h"

enum { HUGE_PAGE = 2 << 20 };

/* A sanitizer guards only what malloc gives, and a host's own allocator serves every size. */
static bool is_mapped(size_t bytes WK_UNUSED) {
#ifdef WK_SANITIZED
    return false;
#else
    return bytes >= HUGE_PAGE && !wk_allocator_is_replaced();
#endif
}

/* Page faults cost more than arithmetic, so large blocks start on a huge page and ask for more of them. */
static void *map_huge(size_t bytes) {
    bytes = (size_t)wk_round_up((int64_t)bytes, getpagesize()); /* munmap starts only at a page */
    char *mapped = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE;
    if (skipped) munmap(mapped, skipped);
    munmap(mapped + skipped + bytes, HUGE_PAGE - skipped);
    madvise(mapped + skipped, bytes, MADV_HUGEPAGE);
    return mapped + skipped;
}

static void *allocate(wk_device *device WK_UNUSED, size_t bytes) {
    return is_mapped(bytes) ? map_huge(bytes) : wk_try_alloc_aligned(bytes, WK_CACHE_LINE);
}

static void release(wk_device *device WK_UNUSED, void *memory, size_t bytes) {
    if (is_mapped(bytes)) munmap(memory, bytes);
    else wk_dealloc(memory);
}

static int count(void) { return 1; }

static bool open_device(wk_device *device) {
    const char *isa = wk_choose_isa();
    if (isa) snprintf(device->description, sizeof device->description, "%s", isa);
    return isa != NULL;
}

static void apply(wk_op op, wk_dtype dtype, void *out, const void *a, const void *b, int64_t count) {
    WK_LOOPS(wk_tile_loops)->typed[dtype].apply(out, (wk_tile){a, false}, (wk_tile){b, false}, count, op);
}

const wk_backend wk_cpu_backend = {
    .name = "cpu",
    .on_host = true,
    .count = count,
    .open = open_device,
    .max_fused = WK_MAX_FUSED,
    .max_operands = WK_MAX_OPERANDS,
    .holds_rows = wk_cpu_holds_rows,
    .allocate = allocate,
    .release = release,
    .accepts = {[WK_QUANTIZED_MATMUL] = wk_cpu_accepts_quantized_matmul,
                [WK_ATTENTION] = wk_cpu_accepts_attention,
                [WK_CONVOLUTION] = wk_cpu_accepts_convolution,
                [WK_POOLING] = wk_cpu_accepts_pooling,
                [WK_RESAMPLE] = wk_cpu_accepts_resample,
                [WK_EXTREME] = wk_cpu_accepts_extreme},
    .run = {[WK_PROGRAM] = wk_cpu_program,
            [WK_COPY] = wk_cpu_copy,
            [WK_GATHER] = wk_cpu_gather,
            [WK_SCATTER] = wk_cpu_scatter,
            [WK_SCAN] = wk_cpu_scan,
            [WK_SORT] = wk_cpu_sort,
            [WK_MATMUL] = wk_cpu_matmul,
            [WK_QUANTIZED_MATMUL] = wk_cpu_quantized_matmul,
            [WK_ATTENTION] = wk_cpu_attention,
            [WK_CONVOLUTION] = wk_cpu_convolution,
            [WK_POOLING] = wk_cpu_pooling,
            [WK_RESAMPLE] = wk_cpu_resample,
            [WK_EXTREME] = wk_cpu_extreme},
    .apply = apply,
};
