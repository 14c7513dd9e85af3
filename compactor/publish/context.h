/* context.h: the servers and settings on which tasks are run, published and audited. */
#pragma once

#include "compactor/overlord/overlord.h"
#include "metadata/ledger/ledger.h"

struct child;
struct embedded_options;
struct storage_options;
struct storage_queue;

/* What a runner borrows for its whole life. It is freed before any of these is closed. */
struct runner_context {
    struct ledger *ledger;
    struct overlord *overlord;    /* NULL if none is configured. A reload may replace it between calls. */
    bool overlord_is_down;        /* runners that work on this machine go on, but must not call it */
    struct storage_queue *chores; /* for all that a runner wants of deep storage on the leader's thread */
    struct child *first_child;    /* an idle merge process for the embedded runner to take, if it has a pid; or NULL */
    int32_t max_slots;            /* `maxSlots`, which placeholders keep to; -1 if unset. May change. */
    const char *placeholder_context; /* `embedded.placeholderContext` as JSON; may be NULL */
    bool allow_untested_druid;       /* for commits of our own, the audit's repairs included */
    /* During the start or the audit of one task, a row_query's `latest_end_ms` for its interval; otherwise 0. */
    int64_t latest_end_ms;

    /* For a look at a task's inputs, and the limits of a merge on a worker; both may be NULL. A reload may replace them
     * between calls. */
    const struct storage_options *deep_storage;
    const struct embedded_options *embedded;
};
