// The vector kernels behind base64, escaping and UTF-8 validation. Each takes at least
// AVX2_BLOCK_BYTES, reads nothing outside them, and may be called only if avx2_is_usable().
// What they leave undone, or all of the work on another processor, falls to portable code.
#pragma once

#include "decoder/base/cursor.h"

enum { AVX2_BLOCK_BYTES = 32 };

#ifdef __x86_64__
#define avx2_is_usable() __builtin_cpu_supports("avx2")
#else
#define avx2_is_usable() false
#endif

// These two write at `at`, give the end, and leave in the slice the bytes that they did not take.
char *avx2_put_base64(char *at, struct slice *bytes);
// Sets `*has_high` if it took a byte that is not ASCII.
char *avx2_put_escaped(char *at, struct slice *text, bool *has_high);

bool avx2_is_utf8(struct slice text);
