/* base/philox.h on vectors. Each lane works on one block, with a word in its low half. */
#pragma once

#include <string.h>

#include "backends/cpu/simd/block.h"
#include "base/philox.h"
#include "kernel/program.h"

typedef WK_VECTOR(uint64_t) pairs;

WK_INLINE pairs low_half_times(pairs words, uint32_t factor) {
#if defined(__AVX512F__)
    return (pairs)_mm512_mul_epu32((__m512i)words, _mm512_set1_epi64(factor));
#elif defined(__AVX2__)
    return (pairs)_mm256_mul_epu32((__m256i)words, _mm256_set1_epi64x(factor));
#elif defined(__x86_64__)
    return (pairs)_mm_mul_epu32((__m128i)words, _mm_set1_epi64x(factor));
#else
    return (pairs)vmull_n_u32(vmovn_u64((uint64x2_t)words), factor);
#endif
}

/* Enough independent vectors to hide the multiplier's latency. */
enum { PHILOX_VECTORS = WK_VECTOR_REGISTERS / 8, PHILOX_BLOCKS = PHILOX_VECTORS * WK_LANES(uint64_t) };

/* For each round, in every lane. */
typedef struct {
    pairs of[WK_PHILOX_ROUNDS][2];
} philox_keys;

#define EACH_PHILOX_VECTOR(v) UNROLLED for (int64_t v = 0; v < PHILOX_VECTORS; v++) /* NOLINT: declares v */
#define LOW_WORDS(i, unused) ((i) / 2 * 2 + (i) % 2 * WK_LANES(uint32_t))
#define ZIPPED(i, from) ((from) + (i) / 2 + (i) % 2 * WK_LANES(uint64_t))

WK_INLINE pairs joined(pairs low, pairs high) {
    typedef WK_VECTOR(uint32_t) words;
    return (pairs)__builtin_shufflevector((words)low, (words)high, WK_LANES_OF_32(LOW_WORDS, 0, 0));
}

WK_INLINE void philox_blocks(const philox_keys *keys, uint64_t counter, uint32_t *out) {
    pairs a[PHILOX_VECTORS], b[PHILOX_VECTORS], c[PHILOX_VECTORS] = {0}, d[PHILOX_VECTORS] = {0};
    EACH_PHILOX_VECTOR(v) {
        a[v] = (pairs){WK_LANES_OF_64(LANE_NUMBER, 0, 0)} + (uint64_t)v * WK_LANES(uint64_t) + counter;
        b[v] = a[v] >> 32;
    }
    UNROLLED for (int round = 0; round < WK_PHILOX_ROUNDS; round++) {
        EACH_PHILOX_VECTOR(v) {
            pairs first = low_half_times(a[v], wk_philox_factors[0]),
                  second = low_half_times(c[v], wk_philox_factors[1]);
            a[v] = second >> 32 ^ (b[v] ^ keys->of[round][0]);
            c[v] = first >> 32 ^ (d[v] ^ keys->of[round][1]);
            b[v] = second;
            d[v] = first;
        }
    }
    EACH_PHILOX_VECTOR(v) {
        pairs front = joined(a[v], b[v]), back = joined(c[v], d[v]);
        ((pairs *)out)[2 * v] = __builtin_shufflevector(front, back, WK_LANES_OF_64(ZIPPED, 0, 0));
        ((pairs *)out)[2 * v + 1] =
            __builtin_shufflevector(front, back, WK_LANES_OF_64(ZIPPED, WK_LANES(uint64_t) / 2, 0));
    }
}

static void draw_u32(void *memory, wk_draw draw, uint64_t first, int64_t count) {
    uint32_t *out = memory;
    philox_keys keys;
    for (uint64_t round = 0; round < WK_PHILOX_ROUNDS; round++) {
        keys.of[round][0] = draw.seed + round * wk_philox_key_steps[0] + (pairs){0};
        keys.of[round][1] = (draw.seed >> 32) + round * wk_philox_key_steps[1] + (pairs){0};
    }
    uint32_t words[PHILOX_BLOCKS * WK_PHILOX_WORDS];
    for (int64_t done = 0, taken; done < count; done += taken) {
        uint64_t at = first + (uint64_t)done;
        int64_t skipped = (int64_t)(at % WK_PHILOX_WORDS);
        taken = wk_lesser(count - done, WK_LENGTH(words) - skipped);
        bool whole = taken == WK_LENGTH(words);
        philox_blocks(&keys, draw.position + at / WK_PHILOX_WORDS, whole ? out + done : words);
        if (!whole) memcpy(out + done, words + skipped, (size_t)taken * sizeof *out);
    }
}

static void draw_u64(void *out, wk_draw draw, uint64_t first, int64_t count) {
    draw_u32(out, draw, 2 * first, 2 * count);
}
