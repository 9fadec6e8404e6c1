/* Attention a tile of scores at a time, with a running softmax. The backward direction takes two passes,
 * each of which works the weights out again: then every sum has one owner, and none needs atomics.
 *
 * An engine E does the products of a group of threads:
 *     hold, fetcher, fetched bring in the group's own rows, and the block's next tile of columns
 *     start_products         sums = held x transpose(tile)
 *     weigh, start_blend     sums += weights x tile, for one slice of the tile's columns
 *     finish<N>              waits for all that was started but the last N
 *     share_of_dot, store    a thread's share of a row's dot product; writing an output's slice */
#include "attention_plain.cuh"
#include "attention_split.cuh"
#include "attention_tensor.cuh"
#include "attention_walk.cuh"

/* A weight is 2^(exponent(score) - shift), and a score's gradient is weight * (its own gradient - mean). */
template <class W> struct alignas(CHUNK) query_facts { W shift, mean, peak, unused; };
static_assert(sizeof(query_facts<f32>) == WK_CUDA_ATTENTION_FACTS * sizeof(f32));

template <bool GENERAL, class W> inline W weight_of(W score, const query_facts<W> &facts, W rate) {
    return two_to(fma(GENERAL ? score - facts.peak : score, rate, -facts.shift));
}

/* From a score, as walk::score leaves it, to an exponent of 2. */
template <bool GENERAL, class W> inline W rate_of(const arguments &job) {
    return GENERAL ? W(LOG2_E) : W(job.scale) * W(LOG2_E);
}

/* The keys and values of one head. */
template <class E> struct key_tiles {
    using T = const typename E::T;
    lines<T> k, v;
    typename E::fetcher fetch_k{k}, fetch_v{v};

    key_tiles(const arguments &job, int batch, int key_head)
        : k(lines_of<T>(job.k, batch, key_head, job.keys, job.size)),
          v(lines_of<T>(job.v, batch, key_head, job.keys, job.value_size)) {}
    void operator()(int stage, int, int left) const {
        fetch_k(2 * stage, left, 0);
        fetch_v(2 * stage + 1, left, 0);
    }
    auto keys(int stage, int left) const { return E::fetched(2 * stage, k.from(left)); }
    auto values(int stage, int left) const { return E::fetched(2 * stage + 1, v.from(left)); }
};

/* The softmax so far of a thread's two rows. Each thread of a quad has its own share of the totals. */
template <bool GENERAL, class W> struct running_softmax {
    W rate, peaks[2] = {minus_infinity<W>(), minus_infinity<W>()}, totals[2] = {};

    /* Raises the peaks, and shrinks the sums so far to match. */
    template <int PANELS> void raise_to(const W (&highest)[2], patch<W> (&sums)[PANELS]) {
        W shrink[2];
        EACH(side, 2) {
            W peak = fmax(peaks[side], quad_peak(highest[side]));
            shrink[side] = two_to((peaks[side] - shift_for(peak)) * (GENERAL ? rate : 1));
            peaks[side] = peak;
            totals[side] *= shrink[side];
        }
        EACH(i, PANELS * PATCH) sums[i / PATCH][i % PATCH] *= shrink[side_of(i)];
    }

    /* Turns scores into weights. These may pass 1 by a little, so that the peaks seldom have to move. */
    template <int PANELS> void take(patch<W> &scores, patch<W> (&sums)[PANELS]) {
        constexpr W SLACK = 3;
        W highest[2] = {minus_infinity<W>(), minus_infinity<W>()};
        EACH(i, PATCH) highest[side_of(i)] = fmax(highest[side_of(i)], scores[i]);
        if constexpr (!GENERAL)
            EACH(side, 2) highest[side] *= rate;
        if (__any_sync(WHOLE_WARP, highest[0] > peaks[0] + SLACK || highest[1] > peaks[1] + SLACK))
            raise_to(highest, sums);
        EACH(i, PATCH) {
            W shift = shift_for(peaks[side_of(i)]);
            scores[i] = weight_of<GENERAL, W>(scores[i], {GENERAL ? 0 : shift, 0, shift}, rate);
            totals[side_of(i)] += scores[i];
        }
    }

    W peak(int side) const { return GENERAL ? peaks[side] : peaks[side] * W(LN_2); }
};

template <class E, bool GENERAL, bool DROPS> inline void attend(const arguments &job) {
    using W = typename E::W;
    const bool drops = GENERAL ? job.seed != nullptr : DROPS;
    const walk<E, GENERAL, false> at(job);
    const key_tiles<E> tiles(job, at.batch, at.own_head / u32(job.sharers));
    await_earlier_kernels();
    auto q = E::hold(0, at.input(job.q, job.size));
    auto first = at.start(at.own_head, 1, tiles);
    running_softmax<GENERAL, W> softmax = {rate_of<GENERAL, W>(job)};
    patch<W> sums[E::PANELS] = {};
    at.each_tile(first, tiles, [&](int stage, int head, int left) {
        patch<W> scores;
        E::start_products(scores, q, tiles.keys(stage, left));
        u32 kept = drops ? at.kept_bits(head, left) : 0;
        E::template finish<0>(scores);
        at.score(scores, head, left);
        softmax.take(scores, sums);
        if (drops) at.drop(scores, kept);
        E::start_blend(sums, E::weigh(scores), tiles.values(stage, left), at.slice);
        E::template finish<0>(sums);
    });
    W factors[2];
    EACH(side, 2) {
        W total = quad_sum(softmax.totals[side]);
        factors[side] = total == 0 ? 0 : 1 / total;
        int query = at.top + first_row() + 8 * side;
        if (query < job.queries && at.slice == 0 && threadIdx.x % QUAD == 0)
            store_statistics<typename E::T>(job, at.batch, at.own_head, query, softmax.peak(side), total);
    }
    E::store(at.output(job.result, job.value_size), sums, at.slice, factors);
}

template <class W> inline query_facts<W> *facts_of(const arguments &job, int batch, int head) {
    return static_cast<query_facts<W> *>(job.facts) + (i64(batch) * job.heads + head) * job.queries;
}

/* The facts of a thread's query, which it also leaves for the second pass. */
template <class E, bool GENERAL>
inline query_facts<typename E::W> find_facts(const walk<E, GENERAL, false> &at, int query) {
    using T = const typename E::T;
    using W = typename E::W;
    const arguments &job = at.job;
    int row = min(query, job.queries - 1);
    const W *pair = element_of<W>(job.statistics, at.batch, at.own_head, row);
    W peak = pair[0], log_total = pair[job.statistics.column];
    W mean = quad_sum(
        E::share_of_dot(lines_of<T>(job.result, at.batch, at.own_head, job.queries, job.value_size),
                        lines_of<T>(job.gradient, at.batch, at.own_head, job.queries, job.value_size), row));
    query_facts<W> facts = {(GENERAL ? log_total : peak + log_total) * W(LOG2_E), mean, peak};
    if (query == row && at.slice == 0 && threadIdx.x % QUAD == 0)
        facts_of<W>(job, at.batch, at.own_head)[row] = facts;
    return facts;
}

template <class E, bool GENERAL, bool DROPS> inline void differentiate_queries(const arguments &job) {
    using W = typename E::W;
    const bool drops = GENERAL ? job.seed != nullptr : DROPS;
    const walk<E, GENERAL, false> at(job);
    const key_tiles<E> tiles(job, at.batch, at.own_head / u32(job.sharers));
    await_earlier_kernels();
    auto q = E::hold(0, at.input(job.q, job.size));
    auto g = E::hold(1, at.input(job.gradient, job.value_size));
    auto first = at.start(at.own_head, 1, tiles);
    const query_facts<W> facts[2] = {find_facts(at, at.top + first_row()),
                                     find_facts(at, at.top + first_row() + 8)};
    const W rate = rate_of<GENERAL, W>(job);
    patch<W> sums[E::PANELS] = {};
    at.each_tile(first, tiles, [&](int stage, int head, int left) {
        patch<W> scores, changes;
        E::start_products(scores, q, tiles.keys(stage, left));
        E::start_products(changes, g, tiles.values(stage, left));
        u32 kept = drops ? at.kept_bits(head, left) : 0;
        E::template finish<GENERAL ? 0 : 1>(scores);
        patch<W> slopes = at.score(scores, head, left);
        EACH(i, PATCH)
            scores[i] = weight_of<GENERAL>(scores[i], facts[side_of(i)], rate) * (GENERAL ? slopes[i] : 1);
        E::template finish<0>(changes);
        if (drops) at.drop(changes, kept);
        EACH(i, PATCH) changes[i] = scores[i] * (changes[i] - facts[side_of(i)].mean);
        E::start_blend(sums, E::weigh(changes), tiles.keys(stage, left), at.slice);
        E::template finish<0>(sums);
    });
    E::store(at.output(job.dq, job.size), sums, at.slice, {W(job.scale), W(job.scale)});
}

/* The queries of any head, with their results' gradients and their facts. */
template <class E> struct query_tiles {
    using T = const typename E::T;
    using facts_type = query_facts<typename E::W>;
    const arguments &job;
    int batch;
    typename E::fetcher fetch_q{q(0, 0)}, fetch_g{g(0, 0)};

    lines<T> q(int head, int left) const {
        return lines_of<T>(job.q, batch, head, job.queries, job.size).from(left);
    }
    lines<T> g(int head, int left) const {
        return lines_of<T>(job.gradient, batch, head, job.queries, job.value_size).from(left);
    }
    static facts_type *facts(int stage) {
        int before = wk_cuda_attention_operand_bytes(E::WIDTH * sizeof(T), E::GROUPS * E::HELD_TILES,
                                                     sizeof(typename E::W));
        return reinterpret_cast<facts_type *>(shared_memory + before) + stage * TILE;
    }
    void operator()(int stage, int head, int left) const {
        constexpr int CHUNKS = sizeof(facts_type) / CHUNK;
        fetch_q(2 * stage, left, head * job.q.head);
        fetch_g(2 * stage + 1, left, head * job.gradient.head);
        if (threadIdx.x < TILE * CHUNKS)
            fetch_chunk(reinterpret_cast<chunk<u32> *>(facts(stage)) + threadIdx.x,
                        reinterpret_cast<chunk<u32> *>(facts_of<typename E::W>(job, batch, head) + left) +
                            threadIdx.x,
                        left + threadIdx.x / CHUNKS < job.queries);
    }
};

template <class E, bool GENERAL, bool DROPS> inline void differentiate_keys(const arguments &job) {
    using W = typename E::W;
    const bool drops = GENERAL ? job.seed != nullptr : DROPS;
    const walk<E, GENERAL, true> at(job);
    const query_tiles<E> tiles = {job, at.batch};
    await_earlier_kernels();
    auto k = E::hold(0, at.input(job.k, job.size));
    auto v = E::hold(1, at.input(job.v, job.value_size));
    const W rate = rate_of<GENERAL, W>(job);
    patch<W> key_sums[E::PANELS] = {}, value_sums[E::PANELS] = {};
    at.each_tile(at.start(at.own_head * job.sharers, job.sharers, tiles), tiles,
                 [&](int stage, int head, int left) {
                     auto q = E::fetched(2 * stage, tiles.q(head, left)),
                          g = E::fetched(2 * stage + 1, tiles.g(head, left));
                     const query_facts<W> *facts = tiles.facts(stage) + first_column();
                     patch<W> scores, changes;
                     E::start_products(scores, k, q);
                     if constexpr (!GENERAL) E::start_products(changes, v, g);
                     u32 kept = drops ? at.kept_bits(head, left) : 0;
                     E::template finish<GENERAL ? 0 : 1>(scores);
                     patch<W> slopes = at.score(scores, head, left);
                     EACH(i, PATCH) scores[i] = weight_of<GENERAL>(scores[i], facts[column_of(i)], rate);
                     patch<W> weights = scores;
                     if (drops) at.drop(weights, kept);
                     auto weighed = E::weigh(weights);
                     if constexpr (GENERAL) { /* which has no registers to spare until now */
                         EACH(i, PATCH) scores[i] *= slopes[i];
                         E::start_products(changes, v, g);
                     }
                     E::template finish<0>(changes);
                     if (drops) at.drop(changes, kept);
                     E::start_blend(value_sums, weighed, g, at.slice);
                     EACH(i, PATCH) changes[i] = scores[i] * (changes[i] - facts[column_of(i)].mean);
                     E::start_blend(key_sums, E::weigh(changes), q, at.slice);
                     E::template finish<0>(value_sums);
                     E::template finish<0>(key_sums);
                 });
    E::store(at.output(job.dk, job.size), key_sums, at.slice, {W(job.scale), W(job.scale)});
    E::store(at.output(job.dv, job.value_size), value_sums, at.slice, {W(1), W(1)});
}

/* Each block sums up one tile of the mask. The job's sizes are 1 where the mask is broadcast. */
template <class T> inline void survey_mask(const arguments &job) {
    u32 across = (job.keys + TILE - 1) / TILE, down = (job.queries + TILE - 1) / TILE,
        head = blockIdx.x / across / down;
    int top = blockIdx.x / across % down * TILE,
        key = min(blockIdx.x % across * TILE + threadIdx.x % TILE, job.keys - 1);
    bool shows = false, alters = false;
    await_earlier_kernels();
    with_mask<T>(job, [&](auto *mask) {
        mask += head / job.heads * job.mask.batch + head % job.heads * job.mask.head + key * job.mask.column;
        EACH(i, PATCH) {
            int query = min(top + i * (GROUP / TILE) + int(threadIdx.x / TILE), job.queries - 1);
            auto bias = bias_of<computed<T>>(mask[query * job.mask.row]);
            shows |= bias != minus_infinity<computed<T>>();
            alters |= bias != 0;
        }
    });
    int found = (__syncthreads_or(shows) ? WK_CUDA_MASK_SHOWS : 0) |
                (__syncthreads_or(alters) ? WK_CUDA_MASK_ALTERS : 0);
    if (threadIdx.x == 0) static_cast<u8 *>(job.survey.start)[blockIdx.x] = found;
}
