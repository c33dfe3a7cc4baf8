#include "daemon/formats/image.h"

#include "decoder/base/memory.h"
#include "decoder/value/json_text.h"

void image_keys_init(struct image_keys *keys, const struct table_shape *shape) {
    *keys =
        (struct image_keys){.offsets = memory_zeroed(shape->column_count + 1, sizeof(uint32_t))};
    for (size_t i = 0; i < shape->column_count; i++) {
        buffer_add_char(&keys->text, ',');
        json_add_string(&keys->text, slice_of_text(shape->columns[i].name));
        buffer_add_char(&keys->text, ':');
        keys->offsets[i + 1] = (uint32_t)keys->text.length;
    }
}

void image_keys_free(struct image_keys *keys) {
    buffer_free(&keys->text);
    free(keys->offsets);
}

__attribute__((always_inline)) static inline unsigned
add_member(struct buffer *out, const struct table_shape *shape, const struct image_keys *keys,
           const struct cell *cells, size_t column) {
    const struct cell *cell = &cells[column];
    if (cell->state > CELL_NULL)
        return 0;
    char *at = image_put_key(out, keys, column);
    if (cell->state == CELL_NULL) {
        buffer_commit(out, mempcpy(at, "null", 4));
    } else if (shape->columns[column].kind == COLUMN_INTEGER) {
        buffer_commit(out, value_put_integer(at, &shape->columns[column], cell->bytes));
    } else {
        buffer_commit(out, at);
        return OUTCOME_BIT(value_add_json(out, &shape->columns[column], cell->bytes));
    }
    return 0;
}

unsigned image_add(struct buffer *out, const struct table_shape *shape,
                   const struct image_keys *keys, const struct cell *cells, size_t *spans) {
    size_t start = out->length;
    unsigned outcomes = 0;
    for (size_t i = 0; i < shape->column_count; i++) {
        if (spans)
            spans[i] = out->length;
        outcomes |= add_member(out, shape, keys, cells, i);
    }
    if (spans)
        spans[shape->column_count] = out->length;
    image_close(out, start);
    return outcomes;
}

static void copy_members(struct buffer *out, size_t from, size_t to) {
    if (from == to)
        return;
    char *at = buffer_reserve(out, to - from);
    memcpy(at, out->data + from, to - from);
    *at = ','; // the first member's comma has become a brace
    out->length += to - from;
}

unsigned image_add_updated(struct buffer *out, const struct table_shape *shape,
                           const struct image_keys *keys, const struct cell *cells,
                           const struct cell *before, const size_t *spans) {
    size_t start = out->length, unchanged_from = 0;
    unsigned outcomes = 0;
    for (size_t i = 0; i < shape->column_count; i++) {
        if (cells[i].state == before[i].state && slice_equal(cells[i].bytes, before[i].bytes))
            continue;
        copy_members(out, spans[unchanged_from], spans[i]);
        outcomes |= add_member(out, shape, keys, cells, i);
        unchanged_from = i + 1;
    }
    copy_members(out, spans[unchanged_from], spans[shape->column_count]);
    image_close(out, start);
    return outcomes;
}
