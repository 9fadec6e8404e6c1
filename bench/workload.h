/* Wick's side of a workload. Its area's Python file holds its inputs, the peers' side, and its targets. */
#pragma once

#include <wick.h>

enum { MOST_INPUTS = 256, MOST_SETTINGS = 8 };

typedef struct {
    wk_tensor *in[MOST_INPUTS]; /* NULL after the last */
    int64_t setting[MOST_SETTINGS];
    const char *model_folder;
    wk_dtype dtype; /* of the floats */
    wk_device *device;
    void *state; /* what `prepare` made */
} job;

typedef struct {
    const char *name;
    wk_tensor *(*run)(job *j); /* timed, with the computing of its result, inside a scope of its own */
    void (*prepare)(job *j);   /* these two may be NULL */
    void (*release)(job *j);
} workload;

void add_workloads(const workload *rows, size_t count);

/* Makes these rows known to the worker, before main. Once in a file. */
#define WORKLOADS(...)                                                                                       \
    __attribute__((constructor)) static void add_this_area(void) {                                           \
        static const workload rows[] = {__VA_ARGS__};                                                        \
        add_workloads(rows, sizeof rows / sizeof *rows);                                                     \
    }

/* The row of a function that needs nothing prepared. */
#define STATELESS(function)                                                                                  \
    { .name = #function, .run = function }
