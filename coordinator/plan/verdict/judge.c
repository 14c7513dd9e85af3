#include "coordinator/plan/verdict/judge.h"

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_RUNNING] = "running",
    [VERDICT_ERROR] = "error",
    [VERDICT_UNMANAGED] = "unmanaged",
    [VERDICT_UNSAFE] = "unsafe",
    [VERDICT_COMPACTED] = "compacted",
    [VERDICT_EXCLUDED] = "excluded",
    [VERDICT_QUARANTINED] = "quarantined",
    [VERDICT_TOO_RECENT] = "too_recent",
    [VERDICT_PAUSED] = "paused",
    [VERDICT_BACKING_OFF] = "backing_off",
    [VERDICT_LOCKED] = "locked",
    [VERDICT_OUTSIDE_WINDOW] = "outside_window",
    [VERDICT_DUE] = "due",
};

static const struct {
    enum verdict verdict;
    const char *code; /* NULL for a hold, which has its own */
    const char *setting;
} reason_table[REASON_COUNT] = {
    [REASON_TASK_RUNNING] = {VERDICT_RUNNING, "task_running", NULL},
    [REASON_RESULT_PENDING] = {VERDICT_RUNNING, "result_pending", NULL},
    [REASON_FOREIGN_TASK] = {VERDICT_RUNNING, "foreign_task", NULL},
    [REASON_BAD_ROW] = {VERDICT_ERROR, "bad_row", NULL},
    [REASON_BAD_CONFIG] = {VERDICT_ERROR, "bad_config", NULL},
    [REASON_NO_CONFIG] = {VERDICT_UNMANAGED, "no_config", "datasourceDir"},
    [REASON_ETERNITY] = {VERDICT_UNSAFE, "eternity", NULL},
    [REASON_INCOMPLETE_VERSION] = {VERDICT_UNSAFE, "incomplete_version", NULL},
    [REASON_OVERLAPPING_CHUNKS] = {VERDICT_UNSAFE, "overlapping_chunks", NULL},
    [REASON_ETERNITY_TOMBSTONE] = {VERDICT_UNSAFE, "eternity_tombstone", NULL},
    [REASON_STATE_MATCHES] = {VERDICT_COMPACTED, "state_matches", NULL},
    [REASON_NO_DATA] = {VERDICT_COMPACTED, "no_data", NULL},
    [REASON_INPUT_TOO_LARGE] = {VERDICT_EXCLUDED, "input_too_large", "inputSegmentSizeBytes"},
    [REASON_SKIP_INTERVAL] = {VERDICT_EXCLUDED, "skip_interval", "skipIntervals"},
    [REASON_TOO_MANY_BUCKETS] = {VERDICT_EXCLUDED, "too_many_buckets", "granularitySpec.segmentGranularity"},
    [REASON_RETENTION] = {VERDICT_EXCLUDED, "retention", NULL},
    [REASON_HELD_BY_TASK] = {VERDICT_QUARANTINED, NULL, NULL},
    [REASON_TOO_MANY_FAILURES] = {VERDICT_QUARANTINED, "too_many_failures", "tamp.maxAttempts"},
    [REASON_NO_PROGRESS] = {VERDICT_QUARANTINED, "no_progress", NULL},
    [REASON_DECLINED] = {VERDICT_QUARANTINED, "declined", "tamp.runner"},
    [REASON_SKIP_OFFSET] = {VERDICT_TOO_RECENT, "skip_offset", "skipOffsetFromLatest"},
    [REASON_MIN_AGE] = {VERDICT_TOO_RECENT, "min_age", "tamp.minAge"},
    [REASON_OPERATOR_PAUSE] = {VERDICT_PAUSED, "operator_pause", NULL},
    [REASON_DRUID_COMPACTION] = {VERDICT_PAUSED, "druid_compaction", NULL},
    [REASON_RUNNER_HELD] = {VERDICT_BACKING_OFF, NULL, NULL},
    [REASON_TASK_FAILED] = {VERDICT_BACKING_OFF, "task_failed", "tamp.retryDelay"},
    [REASON_TASK_STOPPED] = {VERDICT_BACKING_OFF, "task_stopped", "tamp.retryDelay"},
    [REASON_INGESTION_LOCK] = {VERDICT_LOCKED, "ingestion_lock", "taskContext.useConcurrentLocks"},
    [REASON_WINDOW_CLOSED] = {VERDICT_OUTSIDE_WINDOW, "window_closed", "tamp.windows"},
    [REASON_NEVER_COMPACTED] = {VERDICT_DUE, "never_compacted", NULL},
    [REASON_STATE_DIFFERS] = {VERDICT_DUE, "state_differs", NULL},
    [REASON_MAJOR_OWED] = {VERDICT_DUE, "major_owed", "tamp.majorAfter"},
    [REASON_OPERATOR_RUN] = {VERDICT_DUE, "operator_run", NULL},
};

/* One task interval on its way to a judgement. Each check below fills that in, and is true if its verdict applies. */
struct evaluation {
    const struct datasource_context *context;
    const struct task_interval *task_interval;
    struct valid_until *valid_until;
    bool by_operator;
    enum request_mode mode; /* that the operator asked for */
    bool same_inputs;       /* as the interval status's task had */
    struct judgement judgement;
};

static bool decide(struct evaluation *evaluation, enum reason reason)
{
    evaluation->judgement.reason = reason;
    evaluation->judgement.verdict = reason_table[reason].verdict;
    return true;
}

static bool decide_until(struct evaluation *evaluation, enum reason reason, int64_t not_before_ms)
{
    evaluation->judgement.not_before_ms = not_before_ms < INSTANT_MAX ? not_before_ms : 0;
    return decide(evaluation, reason);
}

/* A task interval has several interval statuses when new data or a new granularity has joined earlier intervals. */
static void read_interval_statuses(struct evaluation *evaluation)
{
    const struct datasource_context *context = evaluation->context;
    const struct task_interval *task_interval = evaluation->task_interval;
    struct judgement *judgement = &evaluation->judgement;
    size_t count = 0;
    const struct interval_status *statuses = NULL;
    if (context->status_count > 0)
        statuses = history_find_interval_statuses(context->input->history, context->datasource, task_interval->interval,
                                                  &count);
    judgement->minor_touched = task_interval->minor_touched;
    for (size_t i = 0; i < count; i++) {
        const struct interval_status *status = &statuses[i];
        judgement->minor_touched = judgement->minor_touched || status->minor_touched;
        if (status->finding != NULL)
            judgement->finding = status->finding;
        if (context->policy == NULL ||
            !digest_equal(status->config_hash, datasource_context_config_hash(context, task_interval)))
            continue;
        if (judgement->status == NULL || status->not_before_ms > judgement->status->not_before_ms)
            judgement->status = status;
        if (status->hold != HOLD_NONE && hold_traits[status->hold].scope != HOLD_THE_RUNNER &&
            (hold_traits[status->hold].scope != HOLD_THESE_INPUTS ||
             digest_equal(status->inputs_hash, layout_inputs_hash(context->layout, task_interval))))
            judgement->held_by = status;
    }
    const struct interval_status *status = judgement->status;
    if (status != NULL && (status->quarantined || status->declined_by != NULL))
        evaluation->same_inputs = digest_equal(status->inputs_hash, layout_inputs_hash(context->layout, task_interval));
}

/* Whether the datasource's runner has declined these very inputs under this config. */
static bool was_declined(const struct evaluation *evaluation)
{
    return evaluation->same_inputs &&
           text_equal(evaluation->judgement.status->declined_by, evaluation->context->runner->name);
}

/* The runner that takes over after a decline, or in place of a sure one. Where none can, the task runs and says why. */
static const struct runner_traits *choose_runner(struct evaluation *evaluation)
{
    const struct datasource_context *context = evaluation->context;
    const struct task_interval *task_interval = evaluation->task_interval;
    const struct runner_traits *fallback = runner_fallback(context->input, context->runner);
    if (fallback == NULL)
        return context->runner;
    if (context->runner->why_declines != NULL)
        evaluation->judgement.foreseen_decline =
            context->runner->why_declines(context->input, task_interval_age_rule(context, task_interval),
                                          task_interval->stale_segments, task_interval->stale_bytes);
    return evaluation->judgement.foreseen_decline != NULL || was_declined(evaluation) ? fallback : context->runner;
}

static bool is_major_owed(struct evaluation *evaluation)
{
    const struct datasource_context *context = evaluation->context;
    if (!evaluation->judgement.minor_touched || !context->policy->has_major_after)
        return false;
    int64_t newest_ms = 0;
    for (struct member member = layout_members(context->layout, evaluation->task_interval); member_next(&member);)
        newest_ms = MAX_OF(newest_ms, member.segment->created_ms);
    evaluation->judgement.major_at_ms = period_add(&context->policy->major_after, 1, newest_ms, NULL);
    return valid_until_reached(evaluation->valid_until, evaluation->judgement.major_at_ms);
}

static void find_work(struct evaluation *evaluation)
{
    const struct datasource_context *context = evaluation->context;
    const struct task_interval *task_interval = evaluation->task_interval;
    if (context->policy == NULL || !task_interval->closed || task_interval->empty ||
        task_interval->unsafe_reason != UNSAFE_NONE)
        return;
    bool needs_major = is_major_owed(evaluation) || evaluation->mode == REQUEST_MAJOR;
    if (task_interval->stale_segments == 0 && !needs_major)
        return;

    const struct runner_traits *runner = choose_runner(evaluation);
    bool prefers_minor =
        evaluation->mode == REQUEST_MINOR || (!needs_major && work_is_small_share(context, task_interval));
    bool minor = prefers_minor && work_why_not_minor(context, task_interval, runner) == NULL;
    evaluation->judgement.has_work = true;
    evaluation->judgement.work =
        work_plan(context, task_interval, runner, minor ? TASK_MINOR : TASK_MAJOR, evaluation->judgement.minor_touched);
}

static bool is_running(struct evaluation *evaluation)
{
    const struct claim *claim = claims_next(evaluation->context->tasks, evaluation->task_interval->interval, NULL);
    if (claim == NULL)
        return false;
    evaluation->judgement.claim = claim;
    if (claim->task == NULL)
        return decide(evaluation, REASON_FOREIGN_TASK);
    return decide(evaluation, claim->task->state == TASK_FINISHED ? REASON_RESULT_PENDING : REASON_TASK_RUNNING);
}

static bool is_out_of_reach(struct evaluation *evaluation)
{
    static const enum reason unsafe_reasons[] = {
        [UNSAFE_ETERNITY] = REASON_ETERNITY,
        [UNSAFE_INCOMPLETE] = REASON_INCOMPLETE_VERSION,
        [UNSAFE_OVERLAP] = REASON_OVERLAPPING_CHUNKS,
        [UNSAFE_ENDLESS_TOMBSTONE] = REASON_ETERNITY_TOMBSTONE,
    };
    enum unsafe_reason unsafe_reason = evaluation->task_interval->unsafe_reason;
    if (unsafe_reason == UNSAFE_BAD_ROW)
        return decide(evaluation, REASON_BAD_ROW);
    if (evaluation->context->config_problem != NULL)
        return decide(evaluation, REASON_BAD_CONFIG);
    if (evaluation->context->policy == NULL)
        return decide(evaluation, REASON_NO_CONFIG);
    return unsafe_reason != UNSAFE_NONE && decide(evaluation, unsafe_reasons[unsafe_reason]);
}

static bool is_compacted(struct evaluation *evaluation)
{
    return !evaluation->judgement.has_work &&
           decide(evaluation, evaluation->task_interval->empty ? REASON_NO_DATA : REASON_STATE_MATCHES);
}

static bool is_excluded(struct evaluation *evaluation)
{
    const struct datasource_context *context = evaluation->context;
    const struct policy *policy = context->policy;
    const struct task_interval *task_interval = evaluation->task_interval;
    if (task_interval->total_bytes > policy->max_input_bytes)
        return decide(evaluation, REASON_INPUT_TOO_LARGE);
    if (policy_skips(policy, task_interval->interval))
        return decide(evaluation, REASON_SKIP_INTERVAL);
    if (work_bucket_count(context, task_interval) > WORK_MAX_BUCKETS)
        return decide(evaluation, REASON_TOO_MANY_BUCKETS);
    evaluation->judgement.drop_rule =
        retention_drops(&context->retention, task_interval->interval, evaluation->valid_until);
    return evaluation->judgement.drop_rule != NULL && decide(evaluation, REASON_RETENTION);
}

static bool is_held_by_check(struct evaluation *evaluation)
{
    struct judgement *judgement = &evaluation->judgement;
    struct intended_task task = {evaluation->context, evaluation->task_interval, &judgement->work};
    judgement->hold_check = hold_check_first(&task, &judgement->hold);
    if (judgement->hold_check == NULL)
        return false;
    judgement->reason = REASON_HELD_BY_CHECK;
    judgement->verdict = judgement->hold_check->verdict;
    return true;
}

static bool is_held_by_task(struct evaluation *evaluation)
{
    const struct interval_status *status = evaluation->judgement.held_by;
    if (status == NULL)
        return false;
    evaluation->judgement.hold = status->hold;
    return decide(evaluation, REASON_HELD_BY_TASK);
}

/* New inputs earn one more attempt. The interval status keeps its count, so that the next failure is again the last. */
static bool is_quarantined(struct evaluation *evaluation)
{
    const struct interval_status *status = evaluation->judgement.status;
    if (was_declined(evaluation) && evaluation->judgement.work.runner == evaluation->context->runner)
        return decide(evaluation, REASON_DECLINED);
    if (!evaluation->same_inputs || !status->quarantined)
        return false;
    return decide(evaluation, status->outcome == OUTCOME_NO_PROGRESS ? REASON_NO_PROGRESS : REASON_TOO_MANY_FAILURES);
}

/* When the clock alone takes the task interval out of the offset: never, if it is too close to the newest data. */
static int64_t offset_ends_ms(const struct evaluation *evaluation)
{
    const struct period *offset = &evaluation->context->policy->skip_offset;
    int64_t end_ms = evaluation->task_interval->interval.end_ms;
    if (period_is_zero(offset))
        return INSTANT_MIN;
    if (end_ms > period_add(offset, -1, evaluation->context->layout->latest_ms, NULL))
        return INSTANT_MAX;
    return period_add(offset, 1, end_ms, NULL);
}

static bool is_too_recent(struct evaluation *evaluation)
{
    const struct period *min_age = &evaluation->context->policy->min_age;
    int64_t offset_ms = offset_ends_ms(evaluation);
    int64_t age_ms = period_is_zero(min_age) ? INSTANT_MIN
                                             : period_add(min_age, 1, evaluation->task_interval->interval.end_ms, NULL);
    int64_t until_ms = MAX_OF(offset_ms, age_ms);
    return !valid_until_reached(evaluation->valid_until, until_ms) &&
           decide_until(evaluation, age_ms > offset_ms ? REASON_MIN_AGE : REASON_SKIP_OFFSET, until_ms);
}

static int64_t pause_end_ms(const struct pause *pause)
{
    return pause->until_ms != 0 ? pause->until_ms : INSTANT_MAX;
}

/* Of two pauses, the one that ends last is named. */
static bool is_paused(struct evaluation *evaluation)
{
    struct judgement *judgement = &evaluation->judgement;
    const struct pause *const pauses[] = {evaluation->context->all_pause, evaluation->context->pause};
    for (size_t i = 0; i < COUNT_OF(pauses); i++) {
        if (pauses[i] == NULL || pauses[i]->request_id < judgement->request_id)
            continue;
        if (judgement->pause == NULL || pause_end_ms(pauses[i]) > pause_end_ms(judgement->pause))
            judgement->pause = pauses[i];
    }
    return judgement->pause != NULL && decide_until(evaluation, REASON_OPERATOR_PAUSE, judgement->pause->until_ms);
}

static bool has_rival(struct evaluation *evaluation)
{
    return evaluation->context->rival != NULL && decide(evaluation, REASON_DRUID_COMPACTION);
}

static bool is_runner_held(struct evaluation *evaluation)
{
    const struct interval_status *status = evaluation->context->runner_held_by;
    if (status == NULL || evaluation->judgement.work.runner != evaluation->context->runner ||
        valid_until_reached(evaluation->valid_until, status->not_before_ms))
        return false;
    evaluation->judgement.hold = status->hold;
    return decide_until(evaluation, REASON_RUNNER_HELD, status->not_before_ms);
}

static bool is_backing_off(struct evaluation *evaluation)
{
    const struct interval_status *status = evaluation->judgement.status;
    if (status == NULL || valid_until_reached(evaluation->valid_until, status->not_before_ms))
        return false;
    bool failed = status->outcome == OUTCOME_FAILED || status->outcome == OUTCOME_NO_PROGRESS;
    return decide_until(evaluation, failed ? REASON_TASK_FAILED : REASON_TASK_STOPPED, status->not_before_ms);
}

/* Whether a task may start although the lock overlaps its interval. */
static bool lock_lets_task_start(const struct evaluation *evaluation, const struct lock *lock)
{
    /* Its holder could publish a segment across the task's edge before the task has taken its own lock. */
    if (!interval_contains(evaluation->task_interval->interval, lock->interval))
        return false;
    const struct age_rule *age_rule = task_interval_age_rule(evaluation->context, evaluation->task_interval);
    const struct work *work = &evaluation->judgement.work;
    if (lock->type == LOCK_APPEND && task_uses_concurrent_locks(&age_rule->task, work->mode)) {
        /* The lock stays, and Druid carries an append over only into a chunk that holds its whole interval. */
        const struct granularity *target = age_rule->wanted->segment_granularity;
        return target == NULL || interval_contains(granularity_bucket(target, lock->interval.start_ms), lock->interval);
    }
    return lock->has_priority && lock->priority < MIN_OF(age_rule->task.priority, work->runner->max_priority);
}

static bool is_locked(struct evaluation *evaluation)
{
    const struct claim *claim = NULL;
    do
        claim = claims_next(evaluation->context->locks, evaluation->task_interval->interval, claim);
    while (claim != NULL && lock_lets_task_start(evaluation, claim->lock));
    evaluation->judgement.claim = claim;
    return claim != NULL && decide(evaluation, REASON_INGESTION_LOCK);
}

static bool is_outside_window(struct evaluation *evaluation)
{
    struct window_state window = evaluation->context->window;
    valid_until_note(evaluation->valid_until, window.until_ms);
    return !window.open && decide_until(evaluation, REASON_WINDOW_CLOSED, window.until_ms);
}

static bool is_due(struct evaluation *evaluation)
{
    if (evaluation->task_interval->stale_segments == 0)
        return decide(evaluation, evaluation->by_operator ? REASON_OPERATOR_RUN : REASON_MAJOR_OWED);
    for (struct member member = layout_members(evaluation->context->layout, evaluation->task_interval);
         member_next(&member);) {
        if (member.segment->state_index > 0)
            return decide(evaluation, REASON_STATE_DIFFERS);
    }
    return decide(evaluation, REASON_NEVER_COMPACTED);
}

static struct judgement evaluate(struct evaluation *evaluation)
{
    /* The first that applies wins, and the last always does. */
    static const struct {
        bool (*applies)(struct evaluation *evaluation);
        bool yields_to_operator;
    } checks[] = {
        {is_running, false},       {is_out_of_reach, false},  {is_compacted, false},  {is_excluded, false},
        {is_held_by_check, false}, {is_held_by_task, false},  {is_quarantined, true}, {is_too_recent, true},
        {is_paused, false},        {has_rival, true},         {is_runner_held, true}, {is_backing_off, true},
        {is_locked, false},        {is_outside_window, true}, {is_due, false},
    };
    read_interval_statuses(evaluation);
    find_work(evaluation);
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!(evaluation->by_operator && checks[i].yields_to_operator) && checks[i].applies(evaluation))
            break;
    }
    return evaluation->judgement;
}

static struct judgement evaluate_request(struct evaluation evaluation, int64_t request_id, enum request_mode mode)
{
    evaluation.by_operator = true;
    evaluation.mode = mode;
    evaluation.judgement.request_id = request_id;
    return evaluate(&evaluation);
}

static bool gets_task_from_run(const struct judgement *judgement, enum request_mode mode)
{
    if (!judgement->has_work || (mode == REQUEST_MINOR && judgement->work.mode != TASK_MINOR))
        return false;
    return judgement->verdict == VERDICT_DUE || judgement->verdict == VERDICT_PAUSED ||
           judgement->verdict == VERDICT_RUNNING;
}

struct judgement judge_task_interval(const struct datasource_context *context,
                                     const struct task_interval *task_interval, struct valid_until *valid_until)
{
    struct evaluation evaluation = {.context = context, .task_interval = task_interval, .valid_until = valid_until};
    const struct history *history = context->input->history;
    /* Newest first, since a pause may hold the older ones. */
    for (size_t i = context->has_runs && !context->policy->shadow ? history->requests.count : 0; i-- > 0;) {
        const struct request *run = &history->requests.items[i];
        if (!request_is_run_of(run, context->datasource) ||
            !interval_overlaps(run->interval, task_interval->interval) ||
            interval_set_find(run->served, task_interval->interval) != NULL)
            continue;
        struct judgement judgement = evaluate_request(evaluation, run->id, run->mode);
        if (gets_task_from_run(&judgement, run->mode))
            return judgement;
    }
    return evaluate(&evaluation);
}

struct judgement judge_request(const struct datasource_context *context, const struct task_interval *task_interval,
                               int64_t request_id, enum request_mode mode)
{
    struct valid_until valid_until = valid_until_at(context->input->now_ms);
    struct evaluation evaluation = {.context = context, .task_interval = task_interval, .valid_until = &valid_until};
    return evaluate_request(evaluation, request_id, mode);
}

const char *judgement_code(const struct judgement *judgement)
{
    return judgement->hold != HOLD_NONE ? hold_codes[judgement->hold] : reason_table[judgement->reason].code;
}

const char *judgement_setting(const struct judgement *judgement)
{
    return judgement->hold != HOLD_NONE ? hold_traits[judgement->hold].setting
                                        : reason_table[judgement->reason].setting;
}
