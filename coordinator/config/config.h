/* config.h: tamp.yaml and the datasource files, read and validated. Never changes once built; shared by reference.
 * Paths in it are absolute. */
#pragma once

#include "common/log.h"
#include "compactor/overlord/options.h"
#include "compactor/runner/embedded/options.h"
#include "compactor/storage/options.h"
#include "coordinator/config/policy.h"
#include "metadata/catalog/catalog.h"
#include "metadata/db_options.h"

struct api_options {
    const char *host;         /* `listen`, split; NULL for `listen: off`. 127.0.0.1 */
    uint16_t port;            /* 9470 */
    const char *token_file;   /* `api.tokenFile`, or NULL */
    unsigned max_connections; /* `api.maxConnections`; 32 */
};

/* Something wrong with one file that leaves the rest of the config usable. */
struct config_problem {
    const char *file;
    const char *datasource; /* the file's own name if it tells none; NULL for tamp.yaml */
    const char *message;    /* "file:line: key: what is wrong (hint)" */
    bool is_warning;
};

struct config {
    struct refcount refs;
    const char *file; /* NULL if there was none */
    struct db_options database;
    struct overlord_options overlord;
    struct storage_options deep_storage;
    struct embedded_options embedded;
    struct api_options api;
    struct log_options log;
    int64_t poll_period_ms;
    int32_t max_slots;         /* -1: a tenth of the workers' capacity, and at least enough for one task */
    int64_t submit_gap_ms;     /* `submitInterval`: least time between submissions to Druid; PT0.1S */
    int64_t history_keep_ms;   /* `history.keep`; P30D */
    int64_t history_max_tasks; /* `history.maxTasks`; 10000 */

    bool watches_files;       /* `watchConfig` */
    struct digest files_hash; /* see config_hash_files() */

    /* For a reload: each changes when one of its keys does. */
    struct digest database_hash; /* `database` */
    struct digest runners_hash;  /* `overlord` with the contents of its password file, `deepStorage` and `embedded` */
    struct digest api_hash;      /* `listen` and `api` */

    const struct policy *policies; /* in strcmp order of their datasources; broken ones too */
    size_t policy_count;
    size_t pattern_count; /* files with `dataSources`, which add policies only through config_match() */
    const struct config_problem *problems;
    size_t problem_count;
    bool has_nameless_file; /* too broken to name its datasource, so it may be meant for any */
};

/* `option` (from -c, may be NULL), else $TAMP_CONFIG, else the installed path. `*chosen` is false for the last. */
const char *config_path(const char *option, bool *chosen);

/* Reads the file at `path` and its datasource folder; a NULL path gives all defaults and no datasource. `conninfo`,
 * unless NULL, overrides the file's. A fault in the main file gives NULL, with ERROR_CONFIG. */
const struct config *config_load(const char *path, const char *conninfo, struct error *err);
/* One datasource file, under a tamp.yaml that sets nothing. Any fault in it gives NULL, with ERROR_CONFIG. */
const struct config *config_load_datasource(const char *path, struct error *err);
/* As config_load(), from text, for tests and simulations: one main document and one for each datasource. */
const struct config *config_from_text(const char *main, const char *const *datasources, size_t count,
                                      struct error *err);
/* `base` with the configs that Druid has stored in place of its datasources. */
const struct config *config_from_catalog(const struct config *base, const struct catalog *catalog);

/* `config` with a policy for each of the catalog's datasources that a pattern takes in. It is the same config again if
 * that changes nothing. The caller owns one reference. */
const struct config *config_match(const struct config *config, const struct catalog *catalog);
/* Of the names and contents that the config's files have now. `config` was read from a file. */
struct digest config_hash_files(const struct config *config);

const struct config *config_retain(const struct config *config);
/* Accepts NULL. */
void config_release(const struct config *config);
/* NULL if the datasource is not managed. */
const struct policy *config_find_policy(const struct config *config, const char *datasource);
