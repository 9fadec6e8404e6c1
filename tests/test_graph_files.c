/* Saving, loading and drawing graphs. */
#include <ctype.h>

#include "io/safetensors.h"
#include "support/embed.h"
#include "support/files.h"
#include "support/quantized.h"

enum { INPUTS = 2, OUTPUTS = 4 };

/* Repeatable without Wick's random draws or the tests' own, since a kept file holds these numbers. */
static wk_tensor *weights(wk_dims shape, wk_device *on) {
    float numbers[64];
    for (int i = 0; i < 64; i++) numbers[i] = (float)(i * 7 % 11 - 5) / 8;
    return wk_from_data(numbers, shape, WK_F32, on);
}

/* It has each kind of operation that a file can hold. `x` is f32[2, 4], `ids` i32[2] and `memory`
 * f32[3, 4]. */
static void model(wk_tensor *x, wk_tensor *ids, wk_tensor *memory, wk_tensor **outputs) {
    wk_device *on = wk_device_of(x);
    wk_tensor *hidden = wk_gelu(
        wk_linear(wk_add(x, wk_select(memory, 0, ids)), weights(WK_DIMS(4, 4), on), weights(WK_DIMS(4), on)));
    wk_set_select(memory, 0, ids, hidden, WK_UPDATE_ADD);
    wk_indexed best = wk_topk_with_indices(wk_cumsum(wk_tril(hidden, 1), 1), 1, 2);
    outputs[0] = wk_trunc_div(best.indices, wk_add(ids, wk_int(1)));
    wk_tensor *joined =
        wk_cat(WK_TENSORS(best.values, wk_flip(hidden, WK_DIMS(1)), wk_zeros(WK_DIMS(2, 0), WK_F32, on)), 1);
    outputs[1] = wk_softmax(wk_index_assign(wk_dropout(joined, 0.25), wk_num(-INFINITY), ":, ::3"), 1);
    wk_tensor *image = wk_reshape(hidden, WK_DIMS(1, 1, 2, 4));
    image =
        wk_conv(image, weights(WK_DIMS(2, 1, 3, 3), on), wk_none(), (wk_conv_options){.padding = WK_DIMS(1)});
    image = wk_max_pool(wk_interpolate(image, WK_DIMS(4, 8), WK_BILINEAR, false), WK_DIMS(2),
                        (wk_pool_options){0});
    image = wk_interpolate(image, WK_DIMS(3, 4), WK_NEAREST, false);
    image = wk_add(image, wk_random_normal(wk_shape_of(image), 0, 0.5, WK_F32, on));
    outputs[2] = wk_attention(image, image, image, wk_none(), (wk_attention_options){.causal = true});
    outputs[3] = wk_linear(
        hidden, wk_to(quantized(weights(WK_DIMS(3, 4), wk_device_get("cpu")), "q8s:4:f16"), on), wk_none());
}

static wk_graph *captured_model(void) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *x = weights(WK_DIMS(2, 4), capture),
              *ids = wk_from_data((int32_t[]){0, 0}, WK_DIMS(2), WK_I32, capture);
    wk_tensor *memory = wk_zeros(WK_DIMS(3, 4), WK_F32, capture), *outputs[OUTPUTS];
    model(x, ids, memory, outputs);
    return wk_capture_end(capture, WK_TENSORS(x, ids), WK_TENSORS(memory), (wk_tensors){OUTPUTS, outputs});
}

static const char *saved_model(void) {
    wk_graph *graph = captured_model();
    EXPECT_OK(wk_graph_save(temp_path("model.graph"), graph));
    wk_graph_free(graph);
    return temp_path("model.graph");
}

static void expect_the_model(wk_graph *graph, wk_device *device) {
    wk_tensor *x = LIT("[[1, 2, -1, 0.5], [0, 3, 1, -2]]"), *ids = LIT("i32[2, 1]"), *got[OUTPUTS],
              *want[OUTPUTS];
    wk_tensor *replayed = weights(WK_DIMS(3, 4), device), *direct = wk_detach(replayed);
    wk_random_state stream = wk_random_save();
    EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(x, ids), WK_TENSORS(replayed), got, OUTPUTS));
    wk_random_restore(stream);
    model(x, ids, direct, want);
    got[0] = wk_cast(got[0], WK_INT); /* a graph keeps the default int of its capture */
    for (int i = 0; i < OUTPUTS; i++) EXPECT_CLOSE(got[i], want[i], 1e-5);
    EXPECT_CLOSE(replayed, direct, 1e-5);
    wk_graph_run(graph, device, WK_TENSORS(x, LIT("i32[0, 3]")), WK_TENSORS(replayed), got, OUTPUTS);
    EXPECT_STATUS(wk_read(got[1], WK_F32, (float[12]){0}, sizeof(float[12])), WK_ERR_INDEX,
                  "select: index 3 is outside [0, 3)");
    wk_graph_free(graph);
}

TEST(a_saved_graph_runs_as_its_code_does) {
    const char *path = saved_model();
    expect_the_model(wk_graph_load(path), device);
    wk_dict *values = wk_load(path, device);
    EXPECT(wk_dict_count(values) > 0);
    wk_dict_free(values);
}

EMBED_FILE(graph_version_1, "files/graph-v1.safetensors");

TEST(version_1_of_the_graph_format_loads) {
    expect_the_model(wk_graph_load(EMBEDDED_PATH(graph_version_1)), device);
}

TEST(a_loaded_graph_saves_as_it_was) {
    const char *first = saved_model();
    size_t sizes[2];
    wk_graph *graph = wk_graph_load(first);
    EXPECT_OK(wk_graph_save(temp_path("again"), graph));
    wk_graph_free(graph);
    expect_the_model(wk_graph_load(temp_path("again")), device);
    file_bytes(first, &sizes[0]);
    file_bytes(temp_path("again"), &sizes[1]);
    EXPECT_AT_MOST(sizes[1], sizes[0]);
}

/* Gives `t` as an input, as state and as a value, and gets all three back, from a graph and from its file. */
static void expect_ports_carry(wk_tensor *t, wk_device *device) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *input = wk_to(t, capture), *state = wk_to(t, capture), *got[2];
    wk_tensor *old = wk_detach(state);
    wk_set(state, input);
    wk_graph *graph =
        wk_capture_end(capture, WK_TENSORS(input), WK_TENSORS(state), WK_TENSORS(old, wk_to(t, capture)));
    for (int loaded = 0; loaded < 2; loaded++) {
        state = wk_detach(t);
        if (EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(t), WK_TENSORS(state), got, 2))) {
            EXPECT_SAME(got[0], t);
            EXPECT_SAME(got[1], t);
            EXPECT_SAME(state, t);
            EXPECT_TEXT(scheme_text(got[0]).text, scheme_text(t).text);
        }
        EXPECT_OK(wk_graph_save(temp_path("ports"), graph));
        wk_graph_free(graph);
        graph = loaded ? NULL : wk_graph_load(temp_path("ports"));
    }
}

TEST(any_shape_view_and_scheme_can_be_a_port) {
    static const char *const schemes[] = {NULL, "q8s", "q4s:2:f16", "q2s:4", "e2m1:2"};
    const wk_dims shapes[] = {WK_NO_DIMS, WK_DIMS(0), WK_DIMS(3, 0), WK_DIMS(5), WK_DIMS(2, 1, 7)};
    for (size_t i = 0; i < COUNT(schemes) * COUNT(shapes); i++) {
        const char *scheme = schemes[i / COUNT(shapes)];
        wk_dims shape = shapes[i % COUNT(shapes)];
        describe_case("%s as %s", type_text(WK_F32, shape).text, scheme ? scheme : "floats");
        wk_tensor *t = sample(device, WK_F32, shape, -1, 1, i);
        if (scheme) t = quantized(t, shape.count ? scheme : "q4s");
        expect_ports_carry(t, device);
        if (shape.count == 0) continue;
        expect_ports_carry(wk_swap_dims(t, 0, -1), device);
        expect_ports_carry(wk_flip(t, WK_DIMS(0)), device);
        expect_ports_carry(wk_expand(wk_unsqueeze(t, 0), (wk_dims){shape.count + 1, {2, -1, -1, -1}}),
                           device);
    }
}

/* ---- Damage ---- */

static wk_graph *load_description(const char *text) {
    json_t *metadata = json_pack("{ss}", "wick.graph", text);
    wk_dict *values = wk_dict_new();
    wk_dict_put(values, "value_1", literal(wk_device_get("cpu"), "[1, 2]"));
    EXPECT(wk_safetensors_save(temp_path("made.safetensors"), values, metadata));
    json_decref(metadata);
    wk_dict_free(values);
    return wk_graph_load(temp_path("made.safetensors"));
}

/* Loads `whole` with `old` replaced. Single quotes stand for double ones. */
static wk_graph *load_edited(const char *whole, const char *old, const char *new) {
    char text[1024];
    const char *at = strstr(whole, old);
    REQUIRE(at);
    snprintf(text, sizeof text, "%.*s%s%s", (int)(at - whole), whole, new, at + strlen(old));
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    return load_description(text);
}

TEST(a_composite_may_lack_an_argument_but_not_have_an_unknown_one) {
    static const char whole[] =
        "{'version':1,'drawn':0,'checks':[],'state':[],'next_state':[],'state_checks':[],"
        "'inputs':[{'tensor':0}],'outputs':[{'tensor':1,'checks':[]}],'operations':["
        "{'op':'input','dtype':'f32','shape':[1,2,1]},"
        "{'op':'sort','dtype':'f32','shape':[1,2,1],'inputs':[0],'arguments':{'k':2,'values':true}}]}";
    wk_graph *graph = load_edited(whole, "", "");
    wk_tensor *sorted;
    wk_graph_run(graph, device, WK_TENSORS(LIT("[[[2], [1]]]")), WK_NO_TENSORS, &sorted, 1);
    EXPECT_PRINTS(sorted, "[[[1], [2]]]");
    wk_graph_free(graph);
    EXPECT_REFUSED(load_edited(whole, "'k'", "'nan_first':true,'k'"), WK_ERR_FORMAT,
                   "\"sort\"|has no argument \"nan_first\"");
    EXPECT_REFUSED(load_edited(whole, "'arguments'", "'argument'"), WK_ERR_FORMAT, "must be an object");
    EXPECT_REFUSED(load_edited(whole, "'input','dtype':'f32','shape':[1", "'empty','dtype':'f32','shape':[0"),
                   WK_ERR_FORMAT, "its input 0 is empty");
}

TEST(a_damaged_graph_is_refused_with_the_cause) {
    static const char whole[] =
        "{'version':1,'drawn':0,'checks':[],'state':[],'next_state':[],'state_checks':[],"
        "'inputs':[{'tensor':0}],'outputs':[{'tensor':3,'checks':[]}],'operations':["
        "{'op':'input','dtype':'f32','shape':[2]},{'op':'value','dtype':'f32','shape':[2]},"
        "{'op':'view','dtype':'f32','shape':[1],'inputs':[1],'offset':1,'strides':[1]},"
        "{'op':'add','dtype':'f32','shape':[2],'inputs':[0,2],'operands':'f32'}]}";
    static const struct {
        const char *old, *new, *message;
    } cases[] = {
        {"", "", NULL},
        {"'version':1", "'version':2", "a graph of version 2, and this release reads up to 1"},
        {"'version':1,", "", "has no version"},
        {"'add'", "'add\\u001b'", "operation 3, \"add\\x1b\"|no such operation"},
        {"'add'", "'bitwise_or'",
         "operation 3, \"bitwise_or\": its inputs and attributes cannot give f32[2]"},
        {"[0,2]", "[0,3]", "operation 3|no earlier operation"},
        {"[0,2]", "[0]", "operation 3|cannot give"},
        {"'offset':1", "'offset':2", "operation 2, \"view\": it reaches outside f32[2]"},
        {"'strides':[1]", "'strides':[]", "\"strides\" must be a list of 1 integers"},
        {"'value','dtype':'f32'", "'value','dtype':'i8'", "operation 1|its tensor is f32[2], not i8"},
        {"'value','dtype':'f32','shape':[2]", "'value','dtype':'f32','shape':[3]", "not shape [3]"},
        {"'input','dtype':'f32','shape':[2]", "'input','dtype':'f32','shape':[4611686018427387904]",
         "too many elements"},
        {"[{'tensor':0}]", "[]", "operation 0 is neither an input nor state"},
        {"{'tensor':0}", "{'tensor':1}", "\"inputs\", item 0|no \"input\" of its own"},
        {"3,'checks':[]", "3,'checks':[0]", "names a check that there is not"},
        {"'add','dtype':'f32','shape':[2],'inputs':[0,2],'operands':'f32'",
         "'write','dtype':'f32','shape':[1],'inputs':[2,0],'offset':0,'strides':[0]", "cannot give f32[1]"},
        {"'drawn':0,", "'drawn':,", "damaged JSON"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("case %zu", i);
        wk_graph *graph = load_edited(whole, cases[i].old, cases[i].new);
        wk_tensor *sum;
        if (cases[i].message) EXPECT_REFUSED(graph, WK_ERR_FORMAT, cases[i].message);
        else if (EXPECT_OK(wk_graph_run(graph, device, WK_TENSORS(LIT("[10, 20]")), WK_NO_TENSORS, &sum, 1)))
            EXPECT_PRINTS(sum, "[12, 22]");
        wk_graph_free(graph);
    }
    EXPECT_OK(SAVE("plain.safetensors", LIT("[1]")));
    EXPECT_REFUSED(wk_graph_load(temp_path("plain.safetensors")), WK_ERR_FORMAT,
                   "holds tensors but no graph");
    EXPECT_REFUSED(wk_graph_load(temp_path("missing")), WK_ERR_IO, "missing");
}

static void run_on_ones(wk_graph *graph, wk_device *device) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *given[INPUTS + 1], *outputs[OUTPUTS];
    for (int i = 0; i <= INPUTS; i++) {
        wk_tensor_type type = i < INPUTS ? wk_graph_input_type(graph, i) : wk_graph_state_type(graph, 0);
        given[i] = wk_ones(type.shape, type.dtype, device);
    }
    wk_status status =
        wk_graph_run(graph, device, (wk_tensors){INPUTS, given}, WK_TENSORS(given[INPUTS]), outputs, OUTPUTS);
    EXPECT_THAT(status == WK_OK || status == WK_ERR_INDEX, "%s",
                wk_error()); /* a check's limit may have changed */
    wk_error_clear();
    wk_scope_end(scope);
}

SLOW_TEST(a_graph_with_any_digit_changed_is_refused_or_runs) {
    if (!device_is(device, "cpu")) skip_test("a GPU would compile kernels for each variant");
    size_t size;
    char *bytes = file_bytes(saved_model(), &size);
    uint64_t header_size, random = 1;
    memcpy(&header_size, bytes, sizeof header_size);
    int loaded = 0, refused = 0;
    for (char *at = bytes + sizeof header_size; at < bytes + sizeof header_size + header_size; at++) {
        char digit = *at;
        if (!isdigit(digit)) continue;
        *at = (char)('0' + (digit - '0' + 1 + (int)(next_random(&random) % 9)) % 10);
        describe_case("%.60s", at - 30);
        wk_graph *graph = wk_graph_load(temp_file("changed", bytes, size));
        if (graph) run_on_ones(graph, device);
        else EXPECT_REFUSED(graph, WK_ERR_FORMAT, "changed");
        ++*(graph ? &loaded : &refused);
        wk_graph_free(graph);
        *at = digit;
    }
    EXPECT(loaded > 50 && refused > 500);
}

/* ---- Drawing ---- */

TEST(a_drawing_shows_shapes_and_what_fuses) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *x = weights(WK_DIMS(2, 4), capture);
    wk_tensor *y = wk_tanh(wk_mul(wk_matmul(x, wk_transpose(weights(WK_DIMS(3, 4), capture))), wk_num(0.5)));
    wk_graph *graph = wk_capture_end(capture, WK_TENSORS(x), WK_NO_TENSORS, WK_TENSORS(y));
    char text[2048] = "";
    FILE *stream = fmemopen(text, sizeof text, "w"), *full = fopen("/dev/full", "w");
    REQUIRE(stream && full);
    EXPECT_OK(wk_graph_write_dot(graph, stream));
    EXPECT_STATUS(wk_graph_write_dot(graph, full), WK_ERR_IO, "cannot write");
    fclose(stream);
    fclose(full);
    wk_graph_free(graph);
    static const char *const lines[] = {"n2 [label=\"value\\nf32[3, 4]\"", "n2 -> n3 [label=\"f32[4, 3]\"];",
                                        "n4 [label=\"mul 0.5\\nf32[2, 3]\"];", "n5 -> output0;",
                                        "subgraph cluster_0 { label=\"fused\"; style=dashed; n4; n5; }\n}\n"};
    for (size_t i = 0; i < COUNT(lines); i++)
        EXPECT_THAT(strstr(text, lines[i]), "no %s in %s", lines[i], text);
}

TEST(a_drawing_has_a_label_for_an_expanded_scalar) {
    wk_device *capture = wk_capture_begin();
    wk_tensor *sevens = wk_expand(wk_full(WK_NO_DIMS, wk_int(7), WK_F32, capture), WK_DIMS(2));
    wk_graph *graph =
        wk_capture_end(capture, WK_NO_TENSORS, WK_NO_TENSORS, WK_TENSORS(wk_neg(sevens), sevens));
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE(stream);
    EXPECT_OK(wk_graph_write_dot(graph, stream));
    fclose(stream);
    wk_graph_free(graph);
    EXPECT_THAT(strstr(text, "neg 7\\n") && strstr(text, "n0 [label=\"constant 7"), "%s", text);
}
