#include "compactor/audit/lost_appends.h"

#include "common/log.h"
#include "compactor/publish/publication.h"
#include "metadata/ledger/record.h"

#include <string.h>

enum {
    REPAIR_PLACEHOLDER_MS = 10000
};

struct search {
    const struct published_rows *published;
    struct row_list late;    /* used or not, committed since the first lock was granted */
    struct map last_holders; /* for each of their files, the row with the highest version */
};

/* A lock's version is the moment at which it was granted. INSTANT_MAX for any other version. */
static int64_t granted_ms(const char *version)
{
    struct error ignored;
    int64_t instant_ms;
    return instant_parse(version, strlen(version), &instant_ms, &ignored) ? instant_ms : INSTANT_MAX;
}

static const struct segment_row *last_holder(const struct search *search, const struct segment_row *row)
{
    return map_get(&search->last_holders, row_file(row), strlen(row_file(row)));
}

static bool read_late(struct search *search, struct db *db, struct error *err)
{
    const struct published_rows *published = search->published;
    int64_t first_grant_ms = INSTANT_MAX;
    for (size_t i = 0; i < published->chunks.count; i++)
        first_grant_ms = MIN_OF(first_grant_ms, granted_ms(published->chunks.items[i]->version));
    if (first_grant_ms == INSTANT_MAX)
        return true;
    if (!published_rows_select(published, db, NULL, first_grant_ms, &search->late, err))
        return false;
    for (size_t i = 0; i < search->late.count; i++) {
        struct segment_row *row = &search->late.items[i];
        const struct segment_row *known = last_holder(search, row);
        if (known == NULL || segment_version_compare(row->data.segment.version, known->data.segment.version) > 0)
            map_put(&search->last_holders, row_file(row), strlen(row_file(row)), row);
    }
    return true;
}

/* An append is lost if it committed after a lock was granted, and no later version names its file. Returns the chunk
 * that hides it; NULL if it is not lost. */
static const struct segment *find_hider(const struct search *search, const struct segment_row *row)
{
    const struct segment *append = &row->data.segment;
    const struct segment *above = published_rows_chunk_above(search->published, append->interval, append->version);
    bool is_lost = above != NULL && append->created_ms >= granted_ms(above->version) &&
                   append->shard_type != SHARD_TOMBSTONE && last_holder(search, row) == row &&
                   task_find_input(search->published->task, append) == NULL;
    return is_lost ? above : NULL;
}

static const struct segment *newest_used(const struct row_list *rows, struct interval interval)
{
    const struct segment *newest = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const struct segment *segment = &rows->items[i].data.segment;
        if (rows->items[i].used && interval_overlaps(segment->interval, interval) &&
            (newest == NULL || segment_version_compare(segment->version, newest->version) > 0))
            newest = segment;
    }
    return newest;
}

static bool carries_data_of(const struct search *search, const struct segment *chunk, const struct segment *earlier)
{
    const struct row_list *newer = &search->published->newer;
    for (size_t i = 0; i < newer->count; i++) {
        const struct segment_row *row = &newer->items[i], *holder = last_holder(search, row);
        if (in_same_chunk(&row->data.segment, earlier) && row->data.segment.shard_type != SHARD_TOMBSTONE &&
            holder != NULL && in_same_chunk(&holder->data.segment, chunk))
            return true;
    }
    return false;
}

/* The chunk into which a lost row belongs: the newest above it, provided that it is the one that hid the row or carries
 * data of that one. Otherwise NULL: somebody has since replaced or dropped the interval on purpose. */
static const struct segment *find_home(const struct search *search, const struct segment_row *lost,
                                       const struct segment *hider)
{
    const struct segment *newest = newest_used(&search->published->newer, lost->data.segment.interval);
    return newest != NULL && (in_same_chunk(newest, hider) || carries_data_of(search, newest, hider)) ? newest : NULL;
}

/* Adds to `lost` the segments that belong into the first chunk that lacks any, and returns that chunk, or NULL. */
static const struct segment *gather_lost(const struct search *search, struct data_segment_list *lost)
{
    const struct segment *chunk = NULL;
    for (size_t i = 0; i < search->late.count; i++) {
        const struct segment_row *row = &search->late.items[i];
        const struct segment *hider = find_hider(search, row);
        if (hider == NULL)
            continue;
        if (search->published->task->finding == NULL) /* there may be many, so only the first is named */
            published_rows_add_finding(search->published,
                                       "the compaction hid segment %s, which was appended while it ran", row->id);
        const struct segment *home = find_home(search, row, hider);
        if (home == NULL || (chunk != NULL && !in_same_chunk(home, chunk)))
            continue;
        chunk = home;
        struct data_segment restored = row->data;
        restored.segment.interval = chunk->interval;
        *LIST_PUSH(lost) = restored;
    }
    return chunk;
}

static bool explain_refusal(const struct commit_entry *entry, const struct segment *chunk, struct error *err)
{
    if (entry->fate == COMMIT_ENTRY_OPEN || entry->fate == COMMIT_ENTRY_PREEMPTED)
        return error_set(err, ERROR_CONFLICT, "the repair of %s must wait: %s", interval_format(chunk->interval).text,
                         entry->fate == COMMIT_ENTRY_OPEN ? "an earlier commit still holds its lock or slot"
                                                          : entry->why.message);
    *err = entry->why;
    err->kind = ERROR_UNSUPPORTED;
    return false;
}

/* Publishes the chunk once more with all that it holds, and the lost segments beside them. */
static bool repair(const struct runner_context *context, const struct published_rows *published,
                   const struct segment *chunk, const struct data_segment_list *lost, struct error *err)
{
    struct commit_entry entry = {.task = published->task, .outputs = lost, .repairs_version = chunk->version};
    struct publication publication = {
        .context = context,
        .entries = &entry,
        .entry_count = 1,
        .placeholder_ms = REPAIR_PLACEHOLDER_MS,
    };
    bool ok = publication_prepare(&publication, err);
    if (ok && publication.ready)
        ok = publication_commit(&publication, err);
    publication_close(&publication);
    if (entry.why_is_finding)
        published_rows_add_finding(published, "%s", entry.why.message);
    if (!ok)
        return false;
    if (entry.fate != COMMIT_ENTRY_COMMITTED)
        return explain_refusal(&entry, chunk, err);
    task_log(published->task, LOG_LEVEL_WARNING, "append_restored", "%s: %zu lost segments of %s are visible again",
             published->task->id, lost->count, interval_format(chunk->interval).text);
    published_rows_add_finding(published, "tamp has restored what was hidden in %s",
                               interval_format(chunk->interval).text);
    return true;
}

bool lost_appends_restore(const struct runner_context *context, const struct published_rows *published, bool *repaired,
                          struct error *err)
{
    *repaired = false;
    if (context->overlord == NULL) /* a sandbox, where nothing appends under locks */
        return true;
    struct search search = {.published = published};
    struct data_segment_list lost = {0};
    bool ok = false;
    if (!read_late(&search, ledger_db(context->ledger), err))
        goto out;
    const struct segment *chunk = gather_lost(&search, &lost);
    if (chunk == NULL) {
        ok = true;
        goto out;
    }
    /* The finding is saved first, since the repair removes the evidence. */
    if (!ledger_save_task(context->ledger, published->task, err))
        goto out;
    ok = *repaired = repair(context, published, chunk, &lost, err);
out:
    data_segment_list_free(&lost);
    map_free(&search.last_holders);
    row_list_free(&search.late);
    return ok;
}
