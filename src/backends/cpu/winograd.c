/* The weights are transformed once. A thread then takes a box of tiles and some filters through all steps. */
#include "backends/cpu/winograd.h"

#include "base/pool.h"

enum {
    TAPS = 9,
    MOST_TILES = 128, /* of a box: enough to read the weights seldom, few enough to stay in the caches */
    MOST_FILTERS = 86 * WK_TILE_ROWS,
    STAGED_CHANNELS = 8,
    FILTERS_AT_ONCE = 8, /* whose tiles are written together */
    /* What the transforms cost, in products of two numbers. */
    COST_OF_TILE = 128,  /* for each channel and each filter */
    COST_OF_WINDOW = 40, /* times the lanes, since it waits for memory */
};

typedef struct {
    wk_convolution cut; /* its pixels are tiles */
    const wk_winograd_loops *loops;
    const wk_convolving *call;
    const float *weights;                                    /* dense */
    float *weight_points;                                    /* [point, filter, channel] */
    int64_t channel_room, weight_step, patch_step, sum_step; /* the steps go from point to point */
    char *scratch;
    int64_t worker_bytes;
    atomic_bool finite;
} winograd;

/* A worker's part of the scratch memory. */
typedef struct {
    wk_stage *stage;
    float *patches; /* [point, panel, channel, tile] */
    float *sums;    /* [point, filter, tile] */
    float *rows;    /* [filter, upper or lower, column] */
} workspace;

static workspace workspace_of(const winograd *job, int worker) {
    char *stage = job->scratch + worker * job->worker_bytes;
    float *patches = (float *)(stage + job->cut.patches.stage_bytes),
          *sums = patches + WK_POINTS * job->patch_step;
    return (workspace){(wk_stage *)stage, patches, sums, sums + WK_POINTS * job->sum_step};
}

bool wk_winograd_pays(const wk_convolving *call) {
    const wk_sliding *sliding = &call->arguments->sliding;
    const int64_t *x = call->x->layout.sizes, *y = call->y->layout.sizes;
    if (call->x->dtype == WK_F64 || call->arguments->groups > 1 || sliding->taps[0] > 1) return false;
    for (int dim = 1; dim < WK_SPATIAL_DIMS; dim++)
        if (sliding->taps[dim] != 3 || sliding->stride[dim] > 1 || sliding->dilation[dim] > 1) return false;

    double planes = (double)y[WK_IMAGES] * y[WK_LAYERS], windows = (double)x[WK_CHANNELS] * y[WK_CHANNELS];
    double tiles = planes * wk_ceil_div(y[WK_ROWS], 2) * wk_ceil_div(y[WK_COLUMNS], 2);
    double cost = tiles * (WK_POINTS * windows + COST_OF_TILE * (double)(x[WK_CHANNELS] + y[WK_CHANNELS])) +
                  windows * COST_OF_WINDOW * WK_LOOPS(wk_matmul)->of[WK_F32]->lanes;
    return cost < planes * y[WK_ROWS] * y[WK_COLUMNS] * TAPS * windows;
}

static void transform_weights(void *context, int64_t begin, int64_t end, int worker) {
    const winograd *job = context;
    int64_t channels = job->cut.channels.length;
    float *panels = workspace_of(job, worker).patches;
    for (int64_t filter = begin; filter < end; filter++) {
        wk_lines windows = {(const char *)(job->weights + filter * channels * TAPS), channels, TAPS, 1};
        job->cut.patches.sum_loops->pack_panels(panels, &windows, TAPS);
        job->loops->from_weights(job->weight_points + filter * job->channel_room, job->weight_step, panels,
                                 channels, job->call->arguments->pass == WK_CONVOLVE_BACK);
    }
}

static void transform_patches(const winograd *job, const workspace *space) {
    const wk_patches *patches = &job->cut.patches;
    int64_t channels = job->cut.channels.length, width = patches->loops->panel_width;
    for (int64_t first = 0; first < channels; first += STAGED_CHANNELS) {
        wk_span staged = {first, wk_lesser(channels - first, STAGED_CHANNELS)};
        wk_stage_load(space->stage, patches, staged);
        for (int64_t i = 0; i < staged.count; i++)
            job->loops->from_patches(space->patches + (first + i) * width, job->patch_step, channels * width,
                                     (const float *)space->stage->planes + i * patches->channel_step,
                                     space->stage->offsets, wk_box_pixels(&space->stage->box));
    }
}

static void multiply_point(const winograd *job, const workspace *space, int point, wk_span filters) {
    const wk_matmul_loops *loops = job->cut.patches.sum_loops;
    int64_t tiles = wk_round_up(wk_box_pixels(&space->stage->box), loops->lanes),
            room = job->cut.patches.pixel_room;
    int64_t channels = job->cut.channels.length, width = loops->panel_width;
    for (int64_t done = 0; done < channels; done += WK_PANEL_DEPTH) {
        const float *weights =
            job->weight_points + point * job->weight_step + filters.first * job->channel_room + done;
        wk_lines panels = {(char *)(space->patches + point * job->patch_step + done * width), tiles,
                           channels * width, width};
        for (int64_t row = 0; row < filters.count; row += WK_TILE_ROWS) {
            wk_lines strip = {(const char *)(weights + row * job->channel_room),
                              wk_lesser(filters.count - row, WK_TILE_ROWS), job->channel_room, 1};
            char *sums = (char *)(space->sums + point * job->sum_step + row * room);
            loops->multiply(
                &(wk_piece){strip, panels, wk_lesser(channels - done, WK_PANEL_DEPTH), sums, room}, done > 0);
        }
    }
}

/* The last tiles may reach past y. */
static void write_tiles(const winograd *job, const workspace *space, wk_span filters) {
    const wk_box *box = &space->stage->box;
    const wk_view *y = job->call->y;
    int64_t row_room = 2 * job->cut.patches.pixel_room, top = 2 * box->rows.first,
            left = 2 * box->columns.first;
    int64_t rows = wk_lesser(2 * box->rows.count, y->layout.sizes[WK_ROWS] - top);
    int64_t columns = wk_lesser(2 * box->columns.count, y->layout.sizes[WK_COLUMNS] - left);
    wk_grid bias = wk_bias_grid(job->call->bias, filters.first);
    for (int64_t image = 0; image < box->images.count; image++) {
        for (int64_t row = 0; row < rows; row++) {
            float *from = space->rows + row % 2 * row_room +
                          (row / 2 * box->images.count + image) * 2 * box->columns.count;
            wk_grid out = {
                wk_element_of(y, box->images.first + image, filters.first, box->layer.first, top + row, left),
                y->layout.strides[WK_CHANNELS], y->layout.strides[WK_COLUMNS]};
            job->cut.patches.loops->finish(out, (wk_grid){(char *)from, 2 * row_room, 1}, bias, filters.count,
                                           columns);
        }
    }
}

static bool transform_sums(const winograd *job, const workspace *space, wk_span filters) {
    int64_t room = job->cut.patches.pixel_room;
    for (int64_t done = 0; done < filters.count; done += FILTERS_AT_ONCE) {
        wk_span some = {filters.first + done, wk_lesser(filters.count - done, FILTERS_AT_ONCE)};
        for (int64_t i = 0; i < some.count; i++) {
            float *upper = space->rows + 4 * i * room;
            if (!job->loops->to_tiles(upper, upper + 2 * room, space->sums + (done + i) * room, job->sum_step,
                                      wk_box_pixels(&space->stage->box)))
                return false;
        }
        write_tiles(job, space, some);
    }
    return true;
}

static void convolve_pieces(void *context, int64_t begin, int64_t end, int worker) {
    winograd *job = context;
    workspace space = workspace_of(job, worker);
    for (int64_t piece = begin; piece < end && job->finite; piece++) {
        int64_t index = piece;
        wk_span filters = wk_take_part(&job->cut.filters, &index);
        wk_stage_move(space.stage, &job->cut.patches, index, 0);
        transform_patches(job, &space);
        for (int point = 0; point < WK_POINTS; point++) multiply_point(job, &space, point, filters);
        if (!transform_sums(job, &space, filters)) job->finite = false;
    }
}

/* The patches are the windows of a 4x4 convolution with a stride of 2. Gives the number of threads. */
static int plan(winograd *job) {
    wk_convolution *cut = &job->cut;
    wk_convolution_arguments tiling = *job->call->arguments;
    wk_view tiles = *job->call->y;
    for (int dim = 1; dim < WK_SPATIAL_DIMS; dim++) {
        tiling.sliding.taps[dim] = 4;
        tiling.sliding.stride[dim] = 2;
        tiles.layout.sizes[WK_LAYERS + dim] = wk_ceil_div(tiles.layout.sizes[WK_LAYERS + dim], 2);
    }
    tiling.pass = WK_CONVOLVE;
    wk_convolution_init(cut, job->call->x, &tiles, &tiling);
    wk_patches_init(&cut->patches, job->call->x, &tiles, &tiling.sliding, MOST_TILES, MOST_TILES);
    cut->filters = wk_cut_of(cut->filters.length, WK_TILE_ROWS, MOST_FILTERS);
    int threads = wk_convolution_share(cut);
    wk_patches_lay_out(&cut->patches, STAGED_CHANNELS);

    const wk_patches *patches = &cut->patches;
    job->channel_room = wk_staggered(patches, cut->channels.length);
    job->weight_step = wk_staggered(patches, cut->filters.length * job->channel_room);
    job->patch_step = wk_staggered(
        patches, job->channel_room * wk_round_up(wk_most_pixels(patches), patches->loops->panel_width));
    job->sum_step = wk_staggered(patches, wk_longest_part(&cut->filters) * patches->pixel_room);
    job->worker_bytes = patches->stage_bytes + (WK_POINTS * (job->patch_step + job->sum_step) +
                                                FILTERS_AT_ONCE * 4 * patches->pixel_room) *
                                                   sizeof(float);
    return threads;
}

bool wk_winograd_convolve(wk_device *device, const wk_convolving *call, bool *finite) {
    winograd job = {.loops = WK_LOOPS(wk_transforms), .call = call, .finite = true};
    int threads = plan(&job);
    int64_t workers_bytes = threads * job.worker_bytes,
            points_bytes = WK_POINTS * job.weight_step * sizeof(float);
    wk_buffer buffer;
    if (!wk_buffer_allocate_scratch(&buffer, device,
                                    workers_bytes + points_bytes + wk_filters_scratch_bytes(call->weights)))
        return false;
    job.scratch = buffer.memory;
    job.weight_points = (float *)(job.scratch + workers_bytes);
    job.weights =
        (const float *)wk_filters_in_order(call->weights, job.scratch + workers_bytes + points_bytes);
    wk_stages_reset(job.scratch, job.worker_bytes, threads);
    wk_parallel(threads, job.cut.filters.length, FILTERS_AT_ONCE, transform_weights, &job);
    wk_parallel(threads, wk_convolution_pieces(&job.cut), 1, convolve_pieces, &job);
    wk_buffer_free(&buffer, device);
    *finite = job.finite;
    return true;
}
