/* An undo publishes files whose rows are unused, and which a kill task may delete at any moment. A kill task deletes a
 * row under its lock, then the file, and spares the files of the rows that were used when it got that lock. So:
 *
 *   1. Read the rows.
 *   2. See that no kill task is at work. One that deleted a row before step 1 has now deleted its file too.
 *   3. Look for the files.
 *   4. Take the locks. No kill task can delete a row from now on, not even one whose lock this revokes.
 *   5. Read the rows again. If none has gone since step 1, no file has.
 *   6. Commit. The next kill task finds used rows that name the files.
 *
 * Whatever gets in the way leads back to step 1. So does a crash, until the commit has been written down. */
#include "compactor/runner/undo/undo_runner.h"

#include "common/clock.h"
#include "compactor/publish/publication.h"
#include "compactor/storage/queue.h"

#include <string.h>

#define PATIENCE_MS (10 * MINUTE_MS)

enum {
    RETRY_MS = 500,
    READ_BUDGET_MS = 500, /* in one poll, which other tasks wait for */
    LOCK_MS = 50,         /* that a placeholder allows for each chunk */
    MAX_DOUBLINGS = 3,    /* of its time, after commits that failed */
};

enum undo_step {
    UNDO_UNREAD,
    UNDO_SEARCHING,
    UNDO_READY,
};

struct undo_attempt {
    struct arena arena;
    const char *id;
    const char *datasource;
    struct undo_order order;
    struct task_record *task; /* valid only during a poll */

    enum undo_step step;
    struct undo undo;
    struct digest basis;
    struct file_search *search;
    int64_t next_try_at, give_up_at; /* on the monotonic clock */
};

struct undo_runner {
    struct runner runner;
    const struct runner_context *context;
    struct storage *storage;
    int64_t placeholder_ms;
    unsigned doublings;
    struct {
        struct undo_attempt **items;
        size_t count, capacity;
    } attempts;
};

static bool read_undo(const struct undo_runner *runner, const struct undo_attempt *attempt, struct undo *undo,
                      struct error *err)
{
    struct ledger *ledger = runner->context->ledger;
    struct undo_source source = {ledger_db(ledger), ledger_schema(ledger), runner->context->overlord != NULL};
    return undo_read(&source, attempt->datasource, &attempt->order.group, undo, err);
}

static void show_phase(struct task_record *task, const char *phase, const char *note)
{
    if (task->report != NULL && text_equal(task->report->phase, phase) && text_equal(task->report->note, note))
        return;
    struct report report;
    report_init(&report);
    report.updated_ms = clock_now_ms();
    report.phase = phase;
    report.note = note;
    task_record_set_report(task, &report);
}

static void forget_reading(const struct undo_runner *runner, struct undo_attempt *attempt)
{
    storage_queue_search_free(runner->context->chores, attempt->search);
    attempt->search = NULL;
    undo_free(&attempt->undo);
    attempt->step = UNDO_UNREAD;
}

static bool finish(const struct undo_runner *runner, const struct undo_attempt *attempt, enum task_outcome outcome,
                   const struct error *why, struct error *err)
{
    char *text = mem_printf("%s%s%s", why->message, why->hint[0] != '\0' ? "; " : "", why->hint);
    show_phase(attempt->task, NULL, NULL);
    bool ok = runner_finish(runner->context, attempt->task, outcome, text, err);
    mem_free(text);
    return ok;
}

/* Back to step 1, unless that has gone on for too long. */
static bool start_over(const struct undo_runner *runner, struct undo_attempt *attempt, struct error *obstacle,
                       struct error *err)
{
    forget_reading(runner, attempt);
    attempt->next_try_at = clock_monotonic_ms() + RETRY_MS;
    show_phase(attempt->task, "wait", obstacle->message);
    if (clock_monotonic_ms() < attempt->give_up_at)
        return true;
    error_add_prefix(obstacle, "it gave up after %s", text_duration(PATIENCE_MS).text);
    return finish(runner, attempt, OUTCOME_DECLINED, obstacle, err);
}

/* The kill tasks that run inside the Overlord are in no list of tasks, and show only by their locks. */
static bool find_kill(const struct undo_runner *runner, const struct undo_attempt *attempt, struct error *obstacle,
                      struct error *err)
{
    struct overlord *overlord = runner->context->overlord;
    struct interval interval = attempt->task->interval;
    const struct cluster *cluster = overlord_survey(overlord, &attempt->datasource, 1, err);
    if (cluster == NULL)
        return false;
    for (const struct lock *lock = cluster->locks.items; lock < cluster->locks.items + cluster->locks.count; lock++) {
        if (lock->type != LOCK_APPEND && interval_overlaps(lock->interval, interval) &&
            !text_starts_with(lock->group_id, TASK_ID_PREFIX))
            error_fill(obstacle, ERROR_CONFLICT, "%s holds a lock on %s", lock->group_id,
                       interval_format(lock->interval).text);
    }
    cluster_release(cluster);
    bool is_running = false;
    if (obstacle->kind == ERROR_NONE &&
        !overlord_kill_is_running(overlord, attempt->datasource, interval, &is_running, err))
        return false;
    if (is_running)
        error_fill(obstacle, ERROR_CONFLICT, "a kill task is running on %s", interval_format(interval).text);
    return true;
}

/* The commit hides what the record calls rewritten, which must be what the plan hides. */
static bool check_record(struct undo_attempt *attempt, struct error *why)
{
    const struct undo_plan *plan = &attempt->undo.plan;
    for (size_t i = 0; i < plan->hidden.count; i++) {
        const struct task_input *input = task_find_input(attempt->task, &plan->hidden.items[i]->data.segment);
        if (input == NULL || !input->rewritten)
            return error_set(why, ERROR_CONFLICT, "segment %s came after it was planned", plan->hidden.items[i]->id);
    }
    return visible_segments_digest(&attempt->undo.visible, attempt->task, &attempt->basis, why);
}

/* Steps 1 and 2, and the beginning of 3. */
static bool begin(const struct undo_runner *runner, struct undo_attempt *attempt, struct error *err)
{
    struct error why = {0};
    forget_reading(runner, attempt);
    if (!read_undo(runner, attempt, &attempt->undo, err))
        return false;
    if (attempt->undo.refusal.kind != ERROR_NONE)
        return finish(runner, attempt, OUTCOME_DECLINED, &attempt->undo.refusal, err);
    if (!check_record(attempt, &why))
        return finish(runner, attempt, OUTCOME_PREEMPTED, &why, err);

    if (runner->context->overlord != NULL && !find_kill(runner, attempt, &why, err))
        return false;
    if (why.kind != ERROR_NONE)
        return start_over(runner, attempt, &why, err);

    struct json *load_specs = attempt->order.checks_files ? undo_load_specs(&attempt->undo) : json_new_array();
    attempt->search = storage_queue_search(runner->context->chores, runner->storage, attempt->id, load_specs);
    attempt->step = UNDO_SEARCHING;
    show_phase(attempt->task, "findFiles", NULL);
    return true;
}

/* The end of step 3. */
static bool collect_search(const struct undo_runner *runner, struct undo_attempt *attempt, struct error *err)
{
    size_t found;
    struct error why = {0};
    if (!storage_queue_search_has_ended(runner->context->chores, attempt->search, &found, &why)) {
        if (clock_monotonic_ms() < attempt->give_up_at)
            return true;
        struct storage_queue_status queue = storage_queue_status(runner->context->chores);
        return queue.down_since_ms == 0 || start_over(runner, attempt, &queue.error, err);
    }
    if (why.kind != ERROR_NONE) {
        undo_explain_missing_file(&attempt->undo, found, &why);
        return finish(runner, attempt, OUTCOME_DECLINED, &why, err);
    }
    attempt->step = UNDO_READY;
    show_phase(attempt->task, "publish", NULL);
    return true;
}

/* Step 5. Planning again also finds an ingestion that came before the locks. */
static bool check_under_lock(const struct undo_runner *runner, const struct undo_attempt *attempt,
                             struct commit_entry *entry, struct error *err)
{
    struct undo now;
    bool ok = read_undo(runner, attempt, &now, err);
    if (ok && now.refusal.kind != ERROR_NONE)
        commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "%s", now.refusal.message);
    const struct row_list *before = &attempt->undo.rows;
    for (size_t i = 0; ok && entry->fate == COMMIT_ENTRY_OPEN && i < before->count; i++) {
        if (now.rows.count == 0 ||
            bsearch(&before->items[i], now.rows.items, now.rows.count, sizeof *now.rows.items, segment_compare) == NULL)
            commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "a kill task has just deleted segment %s",
                                before->items[i].id);
    }
    undo_free(&now);
    return ok;
}

static bool save_intents(struct publication *publication, struct undo_attempt *const *batch, struct error *err)
{
    struct task_record **tasks = mem_alloc(publication->entry_count, sizeof *tasks);
    struct task_move *moves = mem_alloc(publication->entry_count, sizeof *moves);
    size_t count = 0;
    EACH_OPEN_ENTRY(entry, publication) {
        tasks[count] = batch[entry - publication->entries]->task;
        moves[count++] = (struct task_move){TASK_COMMITTING, .commit = publication_intent(publication, entry)};
    }
    bool ok = ledger_move_tasks(publication->context->ledger, tasks, moves, count, err);
    mem_free(moves);
    mem_free(tasks);
    return ok;
}

/* Steps 4 to 6. */
static bool publish(const struct undo_runner *runner, struct publication *publication,
                    struct undo_attempt *const *batch, struct error *err)
{
    if (!publication_prepare(publication, err))
        return false;
    if (!publication->ready)
        return true;
    EACH_OPEN_ENTRY(entry, publication) {
        if (!check_under_lock(runner, batch[entry - publication->entries], entry, err))
            return false;
        /* Its chunks are locked and would get no segment, which spoils the placeholder for all. */
        if (entry->fate != COMMIT_ENTRY_OPEN)
            return true;
    }
    if (!save_intents(publication, batch, err))
        return false;
    return publication_commit(publication, err);
}

/* `failure` is what stopped the publication as a whole, or NULL. */
static bool take_fate(const struct undo_runner *runner, struct undo_attempt *attempt, struct commit_entry *entry,
                      const struct error *failure, struct error *err)
{
    struct task_record *task = attempt->task;
    if (entry->why_is_finding)
        task_record_set(task, &task->finding, entry->why.message);
    if (entry->fate == COMMIT_ENTRY_COMMITTED)
        return runner_finish(runner->context, task, OUTCOME_SUCCEEDED, NULL, err);
    if (entry->fate == COMMIT_ENTRY_DECLINED || entry->fate == COMMIT_ENTRY_FAILED || entry->why_is_finding)
        return finish(runner, attempt, OUTCOME_DECLINED, &entry->why, err);
    if (task->state == TASK_COMMITTING) {
        task_record_set(task, &task->error, failure != NULL ? failure->message : entry->why.message);
        return true;
    }
    if (entry->fate == COMMIT_ENTRY_PREEMPTED)
        return start_over(runner, attempt, &entry->why, err);
    if (failure != NULL) {
        struct error obstacle = *failure;
        return start_over(runner, attempt, &obstacle, err);
    }
    attempt->next_try_at = clock_monotonic_ms() + RETRY_MS;
    return true;
}

static bool commit_batch(struct undo_runner *runner, struct undo_attempt *const *batch, size_t count, struct error *err)
{
    struct commit_entry *entries = mem_alloc(count, sizeof *entries);
    struct publication publication = {runner->context, entries, count, .placeholder_ms = runner->placeholder_ms};
    for (size_t i = 0; i < count; i++) {
        const struct data_segment_list *outputs = &batch[i]->undo.plan.outputs;
        entries[i] = (struct commit_entry){.task = batch[i]->task, .outputs = outputs, .basis = batch[i]->basis};
        for (size_t k = 0; k < outputs->count; k++)
            publication.placeholder_ms += outputs->items[k].segment.partition == 0 ? LOCK_MS : 0;
    }
    publication.placeholder_ms <<= runner->doublings;

    struct error failure = {0};
    bool worked = publish(runner, &publication, batch, &failure);
    if (!worked || publication.sent)
        runner->doublings = worked ? 0 : MIN_OF(runner->doublings + 1, MAX_DOUBLINGS);
    publication_close(&publication);
    if (publication.waits_for[0] != '\0') {
        char *note = mem_printf("it waits for %s", publication.waits_for);
        for (size_t i = 0; i < count; i++)
            show_phase(batch[i]->task, "publish", note);
        mem_free(note);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = take_fate(runner, batch[i], &entries[i], worked ? NULL : &failure, err);
    mem_free(entries);
    if (!ok || worked || failure.kind != ERROR_UNAVAILABLE)
        return ok;
    *err = failure;
    return false;
}

/* A placeholder takes a slot for a while, so one serves all of a datasource's undos that are about to be ready. */
static size_t gather(const struct undo_runner *runner, const char *datasource, struct undo_attempt **batch)
{
    size_t count = 0;
    for (size_t i = 0; i < runner->attempts.count; i++) {
        struct undo_attempt *attempt = runner->attempts.items[i];
        if (attempt->task->state != TASK_RUNNING || !text_equal(attempt->datasource, datasource))
            continue;
        if (attempt->step == UNDO_READY)
            batch[count++] = attempt;
        else if (attempt->next_try_at == 0)
            return 0;
    }
    return count;
}

/* One commit in a poll. */
static bool commit_next(struct undo_runner *runner, struct error *err)
{
    struct undo_attempt **batch = mem_alloc(runner->attempts.count, sizeof *batch);
    size_t count = 0;
    for (size_t i = 0; i < runner->attempts.count && count == 0; i++) {
        const struct undo_attempt *attempt = runner->attempts.items[i];
        if (attempt->step == UNDO_READY && clock_monotonic_ms() >= attempt->next_try_at)
            count = gather(runner, attempt->datasource, batch);
    }
    bool ok = count == 0 || commit_batch(runner, batch, count, err);
    mem_free(batch);
    return ok;
}

static bool resolve(const struct undo_runner *runner, struct task_record *task, struct error *err)
{
    enum commit_result result;
    if (!publication_resolve(runner->context, task->datasource, &task->commit, &result, err))
        return false;
    if (result == COMMIT_IN_DOUBT)
        return true;
    if (result == COMMIT_WENT_THROUGH)
        return runner_finish(runner->context, task, OUTCOME_SUCCEEDED, NULL, err);
    const char *why = task->error != NULL ? task->error : "tampd stopped or lost the lead before its commit";
    return runner_finish(runner->context, task, OUTCOME_LOST, why, err);
}

static bool advance(const struct undo_runner *runner, struct undo_attempt *attempt, int64_t read_until_at,
                    struct error *err)
{
    struct task_record *task = attempt->task;
    if (task->state == TASK_CANCELLING)
        return runner_finish(runner->context, task, task->outcome, task->error, err);
    if (task->state == TASK_COMMITTING)
        return resolve(runner, task, err);
    if (attempt->step == UNDO_SEARCHING)
        return collect_search(runner, attempt, err);
    int64_t now_at = clock_monotonic_ms();
    if (attempt->step == UNDO_READY || now_at < attempt->next_try_at || now_at > read_until_at)
        return true;
    struct task_move move = {TASK_RUNNING, .at_ms = clock_now_ms()};
    if (task->state == TASK_INTENT && !ledger_move_task(runner->context->ledger, task, move, err))
        return false;
    return begin(runner, attempt, err);
}

static void attempt_free(const struct undo_runner *runner, struct undo_attempt *attempt)
{
    forget_reading(runner, attempt);
    arena_free(&attempt->arena);
    mem_free(attempt);
}

static struct undo_attempt *attempt_of(struct undo_runner *runner, const struct task_record *task)
{
    for (size_t i = 0; i < runner->attempts.count; i++) {
        if (text_equal(runner->attempts.items[i]->id, task->id))
            return runner->attempts.items[i];
    }
    struct undo_attempt *attempt = *LIST_PUSH(&runner->attempts) = mem_alloc(1, sizeof *attempt);
    attempt->id = arena_strdup(&attempt->arena, task->id);
    attempt->datasource = arena_strdup(&attempt->arena, task->datasource);
    attempt->order = undo_order_of(task, &attempt->arena);
    attempt->give_up_at = clock_monotonic_ms() + PATIENCE_MS;
    return attempt;
}

/* Leaves one attempt for each of the tasks. */
static void match_attempts(struct undo_runner *runner, struct task_record *const *tasks, size_t count)
{
    for (size_t i = 0; i < runner->attempts.count; i++)
        runner->attempts.items[i]->task = NULL;
    for (size_t i = 0; i < count; i++)
        attempt_of(runner, tasks[i])->task = tasks[i];
    size_t kept = 0;
    for (size_t i = 0; i < runner->attempts.count; i++) {
        struct undo_attempt *attempt = runner->attempts.items[i];
        if (attempt->task != NULL)
            runner->attempts.items[kept++] = attempt;
        else
            attempt_free(runner, attempt);
    }
    runner->attempts.count = kept;
}

static bool undo_poll(struct runner *base, struct task_record *const *tasks, size_t count, struct error *err)
{
    struct undo_runner *runner = (struct undo_runner *)base;
    match_attempts(runner, tasks, count);
    int64_t read_until_at = clock_monotonic_ms() + READ_BUDGET_MS;
    for (size_t i = 0; i < runner->attempts.count; i++) {
        if (!advance(runner, runner->attempts.items[i], read_until_at, err))
            return false;
    }
    return commit_next(runner, err);
}

/* Starting and stopping have no side effect that the next poll could not have. */
static bool leave_to_poll(struct runner *base, struct task_record *task, struct error *err)
{
    (void)base, (void)task, (void)err;
    return true;
}

static void undo_runner_free(struct runner *base)
{
    struct undo_runner *runner = (struct undo_runner *)base;
    match_attempts(runner, NULL, 0);
    mem_free(runner->attempts.items);
    storage_close(runner->storage);
    mem_free(runner);
}

static const struct runner_type undo_type = {
    .name = UNDO_RUNNER,
    .start = leave_to_poll,
    .poll = undo_poll,
    .cancel = leave_to_poll,
    .free = undo_runner_free,
};

struct runner *undo_runner_new(const struct runner_context *context, const struct storage_options *storage,
                               int64_t placeholder_ms, struct error *err)
{
    struct storage *opened = storage_open(storage, err);
    if (opened == NULL)
        return NULL;
    struct undo_runner *runner = mem_alloc(1, sizeof *runner);
    *runner = (struct undo_runner){{&undo_type}, context, opened, .placeholder_ms = placeholder_ms};
    return &runner->runner;
}
