/* Druid hashes a row's key as JSON text, made of the values as they were read, before any dimensionsSpec acts on them.
 * Here each row has a running hash, to which one column after another adds its part of that text. */
#include "compactor/merge/partition/partition.h"

#include "compactor/merge/java/murmur.h"
#include "compactor/merge/java/numeral.h"
#include "compactor/merge/partition/key_text.h"
#include "compactor/merge/partition/nested_texts.h"
#include "compactor/merge/transform.h"

#include <assert.h>

struct key_hashes {
    const struct input *input;
    bool is_whole_row;
    struct murmur32 *by_row;
    uint8_t *has_member; /* for each row: the next member needs a comma */
};

static inline void hash_text(struct murmur32 *hash, const char *text)
{
    murmur32_add(hash, text, strlen(text));
}

/* A dictionary's values as JSON, each quoted once. */
struct quoted_values {
    struct buffer text;
    size_t *ends; /* from 0 */
};

static struct quoted_values quote_values(const struct dictionary *dictionary)
{
    struct quoted_values quoted = {.ends = mem_alloc((size_t)dictionary->count + 1, sizeof *quoted.ends)};
    for (uint32_t id = 0; id < dictionary->count; id++) {
        key_text_add_string(&quoted.text, dictionary->values[id]);
        quoted.ends[id + 1] = quoted.text.size;
    }
    return quoted;
}

/* The key of a whole row holds each list as a sorted set. */
static void hash_list(struct murmur32 *hash, struct id_list list, const struct quoted_values *quoted, bool as_set)
{
    if (as_set && list.count > 1)
        mem_sort(list.ids, list.count, sizeof *list.ids, id_compare);
    for (size_t i = 0; i < list.count; i++) {
        uint32_t id = list.ids[i];
        if (i > 0 && as_set && id == list.ids[i - 1])
            continue;
        if (i > 0)
            hash_text(hash, ",");
        murmur32_add(hash, quoted->text.data + quoted->ends[id], quoted->ends[id + 1] - quoted->ends[id]);
    }
}

static bool hash_number(struct murmur32 *hash, enum column_type type, union number number, struct error *err)
{
    struct numeral_text text;
    if (!numeral_format(type, number, &text))
        return error_set(err, ERROR_UNSUPPORTED, "the hash bucket of its value %s depends on the release of Java",
                         text.text);
    hash_text(hash, "\"");
    murmur32_add(hash, text.text, text.size);
    hash_text(hash, "\"");
    return true;
}

static void hash_texts(struct murmur32 *hash, struct nested_texts *texts, bool as_set)
{
    if (as_set)
        mem_sort(texts->items, texts->count, sizeof *texts->items, slice_compare_items);
    struct buffer quoted = {0};
    for (size_t i = 0; i < texts->count; i++) {
        if (i > 0 && as_set && slice_equal(texts->items[i], texts->items[i - 1]))
            continue;
        buffer_add(&quoted, ",", i > 0);
        key_text_add_string(&quoted, texts->items[i]);
    }
    murmur32_add(hash, buffer_text(&quoted), quoted.size);
    buffer_free(&quoted);
}

/* Adds `["a","b"]` to each key, or `"name":["a","b"]` to the key of a whole row, which leaves nulls out. */
static bool hash_vector(struct key_hashes *keys, const char *name, const struct vector *vector, struct error *err)
{
    struct buffer opening = {0};
    buffer_add_char(&opening, ',');
    if (keys->is_whole_row) {
        key_text_add_string(&opening, slice_of_text(name));
        buffer_add_char(&opening, ':');
    }
    buffer_add_char(&opening, '[');
    struct quoted_values quoted = quote_values(&vector->dictionary);
    struct nested_texts texts = {0};
    const struct nested_values *nested = vector->values.nested;
    assert((nested != NULL) == (vector->type == COLUMN_NESTED));

    bool ok = true;
    for (size_t row = 0; ok && row < vector->values.row_count; row++) {
        struct murmur32 *hash = &keys->by_row[row];
        ok = nested == NULL || nested_texts_of_row(&texts, nested, row, err);
        bool is_null = nested != NULL ? !ok || texts.count == 0 : vector_is_null(vector, row);
        if (is_null && keys->is_whole_row)
            continue;
        size_t skipped = keys->has_member[row] == 0;
        keys->has_member[row] = 1;
        murmur32_add(hash, opening.data + skipped, opening.size - skipped);
        if (!is_null && nested != NULL)
            hash_texts(hash, &texts, keys->is_whole_row);
        else if (!is_null && vector->type == COLUMN_STRING)
            hash_list(hash, vector_list(vector, row), &quoted, keys->is_whole_row);
        else if (!is_null)
            ok = hash_number(hash, vector->type, vector->values.numbers[row], err);
        hash_text(hash, "]");
    }
    nested_texts_free(&texts);
    buffer_free(&quoted.text);
    mem_free(quoted.ends);
    buffer_free(&opening);
    return ok;
}

static bool hash_column(struct key_hashes *keys, const char *name, struct error *err)
{
    const struct column_info *column = segment_reader_find(keys->input->reader, name);
    bool has_scalars = column == NULL || (column->schema.logical_type & VALUE_SCALARS) != 0;
    struct vector vector;
    bool ok =
        (has_scalars ? input_read : input_read_stored)(keys->input, name, input_all_rows(keys->input), &vector, err) &&
        (hash_vector(keys, name, &vector, err) || input_blame(keys->input, name, err));
    vector_free(&vector);
    input_release(keys->input, name);
    return ok;
}

/* [["a"],[],["1.0"]] */
static bool hash_dimensions(struct key_hashes *keys, const struct partition_rule *rule, struct error *err)
{
    for (size_t row = 0; row < keys->input->row_count; row++)
        hash_text(&keys->by_row[row], "[");
    for (size_t i = 0; i < rule->dimension_count; i++)
        if (!hash_column(keys, rule->dimensions[i], err))
            return false;
    return true;
}

static bool hash_times(struct key_hashes *keys, const struct granularity *granularity, struct error *err)
{
    struct vector times;
    struct interval bucket = {0, 0};
    bool ok = input_read(keys->input, TIME_COLUMN, input_all_rows(keys->input), &times, err);
    for (size_t row = 0; ok && row < keys->input->row_count; row++) {
        union number floored = {.as_long = bucket_start_ms(granularity, times.values.numbers[row].as_long, &bucket)};
        struct numeral_text text;
        numeral_format(COLUMN_LONG, floored, &text);
        hash_text(&keys->by_row[row], "[");
        murmur32_add(&keys->by_row[row], text.text, text.size);
        hash_text(&keys->by_row[row], ",{");
    }
    vector_free(&times);
    input_release(keys->input, TIME_COLUMN);
    return ok;
}

/* [1709251200000,{"a":["x"],"b":["1"]}], where __time is also a member if the dimensionsSpec lists it. */
static bool hash_whole_rows(struct key_hashes *keys, const struct output_schema *schema, struct error *err)
{
    struct output_column *by_name = mem_copy(schema->keys.items, schema->keys.count, sizeof *by_name);
    mem_sort(by_name, schema->keys.count, sizeof *by_name, output_column_compare);
    bool ok = hash_times(keys, &schema->query_granularity, err);
    for (size_t i = 0; ok && i < schema->keys.count; i++)
        if (by_name[i].schema.is_dimension || schema->lists_time)
            ok = hash_column(keys, by_name[i].schema.name, err);
    for (size_t row = 0; row < keys->input->row_count; row++)
        hash_text(&keys->by_row[row], "}");
    mem_free(by_name);
    return ok;
}

static uint32_t finish_key(struct murmur32 *key)
{
    hash_text(key, "]");
    return murmur32_finish(key);
}

/* Where the key is one string, each value of the dictionary is hashed once. */
static void hash_by_dictionary(const struct vector *vector, uint32_t *hashes)
{
    assert(vector->type == COLUMN_STRING && vector->values.offsets == NULL);
    uint32_t *by_id = mem_resize(NULL, vector->dictionary.count, sizeof *by_id);
    key_text_hash_strings(vector->dictionary.values, vector->dictionary.count, by_id);
    for (size_t row = 0; row < vector->values.row_count; row++)
        hashes[row] = by_id[vector->values.ids[row]];
    mem_free(by_id);
}

/* NULL unless the key is one column of single strings. */
static const struct column_info *find_only_string(const struct partition_rule *rule, const struct input *input)
{
    const struct column_info *only =
        rule->dimension_count == 1 ? segment_reader_find(input->reader, rule->dimensions[0]) : NULL;
    return only != NULL && only->schema.type == COLUMN_STRING && !only->is_multi_value ? only : NULL;
}

/* Sets the hash of each row's key. */
static bool hash_rows(const struct output_schema *schema, const struct input *input, uint32_t *hashes,
                      struct error *err)
{
    const struct partition_rule *rule = &schema->partitions;
    if (find_only_string(rule, input) != NULL) {
        struct vector vector;
        bool ok = input_read(input, rule->dimensions[0], input_all_rows(input), &vector, err);
        if (ok)
            hash_by_dictionary(&vector, hashes);
        vector_free(&vector);
        input_release(input, rule->dimensions[0]);
        return ok;
    }
    struct key_hashes keys = {input, rule->dimension_count == 0, mem_alloc(input->row_count, sizeof *keys.by_row),
                              mem_alloc(input->row_count, 1)};
    bool ok = keys.is_whole_row ? hash_whole_rows(&keys, schema, err) : hash_dimensions(&keys, rule, err);
    for (size_t row = 0; ok && row < input->row_count; row++)
        hashes[row] = finish_key(&keys.by_row[row]);
    mem_free(keys.by_row);
    mem_free(keys.has_member);
    return ok;
}

bool partition_by_hash(const struct routing *routing, const struct output_schema *schema, const struct input *input,
                       uint32_t *routes, struct error *err)
{
    if (routing->shard_count == routing->chunks.count)
        return true;
    uint32_t *hashes = mem_resize(NULL, input->row_count, sizeof *hashes);
    bool ok = hash_rows(schema, input, hashes, err);
    for (size_t row = 0; ok && row < input->row_count; row++)
        if (routes[row] != ROUTE_NOWHERE)
            routes[row] = chunk_shard_of_hash(&routing->chunks.items[routes[row]], hashes[row]);
    mem_free(hashes);
    return ok;
}

bool partition_keeps_keys(const struct merger *merger)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    for (size_t d = 0; d < rule->dimension_count; d++) {
        const struct output_column *key = output_column_find(&merger->schema.keys, rule->dimensions[d]);
        if (key != NULL && key->schema.type == COLUMN_NESTED) /* each output is typed by its own rows */
            return false;
        for (size_t i = 0; key != NULL && i < merger->header_count; i++) {
            const struct column_info *stored = segment_reader_find(merger->headers[i].reader, rule->dimensions[d]);
            if (stored != NULL && !stored->is_null_only &&
                (stored->schema.type != key->schema.type || (stored->is_multi_value && key->lists != LISTS_ARRAY)))
                return false;
        }
    }
    return true;
}

/* The Broker prunes by partitionDimensions alone, and never by the hash of a whole row. */
static bool has_buckets_to_check(const struct routing *routing, const struct partition_rule *rule, uint32_t shard)
{
    return rule->kind == PARTITIONING_HASHED && routing_chunk_of(routing, shard)->shard_count > 1 &&
           rule->dimension_count > 0 && routing->keeps_keys;
}

static bool check_buckets(const struct routing *routing, uint32_t shard, const uint32_t *hashes, size_t row_count,
                          struct error *err)
{
    const struct target_chunk *chunk = routing_chunk_of(routing, shard);
    for (size_t row = 0; row < row_count; row++)
        if (chunk_shard_of_hash(chunk, hashes[row]) != shard)
            return error_set(err, ERROR_FAILED, "row %zu belongs into another hash bucket", row);
    return true;
}

bool partition_check_column(const struct routing *routing, const struct merger *merger, uint32_t shard,
                            const struct input *segment, const struct column_info *column, const struct vector *vector,
                            struct error *err)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    if (!has_buckets_to_check(routing, rule, shard) || find_only_string(rule, segment) != column)
        return true;
    uint32_t *hashes = mem_resize(NULL, segment->row_count, sizeof *hashes);
    hash_by_dictionary(vector, hashes);
    bool ok = check_buckets(routing, shard, hashes, segment->row_count, err);
    mem_free(hashes);
    return ok;
}

bool partition_check_hash(const struct routing *routing, const struct merger *merger, uint32_t shard,
                          const struct input *segment, struct error *err)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    if (!has_buckets_to_check(routing, rule, shard) || find_only_string(rule, segment) != NULL)
        return true;
    uint32_t *hashes = mem_resize(NULL, segment->row_count, sizeof *hashes);
    bool ok =
        hash_rows(&merger->schema, segment, hashes, err) &&
        (check_buckets(routing, shard, hashes, segment->row_count, err) || error_wrap(err, "segment %s", segment->id));
    mem_free(hashes);
    return ok;
}
