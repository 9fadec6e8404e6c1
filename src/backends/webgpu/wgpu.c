#include "backends/webgpu/wgpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"

enum { MAX_ADAPTERS = 64 };

struct wk_wgpu_functions wk_wgpu;

static const struct {
    const char *name;
    void *pointer; /* to its place in wk_wgpu */
} symbols[] = {
#define SYMBOL(result, name, ...) {"wgpu" #name, &wk_wgpu.name},
    WK_WGPU_FUNCTIONS(SYMBOL)
#undef SYMBOL
};

static char problem[640];
static unsigned generation;
static void *instance;
static wk_wgpu_adapter adapters[MAX_ADAPTERS];
static int adapter_count;

#define complain(...) (snprintf(problem, sizeof problem, __VA_ARGS__), false)

static bool find_symbol(void *library, const char *file, int index) {
    void *address = dlsym(library, symbols[index].name);
    memcpy(symbols[index].pointer, &address, sizeof address);
    return address ||
           complain("%.300s is not wgpu-native %d: it lacks %s", file, WK_WGPU_MAJOR, symbols[index].name);
}

static bool check_version(const char *file) {
    uint32_t version = wk_wgpu.GetVersion(), major = version >> 24, minor = version >> 16 & 0xFF;
    return major == WK_WGPU_MAJOR ||
           complain("%.300s is wgpu-native %u.%u, and %d is needed", file, major, minor, WK_WGPU_MAJOR);
}

static bool open_library(void) {
    const char *chosen = getenv("WK_WEBGPU_LIBRARY"),
               *file = chosen && *chosen ? chosen : "libwgpu_native.so";
    void *library = dlopen(file, RTLD_LAZY);
    if (!library)
        return complain(
            "wgpu-native is missing (%.300s): install version %d, from its releases or conda-forge, and "
            "put libwgpu_native.so on the library path or name it in WK_WEBGPU_LIBRARY",
            dlerror(), WK_WGPU_MAJOR);
    bool fits = find_symbol(library, file, 0) && check_version(file);
    for (int i = 1; fits && i < WK_LENGTH(symbols); i++) fits = find_symbol(library, file, i);
    return fits;
}

static int rank_of(uint32_t type) {
    return type == WK_WGPU_ADAPTER_TYPE_DISCRETE_GPU ? 0 : type == WK_WGPU_ADAPTER_TYPE_CPU ? 2 : 1;
}

static void add_adapter(void *handle) {
    wk_wgpu_adapter_info info = {0};
    if (wk_wgpu.AdapterGetInfo(handle, &info) != WK_WGPU_SUCCESS) return;
    int at = adapter_count++;
    for (; at > 0 && rank_of(adapters[at - 1].type) > rank_of(info.type); at--)
        adapters[at] = adapters[at - 1];
    adapters[at] = (wk_wgpu_adapter){.handle = handle, .type = info.type};
    snprintf(adapters[at].name, sizeof adapters[at].name, "%.*s, %.*s", (int)info.device.length,
             info.device.data ? info.device.data : "", (int)info.description.length,
             info.description.data ? info.description.data : "");
    wk_wgpu.AdapterInfoFreeMembers(info);
}

static bool find_adapters(void) {
    wk_wgpu_instance_extras extras = {.chain.type = WK_WGPU_TYPE_INSTANCE_EXTRAS,
                                      .backends = WK_WGPU_INSTANCE_BACKEND_PRIMARY,
                                      .flags = WK_WGPU_INSTANCE_DISCARD_LABELS};
    instance = wk_wgpu.CreateInstance(&(wk_wgpu_instance_descriptor){.next = &extras});
    void *handles[MAX_ADAPTERS];
    size_t count = instance ? wk_wgpu.InstanceEnumerateAdapters(instance, NULL, NULL) : 0;
    if (count > MAX_ADAPTERS) return complain("there are more than %d adapters", MAX_ADAPTERS);
    if (count) count = wk_wgpu.InstanceEnumerateAdapters(instance, NULL, handles);
    for (size_t i = 0; i < count; i++) add_adapter(handles[i]);
    return adapter_count || complain("wgpu-native finds no adapter: install the GPU's Vulkan driver and the "
                                     "loader, libvulkan.so.1; Mesa's lavapipe needs no GPU");
}

static void load(void) {
    generation = wk_fork_generation();
    if (open_library()) find_adapters();
}

const char *wk_wgpu_load(void) {
    static pthread_once_t tried = PTHREAD_ONCE_INIT;
    pthread_once(&tried, load);
    return *problem ? problem : NULL;
}

int wk_wgpu_adapter_count(void) { return wk_wgpu_load() || wk_wgpu_is_inherited() ? 0 : adapter_count; }

const wk_wgpu_adapter *wk_wgpu_adapter_at(int index) { return &adapters[index]; }

bool wk_wgpu_is_inherited(void) { return generation != wk_fork_generation(); }
