/* The runners' steps around a commit, and their recovery, with each server failing at the worst moment. */
#include "compactor/runner/embedded/embedded_job.h"
#include "compactor/runner/rows_ahead.h"
#include "t/publish/fake_druid.h"
#include "t/support/test.h"

#include <string.h>

#define COMMIT "segmentTransactionalReplace"
#define OLD_VERSION "2024-02-01T00:00:00.000Z"

static struct interval day(int number)
{
    return (struct interval){number * DAY_MS, (number + 1) * DAY_MS};
}

static void insert(struct fake_druid *druid, struct interval interval, const char *version, int partition)
{
    struct json *payload =
        test_json("{'dataSource': 'wiki', 'interval': '%s', 'version': '%s', 'loadSpec': {'path': '%s/%d'},"
                  " 'shardSpec': {'type': 'numbered', 'partitionNum': %d, 'partitions': 0}}",
                  interval_format(interval).text, version, interval_format(interval).text, partition, partition);
    test_insert_segment(druid->db, payload, true);
    json_free(payload);
}

/* A running task on a day that has one segment. */
static struct task_record *running_task(struct fake_druid *druid, int number, int priority)
{
    insert(druid, day(number), OLD_VERSION, 0);
    struct task_record *task = task_record_new();
    struct task_input input = {day(number), OLD_VERSION, .rewritten = true};
    task->id = arena_printf(&task->arena, "task_%d", number);
    task->datasource = "wiki";
    task->interval = day(number);
    task->payload = arena_printf(&task->arena, "{\"context\": {\"priority\": %d}}", priority);
    task->inputs = arena_copy(&task->arena, &input, 1, sizeof input);
    task->input_count = 1;
    task_apply_move(task, &(struct task_move){TASK_RUNNING, .at_ms = 1});
    return task;
}

struct scene {
    struct fake_druid *druid;
    struct embedded_context shared;
    struct committer committer;
    struct job *jobs[30];
    size_t count;
};

static struct scene scene_new(void)
{
    struct fake_druid *druid = fake_druid_new();
    return (struct scene){druid,
                          {&druid->context, .epoll_fd = -1},
                          .committer = {&druid->context, .placeholder_ms = 5000, .max_tasks = 10}};
}

static struct job *add_merged_job(struct scene *scene, int priority)
{
    struct task_record *task = running_task(scene->druid, (int)scene->count, priority);
    struct job *job = scene->jobs[scene->count++] = &embedded_job_new(task)->job;
    job->phase = JOB_MERGED;
    job->owns_files = true;
    *LIST_PUSH(&job->outputs) = (struct data_segment){
        {.interval = task->interval, .rows = 7, .core_count = 1},
        .load_spec = "{\"path\":\"merged\"}",
        .schema = "{\"rowSignature\":[{\"name\":\"__time\",\"type\":\"LONG\"}]}",
    };
    struct error err;
    struct row_list rows = {0};
    ck_assert_ok(rows_read(scene->druid->db, &(struct row_query){"wiki", .interval = task->interval}, &rows, &err));
    struct visible_segments visible = visible_segments_build(&rows);
    ck_assert_ok(visible_segments_digest(&visible, task, &job->basis, &err));
    row_list_free(&rows);
    return job;
}

static bool commit_next(struct scene *scene)
{
    struct error err;
    for (size_t i = 0; i < scene->count; i++)
        scene->jobs[i]->next_try_at = 0;
    return jobs_commit_next(&scene->committer, &(struct job_list){scene->jobs, .count = scene->count}, &err);
}

static void resolve(struct scene *scene, struct job *job)
{
    struct error err;
    job->next_try_at = 0;
    ck_assert_ok(job_resolve(scene->shared.context, job, &err));
}

static void end_placeholder(struct fake_druid *druid)
{
    druid->task_status = "SUCCESS";
    json_free(druid->locks);
    druid->locks = json_new_array();
}

static void scene_free(struct scene *scene)
{
    for (size_t i = 0; i < scene->count; i++) {
        task_record_release(scene->jobs[i]->task);
        scene->jobs[i]->owns_files = false;
        embedded_job_free(&scene->shared, (struct embedded_job *)scene->jobs[i]);
    }
    placeholder_list_free(&scene->committer.running);
    fake_druid_free(scene->druid);
}

TEST(only_a_legal_move_is_saved_and_only_a_saved_one_is_made)
{
    static const char *const legal[] = {
        [TASK_INTENT] = "running cancelling finished ",
        [TASK_RUNNING] = "running committing cancelling finished ",
        [TASK_COMMITTING] = "finished ",
        [TASK_CANCELLING] = "finished ",
        [TASK_FINISHED] = "settled ",
        [TASK_SETTLED] = "",
    };
    struct error err;
    struct fake_druid *druid = fake_druid_new();
    druid->failure = ERROR_UNAVAILABLE;
    for (unsigned from = 0; from < COUNT_OF(legal); from++) {
        struct buffer made = {0};
        for (unsigned to = 0; to < COUNT_OF(legal); to++) {
            struct task_record *task = task_record_new();
            task->id = "t";
            task->state = from;
            struct task_move move = {to, .at_ms = 5, .outcome = OUTCOME_FAILED, .error = "why"};
            druid->failing_step = "save";
            ck_assert(!ledger_move_task(druid->context.ledger, task, move, &err));
            ck_assert(task->state == from && task->outcome == OUTCOME_NONE && task->error == NULL);
            ck_assert(task->started_ms == 0 && task->finished_ms == 0);

            druid->failing_step = NULL;
            size_t saves = fake_druid_count(druid, "save:");
            bool moved = ledger_move_task(druid->context.ledger, task, move, &err);
            ck_assert_uint_eq(fake_druid_count(druid, "save:"), saves + moved);
            ck_assert_uint_eq(task->state, moved ? to : from);
            if (moved)
                buffer_printf(&made, "%s ", task_state_names[to]);
            task_record_release(task);
        }
        ck_assert_str_eq(buffer_text(&made), legal[from]);
        buffer_free(&made);
    }
    fake_druid_free(druid);
}

TEST(a_commit_is_written_down_and_the_lead_confirmed_before_it_is_sent)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    insert(scene.druid, day(0), OLD_VERSION, 1);
    ck_assert(commit_next(&scene));
    ck_assert_str_eq(buffer_text(&scene.druid->steps),
                     "confirm submit lockTryAcquire segmentListUsed lockList "
                     "markSegmentsToUpgrade save:committing confirm " COMMIT " status ");
    ck_assert(job->phase == JOB_ENDING && job->outcome == OUTCOME_SUCCEEDED && !job->owns_files);
    ck_assert_ptr_null(json_get(json_get(scene.druid->requests, COMMIT), "segmentSchemaMapping"));
    const struct commit_intent *intent = &job->task->commit;
    ck_assert_str_eq(intent->placeholder_id, json_get_string(json_get(scene.druid->requests, "submit"), "id", ""));
    ck_assert_int_eq(
        test_sql_int64(scene.druid->db, "SELECT count(*) FROM druid_segments WHERE id = '%s'", intent->output_ids[0]),
        1);
    scene_free(&scene);
}

static const char *const steps_before_the_ledger[] = {"confirm",  "submit", "lockTryAcquire",       "segmentListUsed",
                                                      "lockList", "save",   "markSegmentsToUpgrade"};

TEST_EACH(a_failure_before_the_commit_is_written_down_keeps_the_merge, COUNT_OF(steps_before_the_ledger))
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    insert(scene.druid, day(0), OLD_VERSION, 1);
    scene.druid->failing_step = steps_before_the_ledger[_i];
    scene.druid->failure = ERROR_UNAVAILABLE;
    ck_assert(!commit_next(&scene));
    ck_assert(job->phase == JOB_MERGED && job->owns_files && job->task->state == TASK_RUNNING);
    ck_assert_uint_eq(job->task->commit.output_count + fake_druid_count(scene.druid, COMMIT), 0);

    scene.druid->failing_step = NULL;
    ck_assert(commit_next(&scene));
    ck_assert_int_eq(job->outcome, OUTCOME_SUCCEEDED);
    scene_free(&scene);
}

static void lose_the_lead(struct fake_druid *druid)
{
    druid->failing_step = "confirm";
    druid->failure = ERROR_UNAVAILABLE;
}

TEST(a_leader_that_was_replaced_sends_no_commit)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    scene.druid->hook_step = "save";
    scene.druid->hook = lose_the_lead;
    ck_assert(!commit_next(&scene));
    ck_assert(job->phase == JOB_ENDING && job->outcome == OUTCOME_LOST);
    ck_assert_uint_eq(fake_druid_count(scene.druid, COMMIT), 0);
    ck_assert_uint_eq(json_count(scene.druid->locks), 0);
    scene_free(&scene);
}

enum arrival {
    ARRIVES_AT_ONCE,
    ARRIVES_AS_THE_PLACEHOLDER_ENDS,
    NEVER_ARRIVES,
    ARRIVAL_COUNT,
};

/* Each arrival once for the leader that sent the commit, and once for a leader that has only the ledger. */
TEST_EACH(a_commit_in_doubt_is_never_repeated_and_the_rows_decide, 2 * ARRIVAL_COUNT)
{
    enum arrival arrival = (enum arrival)(_i % ARRIVAL_COUNT);
    struct scene scene = scene_new();
    struct fake_druid *druid = scene.druid;
    struct job *job = add_merged_job(&scene, 25);
    druid->failing_step = COMMIT;
    druid->failure = ERROR_UNAVAILABLE;
    druid->fails_afterwards = arrival == ARRIVES_AT_ONCE;
    ck_assert(!commit_next(&scene));
    if (_i >= ARRIVAL_COUNT) {
        scene.jobs[0] = &embedded_job_new(job->task)->job;
        embedded_job_free(&scene.shared, (struct embedded_job *)job);
        job = scene.jobs[0];
    }
    ck_assert(job->phase == JOB_IN_DOUBT && !job->owns_files);

    if (arrival != ARRIVES_AT_ONCE) {
        resolve(&scene, job);
        ck_assert_int_eq(job->phase, JOB_IN_DOUBT);
        druid->task_status = "SUCCESS"; /* but it still has its lock */
        resolve(&scene, job);
        ck_assert_int_eq(job->phase, JOB_IN_DOUBT);
        end_placeholder(druid);
    }
    if (arrival == ARRIVES_AS_THE_PLACEHOLDER_ENDS) {
        druid->hook_step = "status";
        druid->hook = fake_druid_insert_commit;
    }
    ck_assert(commit_next(&scene));
    resolve(&scene, job);
    ck_assert_int_eq(job->phase, JOB_ENDING);
    ck_assert_int_eq(job->outcome, arrival == NEVER_ARRIVES ? OUTCOME_LOST : OUTCOME_SUCCEEDED);
    ck_assert_uint_eq(fake_druid_count(druid, COMMIT), 1);
    scene_free(&scene);
}

TEST(each_task_is_committed_at_its_own_priority)
{
    struct scene scene = scene_new();
    struct job *urgent = add_merged_job(&scene, 60), *usual = add_merged_job(&scene, 25);
    struct job *also_urgent = add_merged_job(&scene, 60);
    scene.druid->active_locks = "{'dataSource': 'wiki', 'interval': '1970-01-02/1970-01-04', 'priority': 50}";
    ck_assert(commit_next(&scene));
    ck_assert(urgent->phase == JOB_ENDING && also_urgent->phase == JOB_ENDING && usual->phase == JOB_MERGED);
    ck_assert(urgent->outcome == OUTCOME_SUCCEEDED && also_urgent->outcome == OUTCOME_SUCCEEDED);
    ck_assert_int_eq(json_get_int64(json_get(json_get(scene.druid->requests, "submit"), "context"), "priority", 0), 60);
    ck_assert(commit_next(&scene));
    ck_assert_int_eq(usual->outcome, OUTCOME_PREEMPTED);
    scene_free(&scene);
}

TEST(the_lock_of_a_kill_task_is_not_in_the_way)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    scene.druid->active_locks = "{'type': 'KILL', 'dataSource': 'wiki', 'interval': '1970-01-01/P1Y', 'priority': 25}";
    ck_assert(commit_next(&scene));
    ck_assert_int_eq(job->outcome, OUTCOME_SUCCEEDED);
    scene_free(&scene);
}

/* With and without the reply. */
TEST_EACH(a_mark_that_goes_to_another_task_stops_that_task_and_is_a_finding, 2)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    insert(scene.druid, day(0), OLD_VERSION, 1);
    scene.druid->mark_owner = "reindex";
    scene.druid->failing_step = _i == 1 ? "markSegmentsToUpgrade" : NULL;
    scene.druid->failure = ERROR_UNAVAILABLE;
    scene.druid->fails_afterwards = true;
    ck_assert_int_eq(commit_next(&scene), _i == 0);
    ck_assert_int_eq(job->outcome, OUTCOME_PREEMPTED);
    ck_assert_contains(job->task->finding, "task reindex would keep that too");
    ck_assert_contains(json_get_string(scene.druid->requests, "shutdown", ""), "/task/reindex/");
    ck_assert_uint_eq(fake_druid_count(scene.druid, COMMIT), 0);
    scene_free(&scene);
}

TEST(a_placeholder_that_is_given_up_keeps_its_locks_if_druid_has_upgrade_rows_to_delete)
{
    struct scene scene = scene_new();
    add_merged_job(&scene, 25);
    insert(scene.druid, day(0), OLD_VERSION, 1);
    scene.druid->failing_step = "save";
    scene.druid->failure = ERROR_UNAVAILABLE;
    ck_assert(!commit_next(&scene));
    ck_assert_uint_eq(json_count(scene.druid->locks), 1);
    scene_free(&scene);
}

TEST(a_spent_placeholder_gives_up_its_locks_or_is_shut_down_if_no_worker_has_it)
{
    struct scene scene = scene_new();
    add_merged_job(&scene, 25);
    scene.druid->context.placeholder_context = "{\"tags\": {\"team\": \"data\"}}";
    ck_assert(commit_next(&scene));
    ck_assert_contains(buffer_text(&scene.druid->steps), COMMIT " status lockRelease ");
    const struct json *context = json_get(json_get(scene.druid->requests, "submit"), "context");
    ck_assert_str_eq(json_get_string(json_get(context, "tags"), "team", ""), "data");

    add_merged_job(&scene, 25);
    scene.druid->is_pending = true;
    ck_assert(commit_next(&scene));
    ck_assert(text_ends_with(buffer_text(&scene.druid->steps), " status shutdown "));
    ck_assert_uint_eq(fake_druid_count(scene.druid, "shutdown"), 1);
    scene_free(&scene);
}

TEST_EACH(many_locks_are_released_only_if_their_placeholder_outlives_its_run_time, 2)
{
    struct scene scene = scene_new();
    scene.committer.max_tasks = COUNT_OF(scene.jobs);
    while (scene.count < COUNT_OF(scene.jobs))
        add_merged_job(&scene, 25);
    ck_assert(commit_next(&scene) && commit_next(&scene));
    ck_assert_uint_eq(fake_druid_count(scene.druid, COMMIT), 1);
    ck_assert_uint_eq(json_count(scene.druid->locks), scene.count);

    scene.committer.running.items->submitted_at -= 2 * scene.committer.placeholder_ms;
    if (_i == 0)
        end_placeholder(scene.druid);
    ck_assert(commit_next(&scene) && commit_next(&scene));
    ck_assert_uint_eq(fake_druid_count(scene.druid, "lockRelease"), _i == 0 ? 0 : scene.count);
    ck_assert_uint_eq(json_count(scene.druid->locks), 0);
    scene_free(&scene);
}

TEST(queued_neighbours_share_one_read_and_each_gets_its_own_rows)
{
    struct scene scene = scene_new();
    for (size_t i = 0; i < 4; i++)
        add_merged_job(&scene, 25)->phase = i == 2 ? JOB_MERGING : JOB_QUEUED;
    struct rows_ahead ahead = {0};
    const struct row_list *known = rows_ahead_find(&ahead, scene.druid->db, scene.jobs, 4);
    ck_assert(known != NULL && known->count == 2);
    struct error err;
    struct job_order order;
    ck_assert_ok(job_read_order(scene.jobs[1], scene.shared.context, &scene.shared.options, known, &order, &err));
    ck_assert(order.rows.count == 1 && interval_equal(order.rows.items->data.segment.interval, day(1)));
    job_order_free(&order);

    /* A task that was planned after the read may have inputs that it lacks. */
    scene.jobs[1]->task->created_ms = ahead.read_ms + 1;
    ck_assert(rows_ahead_find(&ahead, scene.druid->db, scene.jobs + 1, 3) == NULL);
    rows_ahead_free(&ahead);
    scene_free(&scene);
}

TEST(a_commit_in_doubt_does_not_wait_for_a_worker)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    scene.druid->is_pending = true;
    scene.druid->failing_step = COMMIT;
    scene.druid->failure = ERROR_UNAVAILABLE;
    ck_assert(!commit_next(&scene));
    ck_assert_uint_eq(fake_druid_count(scene.druid, "shutdown"), 0);
    resolve(&scene, job);
    ck_assert_uint_eq(fake_druid_count(scene.druid, "shutdown"), 1);
    ck_assert_int_eq(job->phase, JOB_IN_DOUBT);
    ck_assert_contains(job->task->report->note, "its commit may still arrive");
    scene_free(&scene);
}

TEST(a_commit_that_must_wait_says_for_what)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    job->merged_ms = clock_now_ms();
    scene.druid->active_tasks = "{'id': 'tamp_commit_a', 'type': 'noop', 'dataSource': 'other'}";
    ck_assert(commit_next(&scene));
    ck_assert_contains(job->task->report->note, "a task slot: maxSlots allows 1, and the placeholder tamp_commit_a");

    scene.druid->context.max_slots = 2;
    scene.druid->active_locks = "{'groupId': 'tamp_commit_b', 'dataSource': 'wiki', 'interval': '1970-01-01/P1D'}";
    ck_assert(commit_next(&scene));
    ck_assert_contains(job->task->report->note, "tamp_commit_b, which has a lock on 1970-01-01");
    ck_assert_uint_eq(fake_druid_count(scene.druid, "submit"), 0);

    struct error err;
    scene.druid->active_locks = "";
    ck_assert(commit_next(&scene));
    ck_assert_ok(jobs_finish(scene.shared.context, &job, 1, &err));
    ck_assert(job->task->outcome == OUTCOME_SUCCEEDED && job->task->report->note == NULL);
    scene_free(&scene);
}

TEST(a_commit_gives_new_and_kept_segments_their_schemas)
{
    struct scene scene = scene_new();
    struct job *job = add_merged_job(&scene, 25);
    insert(scene.druid, day(0), OLD_VERSION, 1);
    test_sql(scene.druid->db,
             "ALTER TABLE druid_segments ADD schema_fingerprint text, ADD num_rows bigint;"
             "UPDATE druid_segments SET schema_fingerprint = 'OLD', num_rows = 3 WHERE id LIKE '%%Z\\_1'");
    scene.druid->version = "33.0.0";
    ck_assert(commit_next(&scene));

    const struct json *mapping = json_get(json_get(scene.druid->requests, COMMIT), "segmentSchemaMapping");
    const struct json *by_segment = json_get(mapping, "segmentIdToMetadataMap");
    const char *id = job->task->commit.output_ids[0];
    const struct json *new = json_get(by_segment, id);
    const struct json *kept = json_get(by_segment, arena_printf(&job->task->arena, "%s_1", id));
    ck_assert_int_eq(json_get_int64(new, "numRows", 0), 7);
    char *schema = json_print(
        json_get(json_get(mapping, "schemaFingerprintToPayloadMap"), json_get_string(new, "schemaFingerprint", "")));
    ck_assert_str_eq(schema, job->outputs.items[0].schema);
    ck_assert_int_eq(json_get_int64(kept, "numRows", 0), 3);
    ck_assert_str_eq(json_get_string(kept, "schemaFingerprint", ""), "OLD");
    mem_free(schema);
    scene_free(&scene);
}

static const enum error_kind refusals[] = {ERROR_CONFIG, ERROR_DENIED, ERROR_NOT_FOUND, ERROR_FAILED};

TEST_EACH(the_edges_of_a_druid_task_are_checked_even_if_its_locks_cannot_be_listed, COUNT_OF(refusals))
{
    struct error err;
    struct fake_druid *druid = fake_druid_new();
    struct task_record *task = running_task(druid, 0, 25);
    insert(druid, interval_umbrella(day(0), day(1)), "2024-03-01T00:00:00.000Z", 0);
    druid->failing_step = "lockList";
    druid->failure = refusals[_i];
    struct runner *runner = druid_runner_new(&druid->context);
    ck_assert_ok(runner->type->poll(runner, &task, 1, &err));
    ck_assert_str_eq(buffer_text(&druid->steps), "status lockList save:cancelling shutdown ");
    ck_assert_int_eq(task->outcome, OUTCOME_PREEMPTED);
    runner->type->free(runner);
    task_record_release(task);
    fake_druid_free(druid);
}
