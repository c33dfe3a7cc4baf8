// The optional fields at the end of a table map: signs and charsets, and with
// binlog_row_metadata=FULL also names, labels and the key.
#pragma once

#include "decoder/schema/catalog.h"

// Completes the columns, whose strings are all COLUMN_TEXT until their charsets are known.
MUST_CHECK bool table_metadata_read(struct table_shape *shape, struct slice fields,
                                    uint32_t server_version, struct fault *fault);
