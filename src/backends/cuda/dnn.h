/* Convolutions by cuDNN's graph interface: choosing a plan, and running it. Nothing here records an error;
 * a status is cuDNN's. The device's context must be current. */
#pragma once

#include "base/dtype.h"
#include "kernel/window.h"

enum { WK_DNN_ALIGNMENT = 16 }; /* of each operand, in bytes */
enum { WK_DNN_X, WK_DNN_WEIGHT, WK_DNN_Y, WK_DNN_OPERANDS };

/* All that a plan depends on. It has no padding. Operands are dense. */
typedef struct {
    wk_sliding sliding;
    int64_t images, x_channels, y_channels, groups;
    int32_t pass, dtype;
    int32_t adds; /* to what the result holds */
    int32_t allow_tf32;
} wk_dnn_problem;

typedef struct {
    void *descriptor; /* NULL if no engine is fit for the problem */
    int64_t workspace_bytes;
    bool compiled; /* at run time: its code goes with it, so it must outlive any CUDA graph that uses it */
} wk_dnn_plan;

wk_dnn_plan wk_dnn_make_plan(void *handle, const wk_dnn_problem *problem, bool may_compile);
int wk_dnn_run(void *handle, wk_dnn_plan plan, void *const operands[WK_DNN_OPERANDS], void *workspace);

/* clang-format off */
/* cuDNN's constants, without their prefix. */
#define WK_CUDNN_CONSTANTS(X)                                                                               \
    X(STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 4003)                                                   \
    X(STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)                                                 \
    X(DATA_FLOAT, 0) X(DATA_DOUBLE, 1) X(DATA_HALF, 2) X(DATA_BFLOAT16, 9)                                  \
    X(CROSS_CORRELATION, 1) X(HEUR_MODE_FALLBACK, 2) X(HEUR_MODE_A, 3)                                      \
    X(TYPE_HANDLE, 0) X(TYPE_DATA_TYPE, 1) X(TYPE_INT64, 3) X(TYPE_FLOAT, 4) X(TYPE_DOUBLE, 5)              \
    X(TYPE_VOID_PTR, 6) X(TYPE_CONVOLUTION_MODE, 7) X(TYPE_HEUR_MODE, 8) X(TYPE_NUMERICAL_NOTE, 11)         \
    X(TYPE_BACKEND_DESCRIPTOR, 15) X(TYPE_BEHAVIOR_NOTE, 19)                                                \
    X(BACKEND_CONVOLUTION_DESCRIPTOR, 1) X(BACKEND_ENGINE_DESCRIPTOR, 2) X(BACKEND_ENGINECFG_DESCRIPTOR, 3) \
    X(BACKEND_ENGINEHEUR_DESCRIPTOR, 4) X(BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                             \
    X(BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                                                 \
    X(BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11)                                         \
    X(BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)                                           \
    X(BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15) X(BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                         \
    X(BACKEND_TENSOR_DESCRIPTOR, 17)                                                                        \
    X(ATTR_CONVOLUTION_COMP_TYPE, 100) X(ATTR_CONVOLUTION_CONV_MODE, 101)                                   \
    X(ATTR_CONVOLUTION_DILATIONS, 102) X(ATTR_CONVOLUTION_FILTER_STRIDES, 103)                              \
    X(ATTR_CONVOLUTION_POST_PADDINGS, 104) X(ATTR_CONVOLUTION_PRE_PADDINGS, 105)                            \
    X(ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                                                                   \
    X(ATTR_ENGINEHEUR_MODE, 200) X(ATTR_ENGINEHEUR_OPERATION_GRAPH, 201) X(ATTR_ENGINEHEUR_RESULTS, 202)    \
    X(ATTR_ENGINECFG_ENGINE, 300) X(ATTR_EXECUTION_PLAN_HANDLE, 400)                                        \
    X(ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401) X(ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                    \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700) X(ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)        \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702) X(ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)       \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704) X(ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)               \
    X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706) X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)      \
    X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708) X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)     \
    X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710) X(ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)           \
    X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712) X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)  \
    X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)                                                 \
    X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715) X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)        \
    X(ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)                                                        \
    X(ATTR_OPERATIONGRAPH_HANDLE, 800) X(ATTR_OPERATIONGRAPH_OPS, 801)                                      \
    X(ATTR_TENSOR_BYTE_ALIGNMENT, 900) X(ATTR_TENSOR_DATA_TYPE, 901) X(ATTR_TENSOR_DIMENSIONS, 902)         \
    X(ATTR_TENSOR_STRIDES, 903) X(ATTR_TENSOR_UNIQUE_ID, 906)                                               \
    X(ATTR_VARIANT_PACK_UNIQUE_IDS, 1000) X(ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                          \
    X(ATTR_VARIANT_PACK_WORKSPACE, 1003)                                                                    \
    X(ATTR_ENGINE_NUMERICAL_NOTE, 1303) X(ATTR_ENGINE_BEHAVIOR_NOTE, 1305)                                  \
    X(NUMERICAL_NOTE_TENSOR_CORE, 0) X(NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                               \
    X(NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2) X(NUMERICAL_NOTE_FFT, 3)                               \
    X(NUMERICAL_NOTE_NONDETERMINISTIC, 4)                                                                   \
    X(BEHAVIOR_NOTE_RUNTIME_COMPILATION, 0)
/* clang-format on */

#define WK_CONSTANT_(name, value) WK_CUDNN_##name = (value),
enum { WK_CUDNN_CONSTANTS(WK_CONSTANT_) };
#undef WK_CONSTANT_
