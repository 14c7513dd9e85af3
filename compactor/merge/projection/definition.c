/* Between a projection and Druid's JSON of it: the spec in a config or state, and the schema in a segment. */
#include "compactor/merge/projection/definition.h"

#include "common/text.h"
#include "segment/spec/spec.h"

/* Filters and aggregators have readers of their own, which know what they may overlook. */
static struct json *normalize(const struct json *given, struct error *err)
{
    struct arena arena = {0};
    struct unknown_list unknown = {0};
    struct spec_reader reader = {.form = SPEC_HASHED, .unknown = &unknown, .arena = &arena, .err = err};
    struct json *spec = spec_read(&reader, &spec_projection, given);
    if (spec == NULL)
        err->kind = ERROR_UNSUPPORTED;
    for (size_t i = 0; spec != NULL && i < unknown.count; i++) {
        const struct unknown_name *name = &unknown.items[i];
        if (text_starts_with(name->where.text, "filter") || text_starts_with(name->where.text, "aggregators") ||
            text_equal(name->name, "ordering"))
            continue;
        error_fill(err, ERROR_UNSUPPORTED, "the %s \"%s\" is not supported", name->is_type ? "type" : "setting",
                   name->name);
        json_free(spec);
        spec = NULL;
    }
    mem_free(unknown.items);
    arena_free(&arena);
    return spec;
}

static bool read_virtual_columns(struct projection *projection, struct arena *arena, struct error *err)
{
    const struct json *listed = json_get(projection->spec, "virtualColumns");
    projection->virtual_columns = arena_alloc(arena, json_count(listed), sizeof *projection->virtual_columns);
    JSON_EACH(json, listed) {
        if (!virtual_column_read(json, arena, &projection->virtual_columns[projection->virtual_count++], err))
            return false;
    }
    return true;
}

static void read_keys(struct projection *projection, struct arena *arena)
{
    const struct json *listed = json_get(projection->spec, "groupingColumns");
    projection->keys = arena_alloc(arena, json_count(listed), sizeof *projection->keys);
    JSON_EACH(json, listed) {
        projection->keys[projection->key_count++] =
            (struct grouping_column){.name = json_get_string(json, "name", ""), .json = json};
    }
}

static bool read_metrics(struct projection *projection, const struct json *listed, struct arena *arena,
                         struct error *err)
{
    projection->metrics = arena_alloc(arena, json_count(listed), sizeof *projection->metrics);
    JSON_EACH(json, listed) {
        if (!aggregator_accept(json, &projection->metrics[projection->metric_count++].aggregator, err))
            return false;
    }
    return true;
}

static bool read_definition(struct projection *projection, const struct json *given, struct arena *arena,
                            struct error *err)
{
    /* A slash would end the table's name in those of its entries, and a comma in the payload. */
    if (projection->name[0] == '\0' || text_starts_with(projection->name, "__") || strpbrk(projection->name, "/,"))
        return error_set(err, ERROR_UNSUPPORTED, "its name is empty, starts with __, or holds a slash or a comma");
    projection->spec = normalize(given, err);
    if (projection->spec == NULL)
        return false;
    if (json_get(given, "filter") != NULL) {
        projection->filter =
            filter_read(json_set(projection->spec, "filter", json_copy(json_get(given, "filter"))), arena);
        projection->row_filter = row_filter_prepare(projection->filter, arena, err);
        if (projection->row_filter == NULL)
            return false;
    }
    read_keys(projection, arena);
    return read_virtual_columns(projection, arena, err) &&
           read_metrics(projection, json_get(given, "aggregators"), arena, err);
}

bool projection_read(struct projection_list *list, const struct json *spec, struct error *err)
{
    if (list->count == SEGMENT_MAX_PROJECTIONS)
        return error_set(err, ERROR_LIMIT, "there are more than %d projections", SEGMENT_MAX_PROJECTIONS);
    struct projection *projection = LIST_PUSH(list);
    projection->name = arena_strdup(&list->arena, json_get_string(spec, "name", ""));
    return read_definition(projection, spec, &list->arena, err) ||
           error_wrap(err, "projection \"%s\"", projection->name);
}

bool projections_read(struct projection_list *list, const struct json *specs, struct error *err)
{
    JSON_EACH(spec, specs) {
        if (!projection_read(list, spec, err))
            return false;
    }
    return true;
}

void projections_free(struct projection_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        for (size_t m = 0; m < list->items[i].metric_count; m++)
            aggregator_free(&list->items[i].metrics[m].aggregator);
        json_free(list->items[i].spec);
    }
    mem_free(list->items);
    arena_free(&list->arena);
    *list = (struct projection_list){0};
}

const struct virtual_column *projection_find_virtual(const struct projection *projection, const char *name)
{
    for (size_t i = 0; i < projection->virtual_count; i++)
        if (text_equal(projection->virtual_columns[i].name, name))
            return &projection->virtual_columns[i];
    return NULL;
}

/* It is __time itself, or else the finest of its floors. */
void projection_find_time(struct projection *projection)
{
    for (const struct grouping_column *key = projection->keys; key < projection->keys + projection->key_count; key++) {
        struct granularity granularity = {.kind = GRANULARITY_NONE};
        bool is_time = key->virtual_column == NULL ? text_equal(key->name, TIME_COLUMN)
                                                   : key->schema.type == COLUMN_LONG && !key->schema.is_auto &&
                                                         virtual_column_floors_time(key->virtual_column, &granularity);
        if (is_time && (projection->time_key == NULL ||
                        granularity_nominal_ms(&granularity) < granularity_nominal_ms(&projection->granularity))) {
            projection->time_key = key;
            projection->granularity = granularity;
        }
    }
}

/* Druid ends the list at an exact time, although the rows are sorted by all of the keys. */
static struct json *describe_ordering(const struct projection *projection)
{
    struct json *ordering = json_new_array();
    for (const struct grouping_column *key = projection->keys; key < projection->keys + projection->key_count; key++) {
        struct json *order = json_new_object();
        json_set_string(order, "columnName", key->name);
        json_set_string(order, "order", "ascending");
        json_append(ordering, order);
        if (key == projection->time_key && projection->granularity.kind == GRANULARITY_NONE)
            break;
    }
    return ordering;
}

struct json *projection_to_metadata(const struct projection *projection, size_t row_count)
{
    struct json *schema = json_copy(projection->spec);
    json_set_string(schema, "timeColumnName", projection->time_key != NULL ? projection->time_key->name : NULL);
    json_set(schema, "ordering", describe_ordering(projection));
    struct json *names = json_set(schema, "groupingColumns", json_new_array());
    for (size_t i = 0; i < projection->key_count; i++)
        json_append(names, json_new_string(projection->keys[i].name));

    struct json *json = json_new_object();
    json_set_string(json, "type", "aggregate");
    json_set(json, "schema", schema);
    json_set_int64(json, "numRows", (int64_t)row_count);
    return json;
}

const char *projections_name(const struct projection_list *list, size_t index)
{
    return list->items[index].name;
}

struct json *projections_to_state(const struct projection_list *list)
{
    struct json *specs = json_new_array();
    for (size_t i = 0; i < list->count; i++) {
        struct json *spec = json_copy(list->items[i].spec);
        json_set(spec, "ordering", describe_ordering(&list->items[i]));
        json_append(specs, spec);
    }
    return specs;
}
