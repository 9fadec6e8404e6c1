/* Pooling's inner loops. They take one channel of a staged box, in sums' type. */
#pragma once

#include "backends/cpu/patches.h"

typedef struct {
    wk_patches patches;
    bool counts_padding;
    int64_t volume;           /* of x */
    int64_t places_step;      /* from image to image; the rest of the places is dense */
    const int64_t *distances; /* in a volume of x, from the first tap to each; they fit an i32 */
} wk_pooling;

/* Where a channel of x adds up what it is passed back: a dense volume for each of the box's images. */
typedef struct {
    char *at;
    int64_t image_step;
} wk_volumes;

/* `planes` are a stage's, from one channel on. Rows of a box's pixels have room for whole vectors. */
typedef struct {
    void (*greatest)(const wk_pooling *job, const wk_stage *stage, const void *planes, void *pixels);
    /* These two take the channel's places in y's first image. `room` is a row to work in. */
    void (*find_places)(const wk_pooling *job, const wk_stage *stage, const void *planes, void *room,
                        int32_t *places);
    void (*add_at_places)(const wk_pooling *job, const wk_box *box, const void *pixels, const int32_t *places,
                          wk_volumes x);
    void (*divisors)(const wk_pooling *job, const wk_box *box, void *divisors);
    void (*mean)(const wk_pooling *job, const wk_stage *stage, const void *planes, const void *divisors,
                 void *pixels);
    /* It divides the pixels in place. */
    void (*add_shares)(const wk_pooling *job, const wk_box *box, void *pixels, const void *divisors,
                       wk_volumes x);
} wk_pooling_loops;

typedef struct {
    const wk_pooling_loops *of[WK_DTYPE_COUNT]; /* f32 and f64 */
} wk_pooling_table;
WK_DECLARE_LOOPS(wk_pooling_table, wk_pools);
