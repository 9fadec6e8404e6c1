/* What saving and loading a graph share. docs/capture.md describes the format. */
#pragma once

#include "io/json.h"
#include "tensor/composite.h"

#define WK_GRAPH_KEY "wick.graph"
#define WK_GRAPH_VALUE_NAME "value_%d" /* with the place of the operation that reads it */

enum { WK_GRAPH_VERSION = 1 };

/* The attributes of any primitive. */
typedef union {
    wk_scalar constant;
    wk_draw draw;
    wk_domain domain;
    wk_dtype operands;
    wk_op scan;
    wk_scatter_arguments scatter;
    wk_layout region;
    int dim;
} wk_primitive_attributes;

/* Each of these writers adds members to `object`. Each reader takes them from it, and refuses what is missing
 * or of another kind. */

bool wk_write_type(json_t *object, wk_dims shape, wk_dtype dtype);
bool wk_read_type(const json_t *object, wk_tensor_type *type);

bool wk_read_dtype(const json_t *object, const char *key, wk_dtype *dtype);
bool wk_read_int(const json_t *object, const char *key, int64_t *number);

/* The offset and the strides; the reader's layout has its sizes already. */
bool wk_write_strides(json_t *object, const wk_layout *layout);
bool wk_read_strides(const json_t *object, wk_layout *layout);

/* The reader sets the spec's attributes, which it keeps in `room`. */
bool wk_write_attributes(json_t *object, const wk_node *primitive);
bool wk_read_attributes(const json_t *object, wk_tensors inputs, wk_node_spec *spec,
                        wk_primitive_attributes *room);

/* The reader leaves an argument that is missing at zero, so a composite can gain one. It refuses an unknown
 * one, which could change the result. */
bool wk_write_arguments(json_t *object, const wk_composite *composite, const void *arguments);
bool wk_read_arguments(const json_t *object, const wk_composite *composite, void *arguments);
