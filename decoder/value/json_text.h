// The pieces of JSON text. Each function appends to `out`.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/value/charset.h"

// A quoted, escaped string. Returns false if `text` was not valid: U+FFFD stands there.
bool json_add_string(struct buffer *out, struct slice utf8);
bool json_add_converted(struct buffer *out, const struct charset *charset, struct slice text);
// The inside of a string, without the quotes. Returns false as json_add_string does.
bool json_add_escaped(struct buffer *out, struct slice utf8);
// A quoted string of padded base64.
void json_add_base64(struct buffer *out, struct slice bytes);
void json_add_unsigned(struct buffer *out, uint64_t number);
void json_add_signed(struct buffer *out, int64_t number);
// The shortest number that reads back to the same bits; null for an infinity or a NaN.
void json_add_double(struct buffer *out, double number);
void json_add_float(struct buffer *out, float number);
// Quoted, in UTC, with six fraction digits: "2020-06-29T01:21:53.676335Z".
void json_add_instant(struct buffer *out, uint64_t epoch_us);
