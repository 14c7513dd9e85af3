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
    const struct planned_datasource *source; /* NULL if the datasource has neither rows nor a config any more */
    const struct policy *policy;             /* NULL if it has no usable one */
    struct task_record *task;                /* the settled copy */
    struct interval_status status;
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
    const struct task_interval *task_interval; /* the one with stale segments, else any; NULL if none is left */
};

bool settle_is_ready(const struct plan *plan, const struct task_record *task)
{
    return plan->input.catalog->began_ms > task->finished_ms && !plan->input.catalog->from_replica;
}

/* As against an append, which is either carried over or numbered after the core set. */
static bool looks_like_output(const struct segment *segment)
{
    return !segment->upgraded && !(segment->core_count > 0 && segment->partition >= segment->core_count);
}

static void examine_task_interval(const struct datasource_context *context, const struct task_record *task,
                                  const struct task_interval *task_interval, struct result *result)
{
    bool same_config = digest_equal(datasource_context_config_hash(context, task_interval), task->config_hash);
    if (result->task_interval == NULL || task_interval->stale_segments > 0)
        result->task_interval = task_interval;
    result->needs_work = result->needs_work || (same_config && task_interval->stale_segments > 0);
    result->minor_shows = result->minor_shows || task_interval->minor_touched;
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member);) {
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
    if (settlement->policy == NULL || settlement->source->context.layout == NULL)
        return result;
    const struct datasource_context *context = &settlement->source->context;
    const struct layout *layout = result.layout = context->layout;
    for (size_t i = layout_seek(layout, task->interval.start_ms);
         i < layout->task_interval_count && layout->task_intervals[i].interval.start_ms < task->interval.end_ms; i++)
        examine_task_interval(context, task, &layout->task_intervals[i], &result);
    return result;
}

/* The interval's earlier interval statuses as one. A new config forgets their failures. */
static struct interval_status inherit_interval_status(const struct history *history, const struct task_record *task)
{
    struct interval_status status = {.datasource = task->datasource,
                                     .interval = task->interval,
                                     .task_id = task->id,
                                     .config_hash = task->config_hash,
                                     .inputs_hash = task->inputs_hash,
                                     .finding = task->finding};
    size_t count;
    const struct interval_status *earlier =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    for (size_t i = 0; i < count; i++) {
        status.minor_touched = status.minor_touched || earlier[i].minor_touched;
        if (status.finding == NULL)
            status.finding = earlier[i].finding;
        if (!digest_equal(earlier[i].config_hash, task->config_hash))
            continue;
        status.failures = MAX_OF(status.failures, earlier[i].failures);
        status.outcome = earlier[i].outcome;
        if (digest_equal(earlier[i].inputs_hash, task->inputs_hash))
            status.declined_by = earlier[i].declined_by;
    }
    return status;
}

static void back_off(struct settlement *settlement, struct random *random, int32_t failures)
{
    int64_t first_ms = settlement->policy != NULL ? settlement->policy->retry_delay_ms : 0;
    int64_t wait_ms = random_backoff_ms(random, (unsigned)failures, first_ms, MAX_OF(first_ms, LONGEST_BACKOFF_MS));
    settlement->status.not_before_ms = settlement->now_ms + MIN_OF(wait_ms, INSTANT_MAX - settlement->now_ms);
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
    bool was_stateless = settlement->status.outcome == OUTCOME_SUCCEEDED && settlement->status.failures > 0;
    if (result->needs_work && !result->wrote_state && was_stateless)
        return "the segments that it wrote carry no compaction state";
    return NULL;
}

static void add_to_account(struct history *history, const struct task_record *task)
{
    struct account account = history_account(history, task->datasource);
    account.bytes_rewritten = bytes_sum(account.bytes_rewritten, task->input_bytes);
    account.bytes_ingested = bytes_sum(account.bytes_ingested, task_fresh_bytes(task));
    if (task->report != NULL) {
        account.rows_read = report_sum(account.rows_read, task->report->totals[FIGURE_ROWS_IN]);
        account.rows_filtered = report_sum(account.rows_filtered, task->report->totals[FIGURE_ROWS_FILTERED]);
    }
    history_put_account(history, &account);
}

static void count_gain(struct history *history, const struct task_record *task)
{
    struct gain gain = gain_of_task(task);
    if (gain.figures[GAIN_TASKS] == 0)
        return;
    struct account account = history_account(history, task->datasource);
    gain_add(&account.gain, &gain);
    history_put_account(history, &account);
}

static void settle_success(struct settlement *settlement, const struct task_record *task, struct random *random,
                           struct history *history)
{
    struct interval_status *status = &settlement->status;
    struct result result = examine(settlement, task);
    const char *standstill = find_standstill(settlement, &result);
    history->outage = (struct outage){0};
    forecast_learn(history, task);
    add_to_account(history, task);
    status->declined_by = NULL;
    if (standstill == NULL) {
        /* A result without a state counts as one failure, so that find_standstill() can tell a second. */
        status->failures = result.needs_work && !result.wrote_state;
        status->minor_touched = task->mode == TASK_MINOR && !result.minor_shows;
        return;
    }
    settlement->task->outcome = OUTCOME_NO_PROGRESS;
    task_record_set(settlement->task, &settlement->task->error, standstill);
    status->quarantined = true;
    status->inputs_hash = layout_inputs_hash(result.layout, result.task_interval);
    back_off(settlement, random, ++status->failures);
}

static void settle_failure(struct settlement *settlement, struct random *random, struct history *history)
{
    struct interval_status *status = &settlement->status;
    if (outage_note_failure(history, settlement->task, settlement->now_ms)) {
        /* The beginning of an outage takes back earlier failures, perhaps of this interval too. */
        *status = inherit_interval_status(history, settlement->task);
        return;
    }
    status->failures++;
    status->quarantined = settlement->policy != NULL && status->failures >= settlement->policy->max_attempts;
    back_off(settlement, random, status->failures);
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

/* Most intervals need no interval status, and there may be millions of them. */
static void store_interval_status(struct settlement *settlement, struct history *history)
{
    struct interval_status *status = &settlement->status;
    status->outcome = settlement->task->outcome;
    status->cause = settlement->task->error;
    status->hold = settlement->task->hold;
    if (status->hold != HOLD_NONE && status->cause == NULL)
        status->cause = settlement->task->finding;
    if (hold_traits[status->hold].scope == HOLD_THE_STORAGE && settlement->policy != NULL)
        status->config_hash = datasource_context_storage_hash(&settlement->source->context);
    if (status->outcome == OUTCOME_SUCCEEDED && status->failures == 0 && !status->minor_touched &&
        status->finding == NULL && status->hold == HOLD_NONE)
        history_remove_interval_statuses(history, status->datasource, status->interval);
    else
        history_put_interval_status(history, status);
}

static struct task_record *settled_copy(const struct task_record *task)
{
    struct task_record *full = task_record_copy(task);
    task_apply_move(full, &(struct task_move){.to = TASK_SETTLED});
    full->payload = NULL;
    full->input_count = 0;
    /* Only a second copy gives back the memory of the two. */
    struct task_record *lean = task_record_copy(full);
    task_record_release(full);
    return lean;
}

static void settle_compaction(const struct plan *plan, struct settlement *settlement, const struct task_record *task,
                              struct random *random, struct history *history)
{
    if (task->outcome == OUTCOME_SUCCEEDED)
        settle_success(settlement, task, random, history);
    else if (task->outcome == OUTCOME_FAILED)
        settle_failure(settlement, random, history);
    else if (task->outcome == OUTCOME_DECLINED)
        settlement->status.declined_by = task->runner;
    else if (hold_traits[task->hold].scope == HOLD_THE_RUNNER ||
             (task->outcome != OUTCOME_HELD && (task->outcome != OUTCOME_LOST || keeps_getting_lost(history, task))))
        back_off(settlement, random, 1);
    store_interval_status(settlement, history);
    if (settlement->policy != NULL)
        fair_queue_charge(plan_whole(plan), settlement->source, task_slot_ms(task), history);
}

/* Each task interval is held under the config that it has now, which age rules can make differ from its neighbour's.
 * Without a config, the hold is for the one that the undone tasks ran under. */
static void hold_undone(const struct settlement *settlement, struct history *history)
{
    const struct task_record *task = settlement->task;
    struct interval_status status = {
        .datasource = task->datasource,
        .interval = task->interval,
        .outcome = task->outcome,
        .cause = "an operator has undone its compaction",
        .task_id = task->id,
        .config_hash = task->config_hash,
        .hold = HOLD_UNDONE,
        .finding = task->finding,
    };
    /* Taking back the task that dropped too many rows must not let the same config loose on the next interval. */
    size_t count;
    const struct interval_status *earlier =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    for (size_t i = 0; i < count; i++) {
        if (earlier[i].hold == HOLD_DROPPED_TOO_MANY && settlement->policy != NULL &&
            datasource_context_is_current(&settlement->source->context, earlier[i].config_hash)) {
            status.hold = HOLD_DROPPED_TOO_MANY;
            status.cause = "its filter dropped more rows than tamp.maxDroppedPercent allows, and an operator undid it";
        }
    }
    const struct layout *layout = settlement->policy != NULL ? settlement->source->context.layout : NULL;
    size_t first = layout != NULL ? layout_seek(layout, task->interval.start_ms) : 0;
    for (size_t i = first; layout != NULL && i < layout->task_interval_count; i++) {
        const struct task_interval *task_interval = &layout->task_intervals[i];
        if (!interval_overlaps(task_interval->interval, task->interval))
            break;
        struct digest config_hash = datasource_context_config_hash(&settlement->source->context, task_interval);
        if (i > first && !digest_equal(config_hash, status.config_hash)) {
            status.interval.end_ms = task_interval->interval.start_ms;
            history_put_interval_status(history, &status);
            status.interval = (struct interval){status.interval.end_ms, task->interval.end_ms};
        }
        status.config_hash = config_hash;
    }
    history_put_interval_status(history, &status);
}

void settle_task(const struct plan *plan, const struct task_record *task, struct random *random,
                 struct history *history)
{
    /* The history may hold the only other reference, and is about to drop it. */
    task_record_retain(task);
    struct settlement settlement = {.source = plan_source(plan_find(plan, task->datasource)),
                                    .task = settled_copy(task),
                                    .status = inherit_interval_status(history, task),
                                    .now_ms = plan->input.now_ms};
    settlement.policy = settlement.source != NULL ? settlement.source->context.policy : NULL;
    history_put_task(history, settlement.task);
    history_serve_request(history, task->request_id, task->interval);
    count_gain(history, task);

    if (task->mode != TASK_UNDO)
        settle_compaction(plan, &settlement, task, random, history);
    else if (task->outcome == OUTCOME_SUCCEEDED)
        hold_undone(&settlement, history);
    task_record_release(settlement.task);
    task_record_release(task);
}
