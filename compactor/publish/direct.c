/* direct.c: publishes into a sandbox, where there is no Overlord and a table lock does its work. */
#include "compactor/publish/publisher.h"

#include "metadata/sandbox.h"

#include <string.h>

/* The time, unless that sorts too low. A version that is no instant gets one behind it, which later ones move on. */
static const char *version_above(const char *newest, struct arena *arena)
{
    struct instant_text now = instant_format(clock_now_ms());
    if (segment_version_compare(now.text, newest) > 0)
        return arena_strdup(arena, now.text);
    size_t length = strlen(newest);
    size_t stem = length - MIN_OF(length, strlen(now.text));
    int64_t newest_ms;
    struct error ignored;
    if (instant_parse(newest + stem, length - stem, &newest_ms, &ignored)) {
        const char *next = arena_printf(arena, "%.*s%s", (int)stem, newest, instant_format(newest_ms + 1).text);
        if (segment_version_compare(next, newest) > 0)
            return next;
    }
    return arena_printf(arena, "%s_%s", newest, now.text);
}

bool direct_prepare(struct publication *publication, struct error *err)
{
    struct db *db = ledger_db(publication->context->ledger);
    for (struct share *share = NULL; (share = next_open(publication, share)) != NULL;) {
        /* An unused row's id is taken too. */
        struct row_filter filter = {share->task->datasource, share->task->interval, .with_unused = true};
        const char *newest;
        if (!rows_newest_version(db, &filter, &publication->arena, &newest, err))
            return false;
        const char *version = version_above(newest, &publication->arena);
        for (size_t i = 0; i < share->targets.count; i++)
            share->targets.items[i].version = version;
        publication->ready = true;
    }
    return true;
}

static bool insert_share(struct db *db, const struct share *share, struct error *err)
{
    cJSON *own = share_own_segments(share);
    cJSON *echoed = share_echoed_segments(share);
    bool ok = true;
    for (const cJSON *payload = own->child; ok && payload != NULL; payload = payload->next)
        ok = sandbox_insert(db, payload, NULL, err);
    const struct kept *kept = share->kept.items;
    for (const cJSON *payload = echoed->child; ok && payload != NULL; payload = payload->next, kept++)
        ok = sandbox_insert(db, payload, kept->row->ancestor != NULL ? kept->row->ancestor : kept->row->id, err);
    cJSON_Delete(own);
    cJSON_Delete(echoed);
    return ok;
}

static bool check_and_insert(struct db *db, struct share *share, struct error *err)
{
    struct row_list rows = {0};
    bool ok =
        rows_read(db, &(struct row_filter){share->task->datasource, .interval = share->task->interval}, &rows, err);
    if (ok) {
        struct listing listing = listing_build(&rows);
        ok = !share_check(share, &listing, &(struct map){0}, false) || insert_share(db, share, err);
    }
    row_list_free(&rows);
    return ok;
}

bool direct_commit(struct publication *publication, struct error *err)
{
    struct db *db = ledger_db(publication->context->ledger);
    bool ok = sandbox_begin(db, err);
    for (struct share *share = NULL; ok && (share = next_open(publication, share)) != NULL;)
        ok = check_and_insert(db, share, err);
    if (!ok || !sandbox_commit(db, err)) {
        sandbox_roll_back(db);
        return false;
    }
    for (struct share *share = NULL; (share = next_open(publication, share)) != NULL;)
        share->fate = SHARE_COMMITTED;
    return true;
}
