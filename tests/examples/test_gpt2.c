/* The parts of the GPT-2 example, on the model that tiny_gpt2 writes. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "gpt2/replay.h"
#include "gpt2/tokenizer.h"
#include "support/text_stream.h"

#include <cmocka.h> /* after the headers that it needs */

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const char *folder;

static void merges_apply_by_rank_then_from_the_left_within_words(void **state) {
    (void)state;
    enum { BC = 256, AB, AA, SPACE_AB, END };
    static const struct {
        const char *text;
        size_t count;
        int32_t ids[4];
    } cases[] = {
        {"", 0, {0}},
        {"abc", 2, {'a', BC}},
        {"aaa", 2, {AA, 'a'}},
        {"aaab", 2, {AA, AB}},
        {"ab  ab", 3, {AB, ' ', SPACE_AB}},
        {"é", 2, {0xC3, 0xA9}},
        {"! <|endoftext|>ab", 4, {'!', ' ', END, AB}},
    };
    tokenizer words = tokenizer_load(folder);
    for (size_t i = 0; i < COUNT(cases); i++) {
        token_list tokens = tokenize(&words, cases[i].text, strlen(cases[i].text));
        assert_int_equal(tokens.count, cases[i].count);
        assert_memory_equal(tokens.ids, cases[i].ids, tokens.count * sizeof *tokens.ids);
        free(tokens.ids);
    }
    tokenizer_free(&words);
}

static void the_cache_changes_no_score_and_is_never_copied(void **state) {
    (void)state;
    static const int32_t text[] = {5, 200, 17, 17, 263, 0, 99, 42};
    static const int pieces[] = {3, 1, 1, 2, 1};
    wk_device *device = wk_device_default();
    gpt2 model = gpt2_load(folder, gpt2_read_config(folder), (gpt2_format){.dtype = WK_F32}, device);
    wk_scope scope = wk_scope_begin();
    wk_tensor *tokens = wk_from_data(text, WK_DIMS(1, COUNT(text)), WK_I32, device);
    wk_tensor *uncached = gpt2_logits(&model, gpt2_features(&model, tokens, NULL));
    assert_int_equal(wk_eval(WK_TENSORS(uncached)), WK_OK);

    gpt2_cache cache = gpt2_cache_new(&model, COUNT(text));
    uint64_t copies = wk_device_stats_of(device).copies;
    for (size_t i = 0; i < COUNT(pieces); i++) {
        wk_tensor *cached = gpt2_predict(&model, &cache, text + cache.length, pieces[i]);
        wk_tensor *wanted = wk_index(uncached, "0, %d", (int)cache.length - 1);
        assert_true(wk_item(wk_max_abs(wk_sub(cached, wanted))) < 1e-5);
    }
    assert_int_equal(wk_device_stats_of(device).copies, copies);
    assert_null(gpt2_predict(&model, &cache, text, 1));
    assert_int_equal(cache.length, COUNT(text));

    gpt2_cache_free(&cache);
    wk_scope_end(scope);
    gpt2_free(&model);
}

static void a_replayed_step_gives_the_same_scores_and_copies_no_cache(void **state) {
    (void)state;
    static const int32_t text[] = {5, 200, 17, 17, 263, 0, 99, 42};
    enum { PROMPT = 3 };
    wk_device *device = wk_device_default();
    for (gpt2_quantization bits = GPT2_FLOATS; bits <= GPT2_Q4; bits++) {
        gpt2 model = gpt2_load(folder, gpt2_read_config(folder), (gpt2_format){WK_F32, bits}, device);
        gpt2_cache direct = gpt2_cache_new(&model, COUNT(text)),
                   replayed = gpt2_cache_new(&model, COUNT(text));
        wk_graph *step = gpt2_capture_step(&model, COUNT(text));
        wk_scope scope = wk_scope_begin();
        wk_free(gpt2_predict(&model, &direct, text, PROMPT));
        wk_free(gpt2_predict(&model, &replayed, text, PROMPT));
        uint64_t copies = 0;
        for (size_t i = PROMPT; i < COUNT(text); i++) {
            wk_tensor *scores = gpt2_replay_step(step, &replayed, text[i]);
            assert_true(wk_item(wk_max_abs(wk_sub(scores, gpt2_predict(&model, &direct, &text[i], 1)))) == 0);
            if (i == PROMPT) copies = wk_device_stats_of(device).copies; /* a first run may copy its state */
        }
        assert_int_equal(wk_device_stats_of(device).copies, copies);
        wk_error_clear();
        assert_true(isnan(wk_item(wk_max(gpt2_replay_step(step, &replayed, 0)))));
        assert_int_equal(wk_error_status(), WK_ERR_INDEX);

        wk_scope_end(scope);
        wk_graph_free(step);
        gpt2_cache_free(&direct);
        gpt2_cache_free(&replayed);
        gpt2_free(&model);
    }
}

static void a_stream_writes_whole_characters_only(void **state) {
    (void)state;
    static const struct {
        const char *bytes, *at_once, *at_the_end;
        bool hide_controls;
    } cases[] = {
        {"aé€🕯", "aé€🕯", "\n", false}, {"a\xF0\x9F\x95", "a", "�\n", false},
        {"\xE2\x82z", "�z", "\n", false},          {"\x80\xFF\xC0\x80", "����", "\n", false},
        {"\xED\xA0\x80", "���", "\n", false},      {"\xF4\x90\xE0\x9F", "����", "\n", false},
        {"\033[2J\r", "\033[2J\r", "\n", false},   {"\033[2J\r\xC2\x9B\t\n", "�[2J��\t\n", "\n", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char written[64] = "";
        text_stream stream = {.file = fmemopen(written, sizeof written, "w"),
                              .hide_controls = cases[i].hide_controls};
        for (const char *byte = cases[i].bytes; *byte; byte++) text_stream_write(&stream, byte, 1);
        assert_string_equal(written, cases[i].at_once);
        text_stream_end_line(&stream);
        assert_string_equal(written + strlen(cases[i].at_once), cases[i].at_the_end);
        fclose(stream.file);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    folder = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges_apply_by_rank_then_from_the_left_within_words),
        cmocka_unit_test(the_cache_changes_no_score_and_is_never_copied),
        cmocka_unit_test(a_replayed_step_gives_the_same_scores_and_copies_no_cache),
        cmocka_unit_test(a_stream_writes_whole_characters_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
