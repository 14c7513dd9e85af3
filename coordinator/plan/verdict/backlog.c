#include "coordinator/plan/verdict/backlog.h"

#include <math.h>
#include <string.h>

enum {
    /* Every task costs as much as rewriting this, whatever its size. */
    TASK_OVERHEAD_BYTES = 1000 * 1000,
    /* A score doubles with each week of waiting, this many times at most. Unbounded, it would put years of history that
     * a new config has made stale ahead of today's fragments. */
    MAX_DOUBLINGS = 2,
    /* One start in so many goes to the interval that has waited longest, so that even the poorest gain gets its turn.
     */
    OLDEST_TURN = 8,
};

struct contender {
    struct due_interval due;
    int64_t waiting_since_ms;
    uint32_t place_by_wait;
    bool is_retry;
};

/* The verdicts as they would be with no task open. Holds no pointer into a plan's input; shared by reference. */
struct idle_backlog {
    struct refcount refs;
    struct buffer signature; /* of the context that it was judged in */
    struct backlog totals;   /* only its sums and `valid_until` */
    uint8_t *verdicts;       /* for each task interval: enum verdict */
    struct {
        struct contender *items;
        size_t count, capacity;
    } by_gain;
    const struct contender **by_wait;
};

/* Segments removed for each byte rewritten. Waiting is measured against the datasource's newest segment rather than the
 * clock, so that the order stands still while the rows do. */
static float score_of(const struct layout *layout, const struct work *work)
{
    double removed = (double)MAX_OF(work->rewrite_segments - work->output_segments, 0);
    double weeks = ((double)layout->newest_created_ms - (double)work->waiting_since_ms) / (double)(7 * DAY_MS);
    double gain = (removed + 0.5) * exp2(MIN_OF(weeks, MAX_DOUBLINGS));
    return (float)(gain / ((double)work->rewrite_bytes + TASK_OVERHEAD_BYTES));
}

static bool is_retry(const struct interval_status *status)
{
    return status != NULL && status->outcome != OUTCOME_SUCCEEDED && status->outcome != OUTCOME_CANCELLED;
}

static bool is_pending(const struct judgement *judgement)
{
    if (judgement->verdict == VERDICT_RUNNING)
        return judgement->has_work && judgement->reason != REASON_RESULT_PENDING;
    return judgement->verdict >= VERDICT_PAUSED;
}

/* A sum that has stopped at the top is no longer exact, but must not fall below zero. */
static int64_t add_bytes(int64_t sum, int sign, int64_t bytes)
{
    return sign > 0 ? bytes_sum(sum, bytes) : MAX_OF(sum - bytes, 0);
}

/* `sign` is 1 to add the interval to the sums, or -1 to take it out again. */
static void count_task_interval(struct backlog *backlog, int sign, const struct task_interval *task_interval,
                                const struct judgement *judgement)
{
    struct tally *tally = &backlog->by_verdict[judgement->verdict];
    tally->intervals += sign;
    if (!task_interval->repeats) {
        tally->segments += sign * (int64_t)task_interval->total_segments;
        tally->bytes = add_bytes(tally->bytes, sign, task_interval->total_bytes);
    }
    backlog->finding_count += judgement->finding != NULL ? sign : 0;
    if (is_pending(judgement)) {
        const struct work *work = &judgement->work;
        struct runner_load *load = &backlog->loads[work->runner - runner_table];
        load->tasks += sign;
        load->due_tasks += judgement->verdict == VERDICT_DUE ? sign : 0;
        load->bytes = add_bytes(load->bytes, sign, work->rewrite_bytes);
        backlog->segments_saved += sign * (work->rewrite_segments - work->output_segments);
    }
}

static void judge_all(struct idle_backlog *idle, const struct datasource_context *context)
{
    const struct layout *layout = context->layout;
    idle->verdicts = mem_alloc(layout->task_interval_count, sizeof *idle->verdicts);
    for (size_t i = 0; i < layout->task_interval_count; i++) {
        const struct task_interval *task_interval = &layout->task_intervals[i];
        struct judgement judgement = judge_task_interval(context, task_interval, &idle->totals.valid_until);
        idle->verdicts[i] = (uint8_t)judgement.verdict;
        count_task_interval(&idle->totals, 1, task_interval, &judgement);
        if (judgement.verdict != VERDICT_DUE)
            continue;
        const struct work *work = &judgement.work;
        *LIST_PUSH(&idle->by_gain) = (struct contender){
            .due = {(uint32_t)i, score_of(layout, work), work_slots(context, task_interval, work, 1),
                    (uint8_t)(work->runner - runner_table)},
            .waiting_since_ms = work->waiting_since_ms,
            .is_retry = is_retry(judgement.status),
        };
    }
}

/* Retries first, then by score, then newest first. */
static int compare_by_gain(const void *left, const void *right)
{
    const struct contender *a = left;
    const struct contender *b = right;
    if (a->is_retry != b->is_retry)
        return a->is_retry ? -1 : 1;
    if (a->due.score != b->due.score)
        return a->due.score > b->due.score ? -1 : 1;
    return a->due.task_interval > b->due.task_interval ? -1 : 1;
}

static int compare_by_wait(const void *left, const void *right)
{
    const struct contender *a = *(struct contender *const *)left;
    const struct contender *b = *(struct contender *const *)right;
    if (a->waiting_since_ms != b->waiting_since_ms)
        return a->waiting_since_ms < b->waiting_since_ms ? -1 : 1;
    return (a > b) - (a < b);
}

static void sort_contenders(struct idle_backlog *idle)
{
    size_t count = idle->by_gain.count;
    mem_sort(idle->by_gain.items, count, sizeof *idle->by_gain.items, compare_by_gain);
    struct contender **by_wait = mem_alloc(count, sizeof *by_wait);
    for (size_t i = 0; i < count; i++)
        by_wait[i] = &idle->by_gain.items[i];
    mem_sort((void *)by_wait, count, sizeof *by_wait, compare_by_wait);
    for (size_t i = 0; i < count; i++)
        by_wait[i]->place_by_wait = (uint32_t)i;
    idle->by_wait = (const struct contender **)by_wait;
}

/* Gives `previous` (may be NULL) again if it still holds. The caller owns one reference. */
static const struct idle_backlog *build_idle(const struct datasource_context *context,
                                             const struct idle_backlog *previous)
{
    struct buffer signature = {0};
    datasource_context_add_signature(context, &signature);
    if (previous != NULL && valid_until_holds(&previous->totals.valid_until, context->input->now_ms) &&
        previous->signature.size == signature.size &&
        memcmp(previous->signature.data, signature.data, signature.size) == 0) {
        buffer_free(&signature);
        refcount_retain(&previous->refs);
        return previous;
    }
    struct idle_backlog *idle = mem_alloc(1, sizeof *idle);
    idle->signature = signature;
    idle->totals.valid_until = valid_until_at(context->input->now_ms);
    if (context->layout == NULL)
        return idle;
    idle->totals.valid_until.valid_until_ms = context->layout->valid_until.valid_until_ms;
    judge_all(idle, context);
    sort_contenders(idle);
    return idle;
}

static void lay_tasks_over(struct backlog *backlog, const struct datasource_context *context,
                           const struct datasource_context *idle_context)
{
    const struct layout *layout = context->layout;
    size_t next = 0; /* the claims ascend by their starts, so one pass meets each task interval once */
    for (size_t i = 0; i < context->tasks.count; i++) {
        struct interval claimed = context->tasks.items[i].interval;
        size_t first = layout_seek(layout, claimed.start_ms);
        for (next = MAX_OF(next, first);
             next < layout->task_interval_count && layout->task_intervals[next].interval.start_ms < claimed.end_ms;
             next++) {
            const struct task_interval *task_interval = &layout->task_intervals[next];
            struct judgement idle = judge_task_interval(idle_context, task_interval, &backlog->valid_until);
            struct judgement running = judge_task_interval(context, task_interval, &backlog->valid_until);
            count_task_interval(backlog, -1, task_interval, &idle);
            count_task_interval(backlog, 1, task_interval, &running);
            *LIST_PUSH(&backlog->running) = (uint32_t)next;
        }
    }
}

static int compare_indexes(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool is_running(const struct backlog *backlog, uint32_t task_interval)
{
    return backlog->running.count > 0 && bsearch(&task_interval, backlog->running.items, backlog->running.count,
                                                 sizeof task_interval, compare_indexes) != NULL;
}

/* It has a task, or has had its turn: the cursor has passed it in one of the two orders. */
static bool is_taken(const struct backlog *backlog, const struct due_cursor *cursor, const struct contender *contender)
{
    return contender < backlog->idle->by_gain.items + cursor->best || contender->place_by_wait < cursor->oldest ||
           is_running(backlog, contender->due.task_interval);
}

/* Some due interval is left. Returns when the one that has waited longest began to wait. */
static int64_t take_next(const struct backlog *backlog, struct due_cursor *cursor)
{
    const struct idle_backlog *idle = backlog->idle;
    while (is_taken(backlog, cursor, &idle->by_gain.items[cursor->best]))
        cursor->best++;
    while (is_taken(backlog, cursor, idle->by_wait[cursor->oldest]))
        cursor->oldest++;
    const struct contender *best = &idle->by_gain.items[cursor->best], *oldest = idle->by_wait[cursor->oldest];
    if ((backlog->tasks_begun + (int64_t)cursor->position + 1) % OLDEST_TURN == 0 && !best->is_retry) {
        cursor->due = oldest->due;
        cursor->oldest++;
    } else {
        cursor->due = best->due;
        cursor->best++;
    }
    return oldest->waiting_since_ms;
}

const struct backlog *backlog_build(const struct datasource_context *context, const struct backlog *previous)
{
    struct datasource_context idle_context = *context;
    idle_context.tasks = (struct claim_list){0};
    idle_context.tasks_begun = 0;
    const struct idle_backlog *idle = build_idle(&idle_context, previous != NULL ? previous->idle : NULL);

    struct backlog *backlog = mem_copy(&idle->totals, 1, sizeof *backlog);
    backlog->idle = idle;
    backlog->tasks_begun = context->tasks_begun;
    backlog->valid_until.now_ms = context->input->now_ms;
    if (context->layout != NULL)
        lay_tasks_over(backlog, context, &idle_context);
    backlog->due_count = (size_t)backlog->by_verdict[VERDICT_DUE].intervals;
    if (backlog->due_count > 0)
        backlog->oldest_due_ms = take_next(backlog, &backlog->first);
    return backlog;
}

void backlog_release(const struct backlog *backlog)
{
    if (backlog == NULL)
        return;
    struct idle_backlog *idle = (struct idle_backlog *)backlog->idle;
    if (refcount_release(&idle->refs)) {
        buffer_free(&idle->signature);
        mem_free(idle->verdicts);
        mem_free(idle->by_gain.items);
        mem_free((void *)idle->by_wait);
        mem_free(idle);
    }
    mem_free(backlog->running.items);
    mem_free((struct backlog *)backlog);
}

enum verdict backlog_verdict(const struct backlog *backlog, size_t task_interval)
{
    return is_running(backlog, (uint32_t)task_interval) ? VERDICT_RUNNING
                                                        : (enum verdict)backlog->idle->verdicts[task_interval];
}

bool backlog_advance(const struct backlog *backlog, struct due_cursor *cursor)
{
    if (cursor->position + 1 >= backlog->due_count)
        return false;
    cursor->position++;
    take_next(backlog, cursor);
    return true;
}
