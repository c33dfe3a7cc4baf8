// The archive's directory: copies of one server's binlog files, of which only the newest grows.
#pragma once

#include "daemon/system/files.h"
#include "decoder/log/event.h"
#include "decoder/log/position.h"

struct shelf {
    struct directory directory;
    char server_uuid[UUID_TEXT_LENGTH + 1]; // empty until it is claimed
    uint32_t server_id;

    struct position end; // of the last whole event; no file while the shelf is empty
    uint64_t anchor;     // where the last transaction before it begins
    uint32_t file_created;
    bool is_finished; // the server has closed that file

    // Private.
    int fd;
    char *path;
    struct buffer pending;
    bool is_dirty;
};

// Locks the directory, and finds the end of the last whole event. Release with shelf_close,
// whatever the result.
MUST_CHECK bool shelf_open(struct shelf *shelf, const char *path, struct fault *fault);
void shelf_close(struct shelf *shelf);
// Records whose files these are, or refuses another server.
MUST_CHECK bool shelf_claim(struct shelf *shelf, const char *server_uuid, struct fault *fault);

// Appends an event of `file`, beginning that file if it is a new one. An event that the shelf
// already holds is compared instead. Nothing that it holds whole is ever replaced.
MUST_CHECK bool shelf_take(struct shelf *shelf, const char *file, const struct event *event,
                           struct fault *fault);
MUST_CHECK bool shelf_flush(struct shelf *shelf, struct fault *fault);
MUST_CHECK bool shelf_sync(struct shelf *shelf, struct fault *fault);

// For a log that does not go on from what the shelf holds. Gives false.
bool shelf_fail_foreign(const struct shelf *shelf, const char *evidence, struct fault *fault);
