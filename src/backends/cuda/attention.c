/* Chooses among attention's kernels: device/attention_decode.cu for a few queries, and otherwise
 * device/attention.cu, with an engine for tensor cores if the operands allow it. */
#include <stdlib.h>

#include "backends/cuda/context.h"
#include "backends/cuda/device/attention_arguments.h"
#include "backends/cuda/families.h"

enum {
    TILE = WK_CUDA_ATTENTION_TILE,
    CHUNK = WK_CUDA_ATTENTION_CHUNK,
    MOST_COUNT = 1 << 29, /* the kernels count rows and heads in ints */
    MOST_STRIDE = INT32_MAX / 4,
    FEW_QUERIES = 4,
    CLUSTER = 8,
    SECTION_BYTES = 24 << 20,
};

typedef enum { ATTEND, DIFFERENTIATE_QUERIES, DIFFERENTIATE_KEYS, SURVEY_MASK, DECODE } pass;

/* All that a kernel's text depends on. */
typedef struct {
    int pass, dtype;
    int width;  /* that a row is padded to, or 0 for plain_engine; to decode, the threads of a row */
    int panels; /* of an output, in one block */
    int groups, held_tiles, resident; /* the last is how many blocks a multiprocessor should fit */
    int general, drops, cluster;      /* a general kernel finds out at run time whether it drops */
} variant;

typedef struct {
    wk_device *device;
    wk_dtype dtype;
    wk_cuda_attention_arguments job;
    wk_gpu_scratch scratch;
} call;

static const char *const entries[] = {"attend", "differentiate_queries", "differentiate_keys", "survey_mask",
                                      "decode"};

static int threads_of(const variant *of) {
    return of->pass == DECODE ? WK_CUDA_DECODE_THREADS : of->groups * WK_CUDA_ATTENTION_GROUP;
}

static void write_variant(wk_source *source, const void *key) {
    const variant *of = key;
    const wk_blank blanks[] = {
        {"file", .text = of->pass == DECODE ? "attention_decode.cu" : "attention.cu"},
        {"name", .text = entries[of->pass]},
        {"engine", .text = of->dtype == WK_F32 ? "split_engine" : "tensor_engine"},
        {"t", .text = wk_dtypes[of->dtype].name},
        {"width", .number = of->width},
        {"panels", .number = of->panels},
        {"groups", .number = of->groups},
        {"held", .number = of->held_tiles},
        {"general", .number = of->general},
        {"drops", .number = of->drops},
        {"cluster", .number = of->cluster},
        {"threads", .number = threads_of(of)},
        {"resident", .number = of->resident},
        {0},
    };
    wk_source_write(source,
                    "#include \"$file\"\n"
                    "namespace entry {\n"
                    "extern \"C\" __global__ void __launch_bounds__($threads, $resident)\n",
                    blanks);
    if (of->cluster > 1) wk_source_write(source, "__cluster_dims__($cluster, 1, 1)\n", blanks);
    wk_source_write(source, "$name(const __grid_constant__ arguments job) { ::$name<", blanks);
    wk_source_write(source,
                    of->pass == DECODE        ? "$t, $width, $cluster"
                    : of->pass == SURVEY_MASK ? "$t"
                    : of->width ? "$engine<$t, $width, $panels, $groups, $held>, $general, $drops"
                                : "plain_engine<$t>, $general, $drops",
                    blanks);
    wk_source_write(source, ">(job); }\n}\n", NULL);
}

static int computed_bytes(const call *c) { return wk_dtypes[wk_dtypes[c->dtype].computed_as].size; }

static bool launch(call *c, variant of, int64_t blocks, int shared_bytes) {
    of.dtype = c->dtype;
    wk_cuda_code code = {entries[of.pass], &of, sizeof of, write_variant};
    return wk_cuda_launch_sharing(c->device, &code, (wk_gpu_grid){blocks, threads_of(&of), 1}, shared_bytes,
                                  &c->job);
}

/* ---- Operands ---- */

/* A dimension of size 1 gets stride 0. */
static wk_cuda_heads heads_of(const wk_view *view) {
    int64_t strides[WK_ATTENTION_RANK];
    for (int dim = 0; dim < WK_ATTENTION_RANK; dim++)
        strides[dim] = view->layout.sizes[dim] == 1 ? 0 : view->layout.strides[dim];
    return (wk_cuda_heads){wk_view_start(view), strides[0], strides[1], strides[2], strides[3]};
}

static wk_cuda_heads output_of(const wk_view *view) {
    wk_cuda_heads swapped = heads_of(view);
    return (wk_cuda_heads){swapped.start, swapped.batch, swapped.row, swapped.head, swapped.column};
}

static bool has_whole_chunks(const call *c) {
    int per_chunk = CHUNK / wk_dtypes[c->dtype].size;
    return c->job.size % per_chunk == 0 && c->job.value_size % per_chunk == 0;
}

/* Makes the rows of `operand`, which is `view`, runs of aligned chunks: by a copy, if they are not. */
static bool align(call *c, wk_cuda_heads *operand, const wk_view *view) {
    uint64_t strides = (uint64_t)(operand->batch | operand->head | operand->row) * wk_dtypes[c->dtype].size;
    if (operand->column == 1 && llabs(operand->row) <= MOST_STRIDE &&
        (strides | (uintptr_t)operand->start) % CHUNK == 0)
        return true;
    wk_view copy;
    if (!wk_gpu_scratch_view(&c->scratch, &copy, c->dtype, WK_ATTENTION_RANK, view->layout.sizes))
        return false;
    *operand = heads_of(&copy);
    return wk_cuda_copy(c->device, view, &copy);
}

static bool align_all(call *c, const wk_kernel *kernel) {
    const wk_view *in = kernel->inputs;
    return align(c, &c->job.q, &in[WK_ATTENTION_Q]) && align(c, &c->job.k, &in[WK_ATTENTION_K]) &&
           align(c, &c->job.v, &in[WK_ATTENTION_V]) &&
           (!c->job.gradient.start || (align(c, &c->job.result, &in[WK_ATTENTION_RESULT]) &&
                                       align(c, &c->job.gradient, &in[WK_ATTENTION_GRADIENT])));
}

static wk_cuda_attention_arguments job_of(const wk_kernel *kernel) {
    const wk_attention_arguments *arguments = kernel->arguments;
    const wk_view *in = kernel->inputs, *out = kernel->outputs;
    const int64_t *q = in[WK_ATTENTION_Q].layout.sizes, *v = in[WK_ATTENTION_V].layout.sizes;
    wk_cuda_attention_arguments job = {
        .q = heads_of(&in[WK_ATTENTION_Q]),
        .k = heads_of(&in[WK_ATTENTION_K]),
        .v = heads_of(&in[WK_ATTENTION_V]),
        .result = arguments->backward ? heads_of(&in[WK_ATTENTION_RESULT]) : output_of(&out[0]),
        .statistics = heads_of(arguments->backward ? &in[WK_ATTENTION_STATISTICS] : &out[1]),
        .scale = arguments->scale,
        .softcap = arguments->softcap,
        .boost = wk_dropout_boost(arguments->dropout),
        .threshold = wk_dropout_threshold(arguments->dropout),
        .batches = (int)q[WK_AXIS_BATCH],
        .heads = (int)q[WK_AXIS_HEADS],
        .key_heads = (int)v[WK_AXIS_HEADS],
        .queries = (int)q[WK_AXIS_LENGTH],
        .keys = (int)v[WK_AXIS_LENGTH],
        .size = (int)q[WK_AXIS_SIZE],
        .value_size = (int)v[WK_AXIS_SIZE],
        .sharers = (int)(q[WK_AXIS_HEADS] / v[WK_AXIS_HEADS]),
        .least_lead = (int)arguments->least_lead,
        .most_lead = (int)arguments->most_lead,
    };
    if (arguments->backward) {
        job.gradient = heads_of(&in[WK_ATTENTION_GRADIENT]);
        job.dq = output_of(&out[WK_ATTENTION_Q]);
        job.dk = output_of(&out[WK_ATTENTION_K]);
        job.dv = output_of(&out[WK_ATTENTION_V]);
    }
    if (arguments->masked) {
        job.mask = heads_of(&in[wk_attention_mask_input(arguments)]);
        job.mask_bytes = wk_dtypes[in[wk_attention_mask_input(arguments)].dtype].size;
    }
    if (arguments->dropout > 0) {
        job.seed = (const uint32_t *)wk_view_start(&in[kernel->input_count - 1]);
        job.seed_stride = in[kernel->input_count - 1].layout.strides[0];
    }
    return job;
}

static int widest_row(const call *c) { return (int)wk_larger(c->job.size, c->job.value_size); }

/* ---- A few queries ---- */

static int64_t lanes_for_row(const call *c) {
    return wk_gpu_power_of_two((int64_t)widest_row(c) * wk_dtypes[c->dtype].size / CHUNK);
}

static bool can_decode(const call *c) {
    return !c->job.gradient.start && !c->job.seed && c->job.queries <= FEW_QUERIES && has_whole_chunks(c) &&
           lanes_for_row(c) <= WK_GPU_WARP;
}

static bool decode(call *c) {
    const wk_cuda *gpu = wk_cuda_of(c->device);
    int lanes = (int)lanes_for_row(c), in_round = WK_CUDA_DECODE_AHEAD * WK_CUDA_DECODE_THREADS / lanes;
    int64_t rows = (int64_t)c->job.batches * c->job.heads * c->job.queries;
    int64_t seen = wk_lesser(c->job.keys, c->job.most_lead - c->job.least_lead + 1);
    int cluster = gpu->architecture >= 90 && rows < gpu->processors && seen > in_round ? CLUSTER : 1;
    return launch(c, (variant){DECODE, .width = lanes, .resident = 4, .cluster = cluster}, rows * cluster, 0);
}

/* ---- Tiles ---- */

/* What rows are padded to in shared memory, or 0 if only plain_engine can take them. */
static int tensor_width(const call *c) {
    int architecture = wk_cuda_of(c->device)->architecture;
    int most_bytes = architecture == 90 ? 512 : architecture >= 80 ? 256 : 0; /* that it has room for */
    if (c->dtype == WK_F64 || !has_whole_chunks(c) || widest_row(c) > most_bytes / wk_dtypes[c->dtype].size)
        return 0;
    return (int)wk_gpu_power_of_two(wk_larger(widest_row(c), TILE));
}

typedef struct {
    int panels, groups, held_tiles, resident;
    int general_resident; /* options take more registers */
} block_shape;

/* The fastest on an H100. */
/* clang-format off */
static const block_shape plain_shapes[] = {
    [ATTEND] =                {1, 1, 0, 3, 3},
    [DIFFERENTIATE_QUERIES] = {1, 1, 0, 3, 3},
    [DIFFERENTIATE_KEYS] =    {1, 1, 0, 2, 2},
};
static const block_shape half_shapes[][3] = {
    /* width:                   64               128              256 */
    [ATTEND] =                {{1, 1, 1, 5, 4}, {2, 2, 1, 2, 1}, {4, 2, 1, 1, 1}},
    [DIFFERENTIATE_QUERIES] = {{1, 1, 2, 4, 2}, {2, 1, 2, 2, 2}, {4, 1, 2, 1, 1}},
    [DIFFERENTIATE_KEYS] =    {{1, 1, 2, 3, 2}, {2, 1, 2, 2, 2}, {2, 1, 2, 1, 1}},
};
static const block_shape f32_shapes[][2] = {
    [ATTEND] =                {{1, 1, 1, 2, 2}, {2, 2, 1, 1, 1}},
    [DIFFERENTIATE_QUERIES] = {{1, 1, 2, 2, 2}, {2, 1, 2, 1, 1}},
    [DIFFERENTIATE_KEYS] =    {{1, 1, 2, 2, 2}, {1, 1, 2, 1, 1}},
};
/* clang-format on */

/* The lean kernels find peaks before they scale, which takes a scale that is positive as an f32. */
static bool needs_general(const wk_cuda_attention_arguments *job) {
    return job->mask.start || job->softcap > 0 || !((float)job->scale > 0);
}

static variant variant_for(const call *c, pass which) {
    int width = tensor_width(c);
    const block_shape *shape =
        !width ? &plain_shapes[which]
               : &(c->dtype == WK_F32 ? f32_shapes[which] : half_shapes[which])[width / (2 * TILE)];
    bool general = !width || needs_general(&c->job);
    variant of = {which,         .width = width,         shape->panels,
                  shape->groups, shape->held_tiles,      general ? shape->general_resident : shape->resident,
                  general,       !general && c->job.seed};
    if (of.drops && of.resident > 2) of.resident--; /* Philox takes registers */
    if (c->dtype == WK_F64) of.resident = 1;
    return of;
}

static bool walk_tiles(call *c, pass which) {
    wk_cuda_attention_arguments *job = &c->job;
    variant of = variant_for(c, which);
    bool by_key = which == DIFFERENTIATE_KEYS;
    int columns = by_key ? widest_row(c) : which == ATTEND ? job->value_size : job->size;
    job->slices = (int)wk_ceil_div(columns, of.panels * TILE);

    int64_t heads = (int64_t)job->batches * (by_key ? job->key_heads : job->heads);
    int64_t head_bytes = (int64_t)(by_key ? job->queries : job->keys) * (job->size + job->value_size) *
                         wk_dtypes[c->dtype].size;
    job->section = (int)wk_ceil_div(heads, wk_ceil_div(heads, wk_ceil_div(SECTION_BYTES, head_bytes)));

    int shared_bytes = wk_cuda_attention_operand_bytes(of.width * wk_dtypes[c->dtype].size,
                                                       of.groups * of.held_tiles, computed_bytes(c));
    if (by_key) shared_bytes += WK_CUDA_ATTENTION_STAGES * TILE * WK_CUDA_ATTENTION_FACTS * computed_bytes(c);
    int64_t bands = wk_ceil_div(by_key ? job->keys : job->queries, of.groups * TILE);
    return launch(c, of, heads * bands * job->slices, shared_bytes);
}

/* Each distinct tile of a broadcast mask is surveyed once. */
static bool survey_mask(call *c) {
    call distinct = *c;
    wk_cuda_attention_arguments *job = &distinct.job;
    if (!job->mask.batch) job->batches = 1;
    if (!job->mask.head) job->heads = 1;
    if (!job->mask.row) job->queries = 1;
    if (!job->mask.column) job->keys = 1;
    wk_view survey;
    if (!wk_gpu_scratch_view(&c->scratch, &survey, WK_U8, WK_ATTENTION_RANK,
                             (int64_t[]){job->batches, job->heads, wk_ceil_div(job->queries, TILE),
                                         wk_ceil_div(job->keys, TILE)}))
        return false;
    c->job.survey = job->survey = heads_of(&survey);
    return launch(&distinct, (variant){SURVEY_MASK, .groups = 1, .resident = 1},
                  wk_layout_count(&survey.layout), 0);
}

static bool differentiate(call *c) {
    wk_view facts;
    if (!wk_gpu_scratch_view(
            &c->scratch, &facts, wk_dtypes[c->dtype].computed_as, WK_ATTENTION_RANK,
            (int64_t[]){c->job.batches, c->job.heads, c->job.queries, WK_CUDA_ATTENTION_FACTS}))
        return false;
    c->job.facts = facts.memory;
    return walk_tiles(c, DIFFERENTIATE_QUERIES) && walk_tiles(c, DIFFERENTIATE_KEYS);
}

static bool run(call *c, const wk_kernel *kernel) {
    if ((can_decode(c) || tensor_width(c)) && !align_all(c, kernel)) return false;
    if (can_decode(c)) return decode(c);
    if (c->job.mask.start && !survey_mask(c)) return false;
    return c->job.gradient.start ? differentiate(c) : walk_tiles(c, ATTEND);
}

bool wk_cuda_accepts_attention(wk_device *device WK_UNUSED, const wk_kernel *kernel) {
    const int64_t *q = kernel->inputs[WK_ATTENTION_Q].layout.sizes,
                  *v = kernel->inputs[WK_ATTENTION_V].layout.sizes;
    return wk_larger(q[WK_AXIS_BATCH] * q[WK_AXIS_HEADS], wk_larger(q[WK_AXIS_LENGTH], v[WK_AXIS_LENGTH])) <=
               MOST_COUNT &&
           wk_larger(q[WK_AXIS_SIZE], v[WK_AXIS_SIZE]) <= MOST_COUNT;
}

bool wk_cuda_run_attention(wk_device *device, const wk_kernel *kernel) {
    call c = {device, kernel->inputs[WK_ATTENTION_Q].dtype, job_of(kernel), {.device = device}};
    bool ran = run(&c, kernel);
    wk_gpu_scratch_free(&c.scratch);
    return ran;
}
