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

const struct reason_entry reason_table[REASON_COUNT] = {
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
    [REASON_TOO_MANY_FAILURES] = {VERDICT_QUARANTINED, "too_many_failures", "tamp.maxAttempts"},
    [REASON_NO_PROGRESS] = {VERDICT_QUARANTINED, "no_progress", NULL},
    [REASON_DECLINED] = {VERDICT_QUARANTINED, "declined", "tamp.runner"},
    [REASON_SKIP_OFFSET] = {VERDICT_TOO_RECENT, "skip_offset", "skipOffsetFromLatest"},
    [REASON_MIN_AGE] = {VERDICT_TOO_RECENT, "min_age", "tamp.minAge"},
    [REASON_OPERATOR_PAUSE] = {VERDICT_PAUSED, "operator_pause", NULL},
    [REASON_DRUID_COMPACTION] = {VERDICT_PAUSED, "druid_compaction", NULL},
    [REASON_TASK_FAILED] = {VERDICT_BACKING_OFF, "task_failed", "tamp.retryDelay"},
    [REASON_TASK_STOPPED] = {VERDICT_BACKING_OFF, "task_stopped", "tamp.retryDelay"},
    [REASON_INGESTION_LOCK] = {VERDICT_LOCKED, "ingestion_lock", "taskContext.useConcurrentLocks"},
    [REASON_WINDOW_CLOSED] = {VERDICT_OUTSIDE_WINDOW, "window_closed", "tamp.windows"},
    [REASON_NEVER_COMPACTED] = {VERDICT_DUE, "never_compacted", NULL},
    [REASON_STATE_DIFFERS] = {VERDICT_DUE, "state_differs", NULL},
    [REASON_MAJOR_OWED] = {VERDICT_DUE, "major_owed", "tamp.majorAfter"},
    [REASON_OPERATOR_RUN] = {VERDICT_DUE, "operator_run", NULL},
};

/* One unit on its way to a judgement. Each check below fills that in, and is true if its verdict applies. */
struct hearing {
    const struct situation *situation;
    const struct unit *unit;
    struct horizon *horizon;
    bool by_operator;
    enum request_mode mode; /* that the operator asked for */
    bool same_inputs;       /* as the mark's task had */
    struct judgement judgement;
};

static bool decide(struct hearing *hearing, enum reason reason)
{
    hearing->judgement.reason = reason;
    hearing->judgement.verdict = reason_table[reason].verdict;
    return true;
}

static bool decide_until(struct hearing *hearing, enum reason reason, int64_t not_before_ms)
{
    hearing->judgement.not_before_ms = not_before_ms < INSTANT_MAX ? not_before_ms : 0;
    return decide(hearing, reason);
}

/* A unit has several marks when new data or a new granularity has joined earlier intervals. */
static void read_marks(struct hearing *hearing)
{
    const struct situation *situation = hearing->situation;
    const struct unit *unit = hearing->unit;
    struct judgement *judgement = &hearing->judgement;
    size_t count = 0;
    const struct mark *marks = NULL;
    if (situation->mark_count > 0)
        marks = history_find_marks(situation->input->history, situation->datasource, unit->interval, &count);
    judgement->minor_touched = unit->minor_touched;
    for (size_t i = 0; i < count; i++) {
        const struct mark *mark = &marks[i];
        judgement->minor_touched = judgement->minor_touched || mark->minor_touched;
        if (mark->finding != NULL)
            judgement->finding = mark->finding;
        if (situation->policy != NULL && digest_equal(mark->config_hash, situation_config_hash(situation, unit)) &&
            (judgement->mark == NULL || mark->not_before_ms > judgement->mark->not_before_ms))
            judgement->mark = mark;
    }
    const struct mark *mark = judgement->mark;
    if (mark != NULL && (mark->quarantined || mark->declined_by != NULL))
        hearing->same_inputs = digest_equal(mark->inputs_hash, layout_inputs_hash(situation->layout, unit));
}

/* Whether the datasource's runner has declined these very inputs under this config. */
static bool was_declined(const struct hearing *hearing)
{
    return hearing->same_inputs && text_equal(hearing->judgement.mark->declined_by, hearing->situation->runner->name);
}

/* After a decline, the runner that takes over, if any can. */
static const struct runner_traits *choose_runner(const struct hearing *hearing)
{
    const struct situation *situation = hearing->situation;
    const struct runner_traits *fallback = runner_fallback(situation->input, situation->runner);
    return fallback != NULL && was_declined(hearing) ? fallback : situation->runner;
}

static bool is_major_owed(struct hearing *hearing)
{
    const struct situation *situation = hearing->situation;
    if (!hearing->judgement.minor_touched || !situation->policy->has_major_after)
        return false;
    int64_t newest_ms = 0;
    for (struct member member = layout_members(situation->layout, hearing->unit); member_next(&member);)
        newest_ms = MAX_OF(newest_ms, member.segment->created_ms);
    hearing->judgement.major_at_ms = period_add(&situation->policy->major_after, 1, newest_ms, NULL);
    return horizon_reached(hearing->horizon, hearing->judgement.major_at_ms);
}

static void find_work(struct hearing *hearing)
{
    const struct situation *situation = hearing->situation;
    const struct unit *unit = hearing->unit;
    if (situation->policy == NULL || !unit->closed || unit->empty || unit->flaw != FLAW_NONE)
        return;
    bool needs_major = is_major_owed(hearing) || hearing->mode == REQUEST_MAJOR;
    if (unit->stale_segments == 0 && !needs_major)
        return;

    const struct runner_traits *runner = choose_runner(hearing);
    bool prefers_minor = hearing->mode == REQUEST_MINOR || (!needs_major && work_is_small_share(situation, unit));
    bool minor = prefers_minor && work_why_not_minor(situation, unit, runner) == NULL;
    hearing->judgement.has_work = true;
    hearing->judgement.work =
        work_plan(situation, unit, runner, minor ? TASK_MINOR : TASK_MAJOR, hearing->judgement.minor_touched);
}

static bool is_running(struct hearing *hearing)
{
    const struct claim *claim = claims_next(hearing->situation->tasks, hearing->unit->interval, NULL);
    if (claim == NULL)
        return false;
    hearing->judgement.claim = claim;
    if (claim->task == NULL)
        return decide(hearing, REASON_FOREIGN_TASK);
    return decide(hearing, claim->task->state == TASK_FINISHED ? REASON_RESULT_PENDING : REASON_TASK_RUNNING);
}

static bool is_out_of_reach(struct hearing *hearing)
{
    static const enum reason unsafe_reasons[] = {
        [FLAW_ETERNITY] = REASON_ETERNITY,
        [FLAW_INCOMPLETE] = REASON_INCOMPLETE_VERSION,
        [FLAW_OVERLAP] = REASON_OVERLAPPING_CHUNKS,
        [FLAW_ENDLESS_TOMBSTONE] = REASON_ETERNITY_TOMBSTONE,
    };
    enum flaw flaw = hearing->unit->flaw;
    if (flaw == FLAW_BAD_ROW)
        return decide(hearing, REASON_BAD_ROW);
    if (hearing->situation->config_problem != NULL)
        return decide(hearing, REASON_BAD_CONFIG);
    if (hearing->situation->policy == NULL)
        return decide(hearing, REASON_NO_CONFIG);
    return flaw != FLAW_NONE && decide(hearing, unsafe_reasons[flaw]);
}

static bool is_compacted(struct hearing *hearing)
{
    return !hearing->judgement.has_work &&
           decide(hearing, hearing->unit->empty ? REASON_NO_DATA : REASON_STATE_MATCHES);
}

static bool is_excluded(struct hearing *hearing)
{
    const struct situation *situation = hearing->situation;
    const struct policy *policy = situation->policy;
    const struct unit *unit = hearing->unit;
    if (unit->total_bytes > policy->max_input_bytes)
        return decide(hearing, REASON_INPUT_TOO_LARGE);
    if (policy_skips(policy, unit->interval))
        return decide(hearing, REASON_SKIP_INTERVAL);
    if (work_bucket_count(situation, unit) > WORK_MAX_BUCKETS)
        return decide(hearing, REASON_TOO_MANY_BUCKETS);
    hearing->judgement.drop_rule = retention_drops(&situation->retention, unit->interval, hearing->horizon);
    return hearing->judgement.drop_rule != NULL && decide(hearing, REASON_RETENTION);
}

/* New inputs earn one more attempt. The mark keeps its count, so that the next failure is again the last. */
static bool is_quarantined(struct hearing *hearing)
{
    const struct mark *mark = hearing->judgement.mark;
    if (was_declined(hearing) && hearing->judgement.work.runner == hearing->situation->runner)
        return decide(hearing, REASON_DECLINED);
    if (!hearing->same_inputs || !mark->quarantined)
        return false;
    return decide(hearing, mark->outcome == OUTCOME_NO_PROGRESS ? REASON_NO_PROGRESS : REASON_TOO_MANY_FAILURES);
}

/* When the clock alone takes the unit out of the offset: never, if it is too close to the newest data. */
static int64_t offset_ends_ms(const struct hearing *hearing)
{
    const struct period *offset = &hearing->situation->policy->skip_offset;
    int64_t end_ms = hearing->unit->interval.end_ms;
    if (period_is_zero(offset))
        return INSTANT_MIN;
    if (end_ms > period_add(offset, -1, hearing->situation->layout->latest_ms, NULL))
        return INSTANT_MAX;
    return period_add(offset, 1, end_ms, NULL);
}

static bool is_too_recent(struct hearing *hearing)
{
    const struct period *min_age = &hearing->situation->policy->min_age;
    int64_t offset_ms = offset_ends_ms(hearing);
    int64_t age_ms =
        period_is_zero(min_age) ? INSTANT_MIN : period_add(min_age, 1, hearing->unit->interval.end_ms, NULL);
    int64_t until_ms = MAX_OF(offset_ms, age_ms);
    return !horizon_reached(hearing->horizon, until_ms) &&
           decide_until(hearing, age_ms > offset_ms ? REASON_MIN_AGE : REASON_SKIP_OFFSET, until_ms);
}

static bool is_paused(struct hearing *hearing)
{
    if (hearing->situation->paused || hearing->situation->all_paused)
        return decide(hearing, REASON_OPERATOR_PAUSE);
    return hearing->situation->rival != NULL && decide(hearing, REASON_DRUID_COMPACTION);
}

static bool is_backing_off(struct hearing *hearing)
{
    const struct mark *mark = hearing->judgement.mark;
    if (mark == NULL || horizon_reached(hearing->horizon, mark->not_before_ms))
        return false;
    bool failed = mark->outcome == OUTCOME_FAILED || mark->outcome == OUTCOME_NO_PROGRESS;
    return decide_until(hearing, failed ? REASON_TASK_FAILED : REASON_TASK_STOPPED, mark->not_before_ms);
}

/* Whether a task may start although the lock overlaps its interval. */
static bool lock_lets_task_start(const struct hearing *hearing, const struct lock *lock)
{
    /* Its holder could publish a segment across the task's edge before the task has taken its own lock. */
    if (!interval_contains(hearing->unit->interval, lock->interval))
        return false;
    const struct tier *tier = unit_tier(hearing->situation, hearing->unit);
    const struct work *work = &hearing->judgement.work;
    if (lock->type == LOCK_APPEND && task_uses_concurrent_locks(&tier->task, work->mode)) {
        /* The lock stays, and Druid carries an append over only into a chunk that holds its whole interval. */
        const struct granularity *target = tier->wanted->segment_granularity;
        return target == NULL || interval_contains(granularity_bucket(target, lock->interval.start_ms), lock->interval);
    }
    return lock->has_priority && lock->priority < MIN_OF(tier->task.priority, work->runner->max_priority);
}

static bool is_locked(struct hearing *hearing)
{
    const struct claim *claim = NULL;
    do
        claim = claims_next(hearing->situation->locks, hearing->unit->interval, claim);
    while (claim != NULL && lock_lets_task_start(hearing, claim->lock));
    hearing->judgement.claim = claim;
    return claim != NULL && decide(hearing, REASON_INGESTION_LOCK);
}

static bool is_outside_window(struct hearing *hearing)
{
    struct window_state window = hearing->situation->window;
    horizon_note(hearing->horizon, window.until_ms);
    return !window.open && decide_until(hearing, REASON_WINDOW_CLOSED, window.until_ms);
}

static bool is_due(struct hearing *hearing)
{
    if (hearing->unit->stale_segments == 0)
        return decide(hearing, hearing->by_operator ? REASON_OPERATOR_RUN : REASON_MAJOR_OWED);
    for (struct member member = layout_members(hearing->situation->layout, hearing->unit); member_next(&member);) {
        if (member.segment->state_index > 0)
            return decide(hearing, REASON_STATE_DIFFERS);
    }
    return decide(hearing, REASON_NEVER_COMPACTED);
}

static struct judgement hear(struct hearing *hearing)
{
    /* In the order of the verdicts. The first that applies wins, and the last always does. */
    static const struct {
        bool (*applies)(struct hearing *hearing);
        bool yields_to_operator;
    } checks[] = {
        {is_running, false},    {is_out_of_reach, false},  {is_compacted, false}, {is_excluded, false},
        {is_quarantined, true}, {is_too_recent, true},     {is_paused, true},     {is_backing_off, true},
        {is_locked, false},     {is_outside_window, true}, {is_due, false},
    };
    read_marks(hearing);
    find_work(hearing);
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!(hearing->by_operator && checks[i].yields_to_operator) && checks[i].applies(hearing))
            break;
    }
    return hearing->judgement;
}

struct judgement judge_unit(const struct situation *situation, const struct unit *unit, struct horizon *horizon)
{
    return hear(&(struct hearing){.situation = situation, .unit = unit, .horizon = horizon});
}

struct judgement judge_request(const struct situation *situation, const struct unit *unit, enum request_mode mode)
{
    struct horizon horizon = horizon_at(situation->input->now_ms);
    return hear(&(struct hearing){
        .situation = situation, .unit = unit, .horizon = &horizon, .by_operator = true, .mode = mode});
}
