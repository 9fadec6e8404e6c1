/* Loading cuBLASLt takes a good part of a second, and a call costs several launches' worth of host time,
 * so it gets only the products that are large enough to gain from it. */
#include "backends/cuda/blas.h"
#include "backends/cuda/context.h"
#include "backends/cuda/device/row_product.h"
#include "backends/cuda/families.h"

static const wk_cuda_template matmul = {"matmul.cu", "matmul", "$t, $m"};

enum { FEW_ROWS = 16, SHALLOW = 192, FEW_RESULTS = 1 << 18, LITTLE_WORK = 1 << 24, FEW_TERMS = 1 << 22 };

static int64_t tiles_of(const wk_gpu_product *product, int side) {
    return product->batches * wk_ceil_div(product->m, side) * wk_ceil_div(product->n, side);
}

/* Large tiles do the most for each load, unless they leave processors idle or are mostly padding. */
static int side_for(wk_device *device, const wk_gpu_product *product) {
    enum { SMALL = 32, LARGE = 64 };
    bool are_few = tiles_of(product, LARGE) < wk_cuda_of(device)->processors;
    return are_few || wk_larger(product->m, product->n) <= SMALL ? SMALL : LARGE;
}

static bool multiply_in_tiles(wk_device *device, const wk_gpu_product *product) {
    wk_cuda_matmul_arguments job = {.a = wk_cuda_matrices_of(&product->a),
                                    .b = wk_cuda_matrices_of(&product->b),
                                    .bias = wk_cuda_matrices_of(product->bias.memory ? &product->bias : NULL),
                                    .out = wk_cuda_matrices_of(&product->out),
                                    .m = product->m,
                                    .n = product->n,
                                    .k = product->k};
    int side = side_for(device, product);
    return wk_cuda_launch_instance(device, (wk_cuda_instance){&matmul, {product->out.dtype}, {side}},
                                   tiles_of(product, side), &job);
}

/* ---- One row times dense columns ---- */

enum { CHUNK_BYTES = 16, BLOCKS_ON_A_PROCESSOR = 8 };
/* A column has at most one block, so a few long ones are better cut up by a program. */
enum { FEWEST_COLUMNS = 128, MOST_DEPTH = 1 << 16 };

static const int64_t *matrix_strides(const wk_gpu_product *product, const wk_view *view) {
    return view->layout.strides + product->batch_rank;
}

static bool is_row_product(const wk_gpu_product *product) {
    const int64_t *of_a = matrix_strides(product, &product->a), *of_b = matrix_strides(product, &product->b);
    wk_dtype dtype = product->out.dtype;
    uint64_t misfit = (uintptr_t)wk_view_start(&product->a) | (uintptr_t)wk_view_start(&product->b) |
                      (uint64_t)(product->k | of_b[1]) * wk_dtypes[dtype].size;
    return product->batches == 1 && product->m == 1 && product->n >= FEWEST_COLUMNS &&
           product->k <= MOST_DEPTH && wk_dtypes[dtype].computed_as == WK_F32 && of_a[1] == 1 &&
           of_b[0] == 1 && misfit % CHUNK_BYTES == 0;
}

typedef struct {
    int32_t dtype, lanes; /* so many threads share a column */
} row_product_kind;

/* Unlike an instance of a template, it has work to do before it awaits the earlier kernels. */
static void write_row_product(wk_source *source, const void *key) {
    const row_product_kind *kind = key;
    wk_source_write(
        source,
        "#include \"row_product.cu\"\n"
        "KERNEL(row_times_matrix, THREADS)(const __grid_constant__ arguments job) {\n"
        "  row_product<$dtype, $lanes>(job);\n"
        "}\n",
        (wk_blank[]){{"dtype", .text = wk_dtypes[kind->dtype].name}, {"lanes", .number = kind->lanes}, {0}});
}

static bool multiply_row(wk_device *device, const wk_gpu_product *product) {
    int per_chunk = CHUNK_BYTES / wk_dtypes[product->out.dtype].size;
    const wk_view *bias = product->bias.memory ? &product->bias : NULL;
    wk_cuda_row_product_arguments job = {
        .row = wk_view_start(&product->a),
        .matrix = wk_view_start(&product->b),
        .bias = bias ? wk_view_start(bias) : NULL,
        .out = wk_view_start(&product->out),
        .columns = product->n,
        .column_stride = matrix_strides(product, &product->b)[1] / per_chunk,
        .bias_stride = bias ? matrix_strides(product, bias)[1] : 0,
        .chunks = (int32_t)(product->k / per_chunk),
        .early_blocks = (uint32_t)wk_cuda_of(device)->processors * BLOCKS_ON_A_PROCESSOR,
    };
    int64_t lanes = wk_gpu_power_of_two(wk_ceil_div(job.chunks, WK_CUDA_ROW_PRODUCT_CHUNKS));
    row_product_kind kind = {product->out.dtype,
                             (int32_t)wk_lesser(wk_larger(lanes, WK_GPU_WARP), WK_CUDA_THREADS)};
    wk_cuda_code code = {"row_times_matrix", &kind, sizeof kind, write_row_product};
    wk_gpu_grid grid = {wk_cuda_blocks_for(product->n * kind.lanes), WK_CUDA_THREADS, 1};
    return wk_cuda_launch(device, &code, grid, &job);
}

/* ---- Choosing ---- */

bool wk_cuda_run_matmul(wk_device *device, const wk_kernel *kernel) {
    wk_gpu_product product;
    wk_gpu_product_of(&product, kernel);
    if (is_row_product(&product)) return multiply_row(device, &product);
    int64_t results = wk_layout_count(&product.out.layout);
    double terms = (double)results * (double)product.k;
    int most_thin = terms <= FEW_TERMS ? FEW_ROWS : terms <= LITTLE_WORK ? FEW_ROWS / 4 : 1;
    bool is_tiny = wk_larger(product.m, product.n) <= FEW_ROWS && terms <= LITTLE_WORK;
    bool is_thin = is_tiny || wk_lesser(product.m, product.n) <= most_thin;
    bool is_shallow = terms <= LITTLE_WORK && results <= FEW_RESULTS && product.k <= SHALLOW;
    if (is_thin && product.batch_rank + 3 <= WK_MAX_RANK)
        return wk_gpu_multiply_and_sum(device, &product, wk_cuda_run_program);

    bool in_tiles = is_shallow || !wk_is_float(product.out.dtype);
    if (!in_tiles && !wk_cuda_blas_multiply(device, &product, &in_tiles)) return false;
    return !in_tiles || multiply_in_tiles(device, &product);
}
