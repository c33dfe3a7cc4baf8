#include "daemon/archive/shelf.h"

#include "daemon/source/source.h"
#include "daemon/state/checkpoint.h"
#include "daemon/system/log.h"
#include "decoder/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CLAIM_FILE ".binlogd-archive"
#define CLAIM_LAYOUT "{si ss sI}"

enum {
    CLAIM_VERSION = 1,
    WRITE_BYTES = 1 << 20,
};

static bool read_claim(struct shelf *shelf, struct fault *fault) {
    struct buffer text = {0};
    if (!directory_read_file(&shelf->directory, CLAIM_FILE, &text, fault))
        return errno == ENOENT;
    json_t *claim = json_loadb(text.data, text.length, 0, NULL);
    const char *uuid;
    json_int_t id;
    int version;
    bool is_read = claim &&
                   json_unpack(claim, CLAIM_LAYOUT, "version", &version, "server_uuid", &uuid,
                               "server_id", &id) == 0 &&
                   version == CLAIM_VERSION;
    if (is_read) {
        snprintf(shelf->server_uuid, sizeof shelf->server_uuid, "%s", uuid);
        shelf->server_id = (uint32_t)id;
    }
    bool is_later = json_integer_value(json_object_get(claim, "version")) > CLAIM_VERSION;
    json_decref(claim);
    buffer_free(&text);
    if (is_read)
        return true;
    if (is_later) {
        fault_set(fault, FAULT_USAGE, "\"%s\" was written by a later version of binlogd",
                  shelf->directory.path);
        return fail_hint(fault, "Upgrade binlogd.");
    }
    fault_set(fault, FAULT_DATA, "\"%s/" CLAIM_FILE "\" is damaged", shelf->directory.path);
    return fail_hint(fault, "Remove it: the newest file is then held against the server's.");
}

bool shelf_fail_foreign(const struct shelf *shelf, const char *evidence, struct fault *fault) {
    fault_set(fault, FAULT_DATA,
              "the server's log does not go on from " POSITION_FORMAT " in \"%s\": %s",
              POSITION_ARGS(shelf->end), shelf->directory.path, evidence);
    return fail_hint(fault, "The archive is left as it is. Take a new backup, and archive into a "
                            "new directory.");
}

bool shelf_claim(struct shelf *shelf, const char *server_uuid, struct fault *fault) {
    if (strcmp(shelf->server_uuid, server_uuid) == 0)
        return true;
    if (shelf->server_uuid[0])
        return shelf_fail_foreign(shelf, "it is another server", fault);
    json_t *claim = json_pack(CLAIM_LAYOUT, "version", CLAIM_VERSION, "server_uuid", server_uuid,
                              "server_id", (json_int_t)shelf->server_id);
    char *text = json_dumps(claim, JSON_INDENT(2));
    bool is_claimed =
        directory_replace_file(&shelf->directory, CLAIM_FILE, slice_of_text(text ?: ""), fault);
    if (is_claimed)
        snprintf(shelf->server_uuid, sizeof shelf->server_uuid, "%s", server_uuid);
    free(text);
    json_decref(claim);
    return is_claimed;
}

static bool find_newest(struct shelf *shelf, struct fault *fault) {
    DIR *listing = opendir(shelf->directory.path);
    if (!listing)
        return fail_file(fault, "list", shelf->directory.path);
    shelf->end = (struct position){0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');
        if (dot && strlen(dot) > 6 && !dot[1 + strspn(dot + 1, "0123456789")] &&
            log_name_compare(entry->d_name, shelf->end.file) > 0)
            position_set_file(&shelf->end, slice_of_text(entry->d_name));
    }
    closedir(listing);
    return true;
}

static void note_event(struct shelf *shelf, const struct event *event) {
    if (event->start == LOG_FIRST_OFFSET)
        shelf->file_created = event->time;
    if (event->start == LOG_FIRST_OFFSET || event_is_gtid(event))
        shelf->anchor = event->start;
    shelf->end.offset = event->end;
    shelf->is_finished = event->type == EVENT_ROTATE || event->type == EVENT_STOP;
}

static bool open_newest(struct shelf *shelf, int flags, struct fault *fault) {
    if (shelf->fd >= 0)
        close(shelf->fd);
    free(shelf->path);
    shelf->path = text_printf("%s/%s", shelf->directory.path, shelf->end.file);
    shelf->fd = open(shelf->path, O_RDWR | O_CLOEXEC | flags, 0600);
    return shelf->fd >= 0 || fail_file(fault, "open", shelf->path);
}

// Whatever follows the last sound event was torn by a crash, and is fetched again.
static bool measure_newest(struct shelf *shelf, struct fault *fault) {
    struct source *source = source_open_file(shelf->path, -1, fault);
    if (!source)
        return false;
    source->reader.keeps_payloads = true;
    struct event event;
    enum read_result result;
    while ((result = source_next(source, -1, &event, fault)) == READ_BYTES)
        note_event(shelf, &event);
    source_close(source);
    return result != READ_FAILED || fault->kind == FAULT_DATA;
}

bool shelf_open(struct shelf *shelf, const char *path, struct fault *fault) {
    enum { STUB_BYTES = 256 }; // no more than the head of a file
    *shelf = (struct shelf){.fd = -1, .server_id = server_id_random()};
    if (!directory_open(&shelf->directory, path, true, fault) ||
        !directory_lock(&shelf->directory, fault) || !read_claim(shelf, fault))
        return false;
    while (find_newest(shelf, fault)) {
        if (!shelf->end.file[0])
            return true;
        if (!open_newest(shelf, 0, fault) || !measure_newest(shelf, fault))
            return false;
        if (shelf->end.offset)
            return true;
        if (!shelf->server_uuid[0] || lseek(shelf->fd, 0, SEEK_END) > STUB_BYTES) {
            fault_set(fault, FAULT_DATA, "\"%s\" is not a binary log", shelf->path);
            return fail_hint(fault, "Move it out of the archive.");
        }
        if (unlink(shelf->path) != 0)
            return fail_file(fault, "remove", shelf->path);
    }
    return false;
}

void shelf_close(struct shelf *shelf) {
    if (shelf->fd >= 0)
        close(shelf->fd);
    free(shelf->path);
    buffer_free(&shelf->pending);
    directory_close(&shelf->directory);
}

static bool write_at_end(struct shelf *shelf, struct slice bytes, struct fault *fault) {
    off_t start = (off_t)(shelf->end.offset - bytes.length);
    if (!bytes.length)
        return true;
    shelf->is_dirty = true;
    if (lseek(shelf->fd, 0, SEEK_END) != start &&
        (ftruncate(shelf->fd, start) != 0 || lseek(shelf->fd, start, SEEK_SET) < 0))
        return fail_file(fault, "cut the torn end of", shelf->path);
    return file_write(shelf->fd, shelf->path, bytes, fault);
}

bool shelf_flush(struct shelf *shelf, struct fault *fault) {
    bool is_written = write_at_end(shelf, buffer_slice(&shelf->pending), fault);
    shelf->pending.length = 0;
    return is_written;
}

bool shelf_sync(struct shelf *shelf, struct fault *fault) {
    if (!shelf_flush(shelf, fault))
        return false;
    bool is_synced = !shelf->is_dirty || fdatasync(shelf->fd) == 0;
    shelf->is_dirty = false;
    return is_synced || fail_file(fault, "sync", shelf->path);
}

// As on the server, a flag in the first event says that a file is still being written.
static bool finish_file(struct shelf *shelf, struct fault *fault) {
    uint8_t flags;
    off_t place = LOG_FIRST_OFFSET + EVENT_FLAGS_OFFSET;
    if (!shelf_sync(shelf, fault))
        return false;
    if (ftruncate(shelf->fd, (off_t)shelf->end.offset) != 0 ||
        pread(shelf->fd, &flags, 1, place) != 1 ||
        pwrite(shelf->fd, &(uint8_t){flags & ~EVENT_FLAG_IN_USE}, 1, place) != 1)
        return fail_file(fault, "close", shelf->path);
    shelf->is_dirty = true;
    return shelf_sync(shelf, fault);
}

// The head is made durable at once, so that no crash leaves a long file without one.
static bool begin_file(struct shelf *shelf, const char *file, const struct event *event,
                       struct fault *fault) {
    if (shelf->end.offset && !finish_file(shelf, fault))
        return false;
    position_set_file(&shelf->end, slice_of_text(file));
    buffer_add_text(&shelf->pending, "\376bin");
    buffer_add_slice(&shelf->pending, event->bytes);
    shelf->pending.data[LOG_FIRST_OFFSET + EVENT_FLAGS_OFFSET] |= EVENT_FLAG_IN_USE;
    note_event(shelf, event);
    log_info("archiving %s", file);
    return open_newest(shelf, O_CREAT | O_EXCL, fault) && shelf_sync(shelf, fault) &&
           directory_sync(&shelf->directory, fault);
}

static bool compare(struct shelf *shelf, const struct event *event, struct fault *fault) {
    size_t skipped = event->start == LOG_FIRST_OFFSET ? EVENT_FLAGS_OFFSET + 1 : 0;
    size_t length = event->bytes.length - skipped;
    uint8_t *held = memory_resize(NULL, length, 1);
    bool is_same =
        event->end <= shelf->end.offset &&
        pread(shelf->fd, held, length, (off_t)(event->start + skipped)) == (ssize_t)length &&
        memcmp(held, event->bytes.data + skipped, length) == 0;
    free(held);
    return is_same || shelf_fail_foreign(shelf, "other events stand in that place", fault);
}

bool shelf_take(struct shelf *shelf, const char *file, const struct event *event,
                struct fault *fault) {
    bool is_same_file = strcmp(file, shelf->end.file) == 0;
    if (is_same_file && event->start < shelf->end.offset)
        return compare(shelf, event, fault);
    if (event->start != (is_same_file ? shelf->end.offset : LOG_FIRST_OFFSET))
        return shelf_fail_foreign(shelf, "the server left out some bytes", fault);
    if (!is_same_file)
        return begin_file(shelf, file, event, fault);
    if (shelf->pending.length + event->bytes.length > WRITE_BYTES && !shelf_flush(shelf, fault))
        return false;
    note_event(shelf, event);
    if (event->bytes.length > WRITE_BYTES)
        return write_at_end(shelf, event->bytes, fault);
    buffer_add_slice(&shelf->pending, event->bytes);
    return !shelf->is_finished || finish_file(shelf, fault);
}
