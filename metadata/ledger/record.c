#include "metadata/ledger/record.h"

#include <string.h>

const char *const task_mode_names[] = {[TASK_MAJOR] = "major", [TASK_MINOR] = "minor"};

const char *const task_state_names[] = {
    [TASK_INTENT] = "intent",         [TASK_RUNNING] = "running",   [TASK_COMMITTING] = "committing",
    [TASK_CANCELLING] = "cancelling", [TASK_FINISHED] = "finished", [TASK_SETTLED] = "settled",
};

const char *const task_outcome_names[] = {
    [OUTCOME_SUCCEEDED] = "succeeded", [OUTCOME_NO_PROGRESS] = "no_progress",
    [OUTCOME_FAILED] = "failed",       [OUTCOME_PREEMPTED] = "preempted",
    [OUTCOME_CANCELLED] = "cancelled", [OUTCOME_LOST] = "lost",
    [OUTCOME_DECLINED] = "declined",   [OUTCOME_HELD] = "held",
};

struct task_record *task_record_new(void)
{
    return mem_alloc(1, sizeof(struct task_record));
}

static const struct task_input *copy_inputs(struct arena *arena, const struct task_input *inputs, size_t count)
{
    struct task_input *copies = arena_copy(arena, inputs, count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        bool repeats = i > 0 && text_equal(inputs[i].version, inputs[i - 1].version);
        copies[i].version = repeats ? copies[i - 1].version : arena_strdup(arena, inputs[i].version);
    }
    return copies;
}

struct task_record *task_record_copy(const struct task_record *task)
{
    struct task_record *copy = task_record_new();
    /* From `id` on: other threads may be changing the count of references. */
    size_t start = offsetof(struct task_record, id);
    memcpy((char *)copy + start, (const char *)task + start, sizeof *copy - start);
    const char **strings[] = {&copy->id,    &copy->datasource, &copy->runner,      &copy->reason, &copy->payload,
                              &copy->error, &copy->finding,    &copy->runner_note, &copy->report};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        task_record_set(copy, strings[i], *strings[i]);
    copy->inputs = task->input_count == 0 ? NULL : copy_inputs(&copy->arena, task->inputs, task->input_count);
    return copy;
}

const struct task_record *task_record_retain(const struct task_record *task)
{
    refcount_retain(&task->refs);
    return task;
}

void task_record_release(const struct task_record *task)
{
    if (task == NULL || !refcount_release(&task->refs))
        return;
    struct task_record *owned = (struct task_record *)task;
    arena_free(&owned->arena);
    free(owned);
}

void task_record_set(struct task_record *task, const char **field, const char *text)
{
    *field = arena_strdup(&task->arena, text);
}

static int compare_with_input(const void *segment, const void *item)
{
    const struct task_input *input = item;
    return segment_compare(segment, &(struct segment){input->interval, input->version, .partition = input->partition});
}

const struct task_input *task_find_input(const struct task_record *task, const struct segment *segment)
{
    if (task->input_count == 0)
        return NULL;
    return bsearch(segment, task->inputs, task->input_count, sizeof *task->inputs, compare_with_input);
}

int64_t task_input_rows(const struct task_record *task)
{
    int64_t rows = 0;
    for (size_t i = 0; i < task->input_count; i++) {
        const struct task_input *input = &task->inputs[i];
        if (!input->rewritten || input->tombstone)
            continue;
        if (input->rows < 0 || input->clipped)
            return -1;
        rows += input->rows;
    }
    return rows;
}
