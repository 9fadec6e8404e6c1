/* Gathers wait for memory, not for arithmetic, so one build serves every instruction set. */
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/indexing.h"
#include "base/pool.h"

enum { BOX_ELEMENTS = 8192, STRIP_BYTES = 256, SHORTEST_ROW = 4, LONGEST_SHORT_ROW = 64 };

typedef struct {
    wk_strided out, table, indices; /* the table's middle stride is 0 here, and `stride` instead */
    int64_t stride;
    uint64_t n;
    int size;          /* of an element */
    int64_t short_row; /* its bytes, if one index serves such a row; else 0 */
    bool is_i64, whole_rows, prefetches;
    wk_boxes boxes;
} gather_job;

WK_INLINE void gather_line(const gather_job *job, int64_t o, int64_t j, int64_t i, int along, int64_t length,
                           int size, bool prefetches) {
    char *out = wk_strided_at(&job->out, o, j, i);
    const char *table = wk_strided_at(&job->table, o, j, i), *indices = wk_strided_at(&job->indices, o, j, i);
    int64_t out_step = job->out.strides[along], table_step = job->table.strides[along];
    int64_t index_step = job->indices.strides[along], stride = job->stride;
    uint64_t n = job->n;
    bool is_i64 = job->is_i64;
    for (int64_t left = length; left > 0;
         left--, out += out_step, table += table_step, indices += index_step) {
        if (prefetches && left > WK_ELEMENTS_AHEAD) {
            uint64_t ahead = wk_index_at(indices + WK_ELEMENTS_AHEAD * index_step, is_i64);
            if (ahead < n)
                __builtin_prefetch(table + WK_ELEMENTS_AHEAD * table_step + (int64_t)ahead * stride);
        }
        uint64_t index = wk_index_at(indices, is_i64);
        if (__builtin_expect(index < n, 1)) memcpy(out, table + (int64_t)index * stride, size);
        else memset(out, 0, size);
    }
}

/* The commonest line: adjacent indices and results, from one row of adjacent elements. */
WK_INLINE void gather_adjacent(const gather_job *job, int64_t o, int64_t j, int64_t length, int size,
                               bool is_i64) {
    char *out = wk_strided_at(&job->out, o, j, 0);
    const char *table = wk_strided_at(&job->table, o, j, 0), *indices = wk_strided_at(&job->indices, o, j, 0);
    uint64_t n = job->n;
#pragma GCC unroll 4
    for (int64_t at = 0; at < length; at++) {
        uint64_t index = wk_index_at(indices + at * (is_i64 ? 8 : 4), is_i64);
        if (__builtin_expect(index < n, 1)) memcpy(out + at * size, table + index * size, size);
        else memset(out + at * size, 0, size);
    }
}

WK_INLINE void gather_elements(const gather_job *job, wk_box box, int size) {
    int64_t length;
    int along = wk_lines_of(&box, &length);
    bool prefetches = along == WK_OUTER || job->prefetches;
    bool adjacent = !prefetches && job->boxes.sizes[WK_INNER] == 1 && job->stride == size &&
                    job->indices.strides[WK_MIDDLE] == (job->is_i64 ? 8 : 4);
    for (int64_t o = box.begin[0]; o < box.end[0]; o++) {
        for (int64_t j = box.begin[1]; j < box.end[1]; j++) {
            for (int64_t i = box.begin[2]; i < box.end[2]; i++) {
                if (!adjacent) gather_line(job, o, j, i, along, length, size, prefetches);
                else if (job->is_i64) gather_adjacent(job, o, j, length, size, true);
                else gather_adjacent(job, o, j, length, size, false);
            }
        }
    }
}

WK_INLINE const char *row_at(const gather_job *job, int64_t o, int64_t j, int64_t i) {
    if (j >= job->boxes.sizes[WK_MIDDLE]) return NULL;
    uint64_t index = wk_index_at(wk_strided_at(&job->indices, o, j, 0), job->is_i64);
    return index < job->n ? wk_strided_at(&job->table, o, 0, i) + (int64_t)index * job->stride : NULL;
}

static void gather_rows(const gather_job *job, wk_box box) {
    int64_t i = box.begin[WK_INNER], bytes = (box.end[WK_INNER] - i) * job->size,
            early = wk_rows_ahead(bytes);
    for (int64_t o = box.begin[0]; o < box.end[0]; o++) {
        for (int64_t j = box.begin[1]; j < box.end[1]; j++) {
            const char *row = row_at(job, o, j, i), *ahead = row_at(job, o, j + early, i);
            if (ahead) wk_prefetch_row(ahead, bytes);
            if (row) memcpy(wk_strided_at(&job->out, o, j, i), row, bytes);
            else memset(wk_strided_at(&job->out, o, j, i), 0, bytes);
        }
    }
}

/* Rows of `half` to twice as many bytes, each in two moves that may overlap. */
WK_INLINE void gather_short_rows(const gather_job *job, wk_box box, size_t half) {
    size_t bytes = job->boxes.sizes[WK_INNER] * job->size;
    int64_t index_step = job->indices.strides[WK_MIDDLE], stride = job->stride;
    uint64_t n = job->n;
    bool is_i64 = job->is_i64, prefetches = n * bytes > WK_CACHED_BYTES;
    for (int64_t o = box.begin[0]; o < box.end[0]; o++) {
        char *out = wk_strided_at(&job->out, o, box.begin[1], 0);
        const char *table = wk_strided_at(&job->table, o, 0, 0),
                   *indices = wk_strided_at(&job->indices, o, box.begin[1], 0);
        for (int64_t left = box.end[1] - box.begin[1]; left > 0;
             left--, out += bytes, indices += index_step) {
            if (prefetches && left > WK_ELEMENTS_AHEAD) {
                uint64_t ahead = wk_index_at(indices + WK_ELEMENTS_AHEAD * index_step, is_i64);
                if (ahead < n) __builtin_prefetch(table + (int64_t)ahead * stride);
            }
            static const char zeros[LONGEST_SHORT_ROW];
            uint64_t index = wk_index_at(indices, is_i64);
            const char *row = index < n ? table + (int64_t)index * stride : zeros;
            memcpy(out, row, half);
            memcpy(out + bytes - half, row + bytes - half, half);
        }
    }
}

static void gather_boxes(void *context, int64_t begin, int64_t end, int worker WK_UNUSED) {
    const gather_job *job = context;
    for (int64_t index = begin; index < end; index++) {
        wk_box box = wk_box_at(&job->boxes, index);
        if (job->short_row > 32) gather_short_rows(job, box, 32);
        else if (job->short_row > 16) gather_short_rows(job, box, 16);
        else if (job->short_row > 8) gather_short_rows(job, box, 8);
        else if (job->short_row) gather_short_rows(job, box, 4);
        else if (job->whole_rows) gather_rows(job, box);
        else if (job->size == 1) gather_elements(job, box, 1);
        else if (job->size == 2) gather_elements(job, box, 2);
        else if (job->size == 4) gather_elements(job, box, 4);
        else gather_elements(job, box, 8);
    }
}

bool wk_cpu_gather(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    const wk_view *table = &kernel->inputs[0], *indices = &kernel->inputs[1];
    const int64_t *sizes = indices->layout.sizes;
    int64_t n = table->layout.sizes[WK_MIDDLE], inner = sizes[WK_INNER];
    gather_job job = {.out = wk_strided_of(&kernel->outputs[0]),
                      .table = wk_strided_of(table),
                      .indices = wk_strided_of(indices),
                      .n = n,
                      .size = wk_dtypes[table->dtype].size,
                      .is_i64 = indices->dtype == WK_I64};
    job.stride = job.table.strides[WK_MIDDLE];
    job.table.strides[WK_MIDDLE] = 0;
    job.whole_rows = wk_indexes_rows(indices, table);
    int64_t row_bytes = inner * job.size;
    if (inner > 1 && wk_shares_indices(indices, table) && row_bytes >= SHORTEST_ROW &&
        row_bytes <= LONGEST_SHORT_ROW)
        job.short_row = row_bytes;

    /* Where each element has its own index, a narrow strip of the table stays in the cache. */
    int64_t columns = wk_lesser(inner, job.whole_rows ? BOX_ELEMENTS : STRIP_BYTES / job.size);
    int64_t rows = wk_lesser(sizes[WK_MIDDLE], BOX_ELEMENTS / columns);
    job.prefetches = inner < WK_SHORT_LINE && n * inner * job.size > WK_CACHED_BYTES;
    job.boxes = (wk_boxes){{sizes[0], sizes[1], inner}, {BOX_ELEMENTS / (rows * columns), rows, columns}};
    wk_parallel(wk_threads_for(wk_product(3, sizes)), wk_box_count(&job.boxes), 1, gather_boxes, &job);
    return true;
}
