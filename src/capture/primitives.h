/* The operations, other than composites, that a graph file can name, and what each asks of its inputs. Public
 * operations make only sound nodes; a file may describe any. */
#pragma once

#include "tensor/convert.h"

/* Its descriptor, without a gradient rule; NULL if there is no such primitive. */
const wk_descriptor *wk_primitive_named(const char *name);

/* Whether a node of this spec and these inputs would be safe for the planner and every backend. A no may come
 * without a message. The spec's shape and dtype are valid. */
bool wk_primitive_is_sound(const wk_node_spec *spec, wk_tensors inputs);

/* Whether every element of a layout with a valid shape lies in [0, count). */
bool wk_layout_fits(const wk_layout *layout, int64_t count);
