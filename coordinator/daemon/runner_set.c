#include "coordinator/daemon/runner_set.h"

#include "compactor/audit/audit.h"
#include "compactor/runner/embedded/embedded.h"

#include <string.h>

enum {
    LONGEST_REST_MS = 10000
};

static void enlist(struct crew *crew, struct runner *runner, const char *name)
{
    crew->members[crew->member_count++] =
        (struct crew_member){.runner = runner, .retry = {.name = name, .link.state = LINK_CONNECTING}};
}

bool crew_open(struct crew *crew, const struct config *config, struct ledger *ledger, struct overlord *overlord,
               struct error *err)
{
    *crew = (struct crew){.context = {.ledger = ledger,
                                      .overlord = overlord,
                                      .max_slots = config->max_slots,
                                      .allow_untested_druid = config->embedded.allow_untested_druid},
                          .retry_after_ms = -1};
    if (overlord != NULL)
        enlist(crew, druid_runner_new(&crew->context), "the Druid runner");
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    struct runner *embedded = embedded_runner_new(&crew->context, &config->embedded, &config->deep_storage, err);
    if (embedded == NULL)
        return false;
    enlist(crew, embedded, "the embedded runner");
    crew->reports = storage_open(&config->deep_storage, err);
    return crew->reports != NULL;
}

void crew_close(struct crew *crew)
{
    for (size_t i = 0; i < crew->member_count; i++)
        crew->members[i].runner->type->free(crew->members[i].runner);
    if (crew->reports != NULL)
        storage_close(crew->reports);
    *crew = (struct crew){0};
}

static struct crew_member *find_member(struct crew *crew, const char *runner)
{
    for (size_t i = 0; i < crew->member_count; i++)
        if (strcmp(crew->members[i].runner->type->name, runner) == 0)
            return &crew->members[i];
    return NULL;
}

/* Takes note of how a call went. A failure may be the ledger's, so it is followed by a look at the lock. */
static bool account_for(struct crew *crew, struct retry *retry, bool worked, struct error *err)
{
    if (worked)
        retry_succeeded(retry);
    else if (ledger_confirm_lead(crew->context.ledger, &(struct error){0}))
        retry_failed(retry, err, LONGEST_REST_MS);
    else
        return false;
    int64_t asked_ms = crew->context.overlord != NULL ? overlord_take_retry_after_ms(crew->context.overlord) : -1;
    crew->retry_after_ms = MAX_OF(crew->retry_after_ms, asked_ms);
    if (!worked)
        retry->not_before = MAX_OF(retry->not_before, clock_monotonic_ms() + asked_ms);
    return true;
}

bool crew_start(struct crew *crew, struct docket *docket, struct task_record *const *tasks, size_t count,
                struct error *err)
{
    if (!docket_add(docket, tasks, count, err))
        return false;
    for (size_t i = docket->open.count - count; i < docket->open.count; i++) {
        struct task_record *task = docket->open.items[i].record;
        struct crew_member *member = find_member(crew, task->runner);
        /* A task that is passed over stays an `intent`, which polling picks up. */
        if (member != NULL && retry_is_due(&member->retry) &&
            !account_for(crew, &member->retry, member->runner->type->start(member->runner, task, err), err))
            return false;
    }
    return true;
}

bool crew_can_cancel(const struct task_record *task)
{
    return task->state == TASK_INTENT || task->state == TASK_RUNNING;
}

bool crew_cancel(struct crew *crew, struct task_record *task, enum task_outcome outcome, const char *reason,
                 struct error *err)
{
    task->state = TASK_CANCELLING;
    task->outcome = outcome;
    task_record_set(task, &task->error, reason);
    if (!ledger_save_task(crew->context.ledger, task, err))
        return false;
    log_info("task_cancelling", "%s: %s", task->id, reason);
    struct crew_member *member = find_member(crew, task->runner);
    return member == NULL ||
           account_for(crew, &member->retry, member->runner->type->cancel(member->runner, task, err), err);
}

static bool poll_member(struct crew *crew, struct crew_member *member, struct docket *docket, struct error *err)
{
    struct task_record **tasks = mem_alloc(docket->open.count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < docket->open.count; i++) {
        struct task_record *task = docket->open.items[i].record;
        if (task->state < TASK_FINISHED && find_member(crew, task->runner) == member)
            tasks[count++] = task;
    }
    bool worked = member->runner->type->poll(member->runner, tasks, count, err);
    free(tasks);
    return account_for(crew, &member->retry, worked, err);
}

bool crew_poll(struct crew *crew, struct docket *docket, struct error *err)
{
    for (size_t i = 0; i < crew->member_count; i++)
        if (retry_is_due(&crew->members[i].retry) && !poll_member(crew, &crew->members[i], docket, err))
            return false;
    for (size_t i = 0; i < docket->open.count; i++) {
        struct task_record *task = docket->open.items[i].record;
        if (task->state < TASK_FINISHED && find_member(crew, task->runner) == NULL &&
            !runner_finish(&crew->context, task, OUTCOME_LOST, "the config no longer enables its runner", err))
            return false;
    }
    return true;
}

bool crew_audit(struct crew *crew, struct docket *docket, struct error *err)
{
    for (size_t i = 0; i < docket->open.count; i++) {
        struct open_task *task = &docket->open.items[i];
        if (task->record->state != TASK_FINISHED || task->audited_ms != 0 || !retry_is_due(&task->audit))
            continue;
        bool done = audit_task(&crew->context, task->record, err);
        if (!account_for(crew, &task->audit, done, err))
            return false;
        task->audited_ms = done ? clock_now_ms() : 0;
    }
    return true;
}

void crew_file_report(struct crew *crew, const struct task_record *task)
{
    struct error err;
    if (crew->reports != NULL && task->report != NULL &&
        !storage_put_report(crew->reports, task->datasource, task->id, task->report, &err))
        log_failure(LOG_LEVEL_WARNING, "report_not_filed", &err);
}
