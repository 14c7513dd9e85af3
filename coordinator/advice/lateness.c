#include "coordinator/advice/lateness.h"

#include "common/clock.h"

static const struct {
    const char *period;
    int64_t ms;
} steps[] = {
    {"PT1H", HOUR_MS},     {"PT3H", 3 * HOUR_MS}, {"PT6H", 6 * HOUR_MS}, {"PT12H", 12 * HOUR_MS},
    {"P1D", DAY_MS},       {"P2D", 2 * DAY_MS},   {"P3D", 3 * DAY_MS},   {"P7D", 7 * DAY_MS},
    {"P14D", 14 * DAY_MS}, {"P30D", 30 * DAY_MS}, {"P90D", 90 * DAY_MS},
};

static bool was_ingested(const struct segment *segment)
{
    return segment->state_index == 0 && !segment->upgraded && segment->shard_type != SHARD_TOMBSTONE &&
           segment->created_ms > 0;
}

static bool was_filled_while_current(const struct chunk *chunk)
{
    if (interval_reaches_eternity(chunk->interval))
        return false;
    for (size_t i = 0; i < chunk->segment_count; i++) {
        if (was_ingested(&chunk->segments[i]) && chunk->segments[i].created_ms - chunk->interval.end_ms <= DAY_MS)
            return true;
    }
    return false;
}

static size_t step_that_covers(int64_t late_ms)
{
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && steps[step].ms < late_ms)
        step++;
    return step;
}

struct lateness lateness_measure(const struct timeline *timeline)
{
    struct lateness lateness = {0};
    int64_t counts[COUNT_OF(steps)] = {0};
    for (const struct chunk *chunk = timeline->chunks; chunk < timeline->chunks + timeline->chunk_count; chunk++) {
        if (!was_filled_while_current(chunk))
            continue;
        for (size_t i = 0; i < chunk->segment_count; i++) {
            if (!was_ingested(&chunk->segments[i]))
                continue;
            int64_t late_ms = chunk->segments[i].created_ms - chunk->interval.end_ms;
            counts[step_that_covers(late_ms)]++;
            lateness.segments++;
            lateness.latest_ms = MAX_OF(lateness.latest_ms, late_ms);
        }
    }
    size_t usual = 0;
    lateness.late_segments = lateness.segments - counts[0];
    while (lateness.late_segments * 20 > lateness.segments)
        lateness.late_segments -= counts[++usual];
    lateness.usual = steps[usual].period;
    lateness.utmost = steps[step_that_covers(MAX_OF(lateness.latest_ms, DAY_MS))].period;
    return lateness;
}
