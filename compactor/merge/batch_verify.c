/* Reads the written files as a reader new to them would. The checksum of the inputs was taken before any dictionary was
 * merged or any row moved, so a fault in those steps or in the encoders shows as a difference. */
#include "compactor/merge/batch.h"

#include "compactor/merge/partition/partition.h"

struct written {
    struct input segment;
    struct row_hashes *hashes;
    struct row_hashes *metric_hashes; /* of the columns that are not in those, for BATCH_COMBINED */
};

/* Of a combined metric in one output. */
struct written_metric {
    struct metric_total total;
    uint64_t checksum;
};

struct verifying {
    const struct batch *batch;
    struct written *written;        /* for each output */
    struct written_metric *metrics; /* for each output of each column */
    size_t first_position;
};

static bool open_written(const struct batch *batch, const struct output *output, struct written *written,
                         struct error *err)
{
    struct input *segment = &written->segment;
    *segment = (struct input){.id = output->folder,
                              .interval = batch->purpose == BATCH_SEGMENTS
                                              ? routing_chunk_of(batch->routing, output->shard)->interval
                                              : batch->merger->request->interval,
                              .folder = output->folder,
                              .row_count = output->row_count};
    if (!merger_open_input(batch->merger, segment, err))
        return false;
    size_t count = segment_reader_info(segment->reader)->column_count;
    if (count != output_schema_column_count(&batch->merger->schema))
        return error_set(err, ERROR_FAILED, "segment %s has %zu columns, but should have %zu", segment->id, count,
                         output_schema_column_count(&batch->merger->schema));
    written->hashes = batch_adopt_hashes(batch, row_hashes_new(segment->row_count));
    if (batch->purpose == BATCH_COMBINED)
        written->metric_hashes = batch_adopt_hashes(batch, row_hashes_new(segment->row_count));
    return true;
}

static bool check_times(const struct input *segment, const struct vector *times, bool are_sorted, struct error *err)
{
    int64_t least_ms = segment->interval.start_ms;
    for (size_t row = 0; row < times->values.row_count; row++) {
        int64_t time_ms = times->values.numbers[row].as_long;
        if (time_ms < least_ms || time_ms >= segment->interval.end_ms)
            return error_set(err, ERROR_FAILED, "row %zu is out of order or outside the segment's interval", row);
        least_ms = are_sorted ? time_ms : least_ms;
    }
    return true;
}

static bool check_vector(const struct batch *batch, const struct input *segment, uint32_t shard, size_t number,
                         const struct vector *vector, struct error *err)
{
    const struct output_column *column = output_schema_column(&batch->merger->schema, number);
    const struct column_info *stored = segment_reader_find(segment->reader, column->schema.name);
    if (stored == NULL || (vector->type != column->schema.type && !column->schema.is_auto))
        return error_set(err, ERROR_FAILED, "it is missing, or of the wrong type");
    if (output_column_is_time(column))
        return check_times(segment, vector, number == 0 && batch->purpose == BATCH_SEGMENTS, err);
    return (batch->purpose != BATCH_SEGMENTS ||
            partition_check_column(batch->routing, batch->merger, shard, segment, stored, vector, err)) &&
           segment_check_index(segment->reader, stored, &vector->values, err);
}

static struct written_metric sum_up_metric(const struct output_column *column, const struct vector *vector,
                                           const struct output *output)
{
    struct written_metric metric = {.checksum = checksum_in_order(vector, output->first_row)};
    metric_total_add_all(&column->aggregator, &metric.total, vector);
    return metric;
}

/* A column of one output, as it was read. */
struct written_column {
    const struct verifying *verifying;
    size_t number, output;
    struct vector vector;
};

static void sum_up_column(const struct written_column *read)
{
    const struct batch *batch = read->verifying->batch;
    const struct output_column *column = output_schema_column(&batch->merger->schema, read->number);
    const struct written *written = &read->verifying->written[read->output];
    bool is_hashed = batch_is_hashed(batch, column);
    struct row_hashes *hashes = is_hashed ? written->hashes : written->metric_hashes;
    if (hashes != NULL)
        row_hashes_add(hashes, 0, read->number, &read->vector);
    if (!is_hashed)
        read->verifying->metrics[read->number * batch->outputs.count + read->output] =
            sum_up_metric(column, &read->vector, &batch->outputs.items[read->output]);
}

static bool check_or_sum_up(void *context, size_t index, struct error *err)
{
    const struct written_column *read = context;
    const struct batch *batch = read->verifying->batch;
    if (index == 0)
        return check_vector(batch, &read->verifying->written[read->output].segment,
                            batch->outputs.items[read->output].shard, read->number, &read->vector, err);
    sum_up_column(read);
    return true;
}

static bool read_back(void *context, struct pool_item *item, struct error *err)
{
    const struct verifying *verifying = context;
    const struct batch *batch = verifying->batch;
    struct written_column read = {
        verifying, batch->merger->column_order[verifying->first_position + item->index / batch->outputs.count],
        .output = item->index % batch->outputs.count};
    const char *name = output_schema_column(&batch->merger->schema, read.number)->schema.name;
    const struct input *segment = &verifying->written[read.output].segment;

    bool ok = input_read_stored(segment, name, input_all_rows(segment), &read.vector, err) &&
              (pool_for_each(2, check_or_sum_up, &read, err) || input_blame(segment, name, err));
    if (ok)
        item->bytes = segment_reader_find(segment->reader, name)->stored_bytes;
    vector_free(&read.vector);
    input_release(segment, name);
    return ok;
}

static bool check_shard(void *context, struct pool_item *item, struct error *err)
{
    const struct verifying *verifying = context;
    const struct batch *batch = verifying->batch;
    const struct input *segment = &verifying->written[item->index].segment;
    uint32_t shard = batch->outputs.items[item->index].shard;
    return batch->merger->schema.partitions.kind == PARTITIONING_HASHED
               ? partition_check_hash(batch->routing, batch->merger, shard, segment, err)
               : partition_check_range(batch->routing, batch->merger, shard, segment, err);
}

static bool check_shards(struct verifying *verifying, struct error *err)
{
    const struct batch *batch = verifying->batch;
    if (batch->merger->schema.partitions.kind == PARTITIONING_DYNAMIC || batch->purpose != BATCH_SEGMENTS)
        return true;
    const struct pool_stage stage = {.run = check_shard, .stats = &batch->merger->stats[MERGE_STAGE_VERIFY]};
    struct pipeline pipeline = {
        .stages = &stage,
        .stage_count = 1,
        .context = verifying,
        .item_count = batch->outputs.count,
        .window = batch->schedule.keys.window,
    };
    return merger_run(batch->merger, MERGE_STAGE_VERIFY, &pipeline, err);
}

/* Where rows combined, a written row stands for all of its group: which holds only if their keys were equal. */
static bool compare_checksums(const struct verifying *verifying, struct error *err)
{
    const struct batch *batch = verifying->batch;
    uint64_t checksum = 0;
    for (size_t i = 0; i < batch->outputs.count; i++) {
        const uint32_t *groups =
            batch->group_starts != NULL ? batch->group_starts + batch->outputs.items[i].first_row : NULL;
        checksum += row_hashes_sum(verifying->written[i].hashes, groups);
    }
    return checksum == batch->checksum ||
           error_set(err, ERROR_FAILED, "the checksum of the written rows differs from that of the rows read");
}

static bool totals_equal(enum column_type type, struct metric_total a, struct metric_total b)
{
    return a.has_value == b.has_value && number_order_key(type, a.value) == number_order_key(type, b.value);
}

static bool compare_totals(const struct verifying *verifying, struct error *err)
{
    const struct batch *batch = verifying->batch;
    const struct output_schema *schema = &batch->merger->schema;
    for (size_t number = schema->keys.count; number < output_schema_column_count(schema); number++) {
        const struct output_column *column = output_schema_column(schema, number);
        struct metric_total total = {0};
        uint64_t checksum = 0;
        for (size_t i = 0; i < batch->outputs.count; i++) {
            const struct written_metric *metric = &verifying->metrics[number * batch->outputs.count + i];
            metric_total_join(&column->aggregator, &total, metric->total);
            checksum += metric->checksum;
        }
        if (!totals_equal(column->schema.type, total, batch->totals[number]))
            return error_set(err, ERROR_FAILED, "the total of metric \"%s\" differs from that of the rows read",
                             column->schema.name);
        if (checksum != batch->combined_checksums[number])
            return error_set(err, ERROR_FAILED,
                             "the written values of metric \"%s\" differ from those that were combined",
                             column->schema.name);
    }
    return true;
}

bool batch_verify(struct batch *batch, struct error *err)
{
    struct merger *merger = batch->merger;
    size_t item_count = output_schema_column_count(&merger->schema) * batch->outputs.count;
    struct verifying verifying = {batch, mem_alloc(batch->outputs.count, sizeof *verifying.written),
                                  mem_alloc(item_count, sizeof *verifying.metrics), 0};
    merger->progress.stage = MERGE_STAGE_VERIFY;
    merger_advance(merger, 0);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->outputs.count; i++)
        ok = open_written(batch, &batch->outputs.items[i], &verifying.written[i], err);

    const struct pool_stage stage = {.run = read_back, .stats = &merger->stats[MERGE_STAGE_VERIFY]};
    struct pipeline pipeline = {.stages = &stage, .stage_count = 1, .context = &verifying};
    ok = ok &&
         batch_run_columns(batch, MERGE_STAGE_VERIFY, pipeline, batch->outputs.count, &verifying.first_position, err) &&
         compare_checksums(&verifying, err) && compare_totals(&verifying, err) && check_shards(&verifying, err);
    for (size_t i = 0; i < batch->outputs.count; i++) {
        struct written *written = &verifying.written[i];
        if (ok && batch->purpose == BATCH_SEGMENTS) {
            ok = projections_verify(&merger->schema.projections, &written->segment, err);
        } else if (ok) {
            row_hashes_join(written->hashes, written->metric_hashes);
            batch->written_checksum += row_hashes_sum(written->hashes, NULL);
        }
        merger_close_input(merger, &written->segment);
        row_hashes_free(written->hashes);
        row_hashes_free(written->metric_hashes);
    }
    mem_free(verifying.written);
    mem_free(verifying.metrics);
    if (ok) {
        merger_advance(merger, BATCH_SHARE_OF_VERIFY * batch->share);
        return true;
    }
    err->kind = err->kind == ERROR_LIMIT ? ERROR_LIMIT : ERROR_FAILED;
    return error_wrap(err, "verification failed");
}
