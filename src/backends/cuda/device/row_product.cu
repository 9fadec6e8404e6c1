/* One row times a matrix whose columns are dense, as in decoding a token. A chain of these is bound by
 * latency, so each starts fetching its matrix while the kernels ahead of it still run. */
#include "row_product.h"
#include "views.cuh"

using arguments = wk_cuda_row_product_arguments;

constexpr int CHUNKS = WK_CUDA_ROW_PRODUCT_CHUNKS;

/* An earlier kernel may yet write there, so it goes no nearer than the L2 cache, which is coherent. */
inline void prefetch(const void *from, u32 bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
#endif
}

template <class T> inline f32 add_products(uint4 a, uint4 b, f32 sum) {
    struct chunk {
        T at[sizeof(uint4) / sizeof(T)];
    };
    chunk left = reinterpret<chunk>(a), right = reinterpret<chunk>(b);
    EACH(i, sizeof(uint4) / sizeof(T)) sum = fma(widen(left.at[i]), widen(right.at[i]), sum);
    return sum;
}

/* Gives the total to the first of the LANES threads that share a column. */
template <int LANES> inline f32 add_lanes(f32 sum) {
    EACH(level, 5) sum += __shfl_xor_sync(WHOLE_WARP, sum, 1 << level);
    if constexpr (LANES > WARP) {
        __shared__ f32 of_warp[WARPS];
        int warp = threadIdx.x / WARP;
        if (threadIdx.x % WARP == 0) of_warp[warp] = sum;
        __syncthreads();
        if (threadIdx.x % LANES == 0)
            EACH(other, LANES / WARP - 1) sum += of_warp[warp + 1 + other];
    }
    return sum;
}

template <class T, int LANES> inline void row_product(const arguments &job) {
    int lane = threadIdx.x % LANES;
    i64 wanted = thread_number() / LANES, column = lesser(wanted, job.columns - 1);
    const uint4 *row = static_cast<const uint4 *>(job.row);
    const uint4 *weights = static_cast<const uint4 *>(job.matrix) + column * job.column_stride;
    if (lane == 0 && blockIdx.x < job.early_blocks) prefetch(weights, job.chunks * sizeof(uint4));
    await_earlier_kernels();

    f32 bias = job.bias ? widen(static_cast<const T *>(job.bias)[column * job.bias_stride]) : 0, sum = 0;
    for (int first = lane; first < job.chunks; first += CHUNKS * LANES) {
        uint4 a[CHUNKS] = {}, b[CHUNKS] = {};
        EACH(c, CHUNKS) {
            if (first + c * LANES >= job.chunks) continue;
            b[c] = weights[first + c * LANES];
            a[c] = row[first + c * LANES];
        }
        f32 of_round = 0;
        EACH(c, CHUNKS) of_round = add_products<T>(a[c], b[c], of_round);
        sum += of_round;
    }
    sum = add_lanes<LANES>(sum);
    if (lane == 0 && wanted == column) static_cast<T *>(job.out)[column] = narrow<T>(convert<T>(sum + bias));
}
