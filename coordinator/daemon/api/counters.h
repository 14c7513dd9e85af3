/* counters.h: sums over the tasks that this process has settled, and the text of Prometheus labels. */
#pragma once

#include "coordinator/plan/plan.h"
#include "metadata/ledger/report.h"

enum counter {
    COUNTER_TASKS,         /* by mode, runner and outcome */
    COUNTER_TASK_SECONDS,  /* by mode and runner */
    COUNTER_PHASE_SECONDS, /* these six by runner and phase */
    COUNTER_PHASE_CPU_SECONDS,
    COUNTER_PHASE_WAIT_SECONDS,
    COUNTER_PHASE_ITEMS,
    COUNTER_PHASE_BYTES_IN,
    COUNTER_PHASE_BYTES_OUT,
    COUNTER_FIGURES, /* plus an `enum report_figure`; by runner */
};

struct counter_series {
    int counter;
    char labels[160]; /* as they stand between the braces */
    double value;
};

/* Starts zeroed. Every label comes from a short fixed list, so there are never many series. */
struct counters {
    struct counter_series *items;
    size_t count, capacity;
};

/* Makes the series of COUNTER_TASKS exist, since Prometheus sees no increase in a series' first value. */
void counters_start_at_zero(struct counters *counters, const struct plan *plan);
/* Figures of its report that are unknown add nothing, and make no series. */
void counters_add_task(struct counters *counters, const struct task_record *task);
struct counters counters_copy(const struct counters *counters);
void counters_free(struct counters *counters);

/* Names and values in turn: LABELS("runner", name). */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Adds `name="value",...`, escaped, and with U+FFFD for bytes that are not UTF-8. */
void labels_add(struct buffer *out, const char *const *labels);
