/* Attention's products for any float dtype, sizes and strides. attention.cu says what an engine does. This
 * one reads its operands anew for each product, a part of the depth at a time. */
#pragma once

#include "attention_patch.cuh"
#include "split_products.cuh"

template <class Stored> struct plain_engine {
    using T = Stored;
    using W = computed<T>;
    using tile = lines<const T>;
    using held = tile;
    using weights = patch<W>;
    static constexpr int WIDTH = 0, GROUPS = 1, PANELS = 1, HELD_TILES = 0;
    static constexpr int DEPTH = WK_CUDA_ATTENTION_DEPTH, STEP = chunk<W>::COUNT, PITCH = DEPTH + STEP;

    static W *left(int line) { return reinterpret_cast<chunk<W> *>(shared_memory)[line * (PITCH / STEP)].at; }
    static W *right(int line) { return left(TILE + line); }

    static held hold(int, const tile &rows) { return rows; }
    struct fetcher {
        explicit fetcher(const tile &) {}
        void operator()(int, int, i64) const {}
    };
    static tile fetched(int, const tile &rows) { return rows; }
    static weights weigh(const patch<W> &values) { return values; }
    template <int PENDING, class Sums> static void finish(Sums &) {}

    struct alignas(4 * sizeof(T)) four {
        T at[4];
    };

    static bool comes_in_fours(const tile &from) {
        return from.step == 1 &&
               (reinterpret_cast<u64>(from.start) / sizeof(T) | from.stride | from.size) % 4 == 0;
    }

    /* put(row, column) = the element at that place from (top, first) on, or 0. */
    template <int ROWS, int COLUMNS, class Put>
    static void stage(const tile &from, int top, int first, Put put) {
        if (comes_in_fours(from)) return stage_fours<ROWS, COLUMNS>(from, top, first, put);
#pragma unroll 4
        for (int i = threadIdx.x; i < ROWS * COLUMNS; i += GROUP) {
            int row = i / COLUMNS, column = i % COLUMNS;
            bool exists = top + row < from.count && first + column < from.size;
            put(row, column) = exists ? widen(from(top + row, first + column)) : 0;
        }
    }

    template <int ROWS, int COLUMNS, class Put>
    static void stage_fours(const tile &from, int top, int first, Put put) {
        constexpr int DOWN = GROUP / QUAD, ALONG = 4 * QUAD, STRIPS = COLUMNS / ALONG,
                      ROUNDS = ROWS / DOWN * STRIPS;
        int row = threadIdx.x / QUAD, column = threadIdx.x % QUAD * 4;
        const T *start = from.start + (top + row) * from.stride + first + column;
        four loaded[ROUNDS] = {};
        EACH(i, ROUNDS) {
            int down = i / STRIPS * DOWN, along = i % STRIPS * ALONG;
            if (top + row + down < from.count && first + column + along < from.size)
                loaded[i] = *reinterpret_cast<const four *>(start + down * from.stride + along);
        }
        EACH(i, ROUNDS) {
            EACH(j, 4) put(row + i / STRIPS * DOWN, column + i % STRIPS * ALONG + j) = widen(loaded[i].at[j]);
        }
    }

    static void multiply_one_by_one(patch<W> &sums) {
#pragma unroll 1
        for (int done = 0; done < DEPTH; done += STEP) {
            EACH(i, PATCH) {
                auto a = *reinterpret_cast<const chunk<W> *>(left(first_row() + row_of(i)) + done);
                auto b = *reinterpret_cast<const chunk<W> *>(right(first_column() + column_of(i)) + done);
                EACH(step, STEP) sums[i] = fma(a.at[step], b.at[step], sums[i]);
            }
        }
    }

    static void multiply_in_parts(patch<f32> &sums) {
        static_assert(DEPTH == QUAD * SHARE);
        auto share_of = [](const f32 *line) {
            auto *chunks = reinterpret_cast<const chunk<f32> *>(line + threadIdx.x % QUAD * SHARE);
            return split_share([&](int i) { return chunks[i / STEP].at[i % STEP]; });
        };
        split_share upper = share_of(left(first_row())), lower = share_of(left(first_row() + 8));
        EACH(j, TILE / 8) add_products(&sums[4 * j], upper, lower, share_of(right(8 * j + quad_number())));
    }

    static void multiply_staged(patch<W> &sums) {
        __syncthreads();
        if constexpr (is_same<W, f32> && __CUDA_ARCH__ >= 800) multiply_in_parts(sums);
        else multiply_one_by_one(sums);
        __syncthreads();
    }

    static void start_products(patch<W> &sums, const held &a, const tile &b) {
        sums = {};
        for (int done = 0; done < a.size; done += DEPTH) {
            stage<TILE, DEPTH>(a, 0, done, [](int row, int column) -> W & { return left(row)[column]; });
            stage<TILE, DEPTH>(b, 0, done, [](int row, int column) -> W & { return right(row)[column]; });
            multiply_staged(sums);
        }
    }

    static void start_blend(patch<W> (&sums)[PANELS], const weights &a, const tile &b, int slice) {
        if (slice * TILE >= b.size) return;
        EACH(part, TILE / DEPTH) {
            EACH(i, PATCH * DEPTH / TILE) {
                left(first_row() + row_of(i))[first_column() + column_of(i)] =
                    a[part * PATCH * DEPTH / TILE + i];
            }
            stage<DEPTH, TILE>(b, part * DEPTH, slice * TILE,
                               [](int row, int column) -> W & { return right(column)[row]; });
            multiply_staged(sums[0]);
        }
    }

    static W share_of_dot(const tile &a, const tile &b, int row) {
        W sum = 0;
        for (int column = threadIdx.x % QUAD; column < a.size; column += QUAD)
            sum = fma(widen(a(row, column)), widen(b(row, column)), sum);
        return sum;
    }

    static void store(const lines<T> &to, const patch<W> (&sums)[PANELS], int slice, const W (&factors)[2]) {
        EACH(i, PATCH) {
            int row = first_row() + row_of(i), column = slice * TILE + first_column() + column_of(i);
            if (row < to.count && column < to.size)
                to(row, column) = rounded<T>(sums[0][i] * factors[side_of(i)]);
        }
    }
};
