// std::to_chars for C: the fewest digits that read back to the same bits, as 0.001 if `is_plain`
// and else as 1e-03. Each function gives the end of its text.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

char *shortest_double(char *at, char *limit, double number, bool is_plain);
char *shortest_float(char *at, char *limit, float number, bool is_plain);

#ifdef __cplusplus
}
#endif
