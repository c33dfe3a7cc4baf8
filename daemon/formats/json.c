#include "daemon/formats/json.h"

#include "decoder/base/memory.h"
#include "decoder/value/json_text.h"

static void *layout_new(const struct table *table, const struct options *options) {
    (void)options;
    const struct table_shape *shape = &table->shape;
    struct json_layout *layout = memory_zeroed(1, sizeof *layout);
    image_keys_init(&layout->keys, shape);
    buffer_add_text(&layout->names, ",\"db\":");
    json_add_string(&layout->names, slice_of_text(table->db));
    buffer_add_text(&layout->names, ",\"table\":");
    json_add_string(&layout->names, slice_of_text(table->name));
    buffer_add_text(&layout->key, ",\"pk\":[");
    for (size_t i = 0; i < shape->key_count; i++) {
        buffer_add_text(&layout->key, i ? "," : "");
        json_add_string(&layout->key, slice_of_text(shape->columns[shape->key[i]].name));
    }
    buffer_add_text(&layout->key, table->positional ? "],\"positional\":true" : "]");
    return layout;
}

static void layout_free(void *owned) {
    struct json_layout *layout = owned;
    image_keys_free(&layout->keys);
    buffer_free(&layout->names);
    buffer_free(&layout->key);
    free(layout);
}

static void write_envelope(struct buffer *out, const struct origin *origin) {
    out->length = 0;
    origin_add_members(out, origin);
    json_add_unsigned(out, origin->end);
    buffer_add_text(out, ",\"ts\":");
    json_add_instant(out, origin->commit_us);
    buffer_add_text(out, ",\"xid\":");
    if (origin->has_xid)
        json_add_unsigned(out, origin->xid);
    else
        buffer_add_text(out, "null");
    buffer_add_text(out, ",\"seq\":");
}

static unsigned add_images(struct renderer *renderer, const struct record *record) {
    struct buffer *out = &renderer->page.text;
    const struct table_shape *shape = &record->table->shape;
    const struct image_keys *keys = &((const struct json_layout *)record->layout)->keys;
    if (!record->before) {
        buffer_add_text(out, ",\"after\":");
        return image_add(out, shape, keys, record->after, NULL);
    }
    renderer->scratch[0].length = 0;
    size_t *spans =
        (void *)buffer_reserve(&renderer->scratch[0], (shape->column_count + 1) * sizeof *spans);
    buffer_add_text(out, ",\"before\":");
    unsigned outcomes = image_add(out, shape, keys, record->before, spans);
    if (!record->after)
        return outcomes;
    buffer_add_text(out, ",\"after\":");
    return outcomes | image_add_updated(out, shape, keys, record->after, record->before, spans);
}

static bool add_row(struct renderer *renderer, const struct record *record, struct fault *fault) {
    const struct json_layout *layout = record->layout;
    buffer_add_slice(&renderer->page.text, buffer_slice(&layout->key));
    if (!record->before && !record->after)
        return true;
    unsigned outcomes = add_images(renderer, record) & ~OUTCOME_BIT(VALUE_EXACT);
    bool is_plain = !outcomes && !record->query.data && !record->has_json_diff;
    return is_plain || json_add_remarks(renderer, record, outcomes, fault);
}

static inline void add_op(struct buffer *out, enum record_op op) {
    if (op == OP_INSERT)
        buffer_add_text(out, "{\"op\":\"insert\"");
    else if (op == OP_UPDATE)
        buffer_add_text(out, "{\"op\":\"update\"");
    else {
        buffer_add_text(out, "{\"op\":\"");
        buffer_add_text(out, record_op_name(op));
        buffer_add_char(out, '"');
    }
}

bool json_add_record(struct renderer *renderer, const struct record *record, struct fault *fault) {
    struct buffer *out = &renderer->page.text;
    const struct json_layout *layout = record->layout;
    add_op(out, record->op);
    if (record->statement)
        json_add_statement_names(out, record);
    else
        buffer_add_slice(out, buffer_slice(&layout->names));
    if (record->is_first_of_origin)
        write_envelope(&renderer->origin_text, record->origin);
    buffer_add_slice(out, buffer_slice(&renderer->origin_text));
    json_add_unsigned(out, record->seq);
    if (!(record->statement ? json_add_statement : add_row)(renderer, record, fault))
        return false;
    if (record->is_last)
        buffer_add_text(out, ",\"commit\":true");
    buffer_add_char(out, '}');
    return true;
}

static bool add_line(struct renderer *renderer, const struct record *record, struct fault *fault) {
    if (!json_add_record(renderer, record, fault))
        return false;
    buffer_add_char(&renderer->page.text, '\n');
    return true;
}

// Takes what comes before `member`, which no string can hold, as its quotes would be escaped.
static struct slice take_until(struct cursor *line, const char *member) {
    const uint8_t *found = line->left ? memmem(line->at, line->left, member, strlen(member)) : NULL;
    return cursor_take(line, found ? (size_t)(found - line->at) : line->left);
}

// Covers what identifies the record. Its place counts only where it has no GTID.
static uint64_t fingerprint(struct slice text) {
    if (slice_starts_with(text, "{\"op\":\"snapshot"))
        return 0;
    struct cursor line = cursor_over(text);
    uint64_t hash = fingerprint_add(0, take_until(&line, "\"gtid\":"));
    struct slice gtid = take_until(&line, "\"file\":"), place = take_until(&line, "\"seq\":");
    hash = fingerprint_add(hash, slice_is(gtid, "\"gtid\":null,") ? place : gtid);
    return fingerprint_add(hash, take_until(&line, ","));
}

const struct format json_format = {
    .name = "json",
    .is_json_lines = true,
    .carries_statements = true,
    .carries_snapshots = true,
    .layout_new = layout_new,
    .layout_free = layout_free,
    .add_record = add_line,
    .add_messages = json_add_messages,
    .fingerprint = fingerprint,
};
