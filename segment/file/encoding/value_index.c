#include "segment/file/encoding/value_index.h"

/* The rows of each id, ascending: those of id i are rows[starts[i] .. ends[i]). */
struct postings {
    uint32_t *rows;
    uint32_t *starts;
    uint32_t *ends;
};

static void place_lists(const struct column_values *values, struct postings *postings)
{
    for (uint32_t row = 0; row < values->row_count; row++) {
        if (values->offsets[row] == values->offsets[row + 1])
            postings->rows[postings->ends[0]++] = row;
        for (uint32_t i = values->offsets[row]; i < values->offsets[row + 1]; i++) {
            uint32_t id = values->ids[i];
            bool is_repeat = postings->ends[id] > postings->starts[id] && postings->rows[postings->ends[id] - 1] == row;
            if (!is_repeat)
                postings->rows[postings->ends[id]++] = row;
        }
    }
}

/* A counting sort of the rows by id. */
static struct postings postings_build(const struct column_values *values, size_t cardinality)
{
    uint32_t *counts = mem_alloc(cardinality, sizeof *counts);
    const uint32_t *ids = values->ids;
    for (size_t i = 0, count = column_values_id_count(values); i < count; i++)
        counts[ids[i]]++;
    for (size_t row = 0; values->offsets != NULL && row < values->row_count; row++)
        counts[0] += values->offsets[row] == values->offsets[row + 1];

    uint32_t total = 0;
    for (size_t id = 0; id < cardinality; id++) {
        total += counts[id];
        counts[id] = total - counts[id];
    }
    struct postings postings = {
        .rows = mem_resize(NULL, total, sizeof *postings.rows),
        .starts = counts,
        .ends = mem_copy(counts, cardinality, sizeof *counts),
    };
    if (values->offsets != NULL) {
        place_lists(values, &postings);
        return postings;
    }
    for (uint32_t row = 0, row_count = (uint32_t)values->row_count; row < row_count; row++)
        postings.rows[postings.ends[ids[row]]++] = row;
    return postings;
}

static void postings_free(struct postings *postings)
{
    free(postings->rows);
    free(postings->starts);
    free(postings->ends);
}

void value_index_write(const struct column_values *values, uint32_t cardinality, enum bitmap_type type,
                       struct buffer *out)
{
    struct postings postings = postings_build(values, cardinality);
    struct indexed_writer list = indexed_begin(out, cardinality, false);
    for (uint32_t id = 0; id < cardinality; id++) {
        indexed_open_item(&list, false);
        bitmap_write(type, postings.rows + postings.starts[id], postings.ends[id] - postings.starts[id], out);
        indexed_close_item(&list);
    }
    indexed_end(&list);
    postings_free(&postings);
}

static bool all_hold(const uint32_t *ids, const struct row_window *marked, size_t id)
{
    uint32_t differences = 0;
    for (size_t i = 0; i < marked->count; i++)
        differences |= ids[marked->rows[i]] ^ (uint32_t)id;
    return differences == 0;
}

static bool are_postings(const struct postings *postings, const struct row_window *marked, size_t id)
{
    return marked->count == postings->ends[id] - postings->starts[id] &&
           memcmp(marked->rows, postings->rows + postings->starts[id], marked->count * sizeof *marked->rows) == 0;
}

/* `lists` is NULL for single values. They need no sort: if every mark is right and there are as many marks as rows,
 * none is missing. */
static bool check_bitmaps(const struct indexed *bitmaps, enum bitmap_type type, const struct column_values *values,
                          const struct postings *lists, struct row_window *marked, struct error *err)
{
    size_t total = 0;
    for (size_t id = 0; id < bitmaps->count; id++) {
        struct slice bitmap;
        if (!indexed_get(bitmaps, id, &bitmap, err) || !bitmap_read(type, bitmap, marked, err))
            return error_wrap(err, "bitmap %zu", id);
        if (lists == NULL ? !all_hold(values->ids, marked, id) : !are_postings(lists, marked, id))
            return error_set(err, ERROR_CORRUPT, "bitmap %zu does not mark the rows that hold its value", id);
        total += marked->count;
    }
    if (lists == NULL && total != values->row_count)
        return error_set(err, ERROR_CORRUPT, "the bitmaps mark only %zu of %zu rows", total, values->row_count);
    return true;
}

bool value_index_check(const struct indexed *bitmaps, enum bitmap_type type, const struct column_values *values,
                       struct error *err)
{
    uint32_t row_count = (uint32_t)values->row_count;
    struct row_window marked = {.end = row_count, .row_count = row_count};
    marked.rows = mem_resize(NULL, row_count, sizeof *marked.rows);
    struct postings lists = {0};
    if (values->offsets != NULL)
        lists = postings_build(values, bitmaps->count);
    bool ok = check_bitmaps(bitmaps, type, values, values->offsets == NULL ? NULL : &lists, &marked, err);
    postings_free(&lists);
    free(marked.rows);
    return ok;
}
