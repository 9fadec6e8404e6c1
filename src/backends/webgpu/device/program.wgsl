// What a generated kernel's statements call. Its text defines WALK, CHUNKS, ROWS and SPAN, as gpu/generate.h
// describes them, and $n is CHUNKS. The arguments are those of gpu/arguments.h, taken by the low word of each.

const WALKS_FLAT = 0;
const WALKS_ACROSS = 2;
const SAME_PLACE = 2;

fn job_word(at: i32) -> i32 { return arguments.job[at >> 2][at & 3]; }
fn divide(number: i32, by: i32) -> i32 { return i32(u32(number) / u32(by)); }

// Moves the part of an index that the wk_gpu_dim at `dim` holds into the place: `at` is (index, place).
fn take_dim(at: vec2<i32>, dim: i32) -> vec2<i32> {
    let above = divide(at.x, job_word(dim));
    return vec2(above, at.y + (at.x - above * job_word(dim)) * job_word(dim + 4));
}

// The elements or rows that a thread is working on. A chunk that is not live is chunk 0 of the domain: it is
// loaded and computed like any other, which saves branches, but never stored or reduced.
struct Elements { first: array<i32, CHUNKS>, live: array<bool, CHUNKS> }
struct Rows { first: array<i32, 1>, live: array<bool, 1> }

// A thread's way along its row, whose columns are `stride` apart. All lanes cover `pace` of them in one round.
struct Walk { rows: Rows, team: Team, start: i32, length: i32, stride: i32, pace: i32 }

fn begin_walk(group: i32, thread: i32) -> Walk {
    let columns = job_word(2);
    var way: Walk;
    way.stride = 1;
    if WALK == WALKS_FLAT {
        way.team = Team(thread, thread, THREADS, 1);
        way.start = group * (THREADS * CHUNKS * SPAN);
        way.length = columns - way.start;
        return way;
    }
    let width = arguments.job[LAST_QUAD].x;
    let shift = firstTrailingBit(u32(width));
    let x = thread & (width - 1);
    let y = thread >> shift;
    let height = i32(THREADS) >> shift;
    var row = group * height + y;
    way.team = Team(thread, x, width, 1);
    if WALK == WALKS_ACROSS {
        row = (group * width + x) * ROWS;
        way.team = Team(thread, y, height, width);
        way.stride = job_word(10);
    }
    let exists = row < job_word(0);
    row = select(0, row, exists);
    let block = divide(row, way.stride);
    let outer = divide(block, job_word(6));
    let column = (block - outer * job_word(6)) * job_word(4);
    way.rows = Rows(array(row), array(exists && way.team.lane == 0));
    way.start = (outer * columns + column) * way.stride + (row - block * way.stride);
    way.length = select(0, min(job_word(4), columns - column), exists);
    way.pace = way.team.lanes * CHUNKS * SPAN;
    return way;
}

fn elements_from(way: Walk, done: i32) -> Elements {
    var elements: Elements;
    EACH(c, $n) {
        let column = done + (c * way.team.lanes + way.team.lane) * SPAN;
        elements.live[c] = column < way.length;
        elements.first[c] = select(0, way.start + column * way.stride, column < way.length);
    }
    return elements;
}

fn joined(low: u32, high: u32) -> u64 { return (u64(high) << 32) | u64(low); }

fn constant_f32(at: i32) -> f32 { return bitcast<f32>(job_word(at)); }
fn constant_i32(at: i32) -> i32 { return job_word(at); }
fn constant_u32(at: i32) -> u32 { return u32(job_word(at)); }
fn constant_ANY(at: i32) -> $t { return bitcast<$t>(joined(constant_u32(at), constant_u32(at + 1))); }

fn high_product(a: u32, b: u32) -> u32 {
    let middle = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);
    return (a >> 16) * (b >> 16) + (middle >> 16) + (((a & 0xFFFF) * (b >> 16) + (middle & 0xFFFF)) >> 16);
}

// wk_philox, for block `number` of the wk_draw at `at`.
fn philox(at: i32, number: u32) -> vec4<u32> {
    const FACTORS = vec2(0xD2511F53u, 0xCD9E8D57u);
    var key = vec2(constant_u32(at), constant_u32(at + 1));
    let low = constant_u32(at + 2) + number;
    var words = vec4(low, constant_u32(at + 3) + u32(low < number), 0, 0);
    EACH(turn, 10) {
        words = vec4(high_product(words.z, FACTORS.y) ^ words.y ^ key.x, words.z * FACTORS.y,
                     high_product(words.x, FACTORS.x) ^ words.w ^ key.y, words.x * FACTORS.x);
        key += vec2(0x9E3779B9u, 0xBB67AE85u);
    }
    return words;
}

fn draw_u32(at: i32, number: i32) -> u32 { return philox(at, u32(number) / 4)[number & 3]; }
fn draw_u64(at: i32, number: i32) -> u64 {
    let words = philox(at, u32(number) / 2);
    return select(joined(words.x, words.y), joined(words.z, words.w), (number & 1) == 1);
}

fn draw_fraction_f32(at: i32, number: i32) -> f32 { return settled_f32(f32(i32(draw_u32(at, number) | 1))) * 0x1p-31; }
fn draw_fraction_f64(at: i32, number: i32) -> f64 { return settled_f64(f64(i64(draw_u64(at, number) | 1))) * 0x1p-63; }

// The cosine is the sine of the rest of a quarter turn, and that comes from Taylor's series.
fn draw_FLOAT(at: i32, number: i32) -> $t {
    let u = draw_fraction_$t(at, number & ~1);
    let v = draw_fraction_$t(at, number | 1);
    let angle = select(v, settled_$t(1 - abs(v)), (number & 1) == 1) * (PI / 2);
    var series = $t(1);
    EACH(i, 5 * $words) {
        const POWER = 10 * $words - 2 * i;
        series = 1 - series * (angle * angle) * (1 / $t(POWER * (POWER + 1)));
    }
    return settled_$t(with_sign_of_$t(root_$t(-2 * log_$t(abs(u))), u) * series * angle);
}
