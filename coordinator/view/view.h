/* view.h: the JSON that users see, for the daemon and for `tampctl --local` alike. docs/api.md gives its shapes.
 * A document comes out in pieces, so that a list of any length needs little memory. */
#pragma once

#include "coordinator/view/health.h"
#include "metadata/ledger/archive.h"

enum view_kind {
    VIEW_STATUS,
    VIEW_CANDIDATES,
    VIEW_EXPLAIN,
    VIEW_STATES,
    VIEW_TASKS,
    VIEW_TASK,
    VIEW_STRIPS, /* every interval's verdict in a compact form, for the status page */
    VIEW_REQUESTS,
    VIEW_DRY_RUN, /* what a `run` would do */
    VIEW_GAINS,
    VIEW_KIND_COUNT,
};

/* Every document's "version". */
#define VIEW_FORMAT_VERSION 1
/* A limit that cuts nothing. */
#define VIEW_WHOLE INT64_MAX

struct view_query {
    enum view_kind kind;
    const char *datasource;    /* NULL for all; VIEW_EXPLAIN and VIEW_DRY_RUN need one */
    struct interval interval;  /* for those two */
    enum request_mode mode;    /* VIEW_DRY_RUN */
    const char *task_id;       /* VIEW_TASK */
    int64_t request_id;        /* only this request, or with VIEW_TASKS its tasks; 0 for all */
    enum task_outcome outcome; /* VIEW_TASKS; OUTCOME_NONE for all */
    int64_t since_ms;          /* VIEW_GAINS; 0 for all time */
    bool only_open;            /* VIEW_TASKS: those that have not ended */
    bool all;                  /* VIEW_CANDIDATES: also what is compacted or unmanaged */
    bool segments;             /* VIEW_CANDIDATES and VIEW_EXPLAIN: list each interval's segments */
    bool managed_first;        /* VIEW_STATUS: so that a page of the list is not filled by unmanaged datasources */
    int64_t offset;            /* the page of the document's list */
    int64_t limit;
    int64_t segment_limit; /* for each interval */
};

/* The query for a whole document. */
struct view_query view_query_of(enum view_kind kind);
/* False for the kinds that read the ledger alone. */
bool view_needs_plan(enum view_kind kind);
/* An interval as a user typed it; a bare date is that day in UTC. Fails with ERROR_CONFIG, also if it is empty. */
bool view_parse_interval(const char *text, struct interval *interval, struct error *err);
/* Likewise. */
bool view_parse_outcome(const char *text, enum task_outcome *outcome, struct error *err);
/* An instant, or a period that counts back from now. Fails with ERROR_CONFIG. */
bool view_parse_since(const char *text, int64_t *since_ms, struct error *err);
/* A warning's text, in `arena`: "consequence: message (hint)". */
const char *view_warning_text(struct arena *arena, const char *consequence, const struct error *cause);

struct view_source {
    const struct plan *plan; /* may be NULL unless view_needs_plan() */
    const struct history *history;
    struct archive *archive;     /* for requests, and for the tasks that the history no longer has */
    const struct health *health; /* NULL outside the daemon */
    const char *const *warnings; /* what could not be read, beyond the catalog's and the config's own */
    size_t warning_count;
};

struct view;

/* Borrows all that `source` and `query` point to. On failure: NULL, with ERROR_NOT_FOUND for an unknown datasource,
 * task or request. */
struct view *view_open(const struct view_source *source, const struct view_query *query, struct error *err);
/* Adds the next piece, of some tens of kilobytes, to `out`. False once the document has ended or broken off. */
bool view_read(struct view *view, struct buffer *out);
/* Whether it broke off, because the ledger could not be read. */
bool view_has_failed(const struct view *view, struct error *err);
/* Accepts NULL. */
void view_close(struct view *view);
