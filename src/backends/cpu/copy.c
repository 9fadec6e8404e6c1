/* A copy is cut into tiles over two dimensions: the output's fastest, and the input's if that is another. */
#include "backends/cpu/copy.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "base/pool.h"

enum { TILE_BYTES = 16384, GRAIN_BYTES = 65536, BYTES_PER_OPERATION = 8 };
enum { TINY_PLANE = 512, TRANSPOSE_COLUMNS = 128 };

typedef struct {
    char *out;
    const char *in;
    int64_t size; /* of an element */
    /* Where each tile starts. Two of the dimensions count tiles down and across a plane. */
    wk_layout to, from;
    int down, across;
    int64_t rows, columns; /* of a plane */
    wk_copy_tile tile;     /* a whole one */
    wk_copy_loop *copy_tile;
} copy_job;

static void swap_dims(copy_job *job, int a, int b) {
    int64_t *lists[] = {job->to.sizes, job->to.strides, job->from.sizes, job->from.strides};
    for (int i = 0; i < WK_LENGTH(lists); i++) {
        int64_t first = lists[i][a];
        lists[i][a] = lists[i][b];
        lists[i][b] = first;
    }
}

static void reverse_dim(copy_job *job, int dim) {
    wk_layout *layouts[] = {&job->to, &job->from};
    for (int i = 0; i < WK_LENGTH(layouts); i++) {
        layouts[i]->offset += (layouts[i]->sizes[dim] - 1) * layouts[i]->strides[dim];
        layouts[i]->strides[dim] *= -1;
    }
}

/* Leaves at least two dimensions, and otherwise as few as can be, in the order of the output's memory. */
static void order_dims(copy_job *job) {
    for (int dim = 0; dim < job->to.rank; dim++) {
        if (job->to.strides[dim] < 0) reverse_dim(job, dim);
        for (int at = dim; at > 0 && job->to.strides[at - 1] < job->to.strides[at]; at--)
            swap_dims(job, at - 1, at);
    }
    wk_layouts_collapse((wk_layout *[]){&job->to, &job->from}, 2);
    if (job->to.rank > 1) return;
    job->to.rank = job->from.rank = 2;
    job->to.sizes[1] = job->from.sizes[1] = 1;
    job->to.strides[1] = job->from.strides[1] = 0;
    swap_dims(job, 0, 1);
}

/* If the input is read faster along another dimension than the last, makes that one the rows. */
static bool choose_rows(copy_job *job) {
    const int64_t *strides = job->from.strides;
    int last = job->from.rank - 1, fastest = last;
    for (int dim = 0; dim < last; dim++)
        if (strides[dim] && llabs(strides[dim]) < llabs(strides[fastest])) fastest = dim;
    if (fastest == last) return false;
    if (strides[fastest] < 0) reverse_dim(job, fastest);
    for (int dim = fastest; dim < last - 1; dim++) swap_dims(job, dim, dim + 1);
    return true;
}

static void cut_dim(copy_job *job, int dim, int64_t length) {
    job->to.sizes[dim] = job->from.sizes[dim] = wk_ceil_div(job->to.sizes[dim], length);
    job->to.strides[dim] *= length;
    job->from.strides[dim] *= length;
}

static void plan_tiles(copy_job *job, bool streams) {
    bool crosses = choose_rows(job);
    int last = job->to.rank - 1, shift = __builtin_ctzll(job->size);
    /* Tiles that cross follow each other in the input's order, since reads are what a core waits for. */
    if (crosses) swap_dims(job, last - 1, last);
    int down = job->down = crosses ? last : last - 1, across = job->across = crosses ? last - 1 : last;
    job->rows = job->to.sizes[down];
    job->columns = job->to.sizes[across];

    int64_t area = (crosses ? WK_TRANSPOSE_BYTES : TILE_BYTES) >> shift;
    int64_t columns =
        wk_lesser(job->columns, crosses ? wk_larger(TRANSPOSE_COLUMNS, area / job->rows) : area);
    job->tile = (wk_copy_tile){.rows = wk_lesser(job->rows, area / columns),
                               .columns = columns,
                               .out_row = job->to.strides[down],
                               .out_column = job->to.strides[across],
                               .in_row = job->from.strides[down],
                               .in_column = job->from.strides[across],
                               .streams = streams};
    const wk_copy_loops_of_size *loops = wk_copy_loops_for(job->size);
    job->copy_tile =
        crosses && job->tile.out_column == 1 && job->tile.in_row == 1 ? loops->transpose : loops->copy;
    cut_dim(job, down, job->tile.rows);
    cut_dim(job, across, columns);
}

static void copy_tiles(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const copy_job *job = context;
    const int64_t *sizes = job->to.sizes;
    int last = job->to.rank - 1;
    int64_t place[WK_MAX_RANK] = {0}, to = job->to.offset, from = job->from.offset;
    for (int64_t dim = last, rest = begin; rest; rest /= sizes[dim--]) {
        place[dim] = rest % sizes[dim];
        to += place[dim] * job->to.strides[dim];
        from += place[dim] * job->from.strides[dim];
    }
    wk_copy_tile tile = job->tile;
    for (int64_t index = begin; index < end; index++) {
        tile.rows = wk_lesser(job->tile.rows, job->rows - place[job->down] * job->tile.rows);
        tile.columns = wk_lesser(job->tile.columns, job->columns - place[job->across] * job->tile.columns);
        job->copy_tile(job->out + to * job->size, job->in + from * job->size, &tile);
        for (int dim = last; dim >= 0; dim--) {
            int64_t step = place[dim] + 1 < sizes[dim] ? 1 : -place[dim];
            place[dim] += step;
            to += step * job->to.strides[dim];
            from += step * job->from.strides[dim];
            if (step > 0) break;
        }
    }
}

/* Makes a copy that needs no plan: a short run, or a tiny plane. Tells whether it is one. */
static bool copy_at_once(const wk_view *out, const wk_view *in, int64_t count, int64_t size) {
    const wk_layout *to = &out->layout, *from = &in->layout;
    if (count * size <= GRAIN_BYTES && wk_layout_is_dense(to) && wk_layout_is_dense(from)) {
        memcpy(wk_view_start(out), wk_view_start(in), count * size);
        return true;
    }
    if (count > TINY_PLANE) return false;
    wk_copy_tile tile = {.rows = 1, .columns = 1};
    for (int dim = 0; dim < to->rank; dim++) {
        if (to->sizes[dim] == 1) continue;
        if (tile.rows > 1) return false;
        tile = (wk_copy_tile){
            tile.columns,       to->sizes[dim], tile.out_column, to->strides[dim], tile.in_column,
            from->strides[dim], false};
    }
    wk_copy_loops_for(size)->copy(wk_view_start(out), wk_view_start(in), &tile);
    return true;
}

void wk_cpu_copy_view(const wk_view *out, const wk_view *in) {
    int64_t size = wk_dtypes[out->dtype].size, count = wk_layout_count(&out->layout), bytes = count * size;
    if (copy_at_once(out, in, count, size)) return;
    copy_job job = {
        .out = out->memory, .in = in->memory, .size = size, .to = out->layout, .from = in->layout};
    order_dims(&job);
    plan_tiles(&job, bytes >= WK_STREAMED_BYTES);
    int64_t grain = wk_ceil_div(GRAIN_BYTES, job.tile.rows * job.tile.columns * size);
    int threads = wk_threads_for(bytes / wk_lesser(BYTES_PER_OPERATION, 2 * size));
    wk_parallel(threads, wk_layout_count(&job.to), grain, copy_tiles, &job);
}

bool wk_cpu_copy(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    wk_cpu_copy_view(&kernel->outputs[0], &kernel->inputs[0]);
    return true;
}
