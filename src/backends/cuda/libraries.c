#include "backends/cuda/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/lock.h"

enum { OLDEST_MAJOR = WK_CUDA_OLDEST_VERSION / 1000, NEWEST_MAJOR = 13 };

struct wk_cuda_functions wk_nvidia;

typedef struct {
    const char *name;
    void *pointer; /* to its place in wk_nvidia */
} symbol;

#define SYMBOL(name, suffix, ...) {#name suffix, &wk_nvidia.name},
static const symbol driver_symbols[] = {WK_DRIVER_FUNCTIONS(SYMBOL){0}};
static const symbol nvrtc_symbols[] = {WK_NVRTC_FUNCTIONS(SYMBOL){0}};
static const symbol cublas_symbols[] = {WK_CUBLAS_FUNCTIONS(SYMBOL){0}};
static const symbol cudnn_symbols[] = {WK_CUDNN_FUNCTIONS(SYMBOL){0}};
#undef SYMBOL

typedef struct {
    pthread_once_t tried;
    char problem[400];
} library;

static library driver = {.tried = PTHREAD_ONCE_INIT}, nvrtc = {.tried = PTHREAD_ONCE_INIT},
               cublas = {.tried = PTHREAD_ONCE_INIT}, cudnn = {.tried = PTHREAD_ONCE_INIT};
static int driver_version;
static unsigned driver_generation;

#define complain(about, ...) ((void)snprintf((about)->problem, sizeof(about)->problem, __VA_ARGS__))

static bool find_symbols(library *in, void *handle, const char *file, const symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *address = dlsym(handle, symbols->name);
        if (!address) {
            complain(in, "%s is too old: it lacks %s", file, symbols->name);
            return false;
        }
        memcpy(symbols->pointer, &address, sizeof address);
    }
    return true;
}

static void check_version(library *of, const char *name, int version) {
    if (version < WK_CUDA_OLDEST_VERSION)
        complain(of, "%s is for CUDA %d.%d, and at least %d.%d is needed", name, version / 1000,
                 version % 1000 / 10, OLDEST_MAJOR, WK_CUDA_OLDEST_VERSION % 1000 / 10);
}

static void load_driver(void) {
    static const char file[] = "libcuda.so.1";
    driver_generation = wk_fork_generation();
    void *handle = dlopen(file, RTLD_LAZY);
    if (!handle) {
        complain(&driver, "no NVIDIA driver is installed (%s)", dlerror());
        return;
    }
    if (!find_symbols(&driver, handle, file, driver_symbols)) return;
    int result = wk_nvidia.cuInit(0);
    if (!result) result = wk_nvidia.cuDriverGetVersion(&driver_version);
    if (result == WK_CU_ERROR_STUB_LIBRARY) complain(&driver, "%s is the toolkit's stub, not a driver", file);
    else if (result) complain(&driver, "the NVIDIA driver cannot start: %s", wk_cuda_error_text(result));
    else check_version(&driver, "the NVIDIA driver", driver_version);
}

static void *open_in_toolkit(const char *file) {
    char path[96];
    snprintf(path, sizeof path, "/usr/local/cuda/lib64/%s", file);
    void *handle = dlopen(file, RTLD_LAZY);
    return handle ? handle : dlopen(path, RTLD_LAZY);
}

/* Takes the newest major version that the driver can run. */
static bool load_from_toolkit(library *wanted, const char *name, const char *stem, const symbol *symbols) {
    int newest = (int)wk_lesser(driver_version / 1000, NEWEST_MAJOR);
    for (int major = newest; major >= OLDEST_MAJOR; major--) {
        char file[64];
        snprintf(file, sizeof file, "%s.so.%d", stem, major);
        void *handle = open_in_toolkit(file);
        if (handle) return find_symbols(wanted, handle, file, symbols);
    }
    complain(wanted,
             "%s is missing: install the CUDA toolkit, or put the folder of %s.so.%d on LD_LIBRARY_PATH",
             name, stem, newest);
    return false;
}

static void load_nvrtc(void) {
    int major = 0, minor = 0;
    if (!load_from_toolkit(&nvrtc, "NVRTC", "libnvrtc", nvrtc_symbols)) return;
    wk_nvidia.nvrtcVersion(&major, &minor);
    check_version(&nvrtc, "NVRTC", major * 1000 + minor * 10);
}

static void load_cublas(void) { load_from_toolkit(&cublas, "cuBLASLt", "libcublasLt", cublas_symbols); }

static void load_cudnn(void) {
    static const char file[] = "libcudnn.so.9";
    void *handle = open_in_toolkit(file);
    if (handle) find_symbols(&cudnn, handle, file, cudnn_symbols);
    else complain(&cudnn, "%s is missing", file);
}

static const char *load_once(library *wanted, void (*load)(void)) {
    pthread_once(&wanted->tried, load);
    return *wanted->problem ? wanted->problem : NULL;
}

const char *wk_cuda_load_driver(void) { return load_once(&driver, load_driver); }
const char *wk_cuda_load_nvrtc(void) { return load_once(&nvrtc, load_nvrtc); }
const char *wk_cuda_load_cublas(void) { return load_once(&cublas, load_cublas); }
const char *wk_cuda_load_cudnn(void) { return load_once(&cudnn, load_cudnn); }

bool wk_cuda_is_inherited(void) { return driver_generation != wk_fork_generation(); }

const char *wk_cuda_error_text(int result) {
    const char *text = NULL;
    return wk_nvidia.cuGetErrorString(result, &text) == 0 && text ? text : "unknown error";
}
