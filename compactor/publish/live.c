/* live.c: publishes through the Overlord's task actions, under REPLACE locks that a short `noop` task holds.
 * The order of the steps is what keeps concurrent appends; docs/runners.md gives the reason for each. */
#include "compactor/publish/publisher.h"

#include "common/random.h"
#include "segment/compact_task.h"
#include "segment/release.h"

#include <string.h>

#define PLACEHOLDER_PREFIX TASK_ID_PREFIX "commit_"

enum {
    DEFAULT_PRIORITY = 25,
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

/* Never as high as streaming's, which would lose its locks to ours. */
static int64_t priority_of(const struct task_record *task)
{
    struct json *payload = json_parse_or_null(task->payload);
    int64_t priority = json_get_int64(json_get(payload, "context"), "priority", DEFAULT_PRIORITY);
    json_free(payload);
    return MIN_OF(priority, LOCK_STREAMING_PRIORITY - 1);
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

/* A fresh id every time: Druid applies a task's upgrade rows again with each commit under its id. */
static struct json *new_noop(const char *datasource, int64_t priority, int64_t run_ms)
{
    char id[sizeof PLACEHOLDER_PREFIX + 24] = PLACEHOLDER_PREFIX;
    random_hex(id + strlen(id), sizeof id - strlen(id));
    struct json *task = new_action("noop");
    json_set_string(task, "id", id);
    json_set_string(task, "groupId", id);
    json_set_string(task, "dataSource", datasource);
    json_set_int64(task, "runTime", run_ms);
    json_set_int64(json_set(task, "context", json_new_object()), "priority", priority);
    return task;
}

/* Spares the cluster a placeholder whose locks would be refused. False if an earlier one of ours is in the way. */
static bool look_at_locks(struct commit_entry *entry, const struct lock_list *locks, int64_t priority)
{
    bool is_free = true;
    for (const struct lock *lock = locks->items; lock < locks->items + locks->count; lock++) {
        const struct target *target = commit_entry_target(entry, lock->interval);
        if (target == NULL || (lock->type == LOCK_APPEND && interval_contains(target->interval, lock->interval)))
            continue;
        if (text_starts_with(lock->group_id, PLACEHOLDER_PREFIX))
            is_free = false;
        else if (lock->priority >= priority)
            commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "%s holds a lock on %s: %s, priority %d", lock->group_id,
                                interval_format(lock->interval).text, lock_type_name(lock->type), lock->priority);
    }
    return is_free || entry->fate != COMMIT_ENTRY_OPEN;
}

/* The scheduler holds one slot for placeholders. More may use what is free, by default of a tenth of the cluster. */
static bool has_free_slot(const struct cluster *cluster, int32_t max_slots)
{
    int64_t used = 0;
    bool any_placeholder = false;
    for (size_t i = 0; i < cluster->tasks.count; i++) {
        used += cluster->tasks.items[i].slots;
        any_placeholder = any_placeholder || cluster->tasks.items[i].placeholder;
    }
    return !any_placeholder || used < (max_slots >= 0 ? max_slots : cluster->capacity / 10);
}

static bool survey(struct publication *publication, int64_t priority, bool *may_go, struct error *err)
{
    const char *datasource = datasource_of(publication);
    const struct cluster *cluster = overlord_survey(publication->context->overlord, &datasource, 1, err);
    if (cluster == NULL)
        return false;
    publication->can_mark = release_has(cluster->release, DRUID_MARK_TO_UPGRADE);
    *may_go = has_free_slot(cluster, publication->context->max_slots);
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        if (!release_is_tested(cluster->release) && !publication->context->allow_untested_druid)
            commit_entry_refuse(entry, COMMIT_ENTRY_DECLINED,
                                "publishing has not been tested on Druid %s; "
                                "embedded.allowUntestedDruid allows it",
                                cluster->version);
        else if (!look_at_locks(entry, &cluster->locks, priority))
            *may_go = false;
    }
    *may_go = *may_go && next_open(publication, NULL) != NULL;
    cluster_release(cluster);
    return true;
}

static bool submit_placeholder(struct publication *publication, int64_t priority, struct error *err)
{
    publication->placeholder = new_noop(datasource_of(publication), priority, publication->placeholder_ms);
    char *text = json_print(publication->placeholder);
    bool ok = ledger_confirm_lead(publication->context->ledger, err) &&
              overlord_submit(publication->context->overlord, text, err);
    free(text);
    return ok;
}

static struct json *lock_action(const char *type, struct interval interval)
{
    struct json *action = new_action(type);
    json_set_string(action, "interval", interval_format(interval).text);
    return action;
}

static bool take_locks(struct publication *publication, struct commit_entry *entry, struct error *err)
{
    for (size_t i = 0; i < entry->targets.count && entry->fate == COMMIT_ENTRY_OPEN; i++) {
        struct target *target = &entry->targets.items[i];
        struct json *action = lock_action("lockTryAcquire", target->interval);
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
    return next_open(publication, NULL) != NULL;
}

/* Takes `segments`. */
static bool mark_for_upgrade(const struct publication *publication, struct json *segments, struct error *err)
{
    if (json_first(segments) == NULL) {
        json_free(segments);
        return true;
    }
    struct json *action = new_action("markSegmentsToUpgrade");
    json_set_string(action, "dataSource", datasource_of(publication));
    json_set(action, "upgradeSegments", segments);
    struct json *reply = act_as(publication, publication->placeholder, action, err);
    bool ok = reply != NULL;
    json_free(reply);
    return ok;
}

static bool is_locked(const struct publication *publication, struct interval interval)
{
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        const struct target *target = commit_entry_target(entry, interval);
        if (target != NULL)
            return interval_contains(target->interval, interval);
    }
    return false;
}

/* An append that looked for locks just before ours were granted is recorded by nobody, but it has a pending row. */
static bool catch_racing_appends(struct publication *publication, struct error *err)
{
    if (!publication->can_mark) {
        clock_sleep_ms(APPEND_RACE_MS);
        return true;
    }
    struct row_query filter = {datasource_of(publication), .interval = publication->entries->task->interval};
    for (size_t i = 0; i < publication->entry_count; i++)
        filter.interval = interval_umbrella(filter.interval, publication->entries[i].task->interval);
    struct row_list pending = {0};
    bool ok = rows_read_pending(ledger_db(publication->context->ledger), &filter, &pending, err);
    if (ok) {
        struct json *segments = json_new_array();
        for (size_t i = 0; i < pending.count; i++) {
            if (is_locked(publication, pending.items[i].segment.interval))
                json_append(segments, row_payload(&pending.items[i]));
        }
        ok = mark_for_upgrade(publication, segments, err);
    }
    row_list_free(&pending);
    return ok;
}

/* Asks as a task that holds no lock: from the holder, Druid hides what was appended since. */
static bool list_again(struct publication *publication, struct error *err)
{
    struct json *action = new_action("segmentListUsed");
    json_set_string(action, "dataSource", datasource_of(publication));
    json_set_string(action, "visibility", "INCLUDING_OVERSHADOWED");
    struct json *intervals = json_set(action, "intervals", json_new_array());
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;)
        json_append(intervals, json_new_string(interval_format(entry->task->interval).text));
    struct json *stranger = new_noop(datasource_of(publication), DEFAULT_PRIORITY, 0);
    struct json *reply = act_as(publication, stranger, action, err);
    bool ok = reply != NULL && row_list_add_payloads(&publication->rows, json_get(reply, "result"), err);
    json_free(reply);
    json_free(stranger);
    return ok;
}

/* The list comes first. The other way round, an append between the two would be kept by us and by Druid. */
static bool find_kept(struct publication *publication, struct error *err)
{
    struct row_list marked = {0};
    bool ok = list_again(publication, err) && rows_read_marked_for_upgrade(ledger_db(publication->context->ledger),
                                                                           placeholder_id(publication), &marked, err);
    struct map files = {0};
    for (size_t i = 0; i < marked.count; i++)
        map_put(&files, marked.items[i].file, strlen(marked.items[i].file), &marked.items[i]);
    struct visible_segments visible = visible_segments_build(&publication->rows);
    for (struct commit_entry *entry = NULL; ok && (entry = next_open(publication, entry)) != NULL;)
        commit_entry_check(entry, &visible, &files, publication->can_mark);
    map_free(&files);
    row_list_free(&marked);
    return ok;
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

/* Finds a lost lock while the merged files can still be used again; after the commit is sent they can't. */
static bool confirm_locks(struct publication *publication, struct error *err)
{
    const char *id = placeholder_id(publication);
    struct json *locks = list_locks(publication, err);
    bool ok = locks != NULL;
    for (struct commit_entry *entry = NULL; ok && (entry = next_open(publication, entry)) != NULL;) {
        for (const struct target *target = entry->targets.items;
             ok && target < entry->targets.items + entry->targets.count; target++) {
            const struct json *lock = find_lock(locks, target);
            if (lock == NULL)
                ok = error_set(err, ERROR_FAILED, "%s ended before the commit; raise embedded.placeholderRunTime", id);
            else if (json_get_bool(lock, "revoked", false))
                commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "its lock on %s was revoked",
                                    interval_format(target->interval).text);
        }
    }
    json_free(locks);
    return ok;
}

static bool mark_upgraded(struct publication *publication, struct error *err)
{
    struct json *segments = json_new_array();
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        for (size_t i = 0; i < entry->upgraded.count; i++) {
            if (!entry->upgraded.items[i].in_commit)
                json_append(segments, row_payload(entry->upgraded.items[i].row));
        }
    }
    return mark_for_upgrade(publication, segments, err);
}

static bool lock_targets(struct publication *publication, struct error *err)
{
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        if (!take_locks(publication, entry, err))
            return false;
    }
    return true;
}

bool live_prepare(struct publication *publication, struct error *err)
{
    static bool (*const steps[])(struct publication *, struct error *) = {
        lock_targets, catch_racing_appends, find_kept, confirm_locks, mark_upgraded,
    };
    int64_t priority = priority_of(publication->entries->task);
    bool may_go;
    if (!survey(publication, priority, &may_go, err) || (may_go && !submit_placeholder(publication, priority, err)))
        return false;
    for (size_t i = 0; i < COUNT_OF(steps) && may_go; i++) {
        if (!steps[i](publication, err))
            return false;
        may_go = may_go_on(publication);
    }
    publication->ready = may_go;
    return true;
}

/* Moves the entries of `more` to the end of `list`, and frees it. */
static void append_all(struct json *list, struct json *more)
{
    while (json_first(more) != NULL)
        json_append(list, json_detach(more, json_first(more)));
    json_free(more);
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
    struct json *action = new_action("segmentTransactionalReplace");
    struct json *segments = json_set(action, "segments", json_new_array());
    for (struct commit_entry *entry = NULL; (entry = next_open(publication, entry)) != NULL;) {
        append_all(segments, commit_entry_own_segments(entry));
        append_all(segments, commit_entry_upgraded_segments(entry));
    }
    struct json *reply = overlord_action(publication->context->overlord, publication->placeholder, action, err);
    if (reply == NULL && err->kind == ERROR_FAILED && has_lost_locks(publication))
        error_set(err, ERROR_CONFLICT, "its lock was revoked or ran out just before the commit");
    bool ok = reply != NULL && check_inserted(json_get(reply, "result"), segments, err);
    for (struct commit_entry *entry = NULL; ok && (entry = next_open(publication, entry)) != NULL;)
        entry->fate = COMMIT_ENTRY_COMMITTED;
    json_free(reply);
    json_free(action);
    return ok;
}

/* Only a courtesy: the placeholder's end frees them too. */
void live_release_locks(struct publication *publication)
{
    struct error ignored;
    for (const struct commit_entry *entry = publication->entries;
         entry < publication->entries + publication->entry_count; entry++) {
        for (size_t i = 0; i < entry->targets.count && entry->targets.items[i].version != NULL; i++) {
            struct json *reply = act_as(publication, publication->placeholder,
                                        lock_action("lockRelease", entry->targets.items[i].interval), &ignored);
            if (reply == NULL)
                return;
            json_free(reply);
        }
    }
}
