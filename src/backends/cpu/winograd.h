/* 3x3 convolutions by Winograd's F(2x2, 3x3), which takes 16 products for a 2x2 tile of y, not 36.
 *
 * Each 4x4 patch of x and each window of weights is transformed to 16 points. At each point there is then
 * one matrix product over the channels, and the 16 sums are transformed to a tile. The transforms only add,
 * subtract and halve, so they cost little accuracy. Sums are in f32. */
#pragma once

#include "backends/cpu/convolution.h"

enum { WK_POINTS = 16 };

/* Points are `point_step` apart, and panels are as matmul's. */
typedef struct {
    /* One filter, from panels of its 9 taps to a row of channels at each point. */
    void (*from_weights)(float *points, int64_t point_step, const float *panels, int64_t channels,
                         bool flipped);
    /* One channel of staged patches, to a step of the panels at each point. */
    void (*from_patches)(float *points, int64_t point_step, int64_t panel_step, const float *planes,
                         const int64_t *offsets, int64_t tiles);
    /* One filter's sums, to the upper and the lower rows of its tiles. Tells whether all are finite. */
    bool (*to_tiles)(float *upper, float *lower, const float *points, int64_t point_step, int64_t tiles);
} wk_winograd_loops;
WK_DECLARE_LOOPS(wk_winograd_loops, wk_transforms);

/* Whether the method can do this, and is faster. That depends on the shapes alone. */
bool wk_winograd_pays(const wk_convolving *call);

/* Clears `finite` if an element of y is not. The transforms turn infinities into NaN, so y is then wrong. */
bool wk_winograd_convolve(wk_device *device, const wk_convolving *call, bool *finite);
