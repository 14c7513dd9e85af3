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
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        /* An unused row's id is taken too. */
        struct row_query filter = {entry->task->datasource, entry->task->interval, .with_unused = true};
        const char *newest;
        if (!rows_newest_version(db, &filter, &publication->arena, &newest, err))
            return false;
        const char *version = version_above(newest, &publication->arena);
        for (size_t i = 0; i < entry->targets.count; i++)
            entry->targets.items[i].version = version;
        publication->ready = true;
    }
    return true;
}

static bool insert_commit_entry(struct db *db, const struct commit_entry *entry, struct error *err)
{
    struct json *own = commit_entry_own_segments(entry);
    struct json *in_commit = commit_entry_upgraded_segments(entry);
    bool ok = true;
    for (const struct json *payload = json_first(own); ok && payload != NULL; payload = json_next(payload))
        ok = sandbox_insert(db, payload, NULL, err);
    const struct upgraded_segment *upgraded = entry->upgraded.items;
    for (const struct json *payload = json_first(in_commit); ok && payload != NULL;
         payload = json_next(payload), upgraded++)
        ok = sandbox_insert(db, payload, upgraded->row->ancestor != NULL ? upgraded->row->ancestor : upgraded->row->id,
                            err);
    json_free(own);
    json_free(in_commit);
    return ok;
}

static bool check_and_insert(struct db *db, struct commit_entry *entry, struct error *err)
{
    struct row_list rows = {0};
    bool ok =
        rows_read(db, &(struct row_query){entry->task->datasource, .interval = entry->task->interval}, &rows, err);
    if (ok) {
        struct visible_segments visible = visible_segments_build(&rows);
        ok = !commit_entry_check(entry, &visible, &(struct map){0}, false) || insert_commit_entry(db, entry, err);
    }
    row_list_free(&rows);
    return ok;
}

bool direct_commit(struct publication *publication, struct error *err)
{
    struct db *db = ledger_db(publication->context->ledger);
    bool ok = sandbox_begin(db, err);
    for (struct commit_entry *entry = NULL; ok && (entry = next_open(publication, entry)) != NULL;)
        ok = check_and_insert(db, entry, err);
    if (!ok || !sandbox_commit(db, err)) {
        sandbox_roll_back(db);
        return false;
    }
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;)
        entry->fate = COMMIT_ENTRY_COMMITTED;
    return true;
}
