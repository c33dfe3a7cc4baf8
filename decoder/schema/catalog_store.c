// The stored catalog. Integers are little-endian, and a text is a 4-byte length and its bytes:
//
//   catalog:  version, folds_names, is_listed (a byte each), count (4), databases
//   database: name, charset's name, is_listed (1), count (4), tables
//   table:    name, count (4; 0 where unknown), and if known the charset's name and the columns
//   column:   name, kind, width, scale, is_unsigned, is_generated (a byte each), key_part (2),
//             count (2), and if there are labels, their charset's name and each of them
//   label:    1 and a text, or 0 where it is not established
#include "decoder/base/memory.h"
#include "decoder/schema/catalog_internal.h"

enum { STORED_VERSION = 1 };

static void add_bytes(struct buffer *out, struct slice bytes) {
    buffer_add_little(out, bytes.length, 4);
    buffer_add_slice(out, bytes);
}

static void add_charset(struct buffer *out, const struct charset *charset) {
    add_bytes(out, slice_of_text(charset ? charset_name(charset) : ""));
}

static void add_column(struct buffer *out, const struct column_definition *column) {
    add_bytes(out, slice_of_text(column->name));
    const uint8_t type[] = {column->kind, column->width, column->scale, column->is_unsigned,
                            column->is_generated};
    buffer_add(out, type, sizeof type);
    buffer_add_little(out, column->key_part, 2);
    buffer_add_little(out, column->label_count, 2);
    if (column->label_count)
        add_charset(out, column->charset);
    for (size_t i = 0; i < column->label_count; i++) {
        buffer_add_little(out, column->labels[i].data != NULL, 1);
        if (column->labels[i].data)
            add_bytes(out, column->labels[i]);
    }
}

static void add_table(struct buffer *out, const struct table_entry *entry) {
    const struct table_definition *definition = entry->definition;
    add_bytes(out, slice_of_text(entry->name));
    buffer_add_little(out, definition ? definition->column_count : 0, 4);
    if (!definition)
        return;
    add_charset(out, definition->charset);
    for (size_t i = 0; i < definition->column_count; i++)
        add_column(out, &definition->columns[i]);
}

void catalog_save(const struct catalog *catalog, struct buffer *out) {
    buffer_add(out, (uint8_t[]){STORED_VERSION, catalog->folds_names, catalog->is_listed}, 3);
    buffer_add_little(out, HASH_COUNT(catalog->databases), 4);
    for (const struct database *at = catalog->databases; at; at = at->hh.next) {
        add_bytes(out, slice_of_text(at->name));
        add_charset(out, at->charset);
        buffer_add_little(out, at->is_listed, 1);
        buffer_add_little(out, HASH_COUNT(at->tables), 4);
        for (const struct table_entry *entry = at->tables; entry; entry = entry->hh.next)
            add_table(out, entry);
    }
}

static struct slice take_copy(struct cursor *stored) {
    struct slice bytes = cursor_take(stored, cursor_uint(stored, 4));
    return slice_of(memory_copy(bytes.data, bytes.length), bytes.length);
}

static char *take_text(struct cursor *stored) {
    return (char *)take_copy(stored).data;
}

static const struct charset *take_charset(struct cursor *stored) {
    char *name = take_text(stored);
    const struct charset *charset = charset_named(name);
    free(name);
    return charset;
}

static void take_column(struct cursor *stored, struct column_definition *column) {
    column->name = take_text(stored);
    column->kind = cursor_byte(stored);
    column->width = cursor_byte(stored);
    column->scale = cursor_byte(stored);
    column->is_unsigned = cursor_byte(stored);
    column->is_generated = cursor_byte(stored);
    column->key_part = (uint16_t)cursor_uint(stored, 2);
    size_t count = 0;
    uint64_t left = cursor_uint(stored, 2);
    column->charset = left ? take_charset(stored) : NULL;
    for (; left && !stored->failed; left--)
        *ARRAY_PUSH(column->labels, count) =
            cursor_byte(stored) ? take_copy(stored) : (struct slice){0};
    column->label_count = (uint16_t)count;
}

static void take_table(struct cursor *stored, struct catalog *catalog, const char *db) {
    char *name = take_text(stored);
    uint64_t left = cursor_uint(stored, 4);
    struct table_definition *definition = left ? definition_new() : NULL;
    if (definition)
        definition->charset = take_charset(stored);
    for (; left && !stored->failed; left--)
        take_column(stored, ARRAY_PUSH(definition->columns, definition->column_count));
    catalog_put(catalog, db, name, definition);
    free(name);
}

struct catalog *catalog_load(struct slice bytes) {
    struct cursor stored = cursor_over(bytes);
    if (cursor_byte(&stored) != STORED_VERSION)
        return NULL;
    struct catalog *catalog = catalog_new(cursor_byte(&stored));
    catalog->is_listed = cursor_byte(&stored);
    for (uint64_t left = cursor_uint(&stored, 4); left && !stored.failed; left--) {
        char *db = take_text(&stored);
        const struct charset *charset = take_charset(&stored);
        catalog_put_database(catalog, db, charset, cursor_byte(&stored));
        for (uint64_t tables = cursor_uint(&stored, 4); tables && !stored.failed; tables--)
            take_table(&stored, catalog, db);
        free(db);
    }
    if (!stored.failed && !stored.left)
        return catalog;
    catalog_free(catalog);
    return NULL;
}
