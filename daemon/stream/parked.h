// Prepared XA transactions. Their rows are logged at XA PREPARE, and wait here for the outcome.
#pragma once

#include "daemon/stream/transaction.h"

// A file beside the checkpoint that belongs to it.
struct attachment {
    uint64_t number; // 0 for none yet
    uint32_t crc;
};

struct parked_xa {
    char id[XID_TEXT_MAX];
    struct work work;
    struct attachment attachment;
};

// A zeroed struct is empty. Release with parked_free.
struct parked {
    struct parked_xa *items;
    size_t count;
};

// Takes over the work, and leaves an empty one.
MUST_CHECK bool parked_add(struct parked *parked, const char *id, struct work *work,
                           struct fault *fault);
// NULL where there is none. Borrowed until the list changes.
struct work *parked_find(struct parked *parked, const char *id);
void parked_remove(struct parked *parked, const char *id);
void parked_free(struct parked *parked);
