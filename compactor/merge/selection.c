#include "compactor/merge/selection.h"

#include "compactor/merge/column/dictionary_merge.h"
#include "compactor/merge/transform.h"

void selection_add(struct selection *selection, const struct input *input, const uint32_t *rows, size_t count)
{
    if (count == 0)
        return;
    struct selection_part *part = LIST_PUSH(selection);
    *part = (struct selection_part){input, {rows[0], (size_t)rows[count - 1] - rows[0] + 1}, NULL, count};
    selection->row_count += count;
    if (part->span.count == count)
        return;
    part->rows = mem_resize(NULL, count, sizeof *part->rows);
    for (size_t i = 0; i < count; i++)
        part->rows[i] = rows[i] - rows[0];
}

struct selection selection_narrow(const struct selection *selection, const uint8_t *chosen)
{
    struct selection narrow = {0};
    for (size_t p = 0; p < selection->count; p++) {
        const struct selection_part *part = &selection->items[p];
        uint32_t *rows = mem_resize(NULL, part->row_count, sizeof *rows);
        size_t count = 0;
        for (size_t i = 0; i < part->row_count; i++)
            if (*chosen++ != 0)
                rows[count++] = (uint32_t)selection_part_row(part, i);
        selection_add(&narrow, part->input, rows, count);
        free(rows);
    }
    return narrow;
}

void selection_free(struct selection *selection)
{
    for (size_t p = 0; p < selection->count; p++)
        free(selection->items[p].rows);
    free(selection->items);
    *selection = (struct selection){0};
}

/* Values stay in the mapped file while all of them are used. Otherwise a copy of the used ones takes less memory. */
static bool load_part(const struct output_schema *schema, const struct output_column *column,
                      const struct selection_part *part, struct vector *vector, struct error *err)
{
    if (!transform_column(schema, column, part->input, part->span, vector, err))
        return false;
    if (part->rows != NULL) {
        struct vector chosen = vector_gather(vector, part->rows, part->row_count);
        vector_detach(&chosen);
        vector_free(vector);
        *vector = chosen;
    } else if (vector_prune(vector)) {
        vector_detach(vector);
    } else if (!vector_is_numeric(vector)) {
        return true;
    }
    transform_release(column, part->input);
    return true;
}

/* The joined rows so far, and for strings where each part's ids end among them. */
struct joining {
    struct column_values *values;
    size_t row_count;
    size_t id_count;
    size_t id_capacity;
    size_t *id_ends;
};

static void start_offsets(struct joining *joining)
{
    uint32_t *offsets = joining->values->offsets = mem_resize(NULL, joining->values->row_count + 1, sizeof *offsets);
    for (uint32_t row = 0; row <= joining->row_count; row++)
        offsets[row] = row;
}

static bool append_ids(struct joining *joining, const struct column_values *part, struct error *err)
{
    struct column_values *values = joining->values;
    size_t count = column_values_id_count(part);
    if (count > INT32_MAX - joining->id_count)
        return error_set(err, ERROR_LIMIT, "its lists hold more values than one segment can");
    if (values->ids == NULL || joining->id_count + count > joining->id_capacity) {
        joining->id_capacity = MAX_OF(MAX_OF(2 * joining->id_capacity, joining->id_count + count), values->row_count);
        values->ids = mem_resize(values->ids, joining->id_capacity, sizeof *values->ids);
    }
    memcpy(values->ids + joining->id_count, part->ids, count * sizeof *part->ids);
    if (part->offsets != NULL && values->offsets == NULL)
        start_offsets(joining);
    for (size_t row = 1; values->offsets != NULL && row <= part->row_count; row++)
        values->offsets[joining->row_count + row] =
            (uint32_t)(joining->id_count + (part->offsets != NULL ? part->offsets[row] : row));
    joining->id_count += count;
    return true;
}

/* Copies a part's array, if it has one, into its place in the whole. The first to come makes the whole, zeroed. */
static void *append_items(const struct joining *joining, void *whole, const void *part, size_t count, size_t size)
{
    if (part == NULL)
        return whole;
    if (whole == NULL)
        whole = mem_alloc(joining->values->row_count, size);
    memcpy((char *)whole + joining->row_count * size, part, count * size);
    return whole;
}

/* Moves the part's rows into the whole, and leaves it its dictionary and the bytes of its cells. */
static bool append_part(struct joining *joining, struct vector *vector, struct error *err)
{
    struct column_values *whole = joining->values, *part = &vector->values;
    if (vector->type == COLUMN_STRING && !append_ids(joining, part, err))
        return false;
    whole->numbers = append_items(joining, whole->numbers, part->numbers, part->row_count, sizeof *part->numbers);
    whole->nulls = append_items(joining, whole->nulls, part->nulls, part->row_count, sizeof *part->nulls);
    whole->cells = append_items(joining, whole->cells, part->cells, part->row_count, sizeof *part->cells);
    joining->row_count += part->row_count;

    void *storage = part->storage;
    part->storage = NULL;
    column_values_free(part);
    part->storage = storage;
    return true;
}

static void join_dictionaries(struct selected_column *loaded, const size_t *id_ends)
{
    size_t count = loaded->selection->count;
    struct dictionary *dictionaries = mem_alloc(count, sizeof *dictionaries);
    uint32_t **new_ids = mem_alloc(count, sizeof *new_ids);
    for (size_t p = 0; p < count; p++) {
        dictionaries[p] = loaded->parts[p].dictionary;
        new_ids[p] = mem_resize(NULL, dictionaries[p].count, sizeof **new_ids);
    }
    loaded->vector.dictionary = dictionary_merge(dictionaries, count, new_ids);

    uint32_t *ids = loaded->vector.values.ids;
    for (size_t p = 0, at = 0; p < count; p++) {
        for (; at < id_ends[p]; at++)
            ids[at] = new_ids[p][ids[at]];
        free(new_ids[p]);
        free(loaded->parts[p].dictionary.values);
        loaded->parts[p].dictionary.values = NULL;
    }
    free(new_ids);
    free(dictionaries);
}

struct selected_column *selection_load(const struct selection *selection, const struct output_schema *schema,
                                       size_t number, struct row_hashes *hashes, struct error *err)
{
    const struct output_column *column = output_schema_column(schema, number);
    struct selected_column *loaded = mem_alloc(1, sizeof *loaded);
    *loaded = (struct selected_column){
        .vector = {column->schema.type, column->schema.complex_type, .values.row_count = selection->row_count},
        .selection = selection,
        .column = column,
        .parts = mem_alloc(selection->count, sizeof *loaded->parts),
    };
    struct joining joining = {.values = &loaded->vector.values, .id_ends = mem_alloc(selection->count, sizeof(size_t))};
    bool ok = true;
    for (size_t p = 0; ok && p < selection->count; p++) {
        const struct selection_part *part = &selection->items[p];
        struct vector *vector = &loaded->parts[p];
        ok = load_part(schema, column, part, vector, err);
        if (ok && hashes != NULL)
            row_hashes_add(hashes, joining.row_count, number, vector);
        ok = ok && (append_part(&joining, vector, err) || input_blame(part->input, column->schema.name, err));
        joining.id_ends[p] = joining.id_count;
    }
    if (ok && column->schema.type == COLUMN_STRING)
        join_dictionaries(loaded, joining.id_ends);
    free(joining.id_ends);
    if (ok)
        return loaded;
    selected_column_free(loaded);
    return NULL;
}

void selected_column_free(struct selected_column *loaded)
{
    if (loaded == NULL)
        return;
    for (size_t p = 0; p < loaded->selection->count; p++) {
        vector_free(&loaded->parts[p]);
        if (!vector_is_numeric(&loaded->vector))
            transform_release(loaded->column, loaded->selection->items[p].input);
    }
    vector_free(&loaded->vector);
    free(loaded->parts);
    free(loaded);
}
