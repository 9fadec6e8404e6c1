/* Einstein summation, as views, sums and batched matmuls. */
#include <string.h>

#include "ops/ops.h"

/* A label is a letter's code. The dimensions under "..." have the codes below WK_MAX_RANK, the last 0. */
enum { LABELS = 128 };

typedef struct {
    wk_tensor *tensor;
    wk_dims labels;
} term;

typedef struct {
    const char *text, *at;
    int64_t sizes[LABELS];
    int uses[LABELS]; /* by the operands that are still to come, and by the result */
    int mentions[LABELS];
    int dots; /* the most dimensions under "..." */
} formula;

static int place_of(const wk_dims *labels, int64_t label) {
    for (int i = 0; i < labels->count; i++)
        if (labels->at[i] == label) return i;
    return -1;
}

static bool refuse(const formula *e, wk_status status, const char *reason) {
    return wk_refuse(status, "\"%.200s\" %s", e->text, reason);
}

static bool append(const formula *e, wk_dims *labels, int64_t label) {
    if (labels->count == WK_MAX_RANK) return refuse(e, WK_ERR_SHAPE, "needs a rank above the limit");
    labels->at[labels->count++] = label;
    return true;
}

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/* Reads one list of labels. Its "..." fills what `rank` leaves, or if that is negative, all of `dots`. */
static bool parse_labels(formula *e, int rank, wk_dims *labels) {
    size_t length = strcspn(e->at, ",-");
    int letters = 0;
    for (size_t i = 0; i < length; i++) letters += is_letter(e->at[i]);
    int dots = rank < 0 ? e->dots : rank - letters;
    bool dotted = false;
    labels->count = 0;
    for (const char *end = e->at + length; e->at < end; e->at++) {
        if (!dotted && strncmp(e->at, "...", 3) == 0) {
            dotted = true;
            e->at += 2;
            for (int label = dots - 1; label >= 0; label--)
                if (!append(e, labels, label)) return false;
        } else if (*e->at != ' ' &&
                   !(is_letter(*e->at)
                         ? append(e, labels, *e->at)
                         : refuse(e, WK_ERR_ARGUMENT,
                                  "has something other than letters and one \"...\" in a term"))) {
            return false;
        }
    }
    if (dotted && dots > e->dots) e->dots = dots;
    return true;
}

static bool note_operand(formula *e, int index, wk_tensor *t) {
    wk_dims labels;
    if (index > 0 && *e->at++ != ',')
        return refuse(e, WK_ERR_ARGUMENT, "has fewer terms than there are operands");
    if (!parse_labels(e, wk_rank(t), &labels)) return false;
    if (labels.count != wk_rank(t))
        return wk_refuse(WK_ERR_SHAPE, "\"%.200s\" does not fit the rank of operand %d, %s", e->text, index,
                         wk_tensor_text(t).text);
    for (int dim = 0; dim < labels.count; dim++) {
        int label = (int)labels.at[dim], first = place_of(&labels, label);
        int64_t size = wk_size(t, dim), known = e->mentions[label]++ ? e->sizes[label] : 1;
        if (size != wk_size(t, first) || (size != known && size != 1 && known != 1))
            return wk_refuse(WK_ERR_SHAPE,
                             "\"%.200s\" gives dimension %d of operand %d, %s, a label of size %" PRId64,
                             e->text, dim, index, wk_tensor_text(t).text, known);
        e->sizes[label] = size == 1 ? known : size;
        e->uses[label] += first == dim;
    }
    return true;
}

static bool parse_result(formula *e, wk_dims *labels) {
    if (*e->at == ',') return refuse(e, WK_ERR_ARGUMENT, "has more terms than there are operands");
    labels->count = 0;
    if (!*e->at) {
        for (int label = e->dots - 1; label >= 0; label--) append(e, labels, label);
        for (int label = WK_MAX_RANK; label < LABELS; label++)
            if (e->mentions[label] == 1 && !append(e, labels, label)) return false;
    } else {
        if (e->at[1] != '>') return refuse(e, WK_ERR_ARGUMENT, "has a \"-\" without a \">\"");
        e->at += 2;
        if (!parse_labels(e, -1, labels)) return false;
        if (*e->at) return refuse(e, WK_ERR_ARGUMENT, "has more than one result");
    }
    for (int i = 0; i < labels->count; i++) {
        if (place_of(labels, labels->at[i]) != i)
            return refuse(e, WK_ERR_ARGUMENT, "repeats a label in its result");
        if (!e->uses[labels->at[i]]++)
            return refuse(e, WK_ERR_ARGUMENT, "has a label in its result that no operand has");
    }
    return true;
}

/* The term's dimensions in the order of `labels`, which names each once. */
static wk_tensor *arrange(term t, wk_dims labels) {
    for (int i = 0; i < labels.count; i++) labels.at[i] = place_of(&t.labels, labels.at[i]);
    return wk_permute(t.tensor, labels);
}

static void remove_label(term *t, int dim) {
    memmove(&t->labels.at[dim], &t->labels.at[dim + 1], (size_t)(--t->labels.count - dim) * sizeof(int64_t));
}

/* Two dimensions of one label become one: their diagonal. */
static term take_diagonals(term t) {
    for (int dim = 1; t.tensor && dim < t.labels.count; dim++) {
        int first = place_of(&t.labels, t.labels.at[dim]);
        if (first == dim) continue;
        int64_t size = wk_size(t.tensor, dim);
        wk_dims order = {.count = t.labels.count};
        for (int i = 0; i < order.count; i++)
            order.at[i] = i <= first || i > dim ? i : i == first + 1 ? dim : i - 1;
        wk_range ranges[WK_MAX_RANK];
        for (int i = 0; i <= first; i++) ranges[i] = (wk_range){WK_OPEN, WK_OPEN, i == first ? size + 1 : 1};
        t.tensor = wk_slice(wk_flatten(wk_permute(t.tensor, order), first, first + 1),
                            (wk_ranges){first + 1, ranges});
        remove_label(&t, dim--);
    }
    return t;
}

/* Sums over the labels that neither `other` nor anything later has. */
static term sum_unused(const formula *e, term t, const wk_dims *other) {
    for (int dim = t.labels.count - 1; dim >= 0; dim--) {
        if (e->uses[t.labels.at[dim]] || place_of(other, t.labels.at[dim]) >= 0) continue;
        t.tensor = wk_squeeze(wk_sum_dim(t.tensor, dim), dim);
        remove_label(&t, dim);
    }
    return t;
}

static wk_dims sizes_of(const formula *e, wk_dims labels) {
    for (int i = 0; i < labels.count; i++) labels.at[i] = e->sizes[labels.at[i]];
    return labels;
}

static bool join_labels(const formula *e, const wk_dims *const groups[3], wk_dims *labels) {
    labels->count = 0;
    for (int group = 0; group < 3; group++)
        for (int i = 0; i < groups[group]->count; i++)
            if (!append(e, labels, groups[group]->at[i])) return false;
    return true;
}

/* The term as a batch of matrices, whose three dimensions are these groups of labels. */
static wk_tensor *as_matrices(const formula *e, term t, const wk_dims *const groups[3]) {
    wk_dims labels, shape = {.count = 3};
    join_labels(e, groups, &labels);
    for (int group = 0; group < 3; group++)
        shape.at[group] = wk_product(groups[group]->count, sizes_of(e, *groups[group]).at);
    return wk_reshape(arrange(t, labels), shape);
}

static term contract(const formula *e, term a, term b) {
    a = sum_unused(e, a, &b.labels);
    b = sum_unused(e, b, &a.labels);
    wk_dims batch = WK_NO_DIMS, rows = WK_NO_DIMS, inner = WK_NO_DIMS, columns = WK_NO_DIMS;
    for (int i = 0; i < a.labels.count; i++) {
        int64_t label = a.labels.at[i];
        append(e, place_of(&b.labels, label) < 0 ? &rows : e->uses[label] ? &batch : &inner, label);
    }
    for (int i = 0; i < b.labels.count; i++)
        if (place_of(&a.labels, b.labels.at[i]) < 0) append(e, &columns, b.labels.at[i]);
    term product = {0};
    if (!join_labels(e, (const wk_dims *[]){&batch, &rows, &columns}, &product.labels)) return product;
    wk_tensor *left = as_matrices(e, a, (const wk_dims *[]){&batch, &rows, &inner});
    wk_tensor *right = as_matrices(e, b, (const wk_dims *[]){&batch, &inner, &columns});
    product.tensor =
        wk_reshape(inner.count ? wk_matmul(left, right) : wk_mul(left, right), sizes_of(e, product.labels));
    return product;
}

/* Reads the next operand's labels again, and broadcasts it to their sizes. */
static term next_term(formula *e, wk_tensor *t) {
    term next = {.tensor = t};
    if (!t) return next;
    parse_labels(e, wk_rank(t), &next.labels);
    e->at += *e->at == ',';
    next.tensor = wk_expand(t, sizes_of(e, next.labels));
    next = take_diagonals(next);
    for (int i = 0; next.tensor && i < next.labels.count; i++) e->uses[next.labels.at[i]]--;
    return next;
}

/* Whether there is more to do than one product. Halves then work in f32, so that they round only once. */
static bool takes_several_steps(const formula *e, int operand_count) {
    for (int label = 0; label < LABELS; label++)
        if (e->uses[label] == 1) return true;
    return operand_count > 2;
}

/* An operand is rounded to the operation's dtype before it is widened. */
static wk_tensor *operand_as(wk_tensor *t, wk_dtype dtype, wk_common working) {
    return wk_as_unless_packed(wk_as_unless_packed(t, (wk_common){.device = working.device, .dtype = dtype}),
                               working);
}

wk_tensor *wk_einsum(const char *equation, wk_tensors operands) {
    WK_ENTER;
    wk_common common;
    if (!wk_given(equation, "the equation") || !wk_all_present(operands) || !wk_unify(operands, &common))
        return NULL;
    if (operands.count == 0) return wk_fail(WK_ERR_ARGUMENT, "there is no operand");
    formula e = {.text = equation, .at = equation};
    wk_dims result_labels;
    for (int i = 0; i < operands.count; i++)
        if (!note_operand(&e, i, operands.at[i])) return NULL;
    if (!parse_result(&e, &result_labels)) return NULL;

    wk_dtype dtype = common.dtype;
    if (wk_is_half(dtype) && takes_several_steps(&e, operands.count)) common.dtype = wk_wide_of(dtype);
    e.at = equation;
    term result = next_term(&e, operand_as(operands.at[0], dtype, common));
    for (int i = 1; result.tensor && i < operands.count; i++) {
        term next = next_term(&e, operand_as(operands.at[i], dtype, common));
        result = next.tensor ? contract(&e, result, next) : next;
    }
    if (!result.tensor) return NULL;
    wk_tensor *arranged = arrange(sum_unused(&e, result, &WK_NO_DIMS), result_labels);
    return wk_give(common.dtype == dtype ? arranged : wk_as(arranged, dtype, common.device));
}
