/* checkup_losses.c: the part of a checkup that says what the config would lose, and what is held to prevent that. */
#include "coordinator/view/checkup.h"

#define SUBJECT "loss"

static void warn(struct checkup *checkup, const char *datasource, const char *message, const char *hint)
{
    *LIST_PUSH(checkup) =
        (struct check){SUBJECT, CHECK_WARNING, arena_printf(&checkup->arena, "%s: %s", datasource, message), hint};
}

static void warn_of_losses(struct checkup *checkup, const char *datasource, struct loss_summary losses,
                           const char *hint)
{
    for (size_t i = 0; i < losses.count; i++)
        warn(checkup, datasource, losses.items[i].message, i + 1 == losses.count ? hint : NULL);
}

/* What it would lose of segments about which nothing is known. */
static void warn_of_policy(struct checkup *checkup, const struct policy *policy, const char *hint)
{
    struct arena arena = {0};
    struct loss_list losses = {0};
    for (size_t i = 0; policy->problem == NULL && i < policy->age_rule_count; i++)
        loss_find(policy->age_rules[i].wanted, &policy->age_rules[i].task, &(struct input_schema){0}, &losses, &arena);
    warn_of_losses(checkup, policy->datasource, loss_summarize(&losses, &arena), hint);
    mem_free(losses.items);
    arena_free(&arena);
}

void checkup_possible_losses(struct checkup *checkup, const struct config *config)
{
    for (size_t i = 0; i < config->policy_count; i++)
        warn_of_policy(checkup, &config->policies[i], "\"tampctl check --live\" compares this with the segments");
}

/* One warning for each kind of hold, in the words of its first interval. */
static void warn_of_holds(struct checkup *checkup, const struct plan *plan, const struct datasource_plan *datasource)
{
    struct {
        int64_t count;
        size_t first;
    } holds[HOLD_COUNT] = {{0}};
    for (size_t i = 0; i < datasource->interval_count; i++) {
        enum hold hold = plan_hold(plan, (struct plan_position){datasource, i});
        if (holds[hold].count++ == 0)
            holds[hold].first = i;
    }
    for (size_t hold = HOLD_FIRST_OF_LOSS; hold <= HOLD_LAST_OF_LOSS; hold++) {
        if (holds[hold].count == 0)
            continue;
        struct interval_description first = plan_describe(plan, (struct plan_position){datasource, holds[hold].first},
                                                          DESCRIBE_SUMMARY, &checkup->arena);
        warn(checkup, datasource->name,
             arena_printf(&checkup->arena, "%s %s held, from %s on: %s", text_count(holds[hold].count).text,
                          holds[hold].count == 1 ? "interval is" : "intervals are",
                          instant_format(first.interval.start_ms).text, first.reason_message),
             "\"tampctl candidates\" lists them");
    }
}

void checkup_planned_losses(struct checkup *checkup, const struct plan *plan)
{
    for (size_t i = 0; i < plan->datasource_count; i++) {
        const struct datasource_plan *datasource = plan->datasources[i];
        if (datasource->policy == NULL)
            continue;
        if (datasource->losses.count > 0)
            warn_of_losses(checkup, datasource->name, datasource->losses,
                           "\"tampctl --local preview\" counts what would be lost, and publishes nothing");
        else if (datasource->by_verdict[VERDICT_COMPACTED].intervals == datasource->total.intervals)
            warn_of_policy(checkup, datasource->policy, "nothing needs a task now, so this is about data yet to come");
        if (datasource->filter_note != NULL)
            warn(checkup, datasource->name, datasource->filter_note, "every row reads as null in such a column");
        warn_of_holds(checkup, plan, datasource);
    }
}
