#include "compactor/publish/publisher.h"

bool publication_prepare(struct publication *publication, struct error *err)
{
    for (size_t i = 0; i < publication->entry_count; i++)
        commit_entry_open(&publication->entries[i]);
    return publication->context->overlord != NULL ? live_prepare(publication, err) : direct_prepare(publication, err);
}

struct commit_intent publication_intent(struct publication *publication, const struct commit_entry *entry)
{
    struct json *segments = commit_entry_own_segments(entry);
    const char **ids = arena_alloc(&publication->arena, json_count(segments), sizeof *ids);
    size_t count = 0;
    JSON_EACH(segment, segments)
        ids[count++] = arena_strdup(&publication->arena, json_get_string(segment, "identifier", ""));
    json_free(segments);
    return (struct commit_intent){json_get_string(publication->placeholder, "id", NULL), ids, count};
}

bool publication_commit(struct publication *publication, struct error *err)
{
    if (!ledger_confirm_lead(publication->context->ledger, err))
        return false;
    publication->sent = true;
    return publication->context->overlord != NULL ? live_commit(publication, err) : direct_commit(publication, err);
}

void publication_close(struct publication *publication)
{
    if (publication->placeholder != NULL && !publication->sent)
        live_release_locks(publication);
    for (size_t i = 0; i < publication->entry_count; i++)
        commit_entry_close(&publication->entries[i]);
    json_free(publication->placeholder);
    row_list_free(&publication->rows);
    arena_free(&publication->arena);
}

/* Whether a commit under this placeholder (NULL in a sandbox) can no longer happen. */
static bool has_ended(const struct runner_context *context, const char *datasource, const char *placeholder_id,
                      bool *ended, struct error *err)
{
    /* A sandbox's transaction ran on a leader's connection: this one, or one that has lost the lock and closed. */
    *ended = placeholder_id == NULL;
    if (*ended)
        return true;
    if (context->overlord == NULL)
        return error_set(err, ERROR_CONFIG, "only the Overlord knows how %s ended: set overlord.urls", placeholder_id);
    struct druid_task placeholder;
    if (!overlord_status(context->overlord, placeholder_id, &placeholder, err))
        return false;
    if (placeholder.status == DRUID_QUEUED || placeholder.status == DRUID_RUNNING)
        return true;
    /* The Overlord notes a task's end before it takes the locks away, and that waits for a commit under way. */
    struct json *locks = overlord_task_locks(context->overlord, placeholder_id, datasource, err);
    if (locks == NULL)
        return false;
    *ended = json_first(locks) == NULL;
    json_free(locks);
    return true;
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
