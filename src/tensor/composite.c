#include "tensor/composite.h"

#include <string.h>

#include "tensor/convert.h"

/* Lays the results out one after the other. Gives the bytes that they take, or -1. */
static int64_t lay_out(wk_results *results, const wk_tensor_type *types) {
    int64_t bytes = 0;
    for (int i = 0; i < results->count; i++) {
        const wk_dims *shape = &types[i].shape;
        if (!wk_shape_is_valid(shape->count, shape->at)) return -1;
        int64_t size = wk_dtypes[types[i].dtype].size;
        results->at[i] = (struct wk_result){types[i], wk_round_up(bytes, WK_CACHE_LINE) / size};
        bytes = (results->at[i].offset + wk_product(shape->count, shape->at)) * size;
        if (results->count > 1 && !wk_shape_is_valid(1, &bytes)) return -1;
    }
    return bytes;
}

static bool runs_whole(const wk_composite *composite, wk_tensors inputs, const wk_results *results) {
    wk_view from[WK_MAX_KERNEL_INPUTS], to[WK_MAX_KERNEL_OUTPUTS];
    for (int i = 0; i < inputs.count; i++) {
        const wk_node *input = wk_node_of(inputs.at[i]);
        if (input->count == 0 || (inputs.at[i]->value.record && wk_grad_is_enabled())) return false;
        from[i].memory = NULL;
        from[i].dtype = input->dtype;
        wk_node_layout(input, &from[i].layout);
    }
    for (int i = 0; i < results->count; i++) {
        wk_describe_result(&results->at[i], NULL, &to[i]);
        if (wk_layout_count(&to[i].layout) == 0) return false;
    }
    wk_kernel kernel = {composite->kernel.family, results->arguments, inputs.count, results->count, from, to};
    return wk_device_accepts(wk_device_of(inputs.at[0]), &kernel);
}

static bool apply_whole(const wk_composite *composite, wk_tensors inputs, const wk_results *results,
                        int64_t bytes, wk_tensor **made) {
    wk_tensor_type type = results->count > 1 ? (wk_tensor_type){WK_DIMS(bytes), WK_U8} : results->at[0].type;
    wk_node_spec spec = {&composite->kernel,         type.shape.count, type.shape.at,  type.dtype,
                         wk_device_of(inputs.at[0]), results,          sizeof *results};
    wk_tensor *all = made[0] = wk_apply(&spec, inputs);
    if (results->count == 1) return all != NULL;
    for (int i = 0; i < results->count; i++) {
        wk_view view;
        wk_describe_result(&results->at[i], NULL, &view);
        made[i] = wk_view_of(all, &view.layout, view.dtype);
        if (!made[i]) return false;
    }
    return true;
}

static bool expand(const wk_composite *composite, wk_tensors inputs, const wk_results *results,
                   wk_tensor **made) {
    if (!composite->expand(inputs, results->arguments, made)) return false;
    for (int i = 0; i < results->count; i++) {
        const wk_tensor_type *type = &results->at[i].type;
        made[i] = wk_contiguous(wk_reshape(wk_cast(made[i], type->dtype), type->shape));
        if (!made[i]) return false;
    }
    return true;
}

int wk_apply_composite(const wk_composite *composite, wk_tensors inputs, const void *arguments,
                       wk_tensor **results) {
    if (inputs.count < 1 || inputs.count > WK_MAX_KERNEL_INPUTS)
        return wk_refuse(WK_ERR_ARGUMENT, "%s cannot have %d inputs", composite->kernel.name, inputs.count);
    wk_device *device = wk_common_device(inputs);
    wk_tensor *bound[WK_MAX_KERNEL_INPUTS];
    for (int i = 0; i < inputs.count; i++)
        if (!device || !(bound[i] = wk_as(inputs.at[i], wk_dtype_of(inputs.at[i]), device))) return 0;
    inputs.at = bound;

    wk_results call = {0};
    wk_tensor_type types[WK_MAX_KERNEL_OUTPUTS];
    call.count = composite->results(inputs, arguments, types);
    int64_t bytes = call.count ? lay_out(&call, types) : -1;
    if (bytes < 0) return 0;
    memcpy(call.arguments, arguments, composite->arguments_size);
    bool made = !composite->expand || runs_whole(composite, inputs, &call)
                    ? apply_whole(composite, inputs, &call, bytes, results)
                    : expand(composite, inputs, &call, results);
    return made ? call.count : 0;
}
