#include <limits.h>
#include <sched.h>

#include "base/cores.h"
#include "kernel/device.h"
#include "support/test.h"

enum { MIB = 1 << 20, FLOATS_IN_MIB = MIB / 4 };

static wk_tensor *mebibytes(wk_device *device, int64_t count) {
    return sample(device, WK_F32, WK_DIMS(count * FLOATS_IN_MIB), 1, 1, 0);
}

TEST(devices_are_found_by_name_and_by_index) {
    int found = 0;
    for (int i = 0; i < wk_device_count(); i++) {
        wk_device *listed = wk_device_at(i);
        found += listed == device;
        EXPECT(listed && wk_device_get(wk_device_name(listed)) == listed && *wk_device_description(listed));
    }
    EXPECT_EQUAL(found, 1);
    EXPECT(wk_device_default() == device && wk_device_get("cpu:0") == wk_device_get("cpu"));
    EXPECT_REFUSED(wk_device_at(-1), WK_ERR_ARGUMENT, "-1");
    EXPECT_REFUSED(wk_device_at(wk_device_count()), WK_ERR_ARGUMENT, "device_at");
    EXPECT_REFUSED(wk_device_get("cpu:1"), WK_ERR_DEVICE, "cpu:1");
    EXPECT_REFUSED(wk_device_get("abacus"), WK_ERR_DEVICE, "abacus|cpu");
    EXPECT_REFUSED(wk_zeros(WK_NO_DIMS, WK_F32, wk_device_get("abacus")), WK_ERR_DEVICE, "abacus");
    EXPECT_REFUSED(wk_device_get(NULL), WK_ERR_ARGUMENT, "NULL");
}

TEST(backends_are_listed_and_devices_know_their_memory) {
    int found = 0;
    for (int i = 0; *wk_backend_name(i); i++) found += device_is(device, wk_backend_name(i));
    EXPECT(found == 1 && !*wk_backend_name(-1) && wk_device_memory(NULL) == 0);
    EXPECT(wk_device_memory(wk_device_get("cpu")) > 64 * (size_t)MIB);
    EXPECT(!device_is(device, "cuda") || wk_device_memory(device) > 64 * (size_t)MIB);
}

TEST(settings_choose_the_default_dtypes_until_the_first_tensor) {
    needs_dtype(device, WK_F64);
    if (!in_new_process(NULL)) return;
    wk_device_settings settings = wk_device_settings_of(device);
    EXPECT(settings.float_dtype == WK_F32 && !settings.allow_tf32);
    EXPECT_EQUAL(settings.int_dtype, device_is(device, "webgpu") ? WK_I32 : WK_I64);
    EXPECT_STATUS(wk_device_configure(device, (wk_device_settings){.float_dtype = WK_I8}), WK_ERR_DTYPE,
                  "i8");
    EXPECT_OK(wk_device_configure(device, (wk_device_settings){.float_dtype = WK_F64, .int_dtype = WK_I32}));
    EXPECT_PRINTS(wk_sqrt(LIT("i8[4]")), "f64[2]");
    EXPECT_PRINTS(wk_argmax(LIT("[1, 2]"), 0), "i32(1)");
    EXPECT_PRINTS(wk_sum(LIT("[T, T]")), "i32(2)");
    EXPECT_PRINTS(wk_sum(LIT("i64[1]")), "i64(1)");
    EXPECT_TYPE(wk_zeros(WK_DIMS(1), WK_FLOAT, device), "f64[1]");
    EXPECT_TYPE(wk_cast(LIT("[1]"), WK_INT), "i32[1]");
    EXPECT_STATUS(wk_device_configure(device, settings), WK_ERR_DEVICE, "configure");
}

TEST(tensors_move_between_devices_and_gradients_move_back) {
    wk_device *other = wk_device_get(device_is(device, "cpu") ? "reference" : "cpu");
    wk_tensor *x = wk_require_grad(LIT("[[1, 2], [3, 4]]")), *moved = wk_to(wk_transpose(x), other);
    EXPECT(wk_device_of(moved) == other);
    EXPECT_PRINTS(moved, "[[1, 3], [2, 4]]");
    wk_tensor *gradient = gradient_of(wk_square(moved), x);
    EXPECT(wk_device_of(gradient) == device);
    EXPECT_PRINTS(gradient, "[[2, 4], [6, 8]]");
    EXPECT_PRINTS(wk_to(LIT("i32(empty 0, 2)"), other), "i32(empty 0, 2)");
    EXPECT_SAME(wk_to(x, device), x);
}

TEST(statistics_follow_memory_and_kernels) {
    wk_device_stats start = start_counting(device);
    EXPECT_EQUAL(start.peak, start.in_use);
    wk_tensor *x = mebibytes(device, 4), *y = computed(wk_neg(x));
    EXPECT_NEAR((double)(in_use(device) - start.in_use), 8 * MIB, MIB);
    wk_free(y);
    EXPECT_NEAR((double)(in_use(device) - start.in_use), 4 * MIB, MIB);
    EXPECT_NEAR((double)work_since(device, start).peak, 8 * MIB, MIB);
    EXPECT_EQUAL(work_since(device, start).kernels, 1);
    EXPECT_OK(wk_sync(device));
    if (!device_is(device, "reference")) EXPECT(wk_device_stats_of(device).cached >= (size_t)4 * MIB);
    wk_device_trim(device);
    EXPECT_EQUAL(wk_device_stats_of(device).cached, 0);
}

static void use_memory(wk_device *device, bool (*allocate)(wk_buffer *, wk_device *, size_t), size_t bytes) {
    wk_buffer buffer;
    EXPECT(allocate(&buffer, device, bytes));
    wk_buffer_free(&buffer, device);
}

TEST(one_cached_block_serves_as_scratch_of_any_smaller_size) {
    if (!device_is(device, "cpu")) skip_test("only the CPU promises that");
    wk_device_trim(device);
    for (size_t count = 48; count > 0; count--) use_memory(device, wk_buffer_allocate_scratch, count * MIB);
    EXPECT_EQUAL(wk_device_stats_of(device).cached, 48 * MIB);

    /* Values of many sizes overflow the cache, but do not push that block out. */
    for (size_t count = 1; count < 32; count++) use_memory(device, wk_buffer_allocate, count * MIB);
    size_t cached = wk_device_stats_of(device).cached;
    use_memory(device, wk_buffer_allocate_scratch, (size_t)40 * MIB);
    EXPECT_EQUAL(wk_device_stats_of(device).cached, cached);
    wk_device_trim(device);
    EXPECT_EQUAL(wk_device_stats_of(device).cached, 0);
}

TEST(running_out_of_memory_can_be_tried_again) {
    wk_tensor *x = mebibytes(device, 1), *ballast = mebibytes(device, 4);
    size_t limit = in_use(device) + MIB / 2;
    EXPECT_OK(wk_device_set_limit(device, limit));
    wk_device_reset_peak(device);
    EXPECT_REFUSED(mebibytes(device, 1), WK_ERR_MEMORY, "bytes");
    wk_tensor *sums = wk_cumsum(wk_neg(x), 0);
    EXPECT_STATUS(wk_eval(WK_TENSORS(sums)), WK_ERR_MEMORY, "bytes");
    EXPECT_AT_MOST(wk_device_stats_of(device).peak, limit);
    wk_free(ballast);
    if (!sums) sums = wk_cumsum(wk_neg(x), 0);
    EXPECT_EQUAL(wk_item(wk_index(sums, "-1")), -FLOATS_IN_MIB);
}

static wk_tensor *several_kernels(wk_device *device) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_require_grad(sample(device, WK_F32, WK_DIMS(64, 64), -1, 1, 0));
    wk_tensor *y = wk_softmax(wk_matmul(wk_tanh(x), wk_transpose(wk_exp(x))), 1);
    y = wk_cat(WK_TENSORS(wk_sort(y, 0, true), wk_cumsum(wk_mul(y, x), 1)), 0);
    return wk_scope_return(scope, gradient_of(wk_square(y), x));
}

/* Buffers that were reused before the failure must not be missed afterwards. */
TEST(a_computation_survives_running_out_of_memory_at_any_point) {
    wk_tensor *want = computed(several_kernels(device));
    int failures = 0;
    for (size_t room = 0; room < 300000; room += 8000) {
        wk_tensor *got = several_kernels(device);
        wk_device_set_limit(device, in_use(device) + room);
        wk_status status = wk_eval(WK_TENSORS(got));
        wk_device_set_limit(device, SIZE_MAX);
        EXPECT(status == WK_OK || status == WK_ERR_MEMORY);
        failures += status != WK_OK;
        EXPECT_SAME(got, want);
        wk_free(got);
    }
    EXPECT(failures > 0 || is_eager());
}

TEST(a_tensor_larger_than_any_machine_is_an_ordinary_error) {
    skip_if_sanitized("such a request stops the program");
    wk_tensor *vast = wk_cumsum(wk_expand(LIT("[1]"), WK_DIMS((int64_t)1 << 56)), 0);
    EXPECT_STATUS(wk_eval(WK_TENSORS(vast)), WK_ERR_MEMORY, "bytes");
    EXPECT_PRINTS(wk_neg(LIT("[1]")), "[-1]");
}

/* A scatter asks for such sizes. */
TEST(a_large_block_that_ends_inside_a_page_is_given_back_whole) {
    if (!device_is(device, "cpu")) skip_test("only the cpu maps its own memory");
    skip_if_sanitized("all memory is malloc's");
    enum { BYTES_ASKED = 3 * MIB + 8, TIMES = 1000 };
    size_t before = address_space();
    for (int i = 0; i < TIMES; i++) {
        char *block = device->backend->allocate(device, BYTES_ASKED);
        REQUIRE(block);
        device->backend->release(device, block, BYTES_ASKED);
    }
    EXPECT_AT_MOST(address_space(), before + (size_t)TIMES * MIB / 4);
}

TEST(the_thread_count_comes_from_the_call_or_the_environment) {
    if (!in_new_process("WK_THREADS=3")) return;
    EXPECT_EQUAL(wk_threads(), 3);
    EXPECT_OK(wk_set_threads(5));
    EXPECT_STATUS(wk_set_threads(-1), WK_ERR_ARGUMENT, "-1");
    EXPECT_STATUS(wk_set_threads(INT_MAX), WK_ERR_ARGUMENT, "2147483647");
    EXPECT_EQUAL(wk_threads(), 5);
    EXPECT_OK(wk_set_threads(0));
    EXPECT_EQUAL(wk_threads(), 3);
}

TEST(usable_cores_respect_the_affinity_mask) {
    cpu_set_t all, one;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    EXPECT_EQUAL(wk_usable_cores(), 1);
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
}

TEST(the_tightest_cgroup_quota_limits_the_cores) {
    static const struct {
        const char *name, *text;
    } files[] = {
        {"cpu.max", "max 100000\n"},
        {"three/cpu.max", "250000 100000\n"},
        {"three/loose/cpu.max", "800000 100000\n"},
        {"three/tight/cpu.max", "10000 100000\n"},
        {"garbled/cpu.max", "100000 0\n"},
        {"cpu,cpuacct/two/cpu.cfs_quota_us", "200000\n"},
        {"cpu,cpuacct/two/cpu.cfs_period_us", "100000\n"},
        {"cpu,cpuacct/free/cpu.cfs_quota_us", "-1\n"},
    };
    static const struct {
        const char *membership;
        int cores;
    } cases[] = {
        {"0::/\n", INT_MAX},
        {"0::/three\n", 3},
        {"0::/three/loose\n", 3},
        {"0::/three/tight", 1},
        {"0::/missing\n", INT_MAX},
        {"0::/garbled\n", INT_MAX},
        {"5:memory:/three\n4:cpu,cpuacct:/two\n", 2},
        {"4:cpu,cpuacct:/free\n", INT_MAX},
        {"nonsense\n\n:\n", INT_MAX},
    };
    for (size_t i = 0; i < COUNT(files); i++) temp_file(files[i].name, files[i].text, strlen(files[i].text));
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("%s", cases[i].membership);
        const char *membership = temp_file("cgroup", cases[i].membership, strlen(cases[i].membership));
        EXPECT_EQUAL(wk_cgroup_cores(membership, temp_path("")), cases[i].cores);
    }
    EXPECT_EQUAL(wk_cgroup_cores(temp_path("missing"), temp_path("")), INT_MAX);
}

TEST(a_literal_that_is_indexed_takes_the_device_beside_it) {
    wk_tensor *place = LIT("i32(0)"), *value = LIT("f64(2)");
    wk_tensor *updated[] = {wk_scatter(wk_num(1), 0, place, value, WK_UPDATE_ADD),
                            wk_select_assign(wk_num(1), 0, wk_int(0), value, WK_UPDATE_ADD),
                            wk_gather(wk_num(3), 0, place), wk_select(wk_num(3), 0, place)};
    for (size_t i = 0; i < COUNT(updated); i++) {
        EXPECT(wk_device_of(updated[i]) == device);
        EXPECT_PRINTS(updated[i], "f64(3)");
    }
}
