/* live.c: publishes through the Overlord's task actions, under REPLACE locks that a short `noop` task holds.
 * The order of the steps is what keeps concurrent appends; docs/publishing.md has the races. */
#include "compactor/publish/live.h"

#include "common/log.h"
#include "common/random.h"
#include "compactor/publish/schema_mapping.h"
#include "segment/compact_task.h"
#include "segment/release.h"

#include <stdio.h>
#include <string.h>

#define PLACEHOLDER_PREFIX TASK_ID_PREFIX "commit_"

enum {
    APPEND_RACE_MS = 1000, /* an append that missed a new lock has been seen to commit 170 ms after it */
};

static const char *datasource_of(const struct publication *publication)
{
    return publication->entries->task->datasource;
}

static const char *placeholder_id(const struct publication *publication)
{
    return json_get_string(publication->placeholder, "id", "");
}

static struct json *new_action(const char *type)
{
    struct json *action = json_new_object();
    json_set_string(action, "type", type);
    return action;
}

/* Takes `action`, and returns the whole reply. */
static struct json *act_as(const struct publication *publication, const struct json *task, struct json *action,
                           struct error *err)
{
    struct json *reply = overlord_action(publication->context->overlord, task, action, err);
    json_free(action);
    return reply;
}

/* Without an id it gets a fresh one: Druid applies a task's upgrade rows again with each commit under its id. */
static struct json *new_noop(const char *id, const char *datasource, int64_t priority, int64_t run_ms)
{
    char fresh[sizeof PLACEHOLDER_PREFIX + 24] = PLACEHOLDER_PREFIX;
    random_hex(fresh + strlen(fresh), sizeof fresh - strlen(fresh));
    id = id != NULL ? id : fresh;
    struct json *task = new_action("noop");
    json_set_string(task, "id", id);
    json_set_string(task, "groupId", id);
    json_set_string(task, "dataSource", datasource);
    json_set_int64(task, "runTime", run_ms);
    json_set_int64(json_set(task, "context", json_new_object()), "priority", priority);
    return task;
}

/* Spares the cluster a placeholder whose locks would be refused. False if an earlier one of ours is in the way. */
static bool look_at_locks(struct publication *publication, struct commit_entry *entry, const struct lock_list *locks,
                          int64_t priority)
{
    const struct lock *ours = NULL;
    for (const struct lock *lock = locks->items; lock < locks->items + locks->count; lock++) {
        const struct target *target = commit_entry_target(entry, lock->interval);
        if (target == NULL || lock->type == LOCK_KILL ||
            (lock->type == LOCK_APPEND && interval_contains(target->interval, lock->interval)))
            continue;
        if (text_starts_with(lock->group_id, PLACEHOLDER_PREFIX) ||
            text_starts_with(lock->group_id, WORKER_TASK_PREFIX))
            ours = lock;
        else if (lock->priority >= priority)
            commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "%s holds a lock on %s: %s, priority %d", lock->group_id,
                                interval_format(lock->interval).text, lock_type_name(lock->type), lock->priority);
    }
    if (ours == NULL || entry->fate != COMMIT_ENTRY_OPEN)
        return true;
    snprintf(publication->waits_for, sizeof publication->waits_for,
             "the end of the placeholder %s, which has a lock on %s", ours->group_id,
             interval_format(ours->interval).text);
    return false;
}

/* The scheduler holds one slot for placeholders. More may use what is free. */
static bool has_free_slot(struct publication *publication, const struct cluster *cluster)
{
    int64_t used = 0;
    const char *placeholder = NULL;
    for (size_t i = 0; i < cluster->tasks.count; i++) {
        used += cluster->tasks.items[i].slots;
        if (cluster->tasks.items[i].placeholder)
            placeholder = cluster->tasks.items[i].id;
    }
    int32_t allowed = cluster_compaction_slots(cluster, publication->context->max_slots);
    if (placeholder == NULL || used < allowed)
        return true;
    snprintf(publication->waits_for, sizeof publication->waits_for,
             "a task slot: maxSlots allows %d, and the placeholder %s has not yet ended", (int)allowed, placeholder);
    return false;
}

/* What the outputs hold that a Historical of this release would not load, or would misread; NULL if nothing. */
static const char *find_unreadable(const struct data_segment_list *outputs, int release)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const struct data_segment *output = &outputs->items[i];
        if (output->binary_version >= 10 && release_lacks(release, DRUID_FORMAT_V10))
            return "format v10, which embedded.segmentFormat asks for";
        if (output->projections.count == 0 || !release_lacks(release, DRUID_PROJECTION_FILTERS))
            continue;
        struct json *state = json_parse_or_null(output->state);
        bool has_filter = false;
        JSON_EACH(projection, json_get(state, "projections")) {
            has_filter |= json_get(projection, "filter") != NULL;
        }
        json_free(state);
        if (has_filter)
            return "a projection with a filter";
    }
    return NULL;
}

static bool survey(struct publication *publication, int64_t priority, bool *may_go, struct error *err)
{
    const char *datasource = datasource_of(publication);
    const struct cluster *cluster = overlord_survey(publication->context->overlord, &datasource, 1, err);
    if (cluster == NULL)
        return false;
    publication->can_mark = release_has(cluster->release, DRUID_MARK_TO_UPGRADE);
    *may_go = publication->holder_id != NULL || has_free_slot(publication, cluster);
    EACH_OPEN_ENTRY(entry, publication) {
        const char *unreadable = find_unreadable(entry->outputs, cluster->release);
        if (unreadable != NULL)
            commit_entry_refuse(entry, COMMIT_ENTRY_DECLINED, "Druid %s can't read %s", cluster->version, unreadable);
        else if (!release_is_tested(cluster->release) && !publication->context->allow_untested_druid)
            commit_entry_refuse(entry, COMMIT_ENTRY_DECLINED,
                                "publishing has not been tested on Druid %s; "
                                "embedded.allowUntestedDruid allows it",
                                cluster->version);
        else if (!look_at_locks(publication, entry, &cluster->locks, priority))
            *may_go = false;
    }
    *may_go = *may_go && publication_next_open(publication, NULL) != NULL;
    cluster_release(cluster);
    return true;
}

/* A peon that only sleeps needs no lookups, and no code that is compiled well. */
static void add_context(struct json *context, const char *configured)
{
    json_set_string(context, "lookupLoadingMode", "NONE");
    json_set_string(context, "broadcastDatasourceLoadingMode", "NONE");
    json_set_string(context, "druid.indexer.runner.javaOpts", "-XX:TieredStopAtLevel=1");
    struct json *given = json_parse_or_null(configured);
    JSON_EACH(member, given) {
        if (!text_equal(json_key(member), "priority"))
            json_set(context, json_key(member), json_copy(member));
    }
    json_free(given);
}

static bool submit_placeholder(struct publication *publication, int64_t priority, struct error *err)
{
    publication->placeholder =
        new_noop(publication->holder_id, datasource_of(publication), priority, publication->placeholder_ms);
    /* Of the task that an action names, Druid looks at no more than a `noop` has. */
    if (publication->holder_id != NULL)
        return ledger_confirm_lead(publication->context->ledger, err);
    add_context(json_member(publication->placeholder, "context"), publication->context->placeholder_context);
    publication->submitted_at = clock_monotonic_ms();
    char *text = json_print(publication->placeholder);
    bool ok = ledger_confirm_lead(publication->context->ledger, err) &&
              overlord_submit(publication->context->overlord, text, err);
    mem_free(text);
    return ok;
}

static bool take_locks(struct publication *publication, struct commit_entry *entry, struct error *err)
{
    for (size_t i = 0; i < entry->targets.count && entry->fate == COMMIT_ENTRY_OPEN; i++) {
        struct target *target = &entry->targets.items[i];
        struct json *action = new_action("lockTryAcquire");
        json_set_string(action, "interval", interval_format(target->interval).text);
        json_set_string(action, "lockType", "REPLACE");
        struct json *reply = act_as(publication, publication->placeholder, action, err);
        if (reply == NULL)
            return false;
        const struct json *lock = json_get(reply, "result");
        target->version = arena_strdup(&publication->arena, json_get_string(lock, "version", NULL));
        if (target->version == NULL || json_get_bool(lock, "revoked", false))
            commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "Druid refused the lock on %s",
                                interval_format(target->interval).text);
        json_free(reply);
    }
    return true;
}

/* An append to a locked chunk that gets no new segment would be upgraded alone, and hide the chunk's older rows.
 * So an entry that drops out after it has locked spoils the placeholder for all. */
static bool may_go_on(const struct publication *publication)
{
    for (const struct commit_entry *entry = publication->entries;
         entry < publication->entries + publication->entry_count; entry++) {
        if (entry->fate != COMMIT_ENTRY_OPEN && entry->targets.count > 0 && entry->targets.items->version != NULL)
            return false;
    }
    return publication_next_open(publication, NULL) != NULL;
}

static const char *oldest_lock_version(const struct publication *publication)
{
    const char *oldest = NULL;
    EACH_OPEN_ENTRY(entry, publication) {
        for (size_t i = 0; i < entry->targets.count; i++) {
            const char *version = entry->targets.items[i].version;
            if (oldest == NULL || segment_version_compare(version, oldest) < 0)
                oldest = version;
        }
    }
    return oldest;
}

/* Druid files a mark under whichever task holds the REPLACE lock just then. If ours was lost a moment before, that task
 * would carry the segment over beside the rows that replace it. A mark can't be taken back, so the task is stopped. */
static bool check_marks(struct publication *publication, const struct data_segment_list *segments, struct error *err)
{
    const struct runner_context *context = publication->context;
    struct misfiled_mark misfiled;
    if (!rows_find_misfiled_mark(ledger_db(context->ledger), placeholder_id(publication),
                                 oldest_lock_version(publication), segments, &publication->arena, &misfiled, err))
        return false;
    if (misfiled.task_id == NULL)
        return true;

    struct error failure;
    bool stopped = overlord_shutdown(context->overlord, misfiled.task_id, &failure);
    if (!stopped)
        log_failure(LOG_LEVEL_ERROR, "shutdown_failed", &failure);
    EACH_OPEN_ENTRY(entry, publication) {
        commit_entry_refuse(
            entry, COMMIT_ENTRY_PREEMPTED,
            "its lock was lost as it asked Druid to keep segment %s, so task %s would keep that too, and "
            "double its rows: %s; run that task again, also if it has succeeded",
            misfiled.segment_id, misfiled.task_id,
            stopped ? "tamp has shut the task down" : "shut the task down, which tamp could not");
        entry->why_is_finding = true;
    }
    return true;
}

static struct json *payloads_of(const struct data_segment_list *segments)
{
    struct json *payloads = json_new_array();
    for (size_t i = 0; i < segments->count; i++)
        json_append(payloads, data_segment_to_json(&segments->items[i]));
    return payloads;
}

static bool mark_for_upgrade(struct publication *publication, const struct data_segment_list *segments,
                             struct error *err)
{
    if (segments->count == 0)
        return true;
    struct json *action = new_action("markSegmentsToUpgrade");
    json_set_string(action, "dataSource", datasource_of(publication));
    json_set(action, "upgradeSegments", payloads_of(segments));
    struct json *reply = act_as(publication, publication->placeholder, action, err);
    bool answered = reply != NULL;
    json_free(reply);

    /* A call whose reply was lost may have been carried out, so it is checked too. */
    struct error later;
    bool checked = check_marks(publication, segments, answered ? err : &later);
    return answered && checked;
}

static bool is_locked(const struct publication *publication, struct interval interval)
{
    EACH_OPEN_ENTRY(entry, publication) {
        const struct target *target = commit_entry_target(entry, interval);
        if (target != NULL)
            return interval_contains(target->interval, interval);
    }
    return false;
}

static struct interval umbrella_of(const struct publication *publication)
{
    struct interval umbrella = publication->entries->task->interval;
    for (size_t i = 1; i < publication->entry_count; i++)
        umbrella = interval_umbrella(umbrella, publication->entries[i].task->interval);
    return umbrella;
}

/* An append that looked for locks just before ours were granted is recorded by nobody, but it has a pending row. */
static bool catch_racing_appends(struct publication *publication, struct error *err)
{
    if (!publication->can_mark) {
        clock_sleep_ms(APPEND_RACE_MS);
        return true;
    }
    struct row_query filter = {datasource_of(publication), .interval = umbrella_of(publication)};
    struct row_list pending = {0};
    struct data_segment_list locked = {0};
    bool ok = rows_read_pending(ledger_db(publication->context->ledger), &filter, &pending, err);
    if (ok) {
        for (size_t i = 0; i < pending.count; i++) {
            if (is_locked(publication, pending.items[i].data.segment.interval))
                *LIST_PUSH(&locked) = pending.items[i].data;
        }
        ok = mark_for_upgrade(publication, &locked, err);
    }
    data_segment_list_free(&locked);
    row_list_free(&pending);
    return ok;
}

/* Asks as a task that holds no lock: from the holder, Druid hides what was appended since. */
static bool list_used(struct publication *publication, struct error *err)
{
    struct json *action = new_action("segmentListUsed");
    json_set_string(action, "dataSource", datasource_of(publication));
    json_set_string(action, "visibility", "INCLUDING_OVERSHADOWED");
    struct json *intervals = json_set(action, "intervals", json_new_array());
    EACH_OPEN_ENTRY(entry, publication)
        json_append(intervals, json_new_string(interval_format(entry->task->interval).text));
    struct json *stranger = new_noop(NULL, datasource_of(publication), 0, 0);
    struct json *reply = act_as(publication, stranger, action, err);
    bool ok = reply != NULL && row_list_add_payloads(&publication->rows, json_get(reply, "result"), err);
    json_free(reply);
    json_free(stranger);
    return ok;
}

/* Applies the rule of commit_entry.h to what is visible now, which also finds the segments that must be upgraded. */
static bool check_entries(struct publication *publication, struct error *err)
{
    struct row_list marked = {0};
    if (!rows_read_marked_for_upgrade(ledger_db(publication->context->ledger), placeholder_id(publication), &marked,
                                      err)) {
        row_list_free(&marked);
        return false;
    }
    struct map files = {0};
    for (struct segment_row *row = marked.items; row < marked.items + marked.count; row++)
        map_put(&files, row_file(row), strlen(row_file(row)), row);
    struct visible_segments visible = visible_segments_build(&publication->rows);
    EACH_OPEN_ENTRY(entry, publication)
        commit_entry_check(entry, &visible, &files, publication->can_mark);
    map_free(&files);
    row_list_free(&marked);
    return true;
}

/* Whether the commit will list a file that an earlier row names, and whose schema only that row can tell. */
static bool lists_old_files(const struct commit_entry *entry)
{
    for (size_t i = 0; i < entry->targets.count; i++) {
        if (entry->targets.items[i].in_commit_count > 0)
            return true;
    }
    for (size_t i = 0; i < entry->outputs->count; i++) {
        if (entry->outputs->items[i].schema == NULL && !data_segment_is_tombstone(&entry->outputs->items[i]))
            return true;
    }
    return false;
}

/* A cluster that keeps no schemas is sent none: its Overlord may lack the extension that reads some aggregator. */
static bool read_schemas(struct publication *publication, struct error *err)
{
    if (!rows_can_have_schemas(ledger_db(publication->context->ledger), &publication->sends_schemas, err))
        return false;
    if (!publication->sends_schemas)
        return true;
    EACH_OPEN_ENTRY(entry, publication) {
        struct row_query filter = {datasource_of(publication), entry->task->interval, .with_unused = true,
                                   .only_with_schema = true};
        if (lists_old_files(entry) &&
            !rows_read(ledger_db(publication->context->ledger), &filter, &publication->rows_with_schema, err))
            return false;
    }
    return true;
}

static struct json *list_locks(const struct publication *publication, struct error *err)
{
    return overlord_task_locks(publication->context->overlord, placeholder_id(publication), datasource_of(publication),
                               err);
}

static const struct json *find_lock(const struct json *locks, const struct target *target)
{
    struct interval_text interval = interval_format(target->interval);
    const struct json *lock = json_first(locks);
    while (lock != NULL && !(text_equal(json_get_string(lock, "interval", NULL), interval.text) &&
                             text_equal(json_get_string(lock, "version", NULL), target->version)))
        lock = json_next(lock);
    return lock;
}

static bool confirm_locks(struct publication *publication, struct error *err)
{
    struct json *locks = list_locks(publication, err);
    if (locks == NULL)
        return false;
    bool has_ended = false;
    EACH_OPEN_ENTRY(entry, publication) {
        for (size_t i = 0; i < entry->targets.count && !has_ended; i++) {
            const struct target *target = &entry->targets.items[i];
            const struct json *lock = find_lock(locks, target);
            has_ended = lock == NULL;
            if (json_get_bool(lock, "revoked", false))
                commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "its lock on %s was revoked",
                                    interval_format(target->interval).text);
        }
    }
    json_free(locks);
    if (has_ended)
        return error_set(err, ERROR_FAILED, "%s ended before the commit; raise embedded.placeholderRunTime",
                         placeholder_id(publication));
    return true;
}

static bool mark_upgraded(struct publication *publication, struct error *err)
{
    struct data_segment_list segments = {0};
    EACH_OPEN_ENTRY(entry, publication) {
        for (size_t i = 0; i < entry->upgraded.count; i++) {
            if (!entry->upgraded.items[i].in_commit)
                *LIST_PUSH(&segments) = entry->upgraded.items[i].row->data;
        }
    }
    bool ok = mark_for_upgrade(publication, &segments, err);
    data_segment_list_free(&segments);
    return ok;
}

/* Returning true before the end leaves the publication not ready: its open entries are tried again later. */
bool live_prepare(struct publication *publication, struct error *err)
{
    /* 1. Spare the cluster a placeholder that could do nothing. */
    int64_t priority = publication_priority(publication->entries->task);
    bool may_go;
    if (!survey(publication, priority, &may_go, err))
        return false;
    if (!may_go)
        return true;

    /* 2. Druid grants locks only to an active task. Each lock gives its chunk the new version. */
    if (!submit_placeholder(publication, priority, err))
        return false;
    EACH_OPEN_ENTRY(entry, publication) {
        if (!take_locks(publication, entry, err))
            return false;
    }
    if (!may_go_on(publication))
        return true;

    /* 3. From here on Druid records every append, but for those that were already on their way. */
    if (!catch_racing_appends(publication, err))
        return false;
    if (!may_go_on(publication))
        return true;

    /* 4. The list comes before Druid's records. The other way round, an append between the two would be kept both by
     * us and by Druid. */
    if (!list_used(publication, err))
        return false;
    if (!check_entries(publication, err))
        return false;
    if (!may_go_on(publication))
        return true;
    if (!read_schemas(publication, err))
        return false;

    /* 5. Find a lost lock while the merged files can still be used again; after the commit is sent they can't. */
    if (!confirm_locks(publication, err))
        return false;
    if (!may_go_on(publication))
        return true;

    /* 6. Right after that look, since a mark goes to whoever holds the lock. */
    if (!mark_upgraded(publication, err))
        return false;
    publication->ready = may_go_on(publication);
    return true;
}

/* Druid can report success and insert nothing. */
static bool check_inserted(const struct json *result, const struct json *segments, struct error *err)
{
    if (!json_get_bool(result, "success", false))
        return error_set(err, ERROR_FAILED, "Druid refused the commit: %s",
                         json_get_string(result, "errorMsg", "it gave no reason"));
    const struct json *inserted = json_get(result, "segments");
    struct map ids = {0};
    for (struct json *row = json_is_array(inserted) ? json_first(inserted) : NULL; row != NULL; row = json_next(row)) {
        const char *id = json_get_string(row, "identifier", "");
        map_put(&ids, id, strlen(id), row);
    }
    bool ok = true;
    for (const struct json *segment = json_first(segments); ok && segment != NULL; segment = json_next(segment)) {
        const char *id = json_get_string(segment, "identifier", "");
        ok = map_get(&ids, id, strlen(id)) != NULL || error_set(err, ERROR_FAILED, "Druid's commit left out %s", id);
    }
    map_free(&ids);
    return ok;
}

/* The Overlord gives the same status for a lost lock as for any other failure. */
static bool has_lost_locks(const struct publication *publication)
{
    struct error ignored;
    struct json *locks = list_locks(publication, &ignored);
    bool lost = locks != NULL && json_first(locks) == NULL;
    JSON_EACH(lock, locks)
        lost = lost || json_get_bool(lock, "revoked", false);
    json_free(locks);
    return lost;
}

bool live_commit(struct publication *publication, struct error *err)
{
    struct data_segment_list segments = {0};
    EACH_OPEN_ENTRY(entry, publication) {
        commit_entry_add_outputs(entry, &segments);
        commit_entry_add_upgraded(entry, &segments);
    }
    struct json *action = new_action("segmentTransactionalReplace");
    const struct json *payloads = json_set(action, "segments", payloads_of(&segments));
    if (publication->sends_schemas)
        json_set(action, "segmentSchemaMapping", schema_mapping_build(&segments, &publication->rows_with_schema));
    data_segment_list_free(&segments);

    bool ok = false;
    struct json *reply = overlord_action(publication->context->overlord, publication->placeholder, action, err);
    if (reply != NULL)
        ok = check_inserted(json_get(reply, "result"), payloads, err);
    else if (err->kind == ERROR_FAILED && has_lost_locks(publication))
        error_set(err, ERROR_CONFLICT, "its lock was revoked or ran out just before the commit");
    json_free(reply);
    json_free(action);
    return ok;
}
