#include "support/quantized.h"
#include "support/test.h"

TEST(a_transaction_gives_tensors_of_any_kind_in_order_on_the_cpu) {
    wk_device *cpu = wk_device_get("cpu");
    wk_tensor *x = wk_require_grad(LIT("[[1, 2], [3, 4]]")),
              *packed = quantized(sample(device, WK_F32, WK_DIMS(3, 64), -1, 1, 1), "q4s:32");
    wk_tensor *sent[] = {wk_transpose(wk_neg(x)),
                         LIT("[T, F]"),
                         wk_narrow(LIT("i32[1, 2, 3]"), 0, 1, 2),
                         LIT("[]"),
                         wk_num(0.5),
                         literal(wk_device_get("reference"), "u8[7]"),
                         packed,
                         x},
              *got[COUNT(sent)];
    wk_transaction *transaction = wk_transaction_begin((wk_tensors){COUNT(sent), sent});
    while (!wk_transaction_ready(transaction)) continue;
    EXPECT_OK(wk_transaction_finish(transaction, got));
    for (size_t i = 0; i < COUNT(sent); i++) {
        EXPECT(wk_device_of(got[i]) == cpu && !wk_requires_grad(got[i]) &&
               wk_is_quantized(got[i]) == (sent[i] == packed));
        EXPECT_SAME(got[i], sent[i]);
    }
    EXPECT_OK(wk_transaction_finish(wk_transaction_begin(WK_NO_TENSORS), NULL));
}

TEST(a_transaction_reads_its_tensors_as_they_were_at_its_start) {
    wk_tensor *x = sample(device, WK_F32, WK_DIMS(1 << 20), 0, 1, 1), *want = computed(wk_add(x, wk_int(0))),
              *got;
    wk_scope scope = wk_scope_begin();
    wk_transaction *transaction = wk_transaction_begin(WK_TENSORS(x));
    wk_scope_end(scope);
    EXPECT_OK(wk_set(x, wk_neg(x)));
    EXPECT_OK(wk_transaction_finish(transaction, &got));
    EXPECT_SAME(got, want);
}

TEST(one_failure_fails_a_whole_transaction) {
    wk_tensor *x = LIT("[1, 2]"), *got[2] = {x, x}, *bad = wk_select(x, 0, wk_neg(LIT("i32[-2]")));
    wk_transaction *transaction = wk_transaction_begin(WK_TENSORS(x, bad));
    REQUIRE(transaction);
    EXPECT_STATUS(wk_transaction_finish(transaction, got), WK_ERR_INDEX, "select: index 2 is outside [0, 2)");
    EXPECT(!got[0] && !got[1]);
    EXPECT_STATUS(wk_transaction_finish(wk_transaction_begin(WK_TENSORS(x)), NULL), WK_ERR_ARGUMENT,
                  "results is NULL");
    transaction = wk_transaction_begin(WK_TENSORS(x, wk_none()));
    EXPECT(wk_transaction_ready(transaction));
    EXPECT_STATUS(wk_transaction_finish(transaction, got), WK_ERR_ARGUMENT, "transaction_begin|wk_none");
}

TEST(a_gpu_works_on_a_transaction_while_its_caller_goes_on) {
    if (device_is(device, "cpu") || device_is(device, "reference"))
        skip_test("the host computes at the call");
    if (strstr(wk_device_description(device), "llvmpipe"))
        skip_test("lavapipe is far too slow for these products");
    wk_tensor *square = computed(wk_full(WK_DIMS(4096, 4096), wk_num(1.0 / 4096), WK_F32, device)), *got;
    for (int round = 0; round < 2; round++) { /* the first compiles and allocates, which waits */
        wk_scope scope = wk_scope_begin();
        wk_tensor *power = square;
        for (int i = 0; i < 40; i++) power = wk_matmul(power, square);
        wk_transaction *transaction =
            wk_transaction_begin(WK_TENSORS(wk_select(wk_sum_dim(power, 0), 1, wk_neg(LIT("i32(0)")))));
        if (round > 0) EXPECT(!wk_transaction_ready(transaction));
        EXPECT_OK(wk_transaction_finish(transaction, &got));
        EXPECT_NEAR(wk_item(got), 1, 0);
        wk_scope_end(scope);
    }
}
