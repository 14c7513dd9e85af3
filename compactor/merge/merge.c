#include "compactor/merge/merge.h"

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

bool merge_accepts(const struct merge_job *job, struct error *err)
{
    struct merger merger;
    struct routing routing = {0};
    bool ok = merger_prepare(&merger, job, err) && routing_find_chunks(&routing, &merger, err);
    routing_free(&routing);
    merger_free(&merger);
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

struct json *merge_run(const struct merge_job *job, struct merge_progress *totals, struct error *err)
{
    struct merger merger;
    struct routing routing = {0};
    struct output_list outputs = {0};
    struct json *payloads = NULL;
    if (merger_prepare(&merger, job, err) && routing_find_chunks(&routing, &merger, err) &&
        merger_fetch(&merger, err) && output_schema_complete(&merger.schema, merger.inputs, merger.input_count, err) &&
        routing_assign(&routing, &merger, err) && rewrite_all(&merger, &routing, &outputs, err) &&
        check_accounts(&merger.progress, err)) {
        payloads = describe_outputs(&merger, &routing, &outputs);
        merger.progress.segments_out = (int64_t)json_count(payloads);
        merger_advance(&merger, 1);
    }
    *totals = merger.progress;
    output_list_free(&outputs);
    routing_free(&routing);
    merger_free(&merger);
    return payloads;
}
