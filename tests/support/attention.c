#include "support/attention.h"

#include <float.h>
#include <stdio.h>

#include "support/test.h"

static wk_tensor *stored_as(storage how, wk_tensor *t) {
    if (how == DENSE) return t;
    if (how == AWKWARD)
        return wk_flip(wk_transpose(wk_contiguous(wk_transpose(wk_flip(t, WK_DIMS(2))))), WK_DIMS(2));
    wk_tensor *inside = wk_swap_dims(t, 1, 2);
    return wk_narrow(wk_swap_dims(wk_cat(WK_TENSORS(wk_neg(inside), inside), 2), 1, 2), 1, wk_size(t, 1),
                     wk_size(t, 1));
}

static wk_tensor *mask_of(wk_device *device, const attention_case *row, wk_dtype dtype) {
    wk_tensor *key = wk_arange(0, row->keys, 1, WK_I32, device);
    wk_tensor *query = wk_unsqueeze(wk_arange(0, row->queries, 1, WK_I32, device), 1);
    wk_tensor *is_third = wk_equal(wk_remainder(query, wk_int(3)), wk_int(2)), *draws;
    switch (row->mask) {
    case PADDING:
        draws = wk_reshape(wk_arange(2, row->batch + 2, 1, WK_I32, device), WK_DIMS(-1, 1, 1, 1));
        return wk_less(wk_mul(key, draws), wk_int(row->keys + 1));
    case SCATTERED:
        draws = sample(device, WK_F32, WK_DIMS(1, row->heads, row->queries, row->keys), 0, 1, 5);
        return wk_greater(draws, wk_where(is_third, wk_num(1), wk_num(0.4)));
    case BLOCKS: return wk_equal(wk_trunc_div(key, wk_int(70)), wk_trunc_div(query, wk_int(70)));
    case BIAS:
        draws = sample(device, WK_F32, WK_DIMS(row->batch, 1, row->queries, row->keys), -3, 3, 5);
        return wk_where(wk_less(draws, wk_int(-2)), wk_num(-INFINITY), draws);
    case OWN_BIAS:
        return wk_cast(sample(device, row->dtype, WK_DIMS(row->heads, 1, row->keys), -3, 3, 5), dtype);
    case LEAST_BIAS: return wk_mul(wk_cast(is_third, WK_F32), wk_num(-FLT_MAX));
    default: return wk_none();
    }
}

int run_attention(wk_device *device, const attention_case *row, wk_dtype dtype, wk_tensor **outputs) {
    const wk_dims shapes[ATTENTION_OUTPUTS] = {
        WK_DIMS(row->batch, row->heads, row->queries, row->value_size),
        WK_DIMS(row->batch, row->heads, row->queries, row->size),
        WK_DIMS(row->batch, row->key_heads, row->keys, row->size),
        WK_DIMS(row->batch, row->key_heads, row->keys, row->value_size)};
    wk_tensor *in[ATTENTION_OUTPUTS];
    for (int i = 0; i < ATTENTION_OUTPUTS; i++)
        in[i] = wk_require_grad(
            stored_as(row->storage, wk_cast(sample(device, row->dtype, shapes[i], -2, 2, i), dtype)));
    wk_seed(7);
    outputs[0] = wk_attention(in[1], in[2], in[3], mask_of(device, row, dtype), row->options);
    if (row->forward_only) return 1;
    EXPECT_OK(wk_vjp(outputs[0], in[0], WK_TENSORS(in[1], in[2], in[3]), outputs + 1, 0));
    return ATTENTION_OUTPUTS;
}

/* Sums cancel, so errors are measured against the largest element. A failure says where they lie. */
static void expect_near_all(const char *name, wk_tensor *got, wk_tensor *want, double tolerance) {
    host_array mine = host_read(got), right = host_read(want);
    bool comparable = EXPECT_THAT(mine.dtype != WK_DTYPE_NONE && right.dtype != WK_DTYPE_NONE, "%s: %s", name,
                                  wk_error()) &&
                      EXPECT(same_dims(mine.shape, right.shape));
    double largest = 0.25;
    for (int64_t i = 0; comparable && i < right.count; i++)
        largest = fmax(largest, fabs(host_number(right, i)));
    int64_t wrong = 0, first = 0, last = 0;
    for (int64_t i = 0; comparable && i < right.count; i++) {
        if (fabs(host_number(mine, i) - host_number(right, i)) <= tolerance * largest) continue;
        first = wrong++ ? first : i;
        last = i;
    }
    if (wrong) {
        long long size = right.shape.at[3], length = right.shape.at[2];
        fail_at(
            HERE,
            "%s: %lld of %lld wrong, from head %lld, row %lld, column %lld (%g, not %g) to %lld, %lld, %lld",
            name, (long long)wrong, (long long)right.count, first / size / length, first / size % length,
            first % size, host_number(mine, first), host_number(right, first), last / size / length,
            last / size % length, last % size);
    }
    host_free(mine);
    host_free(right);
}

void expect_attention_like(wk_device *judge, wk_device *device, const attention_case *row) {
    static const char *const names[ATTENTION_OUTPUTS] = {"result", "dq", "dk", "dv"};
    if (!wk_device_supports(device, row->dtype)) return;
    wk_scope scope = wk_scope_begin();
    const wk_attention_options *options = &row->options;
    describe_case("q %s, v %s, causal %d, window %d, scale %g, softcap %g, dropout %g, mask %d, storage %d",
                  type_text(row->dtype, WK_DIMS(row->batch, row->heads, row->queries, row->size)).text,
                  type_text(row->dtype, WK_DIMS(row->batch, row->key_heads, row->keys, row->value_size)).text,
                  options->causal, (int)options->window, options->scale, options->softcap, options->dropout,
                  row->mask, row->storage);
    wk_tensor *got[ATTENTION_OUTPUTS], *want[ATTENTION_OUTPUTS];
    run_attention(judge, row, WK_F64, want);
    double tolerance = epsilon_of(row->dtype) * (wk_dtype_size(row->dtype) == 2 ? 1.5 : 32);
    for (int i = 0, count = run_attention(device, row, row->dtype, got); i < count; i++) {
        EXPECT_EQUAL(wk_dtype_of(got[i]), row->dtype);
        expect_near_all(names[i], got[i], want[i], tolerance);
    }
    wk_scope_end(scope);
}
