/* tamp's scheduler beside a model of Druid's two policies, on the same arrivals and a virtual clock.
 * Run it with `make bench/policy && bench/policy`. It exits with 1 if tamp misses a target.
 *
 * The model follows Druid 37's supervisor, which starts a task as soon as a slot is free:
 *   newestSegmentFirst, the default: the newest interval of any datasource goes first, and is rewritten whole.
 *   mostFragmentedFirst: the highest fragmentation index goes first. Its thresholds are lowered so that every interval
 *   is eligible, and minor tasks are on: they rewrite the uncompacted segments alone. */
#include "t/plan/world.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#define NOW_MS (19875 * DAY_MS)
#define WATCHED_MS (3 * HOUR_MS) /* well past the time when only the large datasource has work left */
#define MB INT64_C(1000000)
#define DATASOURCE_CONFIG "{dataSource: %s, skipOffsetFromLatest: PT0S}"

enum {
    DAY_SEGMENTS = 20,
    APPENDS = 100,
    SLOTS = 8,
    DATASOURCES = 50,
    SMALL_BACKLOG = 20,
    LARGE_BACKLOG = 9 * (DATASOURCES - 1) * SMALL_BACKLOG,
    ALL_BACKLOG = LARGE_BACKLOG + (DATASOURCES - 1) * SMALL_BACKLOG,
};

enum druid_policy {
    NEWEST_FIRST,
    MOST_FRAGMENTED_FIRST,
};

static const char *const druid_policy_names[] = {"Druid, newestSegmentFirst", "Druid, mostFragmentedFirst"};

static int64_t task_duration_ms(int64_t bytes)
{
    return 30 * SECOND_MS + bytes / 4000;
}

static struct world *make_world(const char *const *names, size_t count)
{
    struct world *world = world_new(1, NOW_MS);
    const char **configs = (const char **)arena_alloc(&world->arena, count, sizeof *configs);
    for (size_t i = 0; i < count; i++)
        configs[i] = arena_printf(&world->arena, DATASOURCE_CONFIG, names[i]);
    struct error err;
    const char *main =
        arena_printf(&world->arena,
                     "{overlord: {urls: ['http://overlord.invalid']}, maxSlots: %d, history: {maxTasks: 200}}", SLOTS);
    world_configure(world, config_from_text(main, configs, count, &err));
    assert(world->config != NULL && world->config->problem_count == 0);
    return world;
}

static struct interval days_ago(int64_t days)
{
    return (struct interval){NOW_MS - (days + 1) * DAY_MS, NOW_MS - days * DAY_MS};
}

struct upkeep {
    int64_t rewritten_bytes;
    int64_t most_extra; /* segments beyond the compacted day's, after any task */
};

/* The appends come an hour apart, so that each task has ended before the next one. */
static struct upkeep druid_upkeep(enum druid_policy policy)
{
    struct upkeep upkeep = {0};
    for (int64_t appended = 1; appended <= APPENDS; appended++) {
        upkeep.rewritten_bytes += policy == NEWEST_FIRST ? (10000 + appended) * MB : MB;
        upkeep.most_extra = policy == NEWEST_FIRST ? 0 : appended;
    }
    return upkeep;
}

static struct upkeep tamp_upkeep(void)
{
    const char *name = "wiki";
    struct world *world = make_world(&name, 1);
    struct segment full = {.interval = days_ago(30), .size_bytes = 10000 * MB / DAY_SEGMENTS, .rows = 4000000};
    struct json *state = json_new_object();
    full.state_index = store_intern(&world->store, store_table(&world->store, name), state) & 0xFF;
    json_free(state);
    world_ingest(world, name, full, DAY_SEGMENTS, false);
    struct upkeep upkeep = {0};
    for (int i = 0; i < APPENDS; i++) {
        world_ingest(world, name, (struct segment){.interval = full.interval, .size_bytes = MB, .rows = 8000}, 1, true);
        world_run_until(world, world->now_ms + HOUR_MS);
        assert(world->plan->datasources[0]->by_verdict[VERDICT_COMPACTED].intervals == 1);
        upkeep.most_extra = MAX_OF(upkeep.most_extra, world->plan->datasources[0]->total.segments - DAY_SEGMENTS);
    }
    upkeep.rewritten_bytes = history_account(world->history, name).bytes_rewritten;
    assert(world->violation == NULL);
    world_free(world);
    return upkeep;
}

static void print_upkeep(const char *name, struct upkeep upkeep)
{
    printf("  %-28s %12s %16s\n", name, text_bytes(upkeep.rewritten_bytes).text, text_count(upkeep.most_extra).text);
}

static bool compare_upkeep(void)
{
    printf("100 late appends of 1 MB into a compacted day of 10 GB, before majorAfter\n");
    printf("  %-28s %12s %16s\n", "", "rewritten", "extra segments");
    for (enum druid_policy policy = NEWEST_FIRST; policy <= MOST_FRAGMENTED_FIRST; policy++)
        print_upkeep(druid_policy_names[policy], druid_upkeep(policy));
    struct upkeep tamp = tamp_upkeep();
    struct upkeep target = {500 * MB, 8};
    print_upkeep("tamp", tamp);
    print_upkeep("target, at most", target);
    return tamp.rewritten_bytes <= target.rewritten_bytes && tamp.most_extra <= target.most_extra;
}

/* One due day, and when its task ran. */
struct arrival {
    size_t datasource;
    int64_t age_days;
    int32_t segments;
    int64_t segment_bytes;
    int64_t start_ms, end_ms;
};

/* Each datasource has one day for each age, so the large one's backlog reaches further back. */
static void make_arrivals(struct arrival *arrivals)
{
    struct random random = {1};
    for (size_t datasource = 0; datasource < DATASOURCES; datasource++) {
        for (int64_t age = 0; age < (datasource == 0 ? LARGE_BACKLOG : SMALL_BACKLOG); age++, arrivals++) {
            *arrivals = (struct arrival){.datasource = datasource, .age_days = age, .start_ms = INSTANT_MAX};
            arrivals->segments = 2 + (int32_t)random_below(&random, 2);
            arrivals->segment_bytes = (20 + (int64_t)random_below(&random, 40)) * MB;
        }
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct arrival *a = left;
    const struct arrival *b = right;
    if (a->age_days != b->age_days)
        return a->age_days < b->age_days ? -1 : 1;
    return (a->datasource > b->datasource) - (a->datasource < b->datasource);
}

/* With a minUncompactedCount of 1, and the default maxAverageUncompactedBytesPerSegment. */
static int compare_most_fragmented_first(const void *left, const void *right)
{
    const struct arrival *a = left;
    const struct arrival *b = right;
    double a_index = a->segments + 2147483648.0 / (double)a->segment_bytes;
    double b_index = b->segments + 2147483648.0 / (double)b->segment_bytes;
    return a_index != b_index ? (a_index < b_index) - (a_index > b_index) : compare_newest_first(left, right);
}

static void druid_drain(struct arrival *arrivals, enum druid_policy policy)
{
    mem_sort(arrivals, ALL_BACKLOG, sizeof *arrivals,
             policy == NEWEST_FIRST ? compare_newest_first : compare_most_fragmented_first);
    int64_t free_at_ms[SLOTS] = {0};
    for (struct arrival *arrival = arrivals; arrival < arrivals + ALL_BACKLOG; arrival++) {
        size_t slot = 0;
        for (size_t i = 1; i < SLOTS; i++)
            slot = free_at_ms[i] < free_at_ms[slot] ? i : slot;
        arrival->start_ms = free_at_ms[slot];
        arrival->end_ms = free_at_ms[slot] += task_duration_ms(arrival->segments * arrival->segment_bytes);
    }
}

static struct fate note_task(struct world *world, const struct task_record *task)
{
    int64_t datasource = 0;
    text_to_int64(task->datasource + strlen("ds_"), &datasource);
    int64_t first = datasource == 0 ? 0 : LARGE_BACKLOG + (datasource - 1) * SMALL_BACKLOG;
    struct arrival *arrival = (struct arrival *)world->context + first + (NOW_MS - task->interval.end_ms) / DAY_MS;
    arrival->start_ms = world->now_ms - NOW_MS;
    arrival->end_ms = arrival->start_ms + task_duration_ms(task->input_bytes);
    return (struct fate){.duration_ms = arrival->end_ms - arrival->start_ms, .outcome = OUTCOME_SUCCEEDED};
}

static void tamp_drain(struct arrival *arrivals)
{
    struct arena arena = {0};
    const char *names[DATASOURCES];
    for (size_t i = 0; i < DATASOURCES; i++)
        names[i] = arena_printf(&arena, "ds_%zu", i);
    struct world *world = make_world(names, DATASOURCES);
    world->fate_of = note_task;
    world->context = arrivals;
    for (size_t i = ALL_BACKLOG; i-- > 0;) {
        struct segment model = {
            .interval = days_ago(arrivals[i].age_days), .size_bytes = arrivals[i].segment_bytes, .rows = 1000};
        world_ingest(world, names[arrivals[i].datasource], model, arrivals[i].segments, false);
    }
    world_run_until(world, NOW_MS + WATCHED_MS);
    assert(world->violation == NULL &&
           world->plan->datasources[1]->by_verdict[VERDICT_COMPACTED].intervals == SMALL_BACKLOG);
    world_free(world);
    arena_free(&arena);
}

struct sharing {
    double busy;   /* share of the slots */
    double spread; /* (most - least) / most slot time of a datasource, for as long as all have work waiting */
};

static int64_t slot_ms_before(const struct arrival *arrival, int64_t instant_ms)
{
    return MAX_OF(MIN_OF(arrival->end_ms, instant_ms) - arrival->start_ms, 0);
}

static struct sharing measure_sharing(const struct arrival *arrivals)
{
    int64_t last_start_ms[DATASOURCES] = {0};
    for (size_t i = 0; i < ALL_BACKLOG; i++)
        last_start_ms[arrivals[i].datasource] = MAX_OF(last_start_ms[arrivals[i].datasource], arrivals[i].start_ms);
    int64_t all_busy_ms = WATCHED_MS;
    for (size_t i = 0; i < DATASOURCES; i++)
        all_busy_ms = MIN_OF(all_busy_ms, last_start_ms[i]);
    int64_t used_ms = 0;
    int64_t share_ms[DATASOURCES] = {0};
    for (size_t i = 0; i < ALL_BACKLOG; i++) {
        used_ms += slot_ms_before(&arrivals[i], WATCHED_MS);
        share_ms[arrivals[i].datasource] += slot_ms_before(&arrivals[i], all_busy_ms);
    }
    int64_t least_ms = INT64_MAX;
    int64_t most_ms = 0;
    for (size_t i = 0; i < DATASOURCES; i++) {
        least_ms = MIN_OF(least_ms, share_ms[i]);
        most_ms = MAX_OF(most_ms, share_ms[i]);
    }
    return (struct sharing){(double)used_ms / (double)(WATCHED_MS * SLOTS),
                            (double)(most_ms - least_ms) / (double)most_ms};
}

static void print_sharing(const char *name, struct sharing sharing)
{
    printf("  %-28s %11.1f%% %15.1f%%\n", name, 100 * sharing.busy, 100 * sharing.spread);
}

static bool compare_sharing(void)
{
    printf("\n%d datasources, one with 90%% of a backlog of %s days; %d slots, for three hours\n", DATASOURCES,
           text_count(ALL_BACKLOG).text, SLOTS);
    printf("  %-28s %12s %16s\n", "", "slots busy", "slot time spread");
    struct arrival *arrivals = mem_alloc(ALL_BACKLOG, sizeof *arrivals);
    for (enum druid_policy policy = NEWEST_FIRST; policy <= MOST_FRAGMENTED_FIRST; policy++) {
        make_arrivals(arrivals);
        druid_drain(arrivals, policy);
        print_sharing(druid_policy_names[policy], measure_sharing(arrivals));
    }
    make_arrivals(arrivals);
    tamp_drain(arrivals);
    struct sharing tamp = measure_sharing(arrivals);
    struct sharing target = {0.95, 0.10};
    print_sharing("tamp", tamp);
    print_sharing("target", target);
    mem_free(arrivals);
    return tamp.busy >= target.busy && tamp.spread <= target.spread;
}

int main(void)
{
    bool upkeep_met = compare_upkeep();
    bool sharing_met = compare_sharing();
    return upkeep_met && sharing_met ? EXIT_SUCCESS : EXIT_FAILURE;
}
