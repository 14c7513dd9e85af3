/* runner_set.h: the runners that the config enables, and the handing of open tasks to them. It lasts for one term of
 * leadership. A runner that fails is left alone for a while; a function here returns false only when the lead is lost.
 */
#pragma once

#include "compactor/runner/runner.h"
#include "coordinator/daemon/open_tasks.h"
#include "coordinator/plan/runners.h"

struct crew_member {
    struct runner *runner;
    struct retry retry;
};

/* Must stay in place while it is open: the runners borrow `context`. */
struct crew {
    struct runner_context context;
    struct crew_member members[RUNNER_COUNT];
    size_t member_count;
    struct storage *reports; /* NULL without deep storage */
    int64_t retry_after_ms;  /* the Overlord's last push-back, as overlord_take_retry_after_ms() gives it */
};

/* `overlord` may be NULL. */
bool crew_open(struct crew *crew, const struct config *config, struct ledger *ledger, struct overlord *overlord,
               struct error *err);
/* Accepts a zeroed crew. */
void crew_close(struct crew *crew);

/* Records the tasks, and then starts them. */
bool crew_start(struct crew *crew, struct docket *docket, struct task_record *const *tasks, size_t count,
                struct error *err);
/* Whether the task is still at a point where it can be stopped. */
bool crew_can_cancel(const struct task_record *task);
/* Records the wish to stop such a task, and then stops it. */
bool crew_cancel(struct crew *crew, struct task_record *task, enum task_outcome outcome, const char *reason,
                 struct error *err);
/* Lets each runner move its tasks on. */
bool crew_poll(struct crew *crew, struct docket *docket, struct error *err);
/* Audits the tasks that have finished. */
bool crew_audit(struct crew *crew, struct docket *docket, struct error *err);
/* Copies a settled task's report to deep storage. A failure is only logged: the ledger has the report. */
void crew_file_report(struct crew *crew, const struct task_record *task);
