/* Arrays, variants and json: for each row, paths and ids into a global dictionary, and perhaps a document. A document
 * is only pointed at. It is parsed only where rollup must know whether two differ in more than the order of keys. */
#include "common/pager.h"
#include "common/pool.h"
#include "compactor/merge/column/dictionary_merge.h"
#include "compactor/merge/column/global_build.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/bytes.h"
#include "segment/file/encoding/global_dictionary.h"
#include "segment/file/encoding/smile.h"

enum {
    PREFETCH_ROWS = 4
};

static bool load_nested(const struct segment_reader *reader, const struct column_info *column, struct vector *vector,
                        struct error *err)
{
    (void)reader;
    const struct nested_values *nested = vector->values.nested;
    return !nested->lacks_paths || nested_cut_paths(&vector->values, nested->has_old_spelling, err) ||
           error_wrap(err, "column \"%s\"", column->schema.name);
}

/* The given values of a dictionary, whose new ids are `places`. The result borrows the bytes. */
static struct global_dictionary keep_values(const struct global_dictionary *all, struct id_set kept,
                                            const uint32_t *places)
{
    uint32_t at = 0;
    struct dictionary strings = {.values =
                                     mem_resize(NULL, MIN_OF(kept.count, all->strings.count), sizeof(struct slice))};
    for (; at < kept.count && kept.ids[at] < all->strings.count; at++)
        strings.values[strings.count++] = all->strings.values[kept.ids[at]];
    struct global_dictionary out = global_dictionary_of_strings(strings);
    out.numbers = mem_resize(out.numbers, kept.count - at, sizeof *out.numbers);
    for (; at < kept.count && !global_is_array(all, kept.ids[at]); at++) {
        out.numbers[at - strings.count] = global_scalar(all, kept.ids[at]).number;
        out.first_double += kept.ids[at] < all->first_double;
    }
    out.first_array = at;
    out.count = kept.count;

    uint32_t *starts = out.array_starts = mem_resize(out.array_starts, (size_t)kept.count - at + 1, sizeof *starts);
    for (uint32_t i = 0; at + i < kept.count; i++)
        starts[i + 1] = starts[i] + (uint32_t)global_elements(all, kept.ids[at + i]).count;
    uint32_t *element = out.elements = mem_resize(out.elements, starts[kept.count - at], sizeof *element);
    for (; at < kept.count; at++) {
        struct element_list array = global_elements(all, kept.ids[at]);
        for (size_t e = 0; e < array.count; e++)
            *element++ = places[array.ids[e]];
    }
    return out;
}

/* What some rows use of their dictionary and paths. */
struct nested_use {
    struct id_numbering id_places;
    struct id_numbering path_places;
    struct id_set ids;
    struct id_set paths;
};

static struct nested_use find_use(const struct nested_values *of, const struct path_value *values, size_t count)
{
    const struct global_dictionary *dictionary = &of->dictionary;
    struct nested_use use = {.id_places = id_numbering_new(dictionary->count),
                             .path_places = id_numbering_new(of->paths.count)};
    id_numbering_mark(&use.id_places, 0);
    for (size_t i = 0; i < count; i++) {
        id_numbering_mark(&use.id_places, values[i].id);
        id_numbering_mark(&use.path_places, values[i].path);
    }
    for (uint32_t id = dictionary->first_array; id < dictionary->count; id++) {
        struct element_list array = global_elements(dictionary, id);
        for (size_t e = 0; e < array.count && id_numbering_is_marked(&use.id_places, id); e++)
            id_numbering_mark(&use.id_places, array.ids[e]);
    }
    use.ids = id_numbering_take(&use.id_places);
    use.paths = id_numbering_take(&use.path_places);
    return use;
}

static bool uses_all(const struct nested_use *use, const struct nested_values *of)
{
    return use->ids.count == of->dictionary.count && use->paths.count == of->paths.count;
}

static void nested_use_free(struct nested_use *use)
{
    id_numbering_free(&use->id_places);
    id_numbering_free(&use->path_places);
    mem_free(use->ids.ids);
    mem_free(use->paths.ids);
}

/* Gives `out`, whose `count` values have the ids of `of`, a dictionary and paths that hold only what is used. */
static void keep_used(const struct nested_values *of, const struct nested_use *use, size_t count,
                      struct nested_values *out)
{
    for (size_t i = uses_all(use, of) ? count : 0; i < count; i++) {
        struct path_value *value = &out->values[i];
        *value = (struct path_value){use->path_places.places[value->path], use->id_places.places[value->id]};
    }
    out->dictionary = keep_values(&of->dictionary, use->ids, use->id_places.places);
    out->paths =
        (struct dictionary){.values = mem_alloc(use->paths.count, sizeof(struct slice)), .count = use->paths.count};
    for (size_t i = 0; i < use->paths.count; i++)
        out->paths.values[i] = of->paths.values[use->paths.ids[i]];
}

static void gather_nested(const struct vector *vector, const uint32_t *rows, struct vector *out)
{
    const struct nested_values *all = vector->values.nested;
    struct nested_values *chosen = out->values.nested = nested_gather_rows(all, rows, out->values.row_count);
    size_t count = chosen->starts[out->values.row_count];
    struct nested_use use = find_use(all, chosen->values, count);
    keep_used(all, &use, count, chosen);
    nested_use_free(&use);
}

static void reorder_nested(struct vector *vector, const uint32_t *rows, struct vector *out)
{
    struct nested_values *all = vector->values.nested;
    struct nested_values *chosen = out->values.nested = nested_gather_rows(all, rows, out->values.row_count);
    chosen->dictionary = all->dictionary;
    chosen->paths = all->paths;
    all->dictionary = (struct global_dictionary){0};
    all->paths = (struct dictionary){0};
}

static bool prune_nested(struct vector *vector)
{
    struct nested_values *nested = vector->values.nested, before = *nested;
    size_t count = nested->starts[vector->values.row_count];
    struct nested_use use = find_use(nested, nested->values, count);
    bool has_unused = !uses_all(&use, nested);
    if (has_unused) {
        keep_used(&before, &use, count, nested);
        nested->dictionary.strings.storage = before.dictionary.strings.storage;
        nested->paths.storage = before.paths.storage;
        before.dictionary.strings.storage = before.paths.storage = NULL;
        global_dictionary_free(&before.dictionary);
        dictionary_free(&before.paths);
    }
    nested_use_free(&use);
    return has_unused;
}

static void detach_nested(struct vector *vector)
{
    struct nested_values *nested = vector->values.nested;
    struct dictionary *strings = &nested->dictionary.strings;
    detach_slices(strings->values, strings->count, &strings->storage);
    detach_slices(nested->paths.values, nested->paths.count, &nested->paths.storage);
    if (nested->documents != NULL && nested->storage == NULL)
        detach_slices(nested->documents, vector->values.row_count, &nested->storage);
}

/* The rows keep the part's ids until the dictionaries are merged. */
static bool append_nested(struct vector_join *join, size_t number, struct error *err)
{
    if (number == 0) {
        join->whole->values.nested = mem_alloc(1, sizeof(struct nested_values));
        join->whole->values.nested->starts = mem_alloc(join->whole->values.row_count + 1, sizeof(uint32_t));
    }
    struct nested_values *whole = join->whole->values.nested, *part = join->parts[number].values.nested;
    size_t row_count = join->parts[number].values.row_count, count = part->starts[row_count];
    void *values = whole->values;
    if (!join_reserve_ids(join, number, &values, count, sizeof *whole->values, err))
        return false;
    whole->values = values;
    memcpy(whole->values + join->id_count, part->values, count * sizeof *part->values);
    for (size_t row = 1; row <= row_count; row++)
        whole->starts[join->row_count + row] = (uint32_t)join->id_count + part->starts[row];
    size_t document_bytes = join->whole->values.row_count * sizeof *whole->documents;
    if (whole->documents == NULL && part->documents != NULL)
        whole->documents = memset(paged_resize(NULL, document_bytes, 1), 0, document_bytes);
    whole->documents = join_items(join, whole->documents, part->documents, row_count, sizeof *whole->documents);
    whole->has_old_spelling |= part->has_old_spelling;
    join->id_count += count;
    mem_free(part->starts);
    mem_free(part->values);
    mem_free(part->documents);
    *part = (struct nested_values){part->dictionary, part->paths, .storage = part->storage};
    return true;
}

struct uniting {
    struct vector_join *join;
    uint32_t **new_ids; /* both for each part */
    uint32_t **new_paths;
};

/* Leaves in the part only the bytes that the whole borrows. */
static bool renumber_part(void *context, size_t number, struct error *err)
{
    (void)err;
    const struct uniting *uniting = context;
    const uint32_t *new_ids = uniting->new_ids[number], *new_paths = uniting->new_paths[number];
    struct path_value *values = uniting->join->whole->values.nested->values;
    for (size_t i = number > 0 ? uniting->join->id_ends[number - 1] : 0, end = uniting->join->id_ends[number]; i < end;
         i++)
        values[i] = (struct path_value){new_paths[values[i].path], new_ids[values[i].id]};

    struct column_values *part = &uniting->join->parts[number].values;
    struct nested_values *from = part->nested;
    part->nested = mem_alloc(1, sizeof *part->nested);
    part->nested->dictionary.strings.storage = from->dictionary.strings.storage;
    part->nested->paths.storage = from->paths.storage;
    part->nested->storage = from->storage;
    from->dictionary.strings.storage = from->paths.storage = from->storage = NULL;
    nested_values_free(from);
    return true;
}

static bool count_ids(const struct vector_join *join, size_t *id_count, struct error *err)
{
    size_t element_count = 0;
    for (size_t p = 0; p < join->part_count; p++) {
        const struct global_dictionary *dictionary = &join->parts[p].values.nested->dictionary;
        *id_count += dictionary->count;
        element_count += global_element_count(dictionary);
    }
    return *id_count + element_count <= INT32_MAX ||
           error_set(err, ERROR_LIMIT, "its rows hold more values than one segment can");
}

static bool unite_nested(struct vector_join *join, struct error *err)
{
    size_t count = join->part_count, id_count = 0;
    if (!count_ids(join, &id_count, err))
        return false;
    uint32_t *all_new_ids = paged_resize(NULL, id_count, sizeof *all_new_ids);
    struct arena arena = {0};
    struct global_dictionary *dictionaries = arena_alloc(&arena, count, sizeof *dictionaries);
    struct dictionary *paths = arena_alloc(&arena, count, sizeof *paths);
    uint32_t **new_ids = arena_alloc(&arena, count, sizeof *new_ids);
    uint32_t **new_paths = arena_alloc(&arena, count, sizeof *new_paths);
    for (size_t p = 0; p < count; p++) {
        dictionaries[p] = join->parts[p].values.nested->dictionary;
        paths[p] = join->parts[p].values.nested->paths;
        new_ids[p] = p > 0 ? new_ids[p - 1] + dictionaries[p - 1].count : all_new_ids;
        new_paths[p] = arena_alloc(&arena, paths[p].count, sizeof **new_paths);
    }
    struct nested_values *whole = join->whole->values.nested;
    whole->dictionary = global_dictionary_merge(dictionaries, count, new_ids);
    whole->paths = dictionary_merge(paths, count, new_paths);
    pool_for_each(count, renumber_part, &(struct uniting){join, new_ids, new_paths}, err);
    arena_free(&arena);
    mem_free(all_new_ids);
    return whole->paths.count <= NESTED_MAX_PATHS ||
           error_set(err, ERROR_LIMIT, "it has %u paths, and the limit is %d", whole->paths.count, NESTED_MAX_PATHS);
}

struct document_comparison {
    const struct nested_values *nested;
    struct smile_tree tree;
    struct buffer canonical[2];
};

/* A document that can't be parsed equals only its own bytes. */
static struct slice canonical_document(struct document_comparison *comparison, uint32_t row, struct buffer *out)
{
    const struct nested_values *nested = comparison->nested;
    struct error err;
    buffer_set_size(out, 0);
    if (nested->documents[row].data == NULL)
        smile_put_global(out, &nested->dictionary, nested_root(nested, row));
    else if (smile_parse(nested->documents[row], &comparison->tree, &err))
        smile_put_canonical(out, comparison->tree.items);
    else
        put_slice(out, nested->documents[row]);
    return slice_of_buffer(out);
}

static int compare_documents(void *context, uint32_t left, uint32_t right)
{
    struct document_comparison *comparison = context;
    const struct nested_values *nested = comparison->nested;
    uint32_t a = nested->starts[left], a_end = nested->starts[left + 1];
    uint32_t b = nested->starts[right], b_end = nested->starts[right + 1];
    for (; a < a_end && b < b_end; a++, b++) {
        struct path_value x = nested->values[a], y = nested->values[b];
        if (x.path != y.path || x.id != y.id)
            return (x.path != y.path ? x.path < y.path : x.id < y.id) ? -1 : 1;
    }
    if (a < a_end || b < b_end)
        return a < a_end ? 1 : -1;
    /* Paths don't tell of nulls, empty objects and booleans. */
    if (slice_equal(nested->documents[left], nested->documents[right]))
        return 0;
    return slice_compare(canonical_document(comparison, left, &comparison->canonical[0]),
                         canonical_document(comparison, right, &comparison->canonical[1]));
}

/* Null, then the dictionary's order, then objects and nested arrays by their paths. Druid sorts arrays and objects by a
 * hash instead, and nothing that reads them depends on either order. */
static void break_nested_ties(const struct vector *vector, struct row_order *order)
{
    const struct nested_values *nested = vector->values.nested;
    uint32_t *keys = nested_roots(nested, vector->values.row_count);
    for (size_t row = 0; row < vector->values.row_count; row++)
        if (nested_is_structured(nested, row))
            keys[row] = nested->dictionary.count;
    row_order_refine(order, keys);
    mem_free(keys);
    if (nested->documents == NULL)
        return;
    struct document_comparison comparison = {.nested = nested};
    for (size_t i = 0; i < COUNT_OF(comparison.canonical); i++)
        smile_put_header(&comparison.canonical[i]);
    row_order_refine_by(order, compare_documents, &comparison);
    mem_free(comparison.tree.items);
    for (size_t i = 0; i < COUNT_OF(comparison.canonical); i++)
        buffer_free(&comparison.canonical[i]);
}

/* The hashes of the paths follow those of the values. */
static uint64_t *hash_nested_dictionary(const struct vector *vector, struct hashing hashing)
{
    const struct nested_values *nested = vector->values.nested;
    const struct global_dictionary *dictionary = &nested->dictionary;
    uint64_t *by_id = mem_resize(NULL, (size_t)dictionary->count + nested->paths.count, sizeof *by_id);
    hash_slices(dictionary->strings.values, dictionary->strings.count, hashing.seed, by_id);
    for (uint32_t id = dictionary->strings.count; id < dictionary->first_array; id++) {
        struct scalar value = global_scalar(dictionary, id);
        by_id[id] = hash_of_number(value.type == VALUE_LONG ? COLUMN_LONG : COLUMN_DOUBLE, value.number, hashing.seed);
    }
    for (uint32_t id = dictionary->first_array; id < dictionary->count; id++) {
        struct element_list array = global_elements(dictionary, id);
        uint64_t hash = ~hashing.seed;
        for (size_t e = 0; e < array.count; e++)
            hash = murmur_mix(hash + by_id[array.ids[e]]);
        by_id[id] = hash;
    }
    hash_slices(nested->paths.values, nested->paths.count, hashing.seed, by_id + dictionary->count);
    return by_id;
}

static uint64_t hash_structured(const struct nested_values *nested, size_t row, struct hashing hashing,
                                const uint64_t *by_id, struct smile_tree *tree)
{
    struct slice document = nested->documents[row];
    struct error err;
    uint64_t hash = hashing.ignores_key_order && smile_has_header(document) && smile_parse(document, tree, &err)
                        ? smile_hash(tree->items, hashing.seed)
                        : hash_of_slice(document, hashing.seed);
    const uint64_t *by_path = by_id + nested->dictionary.count;
    for (size_t i = nested->starts[row]; i < nested->starts[row + 1]; i++)
        hash += murmur_mix(by_path[nested->values[i].path] + by_id[nested->values[i].id]);
    return hash;
}

/* A scalar hashes as it does in a plain column, which is what it may be written as. */
static void hash_nested(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                        size_t count, uint64_t *restrict sums)
{
    const struct nested_values *nested = vector->values.nested;
    struct smile_tree tree = {0};
    for (size_t row = first, fetched = nested->starts[first]; row < first + count; row++) {
        for (size_t end = nested->starts[MIN_OF(row + PREFETCH_ROWS, first + count)]; fetched < end; fetched++)
            __builtin_prefetch(&by_id[nested->values[fetched].id]);
        sums[row - first] += nested_is_structured(nested, row) ? hash_structured(nested, row, hashing, by_id, &tree)
                                                               : by_id[nested_root(nested, row)];
    }
    mem_free(tree.items);
}

const struct vector_kind nested_kind = {
    .load = load_nested,
    .gather = gather_nested,
    .reorder = reorder_nested,
    .prune = prune_nested,
    .detach = detach_nested,
    .append = append_nested,
    .unite = unite_nested,
    .break_ties = break_nested_ties,
    .hash_dictionary = hash_nested_dictionary,
    .hash_rows = hash_nested,
    .made_row_bytes = 64,
    .is_costly = true,
};
