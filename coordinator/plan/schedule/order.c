#include "coordinator/plan/schedule/order.h"

#include "coordinator/plan/schedule/task_new.h"
#include "coordinator/plan/verdict/reason.h"

/* Druid hands a subtask at most 1 GiB or 1,000 segments at a time, so more subtasks than this would stand idle. */
#define SUB_TASK_BYTES (INT64_C(1) << 30)

enum {
    SUB_TASK_SEGMENTS = 1000,
    MAX_SUB_TASKS = 32,
};

int32_t order_sub_tasks(const struct work *work, int32_t slots)
{
    int64_t wanted = MAX_OF(work->rewrite_bytes / SUB_TASK_BYTES, work->rewrite_segments / SUB_TASK_SEGMENTS);
    int64_t allowed = MIN_OF(slots - 1, MAX_SUB_TASKS);
    return (int32_t)MAX_OF(MIN_OF(wanted, allowed), 1);
}

static const struct task_input *list_inputs(const struct datasource_context *context,
                                            const struct task_interval *task_interval, const struct work *work,
                                            struct arena *arena)
{
    struct task_input *inputs = arena_alloc(arena, task_interval->total_segments, sizeof *inputs);
    struct task_input *next = inputs;
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member);) {
        const struct segment *segment = member.segment;
        *next++ = (struct task_input){.interval = segment->interval,
                                      .version = segment->version,
                                      .size_bytes = segment->size_bytes,
                                      .partition = segment->partition,
                                      .rows = segment->rows,
                                      .tombstone = segment->shard_type == SHARD_TOMBSTONE,
                                      .rewritten = work_rewrites(context, task_interval, work, &member),
                                      .fresh = segment->state_index == 0,
                                      .clipped = member.part->clipped};
    }
    return inputs;
}

struct task_record *order_task(const struct datasource_context *context, const struct task_interval *task_interval,
                               const struct judgement *judgement, int32_t sub_tasks, struct random *random,
                               struct error *err)
{
    const struct work *work = &judgement->work;
    const struct age_rule *age_rule = task_interval_age_rule(context, task_interval);
    struct arena arena = {0};
    struct task_order order = {
        .id = task_make_id(&arena, work->mode, context->datasource, context->input->now_ms, random_next(random)),
        .datasource = context->datasource,
        .interval = task_interval->interval,
        .wanted = age_rule->wanted,
        .options = &age_rule->task,
        .inputs = list_inputs(context, task_interval, work, &arena),
        .input_count = task_interval->total_segments,
        .sub_tasks = sub_tasks,
    };
    struct task_record *task = work->mode == TASK_MINOR ? task_new_minor(&order, err) : task_new_major(&order, err);
    if (task != NULL) {
        task_record_set(task, &task->runner, work->runner->name);
        task_record_set(task, &task->reason,
                        reason_message(context, task_interval, judgement,
                                       reason_differences(context, task_interval, &arena), &arena));
        task->config_hash = datasource_context_config_hash(context, task_interval);
        task->inputs_hash = layout_inputs_hash(context->layout, task_interval);
        const char *last_error = judgement->status != NULL ? judgement->status->cause : NULL;
        task->follows_kill = last_error != NULL && text_starts_with(last_error, TASK_ERROR_KILLED);
        task->timeout_ms = context->policy->timeout_ms;
        task->max_dropped_percent = context->policy->max_dropped_percent;
        if (!work->runner->is_druids)
            task->slots = work->runner->is_local ? 0 : 1;
    }
    arena_free(&arena);
    return task;
}
