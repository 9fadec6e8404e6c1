/* Finds devices by name, and opens each on first use. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/backends.h"
#include "base/error.h"
#include "base/lock.h"
#include "kernel/profile.h"

static const wk_backend *const backends[] = {&wk_cpu_backend, &wk_reference_backend, &wk_cuda_backend,
                                             &wk_webgpu_backend};

enum { BACKEND_COUNT = WK_LENGTH(backends), MAX_DEVICES = 16 };
_Static_assert(BACKEND_COUNT *MAX_DEVICES <= WK_MAX_DEVICES, "a profile has room for each");

static struct slot {
    wk_device device;
    atomic_bool open;
} slots[BACKEND_COUNT][MAX_DEVICES];

static bool opening; /* one device at a time, outside the lock, since opening may fail or take long */

static void begin_opening(void) {
    wk_lock(WK_LOCK_DEVICES);
    wk_begin_work(WK_LOCK_DEVICES);
    while (opening) wk_wait(WK_LOCK_DEVICES);
    opening = true;
    wk_unlock(WK_LOCK_DEVICES);
}

static void end_opening(void) {
    wk_lock(WK_LOCK_DEVICES);
    opening = false;
    wk_end_work(WK_LOCK_DEVICES);
    wk_unlock(WK_LOCK_DEVICES);
}

static wk_device *open_device(int backend, int index) {
    struct slot *slot = &slots[backend][index];
    if (slot->open) return &slot->device;
    begin_opening();
    if (!slot->open) {
        wk_device_init(&slot->device, backends[backend], index);
        slot->open = wk_profile_open() && backends[backend]->open(&slot->device);
    }
    end_opening();
    return slot->open ? &slot->device : NULL;
}

static int devices_of(int backend) { return (int)wk_lesser(backends[backend]->count(), MAX_DEVICES); }

/* The number in a suffix such as ":1"; 0 for no suffix, and -1 for anything else. */
static int64_t index_in(const char *suffix) {
    if (!*suffix) return 0;
    size_t digits = strspn(suffix + 1, "0123456789");
    return *suffix == ':' && digits > 0 && !suffix[1 + digits] ? strtoll(suffix + 1, NULL, 10) : -1;
}

static wk_device *refuse_name(const char *name) {
    char known[128] = "";
    for (int i = 0, used = 0; i < BACKEND_COUNT; i++)
        used += snprintf(known + used, sizeof known - (size_t)used, "%s%s", i ? ", " : "", backends[i]->name);
    return wk_fail(WK_ERR_DEVICE, "no device is called \"%.100s\"; the kinds are %s", name, known);
}

wk_device *wk_device_get(const char *name) {
    WK_NAME_ERRORS;
    if (!wk_given(name, "the name")) return NULL;
    for (int backend = 0; backend < BACKEND_COUNT; backend++) {
        const char *kind = backends[backend]->name;
        int64_t index = strncmp(name, kind, strlen(kind)) == 0 ? index_in(name + strlen(kind)) : -1;
        if (index < 0) continue;
        /* Where there is none at all, opening the first one tells why. */
        if (index == 0 || index < devices_of(backend)) return open_device(backend, (int)index);
        if (!open_device(backend, 0)) return NULL;
        return wk_fail(WK_ERR_DEVICE, "there is no %.100s: this machine has %d of that kind", name,
                       devices_of(backend));
    }
    return refuse_name(name);
}

wk_device *wk_device_default(void) {
    WK_NAME_ERRORS;
    const char *name = getenv("WK_DEVICE");
    return wk_device_get(name && *name ? name : "cpu");
}

const char *wk_backend_name(int index) {
    return index >= 0 && index < BACKEND_COUNT ? backends[index]->name : "";
}

int wk_device_count(void) {
    int count = 0;
    for (int backend = 0; backend < BACKEND_COUNT; backend++) count += devices_of(backend);
    return count;
}

wk_device *wk_device_at(int index) {
    WK_NAME_ERRORS;
    for (int backend = 0, rest = index; backend < BACKEND_COUNT && rest >= 0; backend++) {
        if (rest < devices_of(backend)) return open_device(backend, rest);
        rest -= devices_of(backend);
    }
    return wk_fail(WK_ERR_ARGUMENT, "there is no device %d among %d", index, wk_device_count());
}
