#include "coordinator/daemon/length_cache.h"

enum {
    LONG_BACKLOG = 100,    /* due intervals */
    ROWS_FOR_EACH_MS = 40, /* of a measurement's life; taking it costs about a twentieth of that */
    LONGEST_LIFE_MS = 5000,
};

struct measured_lengths {
    char *datasource;
    bool is_known;
    struct row_lengths lengths;
    int64_t began_ms;
    int64_t expires_at; /* on the monotonic clock */
};

void length_cache_free(struct length_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++)
        mem_free(cache->items[i].datasource);
    mem_free(cache->items);
    *cache = (struct length_cache){0};
}

/* Drops what has expired. NULL if that leaves nothing on the datasource. */
static const struct measured_lengths *find(struct length_cache *cache, const char *datasource)
{
    int64_t now = clock_monotonic_ms();
    for (size_t i = 0; i < cache->count;) {
        struct measured_lengths *item = &cache->items[i];
        if (now >= item->expires_at) {
            mem_free(item->datasource);
            *item = cache->items[--cache->count];
        } else if (text_equal(item->datasource, datasource)) {
            return item;
        } else {
            i++;
        }
    }
    return NULL;
}

/* A failure only costs time. If it is the connection's, the caller's next statement tells. */
static const struct measured_lengths *measure(struct length_cache *cache, struct db *db, const char *datasource)
{
    struct measured_lengths *item = LIST_PUSH(cache);
    *item = (struct measured_lengths){.datasource = mem_strdup(datasource), .began_ms = clock_now_ms()};
    item->is_known = rows_measure_lengths(db, datasource, &item->lengths, &(struct error){0});
    int64_t life_ms = item->is_known ? item->lengths.row_count / ROWS_FOR_EACH_MS : LONGEST_LIFE_MS;
    item->expires_at = clock_monotonic_ms() + MIN_OF(life_ms, LONGEST_LIFE_MS);
    return item;
}

bool length_cache_bound(struct length_cache *cache, struct db *db, const struct plan *plan,
                        const struct task_record *task, int64_t after_ms, int64_t *latest_end_ms)
{
    *latest_end_ms = 0;
    const struct datasource_plan *datasource = plan != NULL ? plan_find(plan, task->datasource) : NULL;
    if (datasource == NULL || datasource->by_verdict[VERDICT_DUE].intervals < LONG_BACKLOG)
        return true;
    const struct measured_lengths *item = find(cache, task->datasource);
    if (item != NULL && item->is_known && item->began_ms <= after_ms)
        return false;
    if (item == NULL)
        item = measure(cache, db, task->datasource);
    if (item->is_known)
        *latest_end_ms = row_lengths_latest_end_ms(item->lengths, task->interval);
    return true;
}
