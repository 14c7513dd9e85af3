#include "coordinator/plan/verdict/hold_check.h"

#include "coordinator/plan/verdict/loss_holds.h"

static enum hold find_datasource_hold(const struct intended_task *task, struct buffer *why)
{
    const struct interval_status *status = task->context->held_by;
    if (status == NULL)
        return HOLD_NONE;
    if (why != NULL)
        buffer_printf(
            why, "the datasource is stopped since the task on %s: %s; a new config or `tampctl retry` lifts that",
            interval_format(status->interval).text, status->cause != NULL ? status->cause : "no cause was given");
    return status->hold;
}

static enum hold find_unloadable_output(const struct intended_task *task, struct buffer *why)
{
    if (!task->work->runner->is_local || !runner_output_is_unloadable(task->context->input))
        return HOLD_NONE;
    if (why != NULL)
        buffer_printf(
            why,
            "Druid %s can't load unzipped segments from S3; did you mean deepStorage: {zip: true}? If not, set "
            "deepStorage.allowUnzipped",
            task->context->input->cluster->version);
    return HOLD_UNZIPPED;
}

static enum hold find_druid_limit(const struct intended_task *task, struct buffer *why)
{
    const struct age_rule *age_rule = task_interval_age_rule(task->context, task->task_interval);
    const struct runner_traits *runner = task->work->runner;
    struct druid_limit limit = runner_find_limit(task->context->input, runner, age_rule);
    if (limit.hold == HOLD_NONE && runner->is_druids)
        limit = druid_limit_of_interval(age_rule->wanted, &age_rule->task, task->task_interval->interval);
    if (why == NULL || limit.hold == HOLD_NONE)
        return limit.hold;
    buffer_printf(why, "%s; %s", limit.problem, limit.cure);
    if (runner != task->context->runner)
        buffer_printf(why, " (the %s runner declines it as it is configured now)", task->context->runner->name);
    return limit.hold;
}

static const struct hold_check checks[] = {
    {VERDICT_EXCLUDED, hold_find_clustered},
    {VERDICT_UNSAFE, hold_find_missing_filter_column},
    {VERDICT_UNSAFE, hold_find_missing_partition_key},
    {VERDICT_UNSAFE, hold_find_wrong_inference},
    {VERDICT_UNSAFE, find_datasource_hold},
    {VERDICT_UNSAFE, find_unloadable_output},
    {VERDICT_EXCLUDED, find_druid_limit},
};

const struct hold_check *hold_check_first(const struct intended_task *task, enum hold *hold)
{
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        *hold = checks[i].find(task, NULL);
        if (*hold != HOLD_NONE)
            return &checks[i];
    }
    return NULL;
}
