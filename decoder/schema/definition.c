#include "decoder/schema/definition.h"

#include "decoder/base/memory.h"

struct table_definition *definition_new(void) {
    static _Atomic uint64_t last_serial;
    struct table_definition *definition = memory_zeroed(1, sizeof *definition);
    definition->serial = ++last_serial;
    return definition;
}

static struct slice *copy_labels(const struct column_definition *column) {
    struct slice *labels = NULL;
    for (size_t count = 0; count < column->label_count;) {
        struct slice label = column->labels[count];
        *ARRAY_PUSH(labels, count) =
            slice_of(label.data ? memory_copy(label.data, label.length) : NULL, label.length);
    }
    return labels;
}

struct column_definition column_definition_copy(const struct column_definition *column) {
    struct column_definition copy = *column;
    copy.name = text_copy(column->name);
    copy.labels = copy_labels(column);
    return copy;
}

void column_definition_free(struct column_definition *column) {
    for (size_t i = 0; i < column->label_count; i++)
        free((void *)column->labels[i].data);
    free(column->labels);
    free(column->name);
}

struct table_definition *definition_copy(const struct table_definition *definition) {
    struct table_definition *copy = definition_new();
    copy->charset = definition->charset;
    for (size_t i = 0; i < definition->column_count; i++)
        *ARRAY_PUSH(copy->columns, copy->column_count) =
            column_definition_copy(&definition->columns[i]);
    return copy;
}

void definition_free(struct table_definition *definition) {
    if (!definition)
        return;
    for (size_t i = 0; i < definition->column_count; i++)
        column_definition_free(&definition->columns[i]);
    free(definition->columns);
    free(definition);
}

uint32_t labels_size_bytes(const struct column_definition *column) {
    if (column->kind == COLUMN_ENUM)
        return column->label_count > UINT8_MAX ? 2 : 1;
    return column->label_count > 32 ? 8 : (column->label_count + 7U) / 8;
}

static bool column_fits(const struct column_definition *known, const struct column *logged,
                        bool has_signs) {
    if (known->kind != (logged->kind == COLUMN_BINARY ? COLUMN_TEXT : logged->kind) ||
        (logged->name && strcmp(logged->name, known->name) != 0))
        return false;
    switch (logged->kind) {
    case COLUMN_INTEGER:
        return known->width == logged->size &&
               (!has_signs || known->is_unsigned == logged->is_unsigned);
    case COLUMN_ENUM:
    case COLUMN_SET:
        return logged->size == labels_size_bytes(known);
    default:
        return known->width == logged->precision && known->scale == logged->scale;
    }
}

bool definition_fits(const struct table_definition *definition, const struct table_shape *shape,
                     bool has_signs) {
    if (definition->column_count != shape->column_count)
        return false;
    for (size_t i = 0; i < shape->column_count; i++)
        if (!column_fits(&definition->columns[i], &shape->columns[i], has_signs))
            return false;
    return true;
}

static void describe_key(const struct table_definition *definition, struct table_shape *shape) {
    for (bool is_found = true; is_found;) {
        is_found = false;
        for (size_t i = 0; i < definition->column_count && !is_found; i++) {
            is_found = definition->columns[i].key_part == shape->key_count + 1;
            if (is_found)
                *ARRAY_PUSH(shape->key, shape->key_count) = i;
        }
    }
}

void definition_describe(const struct table_definition *definition, struct table_shape *shape) {
    if (!shape->columns[0].name && !shape->key_count)
        describe_key(definition, shape);
    for (size_t i = 0; i < shape->column_count; i++) {
        const struct column_definition *known = &definition->columns[i];
        struct column *column = &shape->columns[i];
        column->is_generated = known->is_generated;
        column->is_unsigned |= known->is_unsigned;
        if (!column->name)
            column->name = text_copy(known->name);
        if (!column->labels) {
            column->labels = copy_labels(known);
            column->label_count = known->label_count;
        }
    }
}

void definition_relabel(const struct table_definition *definition, struct table_shape *shape) {
    for (size_t i = 0; i < shape->column_count; i++) {
        struct column *column = &shape->columns[i];
        column_definition_free(&(struct column_definition){
            .labels = column->labels, .label_count = (uint16_t)column->label_count});
        column->labels = copy_labels(&definition->columns[i]);
        column->label_count = definition->columns[i].label_count;
    }
}
