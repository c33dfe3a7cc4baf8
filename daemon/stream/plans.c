#include "daemon/stream/plans.h"

#include "daemon/stream/selection.h"
#include "daemon/system/log.h"
#include "decoder/base/memory.h"

#include <uthash.h>

enum {
    RECENT_SLOTS = 1 << 14,
    RETIRED_LIMIT = 256,
    COLUMN_LIMIT = 200000, // in all plans, which then take about 30 MiB
    TABLE_WEIGHT = 8,      // a plan's own memory, counted in columns
};

struct entry {
    struct plan plan;
    struct buffer description; // of the table map, which begins with the names
    uint32_t server_version;
    uint64_t revision; // of the catalog, when the plan was last found right
    uint64_t serial;   // of the definition that it was made from, or 0
    uint64_t ddl_count;
    struct entry *next_retired;
    UT_hash_handle hh;
};

struct plans {
    struct planning planning;
    struct entry *by_name;
    struct entry *recent[RECENT_SLOTS]; // by table id: a guess, checked like any other
    struct entry *retired;
    size_t retired_count, column_count;
    uint64_t ddl_count;
};

struct plans *plans_new(const struct planning *planning) {
    struct plans *plans = memory_zeroed(1, sizeof *plans);
    plans->planning = *planning;
    return plans;
}

void plan_free(struct plan *plan, const struct format *format) {
    if (plan->layout)
        format->layout_free(plan->layout);
    table_mask_free(plan->mask);
    table_free(&plan->table);
    *plan = (struct plan){0};
}

bool plan_complete(struct plan *plan, const struct planning *planning, struct fault *fault) {
    if (!table_mask_new(&plan->mask, planning->masking, &plan->table, fault))
        return false;
    plan->shown = plan->mask ? table_mask_shown(plan->mask) : &plan->table;
    if (planning->format->layout_new)
        plan->layout = planning->format->layout_new(plan->shown);
    return true;
}

static void entry_free(const struct plans *plans, struct entry *entry) {
    plan_free(&entry->plan, plans->planning.format);
    buffer_free(&entry->description);
    free(entry);
}

// Records on their way out may still use it.
static void retire(struct plans *plans, struct entry *entry) {
    HASH_DEL(plans->by_name, entry);
    plans->column_count -= entry->plan.table.shape.column_count + TABLE_WEIGHT;
    entry->description.length = 0; // so that `recent` never matches it
    entry->next_retired = plans->retired;
    plans->retired = entry;
    plans->retired_count++;
}

bool plans_want_sweep(const struct plans *plans) {
    return plans->retired_count > RETIRED_LIMIT || plans->column_count > COLUMN_LIMIT;
}

void plans_sweep(struct plans *plans) {
    while (plans->column_count > COLUMN_LIMIT * 3 / 4) // the oldest go first
        retire(plans, plans->by_name);
    for (struct entry *entry; (entry = plans->retired);) {
        plans->retired = entry->next_retired;
        entry_free(plans, entry);
    }
    plans->retired_count = 0;
    memset(plans->recent, 0, sizeof plans->recent);
}

void plans_free(struct plans *plans) {
    if (!plans)
        return;
    while (plans->by_name)
        retire(plans, plans->by_name);
    plans_sweep(plans);
    free(plans);
}

void plans_note_ddl(struct plans *plans) {
    plans->ddl_count++;
}

// A definition that does not fit was changed without a word in the log, and is forgotten.
static const struct table_definition *fitting_definition(struct catalog *catalog,
                                                         const struct entry *entry) {
    const struct table *table = &entry->plan.table;
    const struct table_definition *definition = catalog_find(catalog, table->db, table->name);
    if (!definition ||
        definition_fits(definition, &table->shape, entry->server_version >= FIRST_WITH_METADATA))
        return definition;
    catalog_forget(catalog, table->db, table->name);
    return NULL;
}

static bool do_without_names(const struct planning *planning, struct table *table, bool was_warned,
                             struct fault *fault) {
    planning->stats->unknown_names++;
    if (planning->options->unknown_names == UNKNOWN_NAMES_POSITIONAL &&
        !planning->format->needs_names) {
        if (!was_warned)
            log_warning("the column names of \"%s.%s\" are not known here; its columns are "
                        "numbered",
                        table->db, table->name);
        table_name_by_position(table);
        return true;
    }
    fault_set(fault, FAULT_DATA, "the column names that \"%s.%s\" had here cannot be established",
              table->db, table->name);
    return fail_hint(
        fault,
        "%s Leave the table out with --exclude%s. With binlog_row_metadata=FULL the server "
        "logs the names.",
        planning->find_names ? "It has changed since, or the account lacks SELECT on it."
                             : "Give its definition with --schema.",
        planning->format->needs_names ? ""
                                      : ", or number its columns with --unknown-names positional");
}

static bool name_columns(const struct planning *planning, struct entry *entry, bool was_warned,
                         struct fault *fault) {
    struct table *table = &entry->plan.table;
    bool has_names = table->shape.columns[0].name;
    const struct table_definition *definition = fitting_definition(planning->catalog, entry);
    if (!definition && planning->find_names && (!has_names || planning->format->skips_generated)) {
        if (!planning->find_names(planning->context, table->db, table->name, fault))
            return false;
        definition = fitting_definition(planning->catalog, entry);
    }
    if (!definition)
        return has_names || do_without_names(planning, table, was_warned, fault);
    definition_describe(definition, &table->shape);
    table->knows_generated = true;
    entry->serial = definition->serial;
    return true;
}

static bool fill_entry(const struct planning *planning, struct entry *entry,
                       const struct table_map *map, bool was_warned, struct fault *fault) {
    struct plan *plan = &entry->plan;
    const char *db = (const char *)map->db.data, *name = (const char *)map->name.data;
    plan->is_selected =
        selection_has_table(planning->options, catalog_folds_names(planning->catalog), db, name);
    if (!plan->is_selected) {
        plan->table = (struct table){.db = text_copy(db), .name = text_copy(name)};
        return true;
    }
    return table_from_map(&plan->table, map, entry->server_version, fault) &&
           name_columns(planning, entry, was_warned, fault) && plan_complete(plan, planning, fault);
}

static bool is_current(const struct plans *plans, struct entry *entry, const struct table_map *map,
                       uint32_t server_version) {
    if (!entry || !slice_equal(buffer_slice(&entry->description), map->description) ||
        entry->server_version != server_version ||
        (entry->plan.table.positional && entry->ddl_count != plans->ddl_count))
        return false;
    const struct catalog *catalog = plans->planning.catalog;
    uint64_t revision = catalog_revision(catalog);
    if (entry->revision == revision || !entry->plan.is_selected)
        return true;
    const struct table_definition *definition =
        catalog_find(catalog, entry->plan.table.db, entry->plan.table.name);
    if ((definition ? definition->serial : 0) != entry->serial)
        return false;
    entry->revision = revision;
    return true;
}

const struct plan *plans_find(struct plans *plans, const struct table_map *map,
                              uint32_t server_version, struct fault *fault) {
    struct entry **recent = &plans->recent[map->id % RECENT_SLOTS], *old = NULL;
    if (is_current(plans, *recent, map, server_version))
        return &(*recent)->plan;
    size_t names_length = (size_t)(map->name.data + map->name.length - map->description.data);
    HASH_FIND(hh, plans->by_name, map->description.data, names_length, old);
    if (is_current(plans, old, map, server_version))
        return &(*recent = old)->plan;

    struct entry *entry = memory_zeroed(1, sizeof *entry);
    entry->server_version = server_version;
    if (!fill_entry(&plans->planning, entry, map, old && old->plan.table.positional, fault)) {
        entry_free(plans, entry);
        return NULL;
    }
    if (old)
        retire(plans, old);
    buffer_add_slice(&entry->description, map->description);
    entry->revision = catalog_revision(plans->planning.catalog);
    entry->ddl_count = plans->ddl_count;
    plans->column_count += entry->plan.table.shape.column_count + TABLE_WEIGHT;
    HASH_ADD_KEYPTR(hh, plans->by_name, entry->description.data, names_length, entry);
    return &(*recent = entry)->plan;
}
