#include "coordinator/daemon/tracker.h"

enum {
    BUSY_STEP_MS = 250,
    IDLE_STEP_MS = 1000,
    BUSY_SURVEY_MS = 1000,
    SHORTEST_LEASE_MS = 1500,
    SHORTEST_STANDBY_SURVEY_MS = 1000,
};

void tracker_init(struct tracker *tracker)
{
    *tracker = (struct tracker){
        .news.ledger = {.name = "the ledger", .link.state = LINK_CONNECTING},
        .news.overlord = {.name = "the Overlord"},
    };
    for (size_t i = 0; i < TRACKER_MAX_FDS; i++)
        tracker->news.fds[i] = -1;
}

static void publish_history(struct tracker *tracker, const struct history *history)
{
    history_release(tracker->news.history);
    tracker->news.history = history;
}

static void publish_cluster(struct tracker *tracker, const struct cluster *cluster)
{
    cluster_release(tracker->news.cluster);
    tracker->news.cluster = cluster;
}

static void forget_settled(struct task_list *settled)
{
    while (settled->count > 0)
        task_record_release(settled->items[--settled->count]);
}

static void close_ledger(struct tracker *tracker)
{
    leader_close(&tracker->leader);
    ledger_close(tracker->ledger);
    tracker->ledger = NULL;
}

void tracker_close(struct tracker *tracker)
{
    close_ledger(tracker);
    overlord_close(tracker->overlord);
    publish_history(tracker, NULL);
    publish_cluster(tracker, NULL);
    config_release(tracker->news.config);
    forget_settled(&tracker->news.settled);
    free(tracker->news.settled.items);
}

/* Runners hold on to the Overlord, so new settings for either mean new runners. They recover as after a restart. */
static void follow_settings(struct tracker *tracker, const struct config *config)
{
    bool has_changed = !digest_equal(tracker->runners_hash, config->runners_hash);
    bool is_missing = tracker->overlord == NULL && config->overlord.url_count > 0;
    if (!has_changed && !(is_missing && retry_is_due(&tracker->news.overlord)))
        return;
    tracker->runners_hash = config->runners_hash;
    struct error err;
    struct overlord *overlord = config->overlord.url_count > 0 ? overlord_open(&config->overlord, &err) : NULL;
    if (has_changed || overlord != NULL) {
        leader_close(&tracker->leader);
        overlord_close(tracker->overlord);
        tracker->overlord = overlord;
        publish_cluster(tracker, NULL);
        tracker->news.overlord = (struct retry){.name = tracker->news.overlord.name,
                                                .link.state = overlord != NULL ? LINK_CONNECTING : LINK_UNUSED};
    }
    if (overlord == NULL && config->overlord.url_count > 0)
        retry_failed(&tracker->news.overlord, &err, config->poll_period_ms);
}

static bool survey_is_due(const struct tracker *tracker, const struct config *config)
{
    const struct retry *retry = &tracker->news.overlord;
    if (retry->link.state != LINK_UP)
        return retry_is_due(retry);
    bool is_busy = tracker->orders.work_waits || tracker->leader.open_tasks.open.count > 0;
    int64_t period_ms = is_busy ? MIN_OF(config->poll_period_ms, BUSY_SURVEY_MS) : config->poll_period_ms;
    return config != tracker->news.config || clock_monotonic_ms() - tracker->surveyed_at >= period_ms;
}

static void survey(struct tracker *tracker, const struct config *config)
{
    const char **names = mem_alloc(config->policy_count, sizeof *names);
    for (size_t i = 0; i < config->policy_count; i++)
        names[i] = config->policies[i].datasource;
    /* A standby can't try for the lead while it waits here. */
    if (!leader_is_open(&tracker->leader))
        overlord_set_cutoff(tracker->overlord,
                            clock_monotonic_ms() + MAX_OF(config->poll_period_ms / 2, SHORTEST_STANDBY_SURVEY_MS));
    struct error err;
    const struct cluster *cluster = overlord_survey(tracker->overlord, names, config->policy_count, &err);
    overlord_set_cutoff(tracker->overlord, INT64_MAX);
    free(names);
    if (cluster == NULL) {
        retry_failed(&tracker->news.overlord, &err, config->poll_period_ms);
        return;
    }
    retry_succeeded(&tracker->news.overlord);
    publish_cluster(tracker, cluster);
    tracker->surveyed_at = clock_monotonic_ms();
}

/* A standby reads the ledger only to answer questions. */
static bool stand_by(struct tracker *tracker, const struct config *config, struct error *err)
{
    if (tracker->news.history != NULL && clock_monotonic_ms() - tracker->ledger_read_at < config->poll_period_ms)
        return true;
    if (tracker->news.history == NULL)
        log_info("standing_by", "another tampd leads");
    const struct history *history = ledger_read(ledger_db(tracker->ledger), ledger_schema(tracker->ledger), err);
    if (history == NULL)
        return false;
    publish_history(tracker, history);
    tracker->ledger_read_at = clock_monotonic_ms();
    return true;
}

static size_t count_unfinished(const struct open_tasks *open_tasks)
{
    size_t count = 0;
    for (size_t i = 0; i < open_tasks->open.count; i++)
        count += !task_has_ended(open_tasks->open.items[i].record);
    return count;
}

static bool lead(struct tracker *tracker, const struct config *config, struct error *err)
{
    struct leader *leader = &tracker->leader;
    const struct plan *plan = tracker->orders.plan;
    if (!leader_serve_requests(leader, err))
        return false;
    size_t unfinished = count_unfinished(&leader->open_tasks);
    open_tasks_sync(&leader->open_tasks);
    if (tracker->news.overlord.link.state != LINK_DOWN && !leader_follow(leader, err))
        return false;
    if (count_unfinished(&leader->open_tasks) < unfinished)
        tracker->surveyed_at = INT64_MIN / 2; /* its slots and locks are free now */
    return (plan == NULL || leader_settle(leader, plan, &tracker->news.settled, err)) &&
           leader_keep_house(leader, config, err);
}

static bool use_ledger(struct tracker *tracker, const struct config *config, struct error *err)
{
    tracker->leader.runners.context.max_slots = config->max_slots;
    if (leader_is_open(&tracker->leader))
        return ledger_confirm_lead(tracker->ledger, err) &&
               leader_obey(&tracker->leader, &tracker->orders.decision, err) && lead(tracker, config, err);
    /* A standby looks four times a period, so it takes over from a frozen leader within two. */
    int64_t lease_ms = MAX_OF(config->poll_period_ms + config->poll_period_ms / 4, SHORTEST_LEASE_MS);
    if (tracker->ledger == NULL && (tracker->ledger = ledger_open(&config->database, lease_ms, err)) == NULL)
        return false;
    bool leading;
    if (!ledger_try_lead(tracker->ledger, &leading, err))
        return false;
    if (!leading)
        return stand_by(tracker, config, err);
    if (!leader_open(&tracker->leader, config, tracker->ledger, tracker->overlord, err))
        return false;
    if (!tracker->news.leader)
        log_info("leading", "this tampd leads, on %s", db_describe(ledger_db(tracker->ledger)));
    return lead(tracker, config, err);
}

static void report_tasks(struct tracker_output *news, struct open_tasks *open_tasks)
{
    news->open_count = open_tasks->open.count;
    news->catalog_wanted_ms = 0;
    for (size_t i = 0; i < open_tasks->open.count; i++) {
        const struct open_task *task = &open_tasks->open.items[i];
        if (task->audited_ms != 0)
            news->catalog_wanted_ms =
                MAX_OF(news->catalog_wanted_ms, MAX_OF(task->audited_ms, task->record->finished_ms));
        if (retry_is_hopeless(&task->audit))
            news->stuck = &task->audit;
    }
}

static void report_runners(struct tracker_output *news, struct runner_set *runners)
{
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        const struct runner_entry *member = &runners->members[i];
        bool will_poll =
            i < runners->member_count && retry_is_due(&member->retry) && news->overlord.link.state != LINK_DOWN;
        news->fds[1 + i] =
            will_poll && member->runner->type->wake_fd != NULL ? member->runner->type->wake_fd(member->runner) : -1;
        if (retry_is_hopeless(&member->retry))
            news->stuck = &member->retry;
    }
    news->retry_after_ms = runners->member_count > 0 ? runners->retry_after_ms : -1;
    runners->retry_after_ms = -1;
}

static void report(struct tracker *tracker, const struct config *config)
{
    struct tracker_output *news = &tracker->news;
    struct leader *leader = &tracker->leader;
    config_release(news->config);
    news->config = config_retain(config);
    news->leader = leader_is_open(leader);
    news->stuck = NULL;
    news->fds[0] = news->leader ? db_socket(ledger_db(tracker->ledger)) : -1;
    if (leader->open_tasks.unpublished)
        publish_history(tracker, history_copy(leader->open_tasks.history));
    leader->open_tasks.unpublished = false;
    report_tasks(news, &leader->open_tasks);
    report_runners(news, &leader->runners);
    int64_t wait_ms = news->open_count > 0 || !news->leader ? BUSY_STEP_MS : IDLE_STEP_MS;
    /* An announcement that came with a statement's reply leaves nothing on the socket to wake us. */
    if (news->leader && leader_has_requests(leader))
        wait_ms = 0;
    news->next_step_at = clock_monotonic_ms() + MIN_OF(wait_ms, MAX_OF(config->poll_period_ms / 4, 10));
}

void tracker_step(void *argument)
{
    struct tracker *tracker = argument;
    const struct config *config = tracker->orders.config;
    struct tracker_output *news = &tracker->news;
    forget_settled(&news->settled);
    follow_settings(tracker, config);
    struct error err;
    if (!retry_is_due(&news->ledger)) {
        /* Still backing off. */
    } else if (use_ledger(tracker, config, &err)) {
        retry_succeeded(&news->ledger);
    } else {
        if (news->leader || leader_is_open(&tracker->leader))
            log_warning("lead_lost", "this tampd starts and commits nothing until it has won the lock again");
        close_ledger(tracker);
        forget_settled(&news->settled);
        retry_failed(&news->ledger, &err, config->poll_period_ms);
    }
    if (tracker->overlord != NULL && survey_is_due(tracker, config))
        survey(tracker, config);
    report(tracker, config);
}
