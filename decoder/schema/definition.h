// What the catalog knows of a table: what a stock server's table map lacks, and enough of the
// types to notice a map that is of another table.
#pragma once

#include "decoder/value/column.h"

struct column_definition {
    char *name;
    struct slice *labels;          // as in `struct column`
    const struct charset *charset; // of the labels; NULL where unknown
    uint16_t label_count;
    uint16_t key_part; // 1 for the primary key's first column; 0 outside the key
    uint8_t kind;      // a column_kind; binary strings are COLUMN_TEXT too
    uint8_t width;     // an integer's bytes, or the precision of a DECIMAL or BIT
    uint8_t scale;
    bool is_unsigned; // of an integer
    bool is_generated;
};

struct table_definition {
    struct column_definition *columns;
    size_t column_count;
    const struct charset *charset; // for new columns; NULL where unknown
    uint64_t serial;               // never the same for two definitions
};

// Owned by the caller, as is a copy. Release with definition_free.
struct table_definition *definition_new(void);
struct table_definition *definition_copy(const struct table_definition *definition);
void definition_free(struct table_definition *definition);

struct column_definition column_definition_copy(const struct column_definition *column);
void column_definition_free(struct column_definition *column);
// Of the values of an ENUM or SET.
uint32_t labels_size_bytes(const struct column_definition *column);

// The columns of a table map, and the primary key as indexes into them. All arrays and strings
// are from malloc; each label is an allocation of its own.
struct table_shape {
    struct column *columns;
    size_t column_count;
    size_t *key;
    size_t key_count;
};

// Whether the definition has the shape's columns: their count, kinds and sizes, and their names if
// the shape has any. A server before 8.0 logs no signs, and so they cannot be compared.
bool definition_fits(const struct table_definition *definition, const struct table_shape *shape,
                     bool has_signs);
// Gives a fitting shape what it lacks: names, labels, signs, the key, and `is_generated`.
void definition_describe(const struct table_definition *definition, struct table_shape *shape);
// Replaces a fitting shape's labels.
void definition_relabel(const struct table_definition *definition, struct table_shape *shape);
