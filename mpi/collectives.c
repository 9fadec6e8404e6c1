/* The public calls: prepare, agree, exchange, vote, and only then set the handles. */
#include <stdlib.h>
#include <string.h>

#include "call.h"

/* Open MPI has no type for halves, and its vectorized sums of 8 and 16 bits saturate. */
static wk_dtype widened(wk_dtype dtype) {
    if (wk_dtype_size(dtype) >= sizeof(float)) return dtype;
    return dtype == WK_F16 || dtype == WK_BF16 ? WK_F32 : WK_I32;
}

static bool can_reduce(wk_mpi_call *call, wk_tensor *t) {
    wk_kind least = call->reduction == WK_MPI_MEAN ? WK_KIND_FLOAT : WK_KIND_INT;
    return wk_kind_of(t) >= least ||
           wk_mpi_refuse(call, WK_ERR_DTYPE, "cannot take the %s of %s tensors; cast them",
                         call->reduction == WK_MPI_MEAN ? "mean" : "sum", wk_dtype_name(wk_dtype_of(t)));
}

static int by_handle(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const wk_mpi_entry *)a)->tensor,
              second = (uintptr_t)((const wk_mpi_entry *)b)->tensor;
    return (first > second) - (first < second);
}

static int by_name_or_position(const void *a, const void *b) {
    const wk_mpi_entry *first = a, *second = b;
    return first->name ? strcmp(first->name, second->name) : first->position - second->position;
}

static bool put_in_order(wk_mpi_call *call) {
    qsort(call->entries, (size_t)call->count, sizeof *call->entries, by_handle);
    for (int i = 1; i < call->count; i++)
        if (call->entries[i].tensor == call->entries[i - 1].tensor)
            return wk_mpi_refuse(call, WK_ERR_ARGUMENT, "tensor %d is listed twice",
                                 call->entries[i].position);
    qsort(call->entries, (size_t)call->count, sizeof *call->entries, by_name_or_position);
    return true;
}

static void *allocate(wk_mpi_call *call, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) wk_mpi_refuse(call, WK_ERR_MEMORY, "cannot allocate %zu bytes on the host", count * size);
    return memory;
}

/* `names` is the dict that holds the tensors, or NULL. Computing them together lets them share work. */
static bool list_entries(wk_mpi_call *call, wk_tensors tensors, wk_dict *names) {
    if (!wk_mpi_check(call, wk_eval(tensors) == WK_OK)) return false;
    call->entries = allocate(call, (size_t)tensors.count, sizeof *call->entries);
    if (!call->entries) return false;
    for (int i = 0; i < tensors.count; i++) {
        wk_dtype dtype = wk_dtype_of(tensors.at[i]);
        if (wk_is_quantized(tensors.at[i]))
            return wk_mpi_refuse(call, WK_ERR_UNSUPPORTED,
                                 "cannot send a quantized tensor; send its codes and scales");
        if (!call->broadcasts && !can_reduce(call, tensors.at[i])) return false;
        call->entries[call->count++] = (wk_mpi_entry){names ? wk_dict_name(names, i) : NULL, tensors.at[i], i,
                                                      call->broadcasts ? dtype : widened(dtype)};
    }
    return put_in_order(call);
}

static bool has_valid_settings(wk_mpi_call *call) {
    if (call->broadcasts)
        return (call->root >= 0 && call->root < call->ranks) ||
               wk_mpi_refuse(call, WK_ERR_ARGUMENT, "the root must be from 0 to %d, not %d", call->ranks - 1,
                             call->root);
    return (unsigned)call->reduction <= WK_MPI_MEAN ||
           wk_mpi_refuse(call, WK_ERR_ARGUMENT, "%d is no wk_mpi_reduction", (int)call->reduction);
}

static void take_part(wk_mpi_call *call, wk_tensors tensors, wk_dict *names) {
    bool listed = call->status == WK_OK && has_valid_settings(call) && list_entries(call, tensors, names);
    char *buffer = listed ? allocate(call, wk_mpi_buffer_size(call), 1) : NULL;
    wk_tensor **results = buffer ? allocate(call, (size_t)call->count, 2 * sizeof *results) : NULL;
    wk_scope scope = wk_scope_begin();
    wk_mpi_check(call, scope != 0);
    if (wk_mpi_agree(call) && results) {
        wk_mpi_exchange(call, buffer, results);
        wk_tensor **targets = results + call->count;
        for (int i = 0; i < call->count; i++) targets[i] = call->entries[i].tensor;
        if (wk_mpi_vote(call) && !(call->broadcasts && call->rank == call->root))
            call->status = wk_set_all((wk_tensors){call->count, targets}, (wk_tensors){call->count, results});
    }
    wk_scope_end(scope);
    free(results);
    free(buffer);
    free(call->entries);
}

/* MPI aborts the program at most calls that are made without this. */
static bool can_communicate(wk_mpi_call *call) {
    int started = 0, ended = 0, joins_groups = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return wk_mpi_refuse(call, WK_ERR_ARGUMENT, "call it between MPI_Init and MPI_Finalize");
    if (!call->communicator || call->communicator == MPI_COMM_NULL)
        return wk_mpi_refuse(call, WK_ERR_ARGUMENT, "the communicator is null");
    MPI_Comm_test_inter(call->communicator, &joins_groups);
    return !joins_groups || wk_mpi_refuse(call, WK_ERR_UNSUPPORTED, "cannot work on an intercommunicator");
}

static wk_status run(wk_mpi_call *call, wk_tensors tensors, wk_dict *names) {
    if (!can_communicate(call)) return call->status;
    MPI_Errhandler users;
    MPI_Comm_get_errhandler(call->communicator, &users);
    MPI_Comm_set_errhandler(call->communicator, MPI_ERRORS_RETURN);
    MPI_Comm_rank(call->communicator, &call->rank);
    MPI_Comm_size(call->communicator, &call->ranks);
    take_part(call, tensors, names);
    MPI_Comm_set_errhandler(call->communicator, users);
    MPI_Errhandler_free(&users);
    return call->status;
}

static wk_status run_on_dict(wk_mpi_call *call, wk_dict *dict) {
    int count = wk_dict_count(dict);
    wk_tensor **tensors =
        wk_mpi_check(call, count >= 0) ? allocate(call, (size_t)count, sizeof *tensors) : NULL;
    for (int i = 0; tensors && i < count; i++) tensors[i] = wk_dict_at(dict, i);
    wk_status status = run(call, (wk_tensors){count, tensors}, dict);
    free(tensors);
    return status;
}

static wk_mpi_call broadcast(int root, MPI_Comm communicator) {
    return (wk_mpi_call){"mpi_broadcast", .broadcasts = true, .root = root, .communicator = communicator};
}

static wk_mpi_call all_reduce(wk_mpi_reduction reduction, MPI_Comm communicator) {
    return (wk_mpi_call){"mpi_all_reduce", .reduction = reduction, .communicator = communicator};
}

wk_status wk_mpi_broadcast(wk_tensors tensors, int root, MPI_Comm communicator) {
    wk_mpi_call call = broadcast(root, communicator);
    return run(&call, tensors, NULL);
}

wk_status wk_mpi_broadcast_dict(wk_dict *dict, int root, MPI_Comm communicator) {
    wk_mpi_call call = broadcast(root, communicator);
    return run_on_dict(&call, dict);
}

wk_status wk_mpi_all_reduce(wk_tensors tensors, wk_mpi_reduction reduction, MPI_Comm communicator) {
    wk_mpi_call call = all_reduce(reduction, communicator);
    return run(&call, tensors, NULL);
}

wk_status wk_mpi_all_reduce_dict(wk_dict *dict, wk_mpi_reduction reduction, MPI_Comm communicator) {
    wk_mpi_call call = all_reduce(reduction, communicator);
    return run_on_dict(&call, dict);
}
