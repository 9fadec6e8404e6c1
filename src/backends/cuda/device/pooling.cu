/* A thread looks through one window. On the way back it notes what the window passes back, and then a thread
 * for each element of x collects from the windows around it, in a fixed order. Spatial dimensions before
 * FIRST are idle. */
#include "pooling.h"
#include "views.cuh"

using arguments = wk_cuda_pooling_arguments;

/* Element `number` of a dense tensor that ends with these spatial sizes. */
template <class Index, int FIRST> struct element {
    Index volume, at[WK_SPATIAL_DIMS] = {};

    element(Index number, const i64 *sizes) : volume(number) {
        for (int dim = WK_SPATIAL_DIMS - 1; dim >= FIRST; dim--) {
            Index above = bits_of<Index>(volume) / bits_of<Index>(sizes[dim]);
            at[dim] = volume - above * Index(sizes[dim]);
            volume = above;
        }
    }

    template <class T> const T *volume_in(const wk_cuda_volumes &view, Index channels) const {
        Index image = bits_of<Index>(volume) / bits_of<Index>(channels);
        return static_cast<const T *>(view.start) + image * view.strides[WK_IMAGES] +
               (volume - image * channels) * view.strides[WK_CHANNELS];
    }
};

template <class Index>
inline i64 offset_in(const wk_cuda_volumes &view, Index layer, Index row, Index column) {
    return layer * view.strides[WK_LAYERS] + row * view.strides[WK_ROWS] + column * view.strides[WK_COLUMNS];
}

/* first, first + step, ... below stop. */
template <class Index> struct range {
    Index first = 0, stop = 1, step = 1;
    Index count() const { return stop > first ? (stop - first - 1) / step + 1 : 0; }
};

#define EACH_OF(i, range) for (Index i = (range).first; i < (range).stop; i += (range).step)

/* The places of a position's taps that lie within `margin` of x. */
template <class Index>
inline range<Index> taps_near(const wk_sliding &sliding, int dim, Index position, Index margin) {
    Index step = sliding.dilation[dim],
          first = position * Index(sliding.stride[dim]) - Index(sliding.padding[dim]);
    Index stop = lesser<Index>(first + Index(sliding.taps[dim]) * step, Index(sliding.x_sizes[dim]) + margin);
    if (first < -margin) first += (step - 1 - margin - first) / step * step;
    return {first, stop, step};
}

template <class T, class Index, int PASS, int FIRST> inline void pool(const arguments &job) {
    constexpr bool IS_MAX = PASS < WK_POOL_MEAN,
                   GOES_BACK = PASS == WK_POOL_MAX_BACK || PASS == WK_POOL_MEAN_BACK;
    const wk_sliding &sliding = job.how.sliding;
    Index number = thread_number(), place = -1, divisor = 1;
    if (number >= job.count) return;
    element<Index, FIRST> window(number, sliding.y_sizes);
    range<Index> taps[WK_SPATIAL_DIMS];
    for (int dim = FIRST; dim < WK_SPATIAL_DIMS; dim++) {
        taps[dim] = taps_near<Index>(sliding, dim, window.at[dim], 0);
        divisor *=
            taps_near<Index>(sliding, dim, window.at[dim], job.how.counts_padding * sliding.padding[dim])
                .count();
    }

    computed<T> result = IS_MAX ? identity<WK_OP_maximum, computed<T>>() : 0;
    if constexpr (!GOES_BACK) {
        const T *x = window.template volume_in<T>(job.x, job.channels);
        EACH_OF(layer, taps[0]) EACH_OF(row, taps[1]) EACH_OF(column, taps[2]) {
            computed<T> value = widen(x[offset_in(job.x, layer, row, column)]);
            if constexpr (!IS_MAX) {
                result += value;
            } else if (value > result || value != value || place < 0) {
                result = value;
                place = (layer * Index(sliding.x_sizes[1]) + row) * Index(sliding.x_sizes[2]) + column;
            }
        }
    }
    if constexpr (GOES_BACK)
        result = widen(window.template volume_in<T>(
            job.y, job.channels)[offset_in(job.y, window.at[0], window.at[1], window.at[2])]);
    if constexpr (!IS_MAX) result /= larger<Index>(divisor, 1);

    if constexpr (GOES_BACK) static_cast<computed<T> *>(job.shares)[number] = result;
    else if constexpr (PASS == WK_POOL_PLACES)
        static_cast<i32 *>(job.out)[number] =
            place < 0 ? wk_product(WK_SPATIAL_DIMS, sliding.x_sizes) : place;
    else static_cast<T *>(job.out)[number] = narrow<T>(convert<T>(result));
    if constexpr (PASS == WK_POOL_MAX_BACK)
        static_cast<i32 *>(job.places)[number] = window.template volume_in<i32>(
            job.x, job.channels)[offset_in(job.x, window.at[0], window.at[1], window.at[2])];
}

/* The positions whose windows span a place. With a dilation, not all of them have a tap there. */
template <class Index> inline range<Index> positions_around(const wk_sliding &sliding, int dim, Index place) {
    using Word = bits_of<Index>;
    Index stride = sliding.stride[dim], latest = place + Index(sliding.padding[dim]);
    Index earliest = larger<Index>(latest - Index(sliding.taps[dim] - 1) * Index(sliding.dilation[dim]), 0);
    return {Index(Word(earliest + stride - 1) / Word(stride)),
            lesser<Index>(Word(latest) / Word(stride) + 1, sliding.y_sizes[dim]), 1};
}

template <class Index>
inline bool has_tap_at(const wk_sliding &sliding, int dim, Index position, Index place) {
    Index dilation = sliding.dilation[dim];
    return dilation == 1 ||
           (place + Index(sliding.padding[dim]) - position * Index(sliding.stride[dim])) % dilation == 0;
}

template <class T, class Index, int PASS, int FIRST> inline void collect(const arguments &job) {
    const wk_sliding &sliding = job.how.sliding;
    Index number = thread_number();
    if (number >= job.count) return;
    element<Index, FIRST> own(number, sliding.x_sizes);
    Index place = (own.at[0] * Index(sliding.x_sizes[1]) + own.at[1]) * Index(sliding.x_sizes[2]) + own.at[2];
    range<Index> around[WK_SPATIAL_DIMS];
    for (int dim = FIRST; dim < WK_SPATIAL_DIMS; dim++)
        around[dim] = positions_around(sliding, dim, own.at[dim]);

    computed<T> sum = 0;
    EACH_OF(layer, around[0]) EACH_OF(row, around[1]) EACH_OF(column, around[2]) {
        Index window = ((own.volume * Index(sliding.y_sizes[0]) + layer) * Index(sliding.y_sizes[1]) + row) *
                           Index(sliding.y_sizes[2]) +
                       column;
        bool passes = PASS == WK_POOL_MAX_BACK ? static_cast<const i32 *>(job.places)[window] == place
                                               : has_tap_at(sliding, 0, layer, own.at[0]) &&
                                                     has_tap_at(sliding, 1, row, own.at[1]) &&
                                                     has_tap_at(sliding, 2, column, own.at[2]);
        if (passes) sum += static_cast<const computed<T> *>(job.shares)[window];
    }
    static_cast<T *>(job.out)[number] = narrow<T>(convert<T>(sum));
}
