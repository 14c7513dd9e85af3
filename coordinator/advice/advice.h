/* advice.h: the config that would suit one datasource, with a reason for each choice, and what it would gain.
 * No advised setting loses data. advice_from_metadata() is pure; trial.h refines its result by merging. */
#pragma once

#include "segment/granularity.h"
#include "segment/snapshot.h"

/* Druid's manual recommends about five million rows, and 300 to 700 MB. */
#define GOOD_SEGMENT_ROWS INT64_C(5000000)
#define GOOD_SEGMENT_BYTES INT64_C(500000000)

struct finding {
    const char *code;
    const char *setting; /* the key that it explains, such as "tamp.minAge"; NULL if none */
    const char *message;
};

/* The visible segments of one time chunk to be. */
struct advised_chunk {
    struct interval interval;
    int64_t segments, bytes;
    int64_t fresh_bytes; /* of those that were never compacted */
    int64_t rows;        /* -1 if unknown */
};

struct advice {
    struct arena arena;
    const char *datasource;
    struct json *config; /* a whole datasource file */
    struct {
        struct finding *items;
        size_t count, capacity;
    } findings;
    struct advised_chunk now; /* all of the datasource; its interval means nothing */
    int64_t predicted_segments, predicted_bytes;

    struct {
        struct advised_chunk *items; /* ascending */
        size_t count, capacity;
    } chunks;
    bool has_age_rule;     /* what shapes whole chunks goes there, so that younger data can have minor tasks */
    bool keeps_partitions; /* somebody has chosen them, presumably for the queries */
};

struct advice advice_from_metadata(const struct snapshot *snapshot);
void advice_free(struct advice *advice);

PRINTF_LIKE(4)
void advice_add_finding(struct advice *advice, const char *code, const char *setting, const char *format, ...);
/* The object at a path such as "tuningConfig.indexSpec" below `root`, which is made if need be. */
struct json *advice_section(struct json *root, const char *path);
/* The part of the config that applies to data which has stopped changing: the rule by age, or else all of it. */
struct json *advice_final_settings(const struct advice *advice);

/* What compaction makes of the input, for a prediction. */
struct compaction_yield {
    double fresh_bytes, compacted_bytes; /* out, for each byte in */
    double rows_per_row;                 /* out, for each row in */
    double rows_per_byte;                /* in, where the metadata has no count; 0 if unknown */
    int64_t rows_per_segment;
};

/* The segments that one of the advice's chunks will have. */
int64_t advice_chunk_segments(const struct advised_chunk *chunk, const struct compaction_yield *yield);
void advice_predict(struct advice *advice, const struct compaction_yield *yield);
/* For qsort: the one that would lose the most segments comes first. */
int advice_compare(const void *left, const void *right);
