#include "decoder/value/base64.h"

#include "decoder/value/avx2.h"

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static inline char *put_triple(char *at, uint32_t bits) {
    at[0] = ALPHABET[bits >> 18];
    at[1] = ALPHABET[bits >> 12 & 63];
    at[2] = ALPHABET[bits >> 6 & 63];
    at[3] = ALPHABET[bits & 63];
    return at + 4;
}

void base64_add_filled(struct buffer *out, struct slice bytes, size_t length) {
    if (length < bytes.length)
        length = bytes.length;
    size_t text_length = (length + 2) / 3 * 4;
    char *at = buffer_reserve(out, text_length);
    char *end = at + text_length;
    if (avx2_is_usable() && bytes.length >= AVX2_BLOCK_BYTES)
        at = avx2_put_base64(at, &bytes);
    const uint8_t *data = bytes.data;
    size_t left = bytes.length;
    for (; left >= 3; left -= 3, data += 3)
        at = put_triple(at, (uint32_t)load_big(data, 2) << 8 | data[2]);
    if (left > 0)
        at = put_triple(at, (uint32_t)data[0] << 16 | (left == 2 ? (uint32_t)data[1] << 8 : 0));
    if (at < end)
        memset(at, ALPHABET[0], (size_t)(end - at));
    if (length % 3 != 0)
        end[-1] = '=';
    if (length % 3 == 1)
        end[-2] = '=';
    buffer_commit(out, end);
}

void base64_add(struct buffer *out, struct slice bytes) {
    base64_add_filled(out, bytes, 0);
}
