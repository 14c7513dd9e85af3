/* druid_failure.h: finds out from Druid's messages and logs why a task failed. Pure. Results live in `arena`. */
#pragma once

#include "metadata/ledger/record.h"

/* The cause that an error message or a stack trace names, as one line. NULL if it names none, as when it only counts
 * failures or points to a log, and for NULL. */
const char *failure_in_message(const char *message, struct arena *arena);
/* The root of the last exception that came before the task's end; NULL if there is none. */
const char *failure_in_log(const char *log, struct arena *arena);
/* Whether a task's own error message says that the Overlord failed it by a race of its own, before it had run. */
bool failure_is_false_start(const char *message);
/* OUTCOME_PREEMPTED for a revoked lock, OUTCOME_CANCELLED for a shutdown, and otherwise OUTCOME_FAILED. */
enum task_outcome failure_outcome(const char *cause);
