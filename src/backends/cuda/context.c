#include "backends/cuda/context.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

_Thread_local void *wk_cuda_recording_stream;

int wk_cuda_count(void) {
    int count = 0;
    bool has_driver = !wk_cuda_load_driver() && !wk_cuda_is_inherited();
    return has_driver && wk_nvidia.cuDeviceGetCount(&count) == 0 && count && !wk_cuda_load_nvrtc() ? count
                                                                                                   : 0;
}

bool wk_cuda_check(wk_device *device, int result, const char *what) {
    return result == 0 || wk_refuse(result == WK_CU_ERROR_OUT_OF_MEMORY ? WK_ERR_MEMORY : WK_ERR_DEVICE,
                                    "%s could not %s: %s", device->name, what, wk_cuda_error_text(result));
}

static bool is_usable(wk_device *device) {
    return !wk_cuda_is_inherited() ||
           wk_refuse(WK_ERR_DEVICE, "%s cannot be used after fork, since the parent started CUDA",
                     device->name);
}

bool wk_cuda_enter(wk_device *device) {
    return is_usable(device) &&
           wk_cuda_check(device, wk_nvidia.cuCtxPushCurrent(wk_cuda_of(device)->context), "be selected");
}

bool wk_cuda_enter_quietly(wk_device *device) {
    return !wk_cuda_is_inherited() && wk_nvidia.cuCtxPushCurrent(wk_cuda_of(device)->context) == 0;
}

void wk_cuda_leave(void) {
    void *left;
    wk_nvidia.cuCtxPopCurrent(&left);
}

static int describe(wk_device *device, wk_cuda *gpu, int handle) {
    char model[64] = "";
    int major = 0, minor = 0, result = wk_nvidia.cuDeviceGetName(model, sizeof model, handle);
    const struct {
        int *value, attribute;
    } facts[] = {{&major, WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                 {&minor, WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                 {&gpu->processors, WK_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT}};
    for (int i = 0; i < WK_LENGTH(facts) && !result; i++)
        result = wk_nvidia.cuDeviceGetAttribute(facts[i].value, facts[i].attribute, handle);
    if (!result) result = wk_nvidia.cuDeviceTotalMem(&device->memory_size, handle);
    gpu->architecture = 10 * major + minor;
    snprintf(device->description, sizeof device->description, "%s, sm_%d", model, gpu->architecture);
    return result;
}

static int start(wk_cuda *gpu, int handle) {
    int result = wk_nvidia.cuDevicePrimaryCtxRetain(&gpu->context, handle);
    if (result) return result;
    result = wk_nvidia.cuCtxPushCurrent(gpu->context);
    if (!result) {
        result = wk_nvidia.cuStreamCreate(&gpu->stream, WK_CU_STREAM_NON_BLOCKING);
        wk_cuda_leave();
    }
    if (result) wk_nvidia.cuDevicePrimaryCtxRelease(handle);
    return result;
}

static bool is_at_hand(const char *problem) {
    return !problem || wk_refuse(WK_ERR_DEVICE, "cuda cannot be used: %s", problem);
}

bool wk_cuda_open(wk_device *device) {
    enum { OLDEST_ARCHITECTURE = 70 };
    if (!is_at_hand(wk_cuda_load_driver()) || !is_usable(device) || !is_at_hand(wk_cuda_load_nvrtc()))
        return false;
    wk_cuda *gpu = wk_alloc_zeroed(1, sizeof *gpu);
    if (!gpu) return false;
    int handle;
    bool started = wk_cuda_check(device, wk_nvidia.cuDeviceGet(&handle, device->index), "be found") &&
                   wk_cuda_check(device, describe(device, gpu, handle), "be described") &&
                   (gpu->architecture >= OLDEST_ARCHITECTURE ||
                    wk_refuse(WK_ERR_DEVICE, "%s (%s) is too old: at least sm_%d is needed", device->name,
                              device->description, OLDEST_ARCHITECTURE)) &&
                   wk_cuda_check(device, start(gpu, handle), "start");
    if (!started) {
        wk_dealloc(gpu);
        return false;
    }
    pthread_mutex_t *locks[] = {&gpu->uploads.lock, &gpu->downloads.lock, &gpu->kernels.lock, &gpu->blas.lock,
                                &gpu->dnn.lock};
    for (int i = 0; i < WK_LENGTH(locks); i++) pthread_mutex_init(locks[i], NULL);
    device->state = gpu;
    return true;
}
