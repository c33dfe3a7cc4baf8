// Borrowed bytes, and the one bounds-checked reader for every byte that comes from outside.
// A read past the end gives zeros or an empty slice and sets `failed`, which sticks: read a whole
// structure, then check once.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// For the few functions that the per-value loops are made of.
#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct slice {
    const uint8_t *data;
    size_t length;
};

// For "%.*s".
#define SLICE_ARGS(slice) (int)(slice).length, (const char *)(slice).data

ALWAYS_INLINE struct slice slice_of(const void *data, size_t length) {
    return (struct slice){data, length};
}

ALWAYS_INLINE struct slice slice_of_text(const char *text) {
    return slice_of(text, strlen(text));
}

ALWAYS_INLINE bool slice_equal(struct slice a, struct slice b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

ALWAYS_INLINE bool slice_is(struct slice slice, const char *text) {
    return slice_equal(slice, slice_of_text(text));
}

ALWAYS_INLINE bool slice_starts_with(struct slice slice, const char *prefix) {
    size_t length = strlen(prefix);
    return slice.length >= length && slice_is(slice_of(slice.data, length), prefix);
}

ALWAYS_INLINE bool slice_ends_with(struct slice slice, const char *suffix) {
    size_t length = strlen(suffix);
    return slice.length >= length &&
           slice_is(slice_of(slice.data + slice.length - length, length), suffix);
}

// Unchecked loads of 0 to 8 bytes.
ALWAYS_INLINE uint64_t load_little(const uint8_t *data, size_t width) {
    uint64_t value = 0;
    if (__builtin_constant_p(width)) {
        // An odd width is two loads that overlap. Copied as one, it would stall in memory.
        size_t part = width >= 8 ? 8 : width >= 4 ? 4 : width >= 2 ? 2 : width;
        uint64_t last = 0;
        memcpy(&value, data, part);
        memcpy(&last, data + width - part, part);
        return le64toh(value) | le64toh(last) << 8 * (width - part);
    }
    for (size_t i = 0; i < width; i++)
        value |= (uint64_t)data[i] << (8 * i);
    return value;
}

ALWAYS_INLINE uint64_t load_big(const uint8_t *data, size_t width) {
    return width ? __builtin_bswap64(load_little(data, width)) >> (64 - 8 * width) : 0;
}

// Bit `index` of a bitmap that starts at the lowest bit of its first byte.
ALWAYS_INLINE bool bitmap_has(const uint8_t *bitmap, size_t index) {
    return bitmap[index / 8] >> (index % 8) & 1;
}

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

ALWAYS_INLINE struct cursor cursor_over(struct slice bytes) {
    return (struct cursor){bytes.data, bytes.length, false};
}

ALWAYS_INLINE void cursor_fail(struct cursor *cursor) {
    cursor->failed = true;
    cursor->left = 0;
}

ALWAYS_INLINE struct slice cursor_take(struct cursor *cursor, uint64_t length) {
    struct slice taken = {cursor->at, length};
    if (__builtin_expect(length > cursor->left, 0)) {
        cursor_fail(cursor);
        taken.length = 0;
    } else if (length) {
        cursor->at += length;
        cursor->left -= length;
    }
    return taken;
}

ALWAYS_INLINE struct slice cursor_rest(struct cursor *cursor) {
    return cursor_take(cursor, cursor->left);
}

// The next `length` bytes as a cursor of their own, failed if they are not all there.
ALWAYS_INLINE struct cursor cursor_sub(struct cursor *cursor, uint64_t length) {
    struct cursor sub = cursor_over(cursor_take(cursor, length));
    sub.failed = cursor->failed;
    return sub;
}

// A little-endian integer of 1 to 8 bytes.
ALWAYS_INLINE uint64_t cursor_uint(struct cursor *cursor, size_t width) {
    struct slice bytes = cursor_take(cursor, width);
    return bytes.length ? load_little(bytes.data, width) : 0;
}

ALWAYS_INLINE uint8_t cursor_byte(struct cursor *cursor) {
    return (uint8_t)cursor_uint(cursor, 1);
}

// MySQL's length-encoded integer.
ALWAYS_INLINE uint64_t cursor_packed(struct cursor *cursor) {
    uint8_t first = cursor_byte(cursor);
    if (first < 251)
        return first;
    if (first == 251 || first == 255) {
        cursor_fail(cursor);
        return 0;
    }
    return cursor_uint(cursor, first == 252 ? 2 : first == 253 ? 3 : 8);
}

ALWAYS_INLINE struct slice cursor_packed_bytes(struct cursor *cursor) {
    return cursor_take(cursor, cursor_packed(cursor));
}

// The bytes before the next NUL, which is consumed too.
ALWAYS_INLINE struct slice cursor_until_nul(struct cursor *cursor) {
    const uint8_t *nul = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
    struct slice text = cursor_take(cursor, nul ? (size_t)(nul - cursor->at) : 0);
    if (cursor_byte(cursor) != 0)
        cursor_fail(cursor);
    return text;
}
