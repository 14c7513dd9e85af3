/* plan_internal.h: what a plan holds beyond plan.h. For the files of this folder alone. */
#pragma once

#include "coordinator/plan/schedule/slots.h"
#include "coordinator/plan/verdict/backlog.h"

#include <pthread.h>

/* One datasource in a plan. */
struct planned_datasource {
    struct datasource_plan summary; /* first, so that a pointer to it is one to the source */
    struct datasource_context context;
    const struct backlog *backlog;
    uint32_t *ranks; /* for each task interval, if any is due; see plan_rank() */
};

/* A due interval, by the positions of its source and its task interval. */
struct ranked {
    uint32_t source;
    uint32_t task_interval;
};

struct whole_plan {
    struct plan summary; /* first, likewise */
    struct refcount refs;
    struct arena arena;
    struct planned_datasource *sources; /* as many as the summary has datasources, in the same order */
    pthread_mutex_t ranking_mutex;
    struct ranked *ranking; /* see plan_rank() */
    struct slots slots;
};

static inline const struct whole_plan *plan_whole(const struct plan *plan)
{
    return (const struct whole_plan *)plan;
}

/* NULL for NULL. */
static inline const struct planned_datasource *plan_source(const struct datasource_plan *datasource)
{
    return (const struct planned_datasource *)datasource;
}

/* Call before reading `ranking` or any `ranks`. Only people ask for ranks, and they cost a pass over all that is due,
 * so the first call fills them in. Safe from any thread. */
void plan_rank(const struct whole_plan *shared);

/* The slots that the datasource's own open tasks count for. */
int32_t source_slots_used(const struct planned_datasource *source);
/* A config that drops data is tried on one interval first. These tell whether the task interval's age rule has yet to
 * pass that trial, and whether a task that is open keeps the task interval waiting for that reason. */
bool source_is_on_trial(const struct planned_datasource *source, const struct task_interval *task_interval);
bool source_awaits_first_result(const struct planned_datasource *source, const struct task_interval *task_interval);
/* Whether its next due task would start if there were room on the cluster. */
bool source_wants_slots(const struct whole_plan *plan, const struct planned_datasource *source);
/* Why a task of so many slots on this runner will never start as things are set, or NULL. `*setting` names the cure. */
const char *source_why_stuck(const struct whole_plan *plan, const struct planned_datasource *source,
                             const struct runner_traits *runner, int32_t slots, const char **setting,
                             struct arena *arena);
/* Sets the notes of the source's summary. */
void source_add_notes(struct whole_plan *plan, struct planned_datasource *source);
