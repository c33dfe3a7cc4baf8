// DECIMAL values in MySQL's packed form.
#pragma once

#include "decoder/base/buffer.h"

enum { DECIMAL_MAX_DIGITS = 81, DECIMAL_TEXT_BYTES = DECIMAL_MAX_DIGITS + 3 };

// 0 where no DECIMAL has this precision and scale.
size_t decimal_size_bytes(unsigned precision, unsigned scale);

// Appends the server's text, unquoted: -0.50. Returns false if no server stores these bytes.
MUST_CHECK bool decimal_add_text(struct buffer *out, struct slice bytes, unsigned precision,
                                 unsigned scale);
// The same into DECIMAL_TEXT_BYTES reserved in a buffer. Gives the end, or NULL.
MUST_CHECK char *decimal_put_text(char *at, struct slice bytes, unsigned precision, unsigned scale);

// The reverse: appends the packed form of the server's text.
void decimal_pack(struct buffer *out, const char *text, unsigned precision, unsigned scale);
