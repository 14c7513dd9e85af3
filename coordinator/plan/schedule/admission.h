/* admission.h: lets tasks start one by one, as far as slots and pacing allow, and adds them to a decision. */
#pragma once

#include "coordinator/plan/plan_internal.h"
#include "coordinator/plan/schedule/schedule.h"

enum {
    /* How far down a queue of intervals to look for a task that can pass those that can't start. */
    MAX_PASSED = 200
};

/* The last slot that a decision has given to a datasource on a runner that shares them. */
struct shared_slot {
    const char *worker_task; /* NULL if there is none */
    int32_t priority;
    int32_t tasks;
    int64_t bytes, segments;
};

struct admission {
    const struct whole_plan *plan;
    struct pacing *pacing;
    struct random *random;
    struct decision *decision;
    struct slots slots;               /* counting what has been admitted */
    int32_t *source_slots;            /* likewise, for each datasource */
    struct shared_slot *shared_slots; /* for each datasource */
    bool closed[RUNNER_COUNT];        /* nothing more starts on that runner in this decision */
    double busy_weight;               /* of the datasources that have work */
    int64_t last_created_ms;
};

enum admit_result {
    ADMIT_STARTED,
    ADMIT_WAITS,  /* for the pacing, or for tasks of ours to end */
    ADMIT_CAPPED, /* for one of its datasource's own slots */
    ADMIT_BARRED, /* by the settings, or by other people's tasks */
};

struct admission admission_begin(const struct plan *plan, struct pacing *pacing, struct random *random,
                                 struct decision *decision);
/* Tries to start the task of a `due` judgement. If the task must wait for tasks of ours to end, its runner is closed,
 * so that smaller tasks don't take the slots as they come free. `request_id` is 0 without an operator's `run`. */
enum admit_result admission_try(struct admission *admission, const struct planned_datasource *source,
                                const struct task_interval *task_interval, const struct judgement *judgement,
                                int64_t request_id);
/* Whether this decision already starts a task on the task interval. */
bool admission_has_started(const struct admission *admission, const struct planned_datasource *source,
                           const struct task_interval *task_interval);
/* Asks for another decision by that time. */
void admission_wake_at(struct admission *admission, int64_t instant_ms);
void admission_end(struct admission *admission);
