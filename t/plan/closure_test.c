/* Task intervals on random timelines, against a slow and obvious closure. */
#include "segment/timeline.h"
#include "t/plan/world.h"
#include "t/support/test.h"

#include <inttypes.h>
#include <string.h>

#define NOW_MS (19875 * DAY_MS)
#define FIRST_DAY_MS (NOW_MS - 150 * DAY_MS)

enum {
    ROUNDS = 4,
    SEEDS_IN_ROUND = 250,
    MAX_CHUNKS = 12,
};

static const char *const granularities[] = {
    "null",
    "\"DAY\"",
    "\"WEEK\"",
    "\"MONTH\"",
    "{\"type\":\"period\",\"period\":\"P5D\"}",
    "{\"type\":\"period\",\"period\":\"P1D\",\"timeZone\":\"America/Los_Angeles\"}"};

struct trial {
    uint64_t seed;
    struct random random;
    struct world *world;
    const struct granularity *target; /* may be NULL */
    struct arena arena;
    struct timeline timeline;
};

#define check(trial, condition)                                                                                        \
    ((condition) ? (void)0 : ck_abort_msg("seed %" PRIu64 ": %s", (trial)->seed, #condition))

static void add_chunk(struct trial *trial, uint32_t matching_state)
{
    struct error err;
    struct granularity granularity;
    struct json *json = test_json("%s", granularities[1 + random_below(&trial->random, COUNT_OF(granularities) - 1)]);
    granularity_parse(json, &granularity, &err);
    json_free(json);
    int64_t instant_ms = FIRST_DAY_MS + (int64_t)random_below(&trial->random, 90) * DAY_MS;
    struct segment model = {.interval = granularity_bucket(&granularity, instant_ms), .size_bytes = 1000, .rows = 100};
    if (random_below(&trial->random, 2) == 0)
        model.state_index = matching_state & 0xFF;
    world_ingest(trial->world, "wiki", model, 2, false);
}

static void set_up(struct trial *trial, const char *rules)
{
    struct error err;
    const char *target = granularities[random_below(&trial->random, COUNT_OF(granularities))];
    const char *text = arena_printf(&trial->arena,
                                    "{dataSource: wiki, skipOffsetFromLatest: PT0S, tamp: {rules: [%s]},"
                                    " granularitySpec: {segmentGranularity: %s}}",
                                    rules, target);
    const struct config *config =
        config_from_text("{overlord: {urls: ['http://overlord.invalid']}, maxSlots: 9}", &text, 1, &err);
    check(trial, config != NULL && config->problem_count == 0);
    struct world *world = trial->world = world_new(trial->seed, NOW_MS);
    world_configure(world, config);
    trial->target = config->policies[0].age_rules[0].wanted->segment_granularity;

    struct json *state = test_json("{'granularitySpec': {'segmentGranularity': %s}}", target);
    struct table *table = store_table(&world->store, "wiki");
    uint32_t matching_state = store_intern(&world->store, table, state);
    json_free(state);
    for (uint64_t count = 1 + random_below(&trial->random, MAX_CHUNKS); count > 0; count--)
        add_chunk(trial, matching_state);
    world_plan(world);
    trial->timeline = timeline_build(&trial->arena, table->snapshot->segments, table->snapshot->segment_count);
}

static struct interval close_slowly(const struct trial *trial, struct interval interval)
{
    for (struct interval before = {0}; !interval_equal(before, interval);) {
        before = interval;
        if (trial->target != NULL)
            interval = granularity_widen(trial->target, interval);
        for (size_t i = 0; i < trial->timeline.slice_count; i++) {
            if (interval_overlaps(trial->timeline.slices[i].interval, interval))
                interval = interval_umbrella(interval, trial->timeline.slices[i].chunk->interval);
        }
    }
    return interval;
}

static bool is_stale(const struct trial *trial, const struct chunk *chunk)
{
    return chunk->visible && (chunk->segments[0].state_index == 0 ||
                              (trial->target != NULL && !granularity_is_bucket(trial->target, chunk->interval)));
}

/* The closure of the chunk, joined with those of all stale chunks that it comes to overlap. */
static struct interval expected_interval(const struct trial *trial, const struct chunk *chunk)
{
    struct interval interval = close_slowly(trial, chunk->interval);
    for (size_t round = 0; round < trial->timeline.chunk_count; round++) {
        for (size_t i = 0; i < trial->timeline.chunk_count; i++) {
            if (!is_stale(trial, &trial->timeline.chunks[i]))
                continue;
            struct interval other = close_slowly(trial, trial->timeline.chunks[i].interval);
            if (interval_overlaps(other, interval))
                interval = interval_umbrella(interval, other);
        }
    }
    return interval;
}

static void check_intervals(const struct trial *trial)
{
    const struct datasource_plan *plan = trial->world->plan->datasources[0];
    bool is_expected[2 * MAX_CHUNKS] = {0};
    int64_t visible_segments = 0;
    for (size_t i = 0; i < trial->timeline.chunk_count; i++) {
        const struct chunk *chunk = &trial->timeline.chunks[i];
        visible_segments += chunk->visible ? chunk->segment_count : 0;
        if (!is_stale(trial, chunk))
            continue;
        size_t index = plan_seek(plan, chunk->interval.start_ms);
        check(trial, interval_equal(plan_interval(plan, index), expected_interval(trial, chunk)));
        is_expected[index] = true;
    }
    check(trial, plan->total.segments == visible_segments);
    for (size_t i = 0; i < plan->interval_count; i++) {
        struct interval interval = plan_interval(plan, i);
        check(trial, plan_verdict(plan, i) == (is_expected[i] ? VERDICT_DUE : VERDICT_COMPACTED));
        check(trial, !is_expected[i] || interval_equal(close_slowly(trial, interval), interval));
        check(trial, i == 0 || plan_interval(plan, i - 1).end_ms <= interval.start_ms);
    }
    for (size_t i = 0; i < trial->timeline.slice_count; i++) {
        struct interval slice = trial->timeline.slices[i].interval;
        check(trial, interval_contains(plan_interval(plan, plan_seek(plan, slice.start_ms)), slice));
    }
}

/* One task for each due interval, and then quiet. The world itself checks that no task changes the count of rows. */
static void check_convergence(struct trial *trial, int64_t further_tasks)
{
    struct world *world = trial->world;
    int64_t due_count = (int64_t)world->plan->due_count;
    world_run_until(world, NOW_MS + HOUR_MS);
    const struct datasource_plan *plan = world->plan->datasources[0];
    check(trial, world->violation == NULL);
    check(trial, plan->by_verdict[VERDICT_COMPACTED].intervals == plan->total.intervals);
    check(trial, world->tasks_started >= due_count && world->tasks_started <= due_count + further_tasks);
    world_free(world);
    arena_free(&trial->arena);
}

TEST_EACH(task_intervals_are_the_smallest_closed_ones, ROUNDS)
{
    for (uint64_t i = 0; i < SEEDS_IN_ROUND; i++) {
        uint64_t seed = (uint64_t)_i * SEEDS_IN_ROUND + i;
        struct trial trial = {.seed = seed, .random = {seed * 0x9E3779B97F4A7C15}};
        set_up(&trial, "");
        check_intervals(&trial);
        check_convergence(&trial, 0);
    }
}

/* A first task may cut a chunk that tied old buckets to young ones, and so free the old ones for the rule.
 * Two months are old enough for it. */
TEST(a_rule_whose_edge_cuts_through_the_data_converges)
{
    for (uint64_t seed = 0; seed < SEEDS_IN_ROUND; seed++) {
        struct trial trial = {.seed = seed, .random = {seed * 0x9E3779B97F4A7C15}};
        set_up(&trial, "{olderThan: P85D, granularitySpec: {segmentGranularity: MONTH}}");
        check_convergence(&trial, 2);
    }
}
