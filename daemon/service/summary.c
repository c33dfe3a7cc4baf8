#include "daemon/service/summary.h"

#include <math.h>

enum { BAR_WIDTH = 20 };

static void add_duration(struct buffer *out, double seconds) {
    uint64_t whole = (uint64_t)fmin(ceil(seconds), UINT32_MAX);
    if (whole < 60)
        buffer_printf(out, "%" PRIu64 "s", whole);
    else if (whole < 3600)
        buffer_printf(out, "%" PRIu64 "m%02" PRIu64 "s", whole / 60, whole % 60);
    else
        buffer_printf(out, "%" PRIu64 "h%02" PRIu64 "m", whole / 3600, whole / 60 % 60);
}

static void add_size(struct buffer *out, double bytes) {
    const char *prefix = "KMGT";
    for (bytes /= 1024; bytes >= 1024 && prefix[1]; prefix++)
        bytes /= 1024;
    buffer_printf(out, "%.1f %ciB", bytes, *prefix);
}

static void add_time_left(struct buffer *out, uint64_t left, const struct pace *pace) {
    if (!left || pace->per_second < 1)
        return;
    buffer_add_text(out, ", ");
    add_duration(out, (double)left / pace->per_second);
    buffer_add_text(out, " left");
}

static void add_bar(struct buffer *out, uint64_t done, uint64_t left) {
    // The total is an estimate, so the bar is never full while there is work.
    int percent = (int)fmin(99, 100 * (double)done / fmax((double)(done + left), 1));
    buffer_add_char(out, '[');
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        buffer_add_char(out, cell < percent * BAR_WIDTH / 100 ? '#' : '-');
    buffer_printf(out, "] %2d%% ", percent);
}

static uint64_t rows_left(const struct standing *standing) {
    uint64_t total = standing->snapshot_estimated_rows;
    return total > standing->snapshot_rows ? total - standing->snapshot_rows : 0;
}

static void add_snapshot(struct buffer *out, const struct vitals *vitals) {
    const struct standing *standing = &vitals->standing;
    buffer_printf(out, "copying %s, %" PRIu64 " rows", standing->snapshot_table,
                  standing->snapshot_rows);
    add_time_left(out, rows_left(standing), &vitals->copying);
    if (standing->snapshot_tables_left > 1)
        buffer_printf(out, ", then %" PRIu64 " more", standing->snapshot_tables_left - 1);
}

void summary_add_progress(struct buffer *out, const struct vitals *vitals) {
    const struct standing *standing = &vitals->standing;
    if (standing->snapshot_table[0]) {
        add_bar(out, standing->snapshot_rows, rows_left(standing));
        add_snapshot(out, vitals);
    } else if (vitals->behind_bytes && vitals->read_bytes) {
        add_bar(out, vitals->read_bytes, vitals->behind_bytes);
        add_size(out, (double)vitals->behind_bytes);
        buffer_add_text(out, " to read");
        add_time_left(out, vitals->behind_bytes, &vitals->reading);
        if (standing->position.file[0])
            buffer_printf(out, ", at " POSITION_FORMAT, POSITION_ARGS(standing->position));
    }
}

static void add_state(struct buffer *out, const struct vitals *vitals) {
    static const char *const phrases[] = {
        [HEALTH_STARTING] = "connecting to",
        [HEALTH_CATCHING_UP] = "catching up with",
        [HEALTH_STREAMING] = "following",
        [HEALTH_DISCONNECTED] = "reconnecting to",
        [HEALTH_OUTPUT_STALLED] = "waiting for the output, following",
        [HEALTH_STUCK] = "making no progress with",
    };
    const char *source = vitals->standing.source;
    buffer_printf(out, "%s %s", phrases[vitals->health], source[0] ? source : "the source");
}

void summary_add_status(struct buffer *out, const struct vitals *vitals) {
    const struct standing *standing = &vitals->standing;
    size_t start = out->length;
    add_state(out, vitals);
    if (standing->position.file[0])
        buffer_printf(out, " at " POSITION_FORMAT, POSITION_ARGS(standing->position));
    if (!isnan(vitals->lag_s)) {
        buffer_add_text(out, ", lag ");
        add_duration(out, round(vitals->lag_s));
    }
    if (vitals->health == HEALTH_CATCHING_UP)
        add_time_left(out, vitals->behind_bytes, &vitals->reading);
    if (standing->snapshot_table[0]) {
        buffer_add_text(out, "; ");
        add_snapshot(out, vitals);
    }
    // A newline in a table's name would begin another assignment in a message to systemd.
    for (size_t i = start; i < out->length; i++)
        if ((uint8_t)out->data[i] < ' ' || out->data[i] == 0x7f)
            out->data[i] = '?';
}
