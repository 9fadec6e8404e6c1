/* A tile as the 128 threads of a group hold it, in the order that tensor cores give and take. */
#pragma once

#include "attention_scores.cuh"

extern __shared__ __align__(1024) char shared_memory[];

constexpr int PATCH = TILE * TILE / GROUP, QUAD = 4;

inline int quad_number() { return threadIdx.x % WARP / QUAD; }

/* A thread has two rows, 8 apart. Of every 8 columns it has two neighbours, and its quad has the others. */
inline int first_row() { return threadIdx.x % GROUP / WARP * 16 + quad_number(); }
inline int first_column() { return threadIdx.x % QUAD * 2; }
constexpr int side_of(int i) { return i / 2 % 2; }
constexpr int row_of(int i) { return 8 * side_of(i); }
constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

template <class W> struct patch {
    W at[PATCH];
    W &operator[](int i) { return at[i]; }
    const W &operator[](int i) const { return at[i]; }
};

/* The same for all threads of a warp, as the compiler then knows. */
inline int group_number() { return __shfl_sync(WHOLE_WARP, int(threadIdx.x / GROUP), 0); }

template <class W> inline W quad_sum(W value) {
    EACH(level, 2) value += __shfl_xor_sync(WHOLE_WARP, value, 1 << level);
    return value;
}

template <class W> inline W quad_peak(W value) {
    EACH(level, 2) value = fmax(value, __shfl_xor_sync(WHOLE_WARP, value, 1 << level));
    return value;
}

inline u32 shared_address(const void *at) { return u32(__cvta_generic_to_shared(at)); }

/* Starts to copy a chunk to shared memory, or zeros if it does not exist. */
inline void fetch_chunk(void *to, const void *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred absent; setp.eq.b32 absent, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, "
                 "absent; }" ::"r"(shared_address(to)),
                 "l"(from), "r"(int(exists))
                 : "memory");
#else
    *static_cast<chunk<u32> *>(to) = exists ? *static_cast<const chunk<u32> *>(from) : chunk<u32>{};
#endif
}

inline void await_own_fetches() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* A barrier, after which all that the block has fetched is there. */
inline void await_fetches() {
    await_own_fetches();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    __syncthreads();
}
