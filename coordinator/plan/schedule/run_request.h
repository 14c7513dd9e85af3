/* run_request.h: carries out an operator's `run`, which may cover many task intervals and take many decisions. */
#pragma once

#include "coordinator/plan/schedule/admission.h"

/* What a run has in store for one task interval. */
enum run_action {
    RUN_STARTS,   /* a task, as soon as there is a slot */
    RUN_WAITS,    /* for another task on it to be settled, or for a later pause to end */
    RUN_NEEDLESS, /* it is compacted */
    RUN_REFUSED,
};

/* Goes through the task intervals of a run that have had no task from it yet, in time order. Borrows from the plan. */
struct run_walk {
    const struct whole_plan *plan;
    const struct request *request;
    const struct planned_datasource *source;
    size_t next;

    /* Set by run_walk_next(). */
    const struct task_interval *task_interval;
    struct judgement judgement;
    enum run_action action;
};

/* Why nothing at all can be done for the request, in `arena`; then the walk is empty. Otherwise NULL. */
const char *run_walk_begin(struct run_walk *walk, const struct plan *plan, const struct request *request,
                           struct arena *arena);
bool run_walk_next(struct run_walk *walk);
/* The reason for the action, in `arena`. That of a refusal reads on from the interval: "is locked: ...". */
const char *run_walk_reason(const struct run_walk *walk, struct arena *arena);

/* Starts what it can. Adds an answer to the decision once every interval has had its task, or has been refused. */
void run_request_advance(struct admission *admission, const struct request *request);
/* If the task came from a `run` and was declined, starts it on the next runner with the operator's overrides. */
void run_request_hand_over(struct admission *admission, const struct task_record *task);
