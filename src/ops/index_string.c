/* NumPy's basic indexing, written as text: "..., 2:, None, ::-1". */
#include <stdlib.h>
#include <string.h>

#include "ops/ops.h"

typedef struct {
    enum { RANGE, SINGLE, NEW_DIM, ELLIPSIS } kind;
    wk_range range;
} item;

enum { MAX_ITEMS = 2 * WK_MAX_RANK + 1 };

/* The elements that an index names, and the shape that it gives them. */
typedef struct {
    wk_range ranges[WK_MAX_RANK];
    int rank;
    wk_dims sliced, shape;
} selection;

static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

/* A number too large to hold is as far outside any dimension as the largest that is not WK_OPEN. */
static bool accept_number(const char **at, int64_t *number) {
    char *end;
    int64_t value = strtoll(*at, &end, 10);
    if (end == *at) return false;
    *number = wk_larger(value, -INT64_MAX);
    *at = end;
    return true;
}

static bool parse_item(const char **at, item *parsed) {
    *parsed = (item){RANGE, WK_WHOLE};
    if (accept(at, "...")) parsed->kind = ELLIPSIS;
    else if (accept(at, "None")) parsed->kind = NEW_DIM;
    if (parsed->kind != RANGE) return true;
    bool has_start = accept_number(at, &parsed->range.start);
    if (!accept(at, ":")) {
        parsed->kind = SINGLE;
        return has_start;
    }
    accept_number(at, &parsed->range.stop);
    if (accept(at, ":")) accept_number(at, &parsed->range.step);
    return true;
}

static bool at_end(const char **at) { return accept(at, "") && !**at; }

static bool parse(const char *text, item *items, int *count) {
    for (const char *at = text; !at_end(&at);) {
        if (*count == MAX_ITEMS) return wk_refuse(WK_ERR_SHAPE, "\"%.100s\" has too many items", text);
        if (!parse_item(&at, &items[(*count)++]) || !(accept(&at, ",") || at_end(&at)))
            return wk_refuse(WK_ERR_ARGUMENT, "\"%.100s\" is no index: unexpected text at \"%.20s\"", text,
                             at);
    }
    return true;
}

static bool add_single(wk_tensor *t, int64_t index, selection *chosen) {
    int64_t size = wk_size(t, chosen->rank);
    if (index < -size || index >= size)
        return wk_refuse(WK_ERR_INDEX, "index %" PRId64 " is outside dimension %d of %s", index, chosen->rank,
                         wk_tensor_text(t).text);
    chosen->ranges[chosen->rank++] = (wk_range){index, index == -1 ? WK_OPEN : index + 1, 1};
    return true;
}

/* Replaces the ellipsis, which is at the end if it is not written, with whole ranges. */
static bool fill_ellipsis(wk_tensor *t, const char *text, item *items, int *count) {
    int ellipsis = *count, ellipses = 0, named = 0, kept = 0;
    for (int i = 0; i < *count; i++) {
        if (items[i].kind == ELLIPSIS) ellipsis = i;
        ellipses += items[i].kind == ELLIPSIS;
        named += items[i].kind == RANGE || items[i].kind == SINGLE;
        kept += items[i].kind == RANGE || items[i].kind == NEW_DIM;
    }
    int whole = wk_rank(t) - named;
    if (ellipses > 1) return wk_refuse(WK_ERR_ARGUMENT, "\"%.100s\" has more than one \"...\"", text);
    if (whole < 0)
        return wk_refuse(WK_ERR_SHAPE, "\"%.100s\" names too many dimensions for %s", text,
                         wk_tensor_text(t).text);
    if (kept + whole > WK_MAX_RANK)
        return wk_refuse(WK_ERR_SHAPE, "\"%.100s\" gives a rank above %d", text, WK_MAX_RANK);
    int after = *count - ellipsis - ellipses;
    memmove(&items[ellipsis + whole], &items[ellipsis + ellipses], (size_t)after * sizeof *items);
    for (int i = 0; i < whole; i++) items[ellipsis + i] = (item){RANGE, WK_WHOLE};
    *count = ellipsis + whole + after;
    return true;
}

/* Gives the slice that the index names, before it drops and adds dimensions. */
WK_PRINTF(2, 0)
static wk_tensor *select_by(wk_tensor *t, const char *format, va_list arguments, selection *chosen) {
    wk_formatted index;
    item items[MAX_ITEMS];
    int count = 0;
    if (!wk_present(t) || !wk_format_argument(&index, format, arguments) ||
        !parse(index.text, items, &count) || !fill_ellipsis(t, index.text, items, &count))
        return NULL;
    chosen->rank = chosen->shape.count = 0;
    for (int i = 0; i < count; i++) {
        if (items[i].kind == RANGE) chosen->ranges[chosen->rank++] = items[i].range;
        if (items[i].kind == SINGLE && !add_single(t, items[i].range.start, chosen)) return NULL;
    }
    wk_tensor *slice = wk_slice(t, (wk_ranges){chosen->rank, chosen->ranges});
    chosen->sliced = wk_shape_of(slice);
    for (int i = 0, dim = 0; i < count; dim += items[i++].kind != NEW_DIM)
        if (items[i].kind != SINGLE)
            chosen->shape.at[chosen->shape.count++] = items[i].kind == RANGE ? chosen->sliced.at[dim] : 1;
    return slice;
}

wk_tensor *wk_index(wk_tensor *t, const char *format, ...) {
    WK_ENTER;
    selection chosen;
    va_list arguments;
    va_start(arguments, format);
    wk_tensor *slice = select_by(t, format, arguments, &chosen);
    va_end(arguments);
    return slice ? wk_give(wk_reshape(slice, chosen.shape)) : NULL;
}

wk_tensor *wk_index_assign(wk_tensor *t, wk_tensor *value, const char *format, ...) {
    WK_ENTER;
    selection chosen;
    va_list arguments;
    va_start(arguments, format);
    wk_tensor *slice = select_by(t, format, arguments, &chosen);
    va_end(arguments);
    if (!slice) return NULL;
    value = wk_drop_leading_ones(value, chosen.shape.count);
    if (wk_rank(value) > 0) value = wk_reshape(wk_expand(value, chosen.shape), chosen.sliced);
    return wk_give(wk_slice_assign(t, (wk_ranges){chosen.rank, chosen.ranges}, value));
}
