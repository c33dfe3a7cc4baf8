// Lag is the age of the oldest change that may still be undelivered. The age of the last
// transaction would not do: on an idle server it grows although nothing is missing. So a stream
// that flows has the delay of its last transaction, one that has heard the server say "nothing
// more" has none, and one that is held up ages from the last moment at which it was complete.
#include "daemon/service/vitals.h"

#include "decoder/value/utf8.h"

#include <math.h>
#include <sys/param.h>

enum {
    HELD_UP_MS = 1000,
    STALL_MAX_MS = 30000, // three heartbeats of waiting for the output are a stall, or this
    STUCK_MS = 60000,     // beyond three heartbeats
    HUNG_MS = 600000,     // likewise
    BEHIND_S = 5,
    PACE_STEP_MS = 500,
    PACE_MEMORY_MS = 5000,
};

const char *health_name(enum health health) {
    static const char *const names[] = {
        [HEALTH_STARTING] = "starting",
        [HEALTH_CATCHING_UP] = "catching_up",
        [HEALTH_STREAMING] = "streaming",
        [HEALTH_DISCONNECTED] = "disconnected",
        [HEALTH_OUTPUT_STALLED] = "output_stalled",
        [HEALTH_STUCK] = "stuck",
    };
    return names[health];
}

// Another thread may have read the clock later than this one did.
static uint64_t excess(uint64_t value, uint64_t base) {
    return value > base ? value - base : 0;
}

static double age_s(uint64_t now_ms, uint64_t then_ms) {
    return then_ms ? (double)excess(now_ms, then_ms) / 1000 : NAN;
}

static void make_valid(char *text) {
    for (char *at = text; *at;) {
        int length = utf8_measure(slice_of(at, strnlen(at, 4)));
        if (length < 0)
            *at = '?';
        at += MAX(length, 1);
    }
}

static void copy_stats(struct vitals *vitals, struct stats *stats) {
    vitals->standing = stats_standing(stats);
    make_valid(vitals->standing.source);
    make_valid(vitals->standing.position.file);
    make_valid(vitals->standing.snapshot_table);
    for (int op = 0; op < OP_COUNT; op++)
        vitals->records[op] = stats->records[op];
    vitals->transactions = stats->transactions;
    vitals->read_bytes = stats->read_bytes;
    vitals->written_bytes = stats->written_bytes;
    vitals->reconnects = stats->reconnects;
    vitals->spill_bytes = stats->spill_bytes;
    vitals->unknown_names = stats->unknown_names;
    vitals->behind_bytes = vitals->standing.is_caught_up
                               ? 0
                               : excess(vitals->standing.backlog_bytes, vitals->read_bytes);
}

static void update_pace(struct pace *pace, uint64_t count, uint64_t now_ms) {
    double elapsed_ms = (double)(now_ms - pace->counted_ms);
    if (!pace->count || count < pace->count) { // not begun, or begun again for another table
        *pace = (struct pace){count, now_ms, 0};
    } else if (elapsed_ms >= PACE_STEP_MS) {
        double latest = (double)(count - pace->count) * 1000 / elapsed_ms;
        double weight = pace->per_second > 0 ? elapsed_ms / (elapsed_ms + PACE_MEMORY_MS) : 1;
        *pace = (struct pace){count, now_ms, weight * latest + (1 - weight) * pace->per_second};
    }
}

static void update_lag(struct vitals *vitals, uint64_t wall_us) {
    const struct standing *standing = &vitals->standing;
    bool is_silent = vitals->silence_s * 1000 > vitals->heartbeat_ms + HELD_UP_MS;
    bool is_waiting = vitals->output_wait_s * 1000 > HELD_UP_MS;
    bool is_held_up = !standing->is_connected || is_silent || is_waiting;
    vitals->complete_us = MAX(vitals->complete_us, standing->commit_us);
    if (standing->is_caught_up && !is_held_up && !isnan(vitals->silence_s))
        vitals->complete_us =
            MAX(vitals->complete_us, excess(wall_us, (uint64_t)(vitals->silence_s * 1e6)));

    if (standing->is_caught_up && !is_held_up)
        vitals->lag_s = 0;
    else if (!vitals->complete_us)
        vitals->lag_s = NAN;
    else
        vitals->lag_s =
            (double)excess(is_held_up ? wall_us : standing->taken_us, vitals->complete_us) / 1e6;
    // What was taken in long ago may be what the output has still not accepted.
    if (is_waiting)
        vitals->lag_s = fmax(vitals->lag_s, vitals->output_wait_s);
}

static void update_health(struct vitals *vitals, bool is_writing, uint64_t heard_ms,
                          uint64_t now_ms) {
    const struct standing *standing = &vitals->standing;
    uint64_t activity = heard_ms + vitals->read_bytes + vitals->written_bytes +
                        vitals->transactions + standing->snapshot_rows;
    if (activity != vitals->activity || is_writing || !standing->is_connected || !vitals->active_ms)
        vitals->active_ms = now_ms;
    vitals->activity = activity;
    vitals->was_connected |= standing->is_connected;
    uint64_t patience_ms = 3 * (uint64_t)vitals->heartbeat_ms;
    uint64_t overdue_ms = excess(now_ms - vitals->active_ms, patience_ms);
    // A snapshot's query may be slow to give its first row, and has a timeout of its own.
    vitals->is_hung = overdue_ms > HUNG_MS && !standing->snapshot_table[0];

    if (vitals->output_wait_s * 1000 > (double)MAX(HELD_UP_MS, MIN(patience_ms, STALL_MAX_MS)))
        vitals->health = HEALTH_OUTPUT_STALLED;
    else if (!standing->is_connected)
        vitals->health = vitals->was_connected ? HEALTH_DISCONNECTED : HEALTH_STARTING;
    else if (overdue_ms > STUCK_MS)
        vitals->health = HEALTH_STUCK;
    else if (vitals->behind_bytes || vitals->lag_s > BEHIND_S)
        vitals->health = HEALTH_CATCHING_UP;
    else
        vitals->health = HEALTH_STREAMING;
}

void vitals_update(struct vitals *vitals, struct stats *stats, uint64_t steady_ms,
                   uint64_t wall_us) {
    copy_stats(vitals, stats);
    uint64_t heard_ms = stats->heard_ms;
    double wait_s =
        fmax(age_s(steady_ms, stats->writing_since_ms), age_s(steady_ms, stats->syncing_since_ms));
    vitals->output_wait_s = fmax(wait_s, 0);
    vitals->silence_s = age_s(steady_ms, heard_ms);
    vitals->checkpoint_age_s = age_s(steady_ms, stats->checkpoint_ms);
    update_pace(&vitals->reading, vitals->read_bytes, steady_ms);
    update_pace(&vitals->copying, vitals->standing.snapshot_rows, steady_ms);
    update_lag(vitals, wall_us);
    update_health(vitals, !isnan(wait_s), heard_ms, steady_ms);
}
