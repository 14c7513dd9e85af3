#include "t/format/sample.h"

#include "common/random.h"
#include "segment/file/bytes.h"
#include "segment/file/column/pair.h"
#include "segment/file/reader.h"
#include "t/support/test.h"

#include <math.h>

struct maker {
    struct sample *sample;
    struct arena *arena;
    struct random random;
    size_t row_count;
};

static uint64_t pick(struct maker *maker, uint64_t bound)
{
    return random_below(&maker->random, bound);
}

static struct sample_column *add(struct maker *maker, struct column_schema schema)
{
    struct sample_column *column = &maker->sample->columns[maker->sample->count++];
    *column = (struct sample_column){.schema = schema, .values.row_count = maker->row_count};
    return column;
}

/* Null if asked for, then "", then texts with long shared prefixes. */
static void fill_dictionary(struct maker *maker, struct dictionary *dictionary, uint32_t count, bool has_null)
{
    dictionary->count = count;
    dictionary->values = arena_alloc(maker->arena, count, sizeof *dictionary->values);
    for (uint32_t id = has_null; id < count; id++) {
        int padding = pick(maker, 50) == 0 ? 200 : 0;
        const char *text = id == has_null ? "" : arena_printf(maker->arena, "é/%07u%*s", id, padding, "");
        dictionary->values[id] = slice_of_text(text);
    }
}

/* Stretches of one id and stretches of noise, so that bitmaps have runs, bitsets and arrays. */
static uint32_t *make_ids(struct maker *maker, size_t count, uint32_t cardinality)
{
    uint32_t *ids = arena_alloc(maker->arena, count, sizeof *ids);
    for (size_t i = 0; i < count;) {
        uint64_t noise_percent = (uint64_t[]){0, 1, 100, 100}[pick(maker, 4)];
        uint32_t usual = (uint32_t)pick(maker, cardinality);
        for (size_t end = i + 1 + pick(maker, count / 4 + 1); i < end && i < count; i++)
            ids[i] = pick(maker, 100) < noise_percent ? (uint32_t)pick(maker, cardinality) : usual;
    }
    return ids;
}

static void add_strings(struct maker *maker, struct column_schema schema, uint32_t cardinality, bool has_null,
                        bool has_lists)
{
    schema.is_dimension = true;
    struct sample_column *column = add(maker, schema);
    fill_dictionary(maker, &column->dictionary, cardinality, has_null);
    if (has_lists) {
        uint32_t *offsets = column->values.offsets = arena_alloc(maker->arena, maker->row_count + 1, sizeof *offsets);
        for (size_t row = 0; row < maker->row_count; row++)
            offsets[row + 1] = offsets[row] + (uint32_t)pick(maker, 4);
    }
    column->values.ids = make_ids(maker, column_values_id_count(&column->values), cardinality);
}

static double pick_double(struct maker *maker)
{
    static const double special[] = {0.0, -0.0, NAN, INFINITY, -INFINITY, 0x1p-140};
    return pick(maker, 8) == 0 ? special[pick(maker, COUNT_OF(special))] : (double)pick(maker, 4000) / 8 - 100;
}

/* Longs spread over `bits` bits. */
static void add_numbers(struct maker *maker, struct column_schema schema, unsigned bits, unsigned null_percent)
{
    struct column_values *values = &add(maker, schema)->values;
    values->numbers = arena_alloc(maker->arena, maker->row_count, sizeof *values->numbers);
    values->nulls = null_percent == 0 ? NULL : arena_alloc(maker->arena, maker->row_count, 1);
    for (size_t row = 0; row < maker->row_count; row++) {
        if (values->nulls != NULL && pick(maker, 100) < null_percent)
            values->nulls[row] = 1;
        else if (schema.type == COLUMN_LONG)
            values->numbers[row].bits = (random_next(&maker->random) >> (64 - bits)) - 1;
        else
            values->numbers[row].as_double = pick_double(maker);
    }
}

static void make_cell(struct maker *maker, enum complex_type type, bool is_odd, struct buffer *cell)
{
    if (!complex_type_is_pair(type)) {
        for (uint64_t words = pick(maker, 4); words > 0; words--)
            put_le(cell, pick(maker, 1000), 8);
        return;
    }
    struct pair pair = {.time_ms = (int64_t)pick(maker, 1000) - 500, .is_null = pick(maker, 9) == 0};
    pair.time_ms *= is_odd ? INT32_MAX : 1;
    pair.text = slice_of_text(is_odd && pick(maker, 3) == 0 ? "" : "text");
    pair.number.as_double = pick_double(maker);
    pair_pack(type, &pair, cell);
}

/* Odd pairs have times far apart, and empty strings. */
static void add_cells(struct maker *maker, const char *name, enum complex_type type, bool is_odd)
{
    struct column_schema schema = {.name = name, .type = COLUMN_COMPLEX, .complex_type = type};
    struct slice *cells = add(maker, schema)->values.cells = arena_alloc(maker->arena, maker->row_count, sizeof *cells);
    struct buffer cell = {0};
    for (size_t row = 0; row < maker->row_count; row++) {
        buffer_set_size(&cell, 0);
        make_cell(maker, type, is_odd, &cell);
        if (pick(maker, 10) > 0)
            cells[row] = (struct slice){arena_copy(maker->arena, buffer_text(&cell), cell.size + 1, 1), cell.size};
    }
    buffer_free(&cell);
}

#define SCHEMA(...) ((struct column_schema){__VA_ARGS__})

void sample_make(struct sample *sample, uint64_t seed, size_t row_count)
{
    *sample = (struct sample){0};
    struct maker *maker = &(struct maker){sample, &sample->arena, {seed}, row_count};
    uint32_t many = (uint32_t)MIN_OF(row_count + 2, 70000);
    add_numbers(maker, SCHEMA(.name = TIME_COLUMN, .type = COLUMN_LONG), 20, 0);
    add_strings(maker, SCHEMA(.name = "few", .has_bitmaps = true), 3, true, false);
    add_strings(maker, SCHEMA(.name = "null only", .has_bitmaps = true), 1, true, false);
    add_strings(maker, SCHEMA(.name = "many", .has_bitmaps = true), many, false, false);
    add_strings(maker, SCHEMA(.name = "unindexed"), MIN_OF(many, 256 + (uint32_t)(seed % 2)), true, false);
    add_strings(maker, SCHEMA(.name = "lists", .has_bitmaps = true), 5, true, true);
    add_strings(maker, SCHEMA(.name = "unindexed lists"), many, true, true);
    add_strings(maker, SCHEMA(.name = "auto", .is_auto = true, .has_bitmaps = true), 9, seed % 2, false);
    struct column_schema automatic = {.is_dimension = true, .is_auto = true, .is_cast = seed % 2, .has_bitmaps = true};
    automatic.name = "auto long", automatic.type = COLUMN_LONG;
    add_numbers(maker, automatic, 1 + (unsigned)pick(maker, 64), 20);
    automatic.name = "auto double", automatic.type = COLUMN_DOUBLE;
    add_numbers(maker, automatic, 0, (unsigned)(seed % 2));
    add_numbers(maker, SCHEMA(.name = "double", .type = COLUMN_DOUBLE, .is_dimension = true), 0, 90);
    add_numbers(maker, SCHEMA(.name = "all null", .type = COLUMN_DOUBLE), 0, 100);
    add_numbers(maker, SCHEMA(.name = "float", .type = COLUMN_FLOAT), 0, 1);
    add_numbers(maker, SCHEMA(.name = "long", .type = COLUMN_LONG), 1 + (unsigned)pick(maker, 64), 5);
    add_cells(maker, "pair double", COMPLEX_PAIR_DOUBLE, true);
    add_cells(maker, "pair float", COMPLEX_PAIR_FLOAT, false);
    add_cells(maker, "pair long", COMPLEX_PAIR_LONG, false);
    add_cells(maker, "pair string", COMPLEX_PAIR_STRING, false);
    add_cells(maker, "pair string odd", COMPLEX_PAIR_STRING, true);
    add_cells(maker, "sketch", COMPLEX_THETA_SKETCH, false);
}

struct index_spec sample_spec(size_t number)
{
    static const char *const specs[SAMPLE_SPEC_COUNT] = {
        "",
        "'longEncoding': 'auto', 'complexMetricCompression': 'lz4', 'bitmap': {'type': 'concise'},"
        "'stringDictionaryEncoding': {'type': 'frontCoded'}",
        "'dimensionCompression': 'zstd', 'metricCompression': 'zstd', 'complexMetricCompression': 'zstd',"
        "'stringDictionaryEncoding': {'type': 'frontCoded', 'bucketSize': 128, 'formatVersion': 0}",
        "'dimensionCompression': 'lzf', 'metricCompression': 'lzf', 'complexMetricCompression': 'lzf',"
        "'stringDictionaryEncoding': {'type': 'frontCoded', 'bucketSize': 1}",
        "'dimensionCompression': 'uncompressed', 'metricCompression': 'uncompressed', 'longEncoding': 'auto'",
        "'dimensionCompression': 'uncompressed', 'metricCompression': 'none', 'longEncoding': 'auto',"
        "'bitmap': {'type': 'concise'}",
    };
    struct error err;
    struct index_spec spec;
    struct json *json = test_json("{%s}", specs[number % SAMPLE_SPEC_COUNT]);
    ck_assert_ok(index_spec_parse(json, &spec, &err));
    json_free(json);
    return spec;
}

const char *sample_write(const struct sample *sample, const struct index_spec *spec)
{
    struct error err;
    const char *folder = test_folder();
    struct segment_writer *writer = segment_writer_new(folder, spec, &err);
    const char *dimensions[SAMPLE_MAX_COLUMNS];
    size_t dimension_count = 0;
    for (size_t i = 0; i < sample->count; i++) {
        if (sample->columns[i].schema.is_dimension)
            dimensions[dimension_count++] = sample->columns[i].schema.name;
        const struct sample_column *column = &sample->columns[sample->count - 1 - i];
        struct encoded_column *encoded =
            column_encode(&column->schema, &column->dictionary, &column->values, spec, &err);
        ck_assert_ok(encoded != NULL && segment_writer_add(writer, encoded, &err));
        encoded_column_free(encoded);
    }
    int64_t size_bytes;
    struct json *metadata = test_json("{'rollup': false, 'aggregators': []}");
    for (size_t i = 1; i < sample->count; i++) {
        if (!sample->columns[i].schema.is_dimension) /* v10 has no other list of the metrics */
            json_append(json_member(metadata, "aggregators"),
                        test_json("{'name': '%s'}", sample->columns[i].schema.name));
    }
    ck_assert_ok(
        segment_writer_finish(writer, dimensions, dimension_count, -1, INT32_MAX, metadata, &size_bytes, &err));
    json_free(metadata);
    segment_writer_free(writer);

    struct segment_reader *reader = segment_reader_open(folder, 0, &err);
    ck_assert_ok(reader != NULL);
    ck_assert_int_eq(segment_reader_info(reader)->size_bytes, size_bytes);
    segment_reader_close(reader);
    return folder;
}
