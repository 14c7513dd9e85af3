/* loss_summary.c: puts losses into words. */
#include "segment/loss/loss.h"

#include "common/buffer.h"

#include <string.h>

enum {
    MAX_COLUMNS_NAMED = 8
};

#define DIMENSIONS "dimensionsSpec.dimensions"

/* A message reads: the field, "will" or "may", `does`, the columns or else `unnamed`, and `rest`. */
static const struct {
    const char *kind, *field, *does, *unnamed, *rest;
} causes[LOSS_CAUSE_COUNT] = {
    [LOSS_FILTER] = {"rows", "transformSpec.filter", "drop", "the rows that it does not match", ""},
    [LOSS_NULL_ROWS] = {"rows", "transformSpec.filter", "also drop the rows with a null in", "",
                        ", since `not` keeps no null. This filter keeps them: "},
    [LOSS_ROLLUP] = {"rows", "granularitySpec.rollup", "combine", "the rows with equal time and dimensions", ""},
    [LOSS_QUERY_GRANULARITY] = {"time_precision", "granularitySpec.queryGranularity", "move", "timestamps",
                                " to the start of their bucket"},
    [LOSS_DROPPED_DIMENSION] = {"columns", DIMENSIONS, "drop", "the dimensions that it does not list", ""},
    [LOSS_CONVERTED_DIMENSION] = {"types", DIMENSIONS, "convert", "", " from another type"},
    [LOSS_DISCOVERED_DIMENSION] = {"types", "dimensionsSpec", "convert", "the dimensions that it does not list",
                                   " to the type that Druid discovers"},
    [LOSS_SORTED_LISTS] = {"list_order", DIMENSIONS, "sort the lists of values in", "",
                           "; multiValueHandling: ARRAY keeps them as they are"},
    [LOSS_CUT_STRINGS] = {"values", DIMENSIONS, "cut the strings of", "", " to maxStringLength"},
    [LOSS_CUT_ALL_STRINGS] = {"values", "tuningConfig.indexSpec", "cut", "strings", " to maxStringLength"},
    [LOSS_SHADOWED_COLUMN] = {"values", "transformSpec.virtualColumns", "replace the stored values of", "", ""},
    [LOSS_DROPPED_METRIC] = {"columns", "metricsSpec", "drop", "the metrics that it does not list", ""},
    [LOSS_CHANGED_METRIC] = {"values", "metricsSpec", "give", "", " another aggregator or a lower precision"},
    [LOSS_RECOMPUTED_METRIC] = {"values", "metricsSpec", "compute", "",
                                " afresh from rows that are already aggregated; see preserveExistingMetrics"},
    [LOSS_EMPTY_COLUMNS] = {"columns", "taskContext.storeEmptyColumns", "drop", "the columns that hold only nulls", ""},
    [LOSS_FINALIZED_METRICS] = {"values", "taskContext.finalizeAggregations", "turn", "sketches", " into numbers"},
    [LOSS_FINALIZED_RESULTS] = {"values", "taskContext.finalize", "turn", "sketches", " into numbers"},
    [LOSS_UNNESTED_LISTS] = {"values", "taskContext.groupByEnableMultiValueUnnesting", "repeat", "a row",
                             " for each value of its lists"},
    [LOSS_NULL_BYTES] = {"values", "taskContext.removeNullBytes", "remove", "U+0000", " from strings"},
};

/* By cause and column; of equal ones, a certain one first. */
static int compare_by_column(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    if (a->cause != b->cause)
        return a->cause < b->cause ? -1 : 1;
    int order = strcmp(a->column != NULL ? a->column : "", b->column != NULL ? b->column : "");
    return order != 0 ? order : b->is_certain - a->is_certain;
}

static int compare_by_certainty(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    if (a->cause == b->cause && a->is_certain != b->is_certain)
        return b->is_certain - a->is_certain;
    return compare_by_column(left, right);
}

static void drop_repeats(struct loss_list *losses)
{
    mem_sort(losses->items, losses->count, sizeof *losses->items, compare_by_column);
    size_t kept = 0;
    for (size_t i = 0; i < losses->count; i++) {
        const struct loss *loss = &losses->items[i];
        if (kept == 0 || loss->cause != losses->items[kept - 1].cause ||
            !text_equal(loss->column, losses->items[kept - 1].column))
            losses->items[kept++] = *loss;
    }
    losses->count = kept;
}

static struct announced_loss announce(const struct loss *losses, size_t count, struct arena *arena)
{
    const char **columns = (const char **)arena_alloc(arena, count, sizeof *columns);
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        if (losses[i].column != NULL)
            columns[named++] = arena_strdup(arena, losses[i].column);
    }
    enum loss_cause cause = losses->cause;
    struct buffer text = {0};
    buffer_printf(&text, "%s %s %s %s", causes[cause].field, losses->is_certain ? "will" : "may", causes[cause].does,
                  named == 0 ? causes[cause].unnamed : "");
    for (size_t i = 0; i < MIN_OF(named, MAX_COLUMNS_NAMED); i++)
        buffer_printf(&text, "%s\"%s\"", i > 0 ? ", " : "", columns[i]);
    if (named > MAX_COLUMNS_NAMED)
        buffer_printf(&text, " and %zu more", named - MAX_COLUMNS_NAMED);
    buffer_printf(&text, "%s%s", causes[cause].rest, losses->remedy != NULL ? losses->remedy : "");
    const char *message = arena_strdup(arena, buffer_text(&text));
    buffer_free(&text);
    return (struct announced_loss){
        causes[cause].kind, causes[cause].field, losses->is_certain, columns, named, message};
}

struct loss_summary loss_summarize(struct loss_list *losses, struct arena *arena)
{
    if (losses->count == 0)
        return (struct loss_summary){0};
    drop_repeats(losses);
    mem_sort(losses->items, losses->count, sizeof *losses->items, compare_by_certainty);
    struct announced_loss *items =
        arena_alloc(arena, MIN_OF(losses->count, (size_t)2 * LOSS_CAUSE_COUNT), sizeof *items);
    size_t count = 0;
    for (size_t first = 0, end = 0; first < losses->count; first = end) {
        const struct loss *loss = &losses->items[first];
        while (end < losses->count && losses->items[end].cause == loss->cause &&
               losses->items[end].is_certain == loss->is_certain)
            end++;
        items[count++] = announce(loss, end - first, arena);
    }
    return (struct loss_summary){items, count};
}
