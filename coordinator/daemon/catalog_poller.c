#include "coordinator/daemon/catalog_poller.h"

enum {
    REPEAT_WAIT_MS = 1000,
    /* A changed datasource is in memory twice until its old plan has gone, so a large change comes in parts. */
    MAX_INSTALMENTS = 10,
    LEAST_INSTALMENT_SEGMENTS = 100000,
};

static size_t count_segments(const struct catalog *catalog)
{
    size_t segments = 0;
    for (size_t i = 0; catalog != NULL && i < catalog->snapshot_count; i++)
        segments += catalog->snapshots[i]->segment_count;
    return segments;
}

static void load(void *argument)
{
    struct feed *feed = argument;
    size_t max_segments = MAX_OF(count_segments(feed->catalog) / MAX_INSTALMENTS, LEAST_INSTALMENT_SEGMENTS);
    feed->loaded = loader_advance(feed->loader, max_segments, &feed->load_error);
}

bool feed_open(struct feed *feed, const struct db_options *options, struct error *err)
{
    *feed =
        (struct feed){.retry = {.name = "the catalog", .link.state = LINK_CONNECTING}, .loader = loader_new(options)};
    feed->worker = worker_new(load, feed, err);
    return feed->worker != NULL;
}

void feed_close(struct feed *feed)
{
    worker_free(feed->worker);
    loader_free(feed->loader);
    catalog_release(feed->catalog);
    catalog_release(feed->loaded);
}

static bool has_warning(const struct catalog *catalog, const char *warning)
{
    return catalog != NULL && text_find(warning, catalog->warnings, catalog->warning_count) >= 0;
}

static void log_load(const struct catalog *before, const struct catalog *after)
{
    if (!after->is_partial)
        log_event(before == NULL ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "catalog_loaded",
                  "%s used segments of %zu datasource%s, in %s%s", text_count((int64_t)count_segments(after)).text,
                  after->snapshot_count, after->snapshot_count == 1 ? "" : "s", text_duration(after->load_ms).text,
                  after->sandbox ? "; this database is a sandbox" : "");
    for (size_t i = 0; i < after->warning_count; i++)
        if (!has_warning(before, after->warnings[i]))
            log_warning("catalog_warning", "%s", after->warnings[i]);
}

void feed_collect(struct feed *feed, int64_t poll_period_ms)
{
    if (!worker_collect(feed->worker, 0))
        return;
    feed->ended_at = clock_monotonic_ms();
    if (feed->loaded == NULL) {
        retry_failed(&feed->retry, &feed->load_error, poll_period_ms);
        return;
    }
    retry_succeeded(&feed->retry);
    log_load(feed->catalog, feed->loaded);
    catalog_release(feed->catalog);
    feed->catalog = feed->loaded;
    feed->loaded = NULL;
    feed->polls += !feed->catalog->is_partial;
}

static int64_t next_load_at(const struct feed *feed, int64_t poll_period_ms, int64_t wanted_ms)
{
    if (feed->catalog == NULL || feed->retry.link.state != LINK_UP)
        return feed->retry.not_before;
    int64_t periodic_at = feed->began_at + poll_period_ms;
    if (feed->catalog->began_ms > wanted_ms)
        return periodic_at;
    /* A wish that one load did not meet comes from a clock ahead of ours, such as the last leader's. */
    if (wanted_ms == feed->served_ms)
        return MIN_OF(periodic_at, feed->ended_at + REPEAT_WAIT_MS);
    return clock_monotonic_ms() + (clock_now_ms() == wanted_ms);
}

int64_t feed_advance(struct feed *feed, int64_t poll_period_ms, int64_t wanted_ms)
{
    if (worker_is_busy(feed->worker))
        return INT64_MAX;
    if (feed->catalog == NULL || !feed->catalog->is_partial) {
        int64_t due_at = next_load_at(feed, poll_period_ms, wanted_ms);
        if (clock_monotonic_ms() < due_at)
            return due_at;
        feed->began_at = clock_monotonic_ms();
        feed->served_ms = wanted_ms;
    }
    worker_begin(feed->worker);
    return INT64_MAX;
}
