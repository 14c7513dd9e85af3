/* db_options.h: how to reach PostgreSQL. */
#pragma once

#include <stdint.h>

/* `database.tables`: the whole names of those that Druid was told to name otherwise. NULL for the usual name. */
struct table_names {
    const char *segments, *pending_segments, *upgrade_segments, *segment_schemas, *indexing_states;
    const char *rules, *config, *supervisors, *task_locks;
};

/* `database:` in tamp.yaml. */
struct db_options {
    const char *conninfo;      /* ""; may hold a password, so it is never shown */
    const char *table_base;    /* "druid" */
    const char *ledger_schema; /* "tamp" */
    int64_t timeout_ms;        /* longest wait for a connection, or for a silent server; PT30S */
    unsigned load_connections; /* for a full load; 0 chooses by the CPUs and the size of the table */
    struct table_names tables;
};
