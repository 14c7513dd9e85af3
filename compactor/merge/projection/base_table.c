/* What a projection reads from a base table. One column is in memory at a time. */
#include "compactor/merge/column/kind.h"
#include "compactor/merge/projection/definition.h"
#include "compactor/merge/transform.h"

/* What a filter sees: the virtual columns, and behind them the table's own. */
struct filtered_table {
    const struct projection *projection;
    const struct input *table;
};

static bool read_filtered(const void *context, const char *name, struct vector *vector, struct error *err)
{
    const struct filtered_table *source = context;
    const struct virtual_column *column = projection_find_virtual(source->projection, name);
    *vector = (struct vector){0};
    if (column == NULL)
        return input_read(source->table, name, input_all_rows(source->table), vector, err);
    if (!column->has_type)
        return error_set(err, ERROR_UNSUPPORTED, "a filter on the virtual column \"%s\" needs it to have a type", name);
    return virtual_column_evaluate(column, source->table, column->type, vector, err);
}

static void release_filtered(const void *context, const char *name)
{
    input_release(((const struct filtered_table *)context)->table, name);
}

bool projection_select(const struct projection *projection, const struct input *table, struct row_order *order,
                       struct error *err)
{
    struct filtered_table filtered = {projection, table};
    struct column_source source = {
        .row_count = table->row_count, .read = read_filtered, .release = release_filtered, .context = &filtered};
    uint8_t *truths = memset(mem_resize(NULL, table->row_count, 1), TRUTH_TRUE, table->row_count);
    bool ok = projection->row_filter == NULL || row_filter_apply(projection->row_filter, &source, truths, err);
    size_t count = 0;
    for (size_t row = 0; row < table->row_count; row++)
        count += truths[row] == TRUTH_TRUE;
    *order = row_order_new(count);
    for (uint32_t row = 0, at = 0; row < table->row_count; row++)
        if (truths[row] == TRUTH_TRUE)
            order->rows[at++] = row;
    mem_free(truths);
    return ok;
}

bool projection_read_key(const struct projection *projection, const struct grouping_column *key,
                         const struct input *table, struct vector *vector, struct error *err)
{
    *vector = (struct vector){0};
    if (key->virtual_column == NULL)
        return input_read_stored(table, key->name, input_all_rows(table), vector, err);
    if (key != projection->time_key)
        return virtual_column_evaluate(key->virtual_column, table, key->schema.type, vector, err);
    /* Nearly every projection has this one, and neighbouring rows share their bucket. */
    if (!input_read(table, TIME_COLUMN, input_all_rows(table), vector, err))
        return false;
    struct interval bucket = {0, 0};
    for (union number *time = vector->values.numbers; time < vector->values.numbers + table->row_count; time++)
        time->as_long = bucket_start_ms(&projection->granularity, time->as_long, &bucket);
    return true;
}

void projection_key_done(const struct grouping_column *key, const struct input *table, struct vector *vector)
{
    vector_free(vector);
    input_release(table, key->virtual_column == NULL ? key->name : TIME_COLUMN);
}

bool projection_sort(const struct projection *projection, const struct input *table, struct row_order *order,
                     struct error *err)
{
    bool ok = projection_select(projection, table, order, err);
    for (size_t i = 0; ok && i < projection->key_count; i++) {
        struct vector vector;
        ok = projection_read_key(projection, &projection->keys[i], table, &vector, err);
        if (ok)
            vector_kind_of(vector.type)->break_ties(&vector, order);
        projection_key_done(&projection->keys[i], table, &vector);
    }
    return ok;
}

bool projection_aggregate(const struct projected_metric *metric, const struct input *table, struct row_groups groups,
                          struct vector *combined, struct error *err)
{
    const struct aggregator *aggregator = &metric->aggregator;
    struct vector lifted;
    *combined = (struct vector){0};
    bool ok = metric_read(aggregator, metric->is_base_metric, table, input_all_rows(table), &lifted, err) &&
              (metric_combine(aggregator, &lifted, groups, combined, err) ||
               error_wrap(err, "metric \"%s\"", aggregator->name));
    if (ok)
        vector_detach(combined);
    vector_free(&lifted);
    metric_release(aggregator, table);
    return ok;
}
