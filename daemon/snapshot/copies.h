// Which tables are copied, which are to be, and how far the current one is. It is all one JSON
// object, saved with the checkpoint:
//
//   {"done": {DB: {TABLE: true}}, "wanted": {DB: {TABLE: true}}, "current": {"db", "table", ...}}
#pragma once

#include "daemon/config/options.h"

#include <jansson.h>

// Gives a new one where `copies` is NULL, and else `copies` less the tables no longer selected:
// the stream passes over their changes, so they would need copying again.
json_t *copies_open(json_t *copies, const struct options *options, bool folds_names);

// Whether a table is done or wanted. `copies` may be NULL.
bool copies_has_any(const json_t *copies);
bool copies_is_done(const json_t *copies, const char *db, const char *table);
bool copies_is_wanted(const json_t *copies, const char *db, const char *table);
// If it is the current one, it starts over.
void copies_want(json_t *copies, const char *db, const char *table);
void copies_set_done(json_t *copies, const char *db, const char *table, bool is_done);
size_t copies_left(const json_t *copies);
// The table to work on, made current if none is; NULL where none is wanted. Borrowed until it is
// done or wanted again.
json_t *copies_current(json_t *copies);
// Makes the current table start over. False if there is none, or `copies` is NULL.
bool copies_drop_progress(json_t *copies);
