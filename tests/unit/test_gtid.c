#include "tests/unit/unit.h"

#include "decoder/log/gtid.h"
#include "decoder/log/position.h"

#define A "3e11fa47-71ca-11e1-9e33-c80aa9429562"

static void assert_reads_as(const char *text, const char *expected) {
    struct gtid_set set = {0}, copy = {0};
    struct fault fault;
    struct buffer binary = {0};
    assert_true(gtid_set_parse(&set, text, &fault));
    gtid_set_encode(&set, &binary);
    assert_true(gtid_set_decode(&copy, buffer_slice(&binary)));
    char *printed = gtid_set_text(&copy);
    assert_string_equal(printed, expected);
    free(printed);
    buffer_free(&binary);
    gtid_set_free(&set);
    gtid_set_free(&copy);
}

static void sets_survive_text_and_binary(void **state) {
    (void)state;
    assert_reads_as("", "");
    assert_reads_as("3E11FA47-71CA-11E1-9E33-C80AA9429562:5:1-3,\n" A ":4:9", A ":1-5:9");
    assert_reads_as(A ":Tag_1:7:a:2," A ":1", A ":1:a:2:tag_1:7");
}

static void malformed_sets_are_refused(void **state) {
    (void)state;
    const char *const texts[] = {"x", A ":0", A ":3-", A ":9223372036854775807", A ":1 " A ":2"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct gtid_set set = {0};
        struct fault fault;
        assert_false(gtid_set_parse(&set, texts[i], &fault));
        gtid_set_free(&set);
    }
}

static void sets_behave_as_bitmaps_do(void **state) {
    (void)state;
    uint64_t seed = 1, bits = 0;
    struct gtid_set set = {0};
    for (int round = 0; round < 5000; round++) {
        uint64_t first = 1 + next_random(&seed, 55), last = first + next_random(&seed, 7);
        uint64_t mask = (UINT64_C(2) << last) - (UINT64_C(1) << first);
        struct gtid_set part = {0};
        struct gtid gtid = {0};
        gtid_set_add_interval(&part, &gtid.source, (struct gtid_interval){first, last});
        assert_int_equal(gtid_set_covers(&set, &part), (bits & mask) == mask);
        bool adds = next_random(&seed, 2);
        (adds ? gtid_set_merge : gtid_set_subtract)(&set, &part);
        bits = adds ? bits | mask : bits & ~mask;
        for (gtid.number = 1; gtid.number < 64; gtid.number++)
            assert_int_equal(gtid_set_has(&set, &gtid), bits >> gtid.number & 1);
        gtid_set_free(&part);
    }
    gtid_set_free(&set);
}

static void files_order_by_number(void **state) {
    (void)state;
    assert_true(log_name_compare("binlog.999999", "binlog.1000000") < 0);
    assert_true(log_name_follows("binlog.1000000", "binlog.999999"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sets_survive_text_and_binary),
                                       cmocka_unit_test(malformed_sets_are_refused),
                                       cmocka_unit_test(sets_behave_as_bitmaps_do),
                                       cmocka_unit_test(files_order_by_number)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
