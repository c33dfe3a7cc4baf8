// Today's table definitions, from information_schema. Takes no lock.
#pragma once

#include "decoder/schema/catalog.h"
#include "protocol/sql.h"

// Reads one table, or with a NULL `db` and `table`, every table. A table that DDL touches while
// this runs may come out wrong: the caller finds that DDL in the log and forgets the table.
// The caller owns the result.
MUST_CHECK struct catalog *server_read_catalog(struct sql *sql, const char *db, const char *table,
                                               struct fault *fault);
