/* queue.h: the chores in deep storage that the leader must not wait for, done in turn on a thread of their own.
 * No call here blocks on the storage, and all are safe from any thread. A chore retains the storage that it is given.
 * One that finds the storage unavailable is tried again until it is back. */
#pragma once

#include "compactor/storage/storage.h"

struct storage_queue;

/* On failure: NULL. */
struct storage_queue *storage_queue_new(struct error *err);
/* Gives the waiting chores up to `wait_ms`, and drops the rest. False if one is still stuck in a call: then nothing is
 * freed, and the process must end. Accepts NULL. */
bool storage_queue_free(struct storage_queue *queue, int64_t wait_ms);

/* As storage_put_report(). A failure is only logged, and so is a report that finds the queue full. */
void storage_queue_put_report(struct storage_queue *queue, struct storage *storage, const char *datasource,
                              const char *task_id, const char *json);

enum removal_state {
    REMOVAL_PENDING,
    REMOVAL_DONE,
    REMOVAL_FAILED, /* `err` says why; it is never ERROR_UNAVAILABLE */
};

/* As storage_remove_task(). The first call for a task queues the removal, ahead of all reports. Call again until it is
 * no longer pending; the call after that would queue another. */
enum removal_state storage_queue_remove_task(struct storage_queue *queue, struct storage *storage,
                                             const char *datasource, const char *task_id, struct error *err);
/* The same for a caller that will not ask again. A failure is only logged. */
void storage_queue_abandon_task(struct storage_queue *queue, struct storage *storage, const char *datasource,
                                const char *task_id);

/* A search for the files of some segments, as storage_find() makes it. It ends at the first that is not found. */
struct file_search;

/* Takes `load_specs`, an array. The task's id is for messages. */
struct file_search *storage_queue_search(struct storage_queue *queue, struct storage *storage, const char *task_id,
                                         struct json *load_specs);
/* False while it goes on. Then `*found` counts the segments that were found; if those are not all, `err` says why the
 * next one was not, and is never ERROR_UNAVAILABLE. */
bool storage_queue_search_has_ended(struct storage_queue *queue, const struct file_search *search, size_t *found,
                                    struct error *err);
/* Stops it if it goes on. Accepts NULL. */
void storage_queue_search_free(struct storage_queue *queue, struct file_search *search);

/* Readable when a chore has ended since the last storage_queue_status(). */
int storage_queue_fd(const struct storage_queue *queue);

struct storage_queue_status {
    size_t waiting;        /* chores, with the one in hand */
    int64_t down_since_ms; /* since when the storage has been silent or unavailable; 0 if it is not */
    struct error error;    /* while it is */
};

struct storage_queue_status storage_queue_status(struct storage_queue *queue);
