// Table definitions as of one place in the log, moved forward by the DDL that the log holds.
// A definition is right or absent: a statement that cannot be followed makes its tables unknown.
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/schema/statement.h"
#include "decoder/value/column.h"

struct catalog;
struct table_definition;

// The caller owns the result, and releases it with catalog_free.
struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

// Grows whenever the contents change, and only then.
uint64_t catalog_revision(const struct catalog *catalog);
size_t catalog_table_count(const struct catalog *catalog);
// Whether some table may exist whose definition is unknown. True of a new catalog.
bool catalog_has_gaps(const struct catalog *catalog);

// Follows any logged statement. Returns false if it had to make a table unknown.
bool catalog_follow(struct catalog *catalog, const struct sql_text *text);

// NULL where unknown. Borrowed until the catalog next changes.
const struct table_definition *catalog_find(const struct catalog *catalog, const char *db,
                                            const char *table);
// Marks a table unknown; with a NULL `table` a whole database; with both NULL, everything.
void catalog_forget(struct catalog *catalog, const char *db, const char *table);
// Forgets all that the statement may have changed, a database's default charset included: what is
// left of a catalog read after the statement also holds before it.
void catalog_forget_changed(struct catalog *catalog, const struct statement *statement);
// Takes from `fresh` what `catalog` does not know. Both must stand for the same place in the log.
void catalog_fill_gaps(struct catalog *catalog, const struct catalog *fresh);

// The columns of a table map, and the primary key as indexes into them. All arrays and strings
// are from malloc; each label is an allocation of its own.
struct table_shape {
    struct column *columns;
    size_t column_count;
    size_t *key;
    size_t key_count;
};

// Whether the definition has the shape's columns: their count, and as far as both sides know,
// their kinds, sizes, signedness and nullability; and their names, if the shape has any.
bool definition_fits(const struct table_definition *definition, const struct table_shape *shape);
// Gives a fitting shape what it lacks: names, labels, the key, and `is_generated`.
void definition_describe(const struct table_definition *definition, struct table_shape *shape);

// The stored form, which is versioned. Loading gives an owned catalog, or FAULT_DATA.
void catalog_save(const struct catalog *catalog, struct buffer *out);
MUST_CHECK struct catalog *catalog_load(struct slice stored, struct fault *fault);
// Follows a script such as `mysqldump --no-data` writes. Faults are FAULT_USAGE and give the line.
MUST_CHECK bool catalog_follow_script(struct catalog *catalog, struct slice script,
                                      struct fault *fault);
