#include "tensor/properties.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

/* Not -1, which means "any"; not WK_OPEN; and still negative if it is cut down to an int. */
static const int64_t no_size = INT64_MIN / 2 + INT_MIN;

wk_device *wk_host(void) {
    static _Atomic(wk_device *) host;
    if (!host) host = wk_device_get("cpu");
    return host;
}

wk_text wk_tensor_text(const wk_tensor *t) {
    const wk_node *node = wk_node_of(t);
    return wk_sizes_text(wk_dtype_name(node->dtype), node->rank, node->sizes);
}

static bool is_among(int rank, int64_t dim, int *resolved) {
    int count = rank ? rank : 1;
    if (dim < -count || dim >= count) return false;
    *resolved = (int)(dim < 0 ? dim + count : dim);
    return true;
}

bool wk_resolve_among(int rank, int64_t dim, int *resolved) {
    return is_among(rank, dim, resolved) ||
           wk_refuse(WK_ERR_SHAPE, "rank %d has no dimension %" PRId64, rank, dim);
}

static bool resolve(const wk_tensor *t, int64_t dim, int *resolved) {
    return is_among(wk_node_of(t)->rank, dim, resolved) ||
           wk_refuse(WK_ERR_SHAPE, "%s has no dimension %" PRId64, wk_tensor_text(t).text, dim);
}

bool wk_resolve_dim(const wk_tensor *t, int *dim) { return wk_present(t) && resolve(t, *dim, dim); }

bool wk_resolve_dims(const wk_tensor *t, wk_dims dims, unsigned *mask) {
    *mask = 0;
    if (!wk_present(t) || !wk_dims_are_valid(dims)) return false;
    for (int i = 0, dim = 0; i < dims.count; i++) {
        if (!resolve(t, dims.at[i], &dim)) return false;
        if (*mask >> dim & 1)
            return wk_refuse(WK_ERR_SHAPE, "%s names dimension %d twice", wk_dims_text(dims).text, dim);
        *mask |= 1U << dim;
    }
    return true;
}

/* A count of -1 is wk_shape_of(NULL): the first error says more than a new one would. */
bool wk_dims_are_valid(wk_dims dims) {
    if (dims.count >= 0 && dims.count <= WK_MAX_RANK) return true;
    if (dims.count == -1 && wk_error_status() != WK_OK) return false;
    return wk_refuse(WK_ERR_SHAPE, "a list has 0 to %d dimensions, not %d", WK_MAX_RANK, dims.count);
}

bool wk_dims_equal(wk_dims a, wk_dims b) {
    return a.count == b.count && a.count >= 0 && memcmp(a.at, b.at, (size_t)a.count * sizeof *a.at) == 0;
}

wk_dims wk_dims_from(int count, const int64_t *at) {
    wk_dims dims = {.count = count};
    for (int i = 0; i < count; i++) dims.at[i] = at[i];
    return dims;
}

wk_domain wk_domain_around(const wk_tensor *t, int dim) {
    const wk_node *node = wk_node_of(t);
    if (node->rank == 0) return (wk_domain){1, 1, 1};
    return (wk_domain){wk_product(dim, node->sizes), node->sizes[dim],
                       wk_product(node->rank - dim - 1, node->sizes + dim + 1)};
}

/* Names the function only if it fails, since operations ask these things all the time. */
static const wk_node *node_for(const char *function, const wk_tensor *t) {
    if (t && wk_node_of(t)) return wk_node_of(t);
    const char *outer = wk_name_operation(function);
    wk_refuse_absent(t);
    wk_restore_operation(&outer);
    return NULL;
}

int wk_rank(wk_tensor *t) { return node_for(__func__, t) ? wk_node_of(t)->rank : INT_MIN; }

wk_dims wk_shape_of(wk_tensor *t) {
    const wk_node *node = node_for(__func__, t);
    return node ? wk_dims_from(node->rank, node->sizes) : (wk_dims){.count = -1};
}

int64_t wk_size(wk_tensor *t, int dim) {
    WK_NAME_ERRORS;
    if (!wk_resolve_dim(t, &dim)) return no_size;
    return wk_node_of(t)->rank ? wk_node_of(t)->sizes[dim] : 1;
}

int64_t wk_numel(wk_tensor *t) { return node_for(__func__, t) ? wk_node_of(t)->count : no_size; }

size_t wk_nbytes(wk_tensor *t) {
    const wk_node *node = node_for(__func__, t);
    if (!node) return 0;
    return wk_node_is_packed(node) ? wk_node_bytes(node->inputs[0]) + wk_node_bytes(node->inputs[1])
                                   : wk_node_bytes(node);
}

wk_dtype wk_dtype_of(wk_tensor *t) { return node_for(__func__, t) ? wk_node_of(t)->dtype : WK_DTYPE_NONE; }

wk_kind wk_kind_of(wk_tensor *t) {
    return node_for(__func__, t) ? wk_dtypes[wk_node_of(t)->dtype].kind : WK_KIND_NONE;
}

wk_device *wk_device_of(wk_tensor *t) { return node_for(__func__, t) ? wk_node_of(t)->device : NULL; }

wk_tensor *wk_expect(wk_tensor *t, wk_kind kind, wk_dims shape) {
    static const char *const kinds[] = {"no kind", "bools", "ints", "floats"};
    WK_ENTER;
    if (!wk_present(t) || !wk_dims_are_valid(shape)) return NULL;
    if (wk_kind_of(t) != kind)
        return wk_fail(WK_ERR_DTYPE, "expected %s, not %s", kinds[(unsigned)kind <= WK_KIND_FLOAT ? kind : 0],
                       wk_tensor_text(t).text);
    bool matches = shape.count == wk_rank(t);
    for (int dim = 0; matches && dim < shape.count; dim++)
        matches = shape.at[dim] == -1 || shape.at[dim] == wk_size(t, dim);
    if (matches) return wk_give(t);
    return wk_fail(WK_ERR_SHAPE, "expected shape %s, not %s", wk_dims_text(shape).text,
                   wk_tensor_text(t).text);
}
