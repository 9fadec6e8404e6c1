/* One row times a matrix of dense columns, which has a kernel of its own, against the CPU. */
#include "mock.h"
#include "support/test.h"

/* Elements are -1, 0 or 1, so every order of adding gives the same sum. */
static wk_tensor *signs(wk_dims shape, wk_dtype dtype, wk_device *device) {
    return computed(wk_to(wk_cast(wk_random_int(shape, -1, 2, WK_I32, wk_device_get("cpu")), dtype), device));
}

TEST(a_row_times_dense_columns_is_the_cpus) {
    static const struct {
        wk_dtype dtype;
        int64_t columns, depth, skipped; /* so many elements lie before each column */
    } cases[] = {{WK_BF16, 1001, 768, 0}, {WK_BF16, 129, 3072, 8}, {WK_BF16, 130, 768, 3},
                 {WK_F16, 20001, 8, 0},   {WK_F16, 131, 1032, 0},  {WK_F32, 128, 9004, 4},
                 {WK_F32, 257, 36, 0}};
    wk_device *cpu = wk_device_get("cpu");
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("case %zu", i);
        int64_t columns = cases[i].columns, depth = cases[i].depth, skipped = cases[i].skipped;
        wk_tensor *row = signs(WK_DIMS(depth), cases[i].dtype, device);
        wk_tensor *weight =
            wk_narrow(signs(WK_DIMS(columns, skipped + depth), cases[i].dtype, device), 1, skipped, depth);
        wk_tensor *bias = wk_index(signs(WK_DIMS(2 * columns), cases[i].dtype, device), "::-2");
        wk_tensor *plain = computed(wk_linear(row, weight, wk_none())),
                  *biased = computed(wk_linear(row, weight, bias));
        if (is_mock(device)) continue; /* it has compiled */
        EXPECT_CLOSE(wk_to(plain, cpu), wk_linear(wk_to(row, cpu), wk_to(weight, cpu), wk_none()), 0);
        EXPECT_CLOSE(wk_to(biased, cpu), wk_linear(wk_to(row, cpu), wk_to(weight, cpu), wk_to(bias, cpu)), 0);
    }
}

TEST(a_row_product_sees_the_matrix_that_the_kernel_before_it_writes) {
    if (is_mock(device)) skip_test("it needs a GPU");
    enum { SIDE = 1024, ROUNDS = 200 };
    wk_tensor *row = computed(wk_ones(WK_DIMS(SIDE), WK_F32, device)), *total = wk_zeros_like(row);
    wk_tensor *weight = signs(WK_DIMS(SIDE, SIDE), WK_F32, device), *first = computed(wk_sum_dim(weight, 1));
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT_OK(wk_set(weight, wk_add(weight, wk_int(round % 2 ? -1 : 1))));
        EXPECT_OK(wk_set(total, wk_linear(row, weight, total)));
    }
    EXPECT_CLOSE(total, wk_mul(wk_add(wk_flatten(first, 0, 1), wk_num(SIDE / 2.0)), wk_int(ROUNDS)), 0);
}
