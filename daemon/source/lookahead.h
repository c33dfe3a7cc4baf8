// Names from the server. Today's definition of a table also holds at an earlier place in the log
// if no DDL in between touches the table, so the log is read ahead to find out.
#pragma once

#include "daemon/source/upstream.h"
#include "decoder/schema/catalog.h"

// What has been seen of one server's log. A zeroed struct has seen nothing.
struct lookahead {
    struct change *changes; // for each name, the last DDL on it
    struct position end;    // of what has been read
    bool has_read_all;      // the whole catalog
};

void lookahead_free(struct lookahead *lookahead);

// Fills the catalog, which stands for `here`, with what is provably right there: for this table at
// least, or with a NULL `db`, for all. `here` never moves back between calls.
MUST_CHECK bool lookahead_fill(struct lookahead *lookahead, struct upstream *upstream,
                               struct catalog *catalog, const struct position *here, const char *db,
                               const char *table, struct fault *fault);

// Fills an empty catalog for a place at the log's end, and gives that place. Where DDL runs
// meanwhile, it tries a few times more before it leaves tables unknown.
MUST_CHECK bool lookahead_fill_latest(struct upstream *upstream, struct catalog *catalog,
                                      struct position *end, struct fault *fault);
