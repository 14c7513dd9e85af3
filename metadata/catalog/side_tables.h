/* side_tables.h: Druid's small tables, read whole at each load: compaction configs, supervisors, rules and locks.
 * A table that is absent counts as empty. One that can't be read, or a row that can't, gives a warning. */
#pragma once

#include "metadata/catalog/catalog.h"
#include "metadata/catalog/session.h"

/* Start zeroed. The lists are as `struct catalog` describes them. */
struct side_tables {
    struct {
        struct stored_config *items;
        size_t count, capacity;
    } configs;
    struct {
        struct stored_rules *items;
        size_t count, capacity;
    } rules;
    struct {
        const char **items;
        size_t count, capacity;
    } warnings;
    struct lock_list locks;
    const struct json *cluster_config;

    bool indexing_states_readable;
    /* Equal from one load to the next if the indexing states are; empty if that can't be told. */
    struct digest indexing_states_stamp;

    struct json *trees; /* an array that owns all the JSON above */
    struct arena arena;
};

bool side_tables_read(struct side_tables *side, const struct session *session, struct error *err);
void side_tables_free(struct side_tables *side);
