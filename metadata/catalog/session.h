/* session.h: the connections of a loader, and the one read-only snapshot that they share during a load. */
#pragma once

#include "common/text.h"
#include "metadata/db.h"

enum {
    SESSION_MAX_LINKS = 64
};

/* What the database has, probed anew for each load. */
struct schema {
    /* Differs whenever the row versions of rows may have come to mean something else: another server, a rewritten
     * table. */
    struct digest identity;
    int64_t block_count;   /* of the segments table */
    bool has_row_versions; /* it is a plain table, so its rows have a ctid and an xmin */
    bool has_ranges;       /* and the server can read just a range of its blocks: PostgreSQL 14 and later */
    bool has_upgraded_from;
    bool is_sandbox;
    bool is_replica;
    bool has_config, has_supervisors, has_rules, has_task_locks, has_pending_segments, has_indexing_states;
    bool indexing_states_have_row_versions;
};

/* Start with `options` and `cpus` set. */
struct session {
    const struct db_options *options;
    unsigned cpus;
    struct db *links[SESSION_MAX_LINKS]; /* the first is the main one */
    size_t link_count;                   /* those that are in the snapshot */
    /* The main link has been open since the last load. Otherwise the database may since have crashed or been restored,
     * and used the same transaction ids for other rows. */
    bool continuous;
    struct schema schema;
};

/* Connects if need be, takes the snapshot and probes the schema. After any failure, call session_close(). */
bool session_begin(struct session *session, struct error *err);
/* Ends the transaction, and keeps the connections. */
bool session_end(struct session *session, struct error *err);
/* The session may begin again afterwards. */
void session_close(struct session *session);
