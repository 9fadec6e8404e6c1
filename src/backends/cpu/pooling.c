/* Pooling. A thread takes a few channels of a few images whole, box by box, so that only it adds to them
 * on the way back. */
#include "backends/cpu/pooling.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "base/pool.h"

enum {
    MOST_PIXELS = 4096,
    LEAST_PIXELS = 16,      /* with fewer, vectors run across the channels too */
    MOST_SMALL_PIXELS = 64, /* in a box of such channels */
    STAGED_ELEMENTS = 4096, /* of the channels that are taken at once */
    MOST_TAPS = 1 << 16,
    GRAIN_WORK = 1 << 13,
};

typedef struct {
    wk_pooling shared;
    const wk_pooling_loops *loops;
    wk_pooling_pass pass;
    wk_view out;
    wk_cut channels;
    wk_view places; /* if the pass has them */
    char *scratch;
    int64_t row_bytes, worker_bytes;
} pooling_job;

/* A worker's part of the scratch memory. */
typedef struct {
    wk_stage *stage;
    char *spare;   /* a row for the divisors, or to work in */
    char *pixels;  /* a row for each channel */
    char *volumes; /* [image, channel], where halves add up on the way back */
} workspace;

static bool adds_apart(const pooling_job *job) {
    return wk_pools_back(job->pass) && wk_is_half(job->out.dtype);
}

static workspace workspace_of(const pooling_job *job, int worker) {
    char *stage = job->scratch + worker * job->worker_bytes, *spare = stage + job->shared.patches.stage_bytes;
    return (workspace){(wk_stage *)stage, spare, spare + job->row_bytes,
                       spare + (1 + job->shared.patches.channels) * job->row_bytes};
}

static char *out_volume(const pooling_job *job, int64_t image, int64_t channel) {
    return wk_element_of(&job->out, image, channel, 0, 0, 0);
}

/* Of the ith of the channels. */
static wk_volumes volumes_of(const pooling_job *job, const workspace *space, wk_span images, wk_span channels,
                             int64_t i) {
    if (adds_apart(job))
        return (wk_volumes){space->volumes + i * job->shared.volume * sizeof(float),
                            channels.count * job->shared.volume};
    return (wk_volumes){out_volume(job, images.first, channels.first + i),
                        job->out.layout.strides[WK_IMAGES]};
}

static void pool_box(const pooling_job *job, const workspace *space, int64_t index, wk_span channels) {
    const wk_pooling *shared = &job->shared;
    const wk_patches *patches = &shared->patches;
    wk_stage *stage = space->stage;
    bool is_mean = job->pass >= WK_POOL_MEAN;
    if (wk_stage_move(stage, patches, index, is_mean ? 0 : -INFINITY) && is_mean)
        job->loops->divisors(shared, &stage->box, space->spare);
    if (wk_pools_back(job->pass)) wk_box_read(patches, &stage->box, channels, space->pixels);
    else wk_stage_load(stage, patches, channels);
    for (int64_t i = 0; i < channels.count; i++) {
        const char *planes = stage->planes + i * patches->channel_step * patches->loops->sum_size;
        char *pixels = space->pixels + i * job->row_bytes;
        wk_volumes x = volumes_of(job, space, stage->box.images, channels, i);
        int32_t *places = (int32_t *)wk_element_of(&job->places, 0, channels.first + i, 0, 0, 0);
        switch (job->pass) {
        case WK_POOL_MAX: job->loops->greatest(shared, stage, planes, pixels); break;
        case WK_POOL_PLACES: job->loops->find_places(shared, stage, planes, space->spare, places); break;
        case WK_POOL_MAX_BACK: job->loops->add_at_places(shared, &stage->box, pixels, places, x); break;
        case WK_POOL_MEAN: job->loops->mean(shared, stage, planes, space->spare, pixels); break;
        default: job->loops->add_shares(shared, &stage->box, pixels, space->spare, x);
        }
    }
    if (job->pass == WK_POOL_MAX || job->pass == WK_POOL_MEAN)
        wk_box_write(patches, &stage->box, channels, space->pixels, NULL);
}

static void clear_volumes(const pooling_job *job, const workspace *space, wk_span images, wk_span channels) {
    int64_t size = job->shared.patches.loops->sum_size;
    for (int64_t i = 0; i < channels.count; i++) {
        wk_volumes x = volumes_of(job, space, images, channels, i);
        for (int64_t image = 0; image < images.count; image++)
            memset(x.at + image * x.image_step * size, 0, job->shared.volume * size);
    }
}

static void round_volumes(const pooling_job *job, const workspace *space, wk_span images, wk_span channels) {
    for (int64_t i = 0; i < channels.count; i++) {
        wk_volumes x = volumes_of(job, space, images, channels, i);
        wk_grid out = {out_volume(job, images.first, channels.first + i), job->out.layout.strides[WK_IMAGES],
                       1};
        job->shared.patches.loops->finish(out, (wk_grid){x.at, x.image_step, 1}, (wk_grid){0}, images.count,
                                          job->shared.volume);
    }
}

static void pool_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const pooling_job *job = context;
    const wk_patches *patches = &job->shared.patches;
    workspace space = workspace_of(job, worker);
    int64_t boxes = wk_box_count(patches) / patches->images.parts;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t index = piece;
        wk_span channels = wk_take_part(&job->channels, &index);
        wk_span images = wk_take_part(&patches->images, &(int64_t){index});
        if (wk_pools_back(job->pass)) clear_volumes(job, &space, images, channels);
        for (int64_t box = 0; box < boxes; box++) pool_box(job, &space, index * boxes + box, channels);
        if (adds_apart(job)) round_volumes(job, &space, images, channels);
    }
}

static wk_view channels_as_images(wk_view view) {
    const wk_layout old = view.layout;
    for (int dim = WK_IMAGES; dim <= WK_CHANNELS; dim++) {
        view.layout.sizes[dim] = old.sizes[!dim];
        view.layout.strides[dim] = old.strides[!dim];
    }
    return view;
}

static void plan(pooling_job *job, const wk_kernel *kernel, const wk_sliding *sliding) {
    wk_patches *patches = &job->shared.patches;
    wk_view x = wk_pools_back(job->pass) ? job->out : kernel->inputs[0];
    wk_view y = wk_pools_back(job->pass) ? kernel->inputs[kernel->input_count - 1] : job->out;
    bool small = sliding->y_sizes[1] * sliding->y_sizes[2] < LEAST_PIXELS;
    if (small) {
        x = channels_as_images(x);
        y = channels_as_images(y);
        job->out = channels_as_images(job->out);
        job->places = channels_as_images(job->places);
    }
    job->shared.places_step = job->places.layout.strides[WK_IMAGES];
    wk_patches_init(patches, &x, &y, sliding, LEAST_PIXELS, small ? MOST_SMALL_PIXELS : MOST_PIXELS);
    int64_t images = wk_longest_part(&patches->images);
    int64_t elements =
        wk_larger(wk_most_pixels(patches) * wk_planes_for(sliding), images * job->shared.volume);
    job->channels = wk_cut_of(x.layout.sizes[WK_CHANNELS], 1, wk_ceil_div(STAGED_ELEMENTS, elements));
    wk_patches_lay_out(patches, wk_longest_part(&job->channels));
    job->row_bytes = patches->pixel_room * patches->loops->sum_size;
    int64_t volumes =
        adds_apart(job) ? wk_staggered(patches, images * patches->channels * job->shared.volume) : 0;
    job->worker_bytes =
        patches->stage_bytes + (1 + patches->channels) * job->row_bytes + volumes * sizeof(float);
}

static void find_distances(const wk_sliding *sliding, int64_t *distances) {
    const int64_t *sizes = sliding->x_sizes, *dilation = sliding->dilation;
    int64_t steps[] = {dilation[0] * sizes[1] * sizes[2], dilation[1] * sizes[2], dilation[2]};
    wk_tap_offsets(sliding->taps, steps, distances);
}

/* A stage takes a vector for each tap, and places and the distances between taps must fit an i32. */
bool wk_cpu_accepts_pooling(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    const wk_pooling_arguments *arguments = kernel->arguments;
    const wk_sliding *sliding = &arguments->sliding;
    if (kernel->inputs->dtype == WK_I64 || kernel->outputs->dtype == WK_I64) return false;
    if (arguments->pass == WK_POOL_MAX_BACK && !wk_layout_is_dense(&kernel->inputs->layout)) return false;
    double distance = 0;
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++)
        distance = distance * sliding->x_sizes[dim] + (sliding->taps[dim] - 1) * sliding->dilation[dim];
    return wk_product(WK_SPATIAL_DIMS, sliding->taps) <= MOST_TAPS && distance <= INT32_MAX;
}

bool wk_cpu_pooling(wk_device *device, const wk_kernel *kernel) {
    const wk_pooling_arguments *arguments = kernel->arguments;
    const wk_sliding *sliding = &arguments->sliding;
    pooling_job job = {
        .shared.counts_padding = arguments->counts_padding,
        .loops = WK_LOOPS(wk_pools)->of[wk_dtypes[kernel->inputs[kernel->input_count - 1].dtype].computed_as],
        .pass = arguments->pass,
        .out = kernel->outputs[0],
        .places = arguments->pass == WK_POOL_MAX_BACK ? kernel->inputs[0] : kernel->outputs[0],
        .shared.volume = wk_product(WK_SPATIAL_DIMS, sliding->x_sizes)};
    plan(&job, kernel, sliding);
    const wk_patches *patches = &job.shared.patches;
    int64_t pieces = patches->images.parts * job.channels.parts;
    int64_t work = wk_work_times(wk_layout_count(&patches->y.layout), patches->taps);
    int threads = (int)wk_lesser(wk_threads_for(work), pieces);
    wk_buffer buffer;
    if (!wk_buffer_allocate_scratch(&buffer, device,
                                    threads * job.worker_bytes + patches->taps * sizeof(int64_t)))
        return false;
    job.scratch = buffer.memory;
    int64_t *distances = (int64_t *)(job.scratch + threads * job.worker_bytes);
    find_distances(sliding, distances);
    job.shared.distances = distances;
    wk_stages_reset(job.scratch, job.worker_bytes, threads);
    wk_parallel(threads, pieces, wk_ceil_div(GRAIN_WORK, work / pieces + 1), pool_pieces, &job);
    wk_buffer_free(&buffer, device);
    return true;
}
