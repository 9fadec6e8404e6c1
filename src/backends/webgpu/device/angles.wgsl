// The C library's circular functions and their inverses, in the manner of math.wgsl.

// The bits of 2 / pi after the point.
const TWO_OVER_PI_BITS = array<u32, 37>(
    0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB, 0xDEBBC561, 0xB7246E3A,
    0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E, 0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41,
    0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B, 0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF,
    0x27CB09B7, 0x4F463F66, 0x9E5FEA2D, 0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08,
    0x56033046,
);

// Its digit in base 256 that counts 256^-place.
fn digit_of_two_over_pi(place: i32) -> u32 {
    let byte = u32(max(place - 1, 0));
    return select(0u, (TWO_OVER_PI_BITS[byte / 4] >> (24 - byte % 4 * 8)) & 0xFF, place > 0);
}

// Payne and Hanek's reduction: long multiplication by 2 / pi, of which only the digits near the point matter.
fn reduce_large_angle_FLOAT(x: $t) -> vec2<$t> {
    let exponent = exponent_of_$t(x);
    let digits = digits_of_$t(x) << u32(exponent & 7);
    var carry = 0u;
    var digit = 0u;
    var fractions = vec2<$t>(0, 1); // past the last quarter turn, and short of the next
    for (var place = 9 * $words; place >= 0; place--) {
        fractions = (fractions + vec2($t(digit), $t(255 - digit))) * (1.0 / 256);
        for (var i = 0; i < 4 * $words; i++) {
            carry += (u32(digits >> u32(8 * i)) & 0xFF) * digit_of_two_over_pi(place + (exponent >> 3) + i);
        }
        digit = carry & 0xFF;
        carry >>= 8;
    }
    let rounds_up = fractions.x > 0.5;
    return vec2(select(fractions.x, -fractions.y, rounds_up) * (PI / 2), $t(digit + u32(rounds_up)));
}

// |x| is first + second * pi / 2, but for whole turns, and |first| is at most about pi / 4.
fn reduce_angle_FLOAT(x: $t) -> vec2<$t> {
    if magnitude_bits_$t(x) > magnitude_bits_$t(400) { return reduce_large_angle_$t(x); }
    let n = round(abs(x) * (2 / PI));
    let head = exact_sum_$t(settled_$t(abs(x) - n * HALF_PI_PARTS_$t.x), -n * HALF_PI_PARTS_$t.y);
    let rest = exact_sum_$t(head.x, -n * HALF_PI_PARTS_$t.z);
    return vec2(settled_$t(rest.x + settled_$t(head.y + rest.y - n * HALF_PI_PARTS_$t.w)), n);
}

// The sine and the cosine of x.
fn sine_and_cosine_FLOAT(x: $t) -> vec2<$t> {
    let reduced = reduce_angle_$t(x);
    let r = reduced.x;
    var series = vec2<$t>(0, 0);
    EACH(i, 4 * $words) {
        const N = 2 * (4 * $words - i);
        series = series * -(r * r) + vec2(INVERSE_FACTORIALS[N + 1], INVERSE_FACTORIALS[N + 2]);
    }
    var both = vec2(r - settled_$t(r * r * r * series.x), 1 - settled_$t(r * r * (0.5 - r * r * series.y)));
    let quarters = i32(reduced.y);
    both = select(both, vec2(both.y, -both.x), (quarters & 1) != 0);
    both = select(both, -both, (quarters & 2) != 0);
    both.x = select(select(both.x, -both.x, has_sign_$t(x)), x, abs(x) < 0x1p-30);
    return select(vec2(nan_$t()), both, is_finite_$t(x));
}

fn sin_FLOAT(x: $t) -> $t { return sine_and_cosine_$t(x).x; }
fn cos_FLOAT(x: $t) -> $t { return sine_and_cosine_$t(x).y; }
fn tan_FLOAT(x: $t) -> $t {
    let both = sine_and_cosine_$t(x);
    return select(divided_$t(both.x, both.y), both.x, abs(x) < 0x1p-30);
}

// The arc tangent of t in [0, 1]. Above tan(pi / 8), it is taken from pi / 4.
fn small_angle_FLOAT(t: $t) -> $t {
    let turns = t > 0.41421356237309505;
    let s = select(t, divided_$t(settled_$t(t - 1), settled_$t(t + 1)), turns);
    var series = $t(0);
    EACH(i, 10 * $words) { series = (series + 1.0 / (2 * (10 * $words - i) + 1)) * -(s * s); }
    return settled_$t(select($t(0), $t(PI / 4), turns) + settled_$t(s + s * series));
}

fn atan2_FLOAT(y: $t, x: $t) -> $t {
    let is_steep = magnitude_bits_$t(y) > magnitude_bits_$t(x);
    let sides = select(vec2(abs(y), abs(x)), vec2(abs(x), abs(y)), is_steep);
    let slope = select(divided_$t(sides.x, sides.y), $t(1), magnitude_bits_$t(x) == magnitude_bits_$t(y));
    var angle = small_angle_$t(select(slope, $t(0), is_zero_$t(sides.x)));
    angle = settled_$t(select(angle, PI / 2 - angle, is_steep));
    angle = select(angle, PI - angle, has_sign_$t(x));
    return select(with_sign_of_$t(angle, y), nan_$t(), is_nan_$t(x) || is_nan_$t(y));
}

fn other_side_FLOAT(x: $t) -> $t { return root_$t(settled_$t(1 - x) * settled_$t(1 + x)); }
fn atan_FLOAT(x: $t) -> $t { return atan2_$t(x, 1); }
fn asin_FLOAT(x: $t) -> $t { return atan2_$t(x, other_side_$t(x)); }
fn acos_FLOAT(x: $t) -> $t { return atan2_$t(other_side_$t(x), x); }
