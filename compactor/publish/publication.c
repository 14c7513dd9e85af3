#include "compactor/publish/publisher.h"

bool publication_prepare(struct publication *publication, struct error *err)
{
    for (size_t i = 0; i < publication->entry_count; i++)
        commit_entry_open(&publication->entries[i]);
    return publication->context->overlord != NULL ? live_prepare(publication, err) : direct_prepare(publication, err);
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

bool publication_has_ended(const struct runner_context *context, const char *datasource, const char *placeholder_id,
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
