/* A chain of f32 operations, each on the result of the one before. A block of vectors stays in registers
 * from the first to the last, so the chain costs one pass over the tile, whatever its length. */

enum { BLOCK_VECTORS = 8, BLOCK = BLOCK_VECTORS * WK_LANES(float) };

#define EACH_VECTOR(v)                                                                                       \
    _Pragma("GCC unroll 8") for (int v = 0; v < BLOCK_VECTORS; v++) /* NOLINT: declares v */

WK_INLINE floats combine(wk_op op, floats a, floats b) {
    return op == WK_OP_add ? a + b : op == WK_OP_sub ? a - b : op == WK_OP_mul ? a * b : a / b;
}

WK_INLINE floats roots_of(floats vector) {
    for (int i = 0; i < WK_LANES(float); i++) vector[i] = __builtin_sqrtf(vector[i]);
    return vector;
}

/* A NaN needs no care here: one that arithmetic makes from bf16 values has no low bits to carry. */
WK_INLINE floats rounded_to_bf16(floats vector) {
    ints bits = (ints)vector;
    return (floats)((bits + 0x7FFF + (bits >> 16 & 1)) & ~0xFFFF);
}

WK_INLINE void link_block(floats *block, wk_op op, bool swapped, const wk_link *link, int64_t first) {
    const float *other = link->other.data;
    if (link->other.uniform) {
        floats same = all(*other);
        EACH_VECTOR(v) block[v] = swapped ? combine(op, same, block[v]) : combine(op, block[v], same);
    } else {
        const floats *each = (const floats *)(other + first);
        EACH_VECTOR(v) block[v] = swapped ? combine(op, each[v], block[v]) : combine(op, block[v], each[v]);
    }
}

/* These need every register, so the block visits them through memory. */
__attribute__((noinline)) static void exp_block(float *block) { map_floats(exp_of, block, block, BLOCK); }
__attribute__((noinline)) static void tanh_block(float *block) { map_floats(tanh_of, block, block, BLOCK); }

WK_INLINE void map_block(void (*function)(float *), floats *block) {
    _Alignas(WK_CACHE_LINE) float stored[BLOCK];
    EACH_VECTOR(v)((floats *)stored)[v] = block[v];
    function(stored);
    EACH_VECTOR(v) block[v] = ((floats *)stored)[v];
}

WK_INLINE void run_link(floats *block, const wk_link *link, int64_t first) {
    switch (link->kind) {
    case WK_LINK_ADD: link_block(block, WK_OP_add, false, link, first); break;
    case WK_LINK_MUL: link_block(block, WK_OP_mul, false, link, first); break;
    case WK_LINK_SUB: link_block(block, WK_OP_sub, false, link, first); break;
    case WK_LINK_DIV: link_block(block, WK_OP_div, false, link, first); break;
    case WK_LINK_SUB_FROM: link_block(block, WK_OP_sub, true, link, first); break;
    case WK_LINK_DIV_INTO: link_block(block, WK_OP_div, true, link, first); break;
    case WK_LINK_NEG: EACH_VECTOR(v) block[v] = -block[v]; break;
    case WK_LINK_SQRT: EACH_VECTOR(v) block[v] = roots_of(block[v]); break;
    case WK_LINK_EXP: map_block(exp_block, block); break;
    case WK_LINK_TANH: map_block(tanh_block, block); break;
    case WK_LINK_ROUND_TO_BF16: EACH_VECTOR(v) block[v] = rounded_to_bf16(block[v]); break;
    default: WK_UNREACHABLE();
    }
}

/* Less than a block goes through the plain loops, which give the same bits. */
static void run_short_chain(float *out, const wk_chain *chain, int64_t count) {
    float so_far[BLOCK];
    wk_tile value = chain->start;
    for (const wk_link *link = chain->links, *last = link + chain->count - 1; link <= last; link++) {
        float *to = link == last ? out : so_far;
        bool swapped = link->kind == WK_LINK_SUB_FROM || link->kind == WK_LINK_DIV_INTO;
        if (link->kind == WK_LINK_ROUND_TO_BF16) cast_f32(to, so_far, count, WK_BF16);
        else
            apply_with_own_math(to, swapped ? link->other : value, swapped ? value : link->other, count,
                                link->op);
        value = (wk_tile){so_far, false};
    }
}

WK_INLINE void fetch_block(const wk_chain *chain, int64_t first) {
    for (int i = 0; i < chain->fetch_count; i++) {
        const char *block = chain->fetched[i].tile + first * chain->fetched[i].size;
        enum { HALF = BLOCK * sizeof(float) / 2 };
        UNROLLED for (int line = 0; line < HALF; line += WK_CACHE_LINE) __builtin_prefetch(block + line);
        if (chain->fetched[i].size < (int64_t)sizeof(float)) continue;
        UNROLLED for (int line = 0; line < HALF; line += WK_CACHE_LINE)
            __builtin_prefetch(block + HALF + line);
    }
}

/* Runs the whole blocks of [begin, begin + count) into `out`. Callers pass the kind of a `lone` link as a
 * constant, to spare its dispatch. */
WK_INLINE void run_blocks(float *out, const wk_chain *chain, int64_t begin, int64_t count, bool streams,
                          wk_link_kind lone) {
    const float *start = chain->start.data;
    const wk_link *end = chain->links + chain->count, only = {lone, chain->links->op, chain->links->other};
    for (int64_t first = begin; first + BLOCK <= begin + count; first += BLOCK, out += BLOCK) {
        floats block[BLOCK_VECTORS];
        fetch_block(chain, first);
        EACH_VECTOR(v) block[v] = ((const floats *)(start + first))[v];
        if (lone) run_link(block, &only, first);
        for (const wk_link *link = chain->links; !lone && link < end; link++) run_link(block, link, first);
        if (streams) EACH_VECTOR(v)
        wk_stream_vector((char *)((floats *)out + v), (const char *)&(floats[]){block[v]});
        else EACH_VECTOR(v)((floats *)out)[v] = block[v]; }
}

static void run_whole_blocks(float *out, const wk_chain *chain, int64_t begin, int64_t count, bool streams) {
    streams &= (uintptr_t)out % WK_CACHE_LINE == 0;
    switch (chain->count == 1 ? chain->links->kind : WK_LINK_NONE) {
    case WK_LINK_ADD: run_blocks(out, chain, begin, count, streams, WK_LINK_ADD); break;
    case WK_LINK_SUB: run_blocks(out, chain, begin, count, streams, WK_LINK_SUB); break;
    case WK_LINK_MUL: run_blocks(out, chain, begin, count, streams, WK_LINK_MUL); break;
    default: run_blocks(out, chain, begin, count, streams, WK_LINK_NONE); break;
    }
}

/* A last block that is not whole moves back, and overlaps the one before. It is computed first and stored
 * last, since `out` may be an operand. */
static void run_chain(float *out, const wk_chain *chain, int64_t count, bool streams) {
    if (count < BLOCK) {
        run_short_chain(out, chain, count);
        return;
    }
    floats last[BLOCK_VECTORS];
    if (count % BLOCK) run_whole_blocks((float *)last, chain, count - BLOCK, BLOCK, false);
    run_whole_blocks(out, chain, 0, count, streams);
    if (count % BLOCK) EACH_VECTOR(v)((floats *)(out + count - BLOCK))[v] = last[v];
}
