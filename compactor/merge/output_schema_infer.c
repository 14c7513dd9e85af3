/* The half of an output schema that comes from the inputs. Druid visits them latest interval first, and within an
 * interval by partition; what it meets first wins. */
#include "compactor/merge/output_schema.h"

#include "common/text.h"
#include "compactor/merge/auto_dimension.h"
#include "compactor/merge/input_check.h"
#include "segment/file/container/container.h"

struct visit_order {
    const struct input **inputs;
    size_t count;
};

static int compare_visits(const void *left, const void *right)
{
    const struct input *a = *(const struct input *const *)left, *b = *(const struct input *const *)right;
    int order = interval_compare(b->interval, a->interval);
    return order != 0 ? order : (a > b) - (a < b);
}

static const struct json *metadata_get(const struct input *input, const char *key)
{
    return json_get(segment_reader_info(input->reader)->metadata, key);
}

static bool check_metadata(struct visit_order visits, struct error *err)
{
    for (size_t i = 0; i < visits.count; i++)
        if (segment_reader_info(visits.inputs[i]->reader)->metadata == NULL)
            return error_set(err, ERROR_UNSUPPORTED,
                             "segment %s has no metadata; set rollup, queryGranularity, dimensionsSpec and metricsSpec",
                             visits.inputs[i]->id);
    return true;
}

static bool infer_rollup(struct visit_order visits)
{
    for (size_t i = 0; i < visits.count; i++)
        if (!json_is_true(metadata_get(visits.inputs[i], "rollup")))
            return false;
    return visits.count > 0;
}

/* The finest, which Druid tells by the length of the bucket that holds 1970-01-01. */
static bool infer_query_granularity(struct output_schema *schema, struct visit_order visits, struct error *err)
{
    uint64_t finest_ms = UINT64_MAX;
    for (size_t i = 0; i < visits.count; i++) {
        const struct json *json = metadata_get(visits.inputs[i], "queryGranularity");
        struct granularity granularity;
        if (json == NULL)
            continue;
        if (!granularity_parse(json, &granularity, err))
            return error_wrap(err, "segment %s: queryGranularity", visits.inputs[i]->id);
        struct interval bucket = granularity_bucket(&granularity, 0);
        uint64_t length_ms = (uint64_t)bucket.end_ms - (uint64_t)bucket.start_ms;
        if (length_ms < finest_ms) {
            finest_ms = length_ms;
            schema->query_granularity = granularity;
        }
    }
    return true;
}

static void offer_key(struct output_schema *schema, const struct column_info *column)
{
    struct output_column *known = column != NULL ? output_column_find(&schema->keys, column->schema.name) : NULL;
    /* An input without a point has no tree, which is no reason to lose that of the others. */
    if (known != NULL && column->schema.is_spatial && known->schema.has_bitmaps && !known->schema.is_auto) {
        known->schema.is_spatial = true;
        known->lists = LISTS_SORTED_ARRAY;
    }
    if (column == NULL || known != NULL)
        return;
    struct output_column *key = LIST_PUSH(&schema->keys);
    key->schema = column->schema;
    key->schema.name = arena_strdup(&schema->arena, column->schema.name);
    key->schema.is_dimension = !text_equal(column->schema.name, TIME_COLUMN);
    key->schema.has_bitmaps |= column->is_null_only;
    if (key->schema.type == COLUMN_STRING && !key->schema.is_auto && !key->schema.is_spatial)
        key->lists = LISTS_ARRAY;
}

static bool offer_keys(struct output_schema *schema, const struct input *input, struct error *err)
{
    JSON_EACH(order, metadata_get(input, "ordering")) {
        if (!text_equal(json_get_string(order, "order", "ascending"), "ascending"))
            return error_set(err, ERROR_UNSUPPORTED, "segment %s is sorted in descending order", input->id);
        offer_key(schema, segment_reader_find(input->reader, json_get_string(order, "columnName", "")));
    }
    const struct segment_info *info = segment_reader_info(input->reader);
    for (size_t i = 0; i < info->column_count; i++)
        if (i == 0 || info->columns[i].schema.is_dimension)
            offer_key(schema, &info->columns[i]);
    return true;
}

static bool infer_keys(struct output_schema *schema, struct visit_order visits, struct error *err)
{
    for (size_t i = 0; i < visits.count; i++)
        if (!offer_keys(schema, visits.inputs[i], err))
            return false;
    if (schema->keys.count == 0)
        *LIST_PUSH(&schema->keys) = OUTPUT_COLUMN_TIME;
    schema->lists_time |= !output_column_is_time(&schema->keys.items[0]);
    return true;
}

static bool check_readable(const struct input *input, const struct column_info *column, struct error *err)
{
    if (column->unsupported != NULL)
        error_fill(err, ERROR_UNSUPPORTED, "%s", column->unsupported);
    else if (column->schema.type == COLUMN_COMPLEX)
        error_fill(err, ERROR_UNSUPPORTED, "a complex column as a dimension is not supported");
    else
        return true;
    return input_blame(input, column->schema.name, err);
}

/* Checks that the inputs agree with a classic key's type, unless the config asks for it. */
static bool check_key_type(const struct output_column *key, struct visit_order visits, struct error *err)
{
    const struct column_schema *schema = &key->schema;
    for (size_t i = 0; i < visits.count; i++) {
        const struct column_info *column = segment_reader_find(visits.inputs[i]->reader, schema->name);
        if (column != NULL && !check_readable(visits.inputs[i], column, err))
            return false;
        if (column == NULL || column_holds_only_nulls(column) || schema->is_auto ||
            (key->asked != NULL && !column_is_json(&column->schema)))
            continue;
        if (column->schema.type != schema->type) {
            error_fill(err, ERROR_UNSUPPORTED,
                       "column \"%s\" has conflicting types: it is %s in segment %s, but %s elsewhere. Druid's task "
                       "converts such a column, and may lose values",
                       schema->name, column_type_name(&column->schema), visits.inputs[i]->id, column_type_name(schema));
            return error_hint(err, "give the column a type that holds all its values in dimensionsSpec");
        }
    }
    return true;
}

/* Where a row has no point, Druid's task joins one from the columns that `dims` names, and empties those. */
static bool check_coordinates(const struct output_column *key, struct visit_order visits, struct error *err)
{
    JSON_EACH(part, key->coordinates) {
        const char *name = json_is_string(part) ? json_string(part) : key->schema.name;
        for (size_t i = 0; !text_equal(name, key->schema.name) && i < visits.count; i++)
            if (segment_reader_find(visits.inputs[i]->reader, name) != NULL)
                return error_set(err, ERROR_UNSUPPORTED,
                                 "making the spatial dimension \"%s\" from column \"%s\" is not supported",
                                 key->schema.name, name);
    }
    return true;
}

static bool offer_metric(struct output_schema *schema, const struct json *json, struct error *err)
{
    struct aggregator offered;
    bool ok = aggregator_accept(json, &offered, err);
    if (ok && !text_equal(offered.name, offered.field))
        ok = error_set(err, ERROR_UNSUPPORTED, "metric \"%s\": its aggregator does not read the metric itself",
                       offered.name);
    struct output_column *known = ok ? output_column_find(&schema->metrics, offered.name) : NULL;
    if (ok && known == NULL) {
        *LIST_PUSH(&schema->metrics) =
            (struct output_column){.schema = aggregator_column(&offered), .aggregator = offered};
        return true;
    }
    ok = ok && aggregator_unite(&known->aggregator, &offered, err);
    aggregator_free(&offered);
    return ok;
}

static bool offer_metrics(struct output_schema *schema, const struct input *input, struct error *err)
{
    JSON_EACH(json, metadata_get(input, "aggregators")) {
        if (!offer_metric(schema, json, err))
            return false;
    }
    const struct segment_info *info = segment_reader_info(input->reader);
    for (size_t i = 1; i < info->column_count; i++) {
        const struct column_schema *column = &info->columns[i].schema;
        if (!column->is_dimension && output_column_find(&schema->metrics, column->name) == NULL)
            return error_set(err, ERROR_UNSUPPORTED, "metric \"%s\" has no aggregator, so Druid's task may drop it",
                             column->name);
    }
    return true;
}

static bool infer_metrics(struct output_schema *schema, struct visit_order visits, struct error *err)
{
    for (size_t i = 0; i < visits.count; i++)
        if (!offer_metrics(schema, visits.inputs[i], err))
            return error_wrap(err, "segment %s", visits.inputs[i]->id);
    mem_sort(schema->metrics.items, schema->metrics.count, sizeof *schema->metrics.items, output_column_compare);
    return true;
}

static bool check_asked_metrics(struct output_schema *schema, struct visit_order visits, struct error *err)
{
    for (size_t m = 0; m < schema->metrics.count; m++)
        if (!aggregator_check_inputs(&schema->metrics.items[m].aggregator, schema->keeps_metrics, visits.inputs,
                                     visits.count, err))
            return false;
    return true;
}

/* Druid's task looks for a filtered metric's old values under its inner name. And it shows the filter a sketch in place
 * of each value, unless the inner aggregator takes the values as they are. */
static void filtered_metrics_note_damage(struct output_schema *schema, struct visit_order visits)
{
    for (size_t m = 0; m < schema->metrics.count; m++) {
        const struct aggregator *metric = &schema->metrics.items[m].aggregator;
        if (metric->filter == NULL)
            continue;
        for (size_t i = 0; !text_equal(metric->inner_name, metric->name) && i < visits.count; i++)
            if (segment_reader_find(visits.inputs[i]->reader, metric->name) != NULL)
                output_schema_note_damage(schema, "lose the old values of metric \"%s\"", metric->name);
        if (metric->aggregation == AGGREGATE_QUANTILES || metric->aggregation == AGGREGATE_KLL ||
            !metric->takes_raw_values)
            output_schema_note_damage(schema, "misapply the filter of metric \"%s\"", metric->name);
    }
}

static bool check_names(const struct output_schema *schema, struct error *err)
{
    for (size_t i = 0; i < output_schema_column_count(schema); i++) {
        const struct output_column *column = output_schema_column(schema, i);
        const struct output_column *first = output_column_find(&schema->keys, column->schema.name);
        if ((first != NULL ? first : output_column_find(&schema->metrics, column->schema.name)) != column)
            return error_set(err, ERROR_UNSUPPORTED, "column \"%s\" is named twice among the dimensions and metrics",
                             column->schema.name);
    }
    return true;
}

/* Druid's task may or may not read a column that is no dimension, and compares numbers as text in a range. */
static bool check_partition_dimensions(const struct output_schema *schema, struct visit_order visits, struct error *err)
{
    const struct partition_rule *rule = &schema->partitions;
    for (size_t d = 0; d < rule->dimension_count; d++) {
        const struct output_column *key = output_column_find(&schema->keys, rule->dimensions[d]);
        bool is_stored = false;
        for (size_t i = 0; i < visits.count; i++)
            is_stored |= segment_reader_find(visits.inputs[i]->reader, rule->dimensions[d]) != NULL;
        if (is_stored && (key == NULL || output_column_is_time(key)))
            return error_set(err, ERROR_UNSUPPORTED, "partitioning on \"%s\", which is no dimension, is not supported",
                             rule->dimensions[d]);
        if (rule->kind == PARTITIONING_RANGE && key != NULL && key->schema.type != COLUMN_STRING)
            return error_set(err, ERROR_UNSUPPORTED,
                             "range partitioning on \"%s\", which is no string, is not supported", rule->dimensions[d]);
    }
    return true;
}

/* The merge discovers the inputs' dimensions, and keeps their types. Druid's task discovers every column that no
 * aggregator names or reads. */
static bool check_discovery(const struct output_schema *schema, struct visit_order visits, struct error *err)
{
    for (size_t m = 0; schema->discovers && m < schema->metrics.count; m++) {
        const struct output_column *key = output_column_find(&schema->keys, schema->metrics.items[m].aggregator.field);
        if (key != NULL && key->schema.is_dimension && key->asked == NULL)
            return error_set(err, ERROR_UNSUPPORTED, "discovery would drop dimension \"%s\", as a metric reads it",
                             key->schema.name);
    }
    for (size_t i = 0; schema->discovers && i < visits.count; i++) {
        const struct segment_info *info = segment_reader_info(visits.inputs[i]->reader);
        for (size_t c = 1; c < info->column_count; c++) {
            const char *name = info->columns[c].schema.name;
            if (output_column_find(&schema->keys, name) == NULL && output_column_find(&schema->metrics, name) == NULL)
                return error_set(err, ERROR_UNSUPPORTED, "discovery would make metric \"%s\" a dimension", name);
        }
    }
    return true;
}

static bool infer_all(struct output_schema *schema, struct visit_order visits, struct error *err)
{
    bool has_rollup = schema->spec->has_rollup, has_query_granularity = schema->spec->has_query_granularity;
    bool has_keys = schema->keys.count > 0 && !schema->discovers, has_metrics = schema->spec->metrics_spec != NULL;
    if (!(has_rollup && has_query_granularity && has_keys && has_metrics) && !check_metadata(visits, err))
        return false;
    if (!has_rollup)
        schema->rollup = infer_rollup(visits);
    if ((!has_query_granularity && !infer_query_granularity(schema, visits, err)) ||
        (!has_keys && !infer_keys(schema, visits, err)) ||
        !(has_metrics ? check_asked_metrics(schema, visits, err) : infer_metrics(schema, visits, err)) ||
        !check_names(schema, err))
        return false;
    for (size_t i = 0; i < schema->keys.count; i++)
        if (!check_key_type(&schema->keys.items[i], visits, err) ||
            !check_coordinates(&schema->keys.items[i], visits, err))
            return false;
    return check_discovery(schema, visits, err) && auto_dimensions_settle(schema, visits.inputs, visits.count, err) &&
           check_partition_dimensions(schema, visits, err);
}

bool output_schema_complete(struct output_schema *schema, const struct input *inputs, size_t input_count,
                            struct error *err)
{
    struct visit_order visits = {mem_alloc(input_count, sizeof *visits.inputs), input_count};
    for (size_t i = 0; i < input_count; i++)
        visits.inputs[i] = &inputs[i];
    mem_sort(visits.inputs, visits.count, sizeof *visits.inputs, compare_visits);
    auto_dimensions_note_damage(schema, visits.inputs, visits.count);
    projections_note_damage(schema, visits.inputs, visits.count);
    filtered_metrics_note_damage(schema, visits);
    bool ok = input_check_inference(schema->spec, inputs, input_count, err) && infer_all(schema, visits, err) &&
              projections_complete(schema, visits.inputs, visits.count, err);
    mem_free(visits.inputs);
    return ok;
}

void output_schema_choose_files(struct output_schema *schema, struct file_options options, const struct input *inputs,
                                size_t input_count)
{
    bool wants_v10 = options.format == FORMAT_V10;
    for (size_t i = 0; options.format == FORMAT_AUTO && i < input_count; i++)
        wants_v10 |= segment_reader_info(inputs[i].reader)->format == &container_v10;
    schema->index_spec.format = wants_v10 ? &container_v10 : &container_v9;
    schema->index_spec.compression = options.compression;
}
