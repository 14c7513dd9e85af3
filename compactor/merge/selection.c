#include "compactor/merge/selection.h"

#include "common/pool.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/transform.h"
#include "segment/file/encoding/row_bits.h"

enum {
    PARTS_AT_ONCE = 16 /* gives several threads work, and the parts are still in the cache when they are joined */
};

void selection_add_span(struct selection *selection, const struct input *input, struct row_span span)
{
    if (span.count > 0)
        *LIST_PUSH(selection) = (struct selection_part){input, span, NULL, span.count};
    selection->row_count += span.count;
}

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

struct selection selection_narrow(const struct selection *selection, uint32_t *rows, size_t count)
{
    size_t word_count = row_bits_word_count(selection->row_count);
    uint64_t *chosen = mem_alloc(word_count, sizeof *chosen);
    for (size_t i = 0; i < count; i++)
        chosen[rows[i] / 64] |= UINT64_C(1) << rows[i] % 64;
    row_bits_rank(chosen, word_count, rows, count);
    uint32_t *ascending = row_bits_list(chosen, word_count, &count);
    mem_free(chosen);

    struct selection narrow = {0};
    for (size_t p = 0, first_row = 0, end = 0; p < selection->count; first_row += selection->items[p++].row_count) {
        const struct selection_part *part = &selection->items[p];
        size_t first = end;
        for (; end < count && ascending[end] < first_row + part->row_count; end++)
            ascending[end] = (uint32_t)selection_part_row(part, ascending[end] - first_row);
        selection_add(&narrow, part->input, ascending + first, end - first);
    }
    mem_free(ascending);
    return narrow;
}

void selection_free(struct selection *selection)
{
    for (size_t p = 0; p < selection->count; p++)
        mem_free(selection->items[p].rows);
    mem_free(selection->items);
    *selection = (struct selection){0};
}

static bool is_pruned_later(const struct selection_part *part, const struct vector *vector)
{
    return vector_kind_of(vector->type)->is_pruned_late && part->row_count == part->input->row_count;
}

static bool load_part(const struct output_schema *schema, const struct output_column *column,
                      const struct selection_part *part, struct vector *vector, struct error *err)
{
    if (part->rows != NULL) {
        struct id_list chosen = {part->rows, part->row_count};
        if (!transform_chosen_rows(schema, column, part->input, part->span, chosen, vector, err))
            return false;
    } else if (!transform_all_but_times(schema, column, part->input, part->span, vector, err)) {
        return false;
    } else if (!is_pruned_later(part, vector) && vector_prune(vector) && selection_part_is_copied(part)) {
        vector_detach(vector);
    } else if (vector_may_borrow(vector)) {
        return true;
    }
    transform_release(column, part->input);
    return true;
}

/* Some neighbouring parts of one column. */
struct loading {
    const struct output_schema *schema;
    size_t number;
    struct selected_column *loaded;
    struct row_hashes *hashes;
    size_t first_part;
    size_t first_row;
};

static bool load_and_hash_part(void *context, size_t index, struct error *err)
{
    const struct loading *loading = context;
    const struct selected_column *loaded = loading->loaded;
    const struct selection_part *parts = loaded->selection->items + loading->first_part;
    struct vector *vector = &loaded->parts[loading->first_part + index];
    if (!load_part(loading->schema, loaded->column, &parts[index], vector, err))
        return false;
    const struct input *input = parts[index].input;
    size_t retimed_count = transform_floor_times(loading->schema, loaded->column, input, vector);
    if (loading->hashes != NULL && input->retimed_rows != NULL)
        *input->retimed_rows += (int64_t)retimed_count;
    size_t first_row = loading->first_row;
    for (size_t i = 0; i < index; i++)
        first_row += parts[i].row_count;
    if (loading->hashes != NULL)
        row_hashes_add(loading->hashes, first_row, loading->number, vector);
    return true;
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
    const struct vector_kind *kind = vector_kind_of(column->schema.type);
    struct vector_join join = {.whole = &loaded->vector, .parts = loaded->parts, .part_count = selection->count};
    join.id_ends = mem_alloc(selection->count, sizeof *join.id_ends);
    bool ok = true;
    for (size_t p = 0; ok && p < selection->count; p++) {
        const struct selection_part *part = &selection->items[p];
        if (p % PARTS_AT_ONCE == 0)
            ok = pool_for_each(MIN_OF(selection->count - p, PARTS_AT_ONCE), load_and_hash_part,
                               &(struct loading){schema, number, loaded, hashes, p, join.row_count}, err);
        ok = ok && (kind->append(&join, p, err) || input_blame(part->input, column->schema.name, err));
        join.row_count += part->row_count;
        join.id_ends[p] = join.id_count;
    }
    if (ok && kind->unite != NULL)
        ok = kind->unite(&join, err) || error_wrap(err, "column \"%s\"", column->schema.name);
    mem_free(join.id_ends);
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
        if (vector_may_borrow(&loaded->vector))
            transform_release(loaded->column, loaded->selection->items[p].input);
    }
    vector_free(&loaded->vector);
    mem_free(loaded->parts);
    mem_free(loaded);
}
