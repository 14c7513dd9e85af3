/* datasource_context.h: all that bears on one datasource's verdicts, gathered from a plan's input. Borrows from that
 * input. */
#pragma once

#include "coordinator/plan/intervals/layout.h"
#include "coordinator/plan/runners.h"
#include "coordinator/plan/verdict/claims.h"
#include "coordinator/plan/verdict/retention.h"
#include "coordinator/plan/verdict/window.h"

struct datasource_context {
    const struct plan_input *input;
    const char *datasource;
    const struct policy *policy; /* NULL if there is none, or it is broken */
    const char *config_problem;  /* why it is broken, or NULL */
    const struct layout *layout; /* NULL if it has no used row */
    struct claim_list tasks;
    struct claim_list locks;
    const struct interval_status *statuses;
    size_t status_count;

    /* Only with a policy. */
    const struct runner_traits *runner;
    struct retention retention;
    struct window_state window;
    const struct pause *pause;                    /* its own, if that holds now; or NULL */
    const struct pause *all_pause;                /* likewise, that of all datasources */
    bool has_runs;                                /* an operator's `run` is open */
    const struct stored_config *rival;            /* Druid's own compaction, if that is on */
    const struct interval_status *held_by;        /* one whose hold covers the whole datasource, or NULL */
    const struct interval_status *runner_held_by; /* of those whose hold covers its runner, the last to end; or NULL */
    int64_t tasks_begun;                          /* those that succeeded, and those still open */
};

/* `tasks` and `locks` are those of all datasources. The caller sets `layout`, and keeps it alive. */
struct datasource_context datasource_context_gather(const struct plan_input *input, const char *datasource,
                                                    struct claim_list tasks, struct claim_list locks);
void datasource_context_free(struct datasource_context *context);

/* Adds bytes that are equal for two contexts only if, on the same layout and config and at the same time, they lead
 * to the same verdicts in the same order. */
void datasource_context_add_signature(const struct datasource_context *context, struct buffer *out);
/* What the ledger keeps of the config that a task on the task interval runs under. */
struct digest datasource_context_config_hash(const struct datasource_context *context,
                                             const struct task_interval *task_interval);
/* The same for a hold of the scope HOLD_THE_STORAGE. */
struct digest datasource_context_storage_hash(const struct datasource_context *context);
/* Whether that is still the hash of some age rule. */
bool datasource_context_is_current(const struct datasource_context *context, struct digest config_hash);
/* Whether a task with this `config_hash` makes segments that some age rule of the policy still asks for. */
bool datasource_context_wants(const struct datasource_context *context, const struct digest *config_hash);

static inline const struct age_rule *task_interval_age_rule(const struct datasource_context *context,
                                                            const struct task_interval *task_interval)
{
    return &context->policy->age_rules[task_interval->age_rule];
}
