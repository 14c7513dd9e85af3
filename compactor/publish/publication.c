/* publication.c: what every publication shares, and publishing into a sandbox, where a table lock does the Overlord's
 * work. */
#include "compactor/publish/live.h"

#include "metadata/sandbox.h"

#include <string.h>

enum {
    DEFAULT_PRIORITY = 25
};

int32_t publication_priority(const struct task_record *task)
{
    struct json *payload = json_parse_or_null(task->payload);
    int64_t priority = json_get_int64(json_get(payload, "context"), "priority", DEFAULT_PRIORITY);
    json_free(payload);
    return (int32_t)MAX_OF(MIN_OF(priority, LOCK_STREAMING_PRIORITY - 1), INT32_MIN);
}

struct commit_entry *publication_next_open(const struct publication *publication, struct commit_entry *entry)
{
    struct commit_entry *end = publication->entries + publication->entry_count;
    for (entry = entry == NULL ? publication->entries : entry + 1; entry < end; entry++) {
        if (entry->fate == COMMIT_ENTRY_OPEN)
            return entry;
    }
    return NULL;
}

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

static bool prepare_in_sandbox(struct publication *publication, struct error *err)
{
    struct db *db = ledger_db(publication->context->ledger);
    EACH_OPEN_ENTRY(entry, publication) {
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

static bool insert_segments(struct db *db, const struct commit_entry *entry, struct error *err)
{
    struct data_segment_list segments = {0};
    commit_entry_add_outputs(entry, &segments);
    size_t output_count = segments.count;
    commit_entry_add_upgraded(entry, &segments);
    bool ok = true;
    for (size_t i = 0; ok && i < segments.count; i++) {
        const char *ancestor = NULL;
        if (i >= output_count) {
            const struct segment_row *row = entry->upgraded.items[i - output_count].row;
            ancestor = row->ancestor != NULL ? row->ancestor : row->id;
        }
        ok = sandbox_insert(db, &segments.items[i], ancestor, err);
    }
    data_segment_list_free(&segments);
    return ok;
}

/* An entry that fails its check drops out, and the others go on. */
static bool check_and_insert(struct db *db, struct commit_entry *entry, struct error *err)
{
    struct row_list rows = {0};
    bool ok =
        rows_read(db, &(struct row_query){entry->task->datasource, .interval = entry->task->interval}, &rows, err);
    if (ok) {
        struct visible_segments visible = visible_segments_build(&rows);
        if (commit_entry_check(entry, &visible, &(struct map){0}, false))
            ok = insert_segments(db, entry, err);
    }
    row_list_free(&rows);
    return ok;
}

static bool commit_in_sandbox(struct publication *publication, struct error *err)
{
    struct db *db = ledger_db(publication->context->ledger);
    if (!sandbox_begin(db, err))
        goto failed;
    EACH_OPEN_ENTRY(entry, publication) {
        if (!check_and_insert(db, entry, err))
            goto failed;
    }
    if (sandbox_commit(db, err))
        return true;
failed:
    sandbox_roll_back(db);
    return false;
}

static bool is_live(const struct publication *publication)
{
    return publication->context->overlord != NULL;
}

bool publication_prepare(struct publication *publication, struct error *err)
{
    for (size_t i = 0; i < publication->entry_count; i++)
        commit_entry_open(&publication->entries[i]);
    return is_live(publication) ? live_prepare(publication, err) : prepare_in_sandbox(publication, err);
}

struct commit_intent publication_intent(struct publication *publication, const struct commit_entry *entry)
{
    struct data_segment_list outputs = {0};
    commit_entry_add_outputs(entry, &outputs);
    const char **ids = arena_alloc(&publication->arena, outputs.count, sizeof *ids);
    for (size_t i = 0; i < outputs.count; i++)
        ids[i] = data_segment_id(&outputs.items[i], &publication->arena);
    struct commit_intent intent = {json_get_string(publication->placeholder, "id", NULL), ids, outputs.count};
    data_segment_list_free(&outputs);
    return intent;
}

bool publication_commit(struct publication *publication, struct error *err)
{
    /* A leader that was frozen may have been replaced, and its task given up. */
    if (!ledger_confirm_lead(publication->context->ledger, err))
        return false;
    publication->sent = true;
    if (!(is_live(publication) ? live_commit(publication, err) : commit_in_sandbox(publication, err)))
        return false;
    EACH_OPEN_ENTRY(entry, publication)
        entry->fate = COMMIT_ENTRY_COMMITTED;
    return true;
}

static void dismiss_placeholder(struct publication *publication)
{
    struct placeholder placeholder = {publication->placeholder, .submitted_at = publication->submitted_at,
                                      .run_ms = publication->placeholder_ms};
    publication->placeholder = NULL;
    for (const struct commit_entry *entry = publication->entries;
         entry < publication->entries + publication->entry_count; entry++) {
        for (size_t i = 0; i < entry->targets.count && entry->targets.items[i].version != NULL; i++)
            *LIST_PUSH(&placeholder.locks) = entry->targets.items[i].interval;
    }
    placeholder_dismiss(publication->context, placeholder, publication->running);
}

void publication_close(struct publication *publication)
{
    bool is_in_doubt = publication->sent && publication_next_open(publication, NULL) != NULL;
    if (publication->placeholder != NULL && publication->holder_id == NULL && !is_in_doubt)
        dismiss_placeholder(publication);
    for (size_t i = 0; i < publication->entry_count; i++)
        commit_entry_close(&publication->entries[i]);
    json_free(publication->placeholder);
    row_list_free(&publication->rows);
    row_list_free(&publication->rows_with_schema);
    arena_free(&publication->arena);
}

static bool has_ended(const struct runner_context *context, const char *datasource, const char *placeholder_id,
                      bool *ended, struct error *err)
{
    /* A sandbox's transaction ran on a leader's connection: this one, or one that has lost the lock and closed. */
    *ended = placeholder_id == NULL;
    if (*ended)
        return true;
    if (context->overlord == NULL)
        return error_set(err, ERROR_CONFIG, "only the Overlord knows how %s ended: set overlord.urls", placeholder_id);
    return placeholder_has_ended(context->overlord, datasource, placeholder_id, ended, err);
}

/* A commit inserts all of its rows or none, so one id tells. */
static bool outputs_exist(const struct runner_context *context, const struct commit_intent *intent, bool *found,
                          struct error *err)
{
    *found = false;
    return intent->output_count == 0 || rows_have_id(ledger_db(context->ledger), intent->output_ids[0], found, err);
}

bool publication_resolve(const struct runner_context *context, const char *datasource,
                         const struct commit_intent *intent, enum commit_result *result, struct error *err)
{
    /* Rows that are there settle it, also while the Overlord is down. */
    bool found;
    if (!outputs_exist(context, intent, &found, err))
        return false;
    if (found) {
        *result = COMMIT_WENT_THROUGH;
        return true;
    }

    bool ended;
    if (!has_ended(context, datasource, intent->placeholder_id, &ended, err))
        return false;
    if (!ended) {
        *result = COMMIT_IN_DOUBT;
        return true;
    }

    /* Their absence counts only if it is seen after the end: the commit may have come between the two looks. */
    if (!outputs_exist(context, intent, &found, err))
        return false;
    *result = found ? COMMIT_WENT_THROUGH : COMMIT_NEVER_WILL;
    return true;
}
