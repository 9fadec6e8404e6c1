/* What attention's kernels share: their operands, and the steps from a product to a weight. */
#pragma once

#include "attention_arguments.h"
#include "prelude.cuh"

using arguments = wk_cuda_attention_arguments;

constexpr int TILE = WK_CUDA_ATTENTION_TILE, GROUP = WK_CUDA_ATTENTION_GROUP, CHUNK = WK_CUDA_ATTENTION_CHUNK;
constexpr double LOG2_E = 1.4426950408889634, LN_2 = 0.6931471805599453;

template <class W> inline W minus_infinity() { return identity<WK_OP_maximum, W>(); }

/* What to take from a row's scores before the exponential. A row that has seen nothing has no peak. */
template <class W> inline W shift_for(W peak) { return peak == minus_infinity<W>() ? 0 : peak; }

inline f64 two_to(f64 x) { return exp2(x); }
inline f32 two_to(f32 x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
template <class W> inline W e_to(W x) { return two_to(x * W(LOG2_E)); }

/* A copy for each score of a patch would take long to compile. */
template <class W> __noinline__ W tanh_apart(W x) { return tanh(x); }

template <class T> struct alignas(CHUNK) chunk {
    static constexpr int COUNT = CHUNK / sizeof(T);
    T at[COUNT];
};

template <class T> inline T rounded(computed<T> value) { return narrow<T>(convert<T>(value)); }

template <class T>
inline T *element_of(const wk_cuda_heads &view, int batch, int head, int row, int column = 0) {
    return static_cast<T *>(view.start) + batch * view.batch + head * view.head + row * view.row +
           column * view.column;
}

/* The rows of one head, from some row on. `count` may be negative. */
template <class T> struct lines {
    T *start;
    i64 stride, step;
    int count, size;

    lines from(int row) const { return {start + row * stride, stride, step, count - row, size}; }
    T &operator()(int row, int column) const { return start[row * stride + column * step]; }
};

template <class T>
inline lines<T> lines_of(const wk_cuda_heads &view, int batch, int head, int count, int size) {
    return {element_of<T>(view, batch, head, 0), view.row, view.column, count, size};
}

/* Calls `use` with a pointer of the right type to the mask's first element. */
template <class T, class Use> inline void with_mask(const arguments &job, Use use) {
    if (job.mask_bytes == 1) use(static_cast<const bool *>(job.mask.start));
    else if (job.mask_bytes == sizeof(T)) use(static_cast<const T *>(job.mask.start));
    else use(static_cast<const computed<T> *>(job.mask.start));
}

/* What a mask's element adds to a score. */
template <class W, class M> inline W bias_of(M element) {
    if constexpr (is_same<M, bool>) return element ? 0 : minus_infinity<W>();
    else return widen(element);
}

/* A key that is hidden stays so, even if its score is NaN. */
template <class W> inline W biased(W score, W bias) {
    return bias == minus_infinity<W>() ? bias : score + bias;
}

template <class T>
inline void store_statistics(const arguments &job, int batch, int head, int query, computed<T> peak,
                             computed<T> total) {
    computed<T> *pair = element_of<computed<T>>(job.statistics, batch, head, query);
    pair[0] = shift_for(peak);
    pair[1] = total == 0 ? 0 : log(total);
}
