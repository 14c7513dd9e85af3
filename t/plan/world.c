#include "t/plan/world.h"

#include "t/plan/promises.h"

#include <string.h>

static struct fate succeed_in_a_minute(struct world *world, const struct task_record *task)
{
    (void)world;
    (void)task;
    return (struct fate){.duration_ms = MINUTE_MS, .outcome = OUTCOME_SUCCEEDED};
}

struct world *world_new(uint64_t seed, int64_t now_ms)
{
    struct world *world = mem_alloc(1, sizeof *world);
    world->now_ms = now_ms;
    world->release = 37;
    world->capacity = 100;
    world->fate_of = succeed_in_a_minute;
    world->history = history_new();
    world->random.state = seed;
    world->again_ms = INSTANT_MAX;
    return world;
}

void world_free(struct world *world)
{
    for (size_t i = 0; i < world->jobs.count; i++)
        task_record_release(world->jobs.items[i].task);
    plan_release(world->plan);
    history_release(world->history);
    config_release(world->config);
    store_free(&world->store);
    arena_free(&world->arena);
    mem_free(world->locks.items);
    mem_free(world->foreign_tasks.items);
    mem_free(world->jobs.items);
    mem_free(world->answers.items);
    mem_free(world);
}

static void note_violation(struct world *world, const char *violation)
{
    if (world->violation == NULL && violation != NULL)
        world->violation = arena_printf(&world->arena, "at %s: %s", instant_format(world->now_ms).text, violation);
}

static struct history *edit_history(struct world *world)
{
    if (world->history_is_shared) {
        struct history *copy = history_copy(world->history);
        history_release(world->history);
        world->history = copy;
        world->history_is_shared = false;
    }
    return world->history;
}

void world_configure(struct world *world, const struct config *config)
{
    config_release(world->config);
    world->config = config;
}

static void stop_job(struct world *world, struct job *job, enum task_outcome outcome, const char *error)
{
    job->fate = (struct fate){.outcome = outcome, .error = arena_strdup(&world->arena, error)};
    job->end_ms = world->now_ms;
}

static void preempt(struct world *world, const char *datasource, struct interval interval, bool by_append)
{
    for (size_t i = 0; i < world->jobs.count; i++) {
        struct job *job = &world->jobs.items[i];
        bool shares = by_append && job->shares_with_appends && interval_contains(job->task->interval, interval);
        if (!shares && strcmp(job->task->datasource, datasource) == 0 &&
            interval_overlaps(job->task->interval, interval))
            stop_job(world, job, OUTCOME_PREEMPTED, "its lock was revoked");
    }
}

void world_ingest(struct world *world, const char *datasource, struct segment model, int32_t count, bool append)
{
    struct table *table = store_table(&world->store, datasource);
    if (append)
        table_allocate(&world->store, table, &model);
    else if (model.version == NULL)
        model.version = store_new_version(&world->store);
    if (model.created_ms == 0)
        model.created_ms = world->now_ms;
    for (int32_t i = 0; i < count; i++, model.partition++)
        table_add(table, &model, 1);
    preempt(world, datasource, model.interval, append);
}

void world_lock(struct world *world, struct lock lock)
{
    *LIST_PUSH(&world->locks) = lock;
    preempt(world, lock.datasource, lock.interval, lock.type == LOCK_APPEND);
}

static void keep_answer(struct world *world, struct answer answer)
{
    answer.message = arena_strdup(&world->arena, answer.message);
    *LIST_PUSH(&world->answers) = answer;
}

void world_request(struct world *world, struct request request)
{
    request.id = ++world->requests;
    if (request.kind == REQUEST_RUN) {
        history_put_request(edit_history(world), &request);
    } else if (request.kind != REQUEST_CANCEL) {
        keep_answer(world, settle_request(&request, edit_history(world), &world->arena));
    } else {
        for (size_t i = 0; i < world->jobs.count; i++) {
            if (strcmp(world->jobs.items[i].task->id, request.task_id) == 0)
                stop_job(world, &world->jobs.items[i], OUTCOME_CANCELLED, "cancelled by an operator");
        }
    }
}

void world_restart(struct world *world)
{
    plan_release(world->plan);
    world->plan = NULL;
    world->pacing = (struct pacing){0};
    for (size_t i = 0; i < world->jobs.count; i++) {
        if (world->jobs.items[i].task->slots == 0)
            stop_job(world, &world->jobs.items[i], OUTCOME_LOST, "the daemon was restarted");
    }
}

/* As the Overlord does, this lists our own tasks and their locks too. */
static const struct cluster *survey(const struct world *world)
{
    if (world->release == 0)
        return NULL;
    struct cluster *cluster = cluster_new();
    cluster->release = world->release;
    cluster->capacity = world->capacity;
    for (size_t i = 0; i < world->locks.count; i++)
        *LIST_PUSH(&cluster->locks) = world->locks.items[i];
    for (size_t i = 0; i < world->foreign_tasks.count; i++)
        *LIST_PUSH(&cluster->tasks) = world->foreign_tasks.items[i];
    for (size_t i = 0; i < world->jobs.count; i++) {
        const struct task_record *task = world->jobs.items[i].task;
        if (task->slots == 0)
            continue;
        const char *id = arena_strdup(&cluster->arena, task->id);
        const char *datasource = arena_strdup(&cluster->arena, task->datasource);
        *LIST_PUSH(&cluster->tasks) =
            (struct cluster_task){.id = id, .datasource = datasource, .interval = task->interval, .slots = task->slots};
        *LIST_PUSH(&cluster->locks) =
            (struct lock){.datasource = datasource, .group_id = id, .interval = task->interval, .priority = 25};
    }
    return cluster;
}

void world_plan(struct world *world)
{
    struct catalog contents = world->settings;
    contents.began_ms = world->now_ms;
    contents.sandbox = world->sandbox;
    contents.has_indexing_states = world->release == 0 || world->release >= 37;
    contents.locks = world->locks.items;
    contents.lock_count = world->locks.count;
    struct plan_input input = {world->config, store_catalog(&world->store, contents), world->history, survey(world),
                               world->now_ms};
    const struct plan *plan = plan_build(&input, world->plan, 1);
    if (world->checks_reuse) {
        const struct plan *fresh = plan_build(&input, NULL, 1);
        note_violation(world, promise_plans_agree(plan, fresh, &world->arena));
        plan_release(fresh);
    }
    plan_release(world->plan);
    world->plan = plan;
    world->history_is_shared = true;
    catalog_release(input.catalog);
    cluster_release(input.cluster);
}

static enum task_outcome publish(struct world *world, const struct job *job)
{
    const struct task_record *task = job->task;
    struct table *table = store_table(&world->store, task->datasource);
    int64_t rows_before = table_visible_rows(table, task->interval);
    if (!store_publish(&world->store, task, job->fate.output, world->now_ms))
        return OUTCOME_PREEMPTED;
    if (table_visible_rows(table, task->interval) != rows_before)
        note_violation(world, arena_printf(&world->arena, "task %s changed the count of visible rows", task->id));
    if (!world->keeps_overshadowed)
        table_tidy(table, task->interval);
    return OUTCOME_SUCCEEDED;
}

static bool end_jobs(struct world *world)
{
    size_t kept = 0;
    size_t count = world->jobs.count;
    for (size_t i = 0; i < count; i++) {
        const struct job *job = &world->jobs.items[i];
        if (job->end_ms > world->now_ms) {
            world->jobs.items[kept++] = *job;
            continue;
        }
        struct task_record *task = task_record_copy(job->task);
        task->state = TASK_FINISHED;
        task->outcome = job->fate.outcome == OUTCOME_SUCCEEDED ? publish(world, job) : job->fate.outcome;
        task->finished_ms = world->now_ms;
        task_record_set(task, &task->error, job->fate.error);
        task->hold = job->fate.hold;
        task_record_set(task, &task->finding, job->fate.finding);
        history_put_task(edit_history(world), task);
        task_record_release(task);
        task_record_release(job->task);
    }
    world->jobs.count = kept;
    return kept < count;
}

static void settle_tasks(struct world *world)
{
    const struct history *planned = world->plan->input.history;
    for (size_t i = 0; i < planned->tasks.count; i++) {
        const struct task_record *task = planned->tasks.items[i];
        if (task->state == TASK_FINISHED && settle_is_ready(world->plan, task))
            settle_task(world->plan, task, &world->random, edit_history(world));
    }
    history_prune(edit_history(world), 0, (size_t)world->config->history_max_tasks);
}

static void start_job(struct world *world, struct task_record *task)
{
    note_violation(world, promise_start_is_sound(world, task, &world->arena));
    task->state = TASK_RUNNING;
    task->started_ms = world->now_ms;
    history_put_task(edit_history(world), task);
    struct fate fate = world->fate_of(world, task);
    *LIST_PUSH(&world->jobs) = (struct job){task_record_retain(task), fate, world->now_ms + fate.duration_ms,
                                            strstr(task->payload, "\"useConcurrentLocks\":true") != NULL};
    world->tasks_started++;
    int32_t slots = 0;
    for (size_t i = 0; i < world->jobs.count; i++)
        slots += world->jobs.items[i].task->slots;
    world->peak_slots = MAX_OF(world->peak_slots, slots);
}

static void decide(struct world *world)
{
    struct decision decision;
    schedule_decide(world->plan, &world->pacing, &world->random, &decision);
    for (size_t i = 0; i < decision.cancellations.count; i++) {
        const struct cancellation *order = &decision.cancellations.items[i];
        for (size_t k = 0; k < world->jobs.count; k++) {
            if (strcmp(world->jobs.items[k].task->id, order->task_id) == 0)
                stop_job(world, &world->jobs.items[k], order->outcome, order->reason);
        }
    }
    for (size_t i = 0; i < decision.starts.count; i++)
        start_job(world, decision.starts.items[i]);
    for (size_t i = 0; i < decision.answers.count; i++) {
        keep_answer(world, decision.answers.items[i]);
        history_remove_request(edit_history(world), decision.answers.items[i].request_id);
    }
    if (decision.again_ms <= world->now_ms)
        note_violation(world, "a decision asked to be made again at once");
    world->again_ms = MAX_OF(decision.again_ms, world->now_ms + 1);
    world->work_waits = decision.work_waits;
    decision_free(&decision);
}

int64_t world_next_event_ms(const struct world *world)
{
    int64_t next_ms = world->again_ms;
    for (size_t i = 0; i < world->jobs.count; i++)
        next_ms = MIN_OF(next_ms, world->jobs.items[i].end_ms);
    return next_ms;
}

void world_run_until(struct world *world, int64_t until_ms)
{
    for (;;) {
        if (end_jobs(world)) {
            world->now_ms++;
            world_plan(world);
            settle_tasks(world);
        }
        world_plan(world);
        decide(world);
        int64_t next_ms = MAX_OF(world_next_event_ms(world), world->now_ms);
        if (next_ms > MAX_OF(until_ms, world->now_ms) || world->violation != NULL)
            break;
        world->now_ms = next_ms;
    }
    world->now_ms = MAX_OF(world->now_ms, until_ms);
}
