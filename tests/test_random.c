#include <float.h>

#include "base/philox.h"
#include "support/test.h"

enum { DRAWS = 200000 };

/* The first is Random123's published answer for a zero key and counter. The others are from an independent
 * implementation that gives all of its published answers. */
TEST(philox_gives_the_known_answers) {
    static const struct {
        uint64_t seed, counter;
        uint32_t want[WK_PHILOX_WORDS];
    } cases[] = {
        {0x0, 0x0, {0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}},
        {0xFFFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF, {0x4D18D7D2, 0x430AC65A, 0xBD2FA22A, 0x0AFAE10D}},
        {0x299F31D0A4093822, 0x85A308D3243F6A88, {0xE69C9C31, 0xB5A3D762, 0xE733BFC1, 0x341A787C}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint32_t got[WK_PHILOX_WORDS];
        wk_philox(cases[i].seed, cases[i].counter, got);
        for (int word = 0; word < WK_PHILOX_WORDS; word++) EXPECT_EQUAL(got[word], cases[i].want[word]);
    }
}

static wk_tensor *uniform(wk_device *device, int64_t count) {
    return wk_random_uniform(WK_DIMS(count), 0, 1, WK_F32, device);
}

static double share_equal(wk_tensor *a, wk_tensor *b) { return wk_item(wk_mean(wk_equal(a, b))); }

TEST(a_draw_takes_its_place_in_the_stream_at_the_call) {
    wk_seed(7);
    wk_tensor *first = uniform(device, 101);
    wk_random_state between = wk_random_save();
    wk_tensor *second = computed(uniform(device, 101));
    EXPECT(between.seed == 7 && wk_random_save().position > between.position);
    EXPECT_EQUAL(wk_item(wk_any(wk_equal(wk_unsqueeze(first, 1), second))), false);
    wk_random_restore(between);
    EXPECT_SAME(uniform(device, 101), second);
    wk_seed(7);
    EXPECT_SAME(uniform(device, 101), first);
    wk_seed(7 + ((uint64_t)1 << 32));
    EXPECT(share_equal(uniform(device, 101), first) == 0);
}

TEST(a_draw_is_one_value_however_often_it_is_used) {
    wk_tensor *x = uniform(device, 50), *early = computed(wk_neg(x));
    EXPECT_SAME(wk_neg(wk_flip(wk_flip(x, WK_DIMS(0)), WK_DIMS(0))), early);
    wk_tensor *y = uniform(device, 50), *rows = wk_add(y, wk_zeros(WK_DIMS(2, 50), WK_F32, device));
    EXPECT_SAME(wk_index(rows, "1"), y);
}

static void draw_each_kind(wk_device *device, wk_dtype dtype, wk_tensor **draws) {
    const int64_t count = 40001;
    wk_random_restore((wk_random_state){.seed = 11, .position = UINT32_MAX - 1000});
    draws[0] = is_float(dtype) ? wk_random_uniform(WK_DIMS(count), -3, 7, dtype, device)
                               : wk_random_int(WK_DIMS(count), 0, 101, dtype, device);
    draws[1] = wk_random_bernoulli(WK_DIMS(1001), 0.3, dtype, device);
    draws[2] = wk_random_permutation(1001, device);
}

TEST(draws_are_the_same_bits_on_every_device) {
    wk_set_threads(3);
    FOR_EACH_DTYPE(device, dtype) {
        if (dtype == WK_BOOL) continue;
        describe_case("%s", wk_dtype_name(dtype));
        wk_tensor *got[3], *want[3];
        draw_each_kind(device, dtype, got);
        draw_each_kind(wk_device_get(device_is(device, "reference") ? "cpu" : "reference"), dtype, want);
        for (size_t i = 0; i < COUNT(got); i++) EXPECT_SAME(got[i], want[i]);
    }
}

/* Within five standard errors, for distributions whose tails are no heavier than the normal's. */
static void expect_moments(wk_tensor *draws, double mean, double deviation) {
    wk_tensor *z = wk_div(wk_sub(computed(wk_cast(draws, WK_F32)), wk_num(mean)), wk_num(deviation));
    double error = 5 / sqrt(DRAWS);
    EXPECT_NEAR(wk_item(wk_mean(z)), 0, error);
    EXPECT_NEAR(wk_item(wk_mean(wk_square(z))), 1, M_SQRT2 * error);
    for (int lag = 1; lag <= 4; lag *= 2)
        EXPECT_NEAR(wk_item(wk_mean(wk_mul(z, wk_roll(z, 0, lag)))), 0, error);
}

TEST(draws_have_their_distributions_moments) {
    wk_dims shape = WK_DIMS(DRAWS);
    expect_moments(wk_random_uniform(shape, -2, 6, WK_F32, device), 2, 8 / sqrt(12));
    expect_moments(wk_random_int(shape, -3, 3, WK_I32, device), -0.5, sqrt(35.0 / 12));
    expect_moments(wk_random_bernoulli(shape, 0.25, WK_BOOL, device), 0.25, sqrt(0.25 * 0.75));
    expect_moments(wk_dropout(wk_ones(shape, WK_F32, device), 0.2), 1, 0.5);
    wk_tensor *normal = wk_random_normal(shape, 3, 2, WK_F32, device);
    expect_moments(normal, 3, 2);
    EXPECT_NEAR(wk_item(wk_mean(wk_greater(normal, wk_num(7)))), 0.02275, 0.002);

    needs_dtype(device, WK_I64);
    /* A range that does not divide 2^32 or 2^64 shows any bias of the mapping. */
    expect_moments(wk_random_int(shape, 0, 3LL << 30, WK_I64, device), 0x3p29, 0x3p30 / sqrt(12));
    expect_moments(wk_random_int(shape, INT64_MIN, 1LL << 62, WK_I64, device), -0x1p61, 0x3p62 / sqrt(12));
}

static wk_tensor *normal_at(wk_random_state place, int64_t count, wk_dtype dtype, wk_device *device) {
    wk_random_restore(place);
    return wk_random_normal(WK_DIMS(count), 0, 1, dtype, device);
}

/* The figures are from a separate program. 24 bits would not reach six deviations. */
TEST(normal_draws_are_box_and_mullers_far_into_the_tails) {
    EXPECT_ABOUT(normal_at((wk_random_state){3, 163031676}, 3, WK_F32, device),
                 "[-0.49358106, 6.0116411, -0.81509753]", 1e-6);
    needs_dtype(device, WK_F64);
    EXPECT_ABOUT(normal_at((wk_random_state){3, 163031676}, 3, WK_F64, device),
                 "f64[2.2827356980247018, -0.83444360146803154, -0.86595812019759433]", 1e-14);
}

/* Rows of 9 make tiles start between the two numbers of a pair. */
TEST(normal_draws_agree_to_rounding_on_every_device) {
    static const int64_t counts[] = {9, 9009, 144000};
    const wk_random_state place = {.seed = 11, .position = UINT32_MAX - 1000};
    wk_device *judge = wk_device_get(device_is(device, "reference") ? "cpu" : "reference");
    for (wk_dtype dtype = WK_F32; dtype <= WK_F64 && wk_device_supports(device, dtype); dtype++) {
        for (size_t i = 0; i < COUNT(counts); i++) {
            describe_case("%d of %s", (int)counts[i], wk_dtype_name(dtype));
            wk_tensor *want = normal_at(place, counts[i], dtype, judge);
            wk_tensor *flat = normal_at(place, counts[i], dtype, device);
            wk_tensor *rows = wk_reshape(normal_at(place, counts[i], dtype, device), WK_DIMS(-1, 9));
            wk_tensor *peaks = wk_max_dim(rows, 1),
                      *want_peaks = wk_max_dim(wk_reshape(want, WK_DIMS(-1, 9)), 1);
            double error = 4 * (dtype == WK_F32 ? FLT_EPSILON : DBL_EPSILON);
            EXPECT_PRINTS(wk_all(wk_is_close(wk_to(flat, judge), want, error, 0)), "T");
            EXPECT_PRINTS(wk_all(wk_is_close(wk_to(peaks, judge), want_peaks, error, 0)), "T");
        }
    }
}

TEST(a_uniform_draw_stays_below_its_upper_bound) {
    static const double bounds[][2] = {{0, 1}, {100, 101}, {-1, 0}, {-60000, 60000}};
    FOR_EACH_DTYPE(device, dtype) for (size_t i = 0; i < COUNT(bounds) && is_float(dtype); i++) {
        describe_case("%s from %g to %g", wk_dtype_name(dtype), bounds[i][0], bounds[i][1]);
        wk_tensor *x =
            computed(wk_random_uniform(WK_DIMS(i ? 5000 : DRAWS), bounds[i][0], bounds[i][1], dtype, device));
        EXPECT(wk_item(wk_min(x)) >= bounds[i][0]);
        EXPECT(wk_item(wk_max(x)) < bounds[i][1]);
    }
    EXPECT_PRINTS(wk_any(wk_random_bernoulli(WK_DIMS(5000), 0, WK_BOOL, device)), "F");
    EXPECT_PRINTS(wk_all(wk_random_bernoulli(WK_DIMS(5000), 1, WK_BOOL, device)), "T");
}

TEST(a_permutation_holds_each_index_once) {
    wk_tensor *order = wk_random_permutation(5000, device), *indices = wk_arange(0, 5000, 1, WK_INT, device);
    EXPECT_SAME(wk_sort(order, 0, false), indices);
    EXPECT(share_equal(order, indices) < 0.002);
    EXPECT_EQUAL(wk_numel(wk_random_permutation(0, device)), 0);
}

TEST(a_categorical_draw_follows_the_softmax) {
    wk_tensor *logits = wk_expand(wk_log(LIT("[1, 0, 3, 4]")), WK_DIMS(20000, 4));
    wk_tensor *shares = wk_mean_dim(wk_one_hot(wk_random_categorical(logits), 4, WK_F32), 0);
    EXPECT_ABOUT(shares, "[[0.125, 0, 0.375, 0.5]]", 0.012);
    EXPECT_PRINTS(wk_index(shares, "0, 1"), "0");
}

TEST(impossible_distributions_are_refused) {
    wk_dims shape = WK_DIMS(2);
    EXPECT_REFUSED(wk_random_uniform(shape, 2, 1, WK_F32, device), WK_ERR_ARGUMENT, "random_uniform: |2|1");
    EXPECT_REFUSED(wk_random_uniform(shape, 0, NAN, WK_F32, device), WK_ERR_ARGUMENT, "nan");
    EXPECT_REFUSED(wk_random_normal(shape, 0, -1, WK_F32, device), WK_ERR_ARGUMENT, "random_normal: |-1");
    EXPECT_REFUSED(wk_random_normal(shape, 0, 1, WK_I32, device), WK_ERR_DTYPE, "i32");
    EXPECT_REFUSED(wk_random_bernoulli(shape, 1.5, WK_F32, device), WK_ERR_ARGUMENT, "1.5");
    EXPECT_REFUSED(wk_random_int(shape, 4, 4, WK_I32, device), WK_ERR_ARGUMENT, "random_int: |4");
    EXPECT_REFUSED(wk_random_int(shape, 0, 1LL << 40, WK_I32, device), WK_ERR_ARGUMENT, "i32");
}

static void draw_without_a_seed(int index, void *draws) {
    ((wk_tensor **)draws)[index] = uniform(wk_device_default(), 20);
}

TEST(threads_that_set_no_seed_get_different_streams) {
    wk_random_state before = wk_random_save();
    wk_tensor *draws[2];
    run_on_threads(2, draw_without_a_seed, draws);
    EXPECT(share_equal(draws[0], draws[1]) < 0.5);
    EXPECT_EQUAL(wk_random_save().position, before.position);
    wk_free(draws[0]);
    wk_free(draws[1]);
}
