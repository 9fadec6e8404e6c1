/* Trains a convolutional network to tell ten kinds of clothing apart, alone or under mpirun. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "data.h"
#include "model.h"
#include "support/checkpoint.h"
#include "support/flags.h"
#include "support/plot.h"
#include "support/support.h"
#include "team.h"

enum { STEPS_BETWEEN_CHECKPOINTS = 200, TEST_BATCH = 100 };
static const double dropout = 0.1, weight_decay = 0.01, warm_up = 0.1;

typedef struct {
    int64_t epochs, batch, examples, seed, stop_after;
    double rate;
    const char *checkpoint, *plot;
    bool resume, bf16;
} settings;

typedef struct {
    settings chosen;
    team members;
    dataset data;
    int64_t batches, steps; /* in an epoch, and in all */
    wk_dict *net;
    wk_optim *optimizer;
    wk_dict *progress; /* "step", the next one; "losses", [steps] */
} training;

static wk_tensor *prepared(const training *t, wk_tensor *images) {
    return wk_cast(wk_div(wk_unsqueeze(images, 1), wk_int(255)), t->chosen.bf16 ? WK_BF16 : WK_F32);
}

/* An epoch's order has a stream of its own, so it is the same for every rank, and after resuming. */
static wk_tensor *order_of_epoch(const training *t, int64_t epoch) {
    wk_random_state own = wk_random_save();
    wk_random_restore((wk_random_state){~(uint64_t)t->chosen.seed, (uint64_t)epoch << 32});
    wk_tensor *order = wk_random_permutation(wk_size(t->data.labels, 0), wk_device_of(t->data.labels));
    wk_random_restore(own);
    return order;
}

/* Up in a line, and down in a longer one. */
static double rate_at(const training *t, int64_t step) {
    double done = ((double)step + 0.5) / (double)t->steps;
    return t->chosen.rate * fmin(done / warm_up, (1 - done) / (1 - warm_up));
}

/* Each rank takes its share of the batch. Gives the mean loss of them all. */
static double take_step(training *t, wk_tensor *order, int64_t step) {
    wk_scope scope = wk_scope_begin();
    int64_t share = t->chosen.batch / t->members.size;
    wk_tensor *rows =
        wk_narrow(order, 0, step % t->batches * t->chosen.batch + t->members.rank * share, share);
    wk_tensor *images = prepared(t, wk_select(t->data.images, 0, rows));
    wk_tensor *logits = cnn_logits(t->net, images, (cnn_mode){.training = true, .dropout = dropout});
    wk_tensor *loss = wk_mean(wk_cross_entropy(logits, wk_select(t->data.labels, 0, rows)));
    wk_dict *gradients = wk_dict_grad(loss, t->net, 0);
    CHECK(wk_dict_put(gradients, "loss", wk_detach(loss))); /* it travels with them */
    wk_scope_end(scope); /* so that each activation is freed once the backward pass is done with it */

    average_over_team(t->members, gradients);
    loss = wk_keep(wk_dict_get(gradients, "loss"));
    CHECK(wk_dict_remove(gradients, "loss") == WK_OK);
    CHECK(wk_optim_step(t->optimizer, gradients, rate_at(t, step), weight_decay) == WK_OK);
    double mean_loss = value_of(loss);
    wk_free(loss);
    wk_dict_free(gradients);
    return mean_loss;
}

static void note_step(training *t, int64_t step, double loss, bool saves) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *losses = wk_dict_get(t->progress, "losses");
    CHECK(wk_set_slice(losses, WK_RANGES({step, step + 1, 1}), wk_num(loss)) == WK_OK);
    CHECK(wk_set(wk_dict_get(t->progress, "step"), wk_int(step + 1)) == WK_OK);
    if (saves && t->chosen.checkpoint)
        save_checkpoint(t->chosen.checkpoint, t->net, t->optimizer, t->progress);
    if (saves && t->chosen.plot) plot_losses(t->chosen.plot, wk_narrow(losses, 0, 0, step + 1));
    wk_scope_end(scope);
}

static void train(training *t, int64_t first, int64_t end) {
    wk_tensor *order = NULL;
    double started = seconds_now(), recent = 0;
    for (int64_t step = first; step < end; step++) {
        if (!order || step % t->batches == 0) {
            wk_free(order);
            order = order_of_epoch(t, step / t->batches);
        }
        double loss = take_step(t, order, step), taken = (double)(step + 1 - first);
        if (t->members.rank != 0) continue;
        note_step(t, step, loss, step + 1 == end || (step + 1) % STEPS_BETWEEN_CHECKPOINTS == 0);
        recent += (loss - recent) / fmin(taken, 20);
        show_progress((int)step + 1, (int)end, "epoch %" PRId64 ", loss %.3f, %.0f images/s",
                      step / t->batches + 1, recent,
                      taken * (double)t->chosen.batch / (seconds_now() - started));
    }
}

static double accuracy_on(const training *t, dataset data) {
    int64_t count = wk_size(data.labels, 0);
    double right = 0;
    bool tracking = wk_set_grad_enabled(false);
    for (int64_t first = 0; first < count; first += TEST_BATCH) {
        wk_scope scope = wk_scope_begin();
        int64_t length = count - first < TEST_BATCH ? count - first : TEST_BATCH;
        wk_tensor *images = prepared(t, wk_narrow(data.images, 0, first, length));
        wk_tensor *guesses = wk_argmax(cnn_logits(t->net, images, (cnn_mode){.training = false}), -1);
        right += value_of(wk_sum(wk_equal(guesses, wk_narrow(data.labels, 0, first, length))));
        wk_scope_end(scope);
    }
    wk_set_grad_enabled(tracking);
    return right / (double)count;
}

/* Gives the first step to take. */
static int64_t start(training *t, wk_device *device) {
    t->batches = wk_size(t->data.labels, 0) / t->chosen.batch;
    if (t->batches == 0) fail("there are fewer examples than one batch");
    if (t->chosen.batch % t->members.size) fail("%d ranks cannot share a batch evenly", t->members.size);
    if (t->chosen.epochs > INT_MAX / t->batches) fail("that many epochs take more than %d steps", INT_MAX);
    t->steps = t->chosen.epochs * t->batches;

    wk_seed((uint64_t)t->chosen.seed);
    t->net = new_cnn(device);
    CHECK(t->optimizer = wk_adamw(t->net, 0.9, 0.99, 1e-8));
    t->progress = wk_dict_new();
    wk_device *cpu = wk_device_get("cpu");
    wk_tensor *step = wk_dict_put(t->progress, "step", wk_zeros(WK_NO_DIMS, WK_I64, cpu));
    CHECK(wk_dict_put(t->progress, "losses", wk_zeros(WK_DIMS(t->steps), WK_F32, cpu)));
    if (t->chosen.resume) load_checkpoint(t->chosen.checkpoint, t->net, t->optimizer, t->progress);
    copy_from_leader(t->members, t->net);

    wk_random_state random = wk_random_save();
    random.seed += (uint64_t)t->members.rank; /* each rank drops other units */
    wk_random_restore(random);
    double first = value_of(step);
    if (!(first >= 0 && first <= (double)t->steps)) fail("the checkpoint's step is outside this training");
    return (int64_t)first;
}

static const char *read_settings(int argc, char **argv, settings *s) {
    *s = (settings){.epochs = 1, .batch = 64, .examples = 60000, .seed = 1, .rate = 0.003};
    const flag flags[] = {
        {"epochs", "N", "pass over the data N times (default 1)", parse_count, &s->epochs},
        {"batch", "N", "take N examples in a step, over all ranks (default 64)", parse_count, &s->batch},
        {"rate", "R", "the highest learning rate (default 0.003)", parse_positive, &s->rate},
        {"examples", "N", "train and test on at most N examples", parse_count, &s->examples},
        {"seed", "N", "for the weights, the order and dropout (default 1)", parse_whole, &s->seed},
        {"bf16", NULL, "compute in bf16; the weights stay in f32", parse_switch, &s->bf16},
        {"plot", "FILE", "draw the loss in this SVG file", parse_text, &s->plot},
        {"checkpoint", "FILE", "save to this .safetensors file now and then", parse_text, &s->checkpoint},
        {"resume", NULL, "go on from the checkpoint; give the same options", parse_switch, &s->resume},
        {"stop-after", "N", "stop early, after step N", parse_count, &s->stop_after},
        {0},
    };
    const command_line line = {"fashion",
                               "FOLDER",
                               "Trains a convolutional network on the Fashion-MNIST files in FOLDER.\n"
                               "Under mpirun, the ranks share each batch.",
                               1,
                               "give the folder of the data",
                               flags};
    char **folder = parse_command_line(argc, argv, &line);
    if (s->resume && !s->checkpoint) fail("--resume needs a --checkpoint");
    return *folder;
}

int main(int argc, char **argv) {
    training t = {0};
    const char *folder = read_settings(argc, argv, &t.chosen);
    t.members = join_team();
    wk_device *device = wk_device_default();
    CHECK(device);
    wk_scope scope = wk_scope_begin();
    t.data = read_dataset(folder, "train", t.chosen.examples, device);
    dataset test = read_dataset(folder, "t10k", t.chosen.examples, device);

    int64_t first = start(&t, device);
    if (t.members.rank == 0)
        fprintf(stderr, "training on %" PRId64 " images from step %" PRId64 ", on %d x %s\n",
                wk_size(t.data.labels, 0), first, t.members.size, wk_device_name(device));
    train(&t, first, t.chosen.stop_after && t.chosen.stop_after < t.steps ? t.chosen.stop_after : t.steps);
    if (t.members.rank == 0) printf("test accuracy %.2f%%\n", 100 * accuracy_on(&t, test));

    wk_dict_free(t.progress);
    wk_optim_free(t.optimizer);
    wk_dict_free(t.net);
    wk_scope_end(scope);
    leave_team(t.members);
    return 0;
}
