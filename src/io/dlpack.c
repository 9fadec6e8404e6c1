#include "io/dlpack.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tensor/capture.h"
#include "tensor/data.h"

static wk_dl_dtype dl_dtype_of(wk_dtype dtype) {
    uint8_t code = dtype == WK_BOOL          ? WK_DL_BOOL
                   : dtype == WK_BF16        ? WK_DL_BFLOAT
                   : wk_is_float(dtype)      ? WK_DL_FLOAT
                   : wk_is_signed_int(dtype) ? WK_DL_INT
                                             : WK_DL_UINT;
    return (wk_dl_dtype){code, (uint8_t)(8 * wk_dtypes[dtype].size), 1};
}

static bool await_others(wk_device *device) {
    return !device->backend->await_others || device->backend->await_others(device);
}

/* ---- Out ---- */

/* Its reference to the node is what keeps sets and kernels from reusing the memory. */
typedef struct {
    wk_dl_tensor lent;
    wk_node *node;
    wk_layout layout;
} loan;

/* A borrower frees its tensor as soon as it has queued the last kernel that reads it. */
static void end_loan(wk_dl_tensor *lent) {
    loan *ended = lent->manager;
    await_others(ended->node->device);
    wk_node_release(ended->node);
    wk_dealloc(ended);
}

static wk_tensor *with_forward_strides(wk_tensor *t) {
    if (!t) return NULL;
    wk_layout layout;
    wk_node_layout(wk_node_of(t), &layout);
    for (int dim = 0; dim < layout.rank; dim++)
        if (layout.strides[dim] < 0 && layout.sizes[dim] > 1) return wk_contiguous(t);
    return t;
}

static int32_t kind_of(const wk_device *device) {
    if (device->backend->on_host) return WK_DL_CPU;
    if (strcmp(device->backend->name, "cuda") == 0) return WK_DL_CUDA;
    return wk_refuse(WK_ERR_UNSUPPORTED, "%s cannot share its memory", device->name);
}

static wk_dl_tensor *lend(wk_node *node, int32_t device_kind) {
    loan *made = wk_alloc(1, sizeof *made);
    if (!made) return NULL;
    wk_view view;
    wk_node_describe(node, &view);
    *made = (loan){.node = wk_node_retain(node), .layout = view.layout};
    /* Any that are negative by now step to no element. */
    for (int dim = 0; dim < node->rank; dim++) made->layout.strides[dim] = llabs(view.layout.strides[dim]);
    made->lent = (wk_dl_tensor){.major = WK_DL_MAJOR,
                                .manager = made,
                                .deleter = end_loan,
                                .flags = WK_DL_READ_ONLY,
                                .data = node->count ? wk_view_start(&view) : NULL,
                                .device_kind = device_kind,
                                .device_index = node->device->index,
                                .rank = node->rank,
                                .dtype = dl_dtype_of(node->dtype),
                                .shape = made->layout.sizes,
                                .strides = made->layout.strides};
    return &made->lent;
}

struct DLManagedTensorVersioned *wk_to_dlpack(wk_tensor *t) {
    WK_ENTER;
    t = wk_detach(wk_dequantize(wk_readable(t)));
    int32_t device_kind = t ? kind_of(wk_device_of(t)) : 0;
    if (!device_kind) return NULL;
    t = with_forward_strides(t);
    bool ready = t && wk_eval(WK_TENSORS(t)) == WK_OK && wk_checks_pass(t->value.checks, true) &&
                 wk_sync(wk_device_of(t)) == WK_OK;
    return ready ? lend(wk_node_of(t), device_kind) : NULL;
}

/* ---- In ---- */

static wk_device *device_of(const wk_dl_tensor *given) {
    if (given->device_kind == WK_DL_CPU || given->device_kind == WK_DL_CUDA_PINNED) return wk_host();
    if (given->device_kind != WK_DL_CUDA && given->device_kind != WK_DL_CUDA_MANAGED)
        return wk_fail(WK_ERR_UNSUPPORTED, "DLPack's device type %d is neither the CPU nor CUDA",
                       given->device_kind);
    char name[24];
    snprintf(name, sizeof name, "cuda:%d", given->device_index);
    return wk_device_get(name);
}

static wk_dtype dtype_of(wk_dl_dtype given) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        wk_dl_dtype known = dl_dtype_of(dtype);
        if (memcmp(&given, &known, sizeof known) == 0) return dtype;
    }
    wk_refuse(WK_ERR_UNSUPPORTED, "Wick has no dtype of DLPack's type code %d, bits %d and lanes %d",
              given.code, given.bits, given.lanes);
    return WK_DTYPE_NONE;
}

static bool is_understood(const wk_dl_tensor *given) {
    if (given->major != WK_DL_MAJOR)
        return wk_refuse(WK_ERR_UNSUPPORTED, "the tensor is of DLPack %u.%u, and Wick takes %d.x",
                         given->major, given->minor, WK_DL_MAJOR);
    return (given->rank <= 0 || wk_given(given->shape, "the shape")) &&
           wk_shape_is_valid(given->rank, given->shape) && dtype_of(given->dtype);
}

static void give_back(wk_dl_tensor *given) {
    if (given->deleter) given->deleter(given);
}

/* A GPU may not yet have run the kernels that read the memory. */
static void finish_and_give_back(void *given) {
    wk_sync(device_of(given));
    give_back(given);
}

/* The bytes themselves, if they are all 0 or 1 as a stored bool's must be. */
static wk_tensor *as_bools(wk_tensor *bytes) {
    if (!bytes || wk_numel(bytes) == 0) return wk_cast(bytes, WK_BOOL);
    uint8_t greatest;
    if (wk_read(wk_max(bytes), WK_U8, &greatest, sizeof greatest)) return NULL;
    wk_layout layout;
    wk_node_layout(wk_node_of(bytes), &layout);
    return greatest > 1 ? wk_cast(bytes, WK_BOOL) : wk_view_of(bytes, &layout, WK_BOOL);
}

wk_tensor *wk_from_dlpack(struct DLManagedTensorVersioned *managed) {
    WK_ENTER;
    if (!wk_given(managed, "the DLPack tensor")) return NULL;
    wk_device *device = is_understood(managed) ? device_of(managed) : NULL;
    if (!device || !await_others(device)) return give_back(managed), NULL;
    wk_dtype dtype = dtype_of(managed->dtype);
    wk_dims shape = wk_dims_from(managed->rank, managed->shape);
    wk_dims strides = managed->strides ? wk_dims_from(managed->rank, managed->strides) : WK_NO_DIMS;
    const char *data = managed->data ? (const char *)managed->data + managed->byte_offset : NULL;
    wk_tensor *raw =
        wk_borrow(data, shape, strides, wk_raw_dtype(dtype), device, finish_and_give_back, managed);
    return wk_give(dtype == WK_BOOL ? as_bools(raw) : raw);
}
