#include "decoder/value/digits.h"

#include "decoder/value/shortest.h"

#include <math.h>

// clang-format off
#define D0(...) {__VA_ARGS__}
#define D1(...) D0(__VA_ARGS__, '0'), D0(__VA_ARGS__, '1'), D0(__VA_ARGS__, '2'), \
    D0(__VA_ARGS__, '3'), D0(__VA_ARGS__, '4'), D0(__VA_ARGS__, '5'), D0(__VA_ARGS__, '6'), \
    D0(__VA_ARGS__, '7'), D0(__VA_ARGS__, '8'), D0(__VA_ARGS__, '9')
#define D2(a, b) D1(a, b, '0'), D1(a, b, '1'), D1(a, b, '2'), D1(a, b, '3'), D1(a, b, '4'), \
    D1(a, b, '5'), D1(a, b, '6'), D1(a, b, '7'), D1(a, b, '8'), D1(a, b, '9')
#define D3(a) D2(a, '0'), D2(a, '1'), D2(a, '2'), D2(a, '3'), D2(a, '4'), \
    D2(a, '5'), D2(a, '6'), D2(a, '7'), D2(a, '8'), D2(a, '9')
const char DIGIT_QUADS[10000][4] = {
    D3('0'), D3('1'), D3('2'), D3('3'), D3('4'), D3('5'), D3('6'), D3('7'), D3('8'), D3('9'),
};
// clang-format on

char *digits_put_large(char *at, uint64_t number) {
    uint64_t high = number / 100000000;
    if (high < 100000000) {
        at = digits_put_small(at, (uint32_t)high);
    } else {
        at = digits_put_small(at, (uint32_t)(high / 100000000));
        at = digits_put_fixed(at, (uint32_t)(high % 100000000), 8);
    }
    return digits_put_fixed(at, (uint32_t)(number % 100000000), 8);
}

// Turns the exponent that ends at `end` from e+07 into e7.
static char *trim_exponent(char *end) {
    char *sign = end[-3] == '+' || end[-3] == '-' ? end - 3 : end - 4;
    const char *digit = sign + 1 + (sign[1] == '0');
    char *at = sign + (*sign == '-');
    while (digit < end)
        *at++ = *digit++;
    return at;
}

// Most doubles that people store are short decimals. No two decimals of 15 digits share a double,
// so one that reads back is the shortest once its trailing zeros are gone. Gives NULL for others.
static char *put_short_decimal(char *at, double number) {
    double magnitude = fabs(number);
    if (magnitude >= 1e9)
        return NULL;
    int64_t millionths = (int64_t)(magnitude * 1e6 + 0.5);
    if ((double)millionths / 1e6 != magnitude)
        return NULL;
    *at = '-';
    at = digits_put_unsigned(at + (signbit(number) != 0), (uint64_t)millionths / 1000000);
    uint32_t fraction = (uint32_t)((uint64_t)millionths % 1000000);
    if (fraction == 0)
        return at;
    *at++ = '.';
    unsigned zeros = (unsigned)__builtin_clzll(digits_eight(fraction) & 0x0f0f0f0f0f0f0f0f) / 8;
    return digits_put_fixed(at, fraction, 6) - zeros;
}

char *digits_put_double(char *at, double number) {
    char *end = put_short_decimal(at, number);
    if (end)
        return end;
    double magnitude = fabs(number);
    bool is_plain = magnitude >= 1e-15 && (magnitude < 1e15 || magnitude != floor(magnitude));
    end = shortest_double(at, at + DIGITS_NUMBER_BYTES, number, is_plain);
    return is_plain ? end : trim_exponent(end);
}

// From 2^24 on, a float's plain form would have more digits than it takes to read back.
char *digits_put_float(char *at, float number) {
    float magnitude = fabsf(number);
    bool is_plain = magnitude == 0 || (magnitude >= 1e-15F && magnitude < 0x1p24F);
    char *end = shortest_float(at, at + DIGITS_NUMBER_BYTES, number, is_plain);
    return is_plain ? end : trim_exponent(end);
}
