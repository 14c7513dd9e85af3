#include "segment/file/encoding/value_index.h"

#include "segment/file/encoding/row_bits.h"

enum {
    SAMPLE_ROWS = 128,
    MAX_COMMON_IDS = 8, /* an id is common if it has such a share of a sample */
    LEAST_ROWS_TO_SAMPLE = 4096,
    PREFETCH_ROWS = 32,
    QUEUED_MARKS = 256,
};

/* The rows of each id, ascending: those of id i have the places [starts[i], ends[i]). */
struct postings {
    uint32_t *rows; /* from `first_place` on */
    uint32_t *starts;
    uint32_t *ends;
    uint32_t first_place;
    uint32_t place_count;
    uint32_t placed_end; /* of the ids so far, if the rows are lists; see place_lists() */
    uint32_t cardinality;
};

static uint32_t start_of(const struct postings *postings, uint32_t id)
{
    return id < postings->cardinality ? postings->starts[id] : postings->place_count;
}

static void place_row(struct postings *postings, uint32_t id, uint32_t row)
{
    uint32_t *next = postings->rows + (postings->ends[id] - postings->first_place);
    if (postings->ends[id] == postings->starts[id] || next[-1] != row) {
        *next = row;
        postings->ends[id]++;
    }
}

/* Sorts the rows of the next ids. Those are all, unless the lists are too large for the heap: scattering their rows
 * over a file would take a page fault for each. */
static void place_lists(const struct column_values *values, struct postings *postings)
{
    uint32_t first = postings->placed_end, end = first + 1;
    uint32_t most_places = postings->place_count / (file_block_size(values->ids) > 0 ? VALUE_INDEX_PAGED_PASSES : 1);
    postings->first_place = postings->starts[first];
    while (end < postings->cardinality && start_of(postings, end + 1) - postings->first_place <= most_places)
        end++;
    postings->placed_end = end;
    mem_free(postings->rows);
    postings->rows = mem_resize(NULL, start_of(postings, end) - postings->first_place, sizeof *postings->rows);
    for (uint32_t row = 0; row < values->row_count; row++) {
        if (first == 0 && values->offsets[row] == values->offsets[row + 1])
            place_row(postings, 0, row);
        for (uint32_t i = values->offsets[row]; i < values->offsets[row + 1]; i++)
            if (values->ids[i] - first < end - first)
                place_row(postings, values->ids[i], row);
    }
}

/* Ids are asked for in their order. */
static inline const uint32_t *rows_of(struct postings *postings, const struct column_values *values, uint32_t id,
                                      size_t *count)
{
    if (values->offsets != NULL && id == postings->placed_end)
        place_lists(values, postings);
    *count = postings->ends[id] - postings->starts[id];
    return postings->rows + (postings->starts[id] - postings->first_place);
}

/* Takes the number of rows of each id, and leaves each with none. */
static struct postings postings_new(uint32_t *counts, size_t cardinality)
{
    uint32_t total = 0;
    for (size_t id = 0; id < cardinality; id++) {
        total += counts[id];
        counts[id] = total - counts[id];
    }
    return (struct postings){
        .starts = counts,
        .ends = mem_copy(counts, cardinality, sizeof *counts),
        .place_count = total,
        .cardinality = (uint32_t)cardinality,
    };
}

static struct postings postings_of_lists(const struct column_values *values, size_t cardinality)
{
    uint32_t *counts = mem_alloc(cardinality, sizeof *counts);
    for (size_t i = 0, count = column_values_id_count(values); i < count; i++)
        counts[values->ids[i]]++;
    for (size_t row = 0; row < values->row_count; row++)
        counts[0] += values->offsets[row] == values->offsets[row + 1];
    return postings_new(counts, cardinality);
}

/* A counting sort of the given rows by id, or with NULL of the first `count`. Inlined once for each. */
static inline __attribute__((always_inline)) struct postings postings_of_rows(const uint32_t *ids, const uint32_t *rows,
                                                                              size_t count, size_t cardinality)
{
    uint32_t *counts = mem_alloc(cardinality, sizeof *counts);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        counts[ids[rows != NULL ? rows[i] : i]]++;
    struct postings postings = postings_new(counts, cardinality);
    postings.rows = mem_resize(NULL, count, sizeof *postings.rows);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        if (rows == NULL && i + PREFETCH_ROWS < count) {
            __builtin_prefetch(&postings.ends[ids[i + PREFETCH_ROWS]]);
            __builtin_prefetch(&postings.rows[postings.ends[ids[i + PREFETCH_ROWS / 2]]], 1);
        }
        uint32_t row = rows != NULL ? rows[i] : (uint32_t)i;
        postings.rows[postings.ends[ids[row]]++] = row;
    }
    return postings;
}

static void postings_free(struct postings *postings)
{
    mem_free(postings->rows);
    mem_free(postings->starts);
    mem_free(postings->ends);
}

/* Most columns have a few values, such as null, that most rows hold. Comparing every row with each of those is several
 * times quicker than sorting their rows. Which ids are taken for common changes no byte. */
struct common_ids {
    uint32_t ids[MAX_COMMON_IDS]; /* ascending */
    uint64_t *words[MAX_COMMON_IDS];
    size_t count;
};

static struct common_ids find_common_ids(const struct column_values *values)
{
    struct common_ids common = {0};
    if (values->offsets != NULL || values->row_count < LEAST_ROWS_TO_SAMPLE)
        return common;
    uint32_t sample[SAMPLE_ROWS];
    for (size_t i = 0; i < SAMPLE_ROWS; i++)
        sample[i] = values->ids[i * values->row_count / SAMPLE_ROWS];
    mem_sort(sample, SAMPLE_ROWS, sizeof *sample, id_compare);
    for (size_t first = 0, end = 0; first < SAMPLE_ROWS; first = end) {
        while (end < SAMPLE_ROWS && sample[end] == sample[first])
            end++;
        if (end - first < SAMPLE_ROWS / MAX_COMMON_IDS)
            continue;
        uint64_t *words = mem_resize(NULL, row_bits_word_count(values->row_count), sizeof *words);
        row_bits_find(values->ids, values->row_count, sample[first], words);
        common.ids[common.count] = sample[first];
        common.words[common.count++] = words;
    }
    return common;
}

static void common_ids_free(struct common_ids *common)
{
    for (size_t i = 0; i < common->count; i++)
        mem_free(common->words[i]);
}

static struct postings postings_of_others(const struct column_values *values, size_t cardinality,
                                          const struct common_ids *common)
{
    if (values->offsets != NULL)
        return postings_of_lists(values, cardinality);
    if (common->count == 0)
        return postings_of_rows(values->ids, NULL, values->row_count, cardinality);
    size_t word_count = row_bits_word_count(values->row_count), count;
    uint64_t *others = mem_resize(NULL, word_count, sizeof *others);
    for (size_t w = 0; w < word_count; w++) {
        others[w] = UINT64_MAX >> (64 - MIN_OF(values->row_count - 64 * w, 64));
        for (size_t i = 0; i < common->count; i++)
            others[w] &= ~common->words[i][w];
    }
    uint32_t *rows = row_bits_list(others, word_count, &count);
    struct postings postings = postings_of_rows(values->ids, rows, count, cardinality);
    mem_free(rows);
    mem_free(others);
    return postings;
}

void value_index_write(const struct column_values *values, uint32_t cardinality, enum bitmap_type type,
                       struct buffer *out)
{
    struct common_ids common = find_common_ids(values);
    struct postings postings = postings_of_others(values, cardinality, &common);
    struct indexed_writer list = indexed_begin(out, cardinality, false);
    for (uint32_t id = 0, next_common = 0; id < cardinality; id++) {
        indexed_open_item(&list, false);
        size_t count;
        const uint32_t *rows = rows_of(&postings, values, id, &count);
        if (next_common < common.count && common.ids[next_common] == id)
            bitmap_write_bits(type, common.words[next_common++], row_bits_word_count(values->row_count), out);
        else
            bitmap_write(type, rows, count, out);
        indexed_close_item(&list);
    }
    indexed_end(&list);
    postings_free(&postings);
    common_ids_free(&common);
}

/* Rows that bitmaps mark, whose ids are on their way into the cache. Most bitmaps mark too few to hide that wait. */
struct mark_queue {
    uint32_t rows[QUEUED_MARKS];
    uint32_t ids[QUEUED_MARKS];
    size_t count;
};

static bool fail_bitmap(size_t id, struct error *err)
{
    return error_set(err, ERROR_CORRUPT, "bitmap %zu does not mark the rows that hold its value", id);
}

static bool check_queued(struct mark_queue *queue, const uint32_t *ids, struct error *err)
{
    for (size_t i = 0; i < queue->count; i++)
        if (ids[queue->rows[i]] != queue->ids[i])
            return fail_bitmap(queue->ids[i], err);
    queue->count = 0;
    return true;
}

static bool check_marks(struct mark_queue *queue, const uint32_t *ids, const struct row_window *marked, uint32_t id,
                        struct error *err)
{
    if (queue->count + marked->count > QUEUED_MARKS && !check_queued(queue, ids, err))
        return false;
    const uint32_t *rows = marked->rows;
    size_t count = marked->count;
    if (count <= QUEUED_MARKS) {
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&ids[rows[i]]);
            queue->rows[queue->count] = rows[i];
            queue->ids[queue->count++] = id;
        }
        return true;
    }
    uint32_t differences = 0;
    for (size_t i = 0; i < count; i++)
        differences |= ids[rows[i]] ^ id;
    return differences == 0 || fail_bitmap(id, err);
}

static bool are_postings(struct postings *postings, const struct column_values *values, const struct row_window *marked,
                         size_t id)
{
    size_t count;
    const uint32_t *rows = rows_of(postings, values, (uint32_t)id, &count);
    return marked->count == count && memcmp(marked->rows, rows, count * sizeof *rows) == 0;
}

/* `lists` is NULL for single values. They need no sort: if every mark is right and there are as many marks as rows,
 * none is missing. */
static bool check_bitmaps(const struct indexed *bitmaps, enum bitmap_type type, const struct column_values *values,
                          struct postings *lists, const struct common_ids *common, struct row_window *marked,
                          struct error *err)
{
    struct mark_queue queue = {0};
    size_t total = 0, word_count = row_bits_word_count(values->row_count);
    for (size_t id = 0, next_common = 0; id < bitmaps->count; id++) {
        struct slice bitmap;
        if (!indexed_get(bitmaps, id, &bitmap, err))
            return error_wrap(err, "bitmap %zu", id);
        /* One that fails this quick check is read row by row, which tells what is wrong with it. */
        const uint64_t *words =
            next_common < common->count && common->ids[next_common] == id ? common->words[next_common++] : NULL;
        size_t count = words != NULL ? bitmap_count_roaring_within(bitmap, words, word_count) : 0;
        total += count;
        if (count > 0)
            continue;
        if (!bitmap_read(type, bitmap, marked, err))
            return error_wrap(err, "bitmap %zu", id);
        if (lists != NULL && !are_postings(lists, values, marked, id))
            return fail_bitmap(id, err);
        if (lists == NULL && !check_marks(&queue, values->ids, marked, (uint32_t)id, err))
            return false;
        total += marked->count;
    }
    if (!check_queued(&queue, values->ids, err))
        return false;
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
        lists = postings_of_lists(values, bitmaps->count);
    struct common_ids common = type == BITMAP_ROARING ? find_common_ids(values) : (struct common_ids){0};
    bool ok = check_bitmaps(bitmaps, type, values, values->offsets == NULL ? NULL : &lists, &common, &marked, err);
    common_ids_free(&common);
    postings_free(&lists);
    mem_free(marked.rows);
    return ok;
}
