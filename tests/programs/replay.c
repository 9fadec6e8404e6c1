/* Runs a program as a graph. Its inputs become, at random, the graph's inputs, values or state. */
#include "programs/program.h"

typedef struct {
    int count, places[MOST_STEPS];
    wk_tensor *at[MOST_STEPS];
} step_list;

typedef struct {
    wk_tensor *real[MOST_STEPS], *captured[MOST_STEPS];
    bool is_given[MOST_STEPS];
    step_list inputs, state, outputs;
    int next_state[MOST_STEPS]; /* for each state, the step whose value it is set to */
} replay;

static void add(step_list *list, int place, wk_tensor *t) {
    list->places[list->count] = place;
    list->at[list->count++] = t;
}

static wk_tensors listed(const step_list *list) { return (wk_tensors){list->count, list->at}; }

/* A step that reads its input cannot be captured, and one that draws would not get its own seed: both enter
 * too. */
static void run_directly(replay *job, const program *p, wk_device *device) {
    for (int i = 0; i < p->count; i++) {
        const step *s = &p->steps[i];
        wk_seed(0);
        job->real[i] = run_step(s, job->real, device);
        job->is_given[i] = s->op == &input_operation || wk_random_save().position > 0 ||
                           s->op->binary == wk_mask_select || s->op->unary == wk_argwhere;
    }
}

static void set_state(replay *job, const program *p, uint64_t *random) {
    for (int i = 0; i < job->state.count; i++) {
        const step *own = &p->steps[job->state.places[i]];
        int next = (int)(next_random(random) % (uint64_t)p->count);
        while (p->steps[next].op == &literal_operation || p->steps[next].dtype != own->dtype ||
               !same_dims(p->steps[next].shape, own->shape))
            next = (next + p->count - 1) % p->count;
        job->next_state[i] = next;
        EXPECT_OK(wk_set(job->state.at[i], job->captured[next]));
    }
}

static wk_graph *capture_program(replay *job, const program *p, uint64_t random) {
    wk_device *capture = wk_capture_begin();
    for (int i = 0; i < p->count; i++) {
        uint64_t role = job->is_given[i] ? next_random(&random) % 4 : 0;
        wk_tensor *entering = role ? wk_zeros_like(job->real[i]) : job->real[i];
        job->captured[i] =
            job->is_given[i] ? wk_to(entering, capture) : run_step(&p->steps[i], job->captured, capture);
        if (role) add(role == 1 ? &job->inputs : &job->state, i, wk_detach(job->captured[i]));
        if (p->steps[i].op != &literal_operation && (next_random(&random) % 3 == 0 || i == p->count - 1))
            add(&job->outputs, i, job->captured[i]);
    }
    set_state(job, p, &random);
    return wk_capture_end(capture, listed(&job->inputs), listed(&job->state), listed(&job->outputs));
}

static void keep_result(host_array *results, int place, wk_tensor *t) {
    host_array got = host_read(t);
    if (EXPECT_THAT(got.data, "v%d: %s", place, wk_error()) && results[place].data)
        EXPECT_THAT(first_difference(got, results[place], 0, 0) < 0, "v%d differs between two runs", place);
    host_free(results[place]);
    results[place] = got;
}

/* The state has memory of its own, so a second run writes it in place. */
static void run_graph(replay *job, wk_graph *graph, wk_device *device, host_array *results) {
    for (int i = 0; i < job->inputs.count; i++) job->inputs.at[i] = job->real[job->inputs.places[i]];
    for (int i = 0; i < job->state.count; i++) {
        host_array elements = host_read(job->real[job->state.places[i]]);
        job->state.at[i] = host_upload(elements, device);
        host_free(elements);
    }
    if (!EXPECT_OK(wk_graph_run(graph, device, listed(&job->inputs), listed(&job->state), job->outputs.at,
                                job->outputs.count)))
        return;
    for (int i = 0; i < job->outputs.count; i++)
        keep_result(results, job->outputs.places[i], job->outputs.at[i]);
    for (int i = 0; i < job->state.count; i++) keep_result(results, job->next_state[i], job->state.at[i]);
}

static void run_as_graph(const program *p, wk_device *device, host_array *results, const char *path) {
    wk_scope scope = wk_scope_begin();
    replay job = {0};
    run_directly(&job, p, device);
    wk_graph *graph = capture_program(&job, p, path ? ~p->seed : p->seed);
    if (path && EXPECT_OK(wk_graph_save(path, graph))) {
        wk_graph_free(graph);
        graph = wk_graph_load(path);
    }
    for (int run = 0; run < 2; run++) run_graph(&job, graph, device, results);
    wk_graph_free(graph);
    wk_scope_end(scope);
}

void run_captured(const program *p, wk_device *device, host_array *results) {
    run_as_graph(p, device, results, NULL);
}

/* A save waits for the disk, so only one program in a few takes this way. */
void run_from_a_file(const program *p, wk_device *device, host_array *results) {
    if (p->seed % 5 == 0 || getenv("WK_TEST_COUNT"))
        run_as_graph(p, device, results, temp_path("program.safetensors"));
}
