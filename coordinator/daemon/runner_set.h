/* runner_set.h: the runners that the config enables, and the handing of open tasks to them. It lasts for one term of
 * leadership. A runner that fails is left alone for a while; a function here returns false only when the lead is lost.
 */
#pragma once

#include "compactor/runner/runner.h"
#include "coordinator/daemon/open_tasks.h"
#include "coordinator/plan/runners.h"

struct runner_entry {
    struct runner *runner;
    struct retry retry;
};

/* Must stay in place while it is open: the runners borrow `context`. */
struct runner_set {
    struct runner_context context;
    struct runner_entry members[RUNNER_COUNT];
    size_t member_count;
    struct storage *reports; /* NULL without deep storage */
    int64_t retry_after_ms;  /* the Overlord's last push-back, as overlord_take_retry_after_ms() gives it */
};

/* `overlord` may be NULL. */
bool runner_set_open(struct runner_set *runners, const struct config *config, struct ledger *ledger,
                     struct overlord *overlord, struct error *err);
/* Accepts a zeroed runner set. */
void runner_set_close(struct runner_set *runners);

/* Records the tasks, and then starts them. */
bool runner_set_start(struct runner_set *runners, struct open_tasks *open_tasks, struct task_record *const *tasks,
                      size_t count, struct error *err);
/* Whether the task is still at a point where it can be stopped. */
bool runner_set_can_cancel(const struct task_record *task);
/* Records the wish to stop such a task, and then stops it. */
bool runner_set_cancel(struct runner_set *runners, struct task_record *task, enum task_outcome outcome,
                       const char *reason, struct error *err);
/* Lets each runner move its tasks on. */
bool runner_set_poll(struct runner_set *runners, struct open_tasks *open_tasks, struct error *err);
/* Audits the tasks that have finished. */
bool runner_set_audit(struct runner_set *runners, struct open_tasks *open_tasks, struct error *err);
/* Copies a settled task's report to deep storage. A failure is only logged: the ledger has the report. */
void runner_set_file_report(struct runner_set *runners, const struct task_record *task);
