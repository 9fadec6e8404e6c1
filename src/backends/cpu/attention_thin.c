/* A few queries against many keys, which are read where they lie. The queries of the heads that share a key
 * head take each block of it together. Scores have a row for each query. */
#include <string.h>

#include "backends/cpu/attention.h"

enum { KEYS = 512, PITCH = KEYS + WK_CACHE_LINE };

typedef struct {
    const wk_attention_job *job;
    int64_t batch, key_head, count;
    wk_head_rows queries[WK_THIN_ROWS];
    wk_matrix q, sums;
    wk_running_softmax softmax;
    char *scores, *biases;
} group;

static int64_t groups_of_key_head(const wk_attention_job *job) {
    return wk_ceil_div(job->sharers * job->queries, WK_THIN_ROWS);
}

static char *row_of(const group *g, char *rows, int64_t row) { return rows + row * PITCH * g->job->bytes; }

/* Fills in each query's biases for `keys`, and gives those between the first and the last that any sees. */
static wk_span find_biases(const group *g, wk_span keys) {
    const wk_attention_job *job = g->job;
    enum { STEP = 16 };
    int found = 0;
    for (int64_t i = 0; i < g->count; i++)
        found |= wk_attention_biases(job, row_of(g, g->biases, i), g->queries[i], keys);
    if (!(found & WK_BIASES_ALTER)) return keys;
    wk_span shown = {keys.end, keys.end};
    for (int64_t first = keys.begin; found & WK_BIASES_SHOW && first < keys.end; first += STEP) {
        wk_span some = wk_span_part(keys, first, STEP);
        for (int64_t i = 0; i < g->count; i++)
            if (job->loops->survey(row_of(g, g->biases, i) + (first - keys.begin) * job->bytes,
                                   wk_span_count(some)) &
                WK_BIASES_SHOW)
                shown = (wk_span){wk_lesser(shown.begin, some.begin), some.end};
    }
    return shown;
}

/* The biases of `keys` start `skipped` elements into their rows. */
static void weigh(const group *g, int64_t row, wk_span keys, int64_t skipped) {
    const wk_attention_job *job = g->job;
    int64_t count = wk_span_count(keys), query = g->queries[row].span.begin;
    wk_matrix scores = {row_of(g, g->scores, row), 1, wk_attention_padded(job, count)};
    wk_attention_cap(job, scores.at, scores.at, count);
    if (job->mask)
        job->loops->add_biases(scores.at, PITCH,
                               (wk_matrix){row_of(g, g->biases, row) + skipped * job->bytes, 1, PITCH},
                               scores.width);
    wk_span seen = wk_attention_seen(job, g->queries[row].span);
    if (seen.begin > keys.begin || seen.end < keys.end)
        job->loops->hide_outside(scores, keys.begin - query - job->arguments->most_lead,
                                 keys.begin - query - job->arguments->least_lead);
    job->loops->absorb_row(g->softmax, row, scores.at, count);
}

static void take_keys(const group *g, wk_span block) {
    const wk_attention_job *job = g->job;
    wk_head_rows keys = {g->batch, g->key_head, job->mask ? find_biases(g, block) : block};
    int64_t count = wk_span_count(keys.span);
    if (count == 0) return;
    for (int64_t i = 0; i < g->count; i++)
        memset(row_of(g, g->scores, i), 0, (size_t)(wk_attention_padded(job, count) * job->bytes));
    job->stored->dot(&(wk_piece){{g->q.at, g->count, g->q.width, 1},
                                 wk_attention_lines(&job->inputs[WK_ATTENTION_K], keys),
                                 job->size,
                                 g->scores,
                                 PITCH});
    for (int64_t i = 0; i < g->count; i++) weigh(g, i, keys.span, keys.span.begin - block.begin);
    job->loops->scale_rows(g->sums, g->softmax.factors);
    wk_lines v = wk_attention_lines(&job->inputs[WK_ATTENTION_V], keys);
    job->stored->sweep(&(wk_piece){{g->scores, g->count, PITCH, 1},
                                   {v.at, job->value_size, 1, v.line_step},
                                   count,
                                   g->sums.at,
                                   g->sums.width});
}

static void attend(wk_attention_room *room, int64_t item) {
    const wk_attention_job *job = room->job;
    int64_t groups = groups_of_key_head(job), first = item % groups * WK_THIN_ROWS;
    group g = {job, item / groups / job->key_heads, item / groups % job->key_heads,
               .count = wk_lesser(job->sharers * job->queries - first, WK_THIN_ROWS)};
    g.q = (wk_matrix){NULL, g.count, wk_attention_padded(job, job->size)};
    g.sums = (wk_matrix){NULL, g.count, wk_attention_padded(job, job->value_size)};
    g.q.at = wk_attention_take(room, WK_THIN_ROWS * g.q.width);
    g.sums.at = wk_attention_take(room, WK_THIN_ROWS * g.sums.width);
    g.softmax = wk_softmax_take(room, WK_THIN_ROWS);
    g.scores = wk_attention_take(room, WK_THIN_ROWS * PITCH);
    g.biases = wk_attention_take(room, WK_THIN_ROWS * PITCH);
    if (!room->at) return;

    for (int64_t i = 0; i < g.count; i++) {
        int64_t query = (first + i) % job->queries;
        g.queries[i] = (wk_head_rows){
            g.batch, g.key_head * job->sharers + (first + i) / job->queries, {query, query + 1}};
        wk_attention_copy(job, wk_matrix_rows(job, g.q, i, 1).at, WK_ATTENTION_Q, g.queries[i]);
    }
    wk_attention_scale(job, g.q.at, g.q.at, g.count * g.q.width, job->arguments->scale);
    memset(g.sums.at, 0, (size_t)(g.count * g.sums.width * job->bytes));
    job->loops->start(g.softmax, g.count);
    wk_span seen = wk_attention_seen(job, (wk_span){0, job->queries});
    for (int64_t key = seen.begin; key < seen.end; key += KEYS) take_keys(&g, wk_span_part(seen, key, KEYS));
    for (int64_t i = 0; i < g.count; i++)
        wk_attention_conclude(job, g.queries[i], wk_softmax_from(job, g.softmax, i),
                              wk_matrix_rows(job, g.sums, i, 1));
}

wk_attention_pass wk_attention_thin(const wk_attention_job *job) {
    return (wk_attention_pass){job->batches * job->key_heads * groups_of_key_head(job), attend};
}
