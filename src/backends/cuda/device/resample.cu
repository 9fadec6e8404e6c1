/* A thread computes one place of a few planes. */
#include "resample.h"
#include "views.cuh"

using arguments = wk_cuda_resample_arguments;

constexpr int PLANES = WK_CUDA_RESAMPLED_PLANES;

/* Calls `use` with the place and the weight of each of a sample's taps that is inside the plane. */
template <class W, class Place, class Use>
inline void each_tap(const wk_cuda_taps &taps, Place sample, Use use) {
#pragma unroll 1
    for (Place at = sample * Place(taps.taps), end = at + Place(taps.taps); at < end; at++) {
        Place place = taps.places[at];
        W weight = taps.weights ? static_cast<const W *>(taps.weights)[at] : 1;
        if (bits_of<Place>(place) < bits_of<Place>(taps.from)) use(place, weight);
    }
}

template <class T, class Place> inline void resample(const arguments &job) {
    using W = computed<T>;
    item<Place> at(job.items, thread_number());
    if (!at.exists) return;
    Place first = at.outer * PLANES, planes = Place(job.planes) - first;
    const T *in = static_cast<const T *>(job.in.start) + first * Place(job.in.outer);
    W sums[PLANES];
    EACH(k, PLANES) sums[k] = -W(0); /* so a single tap of weight 1 copies even the sign of a zero */
    bool has_taps = false;
    each_tap<W>(job.rows, at.along, [&](Place row, W of_row) {
        each_tap<W>(job.columns, at.inner, [&](Place column, W of_column) {
            Place place = row * Place(job.in.along) + column * Place(job.in.inner);
            W elements[PLANES];
            EACH(k, PLANES) elements[k] = k < planes ? widen(in[place + k * Place(job.in.outer)]) : 0;
            EACH(k, PLANES) sums[k] = fma(of_row * of_column, elements[k], sums[k]);
            has_taps = true;
        });
    });
    Place width = job.items.inner.value, area = Place(job.items.length.value) * width;
    T *out = static_cast<T *>(job.out) + (first * area + at.along * width + at.inner);
    EACH(k, PLANES)
        if (k < planes) out[k * area] = narrow<T>(convert<T>(has_taps ? sums[k] : 0));
}
