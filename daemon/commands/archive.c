#include "daemon/archive/shelf.h"
#include "daemon/commands/commands.h"
#include "daemon/source/reconnect.h"
#include "daemon/system/clock.h"
#include "daemon/system/log.h"

enum { CHORES_MS = 50, IDLE_MS = 250 };

struct archiving {
    struct shelf shelf;
    struct standing standing;
    uint64_t chores_ms, sync_ms;
};

// Files are copied whole, so a start option only chooses the first of them.
static bool choose_first(const struct start *start, const struct inventory *inventory,
                         struct position *from, struct fault *fault) {
    const struct position *file = start->kind == START_LATEST ? inventory_end(inventory)
                                  : start->kind == START_POSITION
                                      ? log_list_find(&inventory->logs, start->position.file)
                                      : &inventory->logs.files[0];
    if (!file) {
        fault_set(fault, FAULT_USAGE, "the server has no log \"%s\"", start->position.file);
        return fail_hint(fault, "`binlogd logs` lists those that it has.");
    }
    *from = *file;
    from->offset = LOG_FIRST_OFFSET;
    return true;
}

// The last transaction is fetched again, to be held against the copy.
static bool choose_resumption(const struct shelf *shelf, const struct inventory *inventory,
                              struct position *from, struct fault *fault) {
    const struct position *file = log_list_find(&inventory->logs, shelf->end.file);
    const struct position *oldest = &inventory->logs.files[0];
    *from = file ? *file : *oldest;
    from->offset = file ? shelf->anchor : LOG_FIRST_OFFSET;
    if (file)
        return file->offset >= shelf->end.offset ||
               shelf_fail_foreign(shelf, "its own copy of that file is shorter", fault);
    return (shelf->is_finished && log_name_follows(oldest->file, shelf->end.file)) ||
           shelf_fail_foreign(shelf, "what follows is purged, or the log was reset", fault);
}

static bool begin(struct archiving *archiving, struct session *session, struct fault *fault) {
    struct shelf *shelf = &archiving->shelf;
    struct upstream *upstream = &session->upstream;
    const struct options *options = session->service->options;
    struct inventory inventory;
    struct position from;
    bool is_placed = inventory_read(&inventory, upstream, fault) &&
                     shelf_claim(shelf, upstream->facts.uuid, fault) &&
                     (shelf->end.offset ? choose_resumption(shelf, &inventory, &from, fault)
                                        : choose_first(&options->start, &inventory, &from, fault));
    if (is_placed) {
        session->end = *inventory_end(&inventory);
        archiving->standing.backlog_bytes =
            session->service->stats.read_bytes + inventory_bytes_after(&inventory, &from);
        session->source =
            upstream_dump(upstream, &from, NULL, options->server_id ?: shelf->server_id, fault);
    }
    inventory_free(&inventory);
    upstream_rest(upstream);
    if (!session->source)
        return false;
    session->source->reader.keeps_payloads = true;
    log_info("following %s from " POSITION_FORMAT, upstream->address, POSITION_ARGS(from));
    return true;
}

static bool do_chores(struct archiving *archiving, struct session *session, struct fault *fault) {
    struct service *service = session->service;
    uint64_t now_ms = clock_steady_ms();
    archiving->chores_ms = now_ms + CHORES_MS;
    archiving->standing.position = archiving->shelf.end;
    session_count(session);
    stats_publish(&service->stats, &archiving->standing);
    if (service->is_stopping)
        return fail(fault, FAULT_CANCELLED, "stopped");
    if (now_ms < archiving->sync_ms)
        return true;
    archiving->sync_ms = now_ms + (uint64_t)service->options->checkpoint_interval_ms;
    service->stats.syncing_since_ms = now_ms;
    bool is_synced = shelf_sync(&archiving->shelf, fault);
    service->stats.syncing_since_ms = 0;
    service->stats.checkpoint_ms = clock_steady_ms();
    return is_synced;
}

static bool take_event(struct archiving *archiving, struct session *session,
                       const struct event *event, struct fault *fault) {
    const struct reader *reader = &session->source->reader;
    struct shelf *shelf = &archiving->shelf;
    struct standing *standing = &archiving->standing;
    struct gtid_event head;
    if (event->type == EVENT_FORMAT_DESCRIPTION && event->time != shelf->file_created &&
        strcmp(reader->position.file, shelf->end.file) == 0)
        return shelf_fail_foreign(shelf, "its own file of that name was begun at another time",
                                  fault);
    standing->is_caught_up = event_is_heartbeat(event);
    if (event->start == event->end)
        return true;
    if (event_is_gtid(event) && gtid_event_parse(&head, event)) {
        standing->commit_us = head.original_commit_us;
        standing->taken_us = clock_wall_us();
        session->service->stats.transactions++;
    }
    session->service->stats.written_bytes += event->bytes.length;
    return shelf_take(shelf, reader->position.file, event, fault);
}

static bool copy_events(struct archiving *archiving, struct session *session, struct fault *fault) {
    const struct reader *reader = &session->source->reader;
    while (!session->service->options->stop.at_end || !reader->file_created ||
           position_compare(&reader->position, &session->end) < 0) {
        if (clock_steady_ms() >= archiving->chores_ms && !do_chores(archiving, session, fault))
            return false;
        struct event event;
        enum read_result result = session_next(session, 0, &event, fault);
        if (result == READ_IDLE)
            result = shelf_flush(&archiving->shelf, fault)
                         ? session_next(session, IDLE_MS, &event, fault)
                         : READ_FAILED;
        if (result == READ_FAILED ||
            (result == READ_BYTES && !take_event(archiving, session, &event, fault)))
            return false;
    }
    return true;
}

static bool run_session(void *context, struct session *session, struct fault *fault) {
    struct archiving *archiving = context;
    struct standing *standing = &archiving->standing;
    memcpy(standing->source, session->upstream.address, sizeof standing->source);
    standing->is_connected = begin(archiving, session, fault);
    bool is_done = standing->is_connected && copy_events(archiving, session, fault);
    standing->is_connected = false;
    stats_publish(&session->service->stats, standing);
    return (!is_done && fault->kind == FAULT_TRANSIENT)
               ? false
               : shelf_sync(&archiving->shelf, fault) && is_done;
}

static bool run(struct service *service, struct fault *fault) {
    struct archiving archiving = {0};
    bool is_done = shelf_open(&archiving.shelf, service->options->operands.items[0], fault);
    if (is_done) {
        service_set_ready(service);
        is_done = reconnect_run(service, run_session, &archiving, fault);
    }
    shelf_close(&archiving.shelf);
    return is_done;
}

int command_archive(struct options *options, int argc, char **argv) {
    return service_run(run, options, argc, argv);
}
