#include "coordinator/daemon/undo_request.h"

#include "common/map.h"
#include "coordinator/plan/schedule/task_new.h"
#include "metadata/sandbox.h"

#include <string.h>

enum {
    MAX_UNDOS_AT_ONCE = 100, /* they share one commit, and each holds its rows in memory until then */
    MAX_UNDO_ATTEMPTS = 10,  /* on one interval, each of which was lost or preempted */
};

struct undo_progress {
    const struct undo_request_input *input;
    struct decision *decision;
    struct undo_selection selection;
    struct {
        const struct past_task **items; /* the undos that the request has had, in the order in which they ended */
        size_t count, capacity;
    } attempts;
    size_t refused_count; /* of groups */
    const char *refusal;  /* of the first */
};

static void answer(struct undo_progress *progress, bool accepted, const char *message)
{
    struct decision *decision = progress->decision;
    *LIST_PUSH(&decision->answers) =
        (struct answer){progress->input->request->id, accepted, arena_strdup(&decision->arena, message)};
}

static bool is_open_in(const struct task_record *task, const char *datasource)
{
    return task->state != TASK_SETTLED && text_equal(task->datasource, datasource);
}

static bool has_open_undo(const struct undo_request_input *input)
{
    for (size_t i = 0; i < input->history->tasks.count; i++) {
        const struct task_record *task = input->history->tasks.items[i];
        if (task->mode == TASK_UNDO && is_open_in(task, input->request->datasource))
            return true;
    }
    return false;
}

/* What such a task publishes would have to be undone as well. True if there is none left to wait for. */
static bool stop_compactions(struct undo_progress *progress, struct interval interval)
{
    const struct history *history = progress->input->history;
    struct decision *decision = progress->decision;
    bool is_clear = true;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (!is_open_in(task, progress->selection.datasource) || !interval_overlaps(task->interval, interval))
            continue;
        is_clear = false;
        if (task_may_move(task, TASK_CANCELLING))
            *LIST_PUSH(&decision->cancellations) = (struct cancellation){
                arena_strdup(&decision->arena, task->id), OUTCOME_CANCELLED, "stopped for an operator's undo"};
    }
    return is_clear;
}

/* Why the request has given the group up, or NULL. */
static const char *find_refusal(const struct undo_progress *progress, const struct undo_group *group)
{
    int failures = 0;
    for (size_t i = 0; i < progress->attempts.count; i++) {
        const struct past_task *attempt = progress->attempts.items[i];
        if (attempt->outcome == OUTCOME_SUCCEEDED || !interval_overlaps(attempt->interval, group->interval))
            continue;
        bool may_repeat = attempt->outcome == OUTCOME_LOST || attempt->outcome == OUTCOME_PREEMPTED;
        if (!may_repeat || ++failures == MAX_UNDO_ATTEMPTS)
            return attempt->error != NULL ? attempt->error : task_outcome_names[attempt->outcome];
    }
    return NULL;
}

static bool is_taken(const struct undo_progress *progress, struct interval interval)
{
    const struct history *history = progress->input->history;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (is_open_in(task, progress->selection.datasource) && interval_overlaps(task->interval, interval))
            return true;
    }
    for (size_t i = 0; i < progress->decision->starts.count; i++) {
        if (interval_overlaps(progress->decision->starts.items[i]->interval, interval))
            return true;
    }
    return false;
}

/* One that can't be planned gets a task too, which ends with the reason and so keeps it in the ledger. */
static bool start_undo(struct undo_progress *progress, const struct undo_group *group, struct random *random,
                       struct error *err)
{
    const struct request *request = progress->input->request;
    const char *datasource = progress->selection.datasource;
    struct undo undo;
    bool ok = undo_read(&progress->input->source, datasource, group, &undo, err);
    if (ok && !is_taken(progress, undo.group.interval)) {
        struct task_record *task = *LIST_PUSH(&progress->decision->starts) = task_record_new();
        task->state = TASK_INTENT;
        task->created_ms = clock_now_ms();
        task->id = task_make_id(&task->arena, TASK_UNDO, datasource, task->created_ms, random_next(random));
        task->request_id = request->id;
        task_record_set(task, &task->datasource, datasource);
        undo_task_describe(task, &undo, !request->skips_file_check);
    }
    undo_free(&undo);
    return ok;
}

static size_t count_undone(const struct undo_progress *progress)
{
    struct map ids = {0};
    for (size_t i = 0; i < progress->attempts.count; i++)
        map_put(&ids, progress->attempts.items[i]->id, strlen(progress->attempts.items[i]->id), &ids);
    size_t count = 0;
    for (size_t i = 0; i < progress->selection.tasks.count; i++) {
        const char *undo_id = progress->selection.tasks.items[i].undone_by;
        count += undo_id != NULL && map_get(&ids, undo_id, strlen(undo_id)) != NULL;
    }
    map_free(&ids);
    return count;
}

static void conclude(struct undo_progress *progress)
{
    size_t undone = count_undone(progress), refused = progress->refused_count;
    struct buffer message = {0};
    if (undone > 0)
        buffer_printf(&message, "undid %s %s", text_count((int64_t)undone).text, undone == 1 ? "task" : "tasks");
    if (undone > 0 && refused == 0)
        buffer_add_text(&message, "; nothing is compacted there until the config changes, or `tampctl retry`");
    if (refused > 0)
        buffer_printf(&message, "%scan't undo %s", undone > 0 ? ", but " : "", progress->refusal);
    if (refused > 1)
        buffer_printf(&message, "; nor %zu more, as `tampctl tasks` shows", refused - 1);
    if (undone == 0 && refused == 0) {
        struct error why;
        undo_explain_empty(&progress->selection, progress->input->request->since_ms, &why);
        buffer_add_text(&message, why.message);
    }
    answer(progress, undone > 0 && refused == 0, buffer_text(&message));
    buffer_free(&message);
}

static bool advance_groups(struct undo_progress *progress, struct random *random, struct error *err)
{
    const struct undo_selection *selection = &progress->selection;
    bool is_of_all = progress->input->request->task_id == NULL;
    if ((is_of_all || selection->groups.count > 0) &&
        !stop_compactions(progress, is_of_all ? INTERVAL_ETERNITY : selection->groups.items->interval))
        return true;

    for (const struct past_task *task = selection->tasks.items; task < selection->tasks.items + selection->tasks.count;
         task++) {
        if (task->is_undo && task->request_id == progress->input->request->id)
            *LIST_PUSH(&progress->attempts) = task;
    }
    for (size_t i = 0; i < selection->groups.count && progress->decision->starts.count < MAX_UNDOS_AT_ONCE; i++) {
        const struct undo_group *group = &selection->groups.items[i];
        const char *refusal = find_refusal(progress, group);
        if (refusal == NULL && !start_undo(progress, group, random, err))
            return false;
        if (refusal != NULL && progress->refused_count++ == 0)
            progress->refusal =
                arena_printf(&progress->decision->arena, "%s: %s", interval_format(group->interval).text, refusal);
    }
    if (progress->refused_count == selection->groups.count)
        conclude(progress);
    return true;
}

/* Fails with ERROR_DENIED if this tampd must not, or can't, publish for the datasource. */
static bool check_allowed(const struct undo_request_input *input, struct error *err)
{
    const struct policy *policy = config_find_policy(input->config, input->request->datasource);
    if (policy != NULL && policy->shadow)
        return error_set(err, ERROR_DENIED,
                         "datasource %s is in shadow, where tamp changes nothing; `tampctl pause` it, and set "
                         "tamp.shadow to false",
                         input->request->datasource);
    return input->source.is_live || sandbox_check(input->source.db, err);
}

bool undo_request_advance(const struct undo_request_input *input, struct random *random, struct decision *decision,
                          struct error *err)
{
    if (has_open_undo(input))
        return true;
    const struct request *request = input->request;
    struct undo_progress progress = {input, .decision = decision};
    bool ok = check_allowed(input, err);
    if (ok)
        ok = undo_select(&input->source, request->task_id, request->datasource, request->since_ms, &progress.selection,
                         err);
    if (ok)
        ok = advance_groups(&progress, random, err);
    /* What no retry will mend must not cost the lead, over and over. */
    if (!ok && (err->kind == ERROR_DENIED || err->kind == ERROR_NOT_FOUND || err->kind == ERROR_CONFLICT)) {
        answer(&progress, false, err->message);
        ok = true;
    }
    mem_free(progress.attempts.items);
    undo_selection_free(&progress.selection);
    return ok;
}
