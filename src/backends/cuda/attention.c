#include "backends/cuda/families.h"
#include "base/error.h"

bool wk_cuda_accepts_attention(wk_device *device WK_UNUSED, const wk_kernel *kernel WK_UNUSED) {
    return false;
}

bool wk_cuda_run_attention(wk_device *device WK_UNUSED, const wk_kernel *kernel WK_UNUSED) {
    return wk_refuse(WK_ERR_UNSUPPORTED, "there is no kernel for this");
}
