/* hold.h: the reasons for which an interval is held: it gets no task, on any runner, until a person acts. Planning
 * finds some before a task starts (coordinator/plan/verdict/hold_check.h). Others are the result of a task. */
#pragma once

#include "common/error.h"

enum hold {
    HOLD_NONE,
    HOLD_MISSING_FILTER_COLUMN,
    HOLD_MISSING_PARTITION_KEY,
    HOLD_CLUSTERED,
    HOLD_MIXED_GRANULARITIES,
    HOLD_CONFLICTING_TYPES,
    HOLD_METRIC_WITHOUT_AGGREGATOR,
    HOLD_TOO_MANY_DROPPED,
    HOLD_DROPPED_TOO_MANY,
    HOLD_UNDONE,
    HOLD_DRUID_WOULD_DAMAGE,
    HOLD_OTHER_STORAGE,
    HOLD_WEAKER_ENCRYPTION,
    HOLD_UNZIPPED,
    HOLD_DRUID_WOULD_FAIL,
    HOLD_RELEASE_TOO_OLD,
    HOLD_PROJECTION_UNFIT,
    HOLD_WORKER_NOT_READY,
    HOLD_COUNT,
};

/* Those that planning finds in what a task would lose. */
#define HOLD_FIRST_OF_LOSS HOLD_MISSING_FILTER_COLUMN
#define HOLD_LAST_OF_LOSS HOLD_METRIC_WITHOUT_AGGREGATOR

/* The codes that verdicts and the ledger use. HOLD_NONE has the code NULL. */
extern const char *const hold_codes[HOLD_COUNT];

/* What a task's hold covers. A new config or an operator's `retry` lifts each kind. */
enum hold_scope {
    HOLD_THESE_INPUTS, /* new data in the interval earns another task */
    HOLD_THE_INTERVAL,
    HOLD_THE_DATASOURCE,
    HOLD_THE_STORAGE, /* the datasource too, and a change of deepStorage also counts as a new config */
    HOLD_THE_RUNNER, /* all of the datasource's tasks on that runner; it also ends by itself, after `tamp.retryDelay` */
};

struct hold_traits {
    const char *setting; /* the config key that lifts it, or NULL */
    enum hold_scope scope;
    bool is_asked_for; /* by an operator, so that nothing has gone wrong */
};

extern const struct hold_traits hold_traits[HOLD_COUNT];

void hold_mark_error(struct error *err, enum hold hold);
/* Like error_set(), with the kind ERROR_HELD. A task that fails so ends as `held`: it publishes nothing, is not tried
 * again, and is not handed to Druid. The message and the hint become the verdict's message. */
#define error_hold(err, hold, ...) (error_fill(err, ERROR_HELD, __VA_ARGS__), hold_mark_error(err, hold), error_false())
/* HOLD_NONE unless error_hold() made the error. */
enum hold hold_of_error(const struct error *err);
