/* Composites: operations that a device runs as one kernel if it accepts them, and that otherwise expand
 * into other operations. A graph records them whole, by name, so each is listed in capture/composites.def. */
#pragma once

#include "tensor/apply.h"

/* One member of a composite's arguments, as a graph file holds it. */
typedef struct {
    const char *name;
    enum { WK_FIELD_BOOL, WK_FIELD_INT, WK_FIELD_INT64, WK_FIELD_DOUBLE, WK_FIELD_INT64S } kind;
    size_t offset, size;
} wk_field;

/* The member is a bool, an int or enum, an int64_t, a double, or an array of int64_t. Its name, and the
 * numbers of an enum, become part of the file format. Older files lack a member that is added later, so its
 * zero must mean what the composite did before. */
/* clang-format off */
#define WK_FIELD(type, member)                                                                               \
    {#member,                                                                                                \
     _Generic(((type *)0)->member, bool: WK_FIELD_BOOL, int: WK_FIELD_INT, unsigned: WK_FIELD_INT,           \
              int64_t: WK_FIELD_INT64, double: WK_FIELD_DOUBLE, int64_t *: WK_FIELD_INT64S),                 \
     offsetof(type, member), sizeof(((type *)0)->member)}
/* clang-format on */

#define WK_COMPOSITE_KERNEL(name_, family_)                                                                  \
    { .name = (name_), .role = WK_ROLE_KERNEL, .family = (family_), .composite = true }

typedef struct {
    wk_descriptor kernel;   /* WK_COMPOSITE_KERNEL; the name is part of the file format */
    size_t arguments_size;  /* of the kernel's arguments, which hold no pointers */
    const wk_field *fields; /* all of their members, then one without a name */

    /* Gives the results' types and returns how many there are, or refuses and returns 0. The inputs are
     * present and on one device, but their number and types, and the arguments, may come from a damaged
     * file: whatever passes must be safe for the kernels and for `expand`. */
    int (*results)(wk_tensors inputs, const void *arguments, wk_tensor_type *types);
    /* Computes the results with other operations, leaving them to the caller's scope. NULL if every backend
     * has the kernel. */
    bool (*expand)(wk_tensors inputs, const void *arguments, wk_tensor **results);
} wk_composite;

/* Fills `results`, and returns how many there are; 0 on failure. Use it inside WK_ENTER. The results are
 * dense, and take no gradient rule from here: if an input is tracked and gradients are on, the composite
 * expands, so that it can be differentiated. To keep the kernel, detach the inputs, and give the results
 * their rule with wk_derive or with wk_derive_jointly (joint.h).
 * It also expands if any input or result is empty, so kernels see no empty view. */
int wk_apply_composite(const wk_composite *composite, wk_tensors inputs, const void *arguments,
                       wk_tensor **results);

/* The same, for a composite with one result. */
static inline wk_tensor *wk_composite_of(const wk_composite *composite, wk_tensors inputs,
                                         const void *arguments) {
    wk_tensor *results[WK_MAX_KERNEL_OUTPUTS];
    return wk_apply_composite(composite, inputs, arguments, results) ? results[0] : NULL;
}
