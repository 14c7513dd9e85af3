#include "compactor/merge/column/global_build.h"

#include "compactor/merge/column/dictionary_merge.h"
#include "compactor/merge/column/kind.h"
#include "segment/file/encoding/global_dictionary.h"

enum {
    SECTION_BITS = 2,   /* the low ones of a handle */
    RADIX_ELEMENTS = 3, /* arrays are sorted by so many elements as integers, and only their ties by comparing */
    /* Numbers are merged in ranges, which bounds the sort's memory. A sample tells where each ends. */
    SAMPLE_STEP = 256,
    RANGE_SAMPLES = 1024,
};

struct global_dictionary global_dictionary_of_strings(struct dictionary strings)
{
    return (struct global_dictionary){
        .strings = strings,
        .first_double = strings.count,
        .first_array = strings.count,
        .count = strings.count,
        .numbers = mem_alloc(1, sizeof(union number)),
        .array_starts = mem_alloc(1, sizeof(uint32_t)),
        .elements = mem_alloc(1, sizeof(uint32_t)),
    };
}

static struct row_order all_tied(size_t count)
{
    struct row_order order = row_order_new(count);
    for (uint32_t i = 0; i < count; i++)
        order.rows[i] = i;
    return order;
}

/* The dictionary has room for them, and none of its own of that type is as great. */
static void append_numbers(struct global_dictionary *dictionary, enum column_type type, const union number *numbers,
                           size_t count, uint32_t *ids)
{
    if (count == 0)
        return;
    struct row_order order = all_tied(count);
    for (int shift = 32; shift >= 0; shift -= 32) {
        for (size_t i = 0; i < count; i++)
            ids[i] = (uint32_t)(number_order_key(type, numbers[i]) >> shift);
        row_order_refine(&order, ids);
    }
    size_t at = dictionary->count - dictionary->strings.count;
    for (size_t i = 0; i < count; i++) {
        if (order.starts[i] != 0)
            dictionary->numbers[at++] = numbers[order.rows[i]];
        ids[order.rows[i]] = dictionary->strings.count + (uint32_t)at - 1;
    }
    dictionary->first_array = dictionary->count = dictionary->strings.count + (uint32_t)at;
    if (type == COLUMN_LONG)
        dictionary->first_double = dictionary->count;
    row_order_free(&order);
}

static void reserve_numbers(struct global_dictionary *dictionary, size_t count)
{
    size_t capacity = dictionary->count - dictionary->strings.count + count;
    dictionary->numbers = mem_resize(dictionary->numbers, capacity, sizeof *dictionary->numbers);
}

void global_dictionary_add_numbers(struct global_dictionary *dictionary, enum column_type type,
                                   const union number *numbers, size_t count, uint32_t *ids)
{
    reserve_numbers(dictionary, count);
    append_numbers(dictionary, type, numbers, count, ids);
    reserve_numbers(dictionary, 0);
}

struct array_list {
    const uint32_t *starts;
    const uint32_t *elements;
};

static struct element_list array_at(const struct array_list *arrays, size_t index)
{
    return (struct element_list){arrays->elements + arrays->starts[index],
                                 arrays->starts[index + 1] - arrays->starts[index]};
}

static int compare_arrays(void *arrays, uint32_t left, uint32_t right)
{
    return element_list_compare(array_at(arrays, left), array_at(arrays, right));
}

void global_dictionary_add_arrays(struct global_dictionary *dictionary, const uint32_t *starts,
                                  const uint32_t *elements, size_t count, uint32_t *ids)
{
    if (count == 0)
        return;
    struct array_list arrays = {starts, elements};
    struct row_order order = all_tied(count);
    for (size_t e = 0; e < RADIX_ELEMENTS; e++) {
        for (size_t i = 0; i < count; i++)
            ids[i] = e < array_at(&arrays, i).count ? array_at(&arrays, i).ids[e] + 1 : 0;
        row_order_refine(&order, ids);
    }
    row_order_refine_by(&order, compare_arrays, &arrays);

    uint32_t *kept_starts = dictionary->array_starts = mem_resize(dictionary->array_starts, count + 1, sizeof *starts);
    dictionary->elements = mem_resize(dictionary->elements, starts[count], sizeof *elements);
    for (size_t i = 0; i < count; i++) {
        if (order.starts[i] != 0) {
            struct element_list array = array_at(&arrays, order.rows[i]);
            memcpy(dictionary->elements + kept_starts[0], array.ids, array.count * sizeof *array.ids);
            kept_starts[1] = kept_starts[0] + (uint32_t)array.count;
            kept_starts++;
            dictionary->count++;
        }
        ids[order.rows[i]] = dictionary->count - 1;
    }
    row_order_free(&order);
}

/* The ids [first, end) of a section. */
struct id_range {
    uint32_t first;
    uint32_t end;
};

static struct id_range numbers_of(const struct global_dictionary *dictionary, enum column_type type)
{
    return type == COLUMN_LONG ? (struct id_range){dictionary->strings.count, dictionary->first_double}
                               : (struct id_range){dictionary->first_double, dictionary->first_array};
}

static uint64_t key_of_id(const struct global_dictionary *dictionary, enum column_type type, size_t id)
{
    return number_order_key(type, dictionary->numbers[id - dictionary->strings.count]);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct number_merging {
    struct global_dictionary *merged;
    enum column_type type;
    const struct global_dictionary *parts;
    size_t count;
    uint32_t *const *new_ids;
    struct id_range *taken; /* for each part: by the last range */
};

/* The caller frees the result. */
static uint64_t *sample_keys(const struct number_merging *merging, size_t total)
{
    uint64_t *keys = mem_resize(NULL, total / SAMPLE_STEP, sizeof *keys), *next = keys;
    for (size_t p = 0, skipped = SAMPLE_STEP - 1; p < merging->count; p++) {
        struct id_range all = numbers_of(&merging->parts[p], merging->type);
        size_t id = all.first + skipped;
        for (; id < all.end; id += SAMPLE_STEP)
            *next++ = key_of_id(&merging->parts[p], merging->type, id);
        skipped = id - all.end;
    }
    mem_sort(keys, total / SAMPLE_STEP, sizeof *keys, compare_keys);
    return keys;
}

/* Merges what the parts have left up to that key. */
static void merge_range(const struct number_merging *merging, uint64_t greatest_key)
{
    size_t total = 0;
    for (size_t p = 0; p < merging->count; p++) {
        struct id_range range = {merging->taken[p].end, merging->taken[p].end};
        uint32_t end = numbers_of(&merging->parts[p], merging->type).end;
        while (range.end < end && key_of_id(&merging->parts[p], merging->type, range.end) <= greatest_key)
            range.end++;
        merging->taken[p] = range;
        total += range.end - range.first;
    }
    union number *numbers = mem_resize(NULL, total, sizeof *numbers);
    for (size_t p = 0, at = 0; p < merging->count; p++)
        for (struct id_range range = merging->taken[p]; range.first < range.end; range.first++)
            numbers[at++] = merging->parts[p].numbers[range.first - merging->parts[p].strings.count];
    uint32_t *ids = mem_resize(NULL, total, sizeof *ids);
    append_numbers(merging->merged, merging->type, numbers, total, ids);
    for (size_t p = 0, at = 0; p < merging->count; p++)
        for (struct id_range range = merging->taken[p]; range.first < range.end; range.first++)
            merging->new_ids[p][range.first] = ids[at++];
    mem_free(ids);
    mem_free(numbers);
}

static void merge_numbers(struct global_dictionary *merged, enum column_type type,
                          const struct global_dictionary *parts, size_t count, uint32_t *const *new_ids)
{
    struct number_merging merging = {merged, type, parts, count, new_ids, mem_alloc(count, sizeof *merging.taken)};
    size_t total = 0;
    for (size_t p = 0; p < count; p++) {
        merging.taken[p].end = numbers_of(&parts[p], type).first;
        total += numbers_of(&parts[p], type).end - merging.taken[p].end;
    }
    reserve_numbers(merged, total);
    uint64_t *samples = sample_keys(&merging, total);
    for (size_t at = RANGE_SAMPLES; at < total / SAMPLE_STEP; at += RANGE_SAMPLES)
        merge_range(&merging, samples[at]);
    merge_range(&merging, UINT64_MAX);
    reserve_numbers(merged, 0);
    mem_free(samples);
    mem_free(merging.taken);
}

static void merge_arrays(struct global_dictionary *merged, const struct global_dictionary *parts, size_t count,
                         uint32_t *const *new_ids)
{
    size_t total = 0, element_count = 0;
    for (size_t p = 0; p < count; p++) {
        total += parts[p].count - parts[p].first_array;
        element_count += global_element_count(&parts[p]);
    }
    uint32_t *starts = mem_alloc(total + 1, sizeof *starts),
             *elements = mem_resize(NULL, element_count, sizeof *elements);
    for (size_t p = 0, at = 0; p < count; p++) {
        for (uint32_t id = parts[p].first_array; id < parts[p].count; id++, at++) {
            struct element_list array = global_elements(&parts[p], id);
            for (size_t e = 0; e < array.count; e++)
                elements[starts[at] + e] = new_ids[p][array.ids[e]];
            starts[at + 1] = starts[at] + (uint32_t)array.count;
        }
    }
    uint32_t *ids = mem_resize(NULL, total, sizeof *ids);
    global_dictionary_add_arrays(merged, starts, elements, total, ids);
    for (size_t p = 0, at = 0; p < count; p++)
        for (uint32_t id = parts[p].first_array; id < parts[p].count; id++)
            new_ids[p][id] = ids[at++];
    mem_free(ids);
    mem_free(starts);
    mem_free(elements);
}

struct global_dictionary global_dictionary_merge(const struct global_dictionary *parts, size_t count,
                                                 uint32_t *const *new_ids)
{
    struct dictionary *strings = mem_alloc(count, sizeof *strings);
    for (size_t p = 0; p < count; p++)
        strings[p] = parts[p].strings;
    struct global_dictionary merged = global_dictionary_of_strings(dictionary_merge(strings, count, new_ids));
    mem_free(strings);
    merge_numbers(&merged, COLUMN_LONG, parts, count, new_ids);
    merge_numbers(&merged, COLUMN_DOUBLE, parts, count, new_ids);
    merge_arrays(&merged, parts, count, new_ids);
    return merged;
}

struct built_string {
    struct slice text;
    uint32_t number; /* from 1, as null is 0 */
};

static uint32_t make_handle(enum global_section section, size_t number)
{
    return (uint32_t)number << SECTION_BITS | section;
}

static uint32_t add_string(struct global_builder *builder, struct slice text)
{
    struct built_string *string = map_get(&builder->by_text, text.data, text.size);
    if (string == NULL) {
        string = arena_alloc(&builder->arena, 1, sizeof *string + text.size);
        string->text = (struct slice){memcpy(string + 1, text.data, text.size), text.size};
        string->number = (uint32_t)builder->by_text.count + 1;
        map_put(&builder->by_text, string->text.data, text.size, string);
    }
    return make_handle(GLOBAL_STRINGS, string->number);
}

uint32_t global_builder_add(struct global_builder *builder, struct scalar value)
{
    if (value.type == VALUE_LONG) {
        *LIST_PUSH(&builder->longs) = value.number;
        return make_handle(GLOBAL_LONGS, builder->longs.count - 1);
    }
    if (value.type == VALUE_DOUBLE) {
        *LIST_PUSH(&builder->doubles) = value.number;
        return make_handle(GLOBAL_DOUBLES, builder->doubles.count - 1);
    }
    return value.type == VALUE_NULL ? 0 : add_string(builder, value.text);
}

void global_builder_add_element(struct global_builder *builder, struct scalar value)
{
    uint32_t handle = global_builder_add(builder, value);
    *LIST_PUSH(&builder->elements) = handle;
}

uint32_t global_builder_end_array(struct global_builder *builder)
{
    *LIST_PUSH(&builder->array_ends) = (uint32_t)builder->elements.count;
    return make_handle(GLOBAL_ARRAYS, builder->array_ends.count - 1);
}

bool global_builder_has_room(const struct global_builder *builder, size_t count, struct error *err)
{
    size_t held = builder->by_text.count + builder->longs.count + builder->doubles.count + builder->array_ends.count +
                  builder->elements.count;
    return held + 2 * count < BUILDER_MAX_VALUES ||
           error_set(err, ERROR_LIMIT, "its rows hold more values than one segment can");
}

static int compare_built_strings(const void *left, const void *right)
{
    return slice_compare(((const struct built_string *)left)->text, ((const struct built_string *)right)->text);
}

static struct dictionary finish_strings(struct global_builder *builder)
{
    struct dictionary strings = {.count = (uint32_t)builder->by_text.count + 1};
    struct built_string *sorted = mem_alloc(strings.count, sizeof *sorted);
    size_t at = 0;
    for (const struct built_string *string; (string = map_next(&builder->by_text, &at)) != NULL;)
        sorted[string->number] = *string;
    mem_sort(sorted, strings.count, sizeof *sorted, compare_built_strings);
    strings.values = mem_resize(NULL, strings.count, sizeof *strings.values);
    for (uint32_t id = 0; id < strings.count; id++) {
        strings.values[id] = sorted[id].text;
        builder->ids[GLOBAL_STRINGS][sorted[id].number] = id;
    }
    mem_free(sorted);
    detach_slices(strings.values, strings.count, &strings.storage);
    return strings;
}

struct global_dictionary global_builder_finish(struct global_builder *builder)
{
    const size_t counts[GLOBAL_SECTION_COUNT] = {builder->by_text.count + 1, builder->longs.count,
                                                 builder->doubles.count, builder->array_ends.count};
    uint32_t **ids = builder->ids;
    for (size_t section = 0; section < GLOBAL_SECTION_COUNT; section++)
        ids[section] = arena_alloc(&builder->arena, counts[section], sizeof **ids);
    struct global_dictionary dictionary = global_dictionary_of_strings(finish_strings(builder));
    global_dictionary_add_numbers(&dictionary, COLUMN_LONG, builder->longs.items, counts[GLOBAL_LONGS],
                                  ids[GLOBAL_LONGS]);
    global_dictionary_add_numbers(&dictionary, COLUMN_DOUBLE, builder->doubles.items, counts[GLOBAL_DOUBLES],
                                  ids[GLOBAL_DOUBLES]);

    uint32_t *starts = arena_alloc(&builder->arena, counts[GLOBAL_ARRAYS] + 1, sizeof *starts);
    for (size_t i = 0; i < counts[GLOBAL_ARRAYS]; i++)
        starts[i + 1] = builder->array_ends.items[i];
    uint32_t *elements = arena_alloc(&builder->arena, builder->elements.count, sizeof *elements);
    for (size_t i = 0; i < builder->elements.count; i++)
        elements[i] = global_builder_id(builder, builder->elements.items[i]);
    global_dictionary_add_arrays(&dictionary, starts, elements, counts[GLOBAL_ARRAYS], ids[GLOBAL_ARRAYS]);
    return dictionary;
}

uint32_t global_builder_id(const struct global_builder *builder, uint32_t handle)
{
    return builder->ids[handle % GLOBAL_SECTION_COUNT][handle >> SECTION_BITS];
}

void global_builder_free(struct global_builder *builder)
{
    map_free(&builder->by_text);
    mem_free(builder->longs.items);
    mem_free(builder->doubles.items);
    mem_free(builder->array_ends.items);
    mem_free(builder->elements.items);
    arena_free(&builder->arena);
}
