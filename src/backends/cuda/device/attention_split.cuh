/* Attention's products on tensor cores, for f32 rows of whole, aligned chunks. attention.cu says what an
 * engine does.
 *
 * A sum's terms may come in any order, and so may an output's columns. This engine picks the orders in which
 * weights stay in their threads and all else moves as whole chunks. */
#pragma once

#include "attention_tiles.cuh"
#include "split_products.cuh"

/* A slice is PANELS tiles wide. */
template <class Stored, int WIDTH, int PANELS_, int GROUPS, int HELD_TILES>
struct split_engine : shared_tiles<Stored, WIDTH, GROUPS, HELD_TILES> {
    using T = Stored;
    using W = f32;
    static constexpr int PANELS = PANELS_, STEP = chunk<f32>::COUNT, DEPTH = QUAD * SHARE;
    static constexpr int PARTS = TILE / DEPTH, PART = PATCH / PARTS; /* of a tile's columns, and a patch's */

    static chunk<f32> chunk_at(shared_tile tile, int row, int number) {
        return *reinterpret_cast<const chunk<f32> *>(tile + place_of(row, number));
    }

    static split_share share_of_row(shared_tile tile, int row, int part) {
        int first = (part * DEPTH + threadIdx.x % QUAD * SHARE) / STEP;
        chunk<f32> chunks[] = {chunk_at(tile, row, first), chunk_at(tile, row, first + 1)};
        return split_share([&](int i) { return chunks[i / STEP].at[i % STEP]; });
    }

    static void start_products(patch<W> &sums, shared_tile a, shared_tile b) {
        sums = {};
#pragma unroll 1
        for (int part = 0; part < WIDTH / DEPTH; part++) {
            split_share upper = share_of_row(a, first_row(), part),
                        lower = share_of_row(a, first_row() + 8, part);
            EACH(j, TILE / 8)
                add_products(&sums[4 * j], upper, lower, share_of_row(b, 8 * j + quad_number(), part));
        }
    }

    static patch<W> weigh(const patch<W> &values) { return values; }

    /* Quad q brings chunk q of each part of b's columns, so a thread gets two neighbouring chunks of it. */
    static void start_blend(patch<W> (&sums)[PANELS], const patch<W> &a, shared_tile b, int slice) {
        if constexpr (WIDTH > PANELS * TILE) b += slice * PANELS * PARTS * PANEL_BYTES;
        EACH(down, PARTS) {
            auto own = [&](int side, int i) { return down * PART + i / 2 * 4 + 2 * side + i % 2; };
            split_share upper([&](int i) { return a[own(0, i)]; }),
                lower([&](int i) { return a[own(1, i)]; });
            EACH(across, PANELS * PARTS) {
                chunk<f32> rows[SHARE];
                EACH(i, SHARE)
                    rows[i] = chunk_at(b, first_column() + column_of(own(0, i)),
                                       across * ROW_CHUNKS + quad_number());
                EACH(j, STEP)
                    add_products(&sums[across / PARTS][across % PARTS * PART + 4 * j], upper, lower,
                                 split_share([&](int i) { return rows[i].at[j]; }));
            }
        }
    }

    template <int PENDING, class Sums> static void finish(Sums &) {}

    static void store(const lines<T> &to, const patch<W> (&sums)[PANELS], int slice, const W (&factors)[2]) {
        EACH(across, PANELS * PARTS) {
            EACH(i, 4) {
                int row = first_row() + row_of(i);
                int column = slice * PANELS * TILE + across * DEPTH + (first_column() + column_of(i)) * STEP;
                chunk<f32> values;
                EACH(j, STEP)
                    values.at[j] =
                        sums[across / PARTS][across % PARTS * PART + 4 * j + i] * factors[side_of(i)];
                if (row < to.count && column < to.size)
                    *reinterpret_cast<chunk<f32> *>(to.start + row * to.stride + column) = values;
            }
        }
    }
};
