/* Attention's products on tensor cores, for f16 and bf16 rows of whole, aligned chunks. attention.cu says
 * what an engine does. Hopper multiplies with wgmma, and other GPUs from sm_80 on with mma. */
#pragma once

#include "attention_tiles.cuh"

constexpr int STEP = 16, PANEL_STEPS = TILE / STEP; /* an instruction takes one step of depth */

/* A warp's 16 rows at one step. */
struct fragment {
    u32 at[4];
};

template <class T> inline u32 pair_of(f32 low, f32 high) {
    u32 pair;
    if constexpr (is_same<T, f16>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

#define FOUR(constraint, array, i)                                                                           \
    constraint(array[i]), constraint(array[i + 1]), constraint(array[i + 2]), constraint(array[i + 3])
/* The statement that `INSTRUCTION` makes of the name of T. */
#define IN_DTYPE(INSTRUCTION)                                                                                \
    if constexpr (is_same<T, f16>) INSTRUCTION("f16");                                                       \
    else INSTRUCTION("bf16")

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

inline u64 descriptor_of(const char *panel, int offset) {
    constexpr u64 EIGHT_ROWS = 8 * ROW_BYTES / CHUNK, SWIZZLED = 1;
    return SWIZZLED << 62 | EIGHT_ROWS << 32 |
           u32(EIGHT_ROWS << 16) + shared_address(panel) / CHUNK + offset / CHUNK;
}

#define WGMMA(type, adds, operands)                                                                          \
    "{ .reg .pred adds; setp.ne.b32 adds, " adds ", 0;"                                                      \
    "wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type                                              \
    "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, "  \
    "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, " operands "; }"
#define SUMS                                                                                                 \
    FOUR("+f", sums, 0), FOUR("+f", sums, 4), FOUR("+f", sums, 8), FOUR("+f", sums, 12),                     \
        FOUR("+f", sums, 16), FOUR("+f", sums, 20), FOUR("+f", sums, 24), FOUR("+f", sums, 28)

/* Where a step starts: along a tile's rows, or DOWN a panel's columns. */
template <bool DOWN> constexpr int offset_of(int step) {
    return DOWN ? step * STEP * ROW_BYTES : step / PANEL_STEPS * PANEL_BYTES + step % PANEL_STEPS * STEP * 2;
}

template <class T, bool DOWN>
inline void multiply_step(patch<f32> &sums, const fragment &a, const char *b, int step, bool adds) {
#define FROM_REGISTERS(type)                                                                                 \
    asm volatile(WGMMA(type, "%37", "{%32, %33, %34, %35}, %36, adds, 1, 1, %38")                            \
                 : SUMS                                                                                      \
                 : FOUR("r", a.at, 0), "l"(descriptor_of(b, offset_of<DOWN>(step))), "r"(int(adds)),         \
                   "n"(int(DOWN)))
    IN_DTYPE(FROM_REGISTERS);
}

template <class T>
inline void multiply_step(patch<f32> &sums, const char *a, const char *b, int step, bool adds) {
    int offset = offset_of<false>(step);
#define FROM_MEMORY(type)                                                                                    \
    asm volatile(WGMMA(type, "%34", "%32, %33, adds, 1, 1, 0, 0")                                            \
                 : SUMS                                                                                      \
                 : "l"(descriptor_of(a, offset)), "l"(descriptor_of(b, offset)), "r"(int(adds)))
    IN_DTYPE(FROM_MEMORY);
}

/* Keeps the compiler from moving a use of the sums across this point. */
inline void pin(patch<f32> &sums) { asm volatile("" : SUMS::"memory"); }
inline void open_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void close_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> inline void await_batches() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

#else

/* Four matrices of 8 by 8, of which each thread names one row. */
template <bool TRANSPOSED> inline fragment load_matrices(const char *row) {
    fragment loaded;
#define LDMATRIX(how)                                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"                   \
                 : FOUR("=r", loaded.at, 0)                                                                  \
                 : "r"(shared_address(row))                                                                  \
                 : "memory")
    if constexpr (TRANSPOSED) LDMATRIX(".trans");
    else LDMATRIX("");
    return loaded;
}

template <class T, bool DOWN>
inline void multiply_step(patch<f32> &sums, const fragment &a, const char *b, int step, bool adds) {
    int lane = threadIdx.x % WARP;
    if (!adds) sums = {};
    EACH(j, PANEL_STEPS) {
        fragment both = load_matrices<DOWN>(
            b + (DOWN ? place_of(STEP * step + lane % 16, 2 * j + lane / 16)
                      : place_of(STEP * j + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2)));
#define MMA(type)                                                                                            \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32"                                        \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                    \
        : FOUR("+f", sums, 8 * j + 4 * half)                                                                 \
        : FOUR("r", a.at, 0), "r"(both.at[2 * half]), "r"(both.at[2 * half + 1]))
        EACH(half, 2) {
            IN_DTYPE(MMA);
        }
    }
}

template <class T>
inline void multiply_step(patch<f32> &sums, const char *a, const char *b, int step, bool adds) {
    int lane = threadIdx.x % WARP, row = threadIdx.x % GROUP / WARP * 16 + lane % 16;
    multiply_step<T, false>(sums, load_matrices<false>(a + place_of(row, 2 * step + lane / 16)), b, step,
                            adds);
}

inline void pin(patch<f32> &) {}
inline void open_batch() {}
inline void close_batch() {}
template <int PENDING> inline void await_batches() {}

#endif

/* A slice is PANELS wide. */
template <class Stored, int WIDTH, int PANELS_, int GROUPS, int HELD_TILES>
struct tensor_engine : shared_tiles<Stored, WIDTH, GROUPS, HELD_TILES> {
    using T = Stored;
    using W = f32;
    static constexpr int PANELS = PANELS_, STEPS = WIDTH / STEP;

    struct weights {
        fragment at[PANEL_STEPS];
    };

    static weights weigh(const patch<W> &values) {
        weights pairs;
        EACH(i, PATCH / 2) pairs.at[i / 4].at[i % 4] = pair_of<T>(values[2 * i], values[2 * i + 1]);
        return pairs;
    }

    static void start_products(patch<W> &sums, shared_tile a, shared_tile b) {
        open_batch();
        EACH(step, STEPS) multiply_step<T>(sums, a, b, step, step > 0);
        close_batch();
    }

    static void start_blend(patch<W> (&sums)[PANELS], weights a, shared_tile b, int slice) {
        if constexpr (WIDTH > PANELS * TILE) b += slice * PANELS * PANEL_BYTES;
        EACH(panel, PANELS) pin(sums[panel]);
        EACH(step, PANEL_STEPS) asm volatile("" : FOUR("+r", a.at[step].at, 0));
        open_batch();
        EACH(step, PANEL_STEPS) {
            EACH(panel, PANELS)
                multiply_step<T, true>(sums[panel], a.at[step], b + panel * PANEL_BYTES, step, true);
        }
        close_batch();
    }

    template <int PENDING> static void finish(patch<W> &sums) {
        await_batches<PENDING>();
        pin(sums);
    }
    template <int PENDING> static void finish(patch<W> (&sums)[PANELS]) {
        await_batches<PENDING>();
        EACH(panel, PANELS) pin(sums[panel]);
    }

    /* Neighbours trade pairs, so that a quad writes whole sectors of 32 bytes. */
    static void store(const lines<T> &to, const patch<W> (&sums)[PANELS], int slice, const W (&factors)[2]) {
        bool odd = threadIdx.x % 2;
        int first = slice * PANELS * TILE + first_column() + (odd ? 6 : 0);
        EACH(side, 2) {
            int row = first_row() + 8 * side, columns = row < to.count ? to.size - first : 0;
            T *start = to.start + row * to.stride + first;
            EACH(step, PANELS * PANEL_STEPS) {
                const W *values = sums[step / PANEL_STEPS].at + step % PANEL_STEPS * 8 + 2 * side;
                u32 near = pair_of<T>(values[0] * factors[side], values[1] * factors[side]);
                u32 far = pair_of<T>(values[4] * factors[side], values[5] * factors[side]);
                u32 traded = __shfl_xor_sync(WHOLE_WARP, odd ? near : far, 1);
                uint2 four = odd ? uint2{traded, far} : uint2{near, traded};
                if (step * STEP < columns) *reinterpret_cast<uint2 *>(start + step * STEP) = four;
            }
        }
    }
};
