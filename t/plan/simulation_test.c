/* Random days in the life of a cluster. SEED=n replays one, and prints its tasks. */
#include "common/map.h"
#include "t/plan/world.h"
#include "t/support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define START_MS (19875 * DAY_MS) /* 1 June 2024 */
#define TIMEOUT_MS (4 * MINUTE_MS)

enum {
    ROUNDS = 10,
    SEEDS_IN_ROUND = 100,
    DATASOURCES = 3,
    EVENTS = 12,
    DAYS = 3,
    HOG_DAYS = 12, /* the first datasource starts with this backlog */
};

static const char *const names[DATASOURCES] = {"a", "b", "c"};

struct simulation {
    struct world *world;
    struct random random;
    struct arena arena;
    const char *main;
    const char *configs[DATASOURCES];
    int64_t bad_instant_ms; /* tasks of the second datasource fail here */
    bool is_down;
    bool is_calm;
    bool prints;
    uint64_t trace;
    double served_ms[DATASOURCES];              /* slot time for each unit of weight */
    double passed_ms[DATASOURCES][DATASOURCES]; /* what the second got while the first waited with nothing running */
    const char *starved;
};

static int64_t pick(struct simulation *simulation, int64_t bound)
{
    return (int64_t)random_below(&simulation->random, (uint64_t)bound);
}

#define PICK_TEXT(simulation, ...)                                                                                     \
    ((const char *const[]){__VA_ARGS__})[pick(simulation, COUNT_OF(((const char *const[]){__VA_ARGS__})))]

/* One pick in each statement, since C leaves the order of a call's arguments open and a seed must replay anywhere. */
static const char *random_config(struct simulation *simulation, const char *name)
{
    struct buffer text = {0};
    buffer_printf(&text, "dataSource: %s\n", name);
    buffer_printf(&text, "skipOffsetFromLatest: %s\n", PICK_TEXT(simulation, "PT0S", "PT0S", "P1D"));
    buffer_printf(&text, "granularitySpec: {segmentGranularity: %s}\n",
                  PICK_TEXT(simulation, "null", "DAY", "DAY", "WEEK", "{type: period, period: PT12H}"));
    buffer_printf(&text, "tuningConfig: {%s}\n",
                  PICK_TEXT(simulation, "", "", "maxNumConcurrentSubTasks: 2",
                            "indexSpec: {dimensionCompression: zstd}",
                            "partitionsSpec: {type: range, partitionDimensions: [x], targetRowsPerSegment: 3000}"));
    buffer_printf(&text, "taskContext: {useConcurrentLocks: %s}\n", PICK_TEXT(simulation, "true", "false"));
    buffer_printf(&text, "tamp: {timeout: PT4M, maxAttempts: 3, weight: %" PRId64, 1 + pick(simulation, 2));
    buffer_add_text(&text, PICK_TEXT(simulation, "", "", ", runner: embedded", ", runner: worker", ", maxSlots: 3"));
    buffer_add_text(&text,
                    PICK_TEXT(simulation, "", "", "", ", minAge: P2D", ", windows: [{from: '23:00', to: '01:00'}]",
                              ", rules: [{olderThan: P20D, granularitySpec: {segmentGranularity: MONTH}}]"));
    buffer_add_text(&text, "}\n");
    const char *config = arena_strdup(&simulation->arena, text.data);
    buffer_free(&text);
    return config;
}

static void load_config(struct simulation *simulation)
{
    struct error err;
    const struct config *config = config_from_text(simulation->main, simulation->configs, DATASOURCES, &err);
    if (config == NULL || config->problem_count > 0)
        ck_abort_msg("%s", config == NULL ? err.message : config->problems[0].message);
    world_configure(simulation->world, config);
}

/* Whether the datasource has nothing running, although its next task could have taken this one's place. */
static bool is_passed_over(const struct world *world, const char *name, const struct task_record *task)
{
    const struct plan *plan = world->plan;
    if (world->foreign_tasks.count > 0 || world->history->outage.since_ms != 0)
        return false;
    for (size_t i = 0; i < world->jobs.count; i++) {
        if (strcmp(world->jobs.items[i].task->datasource, name) == 0)
            return false;
    }
    for (size_t rank = 1; rank <= plan->due_count; rank++) {
        if (strcmp(plan_ranked(plan, rank).datasource->name, name) != 0)
            continue;
        struct arena arena = {0};
        bool same_runner =
            text_equal(plan_describe(plan, plan_ranked(plan, rank), DESCRIBE_SUMMARY, &arena).runner, task->runner);
        arena_free(&arena);
        return same_runner;
    }
    return false;
}

/* A datasource may be kept waiting while another catches up with all that it has had, and for one round of tasks. */
static void watch_for_starvation(struct simulation *simulation, const struct task_record *task, int64_t duration_ms)
{
    const struct world *world = simulation->world;
    int taker = text_find(task->datasource, names, DATASOURCES);
    double slot_ms = (double)(MIN_OF(duration_ms, TIMEOUT_MS) * MAX_OF(task->slots, 1));
    simulation->served_ms[taker] += slot_ms;
    for (int other = 0; other < DATASOURCES; other++) {
        double *passed_ms = simulation->passed_ms[other];
        if (other == taker || !is_passed_over(world, names[other], task))
            memset(passed_ms, 0, sizeof simulation->passed_ms[other]);
        else if (task->request_id == 0)
            passed_ms[taker] += slot_ms / config_find_policy(world->config, task->datasource)->weight;
        if (passed_ms[taker] > simulation->served_ms[other] + (double)(world->config->max_slots * TIMEOUT_MS))
            simulation->starved = names[other];
    }
}

static struct fate random_fate(struct simulation *simulation, const struct task_record *task)
{
    struct fate fate = {.duration_ms = MINUTE_MS + pick(simulation, 2 * MINUTE_MS), .outcome = OUTCOME_SUCCEEDED};
    int64_t luck = simulation->is_calm ? -1 : pick(simulation, 40);
    bool is_bad = strcmp(task->datasource, names[1]) == 0 &&
                  interval_overlaps(task->interval,
                                    (struct interval){simulation->bad_instant_ms, simulation->bad_instant_ms + 1});
    if (simulation->is_down || is_bad || luck == 0)
        fate.outcome = OUTCOME_FAILED;
    else if (luck == 1)
        fate.outcome = OUTCOME_LOST;
    else if (luck == 2)
        fate.duration_ms = DAY_MS;
    else if (luck == 3)
        fate.output = OUTPUT_NOTHING;
    else if (luck > 32 && !text_equal(task->runner, "druid"))
        fate.outcome = OUTCOME_DECLINED;
    return fate;
}

static struct fate fate_of(struct world *world, const struct task_record *task)
{
    struct simulation *simulation = world->context;
    struct fate fate = random_fate(simulation, task);
    watch_for_starvation(simulation, task, fate.duration_ms);
    simulation->trace = hash_bytes(task->id, strlen(task->id), simulation->trace ^ (uint64_t)task->interval.start_ms);
    if (simulation->prints)
        printf("%s %s %s on %s, %" PRId32 " slots: %s after %s\n", instant_format(world->now_ms).text, task->id,
               interval_format(task->interval).text, task->runner, task->slots, task_outcome_names[fate.outcome],
               text_duration(fate.duration_ms).text);
    return fate;
}

static struct interval day_before_start(int64_t days)
{
    return (struct interval){START_MS - (days + 1) * DAY_MS, START_MS - days * DAY_MS};
}

static void ingest(struct simulation *simulation, const char *name, struct interval day, bool append)
{
    int32_t count = 1 + (int32_t)pick(simulation, 3);
    struct segment model = {.interval = day, .rows = 1000, .core_count = append ? 0 : count};
    model.size_bytes = append ? 10000 : 100000 * (1 + pick(simulation, 20));
    world_ingest(simulation->world, name, model, count, append);
}

static void operate(struct simulation *simulation, const char *name, struct interval day)
{
    struct world *world = simulation->world;
    struct request request = {.datasource = name, .interval = day};
    request.kind = (enum request_kind)pick(simulation, REQUEST_RESUME + 1);
    request.mode = (enum request_mode)pick(simulation, REQUEST_MINOR + 1);
    request.task_id = world->jobs.count > 0 ? world->jobs.items[0].task->id : "";
    world_request(world, request);
}

static void let_something_happen(struct simulation *simulation)
{
    struct world *world = simulation->world;
    int64_t which = pick(simulation, DATASOURCES);
    struct interval day = day_before_start(pick(simulation, DAYS));
    int64_t event = pick(simulation, 16);
    if (event < 6) {
        ingest(simulation, names[which], day, event > 0);
    } else if (event < 8) {
        simulation->configs[which] = random_config(simulation, names[which]);
        load_config(simulation);
    } else if (event < 10) {
        world_lock(world, (struct lock){.datasource = names[which],
                                        .group_id = "ingest",
                                        .interval = day,
                                        .type = event == 8 ? LOCK_APPEND : LOCK_EXCLUSIVE});
    } else if (event == 10) {
        *LIST_PUSH(&world->foreign_tasks) = (struct cluster_task){.id = "other", .datasource = "other", .slots = 2};
    } else if (event == 11) {
        world->locks.count = world->foreign_tasks.count = 0;
    } else if (event == 12) {
        simulation->is_down = !simulation->is_down;
    } else if (event == 13) {
        world_restart(world);
    } else if (event == 14) {
        pacing_slow_down(&world->pacing, 30 * SECOND_MS, world->now_ms);
    } else {
        operate(simulation, names[which], day);
    }
}

static void set_up(struct simulation *simulation, uint64_t seed)
{
    struct world *world = simulation->world = world_new(seed, START_MS);
    world->fate_of = fate_of;
    world->context = simulation;
    world->release = pick(simulation, 3) == 0 ? 33 : 37;
    world->keeps_overshadowed = pick(simulation, 4) == 0;
    world->checks_reuse = seed % 4 == 0;
    simulation->bad_instant_ms = day_before_start(pick(simulation, 3 * DAYS)).start_ms;
    simulation->main = arena_printf(&simulation->arena,
                                    "overlord: {urls: ['http://overlord.invalid']}\nmaxSlots: %" PRId64 "\n"
                                    "deepStorage: {type: local, directory: /deep}\nembedded: {maxTasksPerCommit: 1}\n",
                                    3 + pick(simulation, 2));
    for (size_t i = 0; i < DATASOURCES; i++) {
        simulation->configs[i] = random_config(simulation, names[i]);
        for (int64_t days = i == 0 ? HOG_DAYS : 1 + pick(simulation, DAYS); days-- > 0;)
            ingest(simulation, names[i], day_before_start(days), false);
    }
    load_config(simulation);
}

/* With nothing new, every interval must come to rest, and stay there. */
static const char *why_not_quiet(struct simulation *simulation)
{
    struct world *world = simulation->world;
    simulation->is_down = false;
    simulation->is_calm = true;
    world->locks.count = world->foreign_tasks.count = 0;
    world_request(world, (struct request){.kind = REQUEST_RESUME, .datasource = ""});
    world_run_until(world, world->now_ms + 300 * DAY_MS);
    int64_t started = world->tasks_started;
    world_restart(world);
    world_run_until(world, world->now_ms + 300 * DAY_MS);
    if (world->tasks_started != started || world->jobs.count > 0 || world->work_waits ||
        world->history->requests.count > 0)
        return "tasks never stop";
    for (size_t i = 0; i < world->plan->datasource_count; i++) {
        const struct datasource_plan *datasource = world->plan->datasources[i];
        const struct tally *tallies = datasource->by_verdict;
        if (tallies[VERDICT_COMPACTED].intervals + tallies[VERDICT_QUARANTINED].intervals +
                tallies[VERDICT_TOO_RECENT].intervals !=
            datasource->total.intervals)
            return "work is left undone";
    }
    return NULL;
}

/* Gives a hash of all the tasks that were started. */
static uint64_t simulate(uint64_t seed, bool prints)
{
    struct simulation simulation = {.random = {seed * 0x9E3779B97F4A7C15}, .prints = prints};
    set_up(&simulation, seed);
    struct world *world = simulation.world;
    for (int i = 0; i < EVENTS; i++) {
        world_run_until(world, world->now_ms + pick(&simulation, 8 * MINUTE_MS));
        let_something_happen(&simulation);
    }
    const char *unrest = why_not_quiet(&simulation);
    ck_assert_msg(world->violation == NULL, "SEED=%" PRIu64 ": %s", seed, world->violation);
    ck_assert_msg(simulation.starved == NULL, "SEED=%" PRIu64 ": %s was starved", seed, simulation.starved);
    ck_assert_msg(unrest == NULL, "SEED=%" PRIu64 ": %s", seed, unrest);
    ck_assert_int_gt(world->tasks_started, 0);
    world_free(world);
    arena_free(&simulation.arena);
    return simulation.trace;
}

TEST_EACH(simulation, ROUNDS)
{
    const char *text = getenv("SEED");
    int64_t only;
    if (text != NULL && text_to_int64(text, &only)) {
        if (_i == 0)
            simulate((uint64_t)only, true);
        return;
    }
    for (int i = 0; i < SEEDS_IN_ROUND; i++)
        simulate((uint64_t)_i * SEEDS_IN_ROUND + (uint64_t)i, false);
}

TEST(a_seed_replays_exactly)
{
    uint64_t trace = simulate(7, false);
    ck_assert_uint_ne(simulate(8, false), trace);
    ck_assert_uint_eq(simulate(7, false), trace);
}
