/* Attention a tile of scores at a time. A band of queries is copied once, and meets each block of keys while
 * that is in the cache. Tiles have a column for each query, so no sum or maximum crosses a vector's lanes.
 *
 * Tiles start at fixed places, and each sum takes them in order: how the work is shared changes no bit. */
#include <string.h>

#include "backends/cpu/attention.h"
#include "base/philox.h"

enum {
    TILE_QUERIES = 64,
    TILE_KEYS = 96, /* whole rows of matmul's tiles, and whole runs of dropout */
    TILE = TILE_QUERIES * TILE_KEYS,
    BAND = 4 * TILE_QUERIES,
};

typedef struct {
    const wk_attention_job *job;
    int64_t size, value_size; /* padded */
    wk_head_rows band, block; /* of queries, and of keys */
    wk_matrix q, k, v;        /* q is scaled; k and v have no rows until they are copied */
    char *q_panels;

    wk_head_rows queries; /* of the tile, as are the rest */
    wk_span keys;
    wk_matrix scores;
    char *ratios, *factors, *biases, *bias_panels;
} tiling;

static tiling take_tiling(wk_attention_room *room) {
    const wk_attention_job *job = room->job;
    tiling t = {job, wk_attention_padded(job, job->size),
                .value_size = wk_attention_padded(job, job->value_size)};
    t.q.at = wk_attention_take(room, BAND * t.size);
    t.q_panels = wk_attention_take(room, BAND * t.size);
    t.k.at = wk_attention_take(room, TILE_KEYS * t.size);
    t.v.at = wk_attention_take(room, TILE_KEYS * t.value_size);
    t.scores.at = wk_attention_take(room, TILE);
    t.ratios = job->arguments->softcap > 0 ? wk_attention_take(room, TILE) : NULL;
    t.factors = job->arguments->dropout > 0 ? wk_attention_take(room, TILE) : NULL;
    t.biases = job->mask ? wk_attention_take(room, TILE) : NULL;
    t.bias_panels = job->mask ? wk_attention_take(room, TILE) : NULL;
    return t;
}

/* ---- Products ---- */

static wk_lines rows_of(wk_matrix block) { return (wk_lines){block.at, block.rows, block.width, 1}; }
static wk_lines columns_of(wk_matrix block, int64_t count) {
    return (wk_lines){block.at, count, 1, block.width};
}

static void multiply(const tiling *t, wk_lines a, wk_lines panels, int64_t depth, wk_matrix sums, bool adds) {
    t->job->matmul->multiply(&(wk_piece){a, panels, depth, sums.at, sums.width}, adds);
}

/* sums += a x b, where the rows of b serve as panels. */
static void blend(const tiling *t, wk_lines a, wk_matrix b, wk_matrix sums) {
    multiply(t, a, (wk_lines){b.at, b.width, t->job->matmul->panel_width, b.width}, b.rows, sums, true);
}

/* Packs the rows of a band. A panel holds its steps one after another, so it can be packed in parts. */
static void pack(const tiling *t, char *panels, wk_matrix rows) {
    int64_t width = t->job->matmul->panel_width, bytes = t->job->bytes;
    wk_lines all = rows_of(rows);
    for (int64_t first = 0; first < rows.rows; first += width) {
        for (int64_t done = 0; done < rows.width; done += WK_PANEL_DEPTH) {
            wk_lines part = wk_lines_part(&all, (int)bytes, first, wk_lesser(rows.rows - first, width), done);
            t->job->matmul->pack_panels(panels + (first * rows.width + done * width) * bytes, &part,
                                        wk_lesser(rows.width - done, WK_PANEL_DEPTH));
        }
    }
}

/* The tile's part of something that has a row for each query of the band, or for each key of the block. */
static wk_matrix of_queries(const tiling *t, wk_matrix rows) {
    return wk_matrix_rows(t->job, rows, t->queries.span.begin - t->band.span.begin,
                          wk_span_count(t->queries.span));
}
static wk_matrix of_keys(const tiling *t, wk_matrix rows) {
    return wk_matrix_rows(t->job, rows, t->keys.begin - t->block.span.begin, wk_span_count(t->keys));
}

/* to = the tile's part of `keys` x transpose(its part of the band in `panels`). */
static void compare(const tiling *t, char *to, wk_matrix keys, char *panels) {
    int64_t width = t->job->matmul->panel_width;
    wk_lines b = {of_queries(t, (wk_matrix){panels, 0, keys.width}).at, t->scores.width, width * keys.width,
                  width};
    multiply(t, rows_of(of_keys(t, keys)), b, keys.width, (wk_matrix){to, t->scores.rows, t->scores.width},
             false);
}

/* ---- The scores of one tile ---- */

static void add_biases(const tiling *t, bool one_row) {
    const wk_attention_job *job = t->job;
    int64_t keys = t->scores.rows, width = job->matmul->panel_width;
    for (int64_t first = 0; first < t->scores.width; first += width) {
        wk_lines rows = {t->biases, wk_span_count(t->queries.span), one_row ? 0 : keys, 1};
        rows = wk_lines_part(&rows, job->bytes, first, wk_lesser(rows.count - first, width), 0);
        job->matmul->pack_panels(t->bias_panels, &rows, keys);
        job->loops->add_biases(t->scores.at + first * job->bytes, t->scores.width,
                               (wk_matrix){t->bias_panels, keys, width},
                               wk_lesser(t->scores.width - first, width));
    }
}

static void draw_factors(const tiling *t) {
    const wk_attention_job *job = t->job;
    double dropout = job->arguments->dropout;
    uint64_t before =
        (uint64_t)(t->queries.batch * job->heads + t->queries.head) * (uint64_t)wk_dropout_pairs(job->keys);
    uint32_t words[TILE_QUERIES / 2 * WK_PHILOX_WORDS];
    for (int64_t row = 0; row < t->scores.rows; row++) {
        if (row % WK_DROPOUT_RUN >= WK_DROPOUT_SPAN) continue;
        uint64_t counter = (before + (uint64_t)wk_dropout_pair((uint64_t)(t->keys.begin + row))) *
                               (uint64_t)wk_dropout_pairs(job->queries) +
                           (uint64_t)wk_dropout_pair((uint64_t)t->queries.span.begin);
        WK_LOOPS(wk_tile_loops)
            ->typed[WK_U32]
            .draw(words, (wk_draw){job->seed, counter}, 0,
                  wk_dropout_pairs(t->scores.width) * WK_PHILOX_WORDS);
        job->loops->dropout_factors(t->factors + row * t->scores.width * job->bytes, t->scores.width, words,
                                    wk_dropout_threshold(dropout), wk_dropout_boost(dropout));
    }
}

/* Moves to the tile whose queries start at `first`, and works out its scores, unless it is all hidden. */
static bool score_tile(tiling *t, int64_t first) {
    const wk_attention_job *job = t->job;
    t->queries = (wk_head_rows){t->band.batch, t->band.head, wk_span_part(t->band.span, first, TILE_QUERIES)};
    t->keys = wk_span_overlap(t->block.span, wk_attention_seen(job, t->queries.span));
    if (wk_span_count(t->keys) <= 0) return false;
    t->keys.begin -= t->keys.begin % WK_DROPOUT_RUN;

    wk_head_rows distinct = t->queries;
    bool one_row = job->mask && job->mask->layout.strides[WK_AXIS_LENGTH] == 0;
    if (one_row) distinct.span.end = first + 1;
    int found = job->mask ? wk_attention_biases(job, t->biases, distinct, t->keys) : WK_BIASES_SHOW;
    if (!(found & WK_BIASES_SHOW)) return false;

    if (t->k.rows == 0) {
        t->k = wk_attention_copy(job, t->k.at, WK_ATTENTION_K, t->block);
        t->v = wk_attention_copy(job, t->v.at, WK_ATTENTION_V, t->block);
    }
    t->scores.rows = wk_span_count(t->keys);
    t->scores.width = wk_attention_padded(job, wk_span_count(t->queries.span));
    compare(t, t->scores.at, t->k, t->q_panels);
    wk_attention_cap(job, t->scores.at, t->ratios, t->scores.rows * t->scores.width);
    if (found & WK_BIASES_ALTER) add_biases(t, one_row);
    int64_t least = job->arguments->least_lead + first - t->keys.begin,
            most = job->arguments->most_lead + first - t->keys.begin;
    if (least > 1 - wk_span_count(t->queries.span) || most < t->scores.rows - 1)
        job->loops->hide_outside(t->scores, least, most);
    if (t->factors) draw_factors(t);
    return true;
}

static void enter_band(tiling *t, wk_head_rows band) {
    t->band = band;
    t->q = wk_attention_copy(t->job, t->q.at, WK_ATTENTION_Q, band);
    wk_attention_scale(t->job, t->q.at, t->q.at, t->q.rows * t->q.width, t->job->arguments->scale);
    pack(t, t->q_panels, t->q);
}

/* Calls `use` for each tile of the band that shows some of `keys`, which start at a block. */
static void each_tile(tiling *t, wk_span keys, void (*use)(const tiling *t, const void *context),
                      const void *context) {
    wk_span seen = wk_span_overlap(keys, wk_attention_seen(t->job, t->band.span));
    for (int64_t key = seen.begin - seen.begin % TILE_KEYS; key < seen.end; key += TILE_KEYS) {
        t->block = (wk_head_rows){t->band.batch, t->band.head / t->job->sharers,
                                  wk_span_part((wk_span){0, seen.end}, key, TILE_KEYS)};
        t->k.rows = 0;
        for (int64_t first = t->band.span.begin; first < t->band.span.end; first += TILE_QUERIES)
            if (score_tile(t, first)) use(t, context);
    }
}

static wk_matrix cleared(const tiling *t, char *at, int64_t rows, int64_t width) {
    memset(at, 0, (size_t)(rows * width * t->job->bytes));
    return (wk_matrix){at, rows, width};
}

/* An item is one band of one head. The last bands, which a causal mask makes longest, come first. */
static int64_t band_count(const wk_attention_job *job) {
    return job->batches * job->heads * wk_ceil_div(job->queries, BAND);
}

static wk_head_rows band_of(const wk_attention_job *job, int64_t item) {
    int64_t bands = wk_ceil_div(job->queries, BAND), head = item / bands;
    return (wk_head_rows){head / job->heads, head % job->heads,
                          wk_span_part((wk_span){0, job->queries}, (bands - 1 - item % bands) * BAND, BAND)};
}

/* ---- Forward ---- */

typedef struct {
    wk_running_softmax softmax;
    wk_matrix sums;
} results;

static void add_to_results(const tiling *t, const void *context) {
    const results *all = context;
    const wk_attention_job *job = t->job;
    wk_running_softmax softmax =
        wk_softmax_from(job, all->softmax, t->queries.span.begin - t->band.span.begin);
    wk_matrix sums = of_queries(t, all->sums);
    job->loops->absorb(softmax, t->scores);
    job->loops->scale_rows(sums, softmax.factors);
    if (t->factors)
        WK_LOOPS(wk_tile_loops)
            ->typed[job->wide]
            .apply(t->scores.at, (wk_tile){t->scores.at, false}, (wk_tile){t->factors, false},
                   t->scores.rows * t->scores.width, WK_OP_mul);
    blend(t, columns_of(t->scores, sums.rows), of_keys(t, t->v), sums);
}

static void attend(wk_attention_room *room, int64_t item) {
    tiling t = take_tiling(room);
    results all = {.softmax = wk_softmax_take(room, BAND)};
    all.sums.at = wk_attention_take(room, BAND * t.value_size);
    if (!room->at) return;
    enter_band(&t, band_of(t.job, item));
    all.sums = cleared(&t, all.sums.at, t.q.rows, t.value_size);
    t.job->loops->start(all.softmax, wk_round_up(t.q.rows, TILE_QUERIES));
    each_tile(&t, (wk_span){0, t.job->keys}, add_to_results, &all);
    wk_attention_conclude(t.job, t.band, all.softmax, all.sums);
}

wk_attention_pass wk_attention_forward(const wk_attention_job *job) {
    return (wk_attention_pass){band_count(job), attend};
}

/* ---- Backward ---- */

typedef struct {
    wk_query_facts facts;
    wk_matrix g;
    char *g_panels, *changes;
    bool of_queries; /* whether dq is wanted; dk and dv are if they have rows */
    wk_span keys;
    wk_matrix dq, dk, dv;
} gradients;

static gradients take_gradients(wk_attention_room *room, const tiling *t, int64_t most_keys) {
    gradients all = {0};
    all.facts.peaks = wk_attention_take(room, BAND);
    all.facts.log_totals = wk_attention_take(room, BAND);
    all.facts.means = wk_attention_take(room, BAND);
    all.g.at = wk_attention_take(room, BAND * t->value_size);
    all.g_panels = wk_attention_take(room, BAND * t->value_size);
    all.changes = wk_attention_take(room, TILE);
    all.dq.at = wk_attention_take(room, BAND * t->size);
    all.dk.at = wk_attention_take(room, most_keys * t->size);
    all.dv.at = wk_attention_take(room, most_keys * t->value_size);
    return all;
}

static void add_to_gradients(const tiling *t, const void *context) {
    const gradients *all = context;
    const wk_attention_job *job = t->job;
    int64_t skipped = (t->queries.span.begin - t->band.span.begin) * job->bytes;
    wk_query_facts facts = {all->facts.peaks + skipped, all->facts.log_totals + skipped,
                            all->facts.means + skipped};
    wk_matrix changes = {all->changes, t->scores.rows, t->scores.width};
    compare(t, changes.at, t->v, all->g_panels);
    job->loops->differentiate(facts, t->scores, changes.at, t->ratios, t->factors);
    if (all->dk.rows) {
        int64_t first = t->keys.begin - all->keys.begin;
        blend(t, rows_of(t->scores), of_queries(t, all->g),
              wk_matrix_rows(job, all->dv, first, changes.rows));
        blend(t, rows_of(changes), of_queries(t, t->q), wk_matrix_rows(job, all->dk, first, changes.rows));
    }
    if (all->of_queries)
        blend(t, columns_of(changes, wk_span_count(t->queries.span)), of_keys(t, t->k),
              of_queries(t, all->dq));
}

static void find_facts(const tiling *t, gradients *all) {
    const wk_attention_job *job = t->job;
    char *const lists[] = {all->facts.peaks, all->facts.log_totals, all->facts.means};
    for (int i = 0; i < WK_LENGTH(lists); i++) cleared(t, lists[i], 1, wk_attention_padded(job, t->q.rows));
    wk_lines pairs = wk_attention_lines(&job->inputs[WK_ATTENTION_STATISTICS], t->band);
    wk_lines both = {pairs.at, 2, pairs.depth_step, pairs.line_step};
    job->matmul->widen(all->facts.peaks, (all->facts.log_totals - all->facts.peaks) / job->bytes, &both,
                       pairs.count);
    all->g = wk_attention_copy(job, all->g.at, WK_ATTENTION_GRADIENT, t->band);
    job->loops->dot_rows(all->facts.means, all->g,
                         wk_attention_copy(job, all->g_panels, WK_ATTENTION_RESULT, t->band).at);
    pack(t, all->g_panels, all->g);
}

static void differentiate_band(tiling *t, gradients *all, wk_head_rows band) {
    const wk_attention_job *job = t->job;
    if (!all->of_queries && wk_span_count(wk_span_overlap(all->keys, wk_attention_seen(job, band.span))) <= 0)
        return;
    enter_band(t, band);
    find_facts(t, all);
    if (all->of_queries) all->dq = cleared(t, all->dq.at, t->q.rows, t->size);
    each_tile(t, all->keys, add_to_gradients, all);
    if (!all->of_queries) return;
    wk_attention_scale(job, all->dq.at, all->dq.at, all->dq.rows * all->dq.width, job->arguments->scale);
    wk_attention_store(job, WK_ATTENTION_Q, band, all->dq);
}

static void differentiate_queries(wk_attention_room *room, int64_t item) {
    tiling t = take_tiling(room);
    gradients all = take_gradients(room, &t, 0);
    all.of_queries = true;
    all.keys = (wk_span){0, t.job->keys};
    if (room->at) differentiate_band(&t, &all, band_of(t.job, item));
}

/* An item is `count` keys of one key head. */
static void differentiate_keys(wk_attention_room *room, int64_t item, int64_t count, bool queries_too) {
    const wk_attention_job *job = room->job;
    tiling t = take_tiling(room);
    gradients all = take_gradients(room, &t, count);
    if (!room->at) return;
    int64_t parts = wk_ceil_div(job->keys, count), key_head = item / parts;
    wk_head_rows keys = {key_head / job->key_heads, key_head % job->key_heads,
                         wk_span_part((wk_span){0, job->keys}, item % parts * count, count)};
    all.of_queries = queries_too;
    all.keys = keys.span;
    all.dk = cleared(&t, all.dk.at, wk_span_count(keys.span), t.size);
    all.dv = cleared(&t, all.dv.at, wk_span_count(keys.span), t.value_size);
    for (int64_t head = keys.head * job->sharers; head < (keys.head + 1) * job->sharers; head++)
        for (int64_t first = 0; first < job->queries; first += BAND)
            differentiate_band(
                &t, &all,
                (wk_head_rows){keys.batch, head, wk_span_part((wk_span){0, job->queries}, first, BAND)});
    wk_attention_store(job, WK_ATTENTION_K, keys, all.dk);
    wk_attention_store(job, WK_ATTENTION_V, keys, all.dv);
}

enum { SOME_KEYS = 4 * TILE_KEYS };

static void differentiate_some_keys(wk_attention_room *room, int64_t item) {
    differentiate_keys(room, item, SOME_KEYS, false);
}
static void differentiate_head(wk_attention_room *room, int64_t item) {
    differentiate_keys(room, item, room->job->keys, true);
}

/* A key head to each thread takes five products a tile. If that leaves too many threads idle, two passes
 * take seven. */
int wk_attention_backward(const wk_attention_job *job, wk_attention_pass passes[2]) {
    int64_t heads = job->batches * job->key_heads, threads = wk_attention_threads(job);
    int64_t parts = heads * wk_ceil_div(job->keys, SOME_KEYS);
    if (5 * wk_ceil_div(heads, threads) * wk_lesser(threads, parts) <= 7 * heads) {
        passes[0] = (wk_attention_pass){heads, differentiate_head};
        return 1;
    }
    passes[0] = (wk_attention_pass){band_count(job), differentiate_queries};
    passes[1] = (wk_attention_pass){parts, differentiate_some_keys};
    return 2;
}
