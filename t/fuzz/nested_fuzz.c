/* Reads a damaged array, variant or json column, whose entries are the input's records. One that passes the checks of
 * its indexes is also sorted, converted and written, and must then read back with the same rows. */
#include "compactor/merge/checksum.h"
#include "compactor/merge/column/dump.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/column/part_nested.h"
#include "segment/file/writer.h"
#include "t/fuzz/records.h"

enum {
    MAX_BYTES = 1 << 19,
    MAX_RECORDS = 64,
    MAX_ROWS = 1000,
    ROWS_WITHOUT_DOCUMENTS = 40, /* such a column does not store its number */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct fuzzed_column {
    struct container container;
    struct column_info info;
    struct stored_column stored;
    struct vector vector;
};

/* `column` is zeroed, and borrows the records. */
static bool read_column(struct fuzzed_column *column, struct record *records, size_t count, size_t row_count,
                        size_t max_bytes)
{
    struct error err;
    column->container.format = &container_v9;
    for (size_t i = 0; i < count; i++)
        map_put(&column->container.entries, records[i].name, strlen(records[i].name), &records[i].bytes);
    struct parse_context context = {&column->container, &column->container.arena, ""};
    column->info.schema.name = records[0].name;
    column->stored = (struct stored_column){.info = &column->info, .row_count = row_count};
    if (!stored_column_parse(&context, &column->stored, NULL, &err) || !column->info.schema.is_auto ||
        column->stored.row_count > MAX_ROWS)
        return false;
    struct vector *vector = &column->vector;
    *vector = (struct vector){.type = column->info.schema.type, .values.row_count = column->stored.row_count};
    return stored_column_read(&column->stored, 0, max_bytes, &vector->values, &err) &&
           (vector->type != COLUMN_STRING ||
            string_dictionary_read(&column->stored.dictionary, max_bytes, &vector->dictionary, &err)) &&
           stored_column_check_index(&column->stored, &vector->values, max_bytes, &err);
}

static void fuzzed_column_free(struct fuzzed_column *column)
{
    vector_free(&column->vector);
    container_close(&column->container);
}

static uint64_t checksum_of(const struct vector *vector)
{
    struct row_hashes *hashes = row_hashes_new(vector->values.row_count);
    row_hashes_add(hashes, 0, 0, vector);
    uint64_t sum = row_hashes_sum(hashes, NULL);
    row_hashes_free(hashes);
    return sum;
}

static void write_and_read_back(const struct column_schema *schema, const struct vector *vector)
{
    struct error err;
    struct index_spec spec;
    struct encoded_column *encoded =
        index_spec_parse(NULL, &spec, &err) ? column_encode(schema, NULL, &vector->values, &spec, &err) : NULL;
    if (encoded == NULL)
        abort();
    struct buffer own = {0};
    part_put_json(&own, json_copy(encoded->descriptor));
    put_slice(&own, slice_of_buffer(&encoded->entries[0].bytes));
    struct record *records = mem_alloc(encoded->entry_count, sizeof *records);
    for (size_t i = 0; i < encoded->entry_count; i++) {
        struct encoded_entry *entry = &encoded->entries[i];
        for (size_t piece = 0; piece < entry->piece_count; piece++)
            put_slice(&entry->bytes, slice_of_buffer(&entry->pieces[piece]));
        records[i] = (struct record){entry->name, slice_of_buffer(i == 0 ? &own : &entry->bytes)};
    }

    struct fuzzed_column written = {0};
    if (!read_column(&written, records, encoded->entry_count, vector->values.row_count, SIZE_MAX) ||
        checksum_of(&written.vector) != checksum_of(vector))
        abort();
    fuzzed_column_free(&written);
    mem_free(records);
    buffer_free(&own);
    encoded_column_free(encoded);
}

/* The size of the input picks the format. */
static void merge_column(struct column_schema schema, struct vector *vector, size_t choice)
{
    struct error err;
    struct buffer text = {0};
    size_t row_count = vector->values.row_count;
    for (size_t row = 0; row < row_count; row++, buffer_set_size(&text, 0))
        column_put_json(&schema, NULL, &vector->values, row, &text, &err);
    buffer_free(&text);

    schema.has_format = true;
    schema.format = AUTO_COLUMN_DEFAULTS;
    schema.format.lacks_documents = choice & 1;
    schema.format.longs_index_only_nulls = schema.format.has_plain_path_ids = choice & 2;
    schema.has_old_spelling = choice & 4;
    if ((vector->values.nested->lacks_paths && !nested_cut_paths(&vector->values, true, &err)) ||
        !nested_fit(&vector->values, &schema, &err))
        return;
    struct row_order order = row_order_new(row_count);
    for (uint32_t row = 0; row < row_count; row++)
        order.rows[row] = row;
    nested_kind.break_ties(vector, &order);
    struct vector sorted = vector_gather(vector, order.rows, row_count - MIN_OF(choice % 3, row_count));
    write_and_read_back(&schema, &sorted);
    if (choice & 8)
        vector_cast(&sorted, choice & 16 ? VALUE_LONG : VALUE_DOUBLE_ARRAY, &err);
    else
        vector_convert(&sorted, COLUMN_STRING, CONVERT_AS_DIMENSION, &err);
    vector_free(&sorted);
    row_order_free(&order);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record records[MAX_RECORDS];
    size_t count = records_split((struct slice){data, size}, records, MAX_RECORDS);
    if (count == 0)
        return 0;
    struct fuzzed_column column = {0};
    if (read_column(&column, records, count, ROWS_WITHOUT_DOCUMENTS, MAX_BYTES) && column.vector.type == COLUMN_NESTED)
        merge_column(column.info.schema, &column.vector, size);
    fuzzed_column_free(&column);
    records_free(records, count);
    return 0;
}
