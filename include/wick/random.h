/** @file
 * Random numbers, from Philox4x32-10.
 *
 * Each thread has one stream for all devices, and a draw takes its place in it at the call. Uniform, int,
 * Bernoulli and permutation draws are the same bits on every device and thread count; normal draws
 * agree to rounding. Threads that set no seed get different streams.
 *
 * A bound or parameter out of range is WK_ERR_ARGUMENT, and a dtype of the wrong kind WK_ERR_DTYPE.
 * Arguments are borrowed, results are owned as scope.h says, and calls fail as error.h says. */
#ifndef WICK_RANDOM_H
#define WICK_RANDOM_H

#include "error.h"

WK_BEGIN_API

/** A place in a stream. */
typedef struct {
    uint64_t seed;     /**< Which stream. */
    uint64_t position; /**< How much of it has been drawn. */
} wk_random_state;

/** Starts this thread's stream afresh. */
WK_API void wk_seed(uint64_t seed);

/** Where this thread's stream is. */
WK_API wk_random_state wk_random_save(void);

/** Takes this thread's stream back to a saved place. */
WK_API void wk_random_restore(wk_random_state state);

/** Floats spread evenly over [low, high). The bounds are finite, with a number of `dtype` between them. */
WK_API wk_tensor *wk_random_uniform(wk_dims shape, double low, double high, wk_dtype dtype,
                                    wk_device *device);

/** Normally distributed floats. They reach 6.5 deviations from the mean, and 9.3 in f64. */
WK_API wk_tensor *wk_random_normal(wk_dims shape, double mean, double std, wk_dtype dtype, wk_device *device);

/** Ones with probability `p`, else zeros, in any dtype. */
WK_API wk_tensor *wk_random_bernoulli(wk_dims shape, double p, wk_dtype dtype, wk_device *device);

/** Whole numbers spread evenly over [low, high), which must fit `dtype`. */
WK_API wk_tensor *wk_random_int(wk_dims shape, int64_t low, int64_t high, wk_dtype dtype, wk_device *device);

/** The numbers 0 to size - 1 in a random order, in the default int dtype. */
WK_API wk_tensor *wk_random_permutation(int64_t size, wk_device *device);

/** An index along the last dimension, which it drops, drawn with the probabilities softmax(logits). */
WK_API wk_tensor *wk_random_categorical(wk_tensor *logits);

WK_END_API
#endif
