/* What the graph knows of an operation: how it runs, and how it is differentiated. Each descriptor is
 * a constant, defined beside the operation's public function. */
#pragma once

#include "kernel/program.h"

typedef struct wk_node wk_node;
typedef struct wk_descriptor wk_descriptor;

/* Each role but the first has attributes of the type named here, which the node carries. */
typedef enum {
    WK_ROLE_NONE,     /* nothing to run: data, or a descriptor that only holds a gradient rule */
    WK_ROLE_VIEW,     /* its input's memory, with other strides; made by wk_node_view alone */
    WK_ROLE_FUSED,    /* the instruction `opcode`: CONSTANT a wk_scalar, RANDOM a wk_draw, REDUCE a
                         wk_domain, APPLY the operands' wk_dtype */
    WK_ROLE_KERNEL,   /* one kernel of `family`: that family's arguments */
    WK_ROLE_WRITE,    /* input 0 with input 1 copied over a region: the region's wk_layout */
    WK_ROLE_CONCAT,   /* the inputs, joined: the dimension, an int */
    WK_ROLE_TRANSFER, /* a dense input from another device: none */
    WK_ROLE_PACKED, /* never run: floats that its inputs, codes and scales, stand for; see tensor/packed.h */
} wk_role;

/* What a gradient rule reads: the first three inputs, and the result. */
enum { WK_READS_A = 1, WK_READS_B = 2, WK_READS_C = 4, WK_READS_Y = 8, WK_READABLE_INPUTS = 3 };

/* What a gradient rule is given. Tensors that it did not say it reads are NULL. */
typedef struct {
    const wk_descriptor *descriptor;
    int input;     /* whose gradient is wanted */
    wk_dims shape; /* that input's, as is the device */
    wk_device *device;
    wk_tensor *g, *y; /* the result's gradient, and the result */
    wk_tensor *inputs[WK_READABLE_INPUTS];
    wk_tensor *sum; /* for a rule that accumulates: the input's gradient so far, or NULL */
    const void *attributes;
} wk_backward;

/* What a rule is given that works out the gradients of all inputs together. */
typedef struct {
    wk_tensors inputs, outputs;
    wk_tensors seeds;   /* each output's gradient, or wk_none() if it has none */
    const bool *needed; /* for each input */
    const void *attributes;
} wk_joint_backward;

/* A composite's results. One is the node itself; several lie in the node's bytes, and are views of it. */
typedef struct {
    int count;
    struct wk_result {
        wk_tensor_type type;
        int64_t offset; /* in elements */
    } at[WK_MAX_KERNEL_OUTPUTS];
    int64_t arguments[WK_MAX_ARGUMENTS_SIZE / sizeof(int64_t)]; /* the kernel's */
} wk_results;

static inline void wk_describe_result(const struct wk_result *result, void *memory, wk_view *view) {
    view->memory = memory;
    view->dtype = result->type.dtype;
    wk_layout_dense(&view->layout, result->type.shape.count, result->type.shape.at);
    view->layout.offset = result->offset;
}

struct wk_descriptor {
    const char *name;
    wk_role role;
    wk_opcode opcode;
    wk_op op;
    wk_family family;
    /* The kernel's output starts as input 0, which is not among the kernel's inputs. */
    bool updates;
    /* The kernel is a composite's: its attributes are a wk_results. */
    bool composite;
    /* For WK_ROLE_PACKED: gives the floats, dense from offset 0. */
    wk_tensor *(*unpack)(wk_tensor *t);

    /* Gives one input's gradient, in any float dtype and any shape that the input broadcasts to. */
    wk_tensor *(*gradient)(const wk_backward *backward);
    uint8_t reads[WK_READABLE_INPUTS]; /* for the gradient of each input */
    /* The rule gives `sum` plus the gradient, so that it can touch only the region that it changes. */
    bool accumulates;

    /* In place of `gradient`, for wk_derive_jointly: sets the `grads` that are needed, which start as
     * wk_none(), meaning zero. Each is as `gradient` would give it. */
    bool (*gradients)(const wk_joint_backward *backward, wk_tensor **grads);
    /* Optional. Runs when a record with these attributes is freed. */
    void (*release)(const void *attributes);
};
