/* audit.h: checks by SQL what a task really did, whichever runner it ran on, and repairs a lost append. */
#pragma once

#include "compactor/publish/context.h"

/* For a `finished` task. Completes its report with what it replaced and published, stores its lineage, and sets
 * `finding` if an append was lost, rows outside its interval were hidden, or the row counts disagree. Saves the task
 * itself only before a repair. False means that a server failed or that a repair must wait: call again later. */
bool audit_task(const struct runner_context *context, struct task_record *task, struct error *err);
