// An ENUM or SET as the server's SELECT gives it.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/value/number.h"

// Appends the label, or a SET's labels parted by commas, unquoted. Appends nothing and returns
// false where a label is not established.
MUST_CHECK static inline bool labels_add_text(struct buffer *out, const struct column *column,
                                              struct slice bytes) {
    uint64_t number = number_unsigned(bytes);
    if (column->kind == COLUMN_ENUM) {
        struct slice label = enum_label(column, number);
        buffer_add_slice(out, label);
        return label.data != NULL;
    }
    if (!set_is_labelled(column, number))
        return false;
    for (uint64_t left = number; left; left &= left - 1) {
        if (left != number)
            buffer_add_char(out, ',');
        buffer_add_slice(out, column->labels[__builtin_ctzll(left)]);
    }
    return true;
}
