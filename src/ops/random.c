/* Distributions, made from WK_DO_RANDOM by elementwise operations: so they fuse, and every device gives the
 * same numbers. */
#include "ops/random.h"

#include <math.h>
#include <sys/random.h>
#include <time.h>

#include "base/philox.h"
#include "tensor/capture.h"

static _Thread_local wk_random_state stream;
static _Thread_local bool seeded;

void wk_random_restore(wk_random_state state) {
    stream = state;
    seeded = true;
}

void wk_seed(uint64_t seed) { wk_random_restore((wk_random_state){seed, 0}); }

wk_random_state wk_random_save(void) {
    if (!seeded) {
        uint64_t seed;
        if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
            seed = (uint64_t)time(NULL) ^ (uintptr_t)&stream;
        wk_seed(seed);
    }
    return stream;
}

/* Words, or standard normal numbers if `dtype` is a float. */
static wk_tensor *next_draws(wk_dims shape, wk_dtype dtype, wk_device *device) {
    static const wk_descriptor random = {.name = "random", .role = WK_ROLE_FUSED, .opcode = WK_DO_RANDOM};
    if (!wk_dims_are_valid(shape) || !wk_device_resolve(device, &dtype)) return NULL;
    if (!wk_shape_is_valid(shape.count, shape.at)) return NULL;
    uint64_t blocks = (uint64_t)wk_ceil_div(wk_product(shape.count, shape.at) * wk_dtypes[dtype].size,
                                            WK_PHILOX_WORDS * sizeof(uint32_t));
    bool captured = wk_is_capture(device);
    wk_random_state state =
        captured ? (wk_random_state){0, atomic_fetch_add(&wk_capture_of(device)->drawn, blocks)}
                 : wk_random_save();
    wk_draw draw = {state.seed, state.position};
    wk_tensor *words = wk_apply(
        &(wk_node_spec){&random, shape.count, shape.at, dtype, device, WK_ATTRIBUTES(draw)}, WK_NO_TENSORS);
    if (words && !captured) stream.position += blocks;
    return words;
}

/* Multiples of a power of two in [0, 1), as fine as `wide` can hold; or, if `open`, the odd ones of those. */
static wk_tensor *unit_draws(wk_dims shape, wk_dtype wide, bool open, wk_device *device) {
    bool doubles = wide == WK_F64;
    int digits = doubles ? 53 : 24;
    wk_tensor *words = next_draws(shape, doubles ? WK_U64 : WK_U32, device);
    wk_tensor *steps = wk_bitwise_right_shift(words, wk_int((doubles ? 64 : 32) - digits));
    if (open) steps = wk_bitwise_or(steps, wk_one());
    return wk_mul(wk_cast(wk_cast(steps, doubles ? WK_I64 : WK_I32), wide), wk_num(ldexp(1, -digits)));
}

static bool resolve_float(wk_device *device, wk_dtype *dtype) {
    if (!wk_device_resolve(device, dtype)) return false;
    return wk_is_float(*dtype) ||
           wk_refuse(WK_ERR_DTYPE, "gives floats, not %s; use wk_random_int", wk_dtype_name(*dtype));
}

/* The greatest number of `dtype` that is below `bound` or, unless `strictly`, equal to it. */
static double float_below(double bound, wk_dtype dtype, bool strictly) {
    wk_scalar nearest = wk_scalar_cast((wk_scalar){.f = bound}, WK_F64, dtype);
    if (strictly ? nearest.f < bound : nearest.f <= bound) return nearest.f;
    uint64_t bits = 0;
    wk_scalar_store(&bits, 0, dtype, (wk_scalar){.f = nearest.f == 0 ? -0.0 : nearest.f});
    bits += nearest.f > 0 ? UINT64_MAX : 1;
    return wk_scalar_load(&bits, 0, dtype).f;
}

wk_tensor *wk_random_uniform(wk_dims shape, double low, double high, wk_dtype dtype, wk_device *device) {
    WK_ENTER;
    if (!resolve_float(device, &dtype)) return NULL;
    double least = -float_below(-low, dtype, false), most = float_below(high, dtype, true);
    bool fits = isfinite(wk_scalar_cast((wk_scalar){.f = fmax(fabs(low), fabs(high))}, WK_F64, dtype).f);
    if (!(low < high && least <= most && fits))
        return wk_fail(WK_ERR_ARGUMENT, "[%g, %g) is no range of finite %s numbers", low, high,
                       wk_dtype_name(dtype));
    wk_dtype wide = wk_wide_of(dtype);
    wk_tensor *draws = unit_draws(shape, wide, false, device);
    if (low == 0 && high == 1 && dtype == wide) return wk_give(draws);
    wk_tensor *half_way = wk_mul(draws, wk_num(high / 2 - low / 2)); /* the whole width may overflow */
    draws = wk_cast(wk_add(wk_add(half_way, wk_num(low)), half_way), dtype);
    return wk_give(wk_minimum(wk_maximum(draws, wk_num(least + 0.0)), wk_num(most)));
}

wk_tensor *wk_random_normal(wk_dims shape, double mean, double std, wk_dtype dtype, wk_device *device) {
    WK_ENTER;
    if (!resolve_float(device, &dtype)) return NULL;
    if (!(std >= 0)) return wk_fail(WK_ERR_ARGUMENT, "the standard deviation cannot be %g", std);
    wk_tensor *normal = next_draws(shape, wk_wide_of(dtype), device);
    if (std != 1) normal = wk_mul(normal, wk_num(std));
    return wk_give(wk_as(mean == 0 ? normal : wk_add(normal, wk_num(mean)), dtype, device));
}

wk_tensor *wk_random_bernoulli(wk_dims shape, double p, wk_dtype dtype, wk_device *device) {
    WK_ENTER;
    if (!wk_device_resolve(device, &dtype)) return NULL;
    if (!(p >= 0 && p <= 1)) return wk_fail(WK_ERR_ARGUMENT, "a probability is from 0 to 1, not %g", p);
    return wk_give(
        wk_as(wk_less(next_draws(shape, WK_U32, device), wk_int(llround(ldexp(p, 32)))), dtype, device));
}

/* The high half of the 128-bit product: it maps words onto [0, range) without dividing. */
static wk_tensor *scale_words(wk_tensor *words, uint64_t range) {
    wk_tensor *half = wk_int(32), *low_bits = wk_uint(UINT32_MAX);
    wk_tensor *low = wk_bitwise_and(words, low_bits), *high = wk_bitwise_right_shift(words, half);
    wk_tensor *range_low = wk_uint(range & UINT32_MAX), *range_high = wk_uint(range >> 32);
    wk_tensor *middle = wk_add(wk_mul(high, range_low), wk_bitwise_right_shift(wk_mul(low, range_low), half));
    wk_tensor *product = wk_bitwise_right_shift(middle, half);
    if (range <= UINT32_MAX) return product;
    wk_tensor *carry =
        wk_bitwise_right_shift(wk_add(wk_mul(low, range_high), wk_bitwise_and(middle, low_bits)), half);
    return wk_add(wk_add(wk_mul(high, range_high), product), carry);
}

/* 64 bits would favour some numbers of a wide range by up to two to one. 64 more, as a fraction, make
 * that less than one part in 2^64. */
static wk_tensor *draws_below(wk_dims shape, uint64_t range, wk_device *device) {
    wk_tensor *words = next_draws(shape, WK_U64, device), *whole = scale_words(words, range);
    if (range <= UINT32_MAX) return whole;
    wk_tensor *fraction = scale_words(next_draws(shape, WK_U64, device), range);
    return wk_add(whole, wk_less(wk_add(wk_mul(words, wk_uint(range)), fraction), fraction));
}

/* ---- The same numbers on a device without ints of 64 bits ---- */

/* A graph may come to run on any device. */
static bool has_long_ints(wk_device *device) {
    return wk_device_supports(device, WK_U64) && !wk_is_capture(device);
}

typedef struct {
    wk_tensor *low, *high;
} halves;

static halves random_halves(wk_dims shape, wk_device *device) {
    if (!wk_dims_are_valid(shape) || !wk_shape_is_valid(shape.count, shape.at)) return (halves){0};
    wk_tensor *pairs = next_draws(WK_DIMS(wk_product(shape.count, shape.at), 2), WK_U32, device);
    return (halves){wk_reshape(wk_narrow(pairs, 1, 0, 1), shape),
                    wk_reshape(wk_narrow(pairs, 1, 1, 1), shape)};
}

wk_tensor *wk_high_product(wk_tensor *words, uint32_t factor) {
    if (!words) return NULL;
    if (has_long_ints(wk_device_of(words)))
        return wk_cast(wk_bitwise_right_shift(wk_mul(wk_cast(words, WK_U64), wk_uint(factor)), wk_int(32)),
                       WK_U32);
    wk_tensor *half = wk_int(16), *low_bits = wk_uint(UINT16_MAX);
    wk_tensor *low = wk_bitwise_and(words, low_bits), *high = wk_bitwise_right_shift(words, half);
    wk_tensor *factor_low = wk_uint(factor & UINT16_MAX), *factor_high = wk_uint(factor >> 16);
    wk_tensor *middle =
        wk_add(wk_mul(high, factor_low), wk_bitwise_right_shift(wk_mul(low, factor_low), half));
    wk_tensor *carry =
        wk_bitwise_right_shift(wk_add(wk_mul(low, factor_high), wk_bitwise_and(middle, low_bits)), half);
    return wk_add(wk_add(wk_mul(high, factor_high), wk_bitwise_right_shift(middle, half)), carry);
}

/* draws_below as u32, for a range of at most 2^32. */
static wk_tensor *narrow_draws_below(wk_dims shape, uint64_t range, wk_device *device) {
    halves words = random_halves(shape, device);
    if (range > UINT32_MAX)
        return random_halves(shape, device).high ? words.high : NULL; /* no fraction carries */
    wk_tensor *fraction = wk_high_product(words.low, (uint32_t)range);
    wk_tensor *carry = wk_less(wk_add(wk_mul(words.high, wk_uint(range)), fraction), fraction);
    return wk_add(wk_high_product(words.high, (uint32_t)range), carry);
}

/* In i64, or in 32 bits where the device has no more and the numbers fit. */
static wk_tensor *draws_between(wk_dims shape, int64_t low, int64_t high, wk_device *device) {
    uint64_t range = (uint64_t)high - (uint64_t)low;
    bool fits_i32 = low >= INT32_MIN && high - 1 <= INT32_MAX, fits_u32 = low >= 0 && high - 1 <= UINT32_MAX;
    wk_tensor *draws = has_long_ints(device) || !(fits_i32 || fits_u32)
                           ? wk_cast(draws_below(shape, range, device), WK_I64)
                           : wk_cast(narrow_draws_below(shape, range, device), fits_i32 ? WK_I32 : WK_U32);
    return low == 0 ? draws : wk_add(draws, wk_int(low));
}

wk_tensor *wk_random_int(wk_dims shape, int64_t low, int64_t high, wk_dtype dtype, wk_device *device) {
    WK_ENTER;
    if (!wk_device_resolve(device, &dtype)) return NULL;
    if (low >= high || (!wk_is_float(dtype) && (!wk_scalar_fits((wk_scalar){.i = low}, WK_I64, dtype) ||
                                                !wk_scalar_fits((wk_scalar){.i = high - 1}, WK_I64, dtype))))
        return wk_fail(WK_ERR_ARGUMENT, "[%" PRId64 ", %" PRId64 ") is no range of %s numbers", low, high,
                       wk_dtype_name(dtype));
    wk_tensor *draws = draws_between(shape, low, high, device);
    return wk_give(wk_as(low >= 0 ? wk_bounded(draws, high) : draws, dtype, device));
}

wk_tensor *wk_random_permutation(int64_t size, wk_device *device) {
    WK_ENTER;
    if (!wk_given(device, "the device")) return NULL;
    if (has_long_ints(device))
        return wk_give(wk_argsort(next_draws(WK_DIMS(size), WK_U64, device), 0, false));
    halves keys = random_halves(WK_DIMS(size), device);
    wk_tensor *by_low = wk_argsort(keys.low, 0, false);
    return wk_give(wk_select(by_low, 0, wk_argsort(wk_select(keys.high, 0, by_low), 0, false)));
}

/* Gumbel's trick: the greatest of the logits plus such noise has the softmax's distribution. */
wk_tensor *wk_random_categorical(wk_tensor *logits) {
    WK_ENTER;
    wk_tensor *wide = wk_as_wide_float(wk_detach(logits));
    if (!wide) return NULL;
    if (wk_rank(wide) == 0) return wk_fail(WK_ERR_SHAPE, "%s has no classes", wk_tensor_text(logits).text);
    wk_tensor *draws = unit_draws(wk_shape_of(wide), wk_dtype_of(wide), true, wk_device_of(wide));
    return wk_give(wk_argmax(wk_sub(wide, wk_log(wk_neg(wk_log(draws)))), -1));
}
