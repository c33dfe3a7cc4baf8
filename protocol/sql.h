// The SQL connection, on libmysqlclient. Its session is utf8mb4, in UTC, with an empty sql_mode
// and autocommit. It never reconnects by itself. One thread uses it at a time.
#pragma once

#include "decoder/base/buffer.h"
#include "protocol/endpoint.h"

struct sql;

// The caller owns the result, and releases it with sql_close.
MUST_CHECK struct sql *sql_connect(const struct endpoint *endpoint, struct fault *fault);
void sql_close(struct sql *sql);

// Takes one row. Fields are borrowed for the call and followed by a NUL; SQL NULL has NULL `data`.
// Returning false, with the fault filled, ends the query.
typedef bool sql_row_handler(void *context, const struct slice *fields, size_t field_count,
                             struct fault *fault);

// Streams the result through `handler`, which may be NULL. A broken connection is FAULT_LINK and
// a missing grant FAULT_USAGE; other errors are FAULT_TRANSIENT. All have their `server_code`.
MUST_CHECK bool sql_query(struct sql *sql, const char *query, sql_row_handler *handler,
                          void *context, struct fault *fault);

// Append `name` in backticks, and `utf8` as a literal that is text under any sql_mode.
void sql_add_identifier(struct buffer *out, const char *name);
void sql_add_literal(struct buffer *out, const char *utf8);
