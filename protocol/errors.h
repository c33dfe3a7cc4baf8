// What MySQL's error numbers mean for binlogd, on either connection.
#pragma once

#include "decoder/base/cursor.h"
#include "decoder/base/fault.h"

enum {
    SERVER_UNKNOWN_DATABASE = 1049,
    SERVER_UNKNOWN_COLUMN = 1054,
    SERVER_TABLE_DENIED = 1142,
    SERVER_COLUMN_DENIED = 1143,
    SERVER_UNKNOWN_TABLE = 1146,
    SERVER_LOCK_TIMEOUT = 1205,
    SERVER_CANNOT_SEND_LOG = 1236,
    SERVER_TABLE_CHANGED = 1412,
};

// Fills the fault with the kind and the hint that go with `code`. Gives false.
bool error_fail(struct fault *fault, unsigned code, struct slice text);

// Whether the server gave up on one query, for a reason that no setting of binlogd's changes.
bool error_is_of_query(const struct fault *fault);
// Whether another replica with the same server id has ended this one's dump.
bool error_is_eviction(const struct fault *fault);
// Whether the server refused to send a transaction without a GTID, as under gtid_mode=ON.
bool error_is_anonymous_transaction(const struct fault *fault);
