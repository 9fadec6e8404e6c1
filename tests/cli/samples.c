/* Writes the files that the tests of the wick command use, in the current folder. */
#include <math.h>
#include <stdlib.h>
#include <wick.h>

#define TENSOR(type, dtype, ...)                                                                             \
    wk_from_data((type[]){__VA_ARGS__}, WK_DIMS(WK_COUNT(type, __VA_ARGS__)), dtype, wk_device_get("cpu"))
#define FLOATS(...) TENSOR(float, WK_F32, __VA_ARGS__)

typedef struct {
    const char *name;
    wk_tensor *t;
} named;

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "%s\n", wk_error());
    exit(EXIT_FAILURE);
}

static void save(const char *path, wk_metadata metadata, const named *tensors) {
    wk_dict *dict = wk_dict_new();
    for (; tensors->name; tensors++) check(wk_dict_put(dict, tensors->name, tensors->t));
    check(wk_save_with(path, dict, (wk_save_options){.metadata = metadata}) == WK_OK);
    wk_dict_free(dict);
}
#define SAVE(path, ...) save(path, (wk_metadata){0}, (named[]){__VA_ARGS__, {0}})

static void save_tensors(void) {
    wk_tensor *weight = wk_reshape(FLOATS(1, 2, 3, 4, 5, 7), WK_DIMS(2, 3)),
              *ids = TENSOR(int64_t, WK_I64, -1, INT64_MAX);
    wk_tensor *odd = FLOATS(NAN, -INFINITY, 1e5F, NAN);
    save("model.safetensors", (wk_metadata){1, &(wk_note){"format", "pt"}},
         (named[]){{"weight", weight}, {"ids", ids}, {"odd", odd}, {0}});
    SAVE("other.npz", {"weight", wk_index_assign(weight, wk_num(4.5), "1, 0")},
         {"ids", TENSOR(int64_t, WK_I64, -1, INT64_MAX - 1)}, {"extra", ids});
    SAVE("reshaped.npz", {"weight", wk_transpose(weight)}, {"ids", ids},
         {"odd", FLOATS(NAN, INFINITY, 1e5F, 0)});
    SAVE("weight.npy", {"", weight});
    save("hostile.safetensors", (wk_metadata){1, &(wk_note){"\033[2J", "\a\n"}},
         (named[]){{"\033]0;x\a\"\xc2\x9b\xe2\x80\xae\n\xc3\xa9%s", wk_index(weight, ":0")}, {0}});
    SAVE("large.npy", {"", wk_zeros(WK_DIMS(1 << 21), WK_F64, wk_device_get("cpu"))});
}

/* total += x * [10, 100], and the output is total[index]. */
static void save_graph(void) {
    wk_tensor *x = FLOATS(1, 2), *index = TENSOR(int32_t, WK_I32, 1), *start = FLOATS(3, 4);
    wk_device *capture = wk_capture_begin();
    wk_tensor *inputs[] = {wk_to(x, capture), wk_to(index, capture)}, *total = wk_to(start, capture);
    check(wk_set(total, wk_add(total, wk_mul(inputs[0], wk_to(FLOATS(10, 100), capture)))) == WK_OK);
    wk_graph *graph = wk_capture_end(capture, (wk_tensors){2, inputs}, WK_TENSORS(total),
                                     WK_TENSORS(wk_select(total, 0, inputs[1])));
    check(wk_graph_save("step.graph", graph) == WK_OK);
    wk_graph_free(graph);
    SAVE("named.npz", {"state_0", start}, {"unused", x}, {"input_1", index}, {"input_0", x});
    SAVE("ordered.npz", {"x", x}, {"index", index}, {"total", start});
    SAVE("misplaced.npz", {"state_0", start}, {"index", index}, {"input_0", x});
    SAVE("outside.npz", {"x", x}, {"index", TENSOR(int32_t, WK_I32, 2)}, {"total", start});
    SAVE("want.npz", {"output_0", FLOATS(204)}, {"state_0", FLOATS(13, 204)});
}

int main(void) {
    wk_scope scope = wk_scope_begin();
    save_tensors();
    save_graph();
    wk_scope_end(scope);
}
