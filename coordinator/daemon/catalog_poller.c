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
    struct catalog_poller *poller = argument;
    size_t max_segments = MAX_OF(poller->segment_count / MAX_INSTALMENTS, LEAST_INSTALMENT_SEGMENTS);
    poller->loaded = loader_advance(poller->loader, max_segments, &poller->load_error);
}

bool catalog_poller_open(struct catalog_poller *poller, const struct db_options *options, struct error *err)
{
    *poller = (struct catalog_poller){.retry = {.name = "the catalog", .link.state = LINK_CONNECTING},
                                      .loader = loader_new(options)};
    poller->thread = background_thread_new(load, poller, err);
    return poller->thread != NULL;
}

void catalog_poller_close(struct catalog_poller *poller)
{
    background_thread_free(poller->thread);
    loader_free(poller->loader);
    catalog_release(poller->catalog);
    catalog_release(poller->loaded);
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

void catalog_poller_collect(struct catalog_poller *poller, int64_t poll_period_ms, bool needs_primary)
{
    if (!background_thread_collect(poller->thread, 0))
        return;
    poller->ended_at = clock_monotonic_ms();
    if (poller->loaded != NULL && poller->loaded->from_replica && needs_primary) {
        loader_disconnect(poller->loader);
        catalog_release(poller->loaded);
        poller->loaded = NULL;
        error_fill(&poller->load_error, ERROR_UNAVAILABLE,
                   "the connection leads to a read-only replica, which may lag");
        error_add_hint(&poller->load_error,
                       "name the primary in database.conninfo, or add target_session_attrs=read-write");
    }
    if (poller->loaded == NULL) {
        retry_failed(&poller->retry, &poller->load_error, poll_period_ms);
        return;
    }
    retry_succeeded(&poller->retry);
    log_load(poller->catalog, poller->loaded);
    catalog_release(poller->catalog);
    poller->catalog = poller->loaded;
    poller->loaded = NULL;
    poller->segment_count = count_segments(poller->catalog);
    poller->polls += !poller->catalog->is_partial;
}

static int64_t next_load_at(const struct catalog_poller *poller, int64_t poll_period_ms, int64_t wanted_ms)
{
    if (poller->catalog == NULL || poller->retry.link.state != LINK_UP)
        return poller->retry.not_before;
    int64_t periodic_at = poller->began_at + poll_period_ms;
    if (poller->catalog->began_ms > wanted_ms)
        return periodic_at;
    /* A wish that one load did not meet comes from a clock ahead of ours, such as the last leader's. */
    if (wanted_ms == poller->served_ms)
        return MIN_OF(periodic_at, poller->ended_at + REPEAT_WAIT_MS);
    return clock_monotonic_ms() + (clock_now_ms() == wanted_ms);
}

int64_t catalog_poller_advance(struct catalog_poller *poller, int64_t poll_period_ms, int64_t wanted_ms)
{
    if (background_thread_is_busy(poller->thread))
        return INT64_MAX;
    if (poller->catalog == NULL || !poller->catalog->is_partial) {
        int64_t due_at = next_load_at(poller, poll_period_ms, wanted_ms);
        if (clock_monotonic_ms() < due_at)
            return due_at;
        poller->began_at = clock_monotonic_ms();
        poller->served_ms = wanted_ms;
    }
    background_thread_begin(poller->thread);
    return INT64_MAX;
}
