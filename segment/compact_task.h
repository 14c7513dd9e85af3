/* compact_task.h: how Druid runs a `compact` task: its engine, its slots and its locks. */
#pragma once

#include "segment/wanted.h"

/* Starts the id of every task that tamp sends to Druid, placeholders included. */
#define TASK_ID_PREFIX "tamp_"
/* Starts the id of each that runs tamp's extension. */
#define WORKER_TASK_PREFIX TASK_ID_PREFIX "worker_"

enum task_mode {
    TASK_MAJOR,
    TASK_MINOR,
    TASK_UNDO, /* no compaction: it takes earlier ones back */
};

enum engine {
    ENGINE_NATIVE,
    ENGINE_MSQ,
};

/* The parts of a datasource's config that shape the task rather than its segments. */
struct task_options {
    enum engine engine;
    int32_t priority;          /* taskPriority; 25 */
    const struct json *tuning; /* tuningConfig, or NULL; its partitionsSpec and indexSpec yield to the wanted state's */
    const struct json *context; /* taskContext, or NULL */
    bool drop_existing;         /* ioConfig.dropExisting; a task turns it on by itself where it must */
};

/* The `maxNumConcurrentSubTasks` of the config, or else `sub_tasks`. */
int32_t task_sub_tasks(const struct task_options *options, int32_t sub_tasks);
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
struct task_shape task_shape_of_payload(const struct json *payload);

/* Whether a task of this mode takes a REPLACE lock, which lets appends go on, rather than an exclusive one. */
bool task_uses_concurrent_locks(const struct task_options *options, enum task_mode mode);
