#include "coordinator/plan/settle/settle.h"

#include "coordinator/plan/forecast.h"
#include "coordinator/plan/schedule/fair_queue.h"
#include "coordinator/plan/settle/outage.h"

#include <string.h>

#define LONGEST_BACKOFF_MS (6 * HOUR_MS)

enum {
    /* A lost task is tried again at once, as after a restart, unless so many in a row were lost on its interval. */
    LOSSES_BEFORE_DELAY = 5
};

struct settlement {
    const struct source *source; /* NULL if the datasource has neither rows nor a config any more */
    const struct policy *policy; /* NULL if it has no usable one */
    struct task_record *task;    /* the settled copy */
    struct mark mark;
    int64_t now_ms;
};

/* What a task that reported success has left in its interval. */
struct result {
    int64_t inputs_left; /* that it was to replace */
    bool output_differs; /* it wrote a state that the config it ran under does not accept */
    bool wrote_state;    /* some segment that it wrote carries a state */
    bool needs_work;
    bool minor_shows; /* the rows themselves show that a minor has run */
    const struct layout *layout;
    const struct unit *unit; /* the one with stale segments, else any; NULL if none is left */
};

bool settle_is_ready(const struct plan *plan, const struct task_record *task)
{
    return plan->input.catalog->began_ms > task->finished_ms;
}

/* As against an append, which is either carried over or numbered after the core set. */
static bool looks_like_output(const struct segment *segment)
{
    return !segment->upgraded && !(segment->core_count > 0 && segment->partition >= segment->core_count);
}

static void examine_unit(const struct situation *situation, const struct task_record *task, const struct unit *unit,
                         struct result *result)
{
    bool same_config = digest_equal(situation_config_hash(situation, unit), task->config_hash);
    if (result->unit == NULL || unit->stale_segments > 0)
        result->unit = unit;
    result->needs_work = result->needs_work || (same_config && unit->stale_segments > 0);
    result->minor_shows = result->minor_shows || unit->minor_touched;
    for (struct member member = layout_members(situation->layout, unit); member_next(&member);) {
        const struct segment *segment = member.segment;
        const struct task_input *input = task_find_input(task, segment);
        result->inputs_left += input != NULL && input->rewritten;
        if (input != NULL || segment->state_index == 0 || !looks_like_output(segment))
            continue;
        result->wrote_state = true;
        result->output_differs = result->output_differs || (same_config && member.stale);
    }
}

static struct result examine(const struct settlement *settlement, const struct task_record *task)
{
    struct result result = {0};
    if (settlement->policy == NULL || settlement->source->situation.layout == NULL)
        return result;
    const struct situation *situation = &settlement->source->situation;
    const struct layout *layout = result.layout = situation->layout;
    for (size_t i = layout_seek(layout, task->interval.start_ms);
         i < layout->unit_count && layout->units[i].interval.start_ms < task->interval.end_ms; i++)
        examine_unit(situation, task, &layout->units[i], &result);
    return result;
}

/* The interval's earlier marks as one. A new config forgets their failures. */
static struct mark inherit_mark(const struct history *history, const struct task_record *task)
{
    struct mark mark = {.datasource = task->datasource,
                        .interval = task->interval,
                        .task_id = task->id,
                        .config_hash = task->config_hash,
                        .inputs_hash = task->inputs_hash,
                        .finding = task->finding};
    size_t count;
    const struct mark *earlier = history_find_marks(history, task->datasource, task->interval, &count);
    for (size_t i = 0; i < count; i++) {
        mark.minor_touched = mark.minor_touched || earlier[i].minor_touched;
        if (mark.finding == NULL)
            mark.finding = earlier[i].finding;
        if (!digest_equal(earlier[i].config_hash, task->config_hash))
            continue;
        mark.failures = MAX_OF(mark.failures, earlier[i].failures);
        mark.outcome = earlier[i].outcome;
        if (digest_equal(earlier[i].inputs_hash, task->inputs_hash))
            mark.declined_by = earlier[i].declined_by;
    }
    return mark;
}

static void back_off(struct settlement *settlement, struct random *random, int32_t failures)
{
    int64_t first_ms = settlement->policy != NULL ? settlement->policy->retry_delay_ms : 0;
    int64_t wait_ms = random_backoff_ms(random, (unsigned)failures, first_ms, MAX_OF(first_ms, LONGEST_BACKOFF_MS));
    settlement->mark.not_before_ms = settlement->now_ms + MIN_OF(wait_ms, INSTANT_MAX - settlement->now_ms);
}

/* Why the task has made no progress, or NULL if it has. */
static const char *find_standstill(const struct settlement *settlement, const struct result *result)
{
    const struct task_record *task = settlement->task;
    if (result->inputs_left == task->input_segments && result->inputs_left > 0)
        return "it left its inputs as they were, as Druid does when a filter drops every row";
    if (result->inputs_left > 0 && result->needs_work)
        return "some of its inputs are still visible";
    if (result->output_differs)
        return "the segments that it wrote still differ from the config";
    /* Once, that may be an ingestion which has replaced the result. */
    bool was_stateless = settlement->mark.outcome == OUTCOME_SUCCEEDED && settlement->mark.failures > 0;
    if (result->needs_work && !result->wrote_state && was_stateless)
        return "the segments that it wrote carry no compaction state";
    return NULL;
}

static void count_bytes(struct history *history, const struct task_record *task)
{
    struct account account = history_account(history, task->datasource);
    account.bytes_rewritten = bytes_sum(account.bytes_rewritten, task->input_bytes);
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i].fresh && task->inputs[i].rewritten)
            account.bytes_ingested = bytes_sum(account.bytes_ingested, task->inputs[i].size_bytes);
    }
    history_put_account(history, &account);
}

static void settle_success(struct settlement *settlement, const struct task_record *task, struct random *random,
                           struct history *history)
{
    struct mark *mark = &settlement->mark;
    struct result result = examine(settlement, task);
    const char *standstill = find_standstill(settlement, &result);
    history->outage = (struct outage){0};
    forecast_learn(history, task);
    count_bytes(history, task);
    mark->declined_by = NULL;
    if (standstill == NULL) {
        /* A result without a state counts as one failure, so that find_standstill() can tell a second. */
        mark->failures = result.needs_work && !result.wrote_state;
        mark->minor_touched = task->mode == TASK_MINOR && !result.minor_shows;
        return;
    }
    settlement->task->outcome = OUTCOME_NO_PROGRESS;
    task_record_set(settlement->task, &settlement->task->error, standstill);
    mark->quarantined = true;
    mark->inputs_hash = layout_inputs_hash(result.layout, result.unit);
    back_off(settlement, random, ++mark->failures);
}

static void settle_failure(struct settlement *settlement, struct random *random, struct history *history)
{
    struct mark *mark = &settlement->mark;
    if (outage_note_failure(history, settlement->task, settlement->now_ms)) {
        /* The beginning of an outage takes back earlier failures, perhaps of this interval too. */
        *mark = inherit_mark(history, settlement->task);
        return;
    }
    mark->failures++;
    mark->quarantined = settlement->policy != NULL && mark->failures >= settlement->policy->max_attempts;
    back_off(settlement, random, mark->failures);
}

static bool keeps_getting_lost(const struct history *history, const struct task_record *task)
{
    int losses = 0;
    for (size_t i = history->tasks.count; i-- > 0 && losses < LOSSES_BEFORE_DELAY;) {
        const struct task_record *earlier = history->tasks.items[i];
        if (strcmp(earlier->datasource, task->datasource) != 0 || !interval_overlaps(earlier->interval, task->interval))
            continue;
        if (earlier->outcome != OUTCOME_LOST)
            break;
        losses++;
    }
    return losses == LOSSES_BEFORE_DELAY;
}

/* Most intervals need no mark, and there may be millions of them. */
static void store_mark(struct settlement *settlement, struct history *history)
{
    struct mark *mark = &settlement->mark;
    mark->outcome = settlement->task->outcome;
    mark->cause = settlement->task->error;
    if (mark->outcome == OUTCOME_SUCCEEDED && mark->failures == 0 && !mark->minor_touched && mark->finding == NULL)
        history_remove_marks(history, mark->datasource, mark->interval);
    else
        history_put_mark(history, mark);
}

static struct task_record *settled_copy(const struct task_record *task)
{
    struct task_record *full = task_record_copy(task);
    full->state = TASK_SETTLED;
    full->payload = NULL;
    full->input_count = 0;
    /* Only a second copy gives back the memory of the two. */
    struct task_record *lean = task_record_copy(full);
    task_record_release(full);
    return lean;
}

void settle_task(const struct plan *plan, const struct task_record *task, struct random *random,
                 struct history *history)
{
    /* The history may hold the only other reference, and is about to drop it. */
    task_record_retain(task);
    struct settlement settlement = {.source = plan_source(plan_find(plan, task->datasource)),
                                    .task = settled_copy(task),
                                    .mark = inherit_mark(history, task),
                                    .now_ms = plan->input.now_ms};
    settlement.policy = settlement.source != NULL ? settlement.source->situation.policy : NULL;
    history_put_task(history, settlement.task);

    if (task->outcome == OUTCOME_SUCCEEDED)
        settle_success(&settlement, task, random, history);
    else if (task->outcome == OUTCOME_FAILED)
        settle_failure(&settlement, random, history);
    else if (task->outcome == OUTCOME_DECLINED)
        settlement.mark.declined_by = task->runner;
    else if (task->outcome != OUTCOME_LOST || keeps_getting_lost(history, task))
        back_off(&settlement, random, 1);
    store_mark(&settlement, history);
    if (settlement.policy != NULL)
        turns_charge(plan_whole(plan), settlement.source, task_slot_ms(task), history);
    task_record_release(settlement.task);
    task_record_release(task);
}
