/* The few instructions that CUDA C++ reaches only through the toolkit's headers, or on newer GPUs. */
#pragma once

#define __builtin_fabs fabs /* for half.h: NVRTC lacks that name */
#include "backends/gpu/arguments.h"
#include "base/half.h"

/* A kernel may be started before the one ahead of it has ended, so each calls this before it touches memory.
 * A small one, which leaves room, lets the next start meanwhile. */
inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    constexpr unsigned FEW_BLOCKS = 512;
    if (gridDim.x <= FEW_BLOCKS) asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* These two are for sm_90 and later. */
inline void await_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

template <class T> inline T *in_block_of_cluster(T *shared, unsigned block) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
    return shared;
}

inline float widen_f16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

inline uint16_t narrow_to_f16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

inline float round_to_bf16(float value) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair; /* with zero as the lower half, a pair of bf16 is the upper one as an f32 */
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(value), "f"(0.0F));
    return __uint_as_float(pair);
#else
    return wk_f32_of_bf16(wk_bf16_of_f32(value));
#endif
}

#if __CUDA_ARCH__ >= 800
inline float larger(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

inline float lesser(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

/* The instructions shift everything out by themselves. */
inline uint32_t shift_right(uint32_t a, uint32_t b) { return __funnelshift_rc(a, 0, b); }
inline uint32_t shift_left(uint32_t a, uint32_t b) { return __funnelshift_lc(0, a, b); }

constexpr int WARP = WK_GPU_WARP;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFF;

inline int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(WHOLE_WARP, value);
#else
    for (int distance = 1; distance < WARP; distance *= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
#endif
}
