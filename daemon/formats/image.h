// A row image as a JSON object.
#pragma once

#include "daemon/formats/record.h"
#include "decoder/value/value.h"

// Each column's `,"name":`, escaped once for all rows.
struct image_keys {
    struct buffer text;
    uint32_t *offsets; // one a column, and then the end
};

void image_keys_init(struct image_keys *keys, const struct table_shape *shape);
void image_keys_free(struct image_keys *keys);

// Writes the key, with room for a number after it, and gives its end for the caller to commit.
static inline char *image_put_key(struct buffer *out, const struct image_keys *keys,
                                  size_t column) {
    const char *key = keys->text.data + keys->offsets[column];
    size_t length = keys->offsets[column + 1] - keys->offsets[column];
    char *at = buffer_reserve(out, length + DIGITS_NUMBER_BYTES);
    memcpy(at, key, 16); // a fixed width needs no call, and both buffers have the slack
    if (length > 16)
        memcpy(at, key, length);
    return at + length;
}

static inline void image_add_key(struct buffer *out, const struct image_keys *keys, size_t column) {
    buffer_commit(out, image_put_key(out, keys, column));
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

// Appends the cells that hold a value or NULL, and gives every outcome met. `spans` may be NULL;
// it takes the offset in `out` at which each column starts, and then the end.
unsigned image_add(struct buffer *out, const struct table_shape *shape,
                   const struct image_keys *keys, const struct cell *cells, size_t *spans);
// The same for the image after an update. Columns that equal `before` are copied from its text,
// which is still in `out` at `spans`, and add no outcome.
unsigned image_add_updated(struct buffer *out, const struct table_shape *shape,
                           const struct image_keys *keys, const struct cell *cells,
                           const struct cell *before, const size_t *spans);
