/* Convolution, and its gradient for the input, which is a few more convolutions. A thread takes a box of y
 * and some filters, and reads the weights where they lie. */
#include "backends/cpu/convolution.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/winograd.h"
#include "base/pool.h"

enum {
    MOST_PIXELS = 512,
    LEAST_PIXELS = 128,     /* with fewer, too much of the last vectors is wasted */
    LEAST_THIN_PIXELS = 64, /* the same, where a group has so few filters that copying takes most time */
    STAGED_PLANES = 48,     /* what a tile reads of them stays in the first cache for the next tile */
    WEIGHT_PLANES = 96,     /* for the weight's gradient, whose tiles run along them */
    THIN_PLANES = 24,       /* of several groups, all in the first cache */
    LEAST_DEPTH = 64,       /* makes loading and storing a tile's sums cheap */
    MOST_FILTERS = 43 * WK_TILE_ROWS,
    PIECES_PER_THREAD = 8,
    GRAIN_WORK = 1 << 13,
};

void wk_convolution_init(wk_convolution *job, const wk_view *x, const wk_view *y,
                         const wk_convolution_arguments *arguments) {
    int64_t groups = arguments->groups, planes = wk_planes_for(&arguments->sliding);
    int64_t channels = x->layout.sizes[WK_CHANNELS] / groups, filters = y->layout.sizes[WK_CHANNELS] / groups;
    job->loops = WK_LOOPS(wk_matmul)->indirect[wk_dtypes[x->dtype].computed_as];
    wk_patches_init(&job->patches, x, y, &arguments->sliding,
                    filters > WK_THIN_ROWS ? LEAST_PIXELS : LEAST_THIN_PIXELS, MOST_PIXELS);
    job->patches.flipped = arguments->pass == WK_CONVOLVE_BACK;
    job->groups =
        wk_cut_of(groups, 1, filters > WK_THIN_ROWS ? 1 : wk_larger(THIN_PLANES / planes / channels, 1));
    int64_t staged = (arguments->pass == WK_CONVOLVE_WEIGHT ? WEIGHT_PLANES : STAGED_PLANES) / planes;
    job->channels = wk_cut_of(channels, 1, wk_larger(staged, wk_ceil_div(LEAST_DEPTH, job->patches.taps)));
    job->filters = wk_cut_of(filters, 1, filters);
    job->work = wk_work_times(wk_layout_count(&y->layout) / job->patches.loops->lanes + 1,
                              wk_work_times(channels, job->patches.taps));
}

static bool cut_further(wk_cut *cut) { return cut->parts < cut->units && cut->parts++; }

/* Each part of the filters stages x again, and each box reads the weights again, so the longer side is cut.
 */
int wk_convolution_share(wk_convolution *job) {
    int threads = wk_threads_for(job->work);
    wk_patches *patches = &job->patches;
    while (wk_convolution_pieces(job) % threads &&
           wk_convolution_pieces(job) < (int64_t)PIECES_PER_THREAD * threads) {
        bool filters_can = job->groups.parts == job->groups.length;
        bool filters_first = filters_can && 2 * wk_longest_part(&job->filters) > wk_most_pixels(patches);
        if (!(filters_first && cut_further(&job->filters)) && !cut_further(&patches->images) &&
            !cut_further(&patches->rows) && !cut_further(&patches->columns) &&
            !(filters_can && cut_further(&job->filters)))
            break;
    }
    return (int)wk_lesser(threads, wk_convolution_pieces(job));
}

/* ---- Forward ---- */

typedef struct {
    wk_convolution cut;
    const char *weights; /* dense, in sums' type */
    const wk_view *bias;
    char *scratch; /* for each worker: a stage, then the sums */
    int64_t worker_bytes;
} forward;

static void multiply(const forward *job, const wk_stage *stage, wk_span groups, wk_span channels,
                     wk_span filters, char *sums) {
    const wk_patches *patches = &job->cut.patches;
    int64_t size = patches->loops->sum_size, filter_length = job->cut.channels.length * patches->taps;
    for (int64_t i = 0; i < groups.count; i++) {
        int64_t filter = (groups.first + i) * job->cut.filters.length + filters.first;
        const char *weights = job->weights + (filter * filter_length + channels.first * patches->taps) * size;
        const char *planes = stage->planes + i * channels.count * patches->channel_step * size;
        wk_piece piece = {{weights, filters.count, filter_length, 1},
                          {planes, wk_box_pixels(&stage->box), 1, 0},
                          channels.count * patches->taps,
                          sums + i * filters.count * patches->pixel_room * size,
                          patches->pixel_room};
        job->cut.loops->with_steps_at(&piece, stage->offsets, channels.first > 0);
    }
}

static void convolve_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const forward *job = context;
    const wk_convolution *cut = &job->cut;
    wk_stage *stage = (wk_stage *)(job->scratch + worker * job->worker_bytes);
    char *sums = (char *)stage + cut->patches.stage_bytes;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t index = piece;
        wk_span filters = wk_take_part(&cut->filters, &index), groups = wk_take_part(&cut->groups, &index);
        wk_stage_move(stage, &cut->patches, index, 0);
        for (int64_t part = 0; part < cut->channels.parts; part++) {
            wk_span channels = wk_take_part(&cut->channels, &(int64_t){part});
            wk_stage_load(stage, &cut->patches, wk_among_groups(groups, &cut->channels, channels));
            multiply(job, stage, groups, channels, filters, sums);
        }
        wk_box_write(&cut->patches, &stage->box, wk_among_groups(groups, &cut->filters, filters), sums,
                     job->bias);
    }
}

static bool convolve_directly(wk_device *device, const wk_convolving *call) {
    forward job = {.bias = call->bias};
    wk_convolution *cut = &job.cut;
    wk_convolution_init(cut, call->x, call->y, call->arguments);
    cut->filters = wk_cut_of(cut->filters.length, WK_TILE_ROWS, MOST_FILTERS);
    int threads = wk_convolution_share(cut);
    wk_convolution_lay_out(cut);
    int64_t pieces = wk_convolution_pieces(cut),
            rows = wk_longest_part(&cut->groups) * wk_longest_part(&cut->filters);

    job.worker_bytes =
        cut->patches.stage_bytes + rows * cut->patches.pixel_room * cut->patches.loops->sum_size;
    int64_t workers_bytes = threads * job.worker_bytes;
    wk_buffer buffer;
    if (!wk_buffer_allocate_scratch(&buffer, device, workers_bytes + wk_filters_scratch_bytes(call->weights)))
        return false;
    job.scratch = buffer.memory;
    job.weights = wk_filters_in_order(call->weights, job.scratch + workers_bytes);
    wk_stages_reset(job.scratch, job.worker_bytes, threads);
    wk_parallel(threads, pieces, wk_ceil_div(GRAIN_WORK, cut->work / pieces + 1), convolve_pieces, &job);
    wk_buffer_free(&buffer, device);
    return true;
}

static bool convolve(wk_device *device, const wk_convolving *call) {
    bool done = false;
    if (wk_winograd_pays(call) && !wk_winograd_convolve(device, call, &done)) return false;
    return done || convolve_directly(device, call);
}

/* ---- Back ----
 * Taps that are a period apart reach the same elements of x, which are a stride apart, and no other taps
 * do. So each such phase is a convolution of y with those taps in reverse, and without a stride. */

typedef struct {
    wk_view x, weights; /* the weights as [groups, x's channels, y's channels, taps...] */
    wk_convolution_arguments arguments;
} phase;

static phase all_phases(const wk_kernel *kernel) {
    phase all = {kernel->outputs[0], kernel->inputs[1], *(const wk_convolution_arguments *)kernel->arguments};
    const int64_t *sizes = kernel->inputs[1].layout.sizes, *steps = kernel->inputs[1].layout.strides;
    int64_t groups = all.arguments.groups, filters = sizes[0] / groups;
    all.weights.layout = (wk_layout){WK_WINDOW_RANK + 1,
                                     all.weights.layout.offset,
                                     {groups, sizes[1], filters, sizes[2], sizes[3], sizes[4]},
                                     {filters * steps[0], steps[1], steps[0], steps[2], steps[3], steps[4]}};
    return all;
}

static void take_every(wk_layout *layout, int dim, int64_t first, int64_t step, int64_t count) {
    layout->offset += first * layout->strides[dim];
    layout->strides[dim] *= count > 1 ? step : 1;
    layout->sizes[dim] = count;
}

/* Narrows a dimension to the phase that starts at `tap`. False if that reaches nothing. */
static bool narrow_to_phase(phase *part, int dim, int64_t tap, int64_t period) {
    wk_sliding *sliding = &part->arguments.sliding;
    wk_window window = wk_window_of(sliding, dim);
    int64_t taps = wk_ceil_div(window.taps - tap, period), last = tap + (taps - 1) * period;
    int64_t place = wk_tap_place(&window, 0, last),
            first = (place % window.stride + window.stride) % window.stride;
    if (first >= sliding->x_sizes[dim]) return false;
    take_every(&part->x.layout, WK_LAYERS + dim, first, window.stride,
               wk_ceil_div(sliding->x_sizes[dim] - first, window.stride));
    take_every(&part->weights.layout, WK_LAYERS + 1 + dim, tap, period, taps);
    sliding->taps[dim] = taps;
    sliding->stride[dim] = 1;
    sliding->dilation[dim] = taps > 1 ? period * window.dilation / window.stride : 1;
    sliding->padding[dim] = (place - first) / window.stride;
    return true;
}

static bool convolve_phases(wk_device *device, const phase *all, int dim, const wk_view *y,
                            const wk_view *bias) {
    if (dim == WK_SPATIAL_DIMS)
        return convolve(device, &(wk_convolving){y, &all->x, &all->weights, bias, &all->arguments});
    wk_window window = wk_window_of(&all->arguments.sliding, dim);
    for (int64_t tap = 0, period = wk_tap_period(&window); tap < period; tap++) {
        phase part = *all;
        if (narrow_to_phase(&part, dim, tap, period) && !convolve_phases(device, &part, dim + 1, y, bias))
            return false;
    }
    return true;
}

static bool leaves_gaps(const wk_sliding *sliding) {
    for (int dim = 0; dim < WK_SPATIAL_DIMS; dim++) {
        wk_window window = wk_window_of(sliding, dim);
        if (wk_tap_period(&window) < window.stride) return true;
    }
    return false;
}

static void fill_with_bias(const wk_view *x, const wk_view *bias) {
    double zero = 0;
    wk_view spread = {bias ? wk_view_start(bias) : (char *)&zero, x->dtype, x->layout};
    spread.layout.offset = 0;
    for (int dim = 0; dim < WK_WINDOW_RANK; dim++)
        spread.layout.strides[dim] = bias && dim == WK_CHANNELS ? bias->layout.strides[0] : 0;
    wk_cpu_copy_view(x, &spread);
}

/* ---- The family ---- */

bool wk_cpu_accepts_convolution(wk_device *device WK_UNUSED, const wk_kernel *kernel WK_UNUSED) {
    return true;
}

bool wk_cpu_convolution(wk_device *device, const wk_kernel *kernel) {
    const wk_convolution_arguments *arguments = kernel->arguments;
    const wk_view *inputs = kernel->inputs, *bias = kernel->input_count > 2 ? &inputs[2] : NULL;
    if (arguments->pass == WK_CONVOLVE_WEIGHT) return wk_cpu_convolve_weight(device, kernel);
    if (arguments->pass == WK_CONVOLVE)
        return convolve(device, &(wk_convolving){&inputs[0], kernel->outputs, &inputs[1], bias, arguments});
    if (leaves_gaps(&arguments->sliding)) fill_with_bias(kernel->outputs, bias);
    phase all = all_phases(kernel);
    return convolve_phases(device, &all, 0, &inputs[0], bias);
}
