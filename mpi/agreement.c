/* How the ranks find out, before any elements move, that one has failed or that their calls differ. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "call.h"

enum { MESSAGE_SIZE = 1024, LONGEST_NAME = 100 };

bool wk_mpi_refuse(wk_mpi_call *call, wk_status status, const char *format, ...) {
    if (call->status != WK_OK) return false;
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    call->status = wk_error_set(status, "%s: %s", call->name, message);
    return false;
}

bool wk_mpi_check(wk_mpi_call *call, bool succeeded) {
    if (!succeeded && call->status == WK_OK) call->status = wk_error_status();
    return succeeded;
}

bool wk_mpi_check_code(wk_mpi_call *call, int code) {
    if (code == MPI_SUCCESS) return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return wk_mpi_refuse(call, WK_ERR_IO, "MPI failed: %s", text);
}

/* ---- Votes ---- */

static bool broadcast_bytes(wk_mpi_call *call, void *bytes, size_t size, int from) {
    return wk_mpi_check_code(call, MPI_Bcast(bytes, (int)size, MPI_BYTE, from, call->communicator));
}

static void take_over_failure(wk_mpi_call *call, int from) {
    struct {
        wk_status status;
        char message[MESSAGE_SIZE];
    } failure = {call->status, ""};
    snprintf(failure.message, sizeof failure.message, "%s", wk_error());
    if (!broadcast_bytes(call, &failure, sizeof failure, from)) return;
    size_t length = strlen(call->name);
    bool repeats_name = strncmp(failure.message, call->name, length) == 0 && failure.message[length] == ':';
    wk_mpi_refuse(call, failure.status, "on rank %d: %s", from,
                  failure.message + (repeats_name ? length + strlen(": ") : 0));
}

/* Also finds out, in the same message, whether all the ranks have the same `digest`. */
static bool vote_on(wk_mpi_call *call, int64_t digest, bool *unanimous) {
    enum { FIRST_TO_FAIL, DIGEST, INVERTED_DIGEST, COUNT };
    int64_t least[COUNT] = {call->status == WK_OK ? call->ranks : call->rank, digest, ~digest};
    if (!wk_mpi_check_code(
            call, MPI_Allreduce(MPI_IN_PLACE, least, COUNT, MPI_INT64_T, MPI_MIN, call->communicator)))
        return false;
    *unanimous = least[DIGEST] == ~least[INVERTED_DIGEST];
    if (least[FIRST_TO_FAIL] < call->ranks) take_over_failure(call, (int)least[FIRST_TO_FAIL]);
    return call->status == WK_OK;
}

bool wk_mpi_vote(wk_mpi_call *call) {
    bool unanimous;
    return vote_on(call, 0, &unanimous);
}

/* ---- Comparing the calls ---- */

/* One thing on which the ranks must agree. */
typedef struct {
    uint64_t digest;
    char text[LONGEST_NAME + WK_MAX_RANK * sizeof "9223372036854775807, " + 64];
} claim;

/* FNV-1a. */
static uint64_t digest_of(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return digest;
}

static uint64_t digest_of_text(uint64_t digest, const char *text) {
    return digest_of(digest, text, strlen(text) + 1);
}

static WK_PRINTF(2, 3) void append(claim *made, const char *format, ...) {
    size_t length = strlen(made->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made->text + length, sizeof made->text - length, format, arguments);
    va_end(arguments);
}

static void describe_call(const wk_mpi_call *call, claim *made) {
    if (call->broadcasts) append(made, "a broadcast from rank %d", call->root);
    else append(made, call->reduction == WK_MPI_SUM ? "a sum" : "a mean");
    append(made, " of %d tensors", call->count);
}

static void describe_entry(const wk_mpi_entry *entry, claim *made) {
    if (entry->name) append(made, "\"%.*s\"", LONGEST_NAME, entry->name);
    else append(made, "tensor %d", entry->position);
    append(made, " as %s[", wk_dtype_name(wk_dtype_of(entry->tensor)));
    for (int dim = 0; dim < wk_rank(entry->tensor); dim++)
        append(made, "%s%" PRId64, dim ? ", " : "", wk_size(entry->tensor, dim));
    append(made, "]");
}

/* The first is about the call, and the others about its entries. */
static claim claim_at(const wk_mpi_call *call, int index) {
    claim made = {.digest = 0xcbf29ce484222325};
    const wk_mpi_entry *entry = index ? &call->entries[index - 1] : NULL;
    if (entry) describe_entry(entry, &made);
    else describe_call(call, &made);
    made.digest =
        digest_of_text(digest_of_text(made.digest, made.text), entry && entry->name ? entry->name : "");
    return made;
}

/* An entry reads "<name> as <dtype>[<shape>]": the first part that differs decides. */
static wk_status status_of_difference(const char *a, const char *b) {
    const char *shape = strrchr(a, '['), *dtype = shape;
    if (!shape) return WK_ERR_ARGUMENT;
    while (*dtype != ' ') dtype--;
    if (strncmp(a, b, (size_t)(dtype - a)) != 0 || strcmp(a, b) == 0) return WK_ERR_ARGUMENT;
    return strncmp(a, b, (size_t)(shape + 1 - a)) == 0 ? WK_ERR_SHAPE : WK_ERR_DTYPE;
}

/* Each rank compares its claims from `first` to `last` with those of rank 0. */
static bool compare_claims(wk_mpi_call *call, int first, int last) {
    for (int i = first; i <= last; i++) {
        claim own = claim_at(call, i), theirs = own;
        if (broadcast_bytes(call, &theirs, sizeof theirs, 0) && own.digest != theirs.digest)
            wk_mpi_refuse(call, status_of_difference(own.text, theirs.text),
                          "the ranks disagree: rank 0 has %s, but rank %d has %s", theirs.text, call->rank,
                          own.text);
    }
    return wk_mpi_vote(call);
}

bool wk_mpi_agree(wk_mpi_call *call) {
    uint64_t digest = 0;
    for (int i = 0; call->status == WK_OK && i <= call->count; i++) {
        uint64_t own = claim_at(call, i).digest;
        digest = digest_of(digest, &own, sizeof own);
    }
    bool unanimous = false;
    if (!vote_on(call, (int64_t)digest, &unanimous)) return false;
    return unanimous || (compare_claims(call, 0, 0) && compare_claims(call, 1, call->count));
}
