#include "coordinator/plan/verdict/reason.h"

#include "common/map.h"

#include <inttypes.h>
#include <string.h>

enum {
    SHOWN_VALUE_BYTES = 80
};

/* Counts the segments that share each difference. */
struct census {
    struct arena *arena;
    struct map by_text;
    struct buffer key;
};

static void count_difference(struct census *census, const struct difference *difference, int64_t segments)
{
    buffer_set_size(&census->key, 0);
    buffer_printf(&census->key, "%s\n%s", difference->field, difference->actual);
    struct counted_difference *counted = map_get(&census->by_text, census->key.data, census->key.size);
    if (counted == NULL) {
        counted = arena_alloc(census->arena, 1, sizeof *counted);
        counted->difference = *difference;
        map_put(&census->by_text, arena_strdup(census->arena, census->key.data), census->key.size, counted);
    }
    counted->segments += segments;
}

/* Counts a run of segments of one chunk and one state. A state may claim a granularity that its segment doesn't have.
 */
static void count_run(struct census *census, const struct age_rule *age_rule, const struct member *first,
                      int64_t segments)
{
    bool names_granularity = false;
    for (size_t i = 0; i < first->differences->count; i++) {
        count_difference(census, &first->differences->items[i], segments);
        names_granularity =
            names_granularity || strcmp(first->differences->items[i].field, SEGMENT_GRANULARITY_FIELD) == 0;
    }
    if (first->part->misfit && first->segment->state_index > 0 && !names_granularity) {
        struct difference difference = wanted_state_misfit(age_rule->wanted, first->segment->interval, census->arena);
        count_difference(census, &difference, segments);
    }
}

static int compare_counted(const void *left, const void *right)
{
    const struct counted_difference *a = left;
    const struct counted_difference *b = right;
    if (a->segments != b->segments)
        return a->segments > b->segments ? -1 : 1;
    int order = strcmp(a->difference.field, b->difference.field);
    return order != 0 ? order : strcmp(a->difference.actual, b->difference.actual);
}

struct counted_differences reason_differences(const struct datasource_context *context,
                                              const struct task_interval *task_interval, struct arena *arena)
{
    if (task_interval->stale_segments == 0)
        return (struct counted_differences){0};
    struct census census = {.arena = arena};
    buffer_add_text(&census.key, "");
    struct member member = layout_members(context->layout, task_interval);
    for (bool more = member_next(&member); more;) {
        struct member first = member;
        int64_t segments = 0;
        for (; more && member.part == first.part && member.differences == first.differences; segments++)
            more = member_next(&member);
        count_run(&census, task_interval_age_rule(context, task_interval), &first, segments);
    }
    size_t count = census.by_text.count;
    struct counted_difference *items = arena_alloc(arena, count, sizeof *items);
    for (size_t i = 0, cursor = 0; i < count; i++)
        items[i] = *(const struct counted_difference *)map_next(&census.by_text, &cursor);
    mem_sort(items, count, sizeof *items, compare_counted);
    map_free(&census.by_text);
    buffer_free(&census.key);
    return (struct counted_differences){items, count};
}

/* A JSON value, with a plain string's quotes left out, and cut if it is long. */
static void add_value(struct buffer *out, const char *json)
{
    size_t length = strlen(json);
    if (length > 2 && json[0] == '"') {
        json++;
        length -= 2;
    }
    size_t shown = MIN_OF(length, SHOWN_VALUE_BYTES);
    while (shown > 0 && shown < length && (json[shown] & 0xC0) == 0x80)
        shown--;
    buffer_printf(out, "%.*s%s", (int)shown, json, shown < length ? "..." : "");
}

static void add_need(struct buffer *out, const struct task_interval *task_interval,
                     struct counted_differences differences)
{
    buffer_printf(out, "%" PRIu32 " of %" PRIu32 " segments %s compaction", task_interval->stale_segments,
                  task_interval->total_segments, task_interval->stale_segments == 1 ? "needs" : "need");
    if (differences.count == 0)
        return;
    buffer_printf(out, "; %s: ", differences.items[0].difference.field);
    add_value(out, differences.items[0].difference.actual);
    buffer_add_text(out, " -> ");
    add_value(out, differences.items[0].difference.wanted);
    if (differences.count > 1)
        buffer_printf(out, ", and %zu more", differences.count - 1);
}

static void add_running(struct buffer *out, const struct judgement *judgement)
{
    const char *id = judgement->claim->task_id;
    if (judgement->reason == REASON_FOREIGN_TASK)
        buffer_printf(out, "task %s, which is not in this ledger, is compacting it", id);
    else if (judgement->reason == REASON_RESULT_PENDING)
        buffer_printf(out, "task %s has ended, and its result is not yet loaded", id);
    else
        buffer_printf(out, "task %s is compacting it", id);
}

static void add_compacted(struct buffer *out, const struct task_interval *task_interval,
                          const struct judgement *judgement)
{
    if (judgement->reason == REASON_NO_DATA)
        buffer_add_text(out,
                        task_interval->total_bytes == 0 ? "its segments hold zero bytes" : "it holds only a tombstone");
    else
        buffer_add_text(out, "every segment's state matches the config");
    if (judgement->major_at_ms != 0)
        buffer_printf(out, "; minor tasks have touched it, so a major follows at %s",
                      instant_format(judgement->major_at_ms).text);
}

static void add_excluded(struct buffer *out, const struct datasource_context *context,
                         const struct task_interval *task_interval, const struct judgement *judgement)
{
    const struct policy *policy = context->policy;
    if (judgement->reason == REASON_INPUT_TOO_LARGE)
        buffer_printf(out, "its %s bytes are over inputSegmentSizeBytes (%s); raise that to compact it",
                      text_count(task_interval->total_bytes).text, text_count(policy->max_input_bytes).text);
    else if (judgement->reason == REASON_SKIP_INTERVAL)
        buffer_add_text(out, "it overlaps an entry of skipIntervals");
    else if (judgement->reason == REASON_TOO_MANY_BUCKETS)
        buffer_printf(out, "it would be cut into %s buckets, and the limit is %s; choose a coarser segmentGranularity",
                      text_count(work_bucket_count(context, task_interval)).text, text_count(WORK_MAX_BUCKETS).text);
    else
        buffer_printf(out, "Druid's retention rule %s drops it, now or soon; change the rules to keep it",
                      judgement->drop_rule);
}

static const char *cause_of(const struct interval_status *status)
{
    return status->cause != NULL ? status->cause : "no cause was given";
}

static void add_quarantined(struct buffer *out, const struct judgement *judgement)
{
    const struct interval_status *status = judgement->status;
    if (judgement->reason == REASON_DECLINED)
        buffer_printf(out, "the %s runner declined it, and a sandbox has no other: %s", status->declined_by,
                      cause_of(status));
    else if (judgement->reason == REASON_NO_PROGRESS)
        buffer_printf(out, "a task succeeded but made no progress: %s", cause_of(status));
    else
        buffer_printf(out, "%" PRId32 " %s failed, the last with: %s", status->failures,
                      status->failures == 1 ? "attempt" : "attempts", cause_of(status));
    buffer_add_text(out, "; a new config, new data or `tampctl retry` lifts the quarantine");
}

static void add_hold(struct buffer *out, const struct datasource_context *context,
                     const struct task_interval *task_interval, const struct judgement *judgement)
{
    if (judgement->reason == REASON_HELD_BY_CHECK)
        judgement->hold_check->find(&(struct intended_task){context, task_interval, &judgement->work}, out);
    else if (judgement->reason == REASON_RUNNER_HELD)
        buffer_printf(out, "%s; the next try is at %s, or after `tampctl retry`", cause_of(context->runner_held_by),
                      instant_format(judgement->not_before_ms).text);
    else
        buffer_printf(out, "%s; a new config%s or `tampctl retry` lifts the hold", cause_of(judgement->held_by),
                      hold_traits[judgement->hold].scope == HOLD_THESE_INPUTS ? ", new data" : "");
}

static void add_too_recent(struct buffer *out, const struct datasource_context *context,
                           const struct judgement *judgement)
{
    const struct policy *policy = context->policy;
    if (judgement->reason == REASON_MIN_AGE)
        buffer_printf(out, "it is younger than minAge (%s)", period_format(&policy->min_age).text);
    else if (judgement->not_before_ms != 0)
        buffer_printf(out, "it ends within skipOffsetFromLatest (%s) of the clock, or in the future",
                      period_format(&policy->skip_offset).text);
    else
        buffer_printf(out, "it ends within skipOffsetFromLatest (%s) of the newest data, which ends at %s",
                      period_format(&policy->skip_offset).text, instant_format(context->layout->latest_ms).text);
    if (judgement->not_before_ms != 0)
        buffer_printf(out, "; it can start at %s", instant_format(judgement->not_before_ms).text);
}

static void add_operator_pause(struct buffer *out, const struct datasource_context *context, const struct pause *pause)
{
    buffer_printf(out, "an operator has paused %s",
                  pause == context->all_pause ? "all datasources" : "this datasource");
    if (pause->until_ms != 0)
        buffer_printf(out, " until %s", instant_format(pause->until_ms).text);
    if (pause->author != NULL)
        buffer_printf(out, " (%s%s%s)", pause->author, pause->reason != NULL ? ": " : "",
                      pause->reason != NULL ? pause->reason : "");
    buffer_add_text(out, "; `tampctl resume` ends that");
}

static void add_paused(struct buffer *out, const struct datasource_context *context, const struct judgement *judgement)
{
    if (judgement->reason == REASON_OPERATOR_PAUSE)
        add_operator_pause(out, context, judgement->pause);
    else if (context->rival->supervisor)
        buffer_printf(out,
                      "Druid's own compaction is on for this datasource; to switch it off, suspend or terminate "
                      "the supervisor autocompact__%s",
                      context->datasource);
    else {
        buffer_add_text(out, "Druid's own compaction is on for this datasource; to switch it off, send DELETE "
                             "/druid/coordinator/v1/config/compaction/");
        text_add_url_encoded(out, context->datasource, "");
    }
}

static void add_backing_off(struct buffer *out, const struct datasource_context *context,
                            const struct judgement *judgement)
{
    const struct interval_status *status = judgement->status;
    if (judgement->reason == REASON_TASK_STOPPED)
        buffer_printf(out, "the last task was %s, which does not count against it",
                      task_outcome_names[status->outcome]);
    else if (status->failures == 0)
        buffer_add_text(out, "the last task failed during an outage");
    else
        buffer_printf(out, "attempt %" PRId32 " of %" PRId32 " failed", status->failures,
                      MAX_OF(status->failures, context->policy->max_attempts));
    buffer_printf(out, ": %s; the next can start at %s", cause_of(status), instant_format(status->not_before_ms).text);
}

static void add_locked(struct buffer *out, const struct datasource_context *context,
                       const struct task_interval *task_interval, const struct judgement *judgement)
{
    const struct lock *lock = judgement->claim->lock;
    buffer_printf(out, "task %s holds a lock of type %s on %s", judgement->claim->task_id, lock_type_name(lock->type),
                  interval_format(lock->interval).text);
    if (lock->type != LOCK_APPEND)
        buffer_add_text(out, "; compaction can run beside ingestion if both set useConcurrentLocks");
    else if (task_uses_concurrent_locks(&task_interval_age_rule(context, task_interval)->task, judgement->work.mode))
        buffer_add_text(out, ", which is wider than the segments that a task would write");
    else
        buffer_add_text(out, "; set taskContext.useConcurrentLocks to compact beside appends");
}

static void add_due(struct buffer *out, const struct datasource_context *context,
                    const struct task_interval *task_interval, const struct judgement *judgement,
                    struct counted_differences differences)
{
    if (judgement->reason == REASON_OPERATOR_RUN)
        buffer_add_text(out, "an operator asked for a major task");
    else if (judgement->reason == REASON_MAJOR_OWED)
        buffer_printf(out, "minor tasks have touched it, and nothing has arrived for majorAfter (%s)",
                      period_format(&context->policy->major_after).text);
    else
        add_need(out, task_interval, differences);
    if (judgement->foreseen_decline != NULL)
        buffer_printf(out, "; the %s runner would decline it: %s", context->runner->name, judgement->foreseen_decline);
    else if (judgement->work.runner != context->runner)
        buffer_printf(out, "; the %s runner declined it", context->runner->name);
}

static void add_message(struct buffer *out, const struct datasource_context *context,
                        const struct task_interval *task_interval, const struct judgement *judgement,
                        struct counted_differences differences)
{
    switch (judgement->verdict) {
    case VERDICT_RUNNING:
        add_running(out, judgement);
        break;
    case VERDICT_ERROR:
    case VERDICT_UNSAFE:
        buffer_add_text(out, judgement->reason == REASON_BAD_CONFIG
                                 ? context->config_problem
                                 : context->layout->unsafe_messages.items[task_interval->unsafe_message]);
        break;
    case VERDICT_UNMANAGED:
        buffer_add_text(out, "the datasource has no config; add a file for it to datasourceDir");
        break;
    case VERDICT_COMPACTED:
        add_compacted(out, task_interval, judgement);
        break;
    case VERDICT_EXCLUDED:
        add_excluded(out, context, task_interval, judgement);
        break;
    case VERDICT_QUARANTINED:
        add_quarantined(out, judgement);
        break;
    case VERDICT_TOO_RECENT:
        add_too_recent(out, context, judgement);
        break;
    case VERDICT_PAUSED:
        add_paused(out, context, judgement);
        break;
    case VERDICT_BACKING_OFF:
        add_backing_off(out, context, judgement);
        break;
    case VERDICT_LOCKED:
        add_locked(out, context, task_interval, judgement);
        break;
    case VERDICT_OUTSIDE_WINDOW:
        buffer_printf(out, "its windows are closed; the next opens at %s",
                      instant_format(context->window.until_ms).text);
        break;
    case VERDICT_DUE:
    case VERDICT_COUNT:
        add_due(out, context, task_interval, judgement, differences);
        break;
    }
}

const char *reason_message(const struct datasource_context *context, const struct task_interval *task_interval,
                           const struct judgement *judgement, struct counted_differences differences,
                           struct arena *arena)
{
    struct buffer out = {0};
    if (judgement->hold != HOLD_NONE)
        add_hold(&out, context, task_interval, judgement);
    else
        add_message(&out, context, task_interval, judgement, differences);
    if (judgement->finding != NULL)
        buffer_printf(&out, "; an audit found: %s (`tampctl retry` clears this note)", judgement->finding);
    const char *message = arena_strdup(arena, buffer_text(&out));
    buffer_free(&out);
    return message;
}
