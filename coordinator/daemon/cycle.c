#include "coordinator/daemon/cycle.h"

#include "compactor/storage/queue.h"

#include <unistd.h>

enum {
    SHORTEST_WAIT_MS = 5, /* keeps a wish to be woken "now" from spinning */
    WITHHELD_WAIT_MS = 500,
    PROGRESS_PERIOD_MS = 2000,
    /* A load and the plan after it cost in proportion to the catalog, so that many segments' worth of that cost is what
     * one task may bear. */
    SEGMENTS_FOR_EACH_TASK = 200,
    LULL_MS = 1000,
};

bool cycle_open(struct cycle *cycle, const struct config *config, bool runs_once, struct error *err)
{
    *cycle = (struct cycle){
        .config = config,
        .health.started_ms = clock_now_ms(),
        .chores = storage_queue_new(err),
        .storage = {.name = "deep storage"},
        .decide_again_ms = INSTANT_MAX,
        .random = random_from_system(),
    };
    tracker_init(&cycle->tracker, cycle->chores, runs_once);
    if (cycle->chores == NULL)
        return false;
    cycle->health.links[LINK_LEDGER].state = LINK_CONNECTING;
    cycle->health.links[LINK_OVERLORD].state = config->overlord.url_count > 0 ? LINK_CONNECTING : LINK_UNUSED;
    cycle->tracker_thread = background_thread_new(tracker_step, &cycle->tracker, err);
    return cycle->tracker_thread != NULL && catalog_poller_open(&cycle->poller, &config->database, err);
}

static void release_input(struct tracker_input *input)
{
    config_release(input->config);
    plan_release(input->plan);
    decision_free(&input->decision);
    *input = (struct tracker_input){.work_waits = input->work_waits};
}

static bool has_stopped(struct background_thread *thread, int wait_ms)
{
    return thread == NULL || !background_thread_is_busy(thread) || background_thread_collect(thread, wait_ms);
}

/* Threads end before connections do: a server on this machine takes a core for its exit, and a join would wait. */
bool cycle_close(struct cycle *cycle, int wait_ms)
{
    if (!has_stopped(cycle->tracker_thread, wait_ms))
        return false;
    background_thread_free(cycle->tracker_thread);
    tracker_close(&cycle->tracker);
    if (!storage_queue_free(cycle->chores, wait_ms / 2) || !has_stopped(cycle->poller.thread, wait_ms / 4))
        return false;
    release_input(&cycle->tracker.input);
    catalog_poller_close(&cycle->poller);
    plan_release(cycle->plan);
    history_release(cycle->history);
    history_release(cycle->live_history);
    cluster_release(cycle->cluster);
    config_release(cycle->config);
    return true;
}

void cycle_reconfigure(struct cycle *cycle, const struct config *config)
{
    config_release(cycle->config);
    cycle->config = config;
    cycle->is_in_effect = false;
    cycle->starts_after_ms = clock_now_ms();
}

/* An operator who asks for a run means the data as it is now, not as of the last poll. */
static void heed_requests(struct cycle *cycle)
{
    size_t count = cycle->history != NULL ? cycle->history->requests.count : 0;
    if (count == 0 || cycle->history->requests.items[count - 1].id == cycle->heeded_request_id)
        return;
    cycle->heeded_request_id = cycle->history->requests.items[count - 1].id;
    cycle->starts_after_ms = clock_now_ms();
}

/* What the last leader published may be newer than this process's catalog. The next is loaded while the ledger is read.
 */
static void heed_new_lead(struct cycle *cycle)
{
    int64_t locked_ms = cycle->tracker.locked_ms;
    if (locked_ms != cycle->heeded_locked_ms && cycle->poller.polls > 0)
        cycle->starts_after_ms = MAX_OF(cycle->starts_after_ms, locked_ms);
    cycle->heeded_locked_ms = locked_ms;
}

/* For someone who watches tampd on a terminal: a line for each task that has been at work for a while. */
static void show_progress(struct cycle *cycle)
{
    int64_t now_ms = clock_now_ms();
    if (now_ms < cycle->next_progress_ms)
        return;
    cycle->next_progress_ms = now_ms + PROGRESS_PERIOD_MS;
    if (cycle->live_history == NULL || !isatty(STDERR_FILENO))
        return;
    for (size_t i = 0; i < cycle->live_history->tasks.count; i++) {
        const struct task_record *task = cycle->live_history->tasks.items[i];
        if (task->state != TASK_RUNNING || task->report == NULL || task->started_ms == 0 ||
            now_ms - task->started_ms < PROGRESS_PERIOD_MS / 2)
            continue;
        struct buffer line = {0};
        buffer_printf(&line, "%s %s: %s", task->datasource, interval_format(task->interval).text,
                      task->report->phase != NULL ? task->report->phase : "working");
        if (task->report->progress >= 0)
            buffer_printf(&line, ", %.0f%%", 100 * task->report->progress);
        task_log(task, LOG_LEVEL_INFO, "task_progress", "%s, for %s", line.data,
                 text_duration(now_ms - task->started_ms).text);
        buffer_free(&line);
    }
}

static void take_output(struct cycle *cycle, const struct tracker_output *output)
{
    history_release(cycle->history);
    cycle->history = output->history != NULL ? history_retain(output->history) : NULL;
    history_release(cycle->live_history);
    cycle->live_history = output->live_history != NULL ? history_retain(output->live_history) : NULL;
    cluster_release(cycle->cluster);
    cycle->cluster = output->cluster != NULL ? cluster_retain(output->cluster) : NULL;
    heed_requests(cycle);
    if (output->overlord.link.state == LINK_DOWN)
        cycle->pacing.timeouts_from_ms = INSTANT_MAX;
    else if (cycle->pacing.timeouts_from_ms == INSTANT_MAX)
        cycle->pacing.timeouts_from_ms = clock_now_ms();
    cycle->health.leader = output->leads;
    cycle->health.links[LINK_LEDGER] = output->ledger.link;
    cycle->health.links[LINK_OVERLORD] = output->overlord.link;
    if (output->status.retry_after_ms >= 0)
        pacing_slow_down(&cycle->pacing, output->status.retry_after_ms, clock_now_ms());
    for (size_t i = 0; i < output->settled.count; i++) {
        cycle->failed_tasks += output->settled.items[i]->outcome == OUTCOME_FAILED;
        if (cycle->api != NULL)
            api_count_task(cycle->api, output->settled.items[i]);
    }
    if (output->status.open_count > 0)
        show_progress(cycle);
}

static void collect_chores(struct cycle *cycle)
{
    struct storage_queue_status status = storage_queue_status(cycle->chores);
    if (status.down_since_ms == 0)
        retry_succeeded(&cycle->storage);
    else if (retry_is_due(&cycle->storage))
        retry_failed(&cycle->storage, &status.error, cycle->config->poll_period_ms);
    bool is_used = cycle->config->deep_storage.type != STORAGE_NONE;
    cycle->health.links[LINK_STORAGE] = is_used ? cycle->storage.link : (struct link){.state = LINK_UNUSED};
}

void cycle_collect(struct cycle *cycle)
{
    /* The ledger is up only on a primary. After a failover behind one name, the loader may be left on a replica. */
    catalog_poller_collect(&cycle->poller, cycle->config->poll_period_ms,
                           cycle->health.links[LINK_LEDGER].state == LINK_UP);
    cycle->health.links[LINK_CATALOG] = cycle->poller.retry.link;
    cycle->health.polls = cycle->poller.polls;
    collect_chores(cycle);
    if (background_thread_collect(cycle->tracker_thread, 0)) {
        release_input(&cycle->tracker.input);
        take_output(cycle, &cycle->tracker.output);
    }
    heed_new_lead(cycle);
}

static int64_t plan_expires_ms(const struct cycle *cycle)
{
    return MIN_OF(cycle->plan->valid_until_ms, cycle->plan_is_decided ? cycle->decide_again_ms : INSTANT_MAX);
}

static bool plan_is_current(const struct cycle *cycle, const struct plan_input *input)
{
    const struct plan_input *old = cycle->plan != NULL ? &cycle->plan->input : NULL;
    return old != NULL && old->config == input->config && old->catalog == input->catalog &&
           old->cluster == input->cluster && (old->history == input->history || input->history == NULL) &&
           input->now_ms < plan_expires_ms(cycle);
}

static bool has_note(const struct datasource_plan *datasource, const char *note)
{
    return datasource != NULL && text_find(note, datasource->notes, datasource->note_count) >= 0;
}

/* `before` may be NULL. */
static void log_new_notes(const struct plan *before, const struct plan *after)
{
    for (size_t i = 0; i < after->datasource_count; i++) {
        const struct datasource_plan *now = after->datasources[i];
        for (size_t k = 0; k < now->note_count; k++)
            if (before == NULL || !has_note(plan_find(before, now->name), now->notes[k]))
                log_about((struct log_subject){.datasource = now->name}, LOG_LEVEL_WARNING, "datasource_note", "%s: %s",
                          now->name, now->notes[k]);
    }
}

/* Takes in the datasources that have come to match a pattern, and lets go of those that are gone. */
static void match_patterns(struct cycle *cycle)
{
    const struct catalog *catalog = cycle->poller.catalog;
    const struct plan_input *planned = cycle->plan != NULL ? &cycle->plan->input : NULL;
    if (catalog == NULL || (planned != NULL && planned->catalog == catalog && planned->config == cycle->config))
        return;
    const struct config *before = cycle->config;
    cycle->config = config_match(before, catalog);
    for (size_t i = 0; cycle->config != before && i < cycle->config->policy_count; i++) {
        const struct policy *policy = &cycle->config->policies[i];
        if (config_find_policy(before, policy->datasource) != NULL)
            continue;
        if (policy->problem != NULL)
            log_about((struct log_subject){.datasource = policy->datasource}, LOG_LEVEL_ERROR, "config_problem", "%s",
                      policy->problem);
        else
            log_about((struct log_subject){.datasource = policy->datasource}, LOG_LEVEL_INFO, "datasource_matched",
                      "%s is managed by %s", policy->datasource, policy->file);
    }
    config_release(before);
}

static void refresh_plan(struct cycle *cycle)
{
    match_patterns(cycle);
    struct plan_input input = {cycle->config, cycle->poller.catalog, cycle->history, cycle->cluster, clock_now_ms()};
    /* Without its ledger a plan would call quarantined intervals due, so wait for it unless it is out of reach. */
    bool awaits_ledger = cycle->health.links[LINK_LEDGER].state == LINK_CONNECTING;
    if (input.catalog == NULL || awaits_ledger || plan_is_current(cycle, &input))
        return;
    struct history *empty = input.history == NULL ? history_new() : NULL;
    input.history = empty != NULL ? empty : input.history;
    int64_t began_at = clock_monotonic_ms();
    const struct plan *plan = plan_build(&input, cycle->plan, 0);
    cycle->health.plan_ms = clock_monotonic_ms() - began_at;
    history_release(empty);
    log_new_notes(cycle->plan, plan);
    plan_release(cycle->plan);
    cycle->plan = plan;
    cycle->plan_is_decided = false;
}

/* A task starts only on what is known to be current. */
static bool may_start(const struct cycle *cycle)
{
    enum link_state overlord = cycle->health.links[LINK_OVERLORD].state;
    return !cycle->is_reloading && !cycle->plan->input.catalog->from_replica &&
           cycle->health.links[LINK_CATALOG].state == LINK_UP && (overlord == LINK_UP || overlord == LINK_UNUSED) &&
           cycle->plan->input.catalog->began_ms > cycle->starts_after_ms &&
           cycle->tracker.output.config == cycle->config;
}

static void withhold_starts(struct decision *decision)
{
    while (decision->starts.count > 0)
        task_record_release(decision->starts.items[--decision->starts.count]);
    decision->answers.count = 0;
    decision->work_waits = true;
    decision->again_ms = clock_now_ms() + WITHHELD_WAIT_MS;
}

/* True if there is something to carry out. */
static bool decide(struct cycle *cycle, struct tracker_input *input)
{
    if (!cycle->health.leader || cycle->plan == NULL || cycle->plan_is_decided)
        return false;
    struct decision *decision = &input->decision;
    struct pacing pacing = cycle->pacing;
    schedule_decide(cycle->plan, &pacing, &cycle->random, decision);
    if (may_start(cycle)) {
        cycle->pacing = pacing;
        cycle->is_in_effect = true;
    } else {
        withhold_starts(decision);
    }
    if (decision->starts.count > 0)
        cycle->started_at = clock_monotonic_ms();
    cycle->plan_is_decided = true;
    cycle->decide_again_ms = MAX_OF(decision->again_ms, clock_now_ms() + SHORTEST_WAIT_MS);
    input->work_waits = decision->work_waits;
    if (decision->starts.count + decision->cancellations.count + decision->answers.count > 0)
        return true;
    release_input(input);
    return false;
}

/* A task is settled by a catalog that has its result. While other work goes on, ended tasks share one load, so that the
 * cost of each does not grow with the catalog. The periodic load settles them at the latest. */
static bool wants_catalog_now(const struct cycle *cycle)
{
    const struct leader_status *status = &cycle->tracker.output.status;
    if (status->catalog_is_urgent || !cycle->tracker.input.work_waits)
        return true;
    if (status->unfinished_count == 0 && clock_monotonic_ms() - cycle->started_at >= LULL_MS)
        return true;
    return status->audited_count * SEGMENTS_FOR_EACH_TASK >= cycle->poller.segment_count;
}

static int64_t advance_tracker(struct cycle *cycle, bool woken)
{
    cycle->is_quiet = false;
    if (background_thread_is_busy(cycle->tracker_thread))
        return INT64_MAX;
    struct tracker_input *input = &cycle->tracker.input;
    const struct tracker_output *output = &cycle->tracker.output;
    bool has_input = decide(cycle, input);
    bool can_settle = output->status.audited_count > 0 && cycle->stepped_polls != cycle->poller.polls;
    if (!can_settle && wants_catalog_now(cycle))
        cycle->catalog_wanted_ms = output->status.catalog_wanted_ms;
    cycle->is_quiet =
        output->leads && cycle->plan_is_decided && !has_input && !input->work_waits && output->status.open_count == 0;
    if (!has_input && !can_settle && !woken && clock_monotonic_ms() < output->next_step_at)
        return output->next_step_at;
    input->config = config_retain(cycle->config);
    input->plan = cycle->plan != NULL ? plan_retain(cycle->plan) : NULL;
    cycle->stepped_polls = cycle->poller.polls;
    cycle->step_began_at = clock_monotonic_ms();
    background_thread_begin(cycle->tracker_thread);
    return INT64_MAX;
}

int64_t cycle_advance(struct cycle *cycle, bool woken)
{
    refresh_plan(cycle);
    int64_t step_at = advance_tracker(cycle, woken);
    cycle->health.config_hash = cycle->config->files_hash;
    cycle->health.published_at = clock_monotonic_ms();
    if (cycle->api != NULL)
        api_publish(cycle->api, cycle->plan, cycle->live_history, &cycle->health);
    int64_t load_at = catalog_poller_advance(&cycle->poller, cycle->config->poll_period_ms,
                                             MAX_OF(cycle->catalog_wanted_ms, cycle->starts_after_ms));
    int64_t wake_at = MIN_OF(step_at, load_at);
    if (cycle->plan == NULL)
        return wake_at;
    int64_t plan_lasts_ms = plan_expires_ms(cycle) - clock_now_ms();
    return MIN_OF(wake_at, clock_monotonic_ms() + MAX_OF(plan_lasts_ms, SHORTEST_WAIT_MS));
}
