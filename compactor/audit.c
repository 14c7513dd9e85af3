#include "compactor/audit.h"

#include "common/log.h"
#include "compactor/publish/publication.h"
#include "compactor/report.h"
#include "compactor/task.h"

#include <string.h>

enum {
    REPAIR_PLACEHOLDER_MS = 10000
};

struct audit {
    const struct runner_context *context;
    struct task_record *task;
    struct row_list newer; /* used or not, of versions above every input's */
    struct {
        const struct segment_row **items; /* one row of each chunk among them that holds a compacted segment */
        size_t count, capacity;
    } chunks;
};

static bool same_chunk(const struct segment *a, const struct segment *b)
{
    return interval_equal(a->interval, b->interval) && text_equal(a->version, b->version);
}

static bool read_newer(struct audit *audit, struct error *err)
{
    const struct task_record *task = audit->task;
    struct row_filter filter = {task->datasource, task->interval, .with_unused = true, .above_version = ""};
    for (size_t i = 0; i < task->input_count; i++) {
        if (segment_version_compare(task->inputs[i].version, filter.above_version) > 0)
            filter.above_version = task->inputs[i].version;
    }
    if (!rows_read(ledger_db(audit->context->ledger), &filter, &audit->newer, err))
        return false;
    for (const struct segment_row *row = audit->newer.items; row < audit->newer.items + audit->newer.count; row++) {
        bool is_known = audit->chunks.count > 0 &&
                        same_chunk(&audit->chunks.items[audit->chunks.count - 1]->segment, &row->segment);
        if (row->has_state && !is_known)
            *LIST_PUSH(&audit->chunks) = row;
    }
    return true;
}

/* The lowest of the compacted chunks that covers the interval with a version above `version`; NULL if none does. */
static const struct segment *chunk_above(const struct audit *audit, struct interval interval, const char *version)
{
    const struct segment *lowest = NULL;
    for (size_t i = 0; i < audit->chunks.count; i++) {
        const struct segment *chunk = &audit->chunks.items[i]->segment;
        if (interval_contains(chunk->interval, interval) && segment_version_compare(chunk->version, version) > 0 &&
            (lowest == NULL || segment_version_compare(chunk->version, lowest->version) < 0))
            lowest = chunk;
    }
    return lowest;
}

/* A lock's version is the moment at which it was granted. INSTANT_MAX for any other version. */
static int64_t granted_ms(const char *version)
{
    struct error ignored;
    int64_t instant_ms;
    return instant_parse(version, strlen(version), &instant_ms, &ignored) ? instant_ms : INSTANT_MAX;
}

/* Keeps a finding that an earlier call made, since a repair removes the evidence. */
PRINTF_LIKE(2) static void note_finding(struct task_record *task, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (task->finding == NULL)
        task_record_set(task, &task->finding, buffer_text(&text));
    buffer_free(&text);
}

/* An append that committed after a lock was granted, and whose file no later version names. `last_holders` gives for
 * each file the row with the highest version. */
static bool is_lost(const struct audit *audit, const struct segment_row *row, const struct map *last_holders)
{
    const struct segment *above = chunk_above(audit, row->segment.interval, row->segment.version);
    if (above == NULL || row->segment.created_ms < granted_ms(above->version) ||
        row->segment.shard_type == SHARD_TOMBSTONE)
        return false;
    return map_get(last_holders, row->file, strlen(row->file)) == row &&
           task_find_input(audit->task, &row->segment) == NULL;
}

static struct map find_last_holders(struct row_list *rows)
{
    struct map holders = {0};
    for (struct segment_row *row = rows->items; row < rows->items + rows->count; row++) {
        const struct segment_row *known = map_get(&holders, row->file, strlen(row->file));
        if (known == NULL || segment_version_compare(row->segment.version, known->segment.version) > 0)
            map_put(&holders, row->file, strlen(row->file), row);
    }
    return holders;
}

/* Publishes the chunk once more with all that it holds, and the lost segments beside them. */
static bool repair(const struct audit *audit, const struct segment *chunk, const cJSON *lost, struct error *err)
{
    struct share share = {.task = audit->task, .outputs = lost, .repairs_version = chunk->version};
    struct publication publication = {
        .context = audit->context,
        .shares = &share,
        .share_count = 1,
        .placeholder_ms = REPAIR_PLACEHOLDER_MS,
    };
    bool ok = publication_prepare(&publication, err) && (!publication.ready || publication_commit(&publication, err));
    publication_close(&publication);
    if (ok && share.fate == SHARE_COMMITTED) {
        log_warning("append_restored", "%s: %d lost segments of %s are visible again", audit->task->id,
                    cJSON_GetArraySize(lost), interval_format(chunk->interval).text);
    } else if (ok && (share.fate == SHARE_OPEN || share.fate == SHARE_PREEMPTED)) {
        return error_set(err, ERROR_CONFLICT, "the repair of %s must wait: %s", interval_format(chunk->interval).text,
                         share.fate == SHARE_OPEN ? "an earlier commit still holds its lock or slot"
                                                  : share.why.message);
    } else if (ok) {
        *err = share.why;
        err->kind = ERROR_UNSUPPORTED;
        return false;
    }
    return ok;
}

/* The chunk into which a lost row belongs: the newest above it, provided that it is still used and is the one that hid
 * the row or carries data of that one. Otherwise somebody has since replaced or dropped the interval on purpose. */
static const struct segment *home_of(const struct audit *audit, const struct segment_row *lost,
                                     const struct map *last_holders)
{
    const struct segment *hider = chunk_above(audit, lost->segment.interval, lost->segment.version);
    const struct segment_row *newest = NULL;
    const struct segment_row *end = audit->newer.items + audit->newer.count;
    for (const struct segment_row *row = audit->newer.items; row < end; row++) {
        if (row->used && interval_overlaps(row->segment.interval, lost->segment.interval) &&
            (newest == NULL || segment_version_compare(row->segment.version, newest->segment.version) > 0))
            newest = row;
    }
    for (const struct segment_row *row = audit->newer.items; row < end && newest != NULL; row++) {
        const struct segment_row *holder = map_get(last_holders, row->file, strlen(row->file));
        bool is_carried = holder != NULL && row->segment.shard_type != SHARD_TOMBSTONE &&
                          same_chunk(&holder->segment, &newest->segment);
        if (same_chunk(&row->segment, hider) && (is_carried || same_chunk(hider, &newest->segment)))
            return &newest->segment;
    }
    return NULL;
}

/* Repairs one chunk, if any needs it. */
static bool repair_first(struct audit *audit, struct row_list *late, bool *repaired, struct error *err)
{
    struct map last_holders = find_last_holders(late);
    const struct segment *chunk = NULL;
    cJSON *lost = cJSON_CreateArray();
    for (const struct segment_row *row = late->items; row < late->items + late->count; row++) {
        if (!is_lost(audit, row, &last_holders))
            continue;
        note_finding(audit->task, "the compaction hid segment %s, which was appended while it ran", row->id);
        const struct segment *home = home_of(audit, row, &last_holders);
        if (home == NULL || (chunk != NULL && !same_chunk(home, chunk)))
            continue;
        chunk = home;
        cJSON *payload = row_payload(row);
        json_set_string(payload, "interval", interval_format(chunk->interval).text);
        cJSON_AddItemToArray(lost, payload);
    }
    *repaired = chunk != NULL;
    bool ok = chunk == NULL ||
              (ledger_save_task(audit->context->ledger, audit->task, err) && repair(audit, chunk, lost, err));
    cJSON_Delete(lost);
    map_free(&last_holders);
    return ok;
}

static bool check_appends(struct audit *audit, bool *repaired, struct error *err)
{
    int64_t first_grant_ms = INSTANT_MAX;
    for (size_t i = 0; i < audit->chunks.count; i++)
        first_grant_ms = MIN_OF(first_grant_ms, granted_ms(audit->chunks.items[i]->segment.version));
    if (audit->context->overlord == NULL || first_grant_ms == INSTANT_MAX)
        return true;
    struct instant_text since = instant_format(first_grant_ms);
    struct row_filter filter = {audit->task->datasource, audit->task->interval, .with_unused = true,
                                .created_since = since.text};
    struct row_list late = {0};
    bool ok =
        rows_read(ledger_db(audit->context->ledger), &filter, &late, err) && repair_first(audit, &late, repaired, err);
    row_list_free(&late);
    return ok;
}

/* A runner that knows its outputs notes their ids. Druid's are those of the first new version that it did not carry
 * over; appends have no state. */
static bool was_written(const struct audit *audit, const struct map *outputs, const struct segment_row *row)
{
    if (outputs->count > 0)
        return map_get(outputs, row->id, strlen(row->id)) != NULL;
    return row->has_state && row->ancestor == NULL &&
           same_chunk(&row->segment, chunk_above(audit, row->segment.interval, ""));
}

static bool keeps_every_row(const struct segment_row *row)
{
    cJSON *payload = row_payload(row);
    const cJSON *state = json_get(payload, "lastCompactionState");
    bool keeps = !json_get_bool(json_get(state, "granularitySpec"), "rollup", true) &&
                 json_get(json_get(state, "transformSpec"), "filter") == NULL;
    cJSON_Delete(payload);
    return keeps;
}

/* REPORT_UNKNOWN unless every input has a count, and is wholly visible. */
static int64_t count_input_rows(const struct task_record *task)
{
    int64_t rows = 0;
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        if (!input->rewritten || input->tombstone)
            continue;
        if (input->rows < 0 || input->clipped)
            return REPORT_UNKNOWN;
        rows += input->rows;
    }
    return rows;
}

static void conclude(struct audit *audit)
{
    struct task_record *task = audit->task;
    struct error ignored;
    cJSON *note = task->runner_note != NULL ? json_parse(task->runner_note, strlen(task->runner_note), &ignored) : NULL;
    const cJSON *ids = json_get(note, "outputs");
    struct map outputs = {0};
    for (cJSON *id = ids != NULL ? ids->child : NULL; id != NULL && cJSON_IsString(id); id = id->next)
        map_put(&outputs, id->valuestring, strlen(id->valuestring), id);

    struct published_segment *written = mem_alloc(audit->newer.count, sizeof *written);
    size_t count = 0;
    int64_t rows_out = 0;
    bool comparable = true;
    for (size_t i = 0; i < audit->newer.count && task->outcome == OUTCOME_SUCCEEDED; i++) {
        const struct segment_row *row = &audit->newer.items[i];
        if (!was_written(audit, &outputs, row))
            continue;
        bool is_tombstone = row->segment.shard_type == SHARD_TOMBSTONE;
        written[count++] = (struct published_segment){row->segment.interval, row->segment.size_bytes,
                                                      is_tombstone ? 0 : row->segment.rows};
        comparable = comparable && written[count - 1].rows >= 0 && (!task->may_drop_rows || keeps_every_row(row));
        rows_out += written[count - 1].rows;
    }
    /* More is no fault in Druid's task, which also reads what was appended since it was planned. */
    int64_t rows_in = count_input_rows(task);
    if (count > 0 && comparable && rows_in != REPORT_UNKNOWN &&
        (rows_out < rows_in || (rows_out > rows_in && outputs.count > 0)))
        note_finding(task, "its inputs had %s rows but its output has %s, with no rollup or filter to explain that",
                     text_count(rows_in).text, text_count(rows_out).text);
    char *report = report_conclude(task->report, written, count, task->error, task->finding);
    task_record_set(task, &task->report, report);
    free(report);
    free(written);
    map_free(&outputs);
    cJSON_Delete(note);
}

/* What no retry will mend must not keep the task open. It becomes a finding. */
static bool is_beyond_help(struct task_record *task, const struct error *err)
{
    if (err->kind != ERROR_UNSUPPORTED && err->kind != ERROR_CORRUPT)
        return false;
    const char *finding =
        task->finding != NULL
            ? arena_printf(&task->arena, "%s, and it can't be restored: %s", task->finding, err->message)
            : arena_printf(&task->arena, "its result can't be checked: %s", err->message);
    task->finding = finding;
    return true;
}

bool audit_task(const struct runner_context *context, struct task_record *task, struct error *err)
{
    bool ok = true;
    /* A repair is a commit like any other, so it is audited in turn. */
    for (bool repaired = true; ok && repaired;) {
        struct audit audit = {.context = context, .task = task};
        repaired = false;
        ok = task->outcome == OUTCOME_DECLINED || (read_newer(&audit, err) && check_appends(&audit, &repaired, err));
        if (!ok && is_beyond_help(task, err)) {
            ok = true;
            repaired = false;
        }
        if (ok && !repaired)
            conclude(&audit);
        free(audit.chunks.items);
        row_list_free(&audit.newer);
    }
    return ok;
}
