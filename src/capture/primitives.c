#include "capture/primitives.h"

#include <string.h>

#include "ops/ops.h"

typedef struct {
    wk_descriptor descriptor;
    int least_inputs, most_inputs;
} primitive;

#define FUSED(name_, opcode_, ...)                                                                           \
    { .name = (name_), .role = WK_ROLE_FUSED, .opcode = (opcode_), __VA_ARGS__ }
#define KERNEL(name_, family_, ...)                                                                          \
    { .name = (name_), .role = WK_ROLE_KERNEL, .family = (family_), __VA_ARGS__ }
#define INPUTS(count) .least_inputs = (count), .most_inputs = (count)

/* Those beside the op table's rows. The names are the file format's, and those of the descriptors that the
 * operations have in src/ops. */
static const primitive primitives[] = {
    {FUSED("constant", WK_DO_CONSTANT, ), INPUTS(0)},
    {FUSED("index", WK_DO_INDEX, ), INPUTS(0)},
    {FUSED("random", WK_DO_RANDOM, ), INPUTS(0)},
    {FUSED("cast", WK_DO_CAST, ), INPUTS(1)},
    {FUSED("where", WK_DO_WHERE, ), INPUTS(3)},
    {FUSED("sum", WK_DO_REDUCE, .op = WK_OP_add), INPUTS(1)},
    {FUSED("prod", WK_DO_REDUCE, .op = WK_OP_mul), INPUTS(1)},
    {FUSED("max", WK_DO_REDUCE, .op = WK_OP_maximum), INPUTS(1)},
    {FUSED("min", WK_DO_REDUCE, .op = WK_OP_minimum), INPUTS(1)},
    {KERNEL("cumsum", WK_SCAN, .op = WK_OP_add), INPUTS(1)},
    {KERNEL("cumprod", WK_SCAN, .op = WK_OP_mul), INPUTS(1)},
    {KERNEL("cummax", WK_SCAN, .op = WK_OP_maximum), INPUTS(1)},
    {KERNEL("cummin", WK_SCAN, .op = WK_OP_minimum), INPUTS(1)},
    {KERNEL("gather", WK_GATHER, ), INPUTS(2)},
    {KERNEL("scatter_assign", WK_SCATTER, .op = WK_OP_add, .updates = true), INPUTS(3)},
    {KERNEL("scatter_add", WK_SCATTER, .op = WK_OP_add, .updates = true), INPUTS(3)},
    {KERNEL("scatter_mul", WK_SCATTER, .op = WK_OP_mul, .updates = true), INPUTS(3)},
    {KERNEL("scatter_max", WK_SCATTER, .op = WK_OP_maximum, .updates = true), INPUTS(3)},
    {KERNEL("scatter_min", WK_SCATTER, .op = WK_OP_minimum, .updates = true), INPUTS(3)},
    {KERNEL("matmul", WK_MATMUL, ), .least_inputs = 2, .most_inputs = 3},
    {{.name = "write", .role = WK_ROLE_WRITE, .updates = true}, INPUTS(2)},
    {{.name = "concat", .role = WK_ROLE_CONCAT}, .least_inputs = 1, .most_inputs = INT32_MAX},
};

const wk_descriptor *wk_primitive_named(const char *name) {
    for (wk_op op = 0; op < WK_OP_COUNT; op++)
        if (strcmp(wk_row_descriptor(op)->name, name) == 0) return wk_row_descriptor(op);
    for (int i = 0; i < WK_LENGTH(primitives); i++)
        if (strcmp(primitives[i].descriptor.name, name) == 0) return &primitives[i].descriptor;
    return NULL;
}

bool wk_layout_fits(const wk_layout *layout, int64_t count) {
    int64_t least = layout->offset, greatest = layout->offset;
    for (int dim = 0; dim < layout->rank; dim++) {
        int64_t reach, *end = layout->strides[dim] < 0 ? &least : &greatest;
        if (layout->sizes[dim] == 0 ||
            __builtin_mul_overflow(layout->strides[dim], layout->sizes[dim] - 1, &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    return least >= 0 && greatest < count;
}

static bool is_index(wk_dtype dtype) { return dtype == WK_I32 || dtype == WK_I64; }

static bool has_type(wk_tensor *t, wk_dims shape, wk_dtype dtype) {
    return wk_dtype_of(t) == dtype && wk_dims_equal(wk_shape_of(t), shape);
}

static bool broadcast_to(wk_tensors inputs, wk_dims shape) {
    wk_dims all = WK_NO_DIMS;
    for (int i = 0; i < inputs.count; i++)
        if (!wk_broadcast_with(&all, inputs.at[i])) return false;
    return wk_dims_equal(all, shape);
}

static bool reduction_is_sound(const wk_domain *domain, wk_tensor *t, wk_dims shape, wk_dtype dtype) {
    return wk_shape_is_valid(3, (int64_t[]){domain->outer, domain->columns, domain->inner}) &&
           domain->columns > 1 && wk_domain_count(*domain) == wk_numel(t) &&
           domain->outer * domain->inner == wk_product(shape.count, shape.at) && wk_is_wide(dtype) &&
           wk_dtype_of(t) == dtype;
}

static bool instruction_is_sound(const wk_node_spec *spec, wk_tensors inputs, wk_dims shape) {
    switch (spec->descriptor->opcode) {
    case WK_DO_CONSTANT: return true;
    case WK_DO_INDEX: return is_index(spec->dtype);
    case WK_DO_RANDOM:
        return spec->dtype == WK_U32 || spec->dtype == WK_U64 || spec->dtype == WK_F32 ||
               spec->dtype == WK_F64;
    case WK_DO_REDUCE: return reduction_is_sound(spec->attributes, inputs.at[0], shape, spec->dtype);
    default: return broadcast_to(inputs, shape);
    }
}

/* Whether `indices` pick along the middle dimension of `lines`. */
static bool are_lines(wk_tensor *lines, wk_tensor *indices) {
    return wk_rank(lines) == 3 && wk_rank(indices) == 3 && wk_numel(lines) > 0 && wk_numel(indices) > 0 &&
           is_index(wk_dtype_of(indices)) &&
           wk_dims_equal(wk_shape_with(lines, 1, wk_size(indices, 1)), wk_shape_of(indices));
}

static bool product_is_sound(wk_tensors inputs, wk_dims shape, wk_dtype dtype) {
    int64_t depth = shape.count >= 2 && wk_rank(inputs.at[0]) == shape.count ? wk_size(inputs.at[0], -1) : 0;
    if (depth == 0 || !(wk_is_wide(dtype) || wk_is_half(dtype))) return false;
    wk_dims left = shape, right = shape;
    left.at[shape.count - 1] = right.at[shape.count - 2] = depth;
    return has_type(inputs.at[0], left, dtype) && has_type(inputs.at[1], right, dtype) &&
           (inputs.count == 2 || has_type(inputs.at[2], shape, dtype));
}

static bool kernel_is_sound(const wk_node_spec *spec, wk_tensors inputs, wk_dims shape) {
    wk_tensor *const *at = inputs.at;
    wk_dtype dtype = spec->dtype;
    switch (spec->descriptor->family) {
    case WK_SCAN: return shape.count == 3 && wk_is_wide(dtype) && has_type(at[0], shape, dtype);
    case WK_GATHER:
        return are_lines(at[0], at[1]) && wk_dtype_of(at[0]) == dtype &&
               wk_dims_equal(wk_shape_of(at[1]), shape);
    case WK_SCATTER:
        return are_lines(at[0], at[1]) && has_type(at[0], shape, dtype) &&
               has_type(at[2], wk_shape_of(at[1]), dtype) &&
               (((const wk_scatter_arguments *)spec->attributes)->assigns ||
                (dtype != WK_BOOL && !wk_is_half(dtype)));
    default: return product_is_sound(inputs, shape, dtype);
    }
}

static bool concat_is_sound(wk_tensors inputs, int dim, wk_dims shape, wk_dtype dtype) {
    if (dim < 0 || dim >= shape.count) return false;
    int64_t left = shape.at[dim];
    for (int i = 0; left >= 0 && i < inputs.count; i++) {
        if (wk_rank(inputs.at[i]) != shape.count) return false;
        left -= shape.at[dim] = wk_size(inputs.at[i], dim);
        if (!has_type(inputs.at[i], shape, dtype)) return false;
    }
    return left == 0;
}

bool wk_primitive_is_sound(const wk_node_spec *spec, wk_tensors inputs) {
    wk_dims shape = wk_dims_from(spec->rank, spec->sizes);
    if (spec->descriptor->opcode == WK_DO_APPLY)
        return wk_row_takes(spec->descriptor->op, inputs.count, *(const wk_dtype *)spec->attributes,
                            spec->dtype) &&
               broadcast_to(inputs, shape);
    const primitive *row = (const primitive *)spec->descriptor;
    if (inputs.count < row->least_inputs || inputs.count > row->most_inputs) return false;
    switch (spec->descriptor->role) {
    case WK_ROLE_FUSED: return instruction_is_sound(spec, inputs, shape);
    case WK_ROLE_KERNEL: return kernel_is_sound(spec, inputs, shape);
    case WK_ROLE_CONCAT: return concat_is_sound(inputs, *(const int *)spec->attributes, shape, spec->dtype);
    default:
        return has_type(inputs.at[0], shape, spec->dtype) && wk_dtype_of(inputs.at[1]) == spec->dtype &&
               wk_numel(inputs.at[1]) <= wk_numel(inputs.at[0]) &&
               wk_layout_fits(spec->attributes, wk_numel(inputs.at[0]));
    }
}
