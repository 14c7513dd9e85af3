#include "coordinator/plan/schedule/run_request.h"

#include "coordinator/plan/verdict/reason.h"

#include <inttypes.h>

static const char *find_obstacle(const struct planned_datasource *source, const struct request *request,
                                 struct arena *arena)
{
    if (source == NULL || source->summary.snapshot == NULL)
        return arena_printf(arena, "datasource %s has no used segment", request->datasource);
    const struct datasource_context *context = &source->context;
    if (context->config_problem != NULL)
        return arena_strdup(arena, context->config_problem);
    if (context->policy == NULL)
        return arena_printf(arena, "datasource %s has no config; add a file for it to datasourceDir",
                            request->datasource);
    if (context->policy->shadow)
        return arena_printf(arena, "datasource %s is in shadow; set tamp.shadow to false", request->datasource);
    size_t first = layout_seek(context->layout, request->interval.start_ms);
    if (first == context->layout->task_interval_count ||
        context->layout->task_intervals[first].interval.start_ms >= request->interval.end_ms)
        return arena_printf(arena, "datasource %s has no segment in %s", request->datasource,
                            interval_format(request->interval).text);
    return NULL;
}

const char *run_walk_begin(struct run_walk *walk, const struct plan *plan, const struct request *request,
                           struct arena *arena)
{
    const struct planned_datasource *source = plan_source(plan_find(plan, request->datasource));
    const char *obstacle = find_obstacle(source, request, arena);
    *walk = (struct run_walk){.plan = plan_whole(plan), .request = request};
    if (obstacle == NULL) {
        walk->source = source;
        walk->next = layout_seek(source->context.layout, request->interval.start_ms);
    }
    return obstacle;
}

static bool has_open_task(const struct run_walk *walk, struct interval interval)
{
    const struct claim *claim = NULL;
    do
        claim = claims_next(walk->source->context.tasks, interval, claim);
    while (claim != NULL && (claim->task == NULL || claim->task->request_id != walk->request->id));
    return claim != NULL;
}

/* Why a due interval will get no task from this run, or NULL. */
static const char *why_not_start(const struct run_walk *walk, struct arena *arena)
{
    const struct datasource_context *context = &walk->source->context;
    const struct work *work = &walk->judgement.work;
    const char *setting;
    const char *why_not = work->runner->why_not(context->input);
    if (why_not == NULL)
        why_not = source_why_stuck(walk->plan, walk->source, work->runner,
                                   work_slots(context, walk->task_interval, work, 1), &setting, arena);
    if (why_not != NULL)
        return arena_printf(arena, "can't start: %s", why_not);
    if (walk->request->mode == REQUEST_MINOR && work->mode != TASK_MINOR)
        return arena_printf(arena, "can't have a minor task: %s",
                            work_why_not_minor(context, walk->task_interval, work->runner));
    return NULL;
}

static enum run_action choose_action(const struct run_walk *walk)
{
    enum verdict verdict = walk->judgement.verdict;
    if (verdict == VERDICT_RUNNING || verdict == VERDICT_PAUSED)
        return RUN_WAITS;
    if (verdict != VERDICT_DUE)
        return verdict == VERDICT_COMPACTED ? RUN_NEEDLESS : RUN_REFUSED;
    struct arena scratch = {0};
    bool can_start = why_not_start(walk, &scratch) == NULL;
    arena_free(&scratch);
    return can_start ? RUN_STARTS : RUN_REFUSED;
}

bool run_walk_next(struct run_walk *walk)
{
    if (walk->source == NULL)
        return false;
    const struct datasource_context *context = &walk->source->context;
    const struct request *request = walk->request;
    while (walk->next < context->layout->task_interval_count) {
        walk->task_interval = &context->layout->task_intervals[walk->next++];
        struct interval interval = walk->task_interval->interval;
        if (interval.start_ms >= request->interval.end_ms)
            break;
        const struct interval *served = interval_set_find(request->served, interval);
        if (served != NULL) {
            size_t past = layout_seek(context->layout, served->end_ms);
            walk->next = MAX_OF(walk->next, past);
        } else if (!has_open_task(walk, interval)) {
            walk->judgement = judge_request(context, walk->task_interval, request->id, request->mode);
            walk->action = choose_action(walk);
            return true;
        }
    }
    return false;
}

const char *run_walk_reason(const struct run_walk *walk, struct arena *arena)
{
    const struct datasource_context *context = &walk->source->context;
    if (walk->action == RUN_REFUSED && walk->judgement.verdict == VERDICT_DUE)
        return why_not_start(walk, arena);
    const char *reason = reason_message(context, walk->task_interval, &walk->judgement,
                                        reason_differences(context, walk->task_interval, arena), arena);
    if (walk->action != RUN_REFUSED)
        return reason;
    return arena_printf(arena, "is %s: %s", verdict_names[walk->judgement.verdict], reason);
}

/* Those of earlier decisions. */
static int64_t count_tasks(const struct history *history, const struct request *request)
{
    int64_t count = request->settled_tasks;
    for (size_t i = 0; i < history->tasks.count; i++)
        count += history->tasks.items[i]->request_id == request->id && history->tasks.items[i]->state != TASK_SETTLED;
    return count;
}

/* `refusal` is the first of `refused`. */
static struct answer conclude(const struct request *request, int64_t tasks, size_t refused, const char *refusal,
                              struct arena *arena)
{
    const char *started = arena_printf(arena, "started %" PRId64 " %s", tasks, tasks == 1 ? "task" : "tasks");
    if (tasks > 0 && refused > 0)
        return (struct answer){request->id, true,
                               arena_printf(arena, "%s, and left out %zu: %s", started, refused, refusal)};
    if (tasks > 0)
        return (struct answer){request->id, true, started};
    if (refused > 0)
        return (struct answer){request->id, false, refusal};
    if (request->mode == REQUEST_MAJOR)
        return (struct answer){request->id, true, "nothing there can be rewritten"};
    return (struct answer){request->id, true, "it is compacted already; --major rewrites it all the same"};
}

static bool start(struct admission *admission, const struct run_walk *walk)
{
    return !admission_has_started(admission, walk->source, walk->task_interval) &&
           admission_try(admission, walk->source, walk->task_interval, &walk->judgement, walk->request->id) ==
               ADMIT_STARTED;
}

void run_request_advance(struct admission *admission, const struct request *request)
{
    const struct plan *plan = &admission->plan->summary;
    struct decision *decision = admission->decision;
    struct run_walk walk;
    const char *obstacle = run_walk_begin(&walk, plan, request, &decision->arena);
    if (obstacle != NULL) {
        *LIST_PUSH(&decision->answers) = (struct answer){request->id, false, obstacle};
        return;
    }
    int64_t tasks = count_tasks(plan->input.history, request);
    size_t waiting = 0, refused = 0;
    const char *refusal = NULL;
    while (waiting < MAX_PASSED && run_walk_next(&walk)) {
        if (walk.action == RUN_STARTS && start(admission, &walk))
            tasks++;
        else if (walk.action == RUN_STARTS || walk.action == RUN_WAITS)
            waiting++;
        else if (walk.action == RUN_REFUSED && refused++ == 0)
            refusal = arena_printf(&decision->arena, "%s %s", interval_format(walk.task_interval->interval).text,
                                   run_walk_reason(&walk, &decision->arena));
    }
    if (waiting == 0)
        *LIST_PUSH(&decision->answers) = conclude(request, tasks, refused, refusal, &decision->arena);
}

void run_request_hand_over(struct admission *admission, const struct task_record *task)
{
    if (task->request_id == 0 || task->state != TASK_SETTLED || task->outcome != OUTCOME_DECLINED)
        return;
    const struct planned_datasource *source = plan_source(plan_find(&admission->plan->summary, task->datasource));
    if (source == NULL || source->context.layout == NULL)
        return;
    const struct layout *layout = source->context.layout;
    size_t index = layout_seek(layout, task->interval.start_ms);
    if (index == layout->task_interval_count)
        return;
    const struct task_interval *task_interval = &layout->task_intervals[index];
    struct judgement judgement = judge_request(&source->context, task_interval, task->request_id,
                                               task->mode == TASK_MAJOR ? REQUEST_MAJOR : REQUEST_MINOR);
    bool is_last_word = judgement.status != NULL && text_equal(judgement.status->task_id, task->id);
    if (judgement.verdict == VERDICT_DUE && is_last_word && !text_equal(judgement.work.runner->name, task->runner) &&
        !source->context.policy->shadow && !admission_has_started(admission, source, task_interval))
        admission_try(admission, source, task_interval, &judgement, task->request_id);
}
