#include "compactor/audit/undo_group.h"

/* The tasks lie in one array, in the order in which they finished. */
static int compare_by_finish(const void *left, const void *right)
{
    const struct past_task *a = *(const struct past_task *const *)left, *b = *(const struct past_task *const *)right;
    return (a > b) - (a < b);
}

static int compare_by_interval(const void *left, const void *right)
{
    return interval_compare((*(const struct past_task *const *)left)->interval,
                            (*(const struct past_task *const *)right)->interval);
}

static size_t choose_tasks(const struct past_tasks *tasks, const char *task_id, const struct past_task **chosen)
{
    size_t count = 0;
    struct interval reach = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        const struct past_task *task = &tasks->items[i];
        if (task->is_undo || task->undone_by != NULL)
            continue;
        if (task_id != NULL && !(count > 0 ? interval_overlaps(task->interval, reach) : text_equal(task->id, task_id)))
            continue;
        reach = count > 0 ? interval_umbrella(reach, task->interval) : task->interval;
        chosen[count++] = task;
    }
    return count;
}

struct undo_groups undo_groups_find(const struct past_tasks *tasks, const char *task_id, struct arena *arena)
{
    const struct past_task **chosen = mem_alloc(tasks->count, sizeof *chosen);
    size_t count = choose_tasks(tasks, task_id, chosen);
    mem_sort(chosen, count, sizeof *chosen, compare_by_interval);

    const char **ids = arena_alloc(arena, count, sizeof *ids);
    struct undo_group *groups = arena_alloc(arena, count, sizeof *groups);
    size_t group_count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        struct interval interval = chosen[first]->interval;
        for (end = first + 1; end < count && interval_overlaps(chosen[end]->interval, interval); end++)
            interval = interval_umbrella(interval, chosen[end]->interval);
        mem_sort(chosen + first, end - first, sizeof *chosen, compare_by_finish);
        for (size_t i = first; i < end; i++)
            ids[i] = chosen[i]->id;
        groups[group_count++] = (struct undo_group){interval, chosen[first]->finished_ms, ids + first, end - first};
    }
    mem_free(chosen);
    return (struct undo_groups){groups, group_count};
}
