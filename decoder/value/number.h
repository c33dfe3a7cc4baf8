// Stored values that are plain numbers. `bytes` must have the column's size.
#pragma once

#include "decoder/value/column.h"
#include "decoder/value/digits.h"

// An unsigned INTEGER, an ENUM's index or a SET's mask: 1, 2, 3, 4 or 8 bytes.
ALWAYS_INLINE uint64_t number_unsigned(struct slice bytes) {
    if (bytes.length == 4)
        return load_little(bytes.data, 4);
    if (bytes.length == 8)
        return load_little(bytes.data, 8);
    if (bytes.length == 2)
        return load_little(bytes.data, 2);
    return load_little(bytes.data, bytes.length);
}

ALWAYS_INLINE int64_t number_signed(struct slice bytes) {
    unsigned unused_bits = (unsigned)(64 - 8 * bytes.length) % 64;
    return (int64_t)(number_unsigned(bytes) << unused_bits) >> unused_bits;
}

// An INTEGER's text, into DIGITS_NUMBER_BYTES of reserved room. Gives its end.
ALWAYS_INLINE char *number_put_integer(char *at, const struct column *column, struct slice bytes) {
    return column->is_unsigned ? digits_put_unsigned(at, number_unsigned(bytes))
                               : digits_put_signed(at, number_signed(bytes));
}

ALWAYS_INLINE uint64_t number_bits(struct slice bytes) {
    return load_big(bytes.data, bytes.length);
}

// 0, or 1901 to 2155.
ALWAYS_INLINE unsigned number_year(struct slice bytes) {
    return bytes.data[0] ? 1900U + bytes.data[0] : 0;
}

// These two can give an infinity or a NaN, which no server stores: check with isfinite().
ALWAYS_INLINE float number_float(struct slice bytes) {
    uint32_t bits = (uint32_t)load_little(bytes.data, 4);
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

ALWAYS_INLINE double number_double(struct slice bytes) {
    uint64_t bits = load_little(bytes.data, 8);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

// An ENUM's label, empty for index 0. Its `data` is NULL where it is not established.
ALWAYS_INLINE struct slice enum_label(const struct column *column, uint64_t index) {
    if (index == 0 && column->label_count > 0)
        return slice_of("", 0);
    return index - 1 < column->label_count ? column->labels[index - 1] : slice_of(NULL, 0);
}

// Whether every member of a SET is established. If so, bit i stands for `column->labels[i]`.
ALWAYS_INLINE bool set_is_labelled(const struct column *column, uint64_t mask) {
    for (; mask; mask &= mask - 1) {
        size_t member = (size_t)__builtin_ctzll(mask);
        if (member >= column->label_count || !column->labels[member].data)
            return false;
    }
    return column->label_count > 0;
}
