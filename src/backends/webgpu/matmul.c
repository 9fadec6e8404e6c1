#include "backends/gpu/plan.h"
#include "backends/webgpu/families.h"
#include "kernel/quantized.h"

/* $u is the dtype of `b`: u8 if it holds codes. $n is the side of a tile, in 64s. */
static const wk_webgpu_template in_tiles = {
    "multiply_in_tiles_$t_$u", "matmul_job", {"a", "b", "bias", "out"}};
static const wk_webgpu_template coded_in_tiles = {
    "multiply_in_tiles_$t_$u", "matmul_job", {"a", "b", "bias", "out", "scales"}};
static const wk_webgpu_template coded_by_lanes = {
    "multiply_by_lanes_$t", "matmul_job", {"a", "b", "bias", "out", "scales"}};

enum {
    SMALL_TILE = 64,
    ENOUGH_TILES = 128,
    DEEP = 1 << 16,
    FEW_ROWS = 16,
    LITTLE_WORK = 1 << 24,
    FEW_CODED_ROWS = 8,
    CODES_IN_RUN = 8
};

/* The operands that have strides of their own. */
enum { A, B, BIAS, SCALES, STRIDED };

/* As in device/matmul.wgsl. */
typedef struct {
    int32_t m, n, k, has_bias;
    int32_t batch_rank, out_offset, lanes, lanes_apart;
    int32_t code_type, transposed, block_rows, block_columns;
    int32_t elements, unused[3];
    int32_t offsets[STRIDED], row_strides[STRIDED], column_strides[STRIDED];
    struct {
        int32_t size, unused[3], strides[STRIDED];
    } batch[WK_MAX_RANK - 2];
} matmul_job;

static void describe(matmul_job *job, int operand, const wk_view *view) {
    const wk_layout *layout = &view->layout;
    job->batch_rank = layout->rank - 2;
    job->offsets[operand] = (int32_t)layout->offset;
    job->row_strides[operand] = (int32_t)layout->strides[layout->rank - 2];
    job->column_strides[operand] = (int32_t)layout->strides[layout->rank - 1];
    for (int dim = 0; dim < job->batch_rank; dim++) {
        job->batch[dim].size = (int32_t)layout->sizes[dim];
        job->batch[dim].strides[operand] = (int32_t)layout->strides[dim];
    }
}

/* `bias` may be NULL. */
static bool begin_job(wk_device *device, matmul_job *job, const wk_view *a, const wk_view *b,
                      const wk_view *bias, const wk_view *out) {
    int last = out->layout.rank - 1;
    *job = (matmul_job){.m = (int32_t)out->layout.sizes[last - 1],
                        .n = (int32_t)out->layout.sizes[last],
                        .k = (int32_t)a->layout.sizes[last],
                        .has_bias = bias != NULL,
                        .elements = (int32_t)wk_layout_count(&out->layout),
                        .out_offset = (int32_t)out->layout.offset};
    describe(job, A, a);
    describe(job, B, b);
    if (bias) describe(job, BIAS, bias);
    return wk_webgpu_can_count(device, a->layout.sizes[last]);
}

static int64_t tiles_of(const matmul_job *job, const wk_view *out, int side) {
    return wk_product(job->batch_rank, out->layout.sizes) * wk_ceil_div(job->m, side) *
           wk_ceil_div(job->n, side);
}

/* Large tiles load less for their work, but leave a GPU idle if there are few, spill 8-byte numbers, and have
 * no registers for a deep product's partial sums. */
static bool launch_tiles(wk_device *device, const wk_webgpu_template *kernel, const wk_view *const *views,
                         const matmul_job *job) {
    const wk_view *b = views[1], *out = views[3];
    bool large = wk_dtypes[out->dtype].size <= 4 && wk_lesser(job->m, job->n) > SMALL_TILE &&
                 job->k <= DEEP && tiles_of(job, out, 2 * SMALL_TILE) >= ENOUGH_TILES;
    wk_webgpu_instance instance = {kernel, {out->dtype, b->dtype}, large ? 2 : 1};
    return wk_webgpu_launch_instance(device, instance, views,
                                     tiles_of(job, out, instance.number * SMALL_TILE), job, sizeof *job);
}

bool wk_webgpu_run_matmul(wk_device *device, const wk_kernel *kernel) {
    wk_gpu_product product;
    wk_gpu_product_of(&product, kernel);
    double work = (double)wk_layout_count(&product.out.layout) * (double)product.k;
    bool is_thin = wk_lesser(product.m, product.n) <= (work <= LITTLE_WORK ? FEW_ROWS : 1);
    /* A small, shallow product gains too little from a program to be worth compiling one. */
    bool is_tiny = product.k <= SMALL_TILE && work <= LITTLE_WORK;
    if (is_thin && !is_tiny && work <= WK_GPU_MAX_NARROW_PLACE && product.batch_rank + 3 <= WK_MAX_RANK)
        return wk_gpu_multiply_and_sum(device, &product, wk_webgpu_run_program);
    const wk_view *bias = product.bias.memory ? &product.bias : NULL;
    matmul_job job;
    return begin_job(device, &job, &product.a, &product.b, bias, &product.out) &&
           launch_tiles(device, &in_tiles,
                        WK_VIEWS(&product.a, &product.b, bias ? bias : &product.a, &product.out), &job);
}

bool wk_webgpu_run_quantized_matmul(wk_device *device, const wk_kernel *kernel) {
    const wk_quantized_matmul_arguments *scheme = kernel->arguments;
    const wk_view *a = &kernel->inputs[0], *codes = &kernel->inputs[1], *scales = &kernel->inputs[2];
    const wk_view *bias = kernel->input_count > 3 ? &kernel->inputs[3] : NULL, *out = kernel->outputs;
    const wk_view *const *views = WK_VIEWS(a, codes, bias ? bias : a, out, scales);
    matmul_job job;
    if (!begin_job(device, &job, a, codes, bias, out)) return false;
    describe(&job, SCALES, scales);
    job.code_type = scheme->type;
    job.transposed = scheme->transposed;
    job.block_rows = (int32_t)wk_lesser(scheme->block_rows, INT32_MAX);
    job.block_columns = (int32_t)wk_lesser(scheme->block_columns, INT32_MAX);
    if (job.m > FEW_CODED_ROWS) return launch_tiles(device, &coded_in_tiles, views, &job);

    /* Neighbouring threads read neighbouring codes. */
    job.lanes = (int32_t)wk_lesser(wk_gpu_power_of_two(wk_ceil_div(job.k, CODES_IN_RUN)), WK_GPU_WARP);
    job.lanes_apart = scheme->transposed ? 1 : WK_WEBGPU_THREADS / job.lanes;
    return wk_webgpu_launch_instance(device, (wk_webgpu_instance){&coded_by_lanes, .types = {out->dtype}},
                                     views, wk_webgpu_groups_for(wk_layout_count(&out->layout) * job.lanes),
                                     &job, sizeof job);
}
