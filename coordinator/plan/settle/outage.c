#include "coordinator/plan/settle/outage.h"

#include <string.h>

enum {
    /* How many intervals must fail. Those of one datasource may share a fault of their own, so it takes more. */
    INTERVALS_ACROSS_DATASOURCES = 3,
    INTERVALS_OF_ONE_DATASOURCE = 5,
    YOUNG_PROBES = 3,
};

#define FIRST_PROBE_MS SECOND_MS
#define LAST_PROBE_MS (15 * MINUTE_MS)
/* After this long, a failed probe counts against its interval. Otherwise intervals that are all bad by themselves would
 * be probed for ever. */
#define BLAMELESS_MS (2 * DAY_MS)

struct failed_tasks {
    const struct task_record **items;
    size_t count, capacity;
};

static bool has_outcome(const struct task_record *task, enum task_outcome outcome)
{
    return task->state == TASK_SETTLED && task->outcome == outcome;
}

static int64_t last_success_ms(const struct history *history)
{
    int64_t last_ms = INSTANT_MIN;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (has_outcome(task, OUTCOME_SUCCEEDED) || has_outcome(task, OUTCOME_NO_PROGRESS))
            last_ms = MAX_OF(last_ms, task->finished_ms);
    }
    return last_ms;
}

const char *outage_only_datasource(const struct history *history)
{
    int64_t since_ms = last_success_ms(history);
    const char *only = NULL;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (!has_outcome(task, OUTCOME_FAILED) || task->finished_ms <= since_ms)
            continue;
        if (only != NULL && strcmp(only, task->datasource) != 0)
            return NULL;
        only = task->datasource;
    }
    return only;
}

static int compare_places(const struct task_record *a, const struct task_record *b)
{
    int order = strcmp(a->datasource, b->datasource);
    return order != 0 ? order : interval_compare(a->interval, b->interval);
}

static int compare_failures(const void *left, const void *right)
{
    const struct task_record *a = *(const struct task_record *const *)left;
    const struct task_record *b = *(const struct task_record *const *)right;
    int order = compare_places(a, b);
    return order != 0 ? order : (a->finished_ms > b->finished_ms) - (a->finished_ms < b->finished_ms);
}

/* Every failed task, by datasource, interval and time. */
static struct failed_tasks list_failures(const struct history *history)
{
    struct failed_tasks list = {0};
    for (size_t i = 0; i < history->tasks.count; i++) {
        if (has_outcome(history->tasks.items[i], OUTCOME_FAILED))
            *LIST_PUSH(&list) = history->tasks.items[i];
    }
    mem_sort((void *)list.items, list.count, sizeof *list.items, compare_failures);
    return list;
}

/* An interval that was failing already while others succeeded says nothing about the cluster. */
static bool is_known_bad(const struct history *history, const struct task_record *task, int32_t failures_since)
{
    size_t count;
    const struct interval_status *status =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    return status != NULL && status->failures > failures_since;
}

static bool is_widespread(const struct history *history, struct failed_tasks failures, int64_t since_ms)
{
    size_t intervals = 0;
    size_t datasources = 0;
    const char *datasource = NULL;
    for (size_t i = 0; i < failures.count;) {
        const struct task_record *first = failures.items[i];
        int32_t failures_since = 0;
        for (; i < failures.count && compare_places(first, failures.items[i]) == 0; i++)
            failures_since += failures.items[i]->finished_ms > since_ms;
        if (failures_since == 0 || is_known_bad(history, first, failures_since))
            continue;
        intervals++;
        datasources += !text_equal(datasource, first->datasource);
        datasource = first->datasource;
    }
    return intervals >= (datasources > 1 ? INTERVALS_ACROSS_DATASOURCES : INTERVALS_OF_ONE_DATASOURCE);
}

static void take_back(struct history *history, const struct task_record *task)
{
    size_t count;
    const struct interval_status *found =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    if (found == NULL || found->outcome != OUTCOME_FAILED || found->failures == 0)
        return;
    struct interval_status status = *found;
    status.failures--;
    status.quarantined = false;
    history_put_interval_status(history, &status);
}

static bool begin_if_widespread(struct history *history, const struct task_record *task, int64_t now_ms)
{
    int64_t since_ms = last_success_ms(history);
    struct failed_tasks failures = list_failures(history);
    bool widespread = task->finished_ms > since_ms && is_widespread(history, failures, since_ms);
    if (widespread) {
        history->outage = (struct outage){.since_ms = now_ms, .next_probe_ms = now_ms + FIRST_PROBE_MS};
        for (size_t i = 0; i < failures.count; i++) {
            if (failures.items[i]->finished_ms > since_ms && strcmp(failures.items[i]->id, task->id) != 0)
                take_back(history, failures.items[i]);
        }
    }
    mem_free((void *)failures.items);
    return widespread;
}

bool outage_note_failure(struct history *history, const struct task_record *task, int64_t now_ms)
{
    struct outage *outage = &history->outage;
    if (outage->since_ms == 0)
        return begin_if_widespread(history, task, now_ms);
    if (task->created_ms >= outage->since_ms) {
        outage->probes++;
        outage->next_probe_ms = now_ms + MIN_OF(FIRST_PROBE_MS << MIN_OF(outage->probes, 20), LAST_PROBE_MS);
    }
    return now_ms - outage->since_ms < BLAMELESS_MS;
}

bool outage_is_young(const struct outage *outage)
{
    return outage->probes < YOUNG_PROBES;
}
