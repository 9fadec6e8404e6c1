/* Tiles of rows of whole, aligned chunks, fetched into shared memory while the one before is in use.
 *
 * A tile lies there as panels that are 128 bytes wide. Chunk c of a panel's row r is at place c ^ r % 8,
 * which spreads any 8 rows over all banks, and is the order that wgmma calls a 128-byte swizzle. */
#pragma once

#include "attention_patch.cuh"

constexpr int ROW_BYTES = 128, ROW_CHUNKS = ROW_BYTES / CHUNK, PANEL_BYTES = TILE * ROW_BYTES;

using shared_tile = const char *;

inline int place_of(int row, int chunk) {
    return chunk / ROW_CHUNKS * PANEL_BYTES + row * ROW_BYTES + (chunk ^ row) % ROW_CHUNKS * CHUNK;
}

/* The part of an engine that brings in its operands. Rows are padded to WIDTH, and an int counts the bytes
 * from row to row. Each group holds HELD_TILES. */
template <class T, int WIDTH_, int GROUPS_, int HELD_TILES_> struct shared_tiles {
    using W = computed<T>;
    static constexpr int WIDTH = WIDTH_, GROUPS = GROUPS_, HELD_TILES = HELD_TILES_;
    static constexpr int PER_CHUNK = chunk<T>::COUNT, PANEL_COLUMNS = ROW_BYTES / sizeof(T),
                         TILE_PANELS = WIDTH / PANEL_COLUMNS;

    static char *slot(int number) { return shared_memory + number * (TILE_PANELS * PANEL_BYTES); }

    /* A thread's share of copying tiles of some rows, with THREADS - 1 others. */
    template <int THREADS> struct copier {
        static constexpr int AT_ONCE = THREADS / ROW_CHUNKS;
        const char *from;
        int stride, place, rows, columns; /* the first two count bytes */

        explicit copier(const lines<const T> &all) : stride(int(all.stride) * sizeof(T)) {
            int row = threadIdx.x % THREADS / ROW_CHUNKS, chunk = threadIdx.x % ROW_CHUNKS;
            from = reinterpret_cast<const char *>(all.start + row * all.stride + chunk * PER_CHUNK);
            place = place_of(row, chunk);
            columns = all.size - chunk * PER_CHUNK;
            rows = columns > 0 ? all.count - row : 0;
            asm("" : "+l"(from), "+r"(place), "+r"(rows)); /* or they are worked out again for each tile */
        }

        /* The tile from row `top` on, `skipped` elements further. */
        void operator()(int number, int top, i64 skipped) const {
            const char *first = from + skipped * sizeof(T) + i64(top) * stride;
            EACH(i, TILE / AT_ONCE) {
                EACH(panel, TILE_PANELS) {
                    fetch_chunk(slot(number) + place + panel * PANEL_BYTES + i * AT_ONCE * ROW_BYTES,
                                first + i64(stride) * (i * AT_ONCE) + panel * ROW_BYTES,
                                top + i * AT_ONCE < rows && (panel == 0 || panel * PANEL_COLUMNS < columns));
                }
            }
        }
    };
    using fetcher = copier<GROUPS * GROUP>;

    static shared_tile hold(int which, const lines<const T> &rows) {
        int number = 2 * WK_CUDA_ATTENTION_STAGES + (GROUPS > 1 ? group_number() : 0) * HELD_TILES + which;
        copier<GROUP>{rows}(number, 0, 0);
        return slot(number);
    }

    static shared_tile fetched(int number, const lines<const T> &) { return slot(number); }

    static W share_of_dot(const lines<const T> &a, const lines<const T> &b, int row) {
        W sum = 0;
        EACH(i, WIDTH / PER_CHUNK / QUAD) {
            int column = (i * QUAD + threadIdx.x % QUAD) * PER_CHUNK;
            chunk<T> x = {}, y = {};
            if (column < a.size) {
                x = *reinterpret_cast<const chunk<T> *>(a.start + row * a.stride + column);
                y = *reinterpret_cast<const chunk<T> *>(b.start + row * b.stride + column);
            }
            EACH(j, PER_CHUNK) sum = fma(widen(x.at[j]), widen(y.at[j]), sum);
        }
        return sum;
    }
};
