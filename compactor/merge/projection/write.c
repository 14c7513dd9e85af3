/* Builds each projection: sorts the base table's rows by its keys, and makes one row of each run of equal ones. */
#include "compactor/merge/projection/definition.h"
#include "segment/file/column/nested.h"
#include "segment/hold.h"

struct projection_writer {
    const struct projection *projection;
    const struct input *table;
    struct segment_writer *writer;
    const struct index_spec *spec;
    struct row_groups groups;
    const uint32_t *leaders; /* the first row of each group */
};

static bool add_column(const struct projection_writer *out, const struct column_schema *schema,
                       const struct dictionary *dictionary, const struct column_values *values, struct error *err)
{
    struct encoded_column *encoded =
        projection_column_encode(out->table->reader, out->projection->name, schema, dictionary, values, out->spec, err);
    bool ok = encoded != NULL && segment_writer_add(out->writer, encoded, err);
    encoded_column_free(encoded);
    return ok;
}

/* Unlike vector_gather(), this leaves the ids as they are. */
static struct column_values select_ids(const struct vector *vector, const uint32_t *rows, size_t count)
{
    struct column_values out = {.row_count = count};
    if (vector->values.offsets != NULL) {
        out.offsets = mem_alloc(count + 1, sizeof *out.offsets);
        for (size_t i = 0; i < count; i++)
            out.offsets[i + 1] = out.offsets[i] + (uint32_t)vector_list(vector, rows[i]).count;
    }
    uint32_t *id = out.ids = mem_resize(NULL, column_values_id_count(&out), sizeof *out.ids);
    for (size_t i = 0; i < count; i++) {
        struct id_list list = vector_list(vector, rows[i]);
        id = mempcpy(id, list.ids, list.count * sizeof *id);
    }
    return out;
}

/* A column of the base table keeps the schema and the whole dictionary that it has there. */
static bool add_child(const struct projection_writer *out, const struct grouping_column *key,
                      const struct vector *parent, struct error *err)
{
    struct column_schema schema = segment_reader_find(out->table->reader, key->name)->schema;
    schema.is_dimension = true;
    size_t count = out->groups.count;
    struct column_values values = {.row_count = count};
    if (parent->type == COLUMN_NESTED)
        values.nested = nested_select(parent->values.nested, out->leaders, count);
    else if (parent->type == COLUMN_STRING)
        values = select_ids(parent, out->leaders, count);
    else
        values = vector_gather(parent, out->leaders, count).values;
    bool ok = add_column(out, &schema, &parent->dictionary, &values, err);
    column_values_free(&values);
    return ok;
}

/* Queries would not look for such a row in this segment. */
static bool check_times(const struct projection_writer *out, const struct vector *times, struct error *err)
{
    for (size_t row = 0; row < times->values.row_count; row++) {
        if (times->values.numbers[row].as_long >= out->table->interval.start_ms)
            continue;
        error_hold(err, HOLD_PROJECTION_UNFIT, "a bucket of its time column starts before the segment's interval, %s",
                   interval_format(out->table->interval).text);
        return error_hint(err, "choose a segmentGranularity that holds whole buckets, or change projections");
    }
    return true;
}

static bool add_virtual(const struct projection_writer *out, const struct grouping_column *key,
                        const struct vector *whole, struct error *err)
{
    bool lacks_dictionary = whole->type == COLUMN_STRING && out->groups.count == 0;
    struct vector rows = lacks_dictionary ? vector_of_nulls(0) : vector_gather(whole, out->leaders, out->groups.count);
    bool ok = (key != out->projection->time_key || check_times(out, &rows, err)) &&
              add_column(out, &key->schema, &rows.dictionary, &rows.values, err);
    vector_free(&rows);
    return ok;
}

static bool add_columns(const struct projection_writer *out, struct error *err)
{
    const struct projection *projection = out->projection;
    bool ok = true;
    for (size_t i = 0; ok && i < projection->key_count; i++) {
        const struct grouping_column *key = &projection->keys[i];
        struct vector vector;
        ok = projection_read_key(projection, key, out->table, &vector, err) &&
             (key->virtual_column == NULL ? add_child : add_virtual)(out, key, &vector, err);
        projection_key_done(key, out->table, &vector);
    }
    for (size_t i = 0; ok && i < projection->metric_count; i++) {
        struct column_schema schema = aggregator_column(&projection->metrics[i].aggregator);
        struct vector vector;
        ok = projection_aggregate(&projection->metrics[i], out->table, out->groups, &vector, err) &&
             add_column(out, &schema, NULL, &vector.values, err);
        vector_free(&vector);
    }
    return ok;
}

static bool write_projection(struct projection_writer *out, struct error *err)
{
    struct row_order order;
    if (!projection_sort(out->projection, out->table, &order, err)) {
        row_order_free(&order);
        return false;
    }
    size_t count = row_order_count_runs(&order, 0, order.count);
    uint32_t *starts = row_order_list_starts(&order, count), *leaders = mem_alloc(count, sizeof *leaders);
    for (size_t group = 0; group < count; group++)
        leaders[group] = order.rows[starts[group]];
    out->groups = (struct row_groups){order.rows, starts, count};
    out->leaders = leaders;
    bool ok = add_columns(out, err);
    mem_free(starts);
    mem_free(leaders);
    row_order_free(&order);
    return ok;
}

bool projections_write(const struct projection_list *list, struct segment_writer *writer, const struct index_spec *spec,
                       struct interval interval, int64_t max_read_bytes, struct json *metadata, struct error *err)
{
    struct input table = {.id = "being written", .interval = interval};
    table.reader = segment_writer_read_back(writer, max_read_bytes, err);
    if (table.reader == NULL)
        return false;
    table.row_count = segment_reader_info(table.reader)->row_count;
    struct json *written = json_set(metadata, "projections", json_new_array());
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        struct projection_writer out = {&list->items[i], &table, .writer = writer, .spec = spec};
        ok = write_projection(&out, err) || error_wrap(err, "projection \"%s\"", list->items[i].name);
        json_append(written, projection_to_metadata(&list->items[i], out.groups.count));
    }
    segment_reader_close(table.reader);
    return ok;
}
