// What a CREATE TABLE or ALTER TABLE does to the columns, the primary key and the default charset.
// Creating a table is editing one that has no columns.
#pragma once

#include "decoder/schema/definition.h"

struct charset_choice {
    enum { CHARSET_UNSAID, CHARSET_OF_DATABASE, CHARSET_NAMED } kind;
    const struct charset *charset; // NULL for a name that is not known
};

struct column_edit {
    enum { EDIT_ADD, EDIT_CHANGE, EDIT_RENAME, EDIT_DROP } op;
    char *old_name;                  // of all but an addition
    struct column_definition column; // a renaming has only the name; labels are as written
    struct charset_choice charset;
    bool is_printed; // as in `struct sql_text`
    bool goes_first;
    char *after;
};

// A zeroed struct changes nothing. Release with table_edit_free.
struct table_edit {
    struct column_edit *columns;
    size_t column_count;
    char **key; // the columns of a new primary key
    size_t key_count;
    bool drops_key;
    struct charset_choice charset, conversion; // DEFAULT CHARSET, and CONVERT TO
};

void table_edit_free(struct table_edit *edit);

static inline bool table_edit_is_empty(const struct table_edit *edit) {
    return !edit->column_count && !edit->key_count && !edit->drops_key && !edit->charset.kind &&
           !edit->conversion.kind;
}

// Gives an owned definition, or NULL where the edit does not fit the table. `table` is NULL for a
// new one, and `database` is that database's default charset, or NULL.
struct table_definition *table_edit_apply(const struct table_edit *edit,
                                          const struct table_definition *table,
                                          const struct charset *database);
// Makes the labels what the server stores for them in a column of this charset, which may be NULL.
void column_settle_labels(struct column_definition *column, const struct charset *charset,
                          bool is_printed);
