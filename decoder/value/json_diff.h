// The JSON edits that the server logs under binlog_row_value_options=PARTIAL_JSON.
// Both functions return false if the edits are damaged or do not fit the document.
#pragma once

#include "decoder/base/buffer.h"

// Appends the edited document, as binary JSON like `document`.
MUST_CHECK bool json_diff_apply(struct buffer *out, struct slice document, struct slice edits);
// Appends the edits as text: [{"op":"replace","path":"$.a","value":1}].
MUST_CHECK bool json_diff_add_json(struct buffer *out, struct slice edits);
