/* trace.h: works out a task's lineage from the rows that it left. Pure.
 * Druid's task reads what is visible when it gets its lock, which may be more than was planned. So the inputs are found
 * by building the timeline as it stood under the outputs. */
#pragma once

#include "metadata/ledger/lineage.h"
#include "metadata/segment_rows.h"

/* The rows that a task wrote, in the order of segment_compare(). */
struct task_outputs {
    const struct segment_row **items;
    size_t count, capacity;
    bool are_named; /* by the runner, which so knows exactly what it read */
};

/* `rows` are all that overlap the task's interval, used or not. The result lives in `arena`, and borrows from the rows
 * and the outputs. */
struct lineage trace_lineage(const struct task_record *task, const struct task_outputs *outputs,
                             const struct row_list *rows, struct arena *arena);
