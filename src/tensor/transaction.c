/* Reading several tensors, and the words of their checks, with one wait for each device. */
#include "base/alloc.h"
#include "base/map.h"
#include "tensor/capture.h"
#include "tensor/data.h"

/* All that comes from one device. */
typedef struct {
    wk_device *device;
    WK_ARRAY(wk_parcel) parcels;
    void *ticket;
} delivery;

typedef struct {
    wk_check *check; /* a result keeps it */
    wk_tensor *word;
} awaited_check;

struct wk_transaction {
    WK_ARRAY(delivery) deliveries;
    WK_ARRAY(awaited_check) checks;
    int count;
    wk_tensor *results[]; /* their memory is filled in the end; until then they carry their sources' checks */
};

/* Waits and frees the tickets; only if it `fills` do the results get their elements. */
static bool collect_all(wk_transaction *transaction, bool fills) {
    bool collected = true;
    for (int i = 0; i < transaction->deliveries.count; i++) {
        delivery *each = &transaction->deliveries.at[i];
        if (each->ticket)
            collected &= each->device->backend->collect(each->device, each->ticket, each->parcels.at,
                                                        fills ? each->parcels.count : 0);
    }
    return collected;
}

static void free_transaction(wk_transaction *transaction) {
    for (int i = 0; i < transaction->deliveries.count; i++)
        wk_array_free(&transaction->deliveries.at[i].parcels);
    for (int i = 0; i < transaction->checks.count; i++) wk_free(transaction->checks.at[i].word);
    for (int i = 0; i < transaction->count; i++) wk_free(transaction->results[i]);
    wk_array_free(&transaction->deliveries);
    wk_array_free(&transaction->checks);
    wk_dealloc(transaction);
}

/* ---- Beginning ---- */

static delivery *delivery_from(wk_transaction *transaction, wk_device *device) {
    int at = 0;
    while (at < transaction->deliveries.count && transaction->deliveries.at[at].device != device) at++;
    bool listed = at < transaction->deliveries.count ||
                  wk_array_push(&transaction->deliveries, (delivery){.device = device});
    return listed ? &transaction->deliveries.at[at] : NULL;
}

/* A tensor on the CPU that will hold what a dense, computed node on a GPU does. */
static wk_tensor *order(wk_transaction *transaction, wk_node *node) {
    wk_tensor *copy = wk_allocate(wk_dims_from(node->rank, node->sizes), node->dtype, wk_host());
    if (!copy || node->count == 0) return copy;
    delivery *from = delivery_from(transaction, node->device);
    return from && wk_array_push(&from->parcels, wk_parcel_of(node, wk_node_of(copy)->buffer.memory)) ? copy
                                                                                                      : NULL;
}

static bool order_words(wk_transaction *transaction, const wk_checks *checks, wk_map *seen) {
    for (int i = 0; checks && i < checks->count; i++) {
        wk_check *check = checks->at[i];
        if (check->settled || check->word->device->backend->on_host || wk_map_get(seen, check) >= 0) continue;
        if (!wk_map_put(seen, check, 0) ||
            !wk_array_reserve(&transaction->checks, transaction->checks.count + 1))
            return false;
        wk_tensor *word = wk_keep(order(transaction, check->word));
        if (!word) return false;
        transaction->checks.at[transaction->checks.count++] = (awaited_check){check, word};
    }
    return true;
}

/* Dense, untracked, and on the CPU unless it is on a GPU. */
static wk_tensor *made_ready(wk_tensor *t) {
    t = wk_detach(wk_readable(t));
    if (t && wk_device_of(t)->backend->on_host) t = wk_to(t, wk_host());
    if (!wk_is_packed(t)) return wk_contiguous(t);
    return wk_with_parts(wk_node_of(t), wk_contiguous(wk_part_of(t, WK_PART_CODES)),
                         wk_contiguous(wk_part_of(t, WK_PART_SCALES)));
}

static wk_tensor *order_result(wk_transaction *transaction, wk_tensor *ready) {
    wk_node *node = wk_node_of(ready);
    if (node->device->backend->on_host) return ready;
    wk_tensor *result = !wk_is_packed(ready)
                            ? order(transaction, node)
                            : wk_with_parts(node, order(transaction, node->inputs[WK_PART_CODES]),
                                            order(transaction, node->inputs[WK_PART_SCALES]));
    if (result) result->value.checks = wk_checks_retain(ready->value.checks);
    return result;
}

static bool begin(wk_transaction *transaction, wk_tensors tensors) {
    WK_ENTER;
    wk_tensor **results = transaction->results;
    for (int i = 0; i < tensors.count; i++)
        if (!(results[i] = made_ready(tensors.at[i]))) return false;
    wk_map seen = {0};
    bool ordered = wk_compute((wk_tensors){tensors.count, results});
    for (int i = 0; ordered && i < tensors.count; i++) {
        wk_note_asking(wk_device_of(results[i]));
        ordered = order_words(transaction, results[i]->value.checks, &seen) &&
                  (results[i] = wk_keep(order_result(transaction, results[i])));
        transaction->count += ordered;
    }
    wk_map_free(&seen);
    for (int i = 0; ordered && i < transaction->deliveries.count; i++) {
        delivery *each = &transaction->deliveries.at[i];
        ordered = (each->ticket =
                       each->device->backend->fetch(each->device, each->parcels.at, each->parcels.count));
    }
    return ordered;
}

wk_transaction *wk_transaction_begin(wk_tensors tensors) {
    WK_NAME_ERRORS;
    if (!wk_all_present(tensors)) return NULL;
    wk_transaction *transaction =
        wk_alloc_zeroed(1, sizeof *transaction + (size_t)tensors.count * sizeof(wk_tensor *));
    if (!transaction || begin(transaction, tensors)) return transaction;
    collect_all(transaction, false);
    free_transaction(transaction);
    return NULL;
}

/* ---- Finishing ---- */

bool wk_transaction_ready(wk_transaction *transaction) {
    WK_NAME_ERRORS;
    for (int i = 0; wk_given(transaction, "the transaction") && i < transaction->deliveries.count; i++) {
        const delivery *each = &transaction->deliveries.at[i];
        if (!each->device->backend->has_fetched(each->device, each->ticket)) return false;
    }
    return true;
}

static bool hand_over(wk_transaction *transaction, wk_tensor **on_cpu) {
    for (int i = 0; i < transaction->checks.count; i++)
        wk_check_settle_from(transaction->checks.at[i].check,
                             wk_node_of(transaction->checks.at[i].word)->buffer.memory);
    for (int i = 0; i < transaction->count; i++) {
        const wk_value *result = &transaction->results[i]->value;
        if (!wk_checks_pass(result->checks, true)) return false;
        on_cpu[i] = wk_handle_of(wk_node_retain(result->node));
    }
    return wk_give_all(on_cpu, transaction->count);
}

wk_status wk_transaction_finish(wk_transaction *transaction, wk_tensor **on_cpu) {
    WK_ENTER;
    if (!wk_given(transaction, "the transaction")) return wk_error_status();
    int count = transaction->count;
    bool finished = collect_all(transaction, true) &&
                    (count == 0 || wk_given(on_cpu, "the list of results")) && hand_over(transaction, on_cpu);
    free_transaction(transaction);
    return finished ? WK_OK : wk_fail_all(on_cpu, count);
}
