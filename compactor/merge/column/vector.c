#include "compactor/merge/column/vector.h"

#include "common/pager.h"
#include "compactor/merge/column/kind.h"
#include "segment/file/slice_sweep.h"

#define GUESS_MARGIN 1.125
#define GUESS_LEAST_SHARE 0.0625 /* of the rows; fewer may be unlike the others */

static const struct vector_kind *const vector_kinds[] = {
    [COLUMN_STRING] = &string_kind, [COLUMN_LONG] = &number_kind,     [COLUMN_FLOAT] = &number_kind,
    [COLUMN_DOUBLE] = &number_kind, [COLUMN_COMPLEX] = &complex_kind, [COLUMN_NESTED] = &nested_kind,
};

const struct vector_kind *vector_kind_of(enum column_type type)
{
    return vector_kinds[type];
}

bool vector_read(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                 size_t row_count, struct vector *vector, struct error *err)
{
    const struct vector_kind *kind = vector_kind_of(column->schema.type);
    *vector = (struct vector){.type = column->schema.type, .complex_type = column->schema.complex_type};
    return segment_read_rows(reader, column, first_row, row_count, &vector->values, err) &&
           (kind->load == NULL || kind->load(reader, column, vector, err));
}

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
    if (vector_is_numeric(vector) && vector->values.nulls == NULL)
        return 0;
    if (vector_is_all_null(vector))
        return vector->values.row_count;
    if (vector->type == COLUMN_COMPLEX) {
        for (size_t row = 0; row < vector->values.row_count; row++)
            count += vector->values.cells[row].data == NULL;
        return count;
    }
    for (size_t row = 0; row < vector->values.row_count; row++)
        count += vector_is_null(vector, row);
    return count;
}

struct vector vector_gather(const struct vector *vector, const uint32_t *rows, size_t count)
{
    struct vector out = {.type = vector->type, .complex_type = vector->complex_type, .values.row_count = count};
    vector_kind_of(vector->type)->gather(vector, rows, &out);
    return out;
}

struct vector vector_reorder(struct vector *vector, const uint32_t *rows, size_t count)
{
    const struct vector_kind *kind = vector_kind_of(vector->type);
    if (kind->is_pruned_late)
        vector_prune(vector);
    if (rows == NULL) {
        struct vector moved = *vector;
        *vector = (struct vector){.type = moved.type};
        return moved;
    }
    struct vector out = {.type = vector->type, .complex_type = vector->complex_type, .values.row_count = count};
    if (kind->reorder != NULL)
        kind->reorder(vector, rows, &out);
    else
        kind->gather(vector, rows, &out);
    vector_free(vector);
    return out;
}

bool vector_prune(struct vector *vector)
{
    const struct vector_kind *kind = vector_kind_of(vector->type);
    return kind->prune != NULL && kind->prune(vector);
}

void detach_slices(struct slice *slices, size_t count, void **storage)
{
    size_t size = 1; /* an empty value needs an address too */
    for (size_t i = 0; i < count; i++)
        size += slices[i].size;
    uint8_t *bytes = mem_resize(NULL, size, 1), *at = bytes;
    for (size_t i = 0, step_end = 0; i < count; i++) {
        if (i == step_end)
            step_end += slice_sweep_step(slices + i, count - i);
        if (slices[i].data != NULL) {
            slices[i].data = memcpy(at, slices[i].data, slices[i].size);
            at += slices[i].size;
        }
    }
    mem_free(*storage);
    *storage = bytes;
}

void vector_detach(struct vector *vector)
{
    if (vector_may_borrow(vector))
        vector_kind_of(vector->type)->detach(vector);
}

bool vector_may_borrow(const struct vector *vector)
{
    return vector_kind_of(vector->type)->detach != NULL;
}

void *join_items(const struct vector_join *join, void *whole, const void *part, size_t count, size_t size)
{
    if (whole == NULL && part == NULL)
        return NULL;
    if (whole == NULL)
        whole = memset(mem_resize(NULL, join->whole->values.row_count, size), 0, join->row_count * size);
    char *place = (char *)whole + join->row_count * size;
    if (part != NULL)
        memcpy(place, part, count * size);
    else
        memset(place, 0, count * size);
    return whole;
}

/* From the `count` that the parts up to this one have. An array that grows is in memory twice for a while, so it had
 * better do that early. */
static size_t guess_id_count(const struct vector_join *join, size_t number, size_t count)
{
    size_t seen_rows = join->row_count + join->parts[number].values.row_count, all_rows = join->whole->values.row_count;
    double share = (double)seen_rows / (double)all_rows;
    if (count <= seen_rows)
        return all_rows;
    return MAX_OF(share < GUESS_LEAST_SHARE ? count : (size_t)((double)count * GUESS_MARGIN / share), all_rows);
}

bool join_reserve_ids(struct vector_join *join, size_t number, void **ids, size_t count, size_t size, struct error *err)
{
    if (count > INT32_MAX - join->id_count)
        return error_set(err, ERROR_LIMIT, "its rows hold more values than one segment can");
    if (*ids == NULL || join->id_count + count > join->id_capacity) {
        join->id_capacity = MAX_OF(guess_id_count(join, number, join->id_count + count), 2 * join->id_capacity);
        *ids = paged_resize(*ids, join->id_capacity, size);
    }
    return true;
}
