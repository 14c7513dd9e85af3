/* run_request.h: carries out an operator's `run`, which may cover many task intervals and take many decisions. */
#pragma once

#include "coordinator/plan/schedule/admission.h"

/* Starts what it can. Adds an answer to the decision once every interval has had its task, or has been refused. */
void run_request_advance(struct admission *admission, const struct request *request);
/* If the task came from a `run` and was declined, starts it on the next runner with the operator's overrides. */
void run_request_hand_over(struct admission *admission, const struct task_record *task);
