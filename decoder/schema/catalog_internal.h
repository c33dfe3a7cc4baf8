// The catalog's own files share its layout.
#pragma once

#include "decoder/schema/catalog.h"

#include <uthash.h>

struct table_entry {
    char *name;
    struct table_definition *definition; // NULL where the table is unknown, and may not exist
    UT_hash_handle hh;
};

struct database {
    char *name;
    const struct charset *charset; // NULL where unknown
    bool is_listed;                // a table without an entry does not exist
    struct table_entry *tables;
    UT_hash_handle hh;
};

struct catalog {
    struct database *databases;
    bool is_listed; // a database without an entry does not exist
    bool folds_names;
    uint64_t revision;
    size_t table_count; // of known ones
};

// These two give NULL where there is no entry, and take NULL.
struct database *catalog_database(const struct catalog *catalog, const char *db);
struct table_entry *catalog_entry(const struct catalog *catalog, const struct database *database,
                                  const char *table);
// Notes that the table, or with NULL the database, does not exist.
void catalog_remove(struct catalog *catalog, const char *db, const char *table);
