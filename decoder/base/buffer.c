#include "decoder/base/buffer.h"

#include "decoder/base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t extra) {
    size_t needed = buffer->length + extra + BUFFER_SLACK_BYTES;
    size_t doubled = buffer->capacity * 2;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_add_hex(struct buffer *buffer, struct slice bytes, enum hex_case letters) {
    const char *digits = letters == HEX_UPPER ? "0123456789ABCDEF" : "0123456789abcdef";
    char *at = buffer_reserve(buffer, 2 * bytes.length);
    for (size_t i = 0; i < bytes.length; i++) {
        *at++ = digits[bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
    buffer_commit(buffer, at);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)length + 1), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void buffer_reset(struct buffer *buffer, size_t keep_bytes) {
    if (buffer->capacity > keep_bytes)
        buffer_free(buffer);
    buffer->length = 0;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
