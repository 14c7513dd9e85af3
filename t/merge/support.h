/* support.h: segments made from JSON rows, and merges of them in a test's own folder. */
#pragma once

#include "compactor/merge/merge.h"
#include "t/support/cases.h"

#define DAY_ONE "2024-03-01T00:00:00.000Z/2024-03-02T00:00:00.000Z"
#define DAY_ONE_MS INT64_C(1709251200000)

/* Tasks, for test_json(). */
#define FILTER(text) "{'transformSpec':{'filter':" text "}}"
#define PARTITIONS(text) "{'tuningConfig':{'partitionsSpec':" text "}}"

/* Writes a segment of these rows, in their order, and appends its payload as the next partition of version "1".
 * `columns` reads as "city:string n:long x:autoDouble total:longSum": a dimension's type or an aggregator.
 * The type "json" holds any values, in the layout that they need. A sketch is given in base64.
 * A row holds __time in milliseconds after DAY_ONE_MS. Takes `rows`. Returns the payload.
 * `metadata` is NULL, or for test_json() members that replace those of metadata.drd, or "null" to leave that out. */
struct json *add_segment(struct json *payloads, const char *interval, const char *columns, struct json *rows,
                         const char *metadata);

/* The case.json of an unpacked case, with the inputs' paths made absolute. The caller owns it. */
struct json *load_case(const char *folder);

struct trial {
    /* Optional settings. */
    struct merge_limits limits;
    int64_t subtotal_rows;
    bool downloads; /* the merge takes the inputs for downloads, and so may spill early */
    void (*on_progress)(void *trial, const struct merge_progress *progress);
    struct file_options files;
    const char *interval; /* of the task; by default all of time */

    struct json *outputs; /* NULL after a failure */
    struct merge_progress totals;
    struct error err;
    bool accepted; /* by merge_accepts() */
    char scratch_folder[256];
};

/* Merges the payloads that overlap the interval, where no later version hides them. True on success. */
bool trial_run(struct trial *trial, const struct json *task, const struct json *payloads);
/* The rows of one output, and of all in their order. The caller owns them. */
struct json *output_rows(const struct json *payload);
struct json *trial_rows(const struct trial *trial);
/* A digest of the outputs' files and payloads, but for their paths. */
uint64_t trial_digest(const struct trial *trial);
/* Runs a trial that has succeeded again within these limits, and fails the test unless every byte is the same. Returns
 * the totals of that run. */
struct merge_progress assert_same_within(const struct trial *trial, const struct json *task,
                                         const struct json *payloads, struct merge_limits limits, bool downloads);
/* The same with so many rows in memory at once: for inputs that are downloads, and then for those that are not. */
struct merge_progress assert_same_in_pieces(const struct trial *trial, const struct json *task,
                                            const struct json *payloads, int64_t piece_rows);
/* The same in about so many pieces, which must spill. If it has combined rows, also with several subtotals. */
void assert_same_when_spilled(const struct trial *trial, const struct json *task, const struct json *payloads,
                              int64_t piece_count);
/* The limit that a refusal names as enough. */
int64_t asked_bytes(const struct error *err);
void trial_free(struct trial *trial);

/* Appends the items of the array `from`, and frees it. */
void move_items(struct json *to, struct json *from);
const char *payload_path(const struct json *payload);
struct interval interval_of_text(const char *text);
/* In one chunk, and under hashed partitioning in one bucket. */
bool payloads_are_counterparts(const struct json *a, const struct json *b);
/* Fails the test unless the payload's compaction state satisfies the config. */
void assert_state_is_wanted(const struct json *payload, const struct json *config);
/* Fails the test unless both arrays hold the same rows, in any order. */
void assert_same_rows(const struct json *found, const struct json *expected);
