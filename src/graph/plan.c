#include "graph/plan.h"

#include "base/error.h"
#include "base/lock.h"

enum { NO_STEP = -1 };

/* How a step reads a node. A positive number: as one value for each row of that many columns. */
enum { FROM_MEMORY = -1, IN_ORDER = 0 };

static bool is_fused(const wk_node *node) { return node->descriptor->role == WK_ROLE_FUSED; }

/* The base that must be computed before `node` can read its input `i`, or NULL. */
static wk_node *awaited_input(const wk_node *node, int i) {
    wk_node *base = wk_base_of(node->inputs[i]);
    return (is_fused(node) && wk_is_generated(base)) || wk_state_of(base) == WK_DONE ? NULL : base;
}

/* ---- Claiming ---- */

typedef enum { CLAIMED, BUSY, SPENT, NO_MEMORY } claim_result;

static claim_result claim(wk_plan *plan, wk_node *base) {
    wk_state state = wk_state_of(base);
    if (state == WK_SPENT) return SPENT;
    if (state != WK_PENDING) return state == WK_RUNNING && base->plan == plan ? CLAIMED : BUSY;
    if (plan->nodes.count == plan->nodes.capacity) return NO_MEMORY;
    plan->nodes.at[plan->nodes.count++] = base;
    atomic_store_explicit(&base->state, WK_RUNNING, memory_order_relaxed);
    base->plan = plan;
    base->mark = (wk_mark){.step = NO_STEP, .stored = base->worth_storing};
    return CLAIMED;
}

static claim_result claim_all(wk_plan *plan, wk_node *const *roots, int count) {
    for (int i = 0; i < count; i++) {
        bool packed = wk_node_is_packed(roots[i]);
        for (int part = 0; part < (packed ? roots[i]->input_count : 1); part++) {
            wk_node *base = wk_base_of(packed ? roots[i]->inputs[part] : roots[i]);
            if (wk_state_of(base) == WK_DONE) continue;
            claim_result result = claim(plan, base);
            if (result != CLAIMED) return result;
            base->mark.stored = true;
        }
    }
    for (int at = 0; at < plan->nodes.count; at++) {
        const wk_node *node = plan->nodes.at[at];
        for (int i = 0; i < node->input_count; i++) {
            wk_node *base = awaited_input(node, i);
            if (!base) continue;
            claim_result result = claim(plan, base);
            if (result != CLAIMED) return result;
            base->mark.uses++;
        }
    }
    return CLAIMED;
}

/* Claims all or nothing, so that two plans never wait for each other. Allocating can call the user's
 * error handler, so the lists grow outside the lock. */
static bool claim_when_free(wk_plan *plan, wk_node *const *roots, int count) {
    for (;;) {
        wk_lock(WK_LOCK_GRAPH);
        wk_begin_work(WK_LOCK_GRAPH);
        claim_result result;
        while ((result = claim_all(plan, roots, count)) != CLAIMED) {
            while (plan->nodes.count) plan->nodes.at[--plan->nodes.count]->state = WK_PENDING;
            if (result != BUSY) break;
            wk_wait(WK_LOCK_GRAPH);
        }
        if (result != CLAIMED) wk_end_work(WK_LOCK_GRAPH);
        wk_unlock(WK_LOCK_GRAPH);
        if (result == CLAIMED) return true;
        if (result == SPENT) return wk_refuse(WK_ERR_DEVICE, "a value was lost when its device failed");
        if (result == NO_MEMORY && !wk_array_reserve(&plan->nodes, 16 * (int64_t)plan->nodes.capacity))
            return false;
    }
}

/* ---- Grouping ---- */

void wk_access_layout(const wk_node *node, const wk_node *input, wk_layout *layout) {
    bool broadcasts = input->count != node->count && !wk_is_instruction(node, WK_DO_REDUCE);
    if (!broadcasts && !wk_is_view(input)) {
        wk_layout_dense(layout, 1, &input->count);
        return;
    }
    wk_node_layout(input, layout);
    if (broadcasts) wk_layout_broadcast(layout, node->rank, node->sizes);
    wk_layout_collapse(layout);
}

static int64_t access_of(const wk_node *node, wk_node *input) {
    if (!is_fused(node)) return FROM_MEMORY;
    wk_layout at;
    wk_access_layout(node, input, &at);
    int64_t count = wk_base_of(input)->count;
    bool walks_all = at.offset == 0 && at.sizes[0] == count && at.strides[0] == 1;
    if (at.rank == 1 && walks_all) return IN_ORDER;
    if (at.rank == 1 && count == 1) return at.sizes[0];
    return at.rank == 2 && walks_all && at.strides[1] == 0 ? at.sizes[1] : FROM_MEMORY;
}

/* Per-row work reads a per-row value in order, while per-element work reads it across the rows. */
static int64_t both_accesses(int64_t a, int64_t b) {
    if (a == b || a == IN_ORDER) return b;
    return b == IN_ORDER ? a : FROM_MEMORY;
}

static void note_use(wk_node *base, const wk_node *user, int64_t access) {
    wk_mark *mark = &base->mark;
    int step = user->mark.step;
    if (mark->step != NO_STEP && mark->step != step) mark->shared = true;
    if (base->computed_before && !user->computed_before) mark->stored = true;
    if (step > mark->step) {
        mark->step = step;
        mark->step_uses = 1;
        mark->access = access;
    } else if (step == mark->step) {
        mark->step_uses++;
        mark->access = both_accesses(mark->access, access);
    }
}

static bool give_rows(wk_step *step, wk_domain domain) {
    if (step->has_rows && (step->domain.outer != domain.outer || step->domain.columns != domain.columns ||
                           step->domain.inner != domain.inner))
        return false;
    step->domain = domain;
    step->has_rows = true;
    return true;
}

static int operands_of(const wk_node *node) {
    int count = node->mark.stored || node->mark.shared;
    for (int i = 0; i < node->input_count; i++)
        count += !wk_is_instruction(wk_base_of(node->inputs[i]), WK_DO_CONSTANT);
    return count;
}

/* When a reduction joins a step without rows, all that the step held becomes per-row work. */
static bool join(wk_step *step, const wk_node *node) {
    const wk_backend *backend = node->device->backend;
    int64_t access = node->mark.access;
    if (!is_fused(node) || access == FROM_MEMORY) return false;
    wk_step joined = *step;
    joined.operand_count += operands_of(node) - node->mark.step_uses;
    if (joined.node_count == backend->max_fused || joined.operand_count > backend->max_operands) return false;
    if (access != IN_ORDER) {
        wk_domain rows = {node->count, access, 1};
        if (wk_domain_count(rows) != wk_domain_count(joined.domain)) return false;
        if (!backend->holds_rows(node->count, access) || !give_rows(&joined, rows)) return false;
    }
    if (wk_is_instruction(node, WK_DO_REDUCE) && !give_rows(&joined, *(const wk_domain *)node->attributes))
        return false;
    *step = joined;
    return true;
}

static void place(wk_plan *plan, wk_node *node) {
    wk_mark *mark = &node->mark;
    if (mark->step == NO_STEP || !join(&plan->steps.at[mark->step], node)) {
        if (mark->step != NO_STEP) mark->shared = true;
        mark->step = plan->steps.count++;
        wk_step *step = &plan->steps.at[mark->step];
        *step = (wk_step){.domain = {1, node->count, 1}, .operand_count = operands_of(node) + 1};
        if (wk_is_instruction(node, WK_DO_REDUCE)) give_rows(step, *(const wk_domain *)node->attributes);
    }
    wk_step *step = &plan->steps.at[mark->step];
    mark->stored |= mark->shared;
    node->next = step->first;
    step->first = node;
    step->node_count++;
}

/* The nodes whose users are all placed wait in a heap, and the newest goes next: so steps run in the
 * order of the program's calls, and need no more memory than those would. */
static bool goes_before(const wk_node *a, const wk_node *b) {
    return a->recomputed != b->recomputed ? a->recomputed : a->serial > b->serial;
}

static void heap_push(wk_node **heap, int *count, wk_node *node) {
    int at = (*count)++;
    for (; at > 0 && goes_before(node, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = node;
}

static wk_node *heap_pop(wk_node **heap, int *count) {
    wk_node *top = heap[0], *last = heap[--*count];
    int at = 0;
    for (int child = 1; child < *count; at = child, child = 2 * at + 1) {
        if (child + 1 < *count && goes_before(heap[child + 1], heap[child])) child++;
        if (!goes_before(heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static void group(wk_plan *plan) {
    wk_node **heap = plan->nodes.at;
    int ready = 0;
    for (int i = 0; i < plan->nodes.count; i++)
        if (heap[i]->mark.uses == 0) heap_push(heap, &ready, heap[i]);
    plan->nodes.count = 0;
    while (ready) {
        wk_node *node = heap_pop(heap, &ready);
        place(plan, node);
        for (int i = 0; i < node->input_count; i++) {
            wk_node *base = awaited_input(node, i);
            if (!base) continue;
            note_use(base, node, access_of(node, node->inputs[i]));
            if (--base->mark.uses == 0) heap_push(heap, &ready, base);
        }
    }
}

bool wk_plan_begin(wk_plan *plan, wk_node *const *roots, int count) {
    plan->steps = (__typeof__(plan->steps))WK_ARRAY_IN(plan->first_steps);
    plan->nodes = (__typeof__(plan->nodes))WK_ARRAY_IN(plan->first_nodes);
    if (!claim_when_free(plan, roots, count)) {
        wk_array_free(&plan->nodes);
        return false;
    }
    if (!wk_array_reserve(&plan->steps, plan->nodes.count)) {
        wk_plan_end(plan);
        return false;
    }
    group(plan);
    return true;
}

static void unclaim(wk_node *node) {
    wk_buffer_free(&node->buffer, node->device);
    atomic_store_explicit(&node->state, WK_PENDING, memory_order_release);
}

void wk_plan_end(wk_plan *plan) {
    for (int i = 0; i < plan->nodes.count; i++) unclaim(plan->nodes.at[i]);
    for (int i = plan->steps.count - 1; i >= 0; i--) {
        for (wk_node *node = plan->steps.at[i].first, *next; node; node = next) {
            next = node->next;
            unclaim(node);
        }
    }
    wk_lock(WK_LOCK_GRAPH);
    wk_end_work(WK_LOCK_GRAPH);
    wk_unlock(WK_LOCK_GRAPH);
    wk_array_free(&plan->steps);
    wk_array_free(&plan->nodes);
}
