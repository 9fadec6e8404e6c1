/* Wick's JSON parser, with Jansson's as its judge. */
#include "base/text.h"
#include "io/json_parse.h"
#include "support/test.h"
#include "trust/settings.h"

static void expect_as_jansson(const char *text, size_t length) {
    wk_json_damage damage = {0};
    json_t *got = wk_json_from_text(text, length, &damage);
    json_t *want = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL);
    EXPECT_THAT(got ? json_equal(got, want) : !want && damage.what, "%.*s: %s", (int)length, text,
                got ? "is read otherwise" : damage.what);
    json_decref(got);
    json_decref(want);
}

TEST(json_is_read_as_jansson_reads_it_whatever_the_damage) {
    static const char sound[] =
        "{\"a\": [0, -12, 1.5e-3, -0.0, 2E+2, 9223372036854775807, 1e308, true, false, null],\n"
        "\t\"b\": {\"\": [], \"\\u00e9\\u20AC\\ud83d\\ude00\\u0001\": {}}, "
        "\"c\": \"\xC3\xA9\xF0\x9F\x98\x80 \\\"\\\\\\/\\b\\f\\n\\r\\t\"} ";
    static const char others[] = "\"\\[]{},:.-+eEu0189ad \n\x01\x80\xED";
    for (size_t length = 0; length < sizeof sound; length++) expect_as_jansson(sound, length);
    uint64_t random = test_seed();
    for (int64_t turn = test_length(3000); turn > 0; turn--) {
        char text[sizeof sound - 1];
        memcpy(text, sound, sizeof text);
        for (int64_t changes = turn % 3; changes >= 0; changes--)
            text[next_random(&random) % sizeof text] = others[next_random(&random) % strlen(others)];
        expect_as_jansson(text, sizeof text);
    }
}

TEST(text_is_utf8_just_where_jansson_takes_it) {
    static const unsigned char edges[] = {0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0};
    enum { EDGES = sizeof edges };
    for (int lead = 0; lead <= UINT8_MAX; lead++) {
        for (int i = 0; i < EDGES * EDGES * EDGES; i++) {
            unsigned char text[] = {lead, edges[i / EDGES / EDGES], edges[i / EDGES % EDGES],
                                    edges[i % EDGES], 0};
            json_t *taken = json_string((const char *)text);
            EXPECT_THAT(wk_is_utf8((const char *)text) == (taken != NULL), "%02x %02x %02x %02x", text[0],
                        text[1], text[2], text[3]);
            json_decref(taken);
        }
    }
}

TEST(damaged_json_is_refused_with_its_cause_and_place) {
    static const struct {
        const char *text;
        size_t length;
        const char *what;
        int line, column;
    } cases[] = {
        {BYTES("{\"a\": 1,\n \"\\u0061\": 2}"), "an object has a duplicate key", 2, 10},
        {BYTES("[\"a\0\"]"), "a string has a control character", 1, 4},
        {BYTES("[\"\\u0000\"]"), "a \\u escape is invalid or zero", 1, 9},
        {BYTES("[\"\\ud800\\u0041\"]"), "a \\u escape is invalid or zero", 1, 15},
        {BYTES("[\"\\udc00\"]"), "a string is not UTF-8", 1, 9},
        {BYTES("[9223372036854775808]"), "an integer is too large", 1, 21},
        {BYTES("[1e309]"), "a number is too large", 1, 7},
        {BYTES("1\0"), "more follows its end", 1, 2},
        {BYTES("[\"\\"), "it ends too soon", 1, 4},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        describe_case("%s", cases[i].text);
        wk_json_damage damage = {0};
        REQUIRE(!wk_json_from_text(cases[i].text, cases[i].length, &damage) && damage.what);
        EXPECT_TEXT(damage.what, cases[i].what);
        EXPECT_EQUAL(damage.line, cases[i].line);
        EXPECT_EQUAL(damage.column, cases[i].column);
    }
}

TEST(json_nests_64_levels_deep_and_no_more) {
    enum { DEEPEST = 64 };
    char text[2 * (DEEPEST + 1)];
    memset(text, '[', DEEPEST + 1);
    memset(text + DEEPEST + 1, ']', DEEPEST + 1);
    expect_as_jansson(text + 1, sizeof text - 2);
    wk_json_damage damage = {0};
    REQUIRE(!wk_json_from_text(text, sizeof text, &damage) && damage.what);
    EXPECT_TEXT(damage.what, "values are nested too deeply");
}
