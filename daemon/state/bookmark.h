// How far the stream has come, and enough of that history to know it again.
#pragma once

#include "daemon/stream/transaction.h"

#include <jansson.h>

// A zeroed struct is nowhere. Release with bookmark_free.
struct bookmark {
    char server_uuid[UUID_TEXT_LENGTH + 1];
    struct position position; // in that server's log; empty just after a failover
    uint32_t file_created;
    struct gtid_set gtids; // all that is behind it
    bool has_gtids;        // no transaction without a GTID is needed to tell where it is

    // The last transaction passed.
    struct {
        struct gtid gtid;
        uint64_t commit_us; // on the original source; 0 where there was none
        uint64_t start;     // in the position's file; 0 where it lies in another
    } last;

    // What the start options leave out, though it lies further on. Its DDL is still followed.
    struct gtid_set ahead; // part of `gtids`
    uint64_t not_before_us;
};

void bookmark_free(struct bookmark *bookmark);

void bookmark_pass_transaction(struct bookmark *bookmark, const struct reader *reader,
                               const struct transaction *transaction);
// For an event that is in the file, and in no transaction.
MUST_CHECK bool bookmark_pass_event(struct bookmark *bookmark, const struct reader *reader,
                                    const struct event *event, struct fault *fault);

// Refuses a start position that lies within the transaction. Gives false.
bool bookmark_fail_inside(const char *file, uint64_t offset, const struct transaction *transaction,
                          struct fault *fault);

// The stored form. The caller owns the result.
json_t *bookmark_pack(const struct bookmark *bookmark);
MUST_CHECK bool bookmark_unpack(struct bookmark *bookmark, json_t *json);
// The transactions that the log holds before it. Release with gtid_set_free.
struct gtid_set bookmark_passed(const struct bookmark *bookmark);
