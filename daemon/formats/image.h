// A row image as a JSON object.
#pragma once

#include "daemon/formats/record.h"
#include "decoder/value/shortcut.h"
#include "decoder/value/value.h"

// Each column's `,"name":`, escaped once for all rows.
struct image_keys {
    struct buffer text;
    struct image_key {
        uint32_t offset, length; // in `text`
        enum shortcut shortcut;  // for the column's values
    } * columns;
    size_t room_bytes; // for all the keys, and a short value after each
};

void image_keys_init(struct image_keys *keys, const struct table_shape *shape);
void image_keys_free(struct image_keys *keys);

static inline void image_add_key(struct buffer *out, const struct image_keys *keys, size_t column) {
    const struct image_key *key = &keys->columns[column];
    buffer_commit(out, buffer_put_part(buffer_reserve(out, key->length),
                                       keys->text.data + key->offset, key->length));
}

// Members were appended from `start` on, each with a comma in front: makes an object of them.
static inline void image_close(struct buffer *out, size_t start) {
    if (out->length == start)
        buffer_add_char(out, ',');
    out->data[start] = '{';
    buffer_add_char(out, '}');
}

// The bit of a `value_outcome` in what the next two functions return.
#define OUTCOME_BIT(outcome) (1U << (outcome))

// Appends the cells that hold a value or NULL, and gives every outcome met.
unsigned image_add(struct buffer *out, const struct table_shape *shape,
                   const struct image_keys *keys, const struct cell *cells);
// The same for an update: the image before, `,"after":`, and the image after, whose unchanged
// columns are copied from the first one's text. `spans` is room for one more than the columns.
unsigned image_add_both(struct buffer *out, const struct table_shape *shape,
                        const struct image_keys *keys, const struct cell *before,
                        const struct cell *after, size_t *spans);
