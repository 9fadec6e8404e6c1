#include "backends/cuda/families.h"

static const wk_cuda_template scan = {"scan.cu", "scan", "$t, $m, $n, false"};
static const wk_cuda_template scan_in_order = {"scan.cu", "scan", "$t, $m, $n, true"};

enum { WARP = 32 };

static bool scan_segments(wk_device *device, const wk_gpu_scan_job *asked) {
    wk_cuda_shape shape = wk_cuda_shape_of(asked->from);
    wk_cuda_scan_arguments job = {wk_cuda_rows_of(asked->from),
                                  wk_cuda_rows_of(asked->to),
                                  .carries = wk_cuda_rows_of(asked->carries),
                                  .shape = shape,
                                  .segment = asked->segment,
                                  .segments = asked->segments};
    wk_cuda_instance instance = {
        asked->in_order ? &scan_in_order : &scan, {asked->from->dtype}, {asked->op, asked->lanes}};
    return wk_cuda_launch_instance(
        device, instance, wk_cuda_blocks_for(shape.outer * shape.inner * asked->lanes * job.segments), &job);
}

bool wk_cuda_scan(wk_device *device, const wk_view *from, const wk_view *to, wk_op op) {
    return wk_gpu_scan(device, from, to, op, &(wk_gpu_scanner){WARP, scan_segments, wk_cuda_run_program});
}

bool wk_cuda_run_scan(wk_device *device, const wk_kernel *kernel) {
    return wk_cuda_scan(device, kernel->inputs, kernel->outputs, *(const wk_op *)kernel->arguments);
}
