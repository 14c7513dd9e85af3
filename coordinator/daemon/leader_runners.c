/* leader_runners.c: the leader's runners. It opens those that the config enables, replaces them after a reload, and
 * leaves one alone for a while when it fails. */
#include "compactor/runner/embedded/embedded.h"
#include "compactor/runner/undo/undo_runner.h"
#include "compactor/runner/worker/worker_runner.h"
#include "coordinator/daemon/leader_state.h"

#include <string.h>

enum {
    LONGEST_REST_MS = 10000, /* of a runner or an audit that has failed */
};

static void close_runner(struct runner_entry *entry)
{
    if (entry->runner != NULL)
        entry->runner->type->free(entry->runner);
    *entry = (struct runner_entry){0};
}

void leader_close_runners(struct leader *leader)
{
    for (size_t i = 0; i < PLACE_COUNT; i++)
        close_runner(&leader->runners[i]);
    storage_close(leader->storage);
}

struct runner_entry *leader_runner_of(struct leader *leader, const struct task_record *task)
{
    for (struct runner_entry *entry = leader->runners; entry < leader->runners + PLACE_COUNT; entry++) {
        if (entry->runner != NULL && strcmp(entry->runner->type->name, task->runner) == 0)
            return entry;
    }
    return NULL;
}

bool leader_may_call(const struct leader *leader, const struct runner_entry *entry)
{
    return entry->runner != NULL && retry_is_due(&entry->retry) &&
           !(entry->needs_overlord && leader->context.overlord_is_down);
}

bool leader_note_call(struct leader *leader, struct retry *retry, bool worked, struct error *err)
{
    if (worked)
        retry_succeeded(retry);
    else if (ledger_confirm_lead(leader->context.ledger, &(struct error){0}))
        retry_failed(retry, err, LONGEST_REST_MS);
    else
        return false;
    int64_t asked_ms = leader->context.overlord != NULL ? overlord_take_retry_after_ms(leader->context.overlord) : -1;
    leader->retry_after_ms = MAX_OF(leader->retry_after_ms, asked_ms);
    if (!worked)
        retry->not_before = MAX_OF(retry->not_before, clock_monotonic_ms() + asked_ms);
    return true;
}

bool leader_cancel_task(struct leader *leader, struct task_record *task, enum task_outcome outcome, const char *reason,
                        struct error *err)
{
    if (!task_may_move(task, TASK_CANCELLING))
        return true;
    struct task_move move = {TASK_CANCELLING, .outcome = outcome, .error = reason};
    if (!ledger_move_task(leader->context.ledger, task, move, err))
        return false;
    struct runner_entry *entry = leader_runner_of(leader, task);
    return entry == NULL ||
           leader_note_call(leader, &entry->retry, entry->runner->type->cancel(entry->runner, task, err), err);
}

static bool has_begun(struct leader *leader, const struct runner_entry *entry, const struct task_record *task)
{
    return task->state != TASK_INTENT && !task_has_ended(task) && leader_runner_of(leader, task) == entry;
}

/* Whether files that were pushed under one could be published under the other. */
static bool is_same_storage(const struct storage_options *a, const struct storage_options *b)
{
    return a->type == b->type && text_equal(a->directory, b->directory) && text_equal(a->bucket, b->bucket) &&
           text_equal(a->base_key, b->base_key) && text_equal(a->endpoint, b->endpoint) &&
           text_equal(a->region, b->region) && text_equal(a->sse, b->sse) &&
           text_equal(a->sse_kms_key_id, b->sse_kms_key_id) &&
           text_equal(a->sse_customer_key_file, b->sse_customer_key_file);
}

/* The old storage may be the very reason for the reload, so nothing waits for it: closing the runner queues the removal
 * of its files, and the next one records how its tasks ended. */
static bool leave_storage(struct leader *leader, struct error *err)
{
    struct runner_entry *embedded = &leader->runners[PLACE_EMBEDDED];
    struct task_move move = {TASK_CANCELLING, .outcome = OUTCOME_CANCELLED,
                             .error = "a new config names another deep storage"};
    for (size_t i = 0; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        if (has_begun(leader, embedded, task) && task_may_move(task, TASK_CANCELLING) &&
            !ledger_move_task(leader->context.ledger, task, move, err))
            return false;
    }
    close_runner(embedded);
    return true;
}

static bool follow_runner_settings(struct leader *leader, const struct config *config, struct error *err)
{
    if (leader->config != NULL && digest_equal(leader->config->runners_hash, config->runners_hash))
        return true;
    if (leader->config != NULL && !is_same_storage(&leader->config->deep_storage, &config->deep_storage) &&
        !leave_storage(leader, err))
        return false;
    leader->runners[PLACE_EMBEDDED].is_outdated = true;
    close_runner(&leader->runners[PLACE_UNDO]); /* the next one takes its tasks up from their first step */
    storage_close(leader->storage);
    leader->storage = NULL;
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    leader->storage = storage_open(&config->deep_storage, err);
    return leader->storage != NULL;
}

static struct runner_entry entry_of(struct runner *runner, const char *name, bool needs_overlord)
{
    return (struct runner_entry){
        runner, {.name = name, .link.state = LINK_CONNECTING}, .needs_overlord = needs_overlord};
}

static bool renew_runners(struct leader *leader, struct error *err)
{
    struct runner_entry *druid = &leader->runners[PLACE_DRUID];
    if (leader->context.overlord == NULL)
        close_runner(druid);
    else if (druid->runner == NULL)
        *druid = entry_of(druid_runner_new(&leader->context), "the Druid runner", true);

    struct runner_entry *worker = &leader->runners[PLACE_WORKER];
    if (leader->context.overlord == NULL) {
        close_runner(worker);
    } else if (worker->runner == NULL) {
        *worker = entry_of(worker_runner_new(&leader->context, err), "the worker runner", true);
        if (worker->runner == NULL)
            return false;
    }

    const struct config *config = leader->config;
    struct runner_entry *undo = &leader->runners[PLACE_UNDO];
    if (undo->runner == NULL)
        *undo = entry_of(undo_runner_new(&leader->context, &config->deep_storage, config->embedded.placeholder_ms, err),
                         "the undo runner", true);
    if (undo->runner == NULL)
        return false;

    struct runner_entry *embedded = &leader->runners[PLACE_EMBEDDED];
    if (!embedded->is_outdated)
        return true;
    for (size_t i = 0; i < leader->open.count; i++) {
        if (has_begun(leader, embedded, leader->open.items[i].record))
            return true;
    }
    close_runner(embedded);
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    *embedded = entry_of(embedded_runner_new(&leader->context, &config->embedded, &config->deep_storage, err),
                         "the embedded runner", false);
    return embedded->runner != NULL;
}

bool leader_configure(struct leader *leader, const struct config *config, struct overlord *overlord,
                      bool overlord_is_down, struct error *err)
{
    leader->context.overlord = overlord;
    leader->context.overlord_is_down = overlord_is_down;
    leader->context.max_slots = config->max_slots;
    leader->context.placeholder_context = config->embedded.placeholder_context;
    leader->context.allow_untested_druid = config->embedded.allow_untested_druid;
    if (!follow_runner_settings(leader, config, err))
        return false;
    config_retain(config);
    config_release(leader->config);
    leader->config = config;
    leader->context.deep_storage = &config->deep_storage;
    leader->context.embedded = &config->embedded;
    return renew_runners(leader, err);
}
