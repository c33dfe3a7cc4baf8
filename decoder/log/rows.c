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

static inline struct slice take_value(const struct column *column, struct cursor *images) {
    switch (column->prefix_bytes) {
    case 0:
        return cursor_take(images, column->size);
    case 1:
        return cursor_take(images, cursor_uint(images, 1));
    case 2:
        return cursor_take(images, cursor_uint(images, 2));
    default:
        return cursor_take(images, cursor_uint(images, column->prefix_bytes));
    }
}

// An image is a bitmap of NULLs over the columns that it holds, then the other values.
// Inlined so that counting, which has no `cells`, stores nothing.
__attribute__((always_inline)) static inline void read_image(const struct image_columns *held,
                                                             const struct table_shape *shape,
                                                             struct cursor *images,
                                                             struct cell *cells) {
    struct cursor cursor = *images;
    const uint8_t *nulls = cursor_take(&cursor, (held->count + 7) / 8).data;
    size_t count = cursor.failed ? 0 : shape->column_count;
    bool holds_all = held->count == count;
    for (size_t i = 0, index = 0; i < count; i++) {
        struct cell cell = {.state = CELL_VALUE};
        if (!holds_all && !bitmap_has(held->bitmap, i))
            cell.state = CELL_ABSENT;
        else if (bitmap_has(nulls, index++))
            cell.state = CELL_NULL;
        else
            cell.bytes = take_value(&shape->columns[i], &cursor);
        if (cells)
            cells[i] = cell;
    }
    *images = cursor;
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
