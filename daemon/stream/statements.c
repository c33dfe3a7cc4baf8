#include "daemon/stream/statements.h"

#include "decoder/base/memory.h"

enum { FLAG_THREAD_SPECIFIC = 0x04 };

static bool read_text(struct logged_statement *statement, const struct event *event,
                      uint32_t server_version, bool folds_names, struct fault *fault) {
    const struct query *query = &statement->query;
    statement->charset = charset_of_collation(query->client_collation ?: COLLATION_UTF8MB4);
    if (!statement->charset) {
        fault_set(fault, FAULT_DATA, "a statement is in collation %u, which binlogd does not know",
                  query->client_collation);
        return fail_hint(fault, "Upgrade binlogd.");
    }
    statement->is_control =
        slice_starts_with(query->sql, "SAVEPOINT ") || slice_starts_with(query->sql, "ROLLBACK");
    if (statement->is_control)
        return true;
    char *db = memory_copy(query->db.data, query->db.length);
    statement_read(&statement->reading,
                   &(struct sql_text){.sql = query->sql,
                                      .charset = statement->charset,
                                      .connection_collation = query->connection_collation,
                                      .server_collation = query->server_collation,
                                      .db = db,
                                      .sql_mode = query->sql_mode,
                                      .server_version = server_version,
                                      .folds_names = folds_names,
                                      .is_thread_specific = event->flags & FLAG_THREAD_SPECIFIC});
    free(db);
    return true;
}

struct logged_statement *logged_statement_read(const struct event *event, uint32_t server_version,
                                               bool folds_names, struct fault *fault) {
    struct logged_statement *statement = memory_zeroed(1, sizeof *statement);
    struct event copy = *event;
    statement->storage = memory_copy(event->bytes.data, event->bytes.length);
    event_view(&copy, slice_of(statement->storage, event->bytes.length), event->has_checksum);
    if ((query_parse(&statement->query, &copy) || fail_malformed(event, fault)) &&
        read_text(statement, event, server_version, folds_names, fault))
        return statement;
    logged_statement_free(statement);
    return NULL;
}

void logged_statement_free(struct logged_statement *statement) {
    if (!statement)
        return;
    statement_free(&statement->reading);
    query_context_free(&statement->context);
    free(statement->storage);
    free(statement);
}
