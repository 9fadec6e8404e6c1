/* Moving elements. They pass through one buffer on the host, so MPI needs to know nothing of devices. A
 * bucket is a run of entries that travel as one dtype and fit together, or a single large one. */
#include "call.h"

enum { BUCKET_BYTES = 4 << 20, MESSAGE_BYTES = 1 << 30 /* MPI counts in ints */ };

typedef struct {
    int first, end;
    size_t bytes;
} bucket;

static size_t bytes_sent(const wk_mpi_entry *entry) {
    return (size_t)wk_numel(entry->tensor) * wk_dtype_size(entry->sent_as);
}

static bucket bucket_from(const wk_mpi_call *call, int first) {
    const wk_mpi_entry *entries = call->entries;
    bucket found = {first, first + 1, bytes_sent(&entries[first])};
    while (found.end < call->count && entries[found.end].sent_as == entries[first].sent_as &&
           found.bytes + bytes_sent(&entries[found.end]) <= BUCKET_BYTES)
        found.bytes += bytes_sent(&entries[found.end++]);
    return found;
}

size_t wk_mpi_buffer_size(const wk_mpi_call *call) {
    size_t most = 0;
    for (bucket each = {0}; each.end < call->count;) {
        each = bucket_from(call, each.end);
        if (each.bytes > most) most = each.bytes;
    }
    return most;
}

/* Unsigned sums wrap, and give the bits of signed ones too. */
static MPI_Datatype summed_as(wk_dtype dtype) {
    if (dtype == WK_F32) return MPI_FLOAT;
    if (dtype == WK_F64) return MPI_DOUBLE;
    return wk_dtype_size(dtype) == sizeof(uint32_t) ? MPI_UINT32_T : MPI_UINT64_T;
}

static void send(wk_mpi_call *call, bucket sent, char *buffer) {
    wk_dtype dtype = call->entries[sent.first].sent_as;
    for (size_t done = 0; done < sent.bytes; done += MESSAGE_BYTES) {
        int bytes = (int)(sent.bytes - done < MESSAGE_BYTES ? sent.bytes - done : MESSAGE_BYTES);
        int code = call->broadcasts
                       ? MPI_Bcast(buffer + done, bytes, MPI_BYTE, call->root, call->communicator)
                       : MPI_Allreduce(MPI_IN_PLACE, buffer + done, bytes / (int)wk_dtype_size(dtype),
                                       summed_as(dtype), MPI_SUM, call->communicator);
        wk_mpi_check_code(call, code);
    }
}

static void pack(wk_mpi_call *call, bucket packed, char *at) {
    for (int i = packed.first; call->status == WK_OK && i < packed.end; i++) {
        const wk_mpi_entry *entry = &call->entries[i];
        wk_mpi_check(call, wk_read(entry->tensor, entry->sent_as, at, bytes_sent(entry)) == WK_OK);
        at += bytes_sent(entry);
    }
}

/* The scope lets the division overwrite what was received. */
static wk_tensor *received(const wk_mpi_call *call, const wk_mpi_entry *entry, const char *elements) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *t = entry->tensor;
    wk_tensor *result = wk_from_data(elements, wk_shape_of(t), entry->sent_as, wk_device_of(t));
    if (!call->broadcasts && call->reduction == WK_MPI_MEAN) result = wk_div(result, wk_int(call->ranks));
    return wk_scope_return(scope, wk_cast(result, wk_dtype_of(t)));
}

static void unpack(wk_mpi_call *call, bucket packed, const char *at, wk_tensor **results) {
    for (int i = packed.first; call->status == WK_OK && i < packed.end; i++) {
        results[i] = received(call, &call->entries[i], at);
        wk_mpi_check(call, wk_eval(WK_TENSORS(results[i])) == WK_OK);
        at += bytes_sent(&call->entries[i]);
    }
}

void wk_mpi_exchange(wk_mpi_call *call, char *buffer, wk_tensor **results) {
    bool is_root = call->rank == call->root;
    for (bucket each = {0}; each.end < call->count;) {
        each = bucket_from(call, each.end);
        if (!call->broadcasts || is_root) pack(call, each, buffer);
        send(call, each, buffer);
        if (!call->broadcasts || !is_root) unpack(call, each, buffer, results);
    }
}
