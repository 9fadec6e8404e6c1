/* The composite behind wk_interpolate and its gradient; kernel/resample.h says what it computes. */
#include "nn/resample.h"

#include "tensor/composite.h"

static wk_taps taps_among(wk_tensors inputs, int places, int weights) {
    return (wk_taps){inputs.at[places], weights < inputs.count ? inputs.at[weights] : wk_none()};
}

static wk_taps rows_among(wk_tensors inputs) { return taps_among(inputs, WK_ROW_PLACES, WK_ROW_WEIGHTS); }

static wk_taps columns_among(wk_tensors inputs) {
    return taps_among(inputs, WK_COLUMN_PLACES, WK_COLUMN_WEIGHTS);
}

static bool are_taps(wk_taps taps, wk_tensor *planes) {
    if (wk_rank(taps.places) != 2 || wk_dtype_of(taps.places) != WK_I32) return false;
    return taps.weights == wk_none() || (wk_dims_equal(wk_shape_of(taps.weights), wk_shape_of(taps.places)) &&
                                         wk_dtype_of(taps.weights) == wk_wide_of(wk_dtype_of(planes)));
}

static int results(wk_tensors inputs, const void *arguments WK_UNUSED, wk_tensor_type *types) {
    wk_tensor *const *in = inputs.at, *planes = in[WK_PLANES];
    if ((inputs.count != WK_RESAMPLE_INPUTS && inputs.count != WK_ROW_WEIGHTS) || wk_rank(planes) != 3 ||
        wk_kind_of(planes) != WK_KIND_FLOAT || !are_taps(rows_among(inputs), planes) ||
        !are_taps(columns_among(inputs), planes))
        return wk_refuse(WK_ERR_ARGUMENT, "cannot resample %s in this way", wk_tensor_text(planes).text);
    wk_dims shape =
        WK_DIMS(wk_size(planes, 0), wk_size(in[WK_ROW_PLACES], 0), wk_size(in[WK_COLUMN_PLACES], 0));
    types[0] = (wk_tensor_type){shape, wk_dtype_of(planes)};
    return 1;
}

/* Along the last dimension, which then changes places with the one before. */
static wk_tensor *resample_columns(wk_tensor *planes, wk_taps taps) {
    int64_t from = wk_size(planes, -1);
    wk_tensor *inside =
        wk_logical_and(wk_greater_equal(taps.places, wk_zero()), wk_less(taps.places, wk_int(from)));
    wk_tensor *terms = wk_select(planes, -1, wk_bounded(wk_where(inside, taps.places, wk_zero()), from));
    if (taps.weights != wk_none()) terms = wk_mul(terms, taps.weights);
    return wk_transpose(wk_squeeze(wk_sum_dim(wk_where(inside, terms, wk_zero()), -1), -1));
}

static bool expand(wk_tensors inputs, const void *arguments WK_UNUSED, wk_tensor **made) {
    wk_tensor *planes = inputs.at[WK_PLANES];
    wk_taps rows = rows_among(inputs), columns = columns_among(inputs);
    if (wk_numel(planes) == 0)
        *made = wk_zeros(WK_DIMS(wk_size(planes, 0), wk_size(rows.places, 0), wk_size(columns.places, 0)),
                         wk_dtype_of(planes), wk_device_of(planes));
    else if (wk_is_half(wk_dtype_of(planes))) *made = wk_resample(wk_as_wide(planes), rows, columns);
    else *made = resample_columns(resample_columns(planes, columns), rows);
    return *made != NULL;
}

const wk_composite wk_resample_composite = {
    .kernel = WK_COMPOSITE_KERNEL("resample", WK_RESAMPLE),
    .fields = (const wk_field[]){{0}},
    .results = results,
    .expand = expand,
};

wk_tensor *wk_resample(wk_tensor *planes, wk_taps rows, wk_taps columns) {
    wk_tensor *inputs[] = {planes, rows.places, columns.places, rows.weights, columns.weights};
    int count = rows.weights == wk_none() ? WK_ROW_WEIGHTS : WK_RESAMPLE_INPUTS;
    return wk_composite_of(&wk_resample_composite, (wk_tensors){count, inputs}, "");
}
