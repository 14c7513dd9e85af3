#include "coordinator/plan/schedule/task_new.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    ID_MAX_NAME_BYTES = 100, /* Druid's id columns hold 255, and MSQ's workers add to the id */
};

const char *task_make_id(struct arena *arena, enum task_mode mode, const char *datasource, int64_t now_ms,
                         uint64_t salt)
{
    char name[ID_MAX_NAME_BYTES + 1] = "";
    for (size_t i = 0; i < ID_MAX_NAME_BYTES && datasource[i] != '\0'; i++) {
        bool is_safe = isascii(datasource[i]) && (isalnum((unsigned char)datasource[i]) || datasource[i] == '-');
        name[i] = (char)(is_safe ? datasource[i] : '_');
    }
    struct instant_text now = instant_format(now_ms);
    char compact[sizeof now.text] = "";
    for (size_t from = 0, to = 0; now.text[from] != '.' && now.text[from] != '\0'; from++) {
        if (isalnum((unsigned char)now.text[from]))
            compact[to++] = now.text[from];
    }
    return arena_printf(arena, TASK_ID_PREFIX "%s_%s_%s_%08" PRIx32, task_mode_names[mode], name, compact,
                        (uint32_t)(salt ^ salt >> 32));
}

/* Always named: left to guess, Druid fails on a chunk whose length is not one of its standard ones. */
static struct granularity target_granularity(const struct task_order *order)
{
    const struct granularity *configured = order->wanted->segment_granularity;
    return configured != NULL ? *configured : granularity_of_interval(order->interval);
}

static bool any_clipped(const struct task_order *order)
{
    for (size_t i = 0; i < order->input_count; i++) {
        if (order->inputs[i].clipped)
            return true;
    }
    return false;
}

/* A bucket that gets no row gets no segment, so its inputs would stay visible and stale for ever. dropExisting covers
 * it with a tombstone, and is safe because no input reaches outside the interval. */
static bool may_leave_bucket_empty(const struct task_order *order)
{
    bool has_data = false;
    for (size_t i = 0; i < order->input_count; i++)
        has_data = has_data || !order->inputs[i].tombstone;
    struct granularity target = target_granularity(order);
    return !has_data || order->wanted->has_filter || any_clipped(order) ||
           !granularity_is_bucket(&target, order->interval);
}

static struct json *make_descriptors(const struct task_order *order)
{
    struct json *descriptors = json_new_array();
    for (size_t i = 0; i < order->input_count; i++) {
        const struct task_input *input = &order->inputs[i];
        if (!input->rewritten)
            continue;
        struct json *descriptor = json_new_object();
        json_set_string(descriptor, "itvl", interval_format(input->interval).text);
        json_set_string(descriptor, "ver", input->version);
        json_set_int64(descriptor, "part", input->partition);
        json_append(descriptors, descriptor);
    }
    return descriptors;
}

static struct json *make_io_config(const struct task_order *order, enum task_mode mode)
{
    struct json *io_config = json_new_object();
    json_set_string(io_config, "type", "compact");
    struct json *input_spec = json_set(io_config, "inputSpec", json_new_object());
    json_set_string(input_spec, "type", mode == TASK_MINOR ? "minor" : "interval");
    json_set_string(input_spec, "interval", interval_format(order->interval).text);
    if (mode == TASK_MINOR)
        json_set(input_spec, "segments", make_descriptors(order));
    json_set_bool(io_config, "dropExisting",
                  order->options->drop_existing || mode == TASK_MINOR || order->options->engine == ENGINE_MSQ ||
                      may_leave_bucket_empty(order));
    return io_config;
}

static struct json *copy_object(const struct json *object)
{
    return json_is_object(object) ? json_copy(object) : json_new_object();
}

static struct json *make_tuning(const struct task_order *order)
{
    /* Each of these shapes segments, which is for the wanted state alone to do. */
    static const char *const superseded[] = {"partitionsSpec", "indexSpec",           "maxRowsPerSegment",  "numShards",
                                             "maxTotalRows",   "partitionDimensions", "targetPartitionSize"};
    struct json *tuning = copy_object(order->options->tuning);
    for (size_t i = 0; i < COUNT_OF(superseded); i++)
        json_remove(tuning, superseded[i]);
    json_set_string(tuning, "type", "index_parallel");
    if (order->options->engine != ENGINE_MSQ)
        json_set_int64(tuning, "maxNumConcurrentSubTasks", task_sub_tasks(order->options, order->sub_tasks));
    return tuning;
}

static struct json *make_context(const struct task_order *order, enum task_mode mode)
{
    const struct task_options *options = order->options;
    struct json *context = copy_object(options->context);
    json_set_int64(context, "priority", options->priority);
    json_set_bool(context, "storeCompactionState", true);
    json_set_bool(context, "forceTimeChunkLock", true);
    /* Druid would redo every segment whose fingerprint has no row in its own table. */
    json_remove(context, "indexingStateFingerprint");
    bool concurrent = task_uses_concurrent_locks(options, mode);
    if (concurrent || json_get(context, "useConcurrentLocks") != NULL)
        json_set_bool(context, "useConcurrentLocks", concurrent);
    if (concurrent)
        json_remove(context, "taskLockType");
    if (options->engine == ENGINE_MSQ)
        json_set_int64(context, "maxNumTasks", task_slots(options, order->wanted->partitioning, order->sub_tasks));
    return context;
}

static char *print_payload(const struct task_order *order, enum task_mode mode)
{
    struct json *payload = json_new_object();
    json_set_string(payload, "type", "compact");
    json_set_string(payload, "id", order->id);
    json_set_string(payload, "dataSource", order->datasource);
    json_set(payload, "ioConfig", make_io_config(order, mode));
    json_set(payload, "tuningConfig", make_tuning(order));
    struct compaction_spec spec = order->wanted->spec;
    spec.has_segment_granularity = true;
    spec.segment_granularity = target_granularity(order);
    compaction_spec_write(&spec, payload);
    if (order->options->engine == ENGINE_MSQ) /* which refuses the key, even at its default */
        json_remove(json_member(json_member(payload, "tuningConfig"), "partitionsSpec"), "maxTotalRows");
    json_set(payload, "context", make_context(order, mode));
    json_set_string(json_set(payload, "compactionRunner", json_new_object()), "type",
                    order->options->engine == ENGINE_MSQ ? "msq" : "native");
    char *text = json_print(payload);
    json_free(payload);
    return text;
}

static void take_inputs(struct task_record *task, const struct task_order *order)
{
    struct task_input *inputs = arena_copy(&task->arena, order->inputs, order->input_count, sizeof *inputs);
    for (size_t i = 0; i < order->input_count; i++) {
        struct task_input *input = &inputs[i];
        bool same_version = i > 0 && text_equal(input->version, inputs[i - 1].version);
        input->version = same_version ? inputs[i - 1].version : arena_strdup(&task->arena, input->version);
        input->rewritten = input->rewritten || task->mode == TASK_MAJOR;
        if (!input->rewritten)
            continue;
        task->input_segments++;
        if (__builtin_add_overflow(task->input_bytes, input->size_bytes, &task->input_bytes))
            task->input_bytes = INT64_MAX;
    }
    task->inputs = inputs;
    task->input_count = order->input_count;
}

static struct task_record *make_record(const struct task_order *order, enum task_mode mode)
{
    struct task_record *task = task_record_new();
    task->state = TASK_INTENT;
    task->mode = mode;
    task->interval = order->interval;
    task->slots = task_slots(order->options, order->wanted->partitioning, order->sub_tasks);
    /* Where the config leaves rollup open, the task takes it from the segment files, which planning can't see. */
    bool may_roll_up = order->wanted->spec.rollup || !order->wanted->spec.has_rollup;
    task->may_drop_rows = order->wanted->has_filter || may_roll_up || any_clipped(order);
    task_record_set(task, &task->id, order->id);
    task_record_set(task, &task->datasource, order->datasource);
    take_inputs(task, order);
    char *payload = print_payload(order, mode);
    task_record_set(task, &task->payload, payload);
    mem_free(payload);
    return task;
}

static bool check_closed(const struct task_order *order, struct error *err)
{
    if (order->input_count == 0)
        return error_set(err, ERROR_UNSUPPORTED, "it holds no segment");
    if (interval_reaches_eternity(order->interval))
        return error_set(err, ERROR_UNSUPPORTED, "it reaches eternity");
    for (size_t i = 0; i < order->input_count; i++) {
        if (!interval_contains(order->interval, order->inputs[i].interval))
            return error_set(err, ERROR_UNSUPPORTED, "a segment of %s crosses its edge, and would lose rows",
                             interval_format(order->inputs[i].interval).text);
    }
    struct granularity target = target_granularity(order);
    if (!interval_equal(granularity_widen(&target, order->interval), order->interval))
        return error_set(err, ERROR_UNSUPPORTED, "it cuts through a bucket of the segmentGranularity");
    return true;
}

static bool check_minor(const struct task_order *order, struct error *err)
{
    struct granularity target = target_granularity(order);
    if (order->wanted->partitioning != PARTITIONING_DYNAMIC)
        return error_set(err, ERROR_UNSUPPORTED, "the partitioning is not dynamic");
    if (!granularity_is_bucket(&target, order->interval))
        return error_set(err, ERROR_UNSUPPORTED, "it is more than one bucket of the segmentGranularity");
    bool rewrites = false;
    for (size_t i = 0; i < order->input_count; i++) {
        const struct task_input *input = &order->inputs[i];
        if (!interval_equal(input->interval, order->interval) || input->clipped ||
            !text_equal(input->version, order->inputs[0].version))
            return error_set(err, ERROR_UNSUPPORTED, "its segments are not one chunk of the segmentGranularity");
        if (input->tombstone && !input->rewritten)
            return error_set(err, ERROR_UNSUPPORTED, "Druid can't carry a tombstone into a new version");
        rewrites = rewrites || input->rewritten;
    }
    return rewrites || error_set(err, ERROR_UNSUPPORTED, "no segment is to be rewritten");
}

static struct task_record *refuse(const struct task_order *order, enum task_mode mode, struct error *err)
{
    error_wrap(err, "no %s task can run on %s %s", task_mode_names[mode], order->datasource,
               interval_format(order->interval).text);
    return NULL;
}

struct task_record *task_new_major(const struct task_order *order, struct error *err)
{
    return check_closed(order, err) ? make_record(order, TASK_MAJOR) : refuse(order, TASK_MAJOR, err);
}

struct task_record *task_new_minor(const struct task_order *order, struct error *err)
{
    bool ok = check_closed(order, err) && check_minor(order, err);
    return ok ? make_record(order, TASK_MINOR) : refuse(order, TASK_MINOR, err);
}
