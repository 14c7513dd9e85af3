/* forecast.h: how fast tasks go, and so how long the work in hand will take. */
#pragma once

#include "coordinator/plan/plan_internal.h"

/* The last step of building a plan: sets the forecast of each datasource, and of all together. */
void forecast_fill(struct whole_plan *plan);
/* Adds a task that has succeeded to its datasource's moving averages. */
void forecast_learn(struct history *history, const struct task_record *task);
