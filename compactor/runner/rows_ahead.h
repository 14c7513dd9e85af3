/* rows_ahead.h: the segment rows of several small jobs that are about to start, read in one query. A query for each
 * would take longer than their merges. Rows that change meanwhile are found under the lock, as any later change is. */
#pragma once

#include "compactor/runner/job.h"

/* Starts zeroed. */
struct rows_ahead {
    struct row_list rows;
    const char *datasource; /* NULL if nothing was read */
    struct interval interval;
    int64_t read_ms;
};

/* Rows among which are all of the first job's, or NULL if it is to read its own. The others are those that follow it in
 * the runner's list. The result is valid until the next call. */
const struct row_list *rows_ahead_find(struct rows_ahead *ahead, struct db *db, struct job *const *jobs, size_t count);
void rows_ahead_free(struct rows_ahead *ahead);
