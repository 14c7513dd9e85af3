#include "segment/compact_task.h"

#include <strings.h>

enum {
    MSQ_MIN_TASKS = 2, /* the controller and one worker */
    MAX_SLOTS = 1000000,
};

/* Druid takes a number also as a string. */
static int32_t read_count(const struct json *object, const char *key, int32_t fallback)
{
    const struct json *member = json_get(object, key);
    int64_t count = fallback;
    if (member == NULL ||
        !(json_is_string(member) ? text_to_int64(json_text(member), &count) : json_to_int64(member, &count)))
        count = fallback;
    return (int32_t)MIN_OF(MAX_OF(count, 1), MAX_SLOTS);
}

int32_t task_sub_tasks(const struct task_options *options, int32_t sub_tasks)
{
    return read_count(options->tuning, "maxNumConcurrentSubTasks", sub_tasks);
}

int32_t task_slots(const struct task_options *options, enum partitioning partitioning, int32_t sub_tasks)
{
    if (options->engine == ENGINE_MSQ) {
        int32_t tasks = read_count(options->context, "maxNumTasks", sub_tasks + 1);
        return MAX_OF(tasks, MSQ_MIN_TASKS);
    }
    int32_t workers = task_sub_tasks(options, sub_tasks);
    return workers > 1 || partitioning == PARTITIONING_RANGE ? workers + 1 : 1;
}

struct task_shape task_shape_of_payload(const struct json *payload)
{
    const char *runner = json_get_string(json_get(payload, "compactionRunner"), "type", "native");
    struct task_options options = {
        .engine = strcasecmp(runner, "msq") == 0 ? ENGINE_MSQ : ENGINE_NATIVE,
        .tuning = json_get(payload, "tuningConfig"),
        .context = json_get(payload, "context"),
    };
    struct partitions_spec partitions;
    struct error ignored; /* a task that Druid will refuse has a shape until then */
    partitions_spec_read(json_get(options.tuning, "partitionsSpec"), &partitions, &ignored);
    struct task_shape shape = {
        .engine = options.engine, .partitioning = partitions.kind, .fixed_shards = partitions.shard_count > 0};
    shape.slots = task_slots(&options, shape.partitioning, 1);
    return shape;
}

bool task_uses_concurrent_locks(const struct task_options *options, enum task_mode mode)
{
    return mode == TASK_MINOR || json_get_bool(options->context, "useConcurrentLocks", false) ||
           strcasecmp(json_get_string(options->context, "useConcurrentLocks", ""), "true") == 0 ||
           strcasecmp(json_get_string(options->context, "taskLockType", ""), "REPLACE") == 0;
}
