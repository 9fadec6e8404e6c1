/* Where a program can hold its rows, the expansion is one pass too, and fuses with its neighbours. */
#include "kernel/extreme.h"

#include "backends/cuda/families.h"

bool wk_cuda_accepts_extreme(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    const wk_view *from = kernel->inputs;
    if (kernel->output_count > 1 || !from->layout.rank || wk_dtypes[from->dtype].size > (int)sizeof(int32_t))
        return false;
    wk_domain domain = wk_extreme_domain(kernel);
    return domain.columns <= INT32_MAX &&
           (domain.inner > 1 || !wk_gpu_holds_rows(domain.outer, domain.columns));
}

bool wk_cuda_run_extreme(wk_device *device, const wk_kernel *kernel) {
    const wk_extreme_arguments *wanted = kernel->arguments;
    return wk_gpu_find_extreme(device, kernel->inputs, wk_extreme_domain(kernel), wanted->greatest,
                               kernel->outputs, wk_cuda_run_program);
}
