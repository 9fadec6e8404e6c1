/* What convolution and pooling share: their options, their operands' shapes, and their expansions' parts. */
#pragma once

#include "kernel/window.h"
#include "ops/ops.h"
#include "tensor/composite.h"

/* For the fields of a composite whose arguments have a `sliding`. */
#define WK_SLIDING_FIELDS(type)                                                                              \
    WK_FIELD(type, sliding.taps), WK_FIELD(type, sliding.stride), WK_FIELD(type, sliding.dilation),          \
        WK_FIELD(type, sliding.padding), WK_FIELD(type, sliding.x_sizes), WK_FIELD(type, sliding.y_sizes)

/* How a caller's tensors differ from the kernels', which have rank 5. */
typedef struct {
    int spatial;
    bool batched;
} wk_form;

/* Refuses a tensor that has no such form. */
bool wk_form_of(wk_tensor *t, int spatial, wk_form *form);
wk_tensor *wk_to_window_rank(wk_tensor *t, wk_form form);
wk_tensor *wk_from_window_rank(wk_tensor *t, wk_form form);

/* Reads a list of options from `least` on into the entries of the form's dimensions. Those that it does
 * not reach keep their values. */
bool wk_read_option(const char *name, wk_dims list, wk_form form, int64_t least, int64_t *entries);

/* A window of one tap, which visits every element. */
wk_sliding wk_plain_sliding(void);

/* Whether no tap's place can overflow. The sizes need not agree with each other. */
bool wk_sliding_is_valid(const wk_sliding *sliding);

/* Sets x_sizes from the rank-5 `x`, and y_sizes to how many windows fit. */
bool wk_fit_windows(wk_sliding *sliding, wk_tensor *x, wk_form form, bool ceil_mode);

/* Refuses a composite's input unless it has this float dtype and rank 5, and ends with these sizes. */
bool wk_is_window_operand(wk_tensor *t, wk_dtype dtype, const int64_t *sizes);

static inline wk_dims wk_window_shape(int64_t first, int64_t second, const int64_t *sizes) {
    return WK_DIMS(first, second, sizes[0], sizes[1], sizes[2]);
}

static inline int64_t wk_volume(const int64_t *sizes) { return wk_product(WK_SPATIAL_DIMS, sizes); }

/* Where each tap of each position lies along one dimension of x: [taps, positions]. */
wk_tensor *wk_places_along(const wk_sliding *sliding, int dim, wk_device *device);

/* The same among all of a channel's elements. The padding lies just after the last of them. */
wk_tensor *wk_tap_places(const wk_sliding *sliding, wk_device *device);

/* x as [images, channels, elements and one of padding]. */
wk_tensor *wk_with_padding(wk_tensor *x, double padding);

/* What each tap sees: [images, channels, taps, positions]. */
wk_tensor *wk_patches_of(wk_tensor *x, const wk_sliding *sliding, double padding);

/* Its transpose: adds each element of such patches at its place, giving [images, channels, elements]. */
wk_tensor *wk_add_patches(wk_tensor *patches, const wk_sliding *sliding);
