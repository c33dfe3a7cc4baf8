#include "decoder/log/rows.h"

enum { VALUE_OPTION_JSON_DIFFS = 1 };

static struct image_columns read_image_columns(struct cursor *cursor, size_t column_count) {
    struct slice bitmap = cursor_take(cursor, (column_count + 7) / 8);
    struct image_columns columns = {bitmap.data, 0};
    for (size_t i = 0; i < bitmap.length; i++) {
        size_t bits = column_count - 8 * i; // the last byte's spare bits may be set
        unsigned mask = bits < 8 ? (1U << bits) - 1 : UINT8_MAX;
        columns.count += (size_t)__builtin_popcount(bitmap.data[i] & mask);
    }
    return columns;
}

bool rows_parse(struct rows *rows, const struct event *event) {
    struct cursor cursor = cursor_over(event->body);
    *rows = (struct rows){.has_json_diffs = event->type == EVENT_PARTIAL_UPDATE_ROWS};
    rows->table_id = cursor_uint(&cursor, 6);
    rows->flags = (uint16_t)cursor_uint(&cursor, 2);
    if (event->type >= EVENT_WRITE_ROWS) // extra data, whose length counts itself
        cursor_take(&cursor, cursor_uint(&cursor, 2) - 2);
    rows->column_count = cursor_packed(&cursor);
    if (event->type != EVENT_WRITE_ROWS && event->type != EVENT_WRITE_ROWS_V1)
        rows->before = read_image_columns(&cursor, rows->column_count);
    if (event->type != EVENT_DELETE_ROWS && event->type != EVENT_DELETE_ROWS_V1)
        rows->after = read_image_columns(&cursor, rows->column_count);
    rows->images = cursor_rest(&cursor);
    return !cursor.failed;
}

// Gives false if the value runs past `end`. This is the innermost loop, hence the bare pointers.
__attribute__((always_inline)) static inline bool
take_value(const struct column *column, const uint8_t **at, const uint8_t *end, size_t *length) {
    size_t width = column->prefix_bytes;
    *length = column->size;
    if (width) {
        if ((size_t)(end - *at) < width)
            return false;
        *length = width == 1 ? **at : width == 2 ? load_little(*at, 2) : load_little(*at, width);
        *at += width;
    }
    return (size_t)(end - *at) >= *length;
}

// An image is a bitmap of NULLs over the columns that it holds, then the other values.
// Inlined so that counting, which has no `cells`, stores nothing.
__attribute__((always_inline)) static inline void read_image(const struct image_columns *held,
                                                             const struct table_shape *shape,
                                                             struct cursor *images,
                                                             struct cell *cells) {
    const uint8_t *nulls = cursor_take(images, (held->count + 7) / 8).data;
    const uint8_t *at = images->at, *end = at + images->left;
    const struct column *columns = shape->columns;
    size_t count = images->failed ? 0 : shape->column_count;
    bool holds_all = held->count == count;
    for (size_t i = 0, index = 0; i < count; i++) {
        enum cell_state state = CELL_VALUE;
        size_t length = 0;
        if (!holds_all && !bitmap_has(held->bitmap, i)) {
            state = CELL_ABSENT;
        } else if (bitmap_has(nulls, index++)) {
            state = CELL_NULL;
        } else if (!take_value(&columns[i], &at, end, &length)) {
            cursor_fail(images);
            return;
        }
        if (cells) {
            cells[i].bytes.data = at;
            cells[i].bytes.length = length;
            cells[i].state = state;
        }
        at += length;
    }
    images->at = at;
    images->left = (size_t)(end - at);
}

// One bit for each JSON column of the table, held or not, says that it holds edits.
static const uint8_t *read_diff_bitmap(const struct table_shape *shape, struct cursor *images) {
    uint64_t options = cursor_packed(images);
    if (options & ~(uint64_t)VALUE_OPTION_JSON_DIFFS)
        cursor_fail(images);
    size_t json_count = 0;
    for (size_t i = 0; options && i < shape->column_count; i++)
        json_count += shape->columns[i].kind == COLUMN_JSON;
    struct slice bitmap = cursor_take(images, (json_count + 7) / 8);
    return bitmap.length ? bitmap.data : NULL;
}

static void mark_diffs(const struct table_shape *shape, const uint8_t *diffs, struct cell *after) {
    for (size_t i = 0, index = 0; i < shape->column_count; i++)
        if (shape->columns[i].kind == COLUMN_JSON && bitmap_has(diffs, index++) &&
            after[i].state == CELL_VALUE)
            after[i].state = CELL_JSON_DIFF;
}

__attribute__((always_inline)) static inline void
read_row(const struct rows *rows, const struct table_shape *shape, struct cursor *images,
         struct cell *before, struct cell *after) {
    if (rows->before.bitmap)
        read_image(&rows->before, shape, images, before);
    const uint8_t *diffs = rows->has_json_diffs ? read_diff_bitmap(shape, images) : NULL;
    if (rows->after.bitmap)
        read_image(&rows->after, shape, images, after);
    if (diffs && after && !images->failed)
        mark_diffs(shape, diffs, after);
}

void rows_read(const struct rows *rows, const struct table_shape *shape, struct cursor *images,
               struct cell *before, struct cell *after) {
    read_row(rows, shape, images, before, after);
}

bool rows_count(const struct rows *rows, const struct table_shape *shape, uint64_t *count) {
    if (rows->column_count != shape->column_count)
        return false;
    // A minimal image of a row of defaults has no bytes; replicas take the event as one row.
    if (rows->before.count + rows->after.count == 0 && !rows->has_json_diffs) {
        *count = 1;
        return rows->images.length == 0;
    }
    struct cursor images = cursor_over(rows->images);
    for (*count = 0; images.left; ++*count)
        read_row(rows, shape, &images, NULL, NULL);
    return !images.failed;
}
