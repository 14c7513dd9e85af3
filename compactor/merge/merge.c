#include "compactor/merge/merge.h"

#include "common/clock.h"
#include "common/syncer.h"
#include "common/text.h"
#include "compactor/merge/by_shard.h"
#include "compactor/merge/by_time.h"
#include "compactor/merge/describe.h"
#include "compactor/merge/fetch.h"
#include "compactor/merge/piece.h"
#include "compactor/merge/spill/early.h"
#include "compactor/merge/spill/spill.h"
#include "segment/hold.h"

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
    bool ok = merger_prepare(&merger, request, NULL, result, &err) && fetch_check_room(&merger, &err) &&
              routing_find_chunks(&routing, &merger, &err);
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

static bool release_or_verify(void *context, struct pool_item *item, struct error *err)
{
    struct batch *batch = context;
    return item->index == 0 ? batch_verify(batch, err) : fetch_release_inputs(batch->merger, err);
}

/* The kernel unmaps one file at a time, which would leave the other cores idle. */
static bool release_inputs_and_verify(struct batch *batch, struct error *err)
{
    struct pool *pool = pool_new(MIN_OF(pool_threads(batch->merger->pool), 2));
    const struct pool_stage stage = {.run = release_or_verify};
    bool ok = pool_run(pool, &(struct pipeline){&stage, 1, batch, .item_count = 2}, err);
    pool_free(pool);
    return ok;
}

static bool rewrite_at_once(struct merger *merger, struct routing *routing, size_t row_count, struct pusher *pusher,
                            struct error *err)
{
    struct batch batch;
    bool ok = piece_sort(&batch, merger, routing, BATCH_SEGMENTS, &(struct piece){.row_count = row_count}, err);
    routing_drop_routes(routing);
    batch.share = SHARE_OF_REWRITE;
    ok = ok && batch_cut_segments(&batch, err) && batch_write(&batch, err) && release_inputs_and_verify(&batch, err) &&
         pusher_add(pusher, &batch.outputs, false, err);
    batch_free(&batch);
    return ok;
}

static bool rewrite_in_batches(struct merger *merger, struct routing *routing, struct runs *runs, struct pusher *pusher,
                               struct error *err)
{
    struct time_plan *by_time = NULL;
    if (runs->count == 0 && !by_time_plan(merger, routing, &by_time, err))
        return false;
    struct shard_plan *by_shard = runs->count == 0 && by_time == NULL ? by_shard_plan(merger, routing) : NULL;
    bool ok = by_time != NULL    ? by_time_merge(by_time, pusher, err)
              : by_shard != NULL ? by_shard_merge(by_shard, pusher, err)
                                 : spill_merge(merger, routing, runs, pusher, err);
    time_plan_free(by_time);
    shard_plan_free(by_shard);
    return ok && pusher_wait(pusher, err);
}

static bool place_unzipped_inputs(struct merger *merger, const struct routing *routing, struct error *err)
{
    merger->unzipped_bytes = fetch_unzipped_bytes(merger);
    if (merger->unzipped_bytes == 0 || piece_count_batches(merger, routing) <= 1)
        return true;
    merger->unzipped_bytes = 0;
    return fetch_move_to_scratch(merger, err);
}

static bool rewrite_all(struct merger *merger, struct routing *routing, struct runs *runs, struct pusher *pusher,
                        struct error *err)
{
    int64_t most_outputs = 0; /* rollup may leave fewer */
    for (size_t i = 0; i < routing->shard_count; i++)
        most_outputs += merger_count_segments(merger, routing->shards[i].row_count);
    if (most_outputs == 0)
        return true;
    if (most_outputs > ROUTING_MAX_SHARDS && !merger->schema.rollup)
        return error_set(err, ERROR_LIMIT, "the task would write more than %d segments", ROUTING_MAX_SHARDS);
    if (!place_unzipped_inputs(merger, routing, err))
        return false;
    subtotals_number(merger, routing);
    if (runs->count > 0 || (size_t)most_outputs > batch_max_outputs(merger) || !piece_holds_all(merger, routing))
        return rewrite_in_batches(merger, routing, runs, pusher, err);
    return rewrite_at_once(merger, routing, (size_t)(merger->progress.rows_in - merger->progress.rows_filtered), pusher,
                           err);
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
    for (size_t i = 0; i < merger->header_count; i++) {
        const struct segment_info *info = segment_reader_info(merger->headers[i].reader);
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
    for (size_t i = 0; i < merger->header_count; i++)
        if (!json_get_bool(segment_reader_info(merger->headers[i].reader)->metadata, "rollup", false))
            return false;
    return true;
}

static bool fetch_all(struct merger *merger, struct routing *routing, struct runs *runs, struct error *err)
{
    struct fetcher *fetcher = fetcher_new(merger);
    bool ok = early_runs_write(runs, fetcher, merger, routing, err) && fetch_inputs(fetcher, merger->input_count, err);
    fetcher_free(fetcher);
    return ok;
}

static bool merge_all(struct merger *merger, struct routing *routing, struct runs *runs, struct pusher *pusher,
                      struct error *err)
{
    if (!fetch_check_room(merger, err) || !routing_find_chunks(routing, merger, err))
        return false;
    merger_start(merger);
    if (!fetch_all(merger, routing, runs, err) || !merger_complete_schema(merger, err))
        return false;
    note_changes(merger);
    bool were_rolled_up = are_rolled_up(merger);
    if (merger->request->inspect_only)
        return true;
    if (!routing_assign(routing, merger, err) || !rewrite_all(merger, routing, runs, pusher, err))
        return false;
    if (!syncer_finish(merger->syncer, err) || !check_accounts(&merger->progress, err))
        return false;
    merger->progress.rows_retimed = merger->retimed_rows;
    merger->result->changes_lists = merger->lists_changed;
    merger->result->begins_rollup = merger->progress.rows_combined > 0 && !were_rolled_up;
    describe_outputs(merger, routing, &pusher->outputs, &merger->result->segments);
    return true;
}

/* A declined task would go to Druid. */
static void hold_if_druid_damages(const struct output_schema *schema, struct error *err)
{
    if (schema->damage == NULL || (err->kind != ERROR_UNSUPPORTED && err->kind != ERROR_LIMIT))
        return;
    struct error why = *err;
    error_hold(err, HOLD_DRUID_WOULD_DAMAGE, "Druid's own task would %s, and the merge declines: %s", schema->damage,
               why.message);
    error_add_hint(err, "%s", why.hint[0] != '\0' ? why.hint : "to accept that, set tamp.runner to druid");
}

bool merge_run(const struct merge_request *request, const struct merge_hooks *hooks, struct merge_result *result)
{
    *result = (struct merge_result){0};
    struct merger merger;
    struct routing routing = {0};
    struct runs runs = {0};
    struct pusher pusher = {.merger = &merger};
    struct error err;
    bool ok = merger_prepare(&merger, request, hooks, result, &err);
    if (ok && !request->inspect_only && (request->output_folder == NULL) == (merger.hooks.take == NULL))
        ok = error_set(&err, ERROR_CONFIG, "a merge needs either an output folder or a hook that takes its segments");
    ok = ok && merge_all(&merger, &routing, &runs, &pusher, &err);
    if (ok) {
        merger.progress.segments_out = (int64_t)result->segments.count;
        merger_advance(&merger, 1);
    } else {
        hold_if_druid_damages(&merger.schema, &err);
        result->error = err;
    }
    result->totals = merger.progress;
    pusher_free(&pusher);
    runs_free(&merger, &runs);
    routing_free(&routing);
    merger_free(&merger);
    return ok;
}

void merge_result_free(struct merge_result *result)
{
    data_segment_list_free(&result->segments);
    for (size_t i = 0; i < result->changes.count; i++) {
        mem_free(result->changes.items[i].name);
        mem_free(result->changes.items[i].from);
        mem_free(result->changes.items[i].to);
    }
    mem_free(result->changes.items);
    *result = (struct merge_result){0};
}
