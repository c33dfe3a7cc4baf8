// Well-known text, spaced as the JTS library does it: "LINESTRING (0 1, 1 2)".
#pragma once

#include "decoder/base/buffer.h"

// Appends the text, unquoted. Returns false, with some text appended, where `bytes` is not the
// WKB of one geometry with finite coordinates, or nests too deeply.
MUST_CHECK bool wkt_add(struct buffer *out, struct slice bytes);

// Whether `bytes` is the WKB of a point with finite coordinates.
MUST_CHECK bool wkb_read_point(struct slice bytes, double *x, double *y);
// A stored geometry is its SRID and then its WKB, which this gives.
struct slice geometry_split(struct slice bytes, uint32_t *srid);
