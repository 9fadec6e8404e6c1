#include "backends/cpu/cpu.h"
#include "base/error.h"

bool wk_cpu_accepts_convolution(wk_device *device WK_UNUSED, const wk_kernel *kernel WK_UNUSED) {
    return false;
}

bool wk_cpu_convolution(wk_device *device WK_UNUSED, const wk_kernel *kernel WK_UNUSED) {
    return wk_refuse(WK_ERR_UNSUPPORTED, "there is no kernel for this");
}
