/* undo_group.h: which tasks an undo takes back, and which of them must go together. Pure.
 * A task that came later on the same interval may have merged the earlier one's output, so it is undone too. */
#pragma once

#include "metadata/ledger/lineage.h"

/* Tasks whose intervals hang together. One commit undoes them all, or none. */
struct undo_group {
    struct interval interval;
    int64_t since_ms;            /* when the first of them finished */
    const char *const *task_ids; /* in the order in which they finished */
    size_t task_count;
};

struct undo_groups {
    const struct undo_group *items; /* ascending and disjoint */
    size_t count;
};

/* Groups the compactions among `tasks` that are not yet undone: all of them, or if `task_id` is not NULL, that one and
 * those that came after it. The result lives in `arena`, and borrows the ids. */
struct undo_groups undo_groups_find(const struct past_tasks *tasks, const char *task_id, struct arena *arena);
