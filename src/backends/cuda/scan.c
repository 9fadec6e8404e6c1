#include "backends/cuda/families.h"

#define TILE 4096
#define LARGE_TILE 16384

static const wk_cuda_template scan = {"scan.cu", "scan", "$t, $u, $m, $n, false"};
static const wk_cuda_template scan_in_order = {"scan.cu", "scan", "$t, $u, $m, $n, true"};
static const wk_cuda_template scan_tiles = {"scan_tiles.cu", "scan_tiles", "$t, $u, $m, $n, " WK_QUOTE(TILE)};
static const wk_cuda_template scan_large_tiles = {"scan_tiles.cu", "scan_tiles",
                                                  "$t, $u, $m, $n, " WK_QUOTE(LARGE_TILE)};
static const wk_cuda_template scan_short = {"scan_short.cu", "scan_short", "$t, $u, $m"};

enum { CHUNK_BYTES = 16, SHORT_ROW = 64 };

static bool scan_segments(wk_device *device, const wk_gpu_scan_job *asked) {
    wk_cuda_shape shape = wk_cuda_shape_of(asked->from);
    wk_cuda_scan_arguments job = {wk_cuda_rows_of(asked->from),
                                  wk_cuda_rows_of(asked->to),
                                  .carries = wk_cuda_rows_of(asked->carries),
                                  .shape = shape,
                                  .segment = asked->segment,
                                  .segments = asked->segments};
    wk_cuda_instance instance = {asked->in_order ? &scan_in_order : &scan,
                                 {asked->from->dtype, asked->to->dtype},
                                 {asked->op, asked->lanes}};
    return wk_cuda_launch_instance(
        device, instance, wk_cuda_blocks_for(shape.outer * shape.inner * asked->lanes * job.segments), &job);
}

static bool is_in_chunks(wk_cuda_rows rows, int width) {
    return rows.along == 1 && rows.outer % width == 0 && (uintptr_t)rows.start % CHUNK_BYTES == 0;
}

/* A tile waits for those before it with its elements in registers, so larger ones keep memory busier. */
static bool suits_large_tiles(const wk_view *to, wk_op op, int width) {
    enum { FEWEST_ELEMENTS = 1 << 23, FEWEST_IN_ROW = 4 * LARGE_TILE };
    return width == CHUNK_BYTES / sizeof(int32_t) && op != WK_OP_mul &&
           to->layout.sizes[1] >= FEWEST_IN_ROW && wk_layout_count(&to->layout) >= FEWEST_ELEMENTS;
}

static bool scan_in_tiles(wk_device *device, const wk_view *from, const wk_view *to, wk_op op) {
    wk_cuda_shape shape = wk_cuda_shape_of(from);
    wk_cuda_tiled_scan_arguments job = {wk_cuda_rows_of(from), wk_cuda_rows_of(to), .length = shape.length};
    int width = CHUNK_BYTES / wk_dtypes[to->dtype].size;
    if (!is_in_chunks(job.from, width) || !is_in_chunks(job.to, width)) width = 1;
    bool large = suits_large_tiles(to, op, width);
    job.tiles = wk_ceil_div(shape.length, large ? LARGE_TILE : TILE);
    for (int64_t on_level = job.tiles; on_level; on_level /= WK_CUDA_SCAN_FAN) job.posts += on_level;

    wk_cuda_instance instance = {
        large ? &scan_large_tiles : &scan_tiles, {from->dtype, to->dtype}, {op, width}};
    wk_gpu_scratch scratch = {.device = device};
    if (job.tiles > 1) job.notices = wk_cuda_zeros(&scratch, shape.outer * job.posts * WK_CUDA_NOTICE_BYTES);
    bool ran = (job.tiles == 1 || job.notices) &&
               wk_cuda_launch_instance(device, instance, shape.outer * job.tiles, &job);
    wk_gpu_scratch_free(&scratch);
    return ran;
}

static bool scan_short_rows(wk_device *device, const wk_view *from, const wk_view *to, wk_op op) {
    wk_cuda_shape shape = wk_cuda_shape_of(from);
    wk_cuda_short_scan_arguments job = {wk_cuda_rows_of(from), wk_view_start(to),
                                        wk_gpu_divisor_of(shape.length), shape.outer,
                                        WK_CUDA_SHORT_SCAN_SLOTS / (shape.length | 1)};
    return wk_cuda_launch_instance(device, (wk_cuda_instance){&scan_short, {from->dtype, to->dtype}, {op}},
                                   wk_ceil_div(job.rows, job.rows_in_block), &job);
}

bool wk_cuda_scan(wk_device *device, const wk_view *from, const wk_view *to, wk_op op) {
    wk_cuda_shape shape = wk_cuda_shape_of(from);
    if (shape.inner == 1 && shape.length <= SHORT_ROW) return scan_short_rows(device, from, to, op);
    if (shape.inner == 1 && shape.length > TILE / 2) return scan_in_tiles(device, from, to, op);
    return wk_gpu_scan(device, from, to, op,
                       &(wk_gpu_scanner){WK_GPU_WARP, scan_segments, wk_cuda_run_program});
}

bool wk_cuda_run_scan(wk_device *device, const wk_kernel *kernel) {
    return wk_cuda_scan(device, kernel->inputs, kernel->outputs, *(const wk_op *)kernel->arguments);
}
