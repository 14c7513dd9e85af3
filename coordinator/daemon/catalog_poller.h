/* catalog_poller.h: keeps the daemon's catalog fresh, with a loader on a worker thread. For the main thread only. */
#pragma once

#include "coordinator/daemon/background_thread.h"
#include "coordinator/daemon/retry.h"
#include "metadata/catalog/loader.h"

/* Must stay in place while it is open. */
struct feed {
    const struct catalog *catalog; /* the newest; NULL before the first */
    struct retry retry;
    int64_t polls; /* loads that have arrived whole */
    struct worker *worker;
    /* Private. */
    struct loader *loader;
    const struct catalog *loaded;
    struct error load_error;
    int64_t began_at, ended_at; /* on the monotonic clock */
    int64_t served_ms;          /* the wish that the last load was begun for */
};

bool feed_open(struct feed *feed, const struct db_options *options, struct error *err);
/* The worker is not busy. Accepts a zeroed feed. */
void feed_close(struct feed *feed);

/* Takes in a load that has ended. */
void feed_collect(struct feed *feed, int64_t poll_period_ms);
/* Begins a load if the period has passed, or if the catalog was not begun after `wanted_ms`. After a partial catalog it
 * asks for the next instalment, so call it only once older catalogs are released. Returns when to call again, on the
 * monotonic clock. */
int64_t feed_advance(struct feed *feed, int64_t poll_period_ms, int64_t wanted_ms);
