#include "coordinator/daemon/runner_set.h"

#include "compactor/audit/audit.h"
#include "compactor/runner/embedded/embedded.h"

#include <string.h>

enum {
    LONGEST_REST_MS = 10000
};

static void enlist(struct runner_set *runners, struct runner *runner, const char *name)
{
    runners->members[runners->member_count++] =
        (struct runner_entry){.runner = runner, .retry = {.name = name, .link.state = LINK_CONNECTING}};
}

bool runner_set_open(struct runner_set *runners, const struct config *config, struct ledger *ledger,
                     struct overlord *overlord, struct error *err)
{
    *runners = (struct runner_set){.context = {.ledger = ledger,
                                               .overlord = overlord,
                                               .max_slots = config->max_slots,
                                               .allow_untested_druid = config->embedded.allow_untested_druid},
                                   .retry_after_ms = -1};
    if (overlord != NULL)
        enlist(runners, druid_runner_new(&runners->context), "the Druid runner");
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    struct runner *embedded = embedded_runner_new(&runners->context, &config->embedded, &config->deep_storage, err);
    if (embedded == NULL)
        return false;
    enlist(runners, embedded, "the embedded runner");
    runners->reports = storage_open(&config->deep_storage, err);
    return runners->reports != NULL;
}

void runner_set_close(struct runner_set *runners)
{
    for (size_t i = 0; i < runners->member_count; i++)
        runners->members[i].runner->type->free(runners->members[i].runner);
    if (runners->reports != NULL)
        storage_close(runners->reports);
    *runners = (struct runner_set){0};
}

static struct runner_entry *find_member(struct runner_set *runners, const char *runner)
{
    for (size_t i = 0; i < runners->member_count; i++)
        if (strcmp(runners->members[i].runner->type->name, runner) == 0)
            return &runners->members[i];
    return NULL;
}

/* Takes note of how a call went. A failure may be the ledger's, so it is followed by a look at the lock. */
static bool account_for(struct runner_set *runners, struct retry *retry, bool worked, struct error *err)
{
    if (worked)
        retry_succeeded(retry);
    else if (ledger_confirm_lead(runners->context.ledger, &(struct error){0}))
        retry_failed(retry, err, LONGEST_REST_MS);
    else
        return false;
    int64_t asked_ms = runners->context.overlord != NULL ? overlord_take_retry_after_ms(runners->context.overlord) : -1;
    runners->retry_after_ms = MAX_OF(runners->retry_after_ms, asked_ms);
    if (!worked)
        retry->not_before = MAX_OF(retry->not_before, clock_monotonic_ms() + asked_ms);
    return true;
}

bool runner_set_start(struct runner_set *runners, struct open_tasks *open_tasks, struct task_record *const *tasks,
                      size_t count, struct error *err)
{
    if (!open_tasks_add(open_tasks, tasks, count, err))
        return false;
    for (size_t i = open_tasks->open.count - count; i < open_tasks->open.count; i++) {
        struct task_record *task = open_tasks->open.items[i].record;
        struct runner_entry *member = find_member(runners, task->runner);
        /* A task that is passed over stays an `intent`, which polling picks up. */
        if (member != NULL && retry_is_due(&member->retry) &&
            !account_for(runners, &member->retry, member->runner->type->start(member->runner, task, err), err))
            return false;
    }
    return true;
}

bool runner_set_can_cancel(const struct task_record *task)
{
    return task_may_move(task, TASK_CANCELLING);
}

bool runner_set_cancel(struct runner_set *runners, struct task_record *task, enum task_outcome outcome,
                       const char *reason, struct error *err)
{
    struct task_move move = {TASK_CANCELLING, .outcome = outcome, .error = reason};
    if (!ledger_move_task(runners->context.ledger, task, move, err))
        return false;
    struct runner_entry *member = find_member(runners, task->runner);
    return member == NULL ||
           account_for(runners, &member->retry, member->runner->type->cancel(member->runner, task, err), err);
}

static bool poll_member(struct runner_set *runners, struct runner_entry *member, struct open_tasks *open_tasks,
                        struct error *err)
{
    struct task_record **tasks = mem_alloc(open_tasks->open.count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < open_tasks->open.count; i++) {
        struct task_record *task = open_tasks->open.items[i].record;
        if (!task_has_ended(task) && find_member(runners, task->runner) == member)
            tasks[count++] = task;
    }
    bool worked = member->runner->type->poll(member->runner, tasks, count, err);
    free(tasks);
    return account_for(runners, &member->retry, worked, err);
}

bool runner_set_poll(struct runner_set *runners, struct open_tasks *open_tasks, struct error *err)
{
    for (size_t i = 0; i < runners->member_count; i++)
        if (retry_is_due(&runners->members[i].retry) && !poll_member(runners, &runners->members[i], open_tasks, err))
            return false;
    for (size_t i = 0; i < open_tasks->open.count; i++) {
        struct task_record *task = open_tasks->open.items[i].record;
        if (!task_has_ended(task) && find_member(runners, task->runner) == NULL &&
            !runner_finish(&runners->context, task, OUTCOME_LOST, "the config no longer enables its runner", err))
            return false;
    }
    return true;
}

bool runner_set_audit(struct runner_set *runners, struct open_tasks *open_tasks, struct error *err)
{
    for (size_t i = 0; i < open_tasks->open.count; i++) {
        struct open_task *task = &open_tasks->open.items[i];
        if (task->record->state != TASK_FINISHED || task->audited_ms != 0 || !retry_is_due(&task->audit))
            continue;
        bool done = audit_task(&runners->context, task->record, err);
        if (!account_for(runners, &task->audit, done, err))
            return false;
        task->audited_ms = done ? clock_now_ms() : 0;
    }
    return true;
}

void runner_set_file_report(struct runner_set *runners, const struct task_record *task)
{
    struct error err;
    char *report = runners->reports != NULL ? report_print(task->report) : NULL;
    if (report != NULL && !storage_put_report(runners->reports, task->datasource, task->id, report, &err))
        log_failure(LOG_LEVEL_WARNING, "report_not_filed", &err);
    free(report);
}
