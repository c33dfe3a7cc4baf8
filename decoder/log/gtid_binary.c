// A GTID set's binary form: a count of runs, then for each its UUID, a count of intervals, and
// each interval's first number and the one after its last. In the tagged form of MySQL 8.3, the
// count sits between two format bytes and a tag follows every UUID.
#include "decoder/log/gtid.h"

enum { FORMAT_PLAIN = 0, FORMAT_TAGGED = 1, FORMAT_SHIFT = 56 };

static bool decode_run(struct gtid_set *set, struct cursor *cursor, bool is_tagged) {
    struct gtid_source source = {0};
    struct slice uuid = cursor_take(cursor, UUID_BYTES);
    // The length is a variable-width integer, whose one-byte form is twice the value.
    uint8_t tag_prefix = is_tagged ? cursor_byte(cursor) : 0;
    struct slice tag = cursor_take(cursor, tag_prefix / 2);
    uint64_t count = cursor_uint(cursor, 8);
    if (cursor->failed || tag_prefix % 2 || !gtid_source_set_tag(&source, tag))
        return false;
    memcpy(source.uuid, uuid.data, UUID_BYTES);
    for (; count; count--) {
        uint64_t first = cursor_uint(cursor, 8);
        uint64_t end = cursor_uint(cursor, 8);
        if (first == 0 || end <= first || end - 1 > GTID_NUMBER_MAX)
            return false;
        gtid_set_add_interval(set, &source, (struct gtid_interval){first, end - 1});
    }
    return true;
}

bool gtid_set_decode(struct gtid_set *set, struct slice bytes) {
    struct cursor cursor = cursor_over(bytes);
    uint64_t count = cursor_uint(&cursor, 8);
    uint64_t format = count >> FORMAT_SHIFT;
    if (format == FORMAT_TAGGED && (uint8_t)count == FORMAT_TAGGED)
        count = count << 8 >> 16;
    else if (format != FORMAT_PLAIN)
        return false;
    for (; count; count--)
        if (!decode_run(set, &cursor, format == FORMAT_TAGGED))
            return false;
    return !cursor.failed && cursor.left == 0;
}

static void encode_run(const struct gtid_run *run, bool is_tagged, struct buffer *out) {
    buffer_add(out, run->source.uuid, UUID_BYTES);
    if (is_tagged) {
        buffer_add_little(out, 2 * strlen(run->source.tag), 1);
        buffer_add_text(out, run->source.tag);
    }
    buffer_add_little(out, run->interval_count, 8);
    for (size_t i = 0; i < run->interval_count; i++) {
        buffer_add_little(out, run->intervals[i].first, 8);
        buffer_add_little(out, run->intervals[i].last + 1, 8);
    }
}

static size_t count_untagged(const struct gtid_set *set) {
    size_t count = 0;
    for (size_t i = 0; i < set->run_count; i++)
        count += set->runs[i].source.tag[0] == '\0';
    return count;
}

void gtid_set_encode_untagged(const struct gtid_set *set, struct buffer *out) {
    buffer_add_little(out, count_untagged(set), 8);
    for (size_t i = 0; i < set->run_count; i++)
        if (set->runs[i].source.tag[0] == '\0')
            encode_run(&set->runs[i], false, out);
}

void gtid_set_encode(const struct gtid_set *set, struct buffer *out) {
    if (count_untagged(set) == set->run_count) {
        gtid_set_encode_untagged(set, out);
        return;
    }
    buffer_add_little(out, FORMAT_TAGGED, 1);
    buffer_add_little(out, set->run_count, 6);
    buffer_add_little(out, FORMAT_TAGGED, 1);
    for (size_t i = 0; i < set->run_count; i++)
        encode_run(&set->runs[i], true, out);
}
