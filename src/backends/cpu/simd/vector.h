/* The little that the loops need to know of the instruction set that they are being compiled for. */
#pragma once

#include "backends/cpu/isa.h"

#if defined(__AVX512F__)
#define WK_VECTOR_BYTES 64
#define WK_VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#define WK_VECTOR_BYTES 32
#define WK_VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define WK_VECTOR_BYTES 16
#define WK_VECTOR_REGISTERS 32
#else
#define WK_VECTOR_BYTES 16
#define WK_VECTOR_REGISTERS 16
#endif

#if defined(__FMA__) || defined(__aarch64__)
#define WK_HAS_FMA 1
#else
#define WK_HAS_FMA 0
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* The widest vector of `element`s. It may lie at any address, in memory of any type. */
#define WK_VECTOR(element) element __attribute__((vector_size(WK_VECTOR_BYTES), aligned(1), may_alias))
#define WK_LANES(element) ((int)(WK_VECTOR_BYTES / sizeof(element)))
