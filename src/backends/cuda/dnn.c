#include "backends/cuda/dnn.h"

#include "backends/cuda/libraries.h"

enum {
    MOST_CHOICES = 64,    /* of the engines that a heuristic suggests */
    MOST_NOTES = 32,      /* of one engine */
    WORKSPACE_COPIES = 4, /* of the operands, in other layouts or transformed */
    SPARE_WORKSPACE = 32 << 20,
};

static const int64_t operand_ids[WK_DNN_OPERANDS] = {'x', 'w', 'y'};

/* ---- Descriptors ---- */

typedef struct {
    int which, type;
    int64_t count;
    const void *values;
} attribute;

#define LIST(which, type, count, values)                                                                     \
    ((attribute){WK_CUDNN_ATTR_##which, WK_CUDNN_TYPE_##type, count, values})
#define ONE(which, type, value) LIST(which, type, 1, &(value))

static void destroy(void *descriptor) {
    if (descriptor) wk_nvidia.cudnnBackendDestroyDescriptor(descriptor);
}

/* Leaves a finished descriptor in `made`, or NULL. */
static int describe(void **made, int type, const attribute *attributes, int count) {
    *made = NULL;
    int status = wk_nvidia.cudnnBackendCreateDescriptor(type, made);
    for (const attribute *each = attributes; !status && each < attributes + count; each++)
        status =
            wk_nvidia.cudnnBackendSetAttribute(*made, each->which, each->type, each->count, each->values);
    if (!status) status = wk_nvidia.cudnnBackendFinalize(*made);
    if (status) {
        destroy(*made);
        *made = NULL;
    }
    return status;
}

#define DESCRIBE(made, type, ...)                                                                            \
    describe(made, type, (attribute[]){__VA_ARGS__}, WK_COUNT(attribute, __VA_ARGS__))

/* Gives how many there are, or -1. */
static int64_t get_list(void *descriptor, int which, int type, int64_t room, void *values) {
    int64_t count = 0;
    return wk_nvidia.cudnnBackendGetAttribute(descriptor, which, type, room, &count, values)
               ? -1
               : wk_lesser(count, room);
}

/* ---- The graph of one convolution ---- */

typedef struct {
    void *operands[WK_DNN_OPERANDS], *convolution, *operation, *graph;
    int64_t bytes; /* of the operands */
} graph;

/* cuDNN takes two or three spatial dimensions. */
static int describe_operand(graph *made, const wk_dnn_problem *problem, int which, int64_t first,
                            int64_t second, const int64_t *spatial) {
    static const int types[WK_DTYPE_COUNT] = {[WK_F16] = WK_CUDNN_DATA_HALF,
                                              [WK_BF16] = WK_CUDNN_DATA_BFLOAT16,
                                              [WK_F32] = WK_CUDNN_DATA_FLOAT,
                                              [WK_F64] = WK_CUDNN_DATA_DOUBLE};
    int64_t sizes[WK_WINDOW_RANK] = {first, second}, alignment = WK_DNN_ALIGNMENT;
    int rank = WK_LAYERS;
    for (int dim = wk_is_flat(&problem->sliding); dim < WK_SPATIAL_DIMS; dim++) sizes[rank++] = spatial[dim];
    wk_layout layout;
    wk_layout_dense(&layout, rank, sizes);
    made->bytes += wk_layout_count(&layout) * wk_dtypes[problem->dtype].size;
    return DESCRIBE(
        &made->operands[which], WK_CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        ONE(TENSOR_DATA_TYPE, DATA_TYPE, types[problem->dtype]), LIST(TENSOR_DIMENSIONS, INT64, rank, sizes),
        LIST(TENSOR_STRIDES, INT64, rank, layout.strides), ONE(TENSOR_UNIQUE_ID, INT64, operand_ids[which]),
        ONE(TENSOR_BYTE_ALIGNMENT, INT64, alignment));
}

static int describe_convolution(graph *made, const wk_dnn_problem *problem) {
    const wk_sliding *sliding = &problem->sliding;
    int idle = wk_is_flat(sliding), mode = WK_CUDNN_CROSS_CORRELATION;
    int sums = problem->dtype == WK_F64 ? WK_CUDNN_DATA_DOUBLE : WK_CUDNN_DATA_FLOAT;
    int64_t dims = WK_SPATIAL_DIMS - idle;
    return DESCRIBE(&made->convolution, WK_CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                    ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, sums),
                    ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, mode),
                    ONE(CONVOLUTION_SPATIAL_DIMS, INT64, dims),
                    LIST(CONVOLUTION_PRE_PADDINGS, INT64, dims, sliding->padding + idle),
                    LIST(CONVOLUTION_POST_PADDINGS, INT64, dims, sliding->padding + idle),
                    LIST(CONVOLUTION_DILATIONS, INT64, dims, sliding->dilation + idle),
                    LIST(CONVOLUTION_FILTER_STRIDES, INT64, dims, sliding->stride + idle));
}

#define PASS(descriptor, prefix, x, weight, y)                                                               \
    {                                                                                                        \
        WK_CUDNN_BACKEND_OPERATION_CONVOLUTION_##descriptor##_DESCRIPTOR, NAMED(prefix, CONV_DESC),          \
            NAMED(prefix, ALPHA), NAMED(prefix, BETA), NAMED(prefix, x), NAMED(prefix, weight),              \
            NAMED(prefix, y)                                                                                 \
    }
#define NAMED(prefix, name) WK_CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##name

static const struct pass_names {
    int descriptor, convolution, alpha, beta, x, weight, y;
} pass_names[] = {
    [WK_CONVOLVE] = PASS(FORWARD, FORWARD, X, W, Y),
    [WK_CONVOLVE_BACK] = PASS(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [WK_CONVOLVE_WEIGHT] = PASS(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
};

static attribute scale(int which, const wk_dnn_problem *problem, bool one) {
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    if (problem->dtype == WK_F64) return (attribute){which, WK_CUDNN_TYPE_DOUBLE, 1, &doubles[one]};
    return (attribute){which, WK_CUDNN_TYPE_FLOAT, 1, &floats[one]};
}

static attribute part(int which, void *const *descriptor) {
    return (attribute){which, WK_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, descriptor};
}

static bool describe_graph(graph *made, void *handle, const wk_dnn_problem *problem) {
    const wk_sliding *sliding = &problem->sliding;
    const struct pass_names *names = &pass_names[problem->pass];
    void **operands = made->operands;
    return !describe_operand(made, problem, WK_DNN_X, problem->images, problem->x_channels,
                             sliding->x_sizes) &&
           !describe_operand(made, problem, WK_DNN_Y, problem->images, problem->y_channels,
                             sliding->y_sizes) &&
           !describe_operand(made, problem, WK_DNN_WEIGHT, problem->y_channels,
                             problem->x_channels / problem->groups, sliding->taps) &&
           !describe_convolution(made, problem) &&
           !DESCRIBE(&made->operation, names->descriptor, part(names->x, &operands[WK_DNN_X]),
                     part(names->weight, &operands[WK_DNN_WEIGHT]), part(names->y, &operands[WK_DNN_Y]),
                     part(names->convolution, &made->convolution), scale(names->alpha, problem, true),
                     scale(names->beta, problem, problem->adds)) &&
           !DESCRIBE(&made->graph, WK_CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                     ONE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, made->operation),
                     ONE(OPERATIONGRAPH_HANDLE, HANDLE, handle));
}

/* ---- Choosing an engine ---- */

/* As bits; all of them if they cannot be read. */
static uint64_t notes_of(void *engine, int which, int type) {
    int notes[MOST_NOTES];
    int64_t count = get_list(engine, which, type, MOST_NOTES, notes);
    uint64_t bits = count < 0 ? UINT64_MAX : 0;
    for (int64_t i = 0; i < count; i++) bits |= UINT64_C(1) << notes[i] % 64;
    return bits;
}

#define NOTE(name) (1U << WK_CUDNN_NUMERICAL_NOTE_##name)

/* What is asked of a plan. */
typedef struct {
    void *handle, *graph;
    uint64_t unfit; /* numerical notes */
    bool may_compile;
    int64_t most_workspace;
} wishes;

/* An engine must give the same bits on every run, keep full precision, and not spread a NaN over a whole
 * image, as an FFT does. */
static uint64_t unfit_notes(const wk_dnn_problem *problem) {
    uint64_t unfit =
        NOTE(NONDETERMINISTIC) | NOTE(DOWN_CONVERT_INPUTS) | NOTE(REDUCED_PRECISION_REDUCTION) | NOTE(FFT);
    return problem->dtype == WK_F32 && !problem->allow_tf32 ? unfit | NOTE(TENSOR_CORE) : unfit;
}

static bool is_fit(void *choice, const wishes *wanted, bool *compiled) {
    void *engine = NULL;
    bool fit =
        !wk_nvidia.cudnnBackendCreateDescriptor(WK_CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine) &&
        get_list(choice, WK_CUDNN_ATTR_ENGINECFG_ENGINE, WK_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine) == 1 &&
        !(notes_of(engine, WK_CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, WK_CUDNN_TYPE_NUMERICAL_NOTE) &
          wanted->unfit);
    *compiled = fit && notes_of(engine, WK_CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, WK_CUDNN_TYPE_BEHAVIOR_NOTE) &
                           1U << WK_CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    destroy(engine);
    return fit && (wanted->may_compile || !*compiled);
}

static wk_dnn_plan plan_for(void *choice, const wishes *wanted) {
    wk_dnn_plan plan = {0};
    if (is_fit(choice, wanted, &plan.compiled) &&
        !DESCRIBE(&plan.descriptor, WK_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                  ONE(EXECUTION_PLAN_HANDLE, HANDLE, wanted->handle),
                  ONE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, choice)) &&
        get_list(plan.descriptor, WK_CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, WK_CUDNN_TYPE_INT64, 1,
                 &plan.workspace_bytes) == 1 &&
        plan.workspace_bytes <= wanted->most_workspace)
        return plan;
    destroy(plan.descriptor);
    return (wk_dnn_plan){0};
}

/* The first fit one that a heuristic suggests. Nothing is timed, so every run chooses the same. */
static wk_dnn_plan suggested_plan(const wishes *wanted, int mode) {
    wk_dnn_plan plan = {0};
    void *heuristic, *choices[MOST_CHOICES] = {0};
    int status = DESCRIBE(&heuristic, WK_CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                          ONE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, wanted->graph),
                          ONE(ENGINEHEUR_MODE, HEUR_MODE, mode));
    for (int i = 0; !status && i < MOST_CHOICES; i++)
        status = wk_nvidia.cudnnBackendCreateDescriptor(WK_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &choices[i]);
    int64_t count = status ? 0
                           : get_list(heuristic, WK_CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      WK_CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_CHOICES, choices);
    for (int64_t i = 0; i < count && !plan.descriptor; i++) plan = plan_for(choices[i], wanted);
    for (int i = 0; i < MOST_CHOICES; i++) destroy(choices[i]);
    destroy(heuristic);
    return plan;
}

wk_dnn_plan wk_dnn_make_plan(void *handle, const wk_dnn_problem *problem, bool may_compile) {
    graph made = {0};
    wk_dnn_plan plan = {0};
    if (describe_graph(&made, handle, problem)) {
        wishes wanted = {handle, made.graph, unfit_notes(problem), may_compile,
                         WORKSPACE_COPIES * made.bytes + SPARE_WORKSPACE};
        plan = suggested_plan(&wanted, WK_CUDNN_HEUR_MODE_A);
        if (!plan.descriptor) plan = suggested_plan(&wanted, WK_CUDNN_HEUR_MODE_FALLBACK);
    }
    destroy(made.graph);
    destroy(made.operation);
    destroy(made.convolution);
    for (int i = 0; i < WK_DNN_OPERANDS; i++) destroy(made.operands[i]);
    return plan;
}

int wk_dnn_run(void *handle, wk_dnn_plan plan, void *const operands[WK_DNN_OPERANDS], void *workspace) {
    void *pack;
    int status = DESCRIBE(&pack, WK_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                          LIST(VARIANT_PACK_DATA_POINTERS, VOID_PTR, WK_DNN_OPERANDS, operands),
                          LIST(VARIANT_PACK_UNIQUE_IDS, INT64, WK_DNN_OPERANDS, operand_ids),
                          ONE(VARIANT_PACK_WORKSPACE, VOID_PTR, workspace));
    if (!status) status = wk_nvidia.cudnnBackendExecute(handle, plan.descriptor, pack);
    destroy(pack);
    return status;
}
