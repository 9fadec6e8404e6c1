#include "graph/check.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "graph/evaluate.h"

enum { MAX_UNSETTLED = 64 };

static wk_checks *new_set(int capacity) {
    wk_checks *checks = wk_alloc(1, sizeof *checks + (size_t)capacity * sizeof(wk_check *));
    if (!checks) return NULL;
    atomic_init(&checks->references, 1);
    checks->count = 0;
    return checks;
}

wk_checks *wk_checks_like(const wk_check *model, wk_node *word) {
    wk_checks *checks = new_set(1);
    wk_check *check = checks ? wk_alloc(1, sizeof *check) : NULL;
    if (!check) {
        wk_dealloc(checks);
        return NULL;
    }
    *check = (wk_check){1, model->kind, "", wk_node_retain(word), model->limit, model->index_dtype, 0, false};
    memcpy(check->operation, model->operation, sizeof check->operation);
    checks->at[checks->count++] = check;
    return checks;
}

wk_checks *wk_checks_new(wk_check_kind kind, wk_node *word, uint64_t limit, wk_dtype index_dtype) {
    wk_check model = {.kind = kind, .limit = limit, .index_dtype = index_dtype};
    memcpy(model.operation, wk_operation, strnlen(wk_operation, sizeof model.operation - 1));
    return wk_checks_like(&model, word);
}

void wk_checks_release(wk_checks *checks) {
    if (!checks || !wk_drop_reference(&checks->references)) return;
    for (int i = 0; i < checks->count; i++) {
        if (!wk_drop_reference(&checks->at[i]->references)) continue;
        wk_node_release(checks->at[i]->word);
        wk_dealloc(checks->at[i]);
    }
    wk_dealloc(checks);
}

void wk_check_settle_from(wk_check *check, const void *word) {
    check->found = wk_scalar_load(word, 0, check->word->dtype).u;
    check->settled = true;
}

static bool settle(wk_check *check) {
    if (check->settled) return true;
    uint64_t word;
    if (!wk_download(check->word, &word)) return false;
    wk_check_settle_from(check, &word);
    return true;
}

bool wk_checks_fetch(const wk_checks *checks, wk_device *gpu, const wk_parcel *beside) {
    wk_check *open[MAX_UNSETTLED];
    wk_node *words[MAX_UNSETTLED] = {0};
    int count = 0;
    for (int i = 0; checks && i < checks->count && count < MAX_UNSETTLED; i++) {
        if (checks->at[i]->settled || checks->at[i]->word->device != gpu) continue;
        open[count] = checks->at[i];
        words[count++] = checks->at[i]->word;
    }
    if (!wk_evaluate(words, count)) return false;
    uint64_t found[MAX_UNSETTLED];
    wk_parcel parcels[MAX_UNSETTLED + 1];
    for (int i = 0; i < count; i++) parcels[i] = wk_parcel_of(words[i], &found[i]);
    if (beside) parcels[count] = *beside;
    void *ticket = gpu->backend->fetch(gpu, parcels, count + (beside != NULL));
    if (!ticket || !gpu->backend->collect(gpu, ticket, parcels, count + (beside != NULL))) return false;
    for (int i = 0; i < count; i++) wk_check_settle_from(open[i], &found[i]);
    return true;
}

/* The first check that is settled on a GPU brings the others along. */
static bool settle_among(const wk_checks *checks, wk_check *check) {
    wk_device *device = check->word->device;
    return check->settled ||
           ((device->backend->on_host || wk_checks_fetch(checks, device, NULL)) && settle(check));
}

static bool has_passed(const wk_check *check) { return check->settled && check->found < check->limit; }

static bool all_have_passed(const wk_checks *checks) {
    for (int i = 0; checks && i < checks->count; i++)
        if (!has_passed(checks->at[i])) return false;
    return true;
}

static void add_check(wk_checks *checks, wk_check *check) {
    check->references++;
    checks->at[checks->count++] = check;
}

/* One failure is enough to fail a value, so nothing after it is kept. Checks come oldest first, so only the
 * last few can be the same as this one. */
static void add_open_check(wk_checks *checks, wk_check *check) {
    if (has_passed(check)) return;
    for (int i = checks->count - 1; i >= 0; i--) {
        const wk_check *other = checks->at[i];
        if (other == check || (other->settled && !has_passed(other))) return;
        if (other->word->serial < check->word->serial) break;
    }
    add_check(checks, check);
}

static wk_checks *union_of(const wk_checks *a, const wk_checks *b) {
    wk_checks *both = new_set(a->count + b->count);
    for (int i = 0, j = 0; both && (i < a->count || j < b->count);) {
        bool from_a = j == b->count || (i < a->count && a->at[i]->word->serial <= b->at[j]->word->serial);
        wk_check *check = from_a ? a->at[i++] : b->at[j++];
        if (a->count + b->count > MAX_UNSETTLED && wk_is_real(check->word->device) &&
            !settle_among(from_a ? a : b, check)) {
            wk_checks_release(both);
            return NULL;
        }
        add_open_check(both, check);
    }
    return both;
}

bool wk_checks_merge(wk_checks **into, wk_checks *other) {
    if (other == *into || all_have_passed(other)) return true;
    wk_checks *merged = all_have_passed(*into) ? wk_checks_retain(other) : union_of(*into, other);
    if (!merged) return false;
    wk_checks_release(*into);
    *into = merged;
    return true;
}

bool wk_checks_append(wk_checks **into, wk_check *const *checks, const int *places, int count) {
    if (count == 0) return true;
    int old_count = *into ? (*into)->count : 0;
    wk_checks *longer = new_set(old_count + count);
    if (!longer) return false;
    for (int i = 0; i < old_count; i++) {
        if (old_count > MAX_UNSETTLED + count && !settle_among(*into, (*into)->at[i])) {
            wk_checks_release(longer);
            return false;
        }
        add_open_check(longer, (*into)->at[i]);
    }
    for (int i = 0; i < count; i++)
        if (checks[places[i]]) add_check(longer, checks[places[i]]);
    wk_checks_release(*into);
    *into = longer;
    return true;
}

static bool refuse(const wk_check *check) {
    if (check->kind == WK_CHECK_DIVISORS) return wk_refuse(WK_ERR_ARGUMENT, "an integer divisor is zero");
    wk_scalar index = wk_scalar_cast((wk_scalar){.u = check->found}, WK_U64, check->index_dtype);
    bool negative = wk_is_signed_int(check->index_dtype) && index.i < 0;
    return wk_refuse(WK_ERR_INDEX, "index %s%" PRIu64 " is outside [0, %" PRIu64 ")", negative ? "-" : "",
                     negative ? 0 - index.u : index.u, check->limit);
}

/* The message names the operation at fault, not the one that reads its result. */
static bool report(const wk_check *check) {
    const char *reader = wk_operation;
    wk_operation = check->operation;
    refuse(check);
    wk_operation = reader;
    return false;
}

bool wk_checks_pass(const wk_checks *checks, bool wait) {
    for (int i = 0; checks && i < checks->count; i++) {
        wk_check *check = checks->at[i];
        if (!wk_is_real(check->word->device)) continue; /* each run of the graph tests it */
        if ((wait || check->word->device->backend->on_host) && !settle_among(checks, check)) return false;
        if (check->settled && !has_passed(check)) return report(check);
    }
    return true;
}
