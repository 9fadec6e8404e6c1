/* Optimizers. A parameter's update and those of its state fuse into one program, which overwrites them.
 * A step reads nothing back, so that it can be captured. */
#include <math.h>
#include <string.h>

#include "nn/step_counts.h"
#include "nn/updates.h"

enum { MAX_SLOTS = 2 };

/* Adam's bias corrections: for one parameter, or as vectors for all. */
typedef struct {
    wk_tensor *root; /* of the second moment's */
    wk_tensor *size; /* the learning rate, with both folded in */
} corrections;

/* What a rule works on, all wide. It replaces the parameter and the slots with their next values. */
typedef struct {
    wk_tensor *parameter, *gradient, *slots[MAX_SLOTS];
    corrections corrected;
    double learning_rate, weight_decay;
} update;

struct wk_optim {
    wk_dict *params, *state;
    void (*rule)(const wk_optim *optim, update *now);
    const char *const *slot_names; /* each parameter's state, named by these suffixes */
    int slot_count;
    double beta1, beta2, eps;
};

static void sgd(const wk_optim *optim, update *now) {
    wk_tensor *change = now->gradient;
    if (now->weight_decay != 0) change = wk_add(change, wk_mul(now->parameter, wk_num(now->weight_decay)));
    if (optim->slot_count)
        change = now->slots[0] = wk_add(wk_mul(now->slots[0], wk_num(optim->beta1)), change);
    now->parameter = wk_sub(now->parameter, wk_mul(change, wk_num(now->learning_rate)));
}

static void adamw(const wk_optim *optim, update *now) {
    wk_tensor *mean = now->slots[0] = wk_blend(now->slots[0], now->gradient, 1 - optim->beta1);
    wk_tensor *square = now->slots[1] = wk_blend(now->slots[1], wk_square(now->gradient), 1 - optim->beta2);
    /* Expanded first, or this one product would be a kernel of its own. */
    wk_tensor *eps = wk_mul(wk_expand(now->corrected.root, wk_shape_of(mean)), wk_num(optim->eps));
    if (now->weight_decay != 0)
        now->parameter = wk_mul(now->parameter, wk_num(1 - now->learning_rate * now->weight_decay));
    wk_tensor *change = wk_mul(wk_div(mean, wk_add(wk_sqrt(square), eps)), now->corrected.size);
    now->parameter = wk_sub(now->parameter, change);
}

static bool counts_steps(const wk_optim *optim) { return optim->rule == adamw; }

/* ---- State ---- */

/* The caller frees it. */
static char *slot_name(const char *parameter_name, const char *suffix) {
    size_t size = strlen(parameter_name) + strlen(suffix) + 1;
    char *name = wk_alloc(size, 1);
    if (name) snprintf(name, size, "%s%s", parameter_name, suffix);
    return name;
}

static wk_dtype wide_dtype_of(wk_tensor *t) { return wk_wide_of(wk_dtype_of(t)); }

/* Adds zeros to `added` for each slot of a parameter that the optimizer lacks. */
static bool add_slots(const wk_optim *optim, const char *parameter_name, wk_dict *added) {
    WK_ENTER;
    wk_tensor *parameter = wk_dict_get(optim->params, parameter_name);
    bool done = parameter != NULL;
    for (int i = 0; done && i < optim->slot_count && wk_kind_of(parameter) == WK_KIND_FLOAT; i++) {
        char *name = slot_name(parameter_name, optim->slot_names[i]);
        done = name && (wk_dict_has(optim->state, name) ||
                        wk_dict_put(added, name,
                                    wk_zeros(wk_shape_of(parameter), wide_dtype_of(parameter),
                                             wk_device_of(parameter))));
        wk_dealloc(name);
    }
    return done;
}

/* Gives a state to those of the parameters that `names` has, and that have none yet. */
static bool enrol(wk_optim *optim, wk_dict *names, bool only_tracked) {
    wk_dict *added = wk_dict_new();
    bool done = added != NULL;
    for (int i = 0; done && i < wk_dict_count(names); i++)
        if (!only_tracked || wk_requires_grad(wk_dict_at(names, i)))
            done = add_slots(optim, wk_dict_name(names, i), added);
    if (done && wk_dict_count(added))
        done =
            wk_carry_counts(added, optim->state, optim->state) && wk_dict_merge(optim->state, added) == WK_OK;
    wk_dict_free(added);
    return done;
}

static wk_optim *new_optim(wk_optim settings, bool only_tracked) {
    wk_optim *optim = wk_given(settings.params, "the dict") ? wk_alloc(1, sizeof *optim) : NULL;
    if (!optim) return NULL;
    *optim = settings;
    optim->state = wk_dict_new();
    if (optim->state && enrol(optim, optim->params, only_tracked)) return optim;
    wk_optim_free(optim);
    return NULL;
}

static bool is_within(const char *name, double value, double limit) {
    return (value >= 0 && value < limit) ||
           wk_refuse(WK_ERR_ARGUMENT, "%s must be in [0, %g), not %g", name, limit, value);
}

wk_optim *wk_sgd(wk_dict *params, double momentum) {
    static const char *const slots[] = {".momentum_buffer"};
    WK_NAME_ERRORS;
    if (!is_within("momentum", momentum, INFINITY)) return NULL;
    return new_optim((wk_optim){params, NULL, sgd, slots, momentum != 0, momentum, 0, 0}, true);
}

wk_optim *wk_adamw(wk_dict *params, double beta1, double beta2, double eps) {
    static const char *const slots[] = {WK_COUNTED_SLOT, ".exp_avg_sq"};
    WK_NAME_ERRORS;
    if (!is_within("beta1", beta1, 1) || !is_within("beta2", beta2, 1) || !is_within("eps", eps, INFINITY))
        return NULL;
    return new_optim((wk_optim){params, NULL, adamw, slots, WK_LENGTH(slots), beta1, beta2, eps}, true);
}

void wk_optim_free(wk_optim *optim) {
    if (optim) wk_dict_free(optim->state);
    wk_dealloc(optim);
}

wk_dict *wk_optim_state(wk_optim *optim) {
    WK_NAME_ERRORS;
    return wk_given(optim, "the optimizer") ? optim->state : NULL;
}

static bool have_one_shape(const char *name, wk_tensor *own, wk_tensor *given) {
    return wk_dims_equal(wk_shape_of(own), wk_shape_of(given)) ||
           wk_refuse(WK_ERR_SHAPE, "\"%.200s\" is %s, but was given %s", name, wk_tensor_text(own).text,
                     wk_tensor_text(given).text);
}

/* `possible` has every slot that the parameters could have; `restored` gains those that are saved. */
static bool restore_into(wk_dict *restored, wk_dict *possible, wk_dict *saved) {
    for (int i = 0; i < wk_dict_count(saved); i++) {
        const char *name = wk_dict_name(saved, i);
        if (!wk_dict_has(possible, name))
            return wk_refuse(WK_ERR_ARGUMENT, "\"%.200s\" is no state of this optimizer", name);
        if (strcmp(name, WK_STEP_COUNTS) == 0) continue;
        wk_tensor *slot = wk_dict_get(possible, name), *value = wk_detach(wk_dict_at(saved, i));
        if (!value || !have_one_shape(name, slot, value)) return false;
        if (!wk_dict_put(restored, name, wk_cast(wk_to(value, wk_device_of(slot)), wk_dtype_of(slot))))
            return false;
    }
    return wk_carry_counts(restored, NULL, saved);
}

wk_status wk_optim_restore(wk_optim *optim, wk_dict *state) {
    WK_ENTER;
    if (!wk_given(optim, "the optimizer") || !wk_given(state, "the state")) return wk_error_status();
    wk_optim *possible = new_optim(*optim, false);
    wk_dict *restored = wk_dict_new();
    bool listed = possible && restored;
    for (int i = 0; listed && i < wk_dict_count(optim->state); i++)
        listed =
            wk_dict_put(restored, wk_dict_name(optim->state, i), wk_zeros_like(wk_dict_at(optim->state, i)));
    wk_status status = listed && restore_into(restored, possible->state, state)
                           ? wk_dict_merge(optim->state, restored)
                           : wk_error_status();
    wk_optim_free(possible);
    wk_dict_free(restored);
    return status;
}

/* ---- Stepping ---- */

typedef struct {
    const wk_optim *optim;
    wk_dict *grads;
    double learning_rate, weight_decay;
    wk_updates updates;
    wk_roster roster;
    corrections corrected[WK_DTYPE_COUNT]; /* in each wide dtype that a parameter has */
} step;

static bool is_valid(const step *work, const char *name, wk_tensor *gradient) {
    wk_tensor *parameter = wk_dict_get(work->optim->params, name);
    if (!wk_common_device(WK_TENSORS(parameter, gradient)) || !have_one_shape(name, parameter, gradient))
        return false;
    return wk_kind_of(parameter) == WK_KIND_FLOAT ||
           wk_refuse(WK_ERR_DTYPE, "\"%.200s\" is %s, not a float tensor", name,
                     wk_tensor_text(parameter).text);
}

/* Where a parameter's count is, or -1 on failure. */
static int place_of(const step *work, const char *parameter_name) {
    char *name = slot_name(parameter_name, WK_COUNTED_SLOT);
    int place = name ? wk_roster_place(&work->roster, name) : -1;
    wk_dealloc(name);
    return place;
}

/* What the counts gain: one for each parameter that has a gradient. */
static wk_tensor *increments(const step *work, wk_device *device) {
    int count = work->roster.count;
    if (wk_dict_count(work->grads) == count) return wk_one();
    int32_t *gains = wk_alloc_zeroed((size_t)count, sizeof *gains);
    int place = gains ? 0 : -1;
    for (int i = 0; place >= 0 && i < wk_dict_count(work->grads); i++) {
        place = place_of(work, wk_dict_name(work->grads, i));
        if (place >= 0) gains[place] = 1;
    }
    wk_tensor *result = place < 0 ? NULL : wk_from_data(gains, WK_DIMS(count), WK_I32, device);
    wk_dealloc(gains);
    return result;
}

/* 1 - beta^steps, in a form that does not cancel. */
static wk_tensor *bias_of(double beta, wk_tensor *steps) {
    return wk_neg(wk_expm1(wk_mul(steps, wk_num(log(beta)))));
}

static bool advance_counts(step *work) {
    const wk_optim *optim = work->optim;
    wk_tensor *counts =
        wk_roster_add(&work->roster, optim->state) ? wk_counts_of(optim->state, &work->roster) : NULL;
    wk_tensor *next = counts ? wk_add(counts, increments(work, wk_device_of(counts))) : NULL;
    for (int i = 0; next && i < wk_dict_count(work->grads); i++) {
        wk_dtype dtype = wide_dtype_of(wk_dict_get(optim->params, wk_dict_name(work->grads, i)));
        if (work->corrected[dtype].size) continue;
        wk_tensor *steps = wk_cast(next, dtype), *root = wk_sqrt(bias_of(optim->beta2, steps));
        wk_tensor *size = wk_div(wk_mul(root, wk_num(work->learning_rate)), bias_of(optim->beta1, steps));
        if (!size) return false;
        work->corrected[dtype] = (corrections){root, size};
    }
    return next && wk_updates_add(&work->updates, counts, next);
}

static wk_tensor *entry_for(wk_tensor *vector, int place, wk_device *device) {
    return place < 0 ? NULL : wk_to(wk_squeeze(wk_narrow(vector, 0, place, 1), 0), device);
}

static bool add_update(step *work, const char *name, wk_tensor *gradient) {
    WK_ENTER;
    const wk_optim *optim = work->optim;
    wk_tensor *parameter = wk_dict_get(optim->params, name), *slots[MAX_SLOTS] = {0};
    wk_device *device = wk_device_of(parameter);
    wk_dtype wide = wide_dtype_of(parameter);
    update now = {.parameter = wk_as_wide(wk_detach(parameter)),
                  .gradient = wk_as(wk_detach(gradient), wide, device),
                  .learning_rate = work->learning_rate,
                  .weight_decay = work->weight_decay};
    for (int i = 0; i < optim->slot_count; i++) {
        char *slot = slot_name(name, optim->slot_names[i]);
        now.slots[i] = slots[i] = wk_dict_get(optim->state, slot);
        wk_dealloc(slot);
        if (!slots[i] || !have_one_shape(name, slots[i], gradient)) return false;
    }
    if (counts_steps(optim)) {
        int place = place_of(work, name);
        now.corrected = (corrections){entry_for(work->corrected[wide].root, place, device),
                                      entry_for(work->corrected[wide].size, place, device)};
    }
    optim->rule(optim, &now);
    for (int i = 0; i < optim->slot_count; i++)
        if (!wk_updates_add(&work->updates, slots[i], now.slots[i])) return false;
    return wk_updates_add(&work->updates, parameter, now.parameter);
}

/* It defers, since an update that began to be computed halfway would take a second pass. */
static bool list_updates(step *work) {
    WK_ENTER;
    bool deferring = wk_set_deferring(true);
    bool listed = !counts_steps(work->optim) || advance_counts(work);
    for (int i = 0; listed && i < wk_dict_count(work->grads); i++)
        listed = add_update(work, wk_dict_name(work->grads, i), wk_dict_at(work->grads, i));
    wk_set_deferring(deferring);
    wk_array_free(&work->roster);
    return listed;
}

wk_status wk_optim_step(wk_optim *optim, wk_dict *grads, double learning_rate, double weight_decay) {
    WK_NAME_ERRORS;
    step work = {
        .optim = optim, .grads = grads, .learning_rate = learning_rate, .weight_decay = weight_decay};
    bool valid = wk_given(optim, "the optimizer") && wk_given(grads, "the dict of gradients") &&
                 is_within("the learning rate", learning_rate, INFINITY) &&
                 is_within("weight decay", weight_decay, INFINITY);
    for (int i = 0; valid && i < wk_dict_count(grads); i++)
        valid = is_valid(&work, wk_dict_name(grads, i), wk_dict_at(grads, i));
    if (!valid || wk_dict_count(grads) == 0) return wk_status_of(valid);
    return wk_updates_finish(&work.updates, enrol(optim, grads, false) && list_updates(&work));
}
