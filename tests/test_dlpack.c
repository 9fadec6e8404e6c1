#include "io/dlpack.h"
#include "support/quantized.h"

static void needs_dlpack(wk_device *device) {
    if (device_is(device, "webgpu")) skip_test("WebGPU's memory cannot be shared");
}

/* Another library's tensor: a part of `whole`, with a deleter that counts. */
typedef struct {
    wk_dl_tensor tensor, *whole;
    int deletions;
} foreign;

static void count_deletion(wk_dl_tensor *tensor) {
    foreign *owner = tensor->manager;
    owner->deletions++;
    owner->whole->deleter(owner->whole);
}

static wk_dl_tensor *as_foreign(wk_tensor *t, foreign *out) {
    wk_dl_tensor *whole = wk_to_dlpack(t);
    REQUIRE(whole);
    *out = (foreign){*whole, whole, 0};
    out->tensor.manager = out;
    out->tensor.deleter = count_deletion;
    return &out->tensor;
}

static const void *address_of(wk_tensor *t) {
    wk_dl_tensor *lent = wk_to_dlpack(t);
    REQUIRE(lent);
    const void *address = lent->data;
    lent->deleter(lent);
    return address;
}

TEST(dlpack_describes_a_view_in_place) {
    needs_dlpack(device);
    wk_tensor *t = LIT("i16[[1, 2, 3], [4, 5, 6]]");
    wk_dl_tensor *lent = wk_to_dlpack(wk_transpose(wk_index(t, ":, 1:")));
    REQUIRE(lent && lent->rank == 2);
    EXPECT(lent->major == 1 && lent->flags == 1 && lent->device_kind == (device_is(device, "cuda") ? 2 : 1));
    EXPECT(lent->dtype.code == 0 && lent->dtype.bits == 16 && lent->dtype.lanes == 1);
    EXPECT(lent->shape[0] == 2 && lent->shape[1] == 2 && lent->strides[0] == 1 && lent->strides[1] == 3);
    EXPECT((char *)lent->data + lent->byte_offset == (const char *)address_of(t) + 2);
    lent->deleter(lent);
}

TEST(every_dtype_and_layout_goes_through_dlpack) {
    needs_dlpack(device);
    FOR_EACH_DTYPE(device, dtype) {
        wk_tensor *t = sample(device, dtype, WK_DIMS(2, 3), 0, 2, dtype),
                  *back = wk_from_dlpack(wk_to_dlpack(t));
        EXPECT_SAME(back, t);
        EXPECT(address_of(back) == address_of(t));
    }
    wk_tensor *t = sample(device, WK_F32, WK_DIMS(3, 4), -1, 1, 1);
    wk_tensor *others[] = {
        LIT("2.5"),      LIT("bool(empty 0, 3)"),        wk_index(t, "::-1, 1::2"),  wk_num(0.5),
        wk_ones_like(t), wk_expand(t, WK_DIMS(2, 3, 4)), wk_neg(wk_require_grad(t)), quantized(t, "q8")};
    for (size_t i = 0; i < COUNT(others); i++)
        EXPECT_SAME(wk_from_dlpack(wk_to_dlpack(others[i])), others[i]);
    EXPECT_REFUSED(wk_to_dlpack(wk_select(t, 0, LIT("i32[3]"))), WK_ERR_INDEX, "select");
    EXPECT_REFUSED(wk_to_dlpack(NULL), WK_ERR_ARGUMENT, "NULL");
    EXPECT_REFUSED(wk_from_dlpack(NULL), WK_ERR_ARGUMENT, "NULL");
}

TEST(lent_and_borrowed_memory_is_never_written) {
    needs_dlpack(device);
    wk_tensor *t = LIT("[1, 2]");
    foreign other;
    wk_tensor *borrowed = wk_from_dlpack(as_foreign(t, &other));
    wk_dl_tensor second = other.tensor;
    second.deleter = NULL;
    wk_tensor *watcher = wk_from_dlpack(&second), *updated = wk_from_dlpack(&second);
    EXPECT_OK(wk_set_slice(t, WK_RANGES({0, 1, 1}), wk_num(7)));
    EXPECT_OK(wk_set_slice(updated, WK_RANGES({1, 2, 1}), wk_num(8)));
    EXPECT_PRINTS(t, "[7, 2]");
    EXPECT_PRINTS(updated, "[1, 8]");
    EXPECT_PRINTS(watcher, "[1, 2]");
    wk_free(watcher);
    wk_tensor *view = wk_index(borrowed, "1:");
    wk_free(borrowed);
    EXPECT_EQUAL(other.deletions, 0);
    wk_free(view);
    EXPECT_EQUAL(other.deletions, 1);
}

/* Large enough for a GPU's vector loads. */
TEST(dlpack_takes_any_address) {
    needs_dlpack(device);
    int64_t count = device_is(device, "cuda") ? 1 << 18 : 1 << 8;
    wk_tensor *bytes = sample(device, WK_U8, WK_DIMS(4 * count + 64), 0, 64, 1);
    const char *on_host = wk_data(bytes);
    for (const int *offset = (int[]){1, 2, 4, 8, 20, 64, 0}; *offset; offset++) {
        describe_case("%d bytes in", *offset);
        wk_scope scope = wk_scope_begin();
        foreign other;
        wk_dl_tensor *given = as_foreign(bytes, &other);
        given->dtype = (wk_dl_dtype){WK_DL_INT, 32, 1};
        given->shape = &count;
        given->strides = NULL;
        given->byte_offset = (uint64_t)*offset;
        wk_tensor *t = wk_from_dlpack(given),
                  *want = wk_from_data(on_host + *offset, WK_DIMS(count), WK_I32, device);
        EXPECT_SAME(wk_neg(t), wk_neg(want));
        EXPECT_SAME(wk_cat(WK_TENSORS(t, t), 0), wk_cat(WK_TENSORS(want, want), 0));
        EXPECT(*offset % 4 || address_of(t) == (char *)given->data + *offset);
        wk_scope_end(scope);
        EXPECT_EQUAL(other.deletions, 1);
    }
}

TEST(dlpack_takes_reversed_strides_and_any_true_byte) {
    needs_dlpack(device);
    foreign other;
    wk_dl_tensor *given = as_foreign(LIT("u8[0, 1, 2]"), &other);
    given->dtype.code = WK_DL_BOOL;
    given->strides = (int64_t[]){-1};
    given->byte_offset = 2;
    wk_scope scope = wk_scope_begin();
    EXPECT_PRINTS(wk_cast(wk_from_dlpack(given), WK_I32), "i32[1, 1, 0]");
    wk_scope_end(scope);
}

TEST(a_dlpack_tensor_that_is_refused_is_deleted) {
    needs_dlpack(device);
    static const struct {
        wk_status status;
        const char *message;
    } cases[] = {{WK_ERR_UNSUPPORTED, "DLPack 2.0"},
                 {WK_ERR_UNSUPPORTED, "device type 10"},
                 {WK_ERR_UNSUPPORTED, "type code 5"},
                 {WK_ERR_UNSUPPORTED, "lanes 4"},
                 {WK_ERR_SHAPE, "not 17"},
                 {WK_ERR_SHAPE, "negative"},
                 {WK_ERR_SHAPE, "reach too far"},
                 {WK_ERR_ARGUMENT, "the data is NULL"},
                 {WK_ERR_ARGUMENT, "the shape is NULL"},
                 {WK_ERR_DEVICE, "cuda"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        foreign other;
        int64_t far = INT64_MAX, negative = -1;
        wk_dl_tensor *given = as_foreign(LIT("[1, 2, 3]"), &other);
        switch (i) {
        case 0: given->major = 2; break;
        case 1: given->device_kind = 10; break;
        case 2: given->dtype.code = 5; break;
        case 3: given->dtype.lanes = 4; break;
        case 4: given->rank = 17; break;
        case 5: given->shape = &negative; break;
        case 6: given->strides = &far; break;
        case 7: given->data = NULL; break;
        case 8: given->shape = NULL; break;
        default: given->device_kind = WK_DL_CUDA, given->device_index = 99;
        }
        EXPECT_REFUSED(wk_from_dlpack(given), cases[i].status, cases[i].message);
        EXPECT_EQUAL(other.deletions, 1);
    }
}
