/* Quantized matmul, at the sizes where the backend changes from one kernel to another. On a GPU the results
 * must keep the bound; on the mock the kernels must compile. */
#include "cuda/mock.h"
#include "support/coded.h"

static void check_or_compile(wk_device *device, coded_case of) {
    coded_operands operands = draw_coded(device, of);
    host_array got = multiply_coded(device, &operands);
    if (!is_mock(device)) check_coded_result(&operands, got);
    host_free(got);
    free_coded(operands);
}

TEST(test_kernels_of_quantized_matmul) {
    static const coded_case cases[] = {
        {1, 64, 9, WK_CODE_I8, .bias = true},
        {1, 64, 9001, WK_CODE_I4, .dtype = WK_BF16, .scale_dtype = WK_F16},
        {3, 160, 35, WK_CODE_I8, .dtype = WK_F16, .scale_dtype = WK_BF16},
        {70, 1184, 35, WK_CODE_I4, .bias = true},
        {3, 9, 11, WK_CODE_E4M3, .along_n = true, .block_columns = 3},
    };
    for (size_t i = 0; i < COUNT(cases); i++) check_or_compile(device, cases[i]);
}

TEST(test_kernels_of_quantized_panels) {
    if (is_mock(device)) skip_test("the mock has no cuBLASLt");
    check_coded(device, (coded_case){300, 256, 300, WK_CODE_I4, .dtype = WK_BF16, .bias = true});
    check_coded(device,
                (coded_case){2, 1100000, 9, WK_CODE_I2, .bias = true}); /* the last panel is one column */
    for (int i = 0; i < 4; i++)
        check_coded(device,
                    (coded_case){i < 2 ? 1 : 18, 4099, 2101, WK_CODE_E2M1, .along_n = i % 2, .bias = true});
}
