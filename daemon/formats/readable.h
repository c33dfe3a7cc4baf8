// Text that is safe to show on a terminal: nothing in it moves the cursor, begins a line, reorders
// what follows or hides. Such characters become \n, \t or \u202e, and bytes that are not UTF-8
// \xff.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/value/column.h"

// Leaves backslashes alone, so JSON stays JSON with the same meaning.
void readable_add(struct buffer *out, struct slice utf8);
// Doubles backslashes too, so that the original can be restored.
void readable_add_reversibly(struct buffer *out, struct slice utf8);
// In backticks, unless it is plain letters, digits, _, $ and @.
void readable_add_name(struct buffer *out, const char *name);

// A value for people: "text", 9.90, 0xCAFE, NULL. Returns false if it is damaged.
MUST_CHECK bool readable_add_cell(struct buffer *out, const struct column *column,
                                  const struct cell *cell, struct buffer *scratch);
