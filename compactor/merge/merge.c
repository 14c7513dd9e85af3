#include "compactor/merge/merge.h"

#include "common/clock.h"
#include "common/text.h"
#include "compactor/merge/describe.h"

#include <inttypes.h>

const char *merge_stage_name(enum merge_stage stage)
{
    static const char *const names[MERGE_STAGE_COUNT] = {
        [MERGE_STAGE_FETCH] = "fetch",   [MERGE_STAGE_DECODE] = "decode", [MERGE_STAGE_MERGE] = "merge",
        [MERGE_STAGE_ENCODE] = "encode", [MERGE_STAGE_WRITE] = "write",   [MERGE_STAGE_VERIFY] = "verify",
        [MERGE_STAGE_PUSH] = "push",
    };
    return names[stage];
}

bool merge_input_of_folder(const char *folder, struct arena *arena, struct merge_input *input, struct error *err)
{
    struct segment_reader *reader = segment_reader_open(folder, INT64_MAX, err);
    if (reader == NULL)
        return error_wrap(err, "segment %s", folder);
    const struct segment_info *info = segment_reader_info(reader);
    struct interval interval = {info->start_ms, info->end_ms};
    const char *path = arena_strdup(arena, folder);
    *input = (struct merge_input){.id = path,
                                  .folder = path,
                                  .size_bytes = info->size_bytes,
                                  .interval = interval,
                                  .visible = arena_copy(arena, &interval, 1, sizeof interval),
                                  .visible_count = 1};
    segment_reader_close(reader);
    return true;
}

bool merge_accepts(const struct merge_request *request, struct merge_result *result)
{
    *result = (struct merge_result){0};
    struct merger merger;
    struct routing routing = {0};
    struct error err;
    bool ok = merger_prepare(&merger, request, NULL, result, &err) && routing_find_chunks(&routing, &merger, &err);
    if (!ok)
        result->error = err;
    routing_free(&routing);
    merger_free(&merger);
    return ok;
}

bool merge_accepts_spec(const struct compaction_spec *spec, struct error *err)
{
    struct output_schema schema;
    bool ok = output_schema_read(&schema, spec, (struct interval){0, DAY_MS}, err);
    output_schema_free(&schema);
    return ok;
}

static bool rewrite_piece(struct merger *merger, const struct routing *routing, const struct piece *piece,
                          struct output_list *outputs, struct error *err)
{
    int64_t scratch_before_bytes = merger->scratch_used_bytes;
    struct batch batch;
    bool ok = batch_arrange(&batch, merger, routing, piece, outputs, err) && batch_write(&batch, err) &&
              batch_verify(&batch, err) && batch_push(&batch, err);
    batch_free(&batch);
    merger->scratch_used_bytes = scratch_before_bytes;
    return ok;
}

static bool rewrite_all(struct merger *merger, const struct routing *routing, struct output_list *outputs,
                        struct error *err)
{
    struct piece_list pieces = {0};
    bool ok = piece_plan(merger, routing, &pieces, err);
    for (size_t i = 0; ok && i < pieces.count; i++) {
        merger->progress.spills = (int64_t)i;
        ok = rewrite_piece(merger, routing, &pieces.items[i], outputs, err);
    }
    free(pieces.items);
    return ok;
}

static bool check_accounts(const struct merge_progress *rows, struct error *err)
{
    return rows->rows_in == rows->rows_out + rows->rows_filtered + rows->rows_combined ||
           error_set(err, ERROR_FAILED,
                     "verification failed: %" PRId64 " rows were read, but %" PRId64 " written, %" PRId64
                     " filtered out and %" PRId64 " combined",
                     rows->rows_in, rows->rows_out, rows->rows_filtered, rows->rows_combined);
}

static void note_change(const struct merger *merger, const struct column_info *column)
{
    const struct output_column *kept = output_column_find(&merger->schema.keys, column->schema.name);
    if (kept == NULL)
        kept = output_column_find(&merger->schema.metrics, column->schema.name);
    const char *from = column->unsupported != NULL ? "unknown" : column_type_name(&column->schema);
    const char *to = kept != NULL ? column_type_name(&kept->schema) : NULL;
    if (kept != NULL && (column->is_null_only || text_equal(from, to)))
        return;
    for (size_t i = 0; i < merger->result->changes.count; i++)
        if (text_equal(merger->result->changes.items[i].name, column->schema.name))
            return;
    *LIST_PUSH(&merger->result->changes) =
        (struct column_change){mem_strdup(column->schema.name), mem_strdup(from), mem_strdup(to)};
}

/* Inputs mostly have the same columns, so each is looked up only if the input before lacks it. */
static void note_changes(const struct merger *merger)
{
    const struct segment_info *before = NULL;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct segment_info *info = segment_reader_info(merger->inputs[i].reader);
        for (size_t c = 0; c < info->column_count; c++) {
            const struct column_info *column = &info->columns[c];
            const struct column_info *seen = before != NULL && c < before->column_count ? &before->columns[c] : NULL;
            if (seen == NULL || seen->is_null_only || !text_equal(seen->schema.name, column->schema.name) ||
                !text_equal(column_type_name(&seen->schema), column_type_name(&column->schema)))
                note_change(merger, column);
        }
        before = info;
    }
}

static bool are_rolled_up(const struct merger *merger)
{
    for (size_t i = 0; i < merger->input_count; i++)
        if (!json_get_bool(segment_reader_info(merger->inputs[i].reader)->metadata, "rollup", false))
            return false;
    return true;
}

static bool merge_all(struct merger *merger, struct routing *routing, struct output_list *outputs, struct error *err)
{
    if (!routing_find_chunks(routing, merger, err) || !merger_fetch(merger, err))
        return false;
    if (!output_schema_complete(&merger->schema, merger->inputs, merger->input_count, err))
        return false;
    note_changes(merger);
    bool were_rolled_up = are_rolled_up(merger);
    if (merger->request->inspect_only)
        return true;
    if (!routing_assign(routing, merger, err) || !rewrite_all(merger, routing, outputs, err))
        return false;
    if (!check_accounts(&merger->progress, err))
        return false;
    merger->result->begins_rollup = merger->progress.rows_combined > 0 && !were_rolled_up;
    describe_outputs(merger, routing, outputs, &merger->result->segments);
    return true;
}

bool merge_run(const struct merge_request *request, const struct merge_hooks *hooks, struct merge_result *result)
{
    *result = (struct merge_result){0};
    struct merger merger;
    struct routing routing = {0};
    struct output_list outputs = {0};
    struct error err;
    bool ok = merger_prepare(&merger, request, hooks, result, &err);
    if (ok && !request->inspect_only && (request->output_folder == NULL) == (merger.hooks.take == NULL))
        ok = error_set(&err, ERROR_CONFIG, "a merge needs either an output folder or a hook that takes its segments");
    ok = ok && merge_all(&merger, &routing, &outputs, &err);
    if (ok) {
        merger.progress.segments_out = (int64_t)result->segments.count;
        merger_advance(&merger, 1);
    } else {
        result->error = err;
    }
    result->totals = merger.progress;
    output_list_free(&outputs);
    routing_free(&routing);
    merger_free(&merger);
    return ok;
}

void merge_result_free(struct merge_result *result)
{
    data_segment_list_free(&result->segments);
    for (size_t i = 0; i < result->changes.count; i++) {
        free(result->changes.items[i].name);
        free(result->changes.items[i].from);
        free(result->changes.items[i].to);
    }
    free(result->changes.items);
    *result = (struct merge_result){0};
}
