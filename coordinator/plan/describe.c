/* describe.c: looks things up in a finished plan, and spells out one task interval. */
#include "coordinator/plan/plan_internal.h"
#include "coordinator/plan/verdict/reason.h"

#include <string.h>

static int compare_with_source(const void *datasource, const void *source)
{
    return strcmp(datasource, ((const struct source *)source)->summary.name);
}

const struct datasource_plan *plan_find(const struct plan *plan, const char *datasource)
{
    const struct source *found = bsearch(datasource, plan_whole(plan)->sources, plan->datasource_count,
                                         sizeof(struct source), compare_with_source);
    return found != NULL ? &found->summary : NULL;
}

size_t plan_seek(const struct datasource_plan *datasource, int64_t instant_ms)
{
    const struct layout *layout = plan_source(datasource)->situation.layout;
    return layout != NULL ? layout_seek(layout, instant_ms) : 0;
}

struct interval plan_interval(const struct datasource_plan *datasource, size_t index)
{
    return plan_source(datasource)->situation.layout->units[index].interval;
}

enum verdict plan_verdict(const struct datasource_plan *datasource, size_t index)
{
    return (enum verdict)plan_source(datasource)->backlog->verdicts[index];
}

struct plan_position plan_ranked(const struct plan *plan, size_t rank)
{
    struct ranked ranked = plan_whole(plan)->ranking[rank - 1];
    return (struct plan_position){plan->datasources[ranked.source], ranked.unit};
}

static const struct candidate_segment *list_segments(const struct situation *situation, const struct unit *unit,
                                                     const struct judgement *judgement, struct arena *arena)
{
    struct candidate_segment *segments = arena_alloc(arena, unit->total_segments, sizeof *segments);
    struct candidate_segment *next = segments;
    for (struct member member = layout_members(situation->layout, unit); member_next(&member); next++) {
        size_t state_index = member.segment->state_index;
        next->segment = member.segment;
        next->state = state_index > 0 ? situation->layout->snapshot->states[state_index] : NULL;
        next->stale = member.stale;
        next->rewritten = judgement->has_work && work_rewrites(situation, unit, &judgement->work, &member);
    }
    return segments;
}

/* What keeps a due interval from starting this moment, or NULL. */
static const char *what_delays(const struct whole_plan *plan, const struct source *source, const struct due_unit *due,
                               const char **setting, struct arena *arena)
{
    const struct policy *policy = source->situation.policy;
    const struct runner_traits *runner = &runner_table[due->runner];
    if (policy->shadow) {
        *setting = "tamp.shadow";
        return "the datasource is in shadow, so no task starts";
    }
    const char *stuck = source_why_stuck(plan, source, runner, due->slots, setting, arena);
    if (stuck != NULL)
        return stuck;
    *setting = "tamp.maxSlots";
    if (policy->max_slots >= 0 && source_slots_used(source) + due->slots > policy->max_slots)
        return "it waits for one of the datasource's slots";
    *setting = "maxSlots";
    if (slots_fit(&plan->slots, runner, due->slots, 0) != FIT_NOW)
        return "it waits for a free slot";
    *setting = NULL;
    if (plan->summary.input.history->outage.since_ms != 0)
        return "tasks are failing across intervals, so only probes start until one succeeds";
    return NULL;
}

static void describe_due(const struct whole_plan *plan, struct plan_position position, struct candidate *candidate,
                         struct arena *arena)
{
    const struct source *source = plan_source(position.datasource);
    uint32_t place = source->backlog->positions[position.index];
    candidate->rank = source->ranks[place];
    const char *setting;
    const char *delay = what_delays(plan, source, &source->backlog->due[place], &setting, arena);
    if (delay == NULL)
        return;
    candidate->reason_message = arena_printf(arena, "%s; %s", candidate->reason_message, delay);
    if (setting != NULL)
        candidate->reason_setting = setting;
}

static void describe_work(const struct plan *plan, const struct judgement *judgement, struct candidate *candidate)
{
    const struct task_record *task = judgement->claim != NULL ? judgement->claim->task : NULL;
    candidate->has_work = judgement->has_work || task != NULL;
    if (task != NULL) {
        candidate->mode = task->mode;
        candidate->runner = task->runner;
        candidate->rewrite_bytes = task->input_bytes;
    } else if (judgement->has_work) {
        const struct runner_traits *runner = judgement->work.runner;
        candidate->mode = judgement->work.mode;
        candidate->runner = runner->why_not(&plan->input) == NULL ? runner->name : NULL;
        candidate->rewrite_bytes = judgement->work.rewrite_bytes;
    }
}

struct candidate plan_describe(const struct plan *plan, struct plan_position position, enum describe_depth depth,
                               struct arena *arena)
{
    const struct situation *situation = &plan_source(position.datasource)->situation;
    const struct unit *unit = &situation->layout->units[position.index];
    struct horizon horizon = horizon_at(plan->input.now_ms);
    struct judgement judgement = judge_unit(situation, unit, &horizon);
    struct counted_differences differences = reason_differences(situation, unit, arena);
    bool only_finding = judgement.verdict == VERDICT_COMPACTED && judgement.finding != NULL;
    struct candidate candidate = {
        .datasource = situation->datasource,
        .interval = unit->interval,
        .verdict = judgement.verdict,
        .shadow = situation->policy != NULL && situation->policy->shadow,
        .reason_code = only_finding ? "audit_finding" : reason_table[judgement.reason].code,
        .reason_setting = reason_table[judgement.reason].setting,
        .reason_message = reason_message(situation, unit, &judgement, differences, arena),
        .total_segments = unit->total_segments,
        .stale_segments = unit->stale_segments,
        .total_bytes = unit->total_bytes,
        .stale_bytes = unit->stale_bytes,
        .differences = differences.items,
        .difference_count = differences.count,
        .not_before_ms = judgement.not_before_ms,
        .failures = judgement.mark != NULL ? judgement.mark->failures : 0,
        .task_id = judgement.verdict == VERDICT_RUNNING ? judgement.claim->task_id : NULL,
        .lock = judgement.verdict == VERDICT_LOCKED ? judgement.claim->lock : NULL,
        .finding = judgement.finding,
        .segments = depth == DESCRIBE_SEGMENTS ? list_segments(situation, unit, &judgement, arena) : NULL,
    };
    describe_work(plan, &judgement, &candidate);
    if (judgement.verdict == VERDICT_DUE)
        describe_due(plan_whole(plan), position, &candidate, arena);
    return candidate;
}
