#include "coordinator/plan/verdict/claims.h"

#include "common/search.h"

#include <string.h>

struct claim_builder {
    struct claim *items;
    size_t count, capacity;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    int order = strcmp(a->datasource, b->datasource);
    if (order == 0)
        order = interval_compare(a->interval, b->interval);
    return order != 0 ? order : strcmp(a->task_id, b->task_id);
}

static struct claim_list finish(struct claim_builder *builder, struct arena *arena)
{
    struct claim *items = builder->items;
    mem_sort(items, builder->count, sizeof *items, compare_claims);
    for (size_t i = 0; i < builder->count; i++) {
        items[i].reach_ms = items[i].interval.end_ms;
        if (i > 0 && strcmp(items[i - 1].datasource, items[i].datasource) == 0)
            items[i].reach_ms = MAX_OF(items[i].reach_ms, items[i - 1].reach_ms);
    }
    struct claim_list list = {arena_copy(arena, items, builder->count, sizeof *items), builder->count};
    mem_free(items);
    return list;
}

bool claims_task_is_ours(const struct plan_input *input, const struct cluster_task *task)
{
    return text_starts_with(task->id, TASK_ID_PREFIX) && history_find_task(input->history, task->id) != NULL;
}

struct claim_list claims_of_tasks(const struct plan_input *input, struct arena *arena)
{
    struct claim_builder builder = {0};
    for (size_t i = 0; i < input->history->tasks.count; i++) {
        const struct task_record *task = input->history->tasks.items[i];
        if (task->state != TASK_SETTLED)
            *LIST_PUSH(&builder) = (struct claim){
                .datasource = task->datasource, .interval = task->interval, .task_id = task->id, .task = task};
    }
    for (size_t i = 0; input->cluster != NULL && i < input->cluster->tasks.count; i++) {
        const struct cluster_task *task = &input->cluster->tasks.items[i];
        bool is_placed = task->interval.start_ms < task->interval.end_ms;
        if (is_placed && !task->placeholder && !claims_task_is_ours(input, task))
            *LIST_PUSH(&builder) =
                (struct claim){.datasource = task->datasource, .interval = task->interval, .task_id = task->id};
    }
    return finish(&builder, arena);
}

struct claim_list claims_of_locks(const struct plan_input *input, struct arena *arena)
{
    const struct lock *locks = input->cluster != NULL ? input->cluster->locks.items : input->catalog->locks;
    size_t count = input->cluster != NULL ? input->cluster->locks.count : input->catalog->lock_count;
    struct claim_builder builder = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lock *lock = &locks[i];
        const char *holder = lock->group_id != NULL ? lock->group_id : "";
        if (!lock->revoked && lock->type != LOCK_KILL && !text_starts_with(holder, TASK_ID_PREFIX))
            *LIST_PUSH(&builder) = (struct claim){
                .datasource = lock->datasource, .interval = lock->interval, .task_id = holder, .lock = lock};
    }
    return finish(&builder, arena);
}

static int compare_with_claim(const void *datasource, const void *claim)
{
    return strcmp(datasource, ((const struct claim *)claim)->datasource);
}

struct claim_list claims_on(struct claim_list claims, const char *datasource)
{
    size_t first = search_lower_bound(datasource, claims.items, claims.count, sizeof *claims.items, compare_with_claim);
    size_t end = first;
    while (end < claims.count && strcmp(claims.items[end].datasource, datasource) == 0)
        end++;
    return (struct claim_list){claims.items + first, end - first};
}

const struct claim *claims_next(struct claim_list claims, struct interval interval, const struct claim *after)
{
    size_t i = after != NULL ? (size_t)(after - claims.items) + 1
                             : SEARCH_FIRST_ABOVE(claims.items, claims.count, reach_ms, interval.start_ms);
    for (; i < claims.count && claims.items[i].interval.start_ms < interval.end_ms; i++) {
        if (claims.items[i].interval.end_ms > interval.start_ms)
            return &claims.items[i];
    }
    return NULL;
}
