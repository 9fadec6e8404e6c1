/* Stands in for libcuda.so.1 where there is no GPU. It takes any ELF file for a module but runs nothing.
 * $MOCK_CUDA_INIT is cuInit's result, and $MOCK_CUDA_VERSION its version. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };
enum { MOST_BYTES = 1 << 30, ALIGNMENT = 256 };
enum { PROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75 };

/* For the tests to read. */
atomic_int mock_modules_loaded, mock_launches, mock_waits, mock_graphs_made, mock_graphs_alive,
    mock_graph_launches, mock_graph_updates;
static _Thread_local int contexts_pushed;
int mock_contexts_pushed(void) { return contexts_pushed; }

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int in_context(void) { return contexts_pushed ? 0 : INVALID_CONTEXT; }

static int count(atomic_int *counter, int change) {
    *counter += change;
    return in_context();
}

static int give(int *out, int value) {
    *out = value;
    return 0;
}

static int give_handle(void **out) {
    static char something;
    *out = &something;
    return in_context();
}

/* Turns a host address into a device address, and back. As on a GPU, the host faults if it uses one. */
static void *other_side(const void *address) { return (void *)((uintptr_t)address ^ (uintptr_t)1 << 55); }

static int copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return in_context();
}

int cuInit(unsigned flags) { return setting("MOCK_CUDA_INIT", 0); }
int cuDriverGetVersion(int *version) { return give(version, setting("MOCK_CUDA_VERSION", 13000)); }
int cuDeviceGetCount(int *devices) { return give(devices, 2); }
int cuDeviceGet(int *device, int index) { return give(device, index); }

/* NVRTC asks a driver that it finds for this, to reach the driver's own cache. */
int cuGetExportTable(const void **table, const void *id) {
    static const size_t empty[16];
    *table = empty;
    return NOT_SUPPORTED;
}

int cuGetErrorString(int error, const char **text) {
    *text = "the mock's error";
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    strncpy(name, "Mock", (size_t)size);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = MOST_BYTES;
    return 0;
}

/* The two devices are the newer and the older kind that device/hardware.cuh tells apart. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (attribute == PROCESSOR_COUNT) return give(value, 132);
    return attribute == CAPABILITY_MAJOR ? give(value, device ? 7 : 9) : give(value, device ? 5 : 0);
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxPushCurrent_v2(void *context) { return give(&contexts_pushed, contexts_pushed + 1); }
int cuCtxPopCurrent_v2(void **context) { return give(&contexts_pushed, contexts_pushed - 1); }
int cuStreamCreate(void **stream, unsigned flags) { return give_handle(stream); }
int cuStreamDestroy_v2(void *stream) { return in_context(); }
int cuStreamSynchronize(void *stream) { return count(&mock_waits, 1); }
int cuEventCreate(void **event, unsigned flags) { return give_handle(event); }
int cuStreamWaitEvent(void *stream, void *event, unsigned flags) { return in_context(); }
int cuEventDestroy_v2(void *event) { return in_context(); }
int cuEventRecord(void *event, void *stream) { return in_context(); }
int cuEventElapsedTime(float *milliseconds, void *earlier, void *later) { return in_context(); }
int cuEventQuery(void *event) { return in_context(); }
int cuEventSynchronize(void *event) { return count(&mock_waits, 1); }

/* Mapped, since a leak checker cannot follow a device address. The mapping's size comes first in it. */
int cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
    if (bytes > MOST_BYTES) return OUT_OF_MEMORY;
    size_t *mapping =
        mmap(NULL, ALIGNMENT + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return OUT_OF_MEMORY;
    *mapping = ALIGNMENT + bytes;
    *host = (char *)mapping + ALIGNMENT;
    return in_context();
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    int result = cuMemHostAlloc(memory, bytes, 0);
    if (!result) *memory = other_side(*memory);
    return result;
}

int cuMemFreeHost(void *host) {
    size_t *mapping = (size_t *)((char *)host - ALIGNMENT);
    munmap(mapping, *mapping);
    return in_context();
}

int cuMemFree_v2(void *memory) { return cuMemFreeHost(other_side(memory)); }

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    return copy(other_side(to), from, bytes);
}
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    return copy(to, other_side(from), bytes);
}

int cuModuleLoadData(void **module, const void *image) {
    mock_modules_loaded++;
    return memcmp(image, "\177ELF", 4) == 0 ? give_handle(module) : INVALID_IMAGE;
}

int cuModuleUnload(void *module) { return in_context(); }
int cuModuleGetFunction(void **function, void *module, const char *name) { return give_handle(function); }
int cuFuncSetAttribute(void *function, int attribute, int value) { return in_context(); }

int cuLaunchKernelEx(const void *launch, void *function, void **arguments, void **extra) {
    mock_launches++;
    return in_context();
}

int cuStreamBeginCapture_v2(void *stream, int mode) { return in_context(); }
int cuStreamEndCapture(void *stream, void **graph) { return give_handle(graph); }

int cuStreamGetCaptureInfo_v3(void *stream, int *status, uint64_t *id, void **graph, void ***last_nodes,
                              void **edges, size_t *node_count) {
    static void *node = &node;
    *last_nodes = &node;
    *node_count = 1;
    return in_context();
}

int cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) {
    mock_graphs_made++;
    mock_graphs_alive++;
    return give_handle(executable);
}

int cuGraphExecKernelNodeSetParams_v2(void *executable, void *node, const void *with) {
    return count(&mock_graph_updates, 1);
}
int cuGraphLaunch(void *executable, void *stream) { return count(&mock_graph_launches, 1); }
int cuGraphExecDestroy(void *executable) { return count(&mock_graphs_alive, -1); }
int cuGraphDestroy(void *graph) { return in_context(); }
