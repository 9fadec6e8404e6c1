/* Convolution's gradient for the weight: a sum over all pixels, with vectors across the filters.
 *
 * The weight is cut into blocks. If those are too few for the threads, the boxes are dealt to several
 * slices, each with its own sums. Both cuts depend on the shapes alone, and so do the result's bits. */
#include <string.h>

#include "backends/cpu/convolution.h"
#include "base/pool.h"

enum { MOST_FILTERS = 128, WANTED_PIECES = 32 };

typedef struct {
    wk_convolution cut;
    wk_cut slices; /* of the boxes */
    /* A group's filters do not fill a vector, so vectors run along the pixels. Its sums are then [filter,
     * line], and otherwise [line, filter], where a line is a tap of a channel. */
    bool thin;
    int64_t sums_step, group_sums, block_bytes;
    char *sums; /* a block's for each slice and block, or with one slice, for each worker */
    char *out;
    char *scratch; /* for each worker: a stage, a box of y, and its panels */
    int64_t box_bytes, worker_bytes;
} weight_job;

typedef struct {
    wk_span groups, channels, filters;
} block;

static int64_t block_count(const wk_convolution *cut) {
    return cut->groups.parts * cut->channels.parts * cut->filters.parts;
}

/* Leaves the slice in `index`. */
static block take_block(const wk_convolution *cut, int64_t *index) {
    block taken;
    taken.filters = wk_take_part(&cut->filters, index);
    taken.channels = wk_take_part(&cut->channels, index);
    taken.groups = wk_take_part(&cut->groups, index);
    return taken;
}

/* The lines of one row of the window are evenly spaced, as the dot loop wants them. */
static void add_dots(const weight_job *job, wk_piece group, const int64_t *offsets) {
    const wk_patches *patches = &job->cut.patches;
    int64_t size = patches->loops->sum_size, columns = patches->windows[2].taps;
    for (int64_t filter = 0; filter < group.b.count; filter += WK_THIN_ROWS) {
        wk_lines filters =
            wk_lines_part(&group.b, size, filter, wk_lesser(group.b.count - filter, WK_THIN_ROWS), 0);
        for (int64_t line = 0; line < group.a.count; line += columns)
            patches->sum_loops->dot(
                &(wk_piece){filters,
                            {group.a.at + offsets[line] * size, columns, patches->plane_step, 1},
                            group.depth,
                            group.sums + (filter * group.sums_step + line) * size,
                            group.sums_step});
    }
}

static void add_tiles(const weight_job *job, wk_piece group, const int64_t *offsets, char *panels) {
    job->cut.patches.sum_loops->pack_panels(panels, &group.b, group.depth);
    group.b.at = panels;
    job->cut.loops->with_lines_at(&group, offsets);
}

static void add_box(const weight_job *job, wk_stage *stage, block part, char *sums) {
    const wk_convolution *cut = &job->cut;
    const wk_patches *patches = &cut->patches;
    int64_t size = patches->loops->sum_size;
    char *box = (char *)stage + patches->stage_bytes;
    wk_stage_load(stage, patches, wk_among_groups(part.groups, &cut->channels, part.channels));
    wk_box_read(patches, &stage->box, wk_among_groups(part.groups, &cut->filters, part.filters), box);
    for (int64_t i = 0; i < part.groups.count; i++) {
        const char *planes = stage->planes + i * part.channels.count * patches->channel_step * size;
        const char *filters = box + i * part.filters.count * patches->pixel_room * size;
        wk_piece group = {{planes, part.channels.count * patches->taps, 0, 1},
                          {filters, part.filters.count, patches->pixel_room, 1},
                          wk_box_pixels(&stage->box),
                          sums + i * job->group_sums * size,
                          job->sums_step};
        if (job->thin) add_dots(job, group, stage->offsets);
        else add_tiles(job, group, stage->offsets, box + job->box_bytes);
    }
}

static void deliver(const weight_job *job, block part, char *sums) {
    const wk_convolution *cut = &job->cut;
    const wk_matmul_loops *loops = cut->patches.loops;
    int64_t taps = cut->patches.taps, filter_length = cut->channels.length * taps;
    for (int64_t i = 0; i < part.groups.count; i++, sums += job->group_sums * loops->sum_size) {
        int64_t filter = (part.groups.first + i) * cut->filters.length + part.filters.first;
        wk_grid out = {job->out + (filter * filter_length + part.channels.first * taps) * loops->size,
                       filter_length, 1};
        wk_grid from = job->thin ? (wk_grid){sums, job->sums_step, 1} : (wk_grid){sums, 1, job->sums_step};
        loops->finish(out, from, (wk_grid){0}, part.filters.count, part.channels.count * taps);
    }
}

static void sum_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const weight_job *job = context;
    wk_stage *stage = (wk_stage *)(job->scratch + worker * job->worker_bytes);
    bool whole = job->slices.parts == 1;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t index = piece;
        block part = take_block(&job->cut, &index);
        wk_span boxes = wk_take_part(&job->slices, &index);
        char *sums = job->sums + (whole ? worker : piece) * job->block_bytes;
        memset(sums, 0, job->block_bytes);
        for (int64_t box = boxes.first; box < boxes.first + boxes.count; box++) {
            wk_stage_move(stage, &job->cut.patches, box, 0);
            add_box(job, stage, part, sums);
        }
        if (whole) deliver(job, part, sums);
    }
}

static void join_slices(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const weight_job *job = context;
    const wk_matmul_loops *loops = job->cut.patches.loops;
    for (int64_t index = begin; index < end; index++) {
        char *sums = job->sums + index * job->block_bytes;
        for (int64_t slice = 1; slice < job->slices.parts; slice++)
            loops->add(sums, sums + slice * block_count(&job->cut) * job->block_bytes,
                       job->block_bytes / loops->sum_size);
        deliver(job, take_block(&job->cut, &(int64_t){index}), sums);
    }
}

static void plan(weight_job *job) {
    wk_convolution *cut = &job->cut;
    const wk_matmul_loops *loops = cut->patches.loops;
    job->thin = cut->filters.length < loops->lanes;
    cut->filters = wk_cut_of(cut->filters.length, loops->panel_width, MOST_FILTERS);
    wk_convolution_lay_out(cut);
    int64_t boxes = wk_box_count(&cut->patches);
    job->slices = (wk_cut){boxes, 1, boxes, wk_lesser(boxes, wk_ceil_div(WANTED_PIECES, block_count(cut)))};

    int64_t groups = wk_longest_part(&cut->groups), filters = wk_longest_part(&cut->filters);
    int64_t lines = wk_longest_part(&cut->channels) * cut->patches.taps;
    int64_t row_bytes = cut->patches.pixel_room * loops->sum_size;
    job->sums_step = job->thin ? lines : wk_staggered(&cut->patches, filters);
    job->group_sums = job->sums_step * (job->thin ? filters : lines);
    job->block_bytes = wk_round_up(groups * job->group_sums * loops->sum_size, WK_CACHE_LINE);
    job->box_bytes = groups * filters * row_bytes;
    job->worker_bytes = cut->patches.stage_bytes + job->box_bytes +
                        (job->thin ? 0 : wk_round_up(filters, loops->panel_width) * row_bytes);
}

bool wk_cpu_convolve_weight(wk_device *device, const wk_kernel *kernel) {
    weight_job job = {.out = wk_view_start(kernel->outputs)};
    wk_convolution_init(&job.cut, &kernel->inputs[0], &kernel->inputs[1], kernel->arguments);
    plan(&job);
    int64_t blocks = block_count(&job.cut), pieces = blocks * job.slices.parts;
    int threads = (int)wk_lesser(wk_threads_for(job.cut.work), pieces);
    int64_t sums_bytes = (pieces > blocks ? pieces : threads) * job.block_bytes;
    wk_buffer buffer;
    if (!wk_buffer_allocate_scratch(&buffer, device, threads * job.worker_bytes + sums_bytes)) return false;
    job.scratch = buffer.memory;
    job.sums = job.scratch + threads * job.worker_bytes;
    wk_stages_reset(job.scratch, job.worker_bytes, threads);
    wk_parallel(threads, pieces, 1, sum_pieces, &job);
    if (pieces > blocks)
        wk_parallel(wk_threads_for(sums_bytes / sizeof(double)), blocks, 1, join_slices, &job);
    wk_buffer_free(&buffer, device);
    return true;
}
