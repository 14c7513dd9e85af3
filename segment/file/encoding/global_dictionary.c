#include "segment/file/encoding/global_dictionary.h"

#include "common/pager.h"
#include "segment/file/encoding/row_bits.h"
#include "segment/file/limit.h"

enum {
    LAYOUT_VERSION = 0,
    FLAGS_SORTED = 2,
    NUMBER_BYTES = 8,
    ID_BYTES = 4,
    OFFSET_BYTES = 4,
    ARRAY_BUCKET_SIZE = 4,
};

/* Druid's FixedIndexed. */
static bool parse_fixed(struct cursor *in, size_t width, struct slice *stored, struct error *err)
{
    uint8_t flags;
    size_t count;
    if (!cursor_version(in, LAYOUT_VERSION, "a sorted list", err) || !cursor_u8(in, &flags, err))
        return false;
    if (flags != FLAGS_SORTED)
        return cursor_fail(in, err, "a sorted list has the flags %u", flags);
    return cursor_count_le(in, &count, err) && cursor_take(in, count * width, stored, err);
}

/* Returns where the values go. */
static uint8_t *put_fixed(struct buffer *out, size_t count, size_t width)
{
    put_u8(out, LAYOUT_VERSION);
    put_u8(out, FLAGS_SORTED);
    put_le(out, count, 4);
    return put_space(out, count * width);
}

bool global_dictionary_parse(struct cursor *in, const struct parse_context *context, enum global_section section,
                             struct stored_global_dictionary *stored, struct error *err)
{
    bool ok;
    if (section == GLOBAL_STRINGS)
        ok = string_dictionary_parse(in, context, &stored->strings, err);
    else if (section == GLOBAL_ARRAYS)
        ok = front_coded_parse(in, &stored->arrays, err);
    else
        ok = parse_fixed(in, NUMBER_BYTES, section == GLOBAL_LONGS ? &stored->longs : &stored->doubles, err);
    size_t number_bytes = stored->longs.size + stored->doubles.size;
    size_t count = stored->strings.count + number_bytes / NUMBER_BYTES + stored->arrays.text_count;
    stored->count = (uint32_t)count;
    stored->heap_bytes = stored->strings.heap_bytes + (int64_t)(number_bytes + 2 * cursor_left(&stored->arrays.body));
    return ok && (count <= INT32_MAX || cursor_fail(in, err, "there can't be %zu values", count));
}

static bool read_numbers(struct slice stored, enum column_type type, union number *numbers, struct error *err)
{
    for (size_t i = 0; i < stored.size / NUMBER_BYTES; i++) {
        numbers[i].bits = load_le(stored.data + i * NUMBER_BYTES, NUMBER_BYTES);
        if (i > 0 && number_order_key(type, numbers[i - 1]) >= number_order_key(type, numbers[i]))
            return error_set(err, ERROR_CORRUPT, "number %zu is out of order", i);
    }
    return true;
}

/* Reads array `index`, which shares a prefix with the one before unless it starts a bucket. */
static bool read_array(struct cursor *in, size_t index, bool starts_bucket, size_t *capacity, size_t *max_bytes,
                       struct global_dictionary *dictionary, struct error *err)
{
    uint32_t *starts = dictionary->array_starts, start = starts[index];
    size_t shared = 0;
    size_t own;
    struct slice ids;
    if ((!starts_bucket && !cursor_count_vbyte(in, &shared, err)) || !cursor_count_vbyte(in, &own, err) ||
        !cursor_take(in, own * ID_BYTES, &ids, err))
        return false;
    size_t end = start + shared + own;
    if ((shared > 0 && shared > start - starts[index - 1]) || end > INT32_MAX)
        return cursor_fail(in, err, "array %zu shares more than the one before it holds", index);
    if (!limit_take(max_bytes, shared + own, ID_BYTES, err))
        return false;
    if (end > *capacity)
        dictionary->elements = mem_resize(dictionary->elements, *capacity = 2 * end, ID_BYTES);
    uint32_t *elements = dictionary->elements + start;
    for (size_t i = 0; i < shared; i++)
        elements[i] = dictionary->elements[starts[index - 1] + i];
    for (size_t i = 0; i < own; i++) {
        elements[shared + i] = (uint32_t)load_le(ids.data + i * ID_BYTES, ID_BYTES);
        if (global_is_array(dictionary, elements[shared + i]))
            return cursor_fail(in, err, "array %zu holds an id that is no scalar's", index);
    }
    starts[index + 1] = (uint32_t)end;
    dictionary->longest_array = MAX_OF(dictionary->longest_array, starts[index + 1] - start);
    uint32_t id = dictionary->first_array + (uint32_t)index;
    return index == 0 ||
           element_list_compare(global_elements(dictionary, id - 1), global_elements(dictionary, id)) < 0 ||
           cursor_fail(in, err, "array %zu is out of order", index);
}

static size_t offset_table_bytes(size_t array_count, size_t bucket_size)
{
    return array_count == 0 ? 0 : (array_count - 1) / bucket_size * OFFSET_BYTES;
}

static bool read_arrays(const struct front_coded *coded, size_t *max_bytes, struct global_dictionary *dictionary,
                        struct error *err)
{
    struct cursor in = coded->body;
    struct cursor offsets;
    size_t capacity = cursor_left(&in) / ID_BYTES;
    dictionary->array_starts = mem_alloc(coded->text_count + 1, sizeof *dictionary->array_starts);
    dictionary->elements = mem_resize(NULL, capacity, ID_BYTES);
    if (coded->has_null)
        return error_set(err, ERROR_CORRUPT, "null is among the arrays");
    if (coded->text_count == 0)
        return true;
    if (!cursor_split(&in, offset_table_bytes(coded->text_count, coded->spec.bucket_size), &offsets, err))
        return false;
    for (size_t i = 0, buckets_at = in.offset; i < coded->text_count; i++) {
        bool starts_bucket = i % coded->spec.bucket_size == 0;
        size_t offset = in.offset - buckets_at;
        if (starts_bucket && i > 0 && !cursor_count_le(&offsets, &offset, err))
            return false;
        if (offset != in.offset - buckets_at)
            return cursor_fail(&in, err, "the bucket of array %zu is not where its offset says", i);
        if (!read_array(&in, i, starts_bucket, &capacity, max_bytes, dictionary, err))
            return false;
    }
    return true;
}

bool global_dictionary_read(const struct stored_global_dictionary *stored, size_t *max_bytes,
                            struct global_dictionary *dictionary, struct error *err)
{
    size_t long_count = stored->longs.size / NUMBER_BYTES,
           number_count = long_count + stored->doubles.size / NUMBER_BYTES;
    if (!string_dictionary_read(&stored->strings, *max_bytes, &dictionary->strings, err) ||
        !limit_take(max_bytes, stored->count, sizeof(struct slice), err))
        return false;
    if (dictionary->strings.values[0].data != NULL)
        return error_set(err, ERROR_CORRUPT, "its first value is not null");
    dictionary->first_double = dictionary->strings.count + (uint32_t)long_count;
    dictionary->first_array = dictionary->strings.count + (uint32_t)number_count;
    dictionary->count = stored->count;
    dictionary->numbers = paged_piece(number_count * sizeof *dictionary->numbers);
    return read_numbers(stored->longs, COLUMN_LONG, dictionary->numbers, err) &&
           read_numbers(stored->doubles, COLUMN_DOUBLE, dictionary->numbers + long_count, err) &&
           read_arrays(&stored->arrays, max_bytes, dictionary, err);
}

static void write_numbers(const struct global_dictionary *dictionary, uint32_t first_id, uint32_t end_id,
                          struct buffer *out)
{
    uint8_t *at = put_fixed(out, end_id - first_id, NUMBER_BYTES);
    for (uint32_t id = first_id; id < end_id; id++, at += NUMBER_BYTES)
        store_le(at, global_scalar(dictionary, id).number.bits, NUMBER_BYTES);
}

static void write_arrays(const struct global_dictionary *dictionary, struct buffer *out)
{
    struct buffer offsets = {0};
    struct buffer buckets = {0};
    uint32_t count = dictionary->count - dictionary->first_array;
    for (uint32_t i = 0; i < count; i++) {
        struct element_list array = global_elements(dictionary, dictionary->first_array + i);
        size_t shared = 0;
        if (i % ARRAY_BUCKET_SIZE != 0) {
            struct element_list before = global_elements(dictionary, dictionary->first_array + i - 1);
            while (shared < MIN_OF(before.count, array.count) && before.ids[shared] == array.ids[shared])
                shared++;
            put_vbyte(&buckets, shared);
        } else if (i > 0) {
            put_le(&offsets, buckets.size, OFFSET_BYTES);
        }
        put_vbyte(&buckets, array.count - shared);
        uint8_t *at = put_space(&buckets, (array.count - shared) * ID_BYTES);
        for (size_t e = shared; e < array.count; e++, at += ID_BYTES)
            store_le(at, array.ids[e], ID_BYTES);
    }
    put_u8(out, LAYOUT_VERSION);
    put_u8(out, ARRAY_BUCKET_SIZE);
    put_u8(out, false); /* has null */
    put_vbyte(out, count);
    put_vbyte(out, offsets.size + buckets.size);
    put_slice(out, slice_of_buffer(&offsets));
    put_slice(out, slice_of_buffer(&buckets));
    buffer_free(&offsets);
    buffer_free(&buckets);
}

void global_dictionary_write(const struct global_dictionary *dictionary, enum global_section section,
                             struct buffer *out)
{
    if (section == GLOBAL_LONGS)
        write_numbers(dictionary, dictionary->strings.count, dictionary->first_double, out);
    else if (section == GLOBAL_DOUBLES)
        write_numbers(dictionary, dictionary->first_double, dictionary->first_array, out);
    else
        write_arrays(dictionary, out);
}

bool id_set_read(struct cursor *in, uint32_t cardinality, struct id_set *set, struct error *err)
{
    struct slice stored;
    *set = (struct id_set){0};
    if (!parse_fixed(in, ID_BYTES, &stored, err))
        return false;
    set->count = (uint32_t)(stored.size / ID_BYTES);
    set->ids = mem_resize(NULL, set->count, sizeof *set->ids);
    for (size_t i = 0; i < set->count; i++) {
        set->ids[i] = (uint32_t)load_le(stored.data + i * ID_BYTES, ID_BYTES);
        if (set->ids[i] >= cardinality || (i > 0 && set->ids[i] <= set->ids[i - 1]))
            return cursor_fail(in, err, "id %zu of a sorted list is out of order or range", i);
    }
    return true;
}

void id_set_write(struct id_set set, struct buffer *out)
{
    uint8_t *at = put_fixed(out, set.count, ID_BYTES);
    for (size_t i = 0; i < set.count; i++)
        store_le(at + i * ID_BYTES, set.ids[i], ID_BYTES);
}

struct id_numbering id_numbering_new(uint32_t cardinality)
{
    return (struct id_numbering){mem_alloc(row_bits_word_count(cardinality), sizeof(uint64_t)),
                                 mem_alloc(cardinality, sizeof(uint32_t)), cardinality};
}

void id_numbering_free(struct id_numbering *numbering)
{
    mem_free(numbering->marks);
    mem_free(numbering->places);
}

struct id_set id_numbering_take(struct id_numbering *numbering)
{
    size_t word_count = row_bits_word_count(numbering->cardinality), count;
    uint32_t *ids = row_bits_list(numbering->marks, word_count, &count);
    memset(numbering->marks, 0, word_count * sizeof *numbering->marks);
    for (uint32_t place = 0; place < count; place++)
        numbering->places[ids[place]] = place;
    return (struct id_set){ids, (uint32_t)count};
}
