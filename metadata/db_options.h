/* db_options.h: how to reach PostgreSQL. */
#pragma once

#include <stdint.h>

/* `database:` in tamp.yaml. */
struct db_options {
    const char *conninfo;      /* ""; may hold a password, so it is never shown */
    const char *table_base;    /* "druid" */
    const char *ledger_schema; /* "tamp" */
    int64_t timeout_ms;        /* longest wait for a connection, or for a silent server; PT30S */
    unsigned load_connections; /* for a full load; 0 chooses by the CPUs and the size of the table */
};
