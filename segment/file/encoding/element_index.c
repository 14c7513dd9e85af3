#include "segment/file/encoding/element_index.h"

#include "segment/file/limit.h"

enum {
    PREFETCH_VALUES = 16
};

/* The rows of each element, ascending: those of element i are rows[starts[i] .. ends[i]). */
struct element_rows {
    uint32_t *rows;
    size_t *starts;
    size_t *ends;
    bool lacks_element; /* an array holds one that is not in the set, and is left out */
};

/* For a loop over the values, whose arrays lie scattered over the dictionary. */
static inline struct element_list elements_of_value(const struct global_dictionary *dictionary, struct row_ids values,
                                                    size_t i)
{
    if (i + PREFETCH_VALUES < values.count) {
        uint32_t far = MAX_OF(values.ids[i + PREFETCH_VALUES], dictionary->first_array);
        __builtin_prefetch(&dictionary->array_starts[far - dictionary->first_array]);
        __builtin_prefetch(global_elements(dictionary, values.ids[i + PREFETCH_VALUES / 2]).ids);
    }
    return global_elements(dictionary, values.ids[i]);
}

bool element_index_fits(const struct global_dictionary *dictionary, struct row_ids values, size_t max_bytes,
                        struct error *err)
{
    size_t longest = dictionary->longest_array > 0 ? dictionary->longest_array : global_element_count(dictionary);
    if (values.count * longest <= max_bytes / sizeof(uint32_t))
        return true;
    size_t count = 0;
    for (size_t i = 0; i < values.count; i++)
        count += elements_of_value(dictionary, values, i).count;
    return limit_take(&max_bytes, count, sizeof(uint32_t), err);
}

struct id_set element_index_find_elements(const struct global_dictionary *dictionary, struct row_ids values,
                                          struct id_numbering *numbering)
{
    for (size_t i = 0; i < values.count; i++) {
        struct element_list array = elements_of_value(dictionary, values, i);
        for (size_t e = 0; e < array.count; e++)
            id_numbering_mark(numbering, array.ids[e]);
    }
    return id_numbering_take(numbering);
}

/* A counting sort of the rows by element. The place after the set's last takes the elements that it lacks. */
static struct element_rows sort_rows(struct id_set elements, const struct global_dictionary *dictionary,
                                     struct row_ids values, uint32_t *places)
{
    for (uint32_t i = 0; i < elements.count; i++)
        places[elements.ids[i]] = i;
    size_t *starts = mem_alloc((size_t)elements.count + 2, sizeof *starts);
    for (size_t i = 0; i < values.count; i++) {
        struct element_list array = elements_of_value(dictionary, values, i);
        for (size_t e = 0; e < array.count; e++) {
            uint32_t *place = &places[array.ids[e]];
            if (*place >= elements.count || elements.ids[*place] != array.ids[e])
                *place = elements.count;
            starts[*place + 1]++;
        }
    }
    bool lacks_element = starts[elements.count + 1] > 0;
    for (size_t i = 0; i <= elements.count; i++)
        starts[i + 1] += starts[i];

    uint32_t *rows = mem_resize(NULL, starts[elements.count + 1], sizeof *rows);
    size_t *ends = mem_copy(starts, (size_t)elements.count + 1, sizeof *starts);
    for (size_t i = 0; i < values.count; i++) {
        struct element_list array = elements_of_value(dictionary, values, i);
        uint32_t row = values.rows != NULL ? values.rows[i] : (uint32_t)i;
        for (size_t e = 0; e < array.count; e++) {
            uint32_t place = places[array.ids[e]];
            if (ends[place] == starts[place] || rows[ends[place] - 1] != row)
                rows[ends[place]++] = row;
        }
    }
    return (struct element_rows){rows, starts, ends, lacks_element};
}

static void element_rows_free(struct element_rows *sorted)
{
    mem_free(sorted->rows);
    mem_free(sorted->starts);
    mem_free(sorted->ends);
}

void element_index_write(struct id_set elements, const struct global_dictionary *dictionary, struct row_ids values,
                         struct id_numbering *numbering, enum bitmap_type type, struct buffer *out)
{
    struct element_rows sorted = sort_rows(elements, dictionary, values, numbering->places);
    struct indexed_writer list = indexed_begin(out, elements.count, false);
    for (uint32_t i = 0; i < elements.count; i++) {
        indexed_open_item(&list, false);
        bitmap_write(type, sorted.rows + sorted.starts[i], sorted.ends[i] - sorted.starts[i], out);
        indexed_close_item(&list);
    }
    indexed_end(&list);
    element_rows_free(&sorted);
}

static bool check_bitmaps(const struct indexed *bitmaps, enum bitmap_type type, const struct element_rows *sorted,
                          struct row_window *marked, struct error *err)
{
    if (sorted->lacks_element)
        return error_set(err, ERROR_CORRUPT, "an array holds a value that has no bitmap");
    for (size_t i = 0; i < bitmaps->count; i++) {
        struct slice bitmap;
        if (!indexed_get(bitmaps, i, &bitmap, err) || !bitmap_read(type, bitmap, marked, err))
            return error_wrap(err, "bitmap %zu", i);
        if (marked->count != sorted->ends[i] - sorted->starts[i] ||
            memcmp(marked->rows, sorted->rows + sorted->starts[i], marked->count * sizeof *marked->rows) != 0)
            return error_set(err, ERROR_CORRUPT, "bitmap %zu does not mark the rows that hold its element", i);
    }
    return true;
}

bool element_index_check(const struct indexed *bitmaps, enum bitmap_type type, struct id_set elements,
                         const struct global_dictionary *dictionary, struct row_ids values, size_t row_count,
                         struct id_numbering *numbering, struct error *err)
{
    if (bitmaps->count != elements.count)
        return error_set(err, ERROR_CORRUPT, "there are %zu bitmaps for %u elements", bitmaps->count, elements.count);
    struct element_rows sorted = sort_rows(elements, dictionary, values, numbering->places);
    struct row_window marked = {.end = (uint32_t)row_count, .row_count = (uint32_t)row_count};
    marked.rows = mem_resize(NULL, row_count, sizeof *marked.rows);
    bool ok = check_bitmaps(bitmaps, type, &sorted, &marked, err);
    mem_free(marked.rows);
    element_rows_free(&sorted);
    return ok;
}
