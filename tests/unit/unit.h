// cmocka, with the headers that it needs first.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // the program has its own

#include "decoder/base/buffer.h"
#include "decoder/base/memory.h"

// xorshift64: seeded, and the same everywhere.
static inline uint64_t next_random(uint64_t *state, uint64_t limit) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state % limit;
}
