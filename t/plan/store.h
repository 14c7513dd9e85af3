/* store.h: a model of Druid's segments table, and of what ingestion and compaction tasks do to it.
 * A segment's rows are spread evenly over its interval, so that the rows of any slice can be counted exactly. */
#pragma once

#include "metadata/catalog/catalog.h"
#include "metadata/ledger/record.h"

struct table {
    const char *datasource;
    struct {
        struct segment *items; /* in the order of segment_compare() */
        size_t count, capacity;
    } segments;
    struct {
        const struct compaction_state **items; /* entry 0 is NULL */
        size_t count, capacity;
    } states;
    struct {
        struct bad_row *items;
        size_t count, capacity;
    } bad_rows;
    const struct snapshot *snapshot; /* NULL after a change */
};

/* A zeroed store is empty. */
struct store {
    struct arena arena;
    struct state_pool *pool;
    struct {
        struct table **items; /* in strcmp order */
        size_t count, capacity;
    } tables;
    int64_t versions; /* handed out so far */
};

void store_free(struct store *store);
/* Made if it is missing. */
struct table *store_table(struct store *store, const char *datasource);
/* Sorts above every earlier one. */
const char *store_new_version(struct store *store);
/* The state's `state_index` in the table. */
uint32_t store_intern(struct store *store, struct table *table, const struct json *json);

void table_add(struct table *table, const struct segment *segments, size_t count);
/* Gives the segment the version, partition and core count that an append to its interval would get. */
void table_allocate(struct store *store, struct table *table, struct segment *segment);
/* Marks unused what is wholly overshadowed inside the interval, as the Coordinator does. */
void table_tidy(struct table *table, struct interval interval);
int64_t table_visible_rows(const struct table *table, struct interval interval);

enum output_kind {
    OUTPUT_FAITHFUL,
    OUTPUT_NOTHING,     /* the task succeeds, and publishes no segment */
    OUTPUT_NO_STATE,    /* its segments carry no state */
    OUTPUT_WRONG_STATE, /* they carry one that ignores the task's indexSpec */
};

/* Does what the task's payload asks. False, with nothing changed, if Druid would refuse the commit. */
bool store_publish(struct store *store, const struct task_record *task, enum output_kind kind, int64_t now_ms);
/* `contents` with the store's snapshots, of which those of unchanged tables stay the same. */
const struct catalog *store_catalog(struct store *store, struct catalog contents);
