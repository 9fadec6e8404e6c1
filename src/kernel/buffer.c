#include "kernel/buffer.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/thread.h"
#include "kernel/device.h"

typedef struct wk_block {
    void *memory;
    union {
        struct { /* from the backend */
            size_t capacity;
            struct wk_block *next;
        };
        struct { /* borrowed */
            void (*release)(void *);
            void *user;
        };
    };
} wk_block;

enum { SMALLEST_BLOCK = 256, STEP_BITS = 3, CACHE_ALLOWANCE = 64 << 20 };

/* On the host, scratch grows with the number of threads, and a block of each layer's size would overflow the
 * cache. So the largest serves them all. It has a class that no size has, which is the last to be given back.
 */
enum { SCRATCH_CLASS = 0 };

static _Thread_local wk_scratch *kept_scratch;

/* A thread keeps its few notes, so that a kernel that it has prepared needs no more. */
static _Thread_local wk_block *own_notes;
static _Thread_local wk_exit_hook at_exit;

/* Capacities rise in eight steps from each power of two to the next, so a block wastes under 1/8. */
static int size_class_of(size_t bytes, size_t *capacity) {
    size_t last = (bytes < SMALLEST_BLOCK ? SMALLEST_BLOCK : bytes) - 1;
    int shift = 63 - __builtin_clzll(last) - STEP_BITS;
    *capacity = ((last >> shift) + 1) << shift;
    return (shift << STEP_BITS) + (int)(last >> shift);
}

static wk_block *take_cached(wk_memory *memory, int size_class) {
    wk_block *block = memory->cache[size_class];
    if (!block) return NULL;
    memory->cache[size_class] = block->next;
    memory->cached -= block->capacity;
    return block;
}

static void put_cached(wk_memory *memory, int size_class, wk_block *block) {
    block->next = memory->cache[size_class];
    memory->cache[size_class] = block;
    memory->cached += block->capacity;
}

static size_t largest_scratch(const wk_memory *memory) {
    return memory->cache[SCRATCH_CLASS] ? memory->cache[SCRATCH_CLASS]->capacity : 0;
}

static void cache_block(wk_memory *memory, wk_block *block, bool is_host_scratch) {
    if (is_host_scratch && block->capacity > largest_scratch(memory)) {
        wk_block *smaller = take_cached(memory, SCRATCH_CLASS);
        put_cached(memory, SCRATCH_CLASS, block);
        block = smaller;
    }
    size_t capacity;
    if (block) put_cached(memory, size_class_of(block->capacity, &capacity), block);
}

/* Gives cached blocks back to the backend, largest first, until at most `kept` bytes are left. */
static void shrink_cache(wk_device *device, size_t kept) {
    wk_memory *memory = &device->memory;
    wk_block *evicted = NULL;
    wk_lock(WK_LOCK_MEMORY);
    for (int size_class = WK_SIZE_CLASSES - 1; memory->cached > kept;) {
        wk_block *block = take_cached(memory, size_class);
        if (!block) {
            size_class--;
            continue;
        }
        block->next = evicted;
        evicted = block;
    }
    wk_unlock(WK_LOCK_MEMORY);
    while (evicted) {
        wk_block *block = evicted;
        evicted = block->next;
        device->backend->release(device, block->memory, block->capacity);
        wk_dealloc(block);
    }
}

static wk_block *new_block(wk_device *device, size_t capacity, size_t cache_room) {
    wk_block *block = wk_alloc(1, sizeof *block);
    if (!block) return NULL;
    shrink_cache(device, cache_room);
    block->capacity = capacity;
    block->memory = device->backend->allocate(device, capacity);
    if (!block->memory) {
        shrink_cache(device, 0);
        block->memory = device->backend->allocate(device, capacity);
    }
    if (block->memory) return block;
    wk_dealloc(block);
    if (!device->backend->on_host && !device->backend->sync(device)) return NULL; /* broken, not full */
    return wk_fail(WK_ERR_MEMORY, "%s is out of memory: no room for %zu bytes", device->name, capacity);
}

static size_t counted_bytes(const wk_buffer *buffer) {
    return buffer->use == WK_BUFFER_VALUE ? buffer->bytes : 0;
}

static void set_in_use(wk_memory *memory, size_t bytes) {
    atomic_store_explicit(&memory->in_use, bytes, memory_order_relaxed);
    if (bytes < memory->least_since_asked)
        atomic_store_explicit(&memory->least_since_asked, bytes, memory_order_relaxed);
}

static bool allocate(wk_buffer *buffer, wk_device *device, size_t bytes, wk_buffer_use use) {
    *buffer = (wk_buffer){0};
    if (bytes == 0) return true;
    if (bytes > SIZE_MAX / 4) return wk_refuse(WK_ERR_MEMORY, "no device has room for %zu bytes", bytes);
    if (device->largest_buffer && bytes > device->largest_buffer)
        return wk_refuse(WK_ERR_MEMORY, "%s has no room for %zu bytes: its buffers hold at most %zu",
                         device->name, bytes, device->largest_buffer);
    wk_memory *memory = &device->memory;
    wk_buffer taken = {.bytes = bytes, .use = use};
    size_t capacity, counted = counted_bytes(&taken);
    int size_class = size_class_of(bytes, &capacity);

    wk_lock(WK_LOCK_MEMORY);
    size_t in_use = memory->in_use, limit = memory->limit;
    if (counted && in_use + counted > limit) {
        wk_unlock(WK_LOCK_MEMORY);
        return wk_refuse(WK_ERR_MEMORY, "%zu more bytes would pass the limit of %s: %zu of %zu are in use",
                         bytes, device->name, in_use, limit);
    }
    set_in_use(memory, in_use + counted);
    if (use == WK_BUFFER_SCRATCH && !kept_scratch && bytes <= largest_scratch(memory))
        size_class = SCRATCH_CLASS;
    taken.block = take_cached(memory, size_class);
    memory->lent += taken.block ? taken.block->capacity : capacity;
    if (!taken.block) {
        /* Blocks of sizes that are no longer asked for must not pile up. */
        size_t most = memory->lent > memory->most_lent ? memory->lent : memory->most_lent;
        size_t cache_room = most + most / 4 + CACHE_ALLOWANCE - memory->lent;
        wk_unlock(WK_LOCK_MEMORY);
        taken.block = new_block(device, capacity, cache_room);
        wk_lock(WK_LOCK_MEMORY);
    }
    if (taken.block) {
        if (memory->in_use > memory->peak) memory->peak = memory->in_use;
        if (memory->lent > memory->most_lent) memory->most_lent = memory->lent;
        taken.memory = taken.block->memory;
        *buffer = taken;
    } else {
        set_in_use(memory, memory->in_use - counted);
        memory->lent -= capacity;
    }
    wk_unlock(WK_LOCK_MEMORY);
    return taken.block != NULL;
}

bool wk_buffer_allocate(wk_buffer *buffer, wk_device *device, size_t bytes) {
    if (wk_is_real(device) || bytes == 0) return allocate(buffer, device, bytes, WK_BUFFER_VALUE);
    /* A plan decides for itself which results share memory, so none is cached or overwritten here. */
    void *name = device->backend->allocate(device, bytes);
    return name && wk_buffer_borrow(buffer, name, bytes, NULL, NULL);
}

wk_scratch *wk_keep_scratch_in(wk_scratch *scratch) {
    wk_scratch *previous = kept_scratch;
    kept_scratch = scratch;
    return previous;
}

/* Takes the smallest block of the list that is large enough, if there is one. */
static bool take_best_fit(wk_buffer *buffer, wk_block **list, size_t bytes, wk_buffer_use use) {
    wk_block **best = NULL;
    for (wk_block **link = list; *link; link = &(*link)->next)
        if ((*link)->capacity >= bytes && (!best || (*link)->capacity < (*best)->capacity)) best = link;
    if (!best) return false;
    *buffer = (wk_buffer){(*best)->memory, bytes, *best, use};
    *best = (*best)->next;
    return true;
}

bool wk_buffer_allocate_scratch(wk_buffer *buffer, wk_device *device, size_t bytes) {
    return (kept_scratch && bytes &&
            take_best_fit(buffer, &kept_scratch->blocks, bytes, WK_BUFFER_SCRATCH)) ||
           allocate(buffer, device, bytes, WK_BUFFER_SCRATCH);
}

static wk_block **spare_notes(void) { return kept_scratch ? &kept_scratch->notes : &own_notes; }

static void free_notes(wk_block **list) {
    while (*list) {
        wk_block *block = *list;
        *list = block->next;
        wk_dealloc(block);
    }
}

static void free_own_notes(void) { free_notes(&own_notes); }

bool wk_buffer_allocate_notes(wk_buffer *buffer, size_t bytes) {
    *buffer = (wk_buffer){0};
    if (take_best_fit(buffer, spare_notes(), bytes, WK_BUFFER_NOTES)) return true;
    wk_at_thread_exit(&at_exit, free_own_notes);
    wk_block *block = wk_alloc(1, sizeof *block + bytes);
    if (!block) return false;
    *block = (wk_block){.memory = block + 1, .capacity = bytes};
    *buffer = (wk_buffer){block->memory, bytes, block, WK_BUFFER_NOTES};
    return true;
}

void wk_scratch_free(wk_scratch *scratch, wk_device *device) {
    while (scratch->blocks) {
        wk_buffer buffer = {.block = scratch->blocks, .use = WK_BUFFER_SCRATCH};
        scratch->blocks = buffer.block->next;
        wk_buffer_free(&buffer, device);
    }
    free_notes(&scratch->notes);
}

bool wk_buffer_borrow(wk_buffer *buffer, const void *memory, size_t bytes, void (*release)(void *),
                      void *user) {
    wk_block *block = wk_alloc(1, sizeof *block);
    if (!block) {
        if (release) release(user);
        return false;
    }
    *block = (wk_block){.release = release, .user = user};
    *buffer = (wk_buffer){(void *)memory, bytes, block, WK_BUFFER_BORROWED};
    return true;
}

void wk_buffer_free(wk_buffer *buffer, wk_device *device) {
    wk_block *block = buffer->block;
    if (!block) return;
    if (buffer->use == WK_BUFFER_BORROWED) {
        if (block->release) block->release(block->user);
        wk_dealloc(block);
    } else if (buffer->use == WK_BUFFER_NOTES || (buffer->use == WK_BUFFER_SCRATCH && kept_scratch)) {
        wk_block **list = buffer->use == WK_BUFFER_NOTES ? spare_notes() : &kept_scratch->blocks;
        block->next = *list;
        *list = block;
    } else {
        wk_memory *memory = &device->memory;
        wk_lock(WK_LOCK_MEMORY);
        set_in_use(memory, memory->in_use - counted_bytes(buffer));
        memory->lent -= block->capacity;
        cache_block(memory, block, buffer->use == WK_BUFFER_SCRATCH && device->backend->on_host);
        wk_unlock(WK_LOCK_MEMORY);
    }
    *buffer = (wk_buffer){0};
}

wk_device_stats wk_device_stats_of(wk_device *device) {
    WK_NAME_ERRORS;
    if (!wk_given(device, "the device")) return (wk_device_stats){0};
    wk_lock(WK_LOCK_MEMORY);
    wk_device_stats stats = {.in_use = device->memory.in_use,
                             .peak = device->memory.peak,
                             .cached = device->memory.cached,
                             .kernels = device->kernels,
                             .copies = device->copies};
    wk_unlock(WK_LOCK_MEMORY);
    return stats;
}

void wk_device_reset_peak(wk_device *device) {
    WK_NAME_ERRORS;
    if (!wk_given(device, "the device")) return;
    wk_lock(WK_LOCK_MEMORY);
    device->memory.peak = device->memory.in_use;
    wk_unlock(WK_LOCK_MEMORY);
}

void wk_device_trim(wk_device *device) {
    WK_NAME_ERRORS;
    if (wk_given(device, "the device")) shrink_cache(device, 0);
    free_own_notes();
    wk_empty_block_cache();
}

wk_status wk_device_set_limit(wk_device *device, size_t bytes) {
    WK_NAME_ERRORS;
    if (!wk_given(device, "the device")) return wk_error_status();
    device->memory.limit = bytes;
    return WK_OK;
}
