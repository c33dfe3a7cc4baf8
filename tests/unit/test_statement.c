#include "tests/unit/unit.h"

#include "decoder/schema/catalog.h"

static struct statement read_sql(const char *sql) {
    struct statement statement;
    statement_read(&statement, &(struct sql_text){.sql = slice_of_text(sql),
                                                  .charset = charset_named("utf8mb4"),
                                                  .server_collation = COLLATION_UTF8MB4,
                                                  .db = "d",
                                                  .server_version = 80033});
    return statement;
}

static void statements_name_their_tables(void **state) {
    (void)state;
    // The kind's letter, then the tables; * marks a reshaped one, and ? what may reach further.
    static const char *const cases[][2] = {
        {"insert low_priority ignore a.b (x, y) select 1 from c, e join f using (x)",
         "W a.b d.c d.e d.f"},
        {"REPLACE INTO t VALUES ('from x', (SELECT 1 FROM u)), (2, 3)", "W d.t d.u"},
        {"INSERT t SELECT * FROM u ON DUPLICATE KEY UPDATE a = 1, b = EXTRACT(DAY FROM c)",
         "W d.t d.u"},
        {"UPDATE (a, b) LEFT JOIN (SELECT 1 FROM c) x ON 1, e SET a.v = 1, b.v = 2",
         "W d.a d.b d.c d.e"},
        {"DELETE x FROM t AS x USE INDEX FOR JOIN (i), u WHERE a IN (1, b) ORDER BY a, b",
         "W d.t d.u"},
        {"WITH c (n) AS (SELECT 1 FROM s) UPDATE t, c SET v = n", "W d.s d.t"},
        {"LOAD DATA INFILE 'f' REPLACE INTO TABLE `t` FIELDS TERMINATED BY ',' (a, b)", "W d.t"},
        {"SELECT `d`.`f`(1)", "W ?"},
        {"CREATE TABLE n (a INT) AS SELECT * FROM o", "W d.n* d.o"},
        {"/* c */ truncate`a`.`b`", "T a.b"},
        {"/*!50000 GRANT */ ALL ON *.* TO u", "A"},
        {"CREATE DEFINER=`view`@`%` TRIGGER r AFTER INSERT ON x.t FOR EACH ROW DO 1", "D x.t"},
        {"CREATE ALGORITHM=MERGE DEFINER=event@h SQL SECURITY DEFINER VIEW v AS SELECT 1", "D d.v"},
        {"CREATE DEFINER=u@h PROCEDURE p() DROP TABLE t", "D"},
        {"ALTER TABLE t ADD INDEX i (a), DROP KEY j, ORDER BY a, modify", "D d.t"},
        {"ALTER TABLE t DROP PARTITION modify, p", "D d.t"},
        {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "D d.t d.u"},
        {"ALTER TABLE t RENAME TO e.u", "D d.t* e.u*"},
        {"DROP TEMPORARY TABLE IF EXISTS t", "D d.t"},
        {"DROP TABLE 'not a name'", "D d.* ?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement statement = read_sql(cases[i][0]);
        struct buffer text = {0};
        buffer_add_char(&text, "DTAW"[statement.kind]);
        for (const struct table_name *name = statement.tables;
             name && name < statement.tables + statement.table_count; name++)
            buffer_printf(&text, " %s.%s%s", name->db, name->table, name->is_reshaped ? "*" : "");
        buffer_add_text(&text, statement.opaque ? " ?" : "");
        assert_string_equal(buffer_text(&text), cases[i][1]);
        buffer_free(&text);
        statement_free(&statement);
    }
}

static void follow(struct catalog *catalog, const char *sql) {
    struct statement statement = read_sql(sql);
    catalog_follow(catalog, &statement);
    statement_free(&statement);
}

static void what_cannot_be_followed_costs_its_own_table(void **state) {
    (void)state;
    static const char *const puzzles[] = {"ALTER TABLE t ADD b HYPERCUBE",
                                          "ALTER TABLE t DROP absent", "ALTER TABLE t ADD a INT",
                                          "ALTER TABLE t ADD b INT AFTER absent"};
    struct catalog *catalog = catalog_new(false);
    follow(catalog, "CREATE TABLE IF NOT EXISTS t (a INT)");
    assert_null(catalog_find(catalog, "d", "t")); // it may have been there
    follow(catalog, "CREATE TABLE u (a INT)");
    for (size_t i = 0; i < COUNT_OF(puzzles); i++) {
        follow(catalog, "CREATE TABLE t LIKE u");
        assert_non_null(catalog_find(catalog, "d", "t"));
        follow(catalog, puzzles[i]);
        assert_null(catalog_find(catalog, "d", "t"));
    }
    assert_non_null(catalog_find(catalog, "d", "u"));
    catalog_free(catalog);
}

static void a_stored_catalog_loads_whole_or_not_at_all(void **state) {
    (void)state;
    struct catalog *catalog = catalog_new(true);
    follow(catalog, "CREATE DATABASE d");
    follow(catalog, "CREATE TABLE t (a INT UNSIGNED, e ENUM('é', X'41'), PRIMARY KEY (e, a))");
    struct buffer stored = {0}, again = {0};
    catalog_save(catalog, &stored);
    catalog_free(catalog);
    for (size_t length = 0; length < stored.length; length++)
        assert_null(catalog_load(slice_of(stored.data, length)));
    catalog = catalog_load(buffer_slice(&stored));
    const struct column_definition *e = &catalog_find(catalog, "D", "T")->columns[1];
    assert_true(e->key_part == 1 && slice_is(e->labels[0], "é") && !e->labels[1].data);
    catalog_save(catalog, &again);
    assert_true(slice_equal(buffer_slice(&stored), buffer_slice(&again)));
    catalog_free(catalog);
    buffer_free(&stored);
    buffer_free(&again);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_name_their_tables),
        cmocka_unit_test(what_cannot_be_followed_costs_its_own_table),
        cmocka_unit_test(a_stored_catalog_loads_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
