// From a SELECT's fields to a row image as the binary log has it. A copied row then takes the same
// way out as a streamed one, and cannot come out differently.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/schema/definition.h"

// Appends the expression that selects the quoted column `name` without loss.
void pack_add_expression(struct buffer *query, const struct column *column, struct slice name);
// Appends the image. There is a field for each column, followed by a NUL.
void pack_row(struct buffer *out, const struct table_shape *shape, const struct slice *fields);
