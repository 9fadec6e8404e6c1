/* What the parts of the CPU's attention share. Its products are matmul's inner loops, on copies of a few
 * rows at a time. All copies and sums are in the computed dtype, in rows of whole vectors. */
#pragma once

#include "backends/cpu/attention_loops.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/matmul.h"
#include "kernel/attention.h"
#include "kernel/device.h"

typedef struct {
    const wk_attention_arguments *arguments;
    const wk_view *inputs, *outputs;
    const wk_view *mask; /* or NULL */
    uint64_t seed;
    int64_t batches, heads, key_heads, queries, keys, size, value_size;
    int64_t sharers; /* of each key head */
    wk_dtype wide;
    int bytes;                              /* of a computed element */
    const wk_matmul_loops *stored, *matmul; /* for the operands, and for copies */
    const wk_attention_loops *loops;
} wk_attention_job;

typedef struct {
    int64_t begin, end;
} wk_span;

static inline int64_t wk_span_count(wk_span span) { return span.end - span.begin; }

static inline wk_span wk_span_overlap(wk_span a, wk_span b) {
    return (wk_span){wk_larger(a.begin, b.begin), wk_lesser(a.end, b.end)};
}

/* At most `count` of `whole`, from `begin` on. */
static inline wk_span wk_span_part(wk_span whole, int64_t begin, int64_t count) {
    return wk_span_overlap(whole, (wk_span){begin, begin + count});
}

/* Some rows of one head. */
typedef struct {
    int64_t batch, head;
    wk_span span;
} wk_head_rows;

/* Hands out a thread's scratch memory. While `at` is NULL it only counts. */
typedef struct {
    const wk_attention_job *job;
    char *at;
    int64_t used;
} wk_attention_room;

char *wk_attention_take(wk_attention_room *room, int64_t elements);

/* One way to run some part of the job, as `count` items that share nothing that they write. `run` first
 * takes its memory, and then returns if the room only counts. */
typedef struct {
    int64_t count;
    void (*run)(wk_attention_room *room, int64_t item);
} wk_attention_pass;

/* How many threads the job deserves. */
int wk_attention_threads(const wk_attention_job *job);

wk_attention_pass wk_attention_forward(const wk_attention_job *job);
/* Gives how many passes it takes. */
int wk_attention_backward(const wk_attention_job *job, wk_attention_pass passes[2]);
/* For at most WK_THIN_ROWS queries, without dropout, if the rows of k and v are dense. */
wk_attention_pass wk_attention_thin(const wk_attention_job *job);

static inline int64_t wk_attention_padded(const wk_attention_job *job, int64_t count) {
    return wk_round_up(count, job->matmul->lanes);
}

static inline wk_matrix wk_matrix_rows(const wk_attention_job *job, wk_matrix block, int64_t first,
                                       int64_t count) {
    return (wk_matrix){block.at + first * block.width * job->bytes, count, block.width};
}

/* The keys that the band lets any of these queries see. */
static inline wk_span wk_attention_seen(const wk_attention_job *job, wk_span queries) {
    return wk_span_overlap((wk_span){0, job->keys}, (wk_span){queries.begin + job->arguments->least_lead,
                                                              queries.end + job->arguments->most_lead});
}

wk_lines wk_attention_lines(const wk_view *input, wk_head_rows rows);

/* Copies rows of an input, and pads them with zeros. */
wk_matrix wk_attention_copy(const wk_attention_job *job, char *to, int input, wk_head_rows rows);

/* Rounds sums into an output that is [batch, length, heads, size]. */
void wk_attention_store(const wk_attention_job *job, int output, wk_head_rows rows, wk_matrix sums);

/* Concludes the softmax of some queries, whose sums these are, and writes both outputs. */
void wk_attention_conclude(const wk_attention_job *job, wk_head_rows queries, wk_running_softmax softmax,
                           wk_matrix sums);

/* to = from * factor, for `count` elements. */
void wk_attention_scale(const wk_attention_job *job, char *to, const char *from, int64_t count,
                        double factor);

/* Applies the softcap, if there is one, and leaves the scores' ratios to it in `ratios`, which may be
 * `scores`. */
void wk_attention_cap(const wk_attention_job *job, char *scores, char *ratios, int64_t count);

/* Writes what the mask adds to the scores of these queries and keys, with a dense row for each query.
 * Gives WK_BIASES_ flags. */
int wk_attention_biases(const wk_attention_job *job, char *biases, wk_head_rows queries, wk_span keys);

static inline wk_running_softmax wk_softmax_from(const wk_attention_job *job, wk_running_softmax softmax,
                                                 int64_t query) {
    int64_t skipped = query * job->bytes;
    return (wk_running_softmax){softmax.peaks + skipped, softmax.totals + skipped, softmax.factors + skipped};
}

static inline wk_running_softmax wk_softmax_take(wk_attention_room *room, int64_t queries) {
    char *peaks = wk_attention_take(room, queries), *totals = wk_attention_take(room, queries);
    return (wk_running_softmax){peaks, totals, wk_attention_take(room, queries)};
}
