/* Products with a quantized matrix. kernel/quantized.h describes the composite's inputs. */
#include "base/alloc.h"
#include "kernel/quantized.h"
#include "ops/quantized/parts.h"
#include "ops/quantized/quantized.h"
#include "tensor/composite.h"

enum { FLOATS, CODES, SCALES, BIAS };

typedef struct {
    wk_quantized_matmul_arguments weight; /* first, so that a kernel finds its own */
    int64_t columns;                      /* of the stored weight, which the padded codes do not tell */
} product_arguments;

/* ---- Without a kernel: a panel of the weight at a time becomes floats ---- */

enum { PANEL_ELEMENTS = 1 << 16 };

typedef struct {
    wk_tensor *a, *weight, *bias; /* as wk_multiply_packed takes them, all in one wide dtype */
    bool transposed;
} product;

static wk_tensor *multiply_by_panels(product whole);

/* What up to `length` places along a dimension of the weight contribute. */
static wk_tensor *multiply_panel(product whole, int dim, int64_t start, int64_t length) {
    WK_ENTER;
    length = wk_lesser(length, wk_size(whole.weight, dim) - start);
    int columns = wk_rank(whole.weight) - 1, inner = columns - 1;
    if (dim != columns) whole.a = wk_narrow(whole.a, dim == inner ? columns : dim, start, length);
    if (dim != inner && whole.bias != wk_none()) whole.bias = wk_narrow(whole.bias, dim, start, length);
    whole.weight = wk_narrow(whole.weight, dim, start, length);
    return wk_give(multiply_by_panels(whole));
}

static wk_tensor *join_panels(product whole, int dim, int64_t length) {
    int64_t count = wk_ceil_div(wk_size(whole.weight, dim), length);
    wk_tensor **pieces = wk_alloc((size_t)count, sizeof(wk_tensor *));
    if (!pieces) return NULL;
    for (int64_t i = 0; i < count; i++) pieces[i] = multiply_panel(whole, dim, i * length, length);
    wk_tensor *joined = wk_cat((wk_tensors){(int)count, pieces}, dim);
    wk_dealloc(pieces);
    return joined;
}

static wk_tensor *sum_panels(product whole, int dim, int64_t length) {
    for (int64_t start = 0; whole.bias && start < wk_size(whole.weight, dim); start += length) {
        wk_tensor *before = whole.bias;
        whole.bias = multiply_panel(whole, dim, start, length);
        if (start > 0) wk_free(before);
    }
    return whole.bias;
}

/* Cuts the batch first, and then between the stored rows. */
static wk_tensor *multiply_by_panels(product whole) {
    enum { MOST_PANELS = 1 << 16 };
    if (!whole.a || !whole.weight || !whole.bias) return NULL;
    int inner = wk_rank(whole.weight) - 2, dim = 0;
    while (dim < inner && wk_size(whole.weight, dim) == 1) dim++;
    if (dim == inner && whole.transposed) dim++;
    int64_t count = wk_numel(whole.weight), size = wk_size(whole.weight, dim);
    if (count <= PANEL_ELEMENTS || size == 1 || !wk_is_packed(whole.weight))
        return wk_matmul_add(whole.a, wk_unpacked(whole.weight), whole.bias);
    int64_t length = wk_larger(PANEL_ELEMENTS / (count / size), wk_ceil_div(size, MOST_PANELS));
    return dim == inner ? sum_panels(whole, dim, length) : join_panels(whole, dim, length);
}

/* The weight that the inputs describe, as it is stored. */
static wk_tensor *stored_weight(wk_tensors inputs, const product_arguments *arguments) {
    wk_tensor *codes = inputs.at[CODES], *scales = inputs.at[SCALES];
    wk_quant_scheme scheme = {.block = WK_DIMS(arguments->weight.block_rows, arguments->weight.block_columns),
                              .scale_dtype = wk_dtype_of(scales)};
    while (scheme.value < WK_E2M1 && wk_quant_values[scheme.value].type != arguments->weight.type)
        scheme.value++;
    return wk_from_quantized(codes, scales, wk_shape_with(codes, wk_rank(codes) - 1, arguments->columns),
                             wk_wide_of(wk_dtype_of(inputs.at[FLOATS])), scheme);
}

static bool expand(wk_tensors inputs, const void *arguments, wk_tensor **results) {
    bool transposed = ((const product_arguments *)arguments)->weight.transposed;
    wk_tensor *weight = stored_weight(inputs, arguments);
    wk_tensor *bias = inputs.count > BIAS ? wk_as_wide(inputs.at[BIAS]) : wk_none();
    results[0] = multiply_by_panels((product){wk_as_wide(inputs.at[FLOATS]),
                                              transposed ? wk_transpose(weight) : weight, bias, transposed});
    return results[0] != NULL;
}

/* ---- The composite ---- */

static int product_results(wk_tensors inputs, const void *arguments, wk_tensor_type *types) {
    WK_ENTER;
    const product_arguments *given = arguments;
    wk_tensor *a = inputs.at[FLOATS];
    int rank = wk_rank(a);
    wk_dtype dtype = wk_dtype_of(a);
    if ((inputs.count != BIAS && inputs.count != BIAS + 1) || rank < 2 || wk_rank(inputs.at[CODES]) != rank ||
        !wk_is_float(dtype) || dtype == WK_F64 || (unsigned)given->weight.type > WK_CODE_E2M1)
        return wk_refuse(WK_ERR_ARGUMENT, "%s cannot be multiplied by these codes", wk_tensor_text(a).text);
    wk_tensor *weight = stored_weight(inputs, given);
    if (!weight) return 0;
    int inner = given->weight.transposed ? -1 : -2, outer = given->weight.transposed ? -2 : -1;
    types[0] = (wk_tensor_type){wk_shape_with(a, rank - 1, wk_size(weight, outer)), dtype};
    bool fits = wk_size(a, -1) == wk_size(weight, inner);
    for (int dim = 0; dim < rank - 2; dim++) fits &= wk_size(a, dim) == wk_size(weight, dim);
    if (inputs.count > BIAS)
        fits &= wk_dtype_of(inputs.at[BIAS]) == dtype &&
                wk_dims_equal(wk_shape_of(inputs.at[BIAS]), types[0].shape);
    return fits || wk_refuse(WK_ERR_SHAPE, "%s does not go with the quantized %s and its bias",
                             wk_tensor_text(a).text, wk_tensor_text(weight).text);
}

const wk_composite wk_quantized_matmul_composite = {
    .kernel = WK_COMPOSITE_KERNEL("quantized_matmul", WK_QUANTIZED_MATMUL),
    .arguments_size = sizeof(product_arguments),
    .fields = (const wk_field[]){WK_FIELD(product_arguments, weight.block_rows),
                                 WK_FIELD(product_arguments, weight.block_columns),
                                 WK_FIELD(product_arguments, weight.type),
                                 WK_FIELD(product_arguments, weight.transposed),
                                 WK_FIELD(product_arguments, columns),
                                 {0}},
    .results = product_results,
    .expand = expand,
};

/* ---- Bringing any quantized matrices to that form ---- */

static wk_tensor *with_adjacent_bytes(wk_tensor *codes) {
    if (!codes) return NULL;
    wk_layout layout;
    wk_node_layout(wk_node_of(codes), &layout);
    return layout.strides[layout.rank - 1] == 1 ? codes : wk_contiguous(codes);
}

/* The parts of matrices that are packed along their rows, with scales of their own. */
static wk_parts matrices_of(wk_tensor *weight) {
    wk_parts parts = wk_take_apart(weight);
    wk_packing *packing = &parts.packing;
    int last = parts.shape.count - 1;
    if (packing->axis != last) parts.codes = wk_quant_codes(weight);
    parts.codes = with_adjacent_bytes(parts.codes);
    if (!packing->listed) wk_list_block(&parts, 2);
    for (int dim = 0; dim < last - 1; dim++) wk_split_blocks(&parts, dim);
    return parts;
}

wk_tensor *wk_multiply_packed(wk_tensor *a, wk_tensor *weight, wk_tensor *bias) {
    if (!wk_present(a) || !wk_present(weight) || !bias) return NULL;
    int last = wk_rank(weight) - 1;
    bool transposed = wk_packing_of(weight)->axis == last - 1;
    weight = transposed ? wk_transpose(wk_detach(weight)) : weight;
    if (!weight) return NULL;
    wk_parts parts = matrices_of(weight);
    product_arguments arguments = {{parts.packing.block.at[last - 1], parts.packing.block.at[last],
                                    wk_quant_values[parts.packing.value].type, transposed},
                                   parts.shape.at[last]};
    wk_tensor *operands[] = {wk_detach(a), parts.codes, parts.scales,
                             bias == wk_none() ? bias : wk_detach(bias)};
    wk_tensors inputs = {bias == wk_none() ? BIAS : BIAS + 1, operands};
    if (!wk_all_present(inputs)) return NULL;
    if (wk_dtype_of(a) != WK_F64) return wk_composite_of(&wk_quantized_matmul_composite, inputs, &arguments);
    wk_tensor *result;
    return expand(inputs, &arguments, &result) ? result : NULL;
}
