#include "segment/loss/input_schema.h"

#include "segment/spec/aggregator.h"

#include <ctype.h>
#include <string.h>

struct known_columns {
    struct known_column *items;
    size_t count, capacity;
};

const char *known_type_name(const char *text, struct arena *arena)
{
    char *copy = arena_strdup(arena, text);
    for (char *letter = copy; letter != NULL && *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

struct known_column known_column_of_dimension(const struct json *dimension, struct arena *arena)
{
    const char *type = json_get_string(dimension, "type", "string");
    if (strcmp(type, "json") == 0 || strcmp(type, DIMENSION_AUTO) == 0)
        type = json_get_string(dimension, "castToType", DIMENSION_AUTO);
    struct known_column column = {
        .name = arena_strdup(arena,
                             json_is_string(dimension) ? json_text(dimension) : json_get_string(dimension, "name", "")),
        .type = known_type_name(type, arena),
        .list_order = LIST_ORDER_SORTED_SET,
    };
    column.value_type = !text_equal(column.type, DIMENSION_AUTO) ? column.type : NULL;
    if (text_equal(json_get_string(dimension, "type", "string"), "string")) {
        const char *handling = json_get_string(dimension, "multiValueHandling", "SORTED_ARRAY");
        column.list_order = strcmp(handling, "ARRAY") == 0        ? LIST_ORDER_ANY
                            : strcmp(handling, "SORTED_SET") == 0 ? LIST_ORDER_SORTED_SET
                                                                  : LIST_ORDER_SORTED;
        column.may_have_lists = true;
    }
    return column;
}

struct known_column known_column_of_aggregator(const struct json *json, struct arena *arena)
{
    struct known_column column = {.name = arena_strdup(arena, json_get_string(json, "name", "")), .is_metric = true};
    struct aggregator aggregator;
    struct error ignored;
    if (aggregator_read(json, &aggregator, &ignored)) {
        struct json *combining = aggregator_combining_json(&aggregator);
        column.type = known_type_name(json_get_string(combining, "type", aggregator.type), arena);
        column.field = arena_strdup(arena, aggregator.field);
        column.precision = aggregator.precision + (int64_t)aggregator.max_string_bytes;
        json_free(combining);
    }
    aggregator_free(&aggregator);
    return column;
}

enum certainty known_column_is_converted(const struct known_column *column, const char *type)
{
    if (column->is_null_only || text_equal(column->type, type))
        return CERTAINLY_NOT;
    if (column->value_type == NULL)
        return PERHAPS;
    if (strcmp(type, DIMENSION_AUTO) != 0)
        return strcmp(column->value_type, type) != 0 ? CERTAINLY : CERTAINLY_NOT;
    /* An auto column has no floats, and makes arrays of lists. */
    if (column->has_lists || strcmp(column->value_type, "float") == 0)
        return CERTAINLY;
    return column->may_have_lists ? PERHAPS : CERTAINLY_NOT;
}

static int compare_columns(const void *left, const void *right)
{
    return strcmp(((const struct known_column *)left)->name, ((const struct known_column *)right)->name);
}

void input_schema_sort(struct input_schema *schema)
{
    mem_sort(schema->columns, schema->column_count, sizeof *schema->columns, compare_columns);
}

const struct known_column *input_schema_find(const struct input_schema *schema, const char *name)
{
    if (schema->column_count == 0)
        return NULL;
    return bsearch(&(struct known_column){.name = name}, schema->columns, schema->column_count, sizeof *schema->columns,
                   compare_columns);
}

static void take_columns(struct input_schema *schema, struct known_columns *columns, struct arena *arena)
{
    schema->columns = arena_copy(arena, columns->items, columns->count, sizeof *columns->items);
    schema->column_count = columns->count;
    input_schema_sort(schema);
    mem_free(columns->items);
}

/* For a fingerprint, Druid fills what the config left open with DAY, NONE and rollup, true or not. */
static void read_granularities(struct input_schema *schema, const struct json *spec, bool is_fingerprint)
{
    struct error ignored;
    const struct json *query = json_get(spec, "queryGranularity"), *segment = json_get(spec, "segmentGranularity");
    schema->has_query_granularity = query != NULL && granularity_parse(query, &schema->query_granularity, &ignored) &&
                                    !(is_fingerprint && schema->query_granularity.kind == GRANULARITY_NONE);
    schema->has_segment_granularity =
        !is_fingerprint && segment != NULL && granularity_parse(segment, &schema->segment_granularity, &ignored);
    schema->is_rolled_up = !is_fingerprint && json_get_bool(spec, "rollup", false);
}

static void read_state(struct input_schema *schema, const struct compaction_state *state, struct arena *arena)
{
    struct json *json = json_parse_or_null(state->json);
    read_granularities(schema, json_get(json, "granularitySpec"), state->druid_fingerprint != NULL);
    struct known_columns columns = {0};
    JSON_EACH(dimension, json_get(json_get(json, "dimensionsSpec"), "dimensions")) {
        if (!text_equal(json_get_string(dimension, "name", NULL), "__time"))
            *LIST_PUSH(&columns) = known_column_of_dimension(dimension, arena);
    }
    schema->has_all_columns = columns.count > 0 && json_get(json, "metricsSpec") != NULL;
    JSON_EACH(aggregator, json_get(json, "metricsSpec"))
        *LIST_PUSH(&columns) = known_column_of_aggregator(aggregator, arena);
    take_columns(schema, &columns, arena);
    const struct json *filter = json_get(json_get(json, "transformSpec"), "filter");
    if (filter != NULL) {
        char *text = json_print(filter);
        schema->filter = arena_strdup(arena, text);
        mem_free(text);
    }
    json_free(json);
}

static void add_named(struct known_columns *columns, const struct input_schema *stated, const char *joined,
                      bool are_metrics, struct arena *arena)
{
    struct column_names names = {0};
    column_names_split(&names, joined, arena);
    for (size_t i = 0; i < names.count; i++) {
        const struct known_column *known = input_schema_find(stated, names.items[i]);
        if (known != NULL && known->is_metric == are_metrics)
            *LIST_PUSH(columns) = *known;
        else if (strcmp(names.items[i], "__time") != 0)
            *LIST_PUSH(columns) =
                (struct known_column){.name = names.items[i], .is_metric = are_metrics, .may_have_lists = !are_metrics};
    }
    mem_free((void *)names.items);
}

struct input_schema input_schema_of_row(const struct segment_columns *columns, const struct compaction_state *state,
                                        struct arena *arena)
{
    struct input_schema schema = {0};
    if (state != NULL)
        read_state(&schema, state, arena);
    if (columns == NULL)
        return schema;
    struct known_columns named = {0};
    add_named(&named, &schema, columns->dimensions, false, arena);
    add_named(&named, &schema, columns->metrics, true, arena);
    take_columns(&schema, &named, arena);
    schema.has_all_columns = true;
    return schema;
}
