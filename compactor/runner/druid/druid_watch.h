/* druid_watch.h: keeps one Druid task's report up to date, from its own reports and those of its subtasks.
 * All that it asks for is optional: what doesn't come leaves figures unknown, and never decides an outcome. */
#pragma once

#include "compactor/overlord/overlord.h"
#include "metadata/ledger/record.h"

struct druid_watch;

/* Keeps no pointer to the task. */
struct druid_watch *druid_watch_new(const struct task_record *task);
/* Accepts NULL. */
void druid_watch_free(struct druid_watch *watch);

/* Fetches the news of a task whose status is as given. False if the Overlord did not answer in time. */
bool druid_watch_gather(struct druid_watch *watch, struct overlord *overlord, const struct task_record *task,
                        const struct druid_task *status);
/* Sets `task->report` from what has been gathered. */
void druid_watch_report(struct druid_watch *watch, struct task_record *task, const struct druid_task *status);
/* The real cause of a failure, if the gathering found one, else NULL. Lives as long as the watch. */
const char *druid_watch_cause(const struct druid_watch *watch);
