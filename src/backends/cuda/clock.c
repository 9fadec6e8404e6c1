#include "backends/cuda/clock.h"

#include "backends/cuda/context.h"

void *wk_cuda_stamp(wk_device *device) {
    void *event = NULL;
    if (!wk_cuda_enter_quietly(device)) return NULL;
    if (wk_nvidia.cuEventCreate(&event, 0) == 0) wk_nvidia.cuEventRecord(event, wk_cuda_of(device)->stream);
    wk_cuda_leave();
    return event;
}

double wk_cuda_seconds_between(wk_device *device, void *earlier, void *later) {
    float milliseconds = 0;
    if (!wk_cuda_enter_quietly(device)) return 0;
    if (wk_nvidia.cuEventSynchronize(earlier) == 0 && wk_nvidia.cuEventSynchronize(later) == 0)
        wk_nvidia.cuEventElapsedTime(&milliseconds, earlier, later);
    wk_cuda_leave();
    return milliseconds / 1e3;
}

void wk_cuda_free_stamp(wk_device *device, void *stamp) {
    if (!wk_cuda_enter_quietly(device)) return;
    wk_nvidia.cuEventDestroy(stamp);
    wk_cuda_leave();
}
