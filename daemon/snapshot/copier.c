// Each chunk goes through three steps:
//
//   1. Wait until all that the stream has delivered is visible to a SELECT, and select the rows.
//   2. Note the log's end, and let the stream run up to there.
//   3. Send the rows that it did not change meanwhile.
//
// A row that was sent is therefore as new as the stream, and one that was not has just been
// delivered by the stream. A table without a key cannot be cut into chunks, nor its rows told
// apart. It gets a read view in step 1, and is read whole in step 3 if nothing changed it in
// step 2.
#include "daemon/snapshot/copier.h"

#include "daemon/snapshot/chunk.h"
#include "daemon/snapshot/copies.h"
#include "daemon/stream/selection.h"
#include "daemon/system/clock.h"
#include "daemon/system/log.h"
#include "decoder/base/memory.h"
#include "decoder/schema/letters.h"
#include "protocol/errors.h"

#include <sys/param.h>

enum {
    FIRST_CHUNK_ROWS = 100, // until the rows' size is known
    RETRIES_AT_ONCE = 200,
    RETRY_LIMIT = 50000,
    REDO_DELAY_MS = 10,
    REDOS_TO_WARN = 100,
};

struct copier {
    struct pipeline *pipeline;
    const struct options *options;
    json_t *copies;
    struct upstream *upstream;
    bool has_listed;

    json_t *current; // NULL between tables
    struct copied_table table;
    bool is_stale; // the table has changed, or is no longer the current one
    struct chunk chunk;
    uint64_t chunk_rows, due_ms, redos;

    // While a chunk waits.
    bool is_waiting, is_last;
    unsigned absence; // the server's error if the table, or some of it, was not there; else 0
    bool is_checking; // the rows have gone out, and hold only if nothing changed them meanwhile
    struct position high;
    size_t retry_count; // of the conditions that it was read for
};

static const char *text_of(const struct copier *copier, const char *member) {
    return json_string_value(json_object_get(copier->current, member));
}

static json_t *retries_of(const struct copier *copier) {
    return json_object_get(copier->current, "retry");
}

static struct delivery *delivery_of(const struct copier *copier) {
    return &copier->pipeline->feed.delivery;
}

static bool is_selected(const struct copier *copier, const char *db, const char *table) {
    return selection_has_table(
        copier->options, catalog_folds_names(copier->pipeline->checkpoint.catalog), db, table);
}

static bool is_current(const struct copier *copier, const char *db, const char *table) {
    return copier->current && strcmp(text_of(copier, "db"), db) == 0 &&
           (!table || strcmp(text_of(copier, "table"), table) == 0);
}

static void let_go(struct copier *copier) {
    copier->current = NULL;
    copier->is_waiting = false;
    copier->is_stale = true;
}

static void want(struct copier *copier, const char *db, const char *table) {
    if (is_current(copier, db, table))
        let_go(copier);
    copies_want(copier->copies, db, table);
}

static void start_over(struct copier *copier, const char *reason) {
    log_warning("starting the copy of \"%s.%s\" over: %s", text_of(copier, "db"),
                text_of(copier, "table"), reason);
    want(copier, text_of(copier, "db"), text_of(copier, "table"));
}

static void note_rows(void *context, const struct plan *plan, const struct rows *rows,
                      uint64_t count) {
    struct copier *copier = context;
    if (!is_current(copier, plan->table.db, plan->table.name))
        return;
    chunk_note_rows(&copier->chunk, &copier->table, copier->is_waiting, plan, rows, count,
                    retries_of(copier));
    if (json_array_size(retries_of(copier)) > RETRY_LIMIT)
        start_over(copier, "too many keys changed under partial row images");
}

// A table takes its standing along. One that comes from outside the selection has none.
static void follow_rename(struct copier *copier, const struct table_name *from,
                          const struct table_name *to) {
    bool is_done = copies_is_done(copier->copies, from->db, from->table);
    bool is_wanted = copies_is_wanted(copier->copies, from->db, from->table);
    copies_set_done(copier->copies, from->db, from->table, false);
    if (!is_selected(copier, to->db, to->table))
        return;
    if (is_wanted || (!is_done && copier->options->snapshot))
        want(copier, to->db, to->table);
    else if (is_done && !copies_is_wanted(copier->copies, to->db, to->table))
        copies_set_done(copier->copies, to->db, to->table, true);
}

// A table made while the stream runs needs no copy.
static void follow_names(struct copier *copier, const struct statement *statement) {
    const struct table_name *tables = statement->tables;
    if ((statement->action == ACTION_CREATE || statement->action == ACTION_COPY) &&
        copier->options->snapshot && !statement->is_conditional &&
        is_selected(copier, tables[0].db, tables[0].table) &&
        !copies_is_wanted(copier->copies, tables[0].db, tables[0].table))
        copies_set_done(copier->copies, tables[0].db, tables[0].table, true);
    bool renames = statement->action == ACTION_RENAME || statement->renamed;
    for (size_t i = 0; renames && i < statement->move_count; i++)
        if (!statement->moves[i].from_column)
            follow_rename(copier, &tables[statement->moves[i].from],
                          &tables[statement->moves[i].to]);
}

static void note_statement(void *context, const struct statement *statement) {
    struct copier *copier = context;
    bool is_named = statement->opaque || statement->kind == STATEMENT_WRITE; // as by a trigger
    bool is_reshaped = statement->database && is_current(copier, statement->database, NULL);
    for (size_t i = 0; i < statement->table_count; i++) {
        const struct table_name *name = &statement->tables[i];
        is_named |= is_current(copier, name->db, name->table);
        is_reshaped |= name->is_reshaped && is_current(copier, name->db, name->table);
    }
    copier->chunk.is_spoiled |= is_named || is_reshaped;
    copier->is_stale |= is_reshaped;
    bool keeps_rows = statement->is_conditional || statement->action == ACTION_ALTER_DATABASE ||
                      (statement->action == ACTION_ALTER && !statement->renamed);
    if (is_reshaped && !keeps_rows)
        start_over(copier, "it was dropped or renamed");
    follow_names(copier, statement);
}

struct copier *copier_new(struct pipeline *pipeline) {
    struct checkpoint *checkpoint = &pipeline->checkpoint;
    const struct options *options = pipeline->service->options;
    struct copier *copier = memory_zeroed(1, sizeof *copier);
    checkpoint->copies =
        copies_open(checkpoint->copies, options, catalog_folds_names(checkpoint->catalog));
    *copier = (struct copier){pipeline, options, .copies = checkpoint->copies};
    pipeline->feed.delivery.witness = (struct witness){note_rows, note_statement, copier};
    return copier;
}

void copier_free(struct copier *copier) {
    if (!copier)
        return;
    copied_table_free(&copier->table, copier->pipeline->route.format);
    chunk_free(&copier->chunk);
    free(copier);
}

static bool take_table_name(void *context, const struct slice *fields, size_t count,
                            struct fault *fault) {
    (void)count, (void)fault;
    struct copier *copier = context;
    const char *db = sql_field_text(fields[0]), *table = sql_field_text(fields[1]);
    if (is_selected(copier, db, table) && !copies_is_done(copier->copies, db, table) &&
        !copies_is_wanted(copier->copies, db, table))
        want(copier, db, table);
    return true;
}

bool copier_connect(struct copier *copier, struct upstream *upstream, struct fault *fault) {
    copier->upstream = upstream;
    let_go(copier);
    if (copier->options->snapshot && !copier->has_listed)
        copier->has_listed =
            upstream_wake(upstream, fault) &&
            sql_query(
                upstream->sql,
                "SELECT table_schema, table_name FROM information_schema.tables WHERE "
                "table_type = 'BASE TABLE' AND table_schema <> 'performance_schema' ORDER BY 1, 2",
                take_table_name, copier, fault);
    // The table is described before the stream moves, since its changes must be understood.
    return (!copier->options->snapshot || copier->has_listed) &&
           copier_step(copier, &copier->pipeline->checkpoint.bookmark.position, fault);
}

void copier_want(struct copier *copier, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *typed_db, *typed_table;
        if (json_unpack(json_array_get(names, i), "[ss]", &typed_db, &typed_table) != 0)
            continue;
        bool folds_names = catalog_folds_names(copier->pipeline->checkpoint.catalog);
        char *db = (folds_names ? letters_lower : text_copy)(typed_db);
        char *table = (folds_names ? letters_lower : text_copy)(typed_table);
        if (is_selected(copier, db, table) && copier->pipeline->route.format->carries_snapshots)
            want(copier, db, table);
        else
            log_warning("not copying \"%s.%s\": it is not selected, or the format has no snapshots",
                        db, table);
        free(db);
        free(table);
    }
}

bool copier_is_busy(const struct copier *copier) {
    return copier->current || json_object_size(json_object_get(copier->copies, "wanted"));
}

int copier_rest_ms(const struct copier *copier, uint64_t now_ms) {
    if (copier->is_waiting || !copier_is_busy(copier) || sink_is_replaying(copier->pipeline->sink))
        return -1;
    return copier->due_ms > now_ms ? (int)(copier->due_ms - now_ms) : 0;
}

static struct origin origin_of(const struct copier *copier) {
    const struct position *position = &copier->pipeline->checkpoint.bookmark.position;
    return (struct origin){.file = position->file,
                           .start = position->offset,
                           .end = position->offset,
                           .commit_us = copier->chunk.read_us};
}

static bool send_marker(struct copier *copier, enum record_op op, struct fault *fault) {
    struct origin origin = origin_of(copier);
    origin.commit_us = clock_wall_us();
    struct item item = {op, &origin, .plan = &copier->table.plan, .count = 1, .is_last = true};
    return output_add(delivery_of(copier)->output, &item, fault);
}

static bool begin_table(struct copier *copier, struct fault *fault) {
    log_info("copying \"%s.%s\", about %" PRIu64 " rows%s", text_of(copier, "db"),
             text_of(copier, "table"), copier->table.estimated_rows,
             copier->table.key_count ? ""
                                     : "; it has no usable key, so the stream waits meanwhile");
    json_object_set_new(copier->current, "key", json_string(buffer_text(&copier->table.signature)));
    json_object_set_new(copier->current, "rows", json_integer(0));
    return send_marker(copier, OP_SNAPSHOT_BEGIN, fault);
}

static bool send_chunk(struct copier *copier, struct fault *fault) {
    struct chunk *chunk = &copier->chunk;
    struct origin origin = origin_of(copier);
    json_t *rows = json_object_get(copier->current, "rows");
    json_integer_set(rows, json_integer_value(rows) + (json_int_t)chunk->row_count);
    uint64_t rate = copier->options->snapshot_rows_per_second;
    if (rate)
        copier->due_ms =
            MAX(copier->due_ms, clock_steady_ms() - 100) + chunk->row_count * 1000 / rate;
    return chunk_send(chunk, &copier->table, &origin, delivery_of(copier)->output,
                      retries_of(copier), fault);
}

static bool is_full(const struct copier *copier) {
    return copier->chunk.images.length >= copier->options->snapshot_chunk_bytes;
}

// Rows past the limit in bytes are let go by, and come again in the next chunk.
static bool take_row(void *context, const struct slice *fields, size_t count, struct fault *fault) {
    (void)count, (void)fault;
    struct copier *copier = context;
    if (is_full(copier) && !copier->retry_count)
        copier->is_last = false;
    else
        chunk_add_row(&copier->chunk, &copier->table, fields);
    return true;
}

static uint64_t row_limit(const struct copier *copier) {
    const struct options *options = copier->options;
    uint64_t rate = options->snapshot_rows_per_second;
    return MAX(1, MIN(MIN(copier->chunk_rows, options->snapshot_chunk_rows),
                      rate ? rate / 5 : UINT64_MAX));
}

static bool select_chunk(struct copier *copier, struct fault *fault) {
    struct chunk *chunk = &copier->chunk;
    uint64_t limit = row_limit(copier);
    struct buffer query = {0};
    buffer_add_slice(&query, buffer_slice(&copier->table.select));
    if (json_is_true(json_object_get(copier->current, "is_at_end"))) {
        copier->retry_count = MIN(json_array_size(retries_of(copier)), MIN(limit, RETRIES_AT_ONCE));
        buffer_add_text(&query, " WHERE FALSE");
        for (size_t i = 0; i < copier->retry_count; i++)
            buffer_printf(&query, " OR %s",
                          json_string_value(json_array_get(retries_of(copier), i)));
    } else {
        buffer_printf(&query, " WHERE %s%s LIMIT %" PRIu64, text_of(copier, "after") ?: "TRUE",
                      buffer_text(&copier->table.order), limit);
    }
    copier->is_last = true;
    bool is_read = sql_query(copier->upstream->sql, buffer_text(&query), take_row, copier, fault);
    buffer_free(&query);
    copier->is_last &= chunk->row_count < limit || copier->retry_count;
    if (chunk->row_count) // aiming a little under the limit, so that few rows are read twice
        copier->chunk_rows = copier->options->snapshot_chunk_bytes * 7 / 8 /
                             (chunk->images.length / chunk->row_count);
    return is_read;
}

static bool describe_table(struct copier *copier, struct fault *fault) {
    struct delivery *delivery = delivery_of(copier);
    if (!output_drain(delivery->output, fault))
        return false;
    copied_table_free(&copier->table, delivery->planning.format);
    copier->chunk_rows = FIRST_CHUNK_ROWS;
    if (!copied_table_describe(&copier->table, copier->upstream, &delivery->planning,
                               text_of(copier, "db"), text_of(copier, "table"), fault))
        return false;
    copier->is_stale = false;
    const char *key = text_of(copier, "key");
    if (key && strcmp(key, buffer_text(&copier->table.signature)) != 0) {
        start_over(copier, "its key has changed");
        copier->current = copies_current(copier->copies);
        return describe_table(copier, fault);
    }
    return true;
}

static bool read_rows(struct copier *copier, struct fault *fault) {
    struct upstream *upstream = copier->upstream;
    if (!server_read_settled_end(upstream->sql, &upstream->facts, &copier->high, fault) ||
        (copier->is_stale && !describe_table(copier, fault)))
        return false;
    if (sink_is_replaying(copier->pipeline->sink))
        return true;
    copier->is_waiting = true;
    copier->chunk.read_us = clock_wall_us();
    if (!copier->table.key_count)
        return sql_query(upstream->sql, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
                         NULL, NULL, fault);
    return (text_of(copier, "key") || begin_table(copier, fault)) && select_chunk(copier, fault);
}

// These come of DDL, which the stream has yet to reach.
static bool is_from_ddl(const struct fault *fault) {
    unsigned code = fault->server_code;
    return code == SERVER_UNKNOWN_TABLE || code == SERVER_UNKNOWN_DATABASE ||
           code == SERVER_UNKNOWN_COLUMN || code == SERVER_TABLE_CHANGED ||
           code == SERVER_LOCK_TIMEOUT || code == SERVER_COLUMN_DENIED;
}

static bool open_window(struct copier *copier, struct fault *fault) {
    struct upstream *upstream = copier->upstream;
    chunk_clear(&copier->chunk);
    copier->absence = 0;
    copier->is_checking = false;
    copier->retry_count = 0;
    if (!upstream_wake(upstream, fault) ||
        (!copier->table.key_count && !sql_query(upstream->sql, "ROLLBACK", NULL, NULL, fault)))
        return false;
    if (!read_rows(copier, fault)) {
        if (!is_from_ddl(fault))
            return fail_at(fault, "cannot copy \"%s.%s\"", text_of(copier, "db"),
                           text_of(copier, "table"));
        copier->is_waiting = copier->is_stale = true;
        copier->chunk.is_spoiled = fault->server_code == SERVER_UNKNOWN_COLUMN ||
                                   fault->server_code == SERVER_TABLE_CHANGED ||
                                   fault->server_code == SERVER_LOCK_TIMEOUT;
        copier->absence = fault->server_code;
    }
    return server_read_log_end(upstream->sql, &upstream->facts, &copier->high, fault);
}

static bool take_unkeyed_row(void *context, const struct slice *fields, size_t count,
                             struct fault *fault) {
    (void)count;
    struct copier *copier = context;
    struct service *service = copier->pipeline->service;
    if (!copier->is_last && !begin_table(copier, fault))
        return false;
    copier->is_last = true;
    chunk_add_row(&copier->chunk, &copier->table, fields);
    if (!is_full(copier) && copier->chunk.row_count < row_limit(copier))
        return true;
    if (!send_chunk(copier, fault))
        return false;
    chunk_clear(&copier->chunk);
    service->stats.heard_ms = clock_steady_ms();
    uint64_t now_ms = clock_steady_ms();
    return clock_sleep(copier->due_ms > now_ms ? (int)(copier->due_ms - now_ms) : 0,
                       service->stop_fd) ||
           fail(fault, FAULT_CANCELLED, "stopped");
}

// `is_last` says meanwhile whether the table has been begun.
static bool send_unkeyed(struct copier *copier, struct fault *fault) {
    struct sql *sql = copier->upstream->sql;
    copier->is_last = false;
    copier->chunk_rows = UINT64_MAX;
    if (!sql_query(sql, buffer_text(&copier->table.select), take_unkeyed_row, copier, fault))
        return copier->is_stale = copier->chunk.is_spoiled = is_from_ddl(fault);
    if (!copier->is_last && !begin_table(copier, fault))
        return false;
    copier->is_last = true;
    return sql_query(sql, "ROLLBACK", NULL, NULL, fault);
}

static void advance(struct copier *copier) {
    for (size_t i = 0; i < copier->retry_count; i++)
        json_array_remove(retries_of(copier), 0);
    if (copier->is_last) {
        json_object_set_new(copier->current, "is_at_end", json_true());
        return;
    }
    struct buffer after = {0};
    chunk_add_cursor(&copier->chunk, &copier->table, &after);
    json_object_set_new(copier->current, "after", json_string(buffer_text(&after)));
    buffer_free(&after);
}

static void finish_table(struct copier *copier, bool is_copied) {
    const char *db = text_of(copier, "db"), *table = text_of(copier, "table");
    if (is_copied)
        log_info("copied \"%s.%s\": %lld rows", db, table,
                 json_integer_value(json_object_get(copier->current, "rows")));
    else
        log_warning("not copying \"%s.%s\": the account sees no such table", db, table);
    let_go(copier);
    copies_set_done(copier->copies, db, table, is_copied);
    if (!copier_is_busy(copier))
        chunk_free(&copier->chunk);
}

static bool close_window(struct copier *copier, const struct position *reached,
                         struct fault *fault) {
    struct chunk *chunk = &copier->chunk;
    copier->is_waiting = false;
    if (!chunk->is_spoiled && copier->absence == SERVER_COLUMN_DENIED) {
        fault_set(fault, FAULT_USAGE,
                  "cannot copy \"%s.%s\": the account does not see all its columns",
                  text_of(copier, "db"), text_of(copier, "table"));
        return fail_hint(fault, "Grant SELECT on the whole table, or leave it out with --exclude.");
    }
    if (!chunk->is_spoiled && copier->absence) {
        finish_table(copier, false);
        return true;
    }
    if (!chunk->is_spoiled && !copier->table.key_count && !copier->is_checking &&
        !send_unkeyed(copier, fault))
        return false;
    if (chunk->is_spoiled) {
        copier->due_ms = clock_steady_ms() + REDO_DELAY_MS;
        if (++copier->redos == REDOS_TO_WARN)
            log_warning("the copy of \"%s.%s\" waits for a moment in which nothing changes it",
                        text_of(copier, "db"), text_of(copier, "table"));
        return true;
    }
    copier->redos = 0;
    if (!send_chunk(copier, fault))
        return false;
    if (!copier->table.key_count && !copier->table.has_read_views && !copier->is_checking) {
        chunk_clear(chunk);
        copier->is_waiting = copier->is_checking = true;
        return server_read_log_end(copier->upstream->sql, &copier->upstream->facts, &copier->high,
                                   fault) &&
               (position_compare(reached, &copier->high) < 0 ||
                close_window(copier, reached, fault));
    }
    advance(copier);
    if (!copier->is_last || json_array_size(retries_of(copier)))
        return true;
    if (!send_marker(copier, OP_SNAPSHOT_END, fault))
        return false;
    finish_table(copier, true);
    return true;
}

bool copier_step(struct copier *copier, const struct position *reached, struct fault *fault) {
    if (!copier->current && !(copier->current = copies_current(copier->copies)))
        return true;
    bool must_describe = copier->is_stale && !copier->redos;
    if (!copier->is_waiting && (must_describe || copier_rest_ms(copier, clock_steady_ms()) == 0) &&
        !open_window(copier, fault))
        return false;
    return !copier->is_waiting || position_compare(reached, &copier->high) < 0 ||
           close_window(copier, reached, fault);
}

void copier_describe(const struct copier *copier, struct standing *standing) {
    standing->snapshot_tables_left = copies_left(copier->copies);
    standing->snapshot_table[0] = '\0';
    if (!copier->current)
        return;
    snprintf(standing->snapshot_table, sizeof standing->snapshot_table, "%s.%s",
             text_of(copier, "db"), text_of(copier, "table"));
    standing->snapshot_rows =
        (uint64_t)json_integer_value(json_object_get(copier->current, "rows"));
    standing->snapshot_estimated_rows = copier->table.estimated_rows;
}
