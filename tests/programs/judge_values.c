/* Each step is judged alone, from the inputs that the device itself computed. So errors do not add up, and a
 * last-bit difference cannot flip a later comparison, sort or floor. */
#include <float.h>
#include <inttypes.h>

#include "programs/program.h"

/* Roundings allowed: in a math function, along any path of a summation tree, and in a composite. */
enum { MATH_ROUNDINGS = 5, TREE_ROUNDINGS = 48, COMPOSITE_ROUNDINGS = 64 };
/* Beyond this, the inputs of a composite are too ill-conditioned to judge. */
static const double moderate = 32;

/* One step under judgment. The bounds are f64 results of the same step, on changed inputs. */
typedef struct {
    const step *step;
    host_array got, want, upper_bound, lower_bound;
    double largest_input;
} trial;

static double magnitude(double x) { return fabs(x); }
static double at_least_one(double x) { return fabs(x) < 1 ? 1 : fabs(x); }
static double at_most_one(double x) { return x == 0 || fabs(x) > 1 ? 1 : fabs(x); }

static wk_tensor *changed(host_array array, double (*change)(double), wk_device *device) {
    host_array wide = host_zeros(WK_F64, array.shape);
    for (int64_t i = 0; i < array.count; i++) host_set_number(wide, i, change(host_number(array, i)));
    wk_tensor *t = host_upload(wide, device);
    host_free(wide);
    return t;
}

/* `change`, if any, applies to each element of each input but the indices. */
static host_array run_on_reference(const program *p, const step *s, const host_array *results,
                                   double (*change)(double)) {
    wk_device *reference = wk_device_get("reference");
    wk_scope scope = wk_scope_begin();
    wk_tensor *values[MOST_STEPS];
    for (int i = 0; i < s->input_count; i++) {
        int place = s->inputs[i];
        const step *input = &p->steps[place];
        bool is_indices = s->op->writes && i == 1;
        if (input->op != &literal_operation)
            values[place] = change && !is_indices ? changed(results[place], change, reference)
                                                  : host_upload(results[place], reference);
        else if (change) values[place] = wk_num(change(wk_item(run_step(input, NULL, reference))));
        else values[place] = run_step(input, NULL, reference);
    }
    host_array result = host_read(run_step(s, values, reference));
    wk_scope_end(scope);
    return result;
}

static double largest_of(wk_dtype dtype) {
    return dtype == WK_F64 ? DBL_MAX : dtype == WK_F16 ? 65504 : FLT_MAX;
}

/* How far element `i` may be from the reference's; infinite where no verdict is possible. */
static double tolerance_at(const trial *t, int64_t i) {
    wk_dtype dtype = t->want.dtype, computed_in = dtype == WK_F64 ? WK_F64 : WK_F32;
    double want = fabs(host_number(t->want, i)), epsilon = epsilon_of(computed_in);
    if (!isfinite(want)) want = largest_of(dtype);
    double rounding = epsilon_of(dtype) * want + tiniest_of(dtype), terms = (double)t->step->terms;
    double upper = t->upper_bound.data ? host_number(t->upper_bound, i) : 0;
    if (upper > largest_of(computed_in) / 2) return INFINITY;
    switch (t->step->op->accuracy) {
    case MATH: return dtype == computed_in ? MATH_ROUNDINGS * rounding : rounding;
    case TREE_SUM: return rounding + TREE_ROUNDINGS * epsilon * upper;
    case LONG_SUM: return rounding + (terms + 2) * (epsilon * upper + tiniest_of(computed_in));
    case PRODUCT:
        if (host_number(t->lower_bound, i) < tiniest_of(computed_in) / epsilon) return INFINITY;
        return rounding + terms * epsilon * want;
    case STAGED: epsilon = fmax(epsilon, epsilon_of(dtype) / COMPOSITE_ROUNDINGS); /* fall through */
    case COMPOSITE:
        if (!(t->largest_input <= moderate)) return INFINITY;
        return 2 * rounding + COMPOSITE_ROUNDINGS * epsilon * (1 + want) * pow(1 + t->largest_input, 2);
    default: return 0;
    }
}

static bool is_close_enough(const trial *t, int64_t i) {
    double got = host_number(t->got, i), want = host_number(t->want, i);
    if (got == want || (isnan(got) && isnan(want))) return true;
    double tolerance = tolerance_at(t, i), largest = largest_of(t->want.dtype);
    if (isinf(tolerance)) return true;
    if (tolerance == 0 || isnan(got) || isnan(want)) return false;
    /* One rounding may decide between the largest number and infinity. */
    return fabs(fmin(fmax(got, -largest), largest) - fmin(fmax(want, -largest), largest)) <= tolerance;
}

static double largest_input(const step *s, const host_array *results) {
    double largest = 0;
    for (int i = 0; i < s->input_count; i++) {
        host_array input = results[s->inputs[i]];
        bool is_indices = i > 0 && !is_float(input.dtype);
        for (int64_t j = 0; j < input.count && !is_indices; j++)
            largest = fmax(largest, fabs(host_number(input, j)));
    }
    return largest;
}

static int64_t first_fault(const program *p, trial *t, const host_array *results) {
    int64_t at = first_difference(t->got, t->want, 0, 0);
    accuracy kind = t->step->op->accuracy;
    if (at < 0 || kind == EXACT || !is_float(t->want.dtype)) return at;
    if (kind == TREE_SUM || kind == LONG_SUM)
        t->upper_bound = run_on_reference(p, t->step, results, magnitude);
    if (kind == PRODUCT) {
        t->upper_bound = run_on_reference(p, t->step, results, at_least_one);
        t->lower_bound = run_on_reference(p, t->step, results, at_most_one);
    }
    if (kind == COMPOSITE || kind == STAGED) t->largest_input = largest_input(t->step, results);
    while (at < t->want.count && is_close_enough(t, at)) at++;
    host_free(t->upper_bound);
    host_free(t->lower_bound);
    return at < t->want.count ? at : -1;
}

static bool same_type(int place, host_array got, host_array want) {
    return EXPECT_THAT(got.dtype == want.dtype && same_dims(got.shape, want.shape), "v%d is %s, not %s %s",
                       place, type_text(got.dtype, got.shape).text, type_text(want.dtype, want.shape).text,
                       wk_error());
}

static bool no_fault_at(int64_t at, int place, host_array got, host_array want, const char *judge) {
    return EXPECT_THAT(at < 0, "element %" PRId64 " of v%d is %s, but %s %s", at, place,
                       element_text(got, at).text, element_text(want, at).text, judge);
}

/* Of the type that it is computed in. */
static bool has_subnormals(host_array array) {
    for (int64_t i = 0; i < array.count; i++) {
        double size = fabs(host_number(array, i));
        if (size > 0 && size < (array.dtype == WK_F64 ? DBL_MIN : FLT_MIN)) return true;
    }
    return false;
}

static bool meets_subnormals(const trial *t, const host_array *results) {
    bool meets = has_subnormals(t->want);
    for (int i = 0; i < t->step->input_count; i++) meets |= has_subnormals(results[t->step->inputs[i]]);
    return meets;
}

void judge_against_reference(const program *p, const host_array *results) {
    for (int i = 0; i < p->count; i++) {
        const step *s = &p->steps[i];
        if (s->op == &literal_operation) continue;
        trial t = {s, results[i], .want = run_on_reference(p, s, results, NULL)};
        if (same_type(i, t.got, t.want) &&
            (keeps_subnormals(wk_device_default()) || !meets_subnormals(&t, results)))
            no_fault_at(first_fault(p, &t, results), i, t.got, t.want, "on the reference device");
        host_free(t.want);
    }
}

void judge_same_bits(const program *p, const char *way, const host_array *results,
                     const host_array *unfused) {
    for (int i = 0; i < p->count; i++) {
        if (!results[i].data) continue;
        if (!same_type(i, unfused[i], results[i])) return;
        if (!no_fault_at(first_difference(unfused[i], results[i], 0, 0), i, unfused[i], results[i], way))
            return;
    }
}
