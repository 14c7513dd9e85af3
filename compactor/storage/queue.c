#include "compactor/storage/queue.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/random.h"
#include "common/text.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_WAITING_REPORTS = 1000, /* some 5 MB; the ledger has them all */
    /* A call has its own deadlines, but with its retries they come to minutes. A removal may be of many files. */
    SILENT_REPORT_MS = 5000,
    SILENT_REMOVAL_MS = 20000,
    FIRST_RETRY_MS = 200,
    LONGEST_RETRY_MS = 15000,
};

struct file_search {
    struct chore *chore;
    struct json *load_specs;
    const struct json *next; /* NULL once all are found */
    size_t found;
};

struct chore {
    TAILQ_ENTRY(chore) link;
    struct storage *storage;
    char *datasource;
    char *task_id;
    char *report;               /* NULL for a removal or a search */
    struct file_search *search; /* NULL for the others; a search waits among the removals */
    bool is_awaited;
    enum removal_state state;
    struct error error;
};

TAILQ_HEAD(chore_list, chore);

struct storage_queue {
    pthread_t thread;
    int ended_fd;
    pthread_mutex_t mutex;      /* guards the rest, and the chores' `is_awaited`, `state` and `error` */
    pthread_cond_t changed;     /* on the monotonic clock */
    struct chore_list removals; /* pending, or ended and not yet asked for */
    struct chore_list reports;
    size_t pending_removals, pending_reports;
    const struct chore *in_hand;
    int64_t in_hand_since_at; /* on the monotonic clock */
    unsigned failures;        /* in a row, for want of the storage */
    int64_t down_since_ms;
    struct error last_error;
    bool has_dropped_report;
    bool stopping;
};

static struct chore *chore_new(struct storage *storage, const char *datasource, const char *task_id, const char *report)
{
    struct chore *chore = mem_alloc(1, sizeof *chore);
    chore->storage = storage_retain(storage);
    chore->datasource = mem_strdup(datasource);
    chore->task_id = mem_strdup(task_id);
    chore->report = mem_strdup(report);
    return chore;
}

static struct chore_list *list_of(struct storage_queue *queue, const struct chore *chore)
{
    return chore->report != NULL ? &queue->reports : &queue->removals;
}

static void chore_free(struct chore *chore)
{
    storage_close(chore->storage);
    mem_free(chore->datasource);
    mem_free(chore->task_id);
    mem_free(chore->report);
    if (chore->search != NULL)
        json_free(chore->search->load_specs);
    mem_free(chore->search);
    mem_free(chore);
}

/* False once the time has come. */
static bool wait_until(struct storage_queue *queue, int64_t until_at)
{
    struct timespec until = {.tv_sec = until_at / SECOND_MS, .tv_nsec = until_at % SECOND_MS * 1000000};
    return pthread_cond_timedwait(&queue->changed, &queue->mutex, &until) == 0;
}

static struct chore *next_chore(struct storage_queue *queue)
{
    struct chore *chore = TAILQ_FIRST(&queue->removals);
    while (chore != NULL && chore->state != REMOVAL_PENDING)
        chore = TAILQ_NEXT(chore, link);
    return chore != NULL ? chore : TAILQ_FIRST(&queue->reports);
}

/* The chore goes to the back, since the others may be for a storage that a reload has put in place of this one. */
static void put_off(struct storage_queue *queue, struct chore *chore, const struct error *err)
{
    TAILQ_REMOVE(list_of(queue, chore), chore, link);
    TAILQ_INSERT_TAIL(list_of(queue, chore), chore, link);
    if (queue->failures++ == 0)
        queue->down_since_ms = clock_now_ms() - (clock_monotonic_ms() - queue->in_hand_since_at);
    queue->last_error = *err;
    pthread_cond_broadcast(&queue->changed);

    struct random random = random_from_system();
    int64_t retry_at =
        clock_monotonic_ms() + random_backoff_ms(&random, queue->failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    while (!queue->stopping && wait_until(queue, retry_at))
        continue;
}

/* `err` is NULL after a success. */
static void end_chore(struct storage_queue *queue, struct chore *chore, const struct error *err)
{
    queue->failures = 0;
    queue->down_since_ms = 0;
    if (chore->report != NULL)
        queue->pending_reports--;
    else
        queue->pending_removals--;

    if (chore->is_awaited) {
        chore->state = err != NULL ? REMOVAL_FAILED : REMOVAL_DONE;
        chore->error = err != NULL ? *err : (struct error){0};
    } else {
        if (err != NULL && chore->search == NULL)
            log_failure(LOG_LEVEL_WARNING, chore->report != NULL ? "report_not_filed" : "files_left", err);
        TAILQ_REMOVE(list_of(queue, chore), chore, link);
        chore_free(chore);
    }
    pthread_cond_broadcast(&queue->changed);
    eventfd_write(queue->ended_fd, 1);
}

/* A search looks for one segment in each turn, so that it can be stopped, and is not taken for a silent storage. */
static bool do_chore(const struct chore *chore, struct error *err)
{
    if (chore->search != NULL)
        return chore->search->next == NULL || storage_find(chore->storage, chore->search->next, err);
    if (chore->report != NULL)
        return storage_put_report(chore->storage, chore->datasource, chore->task_id, chore->report, err);
    return storage_remove_task(chore->storage, chore->datasource, chore->task_id, err);
}

/* After a segment was found: whether to look for another. */
static bool search_goes_on(struct chore *chore)
{
    struct file_search *search = chore->search;
    if (search == NULL || search->next == NULL)
        return false;
    search->found++;
    search->next = json_next(search->next);
    return search->next != NULL && chore->is_awaited;
}

static void *serve(void *argument)
{
    struct storage_queue *queue = argument;
    pthread_mutex_lock(&queue->mutex);
    while (!queue->stopping) {
        struct chore *chore = next_chore(queue);
        if (chore == NULL) {
            pthread_cond_wait(&queue->changed, &queue->mutex);
            continue;
        }
        queue->in_hand = chore;
        queue->in_hand_since_at = clock_monotonic_ms();
        pthread_mutex_unlock(&queue->mutex);

        struct error err;
        bool ok = do_chore(chore, &err);

        pthread_mutex_lock(&queue->mutex);
        queue->in_hand = NULL;
        if (!ok && err.kind == ERROR_UNAVAILABLE)
            put_off(queue, chore, &err);
        else if (!ok || !search_goes_on(chore))
            end_chore(queue, chore, ok ? NULL : &err);
    }
    pthread_mutex_unlock(&queue->mutex);
    return NULL;
}

static void free_chores(struct chore_list *list)
{
    for (struct chore *chore = TAILQ_FIRST(list), *next; chore != NULL; chore = next) {
        next = TAILQ_NEXT(chore, link);
        chore_free(chore);
    }
}

static void destroy(struct storage_queue *queue)
{
    free_chores(&queue->removals);
    free_chores(&queue->reports);
    if (queue->ended_fd >= 0)
        close(queue->ended_fd);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
    mem_free(queue);
}

struct storage_queue *storage_queue_new(struct error *err)
{
    struct storage_queue *queue = mem_alloc(1, sizeof *queue);
    TAILQ_INIT(&queue->removals);
    TAILQ_INIT(&queue->reports);
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    queue->ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (queue->ended_fd >= 0 && pthread_create(&queue->thread, NULL, serve, queue) == 0)
        return queue;
    destroy(queue);
    error_fill(err, ERROR_FAILED, "can't start a thread");
    return NULL;
}

bool storage_queue_free(struct storage_queue *queue, int64_t wait_ms)
{
    if (queue == NULL)
        return true;
    int64_t until_at = clock_monotonic_ms() + wait_ms;
    pthread_mutex_lock(&queue->mutex);
    while (queue->pending_removals + queue->pending_reports > 0 && queue->failures == 0 && wait_until(queue, until_at))
        continue;
    queue->stopping = true;
    bool is_stuck = queue->in_hand != NULL;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
    if (is_stuck)
        return false;
    pthread_join(queue->thread, NULL);
    destroy(queue);
    return true;
}

void storage_queue_put_report(struct storage_queue *queue, struct storage *storage, const char *datasource,
                              const char *task_id, const char *json)
{
    pthread_mutex_lock(&queue->mutex);
    bool is_full = queue->pending_reports >= MAX_WAITING_REPORTS;
    if (!is_full) {
        struct chore *chore = chore_new(storage, datasource, task_id, json);
        TAILQ_INSERT_TAIL(&queue->reports, chore, link);
        queue->has_dropped_report = queue->has_dropped_report && queue->pending_reports > 0;
        queue->pending_reports++;
        pthread_cond_broadcast(&queue->changed);
    } else if (!queue->has_dropped_report) {
        queue->has_dropped_report = true;
        log_warning("report_not_filed", "%d reports wait for deep storage, so those from %s on stay only in the ledger",
                    MAX_WAITING_REPORTS, task_id);
    }
    pthread_mutex_unlock(&queue->mutex);
}

static struct chore *find_or_add_removal(struct storage_queue *queue, struct storage *storage, const char *datasource,
                                         const char *task_id)
{
    for (struct chore *chore = TAILQ_FIRST(&queue->removals); chore != NULL; chore = TAILQ_NEXT(chore, link))
        if (chore->search == NULL && text_equal(chore->task_id, task_id))
            return chore;
    struct chore *chore = chore_new(storage, datasource, task_id, NULL);
    TAILQ_INSERT_TAIL(&queue->removals, chore, link);
    queue->pending_removals++;
    pthread_cond_broadcast(&queue->changed);
    return chore;
}

enum removal_state storage_queue_remove_task(struct storage_queue *queue, struct storage *storage,
                                             const char *datasource, const char *task_id, struct error *err)
{
    pthread_mutex_lock(&queue->mutex);
    struct chore *chore = find_or_add_removal(queue, storage, datasource, task_id);
    chore->is_awaited = true;
    enum removal_state state = chore->state;
    if (state == REMOVAL_FAILED)
        *err = chore->error;
    if (state != REMOVAL_PENDING) {
        TAILQ_REMOVE(&queue->removals, chore, link);
        chore_free(chore);
    }
    pthread_mutex_unlock(&queue->mutex);
    return state;
}

void storage_queue_abandon_task(struct storage_queue *queue, struct storage *storage, const char *datasource,
                                const char *task_id)
{
    pthread_mutex_lock(&queue->mutex);
    struct chore *chore = find_or_add_removal(queue, storage, datasource, task_id);
    chore->is_awaited = false;
    if (chore->state == REMOVAL_FAILED)
        log_failure(LOG_LEVEL_WARNING, "files_left", &chore->error);
    if (chore->state != REMOVAL_PENDING) {
        TAILQ_REMOVE(&queue->removals, chore, link);
        chore_free(chore);
    }
    pthread_mutex_unlock(&queue->mutex);
}

struct file_search *storage_queue_search(struct storage_queue *queue, struct storage *storage, const char *task_id,
                                         struct json *load_specs)
{
    struct chore *chore = chore_new(storage, NULL, task_id, NULL);
    struct file_search *search = chore->search = mem_alloc(1, sizeof *search);
    *search = (struct file_search){chore, load_specs, .next = json_first(load_specs)};
    chore->is_awaited = true;
    pthread_mutex_lock(&queue->mutex);
    TAILQ_INSERT_TAIL(&queue->removals, chore, link);
    queue->pending_removals++;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
    return search;
}

bool storage_queue_search_has_ended(struct storage_queue *queue, const struct file_search *search, size_t *found,
                                    struct error *err)
{
    pthread_mutex_lock(&queue->mutex);
    enum removal_state state = search->chore->state;
    *found = search->found;
    if (state == REMOVAL_FAILED)
        *err = search->chore->error;
    pthread_mutex_unlock(&queue->mutex);
    return state != REMOVAL_PENDING;
}

void storage_queue_search_free(struct storage_queue *queue, struct file_search *search)
{
    if (search == NULL)
        return;
    pthread_mutex_lock(&queue->mutex);
    struct chore *chore = search->chore;
    chore->is_awaited = false;
    if (chore->state != REMOVAL_PENDING) {
        TAILQ_REMOVE(&queue->removals, chore, link);
        chore_free(chore);
    }
    pthread_mutex_unlock(&queue->mutex);
}

int storage_queue_fd(const struct storage_queue *queue)
{
    return queue->ended_fd;
}

struct storage_queue_status storage_queue_status(struct storage_queue *queue)
{
    eventfd_read(queue->ended_fd, &(eventfd_t){0});
    pthread_mutex_lock(&queue->mutex);
    struct storage_queue_status status = {.waiting = queue->pending_removals + queue->pending_reports,
                                          .down_since_ms = queue->down_since_ms,
                                          .error = queue->last_error};
    const struct chore *chore = queue->in_hand;
    int64_t silent_ms = clock_monotonic_ms() - queue->in_hand_since_at;
    if (queue->failures == 0 && chore != NULL &&
        silent_ms >= (chore->report != NULL ? SILENT_REPORT_MS : SILENT_REMOVAL_MS)) {
        status.down_since_ms = clock_now_ms() - silent_ms;
        const char *what = chore->search != NULL ? "search for the files" : "removal of the files";
        error_fill(&status.error, ERROR_UNAVAILABLE, "no answer to the %s of task %s",
                   chore->report != NULL ? "upload of the report" : what, chore->task_id);
        error_add_hint(&status.error, "check deepStorage, and the way to it; tasks on the Druid runner go on");
    }
    pthread_mutex_unlock(&queue->mutex);
    return status;
}
