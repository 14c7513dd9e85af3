#include "coordinator/config/combination.h"

#include "segment/spec/aggregator.h"

#include <stdio.h>
#include <strings.h>

bool combination_granularity(const struct wanted_state *wanted, const char *key, struct granularity *granularity)
{
    const struct json *json = json_get(json_get(wanted->specs, "granularitySpec"), key);
    struct error ignored;
    return json != NULL && granularity_parse(json, granularity, &ignored);
}

static bool check_granularities(const struct node *node, const struct wanted_state *wanted, struct error *err)
{
    struct granularity query;
    if (wanted->segment_granularity == NULL || !combination_granularity(wanted, "queryGranularity", &query) ||
        query.kind == GRANULARITY_ALL ||
        granularity_nominal_ms(&query) <= granularity_nominal_ms(wanted->segment_granularity))
        return true;
    node_error(node, "granularitySpec.queryGranularity", err,
               "coarser than segmentGranularity, so rows would fall outside their segments");
    return error_hint(err, "make segmentGranularity at least as coarse");
}

bool combination_check_locks(const struct node *node, const struct task_options *task, struct error *err)
{
    if (json_get_bool(task->context, "forceTimeChunkLock", true))
        return true;
    node_error(node, "taskContext.forceTimeChunkLock", err,
               "false asks for segment locks, which Druid has deprecated and which are not safe for compaction");
    return error_hint(err, "to compact while ingestion appends, use concurrent locks: set useConcurrentLocks: true "
                           "here and in the ingestion");
}

/* The item of `list` that is or has this name. */
static const struct json *find_named(const struct json *list, const char *name)
{
    JSON_EACH(item, list) {
        const char *own = json_get_string(item, "name", json_get_string(item, "outputName", json_string(item)));
        if (text_equal(own, name))
            return item;
    }
    return NULL;
}

static bool is_string_column(const struct json *json, const char *name)
{
    const struct json *dimension = find_named(json_get(json_get(json, "dimensionsSpec"), "dimensions"), name);
    if (dimension != NULL)
        return text_equal(json_get_string(dimension, "type", "string"), "string") ||
               strcasecmp(json_get_string(dimension, "castToType", ""), "string") == 0;
    const struct json *column = find_named(json_get(json_get(json, "transformSpec"), "virtualColumns"), name);
    const char *type = json_get_string(column, "outputType", json_get_string(column, "expectedType", "string"));
    return column != NULL && strcasecmp(type, "string") == 0;
}

static bool check_msq_range_column(const struct node *node, const struct json *json, const struct json *name,
                                   struct error *err)
{
    if (!json_is_string(name) || is_string_column(json, json_text(name)))
        return true;
    node_error(node, "tuningConfig.partitionsSpec", err,
               "engine msq partitions only on string dimensions, and \"%.80s\" is not one in dimensionsSpec",
               json_text(name));
    return error_hint(err, "list it there as a string, or use engine: native");
}

static bool check_msq_partitions(const struct node *node, const struct json *json, enum partitioning partitioning,
                                 struct error *err)
{
    const struct json *tuning = json_get(json, "tuningConfig");
    const struct json *spec = json_get(tuning, "partitionsSpec");
    if (tuning == NULL)
        return true;
    if (spec == NULL || partitioning == PARTITIONING_HASHED) {
        node_error(node, "tuningConfig.partitionsSpec", err, "engine msq needs dynamic or range partitioning%s",
                   spec == NULL ? " to be named" : ", not hashed");
        return error_hint(err, "choose one of the two, or use engine: native");
    }
    if (json_get_int64(spec, "maxTotalRows", -1) != -1) {
        node_error(node, "tuningConfig.partitionsSpec.maxTotalRows", err, "engine msq does not support this key");
        return error_hint(err, "remove it, or use engine: native");
    }
    if (json_get(json_get(json, "dimensionsSpec"), "dimensions") == NULL)
        return true;
    JSON_EACH(name, json_get(spec, "partitionDimensions")) {
        if (!check_msq_range_column(node, json, name, err))
            return false;
    }
    return check_msq_range_column(node, json, json_get(spec, "partitionDimension"), err);
}

/* MSQ runs an aggregator over its own results, so it must read the column that it writes, in the form it writes. */
static bool combines_itself(const struct json *json)
{
    struct aggregator aggregator;
    struct error ignored;
    bool combines = aggregator_read(json, &aggregator, &ignored) && aggregator_combines_itself(&aggregator);
    aggregator_free(&aggregator);
    return combines;
}

static bool check_msq_metrics(const struct node *node, const struct json *json, struct error *err)
{
    const struct json *metrics = json_get(json, "metricsSpec");
    const struct json *granularity = json_get(json, "granularitySpec");
    if (granularity != NULL && json_get_bool(granularity, "rollup", false) != (json_count(metrics) > 0)) {
        node_error(node, "granularitySpec.rollup", err, "engine msq needs rollup exactly when there is a metricsSpec");
        return error_hint(err, "set both or neither, or use engine: native");
    }
    size_t position = 0;
    JSON_EACH(metric, metrics) {
        if (!combines_itself(metric)) {
            struct key_path where;
            snprintf(where.text, sizeof where.text, "metricsSpec.%zu", position);
            node_error(node, where.text, err, "engine msq takes only aggregators that combine their own results");
            return error_hint(err, "make fieldName equal to name, and write a count as a longSum of itself");
        }
        position++;
    }
    return true;
}

static bool check_engine(const struct node *node, const struct json *json, const struct age_rule *age_rule,
                         struct error *err)
{
    if (json_get(json, "baseTable") != NULL) {
        node_error(node, "baseTable", err, "tamp does not support this key");
        return error_hint(err, "leave this datasource to Druid's own compaction");
    }
    if (age_rule->task.engine == ENGINE_NATIVE) {
        if (json_count(json_get(json_get(json, "transformSpec"), "virtualColumns")) == 0)
            return true;
        node_error(node, "transformSpec.virtualColumns", err, "the native engine has no virtual columns");
        return error_hint(err, "remove them, or use engine: msq");
    }
    if (json_get_int64(age_rule->task.context, "maxNumTasks", 2) < 2) {
        node_error(node, "taskContext.maxNumTasks", err, "engine msq needs a controller and a worker");
        return error_hint(err, "it must be at least 2");
    }
    return check_msq_partitions(node, json, age_rule->wanted->partitioning, err) && check_msq_metrics(node, json, err);
}

bool combination_check(const struct node *node, const struct json *json, const struct age_rule *age_rule,
                       struct error *err)
{
    return combination_check_locks(node, &age_rule->task, err) && check_granularities(node, age_rule->wanted, err) &&
           check_engine(node, json, age_rule, err);
}
