#include "compactor/audit/undo_layout.h"

#include "common/search.h"
#include "segment/granularity.h"

enum {
    MAX_GAP_BUCKETS = 1000, /* each tombstone costs a lock and a row */
    MAX_PARTITIONS = 32767, /* Druid's limit for one chunk */
};

static int compare_intervals(const void *left, const void *right)
{
    return interval_compare(*(const struct interval *)left, *(const struct interval *)right);
}

/* Sorts them, and makes one of those that overlap. Those that only touch stay apart. */
static void join_overlapping(struct interval_list *list)
{
    mem_sort(list->items, list->count, sizeof *list->items, compare_intervals);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (count > 0 && interval_overlaps(list->items[count - 1], list->items[i]))
            list->items[count - 1] = interval_umbrella(list->items[count - 1], list->items[i]);
        else
            list->items[count++] = list->items[i];
    }
    list->count = count;
}

/* The first of a joined list that overlaps the interval; NULL if there is none. */
static const struct interval *first_overlap(const struct interval_list *joined, struct interval interval)
{
    size_t at = SEARCH_FIRST_ABOVE(joined->items, joined->count, end_ms, interval.start_ms);
    return at < joined->count && interval_overlaps(joined->items[at], interval) ? &joined->items[at] : NULL;
}

/* The chunks that hold data afterwards, or are about to, where the tasks have written. */
static struct interval_list find_data_chunks(const struct undo_facts *facts, const struct undo_plan *plan,
                                             const struct interval_list *replaced)
{
    struct interval_list chunks = {0};
    for (size_t i = 0; i < plan->restored.count; i++)
        *LIST_PUSH(&chunks) = plan->restored.items[i]->data.segment.interval;
    for (size_t i = 0, hidden = 0; i < facts->visible->count; i++) {
        const struct visible_segment *segment = &facts->visible->items[i];
        if (hidden < plan->hidden.count && plan->hidden.items[hidden] == segment->row)
            hidden++;
        else if (!visible_segment_is_tombstone(segment) && first_overlap(replaced, segment->slices[0]) != NULL)
            *LIST_PUSH(&chunks) = segment->row->data.segment.interval;
    }
    for (size_t i = 0; i < facts->allocated.count; i++) {
        struct interval pending = facts->allocated.items[i];
        if (interval_contains(facts->group->interval, pending) && first_overlap(replaced, pending) != NULL)
            *LIST_PUSH(&chunks) = pending;
    }
    join_overlapping(&chunks);
    return chunks;
}

/* Druid gives a later append the interval of the chunk that it finds there, so a gap is cut as the data beside it. */
static void add_gap(struct interval_list *gaps, struct interval gap, const struct granularity *granularity)
{
    while (gap.start_ms < gap.end_ms) {
        int64_t end_ms = granularity != NULL ? granularity_bucket(granularity, gap.start_ms).end_ms : gap.end_ms;
        *LIST_PUSH(gaps) = (struct interval){gap.start_ms, MIN_OF(end_ms, gap.end_ms)};
        gap.start_ms = end_ms;
    }
}

/* What the data chunks leave of `replaced`. No part of the tasks' chunks may stay visible: rows that were appended to a
 * chunk which is partly hidden would be partly lost. */
static struct interval_list find_gaps(const struct interval_list *replaced, const struct interval_list *chunks,
                                      const struct undo_plan *plan, struct interval whole)
{
    struct granularity restored;
    const struct granularity *granularity = NULL;
    if (plan->restored.count > 0 && !interval_reaches_eternity(whole)) {
        restored = granularity_of_interval(plan->restored.items[0]->data.segment.interval);
        if ((whole.end_ms - whole.start_ms) / granularity_nominal_ms(&restored) <= MAX_GAP_BUCKETS)
            granularity = &restored;
    }
    struct interval_list gaps = {0};
    for (size_t i = 0; i < replaced->count; i++) {
        for (struct interval rest = replaced->items[i]; rest.start_ms < rest.end_ms;) {
            const struct interval *chunk = first_overlap(chunks, rest);
            add_gap(&gaps, (struct interval){rest.start_ms, chunk != NULL ? chunk->start_ms : rest.end_ms},
                    granularity);
            rest.start_ms = chunk != NULL ? chunk->end_ms : rest.end_ms;
        }
    }
    return gaps;
}

static void add_tombstone(struct data_segment_list *outputs, const char *datasource, struct interval interval)
{
    *LIST_PUSH(outputs) = (struct data_segment){
        .segment = {interval, "", .size_bytes = 1, .shard_type = SHARD_TOMBSTONE},
        .datasource = datasource,
        .load_spec = "{\"path\":null,\"type\":\"tombstone\"}",
    };
}

/* Whether the rows are just the core set of one old chunk with this interval, and can have appends beside them. */
static bool is_one_core_set(const struct segment_row *const *rows, size_t count, struct interval chunk)
{
    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = &rows[i]->data.segment;
        if (!interval_equal(segment->interval, chunk) || !text_equal(segment->version, rows[0]->data.segment.version) ||
            !shard_can_upgrade((enum shard_type)segment->shard_type) || segment->partition != (int32_t)i ||
            segment->core_count != (int32_t)count)
            return false;
    }
    return true;
}

/* All join the core set, so that queries switch only once all are served. A range stays true of its file wherever that
 * goes; other kinds of shard mean something only among their old siblings. */
static bool add_restored(struct data_segment_list *outputs, const struct segment_row *const *rows, size_t count,
                         struct interval chunk, struct error *err)
{
    if (count > MAX_PARTITIONS)
        return error_set(err, ERROR_CONFLICT, "%s would have %s segments, which is more than Druid allows",
                         interval_format(chunk).text, text_count((int64_t)count).text);
    bool keeps_shards = is_one_core_set(rows, count, chunk);
    for (size_t i = 0; i < count; i++) {
        struct data_segment *output = LIST_PUSH(outputs);
        *output = rows[i]->data;
        if (!keeps_shards && !(output->segment.shard_type == SHARD_RANGE && output->segment.core_count > 0))
            data_segment_renumber(output, 0, 0);
        output->segment.interval = chunk;
        output->segment.version = "";
        output->segment.partition = (int32_t)i;
        output->segment.core_count = (int32_t)count;
    }
    return true;
}

static bool fill_chunks(const struct undo_facts *facts, const struct interval_list *chunks, struct undo_plan *plan,
                        struct error *err)
{
    const struct segment_row *const *restored = plan->restored.items;
    for (size_t i = 0, first = 0, end = 0; i < chunks->count; i++, first = end) {
        struct interval chunk = chunks->items[i];
        if (!interval_contains(facts->group->interval, chunk))
            return error_set(err, ERROR_CONFLICT, "the chunk %s now reaches outside the interval of the tasks",
                             interval_format(chunk).text);
        while (end < plan->restored.count && interval_overlaps(restored[end]->data.segment.interval, chunk))
            end++;
        if (end == first) /* a commit publishes a chunk only if it has a segment of its own there */
            add_tombstone(&plan->outputs, facts->datasource, chunk);
        else if (!add_restored(&plan->outputs, restored + first, end - first, chunk, err))
            return false;
    }
    return true;
}

bool undo_lay_out(const struct undo_facts *facts, struct interval_list *replaced, struct undo_plan *plan,
                  struct error *err)
{
    /* The chunks that stand there now may be wider than those that the tasks wrote. */
    join_overlapping(replaced);
    struct interval_list visible = {0};
    const struct timeline *timeline = &facts->visible->timeline;
    for (size_t i = 0; i < timeline->slice_count; i++) {
        if (first_overlap(replaced, timeline->slices[i].interval) != NULL)
            *LIST_PUSH(&visible) = timeline->slices[i].interval;
    }
    struct interval_list chunks = find_data_chunks(facts, plan, &visible);
    struct interval_list gaps = find_gaps(&visible, &chunks, plan, facts->group->interval);
    for (size_t i = 0; i < gaps.count; i++)
        *LIST_PUSH(&chunks) = gaps.items[i];
    join_overlapping(&chunks);
    bool ok = fill_chunks(facts, &chunks, plan, err);
    mem_free(gaps.items);
    mem_free(chunks.items);
    mem_free(visible.items);
    return ok;
}
