#include "segment/druid_limits.h"

#include "segment/release.h"

#define OTHER_ENGINES "engine: native, or tamp.runner: embedded"

static struct druid_limit too_old(const char *problem, const char *cure)
{
    return (struct druid_limit){HOLD_RELEASE_TOO_OLD, problem, cure};
}

static struct druid_limit would_fail(const char *problem, const char *cure)
{
    return (struct druid_limit){HOLD_DRUID_WOULD_FAIL, problem, cure};
}

struct druid_limit druid_limit_of_release(const struct wanted_state *wanted, int release)
{
    const struct compaction_spec *spec = &wanted->spec;
    if (release_lacks(release, DRUID_PROJECTIONS) && json_count(spec->projections) > 0)
        return too_old("before Druid 33, compaction knows no projections", "remove projections, or upgrade Druid");
    if (release_lacks(release, DRUID_COMPLEX_METRIC_COMPRESSION) &&
        json_get(spec->index_spec, "complexMetricCompression") != NULL)
        return too_old("before Druid 31, complex metrics can't be compressed",
                       "remove indexSpec.complexMetricCompression, or upgrade Druid");
    if (release_lacks(release, DRUID_ANY_SORT_ORDER) &&
        !json_get_bool(spec->dimensions_spec, "forceSegmentSortByTime", true))
        return too_old("before Druid 31, every segment is sorted by time first",
                       "remove dimensionsSpec.forceSegmentSortByTime, or upgrade Druid");
    return (struct druid_limit){0};
}

static bool msq_can_cut_by(const struct granularity *granularity)
{
    return granularity->kind == GRANULARITY_ALL ||
           (granularity->kind == GRANULARITY_PERIOD && granularity->zone == NULL && !granularity->has_origin);
}

static struct druid_limit limit_of_msq(const struct wanted_state *wanted, int release)
{
    const struct compaction_spec *spec = &wanted->spec;
    if (release_lacks(release, DRUID_MSQ_COMPACTION))
        return too_old("before Druid 31, compaction has no engine msq", "use engine: native, or upgrade Druid");
    /* Druid checks this whenever a task has a granularitySpec, and ours always has. */
    if (json_count(spec->metrics_spec) > 0 && !spec->rollup)
        return would_fail("engine msq refuses a metricsSpec without rollup",
                          "set granularitySpec.rollup: true, or use " OTHER_ENGINES);
    if (wanted->segment_granularity != NULL && !msq_can_cut_by(wanted->segment_granularity))
        return would_fail("engine msq refuses a segmentGranularity with a time zone, an origin or a duration",
                          "use " OTHER_ENGINES);
    if (spec->partitions.assumes_grouped)
        return would_fail("engine msq never records assumeGrouped, so its segments would never match the config",
                          "remove partitionsSpec.assumeGrouped, or use " OTHER_ENGINES);
    if (wanted->has_filter && release_lacks(release, DRUID_MSQ_RECORDS_FILTER))
        return would_fail("before Druid 37, engine msq records no filter, so its segments would never match the config",
                          "use " OTHER_ENGINES);
    return (struct druid_limit){0};
}

struct druid_limit druid_limit_of_task(const struct wanted_state *wanted, const struct task_options *options,
                                       int release)
{
    if (options->engine == ENGINE_MSQ)
        return limit_of_msq(wanted, release);
    /* Druid files the hash buckets under intervals in the zone, and looks them up by intervals in UTC. Only counts of
     * buckets that subtasks have worked out come back in UTC, through JSON. */
    bool has_zone = wanted->segment_granularity != NULL && wanted->segment_granularity->zone != NULL;
    bool subtasks_count_buckets = wanted->shard_count == 0 && task_sub_tasks(options, 1) > 1;
    if (wanted->partitioning == PARTITIONING_HASHED && has_zone && !subtasks_count_buckets)
        return would_fail("Druid's task fails on hashed partitions when segmentGranularity has a time zone",
                          "use range or dynamic partitions, or tamp.runner: embedded");
    return (struct druid_limit){0};
}

/* Druid takes a bucket to end one period after its start. That is not where the next one starts if the start was moved,
 * as when the clocks skip midnight, or a month lacks the origin's day. */
static bool has_moved_bucket(const struct granularity *granularity, struct interval interval)
{
    if (granularity->kind != GRANULARITY_PERIOD || (granularity->zone == NULL && !granularity->has_origin) ||
        granularity_nominal_ms(granularity) < DAY_MS)
        return false;
    for (struct interval bucket = {.end_ms = interval.start_ms}; bucket.end_ms < interval.end_ms;) {
        bucket = granularity_bucket(granularity, bucket.end_ms);
        if (period_add(&granularity->period, 1, bucket.start_ms, granularity->zone) != bucket.end_ms)
            return true;
    }
    return false;
}

struct druid_limit druid_limit_of_interval(const struct wanted_state *wanted, const struct task_options *options,
                                           struct interval interval)
{
    if (wanted->segment_granularity != NULL && has_moved_bucket(wanted->segment_granularity, interval))
        return would_fail(
            "Druid's task miscounts a bucket here, whose start a change of the clocks or a short month has "
            "moved, and refuses it as not aligned",
            "use tamp.runner: embedded, or add the interval to skipIntervals");
    if (wanted->segment_granularity != NULL || options->engine != ENGINE_MSQ)
        return (struct druid_limit){0};
    struct granularity own = granularity_of_interval(interval);
    if (!msq_can_cut_by(&own))
        return would_fail("engine msq can't write a chunk that is not of a standard granularity in UTC",
                          "set granularitySpec.segmentGranularity, or use " OTHER_ENGINES);
    return (struct druid_limit){0};
}
