// The C library's functions. WGSL's own exist only for f32, may be far off, and leave special values open.
// A series has so many terms for each 32 bits of its type. Nothing here needs an fma that rounds once.

const PI = 3.14159265358979323846;
const LN_2 = 0.69314718055994530942;
const INVERSE_FACTORIALS = array(
    1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800,
    1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800, 1.0 / 87178291200, 1.0 / 1307674368000, 1.0 / 20922789888000,
    1.0 / 355687428096000, 1.0 / 6402373705728000, 1.0 / 121645100408832000, 1.0 / 2432902008176640000,
);

// Sums of parts, of which all but the last are so short that their small multiples are exact.
const LN_2_PARTS_f32 = vec2(0x1.62e4p-1, 0x1.7f7d1cp-20);
const LN_2_PARTS_f64 = vec2(0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43);
const HALF_PI_PARTS_f32 = vec4(0x1.922p+0, -0x1.2aeep-18, -0x1.e974p-35, 0x1.1a6264p-54);
const HALF_PI_PARTS_f64 = vec4(0x1.921fb54442p+0, 0x1.a308d3131ap-41, -0x1.d747f23e32p-83, -0x1.dadfb63eeeb3p-124);
const TWO_THIRDS_f32 = vec2(0x1.555556p-1, -0x1.555556p-26);
const TWO_THIRDS_f64 = vec2(0x1.5555555555555p-1, 0x1.5555555555555p-55);

// Beyond this, e^x is 0 or infinite.
const EXP_REACH_FLOAT = 1.0 * EXPONENT_BIAS_$t;

fn or_nan_FLOAT(result: $t, a: $t) -> $t { return select(result, a, is_nan_$t(a)); }
fn is_negative_FLOAT(a: $t) -> bool { return has_sign_$t(a) && !is_zero_$t(a); }

fn two_to_FLOAT(n: i32) -> $t { return bitcast<$t>($bits(n + EXPONENT_BIAS_$t) << FRACTION_BITS_$t); }
fn scaled_FLOAT(a: $t, n: i32) -> $t { return settled_$t(a * two_to_$t(n >> 1)) * two_to_$t(n - (n >> 1)); }

// The magnitude of a float is digits * 2^exponent, where the digits are an int.
fn digits_of_FLOAT(a: $t) -> $bits {
    let one = bit_$bits(FRACTION_BITS_$t);
    let bits = magnitude_bits_$t(a);
    return select((bits & (one - 1)) | one, bits, bits < one);
}
fn exponent_of_FLOAT(a: $t) -> i32 {
    return max(i32(magnitude_bits_$t(a) >> FRACTION_BITS_$t), 1) - EXPONENT_BIAS_$t - FRACTION_BITS_$t;
}

// ---- Pairs: a number as a float and the error of that ----

fn exact_sum_FLOAT(a: $t, b: $t) -> vec2<$t> {
    let sum = settled_$t(a + b);
    let of_b = settled_$t(sum - a);
    return vec2(sum, settled_$t(a - settled_$t(sum - of_b)) + settled_$t(b - of_b));
}

fn upper_half_FLOAT(a: $t) -> $t {
    const DROPPED = FRACTION_BITS_$t / 2 + 1;
    return bitcast<$t>(((bitcast<$bits>(a) + bit_$bits(DROPPED - 1)) >> DROPPED) << DROPPED);
}

fn exact_product_FLOAT(a: $t, b: $t) -> vec2<$t> {
    let product = settled_$t(a * b);
    let high = vec2(upper_half_$t(a), upper_half_$t(b));
    let low = vec2(settled_$t(a - high.x), settled_$t(b - high.y));
    let error = settled_$t(settled_$t(high.x * high.y - product) + high.x * low.y);
    return vec2(product, settled_$t(error + low.x * high.y) + low.x * low.y);
}

fn pair_sum_FLOAT(a: vec2<$t>, b: vec2<$t>) -> vec2<$t> {
    let sum = exact_sum_$t(a.x, b.x);
    return exact_sum_$t(sum.x, settled_$t(sum.y + a.y + b.y));
}

fn pair_product_FLOAT(a: vec2<$t>, b: vec2<$t>) -> vec2<$t> {
    let product = exact_product_$t(a.x, b.x);
    return vec2(product.x, settled_$t(product.y + a.x * b.y + a.y * b.x));
}

// ---- Exponentials ----

// (1 + fraction) * 2^n
struct Power_FLOAT { fraction: $t, n: i32 }

// Floats near this are whole numbers, so adding it rounds, and leaves an int in the low bits.
const ROUNDER_f32 = 0x1.8p23;
const ROUNDER_f64 = 0x1.8p52;

// e^(x + extra)
fn exp_parts_FLOAT(x: $t, extra: $t) -> Power_$t {
    let bounded = clamp(x, -EXP_REACH_$t, EXP_REACH_$t);
    let rounded = settled_$t(bounded * (1 / LN_2) + ROUNDER_$t);
    let n = rounded - ROUNDER_$t;
    let high = settled_$t(bounded - n * LN_2_PARTS_$t.x);
    let low = settled_$t(extra - n * LN_2_PARTS_$t.y);
    let r = settled_$t(high + low);
    var series = $t(INVERSE_FACTORIALS[7 * $words + 1]);
    EACH(i, 7 * $words) { if i > 0 { series = series * r + INVERSE_FACTORIALS[7 * $words + 1 - i]; } }
    return Power_$t(settled_$t(high + settled_$t(series * r * r + low)), i32(u32(bitcast<$bits>(rounded)) << 16) >> 16);
}

fn exp_of_pair_FLOAT(x: $t, extra: $t) -> $t {
    let parts = exp_parts_$t(x, extra);
    return scaled_$t(1 + parts.fraction, parts.n);
}

fn exp_FLOAT(x: $t) -> $t { return or_nan_$t(exp_of_pair_$t(x, 0), x); }

fn expm1_FLOAT(x: $t) -> $t {
    let parts = exp_parts_$t(x, 0);
    let n = max(parts.n, -2 * FRACTION_BITS_$t);
    let result = scaled_$t(parts.fraction + settled_$t(1 - two_to_$t(-min(n, 2 * FRACTION_BITS_$t))), n);
    return select(settled_$t(result), x, is_nan_$t(x) || abs(x) < 0x1p-60);
}

// e^x / 2, which is finite a little longer than e^x.
fn half_exp_FLOAT(x: $t) -> $t {
    let parts = exp_parts_$t(x, 0);
    return settled_$t(scaled_$t(1 + parts.fraction, parts.n - 1));
}

fn sinh_FLOAT(x: $t) -> $t {
    let grown = expm1_$t(abs(x));
    let size = select(half_exp_$t(abs(x)), 0.5 * settled_$t(grown + grown / settled_$t(grown + 1)), abs(x) < 20);
    return select(with_sign_of_$t(size, x), x, is_nan_$t(x) || abs(x) < 0x1p-30);
}

fn cosh_FLOAT(x: $t) -> $t {
    let half = half_exp_$t(abs(x));
    return or_nan_$t(half + 0.25 / half, x);
}

fn tanh_FLOAT(x: $t) -> $t {
    let parts = exp_parts_$t(min(2 * abs(x), 44), 0);
    let grown = settled_$t(parts.fraction * two_to_$t(parts.n) + settled_$t(two_to_$t(parts.n) - 1));
    let size = select(min(grown / (grown + 2), 1), $t(1), parts.n > FRACTION_BITS_$t + 2);
    return or_nan_$t(with_sign_of_$t(size, x), x);
}

// ---- Logarithms ----

// |x| is (1 + first) * 2^second, and 1 + first is within a factor of sqrt 2 from 1.
fn log_parts_FLOAT(x: $t) -> vec2<$t> {
    let whole = bitcast<$bits>($t(digits_of_$t(x)));
    let shift = (whole - bitcast<$bits>($t(0.70710678118654752))) >> FRACTION_BITS_$t;
    let near_one = bitcast<$t>(whole - (shift << FRACTION_BITS_$t));
    return vec2(settled_$t(near_one - 1), $t(i32(shift) + exponent_of_$t(x)));
}

// With s = f / (2 + f), log(1 + f) is 2s + 2s^3 / 3 + s^5 times this, of s^2.
fn log_tail_FLOAT(square: $t) -> $t {
    var series = $t(0);
    EACH(i, 5 * $words) { series = series * square + 2.0 / (2 * (5 * $words - i) + 3); }
    return series;
}

fn log_near_one_FLOAT(f: $t) -> $t {
    let s = f / settled_$t(2 + f);
    let square = s * s;
    return settled_$t(f - s * settled_$t(f - square * (2.0 / 3 + square * log_tail_$t(square))));
}

fn with_log_limits_FLOAT(result: $t, x: $t) -> $t {
    let of_positive = select(select(x, result, is_finite_$t(x)), nan_$t(), has_sign_$t(x));
    return settled_$t(select(of_positive, negated_$t(infinity_$t()), is_zero_$t(x)));
}

fn log_FLOAT(x: $t) -> $t {
    let parts = log_parts_$t(x);
    let low = settled_$t(log_near_one_$t(parts.x) + parts.y * LN_2_PARTS_$t.y);
    return with_log_limits_$t(parts.y * LN_2_PARTS_$t.x + low, x);
}

fn log2_FLOAT(x: $t) -> $t {
    let parts = log_parts_$t(x);
    return with_log_limits_$t(parts.y + log_near_one_$t(parts.x) * (1 / LN_2), x);
}

fn log10_FLOAT(x: $t) -> $t {
    const OF_TWO = vec2(1233.0 / 4096, 4.605038981195213738894724e-6);
    let parts = log_parts_$t(x);
    let low = settled_$t(log_near_one_$t(parts.x) * 0.43429448190325182765 + parts.y * OF_TWO.y);
    return with_log_limits_$t(parts.y * OF_TWO.x + low, x);
}

fn log1p_FLOAT(x: $t) -> $t {
    let sum = settled_$t(1 + x);
    let lost = select($t(0), settled_$t(x - settled_$t(sum - 1)) / sum, sum > 0 && sum < 0x1p60);
    return select(settled_$t(log_$t(sum) + lost), x, is_nan_$t(x) || abs(x) < 0x1p-60);
}

fn log_as_pair_FLOAT(x: $t) -> vec2<$t> {
    let parts = log_parts_$t(x);
    let divisor = exact_sum_$t(2, parts.x);
    let rough = settled_$t(parts.x / divisor.x);
    let back = pair_product_$t(vec2(rough, 0), divisor);
    let s = vec2(rough, settled_$t(settled_$t(parts.x - back.x) - back.y) / divisor.x);
    let square = pair_product_$t(s, s);
    let series = pair_sum_$t(TWO_THIRDS_$t, vec2(settled_$t(square.x * log_tail_$t(square.x)), 0));
    let near_one = pair_sum_$t(2 * s, pair_product_$t(pair_product_$t(square, s), series));
    return pair_sum_$t(parts.y * LN_2_PARTS_$t, near_one);
}

fn pow_FLOAT(x: $t, y: $t) -> $t {
    const ONE = $t(1);
    let is_whole = !is_fraction_$t(y) && floor(y) == y;
    let is_odd = is_whole && floor(y * 0.5) != y * 0.5;
    let power = pair_product_$t(log_as_pair_$t(x), vec2(clamp(y, -0x1p100, 0x1p100), 0));
    var size = exp_of_pair_$t(power.x, select($t(0), power.y, abs(power.x) < EXP_REACH_$t));
    if is_zero_$t(x) || is_infinite_$t(x) { size = select($t(0), infinity_$t(), is_zero_$t(x) == has_sign_$t(y)); }
    var result = select(size, negated_$t(size), has_sign_$t(x) && is_odd);
    let has_no_value = is_negative_$t(x) && is_finite_$t(x) && !is_whole;
    result = select(result, nan_$t(), is_nan_$t(x) || is_nan_$t(y) || has_no_value);
    return select(result, ONE, is_zero_$t(y) || bitcast<$bits>(x) == bitcast<$bits>(ONE));
}

// log(2x), for an x whose square is too large to notice 1.
fn log_of_twice_FLOAT(x: $t) -> $t { return log_$t(x) + LN_2; }

fn asinh_FLOAT(x: $t) -> $t {
    let size = abs(x);
    let small = log1p_$t(size + size * size / settled_$t(1 + root_$t(size * size + 1)));
    let result = with_sign_of_$t(select(log_of_twice_$t(size), small, size < 0x1p28), x);
    return select(result, x, is_nan_$t(x) || size < 0x1p-30);
}

fn acosh_FLOAT(x: $t) -> $t {
    let over = settled_$t(x - 1);
    let small = log1p_$t(over + root_$t(over * settled_$t(over + 2)));
    return select(select(log_of_twice_$t(x), small, x < 0x1p28), nan_$t(), is_nan_$t(x) || x < 1);
}

fn atanh_FLOAT(x: $t) -> $t {
    let size = 0.5 * log1p_$t(divided_$t(2 * abs(x), settled_$t(1 - abs(x))));
    return select(select(with_sign_of_$t(size, x), x, abs(x) < 0x1p-30), nan_$t(), is_nan_$t(x) || abs(x) > 1);
}

// ---- The error function ----

// Chebyshev fits of erfc(x) e^(x^2) as polynomials of 3 / (x + 2) - 3/4, for x from 1 to 4 and to 6.
const ERFC_FIT_f32 = array(
    0.00707321054, -0.00470051102, -0.0294762631, 0.0117954097, 0.187208351, 0.429614597, 0.56958113, 0.255395676,
);
const ERFC_FIT_f64 = array(
    1.6673297244468827e-5, 0.00023270368619982109, -7.8267741016641576e-5, -0.00044722129171783256,
    0.00065444865149486229, 0.00048940921018453689, -0.0023222414744329168, 0.00043503531568514672,
    0.0073565217166854998, -0.004759805530272319, -0.029487246176713533, 0.011797783392889515, 0.1872084883335412,
    0.42961456754220022, 0.56958112988527799, 0.25539567631050572,
);

fn erf_FLOAT(x: $t) -> $t {
    const TWO_OVER_ROOT_PI = 1.12837916709551257390;
    let size = min(abs(x), 2 + 2 * $words);
    var series = $t(0);
    EACH(i, 10 * $words) {
        const N = 10 * $words - i;
        series = (series + TWO_OVER_ROOT_PI * INVERSE_FACTORIALS[N] / (2 * N + 1)) * -(size * size);
    }
    let small = size + size * settled_$t(series + (TWO_OVER_ROOT_PI - 1));
    let t = 3 / (size + 2) - 0.75;
    var fit = $t(0);
    EACH(i, 8 * $words) { fit = fit * t + ERFC_FIT_$t[i]; }
    return or_nan_$t(with_sign_of_$t(select(1 - fit * exp_of_pair_$t(-size * size, 0), small, size < 1), x), x);
}

// ---- Functions that divide exactly, or scale ----

// Long division, a bit at a time.
fn fmod_FLOAT(x: $t, y: $t) -> $t {
    if !is_finite_$t(x) || is_nan_$t(y) || is_zero_$t(y) { return nan_$t(); }
    if magnitude_bits_$t(x) < magnitude_bits_$t(y) { return x; }
    let divisor = digits_of_$t(y);
    var left = digits_of_$t(x) % divisor;
    for (var steps = exponent_of_$t(x) - exponent_of_$t(y); steps > 0; steps--) {
        left = min(2 * left, 2 * left - divisor);
    }
    return with_sign_of_$t(scaled_$t($t(left), exponent_of_$t(y)), x);
}

fn hypot_FLOAT(x: $t, y: $t) -> $t {
    let n = max(exponent_of_$t(x), exponent_of_$t(y));
    let sides = vec2(scaled_$t(x, -n), scaled_$t(y, -n));
    let size = scaled_$t(root_$t(sides.x * sides.x + sides.y * sides.y), n);
    return select(or_nan_$t(or_nan_$t(size, x), y), infinity_$t(), is_infinite_$t(x) || is_infinite_$t(y));
}
