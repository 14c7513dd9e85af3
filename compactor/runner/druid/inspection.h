/* inspection.h: looks at the files of a task's inputs before the task goes to Druid, to find what only they can tell:
 * that Druid would change values which the config does not mention (compactor/merge/input_check.h).
 * It runs in the merge's child process. Druid's tasks need no deep storage of ours, so whatever keeps the files from
 * being read, in time and at a small cost, lets the task go uninspected. */
#pragma once

#include "compactor/publish/context.h"

struct inspection;

/* Whether the task leaves anything to inference, and there is a deep storage to look in. */
bool inspection_is_worthwhile(const struct runner_context *context, const struct task_record *task);
/* NULL if it can't begin. Borrows nothing. */
struct inspection *inspection_start(const struct runner_context *context, const struct task_record *task);

enum inspection_state {
    INSPECTION_RUNNING,
    INSPECTION_PASSED, /* or given up */
    INSPECTION_HOLDS,  /* `why` is an ERROR_HELD */
};

/* Never waits. Once it has ended, only free it. */
enum inspection_state inspection_poll(struct inspection *inspection, struct error *why);
/* Kills the child. Accepts NULL. */
void inspection_free(struct inspection *inspection);
