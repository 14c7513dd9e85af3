#include "metadata/ledger/history.h"

#include "common/search.h"

#include <string.h>

#define LIST_SEEK(list, key, compare)                                                                                  \
    search_lower_bound(key, (list)->items, (list)->count, sizeof *(list)->items, compare)

#define LIST_INSERT(list, at, item)                                                                                    \
    do {                                                                                                               \
        (void)LIST_PUSH(list);                                                                                         \
        memmove((list)->items + (at) + 1, (list)->items + (at), ((list)->count - 1 - (at)) * sizeof *(list)->items);   \
        (list)->items[at] = (item);                                                                                    \
    } while (0)

#define LIST_REMOVE(list, at, removed)                                                                                 \
    do {                                                                                                               \
        (list)->count -= (removed);                                                                                    \
        memmove((list)->items + (at), (list)->items + (at) + (removed),                                                \
                ((list)->count - (at)) * sizeof *(list)->items);                                                       \
    } while (0)

const char *const request_kind_names[] = {
    [REQUEST_RUN] = "run",     [REQUEST_CANCEL] = "cancel", [REQUEST_RETRY] = "retry",
    [REQUEST_PAUSE] = "pause", [REQUEST_RESUME] = "resume", [REQUEST_UNDO] = "undo",
};
const char *const request_mode_names[] = {[REQUEST_MAJOR] = "major", [REQUEST_MINOR] = "minor"};

static int compare_tasks(const void *key, const void *item)
{
    const struct task_record *a = key;
    const struct task_record *b = *(const struct task_record *const *)item;
    if (a->created_ms != b->created_ms)
        return a->created_ms < b->created_ms ? -1 : 1;
    return strcmp(a->id, b->id);
}

/* Statuses that overlap count as equal. */
static int compare_interval_statuses(const void *key, const void *item)
{
    const struct interval_status *a = key;
    const struct interval_status *b = item;
    int order = strcmp(a->datasource, b->datasource);
    if (order != 0)
        return order;
    return (a->interval.start_ms >= b->interval.end_ms) - (a->interval.end_ms <= b->interval.start_ms);
}

static int compare_speeds(const void *key, const void *item)
{
    const struct speed *a = key;
    const struct speed *b = item;
    int order = strcmp(a->datasource, b->datasource);
    return order != 0 ? order : strcmp(a->runner, b->runner);
}

static int compare_accounts(const void *key, const void *item)
{
    return strcmp(key, ((const struct account *)item)->datasource);
}

static int compare_requests(const void *key, const void *item)
{
    int64_t a = *(const int64_t *)key;
    int64_t b = ((const struct request *)item)->id;
    return (a > b) - (a < b);
}

static struct interval_status interval_status_copy(const struct interval_status *status)
{
    struct interval_status copy = *status;
    copy.datasource = mem_strdup(status->datasource);
    copy.cause = mem_strdup(status->cause);
    copy.task_id = mem_strdup(status->task_id);
    copy.declined_by = mem_strdup(status->declined_by);
    copy.finding = mem_strdup(status->finding);
    return copy;
}

static void interval_status_free(const struct interval_status *status)
{
    mem_free((char *)status->datasource);
    mem_free((char *)status->cause);
    mem_free((char *)status->task_id);
    mem_free((char *)status->declined_by);
    mem_free((char *)status->finding);
}

static void release_interval_statuses(const struct history *history)
{
    if (!refcount_release(history->statuses.refs))
        return;
    for (size_t i = 0; i < history->statuses.count; i++)
        interval_status_free(&history->statuses.items[i]);
    mem_free(history->statuses.items);
    mem_free(history->statuses.refs);
}

/* Before each change of the list. */
static void own_interval_statuses(struct history *history)
{
    if (atomic_load(&history->statuses.refs->others) == 0)
        return;
    size_t count = history->statuses.count;
    struct interval_status *copies = mem_alloc(count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = interval_status_copy(&history->statuses.items[i]);
    release_interval_statuses(history);
    history->statuses.items = copies;
    history->statuses.capacity = count;
    history->statuses.refs = mem_alloc(1, sizeof *history->statuses.refs);
}

static void account_free(const struct account *account)
{
    mem_free((char *)account->datasource);
    mem_free((char *)account->pause.author);
    mem_free((char *)account->pause.reason);
}

static void request_free(const struct request *request)
{
    mem_free((char *)request->datasource);
    mem_free((char *)request->task_id);
    mem_free((char *)request->reason);
    mem_free((char *)request->author);
    mem_free((char *)request->sender);
    mem_free((char *)request->answer);
    mem_free((struct interval *)request->served.items);
}

const struct interval *interval_set_find(struct interval_set set, struct interval overlapping)
{
    size_t at = SEARCH_FIRST_ABOVE(set.items, set.count, end_ms, overlapping.start_ms);
    return at < set.count && set.items[at].start_ms < overlapping.end_ms ? &set.items[at] : NULL;
}

struct history *history_new(void)
{
    struct history *history = mem_alloc(1, sizeof *history);
    history->statuses.refs = mem_alloc(1, sizeof *history->statuses.refs);
    return history;
}

struct history *history_copy(const struct history *history)
{
    struct history *copy = mem_alloc(1, sizeof *copy);
    for (size_t i = 0; i < history->tasks.count; i++)
        *LIST_PUSH(&copy->tasks) = task_record_retain(history->tasks.items[i]);
    copy->has_older_tasks = history->has_older_tasks;
    copy->statuses = history->statuses;
    refcount_retain(copy->statuses.refs);
    for (size_t i = 0; i < history->speeds.count; i++)
        history_put_speed(copy, &history->speeds.items[i]);
    for (size_t i = 0; i < history->accounts.count; i++)
        history_put_account(copy, &history->accounts.items[i]);
    for (size_t i = 0; i < history->requests.count; i++)
        history_put_request(copy, &history->requests.items[i]);
    copy->outage = history->outage;
    return copy;
}

const struct history *history_retain(const struct history *history)
{
    refcount_retain(&history->refs);
    return history;
}

void history_release(const struct history *history)
{
    if (history == NULL || !refcount_release(&history->refs))
        return;
    for (size_t i = 0; i < history->tasks.count; i++)
        task_record_release(history->tasks.items[i]);
    release_interval_statuses(history);
    for (size_t i = 0; i < history->speeds.count; i++) {
        mem_free((char *)history->speeds.items[i].datasource);
        mem_free((char *)history->speeds.items[i].runner);
    }
    for (size_t i = 0; i < history->accounts.count; i++)
        account_free(&history->accounts.items[i]);
    for (size_t i = 0; i < history->requests.count; i++)
        request_free(&history->requests.items[i]);
    mem_free(history->tasks.items);
    mem_free(history->speeds.items);
    mem_free(history->accounts.items);
    mem_free(history->requests.items);
    mem_free((struct history *)history);
}

void history_put_task(struct history *history, const struct task_record *task)
{
    size_t at = LIST_SEEK(&history->tasks, task, compare_tasks);
    task_record_retain(task);
    if (at < history->tasks.count && compare_tasks(task, &history->tasks.items[at]) == 0) {
        task_record_release(history->tasks.items[at]);
        history->tasks.items[at] = task;
    } else {
        LIST_INSERT(&history->tasks, at, task);
    }
}

void history_put_interval_status(struct history *history, const struct interval_status *status)
{
    struct interval_status copy = interval_status_copy(status);
    own_interval_statuses(history);
    history_remove_interval_statuses(history, copy.datasource, copy.interval);
    size_t at = LIST_SEEK(&history->statuses, &copy, compare_interval_statuses);
    LIST_INSERT(&history->statuses, at, copy);
}

void history_put_speed(struct history *history, const struct speed *speed)
{
    struct speed copy = *speed;
    size_t at = LIST_SEEK(&history->speeds, speed, compare_speeds);
    if (at < history->speeds.count && compare_speeds(speed, &history->speeds.items[at]) == 0) {
        copy.datasource = history->speeds.items[at].datasource;
        copy.runner = history->speeds.items[at].runner;
        history->speeds.items[at] = copy;
    } else {
        copy.datasource = mem_strdup(speed->datasource);
        copy.runner = mem_strdup(speed->runner);
        LIST_INSERT(&history->speeds, at, copy);
    }
}

void history_put_account(struct history *history, const struct account *account)
{
    struct account copy = *account;
    copy.datasource = mem_strdup(account->datasource);
    copy.pause.author = mem_strdup(account->pause.author);
    copy.pause.reason = mem_strdup(account->pause.reason);
    size_t at = LIST_SEEK(&history->accounts, copy.datasource, compare_accounts);
    if (at < history->accounts.count && compare_accounts(copy.datasource, &history->accounts.items[at]) == 0) {
        account_free(&history->accounts.items[at]);
        history->accounts.items[at] = copy;
    } else {
        LIST_INSERT(&history->accounts, at, copy);
    }
}

void history_put_request(struct history *history, const struct request *request)
{
    struct request copy = *request;
    copy.datasource = mem_strdup(request->datasource);
    copy.task_id = mem_strdup(request->task_id);
    copy.reason = mem_strdup(request->reason);
    copy.author = mem_strdup(request->author);
    copy.sender = mem_strdup(request->sender);
    copy.answer = mem_strdup(request->answer);
    copy.served.items = mem_copy(request->served.items, request->served.count, sizeof *request->served.items);
    history_remove_request(history, copy.id);
    size_t at = LIST_SEEK(&history->requests, &copy.id, compare_requests);
    LIST_INSERT(&history->requests, at, copy);
}

void history_remove_interval_statuses(struct history *history, const char *datasource, struct interval overlapping)
{
    size_t count;
    const struct interval_status *first = history_find_interval_statuses(history, datasource, overlapping, &count);
    if (first == NULL)
        return;
    size_t at = (size_t)(first - history->statuses.items);
    own_interval_statuses(history);
    for (size_t i = 0; i < count; i++)
        interval_status_free(&history->statuses.items[at + i]);
    LIST_REMOVE(&history->statuses, at, count);
}

void history_remove_request(struct history *history, int64_t id)
{
    size_t at = LIST_SEEK(&history->requests, &id, compare_requests);
    if (at == history->requests.count || history->requests.items[at].id != id)
        return;
    request_free(&history->requests.items[at]);
    LIST_REMOVE(&history->requests, at, 1);
}

void history_prune(struct history *history, int64_t before_ms, size_t keep_count)
{
    size_t settled_left = 0;
    for (size_t i = 0; i < history->tasks.count; i++)
        settled_left += history->tasks.items[i]->state == TASK_SETTLED;

    size_t kept = 0;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->state == TASK_SETTLED && (task->created_ms < before_ms || settled_left > keep_count)) {
            task_record_release(task);
            settled_left--;
        } else {
            history->tasks.items[kept++] = task;
        }
    }
    history->tasks.count = kept;
}

static bool awaits_successor(const struct history *history, const struct task_record *task)
{
    if (task->request_id == 0 || task->outcome != OUTCOME_DECLINED)
        return false;
    size_t count;
    const struct interval_status *status =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    return status != NULL && text_equal(status->task_id, task->id);
}

static int compare_by_end(const void *left, const void *right)
{
    const struct task_record *a = **(const struct task_record **const *)left;
    const struct task_record *b = **(const struct task_record **const *)right;
    return a->finished_ms != b->finished_ms ? (a->finished_ms < b->finished_ms ? -1 : 1) : compare_tasks(a, &b);
}

bool history_forget(struct history *history)
{
    const struct task_record ***settled = mem_alloc(history->tasks.count, sizeof *settled);
    size_t settled_count = 0;
    for (size_t i = 0; i < history->tasks.count; i++) {
        if (history->tasks.items[i]->state == TASK_SETTLED)
            settled[settled_count++] = &history->tasks.items[i];
    }
    if (settled_count > HISTORY_SETTLED_TASKS)
        mem_sort((void *)settled, settled_count, sizeof *settled, compare_by_end);
    for (size_t i = 0; i + HISTORY_SETTLED_TASKS < settled_count; i++) {
        if (awaits_successor(history, *settled[i]))
            continue;
        task_record_release(*settled[i]);
        *settled[i] = NULL;
    }
    mem_free((void *)settled);

    size_t kept = 0;
    for (size_t i = 0; i < history->tasks.count; i++) {
        if (history->tasks.items[i] != NULL)
            history->tasks.items[kept++] = history->tasks.items[i];
    }
    bool has_dropped = kept < history->tasks.count;
    history->tasks.count = kept;
    history->has_older_tasks = history->has_older_tasks || has_dropped;
    return has_dropped;
}

void history_serve_request(struct history *history, int64_t id, struct interval covered)
{
    struct request *request = (struct request *)history_find_request(history, id);
    if (request == NULL)
        return;
    struct interval_set old = request->served;
    struct interval *items = mem_alloc(old.count + 1, sizeof *items);
    size_t count = 0;
    size_t i = 0;
    for (; i < old.count && old.items[i].end_ms < covered.start_ms; i++)
        items[count++] = old.items[i];
    for (; i < old.count && old.items[i].start_ms <= covered.end_ms; i++)
        covered = interval_umbrella(covered, old.items[i]);
    items[count++] = covered;
    for (; i < old.count; i++)
        items[count++] = old.items[i];
    mem_free((struct interval *)old.items);
    request->served = (struct interval_set){items, count};
    request->settled_tasks++;
}

const struct request *history_find_request(const struct history *history, int64_t id)
{
    size_t at = LIST_SEEK(&history->requests, &id, compare_requests);
    return at < history->requests.count && history->requests.items[at].id == id ? &history->requests.items[at] : NULL;
}

const struct task_record *history_find_task(const struct history *history, const char *id)
{
    /* Newest first, since that is where the open tasks are. */
    for (size_t i = history->tasks.count; i-- > 0;) {
        if (strcmp(history->tasks.items[i]->id, id) == 0)
            return history->tasks.items[i];
    }
    return NULL;
}

const struct speed *history_find_speed(const struct history *history, const char *datasource, const char *runner)
{
    struct speed key = {.datasource = datasource, .runner = runner};
    size_t at = LIST_SEEK(&history->speeds, &key, compare_speeds);
    bool found = at < history->speeds.count && compare_speeds(&key, &history->speeds.items[at]) == 0;
    return found ? &history->speeds.items[at] : NULL;
}

const struct account *history_find_account(const struct history *history, const char *datasource)
{
    size_t at = LIST_SEEK(&history->accounts, datasource, compare_accounts);
    bool found = at < history->accounts.count && compare_accounts(datasource, &history->accounts.items[at]) == 0;
    return found ? &history->accounts.items[at] : NULL;
}

const struct pause *history_find_pause(const struct history *history, const char *datasource, int64_t now_ms)
{
    const struct account *account = history_find_account(history, datasource);
    if (account == NULL || !account->pause.is_set)
        return NULL;
    return account->pause.until_ms == 0 || now_ms < account->pause.until_ms ? &account->pause : NULL;
}

struct account history_account(const struct history *history, const char *datasource)
{
    const struct account *found = history_find_account(history, datasource);
    return found != NULL ? *found : (struct account){.datasource = datasource};
}

const struct interval_status *history_find_interval_statuses(const struct history *history, const char *datasource,
                                                             struct interval overlapping, size_t *count)
{
    struct interval_status key = {.datasource = datasource, .interval = overlapping};
    size_t first = LIST_SEEK(&history->statuses, &key, compare_interval_statuses);
    size_t end = first;
    while (end < history->statuses.count && compare_interval_statuses(&key, &history->statuses.items[end]) == 0)
        end++;
    *count = end - first;
    return *count > 0 ? &history->statuses.items[first] : NULL;
}

bool history_awaits_undo(const struct history *history, const char *datasource)
{
    for (size_t i = 0; i < history->requests.count; i++) {
        const struct request *request = &history->requests.items[i];
        if (request->kind == REQUEST_UNDO && (datasource == NULL || text_equal(request->datasource, datasource)))
            return true;
    }
    return false;
}
