/* loss.h: what a compaction loses of an input because its config says so. docs/losses.md has the rules. */
#pragma once

#include "segment/compact_task.h"
#include "segment/loss/input_schema.h"

/* Each belongs to one config key and one kind of loss; see the table in loss_summary.c. */
enum loss_cause {
    LOSS_FILTER,
    LOSS_NULL_ROWS,
    LOSS_ROLLUP,
    LOSS_QUERY_GRANULARITY,
    LOSS_DROPPED_DIMENSION,
    LOSS_CONVERTED_DIMENSION,
    LOSS_DISCOVERED_DIMENSION,
    LOSS_SORTED_LISTS,
    LOSS_CUT_STRINGS,
    LOSS_CUT_ALL_STRINGS,
    LOSS_SHADOWED_COLUMN,
    LOSS_DROPPED_METRIC,
    LOSS_CHANGED_METRIC,
    LOSS_RECOMPUTED_METRIC,
    LOSS_EMPTY_COLUMNS,
    LOSS_FINALIZED_METRICS,
    LOSS_FINALIZED_RESULTS,
    LOSS_UNNESTED_LISTS,
    LOSS_NULL_BYTES,
    LOSS_CAUSE_COUNT,
};

struct loss {
    enum loss_cause cause;
    bool is_certain;    /* false: only the input's files could tell */
    const char *column; /* NULL if it is about no column, or the input's columns are not known */
    const char *remedy; /* LOSS_NULL_ROWS: the filter that keeps them */
};

/* Starts zeroed. The caller frees `items`. */
struct loss_list {
    struct loss *items;
    size_t count, capacity;
};

/* Adds what a task of this config loses of the input. Strings live in `arena`. */
void loss_find(const struct wanted_state *wanted, const struct task_options *options, const struct input_schema *input,
               struct loss_list *losses, struct arena *arena);
/* Whether it could lose anything of any input. */
bool loss_is_possible(const struct wanted_state *wanted, const struct task_options *options);
/* Whether that member of a taskContext can change a value, on either engine. */
bool loss_is_in_context(const char *key, const char *value);

/* The losses of one cause and certainty, for people. */
struct announced_loss {
    const char *kind;  /* "rows", "columns", "types", "list_order", "time_precision" or "values" */
    const char *field; /* the config key */
    bool is_certain;
    const char *const *columns; /* sorted */
    size_t column_count;
    const char *message; /* names the field too */
};

struct loss_summary {
    const struct announced_loss *items;
    size_t count;
};

/* Reorders the list. The result lives in `arena`, and borrows nothing. */
struct loss_summary loss_summarize(struct loss_list *losses, struct arena *arena);
