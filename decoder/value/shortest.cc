#include "decoder/value/shortest.h"

#include <charconv>

static std::chars_format format_of(bool is_plain) {
    return is_plain ? std::chars_format::fixed : std::chars_format::scientific;
}

char *shortest_double(char *at, char *limit, double number, bool is_plain) {
    return std::to_chars(at, limit, number, format_of(is_plain)).ptr;
}

char *shortest_float(char *at, char *limit, float number, bool is_plain) {
    return std::to_chars(at, limit, number, format_of(is_plain)).ptr;
}
