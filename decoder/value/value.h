// A stored value as the `json` format gives it. Safe to call from any thread.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/value/digits.h"
#include "decoder/value/number.h"

enum value_outcome {
    VALUE_EXACT,
    VALUE_JSON_NULL,  // a JSON column that holds JSON null
    VALUE_LOSSY,      // text with U+FFFD in place of some stored bytes
    VALUE_UNLABELLED, // an ENUM or SET given as its number
    VALUE_DAMAGED,    // no server stores these bytes; what was appended is meaningless
};

// `bytes` must have the column's size where the column has no length prefix.
MUST_CHECK enum value_outcome value_add_json(struct buffer *out, const struct column *column,
                                             struct slice bytes);
