#include "coordinator/daemon/tracker.h"

enum {
    BUSY_STEP_MS = 250,
    IDLE_STEP_MS = 1000,
    BUSY_SURVEY_MS = 1000,
    SHORTEST_LEASE_MS = 1500,
    SHORTEST_STANDBY_SURVEY_MS = 1000,
};

static struct leader_status standby_status(void)
{
    struct leader_status status = {.retry_after_ms = -1};
    for (size_t i = 0; i < COUNT_OF(status.fds); i++)
        status.fds[i] = -1;
    return status;
}

void tracker_init(struct tracker *tracker, struct storage_queue *chores, bool runs_once)
{
    *tracker = (struct tracker){
        .output.status = standby_status(),
        .output.ledger = {.name = "the ledger", .link.state = LINK_CONNECTING},
        .output.overlord = {.name = "the Overlord"},
        .runs_once = runs_once,
        .chores = chores,
    };
}

/* Takes the reference. */
static void publish_history(struct tracker *tracker, const struct history *history, bool only_progress)
{
    history_release(tracker->output.live_history);
    tracker->output.live_history = history;
    if (only_progress)
        return;
    history_release(tracker->output.history);
    tracker->output.history = history != NULL ? history_retain(history) : NULL;
}

static void publish_cluster(struct tracker *tracker, const struct cluster *cluster)
{
    cluster_release(tracker->output.cluster);
    tracker->output.cluster = cluster;
}

static void close_ledger(struct tracker *tracker)
{
    leader_close(tracker->leader);
    tracker->leader = NULL;
    ledger_close(tracker->ledger);
    tracker->ledger = NULL;
}

void tracker_close(struct tracker *tracker)
{
    close_ledger(tracker);
    child_dismiss(&tracker->first_child);
    overlord_close(tracker->overlord);
    publish_history(tracker, NULL, false);
    publish_cluster(tracker, NULL);
    config_release(tracker->output.config);
    task_list_free(&tracker->output.settled);
}

/* Returns the client that a new one has replaced, or NULL. The leader may hold it until it is configured again. */
static struct overlord *follow_settings(struct tracker *tracker, const struct config *config)
{
    bool has_changed = !digest_equal(tracker->runners_hash, config->runners_hash);
    bool is_missing = tracker->overlord == NULL && config->overlord.url_count > 0;
    if (!has_changed && !(is_missing && retry_is_due(&tracker->output.overlord)))
        return NULL;
    tracker->runners_hash = config->runners_hash;
    struct error err;
    struct overlord *overlord = config->overlord.url_count > 0 ? overlord_open(&config->overlord, &err) : NULL;
    struct overlord *replaced = tracker->overlord;
    if (has_changed || overlord != NULL) {
        tracker->overlord = overlord;
        publish_cluster(tracker, NULL);
        tracker->output.overlord = (struct retry){.name = tracker->output.overlord.name,
                                                  .link.state = overlord != NULL ? LINK_CONNECTING : LINK_UNUSED};
    }
    if (overlord == NULL && config->overlord.url_count > 0)
        retry_failed(&tracker->output.overlord, &err, config->poll_period_ms);
    return replaced;
}

static bool survey_is_due(const struct tracker *tracker, const struct config *config)
{
    const struct retry *retry = &tracker->output.overlord;
    if (retry->link.state != LINK_UP)
        return retry_is_due(retry);
    if (tracker->output.status.has_freed_slots)
        return true;
    bool is_busy = tracker->input.work_waits || tracker->output.status.open_count > 0;
    int64_t period_ms = is_busy ? MIN_OF(config->poll_period_ms, BUSY_SURVEY_MS) : config->poll_period_ms;
    return config != tracker->output.config || clock_monotonic_ms() - tracker->surveyed_at >= period_ms;
}

static void survey(struct tracker *tracker, const struct config *config)
{
    const char **names = mem_alloc(config->policy_count, sizeof *names);
    for (size_t i = 0; i < config->policy_count; i++)
        names[i] = config->policies[i].datasource;
    /* A standby can't try for the lead while it waits here. */
    if (tracker->leader == NULL)
        overlord_set_cutoff(tracker->overlord,
                            clock_monotonic_ms() + MAX_OF(config->poll_period_ms / 2, SHORTEST_STANDBY_SURVEY_MS));
    struct error err;
    const struct cluster *cluster = overlord_survey(tracker->overlord, names, config->policy_count, &err);
    overlord_set_cutoff(tracker->overlord, INT64_MAX);
    mem_free(names);
    if (cluster == NULL) {
        retry_failed(&tracker->output.overlord, &err, config->poll_period_ms);
        return;
    }
    retry_succeeded(&tracker->output.overlord);
    publish_cluster(tracker, cluster);
    tracker->surveyed_at = clock_monotonic_ms();
}

/* A standby reads the ledger only to answer questions. */
static bool stand_by(struct tracker *tracker, const struct config *config, struct error *err)
{
    if (tracker->output.history != NULL && clock_monotonic_ms() - tracker->ledger_read_at < config->poll_period_ms)
        return true;
    if (tracker->output.history == NULL)
        log_info("standing_by", "another tampd leads");
    const struct history *history = ledger_read(ledger_db(tracker->ledger), ledger_schema(tracker->ledger), err);
    if (history == NULL)
        return false;
    publish_history(tracker, history, false);
    tracker->ledger_read_at = clock_monotonic_ms();
    return true;
}

static bool lead(struct tracker *tracker, const struct decision *decision, struct error *err)
{
    bool overlord_is_down = tracker->output.overlord.link.state == LINK_DOWN;
    return leader_configure(tracker->leader, tracker->input.config, tracker->overlord, overlord_is_down, err) &&
           leader_obey(tracker->leader, tracker->input.plan, decision, err) &&
           leader_work(tracker->leader, tracker->input.plan, &tracker->output.settled, err);
}

static bool use_ledger(struct tracker *tracker, const struct config *config, struct error *err)
{
    if (tracker->leader != NULL)
        return ledger_confirm_lead(tracker->ledger, err) && lead(tracker, &tracker->input.decision, err);
    /* A standby looks four times a period, so it takes over from a frozen leader within two. */
    int64_t lease_ms = MAX_OF(config->poll_period_ms + config->poll_period_ms / 4, SHORTEST_LEASE_MS);
    if (tracker->ledger == NULL && (tracker->ledger = ledger_open(&config->database, lease_ms, err)) == NULL)
        return false;
    bool leading;
    if (!ledger_try_lock(tracker->ledger, &leading, err))
        return false;
    if (!leading)
        return stand_by(tracker, config, err);
    tracker->locked_ms = clock_now_ms();
    if (!ledger_take_lead(tracker->ledger, err))
        return false;
    /* A single run is there to start tasks. If the child can't start, the first task tries again and tells why. */
    if (tracker->runs_once && config->deep_storage.type != STORAGE_NONE && tracker->first_child.pid == 0)
        child_start(&tracker->first_child, &(struct error){0});
    tracker->leader = leader_open(tracker->ledger, tracker->chores, &tracker->first_child, err);
    if (tracker->leader == NULL)
        return false;
    log_info("leading", "this tampd leads, on %s", db_describe(ledger_db(tracker->ledger)));
    return lead(tracker, &(struct decision){0}, err);
}

static void take_from_leader(struct tracker *tracker)
{
    struct tracker_output *output = &tracker->output;
    output->leads = tracker->leader != NULL;
    output->status = output->leads ? leader_take_status(tracker->leader) : standby_status();
    bool only_progress = false;
    const struct history *history = output->leads ? leader_take_history(tracker->leader, &only_progress) : NULL;
    if (history != NULL)
        publish_history(tracker, history, only_progress);
}

void tracker_step(void *argument)
{
    struct tracker *tracker = argument;
    const struct config *config = tracker->input.config;
    struct tracker_output *output = &tracker->output;
    task_list_free(&output->settled);
    struct overlord *replaced = follow_settings(tracker, config);
    struct error err;
    if (!retry_is_due(&output->ledger)) {
        /* Still backing off. */
    } else if (use_ledger(tracker, config, &err)) {
        retry_succeeded(&output->ledger);
    } else {
        if (tracker->leader != NULL)
            log_warning("lead_lost", "this tampd starts and commits nothing until it has won the lock again");
        close_ledger(tracker);
        task_list_free(&output->settled);
        retry_failed(&output->ledger, &err, config->poll_period_ms);
    }
    overlord_close(replaced);
    take_from_leader(tracker);
    if (tracker->overlord != NULL && survey_is_due(tracker, config))
        survey(tracker, config);
    config_release(output->config);
    output->config = config_retain(config);

    int64_t wait_ms = output->status.open_count > 0 || !output->leads ? BUSY_STEP_MS : IDLE_STEP_MS;
    /* An announcement that came with a statement's reply leaves nothing on the socket to wake us. */
    if (output->status.has_requests)
        wait_ms = 0;
    output->next_step_at = clock_monotonic_ms() + MIN_OF(wait_ms, MAX_OF(config->poll_period_ms / 4, 10));
}
