#include "daemon/stream/parked.h"

#include "decoder/base/memory.h"

#include <stdio.h>

static struct parked_xa *find(struct parked *parked, const char *id) {
    for (size_t i = 0; i < parked->count; i++)
        if (strcmp(parked->items[i].id, id) == 0)
            return &parked->items[i];
    return NULL;
}

// Together they get the memory that one transaction does.
bool parked_add(struct parked *parked, const char *id, struct work *work, struct fault *fault) {
    parked_remove(parked, id);
    size_t held_bytes = work->events.memory.length;
    for (size_t i = 0; i < parked->count; i++)
        held_bytes += parked->items[i].work.events.memory.capacity;
    if (held_bytes > SPOOL_MEMORY_BYTES && !spool_spill(&work->events, fault))
        return false;
    struct parked_xa *xa = ARRAY_PUSH(parked->items, parked->count);
    snprintf(xa->id, sizeof xa->id, "%s", id);
    xa->work = *work;
    xa->work.events = spool_take(&work->events);
    return true;
}

struct work *parked_find(struct parked *parked, const char *id) {
    struct parked_xa *xa = find(parked, id);
    return xa ? &xa->work : NULL;
}

void parked_remove(struct parked *parked, const char *id) {
    struct parked_xa *xa = find(parked, id);
    if (!xa)
        return;
    spool_free(&xa->work.events);
    *xa = parked->items[--parked->count];
}

void parked_free(struct parked *parked) {
    for (size_t i = 0; i < parked->count; i++)
        spool_free(&parked->items[i].work.events);
    free(parked->items);
    *parked = (struct parked){0};
}
