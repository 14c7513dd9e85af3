#include "compactor/publish/placeholder.h"

#include "metadata/segment_rows.h"

enum {
    ASSIGNMENT_MS = 500, /* a placeholder that no worker has taken by then waits for a slot */
    STATUS_PERIOD_MS = 50,
    /* The Overlord takes some 5 ms to release a lock, and no task starts meanwhile. So more than these are left to end
     * with their placeholder, if that ends on time. */
    MAX_LOCKS_RELEASED_AT_ONCE = 20,
    END_GRACE_MS = 1000,
    IN_DOUBT_PENDING_MS = 15000, /* a commit that has not arrived by then is given up, rather than a worker awaited */
};

static const char *id_of(const struct placeholder *placeholder)
{
    return json_get_string(placeholder->task, "id", "");
}

static void placeholder_free(struct placeholder *placeholder)
{
    json_free(placeholder->task);
    mem_free(placeholder->locks.items);
}

/* At a placeholder's end Druid deletes its upgrade rows, but only if it still has a lock.
 * So one that has such rows keeps its locks. */
static void release_locks(const struct runner_context *context, const struct placeholder *placeholder)
{
    struct error ignored;
    bool has_marks;
    bool ok = rows_have_marks(ledger_db(context->ledger), id_of(placeholder), &has_marks, &ignored) && !has_marks;
    for (size_t i = 0; ok && i < placeholder->locks.count; i++) {
        struct json *action = json_new_object();
        json_set_string(action, "type", "lockRelease");
        json_set_string(action, "interval", interval_format(placeholder->locks.items[i]).text);
        struct json *reply = overlord_action(context->overlord, placeholder->task, action, &ignored);
        ok = reply != NULL;
        json_free(reply);
        json_free(action);
    }
}

/* DRUID_UNKNOWN if the Overlord does not answer. */
static enum druid_status await_assignment(struct overlord *overlord, const struct placeholder *placeholder)
{
    for (struct druid_task task;; clock_sleep_ms(STATUS_PERIOD_MS)) {
        if (!overlord_status(overlord, id_of(placeholder), &task, &(struct error){0}))
            return DRUID_UNKNOWN;
        if (task.status != DRUID_QUEUED || clock_monotonic_ms() - placeholder->submitted_at >= ASSIGNMENT_MS)
            return task.status;
    }
}

/* On a full cluster the placeholder would keep its locks and its slot until a worker had run it for nothing. One that
 * runs is left to end as a success: a peon can't be stopped while it starts. */
void placeholder_dismiss(const struct runner_context *context, struct placeholder placeholder,
                         struct placeholder_list *running)
{
    enum druid_status status = await_assignment(context->overlord, &placeholder);
    if (status == DRUID_RUNNING && running != NULL && placeholder.locks.count > MAX_LOCKS_RELEASED_AT_ONCE) {
        *LIST_PUSH(running) = placeholder;
        return;
    }
    if (status == DRUID_QUEUED)
        overlord_shutdown(context->overlord, id_of(&placeholder), &(struct error){0});
    else if (status == DRUID_RUNNING)
        release_locks(context, &placeholder);
    placeholder_free(&placeholder);
}

void placeholder_list_release_overdue(const struct runner_context *context, struct placeholder_list *running)
{
    size_t kept = 0;
    for (size_t i = 0; i < running->count; i++) {
        struct placeholder placeholder = running->items[i];
        if (clock_monotonic_ms() < placeholder.submitted_at + placeholder.run_ms + END_GRACE_MS)
            running->items[kept++] = placeholder;
        else if (context->overlord != NULL)
            placeholder_dismiss(context, placeholder, NULL);
        else
            placeholder_free(&placeholder);
    }
    running->count = kept;
}

void placeholder_list_free(struct placeholder_list *running)
{
    for (size_t i = 0; i < running->count; i++)
        placeholder_free(&running->items[i]);
    mem_free(running->items);
}

bool placeholder_has_ended(struct overlord *overlord, const char *datasource, const char *placeholder_id, bool *ended,
                           struct error *err)
{
    *ended = false;
    struct druid_task placeholder;
    if (!overlord_status(overlord, placeholder_id, &placeholder, err))
        return false;
    if (placeholder.status == DRUID_QUEUED && clock_now_ms() - placeholder.created_ms >= IN_DOUBT_PENDING_MS)
        return overlord_shutdown(overlord, placeholder_id, err);
    if (placeholder.status == DRUID_QUEUED || placeholder.status == DRUID_RUNNING)
        return true;
    /* The Overlord notes a task's end before it takes the locks away, and that waits for a commit under way. */
    struct json *locks = overlord_task_locks(overlord, placeholder_id, datasource, err);
    if (locks == NULL)
        return false;
    *ended = json_first(locks) == NULL;
    json_free(locks);
    return true;
}
