/* What the kernels of quantized matmul share. A quad is four 8-bit codes in one word. */
#pragma once

#include "views.cuh" /* first: it adapts the host's headers to NVRTC */

#include "quantized_arguments.h"

constexpr int RUN = WK_CUDA_RUN, BLOCK = WK_ROUNDED_BLOCK, BLOCK_RUNS = BLOCK / RUN;

template <class T> struct alignas(16) run { T at[RUN]; };

template <class T> inline T &element(const wk_cuda_grid &matrix, i64 row, i64 column) {
    return static_cast<T *>(matrix.start)[row * matrix.row + column * matrix.column];
}

/* The first scale of one of the weight's rows. */
template <class S> inline const S *scales_of(const wk_coded_matrix &weight, i64 row) {
    i64 block = weight.block_rows == 1 ? row : row / weight.block_rows;
    return static_cast<const S *>(weight.scales) + block * weight.scale_row_step;
}

/* A block of int codes. Those of 4 bits unpack to the upper halves of bytes, which keeps their signs, and so
 * count as UNIT each. */
template <int BITS> struct alignas(16) coded_block {
    static constexpr f32 UNIT = BITS == 4 ? 1.0F / 16 : 1;
    static constexpr int RUN_WORDS = BITS / 4;
    u32 words[BITS];

    /* Each run makes two quads. */
    u32 quad(int run, int which) const {
        return BITS == 8 ? words[2 * run + which] : words[run] << (which ? 0 : 4) & 0xF0F0F0F0;
    }
    /* The element of a run that lands in a byte of a quad. */
    static constexpr int source(int which, int byte) {
        return BITS == 8 ? 4 * which + byte : 2 * byte + which;
    }
};

/* A row of such blocks. Those past the weight's end repeat its last. */
template <class S, int BITS> struct weight_row {
    const uint4 *codes;
    const S *scales;

    weight_row() = default;
    weight_row(const wk_coded_matrix &weight, i64 row) {
        row = wk_lesser(row, weight.rows - 1);
        codes = reinterpret_cast<const uint4 *>(weight.codes + row * weight.row_step);
        scales = scales_of<S>(weight, row);
    }

    coded_block<BITS> block(int number) const {
        uint4 loaded[BITS / 4];
        EACH(i, BITS / 4) loaded[i] = __ldg(codes + number * (BITS / 4) + i);
        coded_block<BITS> block;
        memcpy(&block, loaded, sizeof block);
        return block;
    }
};

/* Where a rounded block's scale is, from the first of its row. */
inline i64 scale_place(const wk_coded_matrix &weight, u32 block) {
    u32 blocks_a_scale = u32(weight.block_columns) / BLOCK;
    return (blocks_a_scale == 1 ? block : block / blocks_a_scale) * weight.scale_column_step;
}

template <class T> inline run<T> load_run(const wk_cuda_grid &a, i64 row, i64 number) {
    const T *first = &element<const T>(a, row, number * RUN);
    if (a.column == 1 && reinterpret<u64>(first) % alignof(run<T>) == 0)
        return *reinterpret_cast<const run<T> *>(first);
    run<T> loaded;
    EACH(i, RUN) loaded.at[i] = first[i * a.column];
    return loaded;
}

/* A run of `a` in 8 bits, in the order of the weight's quads. The whole warp makes them together, with the
 * runs of a block in neighbouring threads. */
template <int BITS> struct rounded_run {
    u32 quads[2] = {};
    f32 scale;

    template <class T> explicit rounded_run(const run<T> &stored) {
        i32 peak = 0;
        EACH(i, RUN) peak = max(peak, wk_magnitude_bits(widen(stored.at[i])));
        EACH(level, 2) peak = max(peak, __shfl_xor_sync(WHOLE_WARP, peak, 1 << level));
        wk_rounding rounding = wk_rounding_for(peak);
        scale = rounding.scale;
        EACH(i, RUN) {
            f32 value = widen(stored.at[coded_block<BITS>::source(i / 4, i % 4)]);
            quads[i / 4] = __byte_perm(quads[i / 4], wk_rounded_code(value, rounding), 0x4321);
        }
    }
};

template <class T> inline void deliver(const wk_cuda_rounded_arguments &job, i64 row, i64 column, f32 sum) {
    if (row >= job.m || column >= job.weight.rows) return;
    if (job.bias.start) sum += widen(element<const T>(job.bias, row, column));
    element<T>(job.out, row, column) = narrow<T>(convert<T>(sum));
}
