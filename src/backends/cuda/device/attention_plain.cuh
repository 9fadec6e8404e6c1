/* Attention's products without tensor cores: any float dtype, sizes and strides. attention.cu says what an
 * engine does. This one reads its operands anew for each product, a part of the depth at a time. */
#pragma once

#include "attention_patch.cuh"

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
        constexpr int AT_ONCE = GROUP / (COLUMNS / 4), ROUNDS = ROWS / AT_ONCE;
        int row = threadIdx.x / (COLUMNS / 4), column = threadIdx.x % (COLUMNS / 4) * 4;
        int rows = from.count - top - row, columns = from.size - first - column;
        const T *start = &from(top + row, first + column);
        four loaded[ROUNDS] = {};
        if (comes_in_fours(from)) {
            EACH(i, ROUNDS)
                if (i * AT_ONCE < rows && columns > 0)
                    loaded[i] = *reinterpret_cast<const four *>(start + i * AT_ONCE * from.stride);
        } else {
            EACH(i, ROUNDS)
                EACH(j, 4)
                    if (i * AT_ONCE < rows && j < columns)
                        loaded[i].at[j] = start[i * AT_ONCE * from.stride + j * from.step];
        }
        EACH(i, ROUNDS)
            EACH(j, 4) put(row + i * AT_ONCE, column + j) = widen(loaded[i].at[j]);
    }

    static void multiply_staged(patch<W> &sums) {
        __syncthreads();
#pragma unroll 1
        for (int done = 0; done < DEPTH; done += STEP) {
            EACH(i, PATCH) {
                auto a = *reinterpret_cast<const chunk<W> *>(left(first_row() + row_of(i)) + done);
                auto b = *reinterpret_cast<const chunk<W> *>(right(first_column() + column_of(i)) + done);
                EACH(step, STEP) sums[i] = fma(a.at[step], b.at[step], sums[i]);
            }
        }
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
