/* Which projections the outputs get, and whether they fit the outputs' columns. */
#include "common/text.h"
#include "compactor/merge/output_schema.h"
#include "compactor/merge/projection/definition.h"
#include "segment/file/container/manifest.h"
#include "segment/hold.h"

#define UNFIT(err, ...)                                                                                                \
    (error_hold(err, HOLD_PROJECTION_UNFIT, __VA_ARGS__),                                                              \
     error_hint(err, "list the projections that the segments should have in projections; [] drops them all"))

struct input_list {
    const struct input *const *items;
    size_t count;
};

static const struct listed_projection *find_listed(const struct input *input, const char *name)
{
    const struct segment_info *info = segment_reader_info(input->reader);
    for (size_t i = 0; i < info->projection_count; i++)
        if (text_equal(info->projections[i].name, name))
            return &info->projections[i];
    return NULL;
}

/* A spec gives a dimension, and a schema only its name. */
static const char *grouping_name(const struct json *json)
{
    return json_is_string(json) ? json_string(json) : json_get_string(json, "name", "");
}

static bool redefines_metric(const struct json *metrics_spec, const char *name)
{
    JSON_EACH(metric, metrics_spec) {
        if (text_equal(manifest_metric_name(metric), name))
            return !text_equal(json_get_string(metric, "fieldName", NULL), name);
    }
    return false;
}

/* `json` is a spec or a schema. */
static void note_wrong_rows(struct output_schema *schema, const struct json *json, struct input_list inputs)
{
    const char *projection = json_get_string(json, "name", "");
    JSON_EACH(aggregator, json_get(json, "aggregators")) {
        const char *name = manifest_metric_name(aggregator);
        if (name != NULL && redefines_metric(schema->spec->metrics_spec, name))
            output_schema_note_damage(schema, "write a wrong \"%s\" into projection \"%s\"", name, projection);
    }
    JSON_EACH(key, json_get(json, "groupingColumns")) {
        for (size_t i = 0; i < inputs.count; i++) {
            const struct column_info *column = segment_reader_find(inputs.items[i]->reader, grouping_name(key));
            if (column != NULL && column->is_multi_value)
                output_schema_note_damage(schema, "keep only each row's first \"%s\" in projection \"%s\"",
                                          column->schema.name, projection);
        }
    }
}

/* Druid takes the projections of the last input that has any, and none if it has no need to look at the inputs. */
void projections_note_damage(struct output_schema *schema, const struct input *const *inputs, size_t input_count)
{
    const struct compaction_spec *spec = schema->spec;
    JSON_EACH(json, spec->projections) {
        note_wrong_rows(schema, json, (struct input_list){inputs, input_count});
    }
    bool is_blind =
        spec->dimensions_spec != NULL && spec->metrics_spec != NULL && spec->has_rollup && spec->has_query_granularity;
    const struct input *chosen = NULL;
    for (size_t i = spec->projections == NULL ? input_count : 0; i-- > 0;) {
        const struct segment_info *info = segment_reader_info(inputs[i]->reader);
        if (chosen == NULL && info->projection_count > 0)
            chosen = inputs[i];
        for (size_t p = 0; p < info->projection_count; p++) {
            if (is_blind || find_listed(chosen, info->projections[p].name) == NULL)
                output_schema_note_damage(schema, "drop projection \"%s\"", info->projections[p].name);
            else if (chosen == inputs[i])
                note_wrong_rows(schema, info->projections[p].schema, (struct input_list){inputs, input_count});
        }
    }
}

static const char *key_type_name(const struct column_schema *column)
{
    return column->is_auto ? "auto" : dimension_type_name(column);
}

static struct json *describe_key(const struct column_schema *column, enum list_handling lists)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", key_type_name(column));
    json_set_string(json, "name", column->name);
    json_set_string(json, "multiValueHandling", list_handling_name(lists));
    json_set_bool(json, "createBitmapIndex", column->is_auto || column->has_bitmaps);
    return json;
}

/* A schema only names its grouping columns. Their types are those of the outputs, or else the stored ones. */
static bool describe_keys(const struct output_schema *schema, const struct segment_reader *stored, struct json *keys,
                          struct error *err)
{
    const struct segment_info *info = segment_reader_info(stored);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        const struct output_column *base = output_column_find(&schema->keys, column->schema.name);
        if (!column->schema.is_dimension)
            continue;
        if (base == NULL && (column->unsupported != NULL || column->schema.type == COLUMN_COMPLEX))
            return error_set(err, ERROR_UNSUPPORTED, "column \"%s\": %s", column->schema.name,
                             column->unsupported != NULL ? column->unsupported : "it is complex");
        json_append(keys, base != NULL ? describe_key(&base->schema, base->lists)
                                       : describe_key(&column->schema, LISTS_ARRAY));
    }
    return true;
}

static bool keep_projection(struct output_schema *schema, const struct input *input,
                            const struct listed_projection *listed, struct error *err)
{
    struct json *spec = json_copy(listed->schema);
    json_remove(spec, "timeColumnName");
    struct json *keys = json_set(spec, "groupingColumns", json_new_array());
    struct segment_reader *stored = segment_reader_open_projection(input->reader, listed, err);
    bool ok = (stored != NULL && describe_keys(schema, stored, keys, err)) ||
              error_wrap(err, "projection \"%s\"", listed->name);
    ok = ok && projection_read(&schema->projections, spec, err);
    segment_reader_close(stored);
    json_free(spec);
    return ok || error_wrap(err, "segment %s", input->id);
}

static bool is_kept(const struct projection_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return true;
    return false;
}

/* Those of all inputs. Where two have the same name, the one that Druid would take wins. */
static bool keep_projections(struct output_schema *schema, struct input_list inputs, struct error *err)
{
    for (size_t i = inputs.count; i-- > 0;) {
        const struct segment_info *info = segment_reader_info(inputs.items[i]->reader);
        for (size_t p = 0; p < info->projection_count; p++)
            if (!is_kept(&schema->projections, info->projections[p].name) &&
                !keep_projection(schema, inputs.items[i], &info->projections[p], err))
                return false;
    }
    return true;
}

static bool fit_virtual_columns(const struct output_schema *schema, const struct projection *projection,
                                struct error *err)
{
    for (size_t i = 0; i < projection->virtual_count; i++) {
        const struct virtual_column *column = &projection->virtual_columns[i];
        for (size_t c = 0; c < column->input_count; c++) {
            if (output_column_find(&schema->keys, column->inputs[c]) != NULL)
                continue;
            if (projection_find_virtual(projection, column->inputs[c]) != NULL)
                return error_set(err, ERROR_UNSUPPORTED, "a virtual column that reads another is not supported");
            return UNFIT(err, "its virtual column \"%s\" reads \"%s\", which is no dimension of the compacted segments",
                         column->name, column->inputs[c]);
        }
    }
    return true;
}

static bool type_virtual_key(struct grouping_column *key, const char *type, struct error *err)
{
    static const char *const names[] = {
        [COLUMN_STRING] = "string", [COLUMN_LONG] = "long", [COLUMN_FLOAT] = "float", [COLUMN_DOUBLE] = "double"};
    struct column_schema *schema = &key->schema;
    *schema = (struct column_schema){.name = key->name, .is_dimension = true};
    int found = text_find(type, names, COUNT_OF(names));
    if (found >= 0) {
        schema->type = (enum column_type)found;
        schema->has_bitmaps = schema->type == COLUMN_STRING && json_get_bool(key->json, "createBitmapIndex", true);
        return true;
    }
    if (!text_equal(type, "auto") || !key->virtual_column->has_type || json_get(key->json, "castToType") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "grouping on the virtual column \"%s\" as %s is not supported",
                         key->name, type);
    schema->type = key->virtual_column->type == COLUMN_FLOAT ? COLUMN_DOUBLE : key->virtual_column->type;
    schema->is_auto = schema->has_bitmaps = true;
    return true;
}

static bool fit_key(const struct output_schema *schema, const struct projection *projection,
                    struct grouping_column *key, struct error *err)
{
    const char *type = json_get_string(key->json, "type", "");
    const struct output_column *base = output_column_find(&schema->keys, key->name);
    if (base != NULL) {
        /* Druid takes an auto column for a string until it has seen a value. */
        bool is_string = base->schema.is_auto || base->schema.type == COLUMN_STRING;
        bool fits =
            text_equal(type, key_type_name(&base->schema)) || (is_string && text_equal(type, "string")) ||
            (base->schema.is_auto && text_equal(type, "json")) ||
            (base->schema.is_cast && text_find(type, (const char *[]){column_type_name(&base->schema)}, 1) == 0);
        return fits || UNFIT(err, "it groups on \"%s\" as %s, but that dimension is %s", key->name, type,
                             key_type_name(&base->schema));
    }
    key->virtual_column = projection_find_virtual(projection, key->name);
    if (key->virtual_column == NULL)
        return UNFIT(err, "it groups on \"%s\", which is no dimension of the compacted segments", key->name);
    return type_virtual_key(key, type, err);
}

static bool combines(const struct aggregator *aggregator, const struct aggregator *base)
{
    bool is_count = base->aggregation == AGGREGATE_COUNT;
    return aggregator_combines_itself(aggregator) &&
           aggregator->aggregation == (is_count ? AGGREGATE_SUM : base->aggregation) &&
           aggregator->operand == (is_count ? OPERAND_LONG : base->operand);
}

static bool fit_metric(const struct output_schema *schema, struct projected_metric *metric, struct error *err)
{
    const struct aggregator *aggregator = &metric->aggregator;
    const struct output_column *base = output_column_find(&schema->metrics, aggregator->name);
    metric->is_base_metric = base != NULL;
    if (base != NULL)
        return combines(aggregator, &base->aggregator) ||
               UNFIT(err, "its aggregator \"%s\" does not combine the %s metric of that name", aggregator->name,
                     base->aggregator.type);
    return aggregator->field == NULL || output_column_find(&schema->keys, aggregator->field) != NULL ||
           UNFIT(err, "its aggregator \"%s\" reads \"%s\", which is no dimension of the compacted segments",
                 aggregator->name, aggregator->field);
}

static bool filter_reads(const struct filter *filter, const char *name)
{
    for (size_t i = 0; i < filter->column_count; i++)
        if (text_equal(filter->columns[i], name))
            return true;
    for (size_t i = 0; i < filter->field_count; i++)
        if (filter_reads(&filter->fields[i], name))
            return true;
    return false;
}

/* At ingestion a filter may read a field that is stored nowhere. A projection that owes its rows to one can't be built
 * again, which shows in their number. An input that merely has no value in that column passes. */
static bool check_unstored_field(const struct projection *projection, const char *name, const struct input *input,
                                 struct error *err)
{
    const struct listed_projection *listed = find_listed(input, projection->name);
    if (listed == NULL || json_get(listed->schema, "filter") == NULL)
        return true;
    struct arena arena = {0};
    bool did_read = filter_reads(filter_read(json_get(listed->schema, "filter"), &arena), name);
    arena_free(&arena);
    if (!did_read)
        return true;
    struct row_order order;
    bool ok = projection_sort(projection, input, &order, err);
    size_t row_count = row_order_count_runs(&order, 0, order.count);
    row_order_free(&order);
    return ok &&
           (row_count == listed->row_count ||
            UNFIT(err,
                  "its filter reads \"%s\", which segment %s does not store, so its %zu rows there would become %zu",
                  name, input->id, listed->row_count, row_count));
}

static bool fit_filtered_column(const struct output_schema *schema, const struct projection *projection,
                                const char *name, struct input_list inputs, struct error *err)
{
    bool is_written =
        output_column_find(&schema->keys, name) != NULL || output_column_find(&schema->metrics, name) != NULL;
    for (size_t i = 0; i < inputs.count; i++) {
        if (segment_reader_find(inputs.items[i]->reader, name) == NULL) {
            if (!check_unstored_field(projection, name, inputs.items[i], err))
                return false;
        } else if (!is_written) {
            return UNFIT(err, "its filter reads \"%s\", which the compaction drops", name);
        }
    }
    return true;
}

static bool fit_filter(const struct output_schema *schema, const struct projection *projection,
                       const struct filter *filter, struct input_list inputs, struct error *err)
{
    for (size_t i = 0; i < filter->column_count; i++)
        if (projection_find_virtual(projection, filter->columns[i]) == NULL &&
            !fit_filtered_column(schema, projection, filter->columns[i], inputs, err))
            return false;
    for (size_t i = 0; i < filter->field_count; i++)
        if (!fit_filter(schema, projection, &filter->fields[i], inputs, err))
            return false;
    return true;
}

static bool fit_projection(const struct output_schema *schema, struct projection *projection, struct input_list inputs,
                           struct error *err)
{
    if (!fit_virtual_columns(schema, projection, err))
        return false;
    for (size_t i = 0; i < projection->key_count; i++)
        if (!fit_key(schema, projection, &projection->keys[i], err))
            return false;
    for (size_t i = 0; i < projection->metric_count; i++)
        if (!fit_metric(schema, &projection->metrics[i], err))
            return false;
    projection_find_time(projection);
    if (projection->time_key != NULL &&
        granularity_nominal_ms(&projection->granularity) > granularity_nominal_ms(&schema->segment_granularity))
        return UNFIT(err, "its time column \"%s\" is coarser than the segmentGranularity", projection->time_key->name);
    return projection->filter == NULL || fit_filter(schema, projection, projection->filter, inputs, err);
}

bool projections_complete(struct output_schema *schema, const struct input *const *inputs, size_t input_count,
                          struct error *err)
{
    struct input_list visits = {inputs, input_count};
    struct projection_list *list = &schema->projections;
    if (input_count == 0)
        return true; /* only tombstones are written */
    if (schema->spec->projections == NULL && !keep_projections(schema, visits, err))
        return false;
    for (size_t i = 0; i < list->count; i++)
        if (!fit_projection(schema, &list->items[i], visits, err))
            return error_wrap(err, "projection \"%s\"", list->items[i].name);
    return true;
}
