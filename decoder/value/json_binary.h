// A read-only view of MySQL's binary JSON. Values borrow from the document, and each step checks
// its own bounds: a function that returns false has met bytes that no server writes.
//
// Offsets in a damaged document can overlap, so that visiting every element by index would take
// for ever. Use json_binary_next, which notices, or call json_binary_is_sound first.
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

// The stored type byte.
enum json_tag {
    TAG_SMALL_OBJECT,
    TAG_LARGE_OBJECT,
    TAG_SMALL_ARRAY,
    TAG_LARGE_ARRAY,
    TAG_LITERAL,
    TAG_INT16,
    TAG_UINT16,
    TAG_INT32,
    TAG_UINT32,
    TAG_INT64,
    TAG_UINT64,
    TAG_DOUBLE,
    TAG_STRING,
    TAG_OPAQUE = 15,
};

// Whether a container with offsets of `width` bytes keeps such a value in place of its offset.
static inline bool json_tag_is_inlined(uint8_t tag, size_t width) {
    return tag >= TAG_LITERAL && tag <= (width == 4 ? TAG_UINT32 : TAG_UINT16);
}

// The SQL types of opaque values that the server prints in a form of their own.
enum {
    OPAQUE_TIMESTAMP = 7,
    OPAQUE_DATE = 10,
    OPAQUE_TIME = 11,
    OPAQUE_DATETIME = 12,
    OPAQUE_DECIMAL = 246,
};

struct json_binary {
    enum json_binary_type type;
    uint8_t tag;
    uint8_t opaque_type; // MySQL's field type number
    uint32_t count;      // of an array's elements or an object's members
    struct slice bytes;  // a string's UTF-8, or an opaque value's data
    struct slice stored; // all of the value but its tag
    union {
        int64_t as_signed;
        uint64_t as_unsigned;
        double as_double;
    };
};

// A document of no bytes is JSON null, as it is to the server.
MUST_CHECK bool json_binary_open(struct json_binary *root, struct slice document);
// Whether every step into `value` succeeds, within JSON_MAX_DEPTH, in time linear in its size.
bool json_binary_is_sound(const struct json_binary *value);

// The elements of an array or object, in order.
struct json_binary_walk {
    const struct json_binary *container;
    size_t index;
    size_t used_bytes; // by the elements so far: more than the container has means overlap
};

// Call it `count` times. `key` is left alone in an array.
MUST_CHECK bool json_binary_next(struct json_binary_walk *walk, struct slice *key,
                                 struct json_binary *element);
