/* Operations on single elements that keep the codes, where there is one scale in all. */
#include "ops/quantized/parts.h"
#include "ops/quantized/quantized.h"

bool wk_has_one_scale(const wk_tensor *t) { return wk_is_packed(t) && !wk_packing_of(t)->listed; }

static wk_parts loose_parts(wk_tensor *t) {
    wk_parts parts = wk_take_apart(t);
    wk_loosen(&parts);
    parts.codes = wk_cast(parts.codes, WK_U8);
    return parts;
}

static wk_tensor *with_codes(wk_parts parts, wk_tensor *codes) {
    if (!codes) return NULL;
    parts.codes = codes;
    parts.shape = wk_shape_of(codes);
    return wk_put_together(parts);
}

wk_tensor *wk_gather_packed(wk_tensor *t, int dim, wk_tensor *indices) {
    wk_parts parts = loose_parts(t);
    return with_codes(parts, wk_gather(parts.codes, dim, indices));
}

/* The magnitude of a full range's least code is no code, so there both codes and scale become negative. */
wk_tensor *wk_abs_packed(wk_tensor *t) {
    wk_parts parts = loose_parts(t);
    wk_quant_value value = parts.packing.value;
    const wk_quant_traits *traits = &wk_quant_values[value];
    parts.scales = wk_abs(parts.scales);
    if (traits->fraction_bits)
        return with_codes(parts, wk_bitwise_and(parts.codes, wk_int((1 << (wk_quant_bits(value) - 1)) - 1)));
    wk_tensor *magnitudes = wk_abs(wk_decode(parts.codes, value, WK_F32));
    if (wk_is_full_range(value)) {
        magnitudes = wk_neg(magnitudes);
        parts.scales = wk_neg(parts.scales);
    }
    return with_codes(parts, wk_encode(magnitudes, value));
}

wk_tensor *wk_extreme_packed(wk_tensor *t, wk_tensor *chosen, wk_dims dims) {
    wk_parts parts = loose_parts(t);
    wk_tensor *floats = wk_floats_of(parts);
    wk_tensor *is_chosen = wk_bitwise_or(wk_equal(floats, chosen), wk_is_nan(floats));
    return with_codes(parts, wk_max_dims(wk_where(is_chosen, parts.codes, wk_zero()), dims));
}
