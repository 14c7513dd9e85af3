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
    bool is_retry;
    bool placed;
};

struct contender_list {
    struct contender *items;
    size_t count, capacity;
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

static void count_task_interval(struct backlog *backlog, const struct task_interval *task_interval,
                                const struct judgement *judgement)
{
    struct tally *tally = &backlog->by_verdict[judgement->verdict];
    tally->intervals++;
    if (!task_interval->repeats) {
        tally->segments += task_interval->total_segments;
        tally->bytes = bytes_sum(tally->bytes, task_interval->total_bytes);
    }
    backlog->finding_count += judgement->finding != NULL;
    if (is_pending(judgement)) {
        const struct work *work = &judgement->work;
        struct runner_load *load = &backlog->loads[work->runner - runner_table];
        load->tasks++;
        load->due_tasks += judgement->verdict == VERDICT_DUE;
        load->bytes = bytes_sum(load->bytes, work->rewrite_bytes);
        backlog->segments_saved += work->rewrite_segments - work->output_segments;
    }
}

static struct contender_list judge_all(struct backlog *backlog, const struct datasource_context *context)
{
    const struct layout *layout = context->layout;
    struct contender_list contenders = {0};
    for (size_t i = 0; i < layout->task_interval_count; i++) {
        const struct task_interval *task_interval = &layout->task_intervals[i];
        struct judgement judgement = judge_task_interval(context, task_interval, &backlog->valid_until);
        backlog->verdicts[i] = (uint8_t)judgement.verdict;
        count_task_interval(backlog, task_interval, &judgement);
        if (judgement.verdict != VERDICT_DUE)
            continue;
        const struct work *work = &judgement.work;
        *LIST_PUSH(&contenders) = (struct contender){
            .due = {(uint32_t)i, score_of(layout, work), work_slots(context, task_interval, work, 1),
                    (uint8_t)(work->runner - runner_table)},
            .waiting_since_ms = work->waiting_since_ms,
            .is_retry = is_retry(judgement.status),
        };
    }
    return contenders;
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

static void order_due(struct backlog *backlog, const struct datasource_context *context,
                      struct contender_list contenders)
{
    size_t count = contenders.count;
    mem_sort(contenders.items, count, sizeof *contenders.items, compare_by_gain);
    struct contender **by_wait = mem_alloc(count, sizeof *by_wait);
    for (size_t i = 0; i < count; i++)
        by_wait[i] = &contenders.items[i];
    mem_sort((void *)by_wait, count, sizeof *by_wait, compare_by_wait);

    backlog->oldest_due_ms = by_wait[0]->waiting_since_ms;
    backlog->due_count = count;
    backlog->due = mem_alloc(count, sizeof *backlog->due);
    backlog->positions = mem_alloc(context->layout->task_interval_count, sizeof *backlog->positions);
    struct contender *best = contenders.items;
    struct contender **oldest = by_wait;
    for (size_t position = 0; position < count; position++) {
        while (best->placed)
            best++;
        while ((*oldest)->placed)
            oldest++;
        bool oldest_turn = (context->tasks_begun + (int64_t)position + 1) % OLDEST_TURN == 0;
        struct contender *next = oldest_turn && !best->is_retry ? *oldest : best;
        next->placed = true;
        backlog->due[position] = next->due;
        backlog->positions[next->due.task_interval] = (uint32_t)position;
    }
    free((void *)by_wait);
}

const struct backlog *backlog_build(const struct datasource_context *context, const struct backlog *previous)
{
    struct buffer signature = {0};
    datasource_context_add_signature(context, &signature);
    if (previous != NULL && valid_until_holds(&previous->valid_until, context->input->now_ms) &&
        previous->signature.size == signature.size &&
        memcmp(previous->signature.data, signature.data, signature.size) == 0) {
        buffer_free(&signature);
        refcount_retain(&previous->refs);
        return previous;
    }
    struct backlog *backlog = mem_alloc(1, sizeof *backlog);
    backlog->signature = signature;
    backlog->valid_until = valid_until_at(context->input->now_ms);
    if (context->layout == NULL)
        return backlog;
    backlog->valid_until.valid_until_ms = context->layout->valid_until.valid_until_ms;
    backlog->verdicts = mem_alloc(context->layout->task_interval_count, sizeof *backlog->verdicts);
    struct contender_list contenders = judge_all(backlog, context);
    if (contenders.count > 0)
        order_due(backlog, context, contenders);
    free(contenders.items);
    return backlog;
}

void backlog_release(const struct backlog *shared)
{
    if (shared == NULL || !refcount_release(&shared->refs))
        return;
    struct backlog *backlog = (struct backlog *)shared;
    buffer_free(&backlog->signature);
    free(backlog->verdicts);
    free(backlog->positions);
    free(backlog->due);
    free(backlog);
}
