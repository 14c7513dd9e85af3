#include "common/file.h"
#include "metadata/ledger/requests.h"
#include "t/support/postgres.h"
#include "t/support/test.h"

#define HOSTILE "a'\"; DROP TABLE tasks; -- \\ \n \xF0\x9F\x98\x80"

static struct ledger *lead(const struct db_options *options)
{
    struct error err = {0};
    struct ledger *ledger = ledger_open(options, MINUTE_MS, &err);
    bool leading = false;
    ck_assert_ok(ledger != NULL && ledger_try_lock(ledger, &leading, &err));
    ck_assert(leading);
    ck_assert_ok(ledger_take_lead(ledger, &err));
    return ledger;
}

static struct history *read_back(struct ledger *ledger)
{
    struct error err = {0};
    struct history *history = ledger_read(ledger_db(ledger), ledger_schema(ledger), &err);
    ck_assert_ok(history != NULL);
    return history;
}

static struct task_record *sample_task(const char *id, int64_t created_ms)
{
    static const struct task_input inputs[] = {
        {{INSTANT_MIN, 5}, "v\"1", INT64_C(9007199254740993), 7, -1, .tombstone = true, .clipped = true},
        {{5, INSTANT_MAX}, "v2", 1, 0, 10, .rewritten = true, .fresh = true},
    };
    struct task_record *task = task_record_new();
    *task = (struct task_record){.id = id,
                                 .datasource = HOSTILE,
                                 .interval = INTERVAL_ETERNITY,
                                 .mode = TASK_MINOR,
                                 .runner = "druid",
                                 .payload = "{\"a\":\"\\u0000\"}",
                                 .inputs = inputs,
                                 .input_count = 2,
                                 .config_hash = text_sha256("", 0),
                                 .slots = 3,
                                 .may_drop_rows = true,
                                 .created_ms = created_ms,
                                 .error = "cut \xE2\x82"};
    return task;
}

TEST(a_task_comes_back_as_it_was_saved)
{
    struct db_options options = test_database();
    options.ledger_schema = "Odd \"schema\" %s";
    struct ledger *ledger = lead(&options);
    struct task_record *task = sample_task("t1", 1);
    struct error err = {0};
    ck_assert_ok(ledger_add_tasks(ledger, &task, 1, &err));
    task->slots = 4;
    ck_assert_ok(ledger_save_task(ledger, task, &err));

    struct history *history = read_back(ledger);
    const struct task_record *read = history_find_task(history, "t1");
    ck_assert_str_eq(read->datasource, HOSTILE);
    ck_assert_str_eq(read->payload, task->payload);
    ck_assert_str_eq(read->error, "cut ??");
    ck_assert_str_eq(read->config_hash.hex, task->config_hash.hex);
    ck_assert(interval_equal(read->interval, INTERVAL_ETERNITY) && read->mode == TASK_MINOR && read->slots == 4);
    ck_assert(read->state == TASK_INTENT && read->outcome == OUTCOME_NONE && read->may_drop_rows &&
              read->report == NULL);
    ck_assert_uint_eq(read->input_count, 2);
    const struct task_input *first = &read->inputs[0], *second = &read->inputs[1];
    ck_assert_str_eq(first->version, "v\"1");
    ck_assert(first->size_bytes == INT64_C(9007199254740993) && first->partition == 7 && first->rows == -1);
    ck_assert(first->tombstone && first->clipped && !first->rewritten && !first->fresh);
    ck_assert(!second->tombstone && !second->clipped && second->rewritten && second->fresh);
    history_release(history);
    task_record_release(task);
    ledger_close(ledger);
}

static void put_task(struct history *history, const char *id, int64_t created_ms, enum task_state state)
{
    struct task_record *task = sample_task(id, created_ms);
    task->state = state;
    history_put_task(history, task);
    task_record_release(task);
}

TEST(changes_are_added_replaced_and_removed)
{
    struct db_options options = test_database();
    struct ledger *ledger = lead(&options);
    struct error err = {0};
    struct history *empty = history_new(), *first = history_new();
    put_task(first, "old", 1, TASK_SETTLED);
    put_task(first, "settles", 2, TASK_FINISHED);
    put_task(first, "runs", 3, TASK_INTENT);
    history_put_interval_status(first,
                                &(struct interval_status){.datasource = "a", .interval = {0, 10}, .failures = 1});
    history_put_interval_status(first,
                                &(struct interval_status){.datasource = "a", .interval = {10, 20}, .failures = 2});
    history_put_interval_status(
        first, &(struct interval_status){.datasource = "B", .interval = {0, 10}, .quarantined = true, .cause = "why"});
    history_put_speed(first, &(struct speed){.datasource = "a", .runner = "druid", .mean_ms = 0.1 + 0.2});
    first->outage = (struct outage){.since_ms = 5, .probes = 2};
    ck_assert_ok(ledger_save_changes(ledger, empty, first, &err));

    struct history *second = history_copy(first);
    put_task(second, "settles", 2, TASK_SETTLED);
    put_task(second, "runs", 3, TASK_RUNNING);
    history_prune(second, 2, 10);
    history_put_interval_status(second,
                                &(struct interval_status){.datasource = "a", .interval = {0, 30}, .failures = 3});
    history_put_account(second, &(struct account){.datasource = "", .pause.is_set = true});
    second->outage = (struct outage){0};
    ck_assert_ok(ledger_save_changes(ledger, first, second, &err));

    struct history *read = read_back(ledger);
    ck_assert_uint_eq(read->tasks.count, 2);
    ck_assert(read->tasks.items[0]->payload == NULL && read->tasks.items[0]->input_count == 0);
    ck_assert(read->tasks.items[1]->state == TASK_RUNNING && read->tasks.items[1]->input_count == 2);
    ck_assert_uint_eq(read->statuses.count, 2);
    ck_assert(read->statuses.items[0].quarantined && text_equal(read->statuses.items[0].cause, "why"));
    ck_assert(read->statuses.items[1].failures == 3 && read->statuses.items[1].interval.end_ms == 30);
    ck_assert(history_find_speed(read, "a", "druid")->mean_ms == 0.1 + 0.2);
    ck_assert(history_find_account(read, "")->pause.is_set && read->outage.since_ms == 0);
    struct history *all[] = {empty, first, second, read};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        history_release(all[i]);
    ledger_close(ledger);
}

static void check_tasks_of_version_1(const struct history *history)
{
    const struct task_record *done = history_find_task(history, "done"), *open = history_find_task(history, "open");
    ck_assert(done->state == TASK_SETTLED && done->outcome == OUTCOME_NO_PROGRESS && done->finished_ms == 102);
    ck_assert(text_equal(done->finding, "a finding") && text_equal(done->report->phase, "done"));
    ck_assert(open->state == TASK_COMMITTING && open->mode == TASK_MINOR && text_equal(open->runner, "embedded"));
    ck_assert(open->timeout_ms == 9000 && open->request_id == 1 && open->may_drop_rows && open->input_count == 2);
    ck_assert(open->commit.output_count == 1 && text_equal(open->commit.output_ids[0], "o"));
    ck_assert_str_eq(open->commit.placeholder_id, "p");
    const struct task_input *data = &open->inputs[0], *tombstone = &open->inputs[1];
    ck_assert(data->partition == 4 && data->size_bytes == 500 && data->rows == 60 && data->rewritten && data->fresh);
    ck_assert(tombstone->tombstone && tombstone->clipped && !tombstone->rewritten);
}

TEST(a_ledger_of_version_1_opens_whole)
{
    struct db_options options = test_database();
    struct db *db = test_connect(&options);
    struct error err = {0};
    struct buffer dump = {0};
    ck_assert_ok(file_read(test_source_path("t/ledger/version-1.sql"), SIZE_MAX / 2, &dump, &err));
    test_sql(db, "%s", buffer_text(&dump));

    struct history *unmigrated = ledger_read(db, "tamp", &err);
    ck_assert_ok(unmigrated != NULL);
    check_tasks_of_version_1(unmigrated);
    history_release(unmigrated);
    ck_assert_int_eq(test_sql_int64(db, "SELECT max(version) FROM tamp.migrations"), 1);

    struct ledger *ledger = lead(&options);
    ck_assert_int_eq(test_sql_int64(db, "SELECT max(version) FROM tamp.migrations"), 2);
    struct history *history = read_back(ledger);
    check_tasks_of_version_1(history);
    const struct interval_status *status = history->statuses.items;
    ck_assert(status->quarantined && status->failures == 2 && status->not_before_ms == 300 && status->minor_touched);
    ck_assert(text_equal(status->declined_by, "embedded") && text_equal(status->config_hash.hex, "c0"));
    ck_assert(history_find_speed(history, "wiki", "druid")->mean_bytes_ms == 4.5);
    const struct account *account = history_find_account(history, "wiki");
    ck_assert(account->pause.is_set && account->bytes_rewritten == 800 && account->bytes_ingested == 900);
    ck_assert(history->outage.since_ms == 400 && history->outage.probes == 3);
    ck_assert(history->requests.count == 1 && history->requests.items->mode == REQUEST_MINOR);
    history_release(history);
    ledger_close(ledger);
    buffer_free(&dump);
    db_close(db);
}

TEST(one_session_leads_each_ledger)
{
    struct db_options options = test_database(), apart = options;
    apart.ledger_schema = "other";
    struct ledger *leader = lead(&options), *neighbour = lead(&apart);
    struct error err = {0};
    struct ledger *standby = ledger_open(&options, MINUTE_MS, &err);
    bool leading = true, has_leader = false;
    ck_assert_ok(standby != NULL && ledger_try_lock(standby, &leading, &err));
    ck_assert(!leading && !ledger_confirm_lead(standby, &err));
    ck_assert_ok(ledger_confirm_lead(leader, &err));
    ck_assert_ok(request_has_leader(ledger_db(standby), options.ledger_schema, &has_leader, &err));
    ck_assert(has_leader);
    ledger_close(standby);
    ledger_close(neighbour);
    ledger_close(leader);
}

TEST(a_newer_or_damaged_ledger_is_refused)
{
    struct db_options options = test_database();
    struct ledger *ledger = lead(&options);
    struct db *db = ledger_db(ledger);
    struct error err = {0};
    test_sql(db, "INSERT INTO tamp.tasks (id, datasource, start_ms, end_ms, mode, runner, state, created_ms)"
                 " VALUES ('t9', 'a', 0, 1, 'major', 'druid', 'dancing', 0)");
    ck_assert_ptr_null(ledger_read(db, "tamp", &err));
    ck_assert_contains(err.message, "row \"t9\", column state");
    test_sql(db, "INSERT INTO tamp.migrations VALUES (999)");
    ck_assert_ptr_null(ledger_read(db, "tamp", &err));
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_contains(err.message, "version 999");
    ledger_close(ledger);
}

TEST(a_request_wakes_the_leader_and_gets_an_answer)
{
    struct db_options options = test_database();
    struct db *client = test_connect(&options);
    struct request request = {.kind = REQUEST_RUN, .datasource = HOSTILE, .interval = {1, 2}, .mode = REQUEST_MINOR};
    struct error err = {0};
    ck_assert(!request_send(client, "tamp", &request, &err) && err.kind == ERROR_NOT_FOUND);

    struct ledger *ledger = lead(&options);
    ck_assert_ok(request_send(client, "tamp", &request, &err));
    while (!db_take_notifications(ledger_db(ledger)))
        clock_sleep_ms(5);
    struct history *history = read_back(ledger);
    ck_assert(history->requests.count == 1 && history->requests.items[0].mode == REQUEST_MINOR);
    ck_assert_str_eq(history->requests.items[0].datasource, HOSTILE);
    history_release(history);

    struct request_answer answer;
    ck_assert_ok(request_prune(client, "tamp", INSTANT_MAX, &err) &&
                 request_read_answer(client, "tamp", request.id, &answer, &err));
    ck_assert(!answer.answered);
    ck_assert_ok(request_answer(ledger_db(ledger), "tamp", request.id, false, "no", &err));
    ck_assert_ok(request_read_answer(client, "tamp", request.id, &answer, &err));
    ck_assert(answer.answered && !answer.accepted && text_equal(answer.message, "no"));
    ck_assert_ok(request_prune(client, "tamp", INSTANT_MAX, &err));
    ck_assert_int_eq(test_sql_int64(client, "SELECT count(*) FROM tamp.requests"), 0);
    ledger_close(ledger);
    db_close(client);
}
