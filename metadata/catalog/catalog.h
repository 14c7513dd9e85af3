/* catalog.h: all that Druid's database says at one moment. Never changes once built; shared by reference.
 * This file needs no libpq; metadata/catalog/loader.h makes catalogs. */
#pragma once

#include "segment/lock.h"
#include "segment/snapshot.h"

/* A compaction config that Druid has stored. */
struct stored_config {
    const char *datasource;
    const struct json *config; /* NULL if it can't be read */
    const char *problem;       /* why not */
    bool supervisor;           /* from a compaction supervisor; otherwise from the Coordinator's list */
    bool active;               /* Druid acts on it now: it is not suspended, and the cluster uses its kind */
};

/* The retention rules in force for a datasource, or for "_default". */
struct stored_rules {
    const char *datasource;
    const struct json *rules; /* Druid's array */
};

struct catalog {
    struct refcount refs;
    int64_t began_ms; /* by our clock, just before the database took its snapshot */
    int64_t load_ms;
    int64_t rows_fetched; /* payloads that this load read */
    /* Some datasources are still as of the load before, and so are the three fields above. */
    bool is_partial;
    size_t state_count;       /* interned states, over all datasources */
    bool sandbox;             /* no Druid has ever run in this database */
    bool from_replica;        /* so it may lack what was committed before `began_ms` */
    bool has_indexing_states; /* the schema is that of Druid 37 or later */

    const struct snapshot *const *snapshots; /* in strcmp order of their datasources; none is empty */
    size_t snapshot_count;
    const struct lock *locks; /* unrevoked, from the table of locks */
    size_t lock_count;
    const struct stored_config *stored_configs; /* in strcmp order of their datasources, which may repeat */
    size_t stored_config_count;
    const struct json *cluster_config; /* Druid's cluster-wide compaction settings, or NULL */
    const struct stored_rules *rules;  /* in strcmp order of their datasources */
    size_t rules_count;
    const char *const *warnings; /* optional tables that the role may not read, rows that were skipped */
    size_t warning_count;
};

/* Copies all that it is given, and retains the snapshots. */
const struct catalog *catalog_new(const struct catalog *contents);
const struct catalog *catalog_retain(const struct catalog *catalog);
/* Accepts NULL. */
void catalog_release(const struct catalog *catalog);
/* NULL if the datasource has no used row. */
const struct snapshot *catalog_find(const struct catalog *catalog, const char *datasource);
