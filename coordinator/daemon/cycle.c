#include "coordinator/daemon/cycle.h"

#include "coordinator/daemon/progress.h"

enum {
    SHORTEST_WAIT_MS = 5, /* keeps a wish to be woken "now" from spinning */
    WITHHELD_WAIT_MS = 500,
};

bool cycle_open(struct cycle *cycle, const struct config *config, struct error *err)
{
    *cycle = (struct cycle){
        .config = config,
        .health.started_ms = clock_now_ms(),
        .decide_again_ms = INSTANT_MAX,
        .random = random_from_system(),
    };
    tracker_init(&cycle->tracker);
    cycle->health.links[LINK_LEDGER].state = LINK_CONNECTING;
    cycle->health.links[LINK_OVERLORD].state = config->overlord.url_count > 0 ? LINK_CONNECTING : LINK_UNUSED;
    cycle->tracker_thread = background_thread_new(tracker_step, &cycle->tracker, err);
    return cycle->tracker_thread != NULL && catalog_poller_open(&cycle->poller, &config->database, err);
}

static void release_input(struct tracker_input *orders)
{
    config_release(orders->config);
    plan_release(orders->plan);
    decision_free(&orders->decision);
    *orders = (struct tracker_input){.work_waits = orders->work_waits};
}

static bool has_stopped(struct background_thread *thread, int wait_ms)
{
    return thread == NULL || !background_thread_is_busy(thread) || background_thread_collect(thread, wait_ms);
}

bool cycle_close(struct cycle *cycle, int wait_ms)
{
    if (!has_stopped(cycle->tracker_thread, wait_ms))
        return false;
    /* Before its thread ends, since a child process dies with the thread that spawned it. */
    tracker_close(&cycle->tracker);
    if (!has_stopped(cycle->poller.thread, wait_ms / 4))
        return false;
    background_thread_free(cycle->tracker_thread);
    release_input(&cycle->tracker.orders);
    catalog_poller_close(&cycle->poller);
    plan_release(cycle->plan);
    history_release(cycle->history);
    cluster_release(cycle->cluster);
    config_release(cycle->config);
    return true;
}

void cycle_reconfigure(struct cycle *cycle, const struct config *config)
{
    config_release(cycle->config);
    cycle->config = config;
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

static void take_output(struct cycle *cycle, const struct tracker_output *news)
{
    history_release(cycle->history);
    cycle->history = news->history != NULL ? history_retain(news->history) : NULL;
    cluster_release(cycle->cluster);
    cycle->cluster = news->cluster != NULL ? cluster_retain(news->cluster) : NULL;
    /* What the last leader published may be newer than this process's catalog. */
    if (news->leader && !cycle->health.leader && cycle->poller.polls > 0)
        cycle->starts_after_ms = clock_now_ms();
    heed_requests(cycle);
    cycle->catalog_wanted_ms = news->catalog_wanted_ms;
    cycle->health.leader = news->leader;
    cycle->health.links[LINK_LEDGER] = news->ledger.link;
    cycle->health.links[LINK_OVERLORD] = news->overlord.link;
    if (news->retry_after_ms >= 0)
        pacing_slow_down(&cycle->pacing, news->retry_after_ms, clock_now_ms());
    for (size_t i = 0; i < news->settled.count; i++) {
        cycle->failed_tasks += news->settled.items[i]->outcome == OUTCOME_FAILED;
        if (cycle->api != NULL)
            api_count_task(cycle->api, news->settled.items[i]);
    }
    if (news->open_count > 0)
        progress_show(cycle->history, &cycle->next_progress_ms);
}

void cycle_collect(struct cycle *cycle)
{
    catalog_poller_collect(&cycle->poller, cycle->config->poll_period_ms);
    cycle->health.links[LINK_CATALOG] = cycle->poller.retry.link;
    cycle->health.polls = cycle->poller.polls;
    if (background_thread_collect(cycle->tracker_thread, 0)) {
        release_input(&cycle->tracker.orders);
        take_output(cycle, &cycle->tracker.news);
    }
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
                log_warning("datasource_note", "%s: %s", now->name, now->notes[k]);
    }
}

static void refresh_plan(struct cycle *cycle)
{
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
    return cycle->health.links[LINK_CATALOG].state == LINK_UP && (overlord == LINK_UP || overlord == LINK_UNUSED) &&
           cycle->plan->input.catalog->began_ms > cycle->starts_after_ms && cycle->tracker.news.config == cycle->config;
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
static bool decide(struct cycle *cycle, struct tracker_input *orders)
{
    if (!cycle->health.leader || cycle->plan == NULL || cycle->plan_is_decided)
        return false;
    struct decision *decision = &orders->decision;
    struct pacing pacing = cycle->pacing;
    schedule_decide(cycle->plan, &pacing, &cycle->random, decision);
    if (may_start(cycle))
        cycle->pacing = pacing;
    else
        withhold_starts(decision);
    cycle->plan_is_decided = true;
    cycle->decide_again_ms = MAX_OF(decision->again_ms, clock_now_ms() + SHORTEST_WAIT_MS);
    orders->work_waits = decision->work_waits;
    if (decision->starts.count + decision->cancellations.count + decision->answers.count > 0)
        return true;
    release_input(orders);
    return false;
}

static int64_t advance_tracker(struct cycle *cycle, bool woken)
{
    cycle->is_quiet = false;
    if (background_thread_is_busy(cycle->tracker_thread))
        return INT64_MAX;
    struct tracker_input *orders = &cycle->tracker.orders;
    const struct tracker_output *news = &cycle->tracker.news;
    bool has_input = decide(cycle, orders);
    bool can_settle = news->catalog_wanted_ms != 0 && cycle->stepped_polls != cycle->poller.polls;
    cycle->is_quiet =
        news->leader && cycle->plan_is_decided && !has_input && !orders->work_waits && news->open_count == 0;
    if (!has_input && !can_settle && !woken && clock_monotonic_ms() < news->next_step_at)
        return news->next_step_at;
    orders->config = config_retain(cycle->config);
    orders->plan = cycle->plan != NULL ? plan_retain(cycle->plan) : NULL;
    cycle->stepped_polls = cycle->poller.polls;
    cycle->step_began_at = clock_monotonic_ms();
    background_thread_begin(cycle->tracker_thread);
    return INT64_MAX;
}

int64_t cycle_advance(struct cycle *cycle, bool woken)
{
    refresh_plan(cycle);
    int64_t step_at = advance_tracker(cycle, woken);
    if (cycle->api != NULL)
        api_publish(cycle->api, cycle->plan, &cycle->health);
    int64_t load_at = catalog_poller_advance(&cycle->poller, cycle->config->poll_period_ms,
                                             MAX_OF(cycle->catalog_wanted_ms, cycle->starts_after_ms));
    int64_t wake_at = MIN_OF(step_at, load_at);
    if (cycle->plan == NULL)
        return wake_at;
    int64_t plan_lasts_ms = plan_expires_ms(cycle) - clock_now_ms();
    return MIN_OF(wake_at, clock_monotonic_ms() + MAX_OF(plan_lasts_ms, SHORTEST_WAIT_MS));
}
