/* gain.h: sums over the tasks that have published, of what they replaced and what they wrote. Pure.
 * An undo counts like any task, so that it takes back from the differences what the undone tasks had added. */
#pragma once

#include "metadata/ledger/record.h"

enum gain_figure {
    GAIN_TASKS,
    GAIN_SEGMENTS_BEFORE,
    GAIN_SEGMENTS_AFTER,
    GAIN_BYTES_BEFORE,
    GAIN_BYTES_AFTER,
    GAIN_TASKS_WITH_ROWS, /* the next two sum up only those of which both are known */
    GAIN_ROWS_BEFORE,
    GAIN_ROWS_AFTER,
    GAIN_BYTES_REWRITTEN,
    GAIN_BYTES_INGESTED, /* of those, the ones that were compacted for the first time */
    GAIN_FIGURE_COUNT,
};

struct gain {
    int64_t hour_ms; /* the start of the hour in which the last of the tasks ended */
    int64_t figures[GAIN_FIGURE_COUNT];
};

int64_t gain_hour_of(int64_t instant_ms);
/* The bytes that the task rewrites and that were never compacted before. */
int64_t task_fresh_bytes(const struct task_record *task);
/* For an audited task that still has its inputs. Zeroed unless its report says what it replaced. */
struct gain gain_of_task(const struct task_record *task);
/* Each figure stops at INT64_MAX. */
void gain_add(struct gain *sum, const struct gain *gain);
/* What was added to a running total since it stood at `earlier`. */
struct gain gain_since(const struct gain *total, const struct gain *earlier);
