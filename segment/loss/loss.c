#include "segment/loss/loss.h"

#include "segment/loss/filter_loss.h"
#include "segment/spec/aggregator.h"
#include "segment/spec/spec.h"

#include <string.h>
#include <strings.h>

/* The members of a task's context that change values. Druid also takes a boolean as a string. */
static const struct context_loss {
    const char *key, *value;
    bool is_for_msq;
    enum loss_cause cause;
} context_losses[] = {
    {"storeEmptyColumns", "false", false, LOSS_EMPTY_COLUMNS},
    {"finalizeAggregations", "true", true, LOSS_FINALIZED_METRICS},
    {"finalize", "true", true, LOSS_FINALIZED_RESULTS},
    {"groupByEnableMultiValueUnnesting", "true", true, LOSS_UNNESTED_LISTS},
    {"removeNullBytes", "true", true, LOSS_NULL_BYTES},
};

struct loss_search {
    const struct wanted_state *wanted;
    const struct task_options *options;
    const struct compaction_spec *spec;
    const struct input_schema *input;
    struct input_schema listed; /* the columns that the spec lists */
    struct loss_list *losses;
    struct arena *arena;
    struct arena scratch;
};

static void add(struct loss_search *search, enum loss_cause cause, enum certainty certainty, const char *column)
{
    if (certainty != CERTAINLY_NOT)
        *LIST_PUSH(search->losses) =
            (struct loss){cause, certainty == CERTAINLY, arena_strdup(search->arena, column), NULL};
}

/* The input's column of that name; a blank one if it may have such a column; else NULL. */
static const struct known_column *find_or_suppose(const struct loss_search *search, const char *name, bool is_metric)
{
    static const struct known_column dimension = {.may_have_lists = true}, metric = {.is_metric = true};
    const struct known_column *column = input_schema_find(search->input, name);
    bool may_be_split = strchr(name, ',') != NULL; /* as payloads have it */
    if (column != NULL || (search->input->has_all_columns && !may_be_split))
        return column;
    return is_metric ? &metric : &dimension;
}

static void gather_listed(struct loss_search *search)
{
    struct {
        struct known_column *items;
        size_t count, capacity;
    } columns = {0};
    JSON_EACH(dimension, json_get(search->spec->dimensions_spec, "dimensions"))
        *LIST_PUSH(&columns) = known_column_of_dimension(dimension, &search->scratch);
    JSON_EACH(aggregator, search->spec->metrics_spec)
        *LIST_PUSH(&columns) = known_column_of_aggregator(aggregator, &search->scratch);
    for (size_t i = 0, count = columns.count; i < count; i++) {
        struct column_names pieces = {0};
        column_names_split(&pieces, columns.items[i].name, &search->scratch);
        for (size_t k = 0; k < pieces.count && pieces.count > 1; k++) {
            struct known_column piece = {.name = pieces.items[k], .is_metric = columns.items[i].is_metric};
            *LIST_PUSH(&columns) = piece;
        }
        mem_free((void *)pieces.items);
    }
    search->listed = (struct input_schema){.columns = columns.items, .column_count = columns.count};
    input_schema_sort(&search->listed);
}

/* A second pass of one filter drops no row, unless the first task went on to change what the filter reads. Only of a
 * string is it sure that it did not. */
static enum certainty drops_rows(const struct loss_search *search, const struct filter *filter)
{
    struct json *earlier = json_parse_or_null(search->input->filter);
    bool has_passed = earlier != NULL && spec_matches(search->wanted->normal_filter, earlier);
    json_free(earlier);
    if (!has_passed)
        return CERTAINLY;
    struct column_names read = {0};
    filter_list_columns(filter, &read);
    bool reads_strings = true;
    for (size_t i = 0; i < read.count; i++) {
        const struct known_column *column = input_schema_find(search->input, read.items[i]);
        reads_strings = reads_strings && column != NULL && text_equal(column->type, "string");
    }
    mem_free((void *)read.items);
    return reads_strings ? CERTAINLY_NOT : PERHAPS;
}

static void find_filtered_rows(struct loss_search *search)
{
    const struct filter *filter = search->wanted->filter;
    if (filter == NULL || filter->type == FILTER_TRUE)
        return;
    enum certainty certainty = drops_rows(search, filter);
    add(search, LOSS_FILTER, certainty, NULL);
    if (certainty != CERTAINLY)
        return;
    struct column_names columns = {0};
    struct json *keeping = filter_keeping_nulls(filter, &columns);
    char *text = json_print(keeping);
    const char *remedy = arena_strdup(search->arena, text);
    for (size_t i = 0; i < columns.count; i++)
        *LIST_PUSH(search->losses) =
            (struct loss){LOSS_NULL_ROWS, true, arena_strdup(search->arena, columns.items[i]), remedy};
    mem_free(text);
    json_free(keeping);
    mem_free((void *)columns.items);
}

/* Druid never moves a row before the start of its chunk, so a wider chunk can let it move further. */
static enum certainty moves_timestamps(const struct compaction_spec *spec, const struct input_schema *input)
{
    const struct granularity *wanted = &spec->query_granularity;
    if (!spec->has_query_granularity || granularity_keeps(wanted, &(struct granularity){.kind = GRANULARITY_NONE}))
        return CERTAINLY_NOT;
    if (!input->has_query_granularity)
        return PERHAPS;
    if (!granularity_keeps(wanted, &input->query_granularity))
        return CERTAINLY;
    if (!input->has_segment_granularity)
        return PERHAPS;
    bool keeps_chunks =
        spec->has_segment_granularity && granularity_keeps(&spec->segment_granularity, &input->segment_granularity);
    return keeps_chunks || granularity_keeps(wanted, &input->segment_granularity) ? CERTAINLY_NOT : PERHAPS;
}

static void find_in_listed_dimension(struct loss_search *search, const struct json *json)
{
    struct known_column wanted = known_column_of_dimension(json, &search->scratch);
    const struct known_column *column = find_or_suppose(search, wanted.name, false);
    if (column == NULL || column->is_null_only || strcmp(wanted.name, "__time") == 0)
        return;
    add(search, LOSS_CONVERTED_DIMENSION,
        column->is_metric ? CERTAINLY : known_column_is_converted(column, wanted.type), wanted.name);
    bool may_hold_arrays = text_equal(column->type, DIMENSION_AUTO) && !text_equal(column->value_type, "string");
    if (wanted.may_have_lists && wanted.list_order > (may_hold_arrays ? LIST_ORDER_ANY : column->list_order) &&
        (column->may_have_lists || may_hold_arrays))
        add(search, LOSS_SORTED_LISTS, PERHAPS, wanted.name);
    if (json_get(json, "maxStringLength") != NULL ||
        json_get(json_get(json, "columnFormatSpec"), "maxStringLength") != NULL)
        add(search, LOSS_CUT_STRINGS, PERHAPS, wanted.name);
}

/* Druid also leaves out of discovery what an aggregator reads. */
static bool is_excluded(const struct compaction_spec *spec, const char *column)
{
    JSON_EACH(name, json_get(spec->dimensions_spec, "dimensionExclusions")) {
        if (text_equal(json_text(name), column))
            return true;
    }
    JSON_EACH(aggregator, spec->metrics_spec) {
        if (text_equal(json_get_string(aggregator, "fieldName", NULL), column))
            return true;
    }
    return false;
}

/* Without a fixed list, Druid's task takes in all other columns: as strings, or with discovery as auto columns. */
static void find_in_dimensions(struct loss_search *search)
{
    const struct json *spec = search->spec->dimensions_spec, *listed = json_get(spec, "dimensions");
    if (spec == NULL)
        return;
    JSON_EACH(dimension, listed)
        find_in_listed_dimension(search, dimension);
    bool discovers_types = json_get_bool(spec, "useSchemaDiscovery", false);
    bool takes_others =
        discovers_types || json_get_bool(spec, "includeAllDimensions", false) || json_count(listed) == 0;
    if (!search->input->has_all_columns)
        add(search, takes_others ? LOSS_DISCOVERED_DIMENSION : LOSS_DROPPED_DIMENSION, PERHAPS, NULL);
    for (size_t i = 0; i < search->input->column_count; i++) {
        const struct known_column *column = &search->input->columns[i];
        const struct known_column *wanted = input_schema_find(&search->listed, column->name);
        if (column->is_metric || (wanted != NULL && !wanted->is_metric))
            continue;
        if (!takes_others || is_excluded(search->spec, column->name) || wanted != NULL) {
            add(search, LOSS_DROPPED_DIMENSION, CERTAINLY, column->name);
            continue;
        }
        add(search, LOSS_DISCOVERED_DIMENSION,
            known_column_is_converted(column, discovers_types ? DIMENSION_AUTO : "string"), column->name);
        if (!discovers_types && column->may_have_lists && column->list_order == LIST_ORDER_ANY)
            add(search, LOSS_SORTED_LISTS, PERHAPS, column->name);
    }
}

/* Unless the task preserves a metric, it runs the aggregator over rows that already hold its results. */
static bool is_recomputed(const struct loss_search *search, const struct json *json)
{
    const struct json *setting =
        json_get(json_get(search->options->tuning, "appendableIndexSpec"), "preserveExistingMetrics");
    struct aggregator aggregator;
    struct error ignored;
    bool is_read = aggregator_read(json, &aggregator, &ignored);
    bool is_renamed = is_read && aggregator.filter != NULL && !text_equal(aggregator.inner_name, aggregator.name);
    bool is_harmless = is_read && aggregator_combines_itself(&aggregator);
    aggregator_free(&aggregator);
    return is_renamed || (setting != NULL && !json_is_true(setting) && !is_harmless);
}

static enum certainty changes_metric(const struct known_column *column, const struct known_column *wanted)
{
    if (column->is_metric && column->type == NULL)
        return PERHAPS;
    if (!column->is_metric || !text_equal(column->type, wanted->type) || wanted->precision < column->precision)
        return CERTAINLY;
    /* A row in which the metric is null gets it from the field, which matters if that is a new one. */
    return text_equal(wanted->field, wanted->name) || text_equal(wanted->field, column->field) ? CERTAINLY_NOT
                                                                                               : PERHAPS;
}

static void find_in_metrics(struct loss_search *search)
{
    if (search->spec->metrics_spec == NULL)
        return;
    JSON_EACH(json, search->spec->metrics_spec) {
        struct known_column wanted = known_column_of_aggregator(json, &search->scratch);
        const struct known_column *column = find_or_suppose(search, wanted.name, true);
        if (column == NULL)
            continue;
        if (is_recomputed(search, json))
            add(search, LOSS_RECOMPUTED_METRIC, column->name != NULL ? CERTAINLY : PERHAPS, wanted.name);
        add(search, LOSS_CHANGED_METRIC, changes_metric(column, &wanted), wanted.name);
    }
    if (!search->input->has_all_columns)
        add(search, LOSS_DROPPED_METRIC, PERHAPS, NULL);
    for (size_t i = 0; i < search->input->column_count; i++) {
        const struct known_column *column = &search->input->columns[i];
        if (column->is_metric && input_schema_find(&search->listed, column->name) == NULL)
            add(search, LOSS_DROPPED_METRIC, CERTAINLY, column->name);
    }
}

static bool cuts_strings(const struct json *index_spec)
{
    return json_get(json_get(index_spec, "stringColumnFormatSpec"), "maxStringLength") != NULL;
}

static const struct context_loss *find_context_loss(const char *key, const char *value)
{
    for (size_t i = 0; value != NULL && i < COUNT_OF(context_losses); i++) {
        if (strcmp(context_losses[i].key, key) == 0 && strcasecmp(context_losses[i].value, value) == 0)
            return &context_losses[i];
    }
    return NULL;
}

bool loss_is_in_context(const char *key, const char *value)
{
    return find_context_loss(key, value) != NULL;
}

static void find_in_task_settings(struct loss_search *search)
{
    const struct task_options *options = search->options;
    JSON_EACH(member, options->context) {
        const char *value = !json_is_bool(member) ? json_string(member) : json_is_true(member) ? "true" : "false";
        const struct context_loss *loss = find_context_loss(json_key(member), value);
        if (loss != NULL && (options->engine == ENGINE_MSQ || !loss->is_for_msq))
            add(search, loss->cause, PERHAPS, NULL);
    }
    if (cuts_strings(search->spec->index_spec) ||
        cuts_strings(json_get(options->tuning, "indexSpecForIntermediatePersists")))
        add(search, LOSS_CUT_ALL_STRINGS, PERHAPS, NULL);
    JSON_EACH(column, json_get(search->spec->transform_spec, "virtualColumns")) {
        const char *name = json_get_string(column, "name", "");
        if (find_or_suppose(search, name, false) != NULL)
            add(search, LOSS_SHADOWED_COLUMN, PERHAPS, name);
    }
}

void loss_find(const struct wanted_state *wanted, const struct task_options *options, const struct input_schema *input,
               struct loss_list *losses, struct arena *arena)
{
    struct loss_search search = {
        .wanted = wanted, .options = options, .spec = &wanted->spec, .input = input, .losses = losses, .arena = arena};
    gather_listed(&search);
    find_filtered_rows(&search);
    if (search.spec->has_rollup && search.spec->rollup && !input->is_rolled_up)
        add(&search, LOSS_ROLLUP, PERHAPS, NULL);
    add(&search, LOSS_QUERY_GRANULARITY, moves_timestamps(search.spec, input), NULL);
    find_in_dimensions(&search);
    find_in_metrics(&search);
    find_in_task_settings(&search);
    mem_free(search.listed.columns);
    arena_free(&search.scratch);
}

bool loss_is_possible(const struct wanted_state *wanted, const struct task_options *options)
{
    struct arena arena = {0};
    struct loss_list losses = {0};
    loss_find(wanted, options, &(struct input_schema){0}, &losses, &arena);
    mem_free(losses.items);
    arena_free(&arena);
    return losses.count > 0;
}
