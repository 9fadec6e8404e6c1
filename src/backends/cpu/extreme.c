/* Finds extremes with a program's loops, in one pass over memory. A tile is reduced and then searched while
 * it is in the cache; of a longer row, only the tile with the best peak is searched. */
#include "kernel/extreme.h"

#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/loops.h"
#include "base/pool.h"

enum {
    GRAIN_ELEMENTS = 16 * WK_TILE,
    SHORT_TILE = 512, /* the most rows in a tile, and what is searched of a long row */
    PEAKS = 128,      /* of short tiles, in one block of a long row */
    BLOCK = PEAKS * SHORT_TILE,
    NARROWEST_STRIP = 16,
};

typedef union {
    _Alignas(WK_CACHE_LINE) uint64_t of_64_bits[WK_TILE + WK_LOAD_SLACK / sizeof(uint64_t)];
    uint32_t of_32_bits[WK_TILE];
} tile;

typedef struct {
    const wk_kernel *kernel;
    wk_layout layout; /* of the input, as [outer, n, inner] */
    wk_op op;
    const wk_row_loops *loops;
    wk_load_loop *load;
    bool is_wide;
    int64_t size, wide_size; /* of an element */
    int64_t parts;           /* the blocks in a long row, or the strips across `inner` */
    int64_t width;           /* of a strip; or the short rows in a tile */
    int64_t *places;         /* these two: of each block, if a row has several */
    char *peaks;
} extreme_job;

/* The elements of a region, wide and adjacent: where they lie, or else in `spare`. */
static const void *read_region(const extreme_job *job, wk_region region, tile *spare) {
    const char *memory = job->kernel->inputs[0].memory;
    if (job->is_wide && region.stride == 1 && (region.runs == 1 || region.run_stride == region.length))
        return memory + region.start * job->size;
    job->load(spare, memory, &region);
    return spare;
}

static int64_t start_of(const extreme_job *job, int64_t o, int64_t j, int64_t i) {
    const int64_t *strides = job->layout.strides;
    return job->layout.offset + o * strides[0] + j * strides[1] + i * strides[2];
}

WK_INLINE void write_result(const extreme_job *job, int64_t o, int64_t place, int64_t i) {
    const wk_kernel *kernel = job->kernel;
    int64_t at = o * job->layout.sizes[2] + i;
    if (kernel->outputs[0].dtype == WK_I64) ((int64_t *)wk_view_start(kernel->outputs))[at] = place;
    else ((int32_t *)wk_view_start(kernel->outputs))[at] = (int32_t)place;
    if (kernel->output_count == 1) return;
    memcpy(wk_view_start(&kernel->outputs[1]) + at * job->size,
           (const char *)kernel->inputs[0].memory + start_of(job, o, place, i) * job->size, job->size);
}

static int64_t find_best(const extreme_job *job, void *peak, const void *elements, int64_t count) {
    int64_t place;
    job->loops->reduce(peak, elements, 1, count, job->op);
    job->loops->find(&place, elements, peak, 1, count);
    return place;
}

static void search_short_rows(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const extreme_job *job = context;
    const wk_layout *layout = &job->layout;
    tile spare;
    uint64_t peaks[SHORT_TILE];
    int64_t places[SHORT_TILE], n = layout->sizes[1];
    for (int64_t first = begin; first < end; first += job->width) {
        int64_t rows = wk_lesser(job->width, end - first);
        wk_region region = {start_of(job, first, 0, 0), n, layout->strides[1], rows, layout->strides[0]};
        const void *elements = read_region(job, region, &spare);
        job->loops->reduce(peaks, elements, rows, n, job->op);
        job->loops->find(places, elements, peaks, rows, n);
        for (int64_t row = 0; row < rows; row++) write_result(job, first + row, places[row], 0);
    }
}

/* Gives the best place in the block of row `o` that starts at `first`. */
static int64_t search_block(const extreme_job *job, void *peak, int64_t o, int64_t first) {
    tile spare;
    uint64_t peaks[PEAKS];
    int64_t count = wk_lesser(BLOCK, job->layout.sizes[1] - first), stride = job->layout.strides[1];
    int64_t most = job->is_wide && stride == 1 ? count : WK_TILE; /* to read at once */
    for (int64_t done = 0, taken; done < count; done += taken) {
        int64_t length = wk_lesser(SHORT_TILE, count - done);
        taken = wk_lesser(most, count - done) / length * length;
        const void *elements =
            read_region(job, (wk_region){start_of(job, o, first + done, 0), taken, stride, 1, 0}, &spare);
        job->loops->reduce((char *)peaks + done / SHORT_TILE * job->wide_size, elements, taken / length,
                           length, job->op);
    }
    int64_t best = find_best(job, peak, peaks, wk_ceil_div(count, SHORT_TILE)) * SHORT_TILE, place;
    wk_region region = {start_of(job, o, first + best, 0), wk_lesser(SHORT_TILE, count - best), stride, 1, 0};
    job->loops->find(&place, read_region(job, region, &spare), peak, 1, region.length);
    return first + best + place;
}

static void search_blocks(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const extreme_job *job = context;
    for (int64_t block = begin; block < end; block++) {
        uint64_t peak;
        if (job->parts == 1) write_result(job, block, search_block(job, &peak, block, 0), 0);
        else
            job->places[block] = search_block(job, job->peaks + block * job->wide_size, block / job->parts,
                                              block % job->parts * BLOCK);
    }
}

static bool search_long_rows(wk_device *device, extreme_job *job, int threads) {
    int64_t rows = job->layout.sizes[0], n = job->layout.sizes[1];
    job->parts = wk_ceil_div(n, BLOCK);
    int64_t blocks = rows * job->parts;
    wk_buffer scratch = {0};
    if (job->parts > 1) {
        if (!wk_buffer_allocate_scratch(&scratch, device, blocks * (sizeof(int64_t) + job->wide_size)))
            return false;
        job->places = scratch.memory;
        job->peaks = (char *)(job->places + blocks);
    }
    wk_parallel(threads, blocks, wk_ceil_div(GRAIN_ELEMENTS, n), search_blocks, job);
    for (int64_t row = 0; job->parts > 1 && row < rows; row++) {
        uint64_t peak;
        int64_t first = row * job->parts;
        write_result(
            job, row,
            job->places[first + find_best(job, &peak, job->peaks + first * job->wide_size, job->parts)], 0);
    }
    wk_buffer_free(&scratch, device);
    return true;
}

/* Where rows run across memory, a strip of them goes down together. */
static void search_strips(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const extreme_job *job = context;
    const wk_layout *layout = &job->layout;
    tile spare, best, places;
    for (int64_t strip = begin; strip < end; strip++) {
        int64_t o = strip / job->parts, first = strip % job->parts * job->width;
        wk_region region = {start_of(job, o, 0, first), wk_lesser(job->width, layout->sizes[2] - first),
                            layout->strides[2], 1, 0};
        memcpy(&best, read_region(job, region, &spare), region.length * job->wide_size);
        memset(&places, 0, region.length * job->wide_size);
        for (int64_t j = 1; j < layout->sizes[1]; j++) {
            region.start += layout->strides[1];
            job->loops->challenge(&best, &places, read_region(job, region, &spare), j, region.length,
                                  job->op);
        }
        for (int64_t i = 0; i < region.length; i++)
            write_result(job, o, job->wide_size == 4 ? places.of_32_bits[i] : (int64_t)places.of_64_bits[i],
                         first + i);
    }
}

/* Fails if strides cannot give the input three dimensions. The rows of a transposed matrix become strips. */
static bool lay_out(const wk_kernel *kernel, wk_layout *layout) {
    *layout = kernel->inputs[0].layout;
    if (layout->rank == 0) return false;
    wk_domain domain = wk_extreme_domain(kernel);
    int64_t sizes[] = {domain.outer, domain.columns, domain.inner};
    if (!wk_layout_reshape(layout, 3, sizes)) return false;
    const int64_t *strides = layout->strides;
    bool swaps =
        sizes[2] == 1 ? sizes[0] >= NARROWEST_STRIP && strides[0] == 1 : sizes[0] == 1 && strides[1] == 1;
    if (swaps)
        *layout = (wk_layout){
            3, layout->offset, {sizes[2], sizes[1], sizes[0]}, {strides[2], strides[1], strides[0]}};
    return true;
}

bool wk_cpu_accepts_extreme(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    wk_layout layout;
    wk_dtype index = kernel->outputs[0].dtype;
    return (index == WK_I32 || index == WK_I64) && lay_out(kernel, &layout) &&
           (layout.sizes[2] == 1 || (layout.sizes[2] >= NARROWEST_STRIP && layout.sizes[1] <= INT32_MAX));
}

bool wk_cpu_extreme(wk_device *device, const wk_kernel *kernel) {
    wk_dtype dtype = kernel->inputs[0].dtype, wide = wk_wide_of(dtype);
    extreme_job job = {.kernel = kernel,
                       .op = ((const wk_extreme_arguments *)kernel->arguments)->greatest ? WK_OP_maximum
                                                                                         : WK_OP_minimum,
                       .loops = &WK_LOOPS(wk_rows)->of[wide],
                       .load = WK_LOOPS(wk_moves)->load[dtype],
                       .is_wide = dtype == wide,
                       .size = wk_dtypes[dtype].size,
                       .wide_size = wk_dtypes[wide].size};
    lay_out(kernel, &job.layout);
    int64_t outer = job.layout.sizes[0], n = job.layout.sizes[1], inner = job.layout.sizes[2];
    int threads = wk_threads_for(outer * n * inner / 2);
    if (inner > 1) {
        int64_t wanted = wk_larger(wk_ceil_div(threads, outer), wk_ceil_div(inner, WK_TILE));
        job.width = wk_round_up(wk_ceil_div(inner, wanted), NARROWEST_STRIP);
        job.parts = wk_ceil_div(inner, job.width);
        wk_parallel(threads, outer * job.parts, wk_ceil_div(GRAIN_ELEMENTS, n * job.width), search_strips,
                    &job);
        return true;
    }
    if (n > WK_TILE) return search_long_rows(device, &job, threads);
    job.width = wk_lesser(WK_TILE / n, SHORT_TILE);
    wk_parallel(threads, outer, GRAIN_ELEMENTS / n, search_short_rows, &job);
    return true;
}
