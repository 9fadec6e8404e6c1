#include "support/quantized.h"

enum { ROOM = 1 << 14 };

static const char *formatted(wk_tensor *t) {
    char *text = scratch(ROOM);
    int length = wk_format(t, text, ROOM);
    EXPECT_EQUAL(length, strlen(text));
    return text;
}

#define EXPECT_HOLDS(text, part) EXPECT_THAT(strstr(text, part), "no \"%s\" in:\n%s", part, text)

TEST(a_printed_tensor_shows_its_type_device_and_elements) {
    static const struct {
        const char *tensor, *type, *elements;
    } cases[] = {
        {"[1.5, 2.5]", "f32[2]", "[1.5, 2.5]"},
        {"i32[[1, 2], [3, 4]]", "i32[2, 2]", "[[1, 2],\n [3, 4]]"},
        {"[T, T]", "bool[2]", "[true, true]"},
        {"[nan, inf]", "f32[2]", "[nan, inf]"},
        {"2.5", "f32[]", "2.5"},
        {"(empty 0, 3)", "f32[0, 3]", "[]"},
        {"i64[-9223372036854775808]", "i64[1]", "[-9223372036854775808]"},
        {"u64[0xFFFFFFFFFFFFFFFF]", "u64[1]", "[18446744073709551615]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = formatted(LIT(cases[i].tensor));
        EXPECT_HOLDS(text, cases[i].type);
        EXPECT_HOLDS(text, wk_device_name(device));
        EXPECT_HOLDS(text, cases[i].elements);
    }
}

TEST(a_quantized_tensor_prints_its_scheme_and_its_floats) {
    EXPECT_HOLDS(formatted(quantized(LIT("[-7, 2]"), "q4s")), ", quantized as q4s:f32\n[-7, 2]");
}

TEST(a_large_tensor_prints_only_its_ends) {
    const char *text = formatted(wk_arange(1000000, 1100000, 1, WK_I32, device));
    EXPECT_HOLDS(text, "[1000000, 1000001, ");
    EXPECT_HOLDS(text, "...");
    EXPECT_HOLDS(text, "1099999]");
    EXPECT_AT_MOST(strlen(formatted(wk_expand(LIT("7"), WK_DIMS(1 << 20, 1 << 20, 1 << 10)))), 2000);
    wk_tensor *counting = wk_reshape(wk_arange(0, 10000, 1, WK_I32, device), WK_DIMS(100, 100));
    EXPECT_HOLDS(formatted(counting), "299],\n ...,\n [9700, 9701, 9702, ..., 9797, 9798, 9799],");
    EXPECT_AT_MOST(strlen(formatted(wk_zeros(WK_DIMS(1LL << 40, 0), WK_F32, device))), 2000);
}

TEST(format_cuts_its_text_short_as_snprintf_does) {
    wk_tensor *x = LIT("[[1, 2], [3, 4]]");
    const char *whole = formatted(x);
    EXPECT_EQUAL(wk_format(x, NULL, 0), strlen(whole));
    for (size_t size = 1; size <= strlen(whole) + 1; size++) {
        char *part = scratch(size);
        EXPECT_EQUAL(wk_format(x, part, size), strlen(whole));
        EXPECT(strlen(part) == size - 1 && strncmp(part, whole, size - 1) == 0);
    }
}

TEST(print_writes_the_formatted_text_and_a_newline) {
    wk_tensor *x = LIT("[1, 2]");
    char *written = scratch(ROOM), want[ROOM];
    FILE *stream = fmemopen(written, ROOM, "w");
    EXPECT_STATUS(wk_print(wk_select(x, 0, LIT("i32[2]")), stream), WK_ERR_INDEX, "select: ");
    EXPECT_OK(wk_print(x, stream));
    fclose(stream);
    snprintf(want, sizeof want, "%s\n", formatted(x));
    EXPECT_TEXT(written, want);

    stream = fmemopen(written, ROOM, "r");
    EXPECT_STATUS(wk_print(x, stream), WK_ERR_IO, "print: ");
    fclose(stream);
    EXPECT_STATUS(wk_print(x, NULL), WK_ERR_ARGUMENT, "NULL");
    EXPECT_REFUSED(wk_format(NULL, want, sizeof want) != -1, WK_ERR_ARGUMENT, "NULL");
}
