/* Compiles only if the backend's declarations agree with the toolkit's headers. */
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#define TEXT_(symbol) #symbol
#define TEXT(symbol) TEXT_(symbol)

#include "backends/cuda/libraries.h"

#define SAME(name) _Static_assert((int)WK_##name == (int)name, #name)
_Static_assert((int)WK_CU_ERROR_OUT_OF_MEMORY == (int)CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
_Static_assert((int)WK_CU_ERROR_STUB_LIBRARY == (int)CUDA_ERROR_STUB_LIBRARY, "stub");
SAME(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
_Static_assert((int)WK_CU_ERROR_NOT_READY == (int)CUDA_ERROR_NOT_READY, "not ready");
SAME(CU_STREAM_NON_BLOCKING);
SAME(CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CU_EVENT_DISABLE_TIMING);
SAME(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(CUDA_R_32F);
SAME(CUDA_R_64F);
SAME(CUDA_R_16F);
SAME(CUDA_R_16BF);
SAME(CUBLAS_STATUS_ALLOC_FAILED);
SAME(CUBLAS_COMPUTE_32F);
SAME(CUBLAS_COMPUTE_64F);
SAME(CUBLAS_COMPUTE_32F_FAST_TF32);
SAME(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
SAME(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
SAME(CUBLASLT_MATMUL_DESC_TRANSA);
SAME(CUBLASLT_MATMUL_DESC_TRANSB);
SAME(CUBLASLT_MATMUL_DESC_EPILOGUE);
SAME(CUBLASLT_MATMUL_DESC_BIAS_POINTER);
SAME(CUBLASLT_EPILOGUE_BIAS);
SAME(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
SAME(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);

#define SAME_LAYOUT(ours, our_field, theirs, their_field)                                                    \
    _Static_assert(sizeof(ours) == sizeof(theirs) &&                                                         \
                       offsetof(ours, our_field) == offsetof(theirs, their_field),                           \
                   #theirs)
SAME_LAYOUT(wk_cu_attribute, value, CUlaunchAttribute, value);
SAME_LAYOUT(wk_cu_launch, attribute_count, CUlaunchConfig, numAttrs);
SAME_LAYOUT(wk_cu_kernel_node, arguments, CUDA_KERNEL_NODE_PARAMS, kernelParams);
SAME_LAYOUT(wk_cublas_choice, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);

/* Its second version needs CUDA 12.8, and every driver has the first. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent earlier, CUevent later);

/* cuda.h renames a function by macro to its current version, such as cuMemAlloc_v2. */
#define HAS_SUFFIX(name, suffix, ...)                                                                        \
    _Static_assert(sizeof TEXT(name) == sizeof #name suffix && sizeof &name, #name);
WK_DRIVER_FUNCTIONS(HAS_SUFFIX)
WK_NVRTC_FUNCTIONS(HAS_SUFFIX)
WK_CUBLAS_FUNCTIONS(HAS_SUFFIX)

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>

#include "backends/cuda/dnn.h"

#pragma GCC diagnostic ignored                                                                               \
    "-Wdeprecated-declarations" /* the first releases of cuDNN 9 need the handles */
#define SAME_IN_CUDNN(name, value) SAME(CUDNN_##name);
WK_CUDNN_CONSTANTS(SAME_IN_CUDNN)
WK_CUDNN_FUNCTIONS(HAS_SUFFIX)
#endif
