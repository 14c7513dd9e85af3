/* Each column passes through decode, merge, encode and write once, for all of the batch's outputs together. */
#include "compactor/merge/batch.h"

#include "compactor/merge/describe.h"
#include "segment/file/writer.h"

struct writing {
    struct batch *batch;
    struct segment_writer **writers; /* for each output */
    struct row_hashes *hashes;
};

/* A column in flight. Each stage frees what the later ones don't need. */
struct flight {
    const struct output_column *column;
    struct selected_column *loaded;
    struct vector *vectors; /* for each output, as is the next */
    struct encoded_column **encoded;
};

static void discard_flight(void *context, void *value)
{
    const struct writing *writing = context;
    struct flight *flight = value;
    for (size_t i = 0; i < writing->batch->output_count; i++) {
        vector_free(&flight->vectors[i]);
        encoded_column_free(flight->encoded[i]);
    }
    selected_column_free(flight->loaded);
    free(flight->vectors);
    free(flight->encoded);
    free(flight);
}

static bool decode_column(void *context, struct pool_item *item, struct error *err)
{
    const struct writing *writing = context;
    const struct batch *batch = writing->batch;
    size_t number = batch->schedule.numbers[item->index];
    struct flight *flight = item->value = mem_alloc(1, sizeof *flight);
    flight->column = output_schema_column(&batch->merger->schema, number);
    flight->vectors = mem_alloc(batch->output_count, sizeof *flight->vectors);
    flight->encoded = mem_alloc(batch->output_count, sizeof *flight->encoded);

    bool is_hashed = batch_is_hashed(batch, flight->column);
    flight->loaded =
        selection_load(&batch->selection, &batch->merger->schema, number, is_hashed ? writing->hashes : NULL, err);
    if (flight->loaded == NULL)
        return false;
    if (!is_hashed)
        metric_total_add_all(&flight->column->aggregator, &batch->totals[number], &flight->loaded->vector);
    for (size_t p = 0; p < batch->selection.count; p++) {
        const struct column_info *stored =
            segment_reader_find(batch->selection.items[p].input->reader, flight->column->schema.name);
        item->bytes += stored != NULL ? stored->stored_bytes : 0;
    }
    return true;
}

static bool merge_column(void *context, struct pool_item *item, struct error *err)
{
    const struct batch *batch = ((const struct writing *)context)->batch;
    struct flight *flight = item->value;
    struct vector *whole = &flight->loaded->vector;
    const uint32_t *leaders = batch->leaders != NULL ? batch->leaders : batch->order.rows;
    for (size_t i = 0; i < batch->output_count; i++) {
        const struct output *output = &batch->outputs[i];
        if (batch->group_starts == NULL || !output_column_is_metric(flight->column)) {
            flight->vectors[i] = vector_gather(whole, leaders + output->first_row, output->row_count);
            continue;
        }
        struct row_groups groups = {batch->order.rows, batch->group_starts + output->first_row, output->row_count};
        if (!metric_combine(&flight->column->aggregator, whole, groups, &flight->vectors[i], err))
            return error_wrap(err, "metric \"%s\"", flight->column->schema.name);
    }
    vector_free(whole);
    return true;
}

/* Druid types an auto column by its values, and nulls alone are strings. */
static struct encoded_column *encode_vector(struct column_schema schema, struct vector *vector,
                                            const struct index_spec *spec, struct error *err)
{
    size_t row_count = vector->values.row_count;
    if (schema.is_auto && !schema.is_cast && vector_is_numeric(vector) && vector_count_nulls(vector) == row_count) {
        vector_free(vector);
        *vector = vector_of_nulls(row_count);
        schema.type = COLUMN_STRING;
    }
    return column_encode(&schema, schema.type == COLUMN_STRING ? &vector->dictionary : NULL, &vector->values, spec,
                         err);
}

static bool encode_column(void *context, struct pool_item *item, struct error *err)
{
    const struct batch *batch = ((const struct writing *)context)->batch;
    struct flight *flight = item->value;
    for (size_t i = 0; i < batch->output_count; i++) {
        flight->encoded[i] =
            encode_vector(flight->column->schema, &flight->vectors[i], &batch->merger->schema.index_spec, err);
        vector_free(&flight->vectors[i]);
        if (flight->encoded[i] == NULL)
            return false;
        item->bytes += encoded_column_bytes(flight->encoded[i]);
    }
    selected_column_free(flight->loaded);
    flight->loaded = NULL;
    return true;
}

static bool write_column(void *context, struct pool_item *item, struct error *err)
{
    const struct writing *writing = context;
    struct merger *merger = writing->batch->merger;
    struct flight *flight = item->value;
    for (size_t i = 0; i < writing->batch->output_count; i++) {
        int64_t bytes = encoded_column_bytes(flight->encoded[i]);
        item->bytes += bytes;
        if (!merger_use_scratch(merger, merger->request->output_folder == NULL ? bytes : 0, err) ||
            !segment_writer_add(writing->writers[i], flight->encoded[i], err))
            return false;
    }
    discard_flight(context, flight);
    merger_advance(merger,
                   SHARE_OF_REWRITE * writing->batch->share / (double)output_schema_column_count(&merger->schema));
    return true;
}

static bool finish_outputs(const struct writing *writing, struct error *err)
{
    const struct batch *batch = writing->batch;
    const struct output_schema *schema = &batch->merger->schema;
    const char **dimensions = mem_alloc(schema->keys.count, sizeof *dimensions);
    size_t dimension_count = 0;
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->keys.items[i].schema.is_dimension)
            dimensions[dimension_count++] = schema->keys.items[i].schema.name;

    struct json *metadata = describe_metadata(schema);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->output_count; i++) {
        struct output *output = &batch->outputs[i];
        struct interval interval = routing_chunk_of(batch->routing, output->shard)->interval;
        ok = segment_writer_finish(writing->writers[i], dimensions, dimension_count, interval.start_ms, interval.end_ms,
                                   metadata, &output->size_bytes, err);
    }
    json_free(metadata);
    free(dimensions);
    return ok;
}

bool batch_write(struct batch *batch, struct error *err)
{
    struct merger *merger = batch->merger;
    struct writing writing = {batch, mem_alloc(batch->output_count, sizeof *writing.writers),
                              row_hashes_new(batch->selection.row_count)};
    row_hashes_ignore_key_order(writing.hashes, batch->group_starts != NULL);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->output_count; i++) {
        writing.writers[i] = segment_writer_new(batch->outputs[i].folder, &merger->schema.index_spec, err);
        ok = writing.writers[i] != NULL;
    }
    const struct pool_stage stages[] = {
        {.run = decode_column, .stats = &merger->stats[MERGE_STAGE_DECODE]},
        {.run = merge_column, .stats = &merger->stats[MERGE_STAGE_MERGE]},
        {.run = encode_column, .stats = &merger->stats[MERGE_STAGE_ENCODE]},
        {.run = write_column, .ordered = true, .stats = &merger->stats[MERGE_STAGE_WRITE]},
    };
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &writing,
        .item_count = output_schema_column_count(&merger->schema),
        .window = batch->schedule.window,
        .discard = discard_flight,
    };
    ok = ok && merger_run(merger, MERGE_STAGE_ENCODE, &pipeline, err) && finish_outputs(&writing, err);

    batch->checksum = row_hashes_sum(writing.hashes, NULL);
    row_hashes_free(writing.hashes);
    for (size_t i = 0; i < batch->output_count; i++)
        segment_writer_free(writing.writers[i]);
    free(writing.writers);
    return ok;
}
