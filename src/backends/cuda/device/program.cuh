/* What a generated kernel's statements call. Its text defines `place`, WALK, CHUNKS, WIDTH, THREADS and
 * TEAM first, as gpu/plan.h describes them. */
#pragma once

#include "base/philox.h"

#if TEAM > 1
#define IN_TEAMS __cluster_dims__(TEAM, 1, 1)
#else
#define IN_TEAMS
#endif

/* How many neighbouring rows a thread has, and how many neighbouring columns a chunk spans. */
constexpr int ROWS = WALK == WK_WALK_ACROSS ? WIDTH : 1, SPAN = WIDTH / ROWS;

constexpr bool IN_LINES = WALK == WK_WALK_TILES || WALK == WK_WALK_STRIPS;
constexpr int HEIGHT = WALK == WK_WALK_TILES ? WK_GPU_TILE : CHUNKS; /* how many of them a group has */

/* The elements or rows that a thread is working on. A chunk that is not live is chunk 0 of the domain:
 * it is loaded and computed like any other, which saves branches, but never stored or reduced. */
template <int COUNT, int SIZE> struct share {
    static constexpr int size = COUNT * SIZE;
    place first[COUNT];
    bool live[COUNT];
    place start, columns[COUNT]; /* of elements: their row's first, and how far each chunk is from that */
};
using share_of_elements = share<CHUNKS, WIDTH>;
using share_of_rows = share<1, ROWS>;

/* A thread's way along its row. */
struct walk {
    share_of_rows rows;
    place start, length, stride; /* the row's first element, its columns, and the distance between them */
    int lane, lanes;

    explicit walk(const wk_gpu_domain &domain) {
        lane = WALK == WK_WALK_ACROSS ? threadIdx.y : threadIdx.x;
        lanes = WALK == WK_WALK_FLAT ? THREADS : WALK == WK_WALK_ACROSS ? blockDim.y : blockDim.x;
        stride = WALK == WK_WALK_ACROSS ? place(domain.inner.value) : 1;
        if constexpr (WALK == WK_WALK_FLAT) {
            start = place(blockIdx.x) * pace();
            length = place(domain.columns) - start;
        } else if constexpr (IN_LINES) {
            begin_tile(domain);
        } else if constexpr (TEAM > 1) {
            lane += blockIdx.x % TEAM * lanes;
            lanes *= TEAM;
            begin_row(domain, blockIdx.x / TEAM);
        } else if constexpr (WALK == WK_WALK_ALONG) {
            begin_row(domain, place(blockIdx.x) * blockDim.y + threadIdx.y);
        } else {
            begin_row(domain, (place(blockIdx.x) * blockDim.x + threadIdx.x) * ROWS);
        }
    }

    void begin_row(const wk_gpu_domain &domain, place row) {
        bool exists = row < place(domain.rows);
        if (!exists) row = 0;
        rows = {{row}, {exists && lane == 0}};
        place block = WALK == WK_WALK_ACROSS ? divide(row, domain.inner) : row,
              outer = divide(block, domain.blocks);
        place column = (block - outer * place(domain.blocks.value)) * place(domain.block);
        start = (outer * place(domain.columns) + column) * stride + (row - block * stride);
        length = exists ? lesser(place(domain.block), place(domain.columns) - column) : 0;
    }

    /* The thread goes down the tile. In a square one, its warp covers a few chunks of each of a few lines. */
    void begin_tile(const wk_gpu_domain &domain) {
        constexpr int BREADTH = THREADS * CHUNKS / HEIGHT; /* in chunks, as is the warp's */
        constexpr int IN_SQUARE = WIDTH == 1 ? 16 : 4, OF_WARP = WALK == WK_WALK_TILES ? IN_SQUARE : WARP;
        constexpr int WARPS_ACROSS = BREADTH / OF_WARP;
        int warp = threadIdx.x / WARP, in_warp = threadIdx.x % WARP;
        place above = divide(place(blockIdx.x), domain.blocks),
              before = blockIdx.x - above * place(domain.blocks.value);
        place line = above * HEIGHT + warp / WARPS_ACROSS * (WARP / OF_WARP) + in_warp / OF_WARP;
        place column = (before * BREADTH + warp % WARPS_ACROSS * OF_WARP + in_warp % OF_WARP) * WIDTH;
        stride = place(domain.columns);
        length = column < stride ? larger<place>(place(domain.rows) - line, 0) : 0;
        start = length ? line * stride + column : 0;
    }

    /* The columns that all lanes cover in one round. */
    place pace() const { return lanes * CHUNKS * SPAN; }

    share_of_elements elements_from(place done) const {
        share_of_elements elements;
        elements.start = start;
        EACH(c, CHUNKS) {
            place column = IN_LINES ? c * (HEIGHT / CHUNKS) : done + (c * lanes + lane) * SPAN;
            elements.live[c] = column < length;
            elements.columns[c] = elements.live[c] ? column : 0;
            elements.first[c] = elements.live[c] ? start + column * stride : 0;
        }
        return elements;
    }
};

template <int RANK> struct operand {
    wk_gpu_operand outermost;
    wk_gpu_dim dims[RANK - 1];
};
template <> struct operand<1> { wk_gpu_operand outermost; };

template <int ACCESS, int RANK> inline place locate(const operand<RANK> &layout, place index) {
    auto innermost = [](i64 stride) {
        return ACCESS == WK_ACCESS_APART ? place(stride) : ACCESS == WK_ACCESS_PACKED;
    };
    if constexpr (RANK == 1) {
        return index * innermost(layout.outermost.stride);
    } else {
        place at = 0;
        EACH(back, RANK - 1) {
            const wk_gpu_dim &dim = layout.dims[RANK - 2 - back];
            place above = divide(index, dim.size);
            at +=
                (index - above * place(dim.size.value)) * (back ? place(dim.stride) : innermost(dim.stride));
            index = above;
        }
        return at + index * place(layout.outermost.stride);
    }
}

/* A chunk as it lies in memory. As whole words it moves in the fewest accesses. */
template <class T, int SIZE> struct chunk {
    static constexpr int bytes = sizeof(T) * SIZE;
    using word = either<bytes % 4 == 0, u32, T>;
    struct alignas(bytes < 16 ? bytes : 16) words {
        word at[bytes / sizeof(word)];
    };
    T at[SIZE];
};

template <class T, int ACCESS, int RANK, int COUNT, int SIZE>
inline void load(computed<T> *values, const operand<RANK> &from, const share<COUNT, SIZE> &mine) {
    using words = typename chunk<T, SIZE>::words;
    const T *memory = static_cast<const T *>(from.outermost.start);
    EACH(c, COUNT) {
        chunk<T, SIZE> stored;
        if constexpr (ACCESS == WK_ACCESS_PACKED)
            stored = reinterpret<chunk<T, SIZE>>(
                *reinterpret_cast<const words *>(memory + locate<ACCESS>(from, mine.first[c])));
        else if constexpr (ACCESS == WK_ACCESS_IN_ROW)
            stored.at[0] = memory[locate<WK_ACCESS_PACKED>(from, mine.start) + mine.columns[c]];
        else
            EACH(k, SIZE)
                stored.at[k] =
                    memory[locate<ACCESS>(from, mine.first[c] + (ACCESS == WK_ACCESS_APART ? k : 0))];
        EACH(k, SIZE) values[c * SIZE + k] = widen(stored.at[k]);
    }
}

template <class T, int ACCESS, int RANK, int COUNT, int SIZE>
inline void store(const computed<T> *values, const operand<RANK> &to, const share<COUNT, SIZE> &mine) {
    using words = typename chunk<T, SIZE>::words;
    T *memory = static_cast<T *>(to.outermost.start);
    EACH(c, COUNT) {
        if (!mine.live[c]) continue;
        chunk<T, SIZE> stored;
        EACH(k, SIZE) stored.at[k] = narrow<T>(values[c * SIZE + k]);
        if constexpr (ACCESS == WK_ACCESS_PACKED)
            *reinterpret_cast<words *>(memory + locate<ACCESS>(to, mine.first[c])) =
                reinterpret<words>(stored);
        else if constexpr (ACCESS == WK_ACCESS_IN_ROW)
            memory[locate<WK_ACCESS_PACKED>(to, mine.start) + mine.columns[c]] = stored.at[0];
        else
            EACH(k, SIZE) memory[locate<WK_ACCESS_APART>(to, mine.first[c] + k)] = stored.at[k];
    }
}

template <int ACCESS, class T, int RANK, int COUNT, int SIZE>
inline void find_places(T *values, const operand<RANK> &of, const share<COUNT, SIZE> &mine) {
    EACH(c, COUNT)
        EACH(k, SIZE) {
            place at = locate<ACCESS>(of, mine.first[c] + (ACCESS == WK_ACCESS_APART ? k : 0));
            values[c * SIZE + k] = T(of.outermost.offset + at) + (ACCESS == WK_ACCESS_PACKED ? k : 0);
        }
}

template <class T> inline T constant(u64 bits) { return reinterpret<T>(bits_of<T>(bits)); }

struct draw {
    u64 seed, position;
};

template <class T> inline T fraction_of(bits_of<T> word) {
    return T(either<sizeof(T) == 8, i64, i32>(word | 1)) * T(1.0 / (1ULL << (bit_count<T> - 1)));
}

/* What a draw makes of two neighbouring words. */
template <class T> inline void draw_pair(T (&pair)[2], const bits_of<T> (&words)[2]) {
    if constexpr (is_float<T>) {
        T u = fraction_of<T>(words[0]), half_turns = fraction_of<T>(words[1]) * T(0.5);
        if constexpr (is_same<T, f32>) sincospif(half_turns, &pair[0], &pair[1]);
        else sincospi(half_turns, &pair[0], &pair[1]);
        T radius = copysign(sqrt(-2 * log(fabs(u))), u);
        EACH(i, 2) pair[i] *= radius;
    } else {
        EACH(i, 2) pair[i] = words[i];
    }
}

template <class T, int COUNT, int SIZE>
inline void take_draws(T *values, const draw &from, const share<COUNT, SIZE> &mine) {
    constexpr int per_block = WK_PHILOX_WORDS * sizeof(u32) / sizeof(T);
    u32 block[WK_PHILOX_WORDS];
    T pair[2];
    EACH(k, COUNT * SIZE) {
        /* A chunk starts at a multiple of its size, which is a power of two. */
        u64 number = u64(mine.first[k / SIZE]) / SIZE * SIZE + k % SIZE;
        if (k % SIZE % per_block == 0) wk_philox(from.seed, from.position + number / per_block, block);
        bits_of<T> words[2];
        EACH(i, 2) {
            if constexpr (sizeof(T) == 8) words[i] = u64(block[2 * i + 1]) << 32 | block[2 * i];
            else words[i] = number % per_block >= 2 ? block[2 + i] : block[i];
        }
        if (k % SIZE % 2 == 0) draw_pair(pair, words);
        values[k] = number % 2 ? pair[1] : pair[0];
    }
}

template <int OP, int COUNT, class T> inline T fold_as_tree(const T *values) {
    if constexpr (COUNT == 1) return values[0];
    else
        return combine<OP>(fold_as_tree<OP, COUNT / 2>(values),
                           fold_as_tree<OP, COUNT - COUNT / 2>(values + COUNT / 2));
}

template <int OP, class T, class Source>
inline void accumulate(T *totals, const Source *values, const share_of_elements &mine) {
    EACH(row, ROWS) {
        T of_chunk[CHUNKS];
        EACH(c, CHUNKS) {
            T terms[SPAN];
            EACH(k, SPAN) terms[k] = values[c * WIDTH + row + k];
            of_chunk[c] = mine.live[c] ? fold_as_tree<OP, SPAN>(terms) : identity<OP, T>();
        }
        totals[row] = combine<OP>(totals[row], fold_as_tree<OP, CHUNKS>(of_chunk));
    }
}

/* One place for all of a kernel's reductions. */
inline void *shared_totals() {
    __shared__ u64 totals[ROWS * THREADS];
    return totals;
}

/* Gives the total of a group's lanes to the first of them and, when walking along, to the others too. */
template <int OP, class T> inline void combine_in_group(T *totals, const walk &way) {
    /* Lanes are the threads whose numbers differ only in the bits from `apart` up to `end`. */
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    int apart = WALK == WK_WALK_ACROSS ? blockDim.x : 1, end = apart * way.lanes / TEAM;
    EACH(level, 5) {
        if (1 << level < apart || 1 << level >= end) continue;
        EACH(row, ROWS)
            totals[row] = combine<OP>(totals[row], __shfl_xor_sync(WHOLE_WARP, totals[row], 1 << level));
    }
    apart = larger(apart, WARP);
    if (end <= apart) return;

    T *shared = static_cast<T *>(shared_totals());
    __syncthreads();
    EACH(row, ROWS) shared[row * THREADS + thread] = totals[row];
    __syncthreads();
    if (WALK == WK_WALK_ACROSS && way.lane > 0) return;
    int first = WALK == WK_WALK_ACROSS ? thread : thread - threadIdx.x;
    EACH(row, ROWS) totals[row] = shared[row * THREADS + first];
    for (int other = first + apart; other < first + end; other += apart)
        EACH(row, ROWS) totals[row] = combine<OP>(totals[row], shared[row * THREADS + other]);
}

inline void await_lanes() {
    if constexpr (TEAM > 1) await_cluster();
    else __syncthreads();
}

template <int OP, class T> inline void combine_lanes(T *totals, const walk &way) {
    combine_in_group<OP>(totals, way);
    if constexpr (TEAM > 1) {
        __shared__ T of_group;
        if (threadIdx.x == 0) of_group = *totals;
        await_cluster();
        T total = *in_block_of_cluster(&of_group, threadIdx.x % TEAM);
        for (int apart = 1; apart < TEAM; apart *= 2)
            total = combine<OP>(total, __shfl_xor_sync(WHOLE_WARP, total, apart));
        *totals = total;
        await_cluster(); /* no group goes on, or ends, while another reads its memory */
    }
}
