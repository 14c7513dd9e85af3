#include "compactor/runner/druid/inspection.h"

#include "common/log.h"
#include "compactor/runner/embedded/child.h"
#include "compactor/runner/embedded/scratch.h"
#include "segment/loss/inference.h"

/* A header lies inside its segment's zip, so all of that is fetched. Files that lie unzipped on a disk cost nothing. */
#define MAX_FETCHED_BYTES (INT64_C(1) << 30)
#define MAX_WAIT_MS MINUTE_MS

struct inspection {
    char *task_id;
    struct storage *storage;
    struct scratch scratch;
    struct child child;
    struct merge_message latest;
    int64_t deadline_ms; /* on the monotonic clock */
};

bool inspection_is_worthwhile(const struct runner_context *context, const struct task_record *task)
{
    if (context->deep_storage == NULL || context->deep_storage->type == STORAGE_NONE)
        return false;
    struct json *payload = json_parse_or_null(task->payload);
    struct compaction_spec spec;
    struct error ignored;
    bool is_needed = compaction_spec_read(payload, &spec, &ignored) && inference_is_needed(&spec);
    json_free(payload);
    return is_needed;
}

/* A task that leaves open just what this one does. The merge would decline much of what else Druid's task may ask for,
 * before it had opened a file. The caller owns the result. */
static struct json *reduce_task(const struct task_record *task)
{
    struct json *payload = json_parse_or_null(task->payload), *reduced = json_new_object();
    json_set(reduced, "granularitySpec", json_take(payload, "granularitySpec"));
    if (json_get(payload, "dimensionsSpec") != NULL)
        json_set(reduced, "dimensionsSpec",
                 json_parse_or_null("{\"dimensions\": [{\"type\": \"long\", \"name\": \"__time\"}]}"));
    if (json_get(payload, "metricsSpec") != NULL)
        json_set(reduced, "metricsSpec", json_new_array());
    json_free(payload);
    return reduced;
}

static bool assign(struct inspection *inspection, const struct runner_context *context, const struct task_record *task,
                   struct row_list *rows, struct error *err)
{
    struct visible_segments visible = visible_segments_build(rows);
    struct digest basis;
    if (!visible_segments_digest(&visible, task, &basis, err))
        return false;
    struct embedded_options options = *context->embedded;
    options.scratch_bytes = MIN_OF(options.scratch_bytes, MAX_FETCHED_BYTES);
    if (!scratch_make(options.scratch_directory, &inspection->scratch, err))
        return false;
    struct arena arena = {0};
    struct json *reduced = reduce_task(task);
    struct embedded_merge merge = embedded_merge_of_task(task, &visible, &arena);
    merge.task = reduced;
    merge.options = &options;
    merge.scratch_folder = inspection->scratch.path;
    merge.inspect_only = true;
    bool ok = child_assign(&inspection->child, &merge, inspection->storage, err);
    json_free(reduced);
    arena_free(&arena);
    return ok;
}

static void note_uninspected(const struct inspection *inspection, const char *why)
{
    log_debug("inputs_uninspected", "%s: %s", inspection->task_id, why);
}

struct inspection *inspection_start(const struct runner_context *context, const struct task_record *task)
{
    struct inspection *inspection = mem_alloc(1, sizeof *inspection);
    struct error err;
    struct row_list rows = {0};
    struct row_query filter = {task->datasource, .interval = task->interval};
    inspection->task_id = mem_strdup(task->id);
    inspection->deadline_ms = clock_monotonic_ms() + MAX_WAIT_MS;
    inspection->storage = storage_open(context->deep_storage, &err);
    bool ok = inspection->storage != NULL && rows_read(ledger_db(context->ledger), &filter, &rows, &err) &&
              assign(inspection, context, task, &rows, &err);
    row_list_free(&rows);
    if (ok)
        return inspection;
    note_uninspected(inspection, err.message);
    inspection_free(inspection);
    return NULL;
}

enum inspection_state inspection_poll(struct inspection *inspection, struct error *why)
{
    if (child_listen(&inspection->child, &inspection->latest) != CHILD_DONE) {
        if (clock_monotonic_ms() < inspection->deadline_ms)
            return INSPECTION_RUNNING;
        note_uninspected(inspection, "fetching them took too long");
        return INSPECTION_PASSED;
    }
    struct merge_result result;
    bool passed = child_collect(&inspection->child, &inspection->latest, inspection->storage, &result);
    child_dismiss(&inspection->child);
    *why = result.error;
    merge_result_free(&result);
    /* Any other hold would be about the reduced task. */
    enum hold hold = hold_of_error(why);
    if (hold >= HOLD_FIRST_OF_LOSS && hold <= HOLD_LAST_OF_LOSS)
        return INSPECTION_HOLDS;
    if (!passed)
        note_uninspected(inspection, why->message);
    return INSPECTION_PASSED;
}

void inspection_free(struct inspection *inspection)
{
    if (inspection == NULL)
        return;
    child_kill(&inspection->child);
    scratch_remove(&inspection->scratch);
    storage_close(inspection->storage);
    mem_free(inspection->task_id);
    mem_free(inspection);
}
