/* undo_request.h: carries an operator's `undo` to its end. The request stays open until then, and no compaction of its
 * datasource starts meanwhile. How far it has got is read from the ledger each time, so a new leader simply goes on. */
#pragma once

#include "compactor/audit/undo.h"
#include "coordinator/plan/schedule/schedule.h"

struct undo_request_input {
    struct undo_source source;
    const struct config *config;
    const struct history *history; /* with the open tasks as they stand */
    const struct request *request;
};

/* Adds the next move to a zeroed decision: it stops the compactions that are in the way, starts undos, or answers.
 * It adds nothing while it waits for tasks. False if the database failed. */
bool undo_request_advance(const struct undo_request_input *input, struct random *random, struct decision *decision,
                          struct error *err);
