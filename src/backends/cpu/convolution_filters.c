/* Puts weights in the order that convolution reads them in. On the way back that is a transposition of
 * whole windows, which are too short for the copy kernel. */
#include "backends/cpu/convolution.h"
#include "base/half.h"
#include "base/pool.h"

enum { FILTERS_AT_ONCE = 32, CHANNELS_AT_ONCE = 16 };

typedef struct {
    const char *from;
    char *to;
    wk_dtype dtype;
    wk_layout filters; /* where each starts */
    int64_t channels, channel_step, taps;
    const int64_t *tap_offsets;
    bool whole_windows; /* each is a run of memory, and long enough for vectors */
} ordering;

static bool are_in_order(const wk_view *weights) {
    return !wk_is_half(weights->dtype) && wk_layout_is_dense(&weights->layout);
}

static int64_t tap_count(const wk_layout *layout) {
    return wk_product(WK_SPATIAL_DIMS, layout->sizes + layout->rank - WK_SPATIAL_DIMS);
}

static int64_t ordered_bytes(const wk_view *weights) {
    int64_t size = wk_dtypes[wk_dtypes[weights->dtype].computed_as].size;
    return wk_round_up(wk_layout_count(&weights->layout) * size, WK_CACHE_LINE);
}

int64_t wk_filters_scratch_bytes(const wk_view *weights) {
    return are_in_order(weights) ? 0 : ordered_bytes(weights) + tap_count(&weights->layout) * sizeof(int64_t);
}

static void widen_windows(const ordering *job, int64_t to, int64_t from, int64_t channels) {
    const wk_matmul_loops *loops = WK_LOOPS(wk_matmul)->of[job->dtype];
    wk_lines windows = {job->from + from * loops->size, channels, job->channel_step, 1};
    loops->widen(job->to + to * loops->sum_size, job->taps, &windows, job->taps);
}

/* With a constant `dtype`, the tests of it fold away. */
WK_INLINE void order_windows(wk_dtype dtype, const ordering *job, int64_t to, int64_t from,
                             int64_t channels) {
    const ordering given = *job;
    for (int64_t tap = 0; tap < given.taps; tap++) {
        int64_t place = to + tap, source = from + given.tap_offsets[tap];
        for (int64_t i = 0; i < channels; i++, place += given.taps, source += given.channel_step) {
            if (dtype == WK_F64) ((double *)given.to)[place] = ((const double *)given.from)[source];
            else if (dtype == WK_F32) ((float *)given.to)[place] = ((const float *)given.from)[source];
            else if (dtype == WK_F16)
                ((float *)given.to)[place] = wk_f32_of_f16(((const uint16_t *)given.from)[source]);
            else ((float *)given.to)[place] = wk_f32_of_bf16(((const uint16_t *)given.from)[source]);
        }
    }
}

/* Blocks of filters and channels use whole cache lines on both sides, whichever lie next to each other. */
static void order_filters(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const ordering *job = context;
    for (int64_t first = begin; first < end; first += FILTERS_AT_ONCE) {
        int64_t starts[FILTERS_AT_ONCE], count = wk_lesser(end - first, FILTERS_AT_ONCE);
        for (int64_t i = 0; i < count; i++) starts[i] = wk_layout_locate(&job->filters, first + i);
        for (int64_t channel = 0; channel < job->channels; channel += CHANNELS_AT_ONCE) {
            int64_t channels = wk_lesser(job->channels - channel, CHANNELS_AT_ONCE);
            for (int64_t i = 0; i < count; i++) {
                int64_t to = ((first + i) * job->channels + channel) * job->taps,
                        from = starts[i] + channel * job->channel_step;
                if (job->whole_windows) widen_windows(job, to, from, channels);
                else if (job->dtype == WK_F32) order_windows(WK_F32, job, to, from, channels);
                else order_windows(job->dtype, job, to, from, channels);
            }
        }
    }
}

const char *wk_filters_in_order(const wk_view *weights, char *scratch) {
    const wk_layout *layout = &weights->layout;
    if (are_in_order(weights)) return wk_view_start(weights);
    if (wk_layout_is_dense(layout)) {
        wk_lines all = {wk_view_start(weights), 1, 0, 1};
        WK_LOOPS(wk_matmul)->of[weights->dtype]->widen(scratch, 0, &all, wk_layout_count(layout));
        return scratch;
    }
    int channel_dim = layout->rank - WK_SPATIAL_DIMS - 1;
    int64_t *offsets = (int64_t *)(scratch + ordered_bytes(weights));
    wk_tap_offsets(layout->sizes + channel_dim + 1, layout->strides + channel_dim + 1, offsets);
    ordering job = {weights->memory,
                    scratch,
                    weights->dtype,
                    *layout,
                    layout->sizes[channel_dim],
                    layout->strides[channel_dim],
                    tap_count(layout),
                    offsets,
                    tap_count(layout) >= 4};
    for (int64_t tap = 0; tap < job.taps; tap++) job.whole_windows &= offsets[tap] == tap;
    job.filters.rank = channel_dim;
    wk_parallel(wk_threads_for(wk_layout_count(layout)), wk_layout_count(&job.filters), FILTERS_AT_ONCE,
                order_filters, &job);
    return scratch;
}
