/* Each column passes through decode, merge, encode and write once, for all of the batch's outputs together. The blocks
 * of a run may hold their columns in any order, so there each is written as soon as it is encoded. */
#include "compactor/merge/batch.h"

#include "common/pager.h"
#include "compactor/merge/describe.h"
#include "compactor/merge/leading.h"
#include "segment/file/writer.h"

#include <pthread.h>

struct output_writer {
    struct batch *batch;
    struct output *output;
    const struct input *leading; /* may be NULL */
    pthread_mutex_t lock;        /* guards the rest, and the output's scratch */
    struct segment_writer *writer;
    int64_t written_bytes;
};

struct writing {
    struct batch *batch;
    struct output_writer *outputs;
    struct index_spec spec;
    bool is_in_order; /* the rows are written as they were read, all into one segment */
    struct row_hashes *hashes;
    struct row_hashes *metric_hashes; /* of the columns that are not in those, if the batch reads runs */
    size_t first_position;
};

/* A column in flight. Each stage frees what the later ones don't need. */
struct flight {
    size_t number;
    const struct output_column *column;
    struct selected_column *loaded;
    struct vector *vectors; /* for each output, as is the next */
    struct encoded_column **encoded;
};

static void discard_flight(void *context, void *value)
{
    const struct writing *writing = context;
    struct flight *flight = value;
    for (size_t i = 0; i < writing->batch->outputs.count; i++) {
        vector_free(&flight->vectors[i]);
        encoded_column_free(flight->encoded[i]);
    }
    selected_column_free(flight->loaded);
    mem_free(flight->vectors);
    mem_free(flight->encoded);
    mem_free(flight);
}

static bool decode_column(void *context, struct pool_item *item, struct error *err)
{
    const struct writing *writing = context;
    const struct batch *batch = writing->batch;
    size_t number = batch->merger->column_order[writing->first_position + item->index];
    struct flight *flight = item->value = mem_alloc(1, sizeof *flight);
    flight->number = number;
    flight->column = output_schema_column(&batch->merger->schema, number);
    flight->vectors = mem_alloc(batch->outputs.count, sizeof *flight->vectors);
    flight->encoded = mem_alloc(batch->outputs.count, sizeof *flight->encoded);

    bool is_hashed = batch_is_hashed(batch, flight->column);
    flight->loaded = kept_keys_take(&writing->batch->kept, number);
    if (flight->loaded == NULL)
        flight->loaded = selection_load(&batch->selection, &batch->merger->schema, number,
                                        is_hashed ? writing->hashes : writing->metric_hashes, err);
    if (flight->loaded == NULL || !batch_check_loaded(batch, &flight->loaded->vector, err))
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
    const struct writing *writing = context;
    const struct batch *batch = writing->batch;
    struct flight *flight = item->value;
    struct vector *whole = &flight->loaded->vector;
    const uint32_t *leaders = batch_leaders(batch);
    bool combines = batch->group_starts != NULL && output_column_is_metric(flight->column);
    if (batch->outputs.count == 1 && !combines) {
        flight->vectors[0] = vector_reorder(whole, writing->is_in_order ? NULL : leaders, batch->row_count);
        return true;
    }
    for (size_t i = 0; i < batch->outputs.count; i++) {
        const struct output *output = &batch->outputs.items[i];
        if (!combines) {
            flight->vectors[i] = vector_gather(whole, leaders + output->first_row, output->row_count);
            continue;
        }
        struct row_groups groups = {batch->order.rows, batch->group_starts + output->first_row, output->row_count};
        if (!group_parts_combine(&batch->parts, &flight->column->aggregator, whole, groups, output->first_row,
                                 &flight->vectors[i], err))
            return error_wrap(err, "metric \"%s\"", flight->column->schema.name);
        batch->combined_checksums[flight->number] += checksum_in_order(&flight->vectors[i], output->first_row);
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

/* Nothing queries a spilled column, so it needs no index. */
static struct column_schema schema_to_write(const struct batch *batch, const struct column_schema *schema)
{
    bool is_scalar = schema->type == COLUMN_STRING || column_type_is_numeric(schema->type);
    if (batch->purpose == BATCH_SEGMENTS || !is_scalar)
        return *schema;
    return (struct column_schema){.name = schema->name, .type = schema->type, .is_dimension = schema->is_dimension};
}

static bool spares_half_of_room(const struct batch *batch)
{
    return 2 * batch->schedule.spare_bytes >= merger_room_bytes(batch->merger);
}

/* A column that is streamed holds its rows until it is written. The memory is planned for that if it need not wait for
 * another, or if few are in flight. With half of the room to spare, one more may wait for each thread. */
static bool may_stream(const struct writing *writing, const struct pool_item *item)
{
    const struct batch *batch = writing->batch;
    const struct flight *flight = item->value;
    size_t threads = pool_threads(batch->merger->pool);
    size_t most_waiting = spares_half_of_room(batch) ? threads : 0;
    return !column_type_is_numeric(flight->column->schema.type) &&
           (item->index <= most_waiting || batch->schedule.columns[flight->number].window <= threads);
}

static bool encode_column(void *context, struct pool_item *item, struct error *err)
{
    const struct writing *writing = context;
    const struct batch *batch = writing->batch;
    struct flight *flight = item->value;
    struct column_schema schema = schema_to_write(batch, &flight->column->schema);
    struct index_spec spec = writing->spec;
    spec.streams_columns = may_stream(writing, item);
    for (size_t i = 0; i < batch->outputs.count; i++) {
        const struct input *leading = writing->outputs[i].leading;
        spec.earlier = leading != NULL ? leading->reader : NULL;
        flight->encoded[i] = encode_vector(schema, &flight->vectors[i], &spec, err);
        if (leading != NULL)
            input_release(leading, schema.name);
        if (!spec.streams_columns)
            vector_free(&flight->vectors[i]);
        else if (schema.type == COLUMN_STRING)
            column_values_free(&flight->vectors[i].values);
        if (flight->encoded[i] == NULL)
            return false;
        item->bytes += encoded_column_bytes(flight->encoded[i]);
    }
    if (!spec.streams_columns) {
        selected_column_free(flight->loaded);
        flight->loaded = NULL;
    }
    return true;
}

static bool count_written(void *context, int64_t bytes, struct error *err)
{
    struct output_writer *out = context;
    struct merger *merger = out->batch->merger;
    bool is_in_scratch = out->batch->purpose != BATCH_SEGMENTS || merger->request->output_folder == NULL;
    int64_t scratch_bytes = is_in_scratch ? bytes : 0;
    if (!pager_check(merger->pager, err) || !merger_use_scratch(merger, scratch_bytes, err))
        return false;
    out->output->scratch_bytes += scratch_bytes;
    out->written_bytes += bytes;
    return true;
}

/* Adds what it writes to `bytes`. */
static bool add_to_output(struct output_writer *out, struct encoded_column *column, int64_t *bytes, struct error *err)
{
    pthread_mutex_lock(&out->lock);
    *bytes -= out->written_bytes;
    bool ok = segment_writer_add(out->writer, column, err);
    *bytes += out->written_bytes;
    pthread_mutex_unlock(&out->lock);
    return ok;
}

static bool end_column(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    const struct batch *batch = ((const struct writing *)context)->batch;
    discard_flight(context, item->value);
    double share = batch->share * (batch->purpose == BATCH_RUN ? 1 : 1 - BATCH_SHARE_OF_VERIFY);
    merger_advance(batch->merger, share / (double)output_schema_column_count(&batch->merger->schema));
    return true;
}

static bool write_column(void *context, struct pool_item *item, struct error *err)
{
    const struct writing *writing = context;
    struct flight *flight = item->value;
    for (size_t i = 0; i < writing->batch->outputs.count; i++) {
        if (!add_to_output(&writing->outputs[i], flight->encoded[i], &item->bytes, err))
            return false;
    }
    return end_column(context, item, err);
}

struct column_spill {
    const struct writing *writing;
    const struct flight *flight;
    atomic_int_fast64_t bytes;
};

static bool spill_block(void *context, size_t index, struct error *err)
{
    struct column_spill *spill = context;
    const struct batch *batch = spill->writing->batch;
    const struct output *output = &batch->outputs.items[index];
    struct vector vector =
        vector_gather(&spill->flight->loaded->vector, batch->order.rows + output->first_row, output->row_count);
    struct encoded_column *encoded =
        encode_vector(schema_to_write(batch, &spill->flight->column->schema), &vector, &spill->writing->spec, err);
    vector_free(&vector);
    int64_t bytes = 0;
    bool ok = encoded != NULL && add_to_output(&spill->writing->outputs[index], encoded, &bytes, err);
    spill->bytes += bytes;
    encoded_column_free(encoded);
    return ok;
}

static bool spill_column(void *context, struct pool_item *item, struct error *err)
{
    struct flight *flight = item->value;
    struct column_spill spill = {context, flight, 0};
    bool ok = pool_for_each(spill.writing->batch->outputs.count, spill_block, &spill, err);
    item->bytes = spill.bytes;
    selected_column_free(flight->loaded);
    flight->loaded = NULL;
    return ok;
}

static bool add_projections(const struct writing *writing, size_t output, struct interval interval,
                            struct json *metadata, struct error *err)
{
    const struct batch *batch = writing->batch;
    const struct projection_list *projections = &batch->merger->schema.projections;
    if (batch->purpose != BATCH_SEGMENTS || projections->count == 0)
        return true;
    double bytes = (double)batch->outputs.items[output].row_count * PROJECTION_ROW_BYTES;
    return merger_check_memory(batch->merger, bytes, "building a segment's projections", err) &&
           projections_write(projections, writing->outputs[output].writer, &writing->spec, interval,
                             batch->merger->request->limits.memory_bytes, metadata, err);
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

    struct json *metadata = batch->purpose == BATCH_SEGMENTS ? describe_metadata(schema) : NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < batch->outputs.count; i++) {
        struct output *output = &batch->outputs.items[i];
        struct interval interval = batch->purpose != BATCH_SEGMENTS
                                       ? batch->merger->span
                                       : routing_chunk_of(batch->routing, output->shard)->interval;
        ok = add_projections(writing, i, interval, metadata, err) &&
             segment_writer_finish(writing->outputs[i].writer, dimensions, dimension_count, interval.start_ms,
                                   interval.end_ms, metadata, &output->size_bytes, err);
    }
    json_free(metadata);
    mem_free(dimensions);
    return ok;
}

static bool is_in_order(const struct batch *batch)
{
    if (batch->outputs.count != 1 || batch->group_starts != NULL)
        return false;
    for (size_t at = 0; at < batch->order.count; at++)
        if (batch->order.rows[at] != at)
            return false;
    return true;
}

/* Spilled strings and cells are read where they lie, and their ids are short as it is. Numbers are still compressed, or
 * a sparse column would grow a hundredfold. */
static bool choose_spec(const struct batch *batch, struct index_spec *spec, struct error *err)
{
    if (batch->purpose == BATCH_SEGMENTS) {
        *spec = batch->merger->schema.index_spec;
        spec->syncer = batch->merger->syncer;
        return true;
    }
    if (!index_spec_parse(NULL, spec, err))
        return false;
    spec->keeps_documents = true;
    spec->dimension_codec = CODEC_UNCOMPRESSED;
    spec->complex_codec = CODEC_UNCOMPRESSED;
    spec->pack_longs = true;
    spec->compression = COMPRESSION_QUICKEST;
    spec->pager = batch->merger->pager;
    return true;
}

static void sum_hashes(const struct writing *writing)
{
    struct batch *batch = writing->batch;
    batch->whole_checksum = batch->checksum = row_hashes_sum(writing->hashes, NULL);
    if (writing->metric_hashes != NULL) {
        row_hashes_join(writing->hashes, writing->metric_hashes);
        batch->whole_checksum = row_hashes_sum(writing->hashes, NULL);
    }
}

static bool write_columns(struct writing *writing, struct error *err)
{
    const struct batch *batch = writing->batch;
    struct stage_stats *stats = batch->merger->stats;
    const struct pool_stage stages[] = {
        {.run = decode_column, .stats = &stats[MERGE_STAGE_DECODE]},
        {.run = merge_column, .stats = &stats[MERGE_STAGE_MERGE]},
        {.run = encode_column, .stats = &stats[MERGE_STAGE_ENCODE]},
        {.run = write_column, .ordered = true, .stats = &stats[MERGE_STAGE_WRITE]},
    };
    const struct pool_stage run_stages[] = {
        stages[0],
        {.run = spill_column, .stats = &stats[MERGE_STAGE_WRITE]},
        {.run = end_column, .ordered = true},
    };
    struct pipeline pipeline = {
        .stages = batch->purpose == BATCH_RUN ? run_stages : stages,
        .stage_count = batch->purpose == BATCH_RUN ? COUNT_OF(run_stages) : COUNT_OF(stages),
        .context = writing,
        /* Combining spreads well over threads, and the disk can then begin with one column while the next is made. A
         * thread that leaves its own column to help takes more memory than the schedule plans. */
        .lends_to_earlier = batch->group_starts != NULL && spares_half_of_room(batch),
        .discard = discard_flight,
    };
    return batch_run_columns(batch, MERGE_STAGE_ENCODE, pipeline, 1, &writing->first_position, err);
}

static bool open_outputs(const struct writing *writing, struct error *err)
{
    for (size_t i = 0; i < writing->batch->outputs.count; i++) {
        struct output_writer *out = &writing->outputs[i];
        *out = (struct output_writer){writing->batch, &writing->batch->outputs.items[i],
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
        out->writer = segment_writer_new(out->output->folder, &writing->spec, err);
        if (out->writer == NULL || !leading_find(writing->batch, out->output, &out->leading, err))
            return false;
        segment_writer_require(out->writer, (struct write_permit){count_written, out});
    }
    return true;
}

bool batch_write(struct batch *batch, struct error *err)
{
    size_t row_count = batch->selection.row_count;
    struct writing writing = {
        .batch = batch,
        .outputs = mem_alloc(batch->outputs.count, sizeof *writing.outputs),
        .is_in_order = is_in_order(batch),
        .hashes =
            batch_adopt_hashes(batch, batch->kept.hashes != NULL ? batch->kept.hashes : row_hashes_new(row_count)),
        .metric_hashes = batch->reads_runs && batch->group_starts != NULL
                             ? batch_adopt_hashes(batch, row_hashes_new(row_count))
                             : NULL,
    };
    batch->kept.hashes = NULL;
    bool ok = choose_spec(batch, &writing.spec, err) && open_outputs(&writing, err) && write_columns(&writing, err) &&
              finish_outputs(&writing, err);

    sum_hashes(&writing);
    row_hashes_free(writing.hashes);
    row_hashes_free(writing.metric_hashes);
    for (size_t i = 0; i < batch->outputs.count; i++)
        segment_writer_free(writing.outputs[i].writer);
    mem_free(writing.outputs);
    return ok;
}
