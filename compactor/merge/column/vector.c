#include "compactor/merge/column/vector.h"

#include "common/memory.h"

struct vector vector_of_nulls(size_t row_count)
{
    return (struct vector){
        .type = COLUMN_STRING,
        .dictionary = {.values = mem_alloc(1, sizeof(struct slice)), .count = 1},
        .values = {.row_count = row_count, .ids = mem_alloc(row_count, sizeof(uint32_t))},
    };
}

void vector_free(struct vector *vector)
{
    dictionary_free(&vector->dictionary);
    column_values_free(&vector->values);
}

size_t vector_count_nulls(const struct vector *vector)
{
    size_t count = 0;
    for (size_t row = 0; row < vector->values.row_count; row++)
        count += vector_is_null(vector, row);
    return count;
}

/* Returns by how much the ids of the other values rose. */
static uint32_t dictionary_ensure_null(struct dictionary *dictionary)
{
    if (dictionary->count > 0 && dictionary->values[0].data == NULL)
        return 0;
    dictionary->values = mem_resize(dictionary->values, (size_t)dictionary->count + 1, sizeof *dictionary->values);
    memmove(dictionary->values + 1, dictionary->values, dictionary->count++ * sizeof *dictionary->values);
    dictionary->values[0] = (struct slice){NULL, 0};
    return 1;
}

static void fill_empty_lists(struct vector *vector, size_t empty_count)
{
    struct column_values *values = &vector->values;
    uint32_t shift = dictionary_ensure_null(&vector->dictionary);
    uint32_t *ids = mem_alloc(column_values_id_count(values) + empty_count, sizeof *ids);
    uint32_t from = 0, to = 0;
    for (size_t row = 0; row < values->row_count; row++) {
        to += from == values->offsets[row + 1];
        while (from < values->offsets[row + 1])
            ids[to++] = values->ids[from++] + shift;
        values->offsets[row + 1] = to;
    }
    free(values->ids);
    values->ids = ids;
}

static void drop_needless_offsets(struct column_values *values)
{
    if (column_values_id_count(values) == values->row_count) {
        free(values->offsets);
        values->offsets = NULL;
    }
}

void vector_settle_lists(struct vector *vector)
{
    struct column_values *values = &vector->values;
    if (values->offsets == NULL)
        return;
    size_t empty_count = 0;
    for (size_t row = 0; row < values->row_count; row++)
        empty_count += values->offsets[row] == values->offsets[row + 1];
    if (empty_count > 0)
        fill_empty_lists(vector, empty_count);
    drop_needless_offsets(values);
}

/* A bit for each id that the rows use. Bits rather than bytes, as one dictionary may be cut for many small outputs. */
static uint64_t *mark_used(const struct column_values *values, uint32_t cardinality, uint32_t *used_count)
{
    size_t word_count = ((size_t)cardinality + 63) / 64, id_count = column_values_id_count(values);
    uint64_t *used = mem_alloc(word_count, sizeof *used);
    uint32_t count = 0;
    for (size_t i = 0; i < id_count && count < cardinality; i++) {
        uint64_t *word = &used[values->ids[i] / 64], bit = UINT64_C(1) << values->ids[i] % 64;
        count += (*word & bit) == 0;
        *word |= bit;
    }
    *used_count = count;
    return used;
}

/* Moves the used values to the front of `kept`, which may be the dictionary's own array, and renumbers the ids. */
static void keep_used(const struct dictionary *dictionary, const uint64_t *used, struct slice *kept,
                      struct column_values *values)
{
    uint32_t *new_ids = mem_resize(NULL, dictionary->count, sizeof *new_ids);
    uint32_t count = 0;
    for (size_t base = 0; base < dictionary->count; base += 64) {
        for (uint64_t word = used[base / 64]; word != 0; word &= word - 1) {
            size_t id = base + (size_t)__builtin_ctzll(word);
            new_ids[id] = count;
            kept[count++] = dictionary->values[id];
        }
    }
    size_t id_count = count < dictionary->count ? column_values_id_count(values) : 0;
    for (size_t i = 0; i < id_count; i++)
        values->ids[i] = new_ids[values->ids[i]];
    free(new_ids);
}

bool vector_prune(struct vector *vector)
{
    if (vector->type != COLUMN_STRING)
        return false;
    struct dictionary *dictionary = &vector->dictionary;
    uint32_t used_count;
    uint64_t *used = mark_used(&vector->values, dictionary->count, &used_count);
    bool has_unused = used_count < dictionary->count;
    if (has_unused) {
        keep_used(dictionary, used, dictionary->values, &vector->values);
        dictionary->count = used_count;
    }
    free(used);
    return has_unused;
}

static void gather_lists(const struct vector *vector, const uint32_t *rows, struct column_values *out)
{
    out->offsets = mem_alloc(out->row_count + 1, sizeof *out->offsets);
    for (size_t i = 0; i < out->row_count; i++)
        out->offsets[i + 1] = out->offsets[i] + (uint32_t)vector_list(vector, rows[i]).count;
    out->ids = mem_resize(NULL, column_values_id_count(out), sizeof *out->ids);
    for (size_t i = 0; i < out->row_count; i++) {
        struct id_list list = vector_list(vector, rows[i]);
        memcpy(&out->ids[out->offsets[i]], list.ids, list.count * sizeof *list.ids);
    }
    drop_needless_offsets(out);
}

/* Inlined with a constant `size`, which makes each copy one move. */
static inline void *gather_items(const void *items, size_t size, const uint32_t *rows, size_t count)
{
    if (items == NULL)
        return NULL;
    char *out = mem_resize(NULL, count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, (const char *)items + rows[i] * size, size);
    return out;
}

struct vector vector_gather(const struct vector *vector, const uint32_t *rows, size_t count)
{
    const struct column_values *values = &vector->values;
    struct vector out = {.type = vector->type, .complex_type = vector->complex_type, .values.row_count = count};
    if (vector->type != COLUMN_STRING) {
        out.values.numbers = gather_items(values->numbers, sizeof *values->numbers, rows, count);
        out.values.nulls = gather_items(values->nulls, sizeof *values->nulls, rows, count);
        out.values.cells = gather_items(values->cells, sizeof *values->cells, rows, count);
        return out;
    }
    if (values->offsets != NULL)
        gather_lists(vector, rows, &out.values);
    else
        out.values.ids = gather_items(values->ids, sizeof *values->ids, rows, count);
    uint64_t *used = mark_used(&out.values, vector->dictionary.count, &out.dictionary.count);
    out.dictionary.values = mem_resize(NULL, out.dictionary.count, sizeof *out.dictionary.values);
    keep_used(&vector->dictionary, used, out.dictionary.values, &out.values);
    free(used);
    return out;
}

static void detach_slices(struct slice *slices, size_t count, void **storage)
{
    size_t size = 1; /* an empty value needs an address too */
    for (size_t i = 0; i < count; i++)
        size += slices[i].size;
    uint8_t *bytes = mem_resize(NULL, size, 1), *at = bytes;
    for (size_t i = 0; i < count; i++) {
        if (slices[i].data != NULL) {
            slices[i].data = memcpy(at, slices[i].data, slices[i].size);
            at += slices[i].size;
        }
    }
    free(*storage);
    *storage = bytes;
}

void vector_detach(struct vector *vector)
{
    if (vector->type == COLUMN_STRING)
        detach_slices(vector->dictionary.values, vector->dictionary.count, &vector->dictionary.storage);
    else if (vector->type == COLUMN_COMPLEX)
        detach_slices(vector->values.cells, vector->values.row_count, &vector->values.storage);
}
