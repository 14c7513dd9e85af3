/* task.h: makes major and minor tasks. Each constructor enforces its own conditions and sets whatever Druid needs,
 * so that no caller can make a task that loses rows or never converges. Pure: needs neither libcurl nor libpq. */
#pragma once

#include "metadata/ledger/record.h"
#include "segment/segment.h"
#include "segment/wanted.h"

/* Starts the id of every task that tamp sends to Druid, placeholders included. */
#define TASK_ID_PREFIX "tamp_"

enum engine {
    ENGINE_NATIVE,
    ENGINE_MSQ,
};

/* The parts of a datasource's config that shape the task rather than its segments. */
struct task_options {
    enum engine engine;
    int32_t priority;     /* taskPriority; 25 */
    const cJSON *tuning;  /* tuningConfig, or NULL; its partitionsSpec and indexSpec yield to the wanted state's */
    const cJSON *context; /* taskContext, or NULL */
    bool drop_existing;   /* ioConfig.dropExisting; a task turns it on by itself where it must */
};

struct task_order {
    const char *id;
    const char *datasource;
    struct interval interval; /* closed: no target bucket or visible segment crosses its edge */
    const struct wanted_state *wanted;
    const struct task_options *options;
    const struct task_input *inputs; /* every visible segment in the interval, in the order of segment_compare() */
    size_t input_count;
    int32_t sub_tasks; /* maxNumConcurrentSubTasks, where the config leaves it open */
};

/* Both give a record in the state `intent` with its id, datasource, interval, mode, payload, inputs, input totals,
 * slots (as Druid counts them) and `may_drop_rows`; the caller fills in the rest. NULL if a condition fails. */
/* Rewrites every input. */
struct task_record *task_new_major(const struct task_order *order, struct error *err);
/* Rewrites the inputs marked `rewritten`. They form one chunk with the others, whose granularity stays, and the
 * partitioning is dynamic. */
struct task_record *task_new_minor(const struct task_order *order, struct error *err);

/* NULL unless the segment was visible when the task was planned. */
const struct task_input *task_find_input(const struct task_record *task, const struct segment *segment);

/* The rows that the task has to read; -1 unless each input that it rewrites has a count, and is wholly visible. */
int64_t task_input_rows(const struct task_record *task);

/* The slots that Druid counts for a task of this config. */
int32_t task_slots(const struct task_options *options, enum partitioning partitioning, int32_t sub_tasks);

/* How Druid will run a task. */
struct task_shape {
    enum engine engine;
    enum partitioning partitioning;
    bool fixed_shards; /* hashed with numShards */
    int32_t slots;     /* above 1: it has subtasks */
};

/* From any `compact` task's JSON, whoever made it. */
struct task_shape task_shape_of_payload(const cJSON *payload);

/* Whether a task of this mode takes a REPLACE lock, which lets appends go on, rather than an exclusive one. */
bool task_uses_concurrent_locks(const struct task_options *options, enum task_mode mode);
/* "tamp_<mode>_<datasource>_<time>_<salt>", with only characters that are safe in Druid's ids, URLs and paths. */
const char *task_make_id(struct arena *arena, enum task_mode mode, const char *datasource, int64_t now_ms,
                         uint64_t salt);
