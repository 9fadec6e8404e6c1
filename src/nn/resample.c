/* The composite behind wk_interpolate and its gradient; kernel/resample.h says what it computes. */
#include "nn/resample.h"

#include "tensor/composite.h"

static bool are_taps(wk_tensor *places, wk_tensor *weights, wk_tensor *planes) {
    return wk_rank(places) == 2 && wk_dtype_of(places) == WK_I32 &&
           wk_dims_equal(wk_shape_of(weights), wk_shape_of(places)) &&
           wk_dtype_of(weights) == wk_wide_of(wk_dtype_of(planes));
}

static int results(wk_tensors inputs, const void *arguments WK_UNUSED, wk_tensor_type *types) {
    wk_tensor *const *in = inputs.at, *planes = in[WK_PLANES];
    if (inputs.count != WK_RESAMPLE_INPUTS || wk_rank(planes) != 3 || wk_kind_of(planes) != WK_KIND_FLOAT ||
        !are_taps(in[WK_ROW_PLACES], in[WK_ROW_WEIGHTS], planes) ||
        !are_taps(in[WK_COLUMN_PLACES], in[WK_COLUMN_WEIGHTS], planes))
        return wk_refuse(WK_ERR_ARGUMENT, "cannot resample %s in this way", wk_tensor_text(planes).text);
    wk_dims shape =
        WK_DIMS(wk_size(planes, 0), wk_size(in[WK_ROW_PLACES], 0), wk_size(in[WK_COLUMN_PLACES], 0));
    types[0] = (wk_tensor_type){shape, wk_dtype_of(planes)};
    return 1;
}

/* Along the last dimension, which then changes places with the one before. */
static wk_tensor *resample_columns(wk_tensor *planes, wk_tensor *places, wk_tensor *weights) {
    int64_t from = wk_size(planes, -1);
    wk_tensor *inside = wk_logical_and(wk_greater_equal(places, wk_zero()), wk_less(places, wk_int(from)));
    wk_tensor *taken = wk_select(planes, -1, wk_bounded(wk_where(inside, places, wk_zero()), from));
    return wk_transpose(wk_squeeze(wk_sum_dim(wk_where(inside, wk_mul(taken, weights), wk_zero()), -1), -1));
}

static bool expand(wk_tensors inputs, const void *arguments WK_UNUSED, wk_tensor **made) {
    wk_tensor *const *in = inputs.at, *planes = in[WK_PLANES];
    wk_taps rows = {in[WK_ROW_PLACES], in[WK_ROW_WEIGHTS]},
            columns = {in[WK_COLUMN_PLACES], in[WK_COLUMN_WEIGHTS]};
    if (wk_numel(planes) == 0)
        *made = wk_zeros(WK_DIMS(wk_size(planes, 0), wk_size(rows.places, 0), wk_size(columns.places, 0)),
                         wk_dtype_of(planes), wk_device_of(planes));
    else if (wk_is_half(wk_dtype_of(planes))) *made = wk_resample(wk_as_wide(planes), rows, columns);
    else
        *made = resample_columns(resample_columns(planes, columns.places, columns.weights), rows.places,
                                 rows.weights);
    return *made != NULL;
}

const wk_composite wk_resample_composite = {
    .kernel = WK_COMPOSITE_KERNEL("resample", WK_RESAMPLE),
    .fields = (const wk_field[]){{0}},
    .results = results,
    .expand = expand,
};

wk_tensor *wk_resample(wk_tensor *planes, wk_taps rows, wk_taps columns) {
    return wk_composite_of(&wk_resample_composite,
                           WK_TENSORS(planes, rows.places, rows.weights, columns.places, columns.weights),
                           "");
}
