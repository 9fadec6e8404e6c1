/* A thread computes one place of a few planes. */
#include "resample.h"
#include "views.cuh"

using arguments = wk_cuda_resample_arguments;

constexpr int PLANES = WK_CUDA_RESAMPLED_PLANES;

template <class T> inline void resample(const arguments &job) {
    using W = computed<T>;
    const wk_cuda_taps &rows = job.rows, &columns = job.columns;
    position at({wk_ceil_div(job.shape.outer, PLANES), job.shape.length, job.shape.inner}, thread_number());
    if (!at.exists) return;
    i64 first = at.outer * PLANES, planes = job.shape.outer - first;
    const T *in = static_cast<const T *>(job.in.start) + first * job.in.outer;
    W sums[PLANES] = {};
    bool starts = true; /* a single tap of weight 1 copies even the sign of a zero */
    for (i64 a = at.along * rows.taps; a < (at.along + 1) * rows.taps; a++) {
        if (u64(rows.places[a]) >= rows.from) continue;
        for (i64 b = at.inner * columns.taps; b < (at.inner + 1) * columns.taps; b++) {
            if (u64(columns.places[b]) >= columns.from) continue;
            W weight = static_cast<const W *>(rows.weights)[a] * static_cast<const W *>(columns.weights)[b];
            const T *element = in + rows.places[a] * job.in.along + columns.places[b] * job.in.inner;
            EACH(k, PLANES) {
                W term = k < planes ? weight * widen(element[k * job.in.outer]) : 0;
                sums[k] = starts ? term : sums[k] + term;
            }
            starts = false;
        }
    }
    i64 area = job.shape.length * job.shape.inner;
    T *out = static_cast<T *>(job.out) + first * area + at.along * job.shape.inner + at.inner;
    EACH(k, PLANES)
        if (k < planes) out[k * area] = narrow<T>(convert<T>(sums[k]));
}
