/* drift.h: how the segments of a task's interval have changed since the task was planned. */
#pragma once

#include "compactor/publish/context.h"

enum drift {
    DRIFT_NONE,
    DRIFT_INSIDE, /* other segments are visible, but the interval is still closed around them */
    /* One reaches outside the interval, so that dropExisting would hide rows that the task never read. Or a row can't
     * be read, and nobody can tell. */
    DRIFT_UNSAFE,
};

/* False if the database failed. */
bool drift_measure(const struct runner_context *context, const struct task_record *task, enum drift *drift,
                   struct error *err);
