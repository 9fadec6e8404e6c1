/* Runs Wick's side of the workloads for run.py, on the default device. workers.py lists the requests. */
#include <jansson.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "support/support.h"
#include "workload.h"

typedef struct {
    const workload *workload;
    job job;
    wk_dict *inputs;
} contestant;

static const char *text_in(json_t *request, const char *key) {
    const char *text = json_string_value(json_object_get(request, key));
    return text ? text : "";
}

enum { MOST_WORKLOADS = 512 };
static const workload *workloads[MOST_WORKLOADS];
static size_t workload_count;

static const workload *workload_named(const char *name) {
    for (size_t i = 0; i < workload_count; i++)
        if (strcmp(workloads[i]->name, name) == 0) return workloads[i];
    return NULL;
}

void add_workloads(const workload *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (workload_named(rows[i].name)) fail("two workloads are named \"%s\"", rows[i].name);
        if (workload_count == MOST_WORKLOADS) fail("there are more than %d workloads", MOST_WORKLOADS);
        workloads[workload_count++] = &rows[i];
    }
}

static wk_dtype dtype_named(const char *name) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++)
        if (strcmp(wk_dtype_name(dtype), name) == 0) return dtype;
    fail("no dtype is named \"%s\"", name);
}

static json_t *describe(void) {
    CHECK(wk_device_default());
    return json_sprintf("Wick %s on %s", wk_version(), wk_device_description(wk_device_default()));
}

static json_t *trim(void) {
    wk_device_trim(wk_device_default());
    malloc_trim(0);
    wk_device_reset_peak(wk_device_default());
    return json_object();
}

static json_t *count_memory(void) {
    wk_device_stats stats = wk_device_stats_of(wk_device_default());
    return json_pack("{sI sI}", "in_use", (json_int_t)stats.in_use, "peak", (json_int_t)stats.peak);
}

static void unload(contestant *c) {
    if (c->workload && c->workload->release) c->workload->release(&c->job);
    wk_dict_free(c->inputs);
    *c = (contestant){0};
}

static json_t *load(contestant *c, json_t *request) {
    unload(c);
    job *j = &c->job;
    CHECK(j->device = wk_device_default());
    c->workload = workload_named(text_in(request, "function"));
    if (!c->workload) fail("no workload is named \"%s\"", text_in(request, "function"));
    j->dtype = dtype_named(text_in(request, "dtype"));
    j->model_folder = text_in(request, "model_folder");

    json_t *settings = json_object_get(request, "settings");
    CHECK(c->inputs = wk_load(text_in(request, "inputs"), j->device));
    if (wk_dict_count(c->inputs) >= MOST_INPUTS || json_array_size(settings) > MOST_SETTINGS)
        fail("%s has too many inputs or settings", c->workload->name);
    for (int i = 0; i < wk_dict_count(c->inputs); i++) j->in[i] = wk_dict_getf(c->inputs, "%d", i);
    for (size_t i = 0; i < json_array_size(settings); i++)
        j->setting[i] = json_integer_value(json_array_get(settings, i));

    wk_scope scope = wk_scope_begin();
    if (c->workload->prepare) c->workload->prepare(j);
    wk_scope_end(scope);
    j->model_folder = NULL; /* it goes with the request */
    return json_object();
}

static wk_tensor *run_once(contestant *c) {
    wk_tensor *result = c->workload->run(&c->job);
    CHECK(wk_eval(WK_TENSORS(result)) == WK_OK);
    return result;
}

static json_t *time_calls(contestant *c, json_int_t calls) {
    double started = seconds_now();
    for (json_int_t i = 0; i < calls; i++) {
        wk_scope scope = wk_scope_begin();
        run_once(c);
        wk_scope_end(scope);
    }
    CHECK(wk_sync(c->job.device) == WK_OK);
    return json_pack("{sf}", "seconds", seconds_now() - started);
}

static json_t *write_result(contestant *c, const char *path) {
    wk_scope scope = wk_scope_begin();
    wk_device_reset_peak(c->job.device);
    wk_device_stats before = wk_device_stats_of(c->job.device);
    wk_tensor *result = run_once(c);
    wk_device_stats after = wk_device_stats_of(c->job.device);

    const void *data = wk_data(result);
    CHECK(data);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, wk_nbytes(result), 1, file) != 1 || fclose(file) != 0)
        fail("cannot write %s", path);

    json_t *shape = json_array();
    for (int dim = 0; dim < wk_rank(result); dim++)
        json_array_append_new(shape, json_integer(wk_size(result, dim)));
    json_t *reply = json_pack("{ss so sI sI}", "dtype", wk_dtype_name(wk_dtype_of(result)), "shape", shape,
                              "kernels", (json_int_t)(after.kernels - before.kernels), "peak",
                              (json_int_t)(after.peak - before.in_use));
    wk_scope_end(scope);
    return reply;
}

static json_t *answer(contestant *c, json_t *request) {
    const char *action = text_in(request, "action");
    if (strcmp(action, "describe") == 0) return describe();
    if (strcmp(action, "load") == 0) return load(c, request);
    if (strcmp(action, "unload") == 0) {
        unload(c);
        return trim();
    }
    if (strcmp(action, "trim") == 0) return trim();
    if (strcmp(action, "memory") == 0) return count_memory();
    if (!c->workload) fail("no workload is loaded");
    if (strcmp(action, "time") == 0)
        return time_calls(c, json_integer_value(json_object_get(request, "calls")));
    if (strcmp(action, "result") == 0) return write_result(c, text_in(request, "path"));
    fail("no action is named \"%s\"", action);
}

/* The whole life of a program that computes one small result. */
static int print_first_result(void) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *ones = wk_ones(WK_DIMS(4), WK_F32, wk_device_default());
    printf("%.1f\n", value_of(wk_sum(wk_add(ones, ones))));
    wk_scope_end(scope);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--first-result") == 0) return print_first_result();
    if (argc != 1) fail("this program is for bench/run.py to start; try `make bench`");
    contestant c = {0};
    for (json_t *request; (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        json_t *reply = answer(&c, request);
        json_dumpf(reply, stdout, JSON_ENCODE_ANY);
        putchar('\n');
        fflush(stdout);
        json_decref(reply);
        json_decref(request);
    }
    unload(&c);
    return 0;
}
