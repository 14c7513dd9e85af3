/* archive.h: looks up tasks and requests in the ledger, since a history holds only the open ones and the last few.
 * It has a connection of its own, which it opens when it is first asked. Safe from any thread; calls take turns.
 * It needs a read-only role. Where there is no ledger, it finds nothing. */
#pragma once

#include "metadata/db_options.h"
#include "metadata/ledger/history.h"

struct archive;

/* Copies the options. */
struct archive *archive_new(const struct db_options *options);
/* Accepts NULL. */
void archive_free(struct archive *archive);

/* Makes every later call fail at once. False if a call is under way, which may take as long as the database's timeout.
 */
bool archive_shut(struct archive *archive);

/* Zeroed, it selects every task. */
struct task_filter {
    const char *id;
    const char *datasource;
    const struct interval *overlapping;
    int64_t request_id;
    enum task_outcome outcome; /* of a task that has ended */
};

bool task_filter_selects(const struct task_filter *filter, const struct task_record *task);

/* Holds a reference to each. Starts zeroed. */
struct task_list {
    const struct task_record **items;
    size_t count, capacity;
};

/* Leaves it empty. */
void task_list_free(struct task_list *tasks);

/* A part of the tasks that a filter selects, newest first. */
struct task_page {
    const struct task_record *after; /* the last one of the page before, or NULL */
    int64_t offset;
    int64_t limit;
    bool with_reports;
};

bool archive_count_tasks(struct archive *archive, const struct task_filter *filter, int64_t *count, struct error *err);
/* Adds the page to `tasks`. They come without their payloads and inputs. */
bool archive_list_tasks(struct archive *archive, const struct task_filter *filter, struct task_page page,
                        struct task_list *tasks, struct error *err);

struct listed_request {
    struct request request;
    /* Its tasks that the ledger still has. */
    int64_t open_tasks;
    int64_t tasks_by_outcome[OUTCOME_COUNT]; /* the settled ones */
};

/* Starts zeroed. All of it lives in `arena`. */
struct request_list {
    struct arena arena;
    struct listed_request *items;
    size_t count;
    int64_t total; /* on the page or not */
};

/* A page of the requests, answered or not, newest first. `id` selects one, and 0 all. */
bool archive_list_requests(struct archive *archive, int64_t id, int64_t offset, int64_t limit,
                           struct request_list *requests, struct error *err);

struct listed_gain {
    const char *datasource;
    struct gain gain;
};

/* Starts zeroed. By datasource, and then by time. All of it lives in `arena`. */
struct gain_list {
    struct arena arena;
    struct listed_gain *items;
    size_t count;
};

/* The gains of the tasks that have ended in or after the hour of `since_ms`: an entry for each datasource, or if one is
 * named, for each of its days in UTC. Those without a task are left out. */
bool archive_list_gains(struct archive *archive, const char *datasource, int64_t since_ms, struct gain_list *gains,
                        struct error *err);
