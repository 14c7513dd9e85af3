#include "coordinator/plan/verdict/work.h"

/* The size of a full segment, where rows are not counted. */
#define ASSUMED_SEGMENT_BYTES INT64_C(500000000)

const char *work_why_not_minor(const struct datasource_context *context, const struct task_interval *task_interval,
                               const struct runner_traits *runner)
{
    const struct part *part = &context->layout->parts[task_interval->first_part];
    if (task_interval->stale_segments == 0)
        return "no segment is stale";
    if (task_interval[1].first_part - task_interval->first_part > 1 || part->clipped || part->misfit)
        return "its segments are not one chunk of the target granularity";
    if (task_interval->stale_segments == task_interval->total_segments)
        return "every segment is stale";
    if (task_interval_age_rule(context, task_interval)->wanted->partitioning != PARTITIONING_DYNAMIC)
        return "the partitioning is not dynamic";
    if (!runner_can_minor(context->input, runner))
        return "Druid has minor tasks from release 37";
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member);) {
        if (!member.stale && !shard_can_upgrade((enum shard_type)member.segment->shard_type))
            return "Druid can't carry one of its shards into a new version";
    }
    return NULL;
}

static bool is_small_share(const struct datasource_context *context, const struct task_interval *task_interval,
                           int64_t bytes)
{
    return (double)bytes * 100 < (double)task_interval->total_bytes * context->policy->minor_below_percent;
}

bool work_is_small_share(const struct datasource_context *context, const struct task_interval *task_interval)
{
    return is_small_share(context, task_interval, task_interval->stale_bytes);
}

/* A segment that is half full gains too little from another rewrite. */
static bool has_room(const struct datasource_context *context, const struct task_interval *task_interval,
                     const struct segment *segment)
{
    return segment->rows < task_interval_age_rule(context, task_interval)->wanted->rows_per_segment / 2;
}

static int compare_sizes(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Takes in earlier results, smallest first, while the next is under twice what has been gathered. The results that
 * remain then at least double from one to the next: n appends leave about log n segments, and each byte is rewritten
 * about log n times. */
static int64_t choose_absorb_bytes(const struct datasource_context *context, const struct task_interval *task_interval)
{
    int64_t *sizes = mem_alloc(task_interval->total_segments, sizeof *sizes);
    size_t count = 0;
    int64_t largest = 0;
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member);) {
        largest = MAX_OF(largest, member.stale ? 0 : member.segment->size_bytes);
        if (!member.stale && has_room(context, task_interval, member.segment))
            sizes[count++] = member.segment->size_bytes;
    }
    mem_sort(sizes, count, sizeof *sizes, compare_sizes);

    int64_t chosen = -1;
    int64_t gathered = task_interval->stale_bytes;
    for (size_t i = 0; i < count && sizes[i] / 2 < gathered && sizes[i] < largest / 2; i++) {
        gathered = bytes_sum(gathered, sizes[i]);
        if (!is_small_share(context, task_interval, gathered))
            break;
        if (i + 1 == count || sizes[i + 1] != sizes[i])
            chosen = sizes[i];
    }
    mem_free(sizes);
    return chosen;
}

bool work_rewrites(const struct datasource_context *context, const struct task_interval *task_interval,
                   const struct work *work, const struct member *member)
{
    return work->mode == TASK_MAJOR || member->stale ||
           (member->segment->size_bytes <= work->absorb_bytes && has_room(context, task_interval, member->segment));
}

int64_t work_bucket_count(const struct datasource_context *context, const struct task_interval *task_interval)
{
    const struct granularity *target = task_interval_age_rule(context, task_interval)->wanted->segment_granularity;
    if (target == NULL)
        return 1;
    int64_t length_ms = task_interval->interval.end_ms - task_interval->interval.start_ms;
    int64_t bucket_ms = MAX_OF(granularity_nominal_ms(target), 1);
    int64_t rounded = length_ms / bucket_ms + (length_ms % bucket_ms > bucket_ms / 2);
    return MAX_OF(rounded, 1);
}

/* `rows` is negative if some segment doesn't tell its own. */
static int64_t estimate_outputs(const struct datasource_context *context, const struct task_interval *task_interval,
                                int64_t bytes, int64_t rows)
{
    const struct wanted_state *wanted = task_interval_age_rule(context, task_interval)->wanted;
    int64_t buckets = MIN_OF(work_bucket_count(context, task_interval), WORK_MAX_BUCKETS);
    int64_t in_each = 1 + (bytes / buckets - 1) / ASSUMED_SEGMENT_BYTES;
    if (wanted->shard_count > 0)
        in_each = wanted->shard_count;
    else if (rows >= 0 && wanted->rows_per_segment > 0)
        in_each = 1 + (rows / buckets - 1) / wanted->rows_per_segment;
    int64_t outputs = buckets * MIN_OF(MAX_OF(in_each, 1), INT32_MAX);
    /* A segment has a row, and a row takes a byte even where they were not counted. */
    return MAX_OF(MIN_OF(outputs, rows >= 0 ? rows : bytes), 1);
}

struct work work_plan(const struct datasource_context *context, const struct task_interval *task_interval,
                      const struct runner_traits *runner, enum task_mode mode, bool minor_touched)
{
    struct work work = {.runner = runner, .mode = mode, .absorb_bytes = -1};
    if (mode == TASK_MINOR && minor_touched)
        work.absorb_bytes = choose_absorb_bytes(context, task_interval);
    int64_t rows = 0;
    int64_t oldest_stale_ms = INSTANT_MAX;
    int64_t newest_ms = 0;
    for (struct member member = layout_members(context->layout, task_interval); member_next(&member);) {
        const struct segment *segment = member.segment;
        if (!work_rewrites(context, task_interval, &work, &member))
            continue;
        work.rewrite_segments++;
        work.rewrite_bytes = bytes_sum(work.rewrite_bytes, segment->size_bytes);
        rows = rows < 0 || segment->rows < 0 ? -1 : rows + segment->rows;
        newest_ms = MAX_OF(newest_ms, segment->created_ms);
        if (member.stale)
            oldest_stale_ms = MIN_OF(oldest_stale_ms, segment->created_ms);
    }
    work.output_segments = estimate_outputs(context, task_interval, work.rewrite_bytes, rows);
    work.waiting_since_ms = MIN_OF(oldest_stale_ms, newest_ms);
    return work;
}

int32_t work_slots(const struct datasource_context *context, const struct task_interval *task_interval,
                   const struct work *work, int32_t sub_tasks)
{
    const struct age_rule *age_rule = task_interval_age_rule(context, task_interval);
    return work->runner->is_druids ? task_slots(&age_rule->task, age_rule->wanted->partitioning, sub_tasks) : 1;
}
