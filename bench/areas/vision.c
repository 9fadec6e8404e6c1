/* ResNet-18, the norms over channels, and resizing. */
#include "resnet/model.h"
#include "support/support.h"
#include "workload.h"

static void prepare_resnet(job *j) { j->state = load_resnet(j->model_folder, j->dtype, j->device); }
static void release_resnet(job *j) { wk_dict_free(j->state); }
static wk_tensor *resnet(job *j) { return resnet_logits(j->state, j->in[0]); }

/* Forward and backward. The first input is the result's gradient, and the others are those of `forward`. */
static wk_tensor *input_gradient(job *j, wk_tensor *(*forward)(job *)) {
    enum { MOST_TRACKED = 3 };
    job tracked = *j;
    int count = 0;
    for (; count < MOST_TRACKED && j->in[count + 1]; count++)
        tracked.in[count] = wk_require_grad(j->in[count + 1]);
    wk_tensor *result = forward(&tracked), *gradients[MOST_TRACKED] = {0};
    CHECK(wk_eval(WK_TENSORS(result)) == WK_OK);
    CHECK(wk_vjp(result, j->in[0], (wk_tensors){count, tracked.in}, gradients, 0) == WK_OK);
    CHECK(wk_eval((wk_tensors){count, gradients}) == WK_OK);
    return gradients[0];
}

static wk_tensor *batch_norm(job *j) {
    return wk_batch_norm(j->in[0], wk_none(), wk_none(), j->in[1], j->in[2], true, 0.1, 1e-5);
}

static wk_tensor *group_norm(job *j) { return wk_group_norm(j->in[0], 8, j->in[1], j->in[2], 1e-5); }

static wk_tensor *doubled(job *j) {
    wk_dims size = WK_DIMS(2 * wk_size(j->in[0], 2), 2 * wk_size(j->in[0], 3));
    return wk_interpolate(j->in[0], size, (wk_interpolation)j->setting[0], false);
}

static wk_tensor *batch_norm_gradients(job *j) { return input_gradient(j, batch_norm); }
static wk_tensor *group_norm_gradients(job *j) { return input_gradient(j, group_norm); }
static wk_tensor *doubled_gradient(job *j) { return input_gradient(j, doubled); }

WORKLOADS({"resnet", resnet, prepare_resnet, release_resnet}, STATELESS(batch_norm),
          STATELESS(batch_norm_gradients), STATELESS(group_norm), STATELESS(group_norm_gradients),
          STATELESS(doubled), STATELESS(doubled_gradient))
