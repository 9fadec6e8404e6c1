// The dtypes, their conversions, and the functions of kernel/op.h. ../link.h explains the classes and blanks.
// A value is held in its dtype's computed type; its stored form is in the low bits of a u32 or u64.

// ---- Floats, by their bits ----

// A compiler may fuse, reorder and simplify float operations as if they were exact. It cannot see through this.
fn settled_FLOAT(a: $t) -> $t { return bitcast<$t>(bitcast<$bits>(a) + $bits(arguments.zero)); }
fn settled_INT(a: $t) -> $t { return a; }

const FRACTION_BITS_f32 = 23;
const FRACTION_BITS_f64 = 52;
const EXPONENT_BIAS_f32 = 127;
const EXPONENT_BIAS_f64 = 1023;
const SIGN_BIT_u32 = 0x80000000u;
const SIGN_BIT_u64 = 0x8000000000000000lu;
const INFINITY_BITS_f32 = 0x7F800000u;
const INFINITY_BITS_f64 = 0x7FF0000000000000lu;

// naga, wgpu's compiler, cannot work out constants of 64 bits. To it, a call is no constant.
fn bit_INT(number: u32) -> $t { return $t(1) << number; }
fn variable_ANY(a: $t) -> $t { return a; }

fn of_bits_FLOAT(bits: $bits) -> $t { return bitcast<$t>(bits ^ $bits(arguments.zero)); }
fn infinity_FLOAT() -> $t { return of_bits_$t(INFINITY_BITS_$t); }
fn nan_FLOAT() -> $t { return of_bits_$t(INFINITY_BITS_$t | bit_$bits(FRACTION_BITS_$t - 1)); }
fn magnitude_bits_FLOAT(a: $t) -> $bits { return bitcast<$bits>(a) & ~SIGN_BIT_$bits; }
fn is_nan_FLOAT(a: $t) -> bool { return magnitude_bits_$t(a) > INFINITY_BITS_$t; }
fn is_nan_INT(a: $t) -> bool { return false; }
fn is_infinite_FLOAT(a: $t) -> bool { return magnitude_bits_$t(a) == INFINITY_BITS_$t; }
fn is_finite_FLOAT(a: $t) -> bool { return magnitude_bits_$t(a) < INFINITY_BITS_$t; }
fn is_zero_FLOAT(a: $t) -> bool { return magnitude_bits_$t(a) == 0; }
fn is_zero_INT(a: $t) -> bool { return a == 0; }
fn has_sign_FLOAT(a: $t) -> bool { return bitcast<$bits>(a) >= SIGN_BIT_$bits; }
fn with_sign_of_FLOAT(a: $t, other: $t) -> $t {
    return bitcast<$t>(magnitude_bits_$t(a) | (bitcast<$bits>(other) & SIGN_BIT_$bits));
}

// Unsigned ints in the order of the values. Both zeros have one key, and NaNs the greatest.
fn key_FLOAT(a: $t) -> $bits {
    let size = magnitude_bits_$t(a);
    return select(SIGN_BIT_$bits + select(size, 0 - size, has_sign_$t(a)), ~variable_$bits(0), is_nan_$t(a));
}
fn key_SIGNED(a: $t) -> $bits { return $bits(a) ^ SIGN_BIT_$bits; }
fn key_INT(a: $t) -> $bits { return a; }

// ---- From the stored form to the computed one, and back ----

fn widen_f16(bits: u32) -> f32 {
    let size = bits & 0x7FFF;
    let subnormal = bitcast<u32>(f32(size) * 0x1p-24);
    let large = select((size << 13) | 0x7F800000, (size << 13) + ((127 - 15) << 23), size < 0x7C00);
    return bitcast<f32>(((bits & 0x8000) << 16) | select(large, subnormal, size < 0x400));
}
fn widen_bf16(bits: u32) -> f32 { return bitcast<f32>(bits << 16); }
fn widen_WIDE(bits: $bits) -> $t { return bitcast<$t>(bits); }
fn widen_INT(bits: u32) -> $c { return $c(bits << (32 - $width)) >> (32 - $width); }

// Both halves round to nearest even, as in base/half.h.
fn narrow_f16(value: f32) -> u32 {
    let size = magnitude_bits_f32(value);
    let normal = (size - ((127 - 15) << 23) + 0xFFF + ((size >> 13) & 1)) >> 13;
    let subnormal = bitcast<u32>(bitcast<f32>(size) + 0.5) - 0x3F000000;
    let finite = min(select(normal, subnormal, size < 0x38800000), 0x7C00u);
    return select(finite, 0x7E00u, is_nan_f32(value)) | ((bitcast<u32>(value) >> 16) & 0x8000);
}
fn narrow_bf16(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return select(bits + 0x7FFF + ((bits >> 16) & 1), bits | 0x400000, is_nan_f32(value)) >> 16;
}
fn narrow_WIDE(value: $t) -> $bits { return bitcast<$bits>(value); }
fn narrow_INT(value: $c) -> u32 { return u32(value) & ((1u << $width) - 1); }

// ---- wk_scalar_cast, from one computed form to another ----

// An f32 from which a half is rounded as if from the value itself: it is odd if it is inexact.
fn toward_half_f32(value: f32) -> f32 { return value; }
fn toward_half_ANY(value: $t) -> f32 {
    let rounded = settled_f32(f32(value));
    let back = cast_$t_f32(rounded);
    let too_far = select(back < value, back > value, value > 0);
    return bitcast<f32>((bitcast<u32>(rounded) - u32(too_far && !is_nan_$t(value))) | u32(back != value));
}

fn cast_bool_ANY(value: $u) -> u32 { return u32(!is_zero_$u(value)); }
fn cast_f32_f32(value: f32) -> f32 { return value; }
fn cast_f64_f64(value: f64) -> f64 { return value; }
fn cast_f32_ANY(value: $u) -> f32 { return settled_f32(f32(value)); }
fn cast_f64_ANY(value: $u) -> f64 { return settled_f64(f64(value)); }
fn cast_FLOAT_ANY(value: $u) -> f32 { return widen_$t(narrow_$t(toward_half_$u(value))); }
fn cast_INT_FLOAT(value: $u) -> $c {
    let least = variable_$c($least);
    let most = variable_$c($most);
    let within = select(select($c(value), most, value >= $u(most)), least, value <= $u(least));
    return select(within, $c(0), is_nan_$u(value));
}
fn cast_u64_i32(value: i32) -> u64 { return u64(i64(value)); }
fn cast_i64_u32(value: u32) -> i64 { return i64(u64(value)); }
fn cast_WIDE_INT(value: $u) -> $t { return $t(value); }
fn cast_INT_INT(value: $u) -> $c { return widen_$t(u32(value)); }

// ---- The formulas' functions ----

fn negated_FLOAT(a: $t) -> $t { return of_bits_$t(bitcast<$bits>(a) ^ SIGN_BIT_$bits); }
fn negated_INT(a: $t) -> $t { return $t(0 - $bits(a)); }
fn absolute_FLOAT(a: $t) -> $t { return bitcast<$t>(magnitude_bits_$t(a)); }
fn absolute_INT(a: $t) -> $t { return select(a, negated_$t(a), a < 0); }
fn signum_FLOAT(a: $t) -> $t { return select(with_sign_of_$t(1, a), $t(0), is_zero_$t(a) || is_nan_$t(a)); }
fn signum_INT(a: $t) -> $t { return $t(a > 0) - $t(a < 0); }

fn is_fraction_FLOAT(a: $t) -> bool { return !is_zero_$t(a) && magnitude_bits_$t(a) < magnitude_bits_$t(1); }
// lavapipe's round and trunc leave an f64 above 2^24 as it is.
fn nearest_f64(a: f64) -> f64 {
    return with_sign_of_f64(select(a, settled_f64(abs(a) + 0x1p52) - 0x1p52, abs(a) < 0x1p52), a);
}
fn nearest_FLOAT(a: $t) -> $t { return with_sign_of_$t(round(a), a); }
fn down_FLOAT(a: $t) -> $t { return with_sign_of_$t(select(floor(a), $t(has_sign_$t(a)), is_fraction_$t(a)), a); }
fn up_FLOAT(a: $t) -> $t { return with_sign_of_$t(select(ceil(a), $t(!has_sign_$t(a)), is_fraction_$t(a)), a); }
fn inward_FLOAT(a: $t) -> $t { return with_sign_of_$t(floor(abs(a)), a); }
fn nearest_INT(a: $t) -> $t { return a; }
fn down_INT(a: $t) -> $t { return a; }
fn up_INT(a: $t) -> $t { return a; }
fn inward_INT(a: $t) -> $t { return a; }

// A GPU's f32 quotients and roots are a little off. One of Newton's steps mends that, if its fma rounds once.
// A tiny operand is scaled up, or its remainder would be subnormal.
fn divided_f32(a: f32, b: f32) -> f32 {
    if ON_SOFTWARE { return a / b; }
    let scales = select(vec2(1f), vec2(0x1p48, 0x1p-48), abs(a) < 0x1p-70);
    let dividend = settled_f32(a * scales.x);
    let rough = settled_f32(dividend / b);
    let step = fma(-rough, b, dividend);
    let mended = fma(step, 1 / b, rough);
    return select(rough, mended, is_finite_f32(mended) && step != 0) * scales.y;
}
fn divided_f64(a: f64, b: f64) -> f64 { return a / b; }
fn root_f32(a: f32) -> f32 {
    if ON_SOFTWARE { return settled_f32(sqrt(a)); }
    let scales = select(vec2(1f), vec2(0x1p48, 0x1p-24), a < 0x1p-70);
    let square = settled_f32(a * scales.x);
    let rough = settled_f32(sqrt(square));
    let step = fma(-rough, rough, square);
    let mended = fma(step, 0.5 / rough, rough);
    return settled_f32(select(rough, mended, is_finite_f32(mended) && step != 0) * scales.y);
}
fn root_f64(a: f64) -> f64 { return settled_f64(sqrt(a)); }

fn larger_ANY(a: $t, b: $t) -> $t { return select(b, a, ((a > b) & !is_nan_$t(b)) | is_nan_$t(a)); }
fn lesser_ANY(a: $t, b: $t) -> $t { return select(b, a, ((a < b) & !is_nan_$t(b)) | is_nan_$t(a)); }

// WGSL divides by 1 instead of 0, and instead of -1 if that would overflow. It defines a remainder by the quotient,
// but some drivers take no negative operands for one.
fn quotient_INT(a: $t, b: $t) -> $t { return select(a / b, $t(0), b == 0); }
fn rest_INT(a: $t, b: $t) -> $t { return select(a - a / b * b, $t(0), b == 0); }

fn power_INT(a: $t, b: $t) -> $t {
    if b < 0 && absolute_$t(a) != 1 { return 0; }
    var result = $bits(1);
    var base = $bits(a);
    for (var exponent = $bits(b); exponent != 0; exponent >>= 1) {
        if (exponent & 1) != 0 { result *= base; }
        base *= base;
    }
    return $t(result);
}

fn shift_left_INT(a: $t, b: $t) -> $t { return select($t(0), a << (u32(b) % $width), $bits(b) < $width); }
fn shift_right_INT(a: $t, b: $t) -> $t {
    return select(negated_$t($t(a < 0)), a >> (u32(b) % $width), $bits(b) < $width);
}

// ---- The rows of ops.def whose formulas mean something else in WGSL ----

fn apply_neg_ANY(a: $t, b: $t) -> $t { return negated_$t(a); }
fn apply_sub_FLOAT(a: $t, b: $t) -> $t { return settled_$t(a - settled_$t(b)); }
fn apply_div_FLOAT(a: $t, b: $t) -> $t { return settled_$t(divided_$t(a, settled_$t(b))); }
fn apply_equal_FLOAT(a: $t, b: $t) -> $t { return $t((key_$t(a) == key_$t(b)) & !is_nan_$t(a)); }
fn apply_not_equal_FLOAT(a: $t, b: $t) -> $t { return $t((key_$t(a) != key_$t(b)) | is_nan_$t(a)); }
fn apply_less_FLOAT(a: $t, b: $t) -> $t { return $t((key_$t(a) < key_$t(b)) & !is_nan_$t(b)); }
fn apply_less_equal_FLOAT(a: $t, b: $t) -> $t { return $t((key_$t(a) <= key_$t(b)) & !is_nan_$t(b)); }

// ---- The operations of reductions, scans and scatters, numbered as in ../families.h ----

const BY_add = 0;
const BY_mul = 1;
const BY_maximum = 2;
const BY_minimum = 3;
const BY_assignment = 4;

fn combine_ANY(op: i32, a: $t, b: $t) -> $t {
    if op == BY_add { return settled_$t(a + b); }
    if op == BY_mul { return settled_$t(a * b); }
    return select(lesser_$t(a, b), larger_$t(a, b), op == BY_maximum);
}

fn identity_FLOAT(op: i32) -> $t {
    let bound = select(infinity_$t(), negated_$t(infinity_$t()), op == BY_maximum);
    return select(bound, settled_$t($t(op)), op <= BY_mul);
}
fn identity_INT(op: i32) -> $t { return select(select($t($most), $t($least), op == BY_maximum), $t(op), op <= BY_mul); }

// The `lanes` threads that share a total, which are `apart` from each other. Both are powers of two.
struct Team { thread: i32, lane: i32, lanes: i32, apart: i32 }

var<workgroup> lane_totals_ANY: array<$t, THREADS>;

// The first quarter of `count` lanes take in the totals of the others.
fn fold_lanes_ANY(op: i32, own: $t, team: Team, count: i32) -> $t {
    var total = own;
    let leaders = max(count >> 2, 1);
    if team.lane < leaders && count > 1 {
        EACH(k, 3) {
            let other = (k + 1) * leaders;
            if other < count { total = combine_$t(op, total, lane_totals_$t[team.thread + other * team.apart]); }
        }
        lane_totals_$t[team.thread] = total;
    }
    workgroupBarrier();
    return total;
}

// Gives every lane the total of all. Every thread of the group must call it. A loop slows a GPU down, and each
// barrier of its unrolled form a software adapter's compiler.
fn combine_lanes_ANY(op: i32, own: $t, team: Team) -> $t {
    var total = own;
    lane_totals_$t[team.thread] = own;
    workgroupBarrier();
    if ON_SOFTWARE {
        for (var count = team.lanes; count > 1; count >>= 2) { total = fold_lanes_$t(op, total, team, count); }
    } else {
        const_assert THREADS <= 4 * 4 * 4 * 4;
        EACH(level, 4) { total = fold_lanes_$t(op, total, team, team.lanes >> (2 * level)); }
    }
    total = lane_totals_$t[team.thread - team.lane * team.apart];
    workgroupBarrier();
    return total;
}
