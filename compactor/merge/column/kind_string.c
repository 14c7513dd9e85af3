/* Strings: ids into a sorted dictionary, one for each row or a list. */
#include "common/pager.h"
#include "compactor/merge/column/dictionary_merge.h"
#include "compactor/merge/column/kind.h"
#include "segment/file/encoding/row_bits.h"

enum {
    MARKED_BY_BYTES = 16384 /* ids at most */
};

uint32_t dictionary_ensure_null(struct dictionary *dictionary)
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
    uint32_t *ids = paged_resize(NULL, column_values_id_count(values) + empty_count, sizeof *ids);
    uint32_t from = 0, to = 0;
    for (size_t row = 0; row < values->row_count; row++) {
        if (from == values->offsets[row + 1])
            ids[to++] = 0;
        while (from < values->offsets[row + 1])
            ids[to++] = values->ids[from++] + shift;
        values->offsets[row + 1] = to;
    }
    mem_free(values->ids);
    values->ids = ids;
}

static void drop_needless_offsets(struct column_values *values)
{
    if (column_values_id_count(values) == values->row_count) {
        mem_free(values->offsets);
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

static bool load_strings(const struct segment_reader *reader, const struct column_info *column, struct vector *vector,
                         struct error *err)
{
    if (!segment_read_dictionary(reader, column, &vector->dictionary, err))
        return false;
    vector_settle_lists(vector);
    return true;
}

/* A store of a byte waits for no load, as that of a bit does where rows repeat a value. */
static uint64_t *mark_by_bytes(const uint32_t *ids, size_t id_count, uint32_t cardinality)
{
    uint8_t is_used[MARKED_BY_BYTES];
    memset(is_used, 0, cardinality);
    for (size_t done = 0; done < id_count;) {
        for (size_t end = MIN_OF(done + MARKED_BY_BYTES / 8, id_count); done < end; done++)
            is_used[ids[done]] = 1;
        if (memchr(is_used, 0, cardinality) == NULL)
            return NULL;
    }
    uint64_t *used = mem_alloc(row_bits_word_count(cardinality), sizeof *used);
    for (uint32_t id = 0; id < cardinality; id++)
        used[id / 64] |= (uint64_t)is_used[id] << id % 64;
    return used;
}

static uint64_t *mark_by_bits(const uint32_t *ids, size_t id_count, uint32_t cardinality)
{
    size_t word_count = row_bits_word_count(cardinality);
    uint64_t *used = mem_alloc(word_count, sizeof *used);
    for (size_t i = 0; i < id_count; i++)
        used[ids[i] / 64] |= UINT64_C(1) << ids[i] % 64;
    if (row_bits_count(used, word_count) < cardinality)
        return used;
    mem_free(used);
    return NULL;
}

/* A bit for each id that the rows use, or NULL if they use all. Bits rather than bytes, as one dictionary may be cut
 * for many small outputs. */
static uint64_t *mark_used(const struct column_values *values, uint32_t cardinality)
{
    return (cardinality <= MARKED_BY_BYTES ? mark_by_bytes : mark_by_bits)(values->ids, column_values_id_count(values),
                                                                           cardinality);
}

/* Makes the rows' ids count only the used ones, and lists those. Frees `used`; the caller frees the list. */
static struct id_list renumber(struct column_values *values, uint64_t *used, uint32_t cardinality)
{
    size_t word_count = row_bits_word_count(cardinality), count;
    uint32_t *old_ids = row_bits_list(used, word_count, &count);
    row_bits_rank(used, word_count, values->ids, column_values_id_count(values));
    mem_free(used);
    return (struct id_list){old_ids, count};
}

/* The used values alone, whose bytes it borrows. */
static struct dictionary keep_used(const struct dictionary *dictionary, uint64_t *used, struct column_values *values)
{
    struct id_list old = renumber(values, used, dictionary->count);
    struct dictionary kept = {.values = gather_items(dictionary->values, sizeof *kept.values, old.ids, old.count),
                              .count = (uint32_t)old.count};
    mem_free(old.ids);
    return kept;
}

static void gather_lists(const struct vector *vector, const uint32_t *rows, struct column_values *out)
{
    out->offsets = mem_alloc(out->row_count + 1, sizeof *out->offsets);
    for (size_t i = 0; i < out->row_count; i++)
        out->offsets[i + 1] = out->offsets[i] + (uint32_t)vector_list(vector, rows[i]).count;
    out->ids = paged_resize(NULL, column_values_id_count(out), sizeof *out->ids);
    for (size_t i = 0; i < out->row_count; i++) {
        struct id_list list = vector_list(vector, rows[i]);
        memcpy(&out->ids[out->offsets[i]], list.ids, list.count * sizeof *list.ids);
    }
}

static void gather_ids(const struct vector *vector, const uint32_t *rows, struct column_values *out)
{
    if (vector->values.offsets != NULL)
        gather_lists(vector, rows, out);
    else
        out->ids = gather_items(vector->values.ids, sizeof *out->ids, rows, out->row_count);
}

bool vector_read_used_strings(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                              size_t row_count, const struct id_list *chosen, struct vector *vector, struct error *err)
{
    *vector = (struct vector){.type = COLUMN_STRING};
    if (!segment_read_rows(reader, column, first_row, row_count, &vector->values, err))
        return false;
    if (chosen != NULL) {
        struct column_values own = {.row_count = chosen->count};
        gather_ids(vector, chosen->ids, &own);
        column_values_free(&vector->values);
        vector->values = own;
    }
    uint64_t *used = column->is_null_only ? NULL : mark_used(&vector->values, column->cardinality);
    if (used == NULL)
        return load_strings(reader, column, vector, err);
    struct id_list old = renumber(&vector->values, used, column->cardinality);
    bool ok = segment_read_values(reader, column, old.ids, (uint32_t)old.count, &vector->dictionary, err);
    mem_free(old.ids);
    if (ok)
        vector_settle_lists(vector);
    return ok;
}

static bool prune_strings(struct vector *vector)
{
    struct dictionary *dictionary = &vector->dictionary;
    uint64_t *used = mark_used(&vector->values, dictionary->count);
    if (used == NULL)
        return false;
    struct dictionary kept = keep_used(dictionary, used, &vector->values);
    mem_free(dictionary->values);
    *dictionary = (struct dictionary){kept.values, kept.count, dictionary->storage};
    return true;
}

static void gather_strings(const struct vector *vector, const uint32_t *rows, struct vector *out)
{
    const struct dictionary *all = &vector->dictionary;
    gather_ids(vector, rows, &out->values);
    drop_needless_offsets(&out->values);
    uint64_t *used = mark_used(&out->values, all->count);
    out->dictionary =
        used != NULL ? keep_used(all, used, &out->values)
                     : (struct dictionary){mem_copy(all->values, all->count, sizeof *all->values), all->count, NULL};
}

static void reorder_strings(struct vector *vector, const uint32_t *rows, struct vector *out)
{
    gather_ids(vector, rows, &out->values);
    drop_needless_offsets(&out->values);
    out->dictionary = vector->dictionary;
    vector->dictionary = (struct dictionary){0};
}

static void detach_strings(struct vector *vector)
{
    detach_slices(vector->dictionary.values, vector->dictionary.count, &vector->dictionary.storage);
}

static void start_offsets(struct column_values *values, size_t row_count)
{
    values->offsets = mem_resize(NULL, values->row_count + 1, sizeof *values->offsets);
    for (uint32_t row = 0; row <= row_count; row++)
        values->offsets[row] = row;
}

static bool append_strings(struct vector_join *join, size_t number, struct error *err)
{
    struct column_values *whole = &join->whole->values, *part = &join->parts[number].values;
    size_t count = column_values_id_count(part);
    void *ids = whole->ids;
    if (!join_reserve_ids(join, number, &ids, count, sizeof *whole->ids, err))
        return false;
    whole->ids = ids;
    memcpy(whole->ids + join->id_count, part->ids, count * sizeof *part->ids);
    if (part->offsets != NULL && whole->offsets == NULL)
        start_offsets(whole, join->row_count);
    for (size_t row = 1; whole->offsets != NULL && row <= part->row_count; row++)
        whole->offsets[join->row_count + row] =
            (uint32_t)(join->id_count + (part->offsets != NULL ? part->offsets[row] : row));
    join->id_count += count;
    column_values_free(part);
    return true;
}

static bool unite_strings(struct vector_join *join, struct error *err)
{
    (void)err;
    size_t count = join->part_count;
    struct dictionary *dictionaries = mem_alloc(count, sizeof *dictionaries);
    uint32_t **new_ids = mem_alloc(count, sizeof *new_ids);
    for (size_t p = 0; p < count; p++) {
        dictionaries[p] = join->parts[p].dictionary;
        new_ids[p] = mem_resize(NULL, dictionaries[p].count, sizeof **new_ids);
    }
    join->whole->dictionary = dictionary_merge(dictionaries, count, new_ids);

    uint32_t *ids = join->whole->values.ids;
    for (size_t p = 0, at = 0; p < count; p++) {
        /* Both are sorted, so a part with all the values has the same ids. */
        const uint32_t *own = new_ids[p];
        size_t end = join->id_ends[p];
        for (at = dictionaries[p].count == join->whole->dictionary.count ? end : at; at < end; at++)
            ids[at] = own[ids[at]];
        mem_free(new_ids[p]);
        mem_free(join->parts[p].dictionary.values);
        join->parts[p].dictionary.values = NULL;
    }
    mem_free(new_ids);
    mem_free(dictionaries);
    return true;
}

static int compare_lists(void *vector, uint32_t left, uint32_t right)
{
    struct id_list a = vector_list(vector, left), b = vector_list(vector, right);
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (a.ids[i] != b.ids[i])
            return a.ids[i] < b.ids[i] ? -1 : 1;
    return (a.count > b.count) - (a.count < b.count);
}

static void break_string_ties(const struct vector *vector, struct row_order *order)
{
    struct vector lists = *vector;
    if (vector->values.offsets != NULL)
        row_order_refine_by(order, compare_lists, &lists);
    else
        row_order_refine(order, vector->values.ids);
}

static uint64_t *hash_string_dictionary(const struct vector *vector, struct hashing hashing)
{
    uint64_t *by_id = mem_resize(NULL, vector->dictionary.count, sizeof *by_id);
    hash_slices(vector->dictionary.values, vector->dictionary.count, hashing.seed, by_id);
    return by_id;
}

static uint64_t hash_list(struct id_list list, const uint64_t *by_id, uint64_t seed)
{
    uint64_t hash = by_id[list.ids[0]];
    for (size_t i = 1; i < list.count; i++)
        hash = murmur_mix(hash + seed) + by_id[list.ids[i]];
    return hash;
}

static void hash_strings(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                         size_t count, uint64_t *restrict sums)
{
    if (vector->values.offsets != NULL) {
        for (size_t i = 0; i < count; i++)
            sums[i] += hash_list(vector_list(vector, first + i), by_id, hashing.seed);
    } else {
        const uint32_t *ids = vector->values.ids + first;
#pragma omp simd simdlen(4)
        for (size_t i = 0; i < count; i++)
            sums[i] += by_id[ids[i]];
    }
}

const struct vector_kind string_kind = {
    .load = load_strings,
    .gather = gather_strings,
    .reorder = reorder_strings,
    .prune = prune_strings,
    .detach = detach_strings,
    .append = append_strings,
    .unite = unite_strings,
    .break_ties = break_string_ties,
    .hash_dictionary = hash_string_dictionary,
    .hash_rows = hash_strings,
    .made_row_bytes = 32,
    .is_pruned_late = true,
};
