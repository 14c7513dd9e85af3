#include "compactor/merge/subtotal.h"

#include "common/search.h"
#include "compactor/merge/weight.h"

/* What a subtotal's rows may weigh. A change would change the last bits of large sums. */
#define SUBTOTAL_BYTES 500e6

void subtotals_number(struct merger *merger, const struct routing *routing)
{
    size_t most_rows = merger->request->subtotal_rows > 0 ? (size_t)merger->request->subtotal_rows : SIZE_MAX;
    size_t row_count = 0;
    double bytes = 0;
    uint32_t subtotal = 0;
    for (size_t i = 0; merger->schema.rollup && i < merger->fetched_count; i++) {
        struct input *input = &merger->inputs[i];
        size_t own_rows = routing->routes[i].row_count;
        double own_bytes = weight_of_rows(input, own_rows).easy_bytes * (double)own_rows;
        if (row_count > 0 && own_rows > 0 && (bytes + own_bytes > SUBTOTAL_BYTES || row_count + own_rows > most_rows)) {
            subtotal++;
            bytes = 0;
            row_count = 0;
        }
        input->subtotal = subtotal;
        bytes += own_bytes;
        row_count += own_rows;
    }
}

/* The rows of a selection that are from one subtotal. */
struct subtotal_rows {
    int64_t end;
    const struct input *first_input;
};

/* A group of more rows than a part would cover a whole step. */
static bool may_have_long_group(const struct row_order *order)
{
    const size_t step = SUBTOTAL_PART_ROWS / 2;
    for (size_t at = 0; at + step <= order->count; at += step)
        if (memchr(order->starts + at, 1, step) == NULL)
            return true;
    return false;
}

struct row_order subtotal_cut_groups(const struct row_order *order, const struct selection *selection)
{
    struct subtotal_rows *subtotals = mem_alloc(selection->count, sizeof *subtotals);
    size_t count = 0, row_count = 0;
    for (const struct selection_part *part = selection->items; part < selection->items + selection->count; part++) {
        if (count == 0 || subtotals[count - 1].first_input->subtotal != part->input->subtotal)
            subtotals[count++].first_input = part->input;
        row_count += part->row_count;
        subtotals[count - 1].end = (int64_t)row_count;
    }
    struct row_order parts = {order->rows, mem_copy(order->starts, order->count + 1, 1), order->count};
    bool has_cuts = count != 1 || subtotals->first_input->is_combined || may_have_long_group(order);
    for (size_t at = 0, group_end; has_cuts && (group_end = row_order_next_ties(order, &at)) != 0;) {
        while (at < group_end) {
            const struct subtotal_rows *own = &subtotals[SEARCH_FIRST_ABOVE(subtotals, count, end, order->rows[at])];
            size_t end = MIN_OF(at + (own->first_input->is_combined ? 1 : SUBTOTAL_PART_ROWS), group_end);
            parts.starts[at++] = 1;
            while (at < end && order->rows[at] < own->end)
                at++;
        }
    }
    mem_free(subtotals);
    return parts;
}

struct group_parts group_parts_find(const struct row_order *order, const struct selection *selection)
{
    struct row_order cut = subtotal_cut_groups(order, selection);
    size_t group_count = row_order_count_runs(order, 0, order->count);
    size_t part_count = row_order_count_runs(&cut, 0, cut.count);
    struct group_parts parts = {0};
    if (part_count > group_count && part_count < order->count) {
        parts.starts = row_order_list_starts(&cut, part_count);
        parts.first_parts = mem_resize(NULL, group_count + 1, sizeof *parts.first_parts);
        for (uint32_t part = 0, group = 0; part <= part_count; group += order->starts[parts.starts[part++]])
            parts.first_parts[group] = part;
    }
    mem_free(cut.starts);
    return parts;
}

void group_parts_free(struct group_parts *parts)
{
    mem_free(parts->starts);
    mem_free(parts->first_parts);
}

bool group_parts_combine(const struct group_parts *parts, const struct aggregator *aggregator,
                         const struct vector *lifted, struct row_groups groups, size_t first_group,
                         struct vector *combined, struct error *err)
{
    if (parts->starts == NULL)
        return metric_combine(aggregator, lifted, groups, combined, err);
    const uint32_t *first_parts = parts->first_parts + first_group;
    uint32_t count = first_parts[groups.count] - first_parts[0];
    uint32_t *rows = mem_resize(NULL, count, sizeof *rows),
             *starts = mem_resize(NULL, groups.count + 1, sizeof *starts);
    for (uint32_t part = 0; part < count; part++)
        rows[part] = part;
    for (size_t group = 0; group <= groups.count; group++)
        starts[group] = first_parts[group] - first_parts[0];

    struct vector partial;
    struct row_groups of_rows = {groups.rows, parts->starts + first_parts[0], count};
    bool ok = metric_combine(aggregator, lifted, of_rows, &partial, err) &&
              metric_combine(aggregator, &partial, (struct row_groups){rows, starts, groups.count}, combined, err);
    if (ok)
        vector_detach(combined);
    vector_free(&partial);
    mem_free(rows);
    mem_free(starts);
    return ok;
}
