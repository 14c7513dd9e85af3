#include "segment/file/encoding/value_index.h"

#include "segment/file/encoding/row_bits.h"

enum {
    SAMPLE_ROWS = 128,
    MAX_COMMON_IDS = 8, /* an id is common if it has such a share of a sample */
    LEAST_ROWS_TO_SAMPLE = 4096,
    PREFETCH_ROWS = 32,
    QUEUED_MARKS = 256,
};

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

/* Takes the number of rows of each id, and leaves each with none. */
static struct postings postings_new(uint32_t *counts, size_t cardinality)
{
    uint32_t total = 0;
    for (size_t id = 0; id < cardinality; id++) {
        total += counts[id];
        counts[id] = total - counts[id];
    }
    return (struct postings){
        .rows = mem_resize(NULL, total, sizeof(uint32_t)),
        .starts = counts,
        .ends = mem_copy(counts, cardinality, sizeof *counts),
    };
}

static struct postings postings_of_lists(const struct column_values *values, size_t cardinality)
{
    uint32_t *counts = mem_alloc(cardinality, sizeof *counts);
    for (size_t i = 0, count = column_values_id_count(values); i < count; i++)
        counts[values->ids[i]]++;
    for (size_t row = 0; row < values->row_count; row++)
        counts[0] += values->offsets[row] == values->offsets[row + 1];
    struct postings postings = postings_new(counts, cardinality);
    place_lists(values, &postings);
    return postings;
}

/* A counting sort of the given rows by id, or with NULL of the first `count`. */
static struct postings postings_of_rows(const uint32_t *ids, const uint32_t *rows, size_t count, size_t cardinality)
{
    uint32_t *counts = mem_alloc(cardinality, sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[ids[rows != NULL ? rows[i] : i]]++;
    struct postings postings = postings_new(counts, cardinality);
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
        if (next_common < common.count && common.ids[next_common] == id)
            bitmap_write_bits(type, common.words[next_common++], row_bits_word_count(values->row_count), out);
        else
            bitmap_write(type, postings.rows + postings.starts[id], postings.ends[id] - postings.starts[id], out);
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

static bool are_postings(const struct postings *postings, const struct row_window *marked, size_t id)
{
    return marked->count == postings->ends[id] - postings->starts[id] &&
           memcmp(marked->rows, postings->rows + postings->starts[id], marked->count * sizeof *marked->rows) == 0;
}

/* `lists` is NULL for single values. They need no sort: if every mark is right and there are as many marks as rows,
 * none is missing. */
static bool check_bitmaps(const struct indexed *bitmaps, enum bitmap_type type, const struct column_values *values,
                          const struct postings *lists, const struct common_ids *common, struct row_window *marked,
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
        if (lists != NULL && !are_postings(lists, marked, id))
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
