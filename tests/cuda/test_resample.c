/* On the mock, the kernel must compile. tests/test_interpolate.c judges its values on a GPU. */
#include "cuda/mock.h"

TEST(resizing_images_is_one_kernel_in_every_float_dtype) {
    for (wk_dtype dtype = WK_F16; dtype <= WK_F64; dtype++) {
        wk_tensor *x = sample(device, dtype, WK_DIMS(1, 5, 7, 9), -1, 1, 0);
        wk_device_stats start = start_counting(device);
        EXPECT_OK(wk_eval(WK_TENSORS(wk_interpolate(x, WK_DIMS(12, 4), WK_BILINEAR, false))));
        EXPECT_EQUAL(work_since(device, start).kernels, 1);
    }
}
