// Standard base64, padded, on one line.
#pragma once

#include "decoder/base/buffer.h"

// Appends the text, unquoted.
void base64_add(struct buffer *out, struct slice bytes);
// The same for `bytes` followed by as many zeros as make `length` bytes: what BINARY(n) holds.
void base64_add_filled(struct buffer *out, struct slice bytes, size_t length);
