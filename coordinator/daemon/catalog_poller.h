/* catalog_poller.h: keeps the daemon's catalog fresh, with a loader on a background thread. For the main thread only.
 */
#pragma once

#include "coordinator/daemon/background_thread.h"
#include "coordinator/daemon/retry.h"
#include "metadata/catalog/loader.h"

/* Must stay in place while it is open. */
struct catalog_poller {
    const struct catalog *catalog; /* the newest; NULL before the first */
    size_t segment_count;          /* in that */
    struct retry retry;
    int64_t polls; /* loads that have arrived whole */
    struct background_thread *thread;
    /* Private. */
    struct loader *loader;
    const struct catalog *loaded;
    struct error load_error;
    int64_t began_at, ended_at; /* on the monotonic clock */
    int64_t served_ms;          /* the wish that the last load was begun for */
};

bool catalog_poller_open(struct catalog_poller *poller, const struct db_options *options, struct error *err);
/* The thread is not busy. Accepts a zeroed poller. */
void catalog_poller_close(struct catalog_poller *poller);

/* Takes in a load that has ended. With `needs_primary`, one from a replica is a failure, and the next connects anew. */
void catalog_poller_collect(struct catalog_poller *poller, int64_t poll_period_ms, bool needs_primary);
/* Begins a load if the period has passed, or if the catalog was not begun after `wanted_ms`. After a partial catalog it
 * asks for the next instalment, so call it only once older catalogs are released. Returns when to call again, on the
 * monotonic clock. */
int64_t catalog_poller_advance(struct catalog_poller *poller, int64_t poll_period_ms, int64_t wanted_ms);
