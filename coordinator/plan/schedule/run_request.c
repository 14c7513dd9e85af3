#include "coordinator/plan/schedule/run_request.h"

#include "coordinator/plan/verdict/reason.h"

/* One request within one decision. */
struct progress {
    struct admission *admission;
    const struct request *request;
    const struct planned_datasource *source;
    bool *served; /* for each task interval from `first_task_interval` on: an earlier decision has started its task */
    size_t first_task_interval, end_task_interval;
    size_t tasks; /* started for it, now or earlier */
    size_t refused;
    const char *refusal; /* the first */
    bool waits;          /* some task interval is neither served nor refused yet */
};

static void answer(const struct progress *progress, bool accepted, const char *message)
{
    *LIST_PUSH(&progress->admission->decision->answers) = (struct answer){progress->request->id, accepted, message};
}

/* Why nothing at all can be done for the request, or NULL. */
static const char *find_obstacle(const struct progress *progress, struct arena *arena)
{
    const struct request *request = progress->request;
    const struct datasource_context *context = &progress->source->context;
    if (context->config_problem != NULL)
        return arena_strdup(arena, context->config_problem);
    if (context->policy == NULL)
        return arena_printf(arena, "datasource %s has no config; add a file for it to datasourceDir",
                            request->datasource);
    if (context->policy->shadow)
        return arena_printf(arena, "datasource %s is in shadow; set tamp.shadow to false", request->datasource);
    if (progress->first_task_interval == progress->end_task_interval)
        return arena_printf(arena, "datasource %s has no segment in %s", request->datasource,
                            interval_format(request->interval).text);
    return NULL;
}

static void find_served(struct progress *progress)
{
    const struct history *history = progress->admission->plan->summary.input.history;
    const struct layout *layout = progress->source->context.layout;
    progress->served = mem_alloc(progress->end_task_interval - progress->first_task_interval, sizeof *progress->served);
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->request_id != progress->request->id)
            continue;
        progress->tasks++;
        size_t first = layout_seek(layout, task->interval.start_ms);
        for (size_t k = MAX_OF(first, progress->first_task_interval);
             k < progress->end_task_interval && layout->task_intervals[k].interval.start_ms < task->interval.end_ms;
             k++)
            progress->served[k - progress->first_task_interval] = true;
    }
}

static void refuse(struct progress *progress, const struct task_interval *task_interval, const char *what,
                   const char *why)
{
    if (progress->refused++ == 0)
        progress->refusal = arena_printf(&progress->admission->decision->arena, "%s %s: %s",
                                         interval_format(task_interval->interval).text, what, why);
}

static void start(struct progress *progress, const struct task_interval *task_interval,
                  const struct judgement *judgement, struct arena *scratch)
{
    const struct datasource_context *context = &progress->source->context;
    const struct work *work = &judgement->work;
    const char *setting;
    const char *why_not = work->runner->why_not(context->input);
    if (why_not == NULL)
        why_not = source_why_stuck(progress->admission->plan, progress->source, work->runner,
                                   work_slots(context, task_interval, work, 1), &setting, scratch);
    if (why_not != NULL)
        refuse(progress, task_interval, "can't start", why_not);
    else if (progress->request->mode == REQUEST_MINOR && work->mode != TASK_MINOR)
        refuse(progress, task_interval, "can't have a minor task",
               work_why_not_minor(context, task_interval, work->runner));
    else if (!admission_has_started(progress->admission, progress->source, task_interval) &&
             admission_try(progress->admission, progress->source, task_interval, judgement, progress->request->id) ==
                 ADMIT_STARTED)
        progress->tasks++;
    else
        progress->waits = true;
}

static void advance_task_interval(struct progress *progress, const struct task_interval *task_interval)
{
    const struct datasource_context *context = &progress->source->context;
    struct judgement judgement = judge_request(context, task_interval, progress->request->mode);
    struct arena scratch = {0};
    if (judgement.verdict == VERDICT_DUE)
        start(progress, task_interval, &judgement, &scratch);
    else if (judgement.verdict == VERDICT_RUNNING)
        progress->waits = true;
    else if (judgement.verdict != VERDICT_COMPACTED)
        refuse(progress, task_interval, arena_printf(&scratch, "is %s", verdict_names[judgement.verdict]),
               reason_message(context, task_interval, &judgement, (struct counted_differences){0}, &scratch));
    arena_free(&scratch);
}

static void conclude(const struct progress *progress, struct arena *arena)
{
    const char *started =
        arena_printf(arena, "started %zu %s", progress->tasks, progress->tasks == 1 ? "task" : "tasks");
    if (progress->tasks > 0 && progress->refused > 0)
        answer(progress, true,
               arena_printf(arena, "%s, and left out %zu: %s", started, progress->refused, progress->refusal));
    else if (progress->tasks > 0)
        answer(progress, true, started);
    else if (progress->refused > 0)
        answer(progress, false, progress->refusal);
    else if (progress->request->mode == REQUEST_MAJOR)
        answer(progress, true, "nothing there can be rewritten");
    else
        answer(progress, true, "it is compacted already; --major rewrites it all the same");
}

void run_request_advance(struct admission *admission, const struct request *request)
{
    const struct datasource_plan *datasource = plan_find(&admission->plan->summary, request->datasource);
    struct progress progress = {.admission = admission, .request = request, .source = plan_source(datasource)};
    if (datasource == NULL || datasource->snapshot == NULL) {
        answer(&progress, false,
               arena_printf(&admission->decision->arena, "datasource %s has no used segment", request->datasource));
        return;
    }
    progress.first_task_interval = progress.end_task_interval = plan_seek(datasource, request->interval.start_ms);
    while (progress.end_task_interval < datasource->interval_count &&
           plan_interval(datasource, progress.end_task_interval).start_ms < request->interval.end_ms)
        progress.end_task_interval++;
    const char *obstacle = find_obstacle(&progress, &admission->decision->arena);
    if (obstacle != NULL) {
        answer(&progress, false, obstacle);
        return;
    }
    find_served(&progress);
    for (size_t i = progress.first_task_interval; i < progress.end_task_interval; i++) {
        if (!progress.served[i - progress.first_task_interval])
            advance_task_interval(&progress, &progress.source->context.layout->task_intervals[i]);
    }
    free(progress.served);
    if (!progress.waits)
        conclude(&progress, &admission->decision->arena);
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
    struct judgement judgement =
        judge_request(&source->context, task_interval, task->mode == TASK_MAJOR ? REQUEST_MAJOR : REQUEST_MINOR);
    bool is_last_word = judgement.status != NULL && text_equal(judgement.status->task_id, task->id);
    if (judgement.verdict == VERDICT_DUE && is_last_word && !text_equal(judgement.work.runner->name, task->runner) &&
        !source->context.policy->shadow && !admission_has_started(admission, source, task_interval))
        admission_try(admission, source, task_interval, &judgement, task->request_id);
}
