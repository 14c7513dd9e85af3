#include "t/plan/promises.h"

#include <string.h>

/* Against its datasource's limit. */
static int32_t counted_slots(const struct task_record *task)
{
    return text_equal(task->runner, "embedded") ? 1 : task->slots;
}

static const char *check_slots(const struct world *world, const struct task_record *task)
{
    int32_t all = task->slots;
    int32_t own = counted_slots(task);
    for (size_t i = 0; i < world->jobs.count; i++) {
        const struct task_record *other = world->jobs.items[i].task;
        all += other->slots;
        own += strcmp(other->datasource, task->datasource) == 0 ? counted_slots(other) : 0;
    }
    for (size_t i = 0; i < world->foreign_tasks.count; i++)
        all += world->foreign_tasks.items[i].slots;
    int32_t limit =
        world->config->max_slots >= 0 ? world->config->max_slots : MAX_OF(world->capacity / 10, task->slots);
    if (task->slots > 0 && all > limit)
        return "exceeds maxSlots";
    int32_t cap = config_find_policy(world->config, task->datasource)->max_slots;
    return cap >= 0 && own > cap ? "exceeds its datasource's maxSlots" : NULL;
}

static bool may_ignore(const struct lock *lock, const struct task_record *task, const struct policy *policy)
{
    bool shares = lock->type == LOCK_APPEND && strstr(task->payload, "\"useConcurrentLocks\":true") != NULL;
    bool outranks = lock->has_priority && lock->priority < policy->age_rules[0].task.priority;
    return (shares || outranks) && interval_contains(task->interval, lock->interval);
}

static const char *check_company(const struct world *world, const struct task_record *task)
{
    const struct policy *policy = config_find_policy(world->config, task->datasource);
    for (size_t i = 0; i < world->jobs.count; i++) {
        const struct task_record *other = world->jobs.items[i].task;
        if (strcmp(other->datasource, task->datasource) == 0 && interval_overlaps(other->interval, task->interval))
            return "overlaps another task";
    }
    for (size_t i = 0; i < world->locks.count; i++) {
        const struct lock *lock = &world->locks.items[i];
        if (strcmp(lock->datasource, task->datasource) == 0 && interval_overlaps(lock->interval, task->interval) &&
            !may_ignore(lock, task, policy))
            return "conflicts with a lock";
    }
    return policy->shadow ? "is in shadow" : NULL;
}

const char *promise_start_is_sound(const struct world *world, const struct task_record *task, struct arena *arena)
{
    const char *fault = check_slots(world, task);
    if (fault == NULL)
        fault = check_company(world, task);
    if (fault == NULL)
        return NULL;
    return arena_printf(arena, "task %s on %s %s", task->id, interval_format(task->interval).text, fault);
}

static bool forecasts_agree(const struct forecast *a, const struct forecast *b)
{
    return a->tasks == b->tasks && a->rewrite_bytes == b->rewrite_bytes && a->segments_after == b->segments_after &&
           a->duration_ms == b->duration_ms && a->drops_data_count == b->drops_data_count;
}

static bool datasources_agree(const struct datasource_plan *a, const struct datasource_plan *b)
{
    if (strcmp(a->name, b->name) != 0 || a->interval_count != b->interval_count || a->note_count != b->note_count ||
        a->oldest_due_ms != b->oldest_due_ms || memcmp(a->by_verdict, b->by_verdict, sizeof a->by_verdict) != 0)
        return false;
    for (size_t i = 0; i < a->interval_count; i++) {
        if (!interval_equal(plan_interval(a, i), plan_interval(b, i)) || plan_verdict(a, i) != plan_verdict(b, i))
            return false;
    }
    return forecasts_agree(&a->forecast, &b->forecast);
}

const char *promise_plans_agree(const struct plan *a, const struct plan *b, struct arena *arena)
{
    if (a->datasource_count != b->datasource_count || a->due_count != b->due_count ||
        a->valid_until_ms != b->valid_until_ms || !forecasts_agree(&a->forecast, &b->forecast))
        return "two plans of the same input differ in their totals";
    for (size_t i = 0; i < a->datasource_count; i++) {
        if (!datasources_agree(a->datasources[i], b->datasources[i]))
            return arena_printf(arena, "two plans of the same input differ on %s", a->datasources[i]->name);
    }
    for (size_t rank = 1; rank <= a->due_count; rank++) {
        struct plan_position in_a = plan_ranked(a, rank);
        struct plan_position in_b = plan_ranked(b, rank);
        if (in_a.index != in_b.index || strcmp(in_a.datasource->name, in_b.datasource->name) != 0)
            return arena_printf(arena, "two plans of the same input differ at rank %zu", rank);
    }
    return NULL;
}
