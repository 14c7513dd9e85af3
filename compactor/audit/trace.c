#include "compactor/audit/trace.h"

#include "common/map.h"
#include "common/search.h"
#include "compactor/publish/visible_segments.h"

#include <string.h>

struct tracer {
    const struct task_record *task;
    bool outputs_are_named;
    struct lineage_segments outputs; /* their chunks don't overlap */
    struct map carriers;             /* for each file, its row of the lowest version that is not under an output */
    struct {
        const char **items;
        size_t count, capacity;
    } versions;
};

static struct lineage_segment describe(const struct segment_row *row)
{
    const struct segment *segment = &row->data.segment;
    return (struct lineage_segment){segment->interval,
                                    segment->version,
                                    segment->partition,
                                    file_key_of(row_file(row)),
                                    .tombstone = segment->shard_type == SHARD_TOMBSTONE,
                                    .size_bytes = segment->size_bytes,
                                    .rows = segment->shard_type == SHARD_TOMBSTONE ? 0 : segment->rows};
}

static void add_version(struct tracer *tracer, const char *version)
{
    for (size_t i = tracer->versions.count; i-- > 0;) {
        if (text_equal(tracer->versions.items[i], version))
            return;
    }
    *LIST_PUSH(&tracer->versions) = version;
}

/* The first output that overlaps the interval; NULL if there is none. */
static const struct lineage_segment *output_at(const struct tracer *tracer, struct interval interval)
{
    const struct lineage_segment *outputs = tracer->outputs.items;
    size_t at = SEARCH_FIRST_ABOVE(outputs, tracer->outputs.count, interval.end_ms, interval.start_ms);
    return at < tracer->outputs.count && interval_overlaps(outputs[at].interval, interval) ? &outputs[at] : NULL;
}

static bool outputs_cover(const struct tracer *tracer, struct interval rest)
{
    while (rest.start_ms < rest.end_ms) {
        const struct lineage_segment *output = output_at(tracer, rest);
        if (output == NULL || output->interval.start_ms > rest.start_ms)
            return false;
        rest.start_ms = output->interval.end_ms;
    }
    return true;
}

/* The Coordinator soon marks replaced rows unused. A row that was unused before the lock was granted, which is the time
 * that the new version spells, was put away on purpose and was not read. */
static bool was_used(const struct tracer *tracer, const struct segment_row *row, const char *new_version)
{
    bool is_planned = task_find_input(tracer->task, &row->data.segment) != NULL;
    if (row->used || (is_planned && tracer->outputs_are_named))
        return true;
    int64_t granted_ms;
    struct error ignored;
    if (row->used_changed_ms == 0 || !instant_parse(new_version, strlen(new_version), &granted_ms, &ignored))
        return is_planned;
    return row->used_changed_ms >= granted_ms;
}

/* Adds to `below` the rows that were used under the outputs, and notes the carriers among the others. */
static void divide_rows(struct tracer *tracer, const struct row_list *rows, struct row_list *below)
{
    for (struct segment_row *row = rows->items; row < rows->items + rows->count; row++) {
        const struct lineage_segment *output = output_at(tracer, row->data.segment.interval);
        if (output == NULL) {
            /* It is no input, but it may hide a part of one. */
            if (was_used(tracer, row, tracer->outputs.items->version))
                *LIST_PUSH(below) = *row;
        } else if (segment_version_compare(row->data.segment.version, output->version) < 0) {
            if (was_used(tracer, row, output->version))
                *LIST_PUSH(below) = *row;
        } else {
            const struct segment_row *known = map_get(&tracer->carriers, row_file(row), strlen(row_file(row)));
            if (known == NULL || segment_version_compare(row->data.segment.version, known->data.segment.version) < 0)
                map_put(&tracer->carriers, row_file(row), strlen(row_file(row)), row);
        }
    }
    for (size_t i = 0; i < below->count; i++)
        below->items[i].used = true;
}

static bool is_under_outputs(const struct tracer *tracer, const struct visible_segment *segment)
{
    for (size_t i = 0; i < segment->slice_count; i++) {
        if (output_at(tracer, segment->slices[i]) != NULL)
            return true;
    }
    return false;
}

static struct lineage_segment describe_input(struct tracer *tracer, const struct visible_segment *segment)
{
    const struct segment_row *row = segment->row;
    struct lineage_segment input = describe(row);
    input.partial = !interval_equal(segment->slices[0], input.interval) || !outputs_cover(tracer, input.interval);
    const struct segment_row *carrier = map_get(&tracer->carriers, row_file(row), strlen(row_file(row)));
    const struct task_input *planned = task_find_input(tracer->task, &row->data.segment);
    bool was_read = tracer->outputs_are_named && planned != NULL && planned->rewritten;
    input.kept = carrier != NULL && !input.tombstone && !was_read;
    /* If that is not an output's version, it is the one in which the audit restored a lost append. */
    if (input.kept)
        add_version(tracer, carrier->data.segment.version);
    return input;
}

/* Without the row of an input, an undo would bring back only the others. */
static const char *find_killed_input(const struct task_record *task, const struct row_list *rows, struct arena *arena)
{
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        const struct segment key = {input->interval, input->version, .partition = input->partition};
        if (!input->rewritten || input->tombstone ||
            (rows->count > 0 && bsearch(&key, rows->items, rows->count, sizeof *rows->items, segment_compare) != NULL))
            continue;
        struct lineage_segment killed = {input->interval, input->version, .partition = input->partition};
        return arena_printf(arena, "a kill task has deleted its input %s",
                            lineage_segment_id(&killed, task->datasource, arena));
    }
    return NULL;
}

struct lineage trace_lineage(const struct task_record *task, const struct task_outputs *outputs,
                             const struct row_list *rows, struct arena *arena)
{
    if (outputs->count == 0)
        return (struct lineage){0};
    struct lineage_segment *written = arena_alloc(arena, outputs->count, sizeof *written);
    struct tracer tracer = {task, outputs->are_named, .outputs = {written, outputs->count}};
    for (size_t i = 0; i < outputs->count; i++) {
        written[i] = describe(outputs->items[i]);
        add_version(&tracer, written[i].version);
    }

    struct row_list below = {0};
    divide_rows(&tracer, rows, &below);
    struct visible_segments before = visible_segments_build(&below);
    struct lineage_segment *inputs = arena_alloc(arena, before.count, sizeof *inputs);
    size_t input_count = 0;
    for (size_t i = 0; i < before.count; i++) {
        if (is_under_outputs(&tracer, &before.items[i]))
            inputs[input_count++] = describe_input(&tracer, &before.items[i]);
    }

    struct lineage lineage = {
        .inputs = {inputs, input_count},
        .outputs = tracer.outputs,
        .versions = arena_copy(arena, tracer.versions.items, tracer.versions.count, sizeof *tracer.versions.items),
        .version_count = tracer.versions.count,
        .unknown = find_killed_input(task, rows, arena),
    };
    row_list_free(&below);
    map_free(&tracer.carriers);
    mem_free(tracer.versions.items);
    return lineage;
}
