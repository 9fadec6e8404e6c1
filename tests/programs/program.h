/* Random programs: lists of steps, each one public operation on the values of earlier steps.
 *
 * operations.c is the table that drives all of it, builder.c draws a program from a seed, run.c runs one,
 * and the two judge_ files say what must hold. A new operation is one more row of the table. */
#pragma once

#include "support/test.h"

enum { MOST_STEPS = 96, MOST_INPUTS = 4, MOST_RANGES = 4 };

typedef struct builder builder;
typedef struct step step;

/* The dtypes that an operation takes, as sets of 1 << wk_kind. */
typedef enum {
    BOOLS = 1 << WK_KIND_BOOL,
    INTS = 1 << WK_KIND_INT,
    FLOATS = 1 << WK_KIND_FLOAT,
    BITS = BOOLS | INTS,
    NUMBERS = INTS | FLOATS,
    ANY = BITS | FLOATS
} kinds;

/* How far a float result may be from the reference device's, given the same inputs. */
typedef enum {
    EXACT,     /* the same bits */
    EQUAL,     /* but a zero may have either sign */
    MATH,      /* a few units in the last place */
    TREE_SUM,  /* a fixed number of roundings of the sum of magnitudes */
    LONG_SUM,  /* one such rounding for each term */
    PRODUCT,   /* one rounding for each factor, unless some order of the factors overflows */
    COMPOSITE, /* loosely, where the inputs are moderate */
    STAGED,    /* a composite that also rounds to the dtype on the way */
} accuracy;

typedef struct {
    double low, high;
} interval;

typedef struct {
    const char *name;
    kinds takes;
    accuracy accuracy;

    /* Given the step's first input, draws the other inputs and the arguments. */
    void (*draw)(builder *from, step *s);
    int least_rank; /* of the first input */
    bool needs_elements;

    /* One of these five runs it. */
    wk_tensor *(*unary)(wk_tensor *);
    wk_tensor *(*binary)(wk_tensor *, wk_tensor *);
    wk_tensor *(*along)(wk_tensor *, int);
    wk_tensor *(*over)(wk_tensor *, wk_dims);
    wk_tensor *(*apply)(const step *s, wk_tensor **in);
    bool writes; /* at indices, with this update: */
    wk_update update;
    bool sets; /* changes its first input's handle, and gives that */

    bool rough;         /* finite differences cannot judge it, because it rounds */
    interval smooth[2]; /* where the first two inputs must lie for them to; left out: anywhere */
} operation;

struct step {
    const operation *op;
    int input_count, inputs[MOST_INPUTS]; /* places of earlier steps */

    /* Arguments. Each operation uses the few that it needs. */
    int dim;
    int64_t n, m;
    wk_dims dims;
    int range_count;
    wk_range ranges[MOST_RANGES];
    interval span;
    uint64_t seed;
    host_array data; /* an input's elements */

    int64_t terms;  /* in one sum or product, at most */
    wk_dtype dtype; /* of the result */
    wk_dims shape;
};

typedef enum {
    SMALL,  /* every dtype, rank and special value */
    LARGE,  /* sizes on both sides of those at which kernels change tiles or start threads */
    SMOOTH, /* small, in f64, and differentiable almost everywhere */
} flavor;

typedef struct {
    uint64_t seed;
    int count;
    step steps[MOST_STEPS];
} program;

/* ---- operations.c ---- */

extern const operation operations[], input_operation, literal_operation;
extern const int operation_count;
const operation *operation_named(const char *name);

/* ---- builder.c ---- */

/* The seed picks one operation that the program is sure to hold, so operation_count seeds in a row cover
 * them all. Fails the test, and gives false, if Wick refuses a step that it should take. */
bool draw_program(program *p, uint64_t seed, flavor kind, wk_device *device);
void free_program(program *p);
void print_program(const program *p);

/* ---- run.c ---- */

/* `values` are those of the earlier steps. */
wk_tensor *run_step(const step *s, wk_tensor *const *values, wk_device *device);

/* A way to run a program. It fills in some of `results`, one for each step, and leaves the rest zero. */
typedef void way_to_run(const program *p, wk_device *device, host_array *results);
way_to_run run_unfused; /* fills in all but the literals */
way_to_run run_fused, run_fused_on_one_thread, run_short_of_memory;

/* ---- replay.c ---- */

way_to_run run_captured, run_from_a_file;

/* ---- judge_values.c and judge_gradients.c: each fails the test where it finds a fault ---- */

void judge_against_reference(const program *p, const host_array *results);
void judge_same_bits(const program *p, const char *way, const host_array *results, const host_array *unfused);

/* Of the first or second order. False if finite differences have no verdict, as at a jump. */
bool judge_derivative(const program *p, wk_device *device, int order);
