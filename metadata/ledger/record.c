#include "metadata/ledger/record.h"

#include <assert.h>
#include <string.h>

const char *const task_mode_names[] = {[TASK_MAJOR] = "major", [TASK_MINOR] = "minor", [TASK_UNDO] = "undo"};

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

static const struct {
    enum task_state from, to;
} legal_moves[] = {
    {TASK_INTENT, TASK_RUNNING},      /* its runner has accepted it */
    {TASK_INTENT, TASK_CANCELLING},   /* it may have reached Druid, which must then stop it */
    {TASK_INTENT, TASK_FINISHED},     /* it was refused, or ended before anyone saw it run */
    {TASK_RUNNING, TASK_RUNNING},     /* it has left Druid's queue, and so has a time of start */
    {TASK_RUNNING, TASK_COMMITTING},  /* its outputs are verified, and its locks are held */
    {TASK_RUNNING, TASK_CANCELLING},  /* by an operator, a timeout or a lost lock */
    {TASK_RUNNING, TASK_FINISHED},    /* Druid's task has ended, or tamp's has failed before its commit */
    {TASK_COMMITTING, TASK_FINISHED}, /* the rows say whether it was published; a commit can't be cancelled */
    {TASK_CANCELLING, TASK_FINISHED}, /* it has stopped, or has succeeded first */
    {TASK_FINISHED, TASK_SETTLED},    /* it is audited, and a newer catalog has shown its result */
};

bool task_may_move(const struct task_record *task, enum task_state to)
{
    for (size_t i = 0; i < COUNT_OF(legal_moves); i++) {
        if (legal_moves[i].from == task->state && legal_moves[i].to == to)
            return true;
    }
    return false;
}

void task_apply_move(struct task_record *task, const struct task_move *move)
{
    assert(task_may_move(task, move->to));
    task->state = move->to;
    if (move->to == TASK_RUNNING) {
        task->started_ms = move->at_ms;
        task->error = NULL;
    } else if (move->to == TASK_COMMITTING) {
        task->commit = commit_intent_copy(move->commit, &task->arena);
    } else if (move->to == TASK_CANCELLING || move->to == TASK_FINISHED) {
        task->outcome = move->outcome;
        task->finished_ms = move->to == TASK_FINISHED ? move->at_ms : 0;
        task_record_set(task, &task->error, move->error);
    }
}

struct task_record *task_record_new(void)
{
    struct task_record *task = mem_alloc(1, sizeof *task);
    task->max_dropped_percent = 100;
    return task;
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
    const char **strings[] = {
        &copy->id,     &copy->datasource, &copy->runner, &copy->worker_task,
        &copy->reason, &copy->payload,    &copy->error,  &copy->finding,
    };
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        task_record_set(copy, strings[i], *strings[i]);
    copy->inputs = task->input_count == 0 ? NULL : copy_inputs(&copy->arena, task->inputs, task->input_count);
    copy->commit = commit_intent_copy(task->commit, &copy->arena);
    report_retain(task->report);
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
    report_release(owned->report);
    arena_free(&owned->arena);
    mem_free(owned);
}

void task_record_set(struct task_record *task, const char **field, const char *text)
{
    *field = arena_strdup(&task->arena, text);
}

void task_record_set_report(struct task_record *task, const struct report *report)
{
    const struct report *old = task->report;
    task->report = report_copy(report);
    report_release(old);
}

struct commit_intent commit_intent_copy(struct commit_intent intent, struct arena *arena)
{
    if (intent.output_count == 0)
        return (struct commit_intent){0};
    const char **ids = arena_alloc(arena, intent.output_count, sizeof *ids);
    for (size_t i = 0; i < intent.output_count; i++)
        ids[i] = arena_strdup(arena, intent.output_ids[i]);
    return (struct commit_intent){arena_strdup(arena, intent.placeholder_id), ids, intent.output_count};
}

char *commit_intent_print(const struct commit_intent *intent)
{
    if (intent->output_count == 0)
        return NULL;
    struct json *json = json_new_object();
    json_set_string(json, "placeholder", intent->placeholder_id);
    struct json *ids = json_set(json, "outputs", json_new_array());
    for (size_t i = 0; i < intent->output_count; i++)
        json_append(ids, json_new_string(intent->output_ids[i]));
    char *text = json_print(json);
    json_free(json);
    return text;
}

bool commit_intent_parse(const char *text, struct arena *arena, struct commit_intent *intent, struct error *err)
{
    struct json *json = json_parse(text, strlen(text), err);
    if (json == NULL)
        return false;
    const struct json *outputs = json_get(json, "outputs");
    const char **ids = arena_alloc(arena, json_count(outputs), sizeof *ids);
    size_t count = 0;
    JSON_EACH(id, outputs) {
        if (json_is_string(id))
            ids[count++] = arena_strdup(arena, json_string(id));
    }
    bool is_whole = count > 0 && count == json_count(outputs);
    *intent = (struct commit_intent){arena_strdup(arena, json_get_string(json, "placeholder", NULL)), ids, count};
    json_free(json);
    return is_whole || error_set(err, ERROR_CORRUPT, "not a list of output segments");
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

char *task_describe_excess(const struct task_record *task, int64_t rows_read, int64_t rows_filtered)
{
    if (rows_read <= 0 || rows_filtered <= 0 || task->max_dropped_percent >= 100)
        return NULL;
    int64_t rows = rows_read;
    for (size_t i = 0; i < task->input_count; i++) {
        if (!task->inputs[i].rewritten)
            rows = report_sum(rows, task->inputs[i].rows);
    }
    if ((double)rows_filtered * 100 <= (double)rows * task->max_dropped_percent)
        return NULL;
    return mem_printf("%s of the interval's %s rows (%.4g%%), and tamp.maxDroppedPercent is %g",
                      text_count(rows_filtered).text, text_count(rows).text, (double)rows_filtered * 100 / (double)rows,
                      task->max_dropped_percent);
}
