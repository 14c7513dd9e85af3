/* fair_queue.h: fair sharing. Walks the due intervals of all datasources in the order in which they should start: next
 * is always the datasource that has had the least slot time for its weight. Depends on the ledger, never on the clock.
 */
#pragma once

#include "coordinator/plan/plan_internal.h"

struct fair_queue_entry {
    const struct planned_datasource *source;
    struct due_cursor cursor;
    double slot_ms; /* for each unit of weight; counts open tasks, and the turns taken so far */
};

struct fair_queue {
    struct fair_queue_entry *heap;
    size_t count;
    double quantum_ms; /* what each slot of a task is counted for until the task ends */
};

/* Over the datasources that are in shadow, or over the others. */
struct fair_queue fair_queue_begin(const struct whole_plan *plan, bool shadow);
/* Whose turn it is; NULL at the end. */
const struct fair_queue_entry *fair_queue_peek(const struct fair_queue *queue);
/* Moves on to that datasource's next interval, and charges it for `slots`, which may be 0. */
void fair_queue_take(struct fair_queue *queue, int32_t slots);
/* Gives that datasource no further turn. */
void fair_queue_drop(struct fair_queue *queue);
void fair_queue_free(struct fair_queue *queue);

/* Charges the source's account for a task that has ended. */
void fair_queue_charge(const struct whole_plan *plan, const struct planned_datasource *source, double slot_ms,
                       struct history *history);
