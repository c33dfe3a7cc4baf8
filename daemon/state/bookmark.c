#include "daemon/state/bookmark.h"

#include <stdio.h>

void bookmark_free(struct bookmark *bookmark) {
    gtid_set_free(&bookmark->gtids);
    gtid_set_free(&bookmark->ahead);
    *bookmark = (struct bookmark){0};
}

static void move_to(struct bookmark *bookmark, const struct reader *reader) {
    if (strcmp(bookmark->position.file, reader->position.file) != 0) {
        bookmark->position = reader->position;
        bookmark->last.start = 0;
    }
    bookmark->position.offset = reader->position.offset;
    bookmark->file_created = reader->file_created;
}

void bookmark_pass_transaction(struct bookmark *bookmark, const struct reader *reader,
                               const struct transaction *transaction) {
    const struct gtid *gtid = &transaction->head.gtid;
    move_to(bookmark, reader);
    gtid_set_add(&bookmark->gtids, gtid);
    bookmark->has_gtids = gtid->number != 0;
    bookmark->last.gtid = *gtid;
    bookmark->last.commit_us = transaction->head.original_commit_us;
    bookmark->last.start = transaction->start;
    if (bookmark->ahead.run_count) {
        struct gtid_set passed = {0};
        gtid_set_add(&passed, gtid);
        gtid_set_subtract(&bookmark->ahead, &passed);
        gtid_set_free(&passed);
    }
}

bool bookmark_pass_event(struct bookmark *bookmark, const struct reader *reader,
                         const struct event *event, struct fault *fault) {
    move_to(bookmark, reader);
    return event->type != EVENT_PREVIOUS_GTIDS || gtid_set_decode(&bookmark->gtids, event->body) ||
           fail_malformed(event, fault);
}

bool bookmark_fail_inside(const char *file, uint64_t offset, const struct transaction *transaction,
                          struct fault *fault) {
    fault_set(fault, FAULT_USAGE, "the start position %s:%" PRIu64 " lies inside a transaction",
              file, offset);
    return fail_hint(
        fault, "Start at %" PRIu64 " to get that transaction, or at %" PRIu64 " to leave it out.",
        transaction->start, transaction->end);
}

// Both packing and unpacking go by this.
#define LAYOUT "{ss ss sI sI ss sb s{ss sI sI} ss sI}"

json_t *bookmark_pack(const struct bookmark *bookmark) {
    struct gtid_set last = {0};
    gtid_set_add(&last, &bookmark->last.gtid);
    char *gtids = gtid_set_text(&bookmark->gtids), *ahead = gtid_set_text(&bookmark->ahead);
    char *last_gtid = gtid_set_text(&last);
    json_t *json = json_pack(
        LAYOUT, "server_uuid", bookmark->server_uuid, "file", bookmark->position.file, "pos",
        (json_int_t)bookmark->position.offset, "file_created", (json_int_t)bookmark->file_created,
        "gtid_set", gtids, "has_gtids", bookmark->has_gtids, "last", "gtid", last_gtid, "commit_us",
        (json_int_t)bookmark->last.commit_us, "start", (json_int_t)bookmark->last.start, "ahead",
        ahead, "not_before_us", (json_int_t)bookmark->not_before_us);
    gtid_set_free(&last);
    free(gtids);
    free(ahead);
    free(last_gtid);
    return json;
}

bool bookmark_unpack(struct bookmark *bookmark, json_t *json) {
    const char *uuid, *file, *gtids, *ahead, *last_gtid;
    json_int_t offset, created, commit_us, start, not_before_us;
    int has_gtids;
    if (json_unpack(json, LAYOUT, "server_uuid", &uuid, "file", &file, "pos", &offset,
                    "file_created", &created, "gtid_set", &gtids, "has_gtids", &has_gtids, "last",
                    "gtid", &last_gtid, "commit_us", &commit_us, "start", &start, "ahead", &ahead,
                    "not_before_us", &not_before_us) != 0)
        return false;
    *bookmark =
        (struct bookmark){.position.offset = (uint64_t)offset,
                          .file_created = (uint32_t)created,
                          .has_gtids = has_gtids,
                          .last = {.commit_us = (uint64_t)commit_us, .start = (uint64_t)start},
                          .not_before_us = (uint64_t)not_before_us};
    snprintf(bookmark->server_uuid, sizeof bookmark->server_uuid, "%s", uuid);
    position_set_file(&bookmark->position, slice_of_text(file));
    struct gtid_set last = {0};
    struct fault ignored;
    bool is_read = gtid_set_parse(&bookmark->gtids, gtids, &ignored) &&
                   gtid_set_parse(&bookmark->ahead, ahead, &ignored) &&
                   gtid_set_parse(&last, last_gtid, &ignored);
    if (last.run_count)
        bookmark->last.gtid = (struct gtid){last.runs[0].source, last.runs[0].intervals[0].first};
    gtid_set_free(&last);
    return is_read;
}

struct gtid_set bookmark_passed(const struct bookmark *bookmark) {
    struct gtid_set passed = {0};
    gtid_set_merge(&passed, &bookmark->gtids);
    gtid_set_subtract(&passed, &bookmark->ahead);
    return passed;
}
