/* Makes captured nodes again on another device. The copies are handles of the caller's scope. */
#pragma once

#include "capture/graph.h"
#include "tensor/composite.h"

typedef struct {
    wk_device *device;
    WK_ARRAY(wk_tensor *) copies; /* dense, one for each result of a base */
    wk_map places;                /* of each base's first */
    uint64_t first_draw;          /* is added to each draw's position */
} wk_copier;

void wk_copier_free(wk_copier *copier);

/* Only a composite has more than one. */
int wk_result_count(const wk_node *base);

/* Which result of its base `node` shows, and where that result starts in the base. */
int wk_result_shown(wk_node *node, int64_t *first);

/* The composite of this name, or NULL. */
const wk_composite *wk_composite_named(const char *name);

/* Says what the results of `base` have become, in place of anything said before. Fails if one is NULL. */
bool wk_copier_put(wk_copier *copier, const wk_node *base, wk_tensor *const *results);

/* What they have become, until the next is put; NULL if nothing has been said. */
wk_tensor **wk_copier_get(const wk_copier *copier, const wk_node *base);

/* Copies a base whose inputs have their copies, and puts it. A real device gets an entry's value. */
bool wk_copy_base(wk_copier *copier, wk_node *base);

/* What any node has become whose bases have their copies. */
wk_tensor *wk_copy_of(const wk_copier *copier, wk_node *node);
