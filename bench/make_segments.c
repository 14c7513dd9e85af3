/* make_segments FOLDER SEGMENTS ROWS ORDER COLUMN...: writes FOLDER/0, FOLDER/1, ... with so many made-up rows each, in
 * the day 2024-03-01. With the ORDER `interleaved` each segment spans the day, and with `following` its own part of it.
 * A COLUMN is NAME:KIND:N, and with a further :COPIES the columns NAME0, NAME1, ... The same arguments give the same
 * bytes. The kinds are
 *   text    one of N short strings         skewed  the same, but 40% of the rows have the first
 *   id      a near-unique string of N characters, at least 16
 *   path    the same, but only the last 16 differ; it is front-coded, and so far larger than its header lets on
 *   list    N of 50,000 short strings      long    a dimension below N
 *   json    an object with N keys: a unique id, and then in turn one of 2,000 strings, 100,000 longs and
 *           a million doubles
 *   longSum, doubleSum                     a metric below N */
#include "common/arena.h"
#include "common/clock.h"
#include "common/random.h"
#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/encoding/smile.h"
#include "segment/file/writer.h"

#include <stdio.h>

#define DAY_START_MS INT64_C(1709251200000)

enum kind {
    KIND_TEXT,
    KIND_SKEWED,
    KIND_ID,
    KIND_PATH,
    KIND_LIST,
    KIND_JSON,
    KIND_LONG,
    KIND_LONG_SUM,
    KIND_DOUBLE_SUM,
};

static const char *const kind_names[] = {"text", "skewed", "id",      "path",     "list",
                                         "json", "long",   "longSum", "doubleSum"};

enum {
    LIST_VALUES = 50000,
    SHORT_TEXT_BYTES = 10,
    MIN_ID_BYTES = 16,
    PATH_BUCKET_SIZE = 128,
};

struct made_column {
    const char *name;
    enum kind kind;
    size_t number;
};

struct order {
    const char *folder;
    size_t segment_count, row_count;
    bool follows;
    struct {
        struct made_column *items;
        size_t count, capacity;
    } columns;
    struct index_spec spec;
};

struct maker {
    const struct order *order;
    struct random random;
    struct segment_writer *writer;
    struct index_spec spec;
};

static bool add_column(struct maker *maker, struct column_schema schema, const struct dictionary *dictionary,
                       const struct column_values *values, struct error *err)
{
    struct encoded_column *encoded = column_encode(&schema, dictionary, values, &maker->spec, err);
    bool ok = encoded != NULL && segment_writer_add(maker->writer, encoded, err);
    encoded_column_free(encoded);
    return ok;
}

static void write_hex(uint8_t *text, size_t size, uint64_t value)
{
    for (size_t i = size; i-- > 0; value >>= 4)
        text[i] = (uint8_t) "0123456789abcdef"[value % 16];
}

/* Ids that ascend by random steps, so that those of all segments interleave. */
static void make_ids(struct maker *maker, size_t size, size_t shared_bytes, struct dictionary *dictionary,
                     uint32_t *ids)
{
    uint8_t *text = dictionary->storage = mem_resize(NULL, dictionary->count, size);
    uint64_t step = UINT64_MAX / dictionary->count;
    for (uint32_t id = 0; id < dictionary->count; id++, text += size) {
        memset(text, '/', shared_bytes);
        write_hex(text + shared_bytes, MIN_ID_BYTES, id * step + random_next(&maker->random) % step);
        for (size_t at = shared_bytes + MIN_ID_BYTES; at < size; at += MIN_ID_BYTES)
            write_hex(text + at, MIN_OF(size - at, MIN_ID_BYTES), random_next(&maker->random));
        dictionary->values[id] = (struct slice){text, size};
        size_t other = random_below(&maker->random, id + 1);
        ids[id] = ids[other];
        ids[other] = id;
    }
}

/* Turns drawn numbers below `bound` into the ids of a dictionary that holds only those. */
static void make_texts(size_t bound, uint32_t *ids, size_t id_count, struct dictionary *dictionary)
{
    uint32_t *new_ids = mem_alloc(bound, sizeof *new_ids);
    for (size_t i = 0; i < id_count; i++)
        new_ids[ids[i]] = 1;
    uint8_t *text = dictionary->storage = mem_resize(NULL, MIN_OF(bound, id_count), SHORT_TEXT_BYTES);
    for (size_t value = 0; value < bound; value++) {
        if (new_ids[value] == 0)
            continue;
        write_hex(text, SHORT_TEXT_BYTES, value);
        new_ids[value] = dictionary->count;
        dictionary->values[dictionary->count++] = (struct slice){text, SHORT_TEXT_BYTES};
        text += SHORT_TEXT_BYTES;
    }
    for (size_t i = 0; i < id_count; i++)
        ids[i] = new_ids[ids[i]];
    mem_free(new_ids);
}

static bool add_strings(struct maker *maker, const struct made_column *column, struct error *err)
{
    size_t row_count = maker->order->row_count, per_row = column->kind == KIND_LIST ? column->number : 1;
    size_t id_count = row_count * per_row, bound = column->kind == KIND_LIST ? LIST_VALUES : column->number;
    struct column_values values = {.row_count = row_count, .ids = mem_alloc(id_count, sizeof *values.ids)};
    struct dictionary dictionary = {.values = mem_resize(NULL, id_count, sizeof *dictionary.values)};
    maker->spec.dictionary = (struct dictionary_spec){.bucket_size = column->kind == KIND_PATH ? PATH_BUCKET_SIZE : 0};
    if (column->kind == KIND_ID || column->kind == KIND_PATH) {
        size_t size = MAX_OF(column->number, MIN_ID_BYTES);
        dictionary.count = (uint32_t)row_count;
        make_ids(maker, size, column->kind == KIND_PATH ? size - MIN_ID_BYTES : 0, &dictionary, values.ids);
    } else {
        for (size_t i = 0; i < id_count; i++)
            if (column->kind != KIND_SKEWED || random_below(&maker->random, 10) >= 4)
                values.ids[i] = (uint32_t)random_below(&maker->random, bound);
        make_texts(bound, values.ids, id_count, &dictionary);
    }
    if (per_row > 1) {
        values.offsets = mem_alloc(row_count + 1, sizeof *values.offsets);
        for (size_t row = 0; row <= row_count; row++)
            values.offsets[row] = (uint32_t)(row * per_row);
    }
    struct column_schema schema = {
        .name = column->name, .type = COLUMN_STRING, .is_dimension = true, .has_bitmaps = true};
    bool ok = add_column(maker, schema, &dictionary, &values, err);
    dictionary_free(&dictionary);
    column_values_free(&values);
    return ok;
}

static void put_document(struct maker *maker, size_t key_count, struct buffer *out)
{
    smile_put_header(out);
    smile_put_start(out, SMILE_OBJECT);
    for (size_t key = 0; key < key_count; key++) {
        uint8_t name[] = "member_000", text[MIN_ID_BYTES];
        write_hex(name + sizeof "member", 3, key);
        smile_put_key(out, (struct slice){name, sizeof name - 1});
        uint64_t drawn = random_next(&maker->random);
        write_hex(text, sizeof text, key == 0 ? drawn : drawn % 2000);
        const struct scalar values[] = {{VALUE_DOUBLE, .number.as_double = (double)(drawn % 1000000) / 100},
                                        {VALUE_STRING, .text = {text, sizeof text}},
                                        {VALUE_LONG, .number.as_long = (int64_t)(drawn % 100000)}};
        smile_put_scalar(out, values[key == 0 ? 1 : key % COUNT_OF(values)]);
    }
    smile_put_end(out, SMILE_OBJECT);
}

static bool add_json(struct maker *maker, const struct made_column *column, struct error *err)
{
    struct column_values values = {.row_count = maker->order->row_count};
    struct buffer documents = {0};
    size_t *ends = mem_alloc(values.row_count, sizeof *ends);
    for (size_t row = 0; row < values.row_count; ends[row++] = documents.size)
        put_document(maker, column->number, &documents);
    values.nested = nested_of_documents(buffer_take(&documents), ends, values.row_count);
    struct column_schema schema = {.name = column->name, .type = COLUMN_NESTED, .is_dimension = true, .is_auto = true};
    bool ok = nested_cut_paths(&values, false, err) && add_column(maker, schema, NULL, &values, err);
    column_values_free(&values);
    mem_free(ends);
    return ok;
}

static bool add_numbers(struct maker *maker, const struct made_column *column, struct error *err)
{
    struct column_schema schema = {.name = column->name,
                                   .type = column->kind == KIND_DOUBLE_SUM ? COLUMN_DOUBLE : COLUMN_LONG,
                                   .is_dimension = column->kind == KIND_LONG};
    size_t row_count = maker->order->row_count;
    struct column_values values = {.row_count = row_count, .numbers = mem_alloc(row_count, sizeof *values.numbers)};
    for (size_t row = 0; row < row_count; row++) {
        if (schema.type == COLUMN_LONG)
            values.numbers[row].as_long = (int64_t)random_below(&maker->random, column->number);
        else
            values.numbers[row].as_double = (double)random_below(&maker->random, 100 * column->number) / 100;
    }
    bool ok = add_column(maker, schema, NULL, &values, err);
    column_values_free(&values);
    return ok;
}

/* Ascending, with one row at a random place in each of as many even steps. */
static bool add_times(struct maker *maker, size_t number, struct error *err)
{
    const struct order *order = maker->order;
    size_t steps = order->row_count * (order->follows ? order->segment_count : 1);
    size_t first = order->follows ? number * order->row_count : 0;
    struct column_values values = {.row_count = order->row_count,
                                   .numbers = mem_alloc(order->row_count, sizeof *values.numbers)};
    for (size_t row = 0; row < order->row_count; row++)
        values.numbers[row].as_long =
            DAY_START_MS + (int64_t)(((first + row) * DAY_MS + random_below(&maker->random, DAY_MS)) / steps);
    bool ok = add_column(maker, (struct column_schema){.name = TIME_COLUMN, .type = COLUMN_LONG}, NULL, &values, err);
    column_values_free(&values);
    return ok;
}

static void add_entry(struct json *array, const char *const *keys, const char *const *values, size_t count)
{
    struct json *entry = json_new_object();
    for (size_t i = 0; i < count; i++)
        json_set_string(entry, keys[i], values[i]);
    json_append(array, entry);
}

static bool finish_segment(const struct maker *maker, struct error *err)
{
    static const char *const order_keys[] = {"columnName", "order"}, *const metric_keys[] = {"type", "name",
                                                                                             "fieldName"};
    const struct order *order = maker->order;
    struct json *metadata = json_new_object();
    json_set_bool(metadata, "rollup", false);
    json_set_string(json_set(metadata, "queryGranularity", json_new_object()), "type", "none");
    struct json *aggregators = json_set(metadata, "aggregators", json_new_array());
    struct json *ordering = json_set(metadata, "ordering", json_new_array());
    add_entry(ordering, order_keys, (const char *[]){TIME_COLUMN, "ascending"}, 2);
    const char **dimensions = mem_alloc(order->columns.count, sizeof *dimensions);
    size_t count = 0;
    for (size_t i = 0; i < order->columns.count; i++) {
        const struct made_column *column = &order->columns.items[i];
        if (column->kind >= KIND_LONG_SUM) {
            add_entry(aggregators, metric_keys, (const char *[]){kind_names[column->kind], column->name, column->name},
                      3);
        } else {
            add_entry(ordering, order_keys, (const char *[]){column->name, "ascending"}, 2);
            dimensions[count++] = column->name;
        }
    }
    int64_t size_bytes;
    bool ok = segment_writer_finish(maker->writer, dimensions, count, DAY_START_MS, DAY_START_MS + DAY_MS, metadata,
                                    &size_bytes, err);
    mem_free(dimensions);
    json_free(metadata);
    return ok;
}

static bool make_segment(const struct order *order, size_t number, struct error *err)
{
    char *folder = mem_printf("%s/%zu", order->folder, number);
    struct maker maker = {order, {number << 40}, segment_writer_new(folder, &order->spec, err), order->spec};
    bool ok = maker.writer != NULL && add_times(&maker, number, err);
    for (size_t i = 0; ok && i < order->columns.count; i++) {
        const struct made_column *column = &order->columns.items[i];
        ok = (column->kind == KIND_JSON  ? add_json
              : column->kind < KIND_JSON ? add_strings
                                         : add_numbers)(&maker, column, err);
    }
    ok = ok && finish_segment(&maker, err);
    segment_writer_free(maker.writer);
    mem_free(folder);
    return ok;
}

static bool read_count(const char *text, size_t *count)
{
    int64_t number = 0;
    bool ok = text != NULL && text_to_int64(text, &number) && number > 0 && number <= INT32_MAX;
    *count = (size_t)number;
    return ok;
}

static bool read_column(char *text, struct order *order, struct arena *arena)
{
    const char *name = strsep(&text, ":"), *kind_name = strsep(&text, ":");
    int kind = kind_name != NULL ? text_find(kind_name, kind_names, COUNT_OF(kind_names)) : -1;
    size_t number, copies = 1;
    if (kind < 0 || !read_count(strsep(&text, ":"), &number) || (text != NULL && !read_count(text, &copies)))
        return false;
    for (size_t i = 0; i < copies; i++)
        *LIST_PUSH(&order->columns) =
            (struct made_column){text != NULL ? arena_printf(arena, "%s%zu", name, i) : name, (enum kind)kind, number};
    return true;
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct order order = {.folder = argv[1], .follows = argc > 4 && text_equal(argv[4], "following")};
    bool is_valid = argc > 5 && read_count(argv[2], &order.segment_count) && read_count(argv[3], &order.row_count) &&
                    (order.follows || text_equal(argv[4], "interleaved"));
    for (int i = 5; is_valid && i < argc; i++)
        is_valid = read_column(argv[i], &order, &arena);

    struct error err;
    bool ok = is_valid && index_spec_parse(NULL, &order.spec, &err);
    for (size_t i = 0; ok && i < order.segment_count; i++)
        ok = make_segment(&order, i, &err);
    if (!is_valid)
        fputs("usage: make_segments FOLDER SEGMENTS ROWS interleaved|following NAME:KIND:N[:COPIES]...\n", stderr);
    else if (!ok)
        fprintf(stderr, "make_segments: %s\n", err.message);
    mem_free(order.columns.items);
    arena_free(&arena);
    return ok ? 0 : is_valid ? 1 : 2;
}
