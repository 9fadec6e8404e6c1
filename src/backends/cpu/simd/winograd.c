/* Winograd's transforms. Each is one along the columns, and then the same along the rows. */
#include "backends/cpu/winograd.h"

#include "backends/cpu/simd/lanes.h"

#define BITS 32
#define PANEL_WIDTH (WK_TILE_VECTORS * LANES)
#define ZIP(lane, half) ((lane) / 2 + (lane) % 2 * LANES + (half) * (LANES / 2))
#define NUMBER(lane, first) ((first) + (lane))

typedef WK_VECTOR(float) vector;
typedef WK_VECTOR(int32_t) mask;

WK_INLINE void spread_weights(vector *to, int64_t step, vector a, vector b, vector c) {
    vector ends = a + c;
    to[0] = a;
    to[step] = (ends + b) * 0.5F;
    to[2 * step] = (ends - b) * 0.5F;
    to[3 * step] = c;
}

WK_INLINE void mix_inputs(vector *to, int64_t step, vector a, vector b, vector c, vector d) {
    to[0] = a - c;
    to[step] = b + c;
    to[2 * step] = c - b;
    to[3 * step] = b - d;
}

WK_INLINE void join_sums(vector *to, int64_t step, vector a, vector b, vector c, vector d) {
    to[0] = a + (b + c);
    to[step] = (b - c) - d;
}

static void from_weights(float *points, int64_t point_step, const float *panels, int64_t channels,
                         bool flipped) {
    int64_t step = point_step / LANES, tap_step = flipped ? -WK_TILE_VECTORS : WK_TILE_VECTORS;
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        const vector *taps =
            (const vector *)(panels + channel / PANEL_WIDTH * 9 * PANEL_WIDTH + channel % PANEL_WIDTH);
        if (flipped) taps -= 8 * tap_step;
        vector half[4][3], *to = (vector *)(points + channel);
        UNROLLED
        for (int j = 0; j < 3; j++)
            spread_weights(&half[0][j], 3, taps[j * tap_step], taps[(3 + j) * tap_step],
                           taps[(6 + j) * tap_step]);
        UNROLLED
        for (int i = 0; i < 4; i++)
            spread_weights(to + 4 * i * step, step, half[i][0], half[i][1], half[i][2]);
    }
}

static void from_patches(float *points, int64_t point_step, int64_t panel_step, const float *planes,
                         const int64_t *offsets, int64_t tiles) {
    int64_t step = point_step / LANES;
    for (int64_t tile = 0; tile < tiles; tile += LANES) {
        vector half[4][4], *to = (vector *)(points + tile / PANEL_WIDTH * panel_step + tile % PANEL_WIDTH);
        UNROLLED
        for (int j = 0; j < 4; j++) {
            vector column[4];
            UNROLLED
            for (int i = 0; i < 4; i++) column[i] = *(const vector *)(planes + tile + offsets[4 * i + j]);
            mix_inputs(&half[0][j], 4, column[0], column[1], column[2], column[3]);
        }
        UNROLLED
        for (int i = 0; i < 4; i++)
            mix_inputs(to + 4 * i * step, step, half[i][0], half[i][1], half[i][2], half[i][3]);
    }
}

static bool to_tiles(float *upper, float *lower, const float *points, int64_t point_step, int64_t tiles) {
    int64_t step = point_step / LANES;
    mask spoilt = {0};
    for (int64_t tile = 0; tile < tiles; tile += LANES) {
        const vector *sums = (const vector *)(points + tile);
        vector half[2][4], zero = {0};
        UNROLLED
        for (int j = 0; j < 4; j++)
            join_sums(&half[0][j], 4, sums[j * step], sums[(4 + j) * step], sums[(8 + j) * step],
                      sums[(12 + j) * step]);
        UNROLLED
        for (int i = 0; i < 2; i++) {
            vector pair[2], *row = (vector *)((i ? lower : upper) + 2 * tile);
            join_sums(pair, 1, half[i][0], half[i][1], half[i][2], half[i][3]);
            row[0] = SHUFFLE(pair[0], pair[1], ZIP, 0);
            row[1] = SHUFFLE(pair[0], pair[1], ZIP, 1);
            zero = zero * pair[0] * pair[1];
        }
        spoilt |= (mask)(zero != 0) & (mask)((mask){EACH_LANE(NUMBER, 0)} < (int32_t)(tiles - tile));
    }
    int32_t any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= spoilt[lane];
    return !any;
}

const wk_winograd_loops WK_FOR_THIS_ISA(wk_transforms) = {from_weights, from_patches, to_tiles};
