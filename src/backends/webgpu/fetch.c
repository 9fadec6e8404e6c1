/* Downloads. Each parcel is copied to a tray, which the host can read once it is mapped. */
#include <string.h>

#include "backends/gpu/plan.h"
#include "backends/webgpu/batch.h"
#include "backends/webgpu/memory.h"
#include "base/alloc.h"

enum { LEAST_TRAY_BYTES = 4096 };

typedef struct {
    uint64_t submission;
    int unanswered; /* requests to map a tray */
    bool refused;
    wk_webgpu_tray trays[];
} ticket;

static size_t words_around(const wk_parcel *parcel) {
    return (size_t)wk_round_up((int64_t)(parcel->offset % WK_WEBGPU_WORD + parcel->bytes), WK_WEBGPU_WORD);
}

static wk_webgpu_tray take_tray(wk_webgpu *gpu, size_t bytes) {
    if (bytes <= WK_WEBGPU_PIECE_BYTES)
        bytes = (size_t)wk_gpu_power_of_two(wk_larger((int64_t)bytes, LEAST_TRAY_BYTES));
    for (wk_webgpu_tray *spare = gpu->spare_trays; spare < gpu->spare_trays + WK_WEBGPU_SPARE_TRAYS;
         spare++) {
        if (spare->capacity != bytes) continue;
        wk_webgpu_tray taken = *spare;
        *spare = (wk_webgpu_tray){0};
        return taken;
    }
    return (wk_webgpu_tray){
        wk_webgpu_new_buffer(gpu, WK_WGPU_USAGE_MAP_READ | WK_WGPU_USAGE_COPY_TARGET, bytes), bytes};
}

/* It goes to the front, and the others move back as far as the first gap. */
static void give_back(wk_webgpu *gpu, wk_webgpu_tray tray) {
    for (int i = 0; i < WK_WEBGPU_SPARE_TRAYS && tray.buffer && tray.capacity <= WK_WEBGPU_PIECE_BYTES; i++) {
        wk_webgpu_tray older = gpu->spare_trays[i];
        gpu->spare_trays[i] = tray;
        tray = older;
    }
    if (tray.buffer) wk_wgpu.BufferRelease(tray.buffer);
}

static void note_mapping(uint32_t status, wk_wgpu_text message WK_UNUSED, void *user, void *other WK_UNUSED) {
    ticket *waiting = user;
    waiting->unanswered--;
    waiting->refused |= status != WK_WGPU_SUCCESS;
}

static bool fill_trays(wk_webgpu *gpu, ticket *made, const wk_parcel *parcels, int count) {
    for (int i = 0; i < count && !wk_webgpu_has_failed(); i++)
        made->trays[i] = take_tray(gpu, words_around(&parcels[i]));
    if (wk_webgpu_has_failed()) return false;
    for (int i = 0; i < count; i++) {
        if (parcels[i].bytes == 0) continue;
        wk_wgpu.CommandEncoderCopyBufferToBuffer(wk_webgpu_encoder(gpu),
                                                 ((wk_webgpu_memory *)parcels[i].memory)->buffer,
                                                 parcels[i].offset / WK_WEBGPU_WORD * WK_WEBGPU_WORD,
                                                 made->trays[i].buffer, 0, words_around(&parcels[i]));
    }
    wk_webgpu_submit(gpu);
    made->submission = gpu->submissions[(gpu->batch.number - 1) % WK_WEBGPU_BATCHES_IN_FLIGHT];
    return !wk_webgpu_has_failed();
}

/* A ticket that wgpu-native may still write to is never freed. */
static void free_ticket(ticket *old) {
    if (!old->unanswered) wk_dealloc(old);
}

void *wk_webgpu_fetch(wk_device *device, const wk_parcel *parcels, int count) {
    ticket *made = wk_alloc_zeroed(1, sizeof *made + (size_t)count * sizeof *made->trays);
    if (!made) return NULL;
    wk_webgpu *gpu = wk_webgpu_enter(device);
    bool filled = gpu && fill_trays(gpu, made, parcels, count);
    for (int i = 0; gpu && !filled && i < count; i++) give_back(gpu, made->trays[i]);
    for (int i = 0; filled && i < count; i++) {
        made->unanswered++;
        wk_wgpu.BufferMapAsync(
            made->trays[i].buffer, WK_WGPU_MAP_READ, 0, made->trays[i].capacity,
            (wk_wgpu_on_map){.mode = WK_WGPU_CALLBACK_SPONTANEOUS, .call = note_mapping, .user = made});
    }
    if (wk_webgpu_leave(device, gpu, "transfer data")) return made;
    free_ticket(made);
    return NULL;
}

/* A failure counts as done: collecting reports it. */
bool wk_webgpu_has_fetched(wk_device *device, void *given) {
    wk_webgpu *gpu = wk_webgpu_enter(device);
    if (gpu) wk_wgpu.DevicePoll(gpu->device, false, NULL);
    bool done = !gpu || !((ticket *)given)->unanswered;
    return !wk_webgpu_leave_quietly(gpu) || done;
}

static void empty_trays(wk_webgpu *gpu, ticket *taken, const wk_parcel *parcels, int count) {
    if (taken->unanswered && taken->submission) wk_wgpu.DevicePoll(gpu->device, true, &taken->submission);
    if (taken->unanswered) wk_webgpu_finish(gpu);
    if (taken->unanswered || taken->refused) {
        wk_webgpu_give_up(gpu, "its memory could not be mapped");
        return;
    }
    for (int i = 0; i < count; i++) {
        wk_webgpu_tray tray = taken->trays[i];
        const char *words = wk_wgpu.BufferGetConstMappedRange(tray.buffer, 0, tray.capacity);
        if (parcels[i].bytes)
            memcpy(parcels[i].host, words + parcels[i].offset % WK_WEBGPU_WORD, parcels[i].bytes);
        wk_wgpu.BufferUnmap(tray.buffer);
        give_back(gpu, tray);
    }
}

bool wk_webgpu_collect(wk_device *device, void *given, const wk_parcel *parcels, int count) {
    wk_webgpu *gpu = wk_webgpu_enter(device);
    if (gpu) empty_trays(gpu, given, parcels, count);
    bool collected = wk_webgpu_leave(device, gpu, "transfer data");
    free_ticket(given);
    return collected;
}
