/* The first and last aggregators, whose cells are pairs of a time and a value. */
#include "compactor/merge/aggregate/operations.h"

#include "segment/file/column/pair.h"

/* The longest prefix of whole characters that fits. */
static struct slice chop(struct slice text, size_t max_bytes)
{
    if (text.size <= max_bytes)
        return text;
    while (max_bytes > 0 && (text.data[max_bytes] & 0xC0) == 0x80)
        max_bytes--;
    return (struct slice){text.data, max_bytes};
}

static bool lift_pair(const struct aggregator *aggregator, const struct metric_sources *sources, size_t row,
                      struct cell_builder *builder, struct error *err)
{
    const struct vector *source = metric_source_of_row(sources, row);
    struct pair pair = {.time_ms = sources->times.values.numbers[row].as_long, .is_null = source == NULL};
    if (source == NULL) {
        /* A string aggregator passes over a null, and so stays as it began; a numeric one records it, unless its filter
         * keeps the row from it. */
        if (aggregator->operand == OPERAND_STRING)
            pair.time_ms = aggregator->aggregation == AGGREGATE_FIRST ? INSTANT_MAX : INSTANT_MIN;
        else if (!metric_row_matches(sources, row))
            pair.time_ms = aggregator->aggregation == AGGREGATE_FIRST ? INT64_MAX : INT64_MIN;
    } else if (source->type == COLUMN_COMPLEX) {
        pair = pair_unpack(source->complex_type, source->values.cells[row]);
    } else if (vector_is_numeric(source)) {
        pair.number = source->values.numbers[row];
    } else if (vector_list(source, row).count == 1) {
        pair.text = source->dictionary.values[vector_list(source, row).ids[0]];
    } else {
        return error_set(err, ERROR_UNSUPPORTED, "%s of a list is not supported", aggregator->type);
    }
    pair.text = chop(pair.text, aggregator->max_string_bytes);
    pair_pack(builder->vector->complex_type, &pair, &builder->bytes);
    return true;
}

static bool lift_pairs(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                       struct error *err)
{
    if (!metric_sources_convert(aggregator, sources, err))
        return false;
    struct cell_builder builder = cells_start(aggregator, sources->own.values.row_count, lifted);
    bool ok = true;
    for (size_t row = 0; ok && row < lifted->values.row_count; row++) {
        ok = lift_pair(aggregator, sources, row, &builder, err);
        cells_end_one(&builder);
    }
    cells_finish(&builder);
    return ok;
}

/* Among pairs of one time, the first to arrive is first and the last is last. */
static bool combine_pairs(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                          struct vector *combined, struct error *err __attribute__((unused)))
{
    bool wants_first = aggregator->aggregation == AGGREGATE_FIRST;
    cells_start(aggregator, groups.count, combined);
    for (size_t group = 0; group < groups.count; group++) {
        struct slice *best = &combined->values.cells[group];
        int64_t best_ms = 0;
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++) {
            struct slice cell = lifted->values.cells[groups.rows[at]];
            int64_t time_ms = pair_unpack(lifted->complex_type, cell).time_ms;
            if (best->data == NULL || (time_ms < best_ms) == wants_first) {
                *best = cell;
                best_ms = time_ms;
            }
        }
    }
    return true;
}

const struct metric_operations first_last_operations = {lift_pairs, combine_pairs, .needs_times = true};
