/* What gathers and scatters share: operands of shape [outer, middle, inner], cut into boxes, which are
 * visited line by line. */
#pragma once

#include "kernel/kernel.h"

enum { WK_OUTER, WK_MIDDLE, WK_INNER };

enum {
    WK_SHORT_LINE = 8,
    WK_PREFETCH_BYTES = 256,  /* of an indexed row: the hardware follows on from there */
    WK_ELEMENTS_AHEAD = 32,   /* how early an indexed element is prefetched */
    WK_CACHED_BYTES = 1 << 20 /* elements that lie within this need no prefetching */
};

/* An operand's first element, and its strides in bytes. */
typedef struct {
    char *start;
    int64_t strides[3];
} wk_strided;

static inline wk_strided wk_strided_of(const wk_view *view) {
    const int64_t *strides = view->layout.strides;
    int64_t size = wk_dtypes[view->dtype].size;
    return (wk_strided){wk_view_start(view), {strides[0] * size, strides[1] * size, strides[2] * size}};
}

WK_INLINE char *wk_strided_at(const wk_strided *operand, int64_t o, int64_t j, int64_t i) {
    return operand->start + o * operand->strides[0] + j * operand->strides[1] + i * operand->strides[2];
}

/* Unsigned, so that one comparison finds an index that is out of range on either side. */
WK_INLINE uint64_t wk_index_at(const char *index, bool is_i64) {
    return (uint64_t)(is_i64 ? *(const int64_t *)index : *(const int32_t *)index);
}

/* Whether one index serves a whole row of adjacent elements. */
static inline bool wk_shares_indices(const wk_view *indices, const wk_view *rows) {
    return indices->layout.strides[WK_INNER] == 0 && rows->layout.strides[WK_INNER] == 1;
}

/* The same, for a row that is worth a loop of its own. */
static inline bool wk_indexes_rows(const wk_view *indices, const wk_view *rows) {
    return wk_shares_indices(indices, rows) && rows->layout.sizes[WK_INNER] >= WK_SHORT_LINE;
}

/* How early an indexed row is prefetched. */
WK_INLINE int64_t wk_rows_ahead(int64_t bytes) { return bytes > WK_PREFETCH_BYTES ? 4 : 16; }

WK_INLINE void wk_prefetch_row(const char *row, int64_t bytes) {
    for (int64_t at = 0; at < wk_lesser(bytes, WK_PREFETCH_BYTES); at += WK_CACHE_LINE)
        __builtin_prefetch(row + at);
}

typedef struct {
    int64_t begin[3], end[3];
} wk_box;

/* Chooses the last dimension that is not short, and narrows the box to where the lines along it start. */
WK_INLINE int wk_lines_of(wk_box *box, int64_t *length) {
    int along = WK_INNER;
    *length = box->end[along] - box->begin[along];
    for (int dim = WK_MIDDLE; dim >= 0 && *length < WK_SHORT_LINE; dim--) {
        if (box->end[dim] - box->begin[dim] <= *length) continue;
        along = dim;
        *length = box->end[dim] - box->begin[dim];
    }
    box->end[along] = box->begin[along] + 1;
    return along;
}

/* A shape, and the shape of the boxes that cover it. */
typedef struct {
    int64_t sizes[3], box[3];
} wk_boxes;

static inline int64_t wk_box_count(const wk_boxes *boxes) {
    int64_t count = 1;
    for (int dim = 0; dim < 3; dim++) count *= wk_ceil_div(boxes->sizes[dim], boxes->box[dim]);
    return count;
}

/* Boxes that follow each other differ in the middle dimension first, so they index the same elements. */
static inline wk_box wk_box_at(const wk_boxes *boxes, int64_t index) {
    static const int order[] = {WK_MIDDLE, WK_INNER, WK_OUTER};
    wk_box box = {0};
    for (int i = 0; i < 3; i++) {
        int dim = order[i];
        if (index && boxes->box[dim] < boxes->sizes[dim]) {
            int64_t count = wk_ceil_div(boxes->sizes[dim], boxes->box[dim]);
            box.begin[dim] = index % count * boxes->box[dim];
            index /= count;
        }
        box.end[dim] = wk_lesser(box.begin[dim] + boxes->box[dim], boxes->sizes[dim]);
    }
    return box;
}
