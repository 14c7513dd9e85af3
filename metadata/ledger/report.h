/* report.h: what a task is doing or did, in one shape for all runners. A figure that a runner can't give is
 * REPORT_UNKNOWN, and null in JSON. Needs no libcurl. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "segment/interval.h"

#define REPORT_UNKNOWN INT64_C(-1)

enum report_figure {
    FIGURE_BYTES_IN,
    FIGURE_BYTES_OUT,
    FIGURE_ROWS_IN,
    FIGURE_ROWS_FILTERED,
    FIGURE_ROWS_UNPARSEABLE,
    FIGURE_ROWS_OUT,
    FIGURE_SPILLS,
    FIGURE_FETCH_MS,
    FIGURE_SEGMENTS,
    FIGURE_COUNT,
};

/* The figures' JSON keys, such as "bytesIn". */
extern const char *const report_figure_names[FIGURE_COUNT];

/* The sum of those that are known; REPORT_UNKNOWN if neither is. Stops at INT64_MAX. */
int64_t report_sum(int64_t a, int64_t b);

/* A figure over subtasks or segments. Zeroed, it has no sample and is null in JSON; otherwise
 * {"total", "min", "mean", "max"}. Where only the total was reported, `min` and `max` are REPORT_UNKNOWN. */
struct spread {
    int64_t samples, total, min, max;
};

/* Ignores REPORT_UNKNOWN. */
void spread_add(struct spread *spread, int64_t value);

enum {
    REPORT_MAX_PHASES = 12,
    REPORT_MAX_ERRORS = 3,
    REPORT_MAX_INPUTS = 1000,
};

struct report_phase {
    const char *name;
    int64_t start_ms; /* REPORT_UNKNOWN while it lies ahead */
    int64_t duration_ms;
    int64_t succeeded, failed, expected; /* subtasks, or a stage's items */
    struct spread subtask_ms;
    struct spread figures[FIGURE_COUNT];
    int64_t cpu_ms, wait_ms;
    const char *errors[REPORT_MAX_ERRORS]; /* the last ones; NULL where unused */
};

struct published_segment {
    struct interval interval;
    int64_t size_bytes;
    int64_t rows; /* may be REPORT_UNKNOWN */
    const char *version;
};

/* Sums over the segments that a task published in one chunk or in all, or over those that it replaced. */
struct published_sums {
    struct interval interval; /* only of a chunk, as is the next, which may be NULL */
    const char *version;
    int64_t segments, bytes;
    int64_t rows; /* REPORT_UNKNOWN unless every segment's are known */
};

/* Counts one more segment, whose rows may be REPORT_UNKNOWN. */
void published_sums_add(struct published_sums *sums, int64_t size_bytes, int64_t rows);

/* The segments that a task replaced. */
struct report_inputs {
    const char *const *ids;     /* NULL if they are not known */
    size_t count;               /* at most REPORT_MAX_INPUTS */
    struct published_sums sums; /* over all, named or not */
};

/* Build one on the stack, with borrowed strings. A copy owns its strings, never changes, and may be shared by threads.
 */
struct report {
    struct refcount refs;
    struct arena arena;

    bool complete;
    int64_t updated_ms;     /* the last heartbeat */
    const char *phase;      /* the current one; NULL once complete */
    double progress;        /* 0 to 1; negative if unknown */
    double rows_per_second; /* a moving average; negative if unknown */
    struct report_phase phases[REPORT_MAX_PHASES];
    size_t phase_count;
    int64_t totals[FIGURE_COUNT];
    const char *note; /* such as a missed heartbeat */
    const char *error;

    /* Set by report_conclude(). */
    bool concluded;
    const char *finding;
    struct published_sums published;
    struct spread rows_per_segment;
    const struct published_sums *chunks;
    size_t chunk_count;
    struct report_inputs inputs;
};

/* No phases, and every figure unknown. */
void report_init(struct report *report);
/* Adds a phase whose figures are all unknown. Past the limit it gives the last phase again. */
struct report_phase *report_add_phase(struct report *report, const char *name);
/* Keeps the last few that differ. */
void report_phase_add_error(struct report_phase *phase, const char *error);

/* A deep copy, with one owner. These three accept NULL. */
struct report *report_copy(const struct report *report);
const struct report *report_retain(const struct report *report);
void report_release(const struct report *report);

/* A copy of the report (or NULL), completed with what the metadata shows was published, in interval order, and with the
 * task's final error and the audit's finding (either may be NULL). Fills totals that the runner left unknown. */
struct report *report_conclude(const struct report *report, const struct published_segment *segments, size_t count,
                               const char *error, const char *finding);
/* Copies the ids into a report that is a copy, and not yet shared. */
void report_set_inputs(struct report *report, struct report_inputs inputs);

/* The form in the API, the ledger and deep storage, which docs/reports.md describes. The caller owns the result, which
 * is NULL for NULL. */
struct json *report_to_json(const struct report *report);
char *report_print(const struct report *report);
/* Reads that form; what is absent is unknown. NULL if the text is no JSON object. */
struct report *report_parse(const char *text);
