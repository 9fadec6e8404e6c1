/* The parts of NVIDIA's libraries that the backend uses. They are declared here and loaded at run time,
 * so that Wick builds without the toolkit and runs without a GPU. Handles are `void *`, enums are ints,
 * and each function returns 0 on success. */
#pragma once

#include "base/common.h"

/* With this and later, a kernel's arguments may pass 4 KB, and a graph's kernels may start early. */
enum { WK_CUDA_OLDEST_VERSION = 12030 };

enum {
    WK_CU_ERROR_OUT_OF_MEMORY = 2,
    WK_CU_ERROR_STUB_LIBRARY = 34,
    WK_CU_ERROR_NOT_READY = 600,
    WK_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    WK_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    WK_CU_STREAM_NON_BLOCKING = 1,
    WK_CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    WK_CU_EVENT_DISABLE_TIMING = 2,
    WK_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
};

/* CUlaunchAttribute */
typedef struct {
    int which;
    _Alignas(8) int value[16];
} wk_cu_attribute;

/* CUlaunchConfig */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const wk_cu_attribute *attributes;
    unsigned attribute_count;
} wk_cu_launch;

/* CUDA_KERNEL_NODE_PARAMS */
typedef struct {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra, *kernel, *context;
} wk_cu_kernel_node;

/* clang-format off */
/*    name                      suffix of its symbol, parameters */
#define WK_DRIVER_FUNCTIONS(X)                                                                              \
    X(cuInit,                   "",    unsigned flags)                                                      \
    X(cuDriverGetVersion,       "",    int *version)                                                        \
    X(cuGetErrorString,         "",    int error, const char **text)                                        \
    X(cuDeviceGetCount,         "",    int *count)                                                          \
    X(cuDeviceGet,              "",    int *device, int index)                                              \
    X(cuDeviceGetName,          "",    char *name, int size, int device)                                    \
    X(cuDeviceTotalMem,         "_v2", size_t *bytes, int device)                                           \
    X(cuDeviceGetAttribute,     "",    int *value, int attribute, int device)                               \
    X(cuDevicePrimaryCtxRetain, "",    void **context, int device)                                          \
    X(cuDevicePrimaryCtxRelease, "_v2", int device)                                                         \
    X(cuCtxPushCurrent,         "_v2", void *context)                                                       \
    X(cuCtxPopCurrent,          "_v2", void **context)                                                      \
    X(cuStreamCreate,           "",    void **stream, unsigned flags)                                       \
    X(cuStreamSynchronize,      "",    void *stream)                                                        \
    X(cuStreamWaitEvent,        "",    void *stream, void *event, unsigned flags)                           \
    X(cuEventCreate,            "",    void **event, unsigned flags)                                        \
    X(cuEventDestroy,           "_v2", void *event)                                                         \
    X(cuEventRecord,            "",    void *event, void *stream)                                           \
    X(cuEventSynchronize,       "",    void *event)                                                         \
    X(cuMemAlloc,               "_v2", void **memory, size_t bytes)                                         \
    X(cuMemFree,                "_v2", void *memory)                                                        \
    X(cuMemHostAlloc,           "",    void **host, size_t bytes, unsigned flags)                           \
    X(cuMemcpyHtoDAsync,        "_v2", void *memory, const void *host, size_t bytes, void *stream)          \
    X(cuMemcpyDtoHAsync,        "_v2", void *host, const void *memory, size_t bytes, void *stream)          \
    X(cuMemFreeHost,            "",    void *host)                                                          \
    X(cuEventQuery,             "",    void *event)                                                         \
    X(cuEventElapsedTime,       "",    float *milliseconds, void *earlier, void *later)                     \
    X(cuStreamDestroy,          "_v2", void *stream)                                                        \
    X(cuStreamBeginCapture,     "_v2", void *stream, int mode)                                              \
    X(cuStreamGetCaptureInfo,   "_v3", void *stream, int *status, uint64_t *id, void **graph,               \
                                       void *const **last_nodes, const void **edges, size_t *count)         \
    X(cuStreamEndCapture,       "",    void *stream, void **graph)                                          \
    X(cuGraphInstantiateWithFlags, "", void **executable, void *graph, unsigned long long flags)            \
    X(cuGraphExecKernelNodeSetParams, "_v2", void *executable, void *node, const wk_cu_kernel_node *with)   \
    X(cuGraphLaunch,            "",    void *executable, void *stream)                                      \
    X(cuGraphExecDestroy,       "",    void *executable)                                                    \
    X(cuGraphDestroy,           "",    void *graph)                                                         \
    X(cuModuleLoadData,         "",    void **module, const void *image)                                    \
    X(cuModuleUnload,           "",    void *module)                                                        \
    X(cuModuleGetFunction,      "",    void **function, void *module, const char *name)                     \
    X(cuFuncSetAttribute,       "",    void *function, int attribute, int value)                            \
    X(cuLaunchKernelEx,         "",    const wk_cu_launch *launch, void *function, void **arguments,        \
                                       void **extra)

#define WK_NVRTC_FUNCTIONS(X)                                                                               \
    X(nvrtcVersion,        "", int *major, int *minor)                                                      \
    X(nvrtcCreateProgram,  "", void **program, const char *source, const char *name, int header_count,      \
                               const char *const *headers, const char *const *header_names)                 \
    X(nvrtcDestroyProgram, "", void **program)                                                              \
    X(nvrtcCompileProgram, "", void *program, int option_count, const char *const *options)                 \
    X(nvrtcGetProgramLogSize, "", void *program, size_t *size)                                              \
    X(nvrtcGetProgramLog,  "", void *program, char *log)                                                    \
    X(nvrtcGetCUBINSize,   "", void *program, size_t *size)                                                 \
    X(nvrtcGetCUBIN,       "", void *program, char *cubin)

#define WK_CUBLAS_FUNCTIONS(X)                                                                              \
    X(cublasLtCreate,                       "", void **handle)                                              \
    X(cublasLtMatmulDescCreate,             "", void **operation, int compute_type, int scale_type)         \
    X(cublasLtMatmulDescDestroy,            "", void *operation)                                            \
    X(cublasLtMatmulDescSetAttribute,       "", void *operation, int which, const void *value, size_t size) \
    X(cublasLtMatrixLayoutCreate,           "", void **layout, int type, uint64_t rows, uint64_t columns,   \
                                                int64_t leading)                                            \
    X(cublasLtMatrixLayoutDestroy,          "", void *layout)                                               \
    X(cublasLtMatrixLayoutSetAttribute,     "", void *layout, int which, const void *value, size_t size)    \
    X(cublasLtMatmulPreferenceCreate,       "", void **wishes)                                              \
    X(cublasLtMatmulPreferenceDestroy,      "", void *wishes)                                               \
    X(cublasLtMatmulPreferenceSetAttribute, "", void *wishes, int which, const void *value, size_t size)    \
    X(cublasLtMatmulAlgoGetHeuristic,       "", void *handle, void *operation, void *a, void *b, void *c,   \
                                                void *d, void *wishes, int wanted,                          \
                                                wk_cublas_choice *choices, int *found)                      \
    X(cublasLtMatmul,                       "", void *handle, void *operation, const void *alpha,           \
                                                const void *a, void *a_layout, const void *b,               \
                                                void *b_layout, const void *beta, const void *c,            \
                                                void *c_layout, void *d, void *d_layout,                    \
                                                const void *algorithm, void *workspace,                     \
                                                size_t workspace_bytes, void *stream)

#define WK_CUDNN_FUNCTIONS(X)                                                                               \
    X(cudnnCreate,                   "", void **handle)                                                     \
    X(cudnnSetStream,                "", void *handle, void *stream)                                        \
    X(cudnnBackendCreateDescriptor,  "", int type, void **descriptor)                                       \
    X(cudnnBackendDestroyDescriptor, "", void *descriptor)                                                  \
    X(cudnnBackendSetAttribute,      "", void *descriptor, int which, int type, int64_t count,              \
                                         const void *values)                                                \
    X(cudnnBackendGetAttribute,      "", void *descriptor, int which, int type, int64_t room,               \
                                         int64_t *count, void *values)                                      \
    X(cudnnBackendFinalize,          "", void *descriptor)                                                  \
    X(cudnnBackendExecute,           "", void *handle, void *plan, void *operands)
/* clang-format on */

enum {
    WK_CUDA_R_32F = 0,
    WK_CUDA_R_64F = 1,
    WK_CUDA_R_16F = 2,
    WK_CUDA_R_16BF = 14,
    WK_CUBLAS_STATUS_ALLOC_FAILED = 3,
    WK_CUBLAS_COMPUTE_32F = 68,
    WK_CUBLAS_COMPUTE_64F = 70,
    WK_CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
    WK_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    WK_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
    WK_CUBLASLT_MATMUL_DESC_TRANSA = 3,
    WK_CUBLASLT_MATMUL_DESC_TRANSB = 4,
    WK_CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
    WK_CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
    WK_CUBLASLT_EPILOGUE_BIAS = 4,
    WK_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
    WK_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3,
    WK_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5, /* those of B, C and D follow */
    WK_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2,
};

/* cublasLtMatmulHeuristicResult_t */
typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} wk_cublas_choice;

#define WK_POINTER_(name, suffix, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
/* Each library's functions can be called once its wk_cuda_load_ function has succeeded. */
extern struct wk_cuda_functions {
    WK_DRIVER_FUNCTIONS(WK_POINTER_)
    WK_NVRTC_FUNCTIONS(WK_POINTER_)
    WK_CUBLAS_FUNCTIONS(WK_POINTER_)
    WK_CUDNN_FUNCTIONS(WK_POINTER_)
} wk_nvidia;
#undef WK_POINTER_

/* Each tries once, records nothing, and returns what is missing, or NULL. The driver comes first. */
const char *wk_cuda_load_driver(void);
const char *wk_cuda_load_nvrtc(void);
const char *wk_cuda_load_cublas(void);
const char *wk_cuda_load_cudnn(void);

/* Whether the driver was started before a fork, in an ancestor of this process. It cannot be used then. */
bool wk_cuda_is_inherited(void);

const char *wk_cuda_error_text(int result);
