/* fair_queue.h: fair sharing. Walks the due intervals of all datasources in the order in which they should start: next
 * is always the datasource that has had the least slot time for its weight. Depends on the ledger, never on the clock.
 */
#pragma once

#include "coordinator/plan/plan_internal.h"

struct turn {
    const struct source *source;
    size_t position; /* in the source's `due` */
    double slot_ms;  /* for each unit of weight; counts open tasks, and the turns taken so far */
};

struct turns {
    struct turn *heap;
    size_t count;
    double quantum_ms; /* what each slot of a task is counted for until the task ends */
};

/* Over the datasources that are in shadow, or over the others. */
struct turns turns_begin(const struct whole_plan *plan, bool shadow);
/* Whose turn it is; NULL at the end. */
const struct turn *turns_peek(const struct turns *turns);
/* Moves on to that datasource's next interval, and charges it for `slots`, which may be 0. */
void turns_take(struct turns *turns, int32_t slots);
/* Gives that datasource no further turn. */
void turns_drop(struct turns *turns);
void turns_free(struct turns *turns);

/* Charges the source's account for a task that has ended. */
void turns_charge(const struct whole_plan *plan, const struct source *source, double slot_ms, struct history *history);
