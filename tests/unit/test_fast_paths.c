// The vectorised paths against plain ones, at every length and alignment.
#include "tests/unit/unit.h"

#include "decoder/value/base64.h"
#include "decoder/value/escape.h"
#include "decoder/value/json_text.h"
#include "decoder/value/shortcut.h"
#include "decoder/value/utf8.h"
#include "decoder/value/value.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

enum { ROUNDS = 40000, LONGEST = 200 };

// An allocation of its own, so that a read past either end is caught.
static struct slice random_text(uint64_t *seed) {
    static const char *const pieces[] = {"\"",          "\\",   "\n",           "\x1f",
                                         "\x7f",        "é",    "中",           "😀",
                                         "\x80",        "\xc3", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                                         "\xe0\x80\x80"};
    struct buffer text = {0};
    uint64_t variety = 1 + next_random(seed, COUNT_OF(pieces)), rarity = 1 + next_random(seed, 60);
    for (uint64_t left = next_random(seed, LONGEST); left; left--)
        buffer_add_text(&text,
                        next_random(seed, rarity) ? "a" : pieces[next_random(seed, variety)]);
    void *exact = memory_resize(NULL, text.length, 1);
    memcpy(exact, buffer_text(&text), text.length);
    struct slice result = slice_of(exact, text.length);
    buffer_free(&text);
    return result;
}

static void assert_escapes_alike(struct slice text) {
    static char plain[4 * LONGEST * ESCAPE_MAX_BYTES + BUFFER_SLACK_BYTES], fast[sizeof plain];
    char *end = plain;
    bool has_high = false;
    for (size_t i = 0; i < text.length; i++) {
        has_high |= text.data[i] >= 0x80;
        *end = (char)text.data[i];
        end = escape_is_special(text.data[i]) ? escape_put_special(end, text.data[i]) : end + 1;
    }
    for (int is_portable = 0; is_portable < 2; is_portable++) {
        bool found = false;
        char *fast_end = (is_portable ? escape_put_portable : escape_put_any)(fast, text, &found);
        assert_true(slice_equal(slice_of(fast, (size_t)(fast_end - fast)),
                                slice_of(plain, (size_t)(end - plain))));
        assert_int_equal(found, has_high);
    }
}

static void assert_validates_alike(struct slice text) {
    struct cursor rest = cursor_over(text);
    for (int length; rest.left && (length = utf8_measure(slice_of(rest.at, rest.left))) > 0;)
        cursor_take(&rest, (size_t)length);
    assert_int_equal(utf8_is_valid(text), rest.left == 0);
}

static void assert_encodes_alike(struct slice text) {
    unsigned char expected[8 * LONGEST];
    struct buffer ours = {0};
    EVP_EncodeBlock(expected, text.data, (int)text.length);
    base64_add(&ours, text);
    assert_string_equal(buffer_text(&ours), (char *)expected);
    buffer_free(&ours);
}

static void strings(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct slice text = random_text(&seed);
        assert_escapes_alike(text);
        assert_validates_alike(text);
        assert_encodes_alike(text);
        free((void *)text.data);
    }
}

static void numbers(void **state) {
    (void)state;
    uint64_t seed = 1;
    struct buffer ours = {0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t number = next_random(&seed, UINT64_MAX) >> round % 64;
        char expected[64];
        snprintf(expected, sizeof expected, "%" PRIu64 "%" PRId64, number, (int64_t)-number);
        ours.length = 0;
        json_add_unsigned(&ours, number);
        json_add_signed(&ours, (int64_t)-number);
        assert_string_equal(buffer_text(&ours), expected);
    }
    buffer_free(&ours);
}

static struct column random_column(uint64_t *seed, struct slice text) {
    static const uint32_t INTEGER_SIZES[] = {1, 2, 3, 4, 8};
    uint8_t scale = (uint8_t)next_random(seed, 7);
    switch (next_random(seed, 4)) {
    case 0:
        return (struct column){.kind = COLUMN_INTEGER,
                               .size = INTEGER_SIZES[next_random(seed, COUNT_OF(INTEGER_SIZES))],
                               .is_unsigned = next_random(seed, 2)};
    case 1:
        return (struct column){
            .kind = COLUMN_DATETIME, .size = 5 + (scale + 1U) / 2, .scale = scale};
    case 2:
        return (struct column){
            .kind = COLUMN_TIMESTAMP, .size = 4 + (scale + 1U) / 2, .scale = scale};
    default:
        return (struct column){.kind = COLUMN_TEXT,
                               .size = (uint32_t)next_random(seed, text.length / 2 + 1),
                               .charset = charset_named("utf8mb4")};
    }
}

static void shortcuts(void **state) {
    (void)state;
    uint64_t seed = 1, taken = 0;
    struct buffer plain = {0}, fast = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct slice text = random_text(&seed);
        struct column column = random_column(&seed, text);
        uint64_t bits = next_random(&seed, UINT64_MAX) >> round % 64;
        void *exact = memory_resize(NULL, column.size, 1);
        memcpy(exact, column.kind == COLUMN_TEXT ? (const void *)text.data : &bits, column.size);
        struct slice stored = slice_of(exact, column.size);
        plain.length = fast.length = 0;
        enum value_outcome outcome = value_add_json(&plain, &column, stored);
        const char *end = shortcut_put(buffer_reserve(&fast, SHORTCUT_BYTES), shortcut_for(&column),
                                       &column, stored);
        if (end) {
            buffer_commit(&fast, end);
            assert_int_equal(outcome, VALUE_EXACT);
            assert_string_equal(buffer_text(&fast), buffer_text(&plain));
            taken++;
        }
        free(exact);
        free((void *)text.data);
    }
    assert_true(taken > ROUNDS / 3);
    buffer_free(&plain);
    buffer_free(&fast);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(strings), cmocka_unit_test(numbers),
                                       cmocka_unit_test(shortcuts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
