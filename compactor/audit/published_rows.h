/* published_rows.h: the rows above the inputs of a task that has ended, on which the audit's checks work. */
#pragma once

#include "metadata/ledger/record.h"
#include "metadata/segment_rows.h"

/* Start with `{.task = ...}`. */
struct published_rows {
    struct task_record *task;
    int64_t latest_end_ms;  /* for queries on the task's interval; may be 0 */
    struct row_list all;    /* of that interval, used or not; empty if the next is set */
    const char *unreadable; /* what is wrong with a used one of them, or NULL */
    struct row_list newer;  /* of versions above every input's */
    /* One segment of each compacted chunk among them that lies inside the task's interval. */
    struct {
        const struct segment **items;
        size_t count, capacity;
    } chunks;
};

/* Free it after a failure too. ERROR_CORRUPT names a row that can't be read. */
bool published_rows_read(struct published_rows *published, struct db *db, struct error *err);
/* Adds the interval's rows that are above the version and were created since then; NULL and 0 let all through. They
 * may borrow from `published`. Fails as published_rows_read() does. */
bool published_rows_select(const struct published_rows *published, struct db *db, const char *above_version,
                           int64_t created_since_ms, struct row_list *rows, struct error *err);
void published_rows_free(struct published_rows *published);

/* The lowest of `chunks` that covers the interval with a version above `version`; NULL if none does. */
const struct segment *published_rows_chunk_above(const struct published_rows *published, struct interval interval,
                                                 const char *version);
/* Adds to the task's finding. An audit may be repeated, so what the finding already says is left out. */
PRINTF_LIKE(2) void published_rows_add_finding(const struct published_rows *published, const char *format, ...);

static inline bool in_same_chunk(const struct segment *a, const struct segment *b)
{
    return interval_equal(a->interval, b->interval) && text_equal(a->version, b->version);
}
