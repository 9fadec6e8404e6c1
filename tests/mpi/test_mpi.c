/* Every rank runs every test, under mpirun. Where ranks differ, the last one is the odd one. */
#include <wick/mpi.h>

#include "support/test.h"

static int rank, ranks;

static void leave_world(void) { MPI_Finalize(); }

static MPI_Comm world(void) {
    if (ranks) return MPI_COMM_WORLD;
    MPI_Init(NULL, NULL);
    atexit(leave_world);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    REQUIRE(ranks > 1);
    return MPI_COMM_WORLD;
}

static bool is_odd_one(void) { return world() && rank == ranks - 1; }

/* It must come first. */
TEST(a_call_without_a_communicator_fails) {
    EXPECT_STATUS(wk_mpi_broadcast(WK_NO_TENSORS, 0, MPI_COMM_WORLD), WK_ERR_ARGUMENT, "MPI_Init");
    world();
    EXPECT_STATUS(wk_mpi_broadcast(WK_NO_TENSORS, 0, MPI_COMM_NULL), WK_ERR_ARGUMENT, "mpi_broadcast: |null");
}

TEST(a_broadcast_copies_the_roots_bits_in_every_dtype) {
    MPI_Comm everyone = world();
    FOR_EACH_DTYPE(device, dtype) {
        describe_case("%s", wk_dtype_name(dtype));
        wk_tensor *t = wk_transpose(sample(device, dtype, WK_DIMS(3, 5), 0, 100, (uint64_t)rank));
        wk_tensor *empty = LIT("[]"), *single = wk_cast(wk_to(wk_int(rank), device), WK_U8);
        EXPECT_OK(wk_mpi_broadcast(WK_TENSORS(single, t, empty), 1, everyone));
        EXPECT_SAME(t, wk_transpose(sample(device, dtype, WK_DIMS(3, 5), 0, 100, 1)));
        EXPECT_PRINTS(single, "u8(1)");
    }
}

TEST(sums_wrap_for_ints_and_round_once_for_halves) {
    MPI_Comm everyone = world();
    FOR_EACH_DTYPE(device, dtype) {
        if (dtype == WK_BOOL) continue;
        describe_case("%s", wk_dtype_name(dtype));
        wk_dtype wide = is_float(dtype) ? WK_F32 : dtype;
        wk_tensor *sum = wk_zeros(WK_DIMS(100), wide, device), *own = NULL;
        for (int each = 0; each < ranks; each++) {
            wk_tensor *part = wk_cast(sample(device, WK_I32, WK_DIMS(100), -3e4, 3e4, (uint64_t)each), dtype);
            sum = wk_add(sum, wk_cast(part, wide));
            if (each == rank) own = part;
        }
        EXPECT_OK(wk_mpi_all_reduce(WK_TENSORS(own), WK_MPI_SUM, everyone));
        EXPECT_SAME(own, wk_cast(sum, dtype));
    }
}

TEST(a_dicts_entries_are_matched_by_name_across_buckets_and_devices) {
    static const int64_t sizes[] = {3, 600000, 0, 500000, 1100000, 1};
    MPI_Comm everyone = world();
    wk_device *own = is_odd_one() ? wk_device_get("cpu") : device;
    wk_dict *dict = wk_dict_new();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t at = (i + (size_t)rank) % COUNT(sizes);
        wk_tensor *t = wk_add(wk_arange(0, sizes[at], 1, WK_F32, own), wk_int(2 * rank));
        wk_dict_put(dict, (char[]){(char)('a' + at), '\0'}, wk_require_grad(t));
    }
    EXPECT_OK(wk_mpi_all_reduce_dict(dict, WK_MPI_MEAN, everyone));
    for (size_t i = 0; i < COUNT(sizes); i++) {
        wk_tensor *t = wk_dict_getf(dict, "%c", (char)('a' + i));
        EXPECT(wk_requires_grad(t) && wk_device_of(t) == own);
        EXPECT_SAME(t, wk_arange(ranks - 1, ranks - 1 + sizes[i], 1, WK_F32, wk_device_get("cpu")));
    }
    wk_dict_free(dict);
}

TEST(only_the_ranks_of_the_communicator_take_part) {
    MPI_Comm everyone = world(), part;
    MPI_Comm_split(everyone, is_odd_one(), 0, &part);
    wk_tensor *count = LIT("1");
    EXPECT_OK(wk_mpi_all_reduce(WK_TENSORS(count), WK_MPI_SUM, part));
    EXPECT_EQUAL(wk_item(count), is_odd_one() ? 1 : ranks - 1);
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(part, &handler);
    EXPECT(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&part);
}

/* ---- Failing together ---- */

TEST(ranks_whose_tensors_disagree_all_get_the_error) {
    MPI_Comm everyone = world();
    const struct {
        const char *name;
        wk_tensor *tensor;
        wk_status status;
        const char *message;
    } cases[] = {
        {"b", LIT("[1, 2, 3]"), WK_ERR_SHAPE, "mpi_all_reduce: |\"b\" as f32[2], but|\"b\" as f32[3]"},
        {"b", LIT("[[1, 2]]"), WK_ERR_SHAPE, "f32[1, 2]"},
        {"b", LIT("i32[1, 2]"), WK_ERR_DTYPE, "f32[2], but|i32[2]"},
        {"b", LIT("[T, F]"), WK_ERR_DTYPE, "sum of bool"},
        {"b", wk_quantize(LIT("[1, 2]"), (wk_quant_scheme){.value = WK_Q8S}, wk_none()), WK_ERR_UNSUPPORTED,
         "quantized"},
        {"c", LIT("[1, 2]"), WK_ERR_ARGUMENT, "\"b\"|\"c\""},
        {"a", LIT("[1]"), WK_ERR_ARGUMENT, "of 2 tensors, but|of 1 tensors"},
        {"b", wk_select(LIT("[1]"), 0, LIT("i32[0, 4]")), WK_ERR_INDEX, "select: |4"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("row %zu", i);
        wk_dict *dict = wk_dict_new();
        wk_tensor *first = wk_dict_put(dict, "a", LIT("[1]"));
        wk_dict_put(dict, is_odd_one() ? cases[i].name : "b", is_odd_one() ? cases[i].tensor : LIT("[1, 2]"));
        EXPECT_STATUS(wk_mpi_all_reduce_dict(dict, WK_MPI_SUM, everyone), cases[i].status, cases[i].message);
        EXPECT_PRINTS(first, "[1]");
        wk_dict_free(dict);
    }
}

TEST(ranks_whose_calls_disagree_all_get_the_error) {
    MPI_Comm everyone = world();
    bool odd = is_odd_one();
    wk_tensor *t = LIT("[1]");
    wk_tensors one = WK_TENSORS(t), twice = WK_TENSORS(t, t), unlisted = {1, NULL};
    const wk_status refused = WK_ERR_ARGUMENT;
    EXPECT_STATUS(wk_mpi_broadcast(one, odd, everyone), refused, "from rank 0|from rank 1");
    EXPECT_STATUS(wk_mpi_broadcast(one, odd ? ranks : 0, everyone), refused, "the root must be");
    EXPECT_STATUS(wk_mpi_all_reduce(one, odd, everyone), refused, "a sum|a mean");
    EXPECT_STATUS(wk_mpi_all_reduce(one, odd ? 9 : 0, everyone), refused, "9 is no wk_mpi_reduction");
    EXPECT_STATUS(odd ? wk_mpi_broadcast(one, 0, everyone) : wk_mpi_all_reduce(one, WK_MPI_SUM, everyone),
                  refused, "a sum|a broadcast");
    EXPECT_STATUS(wk_mpi_broadcast(odd ? WK_NO_TENSORS : one, 0, everyone), refused, "of 0 tensors");
    EXPECT_STATUS(wk_mpi_broadcast(odd ? twice : one, 0, everyone), refused, "listed twice");
    EXPECT_STATUS(wk_mpi_broadcast(odd ? unlisted : one, 0, everyone), refused, "NULL");
    EXPECT_STATUS(wk_mpi_broadcast(WK_TENSORS(odd ? NULL : t), 0, everyone), refused,
                  odd ? "NULL" : "on rank |NULL");
    EXPECT_STATUS(wk_mpi_broadcast(WK_TENSORS(odd ? wk_matmul(t, LIT("[1, 2]")) : t), 0, everyone),
                  WK_ERR_SHAPE, "matmul: ");
    wk_dict *dict = wk_dict_new();
    wk_dict_put(dict, "t", t);
    EXPECT_STATUS(wk_mpi_broadcast_dict(odd ? NULL : dict, 0, everyone), refused, "NULL");
    EXPECT_STATUS(odd ? wk_mpi_broadcast(one, 0, everyone) : wk_mpi_broadcast_dict(dict, 0, everyone),
                  refused, "\"t\"|tensor 0");
    wk_dict_free(dict);
    EXPECT_OK(wk_mpi_all_reduce(one, WK_MPI_MEAN, everyone));
    EXPECT_PRINTS(t, "[1]");
}

TEST(a_rank_that_runs_out_of_memory_half_way_changes_no_handle_anywhere) {
    MPI_Comm everyone = world();
    wk_tensor *small = LIT("[1]"), *large = computed(wk_ones(WK_DIMS(1 << 20), WK_F32, device));
    wk_tensor *last = LIT("[1]");
    if (is_odd_one()) wk_device_set_limit(device, in_use(device) + wk_nbytes(large) / 2);
    EXPECT_STATUS(wk_mpi_all_reduce(WK_TENSORS(small, large, last), WK_MPI_SUM, everyone), WK_ERR_MEMORY,
                  "bytes");
    EXPECT_PRINTS(small, "[1]");
    EXPECT_PRINTS(last, "[1]");
}

/* ---- Training ---- */

enum { PER_RANK = 4, FEATURES = 6, CLASSES = 3 };

/* On rows [first, first + count) of each batch. */
static wk_dict *trained(wk_device *device, int64_t first, int64_t count, MPI_Comm communicator) {
    wk_dict *params = wk_dict_new();
    wk_tensor *w = sample(device, WK_F32, WK_DIMS(CLASSES, FEATURES), -1, 1, (uint64_t)first);
    wk_tensor *b = wk_dict_put(params, "b", wk_require_grad(wk_zeros(WK_DIMS(CLASSES), WK_F32, device)));
    w = wk_dict_put(params, "w", wk_require_grad(w));
    EXPECT_OK(wk_mpi_broadcast_dict(params, 0, communicator));
    wk_optim *optim = wk_adamw(params, 0.9, 0.999, 1e-8);
    for (uint64_t step = 1; step <= 10; step++) {
        wk_tensor *x = sample(device, WK_F32, WK_DIMS(PER_RANK * ranks, FEATURES), -1, 1, step);
        wk_tensor *labels = sample(device, WK_I32, WK_DIMS(PER_RANK * ranks), 0, CLASSES, step);
        wk_tensor *logits = wk_linear(wk_narrow(x, 0, first, count), w, b);
        wk_dict *grads =
            wk_dict_grad(wk_mean(wk_cross_entropy(logits, wk_narrow(labels, 0, first, count))), params, 0);
        if (count == PER_RANK) EXPECT_OK(wk_mpi_all_reduce_dict(grads, WK_MPI_MEAN, communicator));
        EXPECT_OK(wk_optim_step(optim, grads, 0.1, 0.01));
        wk_dict_free(grads);
    }
    wk_optim_free(optim);
    return params;
}

TEST(ranks_on_their_shares_of_each_batch_match_one_rank_on_whole_batches) {
    MPI_Comm everyone = world();
    wk_dict *shared = trained(device, PER_RANK * rank, PER_RANK, everyone);
    wk_dict *whole = trained(device, 0, PER_RANK * ranks, MPI_COMM_SELF);
    for (int i = 0; i < wk_dict_count(whole); i++) {
        wk_tensor *first_ranks = wk_detach(wk_dict_at(shared, i));
        EXPECT_OK(wk_mpi_broadcast(WK_TENSORS(first_ranks), 0, everyone));
        EXPECT_SAME(wk_dict_at(shared, i), first_ranks);
        EXPECT_CLOSE(wk_dict_at(shared, i), wk_dict_at(whole, i), 1e-5);
    }
    wk_dict_free(shared);
    wk_dict_free(whole);
}
