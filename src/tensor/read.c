/* Computing tensors, and bringing their elements to the host. */
#include <math.h>
#include <string.h>

#include "graph/evaluate.h"
#include "tensor/capture.h"
#include "tensor/convert.h"

static bool compute_checked(wk_tensors tensors, bool wait) {
    if (!wk_all_present(tensors) || !wk_compute(tensors)) return false;
    for (int i = 0; i < tensors.count; i++) {
        wk_note_asking(wk_device_of(tensors.at[i]));
        if (!wk_checks_pass(tensors.at[i]->value.checks, wait)) return false;
    }
    return true;
}

wk_status wk_eval(wk_tensors tensors) {
    WK_NAME_ERRORS;
    return wk_status_of(compute_checked(tensors, false));
}

/* A few bytes from a GPU come with the words of their checks, and are held back until those pass. */
static bool download(wk_tensor *dense, void *host) {
    char few[1024];
    dense = wk_unpacked(dense);
    if (!wk_present(dense)) return false;
    wk_node *node = wk_node_of(dense);
    wk_checks *checks = dense->value.checks;
    bool rides_along =
        checks && !node->device->backend->on_host && node->count && wk_node_bytes(node) <= sizeof few;
    if (!compute_checked(WK_TENSORS(dense), !rides_along)) return false;
    if (!rides_along) return wk_download(node, host);
    wk_parcel parcel = wk_parcel_of(node, few);
    if (!wk_checks_fetch(checks, node->device, &parcel) || !wk_checks_pass(checks, true)) return false;
    memcpy(host, few, parcel.bytes);
    return true;
}

static wk_tensor *on_host(wk_tensor *t) {
    return wk_device_of(t)->backend->on_host ? t : wk_to(t, wk_host());
}

wk_status wk_read(wk_tensor *t, wk_dtype as, void *out, size_t out_bytes) {
    WK_ENTER;
    if (!wk_present(t) || (!wk_is_dtype(as) && !wk_device_resolve(wk_device_of(t), &as)))
        return wk_error_status();
    size_t bytes = (size_t)wk_numel(t) * wk_dtype_size(as);
    if (bytes > out_bytes)
        return wk_status_of(wk_refuse(WK_ERR_ARGUMENT, "%s as %s needs %zu bytes, not %zu",
                                      wk_tensor_text(t).text, wk_dtype_name(as), bytes, out_bytes));
    if (bytes && !wk_given(out, "the output")) return wk_error_status();
    t = wk_detach(wk_readable(t));
    if (t && wk_dtype_of(t) != as) t = wk_cast(wk_device_supports(wk_device_of(t), as) ? t : on_host(t), as);
    return wk_status_of(download(wk_contiguous(t), out));
}

const void *wk_data(wk_tensor *t) {
    static const max_align_t nothing;
    WK_ENTER;
    if (!wk_present(t)) return NULL;
    wk_node *node = t->host_copy;
    if (!node) {
        wk_tensor *real = wk_readable(t), *dense = real ? wk_contiguous(wk_unpacked(on_host(real))) : NULL;
        if (!dense || !compute_checked(WK_TENSORS(dense), true)) return NULL;
        /* Several threads may read one handle: the first copy stays. */
        if (wk_node_of(dense) == wk_node_of(t)) node = wk_node_of(t);
        else if (atomic_compare_exchange_strong(&t->host_copy, &node, wk_node_of(dense)))
            node = wk_node_retain(wk_node_of(dense));
    }
    wk_view view;
    wk_node_describe(node, &view);
    return node->count ? (const void *)wk_view_start(&view) : &nothing;
}

double wk_item(wk_tensor *t) {
    WK_ENTER;
    t = wk_readable(t);
    if (!t) return NAN;
    if (wk_numel(t) != 1) {
        wk_refuse(WK_ERR_SHAPE, "%s does not have just one element", wk_tensor_text(t).text);
        return NAN;
    }
    uint64_t element;
    wk_dtype dtype = wk_dtype_of(t);
    if (wk_is_literal(t)) return wk_literal_as(t, WK_F64).f;
    return download(t, &element) ? wk_scalar_cast(wk_scalar_load(&element, 0, dtype), dtype, WK_F64).f : NAN;
}
