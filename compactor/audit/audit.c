#include "compactor/audit/audit.h"

#include "common/map.h"
#include "compactor/audit/dropped_rows.h"
#include "compactor/audit/lost_appends.h"
#include "compactor/audit/trace.h"
#include "compactor/audit/undo.h"
#include "metadata/ledger/record.h"
#include "metadata/ledger/report.h"

#include <string.h>

/* Druid's are those of the first new version that it did not carry over; appends have no state. */
static bool looks_written(const struct published_rows *published, const struct segment_row *row)
{
    if (row->data.state == NULL || row->ancestor != NULL)
        return false;
    const struct segment *first = published_rows_chunk_above(published, row->data.segment.interval, "");
    return first != NULL && in_same_chunk(&row->data.segment, first);
}

static struct task_outputs find_outputs(const struct published_rows *published)
{
    if (published->task->outcome != OUTCOME_SUCCEEDED)
        return (struct task_outputs){0};
    const struct commit_intent *commit = &published->task->commit;
    struct map named = {0};
    for (size_t i = 0; i < commit->output_count; i++)
        map_put(&named, commit->output_ids[i], strlen(commit->output_ids[i]), (void *)commit);

    struct task_outputs outputs = {.are_named = named.count > 0};
    for (size_t i = 0; i < published->newer.count; i++) {
        const struct segment_row *row = &published->newer.items[i];
        if (outputs.are_named ? map_get(&named, row->id, strlen(row->id)) != NULL : looks_written(published, row))
            *LIST_PUSH(&outputs) = row;
    }
    map_free(&named);
    return outputs;
}

/* An output that lies over the segment; NULL if there is none. */
static const struct segment *output_over(const struct task_outputs *outputs, const struct segment *segment)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const struct segment *output = &outputs->items[i]->data.segment;
        if (interval_overlaps(output->interval, segment->interval) &&
            segment_version_compare(output->version, segment->version) > 0)
            return output;
    }
    return NULL;
}

/* Druid reads only the task's interval. But with dropExisting, it puts tombstones over the whole of each input. */
static bool check_beyond_edges(const struct published_rows *published, struct db *db, const struct segment_row *input,
                               const char *output_version, struct error *err)
{
    const struct task_record *task = published->task;
    struct row_query filter = {task->datasource, input->data.segment.interval,
                               .above_version = input->data.segment.version};
    struct row_list above = {0};
    bool ok = rows_read(db, &filter, &above, err);
    bool is_hidden = false;
    for (size_t i = 0; ok && i < above.count && !is_hidden; i++) {
        const struct segment *segment = &above.items[i].data.segment;
        is_hidden = segment->shard_type == SHARD_TOMBSTONE && text_equal(segment->version, output_version) &&
                    !interval_overlaps(segment->interval, task->interval);
    }
    if (is_hidden)
        published_rows_add_finding(
            published,
            "the compaction hid rows outside its interval, of segment %s, which came after the task "
            "was sent: before a kill task runs there, mark the tombstones of version %s unused, and "
            "that segment's chunk used",
            input->id, output_version);
    row_list_free(&above);
    return ok;
}

/* Druid's task reads what is visible when it gets its lock, which may be a version newer than the planned inputs. */
static bool check_unplanned_inputs(const struct published_rows *published, struct db *db,
                                   const struct task_outputs *outputs, bool *found, struct error *err)
{
    *found = false;
    const struct segment_row *rows = published->newer.items;
    for (size_t i = 0; i < published->newer.count; i++) {
        const struct segment *segment = &rows[i].data.segment;
        bool begins_chunk = i == 0 || !in_same_chunk(segment, &rows[i - 1].data.segment);
        const struct segment *output = begins_chunk ? output_over(outputs, segment) : NULL;
        if (output == NULL)
            continue;
        *found = true;
        if (!interval_contains(published->task->interval, segment->interval) &&
            !check_beyond_edges(published, db, &rows[i], output->version, err))
            return false;
    }
    return true;
}

static int64_t rows_of(const struct segment *segment)
{
    return segment->shard_type == SHARD_TOMBSTONE ? 0 : segment->rows;
}

static bool keeps_every_row(const struct segment_row *row)
{
    struct json *state = json_parse_or_null(row->data.state);
    bool keeps = !json_get_bool(json_get(state, "granularitySpec"), "rollup", true) &&
                 json_get(json_get(state, "transformSpec"), "filter") == NULL;
    json_free(state);
    return keeps;
}

static void check_row_counts(const struct published_rows *published, const struct task_outputs *outputs)
{
    int64_t rows_in = task_input_rows(published->task), rows_out = 0;
    if (rows_in < 0 || outputs->count == 0)
        return;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct segment_row *row = outputs->items[i];
        if (rows_of(&row->data.segment) < 0 || (published->task->may_drop_rows && !keeps_every_row(row)))
            return;
        rows_out += rows_of(&row->data.segment);
    }
    /* More is no fault in Druid's task, which also reads what was appended since it was planned. */
    if (rows_out < rows_in || (rows_out > rows_in && outputs->are_named))
        published_rows_add_finding(
            published, "its inputs had %s rows but its output has %s, with no rollup or filter to explain that",
            text_count(rows_in).text, text_count(rows_out).text);
}

static bool check_outputs(const struct published_rows *published, struct db *db, const struct task_outputs *outputs,
                          struct error *err)
{
    if (published->task->mode == TASK_UNDO) /* it is meant to change the count of rows */
        return true;
    bool read_others = false;
    if (!outputs->are_named && !check_unplanned_inputs(published, db, outputs, &read_others, err))
        return false;
    if (!read_others)
        check_row_counts(published, outputs);
    if (!outputs->are_named)
        dropped_rows_check(published, outputs->items, outputs->count, !read_others);
    return true;
}

static void name_inputs(struct report *report, const char *datasource, struct lineage_segments inputs)
{
    struct arena scratch = {0};
    const char **ids = arena_alloc(&scratch, MIN_OF(inputs.count, REPORT_MAX_INPUTS), sizeof *ids);
    struct report_inputs named = {.ids = ids};
    for (size_t i = 0; i < inputs.count; i++) {
        const struct lineage_segment *input = &inputs.items[i];
        if (input->kept)
            continue;
        if (named.count < REPORT_MAX_INPUTS)
            ids[named.count++] = lineage_segment_id(input, datasource, &scratch);
        published_sums_add(&named.sums, input->size_bytes, input->rows);
    }
    report_set_inputs(report, named);
    arena_free(&scratch);
}

static void complete_report(struct task_record *task, const struct task_outputs *outputs, const struct lineage *lineage)
{
    struct published_segment *published = mem_alloc(outputs->count, sizeof *published);
    for (size_t i = 0; i < outputs->count; i++) {
        const struct segment *segment = &outputs->items[i]->data.segment;
        published[i] =
            (struct published_segment){segment->interval, segment->size_bytes, rows_of(segment), segment->version};
    }
    struct report *report = report_conclude(task->report, published, outputs->count, task->error, task->finding);
    if (lineage->inputs.count > 0)
        name_inputs(report, task->datasource, lineage->inputs);
    report_release(task->report);
    task->report = report;
    mem_free(published);
}

/* What no retry will mend must not keep the task open. It becomes a finding. */
static bool is_beyond_help(const struct published_rows *published, const struct error *err)
{
    if (err->kind != ERROR_UNSUPPORTED && err->kind != ERROR_CORRUPT)
        return false;
    published_rows_add_finding(published, "%s: %s",
                               err->kind == ERROR_UNSUPPORTED ? "it can't be restored" : "its result can't be checked",
                               err->message);
    return true;
}

/* Finds and stores what an undo would work from. It must be found now, before a kill task takes the rows away. */
static bool keep_lineage(struct ledger *ledger, const struct published_rows *published,
                         const struct task_outputs *outputs, struct arena *arena, struct lineage *lineage,
                         struct error *err)
{
    const struct task_record *task = published->task;
    if (published->unreadable == NULL)
        *lineage = trace_lineage(task, outputs, &published->all, arena);
    else
        lineage->unknown = arena_printf(arena, "its inputs could not be found out: %s", published->unreadable);
    struct undo_group undone = {0};
    if (task->mode == TASK_UNDO)
        undone = undo_order_of(task, arena).group;
    return lineage_save(ledger_db(ledger), ledger_schema(ledger), task->id, lineage, undone.task_ids, undone.task_count,
                        err);
}

static bool conclude(struct published_rows *published, struct ledger *ledger, struct error *err)
{
    struct task_record *task = published->task;
    struct task_outputs outputs = find_outputs(published);
    struct arena arena = {0};
    struct lineage lineage = {0};
    bool ok = false;
    if (!check_outputs(published, ledger_db(ledger), &outputs, err) && !is_beyond_help(published, err))
        goto out;
    if (task->outcome == OUTCOME_SUCCEEDED && !keep_lineage(ledger, published, &outputs, &arena, &lineage, err))
        goto out;
    if (task->finding != NULL && task->mode != TASK_UNDO && undo_would_work(task, &lineage, &published->all))
        published_rows_add_finding(published, "`tampctl undo %s` brings its inputs back", task->id);
    complete_report(task, &outputs, &lineage);
    ok = true;
out:
    arena_free(&arena);
    mem_free(outputs.items);
    return ok;
}

/* One look at the rows. After `*repaired` they have changed, and need another. */
static bool audit_once(const struct runner_context *context, struct published_rows *published, bool *repaired,
                       struct error *err)
{
    struct db *db = ledger_db(context->ledger);
    *repaired = false;
    /* A task that declined has written nothing, and its rows may be the very ones that can't be read. */
    if (published->task->outcome == OUTCOME_DECLINED)
        return conclude(published, context->ledger, err);

    bool ok = published_rows_read(published, db, err);
    if (ok)
        ok = lost_appends_restore(context, published, repaired, err);
    if (!ok && !is_beyond_help(published, err))
        return false;
    if (*repaired)
        return true;
    return conclude(published, context->ledger, err);
}

bool audit_task(const struct runner_context *context, struct task_record *task, struct error *err)
{
    /* A repair is a commit like any other, so it is audited in turn. */
    for (bool repaired = true; repaired;) {
        struct published_rows published = {.task = task, .latest_end_ms = context->latest_end_ms};
        bool ok = audit_once(context, &published, &repaired, err);
        published_rows_free(&published);
        if (!ok)
            return false;
    }
    return true;
}
