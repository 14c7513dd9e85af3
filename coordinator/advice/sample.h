/* sample.h: some of a datasource's segments in a scratch folder, to be merged under one config after another. */
#pragma once

#include "compactor/merge/merge.h"
#include "coordinator/advice/advice.h"
#include "coordinator/config/config.h"

struct trial_setting {
    const struct config *config;
    const char *scratch_folder; /* exists, and is the caller's to remove */
    int64_t deadline_at;        /* on the monotonic clock */
    /* `step` is tamp's own word for what is being tried. */
    void (*on_progress)(void *context, const char *step, double fraction);
    void *context;
};

/* A string dimension that has one value in each row. */
struct key_candidate {
    const char *name;
    uint32_t cardinality;
    double top_share; /* of the rows that have its commonest value */
};

struct sample {
    const struct trial_setting *setting;
    struct arena arena;
    const char *folder;
    struct merge_request request; /* with the fetched inputs, and no spec */
    int64_t input_bytes;
    bool is_fresh;      /* most of its bytes were never compacted */
    int64_t longest_ms; /* that one of its merges has taken */
    bool is_out_of_time;

    /* From its first merge. */
    struct {
        struct key_candidate *items; /* the lowest cardinality first */
        size_t count, capacity;
    } keys;
    struct json *dimensions; /* as a dimensionsSpec lists them; NULL if one has a type that it can't name */
    bool is_rolled_up, has_json, has_complex;
};

/* Fetches the segments of one of the advice's chunks, or the first of a large one. Close the sample either way. */
bool sample_open(struct sample *sample, const struct trial_setting *setting, const struct advice *advice,
                 struct error *err);
void sample_close(struct sample *sample);

/* Merges it as the keys of a datasource's file say, and throws the result away. ERROR_LIMIT, and `is_out_of_time`, if
 * that would not end by the deadline. */
bool sample_merge(struct sample *sample, const char *step, const struct json *settings, struct merge_progress *totals,
                  struct error *err);
