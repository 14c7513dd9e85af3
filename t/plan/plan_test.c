/* What no scenario shows: threads, reuse, the clock's part in ranks, and extreme figures. */
#include "common/file.h"
#include "coordinator/plan/plan_internal.h"
#include "t/plan/promises.h"
#include "t/plan/shapes.h"
#include "t/support/test.h"

#include <string.h>
#include <unistd.h>

static const struct shape medium = {.datasources = 8, .hours = 1000, .versions = 1, .segments = 3, .stale_every = 10};

static void assert_plans_agree(const struct plan *a, const struct plan *b)
{
    struct arena arena = {0};
    ck_assert_pstr_eq(promise_plans_agree(a, b, &arena), NULL);
}

TEST(threads_change_nothing)
{
    struct world *world = shape_make(&medium);
    world_plan(world);
    const struct plan *parallel = plan_build(&world->plan->input, NULL, 4);
    ck_assert_uint_eq(parallel->due_count, 800);
    assert_plans_agree(parallel, world->plan);
    plan_release(parallel);
    world_free(world);
}

TEST(ranks_stand_still_while_the_rows_do)
{
    struct world *world = shape_make(&medium);
    world_plan(world);
    struct plan_input input = world->plan->input;
    input.now_ms += 1000 * DAY_MS;
    const struct plan *later = plan_build(&input, NULL, 1);
    assert_plans_agree(later, world->plan);
    plan_release(later);
    world_free(world);
}

TEST(tasks_start_in_the_order_of_their_ranks)
{
    struct world *world = shape_make(&medium);
    world_plan(world);
    const struct plan *first = plan_retain(world->plan);
    world_run_until(world, world->now_ms + 10 * SECOND_MS);
    ck_assert_uint_eq(world->history->tasks.count, 10);
    for (size_t i = 0; i < world->history->tasks.count; i++) {
        struct plan_position position = plan_ranked(first, i + 1);
        ck_assert_str_eq(world->history->tasks.items[i]->datasource, position.datasource->name);
        ck_assert(interval_equal(world->history->tasks.items[i]->interval,
                                 plan_interval(position.datasource, position.index)));
    }
    plan_release(first);
    world_free(world);
}

TEST(only_what_was_touched_is_planned_again)
{
    struct world *world = shape_make(&medium);
    world_plan(world);
    const struct plan *before = plan_retain(world->plan);
    struct interval hour = plan_interval(before->datasources[0], 0);
    world_ingest(world, "ds_000000", (struct segment){.interval = hour, .size_bytes = 1}, 1, true);
    world_lock(world, (struct lock){.datasource = "ds_000001", .group_id = "ingest", .interval = hour});
    world->now_ms += HOUR_MS;
    world_plan(world);
    for (size_t i = 0; i < medium.datasources; i++) {
        const struct planned_datasource *old = plan_source(before->datasources[i]);
        const struct planned_datasource *new = plan_source(world->plan->datasources[i]);
        ck_assert_int_eq(new->context.layout == old->context.layout, i != 0);
        ck_assert_int_eq(new->backlog->idle == old->backlog->idle, i > 1);
    }
    plan_release(before);
    world_free(world);
}

TEST(a_task_that_has_ended_holds_its_interval_but_no_slot)
{
    struct world *world =
        shape_make(&(struct shape){.datasources = 1, .hours = 1, .versions = 1, .segments = 2, .stale_every = 1});
    world_run_until(world, world->now_ms);
    struct task_record *task = task_record_copy(world->history->tasks.items[0]);
    task->state = TASK_FINISHED;
    task->finished_ms = world->now_ms;
    history_put_task(world->history, task);
    world_plan(world);

    struct arena arena = {0};
    struct plan_position position = {world->plan->datasources[0], 0};
    ck_assert_str_eq(plan_describe(world->plan, position, DESCRIBE_SUMMARY, &arena).reason_code, "result_pending");
    ck_assert_int_eq(world->plan->slots_used, 0);
    ck_assert(!settle_is_ready(world->plan, task));
    world->now_ms++;
    world_plan(world);
    ck_assert(settle_is_ready(world->plan, task));
    arena_free(&arena);
    task_record_release(task);
    world_free(world);
}

TEST(absurd_sizes_do_not_wrap)
{
    struct world *world = shape_make(&(struct shape){.datasources = 1, .stale_every = 1});
    struct segment model = {
        .interval = {0, HOUR_MS}, .size_bytes = INT64_MAX, .rows = INT32_MAX, .created_ms = INSTANT_MAX};
    world_ingest(world, "ds_000000", model, 3, false);
    model.interval = (struct interval){INSTANT_MIN + 1, -HOUR_MS};
    world_ingest(world, "ds_000000", model, 3, false);
    world_plan(world);
    ck_assert_int_eq(world->plan->datasources[0]->total.bytes, INT64_MAX);
    ck_assert_int_eq(world->plan->datasources[0]->by_verdict[VERDICT_EXCLUDED].intervals +
                         world->plan->datasources[0]->by_verdict[VERDICT_UNSAFE].intervals,
                     2);
    world_free(world);
}

/* Quarantines and open tasks outlive an upgrade only while these stay the same. */
TEST(the_hashes_in_the_ledger_are_those_of_earlier_releases)
{
    struct error err;
    struct world *world = world_new(1, 10 * DAY_MS);
    const char *wiki = "{dataSource: wiki, skipOffsetFromLatest: PT0S, granularitySpec: {segmentGranularity: DAY},"
                       " tuningConfig: {maxRetry: 7}, taskContext: {useConcurrentLocks: true}}";
    world_configure(world, config_from_text("overlord: {urls: ['http://overlord.invalid']}", &wiki, 1, &err));
    struct segment model = {.interval = {0, DAY_MS}, .version = "v1", .size_bytes = 1000, .core_count = 2};
    world_ingest(world, "wiki", model, 2, false);
    world_run_until(world, world->now_ms);
    const struct task_record *task = world->history->tasks.items[0];
    ck_assert_str_eq(task->config_hash.hex, "eba9c21d3f9b4bd1f2e7a7d6c1aa849b92a6eef3d2595422ea9a116d5c788a15");
    ck_assert_str_eq(task->inputs_hash.hex, "ea5c710013a4d6b4a7d7a03fbd007ac72b8b68081ea92465a685f7fe04b22c54");
    world_free(world);
}

static void load_folder(struct world *world, const char *wiki)
{
    struct error err;
    const char *main = "{datasourceDir: ., overlord: {urls: ['http://overlord.invalid']}}";
    ck_assert_ok(file_write("tamp.yaml", main, strlen(main), &err));
    ck_assert_ok(file_write("10-edits.yaml", wiki, strlen(wiki), &err));
    const struct config *config = config_load("tamp.yaml", NULL, &err);
    ck_assert_ok(config != NULL);
    world_configure(world, config);
}

TEST(a_file_too_broken_to_name_its_datasource_cancels_nothing)
{
    ck_assert_int_eq(chdir(test_folder()), 0);
    struct world *world = world_new(1, 10 * DAY_MS);
    load_folder(world, "dataSource: wiki\nskipOffsetFromLatest: PT0S\n");
    world_ingest(world, "wiki", (struct segment){.interval = {0, DAY_MS}, .size_bytes = 1, .rows = 1}, 2, false);
    world_run_until(world, world->now_ms + SECOND_MS);
    load_folder(world, "\tdataSource: wiki\n");
    world_run_until(world, world->now_ms + HOUR_MS);
    ck_assert_int_eq(world->history->tasks.items[0]->outcome, OUTCOME_SUCCEEDED);
    world_free(world);
}
