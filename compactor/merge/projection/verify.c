/* Holds each written projection against its base table. Writing grouped the rows by sorting ids; this finds each row's
 * group by a hash of its values, among the rows that were read back, so that a fault in either shows as a difference.
 */
#include "common/text.h"
#include "compactor/merge/checksum.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/projection/definition.h"

#define NO_ROW UINT32_MAX

struct projection_check {
    const struct projection *projection;
    const struct input *base;
    struct input written;
    struct row_hashes *base_keys, *written_keys;
    uint32_t *slots; /* a hash table of the written rows */
    size_t slot_mask;
    uint32_t *rows, *starts; /* of the base table, by the written row that stands for them */
};

static bool read_written(const struct projection_check *check, const char *name, struct vector *vector,
                         struct error *err)
{
    const struct column_info *column = segment_reader_find(check->written.reader, name);
    *vector = (struct vector){0};
    if (column == NULL)
        return error_set(err, ERROR_FAILED, "column \"%s\" is missing", name);
    return vector_read(check->written.reader, column, 0, check->written.row_count, vector, err) &&
           segment_check_index(check->written.reader, column, &vector->values, err);
}

/* Sorting the written rows must neither move one nor leave two tied. */
static bool hash_written_keys(const struct projection_check *check, struct error *err)
{
    struct row_order order = row_order_new(check->written.row_count);
    for (uint32_t row = 0; row < order.count; row++)
        order.rows[row] = row;
    bool ok = true;
    for (size_t i = 0; ok && i < check->projection->key_count; i++) {
        struct vector vector;
        ok = read_written(check, check->projection->keys[i].name, &vector, err);
        if (ok) {
            row_hashes_add(check->written_keys, 0, i, &vector);
            vector_kind_of(vector.type)->break_ties(&vector, &order);
        }
        vector_free(&vector);
    }
    for (size_t at = 0; ok && at < order.count; at++)
        if (order.rows[at] != at || order.starts[at] == 0)
            ok = error_set(err, ERROR_FAILED, "its row %zu is out of order, or has the keys of another", at);
    row_order_free(&order);
    return ok;
}

static bool hash_base_keys(const struct projection_check *check, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < check->projection->key_count; i++) {
        struct vector vector;
        ok = projection_read_key(check->projection, &check->projection->keys[i], check->base, &vector, err);
        if (ok)
            row_hashes_add(check->base_keys, 0, i, &vector);
        projection_key_done(&check->projection->keys[i], check->base, &vector);
    }
    return ok;
}

/* The slot of the written row with this hash, or else an empty one. */
static uint32_t *find_slot(const struct projection_check *check, uint64_t hash)
{
    size_t at = hash & check->slot_mask;
    while (check->slots[at] != NO_ROW && row_hashes_get(check->written_keys, check->slots[at]) != hash)
        at = (at + 1) & check->slot_mask;
    return &check->slots[at];
}

static void index_written_rows(struct projection_check *check)
{
    size_t slot_count = 2;
    while (slot_count < 2 * check->written.row_count)
        slot_count *= 2;
    check->slots = memset(mem_resize(NULL, slot_count, sizeof *check->slots), 0xFF, slot_count * sizeof *check->slots);
    check->slot_mask = slot_count - 1;
    for (uint32_t row = 0; row < check->written.row_count; row++)
        *find_slot(check, row_hashes_get(check->written_keys, row)) = row;
}

/* A counting sort of the `selected` rows of the base table, which keeps their order within each group. */
static bool group_base_rows(struct projection_check *check, const struct row_order *selected, struct error *err)
{
    size_t group_count = check->written.row_count;
    uint32_t *starts = check->starts = mem_alloc(group_count + 2, sizeof *starts);
    for (size_t i = 0; i < selected->count; i++) {
        uint32_t group = *find_slot(check, row_hashes_get(check->base_keys, selected->rows[i]));
        if (group == NO_ROW)
            return error_set(err, ERROR_FAILED, "it has no row for row %u of the base table", selected->rows[i]);
        starts[group + 2]++;
    }
    for (size_t group = 0; group < group_count; group++) {
        if (starts[group + 2] == 0)
            return error_set(err, ERROR_FAILED, "its row %zu stands for no row of the base table", group);
        starts[group + 2] += starts[group + 1];
    }
    check->rows = mem_resize(NULL, selected->count, sizeof *check->rows);
    for (size_t i = 0; i < selected->count; i++) {
        uint32_t group = *find_slot(check, row_hashes_get(check->base_keys, selected->rows[i]));
        check->rows[starts[group + 1]++] = selected->rows[i];
    }
    return true;
}

static bool compare_vectors(const struct vector *expected, const struct vector *found, const char *name,
                            struct error *err)
{
    size_t count = expected->values.row_count, row = 0;
    struct row_hashes *a = row_hashes_new(count), *b = row_hashes_new(count);
    row_hashes_add(a, 0, 0, expected);
    row_hashes_add(b, 0, 0, found);
    while (row < count && row_hashes_get(a, row) == row_hashes_get(b, row))
        row++;
    row_hashes_free(a);
    row_hashes_free(b);
    return row == count ||
           error_set(err, ERROR_FAILED, "column \"%s\": row %zu differs from what the base table gives", name, row);
}

static bool check_metrics(const struct projection_check *check, struct error *err)
{
    struct row_groups groups = {check->rows, check->starts, check->written.row_count};
    bool ok = true;
    for (size_t i = 0; ok && i < check->projection->metric_count; i++) {
        const struct projected_metric *metric = &check->projection->metrics[i];
        struct vector expected, found = {0};
        ok = projection_aggregate(metric, check->base, groups, &expected, err) &&
             read_written(check, metric->aggregator.name, &found, err) &&
             compare_vectors(&expected, &found, metric->aggregator.name, err);
        vector_free(&expected);
        vector_free(&found);
    }
    return ok;
}

static bool check_rows(struct projection_check *check, struct error *err)
{
    if (!hash_written_keys(check, err) || !hash_base_keys(check, err))
        return false;
    index_written_rows(check);
    struct row_order selected;
    bool ok =
        projection_select(check->projection, check->base, &selected, err) && group_base_rows(check, &selected, err);
    row_order_free(&selected);
    return ok && check_metrics(check, err);
}

static bool verify_projection(const struct projection *projection, const struct listed_projection *listed,
                              const struct input *base, struct error *err)
{
    struct projection_check check = {projection, base, .written.row_count = listed->row_count};
    check.written.reader = segment_reader_open_projection(base->reader, listed, err);
    if (check.written.reader == NULL)
        return false;
    check.base_keys = row_hashes_new(base->row_count);
    check.written_keys = row_hashes_new(listed->row_count);
    row_hashes_ignore_key_order(check.base_keys, true);
    row_hashes_ignore_key_order(check.written_keys, true);
    bool ok = check_rows(&check, err);
    const struct segment_info *info = segment_reader_info(check.written.reader);
    for (size_t i = 0; i < info->column_count; i++)
        segment_release_pages(check.written.reader, &info->columns[i]);
    row_hashes_free(check.base_keys);
    row_hashes_free(check.written_keys);
    mem_free(check.slots);
    mem_free(check.rows);
    mem_free(check.starts);
    segment_reader_close(check.written.reader);
    return ok;
}

bool projections_verify(const struct projection_list *list, const struct input *segment, struct error *err)
{
    const struct segment_info *info = segment_reader_info(segment->reader);
    if (info->projection_count != list->count)
        return error_set(err, ERROR_FAILED, "segment %s has %zu projections, but should have %zu", segment->id,
                         info->projection_count, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct projection *projection = &list->items[i];
        if (!text_equal(info->projections[i].name, projection->name))
            return error_set(err, ERROR_FAILED, "segment %s lacks projection \"%s\"", segment->id, projection->name);
        if (!verify_projection(projection, &info->projections[i], segment, err))
            return error_wrap(err, "segment %s: projection \"%s\"", segment->id, projection->name);
    }
    return true;
}
