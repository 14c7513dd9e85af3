/* Makes small segments of made-up edits, as a stream leaves them, for the tour. Writes their files, and prints their
 * rows of druid_segments as CSV: id, datasource, created_date, start, end, partitioned, version, used, payload and
 * used_status_last_updated. */
#include "common/arena.h"
#include "common/random.h"
#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"
#include "compactor/merge/sketch/sketch.h"
#include "segment/file/bytes.h"
#include "segment/file/encoding/smile.h"
#include "segment/file/writer.h"
#include "segment/granularity.h"

#include <inttypes.h>
#include <stdio.h>

struct order {
    const char *folder;
    const char *datasource;
    struct interval interval;
    struct granularity granularity;
    int64_t segments_per_chunk;
    int64_t rows_per_segment;
    const char *version;
    int64_t first_partition;
};

struct fragment {
    struct arena arena;
    struct random random;
    struct interval chunk;
    int64_t partition;
    size_t rows;
    struct index_spec spec;
    struct segment_writer *writer;
};

/* The first three are text, with about so many distinct values. Then come a number, and json. */
static const char *const dimensions[] = {"channel", "page", "user", "added", "client"};
static const uint32_t cardinalities[] = {40, 200000, 5000};

static bool add_column(struct fragment *fragment, struct column_schema schema, const struct dictionary *dictionary,
                       struct column_values values, struct error *err)
{
    values.row_count = fragment->rows;
    struct encoded_column *column = column_encode(&schema, dictionary, &values, &fragment->spec, err);
    bool ok = column != NULL && segment_writer_add(fragment->writer, column, err);
    encoded_column_free(column);
    return ok;
}

static bool add_numbers(struct fragment *fragment, struct error *err)
{
    union number *times = arena_alloc(&fragment->arena, fragment->rows, sizeof *times);
    union number *added = arena_alloc(&fragment->arena, fragment->rows, sizeof *added);
    int64_t gap_ms = (fragment->chunk.end_ms - fragment->chunk.start_ms) / (int64_t)fragment->rows;
    for (size_t row = 0; row < fragment->rows; row++) {
        int64_t jitter_ms = (int64_t)random_below(&fragment->random, (uint64_t)gap_ms);
        times[row].as_long = fragment->chunk.start_ms + (int64_t)row * gap_ms + jitter_ms;
        added[row].as_long = (int64_t)random_below(&fragment->random, 500);
    }
    return add_column(fragment, (struct column_schema){.name = TIME_COLUMN, .type = COLUMN_LONG}, NULL,
                      (struct column_values){.numbers = times}, err) &&
           add_column(fragment, (struct column_schema){.name = "added", .type = COLUMN_LONG, .is_dimension = true},
                      NULL, (struct column_values){.numbers = added}, err);
}

static bool add_text(struct fragment *fragment, const char *name, uint32_t cardinality, struct error *err)
{
    struct dictionary dictionary = {.count = (uint32_t)MIN_OF(cardinality, fragment->rows / 2 + 1)};
    dictionary.values = arena_alloc(&fragment->arena, dictionary.count, sizeof *dictionary.values);
    uint32_t stride = cardinality / dictionary.count;
    for (uint32_t id = 0; id < dictionary.count; id++) {
        uint64_t number = (uint64_t)id * stride + random_below(&fragment->random, stride);
        dictionary.values[id] = slice_of_text(arena_printf(&fragment->arena, "%s-%06" PRIu64, name, number));
    }
    /* The first rows use every value once, as a dictionary must. */
    uint32_t *ids = arena_alloc(&fragment->arena, fragment->rows, sizeof *ids);
    for (size_t row = 0; row < fragment->rows; row++)
        ids[row] = (uint32_t)(row < dictionary.count ? row : random_below(&fragment->random, dictionary.count));
    struct column_schema schema = {.name = name, .type = COLUMN_STRING, .is_dimension = true, .has_bitmaps = true};
    return add_column(fragment, schema, &dictionary, (struct column_values){.ids = ids}, err);
}

static struct scalar random_word(struct fragment *fragment, const char *const *words, size_t count)
{
    return (struct scalar){VALUE_STRING, .text = slice_of_text(words[random_below(&fragment->random, count)])};
}

/* Such as {"editor":"visual","version":12,"tags":["mobile"]} */
static void put_client(struct fragment *fragment, struct buffer *out)
{
    static const char *const editors[] = {"source", "visual", "app"}, *const tags[] = {"mobile", "revert", "minor",
                                                                                       "bot"};
    smile_put_header(out);
    smile_put_start(out, SMILE_OBJECT);
    smile_put_key(out, slice_of_text("editor"));
    smile_put_scalar(out, random_word(fragment, editors, COUNT_OF(editors)));
    smile_put_key(out, slice_of_text("version"));
    smile_put_scalar(out, (struct scalar){VALUE_LONG, .number.bits = random_below(&fragment->random, 20)});
    if (random_below(&fragment->random, 3) == 0) {
        smile_put_key(out, slice_of_text("tags"));
        smile_put_start(out, SMILE_ARRAY);
        smile_put_scalar(out, random_word(fragment, tags, COUNT_OF(tags)));
        smile_put_end(out, SMILE_ARRAY);
    }
    smile_put_end(out, SMILE_OBJECT);
}

static bool add_json(struct fragment *fragment, struct error *err)
{
    struct buffer documents = {0};
    size_t *ends = arena_alloc(&fragment->arena, fragment->rows, sizeof *ends);
    for (size_t row = 0; row < fragment->rows; row++) {
        put_client(fragment, &documents);
        ends[row] = documents.size;
    }
    struct column_values values = {.row_count = fragment->rows,
                                   .nested = nested_of_documents(buffer_take(&documents), ends, fragment->rows)};
    struct column_schema schema = {.name = "client", .type = COLUMN_NESTED, .is_dimension = true, .is_auto = true};
    bool ok = nested_cut_paths(&values, false, err) && add_column(fragment, schema, NULL, values, err);
    column_values_free(&values);
    return ok;
}

/* An HLL sketch of each row's one session. */
static bool add_sketches(struct fragment *fragment, struct error *err)
{
    const struct sketch_settings settings = {.type = COMPLEX_HLL_SKETCH, .precision = 12};
    struct slice *cells = arena_alloc(&fragment->arena, fragment->rows, sizeof *cells);
    struct buffer image = {0};
    for (size_t row = 0; row < fragment->rows; row++) {
        uint8_t session[8];
        store_le(session, random_below(&fragment->random, 20000), sizeof session);
        image.size = 0;
        sketch_put_value(&settings, (union sketch_value){.hash = sketch_hash(session, sizeof session)}, NULL, &image);
        cells[row] = (struct slice){arena_copy(&fragment->arena, image.data, image.size, 1), image.size};
    }
    buffer_free(&image);
    struct column_schema schema = {.name = "sessions", .type = COLUMN_COMPLEX, .complex_type = settings.type};
    return add_column(fragment, schema, NULL, (struct column_values){.cells = cells}, err);
}

static bool write_files(struct fragment *fragment, const char *folder, int64_t *size_bytes, struct error *err)
{
    static const char metadata_text[] =
        "{\"aggregators\":[{\"type\":\"HLLSketchMerge\",\"name\":\"sessions\",\"fieldName\":\"sessions\"}],"
        "\"queryGranularity\":{\"type\":\"none\"},\"rollup\":false}";
    if (!index_spec_parse(NULL, &fragment->spec, err))
        return false;
    fragment->writer = segment_writer_new(folder, &fragment->spec, err);
    bool ok = fragment->writer != NULL && add_numbers(fragment, err) && add_sketches(fragment, err) &&
              add_json(fragment, err);
    for (size_t i = 0; ok && i < COUNT_OF(cardinalities); i++)
        ok = add_text(fragment, dimensions[i], cardinalities[i], err);
    struct json *metadata = json_parse(metadata_text, strlen(metadata_text), err);
    ok = ok && segment_writer_finish(fragment->writer, dimensions, COUNT_OF(dimensions), fragment->chunk.start_ms,
                                     fragment->chunk.end_ms, metadata, size_bytes, err);
    json_free(metadata);
    segment_writer_free(fragment->writer);
    return ok;
}

static char *make_payload(const struct order *order, const struct fragment *fragment, const char *id,
                          const char *folder, int64_t size_bytes)
{
    struct json *payload = json_new_object();
    json_set_string(payload, "dataSource", order->datasource);
    json_set_string(payload, "interval", interval_format(fragment->chunk).text);
    json_set_string(payload, "version", order->version);
    struct json *load_spec = json_set(payload, "loadSpec", json_new_object());
    json_set_string(load_spec, "type", "local");
    json_set_string(load_spec, "path", folder);
    json_set_string(payload, "dimensions", "channel,page,user,added,client");
    json_set_string(payload, "metrics", "sessions");
    struct json *shard_spec = json_set(payload, "shardSpec", json_new_object());
    json_set_string(shard_spec, "type", "numbered");
    json_set_int64(shard_spec, "partitionNum", fragment->partition);
    json_set_int64(shard_spec, "partitions", 0);
    json_set_int64(payload, "binaryVersion", 9);
    json_set_int64(payload, "size", size_bytes);
    json_set_int64(payload, "totalRows", (int64_t)fragment->rows);
    json_set_string(payload, "identifier", id);
    char *text = json_print(payload);
    json_free(payload);
    return text;
}

static bool make_fragment(const struct order *order, struct fragment *fragment, struct error *err)
{
    struct instant_text start = instant_format(fragment->chunk.start_ms), end = instant_format(fragment->chunk.end_ms);
    const char *id =
        arena_printf(&fragment->arena, "%s_%s_%s_%s", order->datasource, start.text, end.text, order->version);
    if (fragment->partition > 0)
        id = arena_printf(&fragment->arena, "%s_%" PRId64, id, fragment->partition);
    const char *folder = arena_printf(&fragment->arena, "%s/%s/%s/", order->folder, order->datasource, id);
    int64_t size_bytes;
    if (!write_files(fragment, folder, &size_bytes, err))
        return false;

    struct instant_text now = instant_format(clock_now_ms());
    char *payload = make_payload(order, fragment, id, folder, size_bytes);
    printf("%s,%s,%s,%s,%s,t,%s,t,\\x", id, order->datasource, now.text, start.text, end.text, order->version);
    for (const char *byte = payload; *byte != '\0'; byte++)
        printf("%02x", (unsigned char)*byte);
    printf(",%s\n", now.text);
    mem_free(payload);
    return true;
}

static bool make_fragments(const struct order *order, struct error *err)
{
    struct fragment fragment = {.rows = (size_t)order->rows_per_segment};
    for (int64_t at_ms = order->interval.start_ms; at_ms < order->interval.end_ms; at_ms = fragment.chunk.end_ms) {
        fragment.chunk = granularity_bucket(&order->granularity, at_ms);
        if (fragment.chunk.end_ms - fragment.chunk.start_ms < order->rows_per_segment)
            return error_set(err, ERROR_CONFIG, "a chunk must have a millisecond for each row");
        for (int64_t i = 0; i < order->segments_per_chunk; i++) {
            fragment.partition = order->first_partition + i;
            bool ok = make_fragment(order, &fragment, err);
            arena_free(&fragment.arena);
            if (!ok)
                return false;
        }
    }
    return true;
}

static bool read_order(int argc, char **argv, struct order *order, struct error *err)
{
    if ((argc != 7 && argc != 9) || !text_to_int64(argv[5], &order->segments_per_chunk) ||
        !text_to_int64(argv[6], &order->rows_per_segment) || order->rows_per_segment < 1 ||
        (argc == 9 && !text_to_int64(argv[8], &order->first_partition)))
        return error_set(err, ERROR_CONFIG,
                         "usage: FOLDER DATASOURCE INTERVAL GRANULARITY SEGMENTS ROWS [VERSION FIRST_PARTITION]");
    order->folder = argv[1];
    order->datasource = argv[2];
    order->version = argc == 9 ? argv[7] : "1970-01-01T00:00:00.000Z";
    struct json *name = json_new_string(argv[4]);
    bool ok = interval_parse(argv[3], strlen(argv[3]), &order->interval, err) &&
              granularity_parse(name, &order->granularity, err);
    json_free(name);
    return ok;
}

int main(int argc, char **argv)
{
    struct order order = {0};
    struct error err;
    if (read_order(argc, argv, &order, &err) && make_fragments(&order, &err))
        return fflush(stdout) != 0;
    fprintf(stderr, "make-fragments: %s\n", err.message);
    return 1;
}
