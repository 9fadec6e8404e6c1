/* What parity with PyTorch cannot judge of wk_einsum. */
#include "support/test.h"

TEST(einsum_of_halves_rounds_once) {
    wk_tensor *a = LIT("f16[256, 1]"), *small = LIT("f16[0.00390625, 1]");
    EXPECT_PRINTS(wk_einsum("i,i,i->i", WK_TENSORS(a, a, small)), "f16[256, 1]");
    EXPECT_PRINTS(wk_einsum("ij->", WK_TENSORS(LIT("bf16[[256, 1], [1, 0]]"))), "bf16(258)");
    EXPECT_PRINTS(wk_einsum("i,j->", WK_TENSORS(LIT("f16[2048, 1]"), LIT("f16[3]"))), "f16(6148)");
}
