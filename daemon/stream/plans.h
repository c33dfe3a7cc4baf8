// A plan is all that is worked out once for a table: whether it is selected, its columns' names,
// its mask, and the format's layout. It is reused while the table map's bytes and the catalog's
// definition stay the same.
#pragma once

#include "daemon/formats/format.h"
#include "daemon/service/stats.h"
#include "daemon/stream/masking.h"

// Read-only once made, and so safe on any thread.
struct plan {
    bool is_selected;   // if not, `table` has only its names
    struct table table; // as stored
    struct table_mask *mask;
    const struct table *shown;
    void *layout;
};

// Asks for the table's definition to be put in the catalog, if it can be had. With a NULL `db`,
// asks for whatever has not been tried yet.
typedef bool name_finder(void *context, const char *db, const char *table, struct fault *fault);

// All of it outlives the plans.
struct planning {
    const struct options *options;
    const struct format *format;
    const struct masking *masking;
    struct catalog *catalog;
    struct stats *stats;
    name_finder *find_names; // may be NULL
    void *context;
};

struct plans;

// The caller owns the result. Free it only once no plan is in use.
struct plans *plans_new(const struct planning *planning);
void plans_free(struct plans *plans);

// NULL on a fault. Borrowed until the next plans_sweep.
MUST_CHECK const struct plan *plans_find(struct plans *plans, const struct table_map *map,
                                         uint32_t server_version, struct fault *fault);
// After DDL, a table whose names could not be had is worth another try.
void plans_note_ddl(struct plans *plans);

// Whether enough plans are out of date, or so many are held, that a sweep is due.
bool plans_want_sweep(const struct plans *plans);
// Frees those. No plan may be in use.
void plans_sweep(struct plans *plans);

// For a table that comes from no table map. Fills the rest from `table`; release with plan_free
// whatever the result.
MUST_CHECK bool plan_complete(struct plan *plan, const struct planning *planning,
                              struct fault *fault);
void plan_free(struct plan *plan, const struct format *format);
