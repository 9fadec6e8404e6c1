/* Downloads that nobody waits for yet. Each goes to pinned memory of its own. */
#include "backends/cuda/context.h"
#include "backends/cuda/memory.h"
#include "base/alloc.h"

/* Pinning takes milliseconds and unpinning waits for the device, so a few tickets are kept for reuse. */
enum { LEAST_BYTES = 64 << 10, MOST_SPARE_BYTES = 256 << 20 };

typedef struct wk_cuda_ticket {
    char *memory;
    size_t capacity;
    void *done; /* an event */
} ticket;

static size_t room_for(const wk_parcel *parcel) {
    return (size_t)wk_round_up((int64_t)parcel->bytes, WK_CACHE_LINE);
}

static void free_ticket(ticket *old) {
    if (old->memory) wk_nvidia.cuMemFreeHost(old->memory);
    if (old->done) wk_nvidia.cuEventDestroy(old->done);
    wk_dealloc(old);
}

/* The larger tickets stay. */
static void keep_spare(wk_cuda *gpu, ticket *spare) {
    for (int i = 0; spare && spare->capacity <= MOST_SPARE_BYTES && i < WK_CUDA_SPARE_TICKETS; i++) {
        ticket *other = atomic_exchange(&gpu->spare_tickets[i], NULL);
        bool stays = other && other->capacity >= spare->capacity;
        ticket *intruder = atomic_exchange(&gpu->spare_tickets[i], stays ? other : spare);
        if (intruder) free_ticket(intruder);
        if (!stays) spare = other;
    }
    if (spare) free_ticket(spare);
}

static ticket *take_ticket(wk_device *device, size_t bytes) {
    wk_cuda *gpu = wk_cuda_of(device);
    for (int i = WK_CUDA_SPARE_TICKETS - 1; i >= 0; i--) {
        ticket *spare = atomic_exchange(&gpu->spare_tickets[i], NULL);
        if (spare && spare->capacity >= bytes) return spare;
        keep_spare(gpu, spare);
    }
    ticket *made = wk_alloc_zeroed(1, sizeof *made);
    if (!made) return NULL;
    made->capacity = bytes < LEAST_BYTES ? LEAST_BYTES : bytes;
    int result = wk_nvidia.cuEventCreate(&made->done, WK_CU_EVENT_DISABLE_TIMING);
    if (!result) result = wk_nvidia.cuMemHostAlloc((void **)&made->memory, made->capacity, 0);
    if (wk_cuda_check(device, result, "pin memory")) return made;
    free_ticket(made);
    return NULL;
}

static bool queue_copies(wk_device *device, ticket *into, const wk_parcel *parcels, int count) {
    void *stream = wk_cuda_of(device)->stream;
    char *to = into->memory;
    int result = 0;
    for (const wk_parcel *parcel = parcels; !result && parcel < parcels + count; to += room_for(parcel++))
        result =
            wk_nvidia.cuMemcpyDtoHAsync(to, (char *)parcel->memory + parcel->offset, parcel->bytes, stream);
    if (!result) result = wk_nvidia.cuEventRecord(into->done, stream);
    return wk_cuda_check(device, result, "transfer data");
}

void *wk_cuda_fetch(wk_device *device, const wk_parcel *parcels, int count) {
    if (!wk_cuda_enter(device)) return NULL;
    size_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += room_for(&parcels[i]);
    ticket *taken = take_ticket(device, bytes);
    bool queued = taken && queue_copies(device, taken, parcels, count);
    if (taken && !queued) free_ticket(taken);
    wk_cuda_leave();
    return queued ? taken : NULL;
}

/* A failure counts as done: collecting reports it. */
bool wk_cuda_has_fetched(wk_device *device, void *given) {
    if (!wk_cuda_enter_quietly(device)) return true;
    int result = wk_nvidia.cuEventQuery(((ticket *)given)->done);
    wk_cuda_leave();
    return result != WK_CU_ERROR_NOT_READY;
}

bool wk_cuda_collect(wk_device *device, void *given, const wk_parcel *parcels, int count) {
    ticket *taken = given;
    if (!wk_cuda_enter(device)) {
        wk_dealloc(taken);
        return false;
    }
    int result = wk_nvidia.cuEventSynchronize(taken->done);
    const char *from = taken->memory;
    for (const wk_parcel *parcel = parcels; !result && parcel < parcels + count; from += room_for(parcel++))
        wk_cuda_copy_on_host(parcel->host, from, parcel->bytes);
    keep_spare(wk_cuda_of(device), taken);
    wk_cuda_leave();
    return wk_cuda_check(device, result, "transfer data");
}
