#include "decoder/value/json_print.h"

#include "decoder/value/base64.h"
#include "decoder/value/decimal.h"
#include "decoder/value/digits.h"
#include "decoder/value/json_text.h"
#include "decoder/value/temporal.h"

enum { BASE64_LINE_BYTES = 57 }; // the server breaks the text after 76 characters

struct printer {
    struct buffer *out;
    bool is_exact;
};

static bool print_temporal(struct buffer *out, enum column_kind kind, struct slice bytes) {
    struct temporal temporal;
    if (bytes.length != 8 ||
        !temporal_unpack_number(&temporal, kind, (int64_t)load_little(bytes.data, 8)))
        return false;
    buffer_add_char(out, '"');
    temporal_add_text(out, &temporal, kind, 6);
    buffer_add_char(out, '"');
    return true;
}

static void print_base64(struct buffer *out, uint8_t type, struct cursor bytes) {
    buffer_add_text(out, "\"base64:type");
    json_add_unsigned(out, type);
    buffer_add_char(out, ':');
    while (bytes.left > BASE64_LINE_BYTES) {
        base64_add(out, cursor_take(&bytes, BASE64_LINE_BYTES));
        buffer_add_text(out, "\\n");
    }
    base64_add(out, cursor_rest(&bytes));
    buffer_add_char(out, '"');
}

static bool print_opaque(struct buffer *out, const struct json_binary *value) {
    struct cursor bytes = cursor_over(value->bytes);
    switch (value->opaque_type) {
    case OPAQUE_DECIMAL: {
        unsigned precision = cursor_byte(&bytes);
        unsigned scale = cursor_byte(&bytes);
        return decimal_add_text(out, cursor_rest(&bytes), precision, scale);
    }
    case OPAQUE_DATE:
        return print_temporal(out, COLUMN_DATE, value->bytes);
    case OPAQUE_TIME:
        return print_temporal(out, COLUMN_TIME, value->bytes);
    case OPAQUE_DATETIME:
    case OPAQUE_TIMESTAMP:
        return print_temporal(out, COLUMN_DATETIME, value->bytes);
    default:
        print_base64(out, value->opaque_type, bytes);
        return true;
    }
}

// The server keeps a double from looking like an integer.
static void print_double(struct buffer *out, double number) {
    char *at = digits_put_double(buffer_reserve(out, DIGITS_NUMBER_BYTES), number);
    buffer_commit(out, at);
    if (number > -1e15 && number < 1e15 && number == (double)(int64_t)number)
        buffer_add_text(out, ".0");
}

static bool print_container(struct printer *printer, const struct json_binary *container,
                            unsigned depth);

static inline bool print_value(struct printer *printer, const struct json_binary *value,
                               unsigned depth) {
    struct buffer *out = printer->out;
    switch (value->type) {
    case BINARY_JSON_NULL:
        buffer_add_text(out, "null");
        return true;
    case BINARY_JSON_TRUE:
        buffer_add_text(out, "true");
        return true;
    case BINARY_JSON_FALSE:
        buffer_add_text(out, "false");
        return true;
    case BINARY_JSON_SIGNED:
        json_add_signed(out, value->as_signed);
        return true;
    case BINARY_JSON_UNSIGNED:
        json_add_unsigned(out, value->as_unsigned);
        return true;
    case BINARY_JSON_DOUBLE:
        print_double(out, value->as_double);
        return true;
    case BINARY_JSON_STRING:
        printer->is_exact &= json_add_string(out, value->bytes);
        return true;
    case BINARY_JSON_OPAQUE:
        return print_opaque(out, value);
    default:
        return depth < JSON_MAX_DEPTH && print_container(printer, value, depth + 1);
    }
}

static bool print_container(struct printer *printer, const struct json_binary *container,
                            unsigned depth) {
    struct buffer *out = printer->out;
    bool is_object = container->type == BINARY_JSON_OBJECT;
    buffer_add_char(out, is_object ? '{' : '[');
    for (struct json_binary_walk walk = {.container = container}; walk.index < container->count;) {
        struct slice key;
        struct json_binary element;
        if (walk.index > 0)
            buffer_add_char(out, ',');
        if (!json_binary_next(&walk, &key, &element))
            return false;
        if (is_object) {
            printer->is_exact &= json_add_string(out, key);
            buffer_add_char(out, ':');
        }
        if (!print_value(printer, &element, depth))
            return false;
    }
    buffer_add_char(out, is_object ? '}' : ']');
    return true;
}

enum value_outcome json_print_binary(struct buffer *out, const struct json_binary *value) {
    struct printer printer = {out, true};
    if (!print_value(&printer, value, 0))
        return VALUE_DAMAGED;
    if (value->type == BINARY_JSON_NULL)
        return VALUE_JSON_NULL;
    return printer.is_exact ? VALUE_EXACT : VALUE_LOSSY;
}
