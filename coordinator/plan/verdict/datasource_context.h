/* datasource_context.h: all that bears on one datasource's verdicts, gathered from a plan's input. Borrows from that
 * input. */
#pragma once

#include "coordinator/plan/intervals/layout.h"
#include "coordinator/plan/runners.h"
#include "coordinator/plan/verdict/claims.h"
#include "coordinator/plan/verdict/retention.h"
#include "coordinator/plan/verdict/window.h"

struct situation {
    const struct plan_input *input;
    const char *datasource;
    const struct policy *policy; /* NULL if there is none, or it is broken */
    const char *config_problem;  /* why it is broken, or NULL */
    const struct layout *layout; /* NULL if it has no used row */
    struct claim_list tasks;
    struct claim_list locks;
    const struct mark *marks;
    size_t mark_count;

    /* Only with a policy. */
    const struct runner_traits *runner;
    struct retention retention;
    struct window_state window;
    bool paused;
    bool all_paused;
    const struct stored_config *rival; /* Druid's own compaction, if that is on */
    int64_t tasks_begun;               /* those that succeeded, and those still open */
};

/* `tasks` and `locks` are those of all datasources. The caller sets `layout`, and keeps it alive. */
struct situation situation_gather(const struct plan_input *input, const char *datasource, struct claim_list tasks,
                                  struct claim_list locks);
void situation_free(struct situation *situation);

/* Adds bytes that are equal for two situations only if, on the same layout and config and at the same time, they lead
 * to the same verdicts in the same order. */
void situation_add_signature(const struct situation *situation, struct buffer *out);
/* What the ledger keeps of the config that a task on the unit runs under. */
struct digest situation_config_hash(const struct situation *situation, const struct unit *unit);
/* Whether a task with this `config_hash` makes segments that some tier of the policy still asks for. */
bool situation_wants(const struct situation *situation, const struct digest *config_hash);

static inline const struct tier *unit_tier(const struct situation *situation, const struct unit *unit)
{
    return &situation->policy->tiers[unit->tier];
}
