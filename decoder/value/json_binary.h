// A read-only view of MySQL's binary JSON. Values borrow from the document, and each step checks
// its own bounds: a function that returns false has met bytes that no server writes.
//
// Offsets in a damaged document can overlap, so a walk over all of it could take for ever. Call
// json_binary_is_sound first, or let json_print_binary do the walk.
#pragma once

#include "decoder/base/buffer.h"

// The most arrays and objects that the server lets one document nest.
enum { JSON_MAX_DEPTH = 100 };

enum json_binary_type {
    BINARY_JSON_NULL,
    BINARY_JSON_TRUE,
    BINARY_JSON_FALSE,
    BINARY_JSON_SIGNED,
    BINARY_JSON_UNSIGNED,
    BINARY_JSON_DOUBLE,
    BINARY_JSON_STRING,
    BINARY_JSON_OPAQUE, // a value of an SQL type that JSON lacks
    BINARY_JSON_ARRAY,
    BINARY_JSON_OBJECT,
};

// The SQL types of opaque values that the server prints in a form of their own.
enum {
    OPAQUE_TIMESTAMP = 7,
    OPAQUE_DATE = 10,
    OPAQUE_TIME = 11,
    OPAQUE_DATETIME = 12,
    OPAQUE_DECIMAL = 246,
    OPAQUE_VAR_STRING = 253,
};

struct json_binary {
    enum json_binary_type type;
    uint8_t tag;         // the stored type byte
    uint8_t opaque_type; // MySQL's field type number
    uint32_t count;      // of an array's elements or an object's members
    struct slice bytes;  // a string's UTF-8, an opaque value's data, else the stored form
    union {
        int64_t as_signed;
        uint64_t as_unsigned;
        double as_double;
    };
};

// A document of no bytes is JSON null, as it is to the server.
MUST_CHECK bool json_binary_open(struct json_binary *root, struct slice document);
// `index` must be below the count. An object's keys are ordered by length, then by their bytes.
MUST_CHECK bool json_binary_key(struct slice *key, const struct json_binary *object, size_t index);
MUST_CHECK bool json_binary_element(struct json_binary *element,
                                    const struct json_binary *container, size_t index);
// Whether every step into `value` succeeds, within JSON_MAX_DEPTH, in time linear in its size.
bool json_binary_is_sound(const struct json_binary *value);
