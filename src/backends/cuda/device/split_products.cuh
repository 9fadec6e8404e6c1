/* Products of f32 on tensor cores, from sm_80 on. Each number is split into two tf32, and three products of
 * those miss only the last two bits or so of an f32's. */
#pragma once

#include "prelude.cuh"

constexpr int SHARE = 8; /* of the depth, that each thread of a quad brings */

/* A thread's share of one row or column. Tensor cores read the leading 19 bits of each part. */
struct split_share {
    u32 high[SHARE], low[SHARE];

    template <class Element> explicit split_share(Element element) {
        EACH(i, SHARE) {
            f32 value = element(i);
            high[i] = (reinterpret<u32>(value) + 0x1000) & 0xFFFFE000;
            low[i] = reinterpret<u32>(value - reinterpret<f32>(high[i]));
        }
    }
};

inline void multiply_tf32(f32 (&sums)[4], const u32 *upper, const u32 *lower, const u32 *column) {
    EACH(i, SHARE / 2) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(upper[2 * i]), "r"(lower[2 * i]), "r"(upper[2 * i + 1]), "r"(lower[2 * i + 1]),
              "r"(column[2 * i]), "r"(column[2 * i + 1]));
    }
}

/* A warp's 16 rows times 8 columns. Quad q brings rows q and q + 8, and column q. Its thread t gets columns
 * 2t and 2t + 1 of those rows. Tensor cores add without rounding to nearest, so they get only short sums. */
inline void add_products(f32 *sums, const split_share &upper, const split_share &lower,
                         const split_share &column) {
    f32 some[4] = {};
    multiply_tf32(some, upper.low, lower.low, column.high);
    multiply_tf32(some, upper.high, lower.high, column.low);
    multiply_tf32(some, upper.high, lower.high, column.high);
    EACH(i, 4) sums[i] += some[i];
}
