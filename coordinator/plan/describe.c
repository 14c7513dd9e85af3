/* describe.c: looks things up in a finished plan, and spells out one task interval. */
#include "coordinator/plan/intervals/layout_losses.h"
#include "coordinator/plan/plan_internal.h"
#include "coordinator/plan/verdict/reason.h"

#include <inttypes.h>
#include <string.h>

static int compare_with_source(const void *datasource, const void *source)
{
    return strcmp(datasource, ((const struct planned_datasource *)source)->summary.name);
}

const struct datasource_plan *plan_find(const struct plan *plan, const char *datasource)
{
    const struct planned_datasource *found = bsearch(datasource, plan_whole(plan)->sources, plan->datasource_count,
                                                     sizeof(struct planned_datasource), compare_with_source);
    return found != NULL ? &found->summary : NULL;
}

size_t plan_seek(const struct datasource_plan *datasource, int64_t instant_ms)
{
    const struct layout *layout = plan_source(datasource)->context.layout;
    return layout != NULL ? layout_seek(layout, instant_ms) : 0;
}

struct interval plan_interval(const struct datasource_plan *datasource, size_t index)
{
    return plan_source(datasource)->context.layout->task_intervals[index].interval;
}

enum verdict plan_verdict(const struct datasource_plan *datasource, size_t index)
{
    return backlog_verdict(plan_source(datasource)->backlog, index);
}

struct plan_position plan_ranked(const struct plan *plan, size_t rank)
{
    plan_rank(plan_whole(plan));
    struct ranked ranked = plan_whole(plan)->ranking[rank - 1];
    return (struct plan_position){plan->datasources[ranked.source], ranked.task_interval};
}

static struct judgement judge_position(const struct plan *plan, struct plan_position position)
{
    const struct datasource_context *context = &plan_source(position.datasource)->context;
    struct valid_until valid_until = valid_until_at(plan->input.now_ms);
    return judge_task_interval(context, &context->layout->task_intervals[position.index], &valid_until);
}

enum hold plan_hold(const struct plan *plan, struct plan_position position)
{
    return judge_position(plan, position).hold;
}

struct loss_summary plan_losses(const struct plan *plan, struct plan_position position, struct arena *arena)
{
    const struct datasource_context *context = &plan_source(position.datasource)->context;
    const struct task_interval *task_interval = &context->layout->task_intervals[position.index];
    struct judgement judgement = judge_position(plan, position);
    struct loss_tally tally = {.snapshot = context->layout->snapshot};
    for (struct member member = layout_members(context->layout, task_interval);
         judgement.has_work && member_next(&member);) {
        if (work_rewrites(context, task_interval, &judgement.work, &member))
            loss_tally_add(&tally, task_interval_age_rule(context, task_interval), member.segment);
    }
    return loss_tally_finish(&tally, arena);
}

static const struct described_segment *list_segments(const struct datasource_context *context,
                                                     const struct task_interval *task_interval,
                                                     const struct judgement *judgement, struct arena *arena)
{
    struct described_segment *segments = arena_alloc(arena, task_interval->total_segments, sizeof *segments);
    struct described_segment *next = segments;
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member); next++) {
        size_t state_index = member.segment->state_index;
        next->segment = member.segment;
        next->state = state_index > 0 ? context->layout->snapshot->states[state_index] : NULL;
        next->stale = member.stale;
        next->rewritten = judgement->has_work && work_rewrites(context, task_interval, &judgement->work, &member);
    }
    return segments;
}

/* What keeps a due interval from starting this moment, or NULL. */
static const char *what_delays(const struct whole_plan *plan, const struct planned_datasource *source,
                               const struct task_interval *task_interval, const struct work *work, const char **setting,
                               struct arena *arena)
{
    const struct policy *policy = source->context.policy;
    const struct runner_traits *runner = work->runner;
    int32_t slots = work_slots(&source->context, task_interval, work, 1);
    if (policy->shadow) {
        *setting = "tamp.shadow";
        return "the datasource is in shadow, so no task starts";
    }
    const char *stuck = source_why_stuck(plan, source, runner, slots, setting, arena);
    if (stuck != NULL)
        return stuck;
    *setting = NULL;
    if (source_awaits_first_result(source, task_interval))
        return "the config drops data, so it waits until the first task under it has been audited";
    *setting = "tamp.maxSlots";
    if (policy->max_slots >= 0 && source_slots_used(source) + slots > policy->max_slots)
        return "it waits for one of the datasource's slots";
    *setting = "maxSlots";
    if (slots_fit(&plan->slots, runner, slots, 0) != FIT_NOW)
        return "it waits for a free slot";
    *setting = NULL;
    if (plan->summary.input.history->outage.since_ms != 0)
        return "tasks are failing across intervals, so only probes start until one succeeds";
    return NULL;
}

static void describe_due(const struct whole_plan *plan, struct plan_position position, const struct work *work,
                         struct interval_description *description, struct arena *arena)
{
    const struct planned_datasource *source = plan_source(position.datasource);
    plan_rank(plan);
    description->rank = source->ranks[position.index];
    const struct task_interval *task_interval = &source->context.layout->task_intervals[position.index];
    const char *setting;
    const char *delay = what_delays(plan, source, task_interval, work, &setting, arena);
    if (delay == NULL)
        return;
    description->reason_message = arena_printf(arena, "%s; %s", description->reason_message, delay);
    if (setting != NULL)
        description->reason_setting = setting;
}

static void describe_work(const struct plan *plan, const struct judgement *judgement,
                          struct interval_description *description)
{
    const struct task_record *task = judgement->claim != NULL ? judgement->claim->task : NULL;
    description->has_work = judgement->has_work || task != NULL;
    if (task != NULL) {
        description->mode = task->mode;
        description->runner = task->runner;
        description->rewrite_bytes = task->input_bytes;
    } else if (judgement->has_work) {
        const struct runner_traits *runner = judgement->work.runner;
        description->mode = judgement->work.mode;
        description->runner = runner->why_not(&plan->input) == NULL ? runner->name : NULL;
        description->rewrite_bytes = judgement->work.rewrite_bytes;
    }
}

struct interval_description plan_describe(const struct plan *plan, struct plan_position position,
                                          enum describe_depth depth, struct arena *arena)
{
    const struct datasource_context *context = &plan_source(position.datasource)->context;
    const struct task_interval *task_interval = &context->layout->task_intervals[position.index];
    struct judgement judgement = judge_position(plan, position);
    struct counted_differences differences = reason_differences(context, task_interval, arena);
    bool only_finding = judgement.verdict == VERDICT_COMPACTED && judgement.finding != NULL;
    struct interval_description description = {
        .datasource = context->datasource,
        .interval = task_interval->interval,
        .verdict = judgement.verdict,
        .shadow = context->policy != NULL && context->policy->shadow,
        .reason_code = only_finding ? "audit_finding" : judgement_code(&judgement),
        .reason_setting = judgement_setting(&judgement),
        .reason_message = reason_message(context, task_interval, &judgement, differences, arena),
        .total_segments = task_interval->total_segments,
        .stale_segments = task_interval->stale_segments,
        .total_bytes = task_interval->total_bytes,
        .stale_bytes = task_interval->stale_bytes,
        .differences = differences.items,
        .difference_count = differences.count,
        .not_before_ms = judgement.not_before_ms,
        .failures = judgement.status != NULL ? judgement.status->failures : 0,
        .task_id = judgement.verdict == VERDICT_RUNNING ? judgement.claim->task_id : NULL,
        .lock = judgement.verdict == VERDICT_LOCKED ? judgement.claim->lock : NULL,
        .finding = judgement.finding,
        .segments = depth == DESCRIBE_SEGMENTS ? list_segments(context, task_interval, &judgement, arena) : NULL,
    };
    describe_work(plan, &judgement, &description);
    if (judgement.request_id != 0 && judgement.verdict != VERDICT_RUNNING)
        description.reason_message = arena_printf(arena, "%s; request %" PRId64 " asks for it",
                                                  description.reason_message, judgement.request_id);
    if (judgement.verdict == VERDICT_DUE)
        describe_due(plan_whole(plan), position, &judgement.work, &description, arena);
    return description;
}
