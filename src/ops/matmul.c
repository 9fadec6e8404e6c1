/* Matrix and cross products. */
#include "ops/quantized/quantized.h"

typedef struct {
    bool by_columns[2]; /* whether each operand lies transposed in memory */
} storage;

static bool is_by_columns(const wk_tensor *t) {
    wk_layout layout;
    wk_node_layout(wk_node_of(t), &layout);
    return layout.strides[layout.rank - 2] == 1 && layout.strides[layout.rank - 1] > 1;
}

/* A gradient is laid out as its operand is, so that an optimizer reads the two side by side. */
static wk_tensor *matmul_gradient(const wk_backward *backward) {
    if (backward->input == 2) return backward->g;
    wk_tensor *left = backward->input == 0 ? backward->g : wk_transpose(backward->inputs[0]);
    wk_tensor *right = backward->input == 0 ? wk_transpose(backward->inputs[1]) : backward->g;
    if (!((const storage *)backward->attributes)->by_columns[backward->input]) return wk_matmul(left, right);
    return wk_transpose(wk_matmul(wk_transpose(right), wk_transpose(left)));
}

static wk_dims batch_with(wk_dims batch, int64_t rows, int64_t columns) {
    batch.at[batch.count++] = rows;
    batch.at[batch.count++] = columns;
    return batch;
}

static wk_tensor *multiply_either_packed(wk_tensor *a, wk_tensor *b, wk_tensor *bias) {
    if (wk_is_packed(b)) return wk_multiply_packed(a, b, bias);
    return wk_transpose(
        wk_multiply_packed(wk_transpose(b), wk_transpose(a), bias == wk_none() ? bias : wk_transpose(bias)));
}

/* Of matrices whose inner sizes agree. One may be packed; the rest have a dtype that the kernel takes. */
static wk_tensor *multiply(wk_tensor *a, wk_tensor *b, wk_tensor *bias) {
    static const wk_descriptor kernel = {.name = "matmul", .role = WK_ROLE_KERNEL, .family = WK_MATMUL};
    static const wk_descriptor product = {
        .name = "matmul", .gradient = matmul_gradient, .reads = {WK_READS_B, WK_READS_A}};
    if (!wk_present(a) || !wk_present(b)) return NULL;
    int64_t m = wk_size(a, -2), k = wk_size(a, -1), n = wk_size(b, -1);
    wk_dims batch = wk_dims_from(wk_rank(a) - 2, wk_node_of(a)->sizes);
    if (!wk_broadcast_shapes(&batch, wk_rank(b) - 2, wk_node_of(b)->sizes)) return NULL;
    wk_dims shape = batch_with(batch, m, n);
    wk_node_spec spec = {&kernel,         shape.count, shape.at, wk_dtype_of(wk_is_packed(a) ? b : a),
                         wk_device_of(a), NULL,        0};
    int count = bias == wk_none() ? 2 : 3;
    wk_tensor *spread[] = {wk_expand(a, batch_with(batch, m, k)), wk_expand(b, batch_with(batch, k, n)),
                           count == 3 ? wk_expand(bias, shape) : bias};
    wk_tensor *result;
    if (k == 0) result = wk_full(shape, count == 3 ? spread[2] : wk_zero(), spec.dtype, spec.device);
    else if (wk_is_packed(spread[0]) || wk_is_packed(spread[1]))
        result = multiply_either_packed(spread[0], spread[1], spread[2]);
    else result = wk_apply(&spec, (wk_tensors){count, spread});
    storage operands = {{is_by_columns(a), is_by_columns(b)}};
    return wk_derive(result, &product, (wk_tensors){count, (wk_tensor *[]){a, b, bias}},
                     WK_ATTRIBUTES(operands));
}

/* One matrix on the right serves the whole batch, which is then just more rows: one large product, and
 * one more for that matrix's gradient, instead of many small ones and their sum. */
static wk_tensor *multiply_batches(wk_tensor *a, wk_tensor *b, wk_tensor *bias) {
    if (wk_rank(a) <= 2 || wk_rank(b) != 2 || (bias != wk_none() && wk_rank(bias) > 1) || wk_is_packed(a))
        return multiply(a, b, bias);
    wk_layout rows;
    wk_node_layout(wk_node_of(a), &rows);
    int64_t count = wk_product(rows.rank - 1, rows.sizes);
    bool copies = !wk_layout_reshape(&rows, 2, (int64_t[]){count, wk_size(a, -1)});
    if (copies && !wk_requires_grad(b)) return multiply(a, b, bias);
    return wk_reshape(multiply(wk_flatten(a, 0, -2), b, bias),
                      wk_shape_with(a, wk_rank(a) - 1, wk_size(b, 1)));
}

wk_tensor *wk_matmul_add(wk_tensor *a, wk_tensor *b, wk_tensor *bias) {
    wk_common common;
    if (!wk_unify((wk_tensors){bias == wk_none() ? 2 : 3, (wk_tensor *[]){a, b, bias}}, &common)) return NULL;
    bool is_row = wk_rank(a) == 1, is_column = wk_rank(b) == 1;
    if (wk_rank(a) == 0 || wk_rank(b) == 0 || wk_size(a, -1) != wk_size(b, is_column ? 0 : -2))
        return wk_fail(WK_ERR_SHAPE, "%s: %s x %s",
                       wk_rank(a) && wk_rank(b) ? "inner sizes differ" : "rank 0 has no rows",
                       wk_tensor_text(a).text, wk_tensor_text(b).text);
    wk_dtype dtype = wk_is_float(common.dtype) ? common.dtype : wk_wide_of(common.dtype);
    /* A quantized operand stays packed, unless it is a left one that is smaller than the right. */
    bool keeps_a = wk_is_packed(a) && wk_numel(a) >= wk_numel(b), keeps_b = wk_is_packed(b) && !keeps_a;
    if (!keeps_a) a = wk_as(a, dtype, common.device);
    if (!keeps_b) b = wk_as(b, dtype, common.device);
    if (is_row) a = wk_unsqueeze(a, 0);
    if (is_column) b = wk_unsqueeze(b, 1);
    wk_tensor *result = multiply_batches(a, b, bias == wk_none() ? bias : wk_as(bias, dtype, common.device));
    if (is_row) result = wk_squeeze(result, -2);
    return wk_as(is_column ? wk_squeeze(result, -1) : result, common.dtype, common.device);
}

wk_tensor *wk_matmul(wk_tensor *a, wk_tensor *b) {
    WK_ENTER;
    return wk_give(wk_matmul_add(a, b, wk_none()));
}

wk_tensor *wk_cross(wk_tensor *a, wk_tensor *b, int dim) {
    WK_ENTER;
    wk_common common;
    if (!wk_unify(WK_TENSORS(a, b), &common) || !wk_resolve_dim(a, &dim)) return NULL;
    if (wk_rank(a) != wk_rank(b) || wk_size(a, dim) != 3 || wk_size(b, dim) != 3)
        return wk_fail(WK_ERR_SHAPE, "%s and %s need one rank, and size 3 along dimension %d",
                       wk_tensor_text(a).text, wk_tensor_text(b).text, dim);
    if (common.dtype == WK_BOOL) return wk_fail(WK_ERR_DTYPE, "takes numbers, not bool");
    a = wk_as_wide(wk_as(a, common.dtype, common.device));
    b = wk_as_wide(wk_as(b, common.dtype, common.device));
    wk_tensor *parts[3];
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        parts[i] = wk_sub(wk_mul(wk_narrow(a, dim, next, 1), wk_narrow(b, dim, last, 1)),
                          wk_mul(wk_narrow(a, dim, last, 1), wk_narrow(b, dim, next, 1)));
    }
    return wk_give(wk_as(wk_cat((wk_tensors){3, parts}, dim), common.dtype, common.device));
}
