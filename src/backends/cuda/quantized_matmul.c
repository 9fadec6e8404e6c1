/* Quantized matmul. Int codes in aligned blocks meet an operand that is rounded to 8 bits. Any other weight
 * is decoded a panel at a time, for the float product. */
#include "backends/cuda/context.h"
#include "backends/cuda/device/quantized_arguments.h"
#include "backends/cuda/families.h"
#include "kernel/quantized.h"

static const wk_cuda_template decode = {"quantized_decode.cu", "decode", "$t, $u, $m, $n"};
static const wk_cuda_template multiply_row = {"quantized_row.cu", "multiply_row", "$t, $u, $m, $n"};
static const wk_cuda_template round_tiles = {"quantized_tiles.cu", "round_tiles", "$t, $m"};
static const wk_cuda_template multiply_tiles = {"quantized_tiles.cu", "multiply_tiles", "$t, $u, $m, $n"};

enum {
    CODE_ALIGNMENT = 16,
    MOST_WARP_BITS = 32, /* a warp's columns times a code's bits: more would need too many registers */
    MOST_ROW_TILES = 8,
    MOST_HALF_ROWS = 192,   /* with more, cuBLASLt makes up for the decoding */
    PANEL_BYTES = 32 << 20, /* stays in the second cache */
};

static wk_cuda_grid grid_of(const wk_view *matrix) {
    if (!matrix->memory) return (wk_cuda_grid){0};
    return (wk_cuda_grid){wk_view_start(matrix), matrix->layout.strides[0], matrix->layout.strides[1]};
}

static wk_cuda_rounded_arguments arguments_of(const wk_quantized_product *product) {
    return (wk_cuda_rounded_arguments){product->weight, grid_of(&product->a), grid_of(&product->bias),
                                       grid_of(&product->out), .m = product->m};
}

static wk_cuda_instance instance_of(const wk_cuda_template *of, const wk_quantized_product *product,
                                    int size) {
    return (wk_cuda_instance){
        of, {product->a.dtype, product->weight.scale_dtype}, {wk_code_bits(product->weight.type), size}};
}

/* A warp takes as many columns as leave work for every processor: they share its loads of the row. */
static bool multiply_one_row(wk_device *device, const wk_quantized_product *product) {
    int columns = MOST_WARP_BITS / wk_code_bits(product->weight.type);
    while (columns > 1 &&
           wk_cuda_blocks_for(product->n / columns * WK_GPU_WARP) < wk_cuda_of(device)->processors)
        columns /= 2;
    wk_cuda_rounded_arguments job = arguments_of(product);
    return wk_cuda_launch_instance(device, instance_of(&multiply_row, product, columns),
                                   wk_cuda_blocks_for(wk_ceil_div(product->n, columns) * WK_GPU_WARP), &job);
}

static bool multiply_in_tiles(wk_device *device, const wk_quantized_product *product) {
    int row_tiles = 1;
    while (row_tiles < MOST_ROW_TILES && row_tiles * WK_CUDA_TILE_ROWS < product->m) row_tiles *= 2;
    int64_t bands = wk_ceil_div(product->m, row_tiles * WK_CUDA_TILE_ROWS);
    wk_cuda_rounded_arguments job = arguments_of(product);
    job.row_tiles = bands * row_tiles;
    job.padded_blocks = (int)wk_round_up(product->k / WK_ROUNDED_BLOCK, WK_CUDA_STEP_BLOCKS);

    wk_buffer tiles;
    int64_t count = job.row_tiles * job.padded_blocks;
    if (!wk_buffer_allocate_scratch(&tiles, device, count * sizeof *job.tiles)) return false;
    job.tiles = tiles.memory;
    wk_cuda_instance rounding = {&round_tiles, {product->a.dtype}, {wk_code_bits(product->weight.type)}};
    bool ran = wk_cuda_launch_instance(device, rounding, wk_cuda_blocks_for(count * WK_GPU_WARP), &job) &&
               wk_cuda_launch_instance(device, instance_of(&multiply_tiles, product, row_tiles),
                                       bands * wk_ceil_div(product->n, WK_CUDA_TILE_COLUMNS), &job);
    wk_buffer_free(&tiles, device);
    return ran;
}

static wk_view columns_of(wk_view matrix, int64_t first, int64_t count) {
    matrix.layout.offset += first * matrix.layout.strides[1];
    matrix.layout.sizes[1] = count;
    return matrix;
}

/* Makes `count` columns of the result, from `first` on. */
static bool multiply_panel(wk_device *device, const wk_quantized_product *product, void *panel, int64_t first,
                           int64_t count) {
    bool transposed = product->transposed;
    wk_cuda_decode_arguments job = {.weight = product->weight,
                                    .first_row = transposed ? first : 0,
                                    .rows = transposed ? count : product->k,
                                    .first_column = transposed ? 0 : first,
                                    .runs = wk_ceil_div(transposed ? product->k : count, WK_CUDA_RUN),
                                    .panel = panel};
    wk_cuda_instance decoding = {&decode,
                                 {product->a.dtype, job.weight.scale_dtype},
                                 {job.weight.type, wk_code_bits(job.weight.type)}};
    int64_t threads = wk_ceil_div(job.rows, WK_CUDA_DECODED_ROWS) * job.runs;
    if (!wk_cuda_launch_instance(device, decoding, wk_cuda_blocks_for(threads), &job)) return false;

    int64_t step = job.runs * WK_CUDA_RUN;
    wk_view inputs[3] = {product->a,
                         {panel,
                          product->a.dtype,
                          {2, 0, {product->k, count}, {transposed ? 1 : step, transposed ? step : 1}}}};
    if (product->bias.memory) inputs[2] = columns_of(product->bias, first, count);
    wk_view out = columns_of(product->out, first, count);
    return wk_cuda_run_matmul(device,
                              &(wk_kernel){WK_MATMUL, NULL, product->bias.memory ? 3 : 2, 1, inputs, &out});
}

/* A panel has the whole depth, so that its sums round once. */
static bool multiply_decoded(wk_device *device, const wk_quantized_product *product) {
    int64_t column_bytes = wk_round_up(product->k, WK_CUDA_RUN) * wk_dtypes[product->a.dtype].size;
    int64_t panels = wk_ceil_div(product->n, wk_larger(PANEL_BYTES / column_bytes, 1));
    int64_t width = wk_round_up(wk_ceil_div(product->n, panels), WK_CUDA_RUN);
    wk_buffer panel;
    if (!wk_buffer_allocate_scratch(&panel, device, width * column_bytes)) return false;
    bool ran = true;
    for (int64_t first = 0; ran && first < product->n; first += width)
        ran = multiply_panel(device, product, panel.memory, first, wk_lesser(width, product->n - first));
    wk_buffer_free(&panel, device);
    return ran;
}

static bool has_aligned_blocks(const wk_quantized_product *product) {
    return product->may_round && product->k % WK_ROUNDED_BLOCK == 0 && product->k <= INT32_MAX &&
           ((uintptr_t)product->weight.codes | product->weight.row_step) % CODE_ALIGNMENT == 0;
}

static bool multiply(wk_device *device, const wk_quantized_product *product) {
    if (!has_aligned_blocks(product)) return multiply_decoded(device, product);
    if (product->m == 1) return multiply_one_row(device, product);
    bool in_tiles = wk_cuda_of(device)->architecture >= 80 &&
                    (product->a.dtype == WK_F32 || product->m <= MOST_HALF_ROWS);
    return in_tiles ? multiply_in_tiles(device, product) : multiply_decoded(device, product);
}

bool wk_cuda_accepts_quantized_matmul(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    return wk_quantized_matmul_fits(kernel);
}

bool wk_cuda_run_quantized_matmul(wk_device *device, const wk_kernel *kernel) {
    return wk_each_quantized_product(device, kernel, multiply);
}
